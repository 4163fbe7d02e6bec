//! A pool's counts and conditions, as OpenShift's Machine Config Operator fills them.

use std::collections::{BTreeMap, HashMap};

use k8s_openapi::jiff::Timestamp;

use super::holds::Warnings;
use crate::api::{MachineConfigPoolStatus, RolloutFailure, Section, SectionState};
use crate::message::{some_of, some_sentences};
use crate::model::claim::Phase;
use crate::model::conditions::{Conditions, for_pool, standard};
use crate::model::effect::Effect;
use crate::model::fleet::{Machine, Pool};
use crate::model::object::{ObjectId, Seen, name_of};
use crate::model::outcome::{DRAIN_BLOCKED, DrainProgress, Memory, Outcome, Scope, Wait, Waiting};
use crate::model::policy::Watch;
use crate::model::problem::Reason;
use crate::plan::disruption::{Situation, Step, Steps};

/// What one pass has found, to be told pool by pool.
pub struct Report<'a> {
    pub situation: &'a Situation<'a>,
    pub steps: &'a Steps<'a>,
    pub warnings: Warnings,
    pub memory: &'a Memory,
    pub now: Timestamp,
}

/// The nodes that wait for a reboot, by name.
type Waits<'a> = HashMap<&'a str, &'a Waiting>;

