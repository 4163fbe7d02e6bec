//! A disruption starts only inside one of its policy's windows.

use super::{Applicant, Situation};
use crate::api::{Impact, Section};
use crate::model::wait::{Wait, WaitReason};

/// Whether the change may be made at any time: it disrupts nothing, the node runs nothing yet, or healthy nodes could lose their pods.
pub fn is_exempt(Applicant { machine, section, .. }: &Applicant, situation: &Situation) -> bool {
    let is_harmless = |section: &Section| machine.impact(*section) == Impact::None;
    let offered = machine.offer_of(*section).into_iter().flat_map(|offer| &offer.sections);
    machine.is_idle()
        || offered.chain([section]).all(is_harmless)
        || !machine.impact(*section).drains()
            && machine.state.is_some_and(|state| situation.order.is_urgent(*section, state))
}

/// Whether `--now` has passed the window for this turn.
pub fn is_passed(
    Applicant { machine, section, .. }: &Applicant,
    Situation { scene, .. }: &Situation,
) -> bool {
    match section {
        Section::Reboot => scene.fleet.due_round(machine).is_some_and(|round| round.skips_window),
        _ => scene.fleet.pool_of(machine).rollout().attempt.skips_window,
    }
}

/// Closed while no window is open.
pub fn check(applicant: &Applicant, situation: &Situation) -> Result<(), Wait> {
    let (machine, pools) = (applicant.machine, &situation.scene.fleet.pools);
    let deleted = machine.former_pool().filter(|pool| !pools.contains_key(pool));
    let Some(opening) = situation
        .next_windows
        .get(deleted.unwrap_or(machine.pool_name()))
        .or(situation.next_windows.get(machine.pool_name()))
    else {
        return Ok(());
    };
    if is_exempt(applicant, situation) || is_passed(applicant, situation) {
        return Ok(());
    }
    Err(Wait::in_progress(
        WaitReason::WaitingForWindow,
        format!("the next window opens at {opening}"),
    )
    .until(*opening))
}
