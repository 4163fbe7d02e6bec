//! Stands between a program and the real API server, and breaks things on request.

use std::sync::Arc;

use axum::body::{Body, Bytes};
use axum::extract::{Request, State};
use axum::http::{Method, header};
use axum::response::Response;
use futures::{AsyncBufReadExt, StreamExt, stream};
use kube::config::Kubeconfig;
use kube::{Client, Config};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::watch;

use crate::{Cluster, RUNTIME};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    None,
    /// Every request gets this status, and open watches end.
    Refuse(u16),
    /// Patches get this status.
    RefusePatches(u16),
    /// Every write gets a 500, except one to a Lease.
    RefuseWrites,
    /// Nothing is answered, and open watches fall silent.
    Hang,
    /// Requests for this resource are not answered.
    HangOn(&'static str),
    /// Open watches fall silent, and are expired once the fault is lifted.
    ExpireWatches,
    /// Watches of this resource fall silent, and are closed once the fault is lifted.
    Mute(&'static str),
    RefuseStreamingLists,
    BreakStreamingLists,
    /// A streaming list of this resource gives one object, and then an error.
    BreakStreamingListMidway(&'static str),
}

pub struct Proxy {
    pub url: String,
    shared: Arc<Shared>,
    server: tokio::task::JoinHandle<()>,
}

struct Shared {
    upstream: Client,
    fault: watch::Sender<Fault>,
    /// The method and URI of each request that met a fault.
    hit: Mutex<Vec<String>>,
}

impl Proxy {
    pub fn start(cluster: &Cluster, fault: Fault) -> Self {
        RUNTIME.block_on(async {
            let file = Kubeconfig::read_from(cluster.path("kubeconfig")).unwrap();
            let mut config =
                Config::from_custom_kubeconfig(file, &Default::default()).await.unwrap();
            // The caller's own token goes through.
            (config.auth_info, config.default_retry) = (Default::default(), false);
            let upstream = Client::try_from(config).unwrap();
            let shared = Arc::new(Shared {
                upstream,
                fault: watch::Sender::new(fault),
                hit: Mutex::default(),
            });
            let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
            let url = format!("http://{}", listener.local_addr().unwrap());
            let routes = axum::Router::new().fallback(handle).with_state(shared.clone());
            Self {
                url,
                shared,
                server: tokio::spawn(async { axum::serve(listener, routes).await.unwrap() }),
            }
        })
    }

    pub fn set(&self, fault: Fault) {
        self.shared.hit.lock().clear();
        self.shared.fault.send_replace(fault);
    }

    /// The requests that have met the present fault.
    pub fn hits(&self) -> Vec<String> {
        self.shared.hit.lock().clone()
    }

    #[track_caller]
    pub fn wait_for_hit(&self, text: &str) {
        crate::wait_until(text, || self.hits(), |hits| hits.iter().any(|hit| hit.contains(text)));
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.server.abort();
    }
}

fn status(code: u16, message: &str) -> Value {
    json!({"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": code, "message": message})
}

fn error_event(code: u16, message: &str) -> String {
    format!("{{\"type\":\"ERROR\",\"object\":{}}}\n", status(code, message))
}

fn respond(code: u16, body: impl Into<Body>) -> Response {
    let response =
        Response::builder().status(code).header(header::CONTENT_TYPE, "application/json");
    response.header(header::RETRY_AFTER, "1").body(body.into()).unwrap()
}

async fn handle(State(shared): State<Arc<Shared>>, request: Request) -> Response {
    let (fault, uri) = (*shared.fault.borrow(), request.uri().to_string());
    let is_streaming_list = uri.contains("sendInitialEvents=true");
    let refusal = |code| Some(respond(code, status(code, "a fault on purpose").to_string()));
    let (method, path) = (request.method().clone(), request.uri().path().to_owned());
    let answer = match fault {
        Fault::Refuse(code) => refusal(code),
        Fault::RefusePatches(code) if method == Method::PATCH => refusal(code),
        Fault::RefuseWrites if method != Method::GET && !path.contains("/leases") => refusal(500),
        Fault::RefuseStreamingLists if is_streaming_list => refusal(422),
        Fault::BreakStreamingLists if is_streaming_list => {
            Some(respond(200, error_event(500, "RequestWatchProgress is disabled")))
        }
        Fault::BreakStreamingListMidway(resource)
            if is_streaming_list && path.ends_with(resource) =>
        {
            Some(respond(200, first_event(&shared, request).await + &error_event(500, "midway")))
        }
        Fault::Hang => None,
        Fault::HangOn(resource) if path.ends_with(resource) => None,
        _ => return forward(&shared, request).await,
    };
    shared.hit.lock().push(format!("{method} {uri}"));
    if answer.is_none() {
        _ = shared.fault.subscribe().wait_for(|now| *now != fault).await;
    }
    answer.unwrap_or_else(|| respond(502, "the hang is over"))
}

/// From a plain watch, which starts with what exists, whatever etcd can stream.
async fn first_event(shared: &Shared, request: Request) -> String {
    let (mut head, _) = request.into_parts();
    head.headers.remove(header::HOST);
    head.uri = format!("{}?watch=true", head.uri.path()).parse().unwrap();
    let events = shared.upstream.request_stream(Request::from_parts(head, Vec::new())).await;
    let mut line = String::new();
    std::pin::pin!(events.unwrap()).read_line(&mut line).await.unwrap();
    line
}

async fn forward(shared: &Shared, request: Request) -> Response {
    let (mut head, body) = request.into_parts();
    let is_watch = head.uri.query().is_some_and(|query| query.contains("watch=true"));
    let path = head.uri.path().to_owned();
    head.headers.remove(header::HOST);
    let body = axum::body::to_bytes(body, usize::MAX).await.unwrap_or_default();
    let Ok(answer) = shared.upstream.send(Request::from_parts(head, body.into())).await else {
        return respond(502, "the API server is down");
    };
    let (code, body) = (answer.status().as_u16(), Body::new(answer.into_body()));
    if !is_watch || code != 200 {
        return respond(code, body);
    }
    let cuts = move |fault: &Fault| match fault {
        Fault::Mute(resource) => path.ends_with(resource),
        _ => matches!(fault, Fault::Refuse(_) | Fault::Hang | Fault::ExpireWatches),
    };
    let (mut until_cut, mut until_lifted) = (shared.fault.subscribe(), shared.fault.subscribe());
    let events =
        body.into_data_stream().take_until(async move { until_cut.wait_for(cuts).await.map(drop) });
    let ending = async move {
        let fault = *until_lifted.borrow();
        if matches!(fault, Fault::Hang | Fault::ExpireWatches | Fault::Mute(_)) {
            _ = until_lifted.wait_for(|now| *now != fault).await;
        }
        Ok(Bytes::from(if fault == Fault::ExpireWatches {
            error_event(410, "too old resource version")
        } else {
            String::new()
        }))
    };
    respond(code, Body::from_stream(events.chain(stream::once(ending))))
}
