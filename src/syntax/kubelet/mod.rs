//! What a kubelet accepts in its configuration, and which changes need an empty node.

mod fields;
mod flags;
mod machine;

pub use flags::fields_of as fields_of_flags;
pub use machine::{Machine, check_on};

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::Value;

use super::cpu_list::CpuList;
use super::duration;
use super::quantity::Quantity;
use crate::message::near_miss;

/// They decide where running pods' CPUs and memory are.
const PLACEMENT: [&str; 8] = [
    "cpuManagerPolicy",
    "cpuManagerPolicyOptions",
    "reservedSystemCPUs",
    "memoryManagerPolicy",
    "reservedMemory",
    "topologyManagerPolicy",
    "topologyManagerPolicyOptions",
    "topologyManagerScope",
];

/// A field, and why it is refused.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{field}: {problem}")]
pub struct Refusal {
    pub field: String,
    problem: String,
}

type Checked = Result<(), Refusal>;

pub fn refuse(field: &str, problem: impl Into<String>) -> Checked {
    Err(Refusal { field: field.into(), problem: problem.into() })
}

fn lists(names: &str, name: &str) -> bool {
    names.split_whitespace().any(|one| one == name)
}

/// Whether a field bears on what the kubelet accepts, and says nothing of how it reaches the cluster.
pub fn may_be_shown(field: &str) -> bool {
    !lists(fields::VITAL, field) || ["featureGates", "cgroupRoot"].contains(&field)
}

fn bytes(value: &Value) -> Option<u64> {
    value.as_u64().or_else(|| Some(Quantity::parse(value.as_str()?).ok()?.units()))
}

fn length(value: &Value) -> Option<Duration> {
    duration::parse(value.as_str()?).ok()
}

/// What is wrong whatever else the kubelet's configuration holds.
pub fn check_field(field: &str, value: &Value) -> Checked {
    if lists(fields::VITAL, field) {
        return refuse(
            field,
            "a mistake in it would cut the node off; set it where the kubelet is installed",
        );
    }
    match fields::TYPES.iter().find(|(.., names)| lists(names, field)) {
        Some((wanted, test, _)) if !test(value) => {
            return refuse(field, format!("it must be {wanted}"));
        }
        Some(_) => {}
        None if lists(fields::OBJECTS, field) => {
            return if value.is_object() { Ok(()) } else { refuse(field, "it must be a map") };
        }
        None => {
            let known = fields::TYPES.iter().flat_map(|(.., names)| names.split_whitespace());
            let lower = Vec::from_iter(known.clone().map(str::to_lowercase));
            let meant = near_miss(field, &Vec::from_iter(lower.iter().map(String::as_str)))
                .and_then(|meant| known.clone().find(|one| one.eq_ignore_ascii_case(meant)));
            return refuse(
                field,
                meant.map_or("the kubelet has no such field".into(), |meant| {
                    format!("the kubelet has no such field; did you mean {meant}?")
                }),
            );
        }
    }
    let words = match value {
        Value::Object(map) => Vec::from_iter(map.keys().map(String::as_str)),
        Value::Array(items) => {
            Vec::from_iter(items.iter().map(|item| item.as_str().unwrap_or("?")))
        }
        other => Vec::from_iter(other.as_str()),
    };
    if let Some((_, choices)) = fields::CHOICES.iter().find(|(name, _)| *name == field)
        && let Some(word) = words.iter().find(|word| !lists(choices, word))
    {
        return refuse(
            field,
            format!(
                "{word:?} is not one of {}",
                Vec::from_iter(choices.split_whitespace()).join(", ")
            ),
        );
    }
    check_value(field, value, &words)
}

