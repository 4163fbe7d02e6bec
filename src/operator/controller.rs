//! Runs the label reconciler as a kube-runtime Controller, one node at a time.

use std::collections::HashMap;
use std::sync::Arc;

use futures::{Stream, StreamExt, stream};
use kube::{Resource, ResourceExt};
use kube_runtime::controller::{self, Action, Controller};
use kube_runtime::reflector::{ObjectRef, Store};
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tracing::Instrument;

use super::cache::add_causes;
use super::context::Context;
use super::metrics::{LONGEST_RETRY, reconcile_span};
use crate::cluster::Backoff;
use crate::cluster::request::Result;
use crate::telemetry::Cause;

/// An object to reconcile, and the changes that call for it.
pub type Trigger<K> = (ObjectRef<K>, Vec<Cause>);

/// Reconciles the objects of `store` that `triggers` or `sweeps` name. Only a few of a sweep's are
/// queued at a time, so that no trigger waits behind a whole fleet.
pub async fn for_each<K, F>(
    reconciler: &'static str,
    context: Arc<Context>,
    store: Store<K>,
    triggers: impl Stream<Item = Trigger<K>> + Send + 'static,
    sweeps: impl Stream<Item = Trigger<K>> + Send + 'static,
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
    let places = Arc::new(Semaphore::new(2 * usize::from(context.config().parallelism())));
    let queued = Arc::new(Mutex::new(HashMap::new()));
    let taken = queued.clone();
    let sweeps = sweeps.then(move |trigger: Trigger<K>| {
        let (places, taken) = (places.clone(), taken.clone());
        async move {
            let place = places.acquire_owned().await;
            taken.lock().insert(trigger.0.name.clone(), place);
            trigger
        }
    });
    let triggers = stream::select(triggers, sweeps).map(move |(object, causes)| {
        if !causes.is_empty() {
            let mut noted = noted.lock();
            add_causes(noted.entry(object.name.clone()).or_default(), causes);
        }
        object
    });
    context.metrics.announce(reconciler);
    let observed = |object: Arc<K>, context: Arc<Context>| {
        queued.lock().remove(&object.name_any());
        let causes = waiting.lock().remove(&object.name_any()).unwrap_or_default();
        let (span, work) =
            (reconcile_span(reconciler, &object.name_any(), causes), reconcile(object));
        async move { context.metrics.observe(reconciler, work).await }.instrument(span)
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
                queued.lock().remove(&object.name);
            }
            Err(_) => {}
        })
        .await;
}
