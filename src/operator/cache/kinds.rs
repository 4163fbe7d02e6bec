//! How each kind is watched, and which of its changes the reconcilers hear of.

use k8s_openapi::api::apps::v1::DaemonSet;
use k8s_openapi::api::core::v1::{ConfigMap, Namespace};
use kube::core::PartialObjectMeta;
use kube::{Api, Client};

use super::store::Cached;
use crate::api::{
    CpuPin, HostConfig, KubeletConfig, MachineConfig, MachineConfigPool, NodeConfig,
    NodeFeatureGroup, NodeFeatureRule, NodeState, NodeTuning, PerformanceProfile, PoolRevision,
    PoolRollout, RevisionSource, RolloutPolicy, SealedFileSet,
};
use crate::model::views::{
    Binding, ClusterOperator, ConfigMapView, CronJobView, FeatureView, Guarded, JobView, NodeView,
    OpenShiftRule, PodView, SecretView, SharedView,
};

impl Cached for NodeView {
    const IS_TRACED: bool = false;

    /// A kubelet's routine status update changes nothing here.
    fn differs_from(&self, before: &Self) -> bool {
        self.health != before.health || self.differs_for_rules(before)
    }

    fn differs_for_rules(&self, before: &Self) -> bool {
        self.content != before.content || self.metadata.uid != before.metadata.uid
    }
}

impl Cached for FeatureView {
    fn differs_from(&self, before: &Self) -> bool {
        self.node != before.node
            || self.spec != before.spec
            || self.shared != before.shared
            || self.is_from_worker != before.is_from_worker
            || self.metadata.uid != before.metadata.uid
    }

    fn node_name(&self) -> Option<&str> {
        self.node.as_deref()
    }
}

impl Cached for PodView {
    const IS_TRACED: bool = false;

    fn differs_from(&self, before: &Self) -> bool {
        let state = |pod: &Self| (pod.is_ready, pod.is_finished, pod.kept_until);
        self.labels != before.labels || self.node != before.node || state(self) != state(before)
    }

    fn node_name(&self) -> Option<&str> {
        self.node.as_deref()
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

impl Cached for Guarded<PoolRollout> {
    const IS_TRACED: bool = false;
}

impl Cached for Guarded<PoolRevision> {
    const IS_TRACED: bool = false;
}

impl Cached for Guarded<RevisionSource> {
    const IS_TRACED: bool = false;
}

impl Cached for PartialObjectMeta<SealedFileSet> {
    const IS_TRACED: bool = false;
}

impl Cached for Guarded<CpuPin> {
    const IS_TRACED: bool = false;
}

impl Cached for Binding {}
impl Cached for Guarded<RolloutPolicy> {}
impl Cached for ClusterOperator {}
impl Cached for PartialObjectMeta<Namespace> {}
impl Cached for Guarded<MachineConfig> {}
impl Cached for Guarded<MachineConfigPool> {}
impl Cached for Guarded<NodeConfig> {}
impl Cached for Guarded<NodeFeatureGroup> {}
impl Cached for Guarded<NodeFeatureRule> {}
impl Cached for Guarded<NodeTuning> {}

impl Cached for Guarded<KubeletConfig> {}

impl Cached for Guarded<PerformanceProfile> {}

impl Cached for ConfigMap {
    const IS_TRACED: bool = false;

    fn api(client: Client, _: &str) -> Api<Self> {
        Api::namespaced(client, crate::model::kubeadm::NAMESPACE)
    }
}

impl Cached for Guarded<HostConfig> {}

macro_rules! of_own_namespace {
    ($($kind:ty),+) => {$(
        impl Cached for $kind {
            const IS_TRACED: bool = false;

            fn api(client: Client, own_namespace: &str) -> Api<Self> {
                Api::namespaced(client, own_namespace)
            }
        }
    )+};
}

of_own_namespace!(SecretView, ConfigMapView, CronJobView, JobView);

impl Cached for OpenShiftRule {}

impl Cached for SharedView {
    const IS_TRACED: bool = false;
}
