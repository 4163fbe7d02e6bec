//! Gets the cgroup arguments to every pool exactly once, though pools inherit each other's configs.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::api::CgroupMode;
use crate::message::some_of;
use crate::model::cgroups;
use crate::model::machine_configs::{MachineConfigApi, Wanted, is_ours};
use crate::model::object::name_of;
use crate::model::pools::{MASTER, Pools, ROLE_LABEL, WORKER};
use crate::model::problem::Reason;
use crate::model::views::NodeView;
use crate::plan::machine_configs::Edit;

const PREFIX: &str = "97-nodesmith-cgroup-";

type Labels = BTreeMap<String, String>;

#[derive(Default)]
pub struct Plan<'a> {
    pub edits: Vec<Edit<'a>>,
    pub problems: Vec<(Reason, String)>,
}

pub fn plan<'a>(mode: CgroupMode, nodes: &[Arc<NodeView>], api: &'a MachineConfigApi) -> Plan<'a> {
    let mut plan = Plan::default();
    let arguments = cgroups::arguments_for(mode);
    let mut kept = BTreeSet::new();
    if let Some(arguments) = arguments {
        plan.problems
            .extend(api.pools.describe_invalid().map(|(_, why)| (Reason::InvalidPool, why)));
        let too_new =
            if mode == CgroupMode::V1 { without_v1(nodes, &api.pools) } else { BTreeMap::new() };
        for (pool, labels) in cover(&api.pools, &mut plan.problems) {
            kept.insert(pool);
            let name = [PREFIX, pool].concat();
            let current = api.config(&name);
            let reached = api.pools.taking(&labels);
            let blocking: Vec<_> =
                reached.iter().filter_map(|pool| too_new.get(pool)).flatten().collect();
            if !blocking.is_empty() {
                let message = format!(
                    "cgroupMode v1 is refused for pool {}: the kubelet of {} is 1.35 or later and would not start on it",
                    some_of(reached),
                    some_of(blocking),
                );
                plan.problems.push((Reason::CgroupV1Unsupported, message));
            } else if current.is_some_and(|current| !is_ours(current)) {
                plan.problems.push((
                    Reason::NameTaken,
                    format!("{name} exists but is not nodesmith's; delete or rename it"),
                ));
            } else {
                plan.edits.extend(Edit::towards(
                    current,
                    Wanted {
                        name,
                        labels,
                        arguments: arguments.map(String::from).into(),
                        boot_values: None,
                        origin: None,
                    },
                ));
            }
        }
        // While a pool is disabled or out of reach, what exists may be all that covers it.
        if plan
            .problems
            .iter()
            .any(|(reason, _)| [Reason::InvalidPool, Reason::PoolUnreachable].contains(reason))
        {
            plan.edits
                .retain(|edit| edit.from.is_some() || !is_reached_by_a_kept_config(edit, api));
            return plan;
        }
    }
    let is_stale = |name: &str| name.strip_prefix(PREFIX).is_some_and(|pool| !kept.contains(pool));
    plan.edits.extend(
        api.configs()
            .filter(|config| is_ours(config) && is_stale(name_of(*config)))
            .map(Edit::prune),
    );
    plan
}

/// Whether the pool of a new MachineConfig already takes one of ours, such as a disabled pool's.
fn is_reached_by_a_kept_config(edit: &Edit, api: &MachineConfigApi) -> bool {
    let pool =
        edit.to.as_ref().and_then(|wanted| wanted.name.strip_prefix(PREFIX)).unwrap_or_default();
    let mut ours =
        api.configs().filter(|config| is_ours(config) && name_of(*config).starts_with(PREFIX));
    ours.any(|config| api.pools.taking(kube::ResourceExt::labels(config)).contains(&pool))
}

fn without_v1<'a>(nodes: &'a [Arc<NodeView>], pools: &'a Pools) -> BTreeMap<&'a str, Vec<&'a str>> {
    let mut by_pool = BTreeMap::<_, Vec<_>>::new();
    for node in nodes {
        if !cgroups::kubelet_runs_on_v1(node)
            && let Some(pool) = pools.of_node(|key| node.label(key)).pool()
        {
            by_pool.entry(pool).or_default().push(node.name());
        }
    }
    by_pool
}

/// The pools that need a MachineConfig of their own, with labels that no covered pool takes.
fn cover<'a>(pools: &'a Pools, problems: &mut Vec<(Reason, String)>) -> Vec<(&'a str, Labels)> {
    // A pool that inherits accepts more label sets than the pool it inherits from, so it comes later.
    let mut candidates: Vec<_> =
        pools.names().map(|pool| (pool, label_sets(pool, pools))).collect();
    candidates.sort_by_key(|(pool, sets)| (![MASTER, WORKER].contains(pool), sets.len()));
    let (mut covered, mut chosen) = (BTreeSet::new(), Vec::new());
    for (pool, sets) in candidates {
        if covered.contains(pool) {
            continue;
        }
        match sets
            .into_iter()
            .find(|labels| pools.taking(labels).iter().all(|other| !covered.contains(other)))
        {
            Some(labels) => {
                covered.extend(pools.taking(&labels));
                chosen.push((pool, labels));
            }
            None => {
                let message = format!(
                    "cgroupMode cannot reach pool {pool} exactly once; let its machineConfigSelector take {ROLE_LABEL}={pool}"
                );
                problems.push((Reason::PoolUnreachable, message));
            }
        }
    }
    chosen
}

/// Label sets that the pool takes, its own role first.
fn label_sets(pool: &str, pools: &Pools) -> Vec<Labels> {
    let requirements =
        pools.machine_config_selector(pool).map_or(&[][..], |selector| selector.requirements());
    let positive = || requirements.iter().filter(|requirement| !requirement.negated);
    let first_value = |values: &[String]| values.first().cloned().unwrap_or(pool.to_owned());
    let base: Labels = positive()
        .map(|requirement| (requirement.key.clone(), first_value(&requirement.values)))
        .collect();
    let with = |key: &str, value: &str| {
        base.clone().into_iter().chain([(key.to_owned(), value.to_owned())]).collect()
    };
    let variants = positive().flat_map(|requirement| {
        requirement.values.iter().map(|value| with(&requirement.key, value))
    });
    let mut sets = Vec::new();
    for labels in [with(ROLE_LABEL, pool)].into_iter().chain(variants) {
        if pools.taking(&labels).contains(&pool) && !sets.contains(&labels) {
            sets.push(labels);
        }
    }
    sets
}
