//! Changes a snapshot as `kubectl apply` and `kubectl delete` would change the cluster.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Namespace;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::core::PartialObjectMeta;
use kube::{Resource, ResourceExt};
use serde_json::{Value, json};

use super::Snapshot;
use crate::api::{
    CpuPin, HostReport, KubeletConfig, MachineConfig, MachineConfigPool, NodeConfig,
    NodeFeatureGroup, NodeFeatureRule, NodeState, NodeTuning, PerformanceProfile, PoolRevision,
    PoolRollout, RevisionSource, RolloutPolicy,
};
use crate::manifests::Manifest;
use crate::model::known::Input;
use crate::model::object::{self, Objects, name_of, namespace_of, position};
use crate::model::views::{
    DisruptionBudget, FeatureView, Guarded, NodeView, SharedView, View, Workload,
};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "the cluster has no MachineConfig API; set the Helm value machineConfigAPI.install=true"
    )]
    NoMachineConfigApi,
    #[error(transparent)]
    Decode(#[from] serde_json::Error),
}

/// An object of a file. `default_namespace` is for one that names none.
#[derive(Clone, Copy)]
pub struct Written<'a> {
    pub manifest: &'a Manifest,
    pub default_namespace: &'a str,
}

impl Written<'_> {
    fn namespace(&self) -> &str {
        self.manifest.namespace(self.default_namespace).unwrap_or_default()
    }

    fn decode<K: View>(&self) -> serde_json::Result<K> {
        let mut object = self.manifest.object.clone();
        object["metadata"]["namespace"] = json!(self.manifest.namespace(self.default_namespace));
        if !self.manifest.object["metadata"]["uid"].is_string() {
            object["metadata"]["uid"] = "from-a-file".into();
        }
        // Nobody writes a Node's conditions by hand.
        if self.manifest.kind == "Node" && object["status"]["conditions"].is_null() {
            object["status"] =
                Value::from_iter(object["status"].as_object().cloned().unwrap_or_default());
            object["status"]["conditions"] = json!([{"type": "Ready", "status": "True"}]);
        }
        let mut view: K = serde_json::from_str(&object.to_string())?;
        view.trim();
        Ok(view)
    }
}

impl Snapshot {
    /// Takes the object as one that the cluster has, status and all.
    pub fn store(&mut self, written: Written) -> Result<(), Error> {
        if written.manifest.kind == "ClusterOperator" {
            self.objects.mco_runs = Input::present(true);
        }
        Ok(self.list(written)?.map_or(Ok(()), |list| list.store(written))?)
    }

    /// `before` is the same object in the files that were applied last.
    pub fn apply(&mut self, written: Written, before: Option<&Manifest>) -> Result<(), Error> {
        Ok(self.list(written)?.map_or(Ok(()), |list| list.apply(written, before))?)
    }

    pub fn has(&mut self, written: Written) -> bool {
        self.list(written).ok().flatten().is_some_and(|list| list.has(written))
    }

    pub fn delete(&mut self, written: Written) {
        if let Ok(Some(list)) = self.list(written) {
            list.delete(written);
        }
        if let Manifest { kind, name, .. } = written.manifest
            && kind == "Namespace"
        {
            self.features.retain(|feature| namespace_of(&**feature) != name);
        }
    }

    fn list(&mut self, written: Written) -> Result<Option<&mut dyn List>, Error> {
        fn of<K: Kind>(input: &mut Input<Objects<K>>) -> Result<&mut dyn List, Error> {
            Ok(input.edit().ok_or(Error::NoMachineConfigApi)?)
        }
        Ok(Some(match &*written.manifest.kind {
            "MachineConfigPool" => of(&mut self.objects.pools)?,
            "MachineConfig" => of(&mut self.objects.machine_configs)?,
            "Node" => of(&mut self.objects.nodes)?,
            "NodeTuning" => of(&mut self.objects.tunings)?,
            "NodeConfig" => of(&mut self.objects.configs)?,
            "RolloutPolicy" => of(&mut self.objects.policies)?,
            "KubeletConfig" => of(&mut self.objects.kubelet_configs)?,
            "PerformanceProfile" => of(&mut self.objects.performance_profiles)?,
            "HostConfig" => of(&mut self.objects.host_configs)?,
            "NodeState" => of(&mut self.objects.states)?,
            "PoolRollout" => of(&mut self.objects.rollouts)?,
            "PoolRevision" => of(&mut self.objects.revisions)?,
            "RevisionSource" => of(&mut self.objects.sources)?,
            "CpuPin" => of(&mut self.objects.pins)?,
            "HostReport" => &mut self.reports,
            "NodeFeature" => &mut self.features,
            "SharedFeature" => &mut self.shared,
            "NodeFeatureRule" => &mut self.rules,
            "NodeFeatureGroup" => &mut self.groups,
            "Namespace" => &mut self.namespaces,
            "Pod" => &mut self.pods,
            "PodDisruptionBudget" => &mut self.budgets,
            _ => return Ok(None),
        }))
    }
}

/// The objects of any one kind.
trait List {
    fn has(&self, written: Written) -> bool;
    fn store(&mut self, written: Written) -> serde_json::Result<()>;
    fn apply(&mut self, written: Written, before: Option<&Manifest>) -> serde_json::Result<()>;
    fn delete(&mut self, written: Written);
}

