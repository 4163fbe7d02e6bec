//! What a pool that is not at rest is doing or waiting for, in words.

use k8s_openapi::jiff::Timestamp;

use super::PoolReport;
use crate::api::{RolloutStage, Section};
use crate::message::{some_of, some_sentences};
use crate::model::claim::Phase;
use crate::model::fleet::Pool;
use crate::model::outcome::DrainProgress;
use crate::model::wait::{Wait, WaitReason, Waiting};
use crate::plan::admit::{self, NodeCase};
use crate::plan::health::{self, HealthVerdict};
use crate::plan::report::PassReport;

impl PoolReport<'_> {
    /// What a node that has applied its change is being watched for.
    fn watch(&self, NodeCase { machine, verdict, .. }: &NodeCase) -> Option<String> {
        let name = machine.name();
        match verdict {
            _ if health::is_waiting_for_its_reboot(machine, &self.intent.rollout) => Some(format!(
                "the change is deferred, and {name} must run it first; reboot that node, or run `nodesmith rollout promote {}`",
                self.pool.name
            )),
            HealthVerdict::Unwell { complaint, .. } if machine.has_applied_all() => {
                Some(format!("{name} is not healthy: {complaint}"))
            }
            HealthVerdict::Healthy { .. }
                if machine.claim.as_ref().is_some_and(|claim| claim.phase == Phase::Soaking) =>
            {
                Some(format!(
                    "{name} must stay healthy until {:.0}",
                    verdict.end_of(self.pool.policy.rules.soak)?
                ))
            }
            _ => None,
        }
    }

    /// For healthy canaries whose soak has this end.
    pub(super) fn canary_wait<'c>(
        &self,
        canaries: impl Iterator<Item = &'c String>,
        end: Timestamp,
        is_approved: bool,
    ) -> Wait {
        let (names, now) = (some_of(canaries), self.report.scene.now);
        match () {
            () if now < end => Wait::in_progress(
                WaitReason::Soaking,
                format!("{names} must stay healthy until {end:.0}"),
            ),
            () if self.pool.policy.rules.needs_approval && !is_approved => Wait::held(
                WaitReason::WaitingForApproval,
                format!(
                    "it has passed on {names}; `nodesmith rollout promote {}` lets the others follow",
                    self.pool.name
                ),
            ),
            () => Wait::in_progress(WaitReason::Applying, "finishing"),
        }
    }

    /// What the pool is doing, or the gate that its nodes have come furthest to.
    pub(super) fn progress(&self, members: &[&NodeCase], behind: &[&NodeCase]) -> Wait {
        let (scene, rollout) = (self.report.scene, &self.intent.rollout);
        if !scene.has_applier {
            return Wait::held(
                WaitReason::NoApplier,
                "set the Helm value applier.enabled=true to roll it out",
            );
        }
        let drains = |pick: fn(&DrainProgress) -> &Vec<String>| {
            some_of(members.iter().filter_map(|NodeCase { machine, .. }| {
                let pods = pick(scene.memory.drains.get(machine.name())?);
                (!pods.is_empty())
                    .then(|| format!("the drain of {} waits for {}", machine.name(), some_of(pods)))
            }))
        };
        let names = |fits: &dyn Fn(&NodeCase) -> bool| {
            some_of(members.iter().filter(|case| fits(case)).map(|case| case.machine.name()))
        };
        let is_failed = |case: &NodeCase| {
            case.machine.claim.as_ref().is_some_and(|claim| claim.phase == Phase::Failed)
        };
        let is_working = |case: &NodeCase| {
            let is_at_it = case.machine.claim.is_some()
                || *case.verdict == HealthVerdict::Working { is_late: false };
            is_at_it
                && !rollout.skips(case.machine.name())
                && !is_failed(case)
                && self.watch(case).is_none()
        };
        // Where a repair waits, the pool says for what.
        let is_left_broken =
            |case: &NodeCase| is_failed(case) && !self.waits.contains_key(case.machine.name());
        let of_hooks = members.iter().filter_map(|case| self.waits.get(case.machine.name()));
        let mut of_hooks = of_hooks.filter(|one| {
            matches!(one.wait.reason, WaitReason::WaitingForHook | WaitReason::HookFailed)
        });
        if let Some(Waiting { node, wait, .. }) = of_hooks.next() {
            return Wait {
                message: format!("waiting on {node}: {}", wait.message),
                ..wait.clone()
            };
        }
        let is_soak_held =
            members.iter().any(|case| *case.verdict == HealthVerdict::Healthy { since: None });
        if let Some(wait) = is_soak_held.then(|| admit::closed_gate(self.pool, scene)).flatten() {
            return wait;
        }
        let canaries = || rollout.attempt.canaries.iter().map(|canary| &canary.name);
        let of_canaries = self
            .report
            .soaks
            .get(self.pool.name)
            .map(|end| self.canary_wait(canaries(), *end, rollout.attempt.skips_soak));
        let is_trying = rollout.stage == RolloutStage::Canary;
        let doing = [
            (WaitReason::DrainBlocked, "", drains(|left| &left.blocked)),
            (WaitReason::Draining, "", drains(|left| &left.leaving)),
            (WaitReason::WaitingForPods, "", drains(|left| &left.awaited)),
            (WaitReason::Applying, "working on ", names(&is_working)),
            (
                WaitReason::Soaking,
                "",
                some_sentences(members.iter().filter_map(|case| self.watch(case))),
            ),
            (WaitReason::Applying, "the change has failed on ", names(&is_left_broken)),
        ];
        if let Some((reason, start, text)) = doing.into_iter().find(|(.., text)| !text.is_empty()) {
            return Wait::in_progress(reason, format!("{start}{text}"));
        }

        if let Some(wait) = of_canaries
            .clone()
            .filter(|wait| is_trying && wait.reason == WaitReason::WaitingForApproval)
        {
            return wait;
        }
        let waiting = || behind.iter().filter_map(|case| self.waits.get(case.machine.name()));
        let has_no_canary =
            rollout.stage == RolloutStage::Canary && rollout.attempt.canaries.is_empty();
        // Until a canary has begun, what holds the others is whatever holds it.
        let is_canary_waiting = waiting().any(|waiting| rollout.is_canary(&waiting.node));
        let counts = |waiting: &&&Waiting| !is_canary_waiting || rollout.is_canary(&waiting.node);
        if let Some(Waiting { wait, .. }) = waiting()
            .filter(counts)
            .max_by_key(|waiting| (waiting.wait.is_progress, waiting.gates_passed))
        {
            let nodes = some_of(
                waiting()
                    .filter(|other| other.wait.message == wait.message)
                    .map(|other| &other.node),
            );
            if has_no_canary
                && wait.reason == WaitReason::WaitingForCanaries
                && self.report.lacks_canary(self.pool)
            {
                let nodes = if self.pool.policy.rules.canary_nodes.is_some() {
                    "the nodes of canary.nodeSelector"
                } else {
                    "its nodes"
                };
                let message = format!(
                    "none of {nodes} is healthy, uncordoned and answering, so none can go first; fix one, or run `nodesmith rollout promote {}` to try it on one as it is",
                    self.pool.name
                );
                return Wait::held(WaitReason::NoCanary, message);
            }
            return Wait {
                message: format!("waiting on {nodes}: {}", wait.message),
                ..wait.clone()
            };
        }
        if let Some(wait) = of_canaries.filter(|wait| wait.reason == WaitReason::Soaking) {
            return wait;
        }
        if self.intent.settles_at.is_some() {
            return Wait::in_progress(
                WaitReason::Settling,
                "an edit must first stay unchanged for the settle time",
            );
        }
        let silent = some_of(
            behind
                .iter()
                .filter(|case| {
                    case.machine.is_unanswered(Section::Runtime)
                        || !case.machine.is_in_reported_boot(Section::Boot)
                })
                .map(|case| case.machine.name()),
        );
        if !silent.is_empty() {
            return Wait::in_progress(
                WaitReason::NoApplier,
                format!("waiting on {silent}: no applier has reported on the change in this boot"),
            );
        }
        let is_refused = |case: &&&NodeCase| self.failure(case).is_some();
        if !behind.is_empty() && behind.iter().all(|case| is_refused(&case)) {
            return Wait::held(
                WaitReason::Stalled,
                format!("not updated: {}", some_of(behind.iter().map(|case| case.machine.name()))),
            );
        }
        match behind.first() {
            Some(next) => Wait::in_progress(
                WaitReason::Applying,
                format!("working on {}", next.machine.name()),
            ),
            None => Wait::in_progress(WaitReason::Applying, "finishing"),
        }
    }
}

impl PassReport<'_> {
    /// Whether the pool has gone without a canary for longer than it takes to name one.
    fn lacks_canary(&self, pool: &Pool) -> bool {
        let clock = format!("no canary/{}/{}", pool.name, pool.rollout().target.number);
        self.scene.clocks.has_lasted(clock, 2 * self.scene.settings.answer_time)
    }
}
