//! A change of the kubelet that needs a drain follows the node's reboot, so that the two share one.

use super::Situation;
use crate::api::{Section, SectionState};
use crate::model::fleet::{Machine, Target};
use crate::model::outcome::Wait;

pub fn check(machine: &Machine, section: Section, situation: &Situation) -> Result<(), Wait> {
    let will_reboot = || match machine.status(Section::Boot) {
        _ if matches!(situation.fleet.target(machine), Target::Change(_)) => true,
        Some(status) => status.state == SectionState::Pending,
        None => machine.boot().is_some(),
    };
    match section == Section::Kubelet && machine.impact(section).drains() && will_reboot() {
        true => Err(Wait::in_progress("WaitingForReboot", "the node's reboot comes first")),
        false => Ok(()),
    }
}
