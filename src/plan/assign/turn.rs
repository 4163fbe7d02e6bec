//! The steps by which a node goes from one revision to the next: offered, permitted, and given.

use k8s_openapi::jiff::Timestamp;

use super::sections;
use crate::api::{
    Acknowledgement, Assignment, Baseline, GivenRevision, NodeStateSpec, NumberedRevision, Offer,
    PoolName, PoolRolloutSpec, ReplacedSections, RevisionId, Section, SectionState, split_inputs,
};
use crate::model::claim::Phase;
use crate::model::fleet::Machine;
use crate::model::sections::Content;
use crate::plan::compile::NodeSettings;
use crate::plan::health::{self, whole_second};
use crate::plan::node_config::LatencyTiming;
use crate::plan::scene::Scene;

/// A node remembers this many revisions.
const HISTORY: usize = 10;

/// A revision, and what it comes to on one node.
pub struct Delivery<'a> {
    pub revision: &'a NumberedRevision,
    pub pool: &'a str,
    pub settings: &'a NodeSettings,
    pub inputs: &'a str,
}

/// Whether the host has the revision, or has had a permit for it.
pub fn has_begun(machine: &Machine, id: &RevisionId) -> bool {
    match machine.offer() {
        Some(offer) if offer.is_permitted => offer.revision.id == *id,
        _ => machine.given().is_some_and(|given| given.revision.id == *id),
    }
}

fn offer_in(spec: &NodeStateSpec) -> Option<&Offer> {
    spec.assignment.as_ref()?.offer.as_ref()
}

/// Whether the host may be between two revisions, or a change has broken it.
pub fn is_in_turn(spec: &NodeStateSpec, machine: &Machine) -> bool {
    let is_for_revision =
        spec.baseline.as_ref().is_some_and(|baseline| baseline.revision.is_some());
    let is_unverified = machine.claim.as_ref().is_some_and(|claim| {
        claim.phase.may_have_acted()
            && claim.phase != Phase::Soaking
            && claim.section != Section::ControlPlane
    });
    machine.fault().is_some()
        || spec.assignment.as_ref().is_some_and(|assignment| !assignment.owed.is_empty())
        || match offer_in(spec) {
            Some(offer) => offer.is_permitted,
            None => is_for_revision && is_unverified,
        }
}

/// Whether the node has other work, which a revision that is still on trial must not hold up: the
/// arguments that it has lost, the NodeConfig's timing, or the end of its last turn.
pub fn must_finish_first(
    spec: &NodeStateSpec,
    machine: &Machine,
    changed: &[Section],
    timing: Option<&LatencyTiming>,
    rollout: &PoolRolloutSpec,
) -> bool {
    let is_open = |section: Section| {
        let is_stored = section.revision_in(spec).is_some()
            && section.revision_in(spec) == machine.revision(section);
        let is_final = |status: &Acknowledgement| {
            !matches!(status.state, SectionState::Pending | SectionState::Applying)
        };
        is_stored
            && !machine.is_offered(section)
            && !(machine.status(section).is_some_and(is_final)
                && machine.is_in_reported_boot(section))
    };
    let is_soaking = machine.claim.as_ref().is_some_and(|claim| claim.phase.may_have_acted());
    changed.contains(&Section::Boot) && is_open(Section::Boot)
        || changed.contains(&Section::Kubelet)
            && (is_open(Section::Kubelet) || !sections::has_timing(spec, machine, timing))
        || is_soaking && machine.offer().is_none() && !rollout.is_canary(machine.name())
}

/// Whether an offer hides something of what the node has: it has booted since, or needs another timing.
pub fn must_look_again(
    spec: &NodeStateSpec,
    machine: &Machine,
    timing: Option<&LatencyTiming>,
) -> bool {
    let Some(offer) = offer_in(spec).filter(|offer| !offer.is_permitted && machine.claim.is_none())
    else {
        return false;
    };
    let Some(before) = &offer.before else { return false };
    let may_have_lost_its_boot = offer.sections.contains(&Section::Boot)
        && offer.boot_id != machine.node.health.boot_id
        && before.boot.as_ref().is_some_and(|boot| !boot.asks_for_nothing());
    may_have_lost_its_boot
        || offer.sections.contains(&Section::Kubelet)
            && !sections::has_timing(spec, machine, timing)
}

