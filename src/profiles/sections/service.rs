//! `[service]`: units to start, stop, enable or disable.

use super::{Error, HostSetting};
use crate::syntax::names;

/// Without one of these, the node is cut off. A setting reaches a whole pool at once.
const VITAL: [&str; 9] = [
    "kubelet",
    "containerd",
    "crio",
    "docker",
    "k3s",
    "k3s-agent",
    "rke2-server",
    "rke2-agent",
    "dbus",
];

pub fn check(HostSetting { key, value, .. }: &mut HostSetting) -> Result<(), Error> {
    let unit = key.strip_prefix("service.").filter(|unit| names::is_unit(unit));
    let unit = unit.ok_or_else(|| format!("{key} is not service.NAME"))?;
    for word in value.split([',', ';']).map(str::trim) {
        match word {
            "stop" | "disable" if VITAL.contains(&unit.trim_end_matches(".service")) => {
                return Err(format!("the node cannot work without {unit}").into());
            }
            "start" | "stop" | "enable" | "disable" => {}
            _ if word.starts_with("file:/") => {}
            _ => {
                return Err(
                    format!("{word:?} is not start, stop, enable, disable or file:PATH").into()
                );
            }
        }
    }
    Ok(())
}
