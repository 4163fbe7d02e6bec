//! Spares a node the write of a revision that has changed only the HostConfigs of other nodes.
//!
//! Its NodeState is read as if it named the stable revision. The next write for any other reason stores that.

use std::sync::Arc;

use super::turn;
use crate::api::{Assignment, NodeState, PoolRolloutSpec, join_inputs, split_inputs};
use crate::model::known::Unknown;
use crate::model::object::{Objects, find, name_of};
use crate::model::views::Guarded;
use crate::model::world::World;
use crate::plan::compile::Library;

/// The NodeStates as the planners are to read them.
pub fn carried_forward(
    world: &World,
    library: &Library,
) -> Result<Objects<Guarded<NodeState>>, Unknown> {
    let (nodes, rollouts) = (world.nodes.required()?, world.rollouts.required()?);
    let carried = |state: &NodeState| {
        let assignment = state.spec.assignment.as_ref()?;
        let rollout = &find(rollouts, &assignment.pool.0)?.0.as_ref().ok()?.spec;
        let stable =
            rollout.stable.as_ref().filter(|_| is_at_rest_on_another(assignment, rollout))?;
        let basis = library.get(&stable.id)?.basis(find(nodes, name_of(state))?);
        if assignment.basis().unwrap_or(&assignment.given()?.revision.id.0)
            != basis.as_deref().unwrap_or(&stable.id.0)
        {
            return None;
        }
        let mut state = state.clone();
        let own = state.spec.assignment.as_mut()?;
        own.inputs = join_inputs(split_inputs(&assignment.inputs).0, basis.as_deref());
        turn::remember(own, stable, &assignment.pool.0, rollout.entry(stable.number)?.time.0);
        Some(Arc::new(Guarded(Ok(state))))
    };
    let states = world.states.required()?.iter();
    Ok(states
        .map(|stored| stored.0.as_ref().ok().and_then(carried).unwrap_or_else(|| stored.clone()))
        .collect())
}

fn is_at_rest_on_another(assignment: &Assignment, rollout: &PoolRolloutSpec) -> bool {
    assignment.offer.is_none()
        && assignment.owed.is_empty()
        && assignment.given().is_some_and(|given| {
            given.pool == assignment.pool
                && !rollout.is_stable(&given.revision.id)
                && given.revision.id != rollout.target.id
        })
}
