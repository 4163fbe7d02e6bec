//! Kubelets and controller managers change in the safe order.

use super::Situation;
use crate::api::Section;
use crate::message::some_of;
use crate::model::fleet::Machine;
use crate::model::outcome::Wait;

pub fn check(machine: &Machine, section: Section, situation: &Situation) -> Result<(), Wait> {
    let first = machine.state.map(|state| situation.order.waits_for(section, state));
    match first.filter(|nodes| !nodes.is_empty()) {
        None => Ok(()),
        Some(nodes) => {
            let message = format!("{} must change, or be fixed, first", some_of(nodes));
            Err(Wait::in_progress("WaitingForOrder", message))
        }
    }
}
