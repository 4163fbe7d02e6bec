//! Clocks, meters and progress bars.

use std::collections::HashSet;
use std::ops::Range;
use std::time::{Duration, Instant};

use e2e::{Cluster, Process, RUNTIME};
use futures::{StreamExt, stream};
use indicatif::{ProgressBar, ProgressStyle};
use k8s_openapi::api::core::v1::Node;
use kube::api::{Api, PartialObjectMeta, ResourceExt};
use kube::runtime::{WatchStreamExt, watcher};
use serde_json::Value;

/// Enough to keep the API server busy.
const IN_FLIGHT: usize = 20;

fn bar(title: &str, length: usize) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg:32} {wide_bar} {pos}/{len} {elapsed}").unwrap();
    ProgressBar::new(length as u64).with_style(style).with_message(title.to_owned())
}

/// Sends the method, path and body that `request` gives for each index.
pub fn send_all(
    cluster: &Cluster,
    title: &str,
    indexes: Range<usize>,
    request: impl Fn(usize) -> (&'static str, String, Value),
) {
    let bar = bar(title, indexes.len());
    RUNTIME.block_on(stream::iter(indexes).for_each_concurrent(IN_FLIGHT, async |index| {
        let (method, path, body) = request(index);
        cluster.send(method, &path, &body).await.unwrap();
        bar.inc(1);
    }));
}

/// Seconds from the start of `action` until `count` nodes have changed to fit `selector`, or `None`
/// if that takes longer than `limit`.
pub fn until_labelled(
    cluster: &Cluster,
    selector: &str,
    count: usize,
    limit: Duration,
    action: impl FnOnce(),
) -> Option<f64> {
    let api = Api::<PartialObjectMeta<Node>>::all(cluster.0.clone());
    let mut events =
        watcher(api, watcher::Config::default().labels(selector)).default_backoff().boxed();
    RUNTIME.block_on(async {
        while !matches!(events.next().await, Some(Ok(watcher::Event::InitDone))) {}
    });
    let bar = if count > 1 {
        bar(selector.rsplit('/').next().unwrap(), count)
    } else {
        ProgressBar::hidden()
    };
    let all_seen = RUNTIME.spawn(async move {
        let (mut nodes, mut seen) = (events.applied_objects(), HashSet::new());
        let watch = async {
            while seen.len() < count {
                seen.extend(nodes.next().await.and_then(Result::ok).map(|node| node.name_any()));
                bar.set_position(seen.len() as u64);
            }
            Instant::now()
        };
        tokio::time::timeout(limit, watch).await.ok()
    });
    let started = Instant::now();
    action();
    RUNTIME.block_on(all_seen).unwrap().map(|done| (done - started).as_secs_f64())
}

/// User and system time.
pub fn processor_seconds(process: &Process) -> f64 {
    const TICKS_PER_SECOND: f64 = 100.0;
    let stat = std::fs::read_to_string(format!("/proc/{}/stat", process.id())).unwrap();
    let times = stat.rsplit_once(") ").unwrap().1.split(' ').skip(11).take(2);
    times.map(|ticks| ticks.parse::<f64>().unwrap()).sum::<f64>() / TICKS_PER_SECOND
}

/// `VmRSS` is the resident memory now, and `VmHWM` its peak.
pub fn mebibytes(process: &Process, field: &str) -> f64 {
    let status = std::fs::read_to_string(format!("/proc/{}/status", process.id())).unwrap();
    let line = status.lines().find(|line| line.starts_with(field)).unwrap();
    line.split_whitespace().nth(1).unwrap().parse::<f64>().unwrap() / 1024.0
}

/// Makes `VmHWM` count from now.
pub fn forget_peak(process: &Process) {
    std::fs::write(format!("/proc/{}/clear_refs", process.id()), "5").unwrap();
}

/// Waits until the process has all but stopped working.
pub fn wait_until_idle(process: &Process) {
    loop {
        let before = processor_seconds(process);
        std::thread::sleep(Duration::from_secs(3));
        if processor_seconds(process) - before < 0.045 {
            return;
        }
    }
}
