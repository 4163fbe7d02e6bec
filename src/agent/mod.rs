//! Publishes what discovery finds, as the NodeFeature named after this node.

mod config;
mod publish;
mod share;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use kube::api::PartialObjectMeta;
use kube::{Api, ResourceExt};
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};
use tracing::{Instrument, debug, info_span, warn};

pub use config::{Config, Owner};
pub use publish::{Publisher, node_feature};

use crate::api::{NodeFeature, NodeFeatureSpec};
use crate::cluster::{self, Backoff, Connection};
use crate::config::Settled;
use crate::discovery::Machine;
use crate::message::describe;
use crate::telemetry::{self, Health, Tasks};
use publish::Published;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
const LONGEST_RETRY: Duration = Duration::from_secs(30);
/// Someone who keeps rewriting the object, such as a leftover nfd-worker, is answered this often.
const REPAIR_PAUSE: Duration = Duration::from_millis(500);
const ONE_SHOT_TRIES: usize = 7;

#[derive(Debug, thiserror::Error)]
#[error("cannot publish NodeFeature {0}: {1}")]
pub struct PublishError(String, String);

pub struct Agent {
    machine: Arc<Machine>,
    /// Absent only when nothing is to be published and there is no cluster.
    publisher: Option<Publisher>,
    config: watch::Receiver<Arc<Config>>,
    discovery_seconds: Histogram,
    problems: BTreeSet<String>,
    published: Option<Published>,
}

impl Agent {
    pub fn new(
        machine: Machine,
        connection: Option<Connection>,
        config: watch::Receiver<Arc<Config>>,
        registry: &mut Registry,
    ) -> Self {
        telemetry::register_build_info(registry, "nfd_worker_build_info");
        let discovery_seconds = Histogram::new([0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0]);
        for prefix in ["nfd_worker", "nfd"] {
            let name = format!("{prefix}_feature_discovery_duration_seconds");
            registry.register(name, "Time taken to discover features", discovery_seconds.clone());
        }
        let publisher =
            connection.map(|connection| Publisher::new(connection, machine.node_name()));
        let machine = Arc::new(machine);
        Self {
            machine,
            publisher,
            config,
            discovery_seconds,
            problems: BTreeSet::new(),
            published: None,
        }
    }

    /// Has it store large features once for all nodes.
    pub fn sharing(mut self, is_on: bool) -> Self {
        self.publisher.iter_mut().for_each(|publisher| publisher.shares = is_on);
        self
    }

    pub async fn run_once(mut self) -> Result<(), PublishError> {
        let mut backoff = Backoff::up_to(LONGEST_RETRY);
        for _ in 1..ONE_SHOT_TRIES {
            if self.pass().await.is_ok() {
                return Ok(());
            }
            sleep(backoff.delay()).await;
        }
        self.pass().await
    }

    pub fn start(self, health: Health, tasks: &mut Tasks) {
        let (sender, stored_version) = watch::channel(None);
        let watch = self.publisher.as_ref().map(|publisher| {
            watch_own_object(
                publisher.connection.clone(),
                publisher.node_name.clone(),
                sender.clone(),
            )
        });
        tasks.spawn("watch", async move {
            futures::future::OptionFuture::from(watch).await;
            sender.closed().await;
        });
        tasks.spawn("agent", self.run(stored_version, health));
    }

    async fn run(mut self, mut stored_version: watch::Receiver<Option<String>>, health: Health) {
        let mut backoff = Backoff::up_to(LONGEST_RETRY);
        let machine = self.machine.clone();
        loop {
            // Any pass reads the drop-ins, so a change is a change since the latest pass.
            let mut drop_ins = Settled::new(machine.drop_in_stamp());
            if let Err(error) = self.pass().await {
                warn!(error = error.to_string(), "trying again");
                sleep(backoff.delay()).await;
                continue;
            }
            backoff.reset();
            health.set_ready().await;
            let interval = self.config.borrow().core.interval();
            let own_version = self.published.as_ref().map(|published| &published.resource_version);
            let changed_by_another = async {
                while stored_version.changed().await.is_ok() {
                    if own_version.is_some_and(|own| *own != *stored_version.borrow()) {
                        break;
                    }
                }
            };
            tokio::select! {
                () = sleep(interval) => {}
                _ = self.config.changed() => {}
                _ = drop_ins.next_change(|| machine.drop_in_stamp()) => {}
                () = changed_by_another => {
                    self.published = None;
                    sleep(REPAIR_PAUSE).await;
                }
            }
        }
    }

    async fn pass(&mut self) -> Result<(), PublishError> {
        let span = info_span!(
            "discover",
            node = self.machine.node_name(),
            trace_id = tracing::field::Empty
        );
        let span = telemetry::follow(span, None);
        let config = self.config.borrow_and_update().clone();
        let spec = self.discover(config.clone()).instrument(span.clone()).await;
        let owners = config.core.owners();
        let is_current =
            |known: &Published| known.spec == spec && known.owners.as_deref() == Some(owners);
        if config.core.no_publish || self.published.as_ref().is_some_and(is_current) {
            return Ok(());
        }
        let fail = |problem: String| PublishError(self.machine.node_name().to_owned(), problem);
        let publisher = self
            .publisher
            .as_ref()
            .ok_or_else(|| fail("there were no credentials at start".into()))?;
        let published =
            timeout(REQUEST_TIMEOUT, publisher.publish(spec, owners)).instrument(span).await;
        let published = published.map_err(|_| fail("the API server does not answer".into()))?;
        self.published = Some(published.map_err(|error| fail(describe(&error)))?);
        Ok(())
    }

    /// A problem is logged when it appears, not each time that it is met.
    async fn discover(&mut self, config: Arc<Config>) -> NodeFeatureSpec {
        let (machine, started) = (self.machine.clone(), Instant::now());
        // A stuck driver can block a read of sysfs, which must not silence the health endpoints.
        let discovery =
            move || machine.discover(&config.core.selection(), &config.sources, Timestamp::now());
        let discovered = tokio::task::spawn_blocking(discovery).await;
        let discovered =
            discovered.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()));
        self.discovery_seconds.observe(started.elapsed().as_secs_f64());
        for problem in discovered.problems.difference(&self.problems) {
            warn!(problem, "discovery is incomplete");
        }
        self.problems = discovered.problems;
        debug!(labels = discovered.spec.labels.len(), "discovery done");
        discovered.spec
    }
}

/// Sends the object's resource version whenever it is seen, and `None` when it is gone.
async fn watch_own_object(
    connection: Connection,
    name: String,
    versions: watch::Sender<Option<String>>,
) {
    let api =
        |client| Api::<PartialObjectMeta<NodeFeature>>::namespaced(client, &connection.namespace);
    let handle = |object: Option<_>| {
        _ = versions.send(object.as_ref().and_then(ResourceExt::resource_version))
    };
    cluster::follow_one(&connection, api, &name, Backoff::up_to(LONGEST_RETRY), handle).await;
}
