//! Moves what was kept in a Node's annotations into objects that only the operator writes.

use std::collections::BTreeMap;
use std::sync::Arc;

use kube::ResourceExt;
use serde::Deserialize;

use super::put_state;
use crate::api::{
    Assignment, CpuPin, CpuPinSpec, MachineConfig, NodeStateSpec, NodeTuning, PoolLabel, PoolName,
};
use crate::model::effect::{Effect, OwnObject};
use crate::model::fleet::Machine;
use crate::model::known::Unknown;
use crate::model::machine_configs::{self, ORIGIN_ANNOTATION};
use crate::model::object::{Seen, find, name_of, owned_by};
use crate::model::outcome::{Change, Scope};
use crate::model::views::{Guarded, NodeView};
use crate::model::world::World;
use crate::plan::scene::Scene;
use crate::plan::tuning;

/// On a Node: the CPU facts that are in its CpuPin now.
const PIN_ANNOTATION: &str = "nodesmith.io/pinned-cpu-facts";

/// On a Node: the labels that are in its assignment now.
const LABELS_ANNOTATION: &str = "nodesmith.io/pool-labels";

/// The value of [`LABELS_ANNOTATION`].
#[derive(Deserialize)]
struct StoredLabels {
    pool: String,
    labels: BTreeMap<String, PoolLabel>,
}

/// Whether a release without revisions was the last to work on the cluster. A kubelet can write its own
/// Node's annotations, so they count only then.
fn is_upgrade(world: &World) -> bool {
    world.rollouts.required().is_ok_and(Vec::is_empty)
}

pub fn move_labels(machine: &Machine, scene: &Scene) -> Option<Change> {
    let text = machine.node.annotation(LABELS_ANNOTATION)?;
    if !is_upgrade(scene.world) || machine.unreadable.is_some() {
        return None;
    }
    let mut effects = Vec::new();
    if let (Ok(StoredLabels { pool, labels }), None) =
        (serde_json::from_str(text), machine.assignment())
    {
        let assignment = Some(Assignment { pool: PoolName(pool), labels, ..Assignment::default() });
        effects.push(put_state(
            machine,
            NodeStateSpec {
                assignment,
                ..machine.state.map(|state| state.spec.clone()).unwrap_or_default()
            },
        ));
    }
    effects.push(Effect::Annotate {
        node: Seen::of(machine.node),
        annotations: vec![(LABELS_ANNOTATION, None)],
    });
    Some(Change { scope: Scope::node(machine), effects, ..Change::default() })
}

/// The Nodes with a pin from before CpuPins. Such a pin was made along with a MachineConfig that has no origin.
fn pinned_nodes(world: &World) -> Result<Vec<&NodeView>, Unknown> {
    let configs =
        world.machine_configs.optional()?.into_iter().flatten().flat_map(|config| &config.0);
    if !configs
        .filter(|config| tuning::has_written(config))
        .any(|config| !config.annotations().contains_key(ORIGIN_ANNOTATION))
    {
        return Ok(Vec::new());
    }
    Ok(world
        .nodes
        .required()?
        .iter()
        .map(|node| &**node)
        .filter(|node| node.annotation(PIN_ANNOTATION).is_some())
        .collect())
}

pub fn has_pins_to_move(world: &World) -> Result<bool, Unknown> {
    Ok(!move_pins(world)?.is_empty())
}

/// The conversions that are due for the planner of NodeTunings. It does nothing else until they are done.
pub fn move_pins(world: &World) -> Result<Vec<Change>, Unknown> {
    let mut changes = Vec::new();
    for node in pinned_nodes(world)? {
        let pin = node
            .annotation(PIN_ANNOTATION)
            .and_then(|text| serde_json::from_str::<CpuPinSpec>(text).ok());
        // The annotation goes only once the cache has the CpuPin, so that no pass sees neither.
        let effect = match (pin, find(world.pins.required()?, node.name())) {
            (Some(spec), None) => {
                OwnObject::Pin(CpuPin { metadata: owned_by(node, None), spec }).into()
            }
            _ => {
                Effect::Annotate { node: Seen::of(node), annotations: vec![(PIN_ANNOTATION, None)] }
            }
        };
        changes.push(Change { effects: vec![effect], ..Change::default() });
    }
    Ok(changes)
}

/// Whether a MachineConfig without an origin was made of the NodeTunings as they stand.
pub fn is_made_of(
    config: &MachineConfig,
    tunings: &[Arc<Guarded<NodeTuning>>],
    owner: &NodeTuning,
) -> bool {
    let is_judged = |tuning: &NodeTuning| {
        let mut conditions = tuning.status.iter().flat_map(|status| &status.conditions);
        conditions.any(|condition| condition.observed_generation == tuning.metadata.generation)
    };
    let mut pools = owner.status.iter().flat_map(|status| &status.pools);
    !config.annotations().contains_key(ORIGIN_ANNOTATION)
        && tunings.iter().flat_map(|tuning| &tuning.0).all(is_judged)
        && pools.any(|pool| {
            pool.machine_config.as_deref() == Some(name_of(config))
                && pool.kernel_arguments == machine_configs::arguments(config)
        })
}
