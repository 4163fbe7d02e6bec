//! What is kept of the other kinds.

use k8s_openapi::api::apps::v1::DaemonSet;
use k8s_openapi::api::core::v1::{Namespace, Pod};
use kube::api::ObjectMeta;
use kube::core::PartialObjectMeta;
use kube::{Api, Client, Resource};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::resource::cluster_resource;
use super::store::trim_metadata;
use super::{Cached, Guarded};
use crate::api::{
    MachineConfig, MachineConfigPool, NodeConfig, NodeFeature, NodeFeatureGroup, NodeFeatureRule,
    NodeState, NodeTuning,
};
use crate::compact::Pairs;
use crate::nfd::{NODE_NAME_LABEL, WORKER_VERSION_ANNOTATION};
use crate::rules::Facts;
use crate::telemetry::TRACE_ANNOTATION;

/// Metadata without `managedFields`, which can be as large as the object.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SlimMeta {
    name: Option<String>,
    namespace: Option<String>,
    uid: Option<String>,
    resource_version: Option<String>,
    generation: Option<i64>,
    pub labels: Pairs,
    pub annotations: Pairs,
}

impl SlimMeta {
    pub fn identity(self) -> ObjectMeta {
        let Self { name, namespace, uid, resource_version, generation, .. } = self;
        ObjectMeta { name, namespace, uid, resource_version, generation, ..Default::default() }
    }
}

#[derive(Clone, Debug, Resource, Deserialize)]
#[resource(inherit = "NodeFeature")]
#[serde(from = "FeatureWire")]
pub struct FeatureView {
    pub metadata: ObjectMeta,
    pub node: Option<String>,
    /// Whether an agent or an nfd-worker wrote it, rather than an add-on.
    pub is_from_worker: bool,
    pub spec: Result<FeatureSpec, String>,
}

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
            spec: spec.map_err(|error| error.to_string()),
            metadata: ObjectMeta { annotations, ..metadata.identity() },
        }
    }
}

impl Cached for FeatureView {
    fn differs_from(&self, before: &Self) -> bool {
        self.node != before.node
            || self.spec != before.spec
            || self.is_from_worker != before.is_from_worker
            || self.metadata.uid != before.metadata.uid
    }

    fn node_name(&self) -> Option<&str> {
        self.node.as_deref()
    }
}

#[derive(Clone, Debug, Resource, Deserialize)]
#[resource(inherit = "Pod")]
#[serde(from = "PodWire")]
pub struct PodView {
    metadata: ObjectMeta,
    pub labels: Pairs,
    node: Option<String>,
}

#[derive(Deserialize)]
struct PodWire {
    metadata: SlimMeta,
    spec: PodSpec,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PodSpec {
    node_name: Option<String>,
}

impl From<PodWire> for PodView {
    fn from(PodWire { metadata, spec }: PodWire) -> Self {
        Self {
            labels: metadata.labels.clone(),
            metadata: metadata.identity(),
            node: spec.node_name,
        }
    }
}

impl Cached for PodView {
    const IS_TRACED: bool = false;

    fn differs_from(&self, before: &Self) -> bool {
        self.labels != before.labels || self.node != before.node
    }

    fn node_name(&self) -> Option<&str> {
        self.node.as_deref()
    }
}

/// One of OpenShift's cluster operators, of which only the existence matters.
#[derive(Clone, Debug, Deserialize)]
pub struct ClusterOperator {
    metadata: ObjectMeta,
}

cluster_resource!(ClusterOperator: "ClusterOperator", "config.openshift.io", "clusteroperators", metadata_only = false);

impl Cached for Guarded<MachineConfig> {
    /// An Ignition config can hold whole files. Only the names of its sections in use are kept.
    fn trim(&mut self) {
        trim_metadata(self);
        let Ok(MachineConfig { spec, .. }) = &mut self.0 else { return };
        let sections = spec.config.iter().filter_map(Value::as_object).flatten();
        let in_use = sections.filter(|(_, section)| !is_blank(section)).map(|(name, section)| {
            let mut parts = section.as_object().into_iter().flatten();
            let part = parts.find(|(key, part)| *key != "version" && !is_blank(part));
            (part.map_or(name.clone(), |(key, _)| format!("{name}.{key}")), true)
        });
        spec.config = Some(in_use.collect::<Value>()).filter(|config| !is_blank(config));
    }
}

fn is_blank(value: &Value) -> bool {
    match value {
        Value::Object(map) => map.iter().all(|(key, value)| key == "version" || is_blank(value)),
        Value::Array(items) => items.is_empty(),
        other => other.is_null(),
    }
}

impl Cached for PartialObjectMeta<DaemonSet> {
    fn api(client: Client, own_namespace: &str) -> Api<Self> {
        Api::namespaced(client, own_namespace)
    }

    fn differs_from(&self, _: &Self) -> bool {
        false
    }
}

impl Cached for Guarded<NodeState> {
    const IS_TRACED: bool = false;
}

impl Cached for ClusterOperator {}
impl Cached for PartialObjectMeta<Namespace> {}
impl Cached for Guarded<MachineConfigPool> {}
impl Cached for Guarded<NodeConfig> {}
impl Cached for Guarded<NodeFeatureGroup> {}
impl Cached for Guarded<NodeFeatureRule> {}
impl Cached for Guarded<NodeTuning> {}
