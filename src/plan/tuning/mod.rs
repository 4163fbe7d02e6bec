//! NodeTunings become one MachineConfig a pool, the pins behind it, and a status. What reaches hosts
//! comes from a pool's revision, not from here.

mod check;
mod decide;
mod failures;
pub mod pins;
mod pool;
mod readiness;
pub mod select;
mod status;
#[cfg(test)]
mod tests;

pub use check::{bad_labels, catalog, find_typos};
pub use decide::members_by_pool;
pub use pool::{config_name, generated_config};

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use kube::{Resource, ResourceExt};

use super::arguments::RolledOutBy;
use super::import;
use crate::api::{CpuPin, CpuPinSpec, MachineConfig, NodeTuning};
use crate::model::clocks::Clocks;
use crate::model::effect::{Effect, OwnKind, OwnObject};
use crate::model::fleet::Fleet;
use crate::model::known::Unknown;
use crate::model::machine_configs::{MachineConfigApi, is_ours};
use crate::model::object::{ObjectId, Seen, find, name_of, owned_by};
use crate::model::outcome::{Change, Memory, Outcome, Scope};
use crate::model::pools::WORKER;
use crate::model::views::{Guarded, NodeView};
use crate::model::world::{Settings, World};
use check::Observed;
use pool::PoolChange;
use select::NodeFacts;

pub fn plan(world: &World, memory: &Memory, now: Timestamp) -> Result<Outcome, Unknown> {
    let mut outcome = Outcome { changes: import::move_pins(world)?, ..Outcome::default() };
    if !outcome.changes.is_empty() {
        return Ok(outcome);
    }
    let (tunings, pins) = (world.tunings.required()?, world.pins.required()?);
    let (api, has_applier) = (world.machine_config_api()?, *world.has_applier.required()?);
    // With no NodeTuning there is only pruning to do, and pins to remove.
    let nodes =
        if tunings.is_empty() && pins.is_empty() { &[][..] } else { world.nodes.required()? };
    let hosts = node_facts(world, nodes.iter().map(|node| &**node))?;
    let clocks = Clocks::new(&memory.first_seen, now);
    let observed = Observed {
        spared: &spared_pools(tunings, api.as_ref(), &clocks, world.settings.prune_delay),
        earlier: &memory.expansions,
        by: if *world.mco_runs.required()? { RolledOutBy::Mco } else { RolledOutBy::Applier },
        tunings,
        hosts: &hosts,
        api: api.as_ref(),
        has_applier,
        settings: &world.settings,
    };
    let decide::Decision { pools, mut findings, expansions } = decide::decide(&observed);
    let fleet = if tunings.is_empty() {
        Fleet::new(&[], &[], None)
    } else {
        Fleet::of(world, api.as_ref())?
    };
    if has_applier {
        failures::report(&fleet, &world.settings, now, &mut findings, &mut outcome);
    }
    outcome.expansions = expansions;
    outcome.changes.extend(pools.into_iter().map(|pool| change(pool, pins)));
    for (scope, error) in &memory.failures {
        if let Scope::Pool { name, tuning: Some(tuning) } = scope {
            findings.write_failed(tuning, name, error.clone());
        }
    }
    let is_writing = outcome.changes.iter().any(|change| !change.effects.is_empty());
    let around = readiness::Surroundings {
        world,
        api: api.as_ref(),
        fleet: &fleet,
        findings: &findings,
        is_writing,
        now,
    };
    for tuning in tunings {
        outcome.events.extend(findings.events(tuning));
        outcome.problems.extend(findings.problems(tuning));
        outcome.health.push(findings.health(tuning));
        let Ok(decoded) = &tuning.0 else { continue };
        let mut status = findings.status(decoded, now);
        status.conditions.extend(around.conditions(decoded, &status.conditions)?);
        if decoded.status.as_ref() != Some(&status) {
            outcome.reports.push(Effect::SetTuningStatus(Seen::of(decoded), status));
        }
    }
    clocks.finish(&mut outcome);
    Ok(outcome)
}

