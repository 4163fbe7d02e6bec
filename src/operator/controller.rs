//! Runs a reconciler as a kube-runtime Controller, with a span, metrics and backoff.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::{Stream, StreamExt, stream};
use k8s_openapi::api::core::v1::Namespace;
use kube::core::{PartialObjectMeta, PartialObjectMetaExt};
use kube::{Resource, ResourceExt};
use kube_runtime::controller::{self, Action, Controller};
use kube_runtime::reflector::{self, ObjectRef, Store};
use kube_runtime::watcher::Event;
use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use tokio::time::{Instant, timeout_at};
use tracing::{Instrument, debug, field, info_span, warn};

use super::context::{Context, Result};
use crate::cluster::Backoff;
use crate::message::describe;
use crate::telemetry::{self, ByLabel, Cause, register};

const LONGEST_RETRY: Duration = Duration::from_secs(15);
const QUIET: Duration = Duration::from_millis(400);
/// A burst of changes makes one reconcile, which is linked to this many of them.
const MAX_CAUSES: usize = 16;

pub struct Metrics {
    pub leader: Gauge,
    seconds: ByLabel<Histogram>,
    errors: Family<[(&'static str, &'static str); 2], Counter>,
}

impl Metrics {
    pub fn new(registry: &mut Registry) -> Self {
        telemetry::register_build_info(registry, "nodesmith_build_info");
        let seconds =
            ByLabel::new_with_constructor(|| Histogram::new(exponential_buckets(0.001, 4.0, 8)));
        Self {
            leader: register(
                registry,
                "nodesmith_leader",
                "Whether this replica runs the reconcilers",
                Gauge::default(),
            ),
            seconds: register(
                registry,
                "nodesmith_reconcile_duration_seconds",
                "Time taken by a reconcile",
                seconds,
            ),
            errors: register(
                registry,
                "nodesmith_reconcile_errors",
                "Reconciles that failed",
                Family::default(),
            ),
        }
    }
}

/// Reconciles the objects of `store` that `triggers` names.
pub async fn for_each<K, F>(
    reconciler: &'static str,
    context: Arc<Context>,
    store: Store<K>,
    triggers: impl Stream<Item = (ObjectRef<K>, Vec<Cause>)> + Send + 'static,
    reconcile: impl Fn(Arc<K>) -> F,
) where
    K: Resource<DynamicType = ()>
        + Clone
        + std::fmt::Debug
        + serde::de::DeserializeOwned
        + Send
        + Sync
        + 'static,
    F: Future<Output = Result<Action>> + Send + 'static,
{
    let backoffs = Mutex::new(HashMap::<String, Backoff>::new());
    let waiting = Arc::new(Mutex::new(HashMap::<String, Vec<Cause>>::new()));
    let noted = waiting.clone();
    let triggers = triggers.map(move |(object, causes)| {
        if !causes.is_empty() {
            let mut noted = noted.lock();
            add_causes(noted.entry(object.name.clone()).or_default(), causes);
        }
        object
    });
    let seconds =
        context.metrics.seconds.get_or_create_owned(&[("reconciler", reconciler.to_owned())]);
    let observed = |object: Arc<K>, context: Arc<Context>| {
        let span = info_span!(
            parent: None,
            "reconcile",
            reconciler,
            object = object.name_any(),
            trace_id = field::Empty,
            otel.status_code = field::Empty,
        );
        let span =
            telemetry::follow(span, waiting.lock().remove(&object.name_any()).unwrap_or_default());
        let (work, seconds) = (reconcile(object), seconds.clone());
        let run = async move {
            let started = Instant::now();
            let result = work.await;
            seconds.observe(started.elapsed().as_secs_f64());
            result.inspect_err(|error| report(reconciler, error, &context.metrics))
        };
        run.instrument(span)
    };
    let retry = |object: Arc<K>, _: &_, _| {
        let mut backoffs = backoffs.lock();
        Action::requeue(
            backoffs.entry(object.name_any()).or_insert(Backoff::up_to(LONGEST_RETRY)).delay(),
        )
    };
    Controller::for_stream(stream::pending(), store)
        .reconcile_on(triggers)
        .with_config(controller::Config::default().concurrency(context.config().parallelism()))
        .run(observed, retry, context.clone())
        .for_each(async |outcome| match outcome {
            Ok((object, _)) => _ = backoffs.lock().remove(&object.name),
            Err(controller::Error::ObjectNotFound(object)) => {
                backoffs.lock().remove(&object.name);
                waiting.lock().remove(&object.name);
            }
            Err(_) => {}
        })
        .await;
}

/// Keeps the latest first.
fn add_causes(
    known: &mut Vec<Cause>,
    new: impl IntoIterator<Item = Cause, IntoIter: DoubleEndedIterator>,
) {
    for cause in new.into_iter().rev() {
        known.retain(|other| *other != cause);
        known.insert(0, cause);
    }
    known.truncate(MAX_CAUSES);
}

