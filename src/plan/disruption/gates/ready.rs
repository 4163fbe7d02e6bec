//! A node that is not Ready could not be drained, and could not show that it has come back.

use super::Situation;
use crate::api::Section;
use crate::model::fleet::Machine;
use crate::model::outcome::Wait;

pub fn check(machine: &Machine, _: Section, _: &Situation) -> Result<(), Wait> {
    match machine.node.health.is_ready {
        true => Ok(()),
        false => Err(Wait::in_progress("NodeNotReady", "a node starts only while it is Ready")),
    }
}
