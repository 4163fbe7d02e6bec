//! The operator's view of the cluster: one watch a kind, shared by every reconciler.

mod changes;
mod kinds;
mod store;

use std::sync::Arc;

use k8s_openapi::api::apps::v1::DaemonSet;
use k8s_openapi::api::core::v1::{ConfigMap, Namespace};
use kube::core::PartialObjectMeta;

use crate::api::{
    CpuPin, HostConfig, KubeletConfig, MachineConfig, MachineConfigPool, NodeConfig,
    NodeFeatureGroup, NodeFeatureRule, NodeState, NodeTuning, PerformanceProfile, PoolRevision,
    PoolRollout, RevisionSource, RolloutPolicy, SealedFileSet,
};
use crate::model::views::{
    Binding, ClusterOperator, ConfigMapView, CronJobView, FeatureView, Guarded, JobView, NodeView,
    OpenShiftRule, PodView, SecretView, SharedView, make_whole,
};

pub use changes::{Changes, Tick, add_causes, changes_of};
pub use store::{Cache, Cached};

#[derive(Default)]
pub struct Caches {
    pub nodes: Cache<NodeView>,
    pub features: Cache<FeatureView>,
    pub shared: Cache<SharedView>,
    pub openshift_rules: Cache<OpenShiftRule>,
    pub rules: Cache<Guarded<NodeFeatureRule>>,
    pub groups: Cache<Guarded<NodeFeatureGroup>>,
    pub namespaces: Cache<PartialObjectMeta<Namespace>>,
    pub tunings: Cache<Guarded<NodeTuning>>,
    pub pods: Cache<PodView>,
    pub pools: Cache<Guarded<MachineConfigPool>>,
    pub machine_configs: Cache<Guarded<MachineConfig>>,
    pub cluster_operators: Cache<ClusterOperator>,
    pub configs: Cache<Guarded<NodeConfig>>,
    pub policies: Cache<Guarded<RolloutPolicy>>,
    pub states: Cache<Guarded<NodeState>>,
    pub rollouts: Cache<Guarded<PoolRollout>>,
    pub revisions: Cache<Guarded<PoolRevision>>,
    pub sources: Cache<Guarded<RevisionSource>>,
    pub file_sets: Cache<PartialObjectMeta<SealedFileSet>>,
    pub pins: Cache<Guarded<CpuPin>>,
    pub appliers: Cache<PartialObjectMeta<DaemonSet>>,
    pub bindings: Cache<Binding>,
    pub kubelet_configs: Cache<Guarded<KubeletConfig>>,
    pub performance_profiles: Cache<Guarded<PerformanceProfile>>,
    pub kubeadm: Cache<ConfigMap>,
    pub host_configs: Cache<Guarded<HostConfig>>,
    pub secrets: Cache<SecretView>,
    pub config_maps: Cache<ConfigMapView>,
    pub cron_jobs: Cache<CronJobView>,
    pub jobs: Cache<JobView>,
}

impl Caches {
    /// A SharedFeature never changes, so even a cache that is behind gives the right one or none.
    pub fn whole(&self, feature: Arc<FeatureView>) -> Arc<FeatureView> {
        make_whole(feature, |namespace, name| self.shared.get_in(namespace, name))
    }

    /// The node's NodeFeatures, each as whole as it can be made.
    pub fn features_of(&self, node: &str) -> Vec<Arc<FeatureView>> {
        self.features.on_node(node).into_iter().map(|feature| self.whole(feature)).collect()
    }

    /// Waits until each cache has synced, or its kind is known to be absent or not needed.
    pub async fn all_known(&self) {
        tokio::join!(
            self.nodes.known(),
            self.features.known(),
            self.shared.known(),
            self.openshift_rules.known(),
            self.rules.known(),
            self.groups.known(),
            self.namespaces.known(),
            self.tunings.known(),
            self.pods.known(),
            self.pools.known(),
            self.machine_configs.known(),
            self.cluster_operators.known(),
            self.configs.known(),
            self.policies.known(),
            self.states.known(),
            self.rollouts.known(),
            self.revisions.known(),
            self.sources.known(),
            self.file_sets.known(),
            self.pins.known(),
            self.appliers.known(),
            self.bindings.known(),
            self.kubelet_configs.known(),
            self.performance_profiles.known(),
            self.kubeadm.known(),
            self.host_configs.known(),
            self.secrets.known(),
            self.config_maps.known(),
            self.cron_jobs.known(),
            self.jobs.known(),
        );
    }

    /// A standby's watch may have gone silent unnoticed, and old instructions would undo the last
    /// leader's work. These kinds are small, so a new leader lists them again.
    pub fn refresh_instructions(&self) {
        self.rules.refresh();
        self.openshift_rules.refresh();
        self.tunings.refresh();
        self.pools.refresh();
        self.configs.refresh();
        self.policies.refresh();
        self.rollouts.refresh();
        self.machine_configs.refresh();
        self.appliers.refresh();
        self.bindings.refresh();
        self.kubelet_configs.refresh();
        self.performance_profiles.refresh();
        self.host_configs.refresh();
    }
}
