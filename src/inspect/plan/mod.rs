//! What a change would do: the operator's planners run on a copy of the cluster until nothing
//! changes, and the copy is compared with the cluster.

mod appliers;
mod compare;
mod files;
mod labels;
mod mco;
mod pods;
mod policies;
mod projection;

use std::collections::{BTreeMap, BTreeSet, HashSet};

use k8s_openapi::jiff::Timestamp;
use serde::Serialize;

use super::{Setup, Snapshot};
use crate::api::{
    HostReport, HostReportSpec, Impact, LeftOutEdit, LeftOutReason, MachineConfigSpec, Section,
};
use crate::execute::replica::{Replica, stored};
use crate::model::known::Input;
use crate::model::object::name_of;
use crate::model::problem::{self, Location};
use crate::model::views::Guarded;
use crate::model::world::World;
use crate::plan::{tuning, with_recorded_labels};
use pods::{BlockingBudget, Eviction, PodAtRisk};

pub use appliers::{Appliers, assume_rolled_out};
pub use files::{FileChange, diff, files_of};
pub use projection::Projection;

/// The fields are those of `plan -o json`.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    /// Labels, annotations, taints and extended resources.
    pub nodes: Vec<Group>,
    pub moves: Vec<Move>,
    pub pools: Vec<PoolChange>,
    pub policies: Vec<policies::PolicyChange>,
    /// Sysctls, the kubelet and the control plane.
    pub hosts: Vec<Group>,
    /// By name.
    pub reboots: Vec<String>,
    /// The nodes that reboot together, in order. Only the first waves of a long rollout are listed.
    pub waves: Vec<Vec<String>>,
    pub held: Vec<Held>,
    /// The nodes that are drained, for a reboot or for a restart of their kubelet.
    pub drains: Vec<String>,
    /// What the hosts that change run.
    pub machines: Vec<Machine>,
    pub unsupported: Vec<Unsupported>,
    pub evictions: Vec<Eviction>,
    pub blocking_budgets: Vec<BlockingBudget>,
    pub pods: Vec<PodAtRisk>,
    #[serde(skip)]
    pub problems: Vec<Problem>,
}

/// Nodes that change alike.
#[derive(Serialize)]
pub struct Group {
    pub nodes: Vec<String>,
    pub changes: Vec<Change>,
}

/// No `before` is a gain, and no `after` a loss.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Change {
    pub kind: String,
    pub key: String,
    pub before: Option<String>,
    pub after: Option<String>,
}

/// A pool's merged kernel arguments.
#[derive(Serialize)]
pub struct PoolChange {
    pub name: String,
    pub before: Vec<String>,
    pub after: Vec<String>,
    pub paused: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<FileChange>,
    /// What else changes in its MachineConfigs. Only OpenShift carries that out.
    #[serde(rename = "otherFields", skip_serializing_if = "Vec::is_empty")]
    pub other_fields: Vec<String>,
}

/// What a host has reported of itself.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Machine {
    pub node: String,
    pub boot_loader: Option<String>,
    pub distribution: String,
    pub kubelet_file: Option<String>,
}

impl Machine {
    pub fn of(report: &HostReport) -> Self {
        let HostReportSpec { boot_loader, distribution, kubelet_file, .. } = report.spec.clone();
        Self { node: name_of(report).into(), boot_loader, distribution, kubelet_file }
    }
}

impl std::fmt::Display for Machine {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let loader = self
            .boot_loader
            .as_ref()
            .map_or("no known boot loader".into(), |name| format!("boots by {name}"));
        let kubelet =
            self.kubelet_file.as_ref().map_or("its kubelet cannot be changed".into(), |file| {
                format!("{}, with the kubelet's settings in {file}", self.distribution)
            });
        write!(out, "{loader}; {kubelet}")
    }
}

/// A node that changes its pool.
#[derive(Serialize)]
pub struct Move {
    pub node: String,
    pub from: Option<String>,
    pub to: Option<String>,
}

