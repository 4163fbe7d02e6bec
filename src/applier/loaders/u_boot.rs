//! Debian's `u-boot-update`, which writes `extlinux.conf` anew for each kernel.

use super::extlinux;
use super::lines::{self, Lines, PLAIN};

pub const LOADER: Lines = Lines {
    name: "u-boot-menu",
    is_present: |host| extlinux::is_present(host) && host.has_program("u-boot-update"),
    sources: |_| {
        vec![("/etc/default/u-boot".into(), |text| lines::in_variable(text, "U_BOOT_PARAMETERS"))]
    },
    command: &["u-boot-update"],
    results: |_| vec![(extlinux::FILE.into(), extlinux::of_default_label)],
    check_host: |host| {
        match host.read("/etc/default/u-boot").is_ok_and(|text| !lines::in_variable(&text, "U_BOOT_PARAMETERS").is_empty()) {
        true => Ok(()),
        false => Err(crate::applier::error::Error::Unsupported(
            "/etc/default/u-boot leaves U_BOOT_PARAMETERS to its default; set it to the host's own arguments, in quotes".into(),
        )),
    }
    },
    ..PLAIN
};
