//! Kernel arguments and files: into the boot loader and onto the disk, through one reboot, and confirmed in `/proc/cmdline` and `/sys`.
//!
//! Outside of a reboot that was permitted, the boot loader holds only what the host already runs.
//! So a reboot for any other reason never brings a change with it.

mod act;
mod assess;

mod confirm;
mod decide;
pub mod files;
mod observe;
pub mod once;
mod readings;

pub use act::{ask_for_reboot, make_default, note_boot, put_back};
pub use assess::{assess, to_stage};
pub use confirm::memory_bytes;
pub use decide::Action;
pub use observe::{Facts, SHUTDOWN_LIMIT, describe, is_stopping};

use super::step::{Driver, Inputs, Step};
use crate::applier::error::Result;
use crate::applier::host::Host;
use crate::applier::journal::Journal;

pub struct Boot;

impl Driver for Boot {
    type Facts = Option<Facts>;
    type Action = Action;

    fn observe(&mut self, host: &dyn Host, inputs: &Inputs) -> Result<Option<Facts>> {
        observe::observe(host, inputs)
    }

    fn decide(facts: &Option<Facts>, inputs: &Inputs) -> Step<Action> {
        decide::decide(facts.as_ref(), inputs)
    }

    fn act(
        &mut self,
        host: &dyn Host,
        journal: &mut Journal,
        action: Action,
    ) -> Result<Option<Action>> {
        act::act(host, journal, action)
    }
}
