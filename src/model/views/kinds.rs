//! What is kept of NodeFeatures, MachineConfigs and the smaller kinds.

use std::collections::HashMap;
use std::sync::Arc;

use k8s_openapi::api::apps::v1::DaemonSet;
use k8s_openapi::api::core::v1::Namespace;
use kube::Resource;
use kube::api::ObjectMeta;
use kube::core::PartialObjectMeta;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::guarded::Guarded;
use super::metadata::{SlimMeta, View, trim_metadata};
use super::resource::cluster_resource;
use crate::api::{
    HostReport, MachineConfig, MachineConfigPool, NodeConfig, NodeFeature, NodeFeatureGroup,
    NodeFeatureRule, NodeState, NodeStateSpec, NodeTuning, RolloutPolicy,
};
use crate::compact::Pairs;
use crate::digest::{digest, is_digest};
use crate::model::object::{name_of, namespace_of};
use crate::model::sections::revision_of;
use crate::nfd::{CPU_FEATURE, NODE_NAME_LABEL, WORKER_VERSION_ANNOTATION};
use crate::profiles::CpuFacts;
use crate::rules::Facts;
use crate::telemetry::TRACE_ANNOTATION;

#[derive(Clone, Debug, Resource, Deserialize)]
#[resource(inherit = "NodeFeature")]
#[serde(from = "FeatureWire")]
pub struct FeatureView {
    pub metadata: ObjectMeta,
    pub node: Option<String>,
    /// Whether an agent or an nfd-worker wrote it, rather than an add-on.
    pub is_from_worker: bool,
    pub spec: Result<FeatureSpec, MalformedSpec>,
}

/// Why the spec of a NodeFeature cannot be decoded.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct MalformedSpec(String);

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct FeatureSpec {
    pub features: Facts,
    pub labels: Pairs,
}

#[derive(Deserialize)]
struct FeatureWire {
    metadata: SlimMeta,
    spec: Option<Box<RawValue>>,
}

impl From<FeatureWire> for FeatureView {
    fn from(FeatureWire { metadata, spec }: FeatureWire) -> Self {
        let spec = serde_json::from_str(spec.as_ref().map_or("{}", |spec| spec.get()));
        let trace = metadata.annotations.get(TRACE_ANNOTATION);
        let annotations = trace.map(|trace| [(TRACE_ANNOTATION.into(), trace.into())].into());
        Self {
            node: metadata
                .labels
                .get(NODE_NAME_LABEL)
                .filter(|node| !node.is_empty())
                .map(String::from),
            is_from_worker: metadata.annotations.get(WORKER_VERSION_ANNOTATION).is_some(),
            spec: spec.map_err(|error| MalformedSpec(error.to_string())),
            metadata: ObjectMeta { annotations, ..metadata.identity() },
        }
    }
}

impl FeatureView {
    /// The node and its CPUs. They decide kernel arguments, so only the agent's own NodeFeature,
    /// which is named after its node, is believed.
    pub fn cpu_facts(&self) -> Option<(&str, &Pairs)> {
        let node = self.node.as_deref().filter(|node| *node == name_of(self))?;
        Some((node, self.spec.as_ref().ok()?.features.attributes(CPU_FEATURE)?))
    }
}

/// `namespace` is the one that the agents publish in.
pub fn cpu_facts_by_node(
    features: &[Arc<FeatureView>],
    namespace: &str,
) -> HashMap<String, CpuFacts> {
    let own = features.iter().filter(|feature| namespace_of(&***feature) == namespace);
    let facts = own.filter_map(|feature| feature.cpu_facts());
    facts.map(|(node, facts)| (node.to_owned(), CpuFacts(facts.clone()))).collect()
}

/// One of OpenShift's cluster operators, of which only the existence matters.
#[derive(Clone, Debug, Deserialize)]
pub struct ClusterOperator {
    metadata: ObjectMeta,
}

cluster_resource!(ClusterOperator: "ClusterOperator", "config.openshift.io", "clusteroperators", metadata_only = false);

impl View for Guarded<MachineConfig> {
    /// An Ignition config can hold whole files. Only the name and digest of each section in use are kept.
    fn trim(&mut self) {
        trim_metadata(self);
        let Ok(MachineConfig { spec, .. }) = &mut self.0 else { return };
        let sections = spec.config.iter().filter_map(Value::as_object).flatten();
        let in_use = sections.filter(|(_, section)| !is_blank(section)).map(|(name, section)| {
            let mut parts = section.as_object().into_iter().flatten();
            let part = parts.find(|(key, part)| *key != "version" && !is_blank(part));
            (
                part.map_or(name.clone(), |(key, _)| format!("{name}.{key}")),
                digest(section.to_string().as_bytes()),
            )
        });
        spec.config = Some(in_use.collect::<Value>()).filter(|config| !is_blank(config));
    }
}

impl View for Guarded<NodeState> {
    /// Settings that someone has edited lose their revision, so that they are written again.
    fn trim(&mut self) {
        trim_metadata(self);
        if let Ok(NodeState { spec: NodeStateSpec { runtime: Some(runtime), .. }, .. }) =
            &mut self.0
            && is_digest(&runtime.revision)
            && revision_of(runtime) != runtime.revision
        {
            runtime.revision.clear();
        }
    }
}

fn is_blank(value: &Value) -> bool {
    match value {
        Value::Object(map) => map.iter().all(|(key, value)| key == "version" || is_blank(value)),
        Value::Array(items) => items.is_empty(),
        other => other.is_null(),
    }
}

impl View for ClusterOperator {}
impl View for FeatureView {}
impl View for Guarded<HostReport> {}
impl View for Guarded<MachineConfigPool> {}
impl View for Guarded<NodeConfig> {}
impl View for Guarded<NodeFeatureGroup> {}
impl View for Guarded<NodeFeatureRule> {}
impl View for Guarded<NodeTuning> {}
impl View for Guarded<RolloutPolicy> {}
impl View for PartialObjectMeta<DaemonSet> {}
impl View for PartialObjectMeta<Namespace> {}
