//! `[cpu]`: frequencies, power preferences and how deeply CPUs may sleep.

use super::look::{invalid, missing};
use super::{Look, Targets, held};
use crate::api::HostSetting;
use crate::applier::error::Result;
use crate::applier::host::Host;
use crate::syntax::cpu_list::CpuList;

const CPUS: &str = "/sys/devices/system/cpu";
const LATENCY: &str = "/dev/cpu_dma_latency";
const BIASES: [(&str, &str); 7] = [
    ("performance", "0"),
    ("balance-performance", "4"),
    ("normal", "6"),
    ("default", "6"),
    ("balance-power", "8"),
    ("power", "15"),
    ("powersave", "15"),
];

pub fn targets(look: &Look) -> Result<Targets> {
    let is_online = |name: &String| {
        name.strip_prefix("cpu").is_some_and(|number| number.parse::<u32>().is_ok())
            && look.text(&format!("{CPUS}/{name}/online")) != "0"
    };
    let cpus = look.select(look.host.list(CPUS).into_iter().filter(is_online), |_| Vec::new())?;
    let each =
        |file: &str, value: &str| look.for_each(&cpus, |cpu| format!("{CPUS}/{cpu}/{file}"), value);
    let one = |file: &str, value: &str| {
        look.for_each(&[String::new()], |_| format!("{CPUS}/{file}"), value)
    };
    let choice = |file: &str| {
        look.first_available(&format!(
            "{CPUS}/{}/cpufreq/{file}",
            cpus.first().map_or("cpu0", |cpu| cpu)
        ))
    };
    let switch = match &*look.value.to_lowercase() {
        "true" | "yes" | "y" | "on" => "1",
        "false" | "no" | "n" | "off" => "0",
        _ => look.value,
    };
    match look.key {
        "force_latency" => force_latency(look),
        "min_perf_pct" | "max_perf_pct" | "no_turbo" => {
            one(&format!("intel_pstate/{}", look.key), switch)
        }
        "sampling_down_factor" => one("cpufreq/*/sampling_down_factor", look.value),
        _ if cpus.is_empty() => Err(missing()),
        "governor" => each("cpufreq/scaling_governor", &choice("scaling_available_governors")),
        "energy_performance_preference" => each(
            "cpufreq/energy_performance_preference",
            &choice("energy_performance_available_preferences"),
        ),
        "boost" => {
            // With intel_pstate, that file has the last word.
            let turbo = one("intel_pstate/no_turbo", if switch == "0" { "1" } else { "0" });
            turbo
                .or_else(|_| each("cpufreq/boost", switch))
                .or_else(|_| one("cpufreq/boost", switch))
        }
        "pm_qos_resume_latency_us" => {
            each("power/pm_qos_resume_latency_us", &latency(look)?.unwrap_or("0".into()))
        }
        "energy_perf_bias" => {
            let number = |word: &str| {
                BIASES.into_iter().find(|(name, _)| *name == word.trim().replace('_', "-"))
            };
            each(
                "power/energy_perf_bias",
                look.value.split('|').find_map(number).map_or(look.value, |(_, number)| number),
            )
        }
        _ => Err(missing()),
    }
}

/// The CPU that a file of the kernel is about.
fn cpu_of(path: &str) -> Option<u32> {
    let rest = path.strip_prefix(CPUS)?;
    let rest = rest.strip_prefix("/cpufreq/policy").or(rest.strip_prefix("/cpu"))?;
    rest.split('/').next()?.parse().ok()
}

/// An offline CPU keeps some of its files, which can then be neither read nor written.
pub fn is_of_offline_cpu(host: &dyn Host, path: &str) -> bool {
    let online = cpu_of(path).and_then(|cpu| host.read(&format!("{CPUS}/cpu{cpu}/online")).ok());
    online.is_some_and(|text| text.trim() == "0")
}

/// The CPUs that the kernel or these settings keep free of other work.
pub fn isolated(host: &dyn Host, all: &[HostSetting]) -> CpuList {
    let of_kernel = ["isolated", "nohz_full"]
        .map(|name| host.read(&format!("{CPUS}/{name}")).unwrap_or_default());
    let of_profile = all.iter().filter(|one| one.key == "isolated_cores").map(|one| &one.value);
    of_kernel
        .iter()
        .chain(of_profile)
        .filter_map(|list| CpuList::parse(list).ok())
        .flat_map(|list| list.0)
        .collect()
}

/// Whether reading the file makes one of these CPUs stop and fetch a register.
pub fn interrupts(path: &str, cpus: &CpuList) -> bool {
    ["/energy_perf_bias", "/energy_performance_preference"].iter().any(|name| path.ends_with(name))
        && cpu_of(path).is_some_and(|cpu| cpus.0.contains(&cpu))
}

/// The kernel keeps to the latency only while the device stays open.
fn force_latency(look: &Look) -> Result<Targets> {
    let Some(latency) = latency(look)? else { return Ok(Targets::new()) };
    let microseconds: i32 = latency
        .parse()
        .map_err(|_| invalid(format!("{latency} is not a number of microseconds")))?;
    if !look.host.has(LATENCY) {
        return Err(missing());
    }
    let unit = format!(
        "[Service]\nStandardOutput=file:{LATENCY}\nStandardError=journal\nExecStart=/bin/sh -c 'printf 0x{microseconds:08x}; exec sleep infinity'\n"
    );
    held::targets(look, "nodesmith-cpu-latency.service", &unit)
}

/// The first of `a|b` that this host has. `None` is TuneD's word for no limit.
fn latency(look: &Look) -> Result<Option<String>> {
    let folder = format!("{CPUS}/cpu0/cpuidle");
    let states = look.host.list(&folder);
    for choice in look.value.split('|').map(str::trim) {
        let (form, wanted) = choice.split_once(':').unwrap_or((choice, ""));
        let state = states.iter().find(|state| match form.trim_end_matches("_no_zero") {
            "cstate.id" => **state == format!("state{wanted}"),
            "cstate.name" => look.text(&format!("{folder}/{state}/name")) == wanted,
            _ => false,
        });
        let found = state.map(|state| look.text(&format!("{folder}/{state}/latency")));
        match found.filter(|latency| latency != "0" || !form.ends_with("_no_zero")) {
            Some(latency) => return Ok(Some(latency)),
            None if choice.eq_ignore_ascii_case("none") || choice == "-1" => return Ok(None),
            None if choice == "n/a" || choice.parse::<u32>().is_ok() => {
                return Ok(Some(choice.into()));
            }
            None => {}
        }
    }
    Err(invalid(format!("{} is neither a number nor a sleep state of this CPU", look.value)))
}
