//! Admits every reboot and restart that a NodeState needs, and sees each through.
//!
//! A claim is first only reserved. A Node's watch keeps its order, so once the cache shows the
//! reservation, it shows all that happened to any Node before. Only then, and only if the budget
//! still holds, does the disruption start. So a stale cache cannot overspend.

mod budget;
mod gates;
mod kured;
mod phase;
mod readiness;
mod safe_order;
mod steps;

pub use gates::queries::closed_gate;
pub use gates::{Applicant, Situation};
pub use phase::Step;
pub use readiness::{Readiness, Tolerance, place_in_line, readiness};
pub use safe_order::{Order, USUAL_LEASE};

use std::collections::BTreeMap;

use k8s_openapi::jiff::SignedDuration;

use super::assign::{NodePlace, NodePlan};
use super::health::HealthVerdict;
use super::hooks::{Hook, HookState};
use super::promote;
use super::scene::Scene;
use crate::api::{FailureKind, Section, SectionState};
use crate::model::claim::{Claim, Phase};
use crate::model::fleet::Machine;
use crate::model::known::Unknown;
use crate::model::kured::Lock;
use crate::model::outcome::Outcome;
use crate::model::wait::{Wait, WaitReason, Waiting};
use budget::Budget;
use gates::Closed;
use phase::{Facts, Gates, Recovery};

/// The most urgent first: a control plane that has lost its settings endangers every worker.
const BY_URGENCY: [Section; 4] =
    [Section::ControlPlane, Section::Boot, Section::Kubelet, Section::Reboot];
/// Pods are not watched, so a drain is looked at again this often.
const DRAIN_POLL: SignedDuration = SignedDuration::from_secs(2);
const OVERDUE_DRAIN_POLL: SignedDuration = SignedDuration::from_secs(15);

/// The step of each node that has a claim.
pub type Steps<'a> = BTreeMap<&'a str, Step>;

/// A node, with what the earlier steps of the pass have made of it.
#[derive(Clone, Copy)]
pub struct NodeCase<'a> {
    pub machine: &'a Machine<'a>,
    pub plan: &'a NodePlan,
    pub verdict: &'a HealthVerdict,
}

/// Adds the changes of claims, cordons and permits to `outcome`, and the nodes that wait.
pub fn plan<'a>(
    nodes: &[NodeCase<'a>],
    situation: &Situation<'a>,
    lock: Option<&Lock>,
    outcome: &mut Outcome,
) -> Result<Steps<'a>, Unknown> {
    let scene = situation.scene;
    let (now, has_lock) = (scene.now, kured::check(lock, scene));
    let mut budget = Budget::new(scene);
    let (mut steps, mut free) = (Vec::new(), Vec::new());
    for node in nodes.iter().filter(|node| node.machine.unreadable.is_none()) {
        let machine = node.machine;
        let Some(claim) = &machine.claim else {
            match steps::without_claim(node, scene) {
                Some(change) => outcome.changes.push(change),
                None => free.push(node),
            }
            continue;
        };
        let runs_pods =
            scene.memory.drains.get(machine.name()).is_some_and(|drain| !drain.awaited.is_empty());
        if claim.phase == Phase::Draining && machine.is_idle() && runs_pods {
            outcome.changes.extend(steps::treat_as_old(node, claim, situation)?);
            continue;
        }
        // Only a reservation asks the budget, so a node that has started can always finish.
        let mut facts = facts(node, claim, situation);
        if claim.phase == Phase::Reserved && facts.gates == Gates::Open {
            let is_repair = node.applies(claim.section).is_repair(situation);
            if budget.admit(machine, claim.one_at_a_time, is_repair).is_err()
                || has_lock.is_err() && !machine.is_idle()
            {
                facts.gates = Gates::Closed;
            }
        }
        steps.push((
            node,
            claim,
            with_hooks(node, claim, phase::next(claim.phase, facts), scene, outcome)?,
        ));
    }

    // What looks like a reservation to withdraw may already have started, so nothing else starts.
    let is_in_doubt = steps
        .iter()
        .any(|(_, claim, step)| (claim.phase, *step) == (Phase::Reserved, Step::Release));
    for (node, claim, step) in &mut steps {
        if is_in_doubt && (claim.phase, *step) == (Phase::Reserved, Step::Start) {
            *step = Step::Stay;
        }
        let health = &node.machine.node.health;
        let is_back = health.is_ready && (claim.cordoned || !health.is_cordoned);
        if *step == Step::Release && claim.phase.may_have_acted() && is_back {
            budget.release(node.machine);
        }
        let change = steps::take(node, claim, *step, situation)?;
        let is_overdue = scene.is_overdue(claim);
        if change.as_ref().is_some_and(|change| change.drain.is_some()) {
            outcome.wake_by(now + if is_overdue { OVERDUE_DRAIN_POLL } else { DRAIN_POLL });
        }
        outcome.changes.extend(change);
    }

    let (mut has_admitted, mut needs_lock) =
        (false, steps.iter().any(|(node, ..)| !node.machine.is_idle()));
    for applicant in candidates(&free, situation, outcome)? {
        let claim = steps::claim_for(&applicant, scene);
        let mut room =
            budget.admit(applicant.machine, claim.one_at_a_time, applicant.is_repair(situation));
        has_admitted |= room.is_ok();
        if room.is_ok() && !applicant.machine.is_idle() {
            needs_lock = true;
            room = has_lock.clone();
        }
        match room {
            Ok(()) if is_in_doubt => {}
            Ok(()) => outcome.changes.push(steps::reserve(applicant.machine, claim)),
            Err(wait) => note_wait(
                applicant.machine,
                applicant.section,
                Closed { gates_passed: gates::COUNT, wait },
                outcome,
            ),
        }
    }
    if let Some(lock) = lock {
        kured::keep(lock, needs_lock, now, outcome);
    }
    outcome.is_under_way |=
        has_admitted || steps.iter().any(|(_, claim, _)| claim.phase != Phase::Failed);
    Ok(steps.into_iter().map(|(node, _, step)| (node.machine.name(), step)).collect())
}

