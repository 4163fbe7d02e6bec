use std::path::{Path, PathBuf};

use clap::Args;
use prometheus_client::registry::Registry;
use serde_json::json;
use tracing::info;

use super::Result;
use super::daemon::{self, ConfigFlags};
use super::go_flags::{go_style, list};
use crate::agent::{Agent, Config};
use crate::config::{self, Sources};
use crate::discovery::Machine;
use crate::syntax::names;
use crate::telemetry::Health;

#[derive(Args)]
#[group(id = "agent")]
#[command(args_override_self = true, mut_args = go_style)]
pub struct Flags {
    #[command(flatten)]
    discovery: DiscoveryFlags,
    /// Discover and publish once, and exit
    #[arg(long)]
    oneshot: Option<bool>,
    /// Discover but publish nothing
    #[arg(long)]
    no_publish: Option<bool>,
    /// Store large features once for all nodes that have them alike
    #[arg(long)]
    share_features: Option<bool>,
    /// Owners of the NodeFeature: any of node, pod and ds [default: node]
    #[arg(long, value_name = "LIST")]
    owner_refs: Option<String>,
    /// Deprecated; use --owner-refs=
    #[arg(long)]
    no_owner_refs: Option<bool>,
    #[command(flatten)]
    daemon: daemon::NfdFlags,
}

#[derive(Args)]
pub struct DiscoveryFlags {
    #[command(flatten)]
    config: ConfigFlags,
    /// Where the host's files are
    #[arg(long, value_name = "DIR", default_value = "/")]
    host_root: PathBuf,
    /// The sources to discover; -NAME takes one out [default: all]
    #[arg(long, value_name = "LIST")]
    feature_sources: Option<String>,
    /// The sources that give labels; -NAME takes one out [default: all]
    #[arg(long, value_name = "LIST")]
    label_sources: Option<String>,
    /// Features to leave out of the NodeFeature; a trailing * makes a prefix
    #[arg(long, value_name = "LIST")]
    no_publish_features: Option<String>,
}

impl DiscoveryFlags {
    /// `core` holds what other flags say about the config's section of that name.
    pub fn sources(&self, mut core: serde_json::Value) -> Sources {
        core["featureSources"] = json!(list(&self.feature_sources));
        core["labelSources"] = json!(list(&self.label_sources));
        core["noPublishFeatures"] = json!(list(&self.no_publish_features));
        self.config.sources("nfd-worker.conf", json!({"core": core}))
    }

    pub fn machine(&self, node_name: String, sources: &Sources) -> Result<Machine> {
        if !self.host_root.is_dir() {
            return Err(format!("--host-root: {:?} is not a folder", self.host_root).into());
        }
        let config_folder = sources.file.parent().map(Path::to_owned).unwrap_or_default();
        Ok(Machine::new(self.host_root.clone(), node_name, config_folder))
    }
}

pub fn node_name() -> Option<String> {
    std::env::var("NODE_NAME").ok().filter(|name| !name.is_empty())
}

pub fn run(flags: Flags) -> Result {
    let sources = flags.discovery.sources(json!({
        "noPublish": flags.no_publish,
        "ownerRefs": list(&flags.owner_refs),
        "noOwnerRefs": flags.no_owner_refs,
        "klog": {"v": flags.daemon.common.verbosity},
    }));
    let loaded = sources.load::<Config>()?;
    let publishes = !loaded.config.core.no_publish;
    flags.daemon.run(
        "nodesmith-agent",
        tokio::runtime::Builder::new_current_thread(),
        async |stop| {
            let connection = match flags.daemon.common.connect().await {
                Err(error) if publishes => return Err(error.into()),
                connection => connection.ok(),
            };
            let name = node_name().unwrap_or_default();
            if publishes && (!names::is_dns_subdomain(&name) || names::check_value(&name).is_err())
            {
                return Err(format!(
                    "NODE_NAME is {name:?}; set it to this Node's name, of at most 63 characters"
                )
                .into());
            }
            let machine = flags.discovery.machine(name, &sources)?;
            let mut registry = Registry::default();
            let (config, reload) = config::follow(sources, loaded, &mut registry);
            let agent = Agent::new(machine, connection, config, &mut registry)
                .sharing(flags.share_features == Some(true));
            if flags.oneshot == Some(true) {
                return Ok(agent.run_once().await?);
            }
            let health = Health::new().await;
            let mut tasks = health.tasks();
            flags.daemon.common.listeners().serve(&health, registry, &mut tasks).await?;
            info!(version = crate::VERSION, "agent started");
            tasks.spawn("config", reload);
            agent.start(health, &mut tasks);
            tokio::select! {
                () = stop => Ok(()),
                death = tasks.first_death() => Err(death.into()),
            }
        },
    )
}
