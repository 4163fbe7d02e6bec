//! The little that is kept of a Node. The rest is skipped while it is parsed.

use k8s_openapi::api::core::v1::{Node, Taint};
use k8s_openapi::jiff::Timestamp;
use kube::api::ObjectMeta;
use serde::Deserialize;

use super::metadata::{SlimMeta, View};
use crate::compact::Pairs;
use crate::nfd::{FEATURE_PREFIX, NFD_PREFIX};

pub const CONTROL_PLANE_LABEL: &str = "node-role.kubernetes.io/control-plane";
pub const TUNED_CONDITION: &str = "NodeTuned";
/// The kubelet reports these together with its boot ID, so they are never older than that.
const KUBELET_CONDITIONS: [&str; 4] = ["Ready", "MemoryPressure", "DiskPressure", "PIDPressure"];
const OLD_CONTROL_PLANE_LABEL: &str = "node-role.kubernetes.io/master";

/// RKE2 and k3s may run etcd on nodes of its own.
const ETCD_LABEL: &str = "node-role.kubernetes.io/etcd";

/// Another's annotation is only ever compared with a rule's, which is no longer than this.
const MAX_FOREIGN_VALUE_BYTES: usize = 1024;

/// A Node.
#[derive(Clone, Debug, kube::Resource, Deserialize)]
#[resource(inherit = "Node")]
#[serde(from = "Wire")]
pub struct NodeView {
    /// Only the name, the UID and the resource version.
    pub metadata: ObjectMeta,
    pub content: Content,
    pub health: Health,
    /// When each condition that has a heartbeat was last reported, but for the kubelet's own. A change
    /// of these wakes no reconciler.
    pub heartbeats: Vec<(Box<str>, Timestamp)>,
}

/// What decides whether a node may be disrupted. No rule reads it.
#[derive(Clone, Debug, PartialEq)]
pub struct Health {
    /// Ready, with neither disk pressure nor a missing network.
    pub is_ready: bool,
    pub is_cordoned: bool,
    /// Since when the condition `Ready` has not been true, if it says.
    pub down_since: Option<Timestamp>,
    pub boot_id: String,
    /// Each type with its status.
    pub conditions: Pairs,
    /// The reason of the condition [`TUNED_CONDITION`].
    pub tuned: Option<Tuned>,
    /// Whether no pod of the applier is Ready on it. Only the command line finds that out.
    pub lacks_applier: bool,
    /// The same, for whether its host has settings that nothing asks for.
    pub has_leftovers: bool,
}

/// How a host compares with all that is wanted of it.
#[derive(Clone, Copy, Debug, PartialEq, strum::EnumString, strum::IntoStaticStr)]
pub enum Tuned {
    /// It has the start-up taint, and has never been tuned.
    Starting,
    Applying,
    /// No applier has looked at it in this boot, or it is out of reach.
    NotSeen,
    Failed,
    AsExpected,
}

/// What rules read of a Node, and what they write.
#[derive(Clone, Debug, PartialEq)]
pub struct Content {
    pub labels: SplitMap,
    pub annotations: SplitMap,
    pub taints: Vec<Taint>,
    pub capacity: Pairs,
    pub kubelet_version: String,
    /// The cloud, from the start of `spec.providerID`.
    pub provider: Box<str>,
}

/// A map in two halves, so that a host name does not keep nodes from sharing their feature labels.
#[derive(Clone, Debug, PartialEq)]
pub struct SplitMap {
    common: Pairs,
    individual: Pairs,
}

impl SplitMap {
    fn new<'a>(entries: impl Iterator<Item = (&'a str, &'a str)>) -> Self {
        let (common, individual): (Vec<_>, Vec<_>) = entries.partition(|(key, _)| is_common(key));
        Self { common: common.into_iter().collect(), individual: individual.into_iter().collect() }
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        if is_common(key) { self.common.get(key) } else { self.individual.get(key) }
    }

    /// `None` removes a key.
    pub fn change(&mut self, changes: &[(&str, Option<&str>)]) {
        let kept = self.iter().filter(|(key, _)| changes.iter().all(|(other, _)| other != key));
        let set = changes.iter().filter_map(|(key, value)| Some((*key, (*value)?)));
        *self = Self::new(kept.chain(set));
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.common.iter().chain(self.individual.iter())
    }
}

