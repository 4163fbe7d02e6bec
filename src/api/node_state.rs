use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube_derive::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Assignment, Baseline, CgroupMode, ControlPlaneProbes, HostFiles, Reading};

/// What the operator wants of one host. A section that is left out changes nothing; one that holds
/// only its revision asks for the host's original values.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[kube(
    group = "nodesmith.io",
    version = "v1alpha1",
    kind = "NodeState",
    status = "NodeStateStatus",
    doc = "What the operator wants of the host of the Node with this name, and what was found there.",
    printcolumn(name = "Boot", type_ = "string", json_path = ".status.boot.state"),
    printcolumn(name = "Runtime", type_ = "string", json_path = ".status.runtime.state"),
    printcolumn(name = "Kubelet", type_ = "string", json_path = ".status.kubelet.state"),
    printcolumn(name = "ControlPlane", type_ = "string", json_path = ".status.controlPlane.state"),
    printcolumn(
        name = "Reboot",
        type_ = "string",
        json_path = ".status.reboot.state",
        priority = 1
    ),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
pub struct NodeStateSpec {
    /// Settings that take a reboot.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub boot: Option<BootSpec>,
    /// Kernel settings that apply at once.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub runtime: Option<Arc<RuntimeSpec>>,
    /// Settings that take a kubelet restart.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kubelet: Option<KubeletSpec>,
    /// Settings of the control plane's static pods.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub control_plane: Option<ControlPlaneSpec>,
    /// A reboot that a person or the host's package manager has asked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reboot: Option<super::RebootSpec>,
    /// Lets the host reboot or restart what one section needs. Without it, the host only reports.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub permit: Option<Permit>,
    /// Has the host undo a change of `boot`, `runtime` or `kubelet` by itself, unless that is confirmed in time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trial: Option<Trial>,
    /// The `trialID` of the last trial in which the node was seen healthy.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub confirmed_trial: Option<String>,
    /// The version of the Node's kubelet, while `kubelet` has fields that are checked against it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kubelet_version: Option<String>,
    /// Which revision of which pool the sections come from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub assignment: Option<Assignment>,
    /// How the node was before its last change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub baseline: Option<Baseline>,
}

/// Allows the applier to reboot its host or restart a component, for one revision of one section.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Permit {
    /// The section that may be applied.
    pub section: Section,
    /// Its revision.
    pub revision: String,
    /// When the permit was given.
    pub time: Time,
    /// The boot in which the host may begin.
    #[serde(default, rename = "bootID", skip_serializing_if = "Option::is_none")]
    pub boot_id: Option<String>,
    /// The most that the host may do. A drain has been made for `DrainAndRestart` and `DrainAndReboot`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub up_to: Option<Impact>,
    /// The host may not begin after this time, by the API server's clock.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub until: Option<Time>,
}

/// What a change costs its node, the cheapest first.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[expect(missing_docs, reason = "the names are the documentation")]
pub enum Impact {
    None,
    Restart,
    DrainAndRestart,
    DrainAndReboot,
}

/// A section of a NodeState.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[expect(missing_docs, reason = "explained on the spec's fields")]
pub enum Section {
    Boot,
    Runtime,
    Kubelet,
    ControlPlane,
    Reboot,
}

/// The kernel command line, and the files and units that come with the same reboot.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BootSpec {
    /// Identifies this content. The status repeats it once the host has acted on it.
    pub revision: String,
    /// Arguments to add to the host's own, in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub kernel_arguments: Vec<String>,
    /// An applier that does not know this format leaves the section alone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub format: Option<u32>,
    /// Where the files and units of the pool's MachineConfigs are stored.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub files: Option<FileSetRef>,
    /// The files and units themselves, in a section that was stored before there were SealedFileSets.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub host_files: Option<Arc<HostFiles>>,
    /// The MachineConfigPool that the arguments come from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pool: Option<String>,
    /// Of a section that was stored before there was `assignment`, which holds it now.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kept_during: Option<String>,
    /// The same.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub former_pool: Option<String>,
    /// Asks for new arguments to be booted once before they become the default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trial: Option<Trial>,
    /// The pool's `nodeDisruptionPolicy`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub disruption_policy: Option<Arc<super::NodeDisruptionPolicy>>,
    /// Of a section that was stored before there was `confirmedTrial`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub confirmed_boot: Option<String>,
}

