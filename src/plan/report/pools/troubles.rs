//! What makes a pool degraded, in words.

use super::{PoolReport, Trouble};
use crate::api::{FailureKind, LeftOutReason, SectionState};
use crate::message::{some_of, some_sentences};
use crate::model::claim::{Claim, Phase};
use crate::model::fleet::Machine;
use crate::model::outcome::Scope;
use crate::model::problem::Reason;
use crate::model::wait::{WaitReason, Waiting};
use crate::plan::admit::{NodeCase, Step};
use crate::plan::assign::NodePlace;
use crate::plan::health::HealthVerdict;
use crate::plan::promote::{self};
use std::collections::{BTreeMap, BTreeSet};

impl PoolReport<'_> {
    /// What keeps MachineConfigs out of the pool.
    pub(super) fn render_trouble(&self) -> Option<Trouble> {
        if let Some(error) = &self.pool.fault {
            return Some(Trouble {
                reason: Reason::RenderFailed.name(),
                message: error.to_string(),
            });
        }
        let reason = self.invalid_configs().next()?.1.reason.name();
        let sentences = self
            .invalid_configs()
            .map(|(object, obstacle)| format!("{object}: {}", obstacle.message));
        Some(Trouble { reason, message: some_sentences(sentences) })
    }

    /// The failure that has stopped the pool, or keeps an edit out of it.
    pub(super) fn revision_trouble(&self) -> Option<Trouble> {
        let rollout = &self.intent.rollout;
        let (reason, retry) =
            (Reason::RolloutFailed.name(), format!("`nodesmith rollout retry {}`", self.pool.name));
        if let Some(failure) = &rollout.attempt.failure {
            let (reason, end) = match failure.kind {
                FailureKind::Refused => {
                    (Reason::NodeFailed.name(), "it goes on when a host can apply it".into())
                }
                FailureKind::Silent => (
                    reason,
                    format!(
                        "it goes on when that node is back, or after `nodesmith rollout skip {}`",
                        failure.node
                    ),
                ),
                FailureKind::Vanished => (
                    reason,
                    format!("no other node gets it until you edit the change, or run {retry}"),
                ),
                FailureKind::Broken => (
                    reason,
                    format!(
                        "no other node gets it until that node recovers, you edit the change, or you run {retry}; `nodesmith rollout undo {}` takes it back",
                        self.pool.name
                    ),
                ),
            };
            return Some(Trouble {
                reason,
                message: format!("{}; {end}", promote::describe_failure(rollout, failure)),
            });
        }
        let failed = rollout.held_edits().filter(|edit| edit.reason == LeftOutReason::Failed);
        let messages = BTreeSet::from_iter(failed.map(|edit| &edit.message));
        let message = format!(
            "{}; the pool does without it until you edit the change, or run {retry}",
            some_sentences(&messages)
        );
        (!messages.is_empty()).then_some(Trouble { reason, message })
    }

    /// The edits that `nodesmith rollout undo` keeps out.
    pub(super) fn undone(&self) -> Option<Trouble> {
        let undone =
            || self.intent.rollout.held_edits().filter(|edit| edit.reason == LeftOutReason::Undone);
        let objects = some_of(undone().map(|edit| &edit.object));
        let message = format!(
            "{}, so its hosts differ from {objects} until that is edited or retried",
            undone().next()?.message
        );
        Some(Trouble { reason: Reason::Undone.name(), message })
    }

    /// What is wrong with one node. Unless the reason is `NodeFailed`, the message does not name it.
    pub(super) fn failure(
        &self,
        NodeCase { machine, plan, verdict }: &NodeCase,
    ) -> Option<Trouble> {
        let (name, scene) = (machine.name(), self.report.scene);
        let failed = |message| Some(Trouble { reason: Reason::NodeFailed.name(), message });
        if let Some(unreadable) = &machine.unreadable {
            return failed(format!("node {name}: {unreadable}"));
        }
        let sections =
            machine.revision_sections().chain(machine.claim.as_ref().map(|claim| claim.section));
        let mut statuses = sections.filter_map(|section| machine.status(section));
        if let Some(status) = statuses
            .find(|status| matches!(status.state, SectionState::Failed | SectionState::Unsupported))
        {
            // No later revision is coming that would have it try again.
            let is_of_stable = machine
                .given()
                .is_some_and(|given| self.intent.rollout.is_stable(&given.revision.id));
            let advice = match is_of_stable && machine.has_fallen_back() {
                true => format!("; to have it try again, run `kubectl delete nodestate {name}`"),
                false => String::new(),
            };
            return failed(format!("node {name}: {}{advice}", status.message));
        }
        if self.intent.rollout.skips(name) && machine.claim.is_some() && machine.fault().is_none() {
            return failed(format!(
                "node {name} was skipped, and has not finished its turn; fix the host, or delete its Node object"
            ));
        }
        if let Some(fault) = machine.fault() {
            return failed(format!("node {name}: {fault}"));
        }
        if let Some(claim) = machine.claim.as_ref().filter(|claim| self.is_stuck(machine, claim)) {
            return failed(claim.describe_overdue(name, scene.settings));
        }
        if let HealthVerdict::Failed { message, .. } = verdict {
            return failed(format!("node {name}: {message}"));
        }
        if let Some(refused) = scene.memory.refusals.get(name)
            && (!plan.is_stored(machine) || machine.offer().is_some())
        {
            return Some(Trouble {
                reason: WaitReason::WriteFailed.name(),
                message: refused.message.clone(),
            });
        }
        if let Some(Waiting { wait, .. }) = [self.waits, self.reboot_waits]
            .into_iter()
            .filter_map(|all| all.get(name))
            .find(|one| one.wait.reason.degrades())
        {
            return Some(Trouble { reason: wait.reason.name(), message: wait.message.clone() });
        }
        match &plan.place {
            NodePlace::Kept(wait) if wait.reason.degrades() => {
                Some(Trouble { reason: wait.reason.name(), message: wait.message.clone() })
            }
            _ => None,
        }
    }

    /// Whether the claim's phase has outlasted its limit, and does not end in this pass.
    fn is_stuck(&self, machine: &Machine, claim: &Claim) -> bool {
        let (scene, name) = (self.report.scene, machine.name());
        let drain = scene.memory.drains.get(name);
        // A policy has a limit of its own, or lets pods take as long as they need.
        let is_patient = self.pool.policy.rules.drain_timeout.is_some()
            || drain.is_some_and(|drain| !drain.awaited.is_empty());
        // A Ready node's health has the policy's limit too.
        let is_being_judged = claim.phase == Phase::Verifying
            && machine.node.health.is_ready
            && machine.has_applied_all();
        if !scene.is_overdue(claim)
            || claim.phase == Phase::Draining && is_patient
            || is_being_judged
        {
            return false;
        }
        let has_failed =
            |(scope, _): &(Scope, _)| [Scope::Cluster, Scope::node(machine)].contains(scope);
        let goes_nowhere = matches!(
            (claim.phase, self.report.steps.get(name)),
            (_, Some(Step::Stay | Step::Renew)) | (Phase::Draining, Some(Step::Start))
        );
        goes_nowhere || drain.is_some() || scene.memory.failures.iter().any(has_failed)
    }
}

/// Nodes that are held alike share a sentence.
pub(super) fn describe(failures: &[(&str, Trouble)]) -> String {
    let (mut held, mut sentences) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
    for (node, Trouble { reason, message }) in failures {
        if *reason == Reason::NodeFailed.name() {
            sentences.push(message.clone());
        } else {
            held.entry(message).or_default().push(node);
        }
    }
    sentences.extend(
        held.into_iter().map(|(message, nodes)| format!("node {}: {message}", some_of(nodes))),
    );
    some_sentences(sentences)
}
