//! `[sysfs]`: files under `/sys`, by their paths.

use super::{Look, Targets};
use crate::applier::error::Result;

pub fn targets(look: &Look) -> Result<Targets> {
    look.files("/sys", look.key)
}
