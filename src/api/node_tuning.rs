use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube_derive::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// TuneD profiles, and the rules that choose one for each node.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[kube(
    group = "nodesmith.io",
    version = "v1alpha1",
    kind = "NodeTuning",
    status = "NodeTuningStatus",
    doc = "Tuning profiles and where they apply, with the spec of OpenShift's Tuned. Whoever may write one is root on its nodes.",
    printcolumn(
        name = "Valid",
        type_ = "string",
        json_path = ".status.conditions[?(@.type=='Valid')].status"
    ),
    printcolumn(
        name = "Degraded",
        type_ = "string",
        json_path = ".status.conditions[?(@.type=='Degraded')].status"
    ),
    printcolumn(name = "Pool", type_ = "string", json_path = ".status.pools[0].name"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
pub struct NodeTuningSpec {
    /// `Managed` (the default) and `Force` act. `Unmanaged` leaves this object's MachineConfigs as
    /// they are. `Removed` withdraws them, as deleting the object would.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub management_state: Option<ManagementState>,
    /// Profiles. Any NodeTuning can include or recommend them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub profile: Vec<Profile>,
    /// Rules that choose a profile. Among those of all NodeTunings, the first that fits a node wins.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub recommend: Vec<Recommendation>,
    /// What happens when something else changes a sysctl or a file under `/sys` that one of these
    /// rules has set: `Report` (the default) fails the node, and `Reapply` sets it again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub on_drift: Option<OnDrift>,
}

/// What happens to a setting that something else has changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[expect(missing_docs, reason = "explained on the field")]
#[non_exhaustive]
pub enum OnDrift {
    Report,
    Reapply,
}

/// Whether the operator acts on a NodeTuning.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[expect(missing_docs, reason = "explained on the field")]
pub enum ManagementState {
    Managed,
    Unmanaged,
    Force,
    Removed,
}

/// A named profile.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Profile {
    /// The name by which it is recommended or included.
    #[schemars(length(min = 1))]
    pub name: String,
    /// The text, in TuneD's profile language.
    pub data: String,
}

/// A rule that chooses a profile. With neither `match` nor `machineConfigLabels` it fits every node.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Recommendation {
    /// The profile's name.
    #[schemars(length(min = 1))]
    pub profile: String,
    /// Lower numbers are tried first. Ties go by NodeTuning name, then by position.
    #[schemars(range(min = 0))]
    pub priority: i64,
    /// Fits a node when any item does. A node chosen this way gets no MachineConfig.
    #[serde(default, rename = "match", skip_serializing_if = "Vec::is_empty")]
    pub matches: Vec<LabelMatch>,
    /// Fits the nodes of the pool whose `machineConfigSelector` accepts these labels. The profile's
    /// kernel arguments become a MachineConfig with these labels.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub machine_config_labels: BTreeMap<String, String>,
    /// Options of the TuneD daemon, accepted so that a Tuned applies unchanged.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub operand: Option<Operand>,
}

/// A test of a label of a node, or of any pod on it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LabelMatch {
    /// The label's name.
    pub label: String,
    /// The value that it must have. Left out, any value fits.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
    /// Whose label it is: `node` (the default) or `pod`.
    #[serde(default, rename = "type", skip_serializing_if = "Option::is_none")]
    pub target: Option<MatchTarget>,
    /// Further items of this form, of which one must fit as well.
    // A CRD's schema cannot be recursive, so the operator checks these.
    #[serde(default, rename = "match", skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "nested_matches")]
    pub nested: Vec<serde_json::Value>,
}

fn nested_matches(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
    schemars::json_schema!({"type": "array", "items": super::free_form(generator)})
}

/// Whose labels a match looks at.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs, reason = "explained on the field")]
pub enum MatchTarget {
    Node,
    Pod,
}

/// Options of the TuneD daemon.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Operand {
    /// Has no effect.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub debug: Option<bool>,
    /// Has no effect.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verbosity: Option<i64>,
    /// Global TuneD settings.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tuned_config: Option<TunedConfig>,
}

/// Global TuneD settings.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TunedConfig {
    /// Whether the host's `sysctl.d` wins over the profile. Left out, it wins over stock values only.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reapply_sysctl: Option<bool>,
}

/// What became of a NodeTuning.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NodeTuningStatus {
    /// The generation that this status describes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// `Valid` is about the object's own text. `Degraded` is true while a pool that it bears on
    /// cannot be given its arguments, or while it fails on a node. `Ready`, `Reconciling` and `Stalled` are for GitOps tools.
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
    /// The pools whose profile this object chooses.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pools: Vec<PoolTuning>,
    /// Things that block nothing but may surprise, such as sections that are not carried out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

/// The tuning of one pool.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PoolTuning {
    /// The MachineConfigPool's name.
    pub name: String,
    /// The chosen profile.
    pub profile: String,
    /// The arguments in the MachineConfig. While the pool is held up, these are the last good ones.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub kernel_arguments: Vec<String>,
    /// The MachineConfig's name, if there is one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub machine_config: Option<String>,
    /// The number of nodes in the pool.
    pub node_count: i32,
}
