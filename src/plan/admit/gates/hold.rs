//! An administrator can keep one node as it is.

use super::{Applicant, Situation};
use crate::message::shorten;
use crate::model::wait::{Wait, WaitReason};

const ANNOTATION: &str = "nodesmith.io/hold";

/// Closed while the Node has the annotation.
pub fn check(Applicant { machine, .. }: &Applicant, _: &Situation) -> Result<(), Wait> {
    let Some(reason) = machine.node.annotation(ANNOTATION) else { return Ok(()) };
    Err(Wait::held(
        WaitReason::Held,
        format!("it has the annotation {ANNOTATION}: {:?}", shorten(reason, 200)),
    ))
}
