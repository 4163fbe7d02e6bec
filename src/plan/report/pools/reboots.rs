//! How far a pool's reboots on request have come, in words.

use super::{PoolReport, Trouble};
use crate::api::{FailureKind, Section};
use crate::message::some_of;
use crate::model::problem::Reason;
use crate::model::wait::{Wait, WaitReason};
use crate::plan::promote::reboots;

impl PoolReport<'_> {
    /// The failure that has stopped them.
    pub(super) fn reboot_trouble(&self) -> Option<Trouble> {
        let failure = self.intent.rollout.reboot_failure()?;
        let way_on = match failure.kind {
            FailureKind::Silent => format!("skip {}", failure.node),
            _ => format!("retry {}", self.pool.name),
        };
        let message = format!(
            "{}; no other node is rebooted on request until it recovers, or you run `nodesmith rollout {way_on}`",
            reboots::describe_failure(failure)
        );
        Some(Trouble { reason: Reason::RolloutFailed.name(), message })
    }

    /// `None` while no reboot is asked for.
    pub(super) fn reboot_progress(&self) -> Option<Wait> {
        let (scene, rollout) = (self.report.scene, &self.intent.rollout);
        rollout.open_rounds().next()?;
        let members = || self.report.members(self.pool).map(|case| case.machine);
        let due = Vec::from_iter(
            members()
                .filter(|machine| scene.fleet.due_round(machine).is_some())
                .map(|machine| machine.name()),
        );
        let working = some_of(
            members()
                .filter(|machine| machine.claim_for(Section::Reboot).is_some())
                .map(|machine| machine.name()),
        );
        let case_of = |name: &str| Some(self.report.cases[scene.fleet.position(name)?]);
        let mut trying = rollout.open_rounds().filter(|round| !round.has_passed_canaries);
        let soaking = trying
            .find_map(|round| Some((round, reboots::end_of_soak(round, self.pool, case_of)?)));
        let waits = || due.iter().filter_map(|node| self.reboot_waits.get(node));
        let of_canary = waits().find(|one| {
            rollout.round_of(&one.node).is_some_and(|(round, _)| round.is_tried_on(&one.node))
        });
        let wait = match (soaking, of_canary.or(waits().max_by_key(|one| one.gates_passed))) {
            _ if rollout.reboot_failure().is_some() => {
                Wait::held(WaitReason::RolloutFailed, "a reboot has failed")
            }
            _ if !working.is_empty() => {
                Wait::in_progress(WaitReason::Applying, format!("working on {working}"))
            }
            (Some((round, end)), _) => {
                self.canary_wait(round.canaries.iter(), end, round.skips_soak)
            }
            (_, Some(waiting)) => waiting.wait.clone(),
            _ => Wait::in_progress(WaitReason::Applying, "finishing"),
        };
        let start = if due.is_empty() {
            String::new()
        } else {
            format!("yet to reboot: {}; ", some_of(&due))
        };
        Some(Wait { message: format!("{start}{}", wait.message), ..wait })
    }

    /// Of the sentinel files that have outlived their reboot.
    pub(super) fn sentinel_warning(&self) -> Option<String> {
        let (path, members) =
            (self.pool.policy.rules.sentinel.as_ref()?, self.report.members(self.pool));
        let nodes = some_of(
            members
                .filter(|case| {
                    case.machine.sentinel().is_some_and(|(_, has_outlived)| has_outlived)
                })
                .map(|case| case.machine.name()),
        );
        (!nodes.is_empty()).then(|| format!("{path} has outlived the reboot of {nodes}, and asks for no other until it has been removed"))
    }
}
