//! Runs a host planner on the caches, and sends its effects to the API server.

mod metrics;
mod requests;
mod snapshot;

use std::sync::Arc;
use std::time::{Duration, Instant};

use k8s_openapi::jiff::{SignedDuration, Timestamp};

use super::context::Context;
use super::events::Deduplicator;
use super::repeat::Repeater;
use crate::cluster::request::Result;
use crate::execute::{self, Pass};
use crate::model::known::Unknown;
use crate::model::outcome::{Health, Memory};
use crate::plan::Planner;
use snapshot::Snapshot;

pub use metrics::HostMetrics;

struct Reconciler<'a> {
    planner: Planner,
    context: &'a Context,
    metrics: &'a HostMetrics,
    memory: Memory,
    events: Deduplicator,
    /// What the metrics show.
    health: Vec<Health>,
    is_under_way: bool,
    /// The start of the last pass, by both clocks.
    last_pass: (Instant, Timestamp),
}

pub async fn run(planner: Planner, context: Arc<Context>, metrics: Arc<HostMetrics>) {
    let (memory, events, health) = Default::default();
    let mut reconciler = Reconciler {
        planner,
        context: &context,
        metrics: &metrics,
        memory,
        events,
        health,
        is_under_way: false,
        last_pass: (Instant::now(), Timestamp::now()),
    };
    let mut repeater = Repeater::new(planner.name, &context);
    loop {
        let mut snapshot = Snapshot::take(&context);
        let next = repeater.pass(reconciler.pass(&mut snapshot)).await;
        let next = next.into_iter().chain(snapshot.poll_interval()).min();
        repeater
            .wait(&mut snapshot.changes_to_what_was_read(), next, reconciler.is_under_way)
            .await;
    }
}

impl Reconciler<'_> {
    async fn pass(&mut self, snapshot: &mut Snapshot) -> Result<Option<Duration>> {
        let Self { planner, context, .. } = *self;
        let (then, now) = (self.last_pass, (Instant::now(), Timestamp::now()));
        // The wall clock may have been set, which no time limit must notice.
        let passed = SignedDuration::try_from(now.0 - then.0).unwrap_or_default();
        self.memory.leave_out(now.1.duration_since(then.1) - passed, now.1);
        self.last_pass = now;
        let Pass { outcome, error } = loop {
            let (world, now) = (&snapshot.world, Timestamp::now());
            match execute::pass(context, planner, world, &mut self.memory, now).await {
                Ok(pass) => break pass,
                Err(Unknown) if snapshot.fetch_what_was_missed(context).await? => {}
                Err(Unknown) => return Ok(None),
            }
        };
        let result = error.map_or(Ok(()), Err);
        let Some(outcome) = outcome else { return result.map(|()| None) };
        self.is_under_way = outcome.is_under_way;
        if let Some(questions) = outcome.questions {
            context.queries.ask(questions);
        }
        if let Some(pools) = &outcome.pools {
            self.metrics.pools.show(pools);
        }
        self.metrics.objects.replace(&self.health, &outcome.health);
        self.health = outcome.health;
        result.and(self.events.publish_new(outcome.events, context).await)?;
        let left = |time: Timestamp| time.duration_since(Timestamp::now()).try_into();
        Ok(outcome.wake_at.map(|time| left(time).unwrap_or_default()))
    }
}
