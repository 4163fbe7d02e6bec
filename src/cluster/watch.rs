//! A watch that never ends, and that says when what it has told can no longer be trusted.

use std::fmt::Debug;
use std::pin::pin;
use std::time::Duration;

use futures::StreamExt;
use http::Request;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::core::PartialObjectMeta;
use kube::{Api, Client, Resource};
use kube_runtime::WatchStreamExt;
use kube_runtime::watcher::{self, Error, Event, watcher};
use serde::de::DeserializeOwned;
use tokio::time::{Instant, sleep, timeout};
use tracing::{debug, info, warn};

use super::{Backoff, Connection, status_code};
use crate::message::describe;

/// A list that gives nothing for this long has hung.
const LIST_STALL: Duration = Duration::from_secs(30);
const MISSING_API_POLL: Duration = Duration::from_secs(3);
/// After a watch has lasted this long, its end is no sign of trouble.
const STEADY: Duration = Duration::from_secs(5);

pub enum Update<K> {
    Event(Event<K>),
    /// Changes may be missed until the next `InitDone`.
    Interrupted,
    /// As `Interrupted`, for want of the right to watch.
    Forbidden,
    /// The cluster does not have this kind.
    ApiMissing,
}

/// kube asks for a streaming list at version 0, which a lagging API server may answer with any old
/// state. Without a version, the list is current.
pub(super) fn ask_for_a_current_list<B>(mut request: Request<B>) -> Request<B> {
    if let Some(query) =
        request.uri().query().filter(|query| query.contains("sendInitialEvents=true"))
    {
        let kept: Vec<_> = query.split('&').filter(|pair| *pair != "resourceVersion=0").collect();
        if let Ok(uri) = format!("{}?{}", request.uri().path(), kept.join("&")).parse() {
            *request.uri_mut() = uri;
        }
    }
    request
}

/// Lists afresh after any failure. Resuming would be cheaper, but gives no sign of having caught
/// up, and acting on a stale cache takes labels away.
pub async fn follow<K>(
    connection: &Connection,
    api: impl Fn(Client) -> Api<K>,
    config: watcher::Config,
    mut backoff: Backoff,
    mut handle: impl FnMut(Update<K>),
) where
    K: Resource<DynamicType = ()> + Clone + DeserializeOwned + Debug + Send + 'static,
{
    let kind = K::kind(&());
    let mut streaming = true;
    let mut last_logged = String::new();
    loop {
        // Quiet retries hide that a watch is down, but without them one 429 would void every page.
        let client =
            if streaming { &connection.client_without_retries } else { &connection.client };
        let config = if streaming { config.clone().streaming_lists() } else { config.clone() };
        let (failure, synced_at) =
            run_until_failure(api(client.clone()), config, &mut handle).await;
        if synced_at.is_some_and(|at| at.elapsed() > STEADY) {
            backoff.reset();
            last_logged.clear();
        }
        let (code, problem) =
            failure.as_ref().map_or((None, "the list has stalled".into()), explain);
        let is_news = std::mem::replace(&mut last_logged, problem.clone()) != problem;
        if code == Some(404) {
            if is_news {
                info!(%kind, group = %K::group(&()), "the cluster does not have this kind; it is taken up when it appears");
            }
            handle(Update::ApiMissing);
            until_defined(connection, &format!("{}.{}", K::plural(&()), K::group(&()))).await;
            sleep(backoff.delay().min(MISSING_API_POLL)).await;
            continue;
        }
        handle(if code == Some(403) { Update::Forbidden } else { Update::Interrupted });
        let inside_stream = matches!(failure, None | Some(Error::WatchError(_)))
            && !matches!(code, Some(410 | 429));
        if streaming && synced_at.is_none() && (inside_stream || matches!(code, Some(400 | 422))) {
            debug!(%kind, reason = problem, "no streaming list; paging instead");
            streaming = false;
            continue;
        }
        if is_news && code != Some(410) {
            warn!(%kind, error = problem, "the watch failed; listing again");
        }
        sleep(backoff.delay()).await;
    }
}

/// Waits until the cluster has this CRD. Without the right to watch it, it waits only for a moment.
async fn until_defined(connection: &Connection, name: &str) {
    let api = Api::<PartialObjectMeta<CustomResourceDefinition>>::all(
        connection.client_without_retries.clone(),
    );
    let mut found = pin!(
        watcher(api, watcher::Config::default().fields(&format!("metadata.name={name}")))
            .applied_objects()
    );
    if !matches!(found.next().await, Some(Ok(_))) {
        sleep(MISSING_API_POLL).await;
    }
}

/// Gives the object of this name whenever it is seen, and `None` when it is known to be absent.
pub async fn follow_one<K>(
    connection: &Connection,
    api: impl Fn(Client) -> Api<K>,
    name: &str,
    backoff: Backoff,
    mut handle: impl FnMut(Option<K>),
) where
    K: Resource<DynamicType = ()> + Clone + DeserializeOwned + Debug + Send + 'static,
{
    let config = watcher::Config::default().fields(&format!("metadata.name={name}"));
    let mut listed = None;
    let handle = |update| match update {
        Update::Event(Event::Init) => listed = None,
        Update::Event(Event::InitApply(object)) => listed = Some(object),
        Update::Event(Event::InitDone) => handle(listed.take()),
        Update::Event(Event::Apply(object)) => handle(Some(object)),
        Update::Event(Event::Delete(_)) => handle(None),
        Update::Interrupted | Update::Forbidden | Update::ApiMissing => {}
    };
    follow(connection, api, config, backoff, handle).await;
}

/// Gives the error, or `None` for a stall, and when the list was complete.
async fn run_until_failure<K>(
    api: Api<K>,
    config: watcher::Config,
    handle: &mut impl FnMut(Update<K>),
) -> (Option<Error>, Option<Instant>)
where
    K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
{
    let mut events = pin!(watcher(api, config));
    let mut synced_at = None;
    loop {
        match timeout(if synced_at.is_some() { Duration::MAX } else { LIST_STALL }, events.next())
            .await
        {
            Ok(Some(Ok(event))) => {
                if matches!(event, Event::InitDone) {
                    synced_at = Some(Instant::now());
                }
                handle(Update::Event(event));
            }
            Ok(Some(Err(error))) => return (Some(error), synced_at),
            Ok(None) | Err(_) => return (None, synced_at),
        }
    }
}

/// The HTTP status, if there is one, and the cause in words.
fn explain(error: &Error) -> (Option<u16>, String) {
    match error {
        Error::InitialListFailed(error)
        | Error::WatchStartFailed(error)
        | Error::WatchFailed(error) => (status_code(error), describe(error)),
        Error::WatchError(status) => (Some(status.code), status.message.clone()),
        Error::NoResourceVersion => (None, error.to_string()),
    }
}
