//! The operator's view of the cluster: one watch a kind, shared by every reconciler.

mod guarded;
mod node;
mod resource;
mod store;
mod views;

use std::sync::Arc;

use futures::future::BoxFuture;
use k8s_openapi::api::apps::v1::DaemonSet;
use k8s_openapi::api::core::v1::Namespace;
use kube::core::PartialObjectMeta;
use kube::{Resource, ResourceExt};
use kube_runtime::watcher;

pub use guarded::Guarded;
pub use node::{CONTROL_PLANE_LABEL, NodeView, WrittenNode};
pub use store::{Cache, Cached};
pub use views::{ClusterOperator, FeatureView, PodView};

use super::context::Context;
use super::{controller, tuning};
use crate::api::{
    MachineConfig, MachineConfigPool, NodeConfig, NodeFeatureGroup, NodeFeatureRule, NodeState,
    NodeTuning,
};
use crate::pools::Pools;
use crate::telemetry::Tasks;

/// A page of these large objects is held in memory twice while it is decoded.
const MAX_FEATURES_IN_A_PAGE: u32 = 20;
const MAX_NODES_IN_A_PAGE: u32 = 100;

#[derive(Default)]
pub struct Caches {
    pub nodes: Cache<NodeView>,
    pub features: Cache<FeatureView>,
    pub rules: Cache<Guarded<NodeFeatureRule>>,
    pub groups: Cache<Guarded<NodeFeatureGroup>>,
    pub namespaces: Cache<PartialObjectMeta<Namespace>>,
    pub tunings: Cache<Guarded<NodeTuning>>,
    pub pods: Cache<PodView>,
    pub pools: Cache<Guarded<MachineConfigPool>>,
    pub machine_configs: Cache<Guarded<MachineConfig>>,
    pub cluster_operators: Cache<ClusterOperator>,
    pub configs: Cache<Guarded<NodeConfig>>,
    pub states: Cache<Guarded<NodeState>>,
    pub appliers: Cache<PartialObjectMeta<DaemonSet>>,
}

pub fn start(context: &Arc<Context>, tasks: &mut Tasks) {
    let page_size = match context.config().informer_page_size {
        0 => u32::MAX,
        size => size,
    };
    let pages = |most: u32| watcher::Config::default().page_size(page_size.min(most));
    let only = |name: &str| pages(1).fields(&format!("metadata.name={name}"));
    tasks.spawn("Nodes", always(context, |all| &all.nodes, pages(MAX_NODES_IN_A_PAGE)));
    tasks
        .spawn("NodeFeatures", always(context, |all| &all.features, pages(MAX_FEATURES_IN_A_PAGE)));
    tasks.spawn("NodeFeatureRules", always(context, |all| &all.rules, pages(500)));
    tasks.spawn("NodeTunings", always(context, |all| &all.tunings, pages(500)));
    tasks.spawn("MachineConfigPools", always(context, |all| &all.pools, pages(500)));
    tasks.spawn(
        "MachineConfigs",
        always(context, |all| &all.machine_configs, pages(MAX_FEATURES_IN_A_PAGE)),
    );
    tasks.spawn(
        "ClusterOperators",
        always(context, |all| &all.cluster_operators, only("machine-config")),
    );
    tasks.spawn("NodeConfigs", always(context, |all| &all.configs, only("cluster")));
    tasks.spawn("NodeStates", always(context, |all| &all.states, pages(500)));
    tasks.spawn(
        "Appliers",
        always(context, |all| &all.appliers, pages(1).labels(&component("applier"))),
    );

    let config_changes = || controller::changes(context.config.clone());
    let wanted = |context: &Context| context.options.groups;
    tasks.spawn(
        "NodeFeatureGroups",
        on_demand(context, |all| &all.groups, pages(500), config_changes(), wanted),
    );
    let wanted =
        |context: &Context| context.config().restrictions.node_feature_namespace_selector.is_some();
    tasks.spawn(
        "Namespaces",
        on_demand(context, |all| &all.namespaces, pages(500), config_changes(), wanted),
    );
    let changes = context.caches.tunings.changes();
    let scheduled = pages(MAX_NODES_IN_A_PAGE).fields("spec.nodeName!=");
    tasks
        .spawn("Pods", on_demand(context, |all| &all.pods, scheduled, changes, tuning::needs_pods));
}

