//! `nodesmith host`: what a host runs by itself, with no API server.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::{Args, Subcommand};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;

use super::output::{OutputFlag, complain, print};
use super::{Result, verify};
use crate::api::Acknowledgement;
use crate::applier::alone::{self, Examination};
use crate::applier::host::Host;
use crate::applier::host::local::LocalHost;
use crate::inspect::verify::{NodeReadings, SectionReadings, Verification};

/// The kubelet waits for `host boot`, so that waits less for a program than the applier does.
const COMMAND_TIMEOUT_AT_BOOT: Duration = Duration::from_secs(30);
const COMMAND_TIMEOUT: Duration = Duration::from_secs(180);

#[derive(Args)]
pub struct Flags {
    #[command(subcommand)]
    command: Command,
    /// Where the host's files and programs are
    #[arg(long, value_name = "DIR", default_value = "/", global = true)]
    host_root: PathBuf,
}

#[derive(Subcommand)]
enum Command {
    /// Set what needs no reboot, and clear the kubelet's stale checkpoints; a unit runs this before the kubelet's
    Boot,
    /// Undo the change that is on trial, and reboot if that takes it; the trial's timer runs this
    FallBack,
    /// Show each setting as wanted and as read now; exits with 3 if any differs
    Verify(OutputFlag),
}

pub fn run(Flags { command, host_root }: Flags) -> Result<ExitCode> {
    let root = host_root.canonicalize().ok().filter(|root| root.is_dir());
    let root = root.ok_or_else(|| format!("--host-root: {host_root:?} is not a folder"))?;
    let (mut host, now) = (LocalHost::new(root, COMMAND_TIMEOUT), Timestamp::now());
    match command {
        Command::Boot => {
            (host.is_booting, host.command_timeout) = (true, COMMAND_TIMEOUT_AT_BOOT);
            alone::boot(&host, now)
                .iter()
                .for_each(|error| complain("warning", &error.to_string()));
        }
        Command::FallBack => {
            let has_undone = alone::fall_back(&host, now)?;
            print(if has_undone {
                "The last confirmed settings are back.\n"
            } else {
                "Nothing is on trial.\n"
            })?;
        }
        Command::Verify(output) => return verify::show(&examine(&host, now)?, output.format),
    }
    Ok(ExitCode::SUCCESS)
}

fn examine(host: &LocalHost, now: Timestamp) -> Result<Verification> {
    let Examination { spec, statuses, note } = alone::examine(host, now)?;
    let files = spec.boot.as_ref().and_then(|boot| boot.host_files.as_deref());
    let sections = statuses.into_iter().filter_map(|(section, status)| {
        let time = Timestamp::from_second(now.as_second()).ok().map(Time);
        let status = Acknowledgement { time, boot_id: host.boot_id().ok(), ..status };
        SectionReadings::new(section, &spec, files, Some(&status), None)
    });
    let node = host.read("/etc/hostname").map_or("this host".into(), |name| name.trim().to_owned());
    Ok(Verification::of(vec![NodeReadings {
        has_leftovers: false,
        node,
        revision: None,
        note,
        sections: sections.collect(),
    }]))
}
