//! `[sysctl]`: kernel parameters, by their dotted names.

use std::collections::HashMap;

use super::{Look, Targets, scheduler, value};
use crate::applier::error::Result;
use crate::applier::host::Host;
use crate::applier::units;

/// The ends of the names of limits. A host that has a higher one needs it.
const LIMITS: [&str; 10] = [
    "_max",
    "tcp_rmem",
    "tcp_wmem",
    "min_free_kbytes",
    "max_map_count",
    "max_user_instances",
    "max_user_watches",
    "gc_thresh1",
    "gc_thresh2",
    "gc_thresh3",
];

pub fn targets(look: &Look) -> Result<Targets> {
    let path = path(look.key);
    if needs_stalld(look) && units::is_missing(look.host, "stalld") {
        look.warn("real-time threads stay throttled, since one that spins could hang the node; install stalld".into());
        return Ok(Targets::new());
    }
    match path.strip_prefix("/proc/sys/kernel/").filter(|key| scheduler::is_tunable(key)) {
        Some(key) => scheduler::tunable(look, key),
        None if LIMITS.iter().any(|end| path.ends_with(end)) => look.limit("/proc/sys", &path),
        None => look.files("/proc/sys", &path),
    }
}

/// Whether a stock profile ends the throttling of real-time threads, and counts on stalld in its place.
fn needs_stalld(look: &Look) -> bool {
    look.setting.stock
        && (look.key, look.value) == ("kernel.sched_rt_runtime_us", "-1")
        && look.survey.all.iter().any(|one| one.key == "service.stalld")
}

/// As in sysctl(8): in a dotted name, a slash stands for a dot, as in `net.ipv4.conf.eth0/100`.
pub fn path(key: &str) -> String {
    let is_dotted = key.find(['.', '/']).is_some_and(|at| key[at..].starts_with('.'));
    let swap = |c| match c {
        '.' if is_dotted => '/',
        '/' if is_dotted => '.',
        other => other,
    };
    format!("/proc/sys/{}", key.chars().map(swap).collect::<String>())
}

/// The keys and values of a file in `sysctl.d`.
pub fn assignments(text: &str) -> impl Iterator<Item = (&str, &str)> {
    let pairs = text
        .lines()
        .filter_map(|line| line.split_once('='))
        .map(|(key, value)| (key.trim(), value.trim()));
    pairs.filter(|(key, _)| !key.starts_with(['#', ';']))
}

/// By path, the administrator's file that sets it. As in TuneD, the distribution's files do not count.
pub fn set_by_host(host: &dyn Host) -> HashMap<String, String> {
    let in_folder =
        |folder| host.list(folder).into_iter().map(move |name| format!("{folder}/{name}"));
    let files = in_folder("/run/sysctl.d")
        .chain(in_folder("/etc/sysctl.d"))
        .chain(["/etc/sysctl.conf".into()]);
    let mut all = HashMap::new();
    for file in files.filter(|file| file.ends_with(".conf")) {
        let text = host.read(&file).unwrap_or_default();
        for path in assignments(&text).map(|(key, _)| path(key.trim_start_matches('-'))) {
            all.extend(
                value::partner(&path).into_iter().chain([path]).map(|path| (path, file.clone())),
            );
        }
    }
    all
}