/// Names a set of files, and lets one applier read it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct FileSetRef {
    /// The digest of the files.
    pub digest: String,
    /// The name of their SealedFileSet.
    pub name: String,
    /// The public key that the applier has asked with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sealed_for: Option<String>,
    /// The set's key, which only that applier can open.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sealed_key: Option<String>,
}

/// A change from which the host falls back by itself, unless it is confirmed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Trial {
    /// Whether a host that cannot boot an entry once refuses new arguments.
    pub required: bool,
    /// How long after its start the host falls back.
    pub timeout_seconds: i64,
    /// Set on the way back from a revision that has failed or is undone. It is confirmed once all of it
    /// is applied, however the node is.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub repair: bool,
}

/// Where a trial stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[expect(missing_docs, reason = "explained on the field")]
#[non_exhaustive]
pub enum TrialState {
    Planned,
    Running,
    FellBack,
}

/// Settings of the running host.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RuntimeSpec {
    /// Identifies this content. The status repeats it once the host has acted on it.
    pub revision: String,
    /// An applier that does not know this format leaves the section alone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub format: Option<u32>,
    /// The NodeTuning whose rule chose the profile.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node_tuning: Option<String>,
    /// Sysctls by dotted name, in the order that they are set.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sysctl: Vec<KernelSetting>,
    /// Files under `/sys` by path, in the order that they are set.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sysfs: Vec<KernelSetting>,
    /// Whether a value that something else has changed is set again.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub reapply: bool,
    /// The settings of a profile's other sections, and all stock values.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub settings: Vec<HostSetting>,
    /// Whether the host's `sysctl.d` wins over these sysctls. Left out, it wins over stock values only.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reapply_sysctl: Option<bool>,
    /// Makes a change wait for the host's next reboot.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deferred: Option<Deferred>,
}

/// Which changes of settings wait for a reboot.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Deferred {
    /// The profile's name.
    pub profile: String,
    /// Whether a change to another profile waits too, and not only an edit of this one.
    pub always: bool,
    /// The digest of the profile's own settings, where HostConfigs add others, which do not wait.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
}

/// One key of a profile's section.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct HostSetting {
    /// The kind of section, such as `cpu`.
    pub section: String,
    /// The key.
    pub key: String,
    /// Its value.
    pub value: String,
    /// Shell patterns for the devices that get it, where `!` excludes.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub devices: String,
    /// A pattern that those devices' udev properties must fit.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub devices_udev_regex: String,
    /// Whether it is from a stock profile, so that a host which lacks it passes over it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub stock: bool,
}

/// One kernel setting.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct KernelSetting {
    /// Its name or path.
    pub key: String,
    /// Its value.
    pub value: String,
}

/// Fields of the kubelet's configuration.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct KubeletSpec {
    /// Identifies this content. The status repeats it once the host has acted on it.
    pub revision: String,
    /// An applier that does not know this format leaves the section alone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub format: Option<u32>,
    /// How often the kubelet computes its status.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node_status_update_frequency: Option<String>,
    /// The duration of the node's Lease.
    #[schemars(range(min = 1))]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node_lease_duration_seconds: Option<i32>,
    /// The feature gate `EventedPLEG`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub evented_pleg: Option<bool>,
    /// Other fields, as the kubelet's file has them.
    #[schemars(schema_with = "super::free_form")]
    #[serde(default, skip_serializing_if = "serde_json::Map::is_empty")]
    pub config: serde_json::Map<String, serde_json::Value>,
}

