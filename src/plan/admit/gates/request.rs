//! A reboot on request is made only if no change is about to bring one.

use super::{Applicant, Situation};
use crate::api::{RolloutStage, Section, SectionState};
use crate::model::wait::{Wait, WaitReason};
use crate::plan::assign::NodePlace;

/// Closed while the request is met or withdrawn, or can share the reboot of a revision.
pub fn check(
    Applicant { machine, plan, section }: &Applicant,
    situation: &Situation,
) -> Result<(), Wait> {
    if *section != Section::Reboot {
        return Ok(());
    }
    let fleet = situation.scene.fleet;
    let Some(round) = fleet.due_round(machine) else {
        return Err(Wait::held(WaitReason::Skipped, "its reboot is no longer asked for"));
    };
    if let Some(wait) = situation.settling.get(machine.pool_name()) {
        return Err(wait.clone());
    }
    let is_coming = machine.is_unanswered(Section::Boot)
        || machine.is(Section::Boot, SectionState::Pending)
            && machine.impact(Section::Boot).reboots()
        || !plan.keeps(Section::Boot, machine);
    let is_held = matches!(plan.place, NodePlace::Kept(_))
        || fleet.pool_of(machine).rollout().stage == RolloutStage::Failed
        || fleet.pool_of(machine).rollout().skips(machine.name());
    if is_coming && !is_held && !round.skips_window {
        return Err(Wait::in_progress(
            WaitReason::WaitingForReboot,
            "it shares the reboot of a change that is waiting",
        ));
    }
    Ok(())
}
