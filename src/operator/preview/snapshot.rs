//! The cluster at one moment, in the forms that the reconcilers read.

use std::fmt::Debug;
use std::sync::Arc;

use k8s_openapi::api::apps::v1::DaemonSet;
use k8s_openapi::api::core::v1::Namespace;
use kube::api::ListParams;
use kube::core::PartialObjectMeta;
use kube::{Api, Client, Resource};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::workloads::Workload;
use crate::api::{
    MachineConfig, MachineConfigPool, NodeConfig, NodeFeatureGroup, NodeFeatureRule, NodeState,
    NodeTuning,
};
use crate::operator::cache::{
    Cached, ClusterOperator, FeatureView, Guarded, MachineConfigApi, NodeView, component, name_of,
    namespace_of,
};
use crate::operator::context::{Result, send};
use crate::operator::default_pools;
use crate::pools::{MASTER, WORKER};

const PAGE_SIZE: u32 = 100;

/// Each list is sorted by name.
#[derive(Clone, Default)]
pub struct Snapshot {
    pub nodes: Vec<Arc<NodeView>>,
    pub features: Vec<Arc<FeatureView>>,
    pub rules: Vec<Arc<Guarded<NodeFeatureRule>>>,
    /// Only those from files, to be checked.
    pub groups: Vec<Arc<Guarded<NodeFeatureGroup>>>,
    pub namespaces: Vec<Arc<PartialObjectMeta<Namespace>>>,
    pub tunings: Vec<Arc<Guarded<NodeTuning>>>,
    /// `None` on a cluster without the MachineConfig API.
    pub pools: Option<Vec<Arc<Guarded<MachineConfigPool>>>>,
    pub machine_configs: Vec<Arc<Guarded<MachineConfig>>>,
    pub configs: Vec<Arc<Guarded<NodeConfig>>>,
    pub states: Vec<Arc<Guarded<NodeState>>>,
    pub pods: Vec<Arc<Workload>>,
    pub mco_runs: bool,
    pub has_applier: bool,
}

/// `None` if the cluster does not have the kind.
pub async fn list<K>(api: Api<K>, params: ListParams) -> Result<Option<Vec<K>>>
where
    K: Resource<DynamicType = ()> + Clone + DeserializeOwned + Debug,
{
    let (mut all, mut params) = (Vec::new(), params.limit(PAGE_SIZE));
    loop {
        let page = match send(|| format!("listing {}", K::plural(&())), api.list(&params)).await {
            Err(error) if error.code() == Some(404) => return Ok(None),
            page => page?,
        };
        all.extend(page.items);
        params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        if params.continue_token.is_none() {
            return Ok(Some(all));
        }
    }
}

pub async fn cached<K: Cached>(client: &Client, params: ListParams) -> Result<Option<Vec<Arc<K>>>> {
    let listed = list(Api::<K>::all(client.clone()), params).await?;
    Ok(listed.map(|objects| {
        let mut all = Vec::new();
        objects.into_iter().for_each(|object| put(&mut all, object));
        all
    }))
}

pub async fn mco_runs(client: &Client) -> Result<bool> {
    let only = ListParams::default().fields("metadata.name=machine-config");
    Ok(cached::<ClusterOperator>(client, only).await?.is_some_and(|found| !found.is_empty()))
}

pub async fn has_applier(client: &Client) -> Result<bool> {
    let ours = ListParams::default().labels(&component("applier"));
    Ok(cached::<PartialObjectMeta<DaemonSet>>(client, ours)
        .await?
        .is_some_and(|found| !found.is_empty()))
}

/// Adds the object, or replaces the one of its name.
pub fn put<K: Cached>(all: &mut Vec<Arc<K>>, mut object: K) {
    object.trim();
    let key = (name_of(&object), namespace_of(&object));
    match all.binary_search_by(|one| (name_of(&**one), namespace_of(&**one)).cmp(&key)) {
        Ok(at) => all[at] = Arc::new(object),
        Err(at) => all.insert(at, Arc::new(object)),
    }
}

fn lay<K: Cached>(all: &mut Vec<Arc<K>>, object: &Value) -> serde_json::Result<()> {
    serde_json::from_str(&object.to_string()).map(|object| put(all, object))
}

