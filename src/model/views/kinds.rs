//! What is kept of NodeFeatures, MachineConfigs and the smaller kinds.

use std::sync::Arc;

use k8s_openapi::api::apps::v1::DaemonSet;
use k8s_openapi::api::core::v1::{ConfigMap, Namespace};
use kube::api::ObjectMeta;
use kube::core::PartialObjectMeta;
use kube::{Resource, ResourceExt};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::guarded::Guarded;
use super::metadata::{SlimMeta, View, trim_but_for_author, trim_metadata};
use super::resource::cluster_resource;
use crate::api::{
    CpuPin, HostFiles, HostReport, KubeletConfig, MachineConfig, MachineConfigPool, NodeConfig,
    NodeFeature, NodeFeatureGroup, NodeFeatureRule, NodeState, NodeTuning, PerformanceProfile,
    PoolRevision, PoolRollout, RevisionSource, RolloutPolicy, RuntimeSpec, SealedFileSet,
};
use crate::compact::{Interner, Pairs};
use crate::digest::{digest, is_digest};
use crate::model::object::name_of;
use crate::model::sections::revision_of;
use crate::nfd::{
    CORES_FEATURE, CPU_FEATURE, NODE_NAME_LABEL, SHARED_ANNOTATION, WORKER_VERSION_ANNOTATION,
};
use crate::profiles::{CpuFacts, Platform};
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
    /// The names of the SharedFeatures that `spec` still lacks.
    pub shared: Pairs,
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
            shared: metadata
                .annotations
                .get(SHARED_ANNOTATION)
                .into_iter()
                .flat_map(|list| list.split(','))
                .map(|name| (name, ""))
                .collect(),
            spec: spec.map_err(|error| MalformedSpec(error.to_string())),
            metadata: ObjectMeta { annotations, ..metadata.identity() },
        }
    }
}

impl FeatureView {
    /// The node and its CPUs. They decide kernel arguments, so only the agent's own NodeFeature,
    /// which is named after its node, is believed.
    pub fn cpu_facts(&self) -> Option<(&str, CpuFacts)> {
        let node = self.node.as_deref().filter(|node| *node == name_of(self))?;
        let features = &self.spec.as_ref().ok()?.features;
        let [kernel, model, cores] = ["kernel.version", "cpu.model", CORES_FEATURE]
            .map(|name| features.attributes(name).cloned().unwrap_or_default());
        let is_virtual = model.get("hypervisor").is_some_and(|name| !["none", ""].contains(&name))
            || features.has_flag("cpu.cpuid", "HYPERVISOR");
        Some((
            node,
            CpuFacts(
                features.attributes(CPU_FEATURE)?.clone(),
                Platform { kernel, model, cores, is_virtual },
            ),
        ))
    }
}

/// One of OpenShift's cluster operators, of which only the existence matters.
#[derive(Clone, Debug, Deserialize)]
pub struct ClusterOperator {
    metadata: ObjectMeta,
}

cluster_resource!(ClusterOperator: "ClusterOperator", "config.openshift.io", "v1", "clusteroperators", metadata_only = false);

impl View for Guarded<MachineConfig> {
    /// Those of the Machine Config Operator hold many files, which only it writes. A digest stands for each list.
    fn trim(&mut self) {
        trim_but_for_author(self);
        let Ok(config) = &mut self.0 else { return };
        if !config.annotations().contains_key(crate::model::openshift::GENERATED_ANNOTATION) {
            return;
        }
        let sections = config
            .spec
            .config
            .iter_mut()
            .filter_map(Value::as_object_mut)
            .flat_map(|all| all.values_mut());
        for part in sections.filter_map(Value::as_object_mut).flat_map(|parts| parts.values_mut()) {
            if part.as_array().is_some_and(|items| !items.is_empty()) {
                *part = digest(part.to_string().as_bytes()).into();
            }
        }
    }
}

impl View for Guarded<NodeState> {
    /// Settings that someone has edited lose their revision, so that they are written again. Most
    /// nodes have the same settings, so they share them.
    fn trim(&mut self) {
        static FILES: Interner<HostFiles> = Interner::new();
        trim_metadata(self);
        let Ok(NodeState { spec, .. }) = &mut self.0 else { return };
        spec.runtime = spec.runtime.take().map(checked_and_shared);
        if let Some(boot) = &mut spec.boot {
            boot.host_files =
                boot.host_files.take().map(|files| FILES.share(Arc::unwrap_or_clone(files)));
        }
    }
}

/// Comparing costs far less than hashing, so only settings that no other node has are checked.
fn checked_and_shared(runtime: Arc<RuntimeSpec>) -> Arc<RuntimeSpec> {
    static CHECKED: Interner<RuntimeSpec> = Interner::new();
    if let Some(known) = CHECKED.find(&runtime) {
        return known;
    }
    let mut runtime = Arc::unwrap_or_clone(runtime);
    if is_digest(&runtime.revision) && revision_of(&runtime) != runtime.revision {
        runtime.revision.clear();
    }
    CHECKED.share(runtime)
}

/// A pool's history says who has edited these.
macro_rules! keeps_its_author {
    ($($kind:ty),+) => {
        $(impl View for Guarded<$kind> {
            fn trim(&mut self) {
                trim_but_for_author(self);
            }
        })+
    };
}

keeps_its_author!(
    crate::api::HostConfig,
    KubeletConfig,
    NodeConfig,
    NodeTuning,
    PerformanceProfile
);

impl View for Guarded<CpuPin> {}
impl View for Guarded<PoolRevision> {}
impl View for Guarded<PoolRollout> {}
impl View for Guarded<RevisionSource> {}
impl View for PartialObjectMeta<SealedFileSet> {}
impl View for PartialObjectMeta<HostReport> {}

impl View for ClusterOperator {}
impl View for FeatureView {}
impl View for Guarded<HostReport> {}
impl View for Guarded<MachineConfigPool> {}

impl View for Guarded<NodeFeatureGroup> {}
impl View for Guarded<NodeFeatureRule> {}

impl View for Guarded<RolloutPolicy> {}
impl View for PartialObjectMeta<DaemonSet> {}
impl View for PartialObjectMeta<Namespace> {}

impl View for ConfigMap {}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::api::NodeStateSpec;
    use crate::testing::decode;

    #[test]
    fn edited_settings_lose_their_revision_even_after_the_original_was_seen() {
        let settings = |value: &str| -> RuntimeSpec {
            decode(json!({"revision": "", "sysctl": [{"key": "vm.swappiness", "value": value}]}))
        };
        let revision = revision_of(&settings("1"));
        let kept = |value| {
            let runtime =
                Some(RuntimeSpec { revision: revision.clone(), ..settings(value) }.into());
            let mut state =
                Guarded(Ok(NodeState::new("n", NodeStateSpec { runtime, ..Default::default() })));
            state.trim();
            state.0.unwrap().spec.runtime.unwrap().revision.clone()
        };
        assert_eq!(["1", "2", "1", "2"].map(kept), [&*revision, "", &*revision, ""]);
    }
}
