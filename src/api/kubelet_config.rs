use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube_derive::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::PoolCondition;

/// Kubelet settings, and the pools that get them.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
#[kube(
    group = "machineconfiguration.openshift.io",
    version = "v1",
    kind = "KubeletConfig",
    status = "KubeletConfigStatus",
    doc = "Kubelet settings for the pools that it selects: a subset of OpenShift's API.",
    printcolumn(
        name = "Applied",
        type_ = "string",
        json_path = ".status.conditions[?(@.type=='Applied')].status"
    ),
    printcolumn(
        name = "Degraded",
        type_ = "string",
        json_path = ".status.conditions[?(@.type=='Degraded')].status"
    ),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
pub struct KubeletConfigSpec {
    /// Selects pools by their labels. Each pool counts as having `pools.operator.machineconfiguration.openshift.io/NAME: ""`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub machine_config_pool_selector: Option<LabelSelector>,
    /// Fields of a KubeletConfiguration.
    #[schemars(schema_with = "super::free_form")]
    #[serde(skip_serializing_if = "serde_json::Map::is_empty")]
    pub kubelet_config: serde_json::Map<String, serde_json::Value>,
    /// Works `systemReserved` out from each node's memory and CPUs, by OpenShift's formula.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub auto_sizing_reserved: Option<bool>,
    /// Only OpenShift carries it out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub log_level: Option<i32>,
    /// Only OpenShift carries it out.
    #[schemars(schema_with = "super::free_form")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tls_security_profile: Option<serde_json::Value>,
}

/// What became of a KubeletConfig.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct KubeletConfigStatus {
    /// The generation that this status describes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// `Applied` is true once every kubelet is seen to run with it. `Degraded` is true while it is refused or has
    /// failed. `Success` and `Failure` say the same in OpenShift's words, and `Ready`, `Reconciling` and `Stalled` to GitOps tools.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<PoolCondition>,
}
