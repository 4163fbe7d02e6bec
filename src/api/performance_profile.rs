use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube_derive::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Which CPUs and huge pages a pool keeps for its workloads.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
#[kube(
    group = "nodesmith.io",
    version = "v1alpha1",
    kind = "PerformanceProfile",
    status = "PerformanceProfileStatus",
    doc = "CPU isolation, huge pages and kubelet settings for one pool, with the spec of OpenShift's v2. Whoever may write one is root on its nodes.",
    printcolumn(
        name = "Available",
        type_ = "string",
        json_path = ".status.conditions[?(@.type=='Available')].status"
    ),
    printcolumn(
        name = "Degraded",
        type_ = "string",
        json_path = ".status.conditions[?(@.type=='Degraded')].status"
    ),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
pub struct PerformanceProfileSpec {
    /// One label, which the pool's nodes have.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub node_selector: BTreeMap<String, String>,
    /// One label that the pool's `machineConfigSelector` takes. Left out, it is the role after the `/` of `nodeSelector`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub machine_config_label: BTreeMap<String, String>,
    /// One label of the pool. Left out, the pool is the one that takes `machineConfigLabel`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub machine_config_pool_selector: BTreeMap<String, String>,
    /// How the CPUs are divided.
    pub cpu: CpuSets,
    /// Huge pages to reserve at boot.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hugepages: Option<HugePages>,
    /// How pods are aligned to NUMA nodes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub numa: Option<Numa>,
    /// Queues of network devices.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub net: Option<NetworkQueues>,
    /// The trade between latency and power.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workload_hints: Option<WorkloadHints>,
    /// The highest CPU frequencies.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hardware_tuning: Option<CpuFrequencies>,
    /// nodesmith installs no kernel, and says so in the status.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub real_time_kernel: Option<RealTimeKernel>,
    /// `4k` (the default), or `64k` on Arm. That takes another kernel, which nodesmith does not install.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kernel_page_size: Option<String>,
    /// Further kernel arguments, which come last.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub additional_kernel_args: Vec<String>,
    /// Whether interrupts are moved off the isolated CPUs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub globally_disable_irq_load_balancing: Option<bool>,
}

/// Lists of CPUs such as `0-1,32-33`. No two may overlap.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct CpuSets {
    /// For the system and the kubelet.
    pub reserved: String,
    /// In place of `reserved`: this many whole cores of each node, from each of its NUMA nodes in turn.
    #[schemars(range(min = 1))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reserved_cores: Option<i32>,
    /// For workloads. With `reservedCores`, it is `rest`.
    pub isolated: String,
    /// Taken offline at boot.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub offlined: Option<String>,
    /// Reserved too, under `workloadHints.mixedCpus`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shared: Option<String>,
    /// Whether the scheduler moves threads between isolated CPUs. The default is true.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub balance_isolated: Option<bool>,
}

/// Huge pages.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct HugePages {
    /// Such as `2M` or `1G`. It is required with `pages`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default_hugepages_size: Option<String>,
    /// Each size may come once for each NUMA node.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pages: Vec<HugePageCount>,
}

/// Huge pages of one size.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct HugePageCount {
    /// Such as `2M` or `1G`.
    pub size: String,
    /// How many.
    pub count: i32,
    /// The NUMA node. Left out, they are spread over all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node: Option<i32>,
}

/// NUMA alignment.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Numa {
    /// `best-effort` (the default), `none`, `restricted` or `single-numa-node`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub topology_policy: Option<String>,
}

/// Queues of network devices.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct NetworkQueues {
    /// Whether devices get as many queues as there are reserved CPUs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user_level_networking: Option<bool>,
    /// Which devices. Left out, all physical ones.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub devices: Vec<NetworkDevice>,
}

/// Selects network devices.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct NetworkDevice {
    /// It may hold `*`, and a leading `!` excludes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub interface_name: Option<String>,
    /// Such as `0x8086`.
    #[serde(rename = "vendorID", skip_serializing_if = "Option::is_none")]
    pub vendor_id: Option<String>,
    /// Such as `0x1592`. It needs `vendorID`.
    #[serde(rename = "deviceID", skip_serializing_if = "Option::is_none")]
    pub device_id: Option<String>,
}

/// The trade between latency and power.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct WorkloadHints {
    /// Stops the timer tick and watchdogs on isolated CPUs. The default is true.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub real_time: Option<bool>,
    /// Keeps CPUs out of deep sleep.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub high_power_consumption: Option<bool>,
    /// Leaves power settings to CRI-O's pod annotations.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub per_pod_power_management: Option<bool>,
    /// Lets pods under CRI-O use `cpu.shared` too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mixed_cpus: Option<bool>,
}

/// The highest frequencies, in kHz. Both are required.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct CpuFrequencies {
    /// Of isolated CPUs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub isolated_cpu_freq: Option<i64>,
    /// Of reserved CPUs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reserved_cpu_freq: Option<i64>,
}

/// The real-time kernel.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct RealTimeKernel {
    /// Whether the nodes are meant to run one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub enabled: Option<bool>,
}

/// What became of a PerformanceProfile.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct PerformanceProfileStatus {
    /// The generation that this status describes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// `Available` is true once all of it is in effect, `Progressing` while nodes change, and `Degraded` while it is refused or has failed. `Ready`, `Reconciling` and `Stalled` are for GitOps tools.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
    /// The NodeTuning that is made of it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tuned: Option<String>,
    /// What it asks for that takes CRI-O or another kernel.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}
