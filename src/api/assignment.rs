use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{BootSpec, KubeletSpec, NumberedRevision, PoolName, RuntimeSpec, Section};

/// Which revision a NodeState's sections come from, and which of them belong to the node's turn.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Assignment {
    /// The node's pool. It changes only when the node is moved on purpose.
    pub pool: PoolName,
    /// The last ten revisions that the host was given whole. It has the last of them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<GivenRevision>,
    /// The next revision, while the host has yet to begin on it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub offer: Option<Offer>,
    /// The sections that must still be applied before the node's turn is over.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub owed: Vec<Section>,
    /// The digest of the node's labels and facts that its settings were worked out from. Under a revision
    /// with HostConfigs, a slash and the digest of the objects that bear on this node follow.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub inputs: String,
    /// The digest of the sections as they were written, by which an edit by hand is noticed.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub written: String,
    /// Set once the pool is deleted: the node keeps its settings while its new pool's have this digest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kept_during: Option<String>,
    /// The labels of ours that put the node in its pool. If it loses one, it stays there.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, PoolLabel>,
    /// The node's size as it was when each value was first worked out from it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sizes: Vec<NodeSize>,
}

/// What one value of a node's settings is worked out from.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct NodeSize {
    /// The value as it is written, such as `25% in pages of 2Mi`.
    pub rule: String,
    /// The node's memory.
    pub memory_bytes: i64,
    /// Its CPUs.
    pub cpus: i64,
}

/// A revision that a host has been given.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct GivenRevision {
    /// The pool whose revision it is.
    pub pool: PoolName,
    /// The revision.
    #[serde(flatten)]
    pub revision: NumberedRevision,
    /// When it was given.
    pub time: Time,
}

/// A revision whose disruptive sections are in the NodeState, so that the host can say what they cost.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Offer {
    /// The revision.
    #[serde(flatten)]
    pub revision: NumberedRevision,
    /// The sections that it changes, and that take a permit.
    pub sections: Vec<Section>,
    /// The boot in which it was made.
    #[serde(default, rename = "bootID", skip_serializing_if = "String::is_empty")]
    pub boot_id: String,
    /// Under a revision with HostConfigs, the digest of the objects that bear on this node.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub basis: Option<String>,
    /// Whether the host has had a permit for it, and with that the rest of the revision.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_permitted: bool,
    /// The sections that come back if it is withdrawn.
    #[schemars(schema_with = "super::free_form")]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub before: Option<ReplacedSections>,
}

/// What an offer has replaced.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ReplacedSections {
    /// The section `boot`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub boot: Option<BootSpec>,
    /// The section `kubelet`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kubelet: Option<KubeletSpec>,
    /// The section `runtime`, once the offer is permitted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub runtime: Option<Arc<RuntimeSpec>>,
}

/// A label of ours that a node's pool or profile rests on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct PoolLabel {
    /// Its value.
    pub value: String,
    /// The rule that gives it, in words.
    pub by: String,
    /// Whether a NodeTuning's `match` rests on it, so that its loss counts even within the pool.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_matched: bool,
}

/// How a node was just before its last change. What was wrong then is not the change's fault.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Baseline {
    /// When the change began.
    pub time: Time,
    /// The revision that the change is for. A change of timing alone has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<super::RevisionNumber>,
    /// Whether the change takes no permit.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub live: bool,
    /// Set while the node is the first of its pool to try the settings that its labels or CPUs have chosen.
    #[serde(default, rename = "firstTry", skip_serializing_if = "std::ops::Not::not")]
    pub first_try: bool,
    /// Whether the node had failed on its pool's stable revision, so that it says nothing of this one.
    #[serde(default, rename = "wasBroken", skip_serializing_if = "std::ops::Not::not")]
    pub was_broken: bool,
    /// The RolloutPolicy that says what healthy is for this change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub policy: Option<String>,
    /// What was wrong with the node.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub faults: Vec<String>,
    /// The workloads of `health.pods` that had a Ready pod on it, as `namespace/Kind/name`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub workloads: Vec<String>,
}

/// An assignment's `inputs`.
pub(crate) fn join_inputs(of_profile: &str, basis: Option<&str>) -> String {
    basis.map_or(of_profile.into(), |basis| format!("{of_profile}/{basis}"))
}

/// The reverse.
pub(crate) fn split_inputs(inputs: &str) -> (&str, Option<&str>) {
    inputs.split_once('/').map_or((inputs, None), |(of_profile, basis)| (of_profile, Some(basis)))
}

impl Offer {
    /// Whether the host cannot have begun on it, and what it has replaced is known.
    pub(crate) fn can_be_withdrawn(&self) -> bool {
        !self.is_permitted && self.before.is_some()
    }
}

impl Assignment {
    /// Whether the node's turn has begun, and has a reboot or a restart to come.
    pub(crate) fn has_turn_under_way(&self) -> bool {
        !self.owed.is_empty() || self.offer.as_ref().is_some_and(|offer| offer.is_permitted)
    }

    /// Whether the host has yet to take up another version of this section.
    pub(crate) fn has_to_come(&self, section: Section) -> bool {
        let offered = self.offer.iter().flat_map(|offer| &offer.sections);
        offered.chain(&self.owed).any(|own| *own == section)
    }

    /// Under a revision with HostConfigs, the digest of the objects that bear on the node.
    pub(crate) fn basis(&self) -> Option<&str> {
        split_inputs(&self.inputs).1
    }

    /// The revision that the host has been given whole.
    pub(crate) fn given(&self) -> Option<&GivenRevision> {
        self.history.last()
    }
}