impl<K: Kind> List for Objects<K> {
    fn has(&self, written: Written) -> bool {
        position(self, &written.manifest.name, written.namespace()).is_ok()
    }

    fn store(&mut self, written: Written) -> serde_json::Result<()> {
        written.decode().map(|object| object::put(self, object))
    }

    fn apply(&mut self, written: Written, before: Option<&Manifest>) -> serde_json::Result<()> {
        let mut object: K = written.decode()?;
        if let Ok(at) = position(self, name_of(&object), namespace_of(&object)) {
            object = object.over(&self[at], written.manifest, before);
        }
        object::put(self, object);
        Ok(())
    }

    fn delete(&mut self, written: Written) {
        let Ok(at) = position(self, &written.manifest.name, written.namespace()) else { return };
        // Only the operator's own finalizer leads to more work. Those of others soon go.
        match K::kind(&()) == "NodeConfig" && !self[at].finalizers().is_empty() {
            true => {
                Arc::make_mut(&mut self[at]).meta_mut().deletion_timestamp =
                    Some(Time(Default::default()))
            }
            false => _ = self.remove(at),
        }
    }
}

trait Kind: View {
    /// What the cluster holds once this, decoded from `file`, is applied to `stored`.
    fn over(self, stored: &Self, file: &Manifest, _before: Option<&Manifest>) -> Self {
        with_stored_metadata(self, stored, file)
    }
}

/// What others have written stays, unless the file is an edited dump, which has all of that.
fn with_stored_metadata<K: Resource>(mut object: K, stored: &K, file: &Manifest) -> K {
    let written = std::mem::replace(object.meta_mut(), stored.meta().clone());
    object.meta_mut().labels = written.labels;
    match file.is_stored() {
        true => object.meta_mut().annotations = written.annotations,
        false => object.annotations_mut().extend(written.annotations.into_iter().flatten()),
    }
    object
}

/// The API server takes no status from a file.
macro_rules! keeps_its_status {
    ($($kind:ty),+) => {
        $(impl Kind for Guarded<$kind> {
            fn over(mut self, stored: &Self, file: &Manifest, _: Option<&Manifest>) -> Self {
                if let (Ok(object), Ok(stored)) = (&mut self.0, &stored.0) {
                    object.status.clone_from(&stored.status);
                }
                with_stored_metadata(self, stored, file)
            }
        })+
    };
}

keeps_its_status!(
    crate::api::HostConfig,
    NodeConfig,
    MachineConfigPool,
    RolloutPolicy,
    KubeletConfig,
    PerformanceProfile
);

impl Kind for Guarded<NodeTuning> {
    fn over(mut self, stored: &Self, file: &Manifest, _: Option<&Manifest>) -> Self {
        let mut is_edited = false;
        if let (Ok(object), Ok(stored)) = (&mut self.0, &stored.0) {
            object.status.clone_from(&stored.status);
            is_edited = object.spec != stored.spec;
        }
        let mut object = with_stored_metadata(self, stored, file);
        // The status then is about an earlier generation.
        *object.meta_mut().generation.get_or_insert(0) += i64::from(is_edited);
        object
    }
}

impl Kind for NodeView {
    /// A Node has many writers, so a file takes away only the labels that it had before.
    fn over(self, stored: &Self, file: &Manifest, before: Option<&Manifest>) -> Self {
        let mut node = stored.clone();
        let last_applied = stored
            .annotation("kubectl.kubernetes.io/last-applied-configuration")
            .and_then(|text| serde_json::from_str::<Value>(text).ok());
        let earlier = before
            .map(|one| &one.object)
            .or(last_applied.as_ref())
            .and_then(|one| one["metadata"]["labels"].as_object());
        let mut dropped =
            Vec::from_iter(earlier.into_iter().flatten().map(|(key, _)| key.as_str()));
        dropped
            .extend(stored.content.labels.iter().filter(|_| file.is_stored()).map(|(key, _)| key));
        let dropped =
            dropped.into_iter().filter(|key| self.label(key).is_none()).map(|key| (key, None));
        let set = self.content.labels.iter().map(|(key, value)| (key, Some(value)));
        node.content.labels.change(&Vec::from_iter(dropped.chain(set)));
        if file.is_stored() || file.object["spec"]["unschedulable"].is_boolean() {
            node.health.is_cordoned = self.health.is_cordoned;
        }
        node
    }
}

impl Kind for DisruptionBudget {}
impl Kind for FeatureView {}
impl Kind for Guarded<HostReport> {}
impl Kind for Guarded<MachineConfig> {}
impl Kind for Guarded<NodeFeatureGroup> {}
impl Kind for Guarded<NodeFeatureRule> {}
impl Kind for Guarded<NodeState> {}
impl Kind for Guarded<CpuPin> {}
impl Kind for Guarded<PoolRevision> {}
impl Kind for Guarded<PoolRollout> {}
impl Kind for Guarded<RevisionSource> {}
impl Kind for PartialObjectMeta<Namespace> {}
impl Kind for Workload {}
impl Kind for SharedView {}