/// Puts the revision's disruptive sections among `changed` in the NodeState.
pub fn offer(spec: &mut NodeStateSpec, machine: &Machine, step: &Delivery, changed: &[Section]) {
    let mut offered =
        Vec::from_iter(changed.iter().copied().filter(|section| *section != Section::Runtime));
    let mut before = Some(ReplacedSections {
        boot: if offered.contains(&Section::Boot) { spec.boot.clone() } else { None },
        kubelet: if offered.contains(&Section::Kubelet) { spec.kubelet.clone() } else { None },
        runtime: None,
    });
    sections::put(spec, step.settings, step.pool, &offered);
    // What an offer has replaced that could not be withdrawn is not known.
    if let Some(earlier) = offer_in(spec) {
        let more = Vec::from_iter(
            earlier.sections.iter().copied().filter(|section| !offered.contains(section)),
        );
        offered.extend(more);
        before = None;
    }
    let (revision, boot_id) = (step.revision.clone(), machine.node.health.boot_id.clone());
    let basis = split_inputs(step.inputs).1.map(String::from);
    spec.assignment.get_or_insert_default().offer =
        Some(Offer { revision, sections: offered, boot_id, basis, is_permitted: false, before });
    sections::note_written(spec);
}

/// A retry offers the same again.
pub fn renumber_offer(spec: &mut NodeStateSpec, revision: &NumberedRevision) {
    if let Some(offer) = spec.assignment.as_mut().and_then(|assignment| assignment.offer.as_mut()) {
        offer.revision.number = revision.number;
    }
}

/// Puts back what an offer has replaced, unless the host may have begun on it.
pub fn withdraw(spec: &mut NodeStateSpec) {
    let can_go = |offer: &mut Offer| offer.can_be_withdrawn();
    let Some(offer) =
        spec.assignment.as_mut().and_then(|assignment| assignment.offer.take_if(can_go))
    else {
        return;
    };
    let before = offer.before.unwrap_or_default();
    if offer.sections.contains(&Section::Boot) || before.boot.is_some() {
        sections::replace(spec, Section::Boot, before.boot.map(|boot| Content::Boot(boot.into())));
    }
    if offer.sections.contains(&Section::Kubelet) || before.kubelet.is_some() {
        sections::put_kubelet(spec, &before.kubelet.unwrap_or_default());
    }
    sections::note_written(spec);
}

/// Adds the rest of an offer, as its first permit is given.
pub fn hand_over(
    spec: &mut NodeStateSpec,
    machine: &Machine,
    settings: &NodeSettings,
    inputs: &str,
) {
    let runtime = spec.runtime.clone();
    let Some(Assignment { offer: Some(offer), inputs: recorded, .. }) = &mut spec.assignment else {
        return;
    };
    if std::mem::replace(&mut offer.is_permitted, true) {
        return;
    }
    *recorded = inputs.into();
    offer.sections.retain(|section| !machine.has_applied(*section));
    if let Some(before) = &mut offer.before {
        before.runtime = runtime;
    }
    let changed = sections::changed(spec, settings, &[Section::Runtime]);
    sections::put(spec, settings, "", &changed);
    sections::note_written(spec);
}

/// Makes the revision the node's own, with these sections of it.
pub fn give(spec: &mut NodeStateSpec, step: &Delivery, changed: &[Section], now: Timestamp) {
    let changed = sections::changed(spec, step.settings, changed);
    sections::put(spec, step.settings, step.pool, &changed);
    let assignment = spec.assignment.get_or_insert_default();
    let unfinished = assignment.offer.take().filter(|offer| !offer.can_be_withdrawn());
    owe(
        assignment,
        changed.into_iter().chain(unfinished.into_iter().flat_map(|offer| offer.sections)),
    );
    assignment.inputs = step.inputs.into();
    remember(assignment, step.revision, step.pool, now);
    sections::note_written(spec);
}