fn report(reconciler: &'static str, error: &super::context::Error, metrics: &Metrics) {
    metrics.errors.get_or_create(&[("reconciler", reconciler), ("reason", error.reason())]).inc();
    if error.is_stale() {
        debug!(error = describe(error), "the cache was behind; trying again");
    } else {
        tracing::Span::current().record("otel.status_code", "ERROR");
        warn!(error = describe(error), "reconcile failed; trying again");
    }
}

/// Reconciles the cluster as one object: at the start, and whenever `changes` has settled.
pub async fn for_cluster<F>(
    reconciler: &'static str,
    context: Arc<Context>,
    changes: impl IntoIterator<Item = Changes>,
    reconcile: impl Fn() -> F,
) where
    F: Future<Output = Result<Action>> + Send + 'static,
{
    // A Controller queues objects, so the cluster needs a stand-in.
    let metadata = kube::api::ObjectMeta { name: Some("cluster".into()), ..Default::default() };
    let cluster: PartialObjectMeta<Namespace> = metadata.into_response_partial();
    let reference = ObjectRef::from_obj(&cluster);
    let (store, mut writer) = reflector::store();
    for event in [Event::Init, Event::InitApply(cluster), Event::InitDone] {
        writer.apply_watcher_event(&event);
    }
    let fleet = context.clone();
    let bursts = settled(stream::select_all(changes), move || fleet.caches.nodes.store().len());
    let triggers = stream::once(async { Vec::new() }).chain(bursts);
    for_each(
        reconciler,
        context,
        store,
        triggers.map(move |causes| (reference.clone(), causes)),
        |_| reconcile(),
    )
    .await;
}

/// Ticks when something may have changed.
pub type Changes = stream::BoxStream<'static, Tick>;

#[derive(Default)]
pub struct Tick {
    pub cause: Option<Cause>,
    /// It calls for no reconcile, but its effects may, and that one then belongs in its trace.
    pub is_only_a_cause: bool,
}

pub fn changes<T: Send + Sync + 'static>(receiver: tokio::sync::watch::Receiver<T>) -> Changes {
    stream::unfold(receiver, async |mut receiver| {
        receiver.changed().await.ok().map(|()| (Tick::default(), receiver))
    })
    .boxed()
}

/// One tick for each burst, so that objects applied together make one write and one reboot. Unlike
/// the Controller's own debounce, a stream that never pauses cannot put it off for ever.
fn settled(
    changes: impl Stream<Item = Tick> + Unpin,
    count_nodes: impl Fn() -> usize,
) -> impl Stream<Item = Vec<Cause>> {
    stream::unfold((changes.fuse(), count_nodes), async |(mut changes, count_nodes)| {
        let first = changes.next().await?;
        let (mut causes, mut is_due) = (Vec::from_iter(first.cause), !first.is_only_a_cause);
        let latest = Instant::now() + longest_wait_for_quiet(count_nodes());
        while Instant::now() < latest
            && let Ok(Some(tick)) =
                timeout_at(latest.min(Instant::now() + QUIET), changes.next()).await
        {
            add_causes(&mut causes, tick.cause);
            is_due |= !tick.is_only_a_cause;
        }
        Some((is_due.then_some(causes), (changes, count_nodes)))
    })
    .filter_map(std::future::ready)
}

/// A pass reads every node, and a change to every node lasts longer on a larger fleet. At a fixed
/// pace, such a change would cost the square of the fleet's size.
fn longest_wait_for_quiet(nodes: usize) -> Duration {
    Duration::from_millis(2 * nodes.max(1000) as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The ticks that `count` changes give, ten a second.
    async fn ticks(count: usize, nodes: usize) -> usize {
        let changes =
            stream::iter(0..count).then(|_| tokio::time::sleep(Duration::from_millis(100)));
        settled(changes.map(|()| Tick::default()).boxed(), || nodes).count().await
    }

    #[tokio::test(start_paused = true)]
    async fn a_burst_gives_one_tick_and_steady_change_does_not_starve() {
        assert_eq!([ticks(5, 3).await, ticks(50, 3).await], [1, 3]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_change_to_every_node_takes_no_more_passes_on_a_larger_fleet() {
        assert_eq!([ticks(50, 1000).await, ticks(250, 5000).await], [3, 3]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_mere_cause_gives_no_tick_but_joins_the_burst_that_it_is_in() {
        let cause = |second: u64| {
            let header = format!("00-{second:032x}-{second:016x}-01");
            Cause::read(&Some([("key".into(), header)].into()), "key")
        };
        let (mere, due) = (|second| (second, cause(second)), |second| (second, None));
        let start = Instant::now();
        let changes = stream::iter([mere(1), mere(2), due(2), due(3), mere(3), mere(4)]).then(
            async |(second, cause)| {
                tokio::time::sleep_until(start + Duration::from_secs(second)).await;
                Tick { is_only_a_cause: cause.is_some(), cause }
            },
        );
        let bursts: Vec<_> = settled(Box::pin(changes), || 1).collect().await;
        assert_eq!(bursts, [2, 3].map(|second| vec![cause(second).unwrap()]));
    }
}
