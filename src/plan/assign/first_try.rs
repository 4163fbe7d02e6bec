//! A node's own labels or CPUs can give it settings that no node of its pool has run. Those go to one node
//! first, as a revision does, whichever revision brings them.

use std::collections::HashMap;

use super::sections;
use crate::api::{Assignment, NodeStateSpec, RolloutStage, Section, SectionState, split_inputs};
use crate::model::fleet::{Machine, Pool};
use crate::model::sections::restoring_revision;
use crate::model::wait::{Wait, WaitReason};
use crate::plan::compile::NodeSettings;
use crate::plan::health;
use crate::plan::scene::Scene;
use crate::plan::tuning::select::NodeFacts;

/// What one pass knows of the live settings that a pool's nodes run.
#[derive(Default)]
pub struct FirstTries {
    by_digest: HashMap<String, Standing>,
    /// By node, the digest of the settings that it would be the first to try.
    candidates: HashMap<String, String>,
}

enum Standing {
    Untried,
    OnTrialAt(String),
    Proved,
}

impl FirstTries {
    /// What keeps the node from these settings, which come of these `inputs`.
    pub fn wait(
        &mut self,
        settings: &NodeSettings,
        inputs: &str,
        machine: &Machine,
        host: &NodeFacts,
        scene: &Scene,
    ) -> Option<Wait> {
        let new_basis =
            split_inputs(inputs).1.filter(|basis| is_new_on_stable(basis, machine, scene));
        if let Some(wait) =
            new_basis.and_then(|basis| self.wait_for_first_turn(settings, basis, machine, scene))
        {
            return Some(wait);
        }
        if let Some(wait) = new_basis
            .is_none()
            .then(|| self.wait_in_later_revision(settings, machine, scene))
            .flatten()
        {
            return Some(wait);
        }
        let digest = &settings.runtime.as_ref()?.revision;
        let is_new =
            digest != restoring_revision() && machine.revision(Section::Runtime) != Some(digest);
        if !is_new
            || machine.is_starting
            || new_basis.is_none() && !has_other_inputs(machine, host, scene)
        {
            return None;
        }
        let find = || standing(digest, inputs, scene.fleet.pool_of(machine), scene);
        match self.by_digest.entry(digest.clone()).or_insert_with(find) {
            Standing::Proved => None,
            Standing::OnTrialAt(node) => Some(wait_for(node)),
            Standing::Untried => {
                self.candidates.insert(machine.name().into(), digest.clone());
                None
            }
        }
    }

    /// For HostConfigs that the node's new labels select, and that take a permit.
    fn wait_for_first_turn(
        &mut self,
        settings: &NodeSettings,
        basis: &str,
        machine: &Machine,
        scene: &Scene,
    ) -> Option<Wait> {
        let (none, pool) = (NodeStateSpec::default(), scene.fleet.pool_of(machine));
        let spec = machine.state.map_or(&none, |state| &state.spec);
        let takes_permit = machine.offer().is_some()
            || !sections::changed(spec, settings, &[Section::Boot, Section::Kubelet]).is_empty();
        // A host that refuses its offer is no use to the others as the first.
        let refuses = Section::OF_REVISION
            .into_iter()
            .any(|section| machine.is(section, SectionState::Unsupported));
        if !takes_permit || refuses || machine.is_starting || machine.claim.is_some() {
            return None;
        }
        // A label that blinks must reboot nothing.
        let clock = format!("relabelled/{}/{basis}", machine.name());
        if !scene.clocks.has_lasted(clock, scene.settings.settle_time) {
            return Some(Wait::in_progress(WaitReason::Settling, "its labels have just changed"));
        }
        let standing = self
            .by_digest
            .entry(basis.into())
            .or_insert_with(|| standing_of_basis(basis, pool, scene));
        match standing {
            Standing::OnTrialAt(node) if node != machine.name() => Some(wait_for(node)),
            Standing::Untried if machine.node.health.is_ready => {
                *standing = Standing::OnTrialAt(machine.name().into());
                None
            }
            Standing::Untried => Some(Wait::in_progress(
                WaitReason::WaitingForCanaries,
                "a Ready node must try its new HostConfigs first",
            )),
            _ => None,
        }
    }

    /// An edit of something else must not bring the node what its labels were waiting with.
    fn wait_in_later_revision(
        &mut self,
        settings: &NodeSettings,
        machine: &Machine,
        scene: &Scene,
    ) -> Option<Wait> {
        let pool = scene.fleet.pool_of(machine);
        let basis = scene.library.get(&pool.rollout().stable.as_ref()?.id)?.basis(machine.node)?;
        let lacks_them = |machine: &Machine| {
            let differs = |spec| {
                !sections::changed(spec, settings, &[Section::Boot, Section::Kubelet]).is_empty()
            };
            machine.state.is_none_or(|state| differs(&state.spec))
        };
        if machine.is_starting || !is_new_on_stable(&basis, machine, scene) || !lacks_them(machine)
        {
            return None;
        }
        let find = || standing_of_basis(&basis, pool, scene);
        let Standing::OnTrialAt(node) =
            self.by_digest.entry(basis.to_string()).or_insert_with(find)
        else {
            return None;
        };
        let first = scene.fleet.machine(node).filter(|first| first.name() != machine.name())?;
        (!lacks_them(first)).then(|| wait_for(node))
    }

