//! `[acpi]`: the firmware's power profile.

use super::{Look, Targets};
use crate::applier::error::Result;

const PROFILE: &str = "/sys/firmware/acpi/platform_profile";

pub fn targets(look: &Look) -> Result<Targets> {
    look.for_each(
        &[String::new()],
        |_| PROFILE.into(),
        &look.first_available(&format!("{PROFILE}_choices")),
    )
}
