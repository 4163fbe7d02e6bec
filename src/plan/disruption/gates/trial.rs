//! Where a trial boot is required, the host must have said that it will make one. An older applier
//! does not know of them.

use super::Situation;
use crate::api::Section;
use crate::api::TrialState;
use crate::model::fleet::Machine;
use crate::model::outcome::Wait;

pub fn check(machine: &Machine, section: Section, _: &Situation) -> Result<(), Wait> {
    let is_required =
        machine.boot().and_then(|boot| boot.trial).is_some_and(|trial| trial.required);
    match section == Section::Boot && is_required && machine.trial() != Some(TrialState::Planned) {
        true => Err(Wait::held(
            "NoTrialBoot",
            "its applier has not offered the trial boot that is required",
        )),
        false => Ok(()),
    }
}
