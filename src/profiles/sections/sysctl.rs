//! `[sysctl]`: kernel parameters by their dotted names.

use super::{Error, Settings, setting};

pub fn add(all: &mut Settings, key: &str, value: &str) -> Result<(), Error> {
    all.sysctl.push(setting(key, value));
    Ok(())
}
