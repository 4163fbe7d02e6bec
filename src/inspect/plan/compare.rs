//! The differences between the cluster and the copy on which the operator has run.

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde_json::{Value, json};

use super::{Change, Group, Move, PoolChange, Unsupported, differences, group, holds, mco};
use crate::api::{Impact, NodeDisruptionPolicy};
use crate::api::{
    LeftOutReason, MachineConfig, MachineConfigPool, NodeState, Section, SectionState,
};
use crate::execute::replica::stored;
use crate::model::file_costs;
use crate::model::fleet::Machine;
use crate::model::machine_configs::{self, MachineConfigApi};
use crate::model::membership::stranded;
use crate::model::object::{find, name_of};
use crate::model::policy::Policy;
use crate::model::render;
use crate::model::sections::{Content, files_digest, restoring_revision};
use crate::model::views::{Guarded, NodeView};
use crate::model::world::World;
use crate::plan::{boot_of_target, files_of_nodes};

pub fn api(world: &World) -> Option<MachineConfigApi<'_>> {
    world.machine_config_api().ok().flatten()
}

pub fn pool_of<'a>(
    node: &NodeView,
    world: &World,
    api: Option<&'a MachineConfigApi>,
) -> Option<&'a str> {
    let pools = &api?.pools;
    stranded(
        node,
        state_of(world, node.name()).and_then(|state| state.spec.assignment.as_ref()),
        pools,
    )
    .map(|one| one.pool)
    .or_else(|| pools.of_node(|key| node.label(key)).pool())
}

pub fn moves(before: &World, after: &World) -> Vec<Move> {
    let (old_api, new_api) = (api(before), api(after));
    // The first pools of a cluster move nobody.
    let nodes = stored(&after.nodes).iter().filter(|_| !stored(&before.pools).is_empty());
    let moves = nodes.filter_map(|node| {
        let from = pool_of(find(stored(&before.nodes), node.name())?, before, old_api.as_ref());
        let to = pool_of(node, after, new_api.as_ref());
        let (from, to) = (from.map(String::from), to.map(String::from));
        (from != to).then(|| Move { node: node.name().into(), from, to })
    });
    moves.collect()
}

/// A pool that cannot be rendered changes nothing, and has a problem instead.
pub fn pools(before: &World, after: &World) -> Vec<PoolChange> {
    let (old_api, Some(new_api)) = (api(before), api(after)) else { return Vec::new() };
    let render = if holds(&after.mco_runs) { render::merge } else { render::render };
    let changes = new_api.pool_objects.iter().filter_map(|pool| {
        let (name, pool) = (name_of(&**pool), pool.0.as_ref().ok()?);
        if [before, after].into_iter().any(|world| holds_an_edit_back(world, name))
            && !holds(&after.mco_runs)
        {
            return of_targets(before, after, pool);
        }
        let keeps = |counts: fn(&MachineConfig) -> bool| {
            old_api.as_ref().is_some_and(|old| takes_the_same(name, old, &new_api, counts))
        };
        if keeps(|_| true) {
            return None;
        }
        // Merging files is most of the work, so it is done only if they may differ.
        let has_more = |config: &MachineConfig| {
            config.spec.config.is_some() || !machine_configs::other_fields(&config.spec).is_empty()
        };
        let files = if keeps(has_more) {
            Vec::new()
        } else {
            let files_of = |api| Some(render(name, api).ok()?.boot.host_files.unwrap_or_default());
            let old_files = old_api.as_ref().and_then(files_of).unwrap_or_default();
            let mut files = super::files::compare(
                &old_files,
                &*files_of(&new_api)?,
                policy_of(after, name).as_deref(),
            );
            files.iter_mut().filter(|_| holds(&after.mco_runs)).for_each(|file| file.cost.clear());
            files
        };
        let old =
            old_api.as_ref().and_then(|api| mco::Configuration::of(name, api)).unwrap_or_default();
        let new = mco::Configuration::of(name, &new_api)?;
        let other_fields =
            if holds(&after.mco_runs) { old.other_fields_unlike(&new) } else { Vec::new() };
        (old.arguments != new.arguments || !other_fields.is_empty() || !files.is_empty()).then(
            || PoolChange {
                name: name.into(),
                before: old.arguments,
                after: new.arguments,
                paused: pool.spec.paused == Some(true),
                files,
                other_fields,
            },
        )
    });
    changes.collect()
}

fn policy_of(world: &World, pool: &str) -> Option<Arc<NodeDisruptionPolicy>> {
    Policy::of(pool, stored(&world.policies)).rules.disruptions
}

