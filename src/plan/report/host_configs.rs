//! How far each HostConfig has come on the nodes that it selects.

use std::collections::HashMap;

use super::PassReport;
use crate::api::{LeftOutReason, Section, SectionState};
use crate::message::some_of;
use crate::model::fleet::Machine;
use crate::model::known::Unknown;
use crate::model::outcome::Outcome;
use crate::model::problem::Reason;
use crate::model::wait::{Wait, WaitReason};
use crate::plan::admit::NodeCase;
use crate::plan::assign::NodePlace;
use crate::plan::compile::HostSource;
use crate::plan::host_configs::status::Progress;
use crate::plan::host_configs::{Key, Wish, Wishes};
use crate::plan::readiness::wait_of;

/// No more failures than this are told one by one.
const MAX_TOLD: usize = 10;

/// Adds each HostConfig's status to `outcome`.
pub fn report(report: &PassReport, outcome: &mut Outcome) -> Result<(), Unknown> {
    let (scene, sources) = (report.scene, &report.scene.library.shelf.host_configs);
    let mut tallies = Vec::from_iter(sources.all.iter().map(|source| Tally::new(source, report)));
    for (case, selection) in report.cases.iter().zip(&scene.selections) {
        selection.iter().for_each(|at| tallies[*at].count(case, report));
        for (objects, message) in (selection.len() > 1)
            .then(|| sources.conflicts(selection))
            .iter()
            .flat_map(|all| all.iter())
        {
            for at in selection.iter().filter(|at| objects.contains(&sources.all[**at].object)) {
                tallies[*at].progress.stall(Reason::Conflict, message);
            }
        }
    }
    let waits = HashMap::<_, _>::from_iter(
        outcome
            .waiting
            .iter()
            .filter(|one| !tallies.is_empty() && one.section != Section::Reboot)
            .map(|one| (one.node.clone(), one.wait.clone())),
    );
    for (tally, config) in tallies.into_iter().zip(scene.world.host_configs()?) {
        tally.finish(&waits, report).report(config, scene.now, outcome);
    }
    Ok(())
}

struct Tally<'a> {
    source: &'a HostSource,
    /// Those that it has a part in.
    sections: Vec<Section>,
    progress: Progress,
    behind: Vec<&'a str>,
}

fn sections_of(wishes: &Wishes) -> Vec<Section> {
    let section = |(key, wish): &(Key, Wish)| match (key, wish) {
        (Key::Sysctl(_) | Key::Sysfs(_), _) | (Key::Module(_), Wish::On(true)) => Section::Runtime,
        (Key::Kubelet(_), _) => Section::Kubelet,
        _ => Section::Boot,
    };
    Section::OF_REVISION
        .into_iter()
        .filter(|own| wishes.all.iter().any(|one| section(one) == *own))
        .collect()
}

impl<'a> Tally<'a> {
    fn new(source: &'a HostSource, report: &PassReport) -> Self {
        let warnings = source.wishes().map(|wishes| wishes.warnings.clone()).unwrap_or_default();
        let mut progress =
            Progress { warnings, copies: source.copies.clone(), ..Progress::default() };
        if let Err(obstacle) = &source.frozen {
            progress.stall(obstacle.reason, &obstacle.message);
        }
        // The candidate, unlike the record, is already about the present generation.
        for candidate in report.intents.values().flat_map(|intent| &intent.candidate) {
            let Some(edit) = candidate
                .left_out
                .iter()
                .find(|edit| edit.object == source.object && !edit.withdrawn)
            else {
                continue;
            };
            let obstacle = candidate.obstacles.iter().find(|(object, _)| *object == source.object);
            match (edit.reason, obstacle) {
                (LeftOutReason::Failed, _) => progress.stall(Reason::RolloutFailed, &edit.message),
                (LeftOutReason::Undone, _) => progress.stall(Reason::Undone, &edit.message),
                (LeftOutReason::WaitingForWindow, _) => {
                    progress.wait = Some(("WaitingForWindow", edit.message.clone()))
                }
                (_, Some((_, obstacle))) if obstacle.reason != Reason::Conflict => {
                    progress.stall(obstacle.reason, &obstacle.message)
                }
                // It may differ from the version that its pool has of the other object, and not from the present one.
                (_, Some((_, obstacle))) => progress.stall(
                    Reason::Conflict,
                    obstacle.message.split_once(", ").map_or(&obstacle.message, |(_, rest)| rest),
                ),
                _ => {}
            }
        }
        Self {
            source,
            sections: source.wishes().map(sections_of).unwrap_or_default(),
            progress,
            behind: Vec::new(),
        }
    }