fn check_value(field: &str, value: &Value, words: &[&str]) -> Checked {
    let all_values = |test: fn(&str) -> bool| {
        value.as_object().into_iter().flatten().all(|(_, one)| one.as_str().is_some_and(test))
    };
    let is_within = |least: i64, most: i64| {
        value.as_i64().is_some_and(|number| (least..=most).contains(&number))
    };
    let is_amount = |text: &str| match text.strip_suffix('%') {
        Some(number) => number.parse::<f64>().is_ok_and(|number| (0.0..=100.0).contains(&number)),
        None => Quantity::parse(text).is_ok(),
    };
    let (holds, problem) = match field {
        "kubeReserved" | "systemReserved" => (
            all_values(|text| Quantity::parse(text).is_ok()),
            "each value must be a quantity such as 500Mi",
        ),
        "evictionHard" | "evictionSoft"
            if !all_values(|text| Quantity::parse(text) != Quantity::parse("0")) =>
        {
            (false, "a threshold must be above 0; only \"0%\" turns one off")
        }
        "evictionHard" | "evictionSoft" | "evictionMinimumReclaim" => {
            (all_values(is_amount), "each value must be a quantity or a percentage")
        }
        "evictionSoftGracePeriod" => {
            (all_values(|text| duration::parse(text).is_ok()), "each value must be a duration")
        }
        "cpuManagerPolicyOptions" => (
            all_values(|text| ["true", "false"].contains(&text)),
            "each value must be \"true\" or \"false\"",
        ),
        "containerLogMaxSize" => (bytes(value).is_some(), "it must be a quantity such as 10Mi"),
        "containerLogMaxFiles" => (is_within(2, i64::MAX), "it must be at least 2"),
        "containerLogMaxWorkers" | "maxParallelImagePulls" => {
            (is_within(1, i64::MAX), "it must be at least 1")
        }
        "imageGCHighThresholdPercent" | "imageGCLowThresholdPercent" => {
            (is_within(0, 100), "it must be from 0 to 100")
        }
        "oomScoreAdj" => (is_within(-1000, 1000), "it must be from -1000 to 1000"),
        "readOnlyPort" => (is_within(0, 65535), "it must be a port"),
        "nodeStatusMaxImages" | "podPidsLimit" => {
            (is_within(-1, i64::MAX), "it must be at least -1")
        }
        "failSwapOn" | "failCgroupV1" => (
            *value == false,
            "true can keep the kubelet from starting; set it where the kubelet is installed",
        ),
        "nodeLeaseDurationSeconds" => (
            false,
            "it must change along with the control plane; use the NodeConfig's workerLatencyProfile",
        ),
        "reservedSystemCPUs" => (
            words.iter().all(|text| {
                text.chars().all(|c| c.is_ascii_digit() || ",-".contains(c))
                    && CpuList::parse(text).is_ok()
            }),
            "it must be a list of CPUs such as 0-1,32-33",
        ),
        "reservedMemory" => (
            reserved_memory(value).is_some(),
            "each item needs its own numaNode, and limits with quantities above 0",
        ),
        "cpuCFSQuotaPeriod" => (
            length(value) == Some(Duration::from_millis(100)),
            "any but 100ms needs a feature gate; set both where the kubelet is installed",
        ),
        "containerLogMonitorInterval" => {
            (length(value) >= Some(Duration::from_secs(3)), "it must be at least 3s")
        }
        "shutdownGracePeriod" | "shutdownGracePeriodCriticalPods" => (
            length(value).is_some_and(|time| time.is_zero() || time.as_secs() > 0),
            "it must be 0s, or at least 1s",
        ),
        "enforceNodeAllocatable" => {
            (words.len() < 2 || !words.contains(&"none"), "none must stand alone")
        }
        "podLogsDir" => (
            words.iter().all(|path| {
                path.is_ascii()
                    && path.strip_prefix('/').is_some_and(|rest| {
                        rest.split('/').all(|part| !["", ".", ".."].contains(&part))
                    })
            }),
            "it must be an absolute path in ASCII, with no . or .. and no slash at its end",
        ),
        "qosReserved" => (
            all_values(|text| {
                text.strip_suffix('%')
                    .and_then(|number| number.parse::<u8>().ok())
                    .is_some_and(|number| number <= 100)
            }),
            "each value must be a percentage",
        ),
        "registerWithTaints" | "shutdownGracePeriodByPodPriority" => (
            value.as_array().into_iter().flatten().all(Value::is_object),
            "each item must be a map",
        ),
        "allowedUnsafeSysctls" => (
            words.iter().all(|name| {
                ["net.", "net/", "kernel.shm", "kernel.msg", "kernel.sem", "fs.mqueue."]
                    .iter()
                    .any(|start| name.starts_with(start))
            }),
            "each must be a sysctl that a pod has for itself, such as net.core.somaxconn",
        ),
        _ => (true, ""),
    };
    if holds { Ok(()) } else { refuse(field, problem) }
}

/// In bytes, by NUMA node and kind of memory.
fn reserved_memory(value: &Value) -> Option<BTreeMap<(u64, &str), u64>> {
    let mut all = BTreeMap::new();
    for item in value.as_array().into_iter().flatten() {
        for (kind, amount) in item["limits"].as_object()? {
            let is_new = all
                .insert(
                    (item["numaNode"].as_u64()?, &**kind),
                    bytes(amount).filter(|bytes| *bytes > 0)?,
                )
                .is_none();
            is_new.then_some(())?;
        }
    }
    Some(all)
}

