use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What a change of a file or a unit takes in place of a reboot, as in OpenShift's MachineConfiguration.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct NodeDisruptionPolicy {
    /// A file takes the entry with the longest path that is its own or a folder above it.
    #[schemars(length(max = 50))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<FileDisruption>,
    /// A drop-in counts as its unit.
    #[schemars(length(max = 50))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub units: Vec<UnitDisruption>,
}

/// What a change below one path takes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct FileDisruption {
    /// A file or a folder.
    pub path: String,
    /// In order.
    #[schemars(length(max = 10))]
    pub actions: Vec<DisruptionAction>,
}

/// What a change of one unit takes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct UnitDisruption {
    /// Such as `example.service`.
    pub name: String,
    /// In order.
    #[schemars(length(max = 10))]
    pub actions: Vec<DisruptionAction>,
}

/// One thing that a change takes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct DisruptionAction {
    /// `None` and `Reboot` stand alone.
    #[serde(rename = "type")]
    pub type_: DisruptionType,
    /// For `Reload`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reload: Option<ServiceRef>,
    /// For `Restart`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restart: Option<ServiceRef>,
}

/// The kinds of action.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[expect(missing_docs, reason = "the names are the documentation")]
#[non_exhaustive]
pub enum DisruptionType {
    None,
    Drain,
    DaemonReload,
    Reload,
    Restart,
    Reboot,
}

/// Names a unit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ServiceRef {
    /// Such as `example.service`.
    pub service_name: String,
}

/// One thing that a change of a HostConfig's file takes. It has one of the two fields.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct FileAction {
    /// A unit to restart.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restart: Option<String>,
    /// A unit to reload.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reload: Option<String>,
}
