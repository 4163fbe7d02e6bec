//! A revision goes to its canaries first, and no further once it has failed.

use super::{Applicant, Situation};
use crate::api::RolloutStage;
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
    if rollout.attempt.canaries.is_empty() {
        return Err(Wait::in_progress(
            WaitReason::WaitingForCanaries,
            "a healthy node must try the change first",
        ));
    }
    let names = some_of(rollout.attempt.canaries.iter().map(|canary| &canary.name));
    let soak = duration::describe(pool.policy.rules.canary_soak);
    Err(Wait::in_progress(
        WaitReason::WaitingForCanaries,
        format!("{names} must stay healthy for {soak} first"),
    ))
}
