//! A node that the API server does not let the operator write steps aside, so that the others can go.

use k8s_openapi::jiff::SignedDuration;

use super::{Applicant, Situation};
use crate::model::wait::{Wait, WaitReason};

/// After this long, the write is tried again.
const PAUSE: SignedDuration = SignedDuration::from_secs(30);

/// Closed while a write of the node has just been refused.
pub fn check(
    Applicant { machine, .. }: &Applicant,
    Situation { scene, .. }: &Situation,
) -> Result<(), Wait> {
    let Some(refused) = scene.memory.refusals.get(machine.name()) else { return Ok(()) };
    if scene.clocks.has_come(refused.time + PAUSE) {
        return Ok(());
    }
    Err(Wait::held(WaitReason::WriteFailed, &refused.message))
}
