//! What the tuning, latency and rollout reconcilers would do.

use std::collections::BTreeMap;

use kube::ResourceExt;
use serde_json::{Value, json};

use super::{Change, Plan, PoolChange, Problem, differences, group};
use crate::api::{MachineConfig, MachineConfigSpec, NodeState, NodeTuning};
use crate::operator::cache::{Guarded, NodeView, name_of};
use crate::operator::latency::plan as latency;
use crate::operator::node_states::{self, Edit};
use crate::operator::preview::{Setup, Snapshot, snapshot};
use crate::operator::rollout::{self, Fleet, Machine, Target};
use crate::operator::tuning::{plan as tuning, select};
use crate::operator::{machine_configs, tuning::findings::Finding};
use crate::profiles;

pub fn plan(plan: &mut Plan, current: &Snapshot, after: Snapshot, setup: &Setup) {
    let (api, states, hosts) =
        (after.api(), node_states::by_name(&after.states), setup.hosts(&after.nodes, &after));
    let tuned = tuning::plan(&tuning::Observed {
        tunings: &after.tunings,
        hosts: &hosts,
        api: api.as_ref(),
        states: after.has_applier.then(|| states.clone()),
        options: &setup.options,
    });
    let catalog = tuning::catalog(&select::in_force(&after.tunings), &mut Default::default());
    for tuning in &after.tunings {
        let mut findings = tuned.findings.list(name_of(&**tuning));
        // No node may have the facts that a profile needs, which must not hide a typo in it.
        for rule in tuning.0.iter().flat_map(|tuning| &tuning.spec.recommend) {
            let typo =
                profiles::find_unknown_name(&catalog, &rule.profile).map(|one| one.to_string());
            let is_new =
                |message: &String| findings.iter().all(|known| !known.message.contains(message));
            findings
                .extend(typo.filter(is_new).map(|message| Finding { message, is_mistake: true }));
        }
        let findings = findings.into_iter();
        plan.problems.extend(findings.map(|finding| locate(tuning, finding)));
    }
    let config = after.configs.first().and_then(|config| config.0.as_ref().ok());
    let hands_over = after.mco_runs && setup.options.manage_openshift_node_config;
    let latency = latency::plan(&latency::Observed {
        config,
        nodes: &after.nodes,
        states,
        api: api.as_ref(),
        mco_runs: after.mco_runs,
        hands_over,
    });
    for (reason, message) in &latency.progress.problems {
        let is_error = ["CgroupV1Unsupported", "Unsupported"].contains(reason);
        plan.problems.push(Problem::new("NodeConfig", "cluster", message.clone(), is_error));
    }

    let mut by_node = BTreeMap::<_, Vec<_>>::new();
    for (node, state, edits) in
        tuned.states.iter().chain(&latency.states).filter(|_| after.has_applier)
    {
        by_node.entry(node.name().to_owned()).or_default().extend(section_changes(*state, edits));
    }
    if hands_over {
        let spec = |snapshot: &Snapshot| {
            flatten(&json!(latency::wanted(
                snapshot.configs.first().and_then(|one| one.0.as_ref().ok())
            )))
        };
        let changes = differences("openShift", &spec(current), &spec(&after));
        by_node.extend(after.nodes.iter().map(|node| (node.name().to_owned(), changes.clone())));
    }
    plan.hosts = group(by_node);

    let mut written = after.clone();
    let edits = tuned.changes.iter().filter_map(|change| change.edit.as_ref());
    edits.chain(&latency.machine_configs).for_each(|edit| carry_out(edit, &mut written));
    pools(plan, current, &written);
    if !after.has_applier
        && !after.mco_runs
        && (!plan.pools.is_empty() || !latency.states.is_empty())
    {
        let message = "no host changes until the Helm value applier.enabled is true";
        plan.problems.push(Problem::new("", "", message.into(), false));
    }
}

/// Messages name a profile's line or a rule's index in fixed words.
fn locate(tuning: &Guarded<NodeTuning>, Finding { message, is_mistake }: Finding) -> Problem {
    let number_after = |start: &str| {
        let rest = message.split_once(start)?.1;
        rest[..rest.find(|c: char| !c.is_ascii_digit())?].parse::<usize>().ok()
    };
    let profiles = tuning.0.iter().flat_map(|tuning| &tuning.spec.profile).enumerate();
    let line = profiles.into_iter().find_map(|(index, one)| {
        Some((index, number_after(&format!("profile {:?} line ", one.name))?))
    });
    let rule = number_after("recommend[").filter(|_| message.starts_with("recommend["));
    let problem = Problem::new("NodeTuning", name_of(tuning), message, is_mistake);
    match (line, rule) {
        (Some((index, line)), _) => {
            let mut problem = Problem { line: line as u64, ..problem.in_item("profile", index) };
            problem.path.push("data".into());
            problem
        }
        (_, Some(index)) => problem.in_item("recommend", index),
        _ => problem,
    }
}

