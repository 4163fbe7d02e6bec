//! The requests behind each step of a disruption. Each applies only to the version that was read.

use std::collections::BTreeSet;

use k8s_openapi::jiff::{SignedDuration, Timestamp};

use super::NodeCase;
use super::gates::{Applicant, Situation, window};
use super::phase::Step;
use crate::api::{FailureKind, Impact, Permit, Section, SectionState};
use crate::digest::digest;
use crate::message::shorten;
use crate::model::claim::{AUTOSCALER_ANNOTATIONS, Claim, Phase, TIMED_OUT_ANNOTATION};
use crate::model::effect::{Annotations, Effect};
use crate::model::fleet::Machine;
use crate::model::known::Unknown;
use crate::model::neighbours::NO_FENCING_LABEL;
use crate::model::object::{ObjectId, Seen};
use crate::model::outcome::{Change, Drain, Scope};
use crate::model::policy::Patience;
use crate::model::views::Tuned;
use crate::plan::health::{HealthVerdict, whole_second};
use crate::plan::scene::Scene;
use crate::plan::{hooks, report};
use crate::telemetry::Cause;

/// A host that has not begun by then gets a new permit, if it is still its turn.
const PERMIT_LIFE: SignedDuration = SignedDuration::from_mins(10);

/// The reservation for a turn that begins with this section. It covers all that the turn will do.
pub fn claim_for(
    applicant @ Applicant { machine, section, .. }: &Applicant,
    scene: &Scene,
) -> Claim {
    let offered = machine.offer_of(*section).into_iter().flat_map(|offer| &offer.sections);
    let mut statuses = offered.chain([section]).filter_map(|section| machine.status(*section));
    let one_at_a_time =
        statuses.any(|status| status.state == SectionState::Pending && status.one_at_a_time);
    let turn = applicant
        .has_hooks(scene)
        .then(|| digest(format!("{}/{}", machine.name(), scene.now).as_bytes()));
    let claim = Claim { turn, ..Claim::reserve(*section, one_at_a_time, scene.now) };
    claim.for_section(*section, machine.impact(*section), applicant.impact().drains())
}

/// The first write only shows that the turn is still as it was read.
pub fn run_hook(machine: &Machine, run: Effect) -> Change {
    let section = machine.claim.as_ref().map(|claim| claim.section);
    change(machine, section, vec![set_claim(machine, machine.claim.clone(), None), run])
}

/// The write that puts a reservation on the Node.
pub fn reserve(machine: &Machine, claim: Claim) -> Change {
    change(machine, Some(claim.section), vec![set_claim(machine, Some(claim), None)])
}

/// What the claim's section costs. The host may have asked for a drain since the claim was made.
pub fn impact(machine: &Machine, claim: &Claim) -> Impact {
    let has_said = machine.is(claim.section, SectionState::Pending) || machine.is_on_trial();
    if claim.is_live && !has_said {
        claim.impact()
    } else {
        claim.impact().max(machine.impact(claim.section))
    }
}

/// For a node that has no claim, and needs one or has a permit that none stands behind.
pub fn without_claim(node: &NodeCase, scene: &Scene) -> Option<Change> {
    let (machine, now) = (node.machine, scene.now);
    let taking = |section, phase| {
        let cordoned = machine.may_be_cordoned && !machine.node.health.is_cordoned;
        Claim { started: Some(now), cordoned, ..Claim::reserve(section, false, now) }
            .enter(phase, now)
    };
    let claim = match node.verdict {
        _ if !scene.has_applier => None,
        // It reports a reboot, or may yet fall back. The claim gives that a time limit.
        _ if machine.is(Section::Boot, SectionState::Applying) || machine.is_in_trial_boot() => {
            Some(taking(Section::Boot, Phase::Unconfirmed))
        }
        _ if machine.is(Section::Reboot, SectionState::Applying) => {
            Some(taking(Section::Reboot, Phase::Unconfirmed))
        }
        HealthVerdict::Failed { kind: FailureKind::Broken, message, takes_pods: false } => {
            Some(Claim {
                fault: Some(shorten(message, MAX_FAULT_BYTES)),
                ..taking(Section::Runtime, Phase::Failed)
            })
        }
        _ => None,
    };
    let Some(claim) = claim else { return machine.has_permit().then(|| revoke(node, scene)) };
    Some(change(
        machine,
        Some(claim.section),
        vec![
            node.plan.revoke(machine, scene),
            set_claim(machine, Some(claim), machine.may_be_cordoned.then_some(true)),
        ],
    ))
}

/// The first write only shows that the Node is as it was read, since a cache may show a new permit before its claim.
fn revoke(NodeCase { machine, plan, .. }: &NodeCase, scene: &Scene) -> Change {
    change(
        machine,
        None,
        vec![set_claim(machine, machine.claim.clone(), None), plan.revoke(machine, scene)],
    )
}

