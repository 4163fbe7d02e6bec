//! `[net]`: physical network devices, and the size of the table of connections.

use super::{Look, Targets, ethtool};
use crate::applier::error::Result;

const DEVICES: &str = "/sys/class/net";

pub fn targets(look: &Look) -> Result<Targets> {
    let each = |file: &str| {
        look.for_each(&devices(look)?, |name| format!("{DEVICES}/{name}/{file}"), look.value)
    };
    match look.key {
        "nf_conntrack_hashsize" => {
            look.limit("/sys", "/sys/module/nf_conntrack/parameters/hashsize")
        }
        "mtu" => each("mtu"),
        "txqueuelen" => each("tx_queue_len"),
        _ => ethtool::targets(look, &devices(look)?),
    }
}

fn devices(look: &Look) -> Result<Vec<String>> {
    let properties = |name: &str| {
        let read = |file: &str| look.text(&format!("{DEVICES}/{name}/{file}"));
        let mut all =
            look.udev_properties(&format!("{DEVICES}/{name}"), &format!("n{}", read("ifindex")));
        all.extend([
            format!("INTERFACE={name}"),
            format!("ID_VENDOR_ID={}", read("device/vendor")),
            format!("ID_MODEL_ID={}", read("device/device")),
        ]);
        all
    };
    // The interfaces of pods, bridges and tunnels have no device behind them.
    let physical = look
        .host
        .list(DEVICES)
        .into_iter()
        .filter(|name| look.host.has(&format!("{DEVICES}/{name}/device")));
    let (found, wanted) = (look.select(physical, properties)?, &look.setting.devices);
    if found.is_empty() && !wanted.is_empty() {
        look.note(format!(
            "no device is named {wanted}; end a name with * to select all that start like it"
        ));
    }
    Ok(found)
}
