//! What a pass has to tell each NodeTuning, and the status that says it.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::jiff::Timestamp;

use crate::api::{ManagementState, NodeTuning, NodeTuningStatus, PoolTuning};
use crate::message::shorten;
use crate::operator::cache::{Guarded, name_of};
use crate::operator::conditions::Conditions;
use crate::operator::events::{Notice, Subject};

const MAX_WARNINGS: usize = 50;
const MAX_WARNING_BYTES: usize = 1024;

/// Why a NodeTuning is degraded, the gravest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    MachineConfigApiMissing,
    InvalidConfiguration,
    WriteFailed,
    LabelsSelectSeveralPools,
    ProfileConflict,
    AdoptionRefused,
    NameTaken,
    WaitingForCpuFacts,
    InvalidPool,
    NoMatchingPool,
    NodeInSeveralPools,
    PodLabelsOff,
}

impl Reason {
    fn name(self) -> &'static str {
        match self {
            Self::MachineConfigApiMissing => "MachineConfigAPIMissing",
            Self::InvalidConfiguration => "InvalidConfiguration",
            Self::WriteFailed => "WriteFailed",
            Self::LabelsSelectSeveralPools => "LabelsSelectSeveralPools",
            Self::ProfileConflict => "ProfileConflict",
            Self::AdoptionRefused => "AdoptionRefused",
            Self::NameTaken => "NameTaken",
            Self::WaitingForCpuFacts => "WaitingForCPUFacts",
            Self::InvalidPool => "InvalidPool",
            Self::NoMatchingPool => "NoMatchingPool",
            Self::NodeInSeveralPools => "NodeInSeveralPools",
            Self::PodLabelsOff => "PodLabelsOff",
        }
    }
}

/// By NodeTuning name.
#[derive(Debug, Default, PartialEq)]
pub struct Findings(BTreeMap<String, Found>);

#[derive(Clone, Debug, Default, PartialEq)]
struct Found {
    invalid: BTreeSet<String>,
    degraded: BTreeSet<(Reason, String)>,
    warnings: BTreeSet<String>,
    /// Limits of the product rather than events, so they are in the status only.
    remarks: BTreeSet<String>,
    pools: BTreeMap<String, PoolTuning>,
}

pub struct Finding {
    pub message: String,
    /// Whether the NodeTuning is at fault, rather than waiting for something in the cluster.
    pub is_mistake: bool,
}

impl Findings {
    pub fn list(&self, tuning: &str) -> Vec<Finding> {
        use Reason::*;
        let found = self.0.get(tuning).cloned().unwrap_or_default();
        let degraded = found.degraded.into_iter().map(|(reason, message)| {
            (
                message,
                matches!(
                    reason,
                    InvalidConfiguration | LabelsSelectSeveralPools | ProfileConflict | NameTaken
                ),
            )
        });
        let invalid = found.invalid.into_iter().map(|message| (message, true));
        let warnings =
            found.warnings.into_iter().chain(found.remarks).map(|message| (message, false));
        invalid
            .chain(degraded)
            .chain(warnings)
            .map(|(message, is_mistake)| Finding { message, is_mistake })
            .collect()
    }

    fn of(&mut self, tuning: &str) -> &mut Found {
        self.0.entry(tuning.to_owned()).or_default()
    }

    pub fn invalid(&mut self, tuning: &str, message: String) {
        self.of(tuning).invalid.insert(message);
    }

    pub fn degraded(&mut self, tuning: &str, reason: Reason, message: String) {
        self.of(tuning).degraded.insert((reason, message));
    }

    pub fn warning(&mut self, tuning: &str, message: String) {
        self.of(tuning).warnings.insert(message);
    }

    pub fn remark(&mut self, tuning: &str, message: String) {
        self.of(tuning).remarks.insert(message);
    }

    pub fn pool(&mut self, tuning: &str, pool: PoolTuning) {
        self.of(tuning).pools.entry(pool.name.clone()).or_insert(pool);
    }

    /// The pool's entry goes, since it describes a write that did not happen.
    pub fn write_failed(&mut self, tuning: &str, pool: &str, error: String) {
        self.of(tuning).pools.remove(pool);
        self.degraded(tuning, Reason::WriteFailed, error);
    }

    pub fn status(&self, tuning: &NodeTuning, now: Timestamp) -> NodeTuningStatus {
        let found = self.0.get(name_of(tuning)).cloned().unwrap_or_default();
        let previous = tuning.status.as_ref().map_or(&[][..], |status| &status.conditions);
        let conditions = Conditions { previous, generation: tuning.metadata.generation, now };
        let join =
            |messages: Vec<&String>| messages.into_iter().cloned().collect::<Vec<_>>().join("; ");
        let valid = match found.invalid.is_empty() {
            true => conditions.make(
                "Valid",
                true,
                "AsExpected",
                "no mistake was found in its profiles and rules",
            ),
            false => conditions.make(
                "Valid",
                false,
                "InvalidConfiguration",
                &join(found.invalid.iter().collect()),
            ),
        };
        let fine = |reason, message: &str| conditions.make("Degraded", false, reason, message);
        let degraded = match (tuning.spec.management_state, found.degraded.first()) {
            (Some(ManagementState::Removed), _) => {
                fine("Removed", "managementState is Removed, so it has no effect")
            }
            (Some(ManagementState::Unmanaged), _) => fine(
                "Unmanaged",
                "managementState is Unmanaged, so its MachineConfigs stay as they are",
            ),
            (_, Some((gravest, _))) => conditions.make(
                "Degraded",
                true,
                gravest.name(),
                &join(found.degraded.iter().map(|(_, message)| message).collect()),
            ),
            _ if !found.warnings.is_empty() => {
                fine("HasWarnings", &join(found.warnings.iter().collect()))
            }
            _ => fine("AsExpected", "nothing holds up its pools"),
        };
        let warnings = found.warnings.iter().chain(&found.remarks).take(MAX_WARNINGS);
        NodeTuningStatus {
            conditions: vec![valid, degraded],
            warnings: warnings.map(|warning| shorten(warning, MAX_WARNING_BYTES)).collect(),
            pools: found.pools.into_values().collect(),
        }
    }

    pub fn notices(&self, tuning: &Guarded<NodeTuning>) -> Vec<Notice> {
        let Some(found) = self.0.get(name_of(tuning)) else { return Vec::new() };
        let degraded = found.degraded.iter().map(|(reason, message)| (reason.name(), message));
        let warnings = found.warnings.iter().map(|message| ("Warning", message));
        degraded
            .chain(warnings)
            .map(|(reason, message)| Subject::of(tuning).warning(reason, message))
            .collect()
    }
}
