//! Whether a node could try its pool's target now, and in which order nodes take their turns.

use super::gates::{self, Applicant, Situation};
use crate::api::{Section, SectionState};
use crate::model::fleet::Machine;
use crate::model::known::Unknown;
use crate::model::wait::WaitReason;
use crate::plan::assign::{NodePlace, NodePlan};
use crate::plan::health;
use crate::plan::scene::Scene;

/// How a node stands towards the revision that it lacks.
#[derive(Clone, Debug, PartialEq)]
pub enum Readiness {
    /// It lacks nothing, or is kept as it is.
    NotNeeded,
    Ready {
        takes_permit: bool,
    },
    /// Its applier is about to answer.
    Unknown,
    /// It is fine, and waits for something else, such as a window.
    Waits,
    /// It is unhealthy or cordoned. It gets the revision, but proves nothing.
    Sick,
    /// It is down, silent or held.
    Absent,
    /// Its host cannot make the change, for this reason.
    Refuses(String),
}

/// The nodes that may go first although they would count as sick.
#[derive(Clone, Copy, PartialEq)]
pub enum Tolerance {
    None,
    /// Someone has cordoned every node of the pool, as for its maintenance.
    Cordoned,
    /// No node is well, and an administrator has promoted the change that is to mend them.
    Sick,
}

impl Readiness {
    /// Whether it could be a canary, now or soon.
    pub fn may_go_first(&self) -> bool {
        matches!(self, Self::Ready { .. } | Self::Waits | Self::Unknown)
    }
}

/// Nodes go domain by domain, and those that would keep the others waiting go last.
pub fn place_in_line<'a>(
    machine: &Machine<'a>,
    scene: &Scene,
) -> Result<impl Ord + use<'a>, Unknown> {
    let patience = &scene.fleet.rules(machine).patience;
    let is_busy = machine.is(Section::Boot, SectionState::Pending)
        && scene
            .pods_on(machine)?
            .iter()
            .any(|pod| patience.waits_for(&pod.labels, pod.kept_until, scene.now));
    let has_failed = machine.is(Section::Runtime, SectionState::Failed);
    let was_refused = scene.memory.refusals.contains_key(machine.name());
    Ok((
        was_refused,
        gates::retry::timed_out_at(machine),
        is_busy,
        has_failed,
        machine.node.label(scene.fleet.rules(machine).first_domain()),
    ))
}

/// How the node stands towards its pool's target.
pub fn readiness(
    machine: &Machine,
    plan: &NodePlan,
    tolerance: Tolerance,
    situation: &Situation,
) -> Readiness {
    let scene = situation.scene;
    let rollout = scene.fleet.pool_of(machine).rollout();
    match plan.place {
        NodePlace::Given if !plan.is_stored(machine) => return Readiness::Unknown,
        NodePlace::Given | NodePlace::Unaffected | NodePlace::Kept(_) => {
            return Readiness::NotNeeded;
        }
        NodePlace::Offered | NodePlace::Due | NodePlace::Busy => {}
    }
    if !machine.node.health.is_ready || scene.memory.refusals.contains_key(machine.name()) {
        return Readiness::Absent;
    }
    let is_unanswered =
        |section: Section| !plan.keeps(section, machine) || machine.is_unanswered(section);
    if Section::OF_REVISION.into_iter().any(is_unanswered) {
        let clock = format!("offered/{}/{}", machine.name(), rollout.target.number);
        return if scene.clocks.has_lasted(clock, scene.settings.answer_time) {
            Readiness::Absent
        } else {
            Readiness::Unknown
        };
    }
    let offered = machine.offer().map_or(&[][..], |offer| &offer.sections);
    let mut statuses = offered.iter().filter_map(|section| machine.status(*section));
    if let Some(status) = statuses
        .find(|status| matches!(status.state, SectionState::Failed | SectionState::Unsupported))
    {
        return Readiness::Refuses(status.message.clone());
    }
    if plan.place == NodePlace::Busy
        || machine.offer().is_some_and(|offer| offer.revision.id != rollout.target.id)
    {
        return Readiness::Waits;
    }
    let is_cordoned =
        machine.node.health.is_cordoned && machine.claim.is_none() && tolerance == Tolerance::None;
    let is_sick = is_cordoned
        || machine.fault().is_some()
        || !health::faults(machine, scene.fleet.rules(machine)).is_empty();
    if is_sick && tolerance != Tolerance::Sick {
        return Readiness::Sick;
    }

    let pending = offered.iter().filter(|section| machine.is(**section, SectionState::Pending));
    let results = Vec::from_iter(
        pending.map(|&section| Applicant { machine, plan, section }.may_be_canary(situation)),
    );
    if results.is_empty()
        && gates::queries::closed_gate(scene.fleet.pool_of(machine), scene).is_some()
    {
        return Readiness::Waits;
    }
    if results.is_empty() || results.iter().any(Result::is_ok) {
        return Readiness::Ready { takes_permit: !results.is_empty() };
    }
    let is_own = |reason| {
        matches!(reason, WaitReason::Held | WaitReason::BeingRemoved | WaitReason::Skipped)
    };
    if results.into_iter().filter_map(Result::err).any(|closed| is_own(closed.wait.reason)) {
        Readiness::Absent
    } else {
        Readiness::Waits
    }
}
