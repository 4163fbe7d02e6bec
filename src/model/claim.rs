//! A node's claim on the disruption budget. It is kept on the Node, so it cannot outlive its holder.

use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::policy::Rules;
use super::world::Settings;
use crate::api::{Impact, NodeState, Section, SectionState};

pub const ANNOTATION: &str = "nodesmith.io/disruption";
/// When the node's last drain ran out of its policy's time.
pub const TIMED_OUT_ANNOTATION: &str = "nodesmith.io/drain-timed-out";
/// An autoscaler would take a drained node for an unused one, and delete it.
pub const AUTOSCALER_ANNOTATIONS: [&str; 2] =
    ["karpenter.sh/do-not-disrupt", "cluster-autoscaler.kubernetes.io/scale-down-disabled"];
/// A reservation lasts one pass, unless the operator's writes fail.
const RESERVATION_LIMIT: Duration = Duration::from_secs(300);

/// How far a node's disruption has come. `plan::admit::phase::next` moves it on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Phase {
    /// It has a place in the budget, and nothing has been done to the node.
    Reserved,
    /// The node counts as unavailable. If its change needs it, it is cordoned and its pods leave.
    Draining,
    /// The host may reboot, or restart a component.
    Permitted,
    /// The host has finished, and the node is not yet healthy.
    Verifying,
    /// The node is back at work, and keeps its place until it has stayed healthy for its policy's soak.
    Soaking,
    /// The change has broken the node, which stays out of service.
    Failed,
    /// The permit is gone, and the host has not said whether it had begun. It may be down.
    Unconfirmed,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Claim {
    pub section: Section,
    pub phase: Phase,
    /// When the phase began, where that is on record.
    pub since: Option<Timestamp>,
    /// When the present try began. A reservation has none.
    pub started: Option<Timestamp>,
    /// Whether the cordon is ours to lift.
    pub cordoned: bool,
    pub one_at_a_time: bool,
    /// Whether the host has asked for a drain before its restart.
    pub needs_drain: bool,
    /// Whether it is for a change of files that takes no reboot.
    pub is_live: bool,
    /// The boot in which the permit was given.
    pub boot_id: Option<String>,
    /// The [`AUTOSCALER_ANNOTATIONS`], and the label against fencing, that are ours to remove.
    pub annotated: Vec<String>,
    /// What a change has broken on the node. It stays until the node is healthy again.
    pub fault: Option<String>,
    /// Identifies a turn that has hooks.
    pub turn: Option<String>,
    /// Its pool's own, which is not stored here.
    pub reboot_timeout: Option<Duration>,
}

/// The annotation. Claims of the first release lack the fields from `phase` on.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Stored {
    section: Section,
    started: Option<Time>,
    cordoned: bool,
    one_at_a_time: bool,
    phase: Option<Phase>,
    since: Option<Time>,
    #[serde(rename = "bootID", skip_serializing_if = "Option::is_none")]
    boot_id: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    annotated: Vec<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    needs_drain: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_live: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    fault: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    turn: Option<String>,
}

impl Phase {
    /// Whether the host has had a permit, so that only its own word can show that it is at rest.
    pub fn may_have_acted(self) -> bool {
        !matches!(self, Self::Reserved | Self::Draining)
    }
}

impl Claim {
    /// How long its phase may last before it is reported. Nothing is forced when the time is up.
    pub fn time_limit(&self, settings: &Settings) -> Duration {
        match self.phase {
            // The policy has these limits, for a hook and for health.
            Phase::Reserved if self.turn.is_some() => Duration::MAX,
            Phase::Soaking => Duration::MAX,
            Phase::Reserved => RESERVATION_LIMIT,
            Phase::Draining => settings.drain_timeout,
            Phase::Permitted | Phase::Verifying | Phase::Unconfirmed => {
                self.reboot_timeout.unwrap_or(settings.reboot_timeout)
            }
            Phase::Failed => Duration::ZERO,
        }
    }
    pub fn reserve(section: Section, one_at_a_time: bool, now: Timestamp) -> Self {
        Self {
            section,
            phase: Phase::Reserved,
            since: Some(now),
            started: None,
            cordoned: false,
            one_at_a_time,
            boot_id: None,
            needs_drain: false,
            is_live: false,
            annotated: Vec::new(),
            fault: None,
            turn: None,
            reboot_timeout: None,
        }
    }

