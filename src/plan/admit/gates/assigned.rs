//! A node applies only what is still wanted of it, and what has stayed the same for the settle time.

use super::{Applicant, Situation};
use crate::model::wait::{Wait, WaitReason};
use crate::plan::assign::NodePlace;

/// Closed while the section is about to change, or its pool holds it.
pub fn check(
    Applicant { machine, plan, section }: &Applicant,
    situation: &Situation,
) -> Result<(), Wait> {
    if !plan.keeps(*section, machine) {
        return Err(Wait::in_progress(WaitReason::Settling, "its NodeState is being written"));
    }
    if machine.owes(*section) {
        return Ok(());
    }
    let pool = machine.pool_name();
    if let Some(wait) = situation.holds.get(pool) {
        return Err(wait.clone());
    }
    let Some(offer) = machine.offer_of(*section) else {
        return Ok(());
    };
    if let NodePlace::Kept(wait) = &plan.place {
        return Err(wait.clone());
    }
    let rollout = situation.scene.fleet.pool_of(machine).rollout();
    if rollout.skips(machine.name()) {
        return Err(Wait::held(
            WaitReason::Skipped,
            "`nodesmith rollout skip` has left it out of this revision",
        ));
    }
    // A new node does not wait for an edit that it would not get.
    if machine.is_starting && rollout.is_stable(&offer.revision.id) {
        return Ok(());
    }
    let next_offer = plan.spec.assignment.as_ref().and_then(|assignment| assignment.offer.as_ref());
    match situation.settling.get(pool) {
        Some(wait) => Err(wait.clone()),
        None if next_offer.is_none_or(|next| next.revision != offer.revision)
            || plan.spec.boot.as_ref() != machine.boot() =>
        {
            Err(Wait::in_progress(WaitReason::Settling, "its NodeState is being written"))
        }
        None => Ok(()),
    }
}
