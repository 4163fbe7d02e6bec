//! What lasts only while a descriptor is open. A unit in `/run` holds it, so it outlives the applier.

use super::knob::{Knob, NONE};
use super::look::invalid;
use super::{Look, Targets};
use crate::applier::error::Result;
use crate::applier::host::{Entry, Host};
use crate::applier::units::{self, RUNTIME_FOLDER as FOLDER};

/// Its value is the unit's text, while that is active.
pub const KNOB: Knob = Knob { prefix: "held", outlasts_a_boot: false, read, write };

pub fn targets(look: &Look, unit: &str, text: &str) -> Result<Targets> {
    if look.host.runs_systemd() {
        Ok(vec![KNOB.target(unit, text)])
    } else {
        Err(invalid("it needs systemd"))
    }
}

fn read(host: &dyn Host, unit: &str) -> Option<String> {
    Some(match host.read_optional(&format!("{FOLDER}/{unit}")).ok()? {
        Some(_) if units::is_active(host, unit) == Some(false) => "stopped".into(),
        text => text.unwrap_or(NONE.into()),
    })
}

fn write(host: &dyn Host, unit: &str, text: &str) -> Result {
    let is_wanted = text.starts_with('[');
    if !is_wanted {
        _ = host.run("systemctl", &["stop", unit]);
    }
    // systemd refuses a socket that has no service.
    if let Some(name) = unit.strip_suffix(".socket") {
        let service = Entry::text("[Service]\nExecStart=/bin/true\n");
        host.write_entry(&format!("{FOLDER}/{name}.service"), is_wanted.then_some(&service))?;
    }
    host.write_entry(&format!("{FOLDER}/{unit}"), is_wanted.then_some(&Entry::text(text)))?;
    // At boot systemd has no earlier text of it to forget.
    if !host.is_booting() {
        host.run("systemctl", &["daemon-reload"])?;
    }
    if is_wanted {
        units::tell(host, "restart", unit)?;
        KNOB.confirm(host, unit, text)?;
    }
    Ok(())
}
