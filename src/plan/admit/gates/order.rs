//! Kubelets and controller managers change in the safe order.

use super::{Applicant, Situation};
use crate::api::Section;
use crate::message::some_of;
use crate::model::fleet::Machine;
use crate::model::wait::{Wait, WaitReason};

/// Closed while another node must change first.
pub fn check(
    Applicant { machine, section, .. }: &Applicant,
    situation: &Situation,
) -> Result<(), Wait> {
    check_section(machine, *section, situation)
}

/// As [`check`], for any section of the node.
pub fn check_section(
    machine: &Machine,
    section: Section,
    situation: &Situation,
) -> Result<(), Wait> {
    let first =
        machine.state.map(|state| situation.order.waits_for(section, state)).unwrap_or_default();
    if first.is_empty() {
        return Ok(());
    }
    Err(Wait::in_progress(
        WaitReason::WaitingForOrder,
        format!("{} must change, or be fixed, first", some_of(first)),
    ))
}
