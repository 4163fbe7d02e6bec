//! No further node of a paused pool starts.

use super::Situation;
use crate::api::Section;
use crate::model::fleet::Machine;
use crate::model::outcome::Wait;

pub fn check(machine: &Machine, _: Section, situation: &Situation) -> Result<(), Wait> {
    match situation.fleet.pool_of(machine) {
        Some(pool) if pool.is_paused => Err(Wait::held("Paused", "the pool is paused")),
        _ => Ok(()),
    }
}