/// The rules between fields that hold whatever else a host's own configuration has.
pub fn check_part(config: &Value) -> Checked {
    const PAIRS: [[&str; 2]; 6] = [
        ["shutdownGracePeriod", "shutdownGracePeriodCriticalPods"],
        ["imageGCLowThresholdPercent", "imageGCHighThresholdPercent"],
        ["imageMinimumGCAge", "imageMaximumGCAge"],
        ["enableSystemLogQuery", "enableSystemLogHandler"],
        ["reservedSystemCPUs", "systemReservedCgroup"],
        ["reservedSystemCPUs", "kubeReservedCgroup"],
    ];
    let given = PAIRS.iter().filter(|pair| pair.iter().all(|field| !config[field].is_null()));
    given
        .map(|pair| Value::from_iter(pair.map(|field| (field, config[field].clone()))))
        .try_for_each(|pair| check_whole(&pair))
}

/// The rules between fields, for a kubelet's whole configuration.
pub fn check_whole(config: &Value) -> Checked {
    let is_set = |field: &str| !is_default(&config[field]);
    let reserves_cpu = ["kubeReserved", "systemReserved"].iter().any(|field| {
        config[field]["cpu"]
            .as_str()
            .is_some_and(|cpu| Quantity::parse(cpu) != Quantity::parse("0"))
    });
    if config["cpuManagerPolicy"] == "static" && !is_set("reservedSystemCPUs") && !reserves_cpu {
        return refuse(
            "cpuManagerPolicy",
            "static needs reservedSystemCPUs, or cpu in systemReserved or kubeReserved",
        );
    }
    if config["cpuManagerPolicy"] != "static" && is_set("cpuManagerPolicyOptions") {
        return refuse("cpuManagerPolicyOptions", "it needs cpuManagerPolicy: static");
    }
    for (field, enforced) in
        [("systemReservedCgroup", "system-reserved"), ("kubeReservedCgroup", "kube-reserved")]
    {
        if is_set(field) && is_set("reservedSystemCPUs") {
            return refuse("reservedSystemCPUs", format!("it cannot stand beside {field}"));
        }
        let all = config["enforceNodeAllocatable"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(Value::as_str);
        match Vec::from_iter(all.filter(|one| one.starts_with(enforced)))[..] {
            [one, ..] if !is_set(field) => {
                return refuse("enforceNodeAllocatable", format!("{one} needs {field}"));
            }
            [first, second, ..] => {
                return refuse(
                    "enforceNodeAllocatable",
                    format!("{first} cannot stand beside {second}"),
                );
            }
            _ => {}
        }
    }
    if is_set("systemCgroups") && !is_set("cgroupRoot") {
        return refuse(
            "systemCgroups",
            "it needs cgroupRoot; set that where the kubelet is installed",
        );
    }
    if is_set("enableSystemLogQuery") && config["enableSystemLogHandler"] == false {
        return refuse("enableSystemLogQuery", "it needs enableSystemLogHandler");
    }
    let kinds = reserved_memory(&config["reservedMemory"]).unwrap_or_default().into_keys();
    if let Some((_, kind)) = kinds
        .into_iter()
        .find(|(_, kind)| *kind != "memory" && config["memoryManagerPolicy"] == "Static")
    {
        return refuse(
            "reservedMemory",
            format!("it can reserve only memory, since kubeReserved cannot match {kind}"),
        );
    }
    let percent = |field: &str, default| config[field].as_i64().unwrap_or(default);
    if percent("imageGCLowThresholdPercent", 80) >= percent("imageGCHighThresholdPercent", 85) {
        return refuse(
            "imageGCLowThresholdPercent",
            "it must be below imageGCHighThresholdPercent; they are 80 and 85 by default",
        );
    }
    if let Some(signal) = config["evictionSoft"]
        .as_object()
        .into_iter()
        .flatten()
        .map(|(signal, _)| signal)
        .find(|signal| config["evictionSoftGracePeriod"][signal].is_null())
    {
        return refuse("evictionSoft", format!("{signal} needs an evictionSoftGracePeriod"));
    }
    if length(&config["shutdownGracePeriodCriticalPods"]).unwrap_or_default()
        > length(&config["shutdownGracePeriod"]).unwrap_or_default()
    {
        return refuse("shutdownGracePeriodCriticalPods", "it must be at most shutdownGracePeriod");
    }
    if is_set("imageMaximumGCAge")
        && length(&config["imageMaximumGCAge"])
            <= length(&config["imageMinimumGCAge"]).or(Some(Duration::from_secs(120)))
    {
        return refuse(
            "imageMaximumGCAge",
            "it must be above imageMinimumGCAge, which is 2m by default",
        );
    }
    if is_set("shutdownGracePeriod") && is_set("shutdownGracePeriodByPodPriority") {
        return refuse(
            "shutdownGracePeriodByPodPriority",
            "it cannot stand beside shutdownGracePeriod",
        );
    }
    if config["serializeImagePulls"] == true && config["maxParallelImagePulls"].as_i64() > Some(1) {
        return refuse("maxParallelImagePulls", "it needs serializeImagePulls: false");
    }
    let reserved: u64 = reserved_memory(&config["reservedMemory"])
        .into_iter()
        .flatten()
        .filter(|((_, kind), _)| *kind == "memory")
        .map(|(_, bytes)| bytes)
        .sum();
    match memory_to_reserve(config).filter(|_| config["memoryManagerPolicy"] == "Static") {
        Some(needed) if needed != reserved => refuse(
            "reservedMemory",
            format!(
                "under the policy Static it must add up to {}, the memory of kubeReserved, systemReserved and evictionHard, and not {}",
                amount(needed),
                amount(reserved)
            ),
        ),
        None if reserved == 0 && config["memoryManagerPolicy"] == "Static" => refuse(
            "reservedMemory",
            "the policy Static needs it; give evictionHard's memory.available as a quantity, or set it yourself",
        ),
        _ => Ok(()),
    }
}

/// In bytes. `None` if the threshold for eviction is a percentage.
pub fn memory_to_reserve(config: &Value) -> Option<u64> {
    let threshold = match &config["evictionHard"] {
        Value::Null => 100 << 20,
        given if given["memory.available"].is_null() => {
            if config["mergeDefaultEvictionSettings"] == true { 100 << 20 } else { 0 }
        }
        given => bytes(&given["memory.available"])?,
    };
    Some(
        ["kubeReserved", "systemReserved"]
            .iter()
            .filter_map(|field| bytes(&config[field]["memory"]))
            .fold(threshold, u64::saturating_add),
    )
}

pub fn amount(bytes: u64) -> String {
    if bytes.is_multiple_of(1 << 20) { format!("{}Mi", bytes >> 20) } else { bytes.to_string() }
}

fn is_default(value: &Value) -> bool {
    match value {
        Value::String(text) => ["", "none", "None", "container", "0s"].contains(&&**text),
        Value::Array(items) => items.is_empty(),
        Value::Object(map) => map.is_empty(),
        other => other.is_null() || *other == 0 || *other == false,
    }
}

/// Whether a field, or a path below it, bears on where pods' CPUs and memory are.
pub fn is_placement(path: &str) -> bool {
    let field = path.split('/').next().unwrap_or_default();
    PLACEMENT.contains(&field) || ["kubeReserved/cpu", "systemReserved/cpu"].contains(&path)
}

/// Whether the kubelet places CPUs or memory otherwise after this change.
pub fn needs_drain(before: &Value, after: &Value) -> bool {
    let differs = |field: &str| {
        before[field] != after[field] && !(is_default(&before[field]) && is_default(&after[field]))
    };
    let reserves_other_cpus = ["kubeReserved", "systemReserved"]
        .iter()
        .any(|field| before[field]["cpu"] != after[field]["cpu"]);
    PLACEMENT.into_iter().any(differs)
        || after["cpuManagerPolicy"] == "static" && reserves_other_cpus
}

/// Whether a kubelet that shows `found` has taken up `written`. It leaves out zeroes, and spells amounts its own way.
pub fn shows(found: &Value, written: &Value) -> bool {
    match (found, written) {
        (Value::Object(found), Value::Object(written)) => {
            written.iter().all(|(key, one)| shows(found.get(key).unwrap_or(&Value::Null), one))
        }
        (Value::Array(found), Value::Array(written)) => {
            found.len() == written.len() && found.iter().zip(written).all(|(a, b)| shows(a, b))
        }
        (Value::Null, _) => is_default(written),
        _ => {
            found == written
                || length(written).is_some() && length(written) == length(found)
                || bytes(written).is_some() && bytes(written) == bytes(found)
        }
    }
}

/// As a later drop-in does: maps are merged, and all else is replaced.
pub fn overlay(base: &mut Value, later: &Value) {
    match (base.as_object_mut(), later.as_object()) {
        (Some(base), Some(later)) => later
            .iter()
            .for_each(|(key, value)| overlay(base.entry(key).or_insert(Value::Null), value)),
        _ => *base = later.clone(),
    }
}