    /// A claim that names no phase gets the one that its NodeState shows.
    pub fn parse(text: &str, state: Option<&NodeState>) -> serde_json::Result<Self> {
        let Stored {
            section,
            started,
            cordoned,
            one_at_a_time,
            phase,
            since,
            boot_id,
            needs_drain,
            is_live,
            annotated,
            fault,
            turn,
        } = serde_json::from_str(text)?;
        let permit = state.and_then(|state| state.spec.permit.as_ref());
        let (shown, shown_since) = match (&started, permit) {
            (None, _) => (Phase::Reserved, None),
            (_, Some(permit)) => (Phase::Permitted, Some(&permit.time)),
            _ if state.and_then(|state| section.state(state)) == Some(SectionState::Pending) => {
                (Phase::Draining, started.as_ref())
            }
            _ => (Phase::Unconfirmed, started.as_ref()),
        };
        Ok(Self {
            section,
            phase: phase.unwrap_or(shown),
            since: since.as_ref().or(shown_since).map(|time| time.0),
            started: started.map(|time| time.0),
            cordoned,
            one_at_a_time,
            boot_id,
            needs_drain,
            is_live,
            annotated,
            fault,
            turn,
            reboot_timeout: None,
        })
    }

    pub fn annotation(&self) -> String {
        let Self {
            section,
            phase,
            since,
            started,
            cordoned,
            one_at_a_time,
            boot_id,
            needs_drain,
            is_live,
            annotated,
            fault,
            turn,
            reboot_timeout: _,
        } = self.clone();
        let (phase, since, started) = (Some(phase), since.map(Time), started.map(Time));
        serde_json::json!(Stored {
            section,
            started,
            cordoned,
            one_at_a_time,
            phase,
            since,
            boot_id,
            needs_drain,
            is_live,
            annotated,
            fault,
            turn
        })
        .to_string()
    }

    pub fn impact(&self) -> Impact {
        if self.is_live { Impact::None } else { Impact::of(self.section) }
            .with_drain(self.needs_drain)
    }

    /// This claim for `section`, which costs `impact`, in a turn that `drains` or not.
    pub fn for_section(self, section: Section, impact: Impact, drains: bool) -> Self {
        let is_live = section == Section::Boot && !impact.reboots();
        Self { section, is_live, needs_drain: drains && !impact.reboots(), ..self }
    }

    pub fn enter(&self, phase: Phase, now: Timestamp) -> Self {
        Self { phase, since: Some(now), ..self.clone() }
    }

    pub fn deadline(&self, settings: &Settings) -> Option<Timestamp> {
        self.since?.checked_add(self.time_limit(settings)).ok()
    }

    /// When the node's policy gives its drain up.
    pub fn end_of_drain(&self, rules: &Rules) -> Option<Timestamp> {
        if self.phase != Phase::Draining {
            return None;
        }
        let limit = rules.drain_timeout?;
        self.started?.checked_add(limit).ok()
    }

    pub fn is_overdue(&self, settings: &Settings, now: Timestamp) -> bool {
        self.deadline(settings).is_some_and(|deadline| deadline <= now)
    }

    /// What to report once the phase has outlasted its limit.
    pub fn describe_overdue(&self, node: &str, settings: &Settings) -> String {
        let limit = crate::syntax::duration::describe(self.time_limit(settings));
        match self.phase {
            Phase::Reserved => format!(
                "node {node} has not been started within {limit}; the operator's log says which write fails"
            ),
            Phase::Draining => format!(
                "the drain of node {node} has not finished within {limit}; let its pods end, or delete its Node object"
            ),
            Phase::Failed => {
                format!("node {node}: {}", self.fault.as_deref().unwrap_or("its change has failed"))
            }
            Phase::Permitted | Phase::Verifying | Phase::Soaking | Phase::Unconfirmed => format!(
                "node {node} has not come back within {limit}; fix the host, or go on without it with `nodesmith rollout skip {node}`"
            ),
        }
    }
}
