//! The fields of a NodeResourceTopology. Every list is sorted, so an unchanged node gives the same object.

use std::collections::{BTreeMap, HashSet};

use serde_json::{Value, json};
use xxhash_rust::xxh64::xxh64;

use super::hardware::Hardware;
use super::kubelet::{Allocatable, Pod, Topology};

pub struct Scan<'a> {
    pub hardware: &'a Hardware,
    pub allocatable: &'a Allocatable,
    pub pods: &'a [Pod],
    pub kubelet_config: &'a Value,
    /// Only these pods count against what is available. `*` is every namespace.
    pub namespace: &'a str,
    pub excluded: &'a [&'a String],
    pub has_fingerprint: bool,
}

#[derive(Default)]
struct Amounts {
    capacity: u64,
    allocatable: u64,
    available: u64,
}

fn zones_of(topology: &Option<Topology>) -> impl Iterator<Item = i64> {
    topology.iter().flat_map(|all| &all.nodes).map(|node| node.id)
}

/// By zone and resource.
fn amounts<'a>(scan: &Scan<'a>) -> BTreeMap<(i64, &'a str), Amounts> {
    let pods = scan.pods.iter().filter(|pod| ["*", "", &pod.namespace].contains(&scan.namespace));
    let containers = Vec::from_iter(pods.flat_map(|pod| &pod.containers));
    let taken_cpus: HashSet<_> = containers.iter().flat_map(|one| &one.cpus).collect();
    let taken_devices: HashSet<_> = containers
        .iter()
        .flat_map(|one| &one.devices)
        .flat_map(|one| one.ids.iter().map(|id| (&one.resource, id)))
        .collect();
    let mut all = BTreeMap::<_, Amounts>::new();
    for (number, zone) in &scan.hardware.zones {
        let own = || {
            scan.allocatable
                .cpus
                .iter()
                .filter(|cpu| u32::try_from(**cpu).is_ok_and(|cpu| zone.cpus.0.contains(&cpu)))
        };
        let available = own().filter(|cpu| !taken_cpus.contains(cpu)).count() as u64;
        all.insert(
            (*number, "cpu"),
            Amounts {
                capacity: zone.cpus.0.len() as u64,
                allocatable: own().count() as u64,
                available,
            },
        );
    }
    for devices in &scan.allocatable.devices {
        for (zone, id) in zones_of(&devices.topology)
            .flat_map(|zone| devices.ids.iter().map(move |id| (zone, id)))
        {
            let amounts = all.entry((zone, &devices.resource)).or_default();
            (amounts.capacity, amounts.allocatable) =
                (amounts.capacity + 1, amounts.allocatable + 1);
            amounts.available += u64::from(!taken_devices.contains(&(&devices.resource, id)));
        }
    }
    for block in &scan.allocatable.memory {
        for zone in zones_of(&block.topology) {
            let amounts = all.entry((zone, &block.resource)).or_default();
            (amounts.allocatable, amounts.available) =
                (amounts.allocatable + block.bytes, amounts.available + block.bytes);
            let total =
                scan.hardware.zones.get(&zone).and_then(|zone| zone.memory.get(&block.resource));
            amounts.capacity = total.copied().unwrap_or(amounts.allocatable);
        }
    }
    // A block that spans zones empties them in order.
    for block in containers.iter().flat_map(|one| &one.memory) {
        let mut left = block.bytes;
        for zone in zones_of(&block.topology) {
            let Some(Amounts { available, .. }) = all.get_mut(&(zone, &*block.resource)) else {
                continue;
            };
            (*available, left) = (available.saturating_sub(left), left.saturating_sub(*available));
        }
    }
    all
}

/// It lets the scheduler tell whether the object reflects the pods that it has placed.
fn fingerprint(pods: &[Pod]) -> String {
    let mut hashes = Vec::from_iter(
        pods.iter().map(|pod| xxh64(pod.name.as_bytes(), xxh64(pod.namespace.as_bytes(), 0))),
    );
    hashes.sort_unstable();
    format!(
        "pfp0v001{:016x}",
        xxh64(&Vec::from_iter(hashes.into_iter().flat_map(u64::to_le_bytes)), 0)
    )
}

pub fn describe(scan: &Scan) -> Value {
    let (amounts, zones) = (amounts(scan), &scan.hardware.zones);
    let zones = zones.iter().map(|(number, zone)| {
        let costs = zones.keys().zip(&zone.distances).map(|(other, cost)| json!({"name": format!("node-{other}"), "value": cost}));
        let own = amounts.iter().filter(|((zone, name), _)| zone == number && scan.excluded.iter().all(|one| one != name));
        let resources = own.map(|((_, name), Amounts { capacity, allocatable, available })| {
            json!({"name": name, "capacity": capacity.to_string(), "allocatable": allocatable.to_string(), "available": available.to_string()})
        });
        json!({"name": format!("node-{number}"), "type": "Node", "costs": Value::from_iter(costs), "resources": Value::from_iter(resources)})
    });
    let setting = |field, default| {
        scan.kubelet_config[field].as_str().filter(|text| !text.is_empty()).unwrap_or(default)
    };
    let (policy, scope) =
        (setting("topologyManagerPolicy", "none"), setting("topologyManagerScope", "container"));
    let level = if scope == "pod" { "PodLevel" } else { "ContainerLevel" };
    let older_name = match policy {
        "single-numa-node" => format!("SingleNUMANode{level}"),
        "restricted" => format!("Restricted{level}"),
        "best-effort" => format!("BestEffort{level}"),
        _ => "None".into(),
    };
    let mut attributes =
        vec![("topologyManagerPolicy", policy.into()), ("topologyManagerScope", scope.into())];
    attributes.extend(
        (scan.has_fingerprint && !scan.pods.is_empty())
            .then(|| ("nodeTopologyPodsFingerprint", fingerprint(scan.pods))),
    );
    attributes.extend(scan.hardware.core_types.iter().cloned());
    let attributes =
        attributes.into_iter().map(|(name, value)| json!({"name": name, "value": value}));
    json!({"zones": Value::from_iter(zones), "attributes": Value::from_iter(attributes), "topologyPolicies": [older_name]})
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fingerprint_is_the_schedulers_whatever_the_order() {
        let of = |names: &[(&str, &str)]| {
            fingerprint(&Vec::from_iter(names.iter().map(|(namespace, name)| Pod {
                name: name.to_string(),
                namespace: namespace.to_string(),
                containers: Vec::new(),
            })))
        };
        assert_eq!(of(&[("default", "web")]), "pfp0v001e2494ad8715b4de9");
        assert_eq!(
            of(&[("ran", "du-0"), ("default", "web"), ("kube-system", "dns")]),
            "pfp0v00197807a525d817367"
        );
    }
}
