//! No further node of a paused pool starts, and none that is leaving one.

use super::{Applicant, Situation};
use crate::api::RolloutStage;
use crate::model::wait::{Wait, WaitReason};

/// Closed while the node's pool is paused.
pub fn check(
    Applicant { machine, section, .. }: &Applicant,
    situation: &Situation,
) -> Result<(), Wait> {
    let Some(pool) = situation.scene.fleet.paused_pool(machine) else { return Ok(()) };
    // A node that is between two revisions finishes, and a new one gets what the pool has run well.
    let rollout = situation.scene.fleet.pool_of(machine).rollout();
    // A host that has failed has taken its change back, so its next try is a new start.
    let has_failed = rollout.stage == RolloutStage::Failed
        && rollout.attempt.failure.as_ref().is_some_and(|failure| failure.node == machine.name());
    if machine.owes(*section) && !has_failed
        || machine.is_idle()
            && machine.offer().is_some_and(|offer| rollout.is_stable(&offer.revision.id))
    {
        return Ok(());
    }
    if pool == machine.pool_name() {
        return Err(Wait::held(WaitReason::Paused, "the pool is paused"));
    }
    Err(Wait::held(WaitReason::Paused, format!("the former pool {pool} is paused")))
}
