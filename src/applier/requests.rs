//! Requests from the host's thread, which blocks, sent by the runtime, which sees the pod's files.

use std::sync::Arc;
use std::time::{Duration, Instant};

use http::Request;
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::api::{Patch, PatchParams};
use kube::{Api, Resource, ResourceExt};
use parking_lot::Mutex;
use serde_json::json;
use tokio::runtime::Handle;
use tracing::Instrument;

use super::engine::Environment;
use super::error::{Error, Result};
use super::host::Endpoint;
use super::local_client;
use super::orders::Orders;
use crate::api::{Acknowledgement, NodeState, SealedFileSet, Section};
use crate::cluster::{Connection, status_code};
use crate::message::describe;

const TIMEOUT: Duration = Duration::from_secs(10);
pub const NO_ANSWER: &str = "there is no answer";

/// The applier's HTTP client, for the API server and for the components of its own host.
#[derive(Clone)]
pub struct Requests {
    pub runtime: Handle,
    connection: Connection,
    /// The applier's start, by both clocks. Its time goes on from there, so that setting the host's clock
    /// makes no time limit run out.
    started: (Instant, Timestamp),
    /// How far the API server's clock is at least ahead of that time.
    server_ahead: Arc<Mutex<Option<SignedDuration>>>,
}

impl Requests {
    pub fn new(connection: Connection) -> Self {
        let started = (Instant::now(), Timestamp::now());
        Self { runtime: Handle::current(), connection, started, server_ahead: Arc::default() }
    }
    fn send<T: Send + 'static>(
        &self,
        target: &str,
        request: impl Future<Output = kube::Result<T>> + Send + 'static,
    ) -> Result<T> {
        let fail =
            |code, cause: &str| Error::Request { code, message: format!("{target}: {cause}") };
        let limited = async { tokio::time::timeout(TIMEOUT, request).await };
        match self.runtime.block_on(self.runtime.spawn(limited.in_current_span())) {
            Ok(Ok(answer)) => answer.map_err(|error| fail(status_code(&error), &describe(&error))),
            _ => Err(fail(None, NO_ANSWER)),
        }
    }

    pub fn get(&self, Endpoint { scheme, address, path, server }: Endpoint) -> Result<String> {
        let url = format!("{scheme}://{address}");
        let cluster = self.connection.config.clone();
        self.send(&format!("{url}{path}"), async move {
            let uri =
                url.parse::<http::Uri>().map_err(|error| kube::Error::HttpError(error.into()))?;
            let request = Request::get(path).body(Vec::new()).map_err(kube::Error::HttpError)?;
            local_client::connect(uri, server, &cluster)?.request_text(request).await
        })
    }
}

impl Environment for Requests {
    fn now(&self) -> Timestamp {
        self.started.1.checked_add(self.started.0.elapsed()).unwrap_or(self.started.1)
    }

    fn server_time(&self) -> Option<Timestamp> {
        self.now().checked_add((*self.server_ahead.lock())?).ok()
    }

    fn is_connected(&self) -> bool {
        let client = self.connection.client_without_retries.clone();
        self.send("the API server", async move { client.apiserver_version().await }).is_ok()
    }

    fn read_file_set(&self, name: &str) -> Result<String> {
        let (api, name) = (
            Api::<SealedFileSet>::all(self.connection.client_without_retries.clone()),
            name.to_owned(),
        );
        Ok(self.send("the API server", async move { api.get(&name).await })?.spec.content)
    }

    fn write_status(
        &self,
        state: &NodeState,
        section: Section,
        status: Option<&Acknowledgement>,
    ) -> Result<Option<String>> {
        let mut body = json!({
            "metadata": {"resourceVersion": state.resource_version()},
            "status": {section.field(): status},
        });
        let mut params = PatchParams::apply(&format!("nodesmith-applier-{}", section.field()));
        params.force = status.is_some();
        let patch = if status.is_some() {
            body["apiVersion"] = NodeState::api_version(&()).into();
            body["kind"] = NodeState::kind(&()).into();
            Patch::Apply(body)
        } else {
            Patch::Merge(body)
        };
        let api = Api::<Orders>::all(self.connection.client_without_retries.clone());
        let name = state.name_any();
        let request = async move { api.patch_status(&name, &params, &patch).await };
        let written = self.send("the API server", request)?;
        // The API server stamps each write that changes something with its own time.
        if let Some(stamp) =
            written.managed_fields().iter().filter_map(|entry| entry.time.as_ref()).max()
        {
            let mut ahead = self.server_ahead.lock();
            *ahead = (*ahead).max(Some(stamp.0.duration_since(self.now())));
        }
        Ok(written.resource_version())
    }
}
