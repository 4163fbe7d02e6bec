//! Arguments that do not fit a node's memory, CPUs or kubelet.

use std::collections::{BTreeMap, HashMap};

use super::Mistake;
use crate::api::CgroupMode;
use crate::model::cgroups;
use crate::model::views::NodeView;
use crate::plan::tuning::select::NodeFacts;
use crate::profiles::CpuFacts;
use crate::syntax::cpu_list::CpuList;
use crate::syntax::quantity::Quantity;
use crate::syntax::reservations::{Isolation, Reservations, Value};

const OTHER_CPU_LISTS: [&str; 3] = ["rcu_nocbs", "irqaffinity", "systemd.cpu_affinity"];

/// A mistake that several nodes share is told once, with the figures of the first.
pub fn check<'a>(
    arguments: &[String],
    reservations: &Reservations,
    nodes: impl Iterator<Item = &'a NodeFacts<'a>>,
) -> Vec<Mistake<'a>> {
    let asks_for_v1 = cgroups::take_mode(arguments).0 == CgroupMode::V1;
    let v1 = arguments
        .iter()
        .rposition(|one| asks_for_v1 && one.starts_with("systemd.unified_cgroup_hierarchy"));
    let (mut all, mut by_cpus) = (BTreeMap::new(), HashMap::new());
    for NodeFacts { node, cpus, .. } in nodes.filter(|facts| facts.node.is_linux()) {
        let count = node.content.capacity.get("cpu").filter(|_| cpus.is_none());
        let of_cpus = by_cpus
            .entry((cpus, count))
            .or_insert_with(|| check_cpus(arguments, reservations, cpus.as_ref(), count));
        let mut own = check_pages(reservations, node);
        if let Some(index) = v1.filter(|_| !cgroups::kubelet_runs_on_v1(node)) {
            let problem =
                "a kubelet of 1.35 or later does not start on cgroup v1; use v2, or another pool";
            own.push(Mistake::error(index, &arguments[index], problem));
        }
        for Mistake { index, is_error, text, problem, .. } in own.iter().chain(&*of_cpus) {
            let first =
                || Mistake { is_error: *is_error, ..Mistake::warning(*index, text, problem) };
            all.entry((*index, *is_error)).or_insert_with(first).nodes.push(node.name());
        }
    }
    all.into_values().collect()
}

fn check_pages(reservations: &Reservations, node: &NodeView) -> Vec<Mistake<'static>> {
    let bytes = |text: &str| Quantity::parse(text).ok().map(Quantity::units);
    // The kubelet lists every size that the kernel has, with or without pages.
    let sizes =
        || node.content.capacity.iter().filter_map(|(key, _)| key.strip_prefix("hugepages-"));
    let mut all = Vec::new();
    for one in &reservations.kept {
        let (size, count) = match one.value {
            Value::Pages { size, count } => (size, count),
            Value::DefaultPageSize(size) => (size, 0),
            Value::Isolated { .. } => continue,
        };
        let memory = node.content.capacity.get("memory").and_then(bytes);
        let is_named = one.text.contains("sz=");
        let problem = if is_named
            && sizes().next().is_some()
            && sizes().all(|known| bytes(known) != Some(size))
        {
            format!("there is no such page size; there are {}", Vec::from_iter(sizes()).join(", "))
        } else if let Some(excess) = memory
            .filter(|_| count > 0)
            .and_then(|memory| reservations.excess_at(one.index, memory))
        {
            excess
        } else {
            continue;
        };
        all.push(Mistake::error(one.index, &one.text, problem));
    }
    all
}

/// Without the agent's facts there is only the Node's `count`, which leaves out CPUs that are offline.
fn check_cpus(
    arguments: &[String],
    reservations: &Reservations,
    facts: Option<&CpuFacts>,
    count: Option<&str>,
) -> Vec<Mistake<'static>> {
    let counted = || {
        count?
            .parse::<u16>()
            .ok()
            .filter(|count| *count > 0)
            .map(|count| CpuList::from_iter(0..count.into()))
    };
    let reported = |name| facts.and_then(|facts| facts.list(name).ok());
    let Some(online) = reported("online").or_else(counted) else { return Vec::new() };
    let present = reported("present");
    let missing = |cpus: &CpuList| {
        let known = present.as_ref().unwrap_or(&online);
        let missing = Some(cpus.without(known)).filter(|missing| !missing.0.is_empty())?;
        Some(format!("there is no CPU {}; there are {}", missing.packed(), known.packed()))
    };
    let mut all = Vec::new();
    for one in &reservations.kept {
        let Value::Isolated { from, cpus } = &one.value else { continue };
        if online.0.is_subset(&cpus.0) {
            let problem = format!(
                "it leaves none of the CPUs {} for housekeeping; take out CPU 0",
                online.packed()
            );
            let is_error = *from == Isolation::Scheduler || present.is_some();
            all.push(Mistake { is_error, ..Mistake::warning(one.index, &one.text, problem) });
        } else if let Some(problem) = missing(cpus) {
            all.push(Mistake {
                is_error: present.is_some(),
                ..Mistake::warning(one.index, &one.text, problem)
            });
        }
    }
    all.dedup_by_key(|mistake| mistake.index);
    for (index, argument) in arguments.iter().enumerate() {
        let list = argument.split_once('=').filter(|(key, _)| OTHER_CPU_LISTS.contains(key));
        let problem = list.and_then(|(_, list)| missing(&CpuList::parse(list).ok()?));
        all.extend(problem.map(|problem| Mistake::warning(index, argument, problem)));
    }
    all
}
