//! A pod, as the operator's cache keeps it for NodeTunings and RolloutPolicies.

use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::jiff::Timestamp;
use kube::Resource;
use kube::api::ObjectMeta;
use serde::Deserialize;

use super::metadata::{SlimMeta, View};
use super::workload::{KEEP_ANNOTATION, Workload, controller_of, kept_until};
use crate::compact::Pairs;

#[derive(Clone, Debug, Resource, Deserialize)]
#[resource(inherit = "Pod")]
#[serde(from = "Wire")]
pub struct PodView {
    pub metadata: ObjectMeta,
    pub labels: Pairs,
    pub node: Option<String>,
    /// Its controller as `Kind/name`, if it has one.
    pub owner: Option<Box<str>>,
    pub is_ready: bool,
    pub is_finished: bool,
    pub kept_until: Option<Timestamp>,
}

impl View for PodView {}

#[derive(Deserialize)]
struct Wire {
    metadata: SlimMeta,
    spec: Spec,
    #[serde(default)]
    status: Status,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Spec {
    node_name: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    phase: String,
    start_time: Option<Timestamp>,
    conditions: Vec<Condition>,
}

#[derive(Deserialize)]
struct Condition {
    r#type: String,
    status: String,
}

impl From<Wire> for PodView {
    fn from(Wire { metadata, spec, status }: Wire) -> Self {
        Self {
            labels: metadata.labels.clone(),
            owner: controller_of(&metadata.owner_references),
            kept_until: metadata
                .annotations
                .get(KEEP_ANNOTATION)
                .and_then(|text| kept_until(text, status.start_time)),
            metadata: metadata.identity(),
            node: spec.node_name,
            is_ready: status
                .conditions
                .iter()
                .any(|one| one.r#type == "Ready" && one.status == "True"),
            is_finished: matches!(&*status.phase, "Succeeded" | "Failed"),
        }
    }
}

impl From<&Workload> for PodView {
    fn from(pod: &Workload) -> Self {
        let Workload { metadata, owner, node, labels, is_ready, is_finished, kept_until, .. } =
            pod.clone();
        Self { metadata, owner, labels, node: Some(node), is_ready, is_finished, kept_until }
    }
}