/// A node that is behind its pool, and that a gate keeps from its reboot.
#[derive(Serialize)]
pub struct Held {
    pub node: String,
    pub reason: &'static str,
    pub message: String,
    #[serde(skip)]
    pub needs_reboot: bool,
}

/// A host that cannot make a change, or has failed to.
#[derive(Serialize)]
pub struct Unsupported {
    pub node: String,
    pub message: String,
}

/// Something that the operator would report.
pub struct Problem {
    /// The kind and name of the object that it is about.
    pub object: Option<(String, String)>,
    pub at: Option<Location>,
    pub message: String,
    /// Whether the object is at fault, rather than merely idle on this cluster.
    pub is_error: bool,
}

impl Problem {
    fn new(kind: &str, name: &str, message: String, is_error: bool) -> Self {
        Self { object: Some((kind.into(), name.into())), at: None, message, is_error }
    }

    fn note(message: &str) -> Self {
        Self { object: None, at: None, message: message.into(), is_error: false }
    }

    fn in_item(self, list: &str, index: usize) -> Self {
        Self { at: Some(Location::item(list, index)), ..self }
    }
}

impl From<problem::Problem> for Problem {
    fn from(problem::Problem { reason, message, object, at }: problem::Problem) -> Self {
        Self { at, ..Self::new(&object.kind, &object.name, message, reason.is_mistake()) }
    }
}

