//! An administrator can keep one node as it is.

use super::{Applicant, Situation};
use crate::api::Section;
use crate::message::shorten;
use crate::model::wait::{Wait, WaitReason};

const ANNOTATION: &str = "nodesmith.io/hold";

/// Closed while the Node has the annotation.
pub fn check(Applicant { machine, section, .. }: &Applicant, _: &Situation) -> Result<(), Wait> {
    // Otherwise its trial would run out, which takes another reboot.
    if *section == Section::Kubelet && machine.owes(*section) && machine.is_in_trial_boot() {
        return Ok(());
    }
    let Some(reason) = machine.node.annotation(ANNOTATION) else { return Ok(()) };
    Err(Wait::held(
        WaitReason::Held,
        format!("it has the annotation {ANNOTATION}: {:?}", shorten(reason, 200)),
    ))
}
