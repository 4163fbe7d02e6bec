//! The one snapshot that every host planner reads.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::ConfigMap;

use kube::api::PartialObjectMeta;

use super::known::{Input, Unknown};
use super::kured;
use super::machine_configs::MachineConfigApi;
use super::object::{Objects, find};
use super::openshift::OpenShift;
use super::views::{
    Binding, ConfigMapView, CpusByNode, CronJobView, Guarded, JobView, NodeView, PodView,
    SecretView,
};
use crate::api::{CpuPin, HostConfig, PoolRevision, PoolRollout, RevisionSource, SealedFileSet};
use crate::api::{
    KubeletConfig, MachineConfig, MachineConfigPool, NodeConfig, NodeFeatureRule, NodeState,
    NodeTuning, PerformanceProfile, RolloutPolicy,
};

/// The cluster at one moment. The operator fills it from its caches, `nodesmith plan` from lists
/// and files, and the simulation from memory. Copies are cheap.
#[derive(Clone, Default)]
pub struct World {
    pub settings: Arc<Settings>,
    pub nodes: Input<Objects<NodeView>>,
    pub states: Input<Objects<Guarded<NodeState>>>,
    pub rollouts: Input<Objects<Guarded<PoolRollout>>>,
    pub revisions: Input<Objects<Guarded<PoolRevision>>>,
    pub sources: Input<Objects<Guarded<RevisionSource>>>,
    pub file_sets: Input<Objects<PartialObjectMeta<SealedFileSet>>>,
    pub pins: Input<Objects<Guarded<CpuPin>>>,
    /// The kinds that the API server does not let the operator list or watch, by their plurals.
    pub forbidden: Input<Vec<String>>,
    pub tunings: Input<Objects<Guarded<NodeTuning>>>,
    /// Read only to name the rule behind a label that a pool selects on.
    pub rules: Input<Objects<Guarded<NodeFeatureRule>>>,
    pub configs: Input<Objects<Guarded<NodeConfig>>>,
    pub policies: Input<Objects<Guarded<RolloutPolicy>>>,
    pub pools: Input<Objects<Guarded<MachineConfigPool>>>,
    pub machine_configs: Input<Objects<Guarded<MachineConfig>>>,
    pub kubelet_configs: Input<Objects<Guarded<KubeletConfig>>>,
    pub performance_profiles: Input<Objects<Guarded<PerformanceProfile>>>,
    pub host_configs: Input<Objects<Guarded<HostConfig>>>,
    /// Of the operator's namespace. They are watched only while a file or a policy names one, and are
    /// absent on the command line.
    pub secrets: Input<Objects<SecretView>>,
    /// The same.
    pub config_maps: Input<Objects<ConfigMapView>>,
    /// Of that namespace too. They are watched only while a policy has hooks.
    pub cron_jobs: Input<Objects<CronJobView>>,
    /// The same, and only those of hooks.
    pub jobs: Input<Objects<JobView>>,
    /// It is absent on the command line.
    pub answers: Input<super::queries::Answers>,
    /// Only `kube-system/kubeadm-config`. It is watched only while there is an applier.
    pub kubeadm: Input<Objects<ConfigMap>>,
    pub cpu_facts: Input<CpusByNode>,
    /// In any order. They are watched only while a NodeTuning or a RolloutPolicy asks about them.
    pub pods: Input<Vec<Arc<PodView>>>,
    /// Whether OpenShift's Machine Config Operator runs. Its CRDs prove nothing.
    pub mco_runs: Input<bool>,
    /// Whether this release has installed the applier.
    pub has_applier: Input<bool>,
    /// Whether its DaemonSet has [`UNINSTALLING_ANNOTATION`].
    pub is_uninstalling: Input<bool>,
    /// Of every release of the chart.
    pub bindings: Input<Objects<Binding>>,
    /// It is not watched, but read when a planner asks.
    pub openshift: Input<OpenShift>,
    /// Whether the CRD of MachineConfigPool is the chart's. It too is read when a planner asks.
    pub owns_pool_crd: Input<bool>,
    /// So is this.
    pub kured: Input<kured::Lock>,
}

/// What the operator's flags say about hosts.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// The namespace that the operator runs in.
    pub namespace: String,
    pub has_instance_name: bool,
    /// Set where the administrator has told this release to leave hosts alone.
    pub labels_only: bool,
    pub match_pod_labels: bool,
    pub adopt_nto_machine_configs: bool,
    pub manage_openshift_node_config: bool,
    /// The key of the taint that new nodes register with.
    pub startup_taint: String,
    /// The namespace and name of the DaemonSet whose lock is shared with kured.
    pub kured: Option<(String, String)>,
    pub settle_time: Duration,
    /// How long an applier or another planner may take to react before it counts as silent.
    pub answer_time: Duration,
    pub prune_delay: Duration,
    pub volume_timeout: Duration,
    pub drain_timeout: Duration,
    pub reboot_timeout: Duration,
}

impl World {
    /// `None` on a cluster without the MachineConfig CRDs.
    pub fn machine_config_api<'w>(&'w self) -> Result<Option<MachineConfigApi<'w>>, Unknown> {
        match (self.pools.optional(), self.machine_configs.optional()) {
            (Ok(None), _) | (_, Ok(None)) => Ok(None),
            (pools, configs) => {
                let is_of_mco = *self.mco_runs.required()?;
                let api = |(pools, configs): (&'w Vec<_>, &'w Vec<_>)| MachineConfigApi {
                    is_of_mco,
                    ..MachineConfigApi::new(pools, configs)
                };
                Ok(pools?.zip(configs?).map(api))
            }
        }
    }

    /// A cluster without the CRD has none.
    pub fn policies(&self) -> Result<&super::policy::Policies, Unknown> {
        Ok(self.policies.optional()?.map_or(&[], Vec::as_slice))
    }

    /// The same.
    pub fn host_configs(&self) -> Result<&[Arc<Guarded<HostConfig>>], Unknown> {
        Ok(self.host_configs.optional()?.map_or(&[], Vec::as_slice))
    }

    pub fn node_config(&self) -> Result<Option<&Guarded<NodeConfig>>, Unknown> {
        Ok(find(self.configs.required()?, "cluster"))
    }

    /// Whether a pass that was planned on this snapshot has read something that differs in `newer`.
    pub fn is_outdated_by(&self, newer: &Self) -> bool {
        // No `..` here, so that a new input cannot be forgotten.
        macro_rules! any_of {
            ($($input:ident)+) => {{
                let Self { settings: _, $($input),+ } = self;
                $($input.is_outdated_by(&newer.$input))||+
            }};
        }
        any_of!(nodes states rollouts revisions sources file_sets pins forbidden tunings rules configs policies pools machine_configs cpu_facts pods mco_runs
            has_applier is_uninstalling bindings openshift owns_pool_crd kured kubelet_configs performance_profiles kubeadm host_configs secrets config_maps cron_jobs jobs answers)
    }
}

/// On the applier's DaemonSet, so that it goes with the release.
pub const UNINSTALLING_ANNOTATION: &str = "nodesmith.io/uninstalling";

pub fn is_uninstalling(applier: &impl kube::ResourceExt) -> bool {
    applier.annotations().contains_key(UNINSTALLING_ANNOTATION)
}
