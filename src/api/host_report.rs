use kube_derive::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{CgroupMode, TrialState};

/// What one host runs and what its applier can change. Only the command line reads it.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
#[kube(
    group = "nodesmith.io",
    version = "v1alpha1",
    kind = "HostReport",
    doc = "What the host of the Node with this name runs and supports, written by its applier.",
    printcolumn(name = "Loader", type_ = "string", json_path = ".spec.bootLoader"),
    printcolumn(name = "Distribution", type_ = "string", json_path = ".spec.distribution"),
    printcolumn(name = "Arguments", type_ = "string", json_path = ".spec.managedArguments"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
pub struct HostReportSpec {
    /// The boot that this report describes.
    #[serde(rename = "bootID", skip_serializing_if = "String::is_empty")]
    pub boot_id: String,
    /// The running kernel's arguments that are not nodesmith's, without quotes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub original_arguments: Vec<String>,
    /// The running kernel's arguments that nodesmith added, without quotes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub managed_arguments: Vec<String>,
    /// The digest of the files and units that the host has booted with, if there are any.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub host_files: String,
    /// The cgroup version that the host runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cgroup_mode: Option<CgroupMode>,
    /// The cgroup version that the host boots into without nodesmith's arguments.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub original_cgroup_mode: Option<CgroupMode>,
    /// The host's memory, in bytes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory_bytes: Option<i64>,
    /// The boot loader that the applier has found.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub boot_loader: Option<String>,
    /// Set while a reboot is under way: the arguments that nodesmith has added for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rebooting_into: Option<Vec<String>>,
    /// The revision of `boot` that the last reboot was for, if it has not taken effect.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failed_revision: Option<String>,
    /// Set while a trial boot is `Running` unconfirmed, and after the host `FellBack` from one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trial: Option<TrialState>,
    /// Why the boot loader cannot safely boot an entry once.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub no_trial_boot: Option<String>,
    /// Set if other kernel arguments would leave an encrypted disk locked: which, and why.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sealed_disk: Option<String>,
    /// The pool that the last reboot was for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pool: Option<String>,
    /// The revision of each reboot in the last day that was for another pool than the one before.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub recent_moves: Vec<String>,
    /// The Kubernetes distribution whose files the applier looks for.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub distribution: String,
    /// The file in which the applier sets the kubelet's fields.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kubelet_file: Option<String>,
    /// What decides whether the kubelet starts with other settings.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kubelet: Option<KubeletFacts>,
    /// Why the applier cannot change a section of the NodeState here, by the section's name.
    #[serde(skip_serializing_if = "std::collections::BTreeMap::is_empty")]
    pub unsupported: std::collections::BTreeMap<String, String>,
    /// Why the host cannot be examined. The applier then changes nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
}

/// A host's own kubelet settings, and its hardware.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct KubeletFacts {
    /// The fields of its files without nodesmith's, but for those that reach the cluster.
    #[schemars(schema_with = "super::free_form")]
    pub own: serde_json::Map<String, serde_json::Value>,
    /// The fields that its flags and later drop-ins set, which win over nodesmith's.
    #[schemars(schema_with = "super::free_form")]
    pub overrides: serde_json::Map<String, serde_json::Value>,
    /// The CPUs that are online.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cpus: Option<String>,
    /// The numbers of its NUMA nodes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub numa_nodes: Vec<i64>,
}
