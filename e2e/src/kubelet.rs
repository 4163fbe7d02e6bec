//! A stand-in for the two endpoints of a kubelet that the applier reads, on loopback.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::routing::get;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::TlsListener;
use crate::fixture_host::FixtureHost;
use crate::{Api, Cluster, RUNTIME};

pub struct Kubelet {
    /// Serves `/configz` and `/healthz` over HTTPS.
    pub port: u16,
    /// Serves `/healthz` over HTTP.
    pub health_port: u16,
    shared: Arc<Shared>,
    servers: [tokio::task::JoinHandle<()>; 2],
}

struct Shared {
    api: Api,
    node: String,
    config_file: PathBuf,
    /// Fields that command-line flags set, which win over the file.
    flags: Mutex<Value>,
    /// The subresource of its Node that a caller must be allowed to get.
    subresource: Mutex<&'static str>,
    answers: Mutex<Vec<u16>>,
    is_cut_off: AtomicBool,
}

impl Kubelet {
    pub const CERTIFICATE: &str = "var/lib/kubelet/pki/kubelet.crt";
    /// `config_file` holds the config as of the last restart: to copy over it is to restart.
    pub fn start(cluster: &Cluster, host: &FixtureHost, config_file: &str) -> Self {
        let certificate = std::fs::read_to_string(cluster.path("certs/apiserver.crt")).unwrap();
        host.write(Self::CERTIFICATE, &certificate);
        let shared = Arc::new(Shared {
            api: Api::clone(cluster),
            node: host.name.into(),
            config_file: host.path(config_file),
            is_cut_off: AtomicBool::new(false),
            flags: Mutex::new(json!({})),
            subresource: Mutex::new("configz"),
            answers: Mutex::default(),
        });
        let bind = || RUNTIME.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let (secure, plain) = (bind(), bind());
        let [port, health_port] = [&secure, &plain].map(|one| one.local_addr().unwrap().port());
        let health = axum::Router::new().route("/healthz", get(async || "ok"));
        let all = health.clone().route("/configz", get(configz).with_state(shared.clone()));
        let secure = TlsListener::new(cluster, secure);
        let servers = [
            RUNTIME.spawn(async { axum::serve(secure, all).await.unwrap() }),
            RUNTIME.spawn(async { axum::serve(plain, health).await.unwrap() }),
        ];
        Self { port, health_port, shared, servers }
    }

    pub fn set_flags(&self, fields: Value) {
        *self.shared.flags.lock() = fields;
    }

    /// Before Kubernetes 1.33, `/configz` needs the right to `nodes/proxy`.
    pub fn authorize_as_before_1_33(&self) {
        *self.shared.subresource.lock() = "proxy";
    }

    /// A kubelet that cannot have a token reviewed takes it for a bad one.
    pub fn set_cut_off(&self, is_cut_off: bool) {
        self.shared.is_cut_off.store(is_cut_off, Ordering::Relaxed);
    }

    /// The status of each answer to `/configz` so far.
    pub fn answers(&self) -> Vec<u16> {
        self.shared.answers.lock().clone()
    }
}

impl Drop for Kubelet {
    fn drop(&mut self) {
        self.servers.iter().for_each(|server| server.abort());
    }
}

async fn configz(State(shared): State<Arc<Shared>>, headers: HeaderMap) -> (StatusCode, String) {
    let mut config = with_defaults(crate::objects::read(&shared.config_file).remove(0));
    let status = match authorize(&shared, &headers).await {
        StatusCode::OK if config["enableDebuggingHandlers"] == false => StatusCode::NOT_FOUND,
        status => status,
    };
    shared.answers.lock().push(status.as_u16());
    if status != StatusCode::OK {
        return (status, status.to_string());
    }
    config.as_object_mut().unwrap().extend(shared.flags.lock().as_object().unwrap().clone());
    (status, json!({"kubeletconfig": config}).to_string())
}

/// Asks the API server, as a kubelet in webhook mode does.
async fn authorize(shared: &Shared, headers: &HeaderMap) -> StatusCode {
    let review = async |path, spec: Value| {
        let answer = shared.api.send("POST", path, &json!({"spec": spec})).await.unwrap();
        serde_json::from_str::<Value>(&answer).unwrap()["status"].take()
    };
    let bearer = headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok());
    let token = bearer.and_then(|value| value.strip_prefix("Bearer "));
    let Some(token) = token.filter(|_| !shared.is_cut_off.load(Ordering::Relaxed)) else {
        return StatusCode::UNAUTHORIZED;
    };
    let caller =
        review("/apis/authentication.k8s.io/v1/tokenreviews", json!({"token": token})).await;
    if caller["authenticated"] != true {
        return StatusCode::UNAUTHORIZED;
    }
    let subresource = *shared.subresource.lock();
    let wanted = json!({"verb": "get", "resource": "nodes", "subresource": subresource, "name": shared.node});
    let spec = json!({"user": caller["user"]["username"], "groups": caller["user"]["groups"], "resourceAttributes": wanted});
    let access = review("/apis/authorization.k8s.io/v1/subjectaccessreviews", spec).await;
    if access["allowed"] == true { StatusCode::OK } else { StatusCode::FORBIDDEN }
}

/// Zero means unset. An unset report frequency follows the update frequency, if that is set.
fn with_defaults(mut config: Value) -> Value {
    let [update, report] = ["nodeStatusUpdateFrequency", "nodeStatusReportFrequency"]
        .map(|field| config[field].as_str().map(seconds).filter(|seconds| *seconds > 0));
    let lease = config["nodeLeaseDurationSeconds"].as_u64().filter(|seconds| *seconds > 0);
    config["nodeStatusUpdateFrequency"] = go_duration(update.unwrap_or(10)).into();
    config["nodeStatusReportFrequency"] = go_duration(report.or(update).unwrap_or(300)).into();
    config["nodeLeaseDurationSeconds"] = lease.unwrap_or(40).into();
    config
}

/// Reads whole minutes and seconds, as in `1m30s`.
fn seconds(duration: &str) -> u64 {
    let (minutes, rest) = duration.split_once('m').unwrap_or(("0", duration));
    let seconds = rest.strip_suffix('s').map_or(0, |number| number.parse().unwrap());
    60 * minutes.parse::<u64>().unwrap() + seconds
}

fn go_duration(seconds: u64) -> String {
    match seconds / 60 {
        0 => format!("{seconds}s"),
        minutes => format!("{minutes}m{}s", seconds % 60),
    }
}
