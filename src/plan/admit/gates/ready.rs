//! A node that is not Ready could not be drained, and could not show that it has come back.

use super::{Applicant, Situation};
use crate::model::wait::{Wait, WaitReason};

/// Closed while the Node is not Ready.
pub fn check(Applicant { machine, .. }: &Applicant, _: &Situation) -> Result<(), Wait> {
    if machine.node.health.is_ready {
        return Ok(());
    }
    Err(Wait::in_progress(
        WaitReason::NodeNotReady,
        "a node starts only while it is Ready, and catches up then",
    ))
}