/// Frees a node that has the start-up taint and yet runs pods, as one does that has registered again.
/// With this condition it no longer counts as new, so it waits for its window and its budget.
pub fn treat_as_old(
    node: &NodeCase,
    claim: &Claim,
    situation: &Situation,
) -> Result<Option<Change>, Unknown> {
    let Some(mut change) = take(node, claim, Step::Release, situation)? else { return Ok(None) };
    let condition = report::tuned_condition(Tuned::Applying, situation.scene.now);
    change.effects.push(Effect::SetCondition { node: Seen::of(node.machine.node), condition });
    Ok(Some(change))
}

fn permit_for(node: &NodeCase, claim: &Claim, situation: &Situation) -> Permit {
    let (machine, scene, section) = (node.machine, situation.scene, claim.section);
    let applicant = node.applies(section);
    let pool = scene.fleet.pool_of(machine);
    let needs_window = !applicant.is_repair(situation)
        && !window::is_exempt(&applicant, situation)
        && !window::is_passed(&applicant, situation);
    let closing = if needs_window { pool.policy.rules.schedule.closing(scene.now) } else { None };
    Permit {
        section,
        revision: machine.revision(section).unwrap_or_default().into(),
        time: whole_second(scene.now),
        boot_id: machine.status(section).and_then(|status| status.boot_id.clone()),
        up_to: Some(impact(machine, claim)),
        until: Some(whole_second(closing.unwrap_or(Timestamp::MAX).min(scene.now + PERMIT_LIFE))),
    }
}

/// `None` if the step takes no request.
pub fn take(
    node: &NodeCase,
    claim: &Claim,
    step: Step,
    situation: &Situation,
) -> Result<Option<Change>, Unknown> {
    let (NodeCase { machine, plan, verdict }, scene) = (*node, situation.scene);
    let (section, now, drains) = (claim.section, scene.now, impact(machine, claim).drains());
    let is_cordoned = machine.node.health.is_cordoned;
    // Once someone has lifted our cordon, the next one is theirs.
    let mut kept = Claim { cordoned: claim.cordoned && is_cordoned, ..claim.clone() };
    // A node that has not come back in time is medik8s's to mend.
    if claim.phase != Phase::Draining && scene.is_overdue(claim) {
        kept.annotated.retain(|key| key != NO_FENCING_LABEL);
    }
    let tell =
        |reason, message: &str| Effect::Tell(ObjectId::of(machine.node).normal(reason, message));
    let has_started = claim.phase != Phase::Reserved;
    let step = if step == Step::Fail && claim.phase == Phase::Failed { Step::Stay } else { step };
    let (mut effects, mut drain) = (Vec::new(), None);
    if has_started && !matches!(step, Step::Stay | Step::Renew | Step::Drain) {
        effects.push(plan.revoke(machine, scene));
    }
    if matches!(step, Step::Release | Step::GiveWay)
        && let Some(run) = hooks::clean_up(machine, claim, scene)?
    {
        effects.extend(run_hook(machine, run).effects);
    }
    match step {
        Step::Stay if claim.phase != Phase::Permitted && machine.has_permit() => {
            return Ok(Some(revoke(node, scene)));
        }
        Step::Stay if kept == *claim => return Ok(None),
        Step::Stay => effects.push(set_claim(machine, Some(kept), None)),
        Step::Renew => {
            effects.push(plan.permit(permit_for(node, claim, situation), machine, scene)?)
        }
        Step::Cordon => {
            let cordoned = Claim { cordoned: true, ..kept.enter(Phase::Verifying, now) };
            effects.push(set_claim(machine, Some(cordoned), Some(true)));
        }
        Step::Fail => {
            let (fault, takes_pods) = match verdict {
                HealthVerdict::Failed { message, takes_pods, .. } => (message.clone(), *takes_pods),
                _ => (
                    machine
                        .status(section)
                        .map(|status| status.message.clone())
                        .unwrap_or_default(),
                    true,
                ),
            };
            let cordons = !takes_pods && !is_cordoned && machine.may_be_cordoned;
            let fault = Some(shorten(&fault, MAX_FAULT_BYTES));
            let failed = Claim {
                cordoned: kept.cordoned || cordons,
                fault,
                ..kept.enter(Phase::Failed, now)
            };
            effects.push(set_claim(machine, Some(failed), cordons.then_some(true)));
        }
        Step::Enter(Phase::Soaking) => {
            let soaking = Claim { cordoned: false, fault: None, ..kept.enter(Phase::Soaking, now) };
            effects.push(set_claim(machine, Some(soaking), kept.cordoned.then_some(false)));
        }
        Step::Enter(phase) => effects.push(set_claim(machine, Some(kept.enter(phase, now)), None)),
        Step::GoOn(section) => {
            let next =
                Claim { started: Some(now), boot_id: None, ..kept.enter(Phase::Draining, now) };
            effects.push(set_claim(
                machine,
                Some(next.for_section(section, machine.impact(section), drains)),
                None,
            ));
        }
        Step::Start => {
            let cordoned = kept.cordoned || drains && !is_cordoned && machine.may_be_cordoned;
            let lacking = AUTOSCALER_ANNOTATIONS
                .into_iter()
                .filter(|key| drains && machine.node.annotation(key).is_none());
            let annotated = BTreeSet::from_iter(
                kept.annotated.iter().cloned().chain(lacking.map(String::from)),
            );
            // Someone who keeps lifting the cordon must not keep the drain from running out of time.
            let draining = if claim.phase == Phase::Draining {
                kept
            } else {
                Claim { started: Some(now), ..kept.enter(Phase::Draining, now) }
            };
            let next = Claim {
                cordoned,
                boot_id: None,
                annotated: annotated.into_iter().collect(),
                ..draining
            };
            effects.push(set_claim(machine, Some(next), cordoned.then_some(true)));
            let message = format!("draining the node to {}", section.deed());
            effects.extend((drains && machine.is_drained).then(|| tell("Draining", &message)));
        }
        Step::Drain => {
            let patience = if machine.is_idle() {
                Patience::for_every_pod()
            } else {
                scene.fleet.rules(machine).patience.clone()
            };
            let is_repair =
                node.applies(section).is_repair(situation) && !machine.node.health.is_ready;
            drain = (drains && (machine.is_drained || machine.is_idle())).then(|| Drain {
                node: machine.name().into(),
                started: claim.started.unwrap_or(now),
                patience,
                is_repair,
            });
            let permit = permit_for(node, claim, situation);
            // A Node that lags behind its host could not show a later boot.
            let boot_id =
                permit.boot_id.clone().filter(|boot| *boot == machine.node.health.boot_id);
            let revision = machine
                .offer()
                .map(|offer| &offer.revision)
                .or(machine.given().map(|given| &given.revision));
            let mut message = format!("the host may {}", section.deed());
            if let Some(revision) = revision
                && Section::OF_REVISION.contains(&section)
            {
                message += &format!(" for revision {}", revision.number);
            }
            let may_be_fenced =
                impact(machine, claim).reboots() && machine.node.label(NO_FENCING_LABEL).is_none();
            if may_be_fenced && kept.annotated.iter().all(|key| key != NO_FENCING_LABEL) {
                kept.annotated.push(NO_FENCING_LABEL.into());
            }
            let permitted = Claim { boot_id, ..kept.enter(Phase::Permitted, now) }.for_section(
                section,
                impact(machine, claim),
                drains,
            );
            // The claim goes first: it fails if the cordon was lifted, and no permit is ever unrecorded.
            effects.extend([
                set_claim(machine, Some(permitted), None),
                plan.permit(permit, machine, scene)?,
                tell("DisruptionPermitted", &message),
            ]);
        }
        Step::GiveWay => {
            let annotations = vec![(TIMED_OUT_ANNOTATION, Some(format!("{now:.0}")))];
            let message = "the drain has run out of its policy's time, so other nodes go first";
            effects.extend([
                set_claim_and(machine, None, kept.cordoned.then_some(false), annotations),
                Effect::Tell(ObjectId::of(machine.node).warning("DrainTimedOut", message)),
            ]);
        }
        Step::Release => {
            effects.push(set_claim(machine, None, kept.cordoned.then_some(false)));
            let message = "the node no longer counts against maxUnavailable";
            effects.extend(has_started.then(|| tell("DisruptionOver", message)));
        }
    }
    Ok(Some(Change { drain, ..change(machine, Some(section), effects) }))
}