/// For a host that has lost its NodeState in its turn. It may have anything, and a missing section asks for nothing.
pub fn ask_for_every_section(spec: &mut NodeStateSpec) {
    for section in Section::OF_REVISION {
        if section.revision_in(spec).is_none() {
            Content::restore(section).put_in(spec);
        }
    }
    owe(spec.assignment.get_or_insert_default(), Section::OF_REVISION.into_iter());
}

/// A turn that goes on to another revision is still judged against how the node was before it.
pub fn go_on(
    spec: &mut NodeStateSpec,
    machine: &Machine,
    revision: &NumberedRevision,
    scene: &Scene,
) {
    let earlier = spec.baseline.take();
    let (faults, workloads) =
        earlier.map(|baseline| (baseline.faults, baseline.workloads)).unwrap_or_default();
    let live = machine.claim.is_none()
        && spec.assignment.as_ref().is_none_or(|assignment| assignment.owed.is_empty());
    spec.baseline = Some(Baseline {
        time: whole_second(scene.now),
        revision: Some(revision.number),
        live,
        first_try: false,
        was_broken: scene.fleet.has_failed_on_stable(machine),
        policy: health::policy_of(machine, scene),
        faults,
        workloads,
    });
}

fn owe(assignment: &mut Assignment, sections: impl Iterator<Item = Section>) {
    for section in sections.filter(|section| *section != Section::Runtime) {
        if !assignment.owed.contains(&section) {
            assignment.owed.push(section);
        }
    }
}

/// Notes that the host has this revision whole.
pub fn remember(
    assignment: &mut Assignment,
    revision: &NumberedRevision,
    pool: &str,
    now: Timestamp,
) {
    if assignment
        .given()
        .is_some_and(|given| given.revision.id == revision.id && given.pool.0 == pool)
    {
        return;
    }
    assignment.history.push(GivenRevision {
        pool: PoolName(pool.into()),
        revision: revision.clone(),
        time: whole_second(now),
    });
    assignment.history.drain(..assignment.history.len().saturating_sub(HISTORY));
}

/// Follows the host. Once it has acted on a permit, the offer is the node's revision. A permit that has
/// gone unused takes the rest of the revision with it.
pub fn note_progress(spec: &mut NodeStateSpec, machine: &Machine, now: Timestamp) {
    let is_stored = |section: Section| section.revision_in(spec) == machine.revision(section);
    let state_of = |section: Section| {
        if is_stored(section) { machine.status(section).map(|status| status.state) } else { None }
    };
    let states = Section::ALL
        .map(|section| (section, state_of(section), section.revision_in(spec).is_some()));
    let is = |wanted: &Section, fits: fn(SectionState) -> bool| {
        states.iter().any(|(section, state, _)| section == wanted && state.is_some_and(fits))
    };
    let has_permit = spec.permit.is_some();
    let Some(assignment) = &mut spec.assignment else { return };

    let has_acted = |offer: &mut Offer| {
        offer.is_permitted
            && offer.sections.iter().any(|section| {
                is(section, |state| matches!(state, SectionState::Applied | SectionState::Failed))
            })
    };
    if let Some(offer) = assignment.offer.take_if(has_acted) {
        let pool = assignment.pool.0.clone();
        owe(assignment, offer.sections.into_iter());
        remember(assignment, &offer.revision, &pool, now);
    }
    let exists =
        |wanted: &Section| states.iter().any(|(section, _, exists)| section == wanted && *exists);
    assignment
        .owed
        .retain(|section| exists(section) && !is(section, |state| state == SectionState::Applied));

    let Some(offer) = assignment.offer.as_mut().filter(|offer| offer.is_permitted && !has_permit)
    else {
        return;
    };
    if offer.sections.iter().all(|section| {
        is(section, |state| matches!(state, SectionState::Pending | SectionState::Unsupported))
    }) {
        offer.is_permitted = false;
        // They name HostConfigs that the host has not had after all.
        if offer.basis.is_some() {
            assignment.inputs.clear();
        }
        if let Some(before) = &mut offer.before {
            let runtime = before.runtime.take();
            sections::replace(spec, Section::Runtime, runtime.map(Content::Runtime));
            sections::note_written(spec);
        }
    }
}
