//! A node reboots only into its pool's present arguments.

use super::Situation;
use crate::api::Section;
use crate::model::fleet::{Machine, Target};
use crate::model::outcome::Wait;

pub fn check(machine: &Machine, section: Section, situation: &Situation) -> Result<(), Wait> {
    if section != Section::Boot {
        return Ok(());
    }
    match situation.fleet.target(machine) {
        Target::Current => Ok(()),
        // A drained node stays drained, so that one more change costs no second drain or reboot.
        Target::Change(_) => Err(Wait {
            keeps_claim: true,
            until: situation
                .settling
                .get(machine.name())
                .and_then(|one| one.end(situation.settings)),
            ..Wait::in_progress(
                "Settling",
                "its arguments must first stay unchanged for the settle time",
            )
        }),
        Target::Held => Err(Wait::held(
            "Stalled",
            "the present or the former pool is paused or broken, or there is no pool",
        )),
        Target::Orphaned => Err(Wait::held(
            "PoolDeleted",
            "the arguments of a deleted pool are kept until this pool's arguments change; to move \
             a node now, make the deleted pool again without it",
        )),
    }
}