/// Starts the Job that the node's turn waits for. A reservation stays one for as long as its hook runs.
fn with_hooks(
    node: &NodeCase,
    claim: &Claim,
    step: Step,
    scene: &Scene,
    outcome: &mut Outcome,
) -> Result<Step, Unknown> {
    let hook = match node.verdict {
        _ if claim.phase == Phase::Reserved => Hook::BeforeDrain,
        HealthVerdict::AwaitsHook => Hook::AfterChange,
        _ => return Ok(step),
    };
    let state = hook.state(node.machine, claim, scene)?;
    if step == Step::Release && !hook.is_at_work(&state, claim, scene)? {
        return Ok(step);
    }
    let wait = match state {
        HookState::Passed => return Ok(step),
        HookState::Failed(message) => Wait::held(WaitReason::HookFailed, message),
        HookState::Running(message, run) => {
            let is_due = hook == Hook::BeforeDrain || step == Step::Stay;
            outcome
                .changes
                .extend(run.filter(|_| is_due).map(|run| steps::run_hook(node.machine, run)));
            Wait::in_progress(WaitReason::WaitingForHook, message)
        }
    };
    note_wait(
        node.machine,
        claim.section,
        Closed { gates_passed: gates::COUNT + 1, wait },
        outcome,
    );
    Ok(if hook == Hook::BeforeDrain { Step::Stay } else { step })
}

/// Adds what each node waits for that no permit is in question for.
pub fn note_other_waits(nodes: &[NodeCase], scene: &Scene, outcome: &mut Outcome) {
    for NodeCase { machine, plan, .. } in nodes {
        let wait = match &plan.place {
            NodePlace::Kept(wait) if machine.offer().is_none() && machine.unreadable.is_none() => {
                wait.clone()
            }
            NodePlace::Due => {
                let pool = scene.fleet.pool_of(machine);
                match closed_gate(pool, scene)
                    .map_or_else(|| gates::canary::stage_wait(machine, pool), Err)
                {
                    Ok(()) => Wait::in_progress(
                        WaitReason::WaitingForBatch,
                        "the nodes before it must be healthy first",
                    ),
                    Err(wait) => wait,
                }
            }
            _ => continue,
        };
        let gates_passed = if plan.place == NodePlace::Due { gates::COUNT - 1 } else { 0 };
        note_wait(machine, plan.first_lacking(), Closed { gates_passed, wait }, outcome);
    }
}

impl<'a> NodeCase<'a> {
    fn applies(&self, section: Section) -> Applicant<'a> {
        Applicant { machine: self.machine, plan: self.plan, section }
    }
}

/// The nodes that pass every gate, each with its most urgent section, in the order that they go.
fn candidates<'a>(
    free: &[&NodeCase<'a>],
    situation: &Situation,
    outcome: &mut Outcome,
) -> Result<Vec<Applicant<'a>>, Unknown> {
    let mut passed = Vec::new();
    for node in free {
        let (machine, mut first) = (node.machine, None);
        for (urgency, section) in BY_URGENCY.into_iter().enumerate() {
            if !machine.is_unanswered(section) && !machine.is(section, SectionState::Pending)
                || section == Section::Reboot && situation.scene.fleet.due_round(machine).is_none()
            {
                continue;
            }
            match node.applies(section).may_start(situation) {
                Ok(()) => _ = first.get_or_insert((urgency, node.applies(section))),
                Err(closed) => note_wait(machine, section, closed, outcome),
            }
        }
        if let Some((urgency, applicant)) = first {
            passed.push((
                (
                    urgency,
                    !applicant.is_repair(situation),
                    place_in_line(machine, situation.scene)?,
                ),
                applicant,
            ));
        }
    }
    passed.sort_by(|(first, _), (second, _)| first.cmp(second));
    Ok(passed.into_iter().map(|(_, applicant)| applicant).collect())
}

fn note_wait(
    machine: &Machine,
    section: Section,
    Closed { gates_passed, wait }: Closed,
    outcome: &mut Outcome,
) {
    outcome.waiting.push(Waiting { node: machine.name().into(), section, wait, gates_passed });
}

