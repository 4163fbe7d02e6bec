//! What one version of the kubelet, with its feature gates, exits on, and what one machine cannot give.

use serde_json::Value;

use super::{Checked, amount, bytes, is_default, memory_to_reserve, refuse};
use crate::syntax::cpu_list::CpuList;
use crate::syntax::quantity::Quantity;
use crate::syntax::version;

/// The topology manager's own limit.
const MAX_NUMA_NODES: usize = 8;
const ALPHA_OPTIONS: &str = "CPUManagerPolicyAlphaOptions";

/// A field or an option, the minor version that brought it, its gate, and the one from which that is on.
const GATED: [(&str, u64, &str, u64); 15] = [
    ("memoryReservationPolicy", 36, "MemoryQoS", u64::MAX),
    ("tlsCurvePreferences", 36, "", 36),
    ("cpuManagerPolicyOptions/align-by-socket", 25, ALPHA_OPTIONS, u64::MAX),
    ("cpuManagerPolicyOptions/distribute-cpus-across-cores", 31, ALPHA_OPTIONS, u64::MAX),
    ("cpuManagerPolicyOptions/distribute-cpus-across-numa", 23, ALPHA_OPTIONS, 33),
    ("cpuManagerPolicyOptions/strict-cpu-reservation", 32, ALPHA_OPTIONS, 33),
    ("cpuManagerPolicyOptions/prefer-align-cpus-by-uncorecache", 32, ALPHA_OPTIONS, 34),
    (
        "topologyManagerPolicyOptions/max-allowable-numa-nodes",
        31,
        "TopologyManagerPolicyBetaOptions",
        31,
    ),
    ("crashLoopBackOff", 32, "KubeletCrashLoopBackOffMax", 35),
    ("imagePullCredentialsVerificationPolicy", 33, "KubeletEnsureSecretPulledImages", 35),
    ("preloadedImagesVerificationAllowlist", 33, "KubeletEnsureSecretPulledImages", 35),
    ("enableSystemLogQuery", 27, "NodeLogQuery", 36),
    ("shutdownGracePeriod", 20, "GracefulNodeShutdown", 21),
    ("shutdownGracePeriodCriticalPods", 20, "GracefulNodeShutdown", 21),
    ("shutdownGracePeriodByPodPriority", 23, "GracefulNodeShutdownBasedOnPodPriority", 24),
];

/// What is known of a node. What is not known refuses nothing.
#[derive(Default)]
pub struct Machine<'a> {
    /// Of its kubelet, such as `v1.34.3`.
    pub version: Option<&'a str>,
    pub online_cpus: Option<CpuList>,
    pub cpu_count: Option<u64>,
    pub memory_bytes: Option<u64>,
    pub numa_nodes: &'a [i64],
}

/// For a kubelet's whole configuration.
pub fn check_on(config: &Value, machine: &Machine) -> Checked {
    if let Some([_, minor, _]) = machine.version.and_then(version::release) {
        check_gates(config, minor)?;
    }
    check_placement(config, machine)?;
    check_reservations(config, machine)
}

fn check_gates(config: &Value, minor: u64) -> Checked {
    for (path, since, gate, on_from) in GATED {
        let (field, what) = path.split_once('/').unwrap_or((path, "it"));
        if config.pointer(&format!("/{path}")).is_none_or(is_default) {
            continue;
        }
        if minor < since {
            return refuse(
                field,
                format!("{what} needs Kubernetes 1.{since}, and this kubelet is 1.{minor}"),
            );
        }
        // An option that has left alpha no longer heeds that gate.
        let is_set = config["featureGates"][gate]
            .as_bool()
            .filter(|_| gate != ALPHA_OPTIONS || minor < on_from);
        if !is_set.unwrap_or(minor >= on_from) {
            return refuse(
                field,
                format!(
                    "in Kubernetes 1.{minor} {what} needs the feature gate {gate}; turn that on where the kubelet is installed"
                ),
            );
        }
    }
    Ok(())
}

