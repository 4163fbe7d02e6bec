//! The requests behind each step of a disruption. Each applies only to the version that was read.

use std::collections::BTreeSet;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;

use super::phase::Step;
use crate::api::{Permit, Section};
use crate::model::claim::{AUTOSCALER_ANNOTATIONS, Claim, Phase, TIMED_OUT_ANNOTATION};
use crate::model::effect::{Annotations, Effect};
use crate::model::fleet::Machine;
use crate::model::object::{ObjectId, Seen};
use crate::model::outcome::{Change, Drain, Scope};
use crate::model::policy::{Patience, Rules};
use crate::model::views::Tuned;
use crate::plan::readiness;
use crate::telemetry::Cause;

pub fn reserve(machine: &Machine, claim: Claim) -> Change {
    change(machine, Some(claim.section), vec![set_claim(machine, Some(claim), None)])
}

/// Takes away a permit that no claim stands behind. The first write only shows that the Node is as
/// it was read, since a cache may show a new permit before its claim.
pub fn revoke(machine: &Machine) -> Change {
    let claim = machine.claim.clone();
    change(machine, None, vec![set_claim(machine, claim, None), set_permit(machine, None)])
}

/// Gives a claim, and with it a time limit, to a host that reports a reboot without having one.
pub fn adopt(machine: &Machine, now: Timestamp) -> Change {
    let cordoned = !machine.node.health.is_cordoned;
    let reserved =
        Claim { started: Some(now), cordoned, ..Claim::reserve(Section::Boot, false, now) };
    let claim = set_claim(machine, Some(reserved.enter(Phase::Unconfirmed, now)), Some(true));
    change(machine, Some(Section::Boot), vec![set_permit(machine, None), claim])
}

/// Frees a node that has the start-up taint and yet runs pods, as one does that has registered again.
/// With this condition it no longer counts as new, so it waits for its window and its budget.
pub fn treat_as_old(machine: &Machine, claim: &Claim, now: Timestamp) -> Option<Change> {
    let mut change = take(machine, claim, Step::Release, None, now)?;
    change.effects.push(Effect::SetCondition {
        node: Seen::of(machine.node),
        condition: readiness::condition(Tuned::Applying, now),
    });
    Some(change)
}

/// Lets a host on a trial boot make its arguments the default.
pub fn confirm(machine: &Machine) -> Option<Change> {
    let (state, boot) = machine.state.zip(machine.boot())?;
    let boot_id = Section::Boot
        .last_status(state)?
        .boot_id
        .clone()
        .filter(|id| boot.confirmed_boot.as_ref() != Some(id))?;
    Some(change(
        machine,
        Some(Section::Boot),
        vec![Effect::ConfirmBoot { state: Seen::of(state), boot_id }],
    ))
}

/// `None` if the step takes no request.
pub fn take(
    machine: &Machine,
    claim: &Claim,
    step: Step,
    rules: Option<&Rules>,
    now: Timestamp,
) -> Option<Change> {
    let (section, drains) = (claim.section, claim.impact().drains());
    let is_cordoned = machine.node.health.is_cordoned;
    // Once someone has lifted our cordon, the next one is theirs.
    let kept = Claim { cordoned: claim.cordoned && is_cordoned, ..claim.clone() };
    let tell =
        |reason, message: &str| Effect::Tell(ObjectId::of(machine.node).normal(reason, message));
    let has_started = claim.phase != Phase::Reserved;
    let mut effects = Vec::new();
    let mut drain = None;
    if has_started && !matches!(step, Step::Stay | Step::Drain) {
        effects.push(set_permit(machine, None));
    }
    match step {
        Step::Stay if claim.phase != Phase::Permitted && machine.has_permit() => {
            return Some(revoke(machine));
        }
        Step::Stay if kept == *claim => return None,
        Step::Stay => effects.push(set_claim(machine, Some(kept), None)),
        Step::Cordon => effects.push(set_claim(
            machine,
            Some(Claim { cordoned: true, ..kept.enter(Phase::Verifying, now) }),
            Some(true),
        )),
        Step::Enter(Phase::Soaking) => {
            let soaking = Claim { cordoned: false, ..kept.enter(Phase::Soaking, now) };
            effects.push(set_claim(machine, Some(soaking), kept.cordoned.then_some(false)));
        }
        Step::Enter(phase) => effects.push(set_claim(machine, Some(kept.enter(phase, now)), None)),
        Step::GoOnToKubelet => {
            let next = Claim {
                section: Section::Kubelet,
                needs_drain: true,
                started: Some(now),
                boot_id: None,
                ..kept.enter(Phase::Draining, now)
            };
            effects.push(set_claim(machine, Some(next), None));
        }
        Step::Start => {
            let cordoned = kept.cordoned || drains && !is_cordoned;
            let draining = kept.enter(Phase::Draining, now);
            let next = Claim { started: Some(now), cordoned, boot_id: None, ..draining };
            let lacking = AUTOSCALER_ANNOTATIONS
                .into_iter()
                .filter(|key| drains && machine.node.annotation(key).is_none());
            let mut annotated = BTreeSet::from_iter(kept.annotated);
            annotated.extend(lacking.map(String::from));
            let next = Claim { annotated: annotated.into_iter().collect(), ..next };
            effects.push(set_claim(machine, Some(next), cordoned.then_some(true)));
            let message = format!("draining the node to change its {}", section.title());
            effects.extend(drains.then(|| tell("Draining", &message)));
        }
        Step::Drain => {
            let (node, started) = (machine.name().into(), claim.started.unwrap_or(now));
            let patience = machine
                .is_idle()
                .then(Patience::for_every_pod)
                .or(rules.map(|rules| rules.patience.clone()));
            drain = drains.then_some(Drain { node, started, patience });
            // A Node that lags behind its host could not show a later boot.
            let boot_id = machine.status(section).and_then(|status| status.boot_id.clone());
            let boot_id = boot_id.filter(|boot| *boot == machine.node.health.boot_id);
            let revision = machine.revision(section)?.to_owned();
            let message = format!("the host may apply revision {revision} of {}", section.field());
            // The claim goes first: it fails if the cordon was lifted, and no permit is ever unrecorded.
            effects.extend([
                set_claim(
                    machine,
                    Some(Claim { boot_id, ..kept.enter(Phase::Permitted, now) }),
                    None,
                ),
                set_permit(machine, Some(Permit { section, revision, time: Time(now) })),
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
    Some(Change { drain, ..change(machine, Some(section), effects) })
}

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
        claim.iter().flat_map(|one| &one.annotated).any(|one| one == key)
    };
    let changed = AUTOSCALER_ANNOTATIONS
        .into_iter()
        .filter(|key| has(&claim, key) != has(&machine.claim, key));
    annotations.extend(changed.map(|key| (key, has(&claim, key).then(|| "true".into()))));
    Effect::SetClaim { node: Seen::of(machine.node), claim, cordon, annotations }
}

fn set_permit(machine: &Machine, permit: Option<Permit>) -> Effect {
    match machine.state {
        Some(state) => Effect::SetPermit { state: Seen::of(state), permit },
        None => Effect::ConfirmNoState(machine.name().into()),
    }
}
