use std::collections::BTreeMap;

use kube_derive::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The facts and label requests that one publisher has for one node.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[kube(
    group = "nfd.k8s-sigs.io",
    version = "v1alpha1",
    kind = "NodeFeature",
    namespaced,
    doc = "Facts about the node named by the label `nfd.node.kubernetes.io/node-name`.",
    printcolumn(
        name = "Node",
        type_ = "string",
        json_path = r".metadata.labels.nfd\.node\.kubernetes\.io/node-name"
    ),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
pub struct NodeFeatureSpec {
    /// Facts that rules can match.
    // Atomic, so that managedFields does not repeat every key and double the stored object.
    #[schemars(extend("x-kubernetes-map-type" = "atomic"))]
    #[serde(default, skip_serializing_if = "Features::is_empty")]
    pub features: Features,
    /// Labels to put on the node.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
}

/// Features by type, each named `<domain>.<feature>`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Features {
    /// Features whose elements are names without a value.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub flags: BTreeMap<String, FlagSet>,
    /// Features whose elements have one value each.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub attributes: BTreeMap<String, AttributeSet>,
    /// Features that list things, such as devices, each with attributes of its own.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub instances: BTreeMap<String, InstanceSet>,
}

impl Features {
    fn is_empty(&self) -> bool {
        self.flags.is_empty() && self.attributes.is_empty() && self.instances.is_empty()
    }
}

/// A flag feature.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FlagSet {
    /// The names that are present.
    pub elements: BTreeMap<String, Flag>,
}

/// The empty value of a flag.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Flag {}

/// An attribute feature.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AttributeSet {
    /// Values by name.
    pub elements: BTreeMap<String, String>,
}

/// An instance feature.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct InstanceSet {
    /// The instances, in the order that templates see them.
    pub elements: Vec<Instance>,
}

/// One instance, such as a PCI device.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Instance {
    /// Values by name.
    pub attributes: BTreeMap<String, String>,
}
