//! Nothing starts while the chart has not installed the applier.

use super::{Applicant, Situation};
use crate::model::wait::{Wait, WaitReason};

/// Closed while the applier is not installed.
pub fn check(_: &Applicant, situation: &Situation) -> Result<(), Wait> {
    if situation.scene.has_applier {
        return Ok(());
    }
    Err(Wait::held(WaitReason::NoApplier, "set the Helm value applier.enabled=true to roll it out"))
}
