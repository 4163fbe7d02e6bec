use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use prometheus_client::registry::Registry;
use tracing::info;

use super::agent::node_name;
use super::go_flags::go_style;
use super::{Result, daemon};
use crate::applier::{self, Options};
use crate::syntax::{duration, names};
use crate::telemetry::{self, Health, logs};

#[derive(Args)]
#[group(id = "applier")]
#[command(args_override_self = true, mut_args = go_style)]
pub struct Flags {
    /// Where the host's files and programs are
    #[arg(long, value_name = "DIR", default_value = "/")]
    host_root: PathBuf,
    /// Run the host's programs with --host-root as their root, as a pod must
    #[arg(long)]
    chroot: Option<bool>,
    /// How long the kubelet or a static pod may take to come back before its file is put back
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = duration::parse)]
    recovery_timeout: Duration,
    /// How long one of the host's programs, such as update-grub, may run before it is killed
    #[arg(long, value_name = "DURATION", default_value = "2m", value_parser = duration::parse)]
    command_timeout: Duration,
    #[command(flatten)]
    daemon: daemon::Flags,
}

pub fn run(flags: Flags) -> Result {
    let node_name = node_name().unwrap_or_default();
    if !names::is_dns_subdomain(&node_name) {
        return Err(format!("NODE_NAME is {node_name:?}; set it to this Node's name").into());
    }
    if flags.command_timeout.is_zero() {
        return Err("--command-timeout must be more than 0s".into());
    }
    let host_root = flags.host_root.canonicalize().ok().filter(|root| root.is_dir());
    let options = Options {
        node_name,
        host_root: host_root
            .ok_or_else(|| format!("--host-root: {:?} is not a folder", flags.host_root))?,
        chroot: flags.chroot == Some(true),
        recovery_timeout: flags.recovery_timeout,
        command_timeout: flags.command_timeout,
    };
    let runtime = tokio::runtime::Builder::new_current_thread();
    flags.daemon.run("nodesmith-applier", runtime, async |stop| {
        logs::set_verbosity(flags.daemon.verbosity.unwrap_or(0));
        let connection = flags.daemon.connect().await?;
        let mut registry = Registry::default();
        telemetry::register_build_info(&mut registry, "nodesmith_applier_build_info");
        let health = Health::new().await;
        let mut tasks = health.tasks();
        flags.daemon.listeners().serve(&health, registry, &mut tasks).await?;
        applier::start(connection, options, health, &mut tasks).await?;
        info!(version = crate::VERSION, "applier started");
        tokio::select! {
            () = stop => Ok(()),
            death = tasks.first_death() => Err(death.into()),
        }
    })
}
