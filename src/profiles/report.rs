//! What a merged profile has that nothing carries out.

use std::collections::BTreeSet;

use super::merge::Merged;
use super::{Mistake, before_kubelet};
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
    pub fn not_carried_out(&self, is_carried_out: impl Fn(&str) -> bool) -> BTreeSet<String> {
        let is_left = |kind| {
            !["bootloader", before_kubelet::SECTION].contains(&kind) && !is_carried_out(kind)
        };
        let sections = self
            .enabled()
            .filter(|section| is_left(section.kind()))
            .map(|section| format!("[{}]", section.name));
        let scripts = self.enabled().flat_map(|section| {
            let scripts =
                section.controls.entries.iter().filter(|entry| entry.key.starts_with("script_"));
            scripts.map(|entry| format!("[{}] {}", section.name, entry.key))
        });
        let boot_keys = self.of_kind("bootloader").flat_map(|section| &section.options.entries);
        let boot_keys =
            boot_keys.filter(|entry| !entry.key.starts_with("cmdline") && !entry.value.is_empty());
        boot_keys
            .map(|entry| format!("[bootloader] {}", entry.key))
            .chain(sections)
            .chain(scripts)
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
