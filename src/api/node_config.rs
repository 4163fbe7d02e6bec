use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube_derive::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Cluster-wide node settings. A field that is left out changes nothing.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[kube(
    group = "nodesmith.io",
    version = "v1alpha1",
    kind = "NodeConfig",
    status = "NodeConfigStatus",
    doc = "Cluster-wide node settings. There is one, named `cluster`.",
    validation = Rule::new("self.metadata.name == 'cluster'").message("the NodeConfig must be named cluster"),
    printcolumn(name = "Latency", type_ = "string", json_path = ".spec.workerLatencyProfile"),
    printcolumn(name = "Cgroups", type_ = "string", json_path = ".spec.cgroupMode"),
    printcolumn(name = "Stage", type_ = "string", json_path = ".status.stage"),
    printcolumn(name = "Pending", type_ = "integer", json_path = ".status.nodesPending"),
    printcolumn(name = "Applied", type_ = "string", json_path = ".status.conditions[?(@.type=='Applied')].status"),
    printcolumn(name = "Degraded", type_ = "string", json_path = ".status.conditions[?(@.type=='Degraded')].status"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
pub struct NodeConfigSpec {
    /// How often workers report, and how long the control plane waits for a silent one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub worker_latency_profile: Option<WorkerLatencyProfile>,
    /// The five figures of the profile `Custom`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub latency: Option<LatencySettings>,
    /// The cgroup version that every pool boots with. Changing it reboots nodes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cgroup_mode: Option<CgroupMode>,
    /// Turns the kubelet's alpha feature gate `EventedPLEG` on or off.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub evented_pleg: Option<EventedPleg>,
    /// Liveness and startup probes of kube-controller-manager and kube-scheduler.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub control_plane_probes: Option<ControlPlaneProbes>,
}

/// The worker latency profiles, from the quickest to the most patient. `Custom` takes its figures from `latency`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[expect(missing_docs, reason = "`status.settings` shows what each means")]
pub enum WorkerLatencyProfile {
    Default,
    MediumUpdateAverageReaction,
    LowUpdateSlowReaction,
    Custom,
}

/// A cgroup version. The empty string is the same as none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs, reason = "the names are the documentation")]
pub enum CgroupMode {
    V1,
    V2,
    #[serde(rename = "")]
    Unset,
}

/// The state of the `EventedPLEG` gate. The empty string is the same as none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[expect(missing_docs, reason = "the names are the documentation")]
pub enum EventedPleg {
    Enabled,
    Disabled,
    #[serde(rename = "")]
    Unset,
}

/// Probe timing. A given value is exact.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ControlPlaneProbes {
    /// Seconds before the first probe. Left out, the host's value is raised to at least 30.
    #[schemars(range(min = 0))]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub initial_delay_seconds: Option<i32>,
    /// Seconds before a probe fails. Left out, the host's value is raised to at least 5.
    #[schemars(range(min = 1))]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timeout_seconds: Option<i32>,
}

/// How far the settings have come.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NodeConfigStatus {
    /// The generation that this status describes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// `Applied` is true once every setting is observed in effect, `Progressing` while nodes are
    /// changing, and `Degraded` while something is refused or has failed. `Ready`, `Reconciling` and `Stalled` are for GitOps tools.
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
    /// What the chosen latency profile means.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub settings: Option<LatencySettings>,
    /// How long a silent node keeps a new pod under that profile: the grace period and the toleration.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub silent_node_keeps_pods_for: Option<String>,
    /// The same, with the time that Kubernetes' own periodic checks can add.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub silent_node_loses_pods_within: Option<String>,
    /// What is changing now.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stage: Option<Stage>,
    /// Nodes on which everything that is asked of them has been observed in effect.
    #[serde(default)]
    pub nodes_done: i32,
    /// Nodes that have yet to change.
    #[serde(default)]
    pub nodes_pending: i32,
}

/// The part of the cluster that a NodeConfig's rollout has come to.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[expect(missing_docs, reason = "the names are the documentation")]
pub enum Stage {
    ControlPlane,
    Kubelets,
    Reboots,
    OpenShift,
    Waiting,
    Done,
}

/// The values behind a worker latency profile.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LatencySettings {
    /// How often a worker's kubelet computes its status.
    pub node_status_update_frequency: String,
    /// The duration of a worker's Lease. The kubelet renews it, as its heartbeat, four times as often.
    pub node_lease_duration_seconds: i32,
    /// How long the controller manager waits for a heartbeat before it marks a node unreachable.
    pub node_monitor_grace_period: String,
    /// How long a new pod stays on a node that is not ready.
    pub not_ready_toleration_seconds: i32,
    /// How long a new pod stays on a node that is unreachable.
    pub unreachable_toleration_seconds: i32,
}
