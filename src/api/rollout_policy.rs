use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, LabelSelector, Time};
use kube_derive::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Section;

/// When and how carefully the nodes of a pool are changed.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
#[kube(
    group = "nodesmith.io",
    version = "v1alpha1",
    kind = "RolloutPolicy",
    plural = "rolloutpolicies",
    status = "RolloutPolicyStatus",
    doc = "How the MachineConfigPool with this name is rolled out. The one named `default` serves pools without their own.",
    printcolumn(
        name = "Valid",
        type_ = "string",
        json_path = ".status.conditions[?(@.type=='Valid')].status"
    ),
    printcolumn(name = "NextWindow", type_ = "string", json_path = ".status.pools[0].nextWindow"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
pub struct RolloutPolicySpec {
    /// A drain or a restart starts only inside one of these. With none, it starts at any time.
    #[schemars(length(max = 100))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub windows: Vec<Window>,
    /// The nodes that get each change first. Left out, that is one node, with no soak.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub canary: Option<Canary>,
    /// How long each node stays healthy before the next may take its place, such as `2m`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub soak: Option<String>,
    /// What healthy means, besides Ready.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub health: Option<HealthCheck>,
    /// What a drain waits for, and for how long.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub drain: Option<DrainPolicy>,
    /// After a failure, `Stop` (the default) changes no further node. `Revert` also takes the changed
    /// nodes back to the stable revision, whole.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub on_failure: Option<OnFailure>,
    /// Whether new kernel arguments are first booted once, so that a host falls back by itself: `Auto`
    /// (the default) where that is safe, `Required` or `Never`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trial_boot: Option<TrialBoot>,
    /// What a change of a file or a unit takes in place of a reboot.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node_disruption_policy: Option<super::NodeDisruptionPolicy>,
    /// Limits on the nodes that are unavailable in each zone, rack or the like. Those of every pool count.
    #[schemars(length(max = 10))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub topology: Vec<TopologyLimit>,
    /// Any sample, or an error, holds the next node and the soak.
    #[schemars(length(max = 10))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub gates: Vec<RolloutGate>,
    /// Jobs that run in each node's turn.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hooks: Option<Hooks>,
    /// When hosts ask for a reboot, and how long one may take.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reboot: Option<RebootPolicy>,
    /// The webhook that is told when a rollout starts, stalls, fails or is done.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub notify: Option<Notify>,
}

/// A limit on the failure domains of one label.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct TopologyLimit {
    /// The label of Nodes. A node without it is a domain of its own.
    pub key: String,
    /// How many domains may have unavailable nodes.
    #[schemars(range(min = 1))]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_domains: Option<i32>,
    /// How many nodes of one domain may be unavailable.
    #[schemars(range(min = 1))]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_per_domain: Option<i32>,
}

/// Something beyond the node that must be quiet.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct RolloutGate {
    /// What statuses call it.
    pub name: String,
    /// Its query.
    pub prometheus: PrometheusQuery,
}

/// An instant query.
#[derive(
    Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct PrometheusQuery {
    /// The server, such as `http://prometheus.monitoring:9090`.
    pub url: String,
    /// PromQL that gives no sample while all is well.
    pub query: String,
    /// A Secret of the operator's namespace, with a bearer `token`, the server's `ca.crt`, or both.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret_name: Option<String>,
}

/// The names of suspended CronJobs in the operator's namespace. Their Jobs get the variable `NODE_NAME`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Hooks {
    /// The node is neither cordoned nor drained before this has succeeded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub before_drain: Option<String>,
    /// It runs once the node is healthy again. If it fails, the change has failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after_change: Option<String>,
    /// A Job that takes longer has failed. The default is `10m`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timeout: Option<String>,
}

/// A pool's reboots.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RebootPolicy {
    /// A host that gets this file is rebooted once. Debian and Ubuntu write `/var/run/reboot-required`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub when_file_exists: Option<String>,
    /// How long a node may take to come back. The default is the Helm value `operator.rebootTimeout`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timeout: Option<String>,
}

/// A webhook, such as Slack's or Mattermost's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Notify {
    /// A Secret of the operator's namespace, whose key `url` is sent JSON with `text`.
    pub secret_name: String,
}

/// Whether pods leave a node before its reboot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[expect(missing_docs, reason = "explained on the field")]
#[non_exhaustive]
pub enum DrainMode {
    Auto,
    Always,
    Never,
}

