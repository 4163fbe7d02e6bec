//! Asks systemd about a unit, and starts or enables it.

use super::error::{Error, Result};
use super::host::Host;

/// Where the administrator's units are.
pub const FOLDER: &str = "/etc/systemd/system";
/// Where those are that last until the next boot.
pub const RUNTIME_FOLDER: &str = "/run/systemd/system";

/// `None` is an answer that is neither yes nor no.
fn ask(host: &dyn Host, question: &str, unit: &str, yes: &str) -> Option<bool> {
    match host.run("systemctl", &[question, unit]) {
        Ok(answer) => answer.starts_with(yes).then_some(true),
        Err(Error::Command { .. }) => Some(false),
        Err(_) => None,
    }
}

/// `None` for an alias, or a static or generated unit, which has no such state to put back.
pub fn is_enabled(host: &dyn Host, unit: &str) -> Option<bool> {
    match host.run("systemctl", &["is-enabled", unit]).as_deref().map(str::trim) {
        Ok("enabled") => Some(true),
        Ok("enabled-runtime") | Err(Error::Command { .. }) => Some(false),
        _ => None,
    }
}

/// `None` if systemd does not answer.
pub fn is_active(host: &dyn Host, unit: &str) -> Option<bool> {
    ask(host, "is-active", unit, "active")
}

/// Whether the host has no unit of this name.
pub fn is_missing(host: &dyn Host, unit: &str) -> bool {
    host.run("systemctl", &["show", unit, "--property=LoadState"])
        .is_ok_and(|state| state.contains("not-found"))
}

/// The unit that this name is an alias of, if it is one.
fn behind_alias(host: &dyn Host, unit: &str) -> Option<String> {
    if ask(host, "is-enabled", unit, "alias") != Some(true) {
        return None;
    }
    let id = host.run("systemctl", &["show", unit, "--property=Id"]).unwrap_or_default();
    Some(id.trim().strip_prefix("Id=").unwrap_or("another unit").into())
}

/// Refuses to change a unit through an alias. systemd cannot enable an alias, and disabling one
/// removes the name, so that could not be undone.
pub fn check_alias(host: &dyn Host, unit: &str, is_wanted: bool) -> Result {
    match behind_alias(host, unit) {
        Some(real) if !is_wanted || is_enabled(host, &real) != Some(true) => {
            Err(Error::Unsupported(format!(
                "{unit} is an alias of {real} on this host; name that instead"
            )))
        }
        _ => Ok(()),
    }
}

/// It takes effect at the next boot. An alias is left alone.
pub fn set_enabled(host: &dyn Host, unit: &str, is_wanted: bool) -> Result {
    let needs_change = match is_enabled(host, unit) {
        Some(state) => state != is_wanted,
        None => behind_alias(host, unit).is_none(),
    };
    if needs_change {
        let verb = if is_wanted { "enable" } else { "disable" };
        host.run("systemctl", &[verb, unit, "--no-reload"])?;
    }
    Ok(())
}

/// Makes the links of an enabled unit again, as its `[Install]` section has them now.
pub fn link_again(host: &dyn Host, unit: &str) -> Result {
    if is_enabled(host, unit) == Some(true) {
        host.run("systemctl", &["reenable", unit, "--no-reload"])?;
    }
    Ok(())
}

/// Starts, stops or restarts a unit. At boot that is only queued, since the unit may be waiting for us.
pub fn tell(host: &dyn Host, verb: &str, unit: &str) -> Result {
    let flag = host.is_booting().then_some("--no-block");
    host.run("systemctl", &Vec::from_iter([verb, unit].into_iter().chain(flag))).map(drop)
}

/// Runs `systemctl start` or `restart`. That blocks until a k3s or RKE2 server is ready, and
/// systemd goes on when the command is stopped. So a deadline means that the start is under way.
pub fn start(host: &dyn Host, verb: &str, unit: &str) -> Result {
    match host.run("systemctl", &[verb, unit]) {
        Ok(_) | Err(Error::Deadline { .. }) => Ok(()),
        Err(error) => Err(error),
    }
}