/// A MachineConfig outlives a short absence of its pool or its NodeTuning, such as `kubectl replace --force`
/// or a GitOps sync makes. On OpenShift, deleting it would reboot the pool at once.
fn spared_pools(
    tunings: &[Arc<Guarded<NodeTuning>>],
    api: Option<&MachineConfigApi>,
    clocks: &Clocks,
    delay: Duration,
) -> BTreeSet<String> {
    let mut spared = BTreeSet::new();
    let Some(api) = api else { return spared };
    for config in api.configs().filter(|config| is_ours(config)) {
        let Some(pool) = crate::model::machine_configs::named_by(name_of(config)) else { continue };
        let has_tuning = pool::origin_of(config)
            .map_or(!tunings.is_empty(), |name| find(tunings, name).is_some());
        if has_tuning && api.pools.has(pool) || clocks.has_lasted(format!("missed/{pool}"), delay) {
            continue;
        }
        spared.insert(pool.into());
        // The nodes of a missing pool fall into `worker`, where they must not have a say.
        spared.extend((!api.pools.has(pool)).then(|| WORKER.into()));
    }
    spared
}

/// Whether a NodeTuning has given this MachineConfig its arguments.
pub fn has_written(config: &MachineConfig) -> bool {
    is_ours(config) && crate::model::machine_configs::named_by(name_of(config)).is_some()
}

pub fn needs_pods(settings: &Settings, tunings: &[Arc<Guarded<NodeTuning>>]) -> bool {
    settings.match_pod_labels && select::any_looks_at_pods(tunings)
}

/// What rules and profiles can ask about each of these nodes.
pub fn node_facts<'a>(
    world: &'a World,
    nodes: impl Iterator<Item = &'a NodeView>,
) -> Result<Vec<NodeFacts<'a>>, Unknown> {
    let mut nodes = nodes.filter(|node| node.is_linux()).peekable();
    if nodes.peek().is_none() {
        return Ok(Vec::new());
    }
    let (cpus, pins, states) =
        (world.cpu_facts.optional()?, world.pins.required()?, world.states.required()?);
    let mut pod_labels = HashMap::<_, Vec<_>>::new();
    if needs_pods(&world.settings, world.tunings.required()?) {
        for pod in world.pods.required()? {
            pod_labels.entry(pod.node.as_deref()).or_default().push(pod.labels.clone());
        }
    }
    let facts = |node: &'a NodeView| {
        // A Node that was made again may be another machine.
        let is_its_own = |pin: &&CpuPin| {
            pin.owner_references()
                .iter()
                .all(|owner| Some(&owner.uid) == node.metadata.uid.as_ref())
        };
        NodeFacts {
            node,
            cpus: cpus.and_then(|cpus| cpus.get(node.name())).cloned(),
            pod_labels: pod_labels.remove(&Some(node.name())).unwrap_or_default(),
            pin: find(pins, node.name())
                .and_then(|pin| pin.0.as_ref().ok())
                .filter(is_its_own)
                .map(|pin| &pin.spec),
            assignment: find(states, node.name())
                .and_then(|state| state.0.as_ref().ok()?.spec.assignment.as_ref()),
        }
    };
    Ok(nodes.map(facts).collect())
}

/// Pins go first: once the MachineConfig is written, a reboot may change the facts.
fn change(
    PoolChange { pool, tuning, pins, edit }: PoolChange,
    stored: &[Arc<Guarded<CpuPin>>],
) -> Change {
    let set_pin = |(node, pin): (&NodeView, Option<CpuPinSpec>)| {
        let stored = find(stored, node.name());
        match pin {
            Some(spec) => Some(
                OwnObject::Pin(CpuPin {
                    metadata: owned_by(node, stored.map(Resource::meta)),
                    spec,
                })
                .into(),
            ),
            None => Some(Effect::Delete(OwnKind::Pin, Seen::of(stored?))),
        }
    };
    Change {
        scope: Scope::Pool {
            name: pool.into(),
            tuning: tuning.map(|tuning| name_of(tuning).into()),
        },
        preparations: pins.into_iter().filter_map(set_pin).collect(),
        effects: edit.map(|edit| edit.effects(tuning.map(ObjectId::of))).unwrap_or_default(),
        ..Change::default()
    }
}