fn section_changes(state: Option<&NodeState>, edits: &[Edit]) -> Vec<Change> {
    let stored = json!(state.map(|state| &state.spec));
    let of_edit = |edit: &Edit| match edit {
        Edit::Set(section, content) => differences(
            section.field(),
            &flatten(&stored[section.field()]),
            &flatten(&json!(content)),
        ),
        Edit::Delete => Vec::new(),
    };
    edits.iter().flat_map(of_edit).collect()
}

/// A section's settings by name.
fn flatten(section: &Value) -> BTreeMap<String, String> {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    let mut all = BTreeMap::new();
    for (key, value) in section
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(key, _)| !["revision", "nodeTuning"].contains(&key.as_str()))
    {
        match value {
            Value::Array(settings) => {
                all.extend(settings.iter().map(|one| (text(&one["key"]), text(&one["value"]))))
            }
            other => _ = all.insert(key.clone(), text(other)),
        }
    }
    all
}

fn carry_out(edit: &machine_configs::Edit, snapshot: &mut Snapshot) {
    snapshot
        .machine_configs
        .retain(|config| edit.from.is_none_or(|old| name_of(old) != name_of(&**config)));
    if let Some(wanted) = edit.to.clone() {
        let spec =
            MachineConfigSpec { kernel_arguments: Some(wanted.arguments), ..Default::default() };
        let mut config = MachineConfig::new(&wanted.name, spec);
        *config.labels_mut() = wanted.labels;
        snapshot::put(&mut snapshot.machine_configs, Guarded(Ok(config)));
    }
}

fn pools(plan: &mut Plan, current: &Snapshot, after: &Snapshot) {
    let (old_api, Some(api)) = (current.api(), after.api()) else { return };
    let arguments =
        |api, pool: &str| rollout::merge(pool, api).ok().map(|merged| merged.boot.kernel_arguments);
    let before =
        |pool: &str| old_api.as_ref().and_then(|api| arguments(api, pool)).unwrap_or_default();
    let states = node_states::by_name(&after.states);
    let fleet = Fleet::new(&after.nodes, &states, Some(&api));
    let mut wanted = BTreeMap::new();
    for (name, pool) in &fleet.pools {
        // The Machine Config Operator carries out every field.
        match (&pool.rendered, arguments(&api, name)) {
            (Err(problem), merged)
                if merged.is_none() || !after.mco_runs || api.pools.invalid.contains_key(*name) =>
            {
                let culprit =
                    problem.strip_prefix("MachineConfig ").and_then(|rest| rest.split_once(": "));
                plan.problems.push(match culprit {
                    Some((config, problem)) => Problem::new(
                        "MachineConfig",
                        config,
                        format!("pool {name} is degraded: {problem}"),
                        true,
                    ),
                    None => Problem::new("MachineConfigPool", name, problem.clone(), true),
                });
            }
            (_, merged) => {
                let change = PoolChange {
                    name: (*name).into(),
                    before: before(name),
                    after: merged.unwrap_or_default(),
                    paused: pool.is_paused,
                };
                wanted.insert(*name, change.after.clone());
                plan.pools.extend((change.before != change.after).then_some(change));
            }
        }
    }
    let old_pool = |node: &NodeView| {
        let at = current.nodes.binary_search_by(|one| one.name().cmp(node.name())).ok()?;
        old_api.as_ref()?.pools.of_node(|key| current.nodes[at].label(key)).pool()
    };
    let mut old_arguments = BTreeMap::new();
    let mut reboots = |machine: &&Machine| {
        let Some(wanted) = machine.pool.and_then(|pool| wanted.get(pool)) else { return false };
        let had = match machine.boot() {
            Some(stored) => &stored.kernel_arguments,
            None => &*old_arguments
                .entry(old_pool(machine.node))
                .or_insert_with_key(|pool| pool.map(before).unwrap_or_default()),
        };
        match fleet.target(machine) {
            _ if after.mco_runs => {
                had != wanted && fleet.pool_of(machine).is_some_and(|pool| !pool.is_paused)
            }
            Target::Change(boot) => {
                after.has_applier
                    && *had != boot.map(|boot| boot.kernel_arguments).unwrap_or_default()
            }
            // Without a NodeState, as offline, the node is taken to run its old pool's arguments.
            Target::Current => after.has_applier && had != wanted,
            Target::Held | Target::Orphaned => false,
        }
    };
    plan.reboots = fleet
        .machines
        .iter()
        .filter(|machine| reboots(machine))
        .map(|machine| machine.node.name().into())
        .collect();
}
