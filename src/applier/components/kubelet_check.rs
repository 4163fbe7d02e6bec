//! Whether a kubelet would start with other settings, and heed them. The applier and `nodesmith plan` both
//! ask here, so they cannot disagree.

use serde_json::{Map, Value};

use crate::api::KubeletFacts;
use crate::syntax::cpu_list::CpuList;
use crate::syntax::kubelet::{self, Machine, overlay};

pub fn override_of(field: &str, value: &Value) -> String {
    format!("a flag or a later drop-in of the kubelet's sets {field} to {value}; take it out there")
}

/// The first of the `wanted` fields that would not have its value, in words.
fn overridden(wanted: &Map<String, Value>, overrides: &Map<String, Value>) -> Option<String> {
    wanted.iter().find_map(|(field, value)| {
        let found = overrides.get(field)?;
        let mut merged = value.clone();
        overlay(&mut merged, found);
        (!kubelet::shows(&merged, value)).then(|| override_of(field, found))
    })
}

/// Why the kubelet would exit with the configuration `next`. What it runs with already is no reason.
pub fn refusal(
    facts: &KubeletFacts,
    version: Option<&str>,
    memory_bytes: Option<u64>,
    [running, next]: [&Value; 2],
) -> Option<String> {
    let online_cpus = facts.cpus.as_ref().and_then(|list| CpuList::parse(list).ok());
    let cpu_count = online_cpus.as_ref().map(|cpus| cpus.0.len() as u64);
    let machine =
        Machine { version, online_cpus, cpu_count, memory_bytes, numa_nodes: &facts.numa_nodes };
    let checks: [&dyn Fn(&Value) -> _; 2] =
        [&|config| kubelet::check_on(config, &machine), &kubelet::check_whole];
    let refusal = checks.iter().find_map(|check| {
        check(next).err().filter(|new| check(running).as_ref().err() != Some(new))
    })?;
    Some(format!("the kubelet would not start: {refusal}"))
}

/// As [`overridden`] and [`refusal`], from a HostReport.
pub fn predict(
    facts: &KubeletFacts,
    version: Option<&str>,
    memory_bytes: Option<u64>,
    wanted: &Map<String, Value>,
) -> Option<String> {
    let whole = |ours: &Map<String, Value>| {
        let mut all = Value::from(facts.own.clone());
        [ours, &facts.overrides]
            .into_iter()
            .for_each(|later| overlay(&mut all, &later.clone().into()));
        all
    };
    overridden(wanted, &facts.overrides)
        .or_else(|| refusal(facts, version, memory_bytes, [&whole(&Map::new()), &whole(wanted)]))
}
