//! NodeTunings become one MachineConfig a pool, and the settings that need no reboot.

mod absence;
mod canaries;
mod check;
mod decide;
mod failures;
mod holds;
pub mod pins;
mod pool;
mod runtime;
pub mod select;
mod status;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;

pub use check::{catalog, find_typos};
pub use decide::members_by_pool;
pub use holds::holds;
pub use status::degrades;

use super::arguments::RolledOutBy;
use crate::api::{MachineConfig, NodeTuning};
use crate::model::effect::{Effect, PIN_ANNOTATION};
use crate::model::fleet::Fleet;
use crate::model::known::Unknown;
use crate::model::machine_configs::is_ours;
use crate::model::object::{ObjectId, Seen, name_of};
use crate::model::outcome::{Change, Memory, Outcome, Scope};
use crate::model::problem::Reason;
use crate::model::views::{Guarded, NodeView};
use crate::model::world::{Settings, World};
use check::Observed;
use pool::PoolChange;
use select::NodeFacts;

pub fn plan(world: &World, memory: &Memory, now: Timestamp) -> Result<Outcome, Unknown> {
    let (tunings, states) = (world.tunings.required()?, world.states.optional()?);
    let (api, has_applier) = (world.machine_config_api()?, *world.has_applier.required()?);
    // With no NodeTuning there is only pruning to do, and pins and settings to remove.
    let has_state = |node: &NodeView| {
        states.is_some_and(|states| crate::model::object::find(states, node.name()).is_some())
    };
    let nodes = world.nodes.required()?.iter().map(|node| &**node);
    let nodes =
        nodes.filter(|node| !tunings.is_empty() || pins::is_pinned(node) || has_state(node));
    let hosts = node_facts(world, nodes)?;
    let mut outcome = Outcome::default();
    let absences = absence::find(tunings, api.as_ref(), memory, &world.settings, now, &mut outcome);
    let of_fleet = if hosts.is_empty() { &[][..] } else { world.nodes.required()? };
    let fleet = Fleet::new(of_fleet, states.map_or(&[], Vec::as_slice), api.as_ref())
        .governed(world.host_policies()?, &world.settings.startup_taint);
    let observed = Observed {
        fleet: &fleet,
        absences: &absences,
        earlier: &memory.expansions,
        by: if *world.mco_runs.required()? { RolledOutBy::Mco } else { RolledOutBy::Applier },
        tunings,
        hosts: &hosts,
        api: api.as_ref(),
        has_applier: has_applier && states.is_some(),
        settings: &world.settings,
    };
    let decide::Decision { pools, states, waiting, mut findings, expansions } =
        decide::decide(&observed);
    if has_applier {
        failures::report(&fleet, &world.settings, now, &mut findings, &mut outcome);
    }
    (outcome.waiting, outcome.expansions) = (waiting, expansions);
    outcome.changes.extend(states);
    outcome.changes.extend(pools.into_iter().map(change));
    for (scope, error) in &memory.failures {
        match scope {
            Scope::Pool { name, tuning: Some(tuning) } => {
                findings.write_failed(tuning, name, error.clone())
            }
            Scope::Settings { tuning } => {
                findings.degraded(tuning, Reason::WriteFailed, error.clone())
            }
            _ => {}
        }
    }
    for tuning in tunings {
        outcome.events.extend(findings.events(tuning));
        outcome.problems.extend(findings.problems(tuning));
        outcome.health.push(findings.health(tuning));
        let Ok(decoded) = &tuning.0 else { continue };
        let status = findings.status(decoded, now);
        if decoded.status.as_ref() != Some(&status) {
            outcome.reports.push(Effect::SetTuningStatus(Seen::of(decoded), status));
        }
    }
    Ok(outcome)
}

/// Lets another planner see what this one would do. That planner remembers the expanded profiles,
/// so they are taken from its `memory` and put in its `outcome`.
pub fn foresee(
    world: &World,
    memory: &Memory,
    now: Timestamp,
    outcome: &mut Outcome,
) -> Result<Outcome, Unknown> {
    let foreseen =
        plan(world, &Memory { expansions: memory.expansions.clone(), ..Memory::default() }, now)?;
    outcome.expansions = foreseen.expansions.clone();
    Ok(foreseen)
}

/// Whether a NodeTuning has given this MachineConfig its arguments.
pub fn has_written(config: &MachineConfig) -> bool {
    is_ours(config) && pool::named_by(name_of(config)).is_some()
}

pub fn needs_pods(settings: &Settings, tunings: &[Arc<Guarded<NodeTuning>>]) -> bool {
    settings.match_pod_labels && select::any_looks_at_pods(tunings)
}

/// What rules and profiles can ask about each of these nodes.
pub fn node_facts<'a>(
    world: &'a World,
    nodes: impl Iterator<Item = &'a NodeView>,
) -> Result<Vec<NodeFacts<'a>>, Unknown> {
    let tunings = world.tunings.required()?;
    let mut nodes = nodes.peekable();
    let cpus = if nodes.peek().is_none() { None } else { world.cpu_facts.optional()? };
    let mut pod_labels = std::collections::HashMap::<_, Vec<_>>::new();
    if needs_pods(&world.settings, tunings) {
        for pod in world.pods.required()? {
            pod_labels.entry(pod.node.as_deref()).or_default().push(pod.labels.clone());
        }
    }
    let facts = |node: &'a NodeView| NodeFacts {
        node,
        cpus: cpus.and_then(|cpus| cpus.get(node.name())).cloned(),
        pod_labels: pod_labels.remove(&Some(node.name())).unwrap_or_default(),
    };
    Ok(nodes.map(facts).collect())
}

/// Pins go first: once the MachineConfig is written, a reboot may change the facts.
fn change(PoolChange { pool, tuning, pins, edit }: PoolChange) -> Change {
    let set_pin = |(node, pin): (&NodeView, _)| Effect::Annotate {
        node: Seen::of(node),
        annotations: vec![(PIN_ANNOTATION, pin)],
    };
    Change {
        scope: Scope::Pool { name: pool.into(), tuning: tuning.map(|one| name_of(one).into()) },
        preparations: pins.into_iter().map(set_pin).collect(),
        effects: edit.map(|edit| edit.effects(tuning.map(ObjectId::of))).unwrap_or_default(),
        ..Change::default()
    }
}
