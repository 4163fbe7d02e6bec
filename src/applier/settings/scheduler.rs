//! `[scheduler]`: moves threads and interrupts off isolated CPUs, and gives groups of threads a policy.

use regex::Regex;

use super::look::{invalid, missing};
use super::threads::{KNOB, Program};
use super::{Look, Targets, irq};
use crate::api::HostSetting;
use crate::applier::error::Result;
use crate::syntax::cpu_list::CpuList;
use crate::syntax::pattern;

/// TuneD's letters, and the kernel's numbers.
const POLICIES: [(&str, i32); 5] = [("o", 0), ("f", 1), ("r", 2), ("b", 3), ("i", 5)];

/// Groups come after the rest, by their first field.
pub fn order(setting: &HostSetting) -> Option<i64> {
    setting
        .value
        .split(':')
        .next()?
        .parse()
        .ok()
        .filter(|_| setting.section == "scheduler" && setting.key.starts_with("group."))
}

pub fn targets(look: &Look) -> Result<Targets> {
    match look.key {
        "isolated_cores" => isolate(look),
        key if key.starts_with("group.") => group(look),
        key if key.starts_with("sched_") || key.starts_with("numa_balancing_") => {
            // Linux 5.13 has moved them, and 6.6 has renamed one.
            let name =
                key.trim_start_matches("sched_").replace("numa_balancing_", "numa_balancing/");
            let moved = |name: &str| look.files("/sys", &format!("/sys/kernel/debug/sched/{name}"));
            let renamed = |_| {
                if name == "min_granularity_ns" { moved("base_slice_ns") } else { Err(missing()) }
            };
            look.files("/proc/sys", &format!("/proc/sys/kernel/{key}"))
                .or_else(|_| moved(&name))
                .or_else(renamed)
        }
        // The others only steer those above.
        _ => Ok(Targets::new()),
    }
}

fn is_on(look: &Look, key: &str) -> bool {
    look.sibling(key)
        .is_none_or(|value| !["0", "false", "no", "n"].contains(&&*value.to_lowercase()))
}

/// Patterns with semicolons between them.
fn patterns(look: &Look, key: &str) -> Result<Option<Regex>> {
    let joined = look
        .sibling(key)
        .map(|all| Vec::from_iter(all.split(';').filter(|one| !one.is_empty())).join("|"));
    joined
        .filter(|all| !all.is_empty())
        .map(|all| pattern::compile(&all).map_err(invalid))
        .transpose()
}

fn isolate(look: &Look) -> Result<Targets> {
    let online =
        CpuList::parse(&look.host.read("/sys/devices/system/cpu/online")?).map_err(invalid)?;
    let others = Some(online.without(&look.cpus()?)).filter(|others| !others.0.is_empty());
    let others = others.ok_or_else(|| invalid("it leaves no CPU for the host"))?;
    let (moved, spared, spared_cgroups) = (
        patterns(look, "ps_whitelist")?,
        patterns(look, "ps_blacklist")?,
        patterns(look, "cgroup_ps_blacklist")?,
    );
    let fits = |pattern: &Option<Regex>, text: &str| {
        pattern.as_ref().map(|pattern| pattern.is_match(text))
    };
    let is_moved = |one: &&Program| {
        !one.is_bound
            && (!one.is_kernel_thread || is_on(look, "kthread_process"))
            && fits(&moved, &one.name) != Some(false)
            && fits(&spared, &one.name) != Some(true)
            && fits(&spared_cgroups, &one.cgroups) != Some(true)
    };
    let threads =
        look.survey.programs().iter().filter(is_moved).flat_map(|one| one.threads(look.host));
    let mut all = Targets::from_iter(
        threads.filter_map(|thread| look.confined(&KNOB, &format!("{thread} affinity"), &others)),
    );
    if is_on(look, "irq_process") {
        all.extend(irq::confine(look, irq::all(look.host), &others));
    }
    match look.sibling("default_irq_smp_affinity").unwrap_or("calc") {
        "ignore" => {}
        "calc" => all.extend(irq::confine(look, [irq::DEFAULT.into()], &others)),
        list => all
            .push(irq::KNOB.target(irq::DEFAULT, CpuList::parse(list).map_err(invalid)?.packed())),
    }
    Ok(all)
}

fn group(look: &Look) -> Result<Targets> {
    let malformed =
        || invalid("it is not ORDER:POLICY:PRIORITY:MASK:PATTERN, such as 0:f:10:*:ksoftirqd");
    let [_, policy, priority, mask, regex] = Vec::from_iter(look.value.splitn(5, ':'))[..] else {
        return Err(malformed());
    };
    let policy = Some(policy)
        .filter(|policy| *policy != "*")
        .map(|letter| POLICIES.iter().find(|one| one.0 == letter).ok_or_else(malformed))
        .transpose()?;
    let cpus = Some(mask)
        .filter(|mask| *mask != "*")
        .map(CpuList::from_mask)
        .transpose()
        .map_err(invalid)?;
    let (regex, mut all) = (pattern::compile(regex).map_err(invalid)?, Targets::new());
    for program in look.survey.programs().iter().filter(|one| regex.is_match(&one.name)) {
        for thread in program.threads(look.host) {
            let name = format!("{thread} policy");
            let Some(now) = (KNOB.read)(look.host, &name) else { continue };
            let (own_policy, own_priority) = now.split_once(' ').unwrap_or_default();
            if policy.is_some() || priority != "*" {
                let policy = policy.map_or(own_policy.into(), |one| one.1.to_string());
                all.push(KNOB.target(
                    &name,
                    format!("{policy} {}", if priority == "*" { own_priority } else { priority }),
                ));
            }
            all.extend(
                cpus.iter()
                    .filter(|_| !program.is_bound)
                    .map(|cpus| KNOB.target(&format!("{thread} affinity"), cpus.packed())),
            );
        }
    }
    Ok(all)
}