fn check_placement(config: &Value, Machine { online_cpus, numa_nodes, .. }: &Machine) -> Checked {
    let reserved = config["reservedSystemCPUs"].as_str().and_then(|list| CpuList::parse(list).ok());
    let offline =
        reserved.zip(online_cpus.as_ref()).map(|(reserved, online)| reserved.without(online));
    if let Some(cpus) = offline.filter(|cpus| !cpus.0.is_empty()) {
        return refuse("reservedSystemCPUs", format!("{} is not online", cpus.packed()));
    }
    let mut named = config["reservedMemory"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(|one| one["numaNode"].as_i64());
    if let Some(node) = named.find(|node| !numa_nodes.is_empty() && !numa_nodes.contains(node)) {
        return refuse("reservedMemory", format!("there is no NUMA node {node}"));
    }
    let allowed = config["topologyManagerPolicyOptions"]["max-allowable-numa-nodes"].as_str();
    let (count, most) =
        (numa_nodes.len(), allowed.and_then(|text| text.parse().ok()).unwrap_or(MAX_NUMA_NODES));
    if count > most && !is_default(&config["topologyManagerPolicy"]) {
        let problem = format!(
            "the host has {count} NUMA nodes, and the kubelet takes {most}; raise max-allowable-numa-nodes in topologyManagerPolicyOptions"
        );
        return refuse("topologyManagerPolicy", problem);
    }
    Ok(())
}

fn check_reservations(config: &Value, machine: &Machine) -> Checked {
    let fields = ["kubeReserved", "systemReserved"];
    let thousandths =
        |field: &str| Some(Quantity::parse(config[field]["cpu"].as_str()?).ok()?.thousandths());
    let reserved: u128 = fields.into_iter().filter_map(thousandths).sum();
    let largest = |size: &dyn Fn(&str) -> Option<u128>| {
        fields.into_iter().max_by_key(|field| size(field)).unwrap_or_default()
    };
    // With a list of CPUs, the kubelet works the number out itself.
    if let Some(count) = machine.cpu_count.filter(|count| {
        reserved > u128::from(*count) * 1000 && is_default(&config["reservedSystemCPUs"])
    }) {
        let problem = format!(
            "it reserves {} CPUs in all, and the host has {count}",
            reserved as f64 / 1000.0
        );
        return refuse(largest(&thousandths), problem);
    }
    let own = |field: &str| bytes(&config[field]["memory"]);
    let reserved = memory_to_reserve(config)
        .unwrap_or(fields.into_iter().filter_map(own).fold(0, u64::saturating_add));
    match machine.memory_bytes.filter(|total| reserved > *total) {
        Some(total) => refuse(
            largest(&|field| own(field).map(u128::from)),
            format!(
                "with evictionHard it reserves {} of memory in all, and the host has {}Mi",
                amount(reserved),
                total >> 20
            ),
        ),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn what_a_version_or_a_machine_cannot_run_is_refused() {
        let option = |name: &str| json!({"cpuManagerPolicyOptions": {name: "true"}});
        let with_gate = json!({"cpuManagerPolicyOptions": {"align-by-socket": "true"}, "featureGates": {ALPHA_OPTIONS: true}});
        let many_nodes = json!({"topologyManagerPolicy": "restricted", "topologyManagerPolicyOptions": {"max-allowable-numa-nodes": "16"}});
        for (version, config, refusal) in [
            ("v1.36.0", option("align-by-socket"), Some("feature gate")),
            ("v1.36.0", with_gate, None),
            ("v1.36.0", json!({"tlsCurvePreferences": [29]}), None),
            ("v1.35.0", json!({"tlsCurvePreferences": [29]}), Some("needs Kubernetes 1.36")),
            ("v1.36.0", json!({"memoryReservationPolicy": "TieredReservation"}), Some("MemoryQoS")),
            ("v1.33.1+k3s1", option("prefer-align-cpus-by-uncorecache"), Some("feature gate")),
            ("v1.34.3", option("prefer-align-cpus-by-uncorecache"), None),
            ("v1.31.0", option("strict-cpu-reservation"), Some("needs Kubernetes 1.32")),
            (
                "v1.34.3",
                json!({"crashLoopBackOff": {"maxContainerRestartPeriod": "9s"}}),
                Some("feature gate"),
            ),
            ("v1.35.0", json!({"crashLoopBackOff": {"maxContainerRestartPeriod": "9s"}}), None),
            (
                "v1.34.3",
                json!({"kubeReserved": {"cpu": "500"}}),
                Some("kubeReserved: it reserves 500 CPUs"),
            ),
            ("v1.34.3", json!({"kubeReserved": {"cpu": "500m", "memory": "1Gi"}}), None),
            (
                "v1.34.3",
                json!({"systemReserved": {"memory": "30Gi"}}),
                Some("systemReserved: with evictionHard"),
            ),
            ("v1.34.3", json!({"topologyManagerPolicy": "best-effort"}), Some("9 NUMA nodes")),
            ("v1.34.3", many_nodes, None),
        ] {
            let numa_nodes = &Vec::from_iter(0..9);
            let machine = Machine {
                version: Some(version),
                cpu_count: Some(8),
                memory_bytes: Some(16 << 30),
                numa_nodes,
                ..Machine::default()
            };
            let found = check_on(&config, &machine).err().map(|refusal| refusal.to_string());
            assert!(
                found
                    .as_deref()
                    .zip(refusal)
                    .map_or(found.is_none() == refusal.is_none(), |(found, words)| found
                        .contains(words)),
                "{config}: {found:?}"
            );
        }
    }
}
