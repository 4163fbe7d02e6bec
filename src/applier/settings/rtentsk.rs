//! `[rtentsk]`: keeps the kernel's timestamping of packets on. Each time that a program turns it on
//! or off, every CPU is interrupted.

use super::{Look, Targets, held};
use crate::applier::error::Result;

/// A netlink socket counts too, and takes no port. This one is in no group, so nothing arrives on it.
const UNIT: &str = "[Socket]\nListenNetlink=route 0\nTimestamping=ns\n";

pub fn targets(look: &Look) -> Result<Targets> {
    held::targets(look, "nodesmith-timestamps.socket", UNIT)
}
