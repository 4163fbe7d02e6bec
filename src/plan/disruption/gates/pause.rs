//! No further node of a paused pool starts, and none that is leaving one.

use super::Situation;
use crate::api::Section;
use crate::model::fleet::Machine;
use crate::model::outcome::Wait;

pub fn check(machine: &Machine, _: Section, situation: &Situation) -> Result<(), Wait> {
    match situation.fleet.paused_pool(machine) {
        None => Ok(()),
        Some(pool) if machine.pool == Some(pool) => Err(Wait::held("Paused", "the pool is paused")),
        Some(former) => Err(Wait::held("Paused", format!("the former pool {former} is paused"))),
    }
}
