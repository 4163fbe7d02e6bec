//! Requests from the host's thread, which blocks, sent by the runtime, which sees the pod's files.

use std::net::SocketAddr;
use std::time::Duration;

use axum::http::Request;
use kube::{Client, Config};
use tokio::runtime::Handle;
use tracing::Instrument;

use crate::cluster::{Connection, status_code};
use crate::syntax::message::describe;

const TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Messenger {
    pub runtime: Handle,
    pub connection: Connection,
}

#[derive(Debug)]
pub struct Refusal {
    pub code: Option<u16>,
    pub message: String,
}

/// An endpoint of a component on this host.
pub struct Endpoint {
    pub scheme: &'static str,
    pub address: SocketAddr,
    pub path: &'static str,
    pub needs_token: bool,
}

impl Messenger {
    pub fn send<T: Send + 'static>(
        &self,
        request: impl Future<Output = kube::Result<T>> + Send + 'static,
    ) -> Result<T, Refusal> {
        let sent = self
            .runtime
            .spawn(async { tokio::time::timeout(TIMEOUT, request).await }.in_current_span());
        match self.runtime.block_on(sent) {
            Ok(Ok(answer)) => answer
                .map_err(|error| Refusal { code: status_code(&error), message: describe(&error) }),
            _ => Err(Refusal { code: None, message: "there is no answer".into() }),
        }
    }

    pub fn get(
        &self,
        Endpoint { scheme, address, path, needs_token }: Endpoint,
    ) -> Result<String, Refusal> {
        let url = format!("{scheme}://{address}");
        let at = |message: String| format!("{url}{path}: {message}");
        let parsed =
            url.parse().map_err(|error| Refusal { code: None, message: at(format!("{error}")) });
        let mut config = Config::new(parsed?);
        // The components sign their own certificates, and the request never leaves the host.
        (config.accept_invalid_certs, config.root_cert) = (true, Some(Vec::new()));
        config.default_retry = false;
        if needs_token {
            config.auth_info.clone_from(&self.connection.credentials);
        }
        let answer = self.send(async move {
            let request = Request::get(path).body(Vec::new()).map_err(kube::Error::HttpError)?;
            Client::try_from(config)?.request_text(request).await
        });
        answer.map_err(|refusal| Refusal { message: at(refusal.message), ..refusal })
    }
}
