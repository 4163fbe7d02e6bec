use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::registry::Registry;
use serde_json::json;

use super::Result;
use super::agent::node_name;
use super::daemon::{self, ConfigFlags};
use super::go_flags::go_style;
use super::output::{Format, print};
use crate::config;
use crate::syntax::{duration, names};
use crate::telemetry::{self, Health};
use crate::topology::{ConfigSource, Updater};

#[derive(Args)]
#[group(id = "topology-updater")]
#[command(args_override_self = true, mut_args = go_style)]
pub struct Flags {
    #[command(flatten)]
    config: ConfigFlags,
    /// Where the host's files are
    #[arg(long, value_name = "DIR", default_value = "/")]
    host_root: PathBuf,
    /// The time between scans; 0 turns the timer off
    #[arg(long, value_name = "DURATION", default_value = "60s", value_parser = duration::parse)]
    sleep_interval: Duration,
    /// A change of the kubelet's checkpoints there starts a scan; empty turns that off [default: the host's /var/lib/kubelet]
    #[arg(long, value_name = "DIR")]
    kubelet_state_dir: Option<String>,
    /// The kubelet's socket [default: the host's /var/lib/kubelet/pod-resources/kubelet.sock]
    #[arg(long, value_name = "FILE")]
    podresources_socket: Option<PathBuf>,
    /// The kubelet's configuration, as https:// or file:// [default: https://$NODE_ADDRESS:10250/configz]
    #[arg(long, value_name = "URI")]
    kubelet_config_uri: Option<String>,
    /// The token for the kubelet's /configz
    #[arg(
        long,
        value_name = "FILE",
        default_value = "/var/run/secrets/kubernetes.io/serviceaccount/token"
    )]
    api_auth_token_file: PathBuf,
    /// Count only the pods of this namespace
    #[arg(long, value_name = "NAME", default_value = "*")]
    watch_namespace: String,
    /// With =false, leave out the fingerprint of the node's pods
    #[arg(long)]
    pods_fingerprint: Option<bool>,
    /// Scan once, and exit
    #[arg(long)]
    oneshot: Option<bool>,
    /// Publish nothing; with --oneshot, print the result
    #[arg(long)]
    no_publish: Option<bool>,
    #[command(flatten)]
    daemon: daemon::NfdFlags,
}

impl Flags {
    fn kubelet_config(&self) -> Result<ConfigSource> {
        let uri = match self.kubelet_config_uri.clone().filter(|uri| !uri.is_empty()) {
            Some(uri) => uri,
            None => {
                let address = std::env::var("NODE_ADDRESS").map_err(
                    |_| "set NODE_ADDRESS to the node's address, or give --kubelet-config-uri",
                )?;
                let is_ipv6 = address.parse::<IpAddr>().is_ok_and(|ip| ip.is_ipv6());
                format!(
                    "https://{}:10250/configz",
                    if is_ipv6 { format!("[{address}]") } else { address }
                )
            }
        };
        match uri.split_once("://") {
            Some(("file", path)) => Ok(ConfigSource::File(path.into())),
            Some(("https", _)) => Ok(ConfigSource::Url(uri, self.api_auth_token_file.clone())),
            _ => Err(format!(
                "--kubelet-config-uri: {uri:?} starts with neither https:// nor file://"
            )
            .into()),
        }
    }
}

pub fn run(flags: Flags) -> Result {
    let (node, publishes) = (node_name().unwrap_or_default(), flags.no_publish != Some(true));
    if publishes && !names::is_dns_subdomain(&node) {
        return Err(format!("NODE_NAME is {node:?}; set it to this Node's name").into());
    }
    let sources = flags.config.sources(
        "nfd-topology-updater.conf",
        json!({"klog": {"v": flags.daemon.common.verbosity}}),
    );
    let (loaded, kubelet_config) = (sources.load()?, flags.kubelet_config()?);
    flags.daemon.run(
        "nodesmith-topology-updater",
        tokio::runtime::Builder::new_current_thread(),
        async |stop| {
            let mut registry = Registry::default();
            telemetry::register_build_info(&mut registry, "nfd_topology_updater_build_info");
            let (config, reload) = config::follow(sources, loaded, &mut registry);
            let kubelet = flags.host_root.join("var/lib/kubelet");
            let updater = Updater {
                node,
                client: if publishes {
                    Some(flags.daemon.common.connect().await?.client_without_retries)
                } else {
                    None
                },
                config,
                host_root: flags.host_root.clone(),
                socket: flags
                    .podresources_socket
                    .clone()
                    .unwrap_or(kubelet.join("pod-resources/kubelet.sock")),
                state_folder: flags
                    .kubelet_state_dir
                    .as_ref()
                    .map_or(Some(kubelet), |folder| (!folder.is_empty()).then(|| folder.into())),
                kubelet_config,
                namespace: flags.watch_namespace.clone(),
                has_fingerprint: flags.pods_fingerprint != Some(false),
                interval: flags.sleep_interval,
                errors: telemetry::register(
                    &mut registry,
                    "nfd_topology_updater_scan_errors",
                    "Scans that failed",
                    Counter::default(),
                ),
            };
            if flags.oneshot == Some(true) {
                let fields = updater.scan().await?;
                return if publishes {
                    Ok(())
                } else {
                    print(&Format::Json.render(&fields)?).map(drop)
                };
            }
            let health = Health::new().await;
            let mut tasks = health.tasks();
            flags.daemon.common.listeners().serve(&health, registry, &mut tasks).await?;
            tasks.spawn("config", reload);
            tasks.spawn("scan", updater.run(health));
            tokio::select! {
                () = stop => Ok(()),
                death = tasks.first_death() => Err(death.into()),
            }
        },
    )
}
