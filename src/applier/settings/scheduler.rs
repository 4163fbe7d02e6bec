//! `[scheduler]`: moves threads and interrupts off isolated CPUs, and gives groups of threads a policy.

use regex::Regex;

use super::look::{invalid, missing};
use super::threads::{KNOB, Program, Thread};
use super::{Look, Targets, irq, runc};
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
        key if is_tunable(key) => tunable(look, key),
        // The others only steer those above.
        _ => Ok(Targets::new()),
    }
}

/// Whether the key was once a sysctl below `kernel`.
pub fn is_tunable(key: &str) -> bool {
    key.starts_with("sched_") || key.starts_with("numa_balancing_")
}

/// Linux 5.13 has moved most of them. 6.6 has renamed one, and has dropped two.
pub fn tunable(look: &Look, key: &str) -> Result<Targets> {
    let name = key.trim_start_matches("sched_").replace("numa_balancing_", "numa_balancing/");
    let moved = |name: &str| look.files("/sys", &format!("/sys/kernel/debug/sched/{name}"));
    let of_newer = |_| match &*name {
        "min_granularity_ns" => moved("base_slice_ns"),
        "latency_ns" | "wakeup_granularity_ns" => moved("base_slice_ns").map(|_| Targets::new()),
        _ => Err(missing()),
    };
    look.files("/proc/sys", &format!("/proc/sys/kernel/{key}"))
        .or_else(|_| moved(&name))
        .or_else(of_newer)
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
    runc::note_crowding(look);
    let (moved, spared, spared_cgroups) = (
        patterns(look, "ps_whitelist")?,
        patterns(look, "ps_blacklist")?,
        patterns(look, "cgroup_ps_blacklist")?,
    );
    let fits = |pattern: &Option<Regex>, text: &str| {
        pattern.as_ref().map(|pattern| pattern.is_match(text))
    };
    let may_move = |program: &&Program| {
        !program.is_bound
            && (!program.is_kernel_thread || is_on(look, "kthread_process"))
            && fits(&spared_cgroups, &program.cgroups) != Some(true)
    };
    let programs = look.survey.programs().iter().filter(may_move);
    let mut all = Targets::new();
    for thread in programs.flat_map(|program| program.threads(look.host)) {
        if fits(&moved, &thread.name) != Some(false) && fits(&spared, &thread.name) != Some(true) {
            all.extend(confine(look, &format!("{} affinity", thread.knob), &others));
        }
    }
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

/// After the first sweep, a thread that has only isolated CPUs has been put there on purpose.
fn confine(look: &Look, name: &str, allowed: &CpuList) -> Option<(String, String)> {
    let now = CpuList::parse(&(KNOB.read)(look.host, name)?).ok()?;
    if !look.survey.has_swept || !now.within(allowed).0.is_empty() {
        return look.confined(&KNOB, name, allowed);
    }
    // A target that went missing would be given its first CPUs back.
    let target = KNOB.target(name, now.packed());
    look.survey.known.contains(&*target.0).then_some(target)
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
        for Thread { knob: thread, .. } in program.threads(look.host) {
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

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::applier::host::local::LocalHost;
    use crate::applier::settings::Survey;

    /// The threads that are sent to the host's CPUs. They all belong to `ovs-vswitchd`.
    fn moved(threads: &[(&str, &str)], has_swept: bool) -> Vec<String> {
        let root = tempfile::tempdir().unwrap();
        let write = |path: &str, text: &str| e2e::write_file(root.path(), path, text);
        write("sys/devices/system/cpu/online", "0-3");
        write("proc/10/cmdline", "ovs-vswitchd\0");
        for (id, (name, cpus)) in (10..).zip(threads) {
            write(&format!("proc/10/task/{id}/stat"), "");
            write(&format!("proc/{id}/stat"), &format!("{id} ({name}) S{}", " 0".repeat(50)));
            write(&format!("proc/{id}/status"), &format!("Cpus_allowed_list:\t{cpus}\n"));
        }
        let host = LocalHost::new(root.path().into(), Duration::ZERO);
        let all =
            [("isolated_cores", "2-3"), ("ps_blacklist", "^pmd-;^ovs")].map(|(key, value)| {
                let section = "scheduler".into();
                HostSetting { section, key: key.into(), value: value.into(), ..Default::default() }
            });
        let mut survey = Survey::new(&host, &all, Default::default());
        survey.has_swept = has_swept;
        let name_of = |(target, cpus): (String, String)| {
            assert_eq!(cpus, "0-1");
            let id: usize = target.strip_prefix("thread:")?.split(' ').next()?.parse().ok()?;
            Some(threads[id - 10].0.to_owned())
        };
        targets(&survey.at(&all[0])).unwrap().into_iter().filter_map(name_of).collect()
    }

    #[test]
    fn the_lists_go_by_each_threads_own_name() {
        let threads = [("ovs-vswitchd", "0-3"), ("pmd-c03/id:9", "3"), ("handler", "0-3")];
        assert_eq!(moved(&threads, false), ["handler"]);
    }

    #[test]
    fn only_the_first_sweep_takes_a_thread_that_is_pinned_to_isolated_cpus() {
        let threads = [("main", "0-3"), ("cyclictest", "2")];
        assert_eq!(moved(&threads, false), ["main", "cyclictest"]);
        assert_eq!(moved(&threads, true), ["main"]);
    }
}
