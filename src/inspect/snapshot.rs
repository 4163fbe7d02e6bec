//! The cluster at one moment, as lists give it.

use std::collections::HashSet;
use std::sync::Arc;

use k8s_openapi::api::apps::v1::DaemonSet;
use k8s_openapi::api::core::v1::Namespace;
use kube::api::ListParams;
use kube::core::PartialObjectMeta;
use kube::{Api, Client};

use super::Setup;
use crate::api::{HostReport, NodeFeatureGroup, NodeFeatureRule};
use crate::cluster::request::Result;
use crate::cluster::unwatched;
use crate::execute::replica::stored;
use crate::model::known::{Input, Known};
use crate::model::leftovers;
use crate::model::object::{self, Objects, component, name_of, namespace_of};
use crate::model::pools::{MASTER, WORKER};
use crate::model::views::{
    Binding, ClusterOperator, CpusByNode, Daemons, DisruptionBudget, FeatureView, Guarded,
    NodeView, OpenShiftRule, PodView, SharedView, View, Workload, make_whole,
};
use crate::model::world::World;
use crate::plan::default_pool;

pub use crate::cluster::request::list;

/// Each list is sorted by name.
#[derive(Clone, Default)]
pub struct Snapshot {
    /// What follows from the other fields is filled in by [`Snapshot::world`].
    pub objects: World,
    pub features: Objects<FeatureView>,
    pub shared: Objects<SharedView>,
    pub rules: Objects<Guarded<NodeFeatureRule>>,
    /// Only those from files, to be checked.
    pub groups: Objects<Guarded<NodeFeatureGroup>>,
    pub namespaces: Objects<PartialObjectMeta<Namespace>>,
    pub reports: Objects<Guarded<HostReport>>,
    pub pods: Objects<Workload>,
    pub budgets: Objects<DisruptionBudget>,
    /// Of every release.
    appliers: Objects<PartialObjectMeta<DaemonSet>>,
}

pub async fn views<K: View>(client: &Client, params: ListParams) -> Result<Option<Objects<K>>> {
    let listed = list(Api::<K>::all(client.clone()), params).await?;
    Ok(listed.map(|objects| {
        let mut all = Vec::new();
        for mut object in objects {
            object.trim();
            object::put(&mut all, object);
        }
        all
    }))
}

/// A kind that the cluster lacks has no objects.
pub async fn all<K: View>(client: &Client, params: ListParams) -> Result<Objects<K>> {
    Ok(views(client, params).await?.unwrap_or_default())
}

/// For what refines a plan, but may be out of the user's sight.
pub fn unless_forbidden<T: Default>(read: Result<T>) -> Result<T> {
    read.or_else(|error| if error.code() == Some(403) { Ok(T::default()) } else { Err(error) })
}

/// Of both groups.
pub async fn rules(client: &Client) -> Result<Objects<Guarded<NodeFeatureRule>>> {
    let mut rules = all(client, ListParams::default()).await?;
    let others: Objects<OpenShiftRule> =
        unless_forbidden(all(client, ListParams::default()).await)?;
    others.iter().for_each(|rule| object::put(&mut rules, rule.0.clone()));
    Ok(rules)
}

pub async fn mco_runs(client: &Client) -> Result<bool> {
    let only = ListParams::default().fields("metadata.name=machine-config");
    Ok(!all::<ClusterOperator>(client, only).await?.is_empty())
}

pub async fn appliers(client: &Client) -> Result<Objects<PartialObjectMeta<DaemonSet>>> {
    all(client, ListParams::default().labels(&component("applier"))).await
}

