//! Which CPUs there are: `cpu.topology`, and `nodesmith.cpu` for tuning profiles.

use std::collections::{BTreeMap, BTreeSet};

use super::{Attributes, Found, Host, Processor};
use crate::nfd::{CORES_FEATURE, CPU_FEATURE};
use crate::syntax::cpu_list::CpuList;

const CPUS: &str = "/sys/devices/system/cpu";

pub fn discover(host: &Host, processor: &Processor, found: &mut Found) {
    let mut packages = BTreeMap::<String, Vec<u32>>::new();
    let mut cores = BTreeSet::new();
    let folder = if host.exists("/sys/bus/cpu/devices") { "/sys/bus/cpu/devices" } else { CPUS };
    for name in host.list(folder).into_iter().flatten() {
        let read = |file| host.read(&format!("{folder}/{name}/topology/{file}"));
        let Some(cpu) = name.strip_prefix("cpu").and_then(|number| number.parse().ok()) else {
            continue;
        };
        // An offline CPU has no topology.
        let Some(package) = read("physical_package_id") else { continue };
        packages.entry(package).or_default().push(cpu);
        cores.extend(read("thread_siblings_list").filter(|list| list.contains([',', '-'])));
    }
    let topology = [
        ("hardware_multithreading", (!cores.is_empty()).to_string()),
        ("socket_count", packages.len().to_string()),
    ];
    found.set_attributes("cpu.topology", topology.into_iter().filter(|_| !packages.is_empty()));

    let lists = [("siblings", Vec::from_iter(cores)), ("numa", numa_nodes(host))];
    let lists = Vec::from_iter(lists.into_iter().filter(|(_, all)| !all.is_empty()));
    if !lists.is_empty() {
        found.set_attributes(
            CORES_FEATURE,
            lists.into_iter().map(|(name, all)| (name, all.join(" "))),
        );
    }

    let mut facts = host.read_each(CPUS, &["online", "present"]);
    for (package, cpus) in packages {
        facts.insert(format!("package.{package}"), CpuList::from_iter(cpus).packed());
    }
    facts
        .insert("pmu_name".into(), host.read("/sys/devices/cpu/caps/pmu_name").unwrap_or_default());
    facts.extend(uncores(host));
    facts.insert("architecture".into(), processor.architecture.into());
    for (fact, field) in [
        ("vendor", "vendor_id"),
        ("model_name", "model name"),
        ("implementer", "CPU implementer"),
        ("part", "CPU part"),
    ] {
        facts.extend(processor.cpuinfo.get(field).map(|value| (fact.to_owned(), value.clone())));
    }
    found.set_attributes(CPU_FEATURE, facts);
}

/// The CPUs of each NUMA node that has some.
fn numa_nodes(host: &Host) -> Vec<String> {
    let folder = "/sys/devices/system/node";
    let names = host.list(folder).into_iter().flatten();
    let lists = names.filter_map(|name| host.read(&format!("{folder}/{name}/cpulist")));
    lists.filter(|list| !list.is_empty()).collect()
}

/// The uncore devices of each package. Newer kernels list them as `uncore*`, beside the old names.
fn uncores(host: &Host) -> Attributes {
    let folder = format!("{CPUS}/intel_uncore_frequency");
    let names = host.list(&folder).unwrap_or_default();
    let has_new_names = names.iter().any(|name| name.starts_with("uncore"));
    let mut uncores = Attributes::new();
    for name in names {
        let package = match has_new_names {
            true => host.read(&format!("{folder}/{name}/package_id")),
            false => name.split('_').nth(1).map(String::from),
        };
        if let Some(package) = package.and_then(|package| package.parse::<u32>().ok()) {
            let entry = uncores.entry(format!("uncore.{package}"));
            entry.and_modify(|list| *list += &format!(",{name}")).or_insert(name);
        }
    }
    uncores
}
