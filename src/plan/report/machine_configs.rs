//! What of a MachineConfig reaches no host.

use std::collections::{BTreeMap, BTreeSet};

use kube::ResourceExt;

use crate::api::MachineConfig;
use crate::model::machine_configs::MachineConfigApi;
use crate::model::object::{ObjectId, name_of};
use crate::model::openshift::GENERATED_ANNOTATION;
use crate::model::outcome::Outcome;
use crate::model::pools::ROLE_LABEL;
use crate::model::problem::{Problem, Reason};
use crate::model::render;
use crate::plan::scene::Scene;

/// Adds the warnings to `outcome`.
pub fn report(scene: &Scene, outcome: &mut Outcome) {
    let Some(api) = scene.api else { return };
    for warning in scene.memory.memo.get(&scene.library.fingerprint, || warnings(api)).iter() {
        outcome.events.push(warning.object.clone().warning("NoEffect", &warning.message));
        outcome.problems.push(warning.clone());
    }
}

fn warnings(api: &MachineConfigApi) -> BTreeSet<Problem> {
    let warn = |config: &MachineConfig, message| {
        Problem::new(ObjectId::of(config), Reason::Warning, message)
    };
    let mut configs = Vec::from_iter(
        api.configs().filter(|config| !config.annotations().contains_key(GENERATED_ANNOTATION)),
    );
    configs.sort_by_key(|config| !render::goes_first(config.labels()));
    let (mut all, mut written) = (BTreeSet::new(), BTreeMap::new());
    for config in configs {
        let pools = api.pools.taking(config.labels());
        if pools.is_empty() && api.pools.invalid_taking(config.labels()).is_empty() {
            all.insert(warn(
                config,
                format!("no pool takes it; for the pool NAME, give it the label {ROLE_LABEL}=NAME"),
            ));
        }
        let files = config
            .spec
            .config
            .iter()
            .filter_map(|config| config["storage"]["files"].as_array())
            .flatten();
        for file in files.filter(|file| !file["contents"].is_null() && file["append"] != true) {
            let path = file["path"].as_str().unwrap_or_default();
            for pool in &pools {
                if let Some((earlier, contents)) =
                    written.insert((*pool, path), (config, &file["contents"]))
                    && *contents != file["contents"]
                {
                    let [first, second] = [earlier, config].map(name_of);
                    let message = format!(
                        "in pool {pool}, MachineConfig {second} replaces the {path} of MachineConfig {first}; to have both, give each its own path"
                    );
                    all.extend([earlier, config].map(|config| warn(config, message.clone())));
                }
            }
        }
    }
    all
}
