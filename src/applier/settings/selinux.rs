//! `[selinux]`: the size of the cache of access decisions.

use super::{Look, Targets};
use crate::applier::error::Result;

pub fn targets(look: &Look) -> Result<Targets> {
    look.files("/sys", "/sys/fs/selinux/avc/cache_threshold")
}
