//! The gRPC labelling API that nfd-master had up to v0.16. A call is stored as its node's NodeFeature,
//! so every replica can answer.

mod messages;
mod tls;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use hyper_util::rt::{TokioExecutor, TokioIo};
use k8s_openapi::api::core::v1::Node;
use kube::Api;
use tokio::net::{TcpListener, TcpStream};
use tokio::time::timeout;
use tonic::{Response, Status};
use tracing::warn;

pub use tls::Files;

use crate::agent::{Owner, Publisher};
use crate::cluster::Connection;
use crate::message::describe;
use crate::syntax::names;
use messages::Request;

const METHOD: &str = "/labeler.Labeler/SetLabels";
const TIME_LIMIT: Duration = Duration::from_secs(20);

pub struct Labeler {
    pub connection: Connection,
    pub files: Files,
    pub verifies_node_name: bool,
}

impl Labeler {
    pub async fn serve(self, listener: TcpListener) {
        let this = Arc::new(self);
        loop {
            let Ok((stream, peer)) = listener.accept().await else {
                // Descriptors may have run out.
                tokio::time::sleep(Duration::from_secs(1)).await;
                continue;
            };
            let this = this.clone();
            tokio::spawn(async move {
                if let Err(error) = this.talk(stream).await {
                    warn!(%peer, error = describe(&*error), "a worker's connection has failed");
                }
            });
        }
    }

    async fn talk(
        self: Arc<Self>,
        stream: TcpStream,
    ) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
        let stream = timeout(TIME_LIMIT, self.files.acceptor()?.accept(stream)).await??;
        let certificate = stream.get_ref().1.peer_certificates().and_then(<[_]>::first);
        let names: Arc<[String]> = certificate.map(tls::names_in).unwrap_or_default().into();
        let service = hyper::service::service_fn(|call: http::Request<hyper::body::Incoming>| {
            let (this, names) = (self.clone(), names.clone());
            async move {
                if call.uri().path() != METHOD {
                    return Ok::<_, Infallible>(Status::unimplemented(METHOD).into_http());
                }
                let store = tower::service_fn(|call: tonic::Request<Request>| async {
                    let stored = timeout(TIME_LIMIT, this.store(call.into_inner(), &names)).await;
                    stored
                        .unwrap_or(Err(Status::unavailable("the API server does not answer")))
                        .map(Response::new)
                });
                Ok(tonic::server::Grpc::new(tonic_prost::ProstCodec::default())
                    .unary(store, call)
                    .await)
            }
        });
        let server = hyper::server::conn::http2::Builder::new(TokioExecutor::new());
        // A worker that exits just drops its connection.
        _ = server.serve_connection(TokioIo::new(stream), service).await;
        Ok(())
    }

    /// `names` are those in the caller's certificate.
    async fn store(&self, request: Request, names: &[String]) -> Result<(), Status> {
        let node = request.node_name.clone();
        if !names::is_dns_subdomain(&node) || names::check_value(&node).is_err() {
            return Err(Status::invalid_argument("node_name is not a Node's name"));
        }
        if self.verifies_node_name && !names.iter().any(|name| name.eq_ignore_ascii_case(&node)) {
            return Err(Status::permission_denied(format!(
                "the client's certificate is not for node {node}"
            )));
        }
        let failed = |error: kube::Error| Status::unavailable(describe(&error));
        let found = Api::<Node>::all(self.connection.client_without_retries.clone())
            .get_metadata_opt(&node)
            .await;
        found
            .map_err(failed)?
            .ok_or_else(|| Status::not_found(format!("there is no Node {node}")))?;
        Publisher::new(self.connection.clone(), &node)
            .publish(request.into(), &[Owner::Node])
            .await
            .map(drop)
            .map_err(failed)
    }
}
