use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{RevisionFailure, RevisionOutcome};

/// A reboot that changes no setting.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RebootSpec {
    /// Identifies the request. The status repeats it once the host has acted on it.
    pub revision: String,
    /// The boot that is to end. Any reboot does that.
    #[serde(default, rename = "bootID", skip_serializing_if = "Option::is_none")]
    pub boot_id: Option<String>,
    /// The host says whether it has this file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub when_file_exists: Option<String>,
    /// The boot in which that file came. In a later one it asks for nothing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file_seen_in: Option<String>,
}

/// Reboots that were asked for together, and share their canaries.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RebootRound {
    /// When the first was asked for.
    pub time: Time,
    /// `nodesmith reboot` has made a `Request`, or the hosts have their `Sentinel` file.
    pub cause: RebootCause,
    /// Each node, with the boot that is to end. A round that is over keeps the first 100.
    #[serde(default)]
    pub nodes: BTreeMap<String, String>,
    /// How it has ended.
    pub outcome: RevisionOutcome,
    /// The nodes that go first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub canaries: Vec<String>,
    /// Whether they have passed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_passed_canaries: bool,
    /// Set by `nodesmith rollout promote`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub skips_soak: bool,
    /// Set by `--now`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub skips_window: bool,
    /// What has stopped the pool's reboots.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<RevisionFailure>,
}

/// Who has asked for a reboot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[expect(missing_docs, reason = "explained on the field")]
#[non_exhaustive]
pub enum RebootCause {
    Request,
    Sentinel,
}

impl RebootRound {
    pub(crate) fn new(cause: RebootCause, time: Time) -> Self {
        Self {
            time,
            cause,
            nodes: BTreeMap::new(),
            outcome: RevisionOutcome::InProgress,
            canaries: Vec::new(),
            has_passed_canaries: false,
            skips_soak: false,
            skips_window: false,
            failure: None,
        }
    }

    pub(crate) fn is_open(&self) -> bool {
        matches!(self.outcome, RevisionOutcome::InProgress | RevisionOutcome::Failed)
    }

    /// Whether the node goes first, and has yet to pass.
    pub(crate) fn is_tried_on(&self, node: &str) -> bool {
        !self.has_passed_canaries && self.canaries.iter().any(|canary| canary == node)
    }

    pub(crate) fn set_failure(&mut self, failure: Option<RevisionFailure>) {
        self.outcome =
            if failure.is_some() { RevisionOutcome::Failed } else { RevisionOutcome::InProgress };
        self.failure = failure;
    }

    /// Goes on without the node.
    pub(crate) fn leave_out(&mut self, node: &str) {
        self.nodes.remove(node);
        self.canaries.retain(|canary| canary != node);
    }

    pub(crate) fn describe(&self) -> String {
        let cause = match self.cause {
            RebootCause::Request => "on request",
            RebootCause::Sentinel => "for the sentinel file",
        };
        format!("the reboot of {} {cause}", crate::message::some_of(self.nodes.keys()))
    }
}

impl super::PoolRolloutSpec {
    pub(crate) fn open_rounds(&self) -> impl Iterator<Item = &RebootRound> {
        self.reboots.iter().filter(|round| round.is_open())
    }

    pub(crate) fn open_rounds_mut(&mut self) -> impl Iterator<Item = &mut RebootRound> {
        self.reboots.iter_mut().filter(|round| round.is_open())
    }

    /// The latest open round that names the node, with the boot that is to end.
    pub(crate) fn round_of(&self, node: &str) -> Option<(&RebootRound, &str)> {
        let mut open = self.reboots.iter().rev().filter(|round| round.is_open());
        open.find_map(|round| Some((round, &**round.nodes.get(node)?)))
    }

    pub(crate) fn reboot_failure(&self) -> Option<&RevisionFailure> {
        self.open_rounds().find_map(|round| round.failure.as_ref())
    }
}
