//! A revision goes to its canaries first, and no further once it has failed.

use super::{Applicant, Situation};
use crate::api::{RolloutStage, Section};
use crate::message::some_of;
use crate::model::fleet::{Machine, Pool};
use crate::model::wait::{Wait, WaitReason};
use crate::syntax::duration;

/// Closed while the pool's stage keeps the revision from this node.
pub fn check(
    Applicant { machine, section, .. }: &Applicant,
    situation: &Situation,
) -> Result<(), Wait> {
    let pool = situation.scene.fleet.pool_of(machine);
    if *section == Section::Reboot {
        return round_wait(machine, pool);
    }
    match machine.offer_of(*section) {
        Some(offer) if !pool.rollout().is_stable(&offer.revision.id) => stage_wait(machine, pool),
        _ => Ok(()),
    }
}

/// Whether the pool's stage lets this node have the target.
pub fn stage_wait(machine: &Machine, pool: &Pool) -> Result<(), Wait> {
    let rollout = pool.rollout();
    if let Some(failure) = &rollout.attempt.failure {
        return Err(Wait::held(
            WaitReason::RolloutFailed,
            format!("the change has failed on {}", failure.node),
        ));
    }
    if rollout.stage == RolloutStage::Spreading || rollout.is_canary(machine.name()) {
        return Ok(());
    }
    let canaries = rollout.attempt.canaries.iter().map(|canary| &canary.name);
    Err(wait_for(canaries, rollout.attempt.skips_soak, pool))
}

/// The same for reboots on request, of which one that has failed stops all.
fn round_wait(machine: &Machine, pool: &Pool) -> Result<(), Wait> {
    if let Some(failure) = pool.rollout().reboot_failure() {
        return Err(Wait::held(
            WaitReason::RolloutFailed,
            format!("the reboot of {} has failed", failure.node),
        ));
    }
    match pool.rollout().round_of(machine.name()) {
        Some((round, _)) if !round.has_passed_canaries && !round.is_tried_on(machine.name()) => {
            Err(wait_for(round.canaries.iter(), round.skips_soak, pool))
        }
        _ => Ok(()),
    }
}

fn wait_for<'a>(
    canaries: impl Iterator<Item = &'a String>,
    is_approved: bool,
    pool: &Pool,
) -> Wait {
    let (names, soak) = (some_of(canaries), duration::describe(pool.policy.rules.canary_soak));
    let message = match () {
        () if names.is_empty() => "a healthy node must try the change first".into(),
        () if pool.policy.rules.needs_approval && !is_approved => {
            format!(
                "{names} must be healthy, and `nodesmith rollout promote {}` must approve that",
                pool.name
            )
        }
        () if pool.policy.rules.canary_soak.is_zero() => {
            format!("{names} must have the change and be healthy first")
        }
        () => format!("{names} must stay healthy for {soak} first"),
    };
    Wait::in_progress(WaitReason::WaitingForCanaries, message)
}