/// The Nodes, each with whether its applier's pod is down, and whether its host has leftovers. The
/// operator watches neither pods nor HostReports for that.
pub async fn nodes(client: &Client) -> Result<Objects<NodeView>> {
    let mut nodes: Objects<NodeView> = all(client, ListParams::default()).await?;
    let pods: Objects<Workload> =
        unless_forbidden(all(client, ListParams::default().labels(&component("applier"))).await)?;
    let served =
        HashSet::<&str>::from_iter(pods.iter().filter(|pod| pod.is_ready).map(|pod| &*pod.node));
    if pods.iter().any(|pod| !pod.is_pending) {
        for node in nodes.iter_mut().filter(|node| !served.contains(node.name())) {
            Arc::make_mut(node).health.lacks_applier = true;
        }
    }
    let reports: Objects<PartialObjectMeta<HostReport>> =
        unless_forbidden(all(client, ListParams::default().labels(leftovers::LABEL)).await)?;
    for node in nodes.iter_mut().filter(|node| object::find(&reports, node.name()).is_some()) {
        Arc::make_mut(node).health.has_leftovers = true;
    }
    Ok(nodes)
}

impl Snapshot {
    /// Everything but the pods. With `node`, it has the NodeFeatures and the HostReport of that node alone.
    pub async fn read(client: &Client, node: Option<&str>) -> Result<Self> {
        let any = ListParams::default;
        let reports = match node {
            Some(node) => {
                unless_forbidden(all(client, any().fields(&format!("metadata.name={node}"))).await)?
            }
            None => Vec::new(),
        };
        let label = crate::nfd::NODE_NAME_LABEL;
        let about = node.map_or(any(), |node| any().labels(&format!("{label}={node}")));
        let objects = World {
            nodes: Input::present(nodes(client).await?),
            states: Input::present(all(client, any()).await?),
            tunings: Input::present(all(client, any()).await?),
            configs: Input::present(all(client, any()).await?),
            policies: Input::present(all(client, any()).await?),
            kubelet_configs: Input::new(Known::found(views(client, any()).await?)),
            performance_profiles: Input::present(all(client, any()).await?),
            host_configs: Input::present(all(client, any()).await?),
            rollouts: Input::present(all(client, any()).await?),
            revisions: Input::present(all(client, any()).await?),
            sources: Input::present(all(client, any()).await?),
            file_sets: Input::present(all(client, any()).await?),
            pins: Input::present(all(client, any()).await?),
            pools: Input::new(Known::found(views(client, any()).await?)),
            machine_configs: Input::new(Known::found(views(client, any()).await?)),
            mco_runs: Input::present(mco_runs(client).await?),
            ..Self::blank().objects
        };
        let mut snapshot = Self {
            objects: World { has_applier: Input::default(), ..objects },
            features: all(client, about).await?,
            reports,
            shared: unless_forbidden(all(client, any()).await)?,
            rules: rules(client).await?,
            appliers: appliers(client).await?,
            ..Self::default()
        };
        snapshot.make_features_whole();
        Ok(snapshot)
    }

    /// The NodeFeatures alone.
    pub async fn read_features(client: &Client) -> Result<Self> {
        let any = ListParams::default;
        let objects =
            World { nodes: Input::present(all(client, any()).await?), ..World::default() };
        let (features, shared) =
            (all(client, any()).await?, unless_forbidden(all(client, any()).await)?);
        let mut snapshot = Self { objects, features, shared, ..Self::default() };
        snapshot.make_features_whole();
        Ok(snapshot)
    }

    pub fn make_features_whole(&mut self) {
        let find = |namespace: &str, name: &str| {
            Some(self.shared[object::position(&self.shared, name, namespace).ok()?].clone())
        };
        self.features =
            self.features.iter().map(|feature| make_whole(feature.clone(), find)).collect();
    }

    /// What only a plan needs.
    pub async fn read_for_plan(&mut self, client: &Client, setup: &Setup) -> Result {
        let (objects, any) = (&mut self.objects, ListParams::default);
        self.reports = unless_forbidden(all(client, any()).await)?;
        let bindings = all(client, any().labels(Binding::SELECTOR)).await;
        objects.bindings = Input::present(unless_forbidden(bindings)?);
        if matches!(objects.pools.optional(), Ok(Some(_))) {
            let is_ours = unless_forbidden(unwatched::owns_pool_crd(client).await)?;
            objects.owns_pool_crd = Input::present(is_ours);
        }
        if setup.options.hosts.manage_openshift_node_config {
            match unwatched::openshift(client).await {
                Err(error) if error.code() == Some(403) => objects.openshift = Input::default(),
                found => objects.openshift = Input::new(Known::found(found?)),
            }
        }
        Ok(())
    }

