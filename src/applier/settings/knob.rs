//! Targets that are not files of the kernel. Each is named by a prefix, a colon and a name of its own.

use super::{ethtool, held, irq, irqbalance, modules, own_file, service, threads};
use crate::applier::error::{Error, Result};
use crate::applier::host::Host;

const KNOBS: [Knob; 9] = [
    own_file::KNOB,
    held::KNOB,
    modules::KNOB,
    ethtool::KNOB,
    service::ACTIVE,
    service::ENABLED,
    irqbalance::KNOB,
    threads::KNOB,
    irq::KNOB,
];

/// The value of a target that nodesmith has not made.
pub const NONE: &str = "(none)";

pub struct Knob {
    pub prefix: &'static str,
    /// Whether its original value must be remembered through a reboot.
    pub outlasts_a_boot: bool,
    /// `None` if it has gone, or cannot be read.
    pub read: fn(&dyn Host, &str) -> Option<String>,
    pub write: fn(&dyn Host, &str, &str) -> Result,
}

pub fn of(target: &str) -> Option<(Knob, &str)> {
    let (prefix, name) = target.split_once(':')?;
    Some((KNOBS.into_iter().find(|knob| knob.prefix == prefix)?, name))
}

impl Knob {
    pub fn target(&self, name: &str, value: impl Into<String>) -> (String, String) {
        (format!("{}:{name}", self.prefix), value.into())
    }

    pub fn confirm(&self, host: &dyn Host, name: &str, value: &str) -> Result {
        match (self.read)(host, name) {
            // At boot a unit's start has only been queued.
            Some(now) if now != value && !host.is_booting() => {
                Err(Error::NotInEffect(format!("{name} is {now} after it was set to {value}")))
            }
            _ => Ok(()),
        }
    }
}