fn is_common(key: &str) -> bool {
    let namespace = &key[..key.find('/').map_or(0, |slash| slash + 1)];
    namespace.ends_with(FEATURE_PREFIX)
        || namespace.ends_with(NFD_PREFIX)
        || namespace == "nodesmith.io/"
}

impl NodeView {
    pub fn name(&self) -> &str {
        crate::model::object::name_of(self)
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.content.labels.get(key)
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.content.annotations.get(key)
    }

    /// The applier runs on Linux only.
    pub fn is_linux(&self) -> bool {
        self.label("kubernetes.io/os").is_none_or(|system| system == "linux")
    }

    /// The names of the labels that each instance has set, with commas between them.
    pub fn label_lists(&self) -> impl Iterator<Item = &str> {
        let lists = self
            .content
            .annotations
            .iter()
            .filter(|(name, _)| name.ends_with("nfd.node.kubernetes.io/feature-labels"));
        lists.map(|(_, list)| list)
    }

    pub fn has_taint(&self, key: &str) -> bool {
        self.content.taints.iter().any(|taint| taint.key == key)
    }

    /// A node that is given the taint again may be running pods.
    pub fn is_starting(&self, startup_taint: &str) -> bool {
        self.has_taint(startup_taint)
            && self.health.tuned.is_none_or(|tuned| tuned == Tuned::Starting)
    }

    /// Whether the cluster's quorum may rest on it.
    pub fn is_in_quorum(&self) -> bool {
        self.is_control_plane() || self.label(ETCD_LABEL).is_some_and(|value| value != "false")
    }

    pub fn is_control_plane(&self) -> bool {
        self.label(CONTROL_PLANE_LABEL).or(self.label(OLD_CONTROL_PLANE_LABEL)).is_some()
    }
}

impl View for NodeView {}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Wire {
    metadata: SlimMeta,
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    taints: Vec<Taint>,
    unschedulable: bool,
    #[serde(rename = "providerID")]
    provider_id: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    capacity: Pairs,
    node_info: NodeInfo,
    conditions: Vec<Condition>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Condition {
    r#type: String,
    last_heartbeat_time: Option<Timestamp>,
    last_transition_time: Option<Timestamp>,
    status: String,
    #[serde(default)]
    reason: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct NodeInfo {
    kubelet_version: String,
    #[serde(rename = "bootID")]
    boot_id: String,
}

impl From<Wire> for NodeView {
    fn from(Wire { metadata, spec, status }: Wire) -> Self {
        let annotations = metadata.annotations.iter().map(|(key, value)| {
            let is_kept = is_common(key) || value.len() <= MAX_FOREIGN_VALUE_BYTES;
            (key, if is_kept { value } else { "\0too long to keep" })
        });
        let content = Content {
            labels: SplitMap::new(metadata.labels.iter()),
            annotations: SplitMap::new(annotations),
            taints: spec.taints,
            capacity: status.capacity,
            kubelet_version: status.node_info.kubelet_version,
            provider: spec.provider_id.split_once("://").map_or("", |(cloud, _)| cloud).into(),
        };
        let state = |name| {
            let found = status.conditions.iter().find(|condition| condition.r#type == name);
            found.map_or("False", |condition| &condition.status)
        };
        let health = Health {
            is_ready: ["Ready", "DiskPressure", "NetworkUnavailable"].map(state)
                == ["True", "False", "False"],
            is_cordoned: spec.unschedulable,
            down_since: status
                .conditions
                .iter()
                .find(|one| one.r#type == "Ready" && one.status != "True")
                .and_then(|one| one.last_transition_time),
            boot_id: status.node_info.boot_id,
            conditions: status.conditions.iter().map(|one| (&*one.r#type, &*one.status)).collect(),
            lacks_applier: false,
            has_leftovers: false,
            tuned: status
                .conditions
                .iter()
                .find(|one| one.r#type == TUNED_CONDITION)
                .and_then(|one| one.reason.parse().ok()),
        };
        let others = status
            .conditions
            .iter()
            .filter(|condition| !KUBELET_CONDITIONS.contains(&&*condition.r#type));
        let heartbeats = others.filter_map(|condition| {
            Some(((&*condition.r#type).into(), condition.last_heartbeat_time?))
        });
        let metadata = ObjectMeta {
            creation_timestamp: metadata.creation_timestamp.clone(),
            ..metadata.identity()
        };
        Self { metadata, content, health, heartbeats: heartbeats.collect() }
    }
}