/// Flags and probes of the control plane's static pods.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ControlPlaneSpec {
    /// Identifies this content. The status repeats it once the host has acted on it.
    pub revision: String,
    /// An applier that does not know this format leaves the section alone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub format: Option<u32>,
    /// The controller manager's `--node-monitor-grace-period`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node_monitor_grace_period: Option<String>,
    /// The API server's `--default-not-ready-toleration-seconds`.
    #[schemars(range(min = 0))]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub not_ready_toleration_seconds: Option<i32>,
    /// The API server's `--default-unreachable-toleration-seconds`.
    #[schemars(range(min = 0))]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unreachable_toleration_seconds: Option<i32>,
    /// Probes of the controller manager and the scheduler.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub probes: Option<ControlPlaneProbes>,
    /// For a node that kubeadm has set up with nodesmith's flags: what each flag would have been, or "" for none.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub original_flags: BTreeMap<String, String>,
}

/// What the host reports for each section.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NodeStateStatus {
    /// The status of `spec.boot`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub boot: Option<Acknowledgement>,
    /// The status of `spec.runtime`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub runtime: Option<Acknowledgement>,
    /// The status of `spec.kubelet`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kubelet: Option<Acknowledgement>,
    /// The status of `spec.controlPlane`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub control_plane: Option<Acknowledgement>,
    /// The status of `spec.reboot`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reboot: Option<Acknowledgement>,
}

/// What the host reports for one section.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
// The server would otherwise refuse the whole report of an applier whose release has one more field.
#[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
pub struct Acknowledgement {
    /// The revision that this status is about.
    pub revision: String,
    /// `Pending` waits for a permit. `Applied` means observed in effect. `Unsupported` means that this host cannot do it.
    pub state: SectionState,
    /// What went wrong, and how to fix it.
    #[serde(default, deserialize_with = "short_message", skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// The boot in which this was found.
    #[serde(default, rename = "bootID", skip_serializing_if = "Option::is_none")]
    pub boot_id: Option<String>,
    /// Of `boot`: the cgroup version that the host runs only because of nodesmith's arguments.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cgroup_mode: Option<CgroupMode>,
    /// When the host first found this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time: Option<Time>,
    /// The settings that do not read exactly as they are wanted; the others do. It is left out if none was read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub readings: Option<Vec<Reading>>,
    /// A trial is `Planned` for the next reboot, is `Running` unconfirmed, or `FellBack`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trial: Option<TrialState>,
    /// Names a trial that is `Running`, with all that it holds, in this boot.
    #[serde(default, rename = "trialID", skip_serializing_if = "Option::is_none")]
    pub trial_id: Option<String>,
    /// Of `kubelet`: the Lease's duration. Of `controlPlane`: the grace period.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timing: Option<Timing>,
    /// Whether the change is to be made on one node of the cluster at a time.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub one_at_a_time: bool,
    /// Of `boot`: what the change costs, if it is one of files that takes no reboot.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub impact: Option<Impact>,
    /// Whether the node must be drained before this restart.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub needs_drain: bool,
    /// Of `boot`: whether the kubelet's change must come before the reboot.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub after_kubelet: bool,
    /// Of `reboot`: whether the host has the file `whenFileExists`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_sentinel: bool,
    /// Of `boot`: set while the applier lacks the files, and asks for their key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub public_key: Option<String>,
}

/// A duration on a host before and after a section is applied. The safe order is computed from these.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Timing {
    /// What is in force.
    pub current_seconds: i64,
    /// What the section comes to on this host.
    pub wanted_seconds: i64,
}

/// How far a section has come on its host.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[expect(missing_docs, reason = "explained on the field")]
pub enum SectionState {
    Pending,
    Applying,
    Applied,
    Failed,
    Unsupported,
}

/// Other statuses repeat it, and a host may write any length.
fn short_message<'de, D: serde::Deserializer<'de>>(from: D) -> Result<String, D::Error> {
    Ok(crate::message::shorten(&String::deserialize(from)?, 32 * 1024))
}
