//! `[modules]`: a module's options, and with a leading `+r` the module itself.

use tracing::warn;

use super::knob::{Knob, NONE};
use super::look::invalid;
use super::{Look, Targets, own_file};
use crate::api::HostSetting;
use crate::applier::error::Result;
use crate::applier::host::Host;

const LOADED: &str = "loaded";

pub const KNOB: Knob = Knob { prefix: "module", outlasts_a_boot: false, read, write };

/// The targets of other settings are looked for only once these have been set.
pub fn comes_first(setting: &HostSetting) -> bool {
    setting.section == "modules"
}

pub fn targets(look: &Look) -> Result<Targets> {
    let name = look.key.replace('-', "_");
    let options = look
        .value
        .strip_prefix("+r")
        .map_or(look.value, |rest| rest.trim_start_matches([',', ' ']));
    let is_name = look.key.starts_with(char::is_alphanumeric)
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    // Another line in modprobe's file could run a command.
    if !is_name || options.contains(|c: char| c.is_control() || c == '\\') {
        return Err(invalid("it must be a module's name, with its options on one line"));
    }
    let mut targets = Targets::new();
    if !options.is_empty() {
        // It is read last, so its options win over those of the distribution.
        targets.push(own_file::KNOB.target(
            &format!("/etc/modprobe.d/zz-nodesmith-{name}.conf"),
            format!("options {name} {options}\n"),
        ));
    }
    if look.value.starts_with("+r") {
        targets.push(KNOB.target(&name, LOADED));
    }
    if let Some(option) = other_option(look.host, &name, options) {
        look.note(format!("{option} takes effect when {name} is next loaded, as at a reboot"));
    }
    Ok(targets)
}

/// An option with which the module does not run.
fn other_option<'a>(host: &dyn Host, name: &str, options: &'a str) -> Option<&'a str> {
    let plain = |value: &str| value.trim().to_uppercase().replace('Y', "1").replace('N', "0");
    options.split_whitespace().find(|option| {
        let (key, value) = option.split_once('=').unwrap_or((option, "1"));
        host.read(&format!("/sys/module/{name}/parameters/{key}"))
            .is_ok_and(|now| plain(&now) != plain(value))
    })
}

fn read(host: &dyn Host, name: &str) -> Option<String> {
    Some(if host.has(&format!("/sys/module/{name}")) { LOADED } else { NONE }.into())
}

/// A module that is loaded already stays, since its devices would go with it.
fn write(host: &dyn Host, name: &str, value: &str) -> Result {
    if value == LOADED {
        return host.run("modprobe", &[name]).map(drop);
    }
    if let Err(error) = host.run("modprobe", &["-r", name]) {
        warn!(module = name, %error, "it stays loaded until the next reboot");
    }
    Ok(())
}
