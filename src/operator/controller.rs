//! Runs the label reconciler as a kube-runtime Controller, one node at a time.

use std::collections::HashMap;
use std::sync::Arc;

use futures::{Stream, StreamExt, stream};
use kube::{Resource, ResourceExt};
use kube_runtime::controller::{self, Action, Controller};
use kube_runtime::reflector::{ObjectRef, Store};
use parking_lot::Mutex;
use tracing::Instrument;

use super::cache::add_causes;
use super::context::Context;
use super::metrics::{LONGEST_RETRY, reconcile_span};
use crate::cluster::Backoff;
use crate::cluster::request::Result;
use crate::telemetry::Cause;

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
    context.metrics.announce(reconciler);
    let observed = |object: Arc<K>, context: Arc<Context>| {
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
            }
            Err(_) => {}
        })
        .await;
}
