//! A stand-in for the kubelet's pod-resources socket.

use std::path::Path;
use std::sync::Arc;

use axum::http::{HeaderMap, Uri};
use http_body_util::{BodyExt, Full};
use parking_lot::Mutex;

use crate::RUNTIME;

/// CPU 0 is reserved, CPUs 1 to 3 are not, and the one card is on NUMA node 2.
pub struct PodResources {
    /// The CPUs that the one pod, `default/web`, has for itself.
    pub taken: Arc<Mutex<Vec<u8>>>,
    server: tokio::task::JoinHandle<std::io::Result<()>>,
}

/// A short field of a protocol buffer: text, a message, or small numbers.
fn field(number: u8, content: &[u8]) -> Vec<u8> {
    [&[number << 3 | 2, u8::try_from(content.len()).unwrap()], content].concat()
}

fn answer(method: &str, taken: &[u8]) -> axum::response::Response {
    let card =
        [field(1, b"example.com/card"), field(2, b"a"), field(3, &field(1, &[1 << 3, 2]))].concat();
    let message = match method.ends_with("/List") {
        true => {
            field(1, &[field(1, b"web"), field(2, b"default"), field(3, &field(3, taken))].concat())
        }
        false => [field(1, &card), field(2, &[1, 2, 3])].concat(),
    };
    let frame = [&[0][..], &(message.len() as u32).to_be_bytes(), &message].concat();
    let status = HeaderMap::from_iter([("grpc-status".parse().unwrap(), 0.into())]);
    let body = Full::<axum::body::Bytes>::from(frame).with_trailers(async { Some(Ok(status)) });
    axum::response::Response::builder()
        .header("content-type", "application/grpc")
        .body(axum::body::Body::new(body))
        .unwrap()
}

impl PodResources {
    pub fn start(socket: &Path) -> Self {
        let taken = Arc::<Mutex<Vec<u8>>>::default();
        let shared = taken.clone();
        let routes = axum::Router::new()
            .fallback(move |uri: Uri| std::future::ready(answer(uri.path(), &shared.lock())));
        let listener = RUNTIME.block_on(async { tokio::net::UnixListener::bind(socket) }).unwrap();
        Self { taken, server: RUNTIME.spawn(axum::serve(listener, routes).into_future()) }
    }
}

impl Drop for PodResources {
    fn drop(&mut self) {
        self.server.abort();
    }
}
