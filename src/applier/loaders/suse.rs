//! SUSE, with GRUB's menu or with entries that `sdbootutil` keeps.

use super::lines::{self, Lines, PLAIN};
use super::{booted, systemd_boot};
use crate::applier::error::{Error, Result};
use crate::applier::host::Host;

const MENU: &str = "/boot/grub2/grub.cfg";

pub const GRUB: Lines = Lines {
    name: "suse-grub",
    is_present: |host| host.has(MENU) && host.has_program("grub2-mkconfig"),
    sources: |_| {
        vec![("/etc/default/grub".into(), |text| {
            lines::in_variable(text, "GRUB_CMDLINE_LINUX_DEFAULT")
        })]
    },
    command: &["grub2-mkconfig", "-o", MENU],
    results: |_| {
        vec![(MENU.into(), |text| {
            ["linux", "linuxefi", "$linux"].map(|word| lines::after_keyword(text, word)).concat()
        })]
    },
    check_host,
    ..PLAIN
};

/// `sdbootutil` also renews what the TPM expects, so the entries are left to it.
pub const ENTRIES: Lines = Lines {
    name: "sdbootutil",
    is_present: |host| {
        host.has_program("sdbootutil")
            && !booted::by_grub(host)
            && !systemd_boot::entries(host).is_empty()
    },
    sources: |_| vec![(systemd_boot::KERNEL_LINE.into(), lines::last_line)],
    command: &["sdbootutil", "update-all-entries"],
    results: systemd_boot::entries,
    check_host,
    ..PLAIN
};

fn check_host(host: &dyn Host) -> Result {
    match host.has_program("transactional-update") {
        true => Err(Error::Unsupported("its root is transactional, so a change could not be read back; use transactional-update".into())),
        false => Ok(()),
    }
}