    /// As the node is given its settings: whether it is the first to get them.
    pub fn begin(&mut self, machine: &Machine) -> Result<bool, Wait> {
        let Some(digest) = self.candidates.remove(machine.name()) else { return Ok(false) };
        if !machine.node.health.is_ready {
            let message = "a Ready node must try its new profile first";
            return Err(Wait::in_progress(WaitReason::WaitingForCanaries, message));
        }
        self.by_digest.insert(digest, Standing::OnTrialAt(machine.name().into()));
        Ok(true)
    }
}

/// Whether the node's labels give it HostConfigs that no node of its pool has run well together.
pub fn is_first_with(inputs: &str, machine: &Machine, scene: &Scene) -> bool {
    let pool = scene.fleet.pool_of(machine);
    split_inputs(inputs).1.is_some_and(|basis| {
        !machine.is_starting
            && is_new_on_stable(basis, machine, scene)
            && !matches!(standing_of_basis(basis, pool, scene), Standing::Proved)
    })
}

fn wait_for(node: &str) -> Wait {
    let message = format!(
        "{node} must first be healthy with the same settings; if that is at fault, mend it or take the label off, and if not, run `nodesmith rollout retry`"
    );
    Wait::in_progress(WaitReason::WaitingForCanaries, message)
}

/// Whether the stable revision has other HostConfigs for the node than it was given. A way back is no such case.
fn is_new_on_stable(basis: &str, machine: &Machine, scene: &Scene) -> bool {
    let rollout = scene.fleet.pool_of(machine).rollout();
    let of_stable = || scene.library.get(&rollout.stable.as_ref()?.id)?.basis(machine.node);
    let leaves_unproven = machine.given().is_some_and(|given| {
        rollout.entry(given.revision.number).is_some_and(|entry| !entry.was_stable)
    });
    machine.assignment().and_then(Assignment::basis) != Some(basis)
        && rollout.stage != RolloutStage::RollingBack
        && !leaves_unproven
        && of_stable().as_deref() == Some(basis)
}

/// Whether its labels or CPUs have changed since it was given its revision.
fn has_other_inputs(machine: &Machine, host: &NodeFacts, scene: &Scene) -> bool {
    let given = machine.given().filter(|given| given.pool.0 == machine.pool_name());
    let revision = given.and_then(|given| scene.library.get(&given.revision.id));
    revision
        .zip(machine.assignment())
        .is_some_and(|(revision, assignment)| assignment.inputs != *revision.inputs(machine, host))
}

fn standing_of_basis(basis: &str, pool: &Pool, scene: &Scene) -> Standing {
    let has_it =
        |machine: &Machine| machine.assignment().and_then(Assignment::basis) == Some(basis);
    let has_proved = |machine: &Machine| {
        has_it(machine)
            && !machine.is_on_first_try()
            && machine.claim.is_none()
            && machine.has_applied_all()
            && health::faults(machine, &pool.policy.rules).is_empty()
    };
    let is_at_it = |machine: &&Machine| {
        let is_starting_on_it = machine.claim.is_some()
            && machine.offer().is_some_and(|offer| offer.basis.as_deref() == Some(basis));
        has_it(machine) || is_starting_on_it
    };
    if scene.fleet.members(pool).any(has_proved) {
        return Standing::Proved;
    }
    first_of(scene.fleet.members(pool).filter(is_at_it), basis, pool)
}

fn standing(digest: &str, inputs: &str, pool: &Pool, scene: &Scene) -> Standing {
    let (rollout, members) = (pool.rollout(), || scene.fleet.members(pool));
    let runs_it = |machine: &Machine| machine.revision(Section::Runtime) == Some(digest);
    let is_on_trial = |machine: &Machine| {
        machine.is_on_first_try()
            || machine.fault().is_some()
            || matches!(rollout.stage, RolloutStage::Canary | RolloutStage::Failed)
                && health::is_trying_target(machine, rollout)
    };
    let has_proved = |machine: &Machine| {
        runs_it(machine)
            && !is_on_trial(machine)
            && machine.is(Section::Runtime, SectionState::Applied)
            && health::faults(machine, &pool.policy.rules).is_empty()
    };
    if members().any(has_proved) {
        return Standing::Proved;
    }
    // Another revision may give the same profile another digest.
    let has_profile = |machine: &Machine| {
        runs_it(machine) || machine.assignment().is_some_and(|own| own.inputs == inputs)
    };
    first_of(members().filter(|machine| has_profile(machine) && is_on_trial(machine)), digest, pool)
}

/// The node that the others wait for: one that has these settings, or is on record as having tried them.
fn first_of<'a>(
    holders: impl Iterator<Item = &'a Machine<'a>>,
    settings: &str,
    pool: &Pool,
) -> Standing {
    let rollout = pool.rollout();
    let is_excused = |node: &str| {
        rollout.skips(node)
            || rollout.first_tries.iter().any(|one| one.node == node && one.is_retried)
    };
    let recorded = rollout.first_tries.iter().filter(|one| one.settings == settings);
    holders
        .map(|machine| -> &str { machine.name() })
        .chain(recorded.map(|one| &*one.node))
        .find(|node| !is_excused(node))
        .map_or(Standing::Untried, |node| Standing::OnTrialAt(node.into()))
}