fn holds_an_edit_back(world: &World, pool: &str) -> bool {
    let rollout = find(stored(&world.rollouts), pool).and_then(|rollout| rollout.0.as_ref().ok());
    rollout.is_some_and(|rollout| {
        rollout
            .spec
            .held_edits()
            .any(|edit| matches!(edit.reason, LeftOutReason::Failed | LeftOutReason::Undone))
    })
}

/// For a pool whose MachineConfigs do not say what its hosts get.
fn of_targets(before: &World, after: &World, pool: &MachineConfigPool) -> Option<PoolChange> {
    let (name, after_world) = (name_of(pool), after);
    let ((before, old_files), (after, new_files)) =
        (boot_of_target(before, name)?, boot_of_target(after, name)?);
    let (files, paused) = (
        super::files::compare(&old_files, &new_files, policy_of(after_world, name).as_deref()),
        pool.spec.paused == Some(true),
    );
    (before != after || !files.is_empty()).then(|| PoolChange {
        name: name.into(),
        before,
        after,
        paused,
        files,
        other_fields: Vec::new(),
    })
}

/// Whether the pool takes the same MachineConfigs as before, of those that count.
fn takes_the_same(
    pool: &str,
    before: &MachineConfigApi,
    after: &MachineConfigApi,
    counts: fn(&MachineConfig) -> bool,
) -> bool {
    let taken = |api: &MachineConfigApi| {
        let own = api.stored.iter().filter(|config| api.gives(pool, config));
        Vec::from_iter(own.filter(|config| config.0.as_ref().map_or(true, counts)).cloned())
    };
    let is_same = |old: &Arc<Guarded<MachineConfig>>, new: &Arc<Guarded<MachineConfig>>| {
        Arc::ptr_eq(old, new) || matches!((&old.0, &new.0), (Ok(old), Ok(new)) if old == new)
    };
    let (old, new) = (taken(before), taken(after));
    old.len() == new.len() && old.iter().zip(&new).all(|(old, new)| is_same(old, new))
}

/// By node, how its arguments and files change, where HostConfigs or its CPUs make those differ from its pool's.
fn own_boots<'a>(before: &World, after: &'a World) -> HashMap<&'a str, Vec<Change>> {
    let (sets, mut known, mut all) = (OnceCell::new(), HashMap::new(), HashMap::new());
    let has_own_cpus =
        stored(&after.pins).iter().flat_map(|pin| &pin.0).any(|pin| pin.spec.cores.is_some());
    for node in stored(&after.nodes) {
        let specs =
            [before, after].map(|world| state_of(world, node.name()).map(|state| &state.spec));
        let [old, new] =
            specs.map(|spec| spec.and_then(|spec| spec.boot.clone()).unwrap_or_default());
        let assignments = || specs.into_iter().filter_map(|spec| spec?.assignment.as_ref());
        let has_own_boot = has_own_cpus
            || assignments().any(|own| {
                own.basis().is_some()
                    || own.offer.as_ref().is_some_and(|offer| offer.basis.is_some())
            });
        let Some(pool) =
            assignments().next_back().filter(|_| has_own_boot && old.revision != new.revision)
        else {
            continue;
        };
        let compare = || {
            let sets: &HashMap<_, _> =
                sets.get_or_init(|| [before, after].into_iter().flat_map(files_of_nodes).collect());
            let [old_files, new_files] =
                [&old, &new].map(|boot| sets.get(&files_digest(boot)).cloned().unwrap_or_default());
            let [old_line, new_line] = [&old, &new].map(|boot| {
                BTreeMap::from_iter(
                    (!boot.kernel_arguments.is_empty())
                        .then(|| ("kernelArguments".into(), boot.kernel_arguments.join(" "))),
                )
            });
            let files = super::files::compare(
                &old_files,
                &new_files,
                policy_of(after, &pool.pool.0).as_deref(),
            )
            .into_iter();
            let files = files.map(|file| Change {
                kind: "file".into(),
                key: file.path,
                before: None,
                after: Some(format!("{}; {}", file.change, file.cost)),
            });
            Vec::from_iter(differences("boot", &old_line, &new_line).into_iter().chain(files))
        };
        all.insert(
            node.name(),
            known
                .entry((old.revision.clone(), new.revision.clone(), pool.pool.0.clone()))
                .or_insert_with(compare)
                .clone(),
        );
    }
    all
}

