//! A client for one component of the applier's own host.

use hyper_util::rt::TokioExecutor;
use kube::client::ConfigExt;
use kube::{Client, Config};
use tower::{BoxError, ServiceBuilder};

use super::host::Server;
use crate::cluster::pinned;

/// Every API server's certificate has this name, and no node can get one with it.
const API_SERVER: &str = "kubernetes.default.svc";

/// `cluster` has the applier's credentials. They go only to a server that is known.
pub fn connect(url: http::Uri, server: Server, cluster: &Config) -> kube::Result<Client> {
    let mut config = Config::new(url);
    (config.accept_invalid_certs, config.root_cert) = (true, Some(Vec::new()));
    config.default_retry = false;
    match server {
        Server::Unknown => Client::try_from(config),
        Server::SignedByCluster => {
            let mut known = cluster.clone();
            (known.cluster_url, known.proxy_url) = (config.cluster_url, None);
            known.tls_server_name = Some(API_SERVER.into());
            Client::try_from(known)
        }
        Server::WithCertificate(certificates) => {
            config.auth_info.clone_from(&cluster.auth_info);
            let mut tls = config.rustls_client_config()?;
            pinned::accept_only(&mut tls, certificates);
            let connector = hyper_rustls::HttpsConnectorBuilder::new()
                .with_tls_config(tls)
                .https_only()
                .enable_http1();
            let client = hyper_util::client::legacy::Client::builder(TokioExecutor::new())
                .build(connector.build());
            let layers = ServiceBuilder::new()
                .layer(config.base_uri_layer())
                .option_layer(config.auth_layer()?);
            Ok(Client::new(layers.map_err(BoxError::from).service(client), ""))
        }
    }
}
