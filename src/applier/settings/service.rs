//! `[service]`: whether a unit runs, whether it starts at boot, and a drop-in for it.

use super::knob::Knob;
use super::look::invalid;
use super::{Look, Targets, own_file};

use crate::applier::error::Result;
use crate::applier::host::Host;
use crate::applier::units;
use crate::syntax::names;

pub const ACTIVE: Knob = Knob {
    prefix: "unit",
    outlasts_a_boot: true,
    read: |host, unit| {
        Some(if units::is_active(host, unit)? { "active" } else { "inactive" }.into())
    },
    write: set_active,
};

pub const ENABLED: Knob = Knob {
    prefix: "unit-file",
    outlasts_a_boot: true,
    read: |host, unit| {
        Some(if units::is_enabled(host, unit)? { "enabled" } else { "disabled" }.into())
    },
    write: |host, unit, state| {
        units::set_enabled(host, unit, state == "enabled")
            .and_then(|()| ENABLED.confirm(host, unit, state))
    },
};

pub fn targets(look: &Look) -> Result<Targets> {
    let unit = look
        .key
        .strip_prefix("service.")
        .filter(|unit| names::is_unit(unit))
        .ok_or_else(|| invalid("it is not service.NAME"))?;
    let mut words = Vec::from_iter(look.value.split([',', ';']).map(str::trim));
    if units::is_missing(look.host, unit) {
        let is_needed = words.iter().any(|word| !["stop", "disable"].contains(word));
        return if is_needed {
            Err(invalid("this host has no such unit"))
        } else {
            Ok(Targets::new())
        };
    }
    // A unit starts with its drop-in.
    words.sort_by_key(|word| !word.starts_with("file:"));
    let target = |word: &str| {
        Ok(match (word, word.strip_prefix("file:")) {
            (_, Some(path)) => {
                let unit = if unit.contains('.') { unit.into() } else { format!("{unit}.service") };
                own_file::KNOB.target(
                    &format!("/etc/systemd/system/{unit}.d/50-nodesmith.conf"),
                    look.host.read(path)?,
                )
            }
            ("start", _) => ACTIVE.target(unit, "active"),
            ("stop", _) => ACTIVE.target(unit, "inactive"),
            ("enable" | "disable", _) => ENABLED.target(unit, format!("{word}d")),
            _ => return Err(invalid(format!("{word} is not known"))),
        })
    };
    words.into_iter().map(target).collect()
}

fn set_active(host: &dyn Host, unit: &str, state: &str) -> Result {
    units::tell(host, if state == "active" { "start" } else { "stop" }, unit)?;
    ACTIVE.confirm(host, unit, state)
}
