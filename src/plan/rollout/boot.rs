//! Gives each node its pool's arguments, once they have stayed the same for the settle time.

use std::collections::HashMap;
use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;

use crate::api::{BootSpec, Section};
use crate::model::fleet::{Fleet, Target};
use crate::model::outcome::{Change, Memory, Outcome, Scope, Settling};
use crate::model::sections::Content;
use crate::model::world::Settings;
use crate::plan::node_states;

/// Gives the arguments that are not in their NodeStates yet, by node. A successor waits anew.
pub fn plan(
    fleet: &Fleet,
    memory: &Memory,
    settings: &Settings,
    now: Timestamp,
    outcome: &mut Outcome,
) -> HashMap<String, Settling> {
    let (mut settling, mut distinct) = (HashMap::new(), Vec::new());
    for machine in &fleet.machines {
        let Target::Change(boot) = fleet.target(machine) else { continue };
        let boot = boot.map(|boot| share(boot, &mut distinct));
        let unchanged = memory.settling.get(machine.name()).filter(|known| known.boot == boot);
        let coming = unchanged.cloned().unwrap_or(Settling {
            boot,
            since: now,
            cause: memory.cause.clone(),
        });
        match coming.end(settings) {
            Some(end) if end <= now => {
                let section = (Section::Boot, coming.boot.clone().map(Content::Boot));
                outcome.changes.push(Change {
                    scope: Scope::node(machine),
                    cause: coming.cause.clone(),
                    effects: node_states::effects(machine, &[section]),
                    ..Change::default()
                });
            }
            Some(end) => outcome.wake_by(end),
            None => {}
        }
        settling.insert(machine.name().into(), coming);
    }
    settling
}

/// Most nodes of a pool are given the same. An `Interner` would hash the pool's files for each node.
fn share(boot: BootSpec, distinct: &mut Vec<Arc<BootSpec>>) -> Arc<BootSpec> {
    distinct
        .iter()
        .find(|known| ***known == boot)
        .cloned()
        .unwrap_or_else(|| distinct.push_mut(Arc::new(boot)).clone())
}
