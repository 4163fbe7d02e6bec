//! No turn begins whose hooks could not run.

use super::{Applicant, Situation};
use crate::model::wait::{Wait, WaitReason};
use crate::plan::hooks;

/// Closed while a hook's CronJob is missing or not suspended.
pub fn check(applicant: &Applicant, Situation { scene, .. }: &Situation) -> Result<(), Wait> {
    let obstacle = applicant
        .has_hooks(scene)
        .then(|| hooks::obstacle(scene.fleet.rules(applicant.machine), scene));
    obstacle.flatten().map_or(Ok(()), |message| Err(Wait::held(WaitReason::HookFailed, message)))
}
