//! How far each MachineConfig has come, and what of it reaches no host.

use std::collections::{BTreeMap, BTreeSet};

use kube::ResourceExt;

use super::PassReport;
use crate::api::{MachineConfig, MachineConfigStatus, SourceKind, SourceName};
use crate::model::conditions::Conditions;
use crate::model::effect::Effect;
use crate::model::known::Unknown;
use crate::model::machine_configs::{MachineConfigApi, is_ours};
use crate::model::object::{ObjectId, Seen, name_of};
use crate::model::openshift::GENERATED_ANNOTATION;
use crate::model::outcome::Outcome;
use crate::model::pools::ROLE_LABEL;
use crate::model::problem::{Problem, Reason};
use crate::model::render;
use crate::plan::readiness::Subject;

/// Adds the warnings and the statuses to `outcome`.
pub fn report(report: &PassReport, outcome: &mut Outcome) -> Result<(), Unknown> {
    let (scene, Some(api)) = (report.scene, report.scene.api) else { return Ok(()) };
    for warning in scene.memory.memo.get(&scene.library.fingerprint, || warnings(api)).iter() {
        outcome.events.push(warning.object.clone().warning("NoEffect", &warning.message));
        outcome.problems.push(warning.clone());
    }
    // Only the chart's CRD gives a MachineConfig a status.
    for (config, before) in api
        .configs()
        .filter(|config| !is_ours(config))
        .filter_map(|config| Some((config, config.status.as_ref()?)))
    {
        let object = SourceName { kind: SourceKind::MachineConfig, name: name_of(config).into() };
        let taking = scene.fleet.pools.values().zip(report.intents.values());
        let taking = Vec::from_iter(
            taking.filter_map(|(pool, intent)| Some((pool, intent.live.sources.get(&object)?))),
        );
        let obstacles = report
            .intents
            .values()
            .flat_map(|intent| &intent.candidate)
            .flat_map(|candidate| &candidate.obstacles);
        let problem = obstacles
            .filter(|(own, _)| *own == object)
            .map(|(_, obstacle)| (obstacle.reason.name(), &*obstacle.message))
            .next();
        let conditions = Conditions {
            previous: &before.conditions,
            generation: config.metadata.generation,
            now: scene.now,
        };
        let (digest, pools) = (
            taking.first().map(|(_, source)| &*source.digest),
            taking.iter().map(|(pool, _)| *pool).collect(),
        );
        let verdict = Subject {
            object,
            digest,
            pools,
            was_ready: conditions.was_ready(),
            problem,
            pending: None,
        }
        .verdict(scene.world)?;
        let status = MachineConfigStatus {
            observed_generation: conditions.generation,
            conditions: conditions.of_verdict(&verdict).into(),
        };
        if status != *before {
            outcome.reports.push(Effect::SetMachineConfigStatus(Seen::of(config), status));
        }
    }
    Ok(())
}

/// A mode that was likely typed in octal, where JSON has no such numbers.
fn odd_mode(file: &serde_json::Value) -> Option<String> {
    let mode =
        file["mode"].as_i64().filter(|mode| [400, 404, 440, 444, 500, 505].contains(mode))?;
    let (path, meant) = (file["path"].as_str()?, i64::from_str_radix(&mode.to_string(), 8).ok()?);
    Some(format!("{path}: the mode {mode} is 0{mode:o}; for 0{mode}, write {meant}"))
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
        all.extend(files.clone().filter_map(odd_mode).map(|message| warn(config, message)));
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