    pub async fn read_namespaces(&mut self, client: &Client) -> Result {
        self.namespaces = all(client, ListParams::default()).await?;
        Ok(())
    }

    pub async fn read_pods(&mut self, client: &Client) -> Result {
        self.pods = all(client, ListParams::default().fields("spec.nodeName!=")).await?;
        let sets: Objects<Daemons> = unless_forbidden(all(client, ListParams::default()).await)?;
        for pod in self.pods.iter_mut().filter(|pod| pod.belongs_to_node) {
            if let Some(set) = sets.iter().find(|set| set.metadata.uid == pod.controller) {
                Arc::make_mut(pod).requirements.clone_from(&set.requirements);
            }
        }
        Ok(())
    }

    pub async fn read_budgets(&mut self, client: &Client) -> Result {
        self.budgets = all(client, ListParams::default()).await?;
        Ok(())
    }

    /// A cluster as the chart sets it up with the applier, but for its pools.
    pub fn blank() -> Self {
        fn none<K>() -> Input<Objects<K>> {
            Input::present(Vec::new())
        }
        let objects = World {
            nodes: none(),
            states: none(),
            rollouts: none(),
            revisions: none(),
            sources: none(),
            file_sets: none(),
            pins: none(),
            forbidden: Input::present(Vec::new()),
            tunings: none(),
            configs: none(),
            policies: none(),
            kubelet_configs: none(),
            performance_profiles: none(),
            kubeadm: none(),
            host_configs: none(),
            secrets: Input::new(Known::Absent),
            config_maps: Input::new(Known::Absent),
            kured: Input::new(Known::Absent),
            cron_jobs: Input::new(Known::Absent),
            jobs: Input::new(Known::Absent),
            answers: Input::new(Known::Absent),
            pools: none(),
            machine_configs: none(),
            bindings: none(),
            mco_runs: Input::present(false),
            has_applier: Input::present(true),
            owns_pool_crd: Input::present(false),
            ..World::default()
        };
        Self { objects, ..Self::default() }
    }

    /// Makes the release one with the applier, or one without.
    pub fn set_applier(&mut self, is_installed: bool) {
        (self.objects.has_applier, self.appliers) = (Input::present(is_installed), Vec::new());
    }

    pub fn add_default_pools(&mut self) {
        if let Some(pools) = self.objects.pools.edit() {
            for name in [MASTER, WORKER] {
                object::put(pools, Guarded(Ok(default_pool(name))));
            }
        }
    }

    pub fn nodes(&self) -> &[Arc<NodeView>] {
        stored(&self.objects.nodes)
    }

    /// As the operator with this set-up sees it.
    pub fn world(&self, setup: &Setup) -> World {
        let is_own = |applier: &Arc<_>| namespace_of(&**applier) == setup.namespace;
        let is_assumed = self.objects.has_applier.required() == Ok(&true);
        World {
            settings: Arc::new(setup.options.settings(&setup.namespace)),
            cpu_facts: Input::present(CpusByNode::new(self.features.clone(), &setup.namespace)),
            rules: Input::present(self.rules.clone()),
            pods: Input::present(
                self.pods.iter().map(|pod| Arc::new(PodView::from(&**pod))).collect(),
            ),
            has_applier: Input::present(is_assumed || self.appliers.iter().any(is_own)),
            is_uninstalling: Input::present(
                self.appliers
                    .iter()
                    .any(|one| is_own(one) && crate::model::world::is_uninstalling(&**one)),
            ),
            ..self.objects.clone()
        }
    }

    /// Where an applier runs, or else where the agents or nfd-workers publish.
    pub fn likely_namespace(&self) -> Option<&str> {
        let own = self.features.iter().filter(|one| one.node.as_deref() == Some(name_of(&***one)));
        let of_agents = own.min_by_key(|one| !one.is_from_worker).map(|one| namespace_of(&**one));
        self.appliers.first().map(|one| namespace_of(&**one)).or(of_agents)
    }
}
