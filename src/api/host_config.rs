use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, LabelSelectorRequirement};
use kube_derive::CustomResource;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::FileAction;

/// What some nodes should have.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
#[kube(
    group = "nodesmith.io",
    version = "v1alpha1",
    kind = "HostConfig",
    status = "HostConfigStatus",
    doc = "Settings for the hosts of the nodes that it selects. All that select a node add up, on top of its MachineConfigs and its profile.",
    printcolumn(
        name = "Ready",
        type_ = "string",
        json_path = ".status.conditions[?(@.type=='Ready')].status"
    ),
    printcolumn(
        name = "Reason",
        type_ = "string",
        json_path = ".status.conditions[?(@.type=='Ready')].reason"
    ),
    printcolumn(name = "Nodes", type_ = "integer", json_path = ".status.nodeCount"),
    printcolumn(name = "Updated", type_ = "integer", json_path = ".status.updatedNodeCount"),
    printcolumn(name = "Priority", type_ = "integer", json_path = ".spec.priority", priority = 1),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
pub struct HostConfigSpec {
    /// The nodes that get it. `{}` is every node.
    pub node_selector: HostSelector,
    /// Where two HostConfigs differ on one setting, the higher wins. At equal priority that is a conflict.
    #[serde(default, skip_serializing_if = "is_default")]
    pub priority: i32,
    /// Each replaces an argument of the same name from a MachineConfig or a profile.
    #[serde(default, skip_serializing_if = "is_default")]
    pub kernel_arguments: Vec<String>,
    /// Huge pages, reserved at boot.
    #[serde(default, skip_serializing_if = "is_default")]
    pub huge_pages: Vec<HugePageAmount>,
    /// By name, such as `vm.swappiness`.
    #[schemars(schema_with = "numbers_or_texts")]
    #[serde(default, skip_serializing_if = "is_default")]
    pub sysctls: BTreeMap<String, Value>,
    /// By path below `/sys`.
    #[schemars(schema_with = "numbers_or_texts")]
    #[serde(default, skip_serializing_if = "is_default")]
    pub sysfs: BTreeMap<String, Value>,
    /// Kernel modules.
    #[serde(default, skip_serializing_if = "is_default")]
    pub modules: KernelModules,
    /// Files to write.
    #[schemars(length(max = 1000))]
    #[serde(default, skip_serializing_if = "is_default")]
    pub files: Vec<ConfigFile>,
    /// Units of systemd. A change of one takes a reboot, unless the pool's `nodeDisruptionPolicy` names it.
    #[schemars(length(max = 1000))]
    #[serde(default, skip_serializing_if = "is_default")]
    pub units: Vec<ConfigUnit>,
    /// Fields of a KubeletConfiguration.
    #[schemars(schema_with = "super::free_form")]
    #[serde(default, skip_serializing_if = "is_default")]
    pub kubelet: Map<String, Value>,
}

/// A label selector.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(transform = refuse_other_fields)]
#[non_exhaustive]
pub struct HostSelector {
    /// Labels that a node must have.
    #[serde(default, skip_serializing_if = "is_default")]
    pub match_labels: BTreeMap<String, String>,
    /// Requirements that its labels must meet.
    #[serde(default, skip_serializing_if = "is_default")]
    pub match_expressions: Vec<LabelSelectorRequirement>,
}

/// Huge pages of one size.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct HugePageAmount {
    /// Such as `2Mi` or `1Gi`.
    #[schemars(regex(pattern = "^[0-9]+[KMG]i$"))]
    pub size: String,
    /// A share of each node's own memory, such as `25%`, or a quantity of memory, such as `8Gi`.
    #[schemars(regex(pattern = r"^(0|[0-9]+(\.[0-9]+)?(%|[KMGT]i))$"))]
    pub amount: String,
}

/// What becomes of kernel modules.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct KernelModules {
    /// These are loaded at once, and at each boot.
    #[serde(default, skip_serializing_if = "is_default")]
    pub load: Vec<String>,
    /// These are not loaded for a device. It takes a reboot.
    #[serde(default, skip_serializing_if = "is_default")]
    pub blacklist: Vec<String>,
    /// By module, such as `ib_core: netns_mode=0`. It takes a reboot.
    #[serde(default, skip_serializing_if = "is_default")]
    pub options: BTreeMap<String, String>,
}

/// One file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ConfigFile {
    /// It is absolute.
    #[schemars(regex(pattern = "^/"))]
    pub path: String,
    /// Its text. A file has either this or `contentFrom`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub content: Option<String>,
    /// Where its contents are, in the operator's namespace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub content_from: Option<ContentSource>,
    /// In octal and in quotes. The default is `"0644"`, or `"0600"` for contents from a Secret.
    #[schemars(regex(pattern = "^0?[0-7]{3}$"))]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mode: Option<String>,
    /// Its owner, by name or number. The default is root.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
    /// Its group, by name or number. The default is root.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    /// What a change of it takes in place of a reboot. `[]` is nothing. Left out, a table of known paths decides.
    #[schemars(length(max = 10))]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub on_change: Option<Vec<FileAction>>,
}

/// A key of a Secret or of a ConfigMap.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ContentSource {
    /// Of a Secret.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret_key_ref: Option<KeyRef>,
    /// Of a ConfigMap.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub config_map_key_ref: Option<KeyRef>,
}

/// One key of an object.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct KeyRef {
    /// The object's name.
    pub name: String,
    /// The key.
    pub key: String,
}

/// One unit of systemd.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ConfigUnit {
    /// Such as `example.service`.
    pub name: String,
    /// The text of its file. Left out, the host's own stays.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub content: Option<String>,
    /// Whether it starts at boot. Left out, that stays as the host has it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub enabled: Option<bool>,
}

/// How far a HostConfig has come.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct HostConfigStatus {
    /// The generation that this status describes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// The nodes that it selects.
    pub node_count: i32,
    /// Those of them on which it is in effect as it stands.
    pub updated_node_count: i32,
    /// `Ready` means in effect on every node that it selects. `Reconciling` is true on the way there, and `Stalled` if that needs a person.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
    /// What blocks nothing, but may surprise.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// For each `contentFrom`, the Secret in which the operator keeps its present contents.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub copies: BTreeMap<String, String>,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

fn numbers_or_texts(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "object", "maxProperties": 1000, "additionalProperties": {"x-kubernetes-int-or-string": true}})
}

/// The API server would drop a misspelt field without a word to Helm, and what is left selects every node.
/// So it keeps such a field, and then counts it.
fn refuse_other_fields(schema: &mut Schema) {
    let only = |fields: &[&str]| json!({"required": fields, "maxProperties": fields.len()});
    let [labels, expressions] = ["matchLabels", "matchExpressions"];
    schema.remove("additionalProperties");
    schema.insert("x-kubernetes-preserve-unknown-fields".into(), true.into());
    schema.insert("not".into(), json!({"not": {"anyOf": [only(&[labels]), only(&[expressions]), only(&[labels, expressions]), {"maxProperties": 0}]}}));
}
