use kube_derive::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A part of a NodeFeature's spec that many nodes have alike.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
#[kube(
    group = "nodesmith.io",
    version = "v1alpha1",
    kind = "SharedFeature",
    namespaced,
    doc = "A part of many NodeFeatures, stored once. Its name is the SHA-256 of its content, and it counts only if that is so."
)]
pub struct SharedFeatureSpec {
    /// The JSON of a NodeFeature's spec with one feature, or with the labels.
    pub content: String,
}
