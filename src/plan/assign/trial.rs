//! Asks a host to make its change on trial, and confirms the trial of a node that is well.

use crate::api::{
    FailureKind, NodeStateSpec, PoolRolloutSpec, RolloutStage, Section, SectionState, Trial,
    TrialState,
};
use crate::model::fleet::Machine;
use crate::model::policy::Rules;
use crate::plan::health::HealthVerdict;

/// Sets the trial, and the policy for files, for what the host has yet to begin on.
pub fn ask(spec: &mut NodeStateSpec, machine: &Machine, rollout: &PoolRolloutSpec, rules: &Rules) {
    let trial = rules.trial;
    let is_due = |section: Section| {
        section.revision_in(spec) != machine.revision(section)
            && section.revision_in(spec).is_some()
            || machine.is_offered(section) && !machine.has_permit()
    };
    let (is_boot_due, is_any_due) =
        (is_due(Section::Boot), Section::OF_REVISION.into_iter().any(is_due));
    let Some(assignment) = spec.assignment.as_ref().filter(|_| is_any_due) else { return };
    let next = assignment
        .offer
        .as_ref()
        .map(|offer| &offer.revision)
        .or(assignment.given().map(|given| &given.revision));
    let leaves_unproven = machine.given().is_some_and(|given| {
        let is_remembered =
            rollout.entry(given.revision.number).is_some() || machine.fault().is_some();
        given.pool.0 == machine.pool_name()
            && !rollout.has_proved(&given.revision.id)
            && is_remembered
    });
    let is_way_back = next.is_some_and(|next| rollout.is_stable(&next.id))
        && (leaves_unproven || rollout.stage == RolloutStage::RollingBack);
    spec.trial = trial.map(|trial| Trial { repair: is_way_back, ..trial });
    // The host has booted those arguments before, so they need no one-time entry.
    if let Some(boot) = spec.boot.as_mut().filter(|_| is_boot_due) {
        boot.trial = trial.filter(|_| !is_way_back);
        boot.disruption_policy.clone_from(&rules.disruptions);
    }
}

/// Lets a host that is well keep what it has on trial.
pub fn confirm(
    spec: &mut NodeStateSpec,
    machine: &Machine,
    rollout: &PoolRolloutSpec,
    verdict: &HealthVerdict,
) {
    let running = Vec::from_iter(machine.trials(TrialState::Running));
    let Some((_, first)) = running.first() else { return };
    let has_had_its_turn =
        machine.assignment().is_some_and(|assignment| !assignment.has_turn_under_way());
    let is_well = match verdict {
        HealthVerdict::Healthy { .. } => true,
        // It would fall back into what has failed.
        _ if spec.trial.is_some_and(|trial| trial.repair) => has_had_its_turn,
        // A host that only lacks a live setting of the stable revision would gain nothing by going back.
        HealthVerdict::Failed { kind: FailureKind::Broken, takes_pods: true, .. } => {
            machine.given().is_some_and(|given| rollout.is_stable(&given.revision.id))
                && machine.node.health.is_ready
                && has_had_its_turn
        }
        _ => false,
    };
    let is_in_effect = running.iter().all(|(section, status)| {
        machine.is(*section, SectionState::Applied)
            && machine.is_in_reported_boot(*section)
            && status.trial_id == first.trial_id
    });
    let stays = Section::OF_REVISION
        .into_iter()
        .all(|section| section.revision_in(spec) == machine.revision(section));
    if is_well && is_in_effect && stays {
        spec.confirmed_trial.clone_from(&first.trial_id);
    }
}
