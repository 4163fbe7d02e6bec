//! `[sysfs]`: files under `/sys` by their paths.

use super::{Error, Settings, setting};

pub fn add(all: &mut Settings, key: &str, value: &str) -> Result<(), Error> {
    all.sysfs.push(setting(key, value));
    Ok(())
}
