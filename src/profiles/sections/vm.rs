//! `[vm]`: TuneD's own names for transparent huge pages and the limits on dirty memory.

use super::{Error, Settings, setting};

const HUGE_PAGES: &str = "/sys/kernel/mm/transparent_hugepage";

pub fn add(all: &mut Settings, key: &str, value: &str) -> Result<(), Error> {
    match key {
        "transparent_hugepages" | "transparent_hugepage" => {
            all.sysfs.push(setting(format!("{HUGE_PAGES}/enabled"), value))
        }
        "transparent_hugepage.defrag" => {
            all.sysfs.push(setting(format!("{HUGE_PAGES}/defrag"), value))
        }
        // TuneD takes a percentage for the ratio.
        "dirty_bytes" | "dirty_background_bytes" if value.ends_with('%') => {
            let ratio = format!("vm.{}", key.replace("bytes", "ratio"));
            all.sysctl.push(setting(ratio, value.trim_end_matches('%').trim()))
        }
        "dirty_bytes" | "dirty_background_bytes" | "dirty_ratio" | "dirty_background_ratio" => {
            all.sysctl.push(setting(format!("vm.{key}"), value))
        }
        _ => return Err(format!("[vm] has no key {key}; set it in [sysctl] or [sysfs]").into()),
    }
    Ok(())
}
