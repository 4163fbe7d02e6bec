use std::fmt;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube_derive::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{RevisionId, SourceName};

/// What a pool runs, ran and has failed on. It is all in the spec, so that a backup keeps it.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
#[kube(
    group = "nodesmith.io",
    version = "v1alpha1",
    kind = "PoolRollout",
    doc = "The revisions of the MachineConfigPool with this name. Only the operator writes it; `nodesmith rollout` steers it.",
    printcolumn(name = "Stage", type_ = "string", json_path = ".spec.stage"),
    printcolumn(name = "Stable", type_ = "integer", json_path = ".spec.stable.number"),
    printcolumn(name = "Target", type_ = "integer", json_path = ".spec.target.number"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
pub struct PoolRolloutSpec {
    /// How far the target has come.
    pub stage: RolloutStage,
    /// The last revision that the pool ran well. It is left out if that is not known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stable: Option<NumberedRevision>,
    /// The revision that the pool's nodes are to have.
    pub target: NumberedRevision,
    /// What is on record of the target's trial.
    #[serde(default)]
    pub attempt: RolloutAttempt,
    /// The edits that the target does not have.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub left_out: Vec<LeftOutEdit>,
    /// The profiles that labels have given to one node first, and that have not passed there.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub first_tries: Vec<FirstTry>,
    /// Set by `nodesmith rollout pause`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub paused: bool,
    /// The RolloutPolicy that governs the pool. If it is deleted, the pool waits for the prune delay.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub policy: Option<String>,
    /// That policy's spec. It goes on governing the removal of objects that were deleted along with it.
    #[schemars(schema_with = "super::free_form")]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub policy_spec: Option<super::RolloutPolicySpec>,
    /// The last ten revisions and the stable one, the oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<RevisionEntry>,
    /// The reboots that were asked for: those that are not over and the last ten that are, the oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reboots: Vec<super::RebootRound>,
}

/// A node that is or was the first of its pool to try some settings that need no reboot.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct FirstTry {
    /// The Node's name.
    pub node: String,
    /// The digest of the settings.
    pub settings: String,
    /// Whether they have broken the node.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_failed: bool,
    /// Set by `nodesmith rollout retry`, which lets another node try them.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_retried: bool,
}

/// The name of a MachineConfigPool, or of the pool that nodes without one form.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PoolName(pub String);

/// Counts a pool's revisions. 0 is what its hosts ran before the first.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
pub struct RevisionNumber(pub u32);

/// A revision of one pool. A retry has a new number, and the same PoolRevision.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct NumberedRevision {
    /// Its number in the pool's history.
    pub number: RevisionNumber,
    /// The name of its PoolRevision.
    pub id: RevisionId,
}

/// Where a pool stands. `docs/architecture.md` draws the stages.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[expect(missing_docs, reason = "the manual draws them")]
#[non_exhaustive]
pub enum RolloutStage {
    Stable,
    Canary,
    Spreading,
    Failed,
    RollingBack,
}

/// What is known of one try at a revision.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct RolloutAttempt {
    /// The nodes that get it first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub canaries: Vec<CanaryNode>,
    /// Whether they have passed.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_passed_canaries: bool,
    /// The nodes that were to be canaries, and whose appliers did not answer.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub passed_over: Vec<String>,
    /// The nodes that `nodesmith rollout skip` has left out.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub skipped: Vec<String>,
    /// Set by `nodesmith rollout promote`: healthy canaries need not finish their soak, and are approved.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub skips_soak: bool,
    /// Set by `nodesmith rollout promote --now`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub skips_window: bool,
    /// Why it has stopped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<RevisionFailure>,
}

/// A node that gets a revision first.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct CanaryNode {
    /// Its name.
    pub name: String,
    /// The UID of its Node, so that one which is made again does not pass for it.
    pub uid: String,
}

/// What has stopped a revision.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct RevisionFailure {
    /// The node.
    pub node: String,
    /// The node is `Broken`, is `Silent`, has `Refused` the change, or its Node has `Vanished`.
    /// Only the first and the last make a pool go back.
    pub kind: FailureKind,
    /// What was seen.
    pub message: String,
}

/// How a node has failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[expect(missing_docs, reason = "explained on the field")]
#[non_exhaustive]
pub enum FailureKind {
    Broken,
    Silent,
    Refused,
    Vanished,
}

