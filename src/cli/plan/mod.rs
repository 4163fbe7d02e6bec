//! `nodesmith plan`.

mod inputs;
mod markdown;
mod report;
mod text;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, ValueEnum, ValueHint};
use k8s_openapi::jiff::Timestamp;

use super::Result;
use super::client::{ClientFlags, SetupFlags, block_on};
use super::output::{Format, complain, print};
use crate::inspect::plan::{Problem, assume_rolled_out, plan, settle};
use crate::inspect::{Setup, Snapshot, Written};
use crate::manifests::{Manifest, chart};
use crate::message::describe;
use inputs::Inputs;
use report::Report;

#[derive(Args)]
#[command(
    after_help = "Exits with 0 if nothing would change, 1 if something would, 2 on errors, and 3 if something that --fail-on names would happen."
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
    /// Do not contact a cluster; read its Nodes, NodeFeatures and pools from the files
    #[arg(long)]
    offline: bool,
    /// Exit with 3 if the plan has one of these
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    fail_on: Vec<Risk>,
    /// Leave out the work that is under way already, such as a change that waits for its window
    #[arg(long)]
    only_new: bool,
    /// Print this format instead of text; markdown is a comment for a pull request
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Output>,
    #[command(flatten)]
    client: ClientFlags,
    #[command(flatten)]
    setup: SetupFlags,
}

#[derive(Clone, Copy, ValueEnum)]
enum Output {
    Json,
    Yaml,
    Markdown,
}

#[derive(Clone, Copy, ValueEnum)]
enum Risk {
    /// A node would reboot
    Reboots,
    /// A node would be drained
    Drains,
    /// A host cannot make its change
    Unsupported,
    /// A pool's RolloutPolicy, maxUnavailable or pause would change
    Policy,
    /// There is a warning
    Warnings,
    /// A node would lose a label
    LabelLoss,
}

impl Risk {
    fn found_in(self, Report { plan, warnings, .. }: &Report) -> Option<&'static str> {
        match self {
            Self::Reboots => (plan.reboots.len() + plan.later_reboots() > 0)
                .then_some("reboots: a node would reboot"),
            Self::Drains => (plan.drains.len() + plan.later_drains() > 0)
                .then_some("drains: a node would be drained"),
            Self::Unsupported => (!plan.unsupported.is_empty())
                .then_some("unsupported: a host cannot make its change"),
            Self::Policy => (!plan.policies.is_empty())
                .then_some("policy: a pool would be rolled out otherwise"),
            Self::Warnings => (!warnings.is_empty()).then_some("warnings: the plan has a warning"),
            Self::LabelLoss => (plan.nodes_that_lose_labels() > 0)
                .then_some("label-loss: a node would lose a label"),
        }
    }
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
    let shown = match flags.output {
        Some(Output::Markdown) => Ok(markdown::render(&report, is_planned)),
        Some(Output::Json) => Format::Json.render(&report),
        Some(Output::Yaml) => Format::Yaml.render(&report),
        None if is_planned => Ok(text::render(&report.plan, report.errors.len())),
        None => Ok(String::new()),
    };
    report.errors.extend(shown.and_then(|text| print(&text)).err().map(|error| describe(&*error)));
    report.warnings.iter().for_each(|warning| complain("warning", warning));
    report.errors.iter().for_each(|error| complain("error", error));
    if !report.errors.is_empty() {
        return ExitCode::from(2);
    }
    let risks = Vec::from_iter(flags.fail_on.iter().filter_map(|risk| risk.found_in(&report)));
    risks.iter().for_each(|risk| complain("failed", &format!("--fail-on {risk}")));
    ExitCode::from(if risks.is_empty() { report.plan.has_changes().into() } else { 3 })
}

/// Plans the change, and leaves out the warnings that were there before it about objects that it does not touch.
fn plan_change(
    current: &Snapshot,
    inputs: &Inputs,
    default_namespace: &str,
    setup: &Setup,
    only_new: bool,
    now: Timestamp,
    report: &mut Report,
) -> Result {
    let mut changed = inputs.change(current, default_namespace, report)?;
    match (chart::of(&inputs.releases, &setup.namespace), inputs.releases.first()) {
        (Some(release), _) if release.arguments.is_some() => {
            changed.set_applier(release.has_applier)
        }
        (None, Some(other)) => report.warnings.push(format!(
            "the rendered chart is not read, since it is for the namespace {0}; give -n {0}",
            other.namespace
        )),
        _ => {}
    }
    if let [Some(before), Some(after)] =
        [&inputs.base_releases, &inputs.releases].map(|all| chart::of(all, &setup.namespace))
        && before.agent_config != after.agent_config
    {
        report.warnings.push(
            "agent.config changes; this plan does not show the labels that this adds or removes"
                .into(),
        );
    }
    report.plan = plan(current, &changed, setup, only_new, now);
    report.plan.hide_lines_beyond(inputs.own_machine_configs());
    let is_untouched = |problem: &Problem| {
        problem.object.as_ref().map_or(only_new, |(kind, name)| {
            let is_error = problem.is_error
                && inputs.applied.iter().any(|one| one.kind == *kind && one.name == *name);
            !is_error && !inputs.touches(kind, name)
        })
    };
    if report.plan.problems.iter().any(is_untouched) {
        let before = plan(current, current, setup, false, now).problems;
        let is_old = |problem: &Problem| {
            before
                .iter()
                .any(|old| (&old.object, &old.message) == (&problem.object, &problem.message))
        };
        report.plan.problems.retain(|problem| !(is_untouched(problem) && is_old(problem)));
    }
    Ok(())
}

impl Flags {
    async fn plan_live(&self, inputs: &Inputs, report: &mut Report) -> Result {
        let connection = self.client.connect().await?;
        let (mut current, setup, warnings) =
            self.client.read(&connection, &self.setup, None, &inputs.releases).await?;
        report.warnings.extend(warnings);
        current.read_for_plan(&connection.client, &setup).await?;
        plan_change(
            &current,
            inputs,
            &connection.namespace,
            &setup,
            self.only_new,
            Timestamp::now(),
            report,
        )?;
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
        let installation = || {
            let mut assumed = self.client.assume(&agents);
            if let ([only], None, None) =
                (&inputs.releases[..], &self.client.namespace, agents.likely_namespace())
            {
                assumed.namespace.clone_from(&only.namespace);
            }
            assumed
        };
        let (setup, mut warnings) = self.setup.setup(installation(), &inputs.releases)?;
        // The change may be the very one that mends the config.
        let earlier = self
            .setup
            .setup(installation(), &inputs.base_releases)
            .ok()
            .filter(|_| !inputs.base_releases.is_empty());
        warnings
            .retain(|warning| earlier.as_ref().is_none_or(|(_, known)| !known.contains(warning)));
        report.warnings.extend(warnings);
        if !inputs.dump.iter().any(|one| one.kind == "MachineConfigPool") {
            current.add_default_pools();
        }
        current.features = agents.features;
        store(&mut current, inputs.dump.iter(), &setup.namespace)?;
        assume_rolled_out(&mut current);
        if inputs.add_missing(&mut current, &setup.namespace)? {
            settle(&mut current, earlier.as_ref().map_or(&setup, |(earlier, _)| earlier), now);
        }
        plan_change(&current, inputs, &setup.namespace, &setup, self.only_new, now, report)?;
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
