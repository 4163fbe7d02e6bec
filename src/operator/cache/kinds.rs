//! How each kind is watched, and which of its changes the reconcilers hear of.

use std::sync::Arc;

use k8s_openapi::api::apps::v1::DaemonSet;
use k8s_openapi::api::core::v1::{ConfigMap, Namespace};
use kube::core::PartialObjectMeta;
use kube::{Api, Client};

use super::store::Cached;
use crate::api::{
    HostFiles, KubeletConfig, MachineConfig, MachineConfigPool, NodeConfig, NodeFeatureGroup,
    NodeFeatureRule, NodeState, NodeTuning, PerformanceProfile, RolloutPolicy,
};
use crate::compact::Interner;
use crate::model::views::{
    Binding, ClusterOperator, FeatureView, Guarded, NodeView, OpenShiftRule, PodView, SharedView,
    View,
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

    /// The settings would be kept once for each node. Their revision says all that is needed.
    fn shrink(&mut self) {
        self.trim();
        if let Some(runtime) = self.0.as_mut().ok().and_then(|state| state.spec.runtime.as_mut()) {
            (runtime.sysctl, runtime.sysfs) = Default::default();
            // One setting of a user's own shows that the section needs a recent applier.
            let has_own = runtime.settings.iter().any(|one| !one.stock);
            runtime.settings = Vec::from_iter(has_own.then(Default::default));
        }
        static FILES: Interner<HostFiles> = Interner::new();
        if let Some(boot) = self.0.as_mut().ok().and_then(|state| state.spec.boot.as_mut()) {
            boot.host_files =
                boot.host_files.take().map(|files| FILES.share(Arc::unwrap_or_clone(files)));
        }
    }
}

impl Cached for Binding {
    /// A role that was written by hand for the first release lacks the right.
    const IS_OPTIONAL: bool = true;
}

impl Cached for Guarded<RolloutPolicy> {
    /// The same holds here.
    const IS_OPTIONAL: bool = true;
}

impl Cached for ClusterOperator {}
impl Cached for PartialObjectMeta<Namespace> {}
impl Cached for Guarded<MachineConfig> {}
impl Cached for Guarded<MachineConfigPool> {}
impl Cached for Guarded<NodeConfig> {}
impl Cached for Guarded<NodeFeatureGroup> {}
impl Cached for Guarded<NodeFeatureRule> {}
impl Cached for Guarded<NodeTuning> {}

impl Cached for Guarded<KubeletConfig> {
    const IS_OPTIONAL: bool = true;
}

impl Cached for Guarded<PerformanceProfile> {
    const IS_OPTIONAL: bool = true;
}

impl Cached for ConfigMap {
    const IS_TRACED: bool = false;
    const IS_OPTIONAL: bool = true;

    fn api(client: Client, _: &str) -> Api<Self> {
        Api::namespaced(client, crate::model::kubeadm::NAMESPACE)
    }
}

impl Cached for OpenShiftRule {
    const IS_OPTIONAL: bool = true;
}

impl Cached for SharedView {
    const IS_TRACED: bool = false;
    const IS_OPTIONAL: bool = true;
}
