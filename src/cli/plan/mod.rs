//! `nodesmith plan`.

mod inputs;
mod report;
mod text;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, ValueHint};
use k8s_openapi::jiff::Timestamp;

use super::Result;
use super::client::{ClientFlags, SetupFlags, block_on};
use super::output::{complain, print};
use crate::inspect::plan::{assume_rolled_out, plan, settle};
use crate::inspect::{Snapshot, Written};
use crate::manifests::Manifest;
use crate::message::describe;
use inputs::Inputs;
use report::Report;

#[derive(Args)]
#[command(
    after_help = "Exits with 0 if nothing would change, 1 if something would, and 2 on errors."
)]
pub struct Flags {
    /// Files, folders, or - for standard input
    #[arg(short, long = "filename", value_name = "FILE", required_unless_present = "delete", num_args = 1.., value_hint = ValueHint::AnyPath)]
    files: Vec<PathBuf>,
    /// The files as they were: an object that is there and not in -f is deleted
    #[arg(long, value_name = "PATH", requires = "files", num_args = 1.., value_hint = ValueHint::AnyPath)]
    base: Vec<PathBuf>,
    /// Delete the objects in these files
    #[arg(long, value_name = "PATH", num_args = 1.., value_hint = ValueHint::AnyPath)]
    delete: Vec<PathBuf>,
    /// Use no cluster: take Nodes, NodeFeatures and pools from the files too
    #[arg(long)]
    offline: bool,
    #[command(flatten)]
    client: ClientFlags,
    #[command(flatten)]
    setup: SetupFlags,
}

pub fn run(flags: Flags) -> ExitCode {
    let mut report = Report::default();
    let paths = [&*flags.files, &flags.base, &flags.delete];
    let inputs = Inputs::read(paths, flags.offline, &mut report);
    if paths.iter().filter(|paths| paths.contains(&"-".into())).count() > 1 {
        report.errors = vec!["only one of -f, --base and --delete can read standard input".into()];
    }
    // A plan of some of the files would show changes that the rest may undo.
    let planned = report.errors.is_empty().then(|| match flags.offline {
        true => flags.plan_offline(&inputs, &mut report),
        false => block_on(flags.plan_live(&inputs, &mut report)),
    });
    let is_planned = matches!(planned, Some(Ok(())));
    report.errors.extend(planned.and_then(Result::err).map(|error| describe(&*error)));
    for problem in std::mem::take(&mut report.plan.problems) {
        report.add(problem, &inputs);
    }
    let shown = match flags.client.output {
        Some(format) => format.render(&report),
        None if is_planned => Ok(text::render(&report.plan, report.errors.len())),
        None => Ok(String::new()),
    };
    report.errors.extend(shown.and_then(|text| print(&text)).err().map(|error| describe(&*error)));
    report.warnings.iter().for_each(|warning| complain("warning", warning));
    report.errors.iter().for_each(|error| complain("error", error));
    ExitCode::from(if report.errors.is_empty() { report.plan.has_changes().into() } else { 2 })
}

impl Flags {
    async fn plan_live(&self, inputs: &Inputs, report: &mut Report) -> Result {
        let connection = self.client.connect().await?;
        let (mut current, setup) = self.client.read(&connection, &self.setup, None).await?;
        current.read_for_plan(&connection.client, &setup).await?;
        let changed = inputs.change(&current, &connection.namespace, report)?;
        report.plan = plan(&current, &changed, &setup, Timestamp::now());
        if report.plan.concerns_pods() {
            let mut read =
                current.read_pods(&connection.client).await.map_err(|error| ("pods", error));
            if read.is_ok() && !report.plan.drains.is_empty() {
                let budgets = current.read_budgets(&connection.client).await;
                read = budgets.map_err(|error| ("disruption budgets", error));
            }
            let unread = read
                .err()
                .map(|(what, error)| format!("{what} are not looked at: {}", describe(&error)));
            report.warnings.extend(unread);
            report.plan.find_pods(&current, &setup);
        }
        Ok(())
    }

    fn plan_offline(&self, inputs: &Inputs, report: &mut Report) -> Result {
        let (mut current, now) = (Snapshot::blank(), Timestamp::now());
        let mut agents = Snapshot::blank();
        let features = inputs.dump.iter().chain(&inputs.applied).filter(|one| {
            one.kind == "NodeFeature" && one.object["metadata"]["namespace"].is_string()
        });
        store(&mut agents, features, "")?;
        let setup = self.setup.setup(self.client.assume(&agents))?;
        if !inputs.dump.iter().any(|one| one.kind == "MachineConfigPool") {
            current.add_default_pools();
        }
        current.features = agents.features;
        store(&mut current, inputs.dump.iter(), &setup.namespace)?;
        assume_rolled_out(&mut current);
        if inputs.add_missing(&mut current, &setup.namespace)? {
            settle(&mut current, &setup, now);
        }
        let changed = inputs.change(&current, &setup.namespace, report)?;
        report.plan = plan(&current, &changed, &setup, now);
        report.plan.find_pods(&current, &setup);
        if current.nodes().is_empty() {
            report.warnings.push("the files have no Nodes, so they are only checked".into());
        }
        Ok(())
    }
}

fn store<'a>(
    snapshot: &mut Snapshot,
    objects: impl Iterator<Item = &'a Manifest>,
    default_namespace: &str,
) -> Result {
    for manifest in objects {
        let stored = snapshot.store(Written { manifest, default_namespace });
        stored.map_err(|error| manifest.locate(&manifest.place, &error.to_string()))?;
    }
    Ok(())
}
