use std::fmt;

use kube_derive::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The versions of all objects that bear on a pool. It never changes, and is named after its digest.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
#[kube(
    group = "nodesmith.io",
    version = "v1alpha1",
    kind = "PoolRevision",
    doc = "The objects that a pool's nodes take their settings from, as they were at one moment. Only the operator writes it."
)]
pub struct PoolRevisionSpec {
    /// By kind, and then by name.
    #[serde(default)]
    pub sources: Vec<SourceRef>,
}

/// The name of a PoolRevision.
#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
pub struct RevisionId(pub String);

/// One version of one object, and the part that it plays in a pool.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct SourceRef {
    /// Which object it is.
    #[serde(flatten)]
    pub object: SourceName,
    /// The name of its RevisionSource.
    pub digest: String,
    /// What follows from the pool's selectors.
    #[serde(flatten)]
    pub place: Placement,
}

/// An object that can be part of a revision.
#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[non_exhaustive]
pub struct SourceName {
    /// Its kind. `Imported` holds what hosts ran before their pool had revisions.
    pub kind: SourceKind,
    /// Its name.
    pub name: String,
}

/// The kinds of object that give hosts their settings.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[expect(missing_docs, reason = "the names are the documentation")]
#[non_exhaustive]
pub enum SourceKind {
    MachineConfig,
    NodeTuning,
    PerformanceProfile,
    KubeletConfig,
    NodeConfig,
    HostConfig,
    Imported,
}

/// What a pool's selectors make of an object.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Placement {
    /// Whether a MachineConfig has the role `worker`, which puts it before the others.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub goes_first: bool,
    /// The positions of the rules whose `machineConfigLabels` lead to this pool.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub own_rules: Vec<u32>,
    /// The positions of those that lead to the pool `worker`, and so fit a node that it selects too.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub worker_rules: Vec<u32>,
    /// The name under which the profile's kernel arguments take their place among the MachineConfigs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arguments_as: Option<String>,
}

/// One version of one object. It never changes, and is named after its digest.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
#[kube(
    group = "nodesmith.io",
    version = "v1alpha1",
    kind = "RevisionSource",
    doc = "An object as a PoolRevision has frozen it. It is as secret as that object. Only the operator writes it.",
    printcolumn(name = "Kind", type_ = "string", json_path = ".spec.kind"),
    printcolumn(name = "Object", type_ = "string", json_path = ".spec.name"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
pub struct RevisionSourceSpec {
    /// Which object it is.
    #[serde(flatten)]
    pub object: SourceName,
    /// Its spec and the annotations that count, as JSON.
    pub content: String,
}

/// A set of files and units, stored once for all the nodes that get it.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
#[kube(
    group = "nodesmith.io",
    version = "v1alpha1",
    kind = "SealedFileSet",
    doc = "Encrypted files and units. Only the nodes that get them are given the key. Only the operator writes it."
)]
pub struct SealedFileSetSpec {
    /// Compressed and encrypted, in base64.
    pub content: String,
}

impl RevisionId {
    /// The revision without any object, which hosts run before nodesmith changes them. It is not stored.
    pub(crate) fn empty() -> Self {
        Self("empty".into())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0 == "empty"
    }
}

impl fmt::Display for SourceName {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.kind {
            SourceKind::Imported => {
                out.write_str("the settings from before the pool had revisions")
            }
            kind => write!(out, "{kind:?} {}", self.name),
        }
    }
}