/// From the cluster as it is to what the operator would make of `changed`. With `only_new`, it starts from
/// where the work that is under way will end.
pub fn plan(
    current: &Snapshot,
    changed: &Snapshot,
    setup: &Setup,
    only_new: bool,
    now: Timestamp,
) -> Plan {
    let (mut plan, mut changed) = (Plan::default(), changed.clone());
    labels::plan(&mut plan, &mut changed, setup);
    let (mut before, mut start) = (current.world(setup), changed.world(setup));
    mco::assume_handover(&mut before, now);
    start.openshift = before.openshift.clone();
    if stored(&before.rollouts).is_empty() {
        start = projection::with_revisions_of(&before, start, now);
    }
    // A running operator has recorded by now which labels the nodes' pools rest on.
    if holds(&before.has_applier) && !mco::is_in_charge(&before) {
        let mut replica = Replica::new(start);
        for state in with_recorded_labels(&before).into_iter().flatten() {
            replica.put(|world| &mut world.states, Guarded(Ok(state)));
        }
        start = replica.world;
    }
    let appliers = Appliers::new(&before, &current.reports, now);
    let guesses = appliers.guessed();
    let as_written = start.policies.clone();
    plan.policies = policies::changes(&before, &start);
    if only_new && !mco::is_in_charge(&before) {
        let mut unchanged = before.clone();
        if stored(&before.rollouts).is_empty() {
            unchanged = projection::with_revisions_of(&before, unchanged, now);
        }
        before =
            Projection::run(unchanged, Appliers::new(&before, &current.reports, now), now).world;
    }
    let Projection { world: after, waves, mut drains, outcomes, is_endless } =
        Projection::run(start, appliers, now);

    let (has_applier, mco_runs) = (holds(&after.has_applier), holds(&after.mco_runs));
    (plan.moves, plan.pools) = (compare::moves(&before, &after), compare::pools(&before, &after));
    // A pause only puts a change off, so the plan shows what hosts get in the end.
    let in_the_end = |world: &World| {
        let resumed = projection::resumed(world).filter(|_| !mco_runs);
        let run = |resumed| {
            Projection::run(resumed, Appliers::new(world, &current.reports, now), now).world
        };
        resumed.map_or_else(|| world.clone(), run)
    };
    let first = if only_new { in_the_end(&before) } else { before.clone() };
    plan.hosts = compare::host_settings(&first, &in_the_end(&after), has_applier);
    plan.unsupported = compare::unsupported(&after);
    (plan.waves, plan.held) = match mco::is_in_charge(&after) {
        true => mco::reboots(&before, &after, only_new),
        false => (waves, projection::held(&outcomes)),
    };
    if only_new && !mco_runs {
        let is_new = |node: &String, sections: &[Section]| {
            compare::differs(node, sections, [&before, &after])
        };
        let impact = compare::boot_impacts([&before, &after]);
        let takes_reboot = |node: &String| impact(node) == Impact::DrainAndReboot;
        plan.waves.iter_mut().for_each(|wave| wave.retain(takes_reboot));
        plan.waves.retain(|wave| !wave.is_empty());
        drains.retain(|node| {
            impact(node) >= Impact::DrainAndRestart || is_new(node, &[Section::Kubelet])
        });
        plan.unsupported.retain(|one| is_new(&one.node, &Section::ALL));
        plan.held.retain(|_| !plan.pools.is_empty() || !plan.hosts.is_empty());
    }
    plan.reboots = Vec::from_iter(BTreeSet::from_iter(plan.waves.concat()));
    plan.waves.truncate(projection::LISTED_WAVES);
    plan.drains = Vec::from_iter(BTreeSet::from_iter(plan.reboots.iter().cloned().chain(drains)));
    let changing = plan
        .hosts
        .iter()
        .flat_map(|group| &group.nodes)
        .chain(&plan.drains)
        .chain(plan.unsupported.iter().map(|one| &one.node));
    let changing = BTreeSet::from_iter(changing.map(String::as_str));
    let reports = current.reports.iter().filter_map(|report| report.0.as_ref().ok());
    plan.machines =
        reports.filter(|report| changing.contains(name_of(*report))).map(Machine::of).collect();

    let mut problems = Vec::from_iter(outcomes.into_iter().flat_map(|outcome| outcome.problems));
    let mut typos = tuning::find_typos(stored(&after.tunings));
    typos.retain(|typo| {
        problems.iter().all(|one| (&one.object, &one.at) != (&typo.object, &typo.at))
    });
    problems.extend(typos);
    plan.problems.extend(problems.into_iter().map(Problem::from));
    let governed = World { policies: as_written, ..after.clone() };
    plan.problems.extend(policies::closed_windows(&governed, &plan.drains, now));
    plan.problems.extend(held_edits(&after));
    policies::with_fleet(&governed, |fleet| {
        plan.drains.retain(|node| fleet.machine(node).is_none_or(|machine| machine.is_drained))
    });
    let asks_hosts =
        !plan.pools.is_empty() || !compare::host_settings(&before, &after, true).is_empty();
    let is_guess = plan.reboots.iter().any(|node| guesses.contains(node));
    let is_elsewhere = crate::plan::manages_hosts(&after) == Ok(false);
    let notes = [
        (
            is_elsewhere,
            "this plan leaves out hosts and reboots; give -n the namespace of the release that manages hosts",
        ),
        (
            asks_hosts && !has_applier && !mco_runs,
            "no host changes until the Helm value applier.enabled is true",
        ),
        (
            is_guess && !mco_runs && !holds(&current.objects.has_applier),
            "some hosts have no current HostReport, so they are taken to need their reboot and to support it",
        ),
        (is_endless, "the operator would not come to rest, so this plan is not complete"),
    ];
    plan.problems.extend(
        notes.into_iter().filter(|(applies, _)| *applies).map(|(_, note)| Problem::note(note)),
    );
    plan
}

/// Lets the operator finish its work on `snapshot`, which then stands for the cluster.
pub fn settle(snapshot: &mut Snapshot, setup: &Setup, now: Timestamp) {
    labels::plan(&mut Plan::default(), snapshot, setup);
    let mut world = snapshot.world(setup);
    mco::assume_handover(&mut world, now);
    let appliers = Appliers::new(&world, &[], now);
    let policies = world.policies.clone();
    snapshot.objects = World { policies, ..Projection::run(world, appliers, now).world };
}

