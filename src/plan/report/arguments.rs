//! Tells of mistakes in the kernel arguments of hand-written MachineConfigs. A NodeTuning reports on its own.

use std::collections::BTreeMap;

use kube::ResourceExt;

use crate::api::MachineConfig;
use crate::model::object::{ObjectId, name_of};
use crate::model::outcome::Outcome;
use crate::model::problem::{Problem, Reason};
use crate::model::{machine_configs, render};
use crate::plan::scene::Scene;
use crate::plan::{arguments, tuning};

/// By pool, what is odd about its arguments.
pub type Warnings<'a> = BTreeMap<&'a str, Vec<String>>;

/// Adds the mistakes to `outcome`, and gives the warnings of each pool.
pub fn check<'a>(scene: &Scene<'a>, outcome: &mut Outcome) -> Warnings<'a> {
    let mut warnings = Warnings::new();
    let Some(api) = scene.api else { return warnings };
    let has_arguments = |config: &&MachineConfig| {
        !machine_configs::arguments(config).is_empty() && !tuning::has_written(config)
    };
    let by_hand = Vec::from_iter(api.configs().filter(has_arguments));
    for pool in scene.fleet.pools.values() {
        if !by_hand.iter().any(|config| api.pools.takes(pool.name, config.labels())) {
            continue;
        }
        let Ok(merged) = render::merge(pool.name, api) else { continue };
        let hosts = scene
            .members(pool)
            .filter(|(machine, _)| machine.lost_label.is_none())
            .map(|(_, host)| host);
        for mistake in arguments::check(&merged.boot.kernel_arguments, hosts, scene.by) {
            let Some(config) =
                merged.source_of(mistake.index, api).filter(|config| !tuning::has_written(config))
            else {
                continue;
            };
            let reason = if mistake.is_error { Reason::InvalidArguments } else { Reason::Warning };
            let (object, message) =
                (ObjectId::of(config), format!("pool {}: {mistake}", pool.name));
            outcome.events.push(object.clone().warning(reason.name(), &message));
            outcome.problems.push(Problem::new(object, reason, message));
            if !mistake.is_error {
                warnings
                    .entry(pool.name)
                    .or_default()
                    .push(format!("MachineConfig {}: {mistake}", name_of(config)));
            }
        }
    }
    warnings
}
