//! Nothing starts that an uninstall would leave half done.

use super::{Applicant, Situation};
use crate::model::wait::{Wait, WaitReason};
use crate::model::world::UNINSTALLING_ANNOTATION;

/// Closed once the chart's hook has announced the uninstall. A trial that is running may finish.
pub fn check(Applicant { machine, .. }: &Applicant, situation: &Situation) -> Result<(), Wait> {
    if !situation.scene.is_uninstalling || machine.is_on_trial() {
        return Ok(());
    }
    let message = format!(
        "nodesmith is being uninstalled; to go on instead, remove the annotation {UNINSTALLING_ANNOTATION} from the applier's DaemonSet"
    );
    Err(Wait::held(WaitReason::Held, message))
}
