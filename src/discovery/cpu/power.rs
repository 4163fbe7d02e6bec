//! Intel's idle, frequency and speed-select drivers.

use std::collections::BTreeSet;

use super::Host;

const CPUS: &str = "/sys/devices/system/cpu";

pub fn cstate(host: &Host) -> Option<bool> {
    host.read(&format!("{CPUS}/cpuidle/current_driver")).filter(|driver| driver == "intel_idle")?;
    Some(host.read("/sys/module/intel_idle/parameters/max_cstate")?.parse::<i32>().ok()? > 0)
}

pub fn pstate(host: &Host) -> Vec<(&'static str, String)> {
    let read = |file: &str| host.read(&format!("{CPUS}/{file}"));
    let Some(status) = read("intel_pstate/status").filter(|status| status != "off") else {
        return Vec::new();
    };
    let turbo = read("intel_pstate/no_turbo").map(|off| ("turbo", (off == "0").to_string()));
    let policies = host.list(&format!("{CPUS}/cpufreq")).into_iter().flatten();
    let mut governors: BTreeSet<_> = policies
        .filter(|policy| {
            read(&format!("cpufreq/{policy}/affected_cpus")).is_some_and(|cpus| !cpus.is_empty())
        })
        .filter_map(|policy| read(&format!("cpufreq/{policy}/scaling_governor")))
        .collect();
    let governor = governors.pop_first().filter(|_| status == "active" && governors.is_empty());
    let governor = governor.map(|governor| ("scaling_governor", governor));
    [Some(("status", status)), turbo, governor].into_iter().flatten().collect()
}

/// With SST-BF on, some cores have a base frequency above the processor's.
pub fn has_priority_cores(host: &Host, base_mhz: u32) -> bool {
    let khz = |cpu| {
        host.read(&format!("/sys/bus/cpu/devices/{cpu}/cpufreq/base_frequency"))?.parse().ok()
    };
    let mut frequencies = host.list("/sys/bus/cpu/devices").into_iter().flatten().filter_map(khz);
    base_mhz > 0 && frequencies.any(|khz: u32| khz / 1000 > base_mhz)
}
