//! Changes its own host to match the NodeState of its node.
//!
//! `engine` runs a pass. For each of the `sections` it observes the `host`, decides in a pure step,
//! and then acts. A change is a `trial`, which the host's `kit` undoes `alone` unless it is confirmed.
//! `loaders`, `distributions` and `settings` are tables of what a host can have.

pub mod alone;
mod components;
mod distributions;
pub mod engine;
pub mod error;
mod fields;
mod file_sets;
pub mod host;
mod journal;
mod kit;
pub mod loaders;
mod local_client;
pub mod orders;
mod publish;
pub mod report;
mod requests;
mod running;
mod sections;
mod settings;
mod trial;
mod units;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use kube::Api;
use tokio::sync::{Notify, oneshot, watch};
use tracing::error;

use crate::cluster::{self, Backoff, Connection};
use crate::model::sealing::ApplierKey;
use crate::telemetry::{Health, Tasks};
use engine::{Applier, Environment};
use error::{Error, Result};
use host::local::{self, LocalHost};
use orders::Orders;
use publish::Report;
use requests::Requests;

pub use sections::status;

/// How often the host's files are compared again, which is how an upgrade is noticed.
const IDLE_PAUSE: Duration = Duration::from_secs(10);
const BUSY_PAUSE: Duration = Duration::from_secs(1);
const WAIT_FOR_REPORT: Duration = Duration::from_secs(5);
const LONGEST_RETRY: Duration = Duration::from_secs(8);
/// A pass in which this many commands in a row ran into their deadline would still count as alive.
const COMMANDS_IN_A_PASS: u32 = 10;

pub struct Options {
    pub node_name: String,
    pub host_root: PathBuf,
    pub chroot: bool,
    pub recovery_timeout: Duration,
    pub command_timeout: Duration,
}

/// The host is worked on by one thread of its own, since all of that work blocks.
pub async fn start(
    connection: Connection,
    options: Options,
    health: Health,
    tasks: &mut Tasks,
) -> Result {
    let Options { node_name, host_root, chroot, recovery_timeout, command_timeout } = options;
    let (sender, mut orders) = watch::channel(None);
    let (reports, to_publish) = watch::channel(Default::default());
    let (passes, finished_passes) = watch::channel(());
    let tried = Arc::new(Notify::new());
    let own_state =
        watch_own_state(connection.clone(), node_name.clone(), sender, tried.clone(), health);
    tasks.spawn("watch", own_state);
    tasks.spawn("report", publish::run(connection.clone(), node_name, to_publish, tried));
    let longest_pass = command_timeout.max(IDLE_PAUSE).saturating_mul(COMMANDS_IN_A_PASS);
    tasks.spawn("applier", watch_passes(finished_passes, longest_pass));

    let requests = Requests::new(connection);
    let random = ring::rand::generate(&ring::rand::SystemRandom::new());
    let key = ApplierKey::new(
        random.map_err(|_| Error::Missing("a source of random numbers".into()))?.expose(),
    );
    let (entered, has_entered) = oneshot::channel();
    std::thread::spawn(move || {
        let root = if chroot { local::enter(&host_root) } else { Ok(host_root.clone()) };
        let root = match root.map_err(Error::io(format!("entering {host_root:?}"))) {
            Ok(root) => root,
            Err(error) => return drop(entered.send(error)),
        };
        drop(entered);
        let client = requests.clone();
        let mut host = LocalHost::new(root, command_timeout);
        host.get = Box::new(move |to| client.get(to));
        let mut applier = Applier::new(recovery_timeout, key);
        let mut report =
            Report { spec: applier.report(&host, requests.now()), has_leftovers: None };
        reports.send_replace(report.clone());
        let mut is_listed = false;
        loop {
            let latest = {
                let latest = orders.borrow_and_update();
                is_listed |= latest.has_changed();
                latest.clone()
            };
            let is_busy = applier.pass(&host, &requests, latest.clone());
            report.spec = applier.report(&host, requests.now());
            report.has_leftovers = is_listed
                .then(|| applier.has_leftovers(latest.as_ref().map(|orders| &orders.state)));
            reports.send_replace(report.clone());
            passes.send_replace(());
            let pause = if is_busy { BUSY_PAUSE } else { IDLE_PAUSE };
            let next = async { tokio::time::timeout(pause, orders.changed()).await };
            match requests.runtime.block_on(next) {
                Ok(Err(_)) => return,
                heard => is_listed |= heard.is_ok(),
            }
        }
    });
    has_entered.await.map_or(Ok(()), Err)
}

/// Ends, and so fails liveness, when the host's thread has died or no longer finishes its passes.
async fn watch_passes(mut passes: watch::Receiver<()>, limit: Duration) {
    while let Ok(Ok(())) = tokio::time::timeout(limit, passes.changed()).await {}
    error!("the applier no longer finishes its passes over the host");
}

/// Sends the NodeState whenever it is seen, and `None` when it is gone.
async fn watch_own_state(
    connection: Connection,
    name: String,
    orders: watch::Sender<Option<Orders>>,
    report_tried: Arc<Notify>,
    health: Health,
) {
    let mut first_list = orders.subscribe();
    let backoff = Backoff::up_to(LONGEST_RETRY);
    let follow =
        cluster::follow_one(&connection, Api::all, &name, backoff, |one| _ = orders.send(one));
    let ready = async {
        _ = first_list.changed().await;
        // So that `plan` knows every host once the DaemonSet is ready.
        _ = tokio::time::timeout(WAIT_FOR_REPORT, report_tried.notified()).await;
        health.set_ready().await;
    };
    tokio::join!(follow, ready);
}

#[cfg(test)]
mod tests {
    use tokio::time::Instant;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn liveness_ends_only_when_passes_stop() {
        let (started, (passes, finished)) = (Instant::now(), watch::channel(()));
        let three_passes_and_a_hang = async {
            for _ in 0..3 {
                tokio::time::sleep(Duration::from_secs(50)).await;
                passes.send_replace(());
            }
        };
        tokio::join!(three_passes_and_a_hang, watch_passes(finished, Duration::from_secs(60)));
        assert_eq!(started.elapsed().as_secs(), 210);
    }
}
