//! Admits every reboot and restart that a NodeState needs, and sees each through.
//!
//! A claim is first only reserved. A Node's watch keeps its order, so once the cache shows the
//! reservation, it shows all that happened to any Node before. Only then, and only if the budget
//! still holds, does the disruption start. So a stale cache cannot overspend.

mod budget;
mod changes;
mod clocks;
mod gates;
mod health;
mod kured;
mod phase;
mod progress;
mod safe_order;
mod steps;

use std::collections::BTreeMap;

use k8s_openapi::jiff::{SignedDuration, Timestamp};

pub use gates::Situation;
pub use phase::Step;
pub use progress::judge;
pub use safe_order::{Order, USUAL_LEASE};

use crate::api::{Section, SectionState, TrialState};
use crate::model::claim::{Claim, Phase};
use crate::model::fleet::{Machine, Target};
use crate::model::kured::Lock;
use crate::model::outcome::{Outcome, Wait, Waiting};
use crate::model::policy::failure_of;
use crate::model::sections::Impact;
use budget::Budget;
use phase::{Facts, Gates};

/// The most urgent first: a control plane that has lost its settings endangers every worker.
const BY_URGENCY: [Section; 4] =
    [Section::ControlPlane, Section::Boot, Section::Kubelet, Section::Runtime];
/// Pods are not watched, so a drain is looked at again this often.
const DRAIN_POLL: SignedDuration = SignedDuration::from_secs(2);
const OVERDUE_DRAIN_POLL: SignedDuration = SignedDuration::from_secs(15);

/// The step of each node that has a claim.
pub type Steps<'a> = BTreeMap<&'a str, Step>;

pub fn plan<'a>(
    situation: &Situation<'a>,
    lock: Option<&Lock>,
    outcome: &mut Outcome,
) -> Steps<'a> {
    let (now, has_lock) = (situation.now, kured::check(lock, situation.now));
    let mut budget = Budget::new(situation.fleet, situation.settings, now);
    outcome
        .changes
        .extend(situation.progress.proven.iter().filter_map(|machine| steps::confirm(machine)));
    let (mut steps, mut free) = (Vec::new(), Vec::new());
    for machine in situation.fleet.machines.iter().filter(|one| one.unreadable.is_none()) {
        let Some(claim) = &machine.claim else {
            let is_rebooting =
                situation.has_applier && machine.is(Section::Boot, SectionState::Applying);
            match (is_rebooting, machine.has_permit()) {
                (true, _) => outcome.changes.push(steps::adopt(machine, now)),
                (_, true) => outcome.changes.push(steps::revoke(machine)),
                _ => free.push(machine),
            }
            continue;
        };
        if claim.phase == Phase::Draining && situation.progress.occupied.contains(machine.name()) {
            outcome.changes.extend(steps::treat_as_old(machine, claim, now));
            continue;
        }
        // Only a reservation asks the budget, so a node that has started can always finish.
        let mut facts = facts(machine, claim, situation, now);
        if claim.phase == Phase::Reserved
            && facts.gates == Gates::Open
            && (budget.admit(machine, claim.one_at_a_time).is_err()
                || has_lock.is_err() && !machine.is_idle())
        {
            facts.gates = Gates::Closed;
        }
        steps.push((machine, claim, phase::next(claim.phase, facts)));
    }
    // What looks like a reservation to withdraw may already have started, so nothing else starts.
    let is_in_doubt = steps
        .iter()
        .any(|(_, claim, step)| (claim.phase, *step) == (Phase::Reserved, Step::Release));
    for (machine, claim, step) in &mut steps {
        if is_in_doubt && (claim.phase, *step) == (Phase::Reserved, Step::Start) {
            *step = Step::Stay;
        }
        let change = steps::take(machine, claim, *step, situation.fleet.rules(machine), now);
        if change.as_ref().is_some_and(|change| change.drain.is_some()) {
            let is_overdue = claim.is_overdue(situation.settings, now);
            outcome.wake_by(now + if is_overdue { OVERDUE_DRAIN_POLL } else { DRAIN_POLL });
        }
        let deadlines = [
            claim.deadline(situation.settings),
            claim.end_of_drain(situation.fleet.rules(machine)),
        ];
        deadlines
            .into_iter()
            .flatten()
            .filter(|time| *time > now)
            .for_each(|time| outcome.wake_by(time));
        outcome.changes.extend(change);
    }
    let (mut admitted, mut needs_lock) =
        (Vec::new(), steps.iter().any(|(machine, ..)| !machine.is_idle()));
    for (machine, section) in candidates(&free, situation, outcome) {
        let one_at_a_time = machine.status(section).is_some_and(|status| status.one_at_a_time);
        let room = gates::canary::check_beside(machine, section, situation, &admitted)
            .and_then(|()| budget.admit(machine, one_at_a_time));
        if room.is_ok() {
            admitted.push((machine, section));
            needs_lock |= !machine.is_idle();
        }
        match room.and_then(|()| {
            has_lock.clone().or_else(|wait| if machine.is_idle() { Ok(()) } else { Err(wait) })
        }) {
            Ok(()) if is_in_doubt => {}
            Ok(()) => {
                let needs_drain = machine.impact(section) == Impact::DrainAndRestart;
                let claim = Claim { needs_drain, ..Claim::reserve(section, one_at_a_time, now) };
                outcome.changes.push(steps::reserve(machine, claim));
            }
            Err(wait) => note_wait(machine, section, (gates::COUNT, wait), outcome),
        }
    }
    lock.into_iter().for_each(|lock| kured::keep(lock, needs_lock, now, outcome));
    outcome.is_under_way =
        !admitted.is_empty() || steps.iter().any(|(_, claim, _)| claim.phase != Phase::Failed);
    let ends = outcome.waiting.iter().filter_map(|waiting| waiting.wait.until);
    if let Some(end) = ends.filter(|end| *end > now).min() {
        outcome.wake_by(end);
    }
    steps.into_iter().map(|(machine, _, step)| (machine.name(), step)).collect()
}