impl Snapshot {
    /// Everything but the pods, or with `node` only what bears on that node. It only reads.
    pub async fn read(client: &Client, node: Option<&str>) -> Result<Self> {
        let all = ListParams::default;
        let named = node.map_or(all(), |node| all().fields(&format!("metadata.name={node}")));
        let label = crate::nfd::NODE_NAME_LABEL;
        let about = node.map_or(all(), |node| all().labels(&format!("{label}={node}")));
        Ok(Self {
            nodes: cached(client, named.clone()).await?.unwrap_or_default(),
            features: cached(client, about).await?.unwrap_or_default(),
            rules: cached(client, all()).await?.unwrap_or_default(),
            tunings: cached(client, all()).await?.unwrap_or_default(),
            pools: cached(client, all()).await?,
            machine_configs: cached(client, all()).await?.unwrap_or_default(),
            configs: cached(client, all()).await?.unwrap_or_default(),
            states: cached(client, named).await?.unwrap_or_default(),
            mco_runs: mco_runs(client).await?,
            has_applier: has_applier(client).await?,
            ..Self::default()
        })
    }

    pub async fn read_namespaces(&mut self, client: &Client) -> Result {
        self.namespaces = cached(client, ListParams::default()).await?.unwrap_or_default();
        Ok(())
    }

    pub async fn read_pods(&mut self, client: &Client) -> Result {
        let scheduled = ListParams::default().fields("spec.nodeName!=");
        self.pods = cached(client, scheduled).await?.unwrap_or_default();
        Ok(())
    }

    /// A cluster as the chart sets it up with the applier, but for its pools.
    pub fn blank() -> Self {
        Self { pools: Some(Vec::new()), has_applier: true, ..Self::default() }
    }

    pub fn add_default_pools(&mut self) {
        if let Some(pools) = &mut self.pools {
            [MASTER, WORKER]
                .into_iter()
                .for_each(|name| put(pools, Guarded(Ok(default_pools::pool(name)))));
        }
    }

    /// Puts an object in the place of the one of its name. `namespace` is for one that names none.
    pub fn lay(
        &mut self,
        kind: &str,
        object: &Value,
        namespace: &str,
    ) -> std::result::Result<(), String> {
        let mut object = object.clone();
        let is_namespaced = ["NodeFeature", "NodeFeatureGroup", "Pod"].contains(&kind);
        let written = object["metadata"]["namespace"].as_str().filter(|name| !name.is_empty());
        object["metadata"]["namespace"] =
            json!(is_namespaced.then_some(written.unwrap_or(namespace)));
        self.mco_runs |= kind == "ClusterOperator";
        let laid = match (kind, &mut self.pools) {
            ("MachineConfig" | "MachineConfigPool", None) => {
                return Err("the cluster has no MachineConfig API; set the Helm value machineConfigAPI.install=true".into());
            }
            ("MachineConfigPool", Some(pools)) => lay(pools, &object),
            ("MachineConfig", _) => lay(&mut self.machine_configs, &object),
            ("Node", _) => lay(&mut self.nodes, &object),
            ("NodeFeature", _) => lay(&mut self.features, &object),
            ("NodeFeatureRule", _) => lay(&mut self.rules, &object),
            ("NodeFeatureGroup", _) => lay(&mut self.groups, &object),
            ("Namespace", _) => lay(&mut self.namespaces, &object),
            ("NodeTuning", _) => lay(&mut self.tunings, &object),
            ("NodeConfig", _) => lay(&mut self.configs, &object),
            ("NodeState", _) => lay(&mut self.states, &object),
            ("Pod", _) => lay(&mut self.pods, &object),
            _ => Ok(()),
        };
        laid.map_err(|error| error.to_string())
    }

    pub fn api(&self) -> Option<MachineConfigApi> {
        Some(MachineConfigApi::new(self.pools.as_ref()?, self.machine_configs.clone()))
    }

    /// Where the agents, or nfd-workers, publish.
    pub fn agents_namespace(&self) -> Option<&str> {
        let own = self.features.iter().filter(|one| one.node.as_deref() == Some(name_of(&***one)));
        own.min_by_key(|one| !one.is_from_worker).map(|one| namespace_of(&**one))
    }
}
