//! A node's own labels or CPUs can give it settings that no node of its pool has run. Those go to one node
//! first, as a revision does, whichever revision brings them.

use std::collections::HashMap;

use crate::api::{RolloutStage, Section, SectionState};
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
        let digest = &settings.runtime.as_ref()?.revision;
        let is_new =
            digest != restoring_revision() && machine.revision(Section::Runtime) != Some(digest);
        if !is_new || machine.is_starting || !has_other_inputs(machine, host, scene) {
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

fn wait_for(node: &str) -> Wait {
    let message = format!(
        "{node} must first be healthy with the same profile; if that is at fault, mend it or take the label off, and if not, run `nodesmith rollout retry`"
    );
    Wait::in_progress(WaitReason::WaitingForCanaries, message)
}

/// Whether its labels or CPUs have changed since it was given its revision.
fn has_other_inputs(machine: &Machine, host: &NodeFacts, scene: &Scene) -> bool {
    let given = machine.given().filter(|given| given.pool.0 == machine.pool_name());
    let revision = given.and_then(|given| scene.library.get(&given.revision.id));
    revision
        .zip(machine.assignment())
        .is_some_and(|(revision, assignment)| assignment.inputs != *revision.inputs(machine, host))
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
    let is_excused = |node: &str| {
        rollout.skips(node)
            || rollout.first_tries.iter().any(|one| one.node == node && one.is_retried)
    };
    let holders = members().filter(|machine| has_profile(machine) && is_on_trial(machine));
    let recorded = rollout.first_tries.iter().filter(|one| one.settings == digest);
    holders
        .map(Machine::name)
        .chain(recorded.map(|one| &*one.node))
        .find(|node| !is_excused(node))
        .map_or(Standing::Untried, |node| Standing::OnTrialAt(node.into()))
}