/// The nodes that pass every gate, each with its most urgent section, in the order that they go.
fn candidates<'a>(
    free: &[&'a Machine<'a>],
    situation: &Situation,
    outcome: &mut Outcome,
) -> Vec<(&'a Machine<'a>, Section)> {
    let mut passed = Vec::new();
    for &machine in free {
        let mut first = None;
        for (urgency, section) in BY_URGENCY.into_iter().enumerate() {
            if has_work(machine, section, situation) {
                match gates::before_start(machine, section, situation) {
                    Ok(()) => _ = first.get_or_insert((urgency, machine, section)),
                    Err(closed) => note_wait(machine, section, closed, outcome),
                }
            }
        }
        passed.extend(first);
    }
    passed.sort_by_cached_key(|(urgency, one, _)| {
        let would_wait =
            (gates::retry::timed_out_at(one), situation.progress.busy.contains(one.name()));
        (*urgency, would_wait, one.node.label("topology.kubernetes.io/zone"))
    });
    passed.into_iter().map(|(_, machine, section)| (machine, section)).collect()
}

fn note_wait(machine: &Machine, section: Section, closed: (usize, Wait), outcome: &mut Outcome) {
    let (gates_passed, wait) = closed;
    outcome.waiting.push(Waiting { node: machine.name().into(), section, wait, gates_passed });
}

/// Whether the section may yet need a disruption.
fn has_work(machine: &Machine, section: Section, situation: &Situation) -> bool {
    let is_open = match machine.status(section) {
        Some(status) => status.state == SectionState::Pending,
        None => machine.revision(section).is_some(),
    };
    let fleet = situation.fleet;
    let has_yet_to_get_arguments = || {
        machine.pool.is_some()
            && (!fleet.is_updated(machine) || machine.hold.is_some())
            && fleet.target(machine) != Target::Current
    };
    Impact::of(section) != Impact::None
        && (is_open || section == Section::Boot && has_yet_to_get_arguments())
}

fn facts(machine: &Machine, claim: &Claim, situation: &Situation, now: Timestamp) -> Facts {
    let (section, health) = (claim.section, &machine.node.health);
    let status = machine.status(section);
    let checked = match claim.phase {
        Phase::Draining => gates::before_permit(machine, section, situation),
        _ => gates::before_start(machine, section, situation).map_err(|(_, wait)| wait),
    };
    let needs_another_claim = status.is_some_and(|one| {
        one.one_at_a_time && !claim.one_at_a_time || one.needs_drain && !claim.needs_drain
    });
    let gates = match checked {
        Ok(()) if !needs_another_claim => Gates::Open,
        Err(wait) if wait.keeps_claim => Gates::Shortly,
        _ => Gates::Closed,
    };
    let stored = situation.fleet.pool_of(machine).and_then(|pool| pool.policy.as_ref()?.record);
    let may_fall_back = machine.is_on_trial()
        || section == Section::Boot
            && situation.fleet.rules(machine).is_some_and(|rules| rules.trial.is_some());
    Facts {
        status: status.map(|status| status.state),
        is_permitted: machine.is_permitted(section),
        has_applier: situation.has_applier,
        has_section: machine.revision(section).is_some() || gates == Gates::Shortly,
        lacks_cordon: claim.impact().drains() && !health.is_cordoned,
        is_ready: health.is_ready,
        is_in_reported_boot: machine.is_in_reported_boot(section),
        has_rebooted: !health.boot_id.is_empty()
            && claim.boot_id.as_ref().is_some_and(|boot| *boot != health.boot_id)
            && !may_fall_back,
        is_on_trial: machine.is_on_trial(),
        has_fallen_back: machine.trial() == Some(TrialState::FellBack)
            && stored
                .zip(machine.revision(section))
                .is_some_and(|(record, revision)| failure_of(record, section, revision).is_some()),
        must_soak: situation.fleet.pool_of(machine).is_some_and(|pool| pool.policy.is_some())
            && !situation.progress.soaked.contains(machine.name()),
        is_out_of_time: claim
            .end_of_drain(situation.fleet.rules(machine))
            .is_some_and(|end| end <= now),
        has_kubelet_next: section == Section::Boot
            && machine.impact(Section::Kubelet).drains()
            && machine
                .status(Section::Kubelet)
                .is_some_and(|status| claim.one_at_a_time || !status.one_at_a_time)
            && situation.fleet.rules(machine).is_none()
            && gates::before_start(machine, Section::Kubelet, situation).is_ok(),
        is_overdue: claim.is_overdue(situation.settings, now),
        gates,
    }
}
