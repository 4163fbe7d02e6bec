//! Nothing starts while the chart has not installed the applier.

use super::Situation;
use crate::api::Section;
use crate::model::fleet::Machine;
use crate::model::outcome::Wait;

pub fn check(_: &Machine, _: Section, situation: &Situation) -> Result<(), Wait> {
    match situation.has_applier {
        true => Ok(()),
        false => {
            Err(Wait::held("NoApplier", "set the Helm value applier.enabled=true to roll it out"))
        }
    }
}
