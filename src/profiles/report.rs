//! What a merged profile has that nothing carries out.

use std::collections::BTreeSet;

use super::Mistake;
use super::merge::Merged;
use crate::message::near_miss;

/// The kinds of section that TuneD has.
#[rustfmt::skip]
const PLUGINS: &[&str] = &[
    "acpi", "audio", "bootloader", "cpu", "disk", "eeepc_she", "irq", "irqbalance", "main", "modules", "mounts",
    "net", "rtentsk", "scheduler", "script", "scsi_host", "selinux", "service", "sysctl", "sysfs", "systemd",
    "uncore", "usb", "variables", "video", "vm",
];
const MAX_LISTED: usize = 50;

impl Merged<'_> {
    /// A user's own section is named apart from the stock values of the same kind.
    pub fn not_carried_out(&self, is_carried_out: impl Fn(&str) -> bool) -> BTreeSet<String> {
        let sections =
            self.enabled().filter(|section| section.kind() != "bootloader").flat_map(|section| {
                let own = (section.users.is_some() && !is_carried_out(section.kind()))
                    .then(|| format!("[{}]", section.name));
                own.into_iter()
                    .chain(section.is_stock.then(|| format!("TuneD's stock [{}]", section.name)))
            });
        let boot_keys = self.of_kind("bootloader").flat_map(|section| {
            let options =
                section.options.entries.iter().filter(|entry| !entry.key.starts_with("cmdline"));
            options.chain(
                section.controls.entries.iter().filter(|entry| entry.key.starts_with("script_")),
            )
        });
        boot_keys
            .map(|entry| format!("[bootloader] {}", entry.key))
            .chain(sections)
            .take(MAX_LISTED)
            .collect()
    }

    pub fn misspelt_sections(&self) -> Vec<Mistake> {
        let misspelt = self.enabled().take(20 * MAX_LISTED).filter_map(|section| {
            let (place, kind) = (section.users?, section.kind());
            let meant = near_miss(kind, PLUGINS)?;
            Some(place.mistake(format!(
                "there is no section [{kind}], so it does nothing; did you mean [{meant}]?"
            )))
        });
        misspelt.take(MAX_LISTED).collect()
    }
}
