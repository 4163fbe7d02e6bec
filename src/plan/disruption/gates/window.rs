//! A disruption starts only inside one of its policy's windows.

use super::Situation;
use crate::api::Section;
use crate::model::fleet::Machine;
use crate::model::outcome::Wait;

pub fn check(machine: &Machine, section: Section, situation: &Situation) -> Result<(), Wait> {
    let opening =
        machine.pool.and_then(|pool| situation.progress.records.get(pool)?.next_window.as_ref());
    let is_urgent = || {
        !machine.impact(section).drains()
            && machine.state.is_some_and(|state| situation.order.is_urgent(section, state))
    };
    match opening.filter(|_| !machine.is_idle() && !is_urgent()) {
        Some(opening) => Err(Wait {
            until: Some(opening.0),
            ..Wait::in_progress(
                "WaitingForWindow",
                format!("the next window opens at {}", opening.0),
            )
        }),
        None => Ok(()),
    }
}
