//! NodeTunings become one MachineConfig a pool, and the settings that need no reboot.

mod check;
mod decide;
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

use crate::api::NodeTuning;
use crate::model::effect::Effect;
use crate::model::known::Unknown;
use crate::model::object::{ObjectId, Seen, name_of};
use crate::model::outcome::{Change, Memory, Outcome, Scope};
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
    let observed = Observed {
        tunings,
        hosts: &hosts,
        api: api.as_ref(),
        states: states.filter(|_| has_applier).map(Vec::as_slice),
        settings: &world.settings,
    };
    let decide::Decision { pools, states, mut findings } = decide::decide(&observed);

    let mut outcome = Outcome::default();
    states.into_iter().for_each(|effects| outcome.change(effects));
    outcome.changes.extend(pools.into_iter().map(change));
    for (scope, error) in &memory.failures {
        if let Scope::Pool { name, tuning: Some(tuning) } = scope {
            findings.write_failed(tuning, name, error.clone());
        }
    }
    for tuning in tunings {
        outcome.events.extend(findings.events(tuning));
        outcome.problems.extend(findings.problems(tuning));
        let Ok(decoded) = &tuning.0 else { continue };
        let status = findings.status(decoded, now);
        if decoded.status.as_ref() != Some(&status) {
            outcome.reports.push(Effect::SetTuningStatus(Seen::of(decoded), status));
        }
    }
    Ok(outcome)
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
    let cpus = if tunings.is_empty() { None } else { world.cpu_facts.optional()? };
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
    let set_pin = |(node, pin): (&NodeView, _)| Effect::SetPin { node: Seen::of(node), pin };
    Change {
        scope: Scope::Pool { name: pool.into(), tuning: tuning.map(|one| name_of(one).into()) },
        preparations: pins.into_iter().map(set_pin).collect(),
        effects: edit.map(|edit| edit.effects(tuning.map(ObjectId::of))).unwrap_or_default(),
        ..Change::default()
    }
}
