//! The Secrets and ConfigMaps of the operator's namespace, from which files may take their contents.

use std::collections::BTreeMap;
use std::fmt;

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::api::ObjectMeta;
use serde::Deserialize;

use super::View;

/// A Secret. It never prints its data.
#[derive(Clone, kube::Resource, Deserialize)]
#[resource(inherit = "Secret")]
pub struct SecretView {
    pub metadata: ObjectMeta,
    #[serde(default)]
    pub data: BTreeMap<String, ByteString>,
}

/// A ConfigMap.
#[derive(Clone, Debug, kube::Resource, Deserialize)]
#[resource(inherit = "ConfigMap")]
#[serde(rename_all = "camelCase")]
pub struct ConfigMapView {
    pub metadata: ObjectMeta,
    #[serde(default)]
    pub data: BTreeMap<String, String>,
    #[serde(default)]
    pub binary_data: BTreeMap<String, ByteString>,
}

impl fmt::Debug for SecretView {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "Secret {:?}", self.metadata.name)
    }
}

impl View for SecretView {}
impl View for ConfigMapView {}
