use std::collections::BTreeMap;

use kube_derive::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The CPUs that a node had when its pool's kernel arguments were worked out. Arguments such as
/// `nosmt` hide some of them, and must not feed back.
#[derive(
    CustomResource, Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(default)]
#[non_exhaustive]
#[kube(
    group = "nodesmith.io",
    version = "v1alpha1",
    kind = "CpuPin",
    doc = "The CPU facts behind the kernel arguments of the Node with this name. Only the operator writes it."
)]
pub struct CpuPinSpec {
    /// The digest of the profile's text.
    pub profile: String,
    /// The attributes of the feature `nodesmith.cpu`.
    pub facts: BTreeMap<String, String>,
    /// The attributes of the feature `nodesmith.cores`, if the profile reserves a number of cores.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cores: Option<BTreeMap<String, String>>,
    /// The CPUs that the profile has taken offline.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub offlined: String,
}
