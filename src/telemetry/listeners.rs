//! The HTTP and gRPC ports.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;

use axum::Router;
use axum::http::{StatusCode, header};
use axum::routing::get;
use prometheus_client::encoding::prometheus_text;
use prometheus_client::registry::Registry;
use tokio::net::TcpListener;
use tonic_health::pb::health_server::HealthServer;
use tonic_health::server::HealthService;

use super::{Health, Tasks};

/// Port 0 turns a listener off. Without an address they listen on every interface.
pub struct Listeners {
    pub address: Option<IpAddr>,
    pub http_port: u16,
    pub grpc_port: u16,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot listen on port {port} ({flag})")]
pub struct ListenError {
    flag: &'static str,
    port: u16,
    source: std::io::Error,
}

impl Listeners {
    pub async fn bind(&self, flag: &'static str, port: u16) -> Result<TcpListener, ListenError> {
        // The IPv6 wildcard takes IPv4 too. The second is for hosts without IPv6.
        let everywhere = vec![Ipv6Addr::UNSPECIFIED.into(), Ipv4Addr::UNSPECIFIED.into()];
        let addresses = self.address.map_or(everywhere, |address| vec![address]);
        let addresses = Vec::from_iter(addresses.into_iter().map(|ip| SocketAddr::new(ip, port)));
        TcpListener::bind(&addresses[..]).await.map_err(|source| ListenError { flag, port, source })
    }

    pub async fn serve(
        &self,
        health: &Health,
        registry: Registry,
        tasks: &mut Tasks,
    ) -> Result<(), ListenError> {
        let grpc = HealthServer::new(HealthService::from_health_reporter(health.grpc.clone()));
        let grpc = tonic::service::Routes::new(grpc).into_axum_router();
        let http = http_routes(health, registry);
        for (flag, port, routes) in
            [("--metrics", self.http_port, http), ("--grpc-health", self.grpc_port, grpc)]
        {
            if port == 0 {
                continue;
            }
            let listener = self.bind(flag, port).await?;
            tasks.spawn(flag, async { _ = axum::serve(listener, routes).await });
        }
        Ok(())
    }
}

fn http_routes(health: &Health, registry: Registry) -> Router {
    let probe = |test: fn(&Health) -> bool| {
        let health = health.clone();
        get(async move || match test(&health) {
            true => (StatusCode::OK, "ok\n"),
            false => (StatusCode::SERVICE_UNAVAILABLE, "not ok\n"),
        })
    };
    let registry = Arc::new(registry);
    let metrics = async move || {
        let mut text = String::new();
        let encoded = prometheus_text::encode(&mut text, &registry);
        encoded
            .map(|()| ([(header::CONTENT_TYPE, prometheus_text::CONTENT_TYPE)], text))
            .map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)
    };
    Router::new()
        .route("/healthz", probe(Health::is_live))
        .route("/readyz", probe(Health::is_ready))
        .route("/metrics", get(metrics))
}
