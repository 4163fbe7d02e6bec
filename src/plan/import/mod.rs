//! Converts what was stored before pools had revisions, once, so that no decision knows of it.
//!
//! A pool's objects become its first revision. Where its hosts have not all been through them, what
//! they last ran well becomes a revision before that. No NodeState's section changes here, so no host does.

mod annotations;
mod rollout;
mod states;

pub use annotations::{is_made_of, move_pins};

use crate::api::{NodeState, NodeStateSpec, Section, SectionState};
use crate::model::effect::{Effect, OwnObject};
use crate::model::fleet::Machine;
use crate::model::known::Unknown;
use crate::model::object::owned_by;
use crate::model::outcome::Change;
use crate::plan::assign;
use crate::plan::compile::CompiledRevision;
use crate::plan::scene::Scene;
use crate::plan::tuning::select::NodeFacts;

/// The rollout's conversions that are due. It does nothing else until they are done.
pub fn open(scene: &Scene) -> Result<Vec<Change>, Unknown> {
    let fleet = scene.fleet;
    if !scene.has_applier {
        return Ok(Vec::new());
    }
    // Labels that a node has lost decide which pool it is imported into.
    let of_labels =
        fleet.machines.iter().filter_map(|machine| annotations::move_labels(machine, scene));
    let mut changes = Vec::from_iter(of_labels);
    if changes.is_empty() && !annotations::has_pins_to_move(scene.world)? {
        for pool in fleet.pools.values().filter(|pool| pool.fault.is_none()) {
            match pool.stored {
                None => changes.extend(rollout::first_rollout(pool, scene)),
                Some(_) => changes.extend(
                    scene
                        .members(pool)
                        .filter_map(|(machine, host)| states::assign(machine, host, pool, scene)),
                ),
            }
        }
    } else if changes.is_empty() {
        // The planner of NodeTunings is moving them.
        return Err(Unknown);
    }
    Ok(changes)
}

/// Whether a revision has filled sections of the NodeState that has no record of one.
fn lacks_revision(machine: &Machine) -> bool {
    let Some(NodeState { spec, .. }) = machine.state else { return false };
    let has_own_kubelet = spec
        .kubelet
        .as_ref()
        .is_some_and(|kubelet| !kubelet.config.is_empty() || kubelet.evented_pleg.is_some());
    spec.assignment.as_ref().is_none_or(|assignment| assignment.written.is_empty())
        && (spec.boot.is_some() || spec.runtime.is_some() || has_own_kubelet)
}

fn put_state(machine: &Machine, spec: NodeStateSpec) -> Effect {
    let metadata = owned_by(machine.node, machine.state.map(|state| &state.metadata));
    OwnObject::State(NodeState { metadata, spec, status: None }).into()
}

/// Whether the host has acted on what the pool's objects ask for, or has had its permit.
fn has_begun(machine: &Machine, host: &NodeFacts, objects: &CompiledRevision) -> bool {
    let (Some(state), Ok(settings)) = (machine.state, objects.settings(machine, host)) else {
        return false;
    };
    let disruptive = [Section::Boot, Section::Kubelet];
    let has_acted = machine.claim.as_ref().is_some_and(|claim| claim.phase.may_have_acted());
    let is_waiting = disruptive
        .into_iter()
        .all(|section| machine.revision(section).is_none() || !machine.has_applied(section))
        && disruptive.into_iter().any(|section| {
            machine.is_unanswered(section) || machine.is(section, SectionState::Pending)
        });
    let is_boot_waiting =
        machine.is_unanswered(Section::Boot) || machine.is(Section::Boot, SectionState::Pending);
    assign::changed_sections(&state.spec, &settings, &Section::OF_REVISION).is_empty()
        && (has_acted || !is_waiting && !is_boot_waiting)
}