impl Report<'_> {
    pub fn add_to(&self, outcome: &mut Outcome) {
        let for_boot = outcome.waiting.iter().filter(|one| one.section == Section::Boot);
        let waits = for_boot.map(|one| (&*one.node, one)).collect();
        let mut statuses = Vec::new();
        for (name, pool) in &self.situation.fleet.pools {
            // A status from the time of an applier is kept true after it.
            if !self.situation.has_applier && pool.object.status.is_none() {
                continue;
            }
            let status = self.status(name, pool, &waits);
            if pool.object.status.as_ref() != Some(&status) {
                outcome.reports.push(Effect::SetPoolStatus(Seen::of(pool.object), status.clone()));
            }
            for condition in status.conditions.iter().filter(|one| one.status == "True") {
                let reason = match (&*condition.type_, &*condition.reason) {
                    ("Degraded", _) => "Degraded",
                    (_, DRAIN_BLOCKED) => DRAIN_BLOCKED,
                    _ => continue,
                };
                outcome.events.push(ObjectId::of(pool.object).warning(reason, &condition.message));
            }
            statuses.push((name.to_string(), status));
        }
        outcome.pools = Some(statuses);
    }

    fn status(&self, name: &str, pool: &Pool, waits: &Waits) -> MachineConfigPoolStatus {
        let fleet = self.situation.fleet;
        let members: Vec<_> =
            fleet.machines.iter().filter(|machine| machine.pool == Some(name)).collect();
        let (updated, behind): (Vec<&Machine>, Vec<_>) =
            members.iter().partition(|machine| fleet.is_updated(machine));
        let failures = Vec::from_iter(members.iter().filter_map(|machine| {
            let hold = machine.hold.as_ref().filter(|hold| hold.degrades());
            let held = hold.map(|hold| (hold.reason, hold.message.clone()));
            let (reason, message) =
                self.failure(machine).map(|one| (Reason::NodeFailed, one)).or(held)?;
            Some((reason, machine.name(), message))
        }));
        let before = pool.object.status.clone().unwrap_or_default();
        let previous: Vec<_> = before.conditions.iter().filter_map(standard).collect();
        let generation = pool.object.metadata.generation;
        let conditions = Conditions { previous: &previous, generation, now: self.now };

        let reached =
            pool.rendered.as_ref().ok().filter(|_| behind.is_empty() && !pool.is_reverted);
        let of_policy = self.policy_problem(name, pool);
        let (is_moving, reason, message) = match &pool.rendered {
            Err(error) => (false, Reason::RenderFailed.name(), error.to_string()),
            Ok(_) if pool.is_reverted && behind.is_empty() => (
                false,
                Reason::RolloutFailed.name(),
                "all nodes have the last good arguments".into(),
            ),
            Ok(_) if pool.is_reverted => {
                let Wait { is_progress, reason, message, .. } =
                    self.progress(&members, &behind, waits);
                (is_progress, reason, format!("going back to the last good arguments; {message}"))
            }
            Ok(rendered) if behind.is_empty() => (
                false,
                "AsExpected",
                format!("all nodes are updated with {}", rendered.configuration.name),
            ),
            Ok(rendered) => {
                let Wait { is_progress: is_moving, reason, message: detail, .. } =
                    self.progress(&members, &behind, waits);
                let (done, all, name) =
                    (updated.len(), members.len(), &rendered.configuration.name);
                (
                    is_moving,
                    reason,
                    format!("{done} of {all} nodes are updated with {name}; {detail}"),
                )
            }
        };
        let of_render =
            pool.rendered.as_ref().err().map(|error| (Reason::RenderFailed, error.to_string()));
        let of_nodes = failures.first().map(|(reason, ..)| (*reason, describe(&failures)));
        let warnings = self.warnings.get(name).map(some_sentences);
        let degraded = |type_, problem: Option<&(Reason, String)>| match problem {
            Some((reason, message)) => conditions.make(type_, true, reason.name(), message),
            None => match warnings.as_ref().filter(|_| type_ == "RenderDegraded") {
                Some(warnings) => conditions.make(type_, false, "HasWarnings", warnings),
                None => conditions.make(type_, false, "AsExpected", "nothing has failed"),
            },
        };
        let made = [
            conditions.make("Updated", reached.is_some(), reason, &message),
            conditions.make("Updating", is_moving, reason, &message),
            degraded("Degraded", of_render.as_ref().or(of_policy.as_ref()).or(of_nodes.as_ref())),
            degraded("NodeDegraded", of_nodes.as_ref()),
            degraded("RenderDegraded", of_render.as_ref()),
        ];
        let count = |count: usize| Some(count as i32);
        MachineConfigPoolStatus {
            observed_generation: generation,
            configuration: reached.map(|one| one.configuration.clone()).or(before.configuration),
            machine_count: count(members.len()),
            updated_machine_count: count(updated.len()),
            ready_machine_count: count(updated.iter().filter(|one| !one.is_unavailable()).count()),
            unavailable_machine_count: count(
                members.iter().filter(|one| one.is_unavailable()).count(),
            ),
            degraded_machine_count: count(failures.len()),
            conditions: made.map(for_pool).into(),
        }
    }

    fn policy_problem(&self, name: &str, pool: &Pool) -> Option<(Reason, String)> {
        let policy = pool.policy.as_ref()?;
        if let Err(invalid) = &policy.rules {
            return Some((
                Reason::InvalidPolicy,
                format!("RolloutPolicy {}: {invalid}", name_of(policy.object)),
            ));
        }
        let failures = &self.situation.progress.records.get(name)?.failures;
        let describe = |RolloutFailure { section, node, message, .. }: &RolloutFailure| {
            let end = match pool.is_reverted && *section == Section::Boot {
                true => "nodes go back to their earlier arguments until you edit the change",
                false => "no other node gets it until it is edited or that node recovers",
            };
            format!("the new {} have failed on node {node}: {message}; {end}", section.title())
        };
        (!failures.is_empty())
            .then(|| (Reason::RolloutFailed, some_sentences(failures.iter().map(describe))))
    }

    fn failure(&self, machine: &Machine) -> Option<String> {
        let name = machine.name();
        if let Some(unreadable) = &machine.unreadable {
            return Some(format!("node {name}: {unreadable}"));
        }
        let section = machine.claim.as_ref().map_or(Section::Boot, |claim| claim.section);
        let failed = machine.status(section).filter(|status| {
            matches!(status.state, SectionState::Failed | SectionState::Unsupported)
        });
        if let Some(status) = failed {
            return Some(format!("node {name}: {}", status.message));
        }
        let settings = self.situation.settings;
        let claim = machine.claim.as_ref().filter(|claim| claim.is_overdue(settings, self.now))?;
        // A policy has a limit of its own, or lets pods take as long as they need.
        let is_patient =
            self.situation.fleet.rules(machine).is_some_and(|rules| rules.drain_timeout.is_some())
                || self.memory.drains.get(name).is_some_and(|drain| !drain.awaited.is_empty());
        if claim.phase == Phase::Draining && is_patient {
            return None;
        }
        // After an outage of the operator, a phase may be overdue and end in this very pass.
        let has_failed =
            |(scope, _): &(Scope, _)| [Scope::Cluster, Scope::node(machine)].contains(scope);
        let is_stuck = self.steps.get(name) == Some(&Step::Stay)
            || self.memory.drains.contains_key(name)
            || self.memory.failures.iter().any(has_failed);
        is_stuck.then(|| claim.describe_overdue(name, settings))
    }

    fn soak(&self, machine: &Machine) -> Option<String> {
        machine.claim.as_ref().filter(|claim| claim.phase == Phase::Soaking)?;
        let (name, record) = (
            machine.name(),
            machine.pool.and_then(|pool| self.situation.progress.records.get(pool)),
        );
        Some(match record.and_then(|record| Watch::of(name, record)) {
            Some(Watch::Soaking(until)) => format!("{name} must stay healthy until {until}"),
            Some(Watch::Unhealthy(one)) => format!("{name} is not healthy: {}", one.message),
            Some(Watch::Failed(_)) => format!("the change has failed on {name}"),
            Some(Watch::Canary(_)) | None => format!("{name} must stay healthy"),
        })
    }

    /// What the pool is doing, or the gate that its nodes have come furthest to.
    fn progress(&self, members: &[&Machine], behind: &[&Machine], waits: &Waits) -> Wait {
        let drains = |pick: fn(&DrainProgress) -> &Vec<String>| {
            some_of(members.iter().filter_map(|machine| {
                let pods = pick(self.memory.drains.get(machine.name())?);
                let describe =
                    || format!("the drain of {} waits for {}", machine.name(), some_of(pods));
                (!pods.is_empty()).then(describe)
            }))
        };
        let (blocked, leaving) = (drains(|left| &left.blocked), drains(|left| &left.leaving));
        let awaited = drains(|left| &left.awaited);
        let in_phase = |fits: fn(Phase) -> bool| {
            let found = members
                .iter()
                .filter(|one| one.claim.as_ref().is_some_and(|claim| fits(claim.phase)));
            some_of(found.map(|one| one.name()))
        };
        let working = in_phase(|phase| !matches!(phase, Phase::Failed | Phase::Soaking));
        let failed = in_phase(|phase| phase == Phase::Failed);
        let soaking = some_sentences(members.iter().filter_map(|one| self.soak(one)));
        let waiting = || behind.iter().filter_map(|machine| waits.get(machine.name()));
        let furthest = waiting().max_by_key(|one| (one.wait.is_progress, one.gates_passed));
        if !self.situation.has_applier {
            Wait::held("NoApplier", "set the Helm value applier.enabled=true to roll it out")
        } else if !blocked.is_empty() {
            Wait::in_progress(DRAIN_BLOCKED, blocked)
        } else if !leaving.is_empty() {
            Wait::in_progress("Draining", leaving)
        } else if !awaited.is_empty() {
            Wait::in_progress("WaitingForPods", awaited)
        } else if !working.is_empty() {
            Wait::in_progress("Applying", format!("working on {working}"))
        } else if !soaking.is_empty() {
            Wait::in_progress("Soaking", soaking)
        } else if !failed.is_empty() {
            Wait::in_progress("Applying", format!("the change has failed on {failed}"))
        } else if let Some(Waiting { wait, .. }) = furthest {
            let alike = waiting().filter(|one| one.wait.message == wait.message);
            let nodes = some_of(alike.map(|one| &one.node));
            Wait { message: format!("waiting on {nodes}: {}", wait.message), ..wait.clone() }
        } else if let Some(next) =
            behind.iter().find(|one| one.is(Section::Boot, SectionState::Pending))
        {
            Wait::in_progress("Applying", format!("working on {}", next.name()))
        } else {
            let nodes = some_of(behind.iter().map(|one| one.name()));
            Wait::in_progress("Stalled", format!("not updated: {nodes}"))
        }
    }
}

/// Nodes that are held alike share a sentence.
fn describe(failures: &[(Reason, &str, String)]) -> String {
    let mut held = BTreeMap::<_, Vec<_>>::new();
    let mut sentences = Vec::new();
    for (reason, node, message) in failures {
        match reason {
            Reason::NodeFailed => sentences.push(message.clone()),
            _ => held.entry(message).or_default().push(node),
        }
    }
    sentences.extend(
        held.into_iter().map(|(message, nodes)| format!("node {}: {message}", some_of(nodes))),
    );
    some_sentences(sentences)
}
