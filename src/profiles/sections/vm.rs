//! `[vm]`: TuneD's own names for transparent huge pages and the limits on dirty memory.

use super::{Error, HostSetting};

const HUGE_PAGES: &str = "/sys/kernel/mm/transparent_hugepage";

/// Makes it the sysctl or the file that it stands for.
pub fn check(setting: &mut HostSetting) -> Result<(), Error> {
    let (section, key) = match &*setting.key {
        "transparent_hugepages" | "transparent_hugepage" => {
            ("sysfs", format!("{HUGE_PAGES}/enabled"))
        }
        "transparent_hugepage.defrag" => ("sysfs", format!("{HUGE_PAGES}/defrag")),
        // TuneD takes a percentage for the ratio.
        key @ ("dirty_bytes" | "dirty_background_bytes") if setting.value.ends_with('%') => {
            setting.value = setting.value.trim_end_matches('%').trim().into();
            ("sysctl", format!("vm.{}", key.replace("bytes", "ratio")))
        }
        key @ ("dirty_bytes"
        | "dirty_background_bytes"
        | "dirty_ratio"
        | "dirty_background_ratio") => ("sysctl", format!("vm.{key}")),
        key => return Err(format!("[vm] has no key {key}; set it in [sysctl] or [sysfs]").into()),
    };
    (setting.section, setting.key) = (section.into(), key);
    Ok(())
}
