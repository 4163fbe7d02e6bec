//! A node does not reboot into arguments that are wrong for it, or that nobody has asked for.

use super::Situation;
use crate::api::Section;
use crate::model::fleet::Machine;
use crate::model::outcome::Wait;

pub fn check(machine: &Machine, section: Section, _: &Situation) -> Result<(), Wait> {
    match machine.hold.as_ref().filter(|_| section == Section::Boot) {
        Some(hold) => Err(Wait::held(hold.reason.name(), &hold.message)),
        None => Ok(()),
    }
}
