//! The command line, one file a command.

mod agent;
mod applier;
mod client;
mod compat;
mod completion;
mod daemon;
mod explain;
mod features;
mod go_flags;
mod host;
mod operator;
mod output;
mod plan;
mod reboot;
mod rollout;
mod status;
mod topology_updater;
mod verify;

use std::path::Path;
use std::process::ExitCode;

use clap::error::{ContextKind, ErrorKind};
use clap::{CommandFactory, Parser, Subcommand};

use crate::message::describe;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Label and tune Kubernetes nodes.
///
/// Flags take one dash or two. A switch takes a value only after `=`, as in -enable-taints=false.
#[derive(Parser)]
#[command(name = "nodesmith", version, propagate_version = true)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the operator, which labels nodes and directs changes to hosts; it replaces nfd-master and nfd-gc
    Operator(Box<operator::Flags>),
    /// Discover this node's features and publish them, in place of nfd-worker
    Agent(Box<agent::Flags>),
    /// Make the changes that the operator asks of this node's host, such as new kernel arguments
    Applier(Box<applier::Flags>),
    /// Publish each NUMA node's free CPUs, memory and devices, in place of nfd-topology-updater
    TopologyUpdater(Box<topology_updater::Flags>),
    /// Print this machine's features and labels; needs no cluster
    Features(features::Flags),
    /// Show what applying these manifests would do
    Plan(plan::Flags),
    /// Say where a node stands, what it waits for, and where its labels and kernel arguments come from
    Explain(explain::Flags),
    /// Show how far rollouts have come, and which objects and nodes have a problem
    Status(status::Flags),
    /// Show a pool's revisions, or undo, retry, promote, pause or resume its rollout
    Rollout(rollout::Flags),
    /// Drain and reboot nodes, under their pool's window, budget, canary and health checks
    Reboot(reboot::Flags),
    /// Show each setting of each node as wanted and as its host has read it; exits with 3 if any differs or is stale
    Verify(verify::Flags),
    /// Tune, roll back or verify this host, with no API server
    Host(host::Flags),
    /// Say which nodes fit an image's compatibility artifact, and why the others do not
    Compat(Box<compat::Flags>),
    /// Print a shell's completion script
    Completion(completion::Flags),
}

/// Runs the `nodesmith` program with the process's arguments.
pub fn run() -> ExitCode {
    #[expect(deprecated, reason = "ring lacks only post-quantum algorithms, and kube uses it too")]
    let _ = tokio_rustls::rustls::crypto::ring::default_provider().install_default();
    let mut arguments = go_flags::normalize(&Cli::command(), std::env::args_os());
    if let Some(program) =
        arguments.first_mut().filter(|path| Path::new(path).ends_with("kubectl-nodesmith"))
    {
        *program = "kubectl nodesmith".into();
    }
    let result = match Cli::try_parse_from(arguments).map(|cli| cli.command) {
        Ok(Command::Operator(flags)) => operator::run(*flags),
        Ok(Command::Agent(flags)) => agent::run(*flags),
        Ok(Command::Applier(flags)) => applier::run(*flags),
        Ok(Command::TopologyUpdater(flags)) => topology_updater::run(*flags),
        Ok(Command::Compat(flags)) => return compat::run(*flags),
        Ok(Command::Features(flags)) => features::run(flags),
        Ok(Command::Plan(flags)) => return plan::run(flags),
        Ok(Command::Explain(flags)) => explain::run(flags),
        Ok(Command::Rollout(flags)) => rollout::run(flags),
        Ok(Command::Reboot(flags)) => reboot::run(flags),
        Ok(Command::Status(flags)) => return exit(status::run(flags)),
        Ok(Command::Verify(flags)) => return exit(verify::run(flags)),
        Ok(Command::Host(flags)) => return exit(host::run(flags)),
        Ok(Command::Completion(flags)) => completion::run(flags, Cli::command()),
        Err(error) => return usage_error(&error),
    };
    exit(result.map(|()| ExitCode::SUCCESS))
}

fn exit(result: Result<ExitCode>) -> ExitCode {
    result.unwrap_or_else(|error| {
        output::complain("error", &describe(&*error));
        ExitCode::FAILURE
    })
}

/// One line, where clap would print several.
fn usage_error(error: &clap::Error) -> ExitCode {
    if !error.use_stderr() || error.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand {
        error.exit();
    }
    let text = error.to_string();
    let problem = text
        .split("\n\n")
        .next()
        .unwrap_or_default()
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ");
    let hint = match (error.get(ContextKind::SuggestedArg), error.get(ContextKind::Usage)) {
        (Some(similar), _) => format!("did you mean {similar}?"),
        (None, Some(usage)) => usage.to_string().lines().next().unwrap_or_default().to_owned(),
        (None, None) => "see --help".to_owned(),
    };
    eprintln!("{problem}; {hint}");
    ExitCode::from(2)
}
