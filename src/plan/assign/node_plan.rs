//! What one node's NodeState is to hold, and the writes that make it so.

use super::{first_try, leftovers, pool_labels, sections, trial, turn};
use crate::api::{Baseline, NodeState, NodeStateSpec, Permit, Section};
use crate::model::effect::{Effect, OwnKind, OwnObject};
use crate::model::fleet::Machine;
use crate::model::known::Unknown;
use crate::model::object::{Seen, owned_by};
use crate::model::views::NodeView;
use crate::model::wait::Wait;
use crate::plan::compile::{FileSet, NodeSettings};
use crate::plan::health::{self, HealthVerdict};
use crate::plan::promote;
use crate::plan::scene::Scene;
use crate::telemetry::{self, Cause};
use kube::ResourceExt;
use std::sync::Arc;

/// What one node's NodeState is to hold, and where that leaves the node.
pub struct NodePlan {
    pub spec: NodeStateSpec,
    pub place: NodePlace,
    /// What its offer comes to, or the revision that it is being given.
    pub(super) settings: Option<Arc<NodeSettings>>,
    /// The digest of the labels and facts behind `settings`.
    pub(super) inputs: Arc<str>,
}

/// How a node compares with the revision that it should have.
#[derive(Clone, Debug, PartialEq)]
pub enum NodePlace {
    /// It has been given that revision, or is being given it now.
    Given,
    /// The pool's target would change nothing on it.
    Unaffected,
    /// It has an offer, which takes a permit.
    Offered,
    /// It lacks a change that takes no permit, until it is its turn.
    Due,
    /// It must finish what it is doing first.
    Busy,
    /// It keeps what it has, for this reason.
    Kept(Wait),
}

impl NodePlan {
    /// What is stored, as it is.
    pub(super) fn unchanged(machine: &Machine) -> Self {
        let spec = machine.state.map(|state| state.spec.clone()).unwrap_or_default();
        Self { spec, place: NodePlace::Busy, settings: None, inputs: Arc::default() }
    }

    /// Leaves the NodeState as it is, since its pool's record is being changed.
    pub fn put_off(&mut self, machine: &Machine) {
        self.spec = Self::unchanged(machine).spec;
    }

    /// Lets a host that is well keep what it has on trial.
    pub fn confirm_trial(&mut self, machine: &Machine, verdict: &HealthVerdict, scene: &Scene) {
        trial::confirm(&mut self.spec, machine, scene.fleet.pool_of(machine).rollout(), verdict);
    }

    /// Lets the other nodes have the settings that this one was the first to try, once it has stayed healthy.
    pub fn end_first_try(&mut self, machine: &Machine, verdict: &HealthVerdict, scene: &Scene) {
        let rules = scene.fleet.rules(machine);
        if machine.is_on_first_try()
            && self.keeps(Section::Runtime, machine)
            && promote::has_soaked(verdict, rules.canary_soak.max(rules.soak), scene)
            && let Some(baseline) = &mut self.spec.baseline
        {
            baseline.first_try = false;
        }
    }

    /// Whether the NodeState holds all of this already.
    pub fn is_stored(&self, machine: &Machine) -> bool {
        match machine.state {
            Some(state) => state.spec == self.spec && is_owned_by(state, machine.node),
            None => self.spec == NodeStateSpec::default(),
        }
    }

    /// Whether the section stays as it is stored.
    pub fn keeps(&self, section: Section, machine: &Machine) -> bool {
        section.revision_in(&self.spec) == machine.revision(section)
    }

    /// The most disruptive section that the node lacks, as far as that is known.
    pub fn first_lacking(&self) -> Section {
        let Some(settings) = &self.settings else { return Section::Boot };
        sections::changed(&self.spec, settings, &Section::OF_REVISION)
            .first()
            .copied()
            .unwrap_or(Section::Runtime)
    }

    /// The writes that make the NodeState so.
    pub fn writes(&self, machine: &Machine, scene: &Scene) -> Vec<Effect> {
        let set = self.settings.as_ref().and_then(|settings| settings.boot.files.as_ref());
        let is_named = |set: &&FileSet| {
            self.spec
                .boot
                .iter()
                .flat_map(|boot| &boot.files)
                .any(|own| own.name == set.reference.name)
        };
        let mut effects =
            Vec::from_iter(set.filter(is_named).and_then(|set| scene.library.store_files(set)));
        if !self.is_stored(machine) {
            effects.push(write(self.spec.clone(), machine, scene));
            effects.extend(pool_labels::end_leave(&self.spec, machine));
        }
        effects.extend(leftovers::end_request(machine));
        effects
    }

    /// The write that takes the permit away. It fails if the host has spoken since it was read, so it is
    /// made even where there is no permit.
    pub fn revoke(&self, machine: &Machine, scene: &Scene) -> Effect {
        let mut spec = NodeStateSpec { permit: None, ..self.spec.clone() };
        turn::note_progress(&mut spec, machine, scene.now);
        write(spec, machine, scene)
    }

    /// The write that gives this permit, and with it the rest of the revision that it is for.
    pub fn permit(
        &self,
        permit: Permit,
        machine: &Machine,
        scene: &Scene,
    ) -> Result<Effect, Unknown> {
        let mut spec = self.spec.clone();
        let offer = machine.offer().filter(|offer| offer.sections.contains(&permit.section));
        if !turn::is_in_turn(&spec, machine) && spec.permit.is_none() {
            let baseline =
                health::baseline(machine, offer.map(|offer| offer.revision.number), scene)?;
            let first_try =
                offer.is_some() && first_try::is_first_with(&self.inputs, machine, scene);
            spec.baseline = Some(Baseline { first_try, ..baseline });
        }
        if let (Some(_), Some(settings)) = (offer, &self.settings) {
            turn::hand_over(&mut spec, machine, settings, &self.inputs);
        }
        spec.permit = Some(permit);
        Ok(write(spec, machine, scene))
    }
}

fn is_owned_by(state: &NodeState, node: &NodeView) -> bool {
    state.owner_references().iter().any(|owner| Some(&owner.uid) == node.metadata.uid.as_ref())
}

/// Each section that changes notes the trace of the edit behind it, which the host's spans then join.
fn write(spec: NodeStateSpec, machine: &Machine, scene: &Scene) -> Effect {
    if spec == NodeStateSpec::default() {
        return match machine.state {
            Some(state) => Effect::Delete(OwnKind::State, Seen::of(state)),
            None => Effect::ConfirmNoState(machine.name().into()),
        };
    }
    let rollout = scene.fleet.pool_of(machine).rollout();
    let of_edit = rollout.entry(rollout.target.number).and_then(|entry| entry.trace.clone());
    let mut state = NodeState {
        metadata: owned_by(machine.node, machine.state.map(|state| &state.metadata)),
        spec,
        status: None,
    };
    let is_new_revision = state.spec.assignment.as_ref() != machine.assignment();
    for section in Section::ALL {
        if section.revision(&state) != machine.revision(section) {
            let of_pass = || scene.memory.cause.clone().map(Cause::annotation);
            let trace = if is_new_revision { of_edit.clone().or_else(of_pass) } else { of_pass() };
            let key = telemetry::section_annotation(section.field());
            match trace {
                Some(trace) if section.revision(&state).is_some() => {
                    state.annotations_mut().insert(key, trace)
                }
                _ => state
                    .metadata
                    .annotations
                    .as_mut()
                    .and_then(|annotations| annotations.remove(&key)),
            };
        }
    }
    OwnObject::State(state).into()
}
