//! Publishes what each NUMA node of this host has left, as the NodeResourceTopology named after its Node.

mod describe;
mod hardware;
mod kubelet;
mod kubelet_config;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::Node;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, PostParams};
use kube::{Api, Client, Resource, ResourceExt};
use prometheus_client::metrics::counter::Counter;
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::watch;
use tokio::time::sleep;
use tracing::{info, warn};

pub use kubelet_config::ConfigSource;

use crate::cluster::Backoff;
use crate::cluster::request::send;
use crate::config::{self, Klog, Settled};
use crate::telemetry::Health;

const LONGEST_RETRY: Duration = Duration::from_secs(30);
/// Below the kubelet's folder. A change of one means that a pod has taken or freed something.
const CHECKPOINTS: [&str; 3] =
    ["cpu_manager_state", "memory_manager_state", "device-plugins/kubelet_internal_checkpoint"];

/// What could not be read or written, and why.
#[derive(Debug, thiserror::Error)]
#[error("{0}: {1}")]
pub struct Error(String, String);

impl Error {
    fn at(place: impl ToString) -> impl Fn(&(dyn std::error::Error + 'static)) -> Self {
        let place = place.to_string();
        move |error| Self(place.clone(), crate::message::describe(error))
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Config {
    /// The resources to leave out, by a node's name or `*`.
    exclude_list: BTreeMap<String, Vec<String>>,
    klog: Klog,
}

impl config::Config for Config {
    fn check(&self, _: &mut Vec<String>) -> Result<(), String> {
        Ok(())
    }

    fn klog(&self) -> &Klog {
        &self.klog
    }
}

pub struct Updater {
    pub node: String,
    /// `None` publishes nothing.
    pub client: Option<Client>,
    pub config: watch::Receiver<Arc<Config>>,
    pub host_root: PathBuf,
    pub socket: PathBuf,
    pub state_folder: Option<PathBuf>,
    pub kubelet_config: ConfigSource,
    pub namespace: String,
    pub has_fingerprint: bool,
    /// Zero turns the timer off.
    pub interval: Duration,
    pub errors: Counter,
}

impl Updater {
    pub async fn run(mut self, health: Health) {
        let (mut backoff, folder) = (Backoff::up_to(LONGEST_RETRY), self.state_folder.clone());
        let stamps = || {
            CHECKPOINTS.map(|name| {
                folder.as_ref()?.join(name).metadata().and_then(|file| file.modified()).ok()
            })
        };
        loop {
            let mut checkpoints = Settled::new(stamps());
            if let Err(error) = self.scan().await {
                self.errors.inc();
                warn!(error = error.to_string(), "the scan has failed; trying again");
                sleep(backoff.delay()).await;
                continue;
            }
            backoff.reset();
            health.set_ready().await;
            tokio::select! {
                () = sleep(if self.interval.is_zero() { Duration::MAX } else { self.interval }) => {}
                _ = checkpoints.next_change(stamps) => {}
                _ = self.config.changed() => {}
            }
        }
    }

    /// Everything is read anew each time, since a device plugin may register at any moment.
    pub async fn scan(&self) -> Result<Value, Error> {
        let (allocatable, pods) = kubelet::resources(&self.socket).await?;
        let (kubelet_config, config) = (
            self.kubelet_config.read(self.state_folder.as_deref()).await?,
            self.config.borrow().clone(),
        );
        let fields = describe::describe(&describe::Scan {
            hardware: &hardware::read(&self.host_root)?,
            allocatable: &allocatable,
            pods: &pods.pods,
            kubelet_config: &kubelet_config,
            namespace: &self.namespace,
            excluded: &Vec::from_iter(
                [&*self.node, "*"]
                    .into_iter()
                    .filter_map(|key| config.exclude_list.get(key))
                    .flatten(),
            ),
            has_fingerprint: self.has_fingerprint,
        });
        if let Some(client) = &self.client {
            send(|| self.node.clone(), self.publish(client, &fields))
                .await
                .map_err(|error| Error::at("publishing the NodeResourceTopology")(&error))?;
        }
        Ok(fields)
    }

    /// Its Node owns it, so it goes with the Node.
    async fn publish(&self, client: &Client, fields: &Value) -> kube::Result<()> {
        let kind =
            GroupVersionKind::gvk("topology.node.k8s.io", "v1alpha2", "NodeResourceTopology");
        let resource = ApiResource::from_gvk_with_plural(&kind, "noderesourcetopologies");
        let api = Api::<DynamicObject>::all_with(client.clone(), &resource);
        let stored = api.get_opt(&self.node).await?;
        // nfd-topology-updater makes its namespace the owner.
        let is_owned = |stored: &DynamicObject| {
            stored.owner_references().iter().any(|owner| owner.kind == "Node")
        };
        if stored.as_ref().is_some_and(|stored| stored.data == *fields && is_owned(stored)) {
            return Ok(());
        }
        let is_new = stored.is_none();
        let mut object = stored
            .unwrap_or_else(|| DynamicObject::new(&self.node, &resource))
            .data(fields.clone());
        if !is_owned(&object) {
            let owner =
                Api::<Node>::all(client.clone()).get_metadata(&self.node).await?.owner_ref(&());
            object.metadata.owner_references = Some(Vec::from_iter(owner));
        }
        match is_new {
            true => api.create(&PostParams::default(), &object).await?,
            false => api.replace(&self.node, &PostParams::default(), &object).await?,
        };
        info!("NodeResourceTopology written");
        Ok(())
    }
}
