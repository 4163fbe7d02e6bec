//! A node that another operator is working on is left to that.

use super::{Applicant, Situation};
use crate::model::wait::{Wait, WaitReason};

/// Closed while a neighbour has the node.
pub fn check(Applicant { machine, .. }: &Applicant, _: &Situation) -> Result<(), Wait> {
    let Some(neighbour) = machine.neighbour else { return Ok(()) };
    Err(Wait::in_progress(WaitReason::WaitingForNeighbour, format!("{neighbour} is working on it")))
}
