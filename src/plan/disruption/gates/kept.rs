//! An administrator can keep one node as it is.

use super::Situation;
use crate::api::Section;
use crate::message::shorten;
use crate::model::fleet::Machine;
use crate::model::outcome::Wait;

const ANNOTATION: &str = "nodesmith.io/hold";

pub fn check(machine: &Machine, _: Section, _: &Situation) -> Result<(), Wait> {
    match machine.node.annotation(ANNOTATION) {
        Some(reason) => Err(Wait::held(
            "Held",
            format!("it has the annotation {ANNOTATION}: {:?}", shorten(reason, 200)),
        )),
        None => Ok(()),
    }
}