/// An edit that stays out of a pool's revisions, which keep an earlier version of its object.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct LeftOutEdit {
    /// The object.
    #[serde(flatten)]
    pub object: SourceName,
    /// Identifies the edit. It is empty for a deletion.
    pub version: String,
    /// The name that its RevisionSource has, or would have.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
    /// Set if the edit stays out whatever its Secrets and ConfigMaps come to hold: the digest of its spec.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub spec_digest: Option<String>,
    /// It is `Invalid`, has `Failed`, was `Undone`, or is `WaitingForWindow`.
    pub reason: LeftOutReason,
    /// The cause.
    pub message: String,
    /// Set while the object is deleted. If it is made again as it was, it stays out.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub withdrawn: bool,
}

/// Why an edit is left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[expect(missing_docs, reason = "explained on the field")]
#[non_exhaustive]
pub enum LeftOutReason {
    Invalid,
    Failed,
    Undone,
    WaitingForWindow,
}

/// One revision in a pool's history.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RevisionEntry {
    /// Which revision it is.
    #[serde(flatten)]
    pub revision: NumberedRevision,
    /// When it was made.
    pub time: Time,
    /// The PoolRevision that `changes` and `settings` compare it with.
    pub base: RevisionId,
    /// The first objects that differ.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<SourceChange>,
    /// The first settings that differ, in words.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub settings: Vec<String>,
    /// How it has ended.
    pub outcome: RevisionOutcome,
    /// Whether the pool has ever run it well, so that it can go back to it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub was_stable: bool,
    /// What it has failed on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<RevisionFailure>,
    /// The trace of the edit, as a W3C `traceparent`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trace: Option<String>,
}

/// How a revision has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum RevisionOutcome {
    /// It is the target, and has not ended.
    InProgress,
    /// The pool has run it well.
    Succeeded,
    /// It has failed, and the pool was stopped.
    Failed,
    /// It has failed, and the pool went back.
    Reverted,
    /// `nodesmith rollout undo` took it back.
    Undone,
    /// Its edits were taken back before it had ended.
    Withdrawn,
    /// A later revision took its place before it had ended.
    Superseded,
}

/// An object that a revision adds, edits or removes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct SourceChange {
    /// The object.
    #[serde(flatten)]
    pub object: SourceName,
    /// `added`, `edited`, `removed`, or `moved` if only the way in which it bears on the pool has changed.
    pub change: String,
    /// The field manager that last wrote its spec.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub manager: Option<String>,
}

impl NumberedRevision {
    /// What hosts run before their pool's first revision.
    pub(crate) fn baseline() -> Self {
        Self { number: RevisionNumber(0), id: RevisionId::empty() }
    }
}

impl PoolRolloutSpec {
    /// Of a pool that has never had a revision.
    pub(crate) fn untouched() -> Self {
        Self {
            stage: RolloutStage::Stable,
            stable: Some(NumberedRevision::baseline()),
            target: NumberedRevision::baseline(),
            attempt: RolloutAttempt::default(),
            left_out: Vec::new(),
            paused: false,
            first_tries: Vec::new(),
            policy: None,
            policy_spec: None,
            history: Vec::new(),
            reboots: Vec::new(),
        }
    }

    pub(crate) fn is_stable(&self, id: &RevisionId) -> bool {
        self.stable.as_ref().is_some_and(|stable| stable.id == *id)
    }

    /// Whether the pool has ever run this revision well.
    pub(crate) fn has_proved(&self, id: &RevisionId) -> bool {
        id.is_empty()
            || self.history.iter().any(|entry| entry.was_stable && entry.revision.id == *id)
    }

    pub(crate) fn entry(&self, number: RevisionNumber) -> Option<&RevisionEntry> {
        self.history.iter().find(|entry| entry.revision.number == number)
    }

    pub(crate) fn is_canary(&self, node: &str) -> bool {
        self.attempt.canaries.iter().any(|canary| canary.name == node)
    }

    pub(crate) fn skips(&self, node: &str) -> bool {
        self.attempt.skipped.iter().any(|name| name == node)
    }

    /// The edits that are left out of objects that exist, or of their deletion.
    pub(crate) fn held_edits(&self) -> impl Iterator<Item = &LeftOutEdit> {
        self.left_out.iter().filter(|edit| !edit.withdrawn)
    }
}

impl fmt::Display for RevisionNumber {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(out)
    }
}