/// The claim is an annotation, and annotations are small.
const MAX_FAULT_BYTES: usize = 600;

/// It belongs in the trace of the change that the node is to take, however long ago that was.
fn change(machine: &Machine, section: Option<Section>, effects: Vec<Effect>) -> Change {
    let cause = section.zip(machine.state).and_then(|(section, state)| {
        Cause::of_section(&state.metadata.annotations, section.field())
    });
    Change { scope: Scope::node(machine), cause, effects, ..Change::default() }
}

fn set_claim(machine: &Machine, claim: Option<Claim>, cordon: Option<bool>) -> Effect {
    let has_drained = claim.as_ref().is_some_and(|claim| claim.phase == Phase::Permitted);
    let is_outdated = has_drained && machine.node.annotation(TIMED_OUT_ANNOTATION).is_some();
    set_claim_and(
        machine,
        claim,
        cordon,
        Vec::from_iter(is_outdated.then_some((TIMED_OUT_ANNOTATION, None))),
    )
}

fn set_claim_and(
    machine: &Machine,
    claim: Option<Claim>,
    cordon: Option<bool>,
    mut annotations: Annotations,
) -> Effect {
    let has = |claim: &Option<Claim>, key: &str| {
        claim.iter().flat_map(|claim| &claim.annotated).any(|known| known == key)
    };
    let change = |key| {
        (has(&claim, key) != has(&machine.claim, key))
            .then(|| (key, has(&claim, key).then(|| "true".into())))
    };
    annotations.extend(AUTOSCALER_ANNOTATIONS.into_iter().filter_map(change));
    let labels = Vec::from_iter(change(NO_FENCING_LABEL));
    Effect::SetClaim { node: Seen::of(machine.node), claim, cordon, annotations, labels }
}
