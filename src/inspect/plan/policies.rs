//! What RolloutPolicies mean for a plan. It tells what will happen, so it does not wait for the time.

use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;

use super::Problem;
use crate::api::NodeState;
use crate::model::fleet::Fleet;
use crate::model::object::name_of;
use crate::model::policy::Rules;
use crate::model::views::Guarded;
use crate::model::world::World;

/// Opens every window, and takes each changed node to be healthy at once.
pub fn skip_waits(world: &mut World) {
    for policy in world.policies.edit().into_iter().flatten().filter(|one| Rules::of(one).is_ok()) {
        let Ok(policy) = &mut Arc::make_mut(policy).0 else { continue };
        let spec = &mut policy.spec;
        (spec.windows, spec.soak, spec.health) = Default::default();
        spec.canary.iter_mut().for_each(|canary| canary.soak = None);
        spec.drain.iter_mut().for_each(|drain| drain.timeout = None);
    }
    // These are no longer the policies that have judged the nodes, so a broken one is not taken to recover.
    let is_judged = |state: &&mut Arc<Guarded<NodeState>>| {
        let baseline = state.0.as_ref().ok().and_then(|state| state.spec.baseline.as_ref());
        baseline.is_some_and(|baseline| baseline.policy.is_some())
    };
    for state in world.states.edit().into_iter().flatten().filter(is_judged) {
        if let Ok(NodeState { spec, .. }) = &mut Arc::make_mut(state).0 {
            spec.baseline.iter_mut().for_each(|baseline| baseline.policy = Some(String::new()));
        }
    }
}

/// The nodes and their pools, as the policies of `world` govern them.
pub fn with_fleet<T>(world: &World, read: impl FnOnce(&Fleet) -> T) -> T {
    let api = world.machine_config_api().ok().flatten();
    read(&Fleet::of(world, api.as_ref()).unwrap_or_else(|_| Fleet::new(&[], &[], None)))
}

/// A note for each pool whose `reboots` wait for a window.
pub fn closed_windows(world: &World, reboots: &[String], now: Timestamp) -> Vec<Problem> {
    with_fleet(world, |fleet| {
        let pools = Vec::from_iter(reboots.iter().filter_map(|node| fleet.machine(node)?.pool));
        let notes = fleet.pools.iter().filter(|(name, _)| pools.contains(name)).filter_map(
            |(name, pool)| {
                let (object, opening) = (pool.policy.object?, pool.policy.rules.schedule.next_opening(now)?);
                let message = format!(
                    "RolloutPolicy {}: the reboots of pool {name} wait for a window; the next opens at {opening}", name_of(object)
                );
                Some(Problem::note(&message))
            },
        );
        notes.collect()
    })
}
