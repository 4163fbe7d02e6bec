//! Reaching the API server, for every program that does.

mod backoff;
pub mod pinned;
pub mod request;
pub mod unwatched;
mod watch;

use std::path::Path;
use std::sync::Arc;

use kube::client::ClientBuilder;
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};
use tower::util::MapRequestLayer;

pub use backoff::Backoff;
pub use watch::{Update, follow, follow_one};

use crate::message::describe;

const NAMESPACE_FILE: &str = "/var/run/secrets/kubernetes.io/serviceaccount/namespace";

#[derive(Debug, thiserror::Error)]
#[error("cannot use {origin}: {problem}")]
pub struct Error {
    origin: String,
    problem: String,
}

#[derive(Clone)]
pub struct Connection {
    pub client: Client,
    /// Gives up at the first refusal, for callers that have a deadline of their own.
    pub client_without_retries: Client,
    /// The namespace that this program runs in.
    pub namespace: String,
    /// For the components on the applier's own host.
    pub config: Arc<Config>,
}

/// Sends no request, so it succeeds while the API server is down.
pub async fn connect(
    kubeconfig: Option<&Path>,
    context: Option<String>,
) -> Result<Connection, Error> {
    let origin = kubeconfig
        .map_or("the cluster's credentials".into(), |path| format!("kubeconfig {path:?}"));
    let fail = |error: &(dyn std::error::Error + 'static)| Error {
        origin: origin.clone(),
        problem: crate::message::shorten(&describe(error), 400),
    };
    let options = KubeConfigOptions { context, ..KubeConfigOptions::default() };
    let mut config = match kubeconfig {
        Some(path) => {
            let file = Kubeconfig::read_from(path).map_err(|error| fail(&error))?;
            let config = Config::from_custom_kubeconfig(file, &options).await;
            config.map_err(|error| fail(&error))?
        }
        None if options.context.is_some() => {
            Config::from_kubeconfig(&options).await.map_err(|error| fail(&error))?
        }
        None => Config::infer().await.map_err(|error| fail(&error))?,
    };
    config.headers.push((
        http::header::USER_AGENT,
        http::HeaderValue::from_static(concat!("nodesmith/", env!("CARGO_PKG_VERSION"))),
    ));
    let (of_pod, named) =
        (std::fs::read_to_string(NAMESPACE_FILE).ok(), std::env::var("KUBERNETES_NAMESPACE").ok());
    // A kubeconfig may lead to another cluster than the one that this pod is in.
    let namespace = if kubeconfig.is_some() { named.or(of_pod) } else { of_pod.or(named) };
    let namespace = namespace.map(|name| name.trim().to_owned()).filter(|name| !name.is_empty());
    let namespace = namespace.unwrap_or_else(|| config.default_namespace.clone());
    let client = build(config.clone()).map_err(|error| fail(&error))?;

    config.default_retry = false;
    let client_without_retries = build(config.clone()).map_err(|error| fail(&error))?;
    Ok(Connection { client, client_without_retries, namespace, config: config.into() })
}

fn build(config: Config) -> kube::Result<Client> {
    Ok(ClientBuilder::try_from(config)?
        .with_layer(&MapRequestLayer::new(watch::ask_for_a_current_list))
        .build())
}

/// The HTTP status with which the API server refused a request.
pub fn status_code(error: &kube::Error) -> Option<u16> {
    if let kube::Error::Api(status) = error { Some(status.code) } else { None }
}
