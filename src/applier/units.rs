//! Asks systemd about a unit. `None` is an answer that is neither yes nor no.

use super::error::{Error, Result};
use super::host::Host;

fn ask(host: &dyn Host, question: &str, unit: &str, yes: &str) -> Option<bool> {
    match host.run("systemctl", &[question, unit]) {
        Ok(answer) => answer.starts_with(yes).then_some(true),
        Err(Error::Command { .. }) => Some(false),
        Err(_) => None,
    }
}

pub fn is_enabled(host: &dyn Host, unit: &str) -> Option<bool> {
    ask(host, "is-enabled", unit, "enabled")
}

pub fn is_active(host: &dyn Host, unit: &str) -> Option<bool> {
    ask(host, "is-active", unit, "active")
}

pub fn is_missing(host: &dyn Host, unit: &str) -> bool {
    host.run("systemctl", &["show", unit, "--property=LoadState"])
        .is_ok_and(|state| state.contains("not-found"))
}

/// It takes effect at the next boot.
pub fn set_enabled(host: &dyn Host, unit: &str, is_wanted: bool) -> Result {
    if is_enabled(host, unit) != Some(is_wanted) {
        host.run(
            "systemctl",
            &[if is_wanted { "enable" } else { "disable" }, unit, "--no-reload"],
        )?;
    }
    Ok(())
}