    /// Whether the node has been given this version, whatever its host has made of it.
    fn is_given(&self, machine: &Machine, report: &PassReport) -> Option<bool> {
        let (assignment, frozen) = (machine.assignment()?, self.source.frozen.as_ref().ok()?);
        let revision = report.scene.library.get(&assignment.given()?.revision.id)?;
        let is_in_turn = assignment
            .offer
            .as_ref()
            .is_some_and(|offer| offer.is_permitted && offer.revision.id != revision.id);
        Some(
            revision.digest_of(&self.source.object) == Some(&frozen.digest)
                && (is_in_turn || assignment.basis() == revision.basis(machine.node).as_deref()),
        )
    }

    fn count(&mut self, NodeCase { machine, plan, .. }: &NodeCase<'a>, report: &PassReport) {
        let is_given = self.is_given(machine, report) == Some(true);
        // An offer of something else leaves what the host has in effect.
        let own = || {
            self.sections
                .iter()
                .copied()
                .filter(|section| !(is_given && machine.is_offered(*section)))
        };
        let is_read = |section| {
            machine.is(section, SectionState::Applied)
                && machine.why_stale(section).is_none()
                && !machine.is_on_trial()
        };
        self.progress.nodes += 1;
        if is_given && own().all(is_read) && machine.fault().is_none()
            || self.sections.is_empty() && self.source.frozen.is_ok()
        {
            self.progress.updated += 1;
            return;
        }
        self.behind.push(machine.name());
        let refusal = own().filter_map(|section| machine.status(section)).find(|status| {
            matches!(status.state, SectionState::Failed | SectionState::Unsupported)
        });
        let held = if let NodePlace::Kept(wait) = &plan.place {
            Some(wait).filter(|wait| wait.reason.degrades())
        } else {
            None
        };
        // A failure of the pool's target is told on the objects whose edits have brought it.
        // What a node has failed on before it is given this version may be what that mends.
        let is_told = report.scene.fleet.pool_of(machine).rollout().attempt.failure.is_some()
            || !is_given && machine.fault().is_some();
        let cause = refusal
            .map(|status| &*status.message)
            .or(machine.fault())
            .or(held.map(|wait| &*wait.message));
        if let Some(cause) = cause.filter(|_| !is_told) {
            self.progress.failed += 1;
            if self.progress.failed <= MAX_TOLD {
                self.progress
                    .stall(Reason::NodeFailed, &format!("node {}: {cause}", machine.name()));
            }
        }
    }

    fn finish(mut self, waits: &HashMap<String, Wait>, report: &PassReport) -> Progress {
        if self.behind.is_empty() || self.progress.wait.is_some() {
            return self.progress;
        }
        let mut own = self.behind.iter().filter_map(|node| Some((node, waits.get(*node)?)));
        if let Some((node, wait)) = own.find(|(_, wait)| wait.reason.degrades()) {
            self.progress.stall(Reason::NodeFailed, &format!("node {node}: {}", wait.message));
        }
        let nodes = some_of(&self.behind);
        // A node knows only that it waits for the canaries, and its pool what those wait for.
        let (fleet, approval) = (report.scene.fleet, WaitReason::WaitingForApproval.name());
        let mut pools =
            self.behind.iter().filter_map(|node| Some(fleet.pool_of(fleet.machine(node)?)));
        let needs_approval = pools.any(|pool| {
            pool.policy.rules.needs_approval && wait_of(pool).as_deref() == Some(approval)
        });
        self.progress.wait = Some(match self.behind.iter().find_map(|node| waits.get(*node)) {
            _ if !report.scene.has_applier => {
                ("NoApplier", "set the Helm value applier.enabled=true to roll it out".into())
            }
            Some(wait) => {
                let reason = if needs_approval { approval } else { wait.reason.name() };
                (reason, format!("waiting on {nodes}: {}", wait.message))
            }
            None => (
                "Applying",
                format!("waiting on {nodes}; `nodesmith explain NODE` says what each waits for"),
            ),
        });
        self.progress
    }
}
