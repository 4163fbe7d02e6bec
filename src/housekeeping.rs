//! Keeps this program off the CPUs that the kernel's command line isolates. A pod without CPUs of its own
//! may run on all of them, and the scheduler prefers the idle ones.

use std::time::Duration;

use rustix::thread::{CpuSet, Pid, sched_getaffinity, sched_setaffinity};

use crate::syntax::cmdline;
use crate::syntax::reservations::{Reservations, USUAL_PAGE_SIZE, Value};

/// The kubelet resets a container's CPUs whenever a pod takes or frees some.
const AGAIN_AFTER: Duration = Duration::from_secs(10);

/// It ends at once on a host that isolates nothing.
pub async fn stay_off_isolated_cpus() {
    let line = std::fs::read_to_string("/proc/cmdline").unwrap_or_default();
    let mut isolated = Vec::new();
    for reservation in Reservations::of(&cmdline::split(&line), USUAL_PAGE_SIZE).kept {
        if let Value::Isolated { cpus, .. } = reservation.value {
            isolated.extend(
                cpus.0.into_iter().map(|cpu| cpu as usize).filter(|cpu| *cpu < CpuSet::MAX_CPU),
            );
        }
    }
    while !isolated.is_empty() {
        let threads = std::fs::read_dir("/proc/self/task").into_iter().flatten().flatten();
        for thread in
            threads.filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?))
        {
            let Ok(mut cpus) = sched_getaffinity(Some(thread)) else { continue };
            isolated.iter().for_each(|cpu| cpus.unset(*cpu));
            // The kernel refuses an empty set, so a pod that has only isolated CPUs keeps them.
            _ = sched_setaffinity(Some(thread), &cpus);
        }
        tokio::time::sleep(AGAIN_AFTER).await;
    }
}