fn always<K: Cached>(
    context: &Arc<Context>,
    cache: fn(&Caches) -> &Cache<K>,
    config: watcher::Config,
) -> BoxFuture<'static, ()> {
    on_demand(context, cache, config, Box::pin(futures::stream::pending()), |_| true)
}

fn on_demand<K: Cached>(
    context: &Arc<Context>,
    cache: fn(&Caches) -> &Cache<K>,
    config: watcher::Config,
    changes: controller::Changes,
    wanted: fn(&Context) -> bool,
) -> BoxFuture<'static, ()> {
    let context = context.clone();
    Box::pin(async move {
        cache(&context.caches).fill(&context.connection, config, changes, || wanted(&context)).await
    })
}

impl Caches {
    /// Waits until each cache has synced, or its kind is known to be absent or not needed.
    pub async fn all_known(&self) {
        tokio::join!(
            self.nodes.known(),
            self.features.known(),
            self.rules.known(),
            self.groups.known(),
            self.namespaces.known(),
            self.tunings.known(),
            self.pods.known(),
            self.pools.known(),
            self.machine_configs.known(),
            self.cluster_operators.known(),
            self.configs.known(),
            self.states.known(),
            self.appliers.known(),
        );
    }

    /// A standby's watch may have gone silent unnoticed, and old instructions would undo the last
    /// leader's work. These kinds are small, so a new leader lists them again.
    pub fn refresh_instructions(&self) {
        self.rules.refresh();
        self.tunings.refresh();
        self.pools.refresh();
        self.configs.refresh();
        self.machine_configs.refresh();
        self.appliers.refresh();
    }

    /// Whether OpenShift's Machine Config Operator runs, if that is known. Its CRDs prove nothing.
    pub fn mco_runs(&self) -> Option<bool> {
        self.cluster_operators.is_known().then(|| !self.cluster_operators.all().is_empty())
    }

    /// Whether the chart has installed the applier, if that is known.
    pub fn has_applier(&self) -> Option<bool> {
        self.appliers.is_current().then(|| !self.appliers.all().is_empty())
    }

    /// Pools and MachineConfigs. The outer `None` is "not known yet", the inner "no such API".
    pub fn machine_config_api(&self) -> Option<Option<MachineConfigApi>> {
        let is_present = self.pools.is_current() && self.machine_configs.is_current();
        let is_absent = self.pools.is_missing() || self.machine_configs.is_missing();
        let read = || MachineConfigApi::new(&self.pools.all(), self.machine_configs.all());
        (is_present || is_absent).then(|| is_present.then(read))
    }
}

pub struct MachineConfigApi {
    pub pools: Pools,
    pub pool_objects: Vec<Arc<Guarded<MachineConfigPool>>>,
    /// Sorted by name.
    pub stored: Vec<Arc<Guarded<MachineConfig>>>,
}

impl MachineConfigApi {
    pub fn new(
        pools: &[Arc<Guarded<MachineConfigPool>>],
        configs: Vec<Arc<Guarded<MachineConfig>>>,
    ) -> Self {
        let specs = pools.iter().map(|pool| {
            (
                name_of(&**pool),
                pool.0.as_ref().map(|pool| &pool.spec).map_err(|invalid| invalid.error.as_str()),
            )
        });
        Self { pools: Pools::new(specs), pool_objects: pools.to_vec(), stored: configs }
    }

    pub fn config(&self, name: &str) -> Option<&MachineConfig> {
        self.configs().find(|config| name_of(*config) == name)
    }

    pub fn configs(&self) -> impl Iterator<Item = &MachineConfig> {
        self.stored.iter().filter_map(|config| config.0.as_ref().ok())
    }
}

/// The label selector of one of the chart's programs.
pub fn component(program: &str) -> String {
    format!("app.kubernetes.io/name=nodesmith,app.kubernetes.io/component={program}")
}

pub fn name_of(object: &impl Resource) -> &str {
    object.meta().name.as_deref().unwrap_or_default()
}

pub fn namespace_of(object: &impl ResourceExt) -> &str {
    object.meta().namespace.as_deref().unwrap_or_default()
}
