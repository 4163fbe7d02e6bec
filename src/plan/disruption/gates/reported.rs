//! Only a host can tell whether it needs a disruption, so it is asked first.

use super::Situation;
use crate::api::{Section, SectionState};
use crate::model::fleet::Machine;
use crate::model::outcome::Wait;

pub fn check(machine: &Machine, section: Section, _: &Situation) -> Result<(), Wait> {
    match machine.is(section, SectionState::Pending) {
        true => Ok(()),
        false => Err(Wait::in_progress("NoApplier", "no applier has reported on the change")),
    }
}