/// Whether the host may still begin on its permit.
fn has_valid_permit(machine: &Machine, section: Section) -> bool {
    let Some(permit) = machine.state.and_then(|state| state.spec.permit.as_ref()) else {
        return false;
    };
    if !machine.is_permitted(section) {
        return false;
    }
    let Some(status) =
        machine.status(section).filter(|status| status.state == SectionState::Pending)
    else {
        return true;
    };
    let is_same_boot =
        permit.boot_id.is_none() || status.boot_id.is_none() || permit.boot_id == status.boot_id;
    is_same_boot && permit.up_to.is_none_or(|most| machine.impact(section) <= most)
}

fn facts(node: &NodeCase, claim: &Claim, situation: &Situation) -> Facts {
    let (NodeCase { machine, verdict, .. }, scene) = (*node, situation.scene);
    let (section, health, rules) =
        (claim.section, &machine.node.health, scene.fleet.rules(machine));
    let (applicant, status) = (node.applies(section), machine.status(section));
    let is_repair = applicant.is_repair(situation);
    let must_stay_out =
        claim.fault.is_some() || Section::ALL.into_iter().any(|section| machine.owes(section));
    let checked = if claim.phase == Phase::Draining {
        applicant.may_have_permit(situation)
    } else {
        applicant.may_start(situation)
    };
    let needs_another_claim =
        status.is_some_and(|status| status.one_at_a_time) && !claim.one_at_a_time && !must_stay_out;
    let gates = match checked {
        Ok(()) if !needs_another_claim => Gates::Open,
        // A drained node stays drained, so that one more edit costs no second drain or reboot.
        Err(closed) if closed.wait.reason == WaitReason::Settling => Gates::Shortly,
        // It may be relying on our cordon.
        Err(closed) if closed.wait.reason == WaitReason::WaitingForNeighbour => Gates::Shortly,
        _ if must_stay_out => Gates::Shortly,
        _ => Gates::Closed,
    };
    // The turn goes on to another section while the node is still out of service.
    let follows = |next: &Section| {
        let is_of_turn = machine.owes(*next)
            || node.applies(*next).is_repair(situation)
            || machine.is_offered(*next) && machine.offer().is_some_and(|offer| offer.is_permitted);
        *next != section
            && (is_of_turn || claim.phase == Phase::Draining && machine.is_offered(*next))
            && node.applies(*next).may_have_permit(situation).is_ok()
    };
    let permit_end = machine.state.and_then(|state| state.spec.permit.as_ref()?.until.as_ref());
    let is_window_closed = !is_repair && gates::window::check(&applicant, situation).is_err();
    let is_pending = machine.is(section, SectionState::Pending);
    let has_run_out = is_pending && permit_end.is_some_and(|end| scene.clocks.has_come(end.0));
    // A permit is not renewed for a revision that the node is no longer to have.
    let is_outdated = has_run_out && node.plan.place == NodePlace::Busy;
    Facts {
        // A claim for live settings only keeps a broken node out of service.
        status: if section == Section::Runtime {
            Some(SectionState::Applied)
        } else {
            status.map(|status| status.state)
        },
        is_permitted: has_valid_permit(machine, section)
            && !(is_pending && is_window_closed)
            && !is_outdated,
        has_permit_run_out: has_run_out && !situation.settling.contains_key(machine.pool_name()),
        has_applier: scene.has_applier,
        has_section: machine.revision(section).is_some()
            || section.revision_in(&node.plan.spec).is_some()
            || gates == Gates::Shortly,
        lacks_cordon: steps::impact(machine, claim).drains()
            && machine.may_be_cordoned
            && !health.is_cordoned,
        is_ready: health.is_ready && machine.is_in_reported_boot(section),
        has_rebooted: !health.boot_id.is_empty()
            && claim.boot_id.as_ref().is_some_and(|boot| *boot != health.boot_id)
            && !machine.is_on_trial()
            // One that has lost its NodeState with work to do may be on trial.
            && machine.state.map_or(node.plan.place != NodePlace::Busy, |state| state.spec.trial.is_none()),
        is_overdue: scene.is_overdue(claim),
        is_on_trial: machine.is_on_trial(),
        health: match verdict {
            HealthVerdict::Failed { kind: FailureKind::Broken, .. } => Recovery::Broken,
            HealthVerdict::Failed { kind: FailureKind::Refused, .. } if !must_stay_out => {
                Recovery::Soaked
            }
            HealthVerdict::None | HealthVerdict::Healthy { .. }
                if promote::has_soaked(verdict, rules.soak, scene) =>
            {
                Recovery::Soaked
            }
            HealthVerdict::Healthy { .. } => Recovery::Healthy,
            _ => Recovery::InDoubt,
        },
        is_repair,
        is_out_of_time: !is_repair
            && claim.end_of_drain(rules).is_some_and(|end| scene.clocks.has_come(end)),
        next_section: [Section::Boot, Section::Kubelet].into_iter().find(follows),
        gates,
    }
}