/// A note for each edit that has failed or was undone, since files that hold it would otherwise look applied.
fn held_edits(world: &World) -> Vec<Problem> {
    let mut notes = Vec::new();
    for rollout in stored(&world.rollouts).iter().flat_map(|rollout| &rollout.0) {
        let edits = rollout.spec.held_edits();
        notes.extend(edits.filter(|edit| matches!(edit.reason, LeftOutReason::Failed | LeftOutReason::Undone)).map(|edit| {
            let (pool, LeftOutEdit { object, message, .. }) = (name_of(rollout), edit);
            Problem::note(&format!("the hosts of pool {pool} differ from {object}, which stays out until it is edited or retried: {message}"))
        }));
    }
    notes
}

fn holds(input: &Input<bool>) -> bool {
    input.required() == Ok(&true)
}

impl Plan {
    /// A plan may end up in a pull request, so it shows no line of a file that only the cluster holds.
    /// `own` are the specs of the MachineConfigs in the user's files.
    pub fn hide_lines_beyond(&mut self, own: impl Iterator<Item = MachineConfigSpec>) {
        let sets = own.filter_map(|spec| files_of(&spec));
        let texts = Vec::from_iter(
            sets.flat_map(|set| set.files.into_values())
                .map(|file| String::from_utf8_lossy(&file.bytes()).into_owned()),
        );
        let lines = HashSet::from_iter(texts.iter().flat_map(|text| text.lines()));
        for file in self.pools.iter_mut().flat_map(|pool| &mut pool.files) {
            file.hide_lines_beyond(&lines);
        }
    }

    /// The nodes that will reboot for new arguments or files once someone lets them, as by ending a pause.
    pub fn later_reboots(&self) -> usize {
        let mut changes = self.hosts.iter().flat_map(|group| &group.changes);
        let changes_a_boot = !self.pools.is_empty()
            || changes.any(|change| ["boot", "file"].contains(&&*change.kind));
        self.held.iter().filter(|one| one.needs_reboot && changes_a_boot).count()
    }

    /// The same for a drain, which a change of the kubelet may take too.
    pub fn later_drains(&self) -> usize {
        let mut changes = self.hosts.iter().flat_map(|group| &group.changes);
        if changes.any(|change| change.kind == "kubelet") {
            self.held.len()
        } else {
            self.later_reboots()
        }
    }

    pub fn has_changes(&self) -> bool {
        !(self.nodes.is_empty()
            && self.moves.is_empty()
            && self.pools.is_empty()
            && self.policies.is_empty()
            && self.hosts.is_empty()
            && self.reboots.is_empty()
            && self.drains.is_empty())
    }
}

/// The largest group first.
fn group(by_node: BTreeMap<String, Vec<Change>>) -> Vec<Group> {
    let mut alike = BTreeMap::<_, Vec<_>>::new();
    for (node, changes) in by_node.into_iter().filter(|(_, changes)| !changes.is_empty()) {
        alike.entry(changes).or_default().push(node);
    }
    let mut groups: Vec<_> =
        alike.into_iter().map(|(changes, nodes)| Group { nodes, changes }).collect();
    groups.sort_by(|a, b| (b.nodes.len(), &a.nodes).cmp(&(a.nodes.len(), &b.nodes)));
    groups
}

fn differences(
    kind: &str,
    before: &BTreeMap<String, String>,
    after: &BTreeMap<String, String>,
) -> Vec<Change> {
    let keys: BTreeSet<_> = before.keys().chain(after.keys()).collect();
    let change = |key: &String| Change {
        kind: kind.into(),
        key: key.clone(),
        before: before.get(key).cloned(),
        after: after.get(key).cloned(),
    };
    keys.into_iter().map(change).filter(|change| change.before != change.after).collect()
}