/// All but what a whole pool boots with. Without `has_applier`, only what OpenShift carries out.
pub fn host_settings(before: &World, after: &World, has_applier: bool) -> Vec<Group> {
    let [old, new] = [before, after].map(|world| flatten(&mco::handed_over(world)));
    let handover = differences("openShift", &old, &new);
    let sections = [Section::Runtime, Section::Kubelet, Section::ControlPlane];
    let boots = own_boots(before, after);
    let of_node = |node: &str| {
        let state = |world| -> Option<&NodeState> { state_of(world, node) };
        let changes = sections.into_iter().filter(|_| has_applier).flat_map(|section| {
            match [before, after].map(|world| Content::of(section, &state(world)?.spec)) {
                [old, new] if old == new => Vec::new(),
                [old, new] => {
                    differences(section.field(), &flatten(&json!(old)), &flatten(&json!(new)))
                }
            }
        });
        boots
            .get(node)
            .into_iter()
            .flatten()
            .cloned()
            .chain(changes)
            .chain(handover.clone())
            .collect()
    };
    group(
        stored(&after.nodes)
            .iter()
            .map(|node| (node.name().into(), of_node(node.name())))
            .collect(),
    )
}

/// Whether one of these sections of the node is not the same in both.
pub fn differs(node: &str, sections: &[Section], worlds: [&World; 2]) -> bool {
    let revision = |world, section: &Section| {
        state_of(world, node)
            .and_then(|state| section.revision(state))
            .unwrap_or(restoring_revision())
    };
    sections.iter().any(|section| revision(worlds[0], section) != revision(worlds[1], section))
}

/// What it costs a node to go from its arguments and files in the first world to those in the second.
pub fn boot_impacts(worlds: [&World; 2]) -> impl Fn(&str) -> Impact {
    let sets = HashMap::<_, _>::from_iter(worlds.into_iter().flat_map(files_of_nodes));
    move |node| {
        let specs = worlds.map(|world| state_of(world, node).map(|state| &state.spec));
        let [old, new] =
            specs.map(|spec| spec.and_then(|spec| spec.boot.clone()).unwrap_or_default());
        if old.kernel_arguments != new.kernel_arguments {
            return Impact::DrainAndReboot;
        }
        let pool = specs[1].and_then(|spec| spec.assignment.as_ref()).map_or("", |own| &own.pool.0);
        let [old, new] =
            [old, new].map(|boot| sets.get(&files_digest(&boot)).cloned().unwrap_or_default());
        file_costs::steps(&old, &new, policy_of(worlds[1], pool).as_deref())
            .map_or(Impact::DrainAndReboot, |steps| file_costs::impact(&steps))
    }
}

fn state_of<'a>(world: &'a World, node: &str) -> Option<&'a NodeState> {
    find(stored(&world.states), node)?.0.as_ref().ok()
}

pub fn unsupported(world: &World) -> Vec<Unsupported> {
    let mut all = Vec::new();
    for node in stored(&world.nodes) {
        let machine = Machine::without_pool(node, stored(&world.states));
        let statuses = Section::ALL.into_iter().filter_map(|section| machine.status(section));
        let refusals = statuses
            .filter(|one| matches!(one.state, SectionState::Unsupported | SectionState::Failed));
        let messages = refusals.map(|status| status.message.clone());
        let messages = messages.chain(machine.unreadable.as_ref().map(ToString::to_string));
        all.extend(messages.map(|message| Unsupported { node: node.name().into(), message }));
    }
    all.dedup_by(|a, b| (&a.node, &a.message) == (&b.node, &b.message));
    all
}

/// A section's settings by name.
fn flatten(section: &Value) -> BTreeMap<String, String> {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    let name = |setting: &Value| match setting["section"].as_str() {
        None | Some("sysctl" | "sysfs") => text(&setting["key"]),
        Some(kind) => {
            let devices =
                ["devices", "devicesUdevRegex"].iter().filter_map(|field| setting[field].as_str());
            format!(
                "[{kind}{}] {}",
                String::from_iter(devices.map(|one| format!(" {one}"))),
                text(&setting["key"])
            )
        }
    };
    let fields = section.as_object().into_iter().flatten();
    // Stock values come first, so that a user's own win.
    let mut fields = Vec::from_iter(fields);
    fields.sort_by_key(|(key, _)| *key != "settings");
    let (fields, mut all) = (fields.into_iter(), BTreeMap::new());
    let is_chosen = |key: &str| match key {
        "revision" | "format" | "nodeTuning" => false,
        // Without a profile it is always on, and no field of the user's says so.
        "reapply" => section.get("nodeTuning").is_some(),
        _ => true,
    };
    for (key, value) in fields.filter(|(key, _)| is_chosen(key)) {
        match value {
            Value::Array(settings) => {
                all.extend(settings.iter().map(|one| (name(one), text(&one["value"]))))
            }
            Value::Object(fields) if key == "config" => {
                all.extend(fields.iter().map(|(field, value)| (field.clone(), text(value))))
            }
            other => _ = all.insert(key.clone(), text(other)),
        }
    }
    all
}
