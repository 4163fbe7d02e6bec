use super::found::Attributes;
use super::{Found, Labels, Survey};

#[rustfmt::skip]
const DMI_FILES: [&str; 16] = [
    "bios_date", "bios_vendor", "bios_version", "board_asset_tag", "board_name", "board_vendor",
    "board_version", "chassis_asset_tag", "chassis_type", "chassis_vendor", "chassis_version",
    "product_family", "product_name", "product_sku", "product_version", "sys_vendor",
];

pub fn discover(Survey { host, machine, .. }: &Survey, found: &mut Found) {
    found.set_attributes("system.name", [("nodename", &machine.node_name)]);
    match host.read("/etc/os-release") {
        Some(text) => found.set_attributes("system.osrelease", os_release(&text)),
        None => host.note("the host has no readable /etc/os-release".into()),
    }
    let dmi = host.read_each("/sys/devices/virtual/dmi/id", &DMI_FILES);
    if !dmi.is_empty() {
        found.set_attributes("system.dmiid", dmi);
    }
}

fn os_release(text: &str) -> Attributes {
    let is_key =
        |key: &str| !key.is_empty() && key.bytes().all(|c| c.is_ascii_alphanumeric() || c == b'_');
    let lines = text.lines().filter_map(|line| line.split_once('='));
    let mut release: Attributes = lines
        .filter(|(key, value)| is_key(key) && !value.is_empty())
        .map(|(key, value)| (key.to_owned(), value.trim_matches(['"', '\'']).to_owned()))
        .collect();
    let version = release.get("VERSION_ID").cloned().unwrap_or_default();
    let numbers = version.split('.').take_while(|part| super::kernel::is_number(part));
    for (part, number) in ["major", "minor"].into_iter().zip(numbers) {
        release.insert(format!("VERSION_ID.{part}"), number.to_owned());
    }
    release
}

pub fn labels(_: &Survey, found: &Found) -> Labels {
    let label =
        |key| Some((format!("os_release.{key}"), found.attribute("system.osrelease", key)?.into()));
    [
        "ID",
        "VERSION_ID",
        "VERSION_ID.major",
        "VERSION_ID.minor",
        "OSTREE_VERSION",
        "RHEL_VERSION",
        "OPENSHIFT_VERSION",
    ]
    .into_iter()
    .filter_map(label)
    .collect()
}
