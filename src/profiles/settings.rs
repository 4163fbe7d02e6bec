//! From `[sysctl]`, `[sysfs]` and `[vm]` to the values that a host sets without a reboot.

use super::Error;
use super::expand::Expander;
use super::merge::{Entry, Merged};
use crate::api::KernelSetting;

pub const KINDS: [&str; 3] = ["sysctl", "sysfs", "vm"];
/// Every node's NodeState holds a copy.
const MAX_SETTINGS: usize = 1000;
const MAX_SETTING_BYTES: usize = 4096;
const HUGE_PAGES: &str = "/sys/kernel/mm/transparent_hugepage";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings {
    pub sysctl: Vec<KernelSetting>,
    pub sysfs: Vec<KernelSetting>,
    /// Why some keys are left out. The others apply all the same.
    pub skipped: Vec<String>,
}

/// `None` if a value needs the node's CPU facts.
pub fn settings(merged: &Merged, expander: &mut Expander) -> Option<Settings> {
    let mut all = Settings::default();
    // `[vm]` first, so that a key which names the same file outright wins.
    for kind in ["vm", "sysctl", "sysfs"] {
        for section in merged.of_kind(kind) {
            if let Some(problem) = section.condition() {
                all.skipped.push(problem.to_string());
                continue;
            }
            for entry in &section.options.entries {
                match all.add(kind, entry, expander).map_err(|error| error.at(entry.place)) {
                    Ok(()) => {}
                    Err(Error::NeedsCpuFacts) => return None,
                    Err(Error::Invalid(problem)) => all.skipped.push(problem),
                }
            }
        }
    }
    Some(all)
}

impl Settings {
    pub fn is_empty(&self) -> bool {
        self.sysctl.is_empty() && self.sysfs.is_empty()
    }

    fn add(&mut self, kind: &str, entry: &Entry, expander: &mut Expander) -> Result<(), Error> {
        if self.sysctl.len() + self.sysfs.len() == MAX_SETTINGS {
            return Err(format!("it is over the limit of {MAX_SETTINGS} settings").into());
        }
        let (key, value) = (expander.expand(entry.key)?, expander.expand(entry.value)?);
        let value =
            value.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(&value);
        if key.contains("${") || value.contains("${") {
            return Err(
                format!("a variable in {key} is not resolved; define it in [variables]").into()
            );
        }
        if key.len() + value.len() > MAX_SETTING_BYTES {
            return Err(format!("it is over the limit of {MAX_SETTING_BYTES} bytes").into());
        }
        let (is_sysctl, key, value) = match (kind, key.as_str()) {
            ("sysctl", _) => (true, key.clone(), value),
            ("sysfs", _) => (false, key.clone(), value),
            (_, "transparent_hugepages" | "transparent_hugepage") => {
                (false, format!("{HUGE_PAGES}/enabled"), value)
            }
            (_, "transparent_hugepage.defrag") => (false, format!("{HUGE_PAGES}/defrag"), value),
            // TuneD takes a percentage for the ratio.
            (_, "dirty_bytes" | "dirty_background_bytes") if value.ends_with('%') => (
                true,
                format!("vm.{}", key.replace("bytes", "ratio")),
                value.trim_end_matches('%').trim(),
            ),
            (
                _,
                "dirty_bytes" | "dirty_background_bytes" | "dirty_ratio" | "dirty_background_ratio",
            ) => (true, format!("vm.{key}"), value),
            _ => return Err(format!("[vm] has no key {key}; set it in [sysctl] or [sysfs]").into()),
        };
        let list = if is_sysctl { &mut self.sysctl } else { &mut self.sysfs };
        list.push(KernelSetting { key, value: value.into() });
        Ok(())
    }
}
