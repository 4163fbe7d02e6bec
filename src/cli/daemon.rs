//! The flags and the start-up that the long-running programs share.

use std::net::IpAddr;
use std::path::{Path, PathBuf};

use clap::Args;
use serde_json::Value;
use tokio::runtime::Builder;
use tokio::signal::unix::{SignalKind, signal};
use tracing::warn;

use super::Result;
use crate::cluster::{self, Connection};
use crate::config::Sources;
use crate::discovery::CONFIG_FOLDER;
use crate::telemetry::{Listeners, Traces, logs};

pub const GRPC_API_IS_GONE: &str = "NodeFeature objects have replaced the gRPC labelling API; leave this setting out, and run `nodesmith agent`. \
    For a worker older than nfd-worker v0.14, give the operator --labeler-port";

#[derive(Args)]
pub struct ConfigFlags {
    /// The config file, YAML or JSON; it may be missing [default: NFD's file in /etc/kubernetes/node-feature-discovery]
    #[arg(long, value_name = "FILE")]
    config: Option<String>,
    /// Config as YAML or JSON text, which overrides the file; flags override both
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
    options: String,
}

impl ConfigFlags {
    pub fn sources(&self, default_file: &str, flags: Value) -> Sources {
        let file =
            self.config.as_ref().map_or(Path::new(CONFIG_FOLDER).join(default_file), PathBuf::from);
        Sources { file, options: self.options.clone(), flags }
    }
}

#[derive(Args)]
pub struct Flags {
    /// The kubeconfig to use [default: $KUBECONFIG, ~/.kube/config, or the pod's service account]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<String>,
    /// Gates as NAME=BOOL, comma-separated: DisableAutoPrefix, NodeFeatureGroupAPI
    #[arg(long, value_name = "LIST", value_parser = parse_gates)]
    feature_gates: Vec<Vec<(Gate, bool)>>,
    /// The port of /metrics, /healthz and /readyz; 0 turns it off [default: 8081]
    #[arg(long, value_name = "PORT")]
    metrics: Option<u16>,
    /// Another name for --metrics
    #[arg(long)]
    port: Option<u16>,
    /// The port of grpc.health.v1; 0 turns it off
    #[arg(long, value_name = "PORT", default_value_t = 8082)]
    grpc_health: u16,
    /// The address to listen on [default: every interface]
    #[arg(long, value_name = "IP")]
    bind_address: Option<IpAddr>,
    /// How log lines are written
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    log_format: logs::Format,
    /// Verbosity: 1 adds detail, and 4 adds the Kubernetes client's
    #[arg(long = "v", value_name = "LEVEL")]
    pub verbosity: Option<u8>,
}

/// The flags of a daemon that takes the place of one of NFD's.
#[derive(Args)]
pub struct NfdFlags {
    #[command(flatten)]
    pub common: Flags,
    #[command(flatten)]
    klog: KlogFlags,
}

impl NfdFlags {
    /// See [`Flags::run`].
    pub fn run(
        &self,
        service: &'static str,
        runtime: Builder,
        program: impl AsyncFnOnce(Stop) -> Result,
    ) -> Result {
        self.common.run(service, runtime, async |stop| {
            if self.klog.log_file.is_some() || self.klog.log_dir.is_some() {
                warn!("-log_file and -log_dir have no effect; logs go to standard error");
            }
            program(stop).await
        })
    }
}

/// Accepted so that NFD's command lines work. Logs always go to standard error.
#[derive(Args)]
#[command(rename_all = "snake_case", next_help_heading = "klog flags, which have no effect")]
struct KlogFlags {
    #[arg(long)]
    add_dir_header: Option<bool>,
    #[arg(long)]
    alsologtostderr: Option<bool>,
    #[arg(long)]
    log_backtrace_at: Option<String>,
    #[arg(long)]
    log_dir: Option<String>,
    #[arg(long)]
    log_file: Option<String>,
    #[arg(long)]
    log_file_max_size: Option<u64>,
    #[arg(long)]
    logtostderr: Option<bool>,
    #[arg(long)]
    one_output: Option<bool>,
    #[arg(long)]
    skip_headers: Option<bool>,
    #[arg(long)]
    skip_log_headers: Option<bool>,
    #[arg(long)]
    stderrthreshold: Option<String>,
    #[arg(long)]
    vmodule: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Gate {
    DisableAutoPrefix,
    NodeFeatureGroupApi,
}

fn parse_gates(list: &str) -> std::result::Result<Vec<(Gate, bool)>, String> {
    let mut gates = Vec::new();
    for entry in list.split(',').filter(|entry| !entry.trim().is_empty()) {
        let (name, value) = entry.split_once('=').unwrap_or((entry, ""));
        let on = match value.trim().to_lowercase().as_str() {
            "true" | "t" | "1" => true,
            "false" | "f" | "0" => false,
            _ => return Err(format!("write {name}=true or {name}=false")),
        };
        match name.trim() {
            "DisableAutoPrefix" => gates.push((Gate::DisableAutoPrefix, on)),
            "NodeFeatureGroupAPI" => gates.push((Gate::NodeFeatureGroupApi, on)),
            "NodeFeatureAPI" if on => {}
            "NodeFeatureAPI" => return Err(GRPC_API_IS_GONE.into()),
            other => {
                return Err(format!(
                    "the gate {other} is not DisableAutoPrefix or NodeFeatureGroupAPI"
                ));
            }
        }
    }
    Ok(gates)
}

impl Flags {
    pub fn is_on(&self, gate: Gate) -> bool {
        self.feature_gates
            .iter()
            .flatten()
            .rfind(|(known, _)| *known == gate)
            .is_some_and(|(_, on)| *on)
    }

    pub fn listeners(&self) -> Listeners {
        let http_port = self.metrics.or(self.port).unwrap_or(8081);
        Listeners { address: self.bind_address, http_port, grpc_port: self.grpc_health }
    }

    pub async fn connect(&self) -> std::result::Result<Connection, cluster::Error> {
        cluster::connect(
            self.kubeconfig.as_deref().filter(|path| !path.is_empty()).map(Path::new),
            None,
        )
        .await
    }

    /// Runs `program` with logs and traces. Its argument completes on SIGTERM or SIGINT.
    pub fn run(
        &self,
        service: &'static str,
        mut runtime: Builder,
        program: impl AsyncFnOnce(Stop) -> Result,
    ) -> Result {
        let runtime = runtime.enable_all().build()?;
        let result = runtime.block_on(async {
            let (mut terminate, mut interrupt) =
                (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
            let stop = Box::pin(async move {
                tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
            });
            let (traces, problem) = match Traces::from_environment(service) {
                Ok(traces) => (traces, None),
                Err(problem) => (Traces::default(), Some(problem)),
            };
            logs::init(self.log_format, &traces);
            if let Some(problem) = problem {
                warn!(problem, "traces are off");
            }
            tokio::spawn(crate::housekeeping::stay_off_isolated_cpus());
            let result = program(stop).await;
            traces.flush().await;
            result
        });
        runtime.shutdown_background();
        result
    }
}

pub type Stop = futures::future::BoxFuture<'static, ()>;
