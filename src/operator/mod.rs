//! Shared caches, leader election, and the reconcilers, which never call each other.

mod cache;
mod config;
mod context;
mod controller;
pub mod election;
mod events;
mod hosts;
pub mod labels;
mod metrics;
mod options;
mod outside;
mod repeat;
pub mod uninstall;
mod watches;

use std::sync::Arc;

use prometheus_client::registry::Registry;
use tokio::sync::watch;
use tracing::info;

pub use config::Config;
pub use labels::prune;
pub use options::Options;

use crate::cluster::Connection;
use crate::plan::PLANNERS;
use crate::telemetry::{Health, TaskDied, Tasks};
use context::Context;
use election::{Election, LeaseLost};
use hosts::HostMetrics;
use labels::Labeller;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    TaskDied(#[from] TaskDied),
    #[error(transparent)]
    LeaseLost(#[from] LeaseLost),
}

/// One replica of the operator.
pub struct Operator {
    context: Arc<Context>,
    labeller: Arc<Labeller>,
    host_metrics: Arc<HostMetrics>,
    election: Option<Election>,
}

impl Operator {
    pub fn new(
        connection: Connection,
        config: watch::Receiver<Arc<Config>>,
        options: Options,
        registry: &mut Registry,
    ) -> Self {
        let timing = config.borrow().leader_election;
        let election = options.leader_election.then(|| Election::new(&connection, timing));
        let leadership = election.as_ref().map(Election::leadership);
        let context = Arc::new(Context::new(connection, config, options, leadership, registry));
        let labeller = Arc::new(Labeller::new(context.clone(), registry));
        Self { labeller, host_metrics: Arc::new(HostMetrics::new(registry)), context, election }
    }

    /// Caches run on every replica, and reconcilers on the leader, until `stop` or a failure.
    pub async fn run(
        mut self,
        health: Health,
        mut tasks: Tasks,
        stop: impl Future<Output = ()>,
    ) -> Result<(), Error> {
        let context = self.context.clone();
        info!(
            version = crate::VERSION,
            namespace = context.connection.namespace,
            "operator started"
        );
        watches::start(&context, &mut tasks);
        tasks.spawn(
            "config-restart",
            config::report_changes_that_need_a_restart(context.config.clone()),
        );
        let reconcilers = health.tasks();
        tasks.spawn("readiness", async move {
            context.caches.all_known().await;
            info!("caches are synced");
            health.set_ready().await;
            std::future::pending().await
        });
        let result = tokio::select! {
            () = stop => Ok(()),
            death = tasks.first_death() => Err(death.into()),
            error = self.lead(reconcilers) => Err(error),
        };
        if let Some(election) = &mut self.election {
            election.release().await;
        }
        result
    }

    async fn lead(&mut self, mut reconcilers: Tasks) -> Error {
        if let Some(election) = &mut self.election
            && election.acquire().await
        {
            self.context.caches.refresh_instructions();
        }
        self.context.metrics.leader.set(1);
        if self.context.options.labels {
            self.labeller.start(&mut reconcilers);
        }
        outside::start(&self.context, &mut reconcilers);
        for planner in PLANNERS {
            let (context, metrics) = (self.context.clone(), self.host_metrics.clone());
            reconcilers.spawn(planner.name, hosts::run(planner, context, metrics));
        }
        let hold = futures::future::OptionFuture::from(self.election.as_mut().map(Election::hold));
        tokio::select! {
            Some(lost) = hold => lost.into(),
            death = reconcilers.first_death() => death.into(),
        }
    }
}
