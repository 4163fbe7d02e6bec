mod text;

use std::collections::HashMap;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, ValueHint};
use serde::Serialize;

use super::Result;
use super::client::{ClientFlags, SetupFlags, block_on};
use super::output::{complain, print};
use crate::manifests::{self, Manifest};
use crate::message::{describe, some_of};
use crate::operator::preview::Snapshot;
use crate::operator::preview::plan::{Plan, Problem, plan};

/// What describes a cluster, rather than asks something of it.
const STATE_KINDS: [&str; 4] = ["Node", "NodeState", "Pod", "ClusterOperator"];

#[derive(Args)]
#[command(
    after_help = "Exits with 0 if nothing would change, 1 if something would, and 2 on errors."
)]
pub struct Flags {
    /// Files, folders, or - for standard input
    #[arg(short, long = "filename", value_name = "FILE", required = true, num_args = 1.., value_hint = ValueHint::AnyPath)]
    files: Vec<PathBuf>,
    /// Use no cluster: take Nodes, NodeFeatures and pools from the files too
    #[arg(long)]
    offline: bool,
    #[command(flatten)]
    client: ClientFlags,
    #[command(flatten)]
    setup: SetupFlags,
}

#[derive(Default, Serialize)]
struct Report {
    #[serde(flatten)]
    plan: Plan,
    warnings: Vec<String>,
    errors: Vec<String>,
}

pub fn run(flags: Flags) -> ExitCode {
    let manifests = manifests::read(&flags.files);
    let mut report = Report { errors: manifests.errors, ..Report::default() };
    report.errors.extend(repeats(&manifests.objects));
    // As after an export or a `kustomize build` that has failed.
    let has_nothing = manifests.objects.is_empty() && manifests.skipped.is_empty();
    let empty = manifests.empty_files.iter().map(|name| format!("{name}: it has no objects"));
    if has_nothing { &mut report.errors } else { &mut report.warnings }.extend(empty);
    if !manifests.skipped.is_empty() {
        report.warnings.push(format!("skipped: {}", some_of(manifests.skipped)));
    }
    // A plan of some of the files would show changes that the rest may undo.
    let is_planned = report.errors.is_empty()
        && block_on(flags.plan(&manifests.objects, &mut report))
            .map_err(|error| report.errors.push(describe(&*error)))
            .is_ok();
    let shown = match flags.client.output {
        Some(format) => format.render(&report),
        None => Ok(if is_planned {
            text::render(&report.plan, report.errors.len())
        } else {
            String::new()
        }),
    };
    report.errors.extend(shown.and_then(|text| print(&text)).err().map(|error| describe(&*error)));
    report.warnings.iter().for_each(|warning| complain("warning", warning));
    report.errors.iter().for_each(|error| complain("error", error));
    ExitCode::from(if report.errors.is_empty() { report.plan.has_changes().into() } else { 2 })
}

/// A dump and a file that someone has written may name the same object. Two of a sort may not differ.
fn repeats(objects: &[Manifest]) -> Vec<String> {
    let mut seen = HashMap::new();
    let repeat = |one: &Manifest, first: &Manifest| {
        let cure = if one.is_stored() {
            "take uid and resourceVersion out of the edited one"
        } else {
            "keep one"
        };
        (first.object != one.object).then(|| {
            one.locate(&one.place, &format!("it differs from the one at {}; {cure}", first.place))
        })
    };
    objects
        .iter()
        .filter(|one| one.kind != "Namespace")
        .filter_map(|one| {
            let namespace = one.object["metadata"]["namespace"]
                .as_str()
                .filter(|_| ["NodeFeature", "NodeFeatureGroup", "Pod"].contains(&&*one.kind));
            repeat(
                one,
                seen.entry((&one.kind, namespace, &one.name, one.is_stored())).or_insert(one),
            )
        })
        .collect()
}

fn lay<'a>(
    snapshot: &mut Snapshot,
    objects: impl Iterator<Item = &'a Manifest>,
    namespace: &str,
) -> Result {
    for one in objects {
        snapshot
            .lay(&one.kind, &one.object, namespace)
            .map_err(|problem| one.locate(&one.place, &problem))?;
    }
    Ok(())
}

impl Flags {
    async fn plan(&self, objects: &[Manifest], report: &mut Report) -> Result {
        let is_state = |one: &&Manifest| STATE_KINDS.contains(&&*one.kind);
        if self.offline {
            let mut current = Snapshot::blank();
            let features = objects.iter().filter(|one| {
                one.kind == "NodeFeature" && one.object["metadata"]["namespace"].is_string()
            });
            lay(&mut current, features, "")?;
            let setup = self.setup.setup(self.client.assume(&current))?;
            if !objects.iter().any(|one| one.kind == "MachineConfigPool" && one.is_stored()) {
                current.add_default_pools();
            }
            lay(
                &mut current,
                objects.iter().filter(|one| is_state(one) || one.is_stored()),
                &setup.namespace,
            )?;
            let mut laid_over = current.clone();
            lay(
                &mut laid_over,
                objects.iter().filter(|one| !is_state(one) && !one.is_stored()),
                &setup.namespace,
            )?;
            report.plan = plan(&current, &laid_over, &setup);
            report.plan.find_pods(&current);
            if current.nodes.is_empty() {
                report.warnings.push("the files have no Nodes, so they are only checked".into());
            }
        } else {
            if let Some(node) = objects.iter().find(|one| one.kind == "Node") {
                return Err(node
                    .locate(&node.place, "Nodes are taken from files only with --offline")
                    .into());
            }
            let connection = self.client.connect().await?;
            let (mut current, setup) = self.client.read(&connection, &self.setup, None).await?;
            let mut laid_over = current.clone();
            lay(
                &mut laid_over,
                objects.iter().filter(|one| !is_state(one)),
                &connection.namespace,
            )?;
            report.plan = plan(&current, &laid_over, &setup);
            if report.plan.takes_labels_away() {
                let unread = current.read_pods(&connection.client).await.err();
                report.warnings.extend(
                    unread.map(|error| format!("pods are not looked at: {}", describe(&error))),
                );
                report.plan.find_pods(&current);
            }
        }
        for problem in std::mem::take(&mut report.plan.problems) {
            report.add(problem, objects, self.offline);
        }
        Ok(())
    }
}

impl Report {
    /// What is wrong with an object that is already in the cluster is not the files' error.
    fn add(
        &mut self,
        Problem { kind, name, path, line, message, is_error }: Problem,
        objects: &[Manifest],
        is_offline: bool,
    ) {
        let named = objects.iter().filter(|one| one.kind == kind && one.name == name);
        let (list, text) = match named.min_by_key(|one| one.is_stored()) {
            Some(one) => {
                let place = path
                    .iter()
                    .fold(one.place.clone(), |place, key| place.child(key))
                    .lines_below(line);
                (
                    if is_error && !(is_offline && one.is_stored()) {
                        &mut self.errors
                    } else {
                        &mut self.warnings
                    },
                    one.locate(&place, &message),
                )
            }
            None if kind.is_empty() => (&mut self.warnings, message),
            None => (&mut self.warnings, format!("{kind} {name}: {message}")),
        };
        if !list.contains(&text) {
            list.push(text);
        }
    }
}