/// A time of the week.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Window {
    /// The days on which it starts, such as `Sat` or `Saturday`. With none, every day.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub days: Vec<String>,
    /// Such as `"22:00"`. The default is midnight.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub start: Option<String>,
    /// If it is not later than the start, it is on the next day. The default is midnight.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub end: Option<String>,
    /// Such as `Europe/Berlin`. The default is UTC.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time_zone: Option<String>,
}

/// The first nodes of a change.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Canary {
    /// The nodes that may go first. A change that reaches none of them is tried on another.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node_selector: Option<LabelSelector>,
    /// Whether the other nodes wait for `nodesmith rollout promote`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approval: Option<bool>,
    /// How many. The default is 1.
    #[schemars(range(min = 1))]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub nodes: Option<i32>,
    /// How long they stay healthy before the others follow, such as `30m`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub soak: Option<String>,
}

/// What a changed node must show.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct HealthCheck {
    /// Conditions of the Node.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub node_conditions: Vec<WantedCondition>,
    /// Pods with these labels are Ready again, if their workload had one Ready on the node before its turn.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pods: Option<LabelSelector>,
    /// Only pods in these namespaces count. With none, all do.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub namespaces: Vec<String>,
    /// A node that is unhealthy this long after its change has failed. The default is `15m`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timeout: Option<String>,
}

/// A condition of a healthy Node.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct WantedCondition {
    /// Its type.
    #[serde(rename = "type")]
    pub type_: String,
    /// `"True"` (the default) or `"False"`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub status: Option<String>,
}

/// What a drain waits for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct DrainPolicy {
    /// `Auto` (the default) drains any node but a cluster's only one. With `Never`, pods stay through a reboot. Or `Always`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mode: Option<DrainMode>,
    /// Pods with these labels are never evicted. Their node waits, cordoned, for them to end.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wait_for_pods: Option<LabelSelector>,
    /// After this long, such as `2h`, the node is uncordoned, and the others go first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timeout: Option<String>,
}

/// What follows a failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[expect(missing_docs, reason = "explained on the field")]
#[non_exhaustive]
pub enum OnFailure {
    Stop,
    Revert,
}

/// Whether new kernel arguments get a trial boot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[expect(missing_docs, reason = "explained on the field")]
#[non_exhaustive]
pub enum TrialBoot {
    Auto,
    Required,
    Never,
}

/// How far the rollouts under a policy have come.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RolloutPolicyStatus {
    /// The generation that this status describes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// `Valid`. `Ready`, `Reconciling` and `Stalled` say the same to GitOps tools.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
    /// The pools that it serves.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pools: Vec<PoolProgress>,
}

/// How far one pool has come. Its PoolRollout is the record; this only shows it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct PoolProgress {
    /// The pool.
    pub name: String,
    /// While no window is open: when the next one opens.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next_window: Option<Time>,
    /// The kernel arguments of its stable revision.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub good_kernel_arguments: Option<Vec<String>>,
    /// Of a status that was stored before pools had revisions: the sections that had passed their canaries.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub passed: Vec<String>,
    /// The healthy nodes that are waiting out `soak`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub soaks: Vec<SoakEnd>,
    /// The changes whose canaries are all healthy, and are waiting out `canary.soak`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub canary_soaks: Vec<SoakEnd>,
    /// The nodes that are being watched after a change, and are not healthy.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unhealthy: Vec<UnhealthyNode>,
    /// The failure that has stopped a change.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failures: Vec<RolloutFailure>,
}

/// When a soak ends.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct SoakEnd {
    /// The section of the NodeState that has changed.
    pub section: Section,
    /// The nodes that are being watched.
    pub nodes: Vec<String>,
    /// The end, provided that they stay healthy and the operator keeps running.
    pub until: Time,
}

/// A changed node that is not as healthy as the policy asks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct UnhealthyNode {
    /// The node.
    pub node: String,
    /// What is wrong with it.
    pub message: String,
    /// When the change fails, if the node is still not healthy.
    pub fails_at: Time,
}

/// A change that has failed on a node.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct RolloutFailure {
    /// The section of the NodeState.
    pub section: Section,
    /// The number of the pool's revision.
    pub revision: String,
    /// The node.
    pub node: String,
    /// What happened.
    pub message: String,
}
