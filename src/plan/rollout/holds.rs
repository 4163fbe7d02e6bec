//! Checks each pool's arguments against its nodes, and holds the nodes that they are wrong for.

use std::collections::{BTreeMap, HashMap};

use super::pool_labels;
use crate::model::fleet::{Fleet, Hold};
use crate::model::known::Unknown;
use crate::model::machine_configs::MachineConfigApi;
use crate::model::object::{ObjectId, name_of};
use crate::model::outcome::{Memory, Outcome};
use crate::model::problem::{Problem, Reason};
use crate::model::render;
use crate::model::world::World;
use crate::plan::arguments::{self, RolledOutBy};
use crate::plan::tuning;

/// By pool, what is odd about its arguments.
pub type Warnings = BTreeMap<String, Vec<String>>;

pub fn hold_nodes(
    fleet: &mut Fleet,
    api: &MachineConfigApi,
    world: &World,
    memory: &Memory,
    by: RolledOutBy,
    outcome: &mut Outcome,
) -> Result<Warnings, Unknown> {
    let merged = api.pools.names().filter_map(|pool| Some((pool, render::merge(pool, api).ok()?)));
    let merged =
        Vec::from_iter(merged.filter(|(_, merged)| !merged.boot.kernel_arguments.is_empty()));
    if merged.is_empty() && fleet.machines.iter().all(|machine| machine.boot().is_none()) {
        return Ok(Warnings::new());
    }
    let machines = || fleet.machines.iter().filter(|machine| machine.hold.is_none());
    let facts = tuning::node_facts(world, machines().map(|machine| machine.node))?;
    let (mut holds, mut warnings) = (HashMap::new(), Warnings::new());
    for (pool, merged) in merged {
        let members = || machines().zip(&facts).filter(|(machine, _)| machine.pool == Some(pool));
        let is_new = !members().any(|(machine, _)| fleet.is_updated(machine));
        for mistake in
            arguments::check(&merged.boot.kernel_arguments, members().map(|(_, facts)| facts), by)
        {
            // A NodeTuning reports on its own arguments.
            if let Some(config) =
                merged.source_of(mistake.index, api).filter(|one| !tuning::has_written(one))
            {
                let reason =
                    if mistake.is_error { Reason::InvalidArguments } else { Reason::Warning };
                let (object, message) = (ObjectId::of(config), format!("pool {pool}: {mistake}"));
                outcome.events.push(object.clone().warning(reason.name(), &message));
                outcome.problems.push(Problem::new(object, reason, message));
                if !mistake.is_error {
                    warnings
                        .entry(pool.into())
                        .or_default()
                        .push(format!("MachineConfig {}: {mistake}", name_of(config)));
                }
            }
            // A wrong change holds its whole pool. A node that joins later holds only itself.
            for (machine, _) in members().filter(|_| mistake.is_error) {
                let message = match mistake.nodes.binary_search(&machine.name()) {
                    Ok(_) => mistake.without_nodes(),
                    Err(_) if is_new || mistake.nodes.is_empty() => mistake.to_string(),
                    Err(_) => continue,
                };
                holds
                    .entry(machine.name().to_owned())
                    .or_insert(Hold { reason: Reason::InvalidArguments, message });
            }
        }
    }
    if by == RolledOutBy::Applier {
        let (by_tuning, expansions) = tuning::holds(world, fleet, api, &facts, &memory.expansions)?;
        outcome.expansions = expansions;
        holds.extend(by_tuning);
        holds.extend(pool_labels::hold_unlabelled(fleet, api, world)?);
    }
    for machine in fleet.machines.iter_mut().filter(|machine| machine.hold.is_none()) {
        machine.hold = holds.remove(machine.name());
    }
    Ok(warnings)
}
