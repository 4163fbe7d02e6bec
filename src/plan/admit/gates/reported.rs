//! Only a host can tell whether it needs a disruption, so it is asked first.

use super::{Applicant, Situation};
use crate::api::SectionState;
use crate::model::wait::{Wait, WaitReason};

/// Closed while the host has not asked for a permit.
pub fn check(Applicant { machine, section, .. }: &Applicant, _: &Situation) -> Result<(), Wait> {
    if machine.is(*section, SectionState::Pending) {
        return Ok(());
    }
    if !machine.node.health.is_ready {
        return Err(Wait::in_progress(
            WaitReason::NodeNotReady,
            "it is not Ready, and has not reported on the change",
        ));
    }
    Err(Wait::in_progress(WaitReason::NoApplier, "no applier has reported on the change"))
}
