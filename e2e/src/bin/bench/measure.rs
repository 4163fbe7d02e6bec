//! Clocks, meters and progress bars.

use std::collections::HashSet;
use std::fmt::Debug;
use std::ops::Range;
use std::time::{Duration, Instant};

use e2e::{Cluster, Process, RUNTIME, wait_until};
use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt, stream};
use indicatif::{ProgressBar, ProgressStyle};
use k8s_openapi::api::core::v1::Node;
use k8s_openapi::serde::de::DeserializeOwned;
use kube::api::{
    Api, ApiResource, DynamicObject, GroupVersionKind, PartialObjectMeta, Resource, ResourceExt,
};
use kube::runtime::{WatchStreamExt, watcher};
use serde_json::Value;
use tokio::task::JoinHandle;

/// Enough to keep the API server busy.
pub const IN_FLIGHT: usize = 20;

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
    let mut nodes = coming_changes(api, watcher::Config::default().labels(selector));
    let bar = if count > 1 {
        bar(selector.rsplit('/').next().unwrap(), count)
    } else {
        ProgressBar::hidden()
    };
    let all_seen = RUNTIME.spawn(async move {
        let mut seen = HashSet::new();
        let watch = async {
            while seen.len() < count {
                seen.extend(nodes.next().await);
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

/// Waits however long it takes, as long as `count` advances. Each look comes after a `pause`, since
/// answering is work for what is being measured.
pub fn until_reaches(what: &str, goal: f64, pause: Duration, count: impl Fn() -> f64) {
    let mut seen = 0.0;
    while seen < goal {
        std::thread::sleep(pause);
        seen = wait_until(what, &count, |now| *now > seen);
    }
}

/// The moment at which a watch first shows a change to a NodeFeature in `default`.
pub fn next_feature_change(cluster: &Cluster, name: &str) -> JoinHandle<Instant> {
    let kind = GroupVersionKind::gvk("nfd.k8s-sigs.io", "v1alpha1", "NodeFeature");
    let api = Api::<PartialObjectMeta<DynamicObject>>::namespaced_with(
        cluster.0.clone(),
        "default",
        &ApiResource::from_gvk(&kind),
    );
    let only = watcher::Config::default().fields(&format!("metadata.name={name}"));
    RUNTIME.spawn(coming_changes(api, only).into_future().map(|_| Instant::now()))
}

/// The names of the objects that change from now on.
pub fn coming_changes<K>(api: Api<K>, config: watcher::Config) -> BoxStream<'static, String>
where
    K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
{
    let mut events = watcher(api, config).default_backoff().boxed();
    RUNTIME.block_on(async {
        while !matches!(events.next().await, Some(Ok(watcher::Event::InitDone))) {}
    });
    events.applied_objects().filter_map(async |object| Some(object.ok()?.name_any())).boxed()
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

/// The peak without mapped files, which are the program's code. The kernel keeps no peak for those,
/// but they only grow while memory is plentiful.
pub fn peak_without_code(process: &Process) -> f64 {
    mebibytes(process, "VmHWM") - mebibytes(process, "RssFile")
}

/// Makes `VmHWM` count from now.
pub fn forget_peak(process: &Process) {
    std::fs::write(format!("/proc/{}/clear_refs", process.id()), "5").unwrap();
}

/// Waits until the process has all but stopped working.
pub fn wait_until_idle(process: &Process) {
    wait_until_below(process, 0.045);
}

/// The same for an API server, which always has some work of its own.
pub fn wait_until_quiet(process: &Process) {
    wait_until_below(process, 0.3);
}

fn wait_until_below(process: &Process, seconds_in_three: f64) {
    loop {
        let before = processor_seconds(process);
        std::thread::sleep(Duration::from_secs(3));
        if processor_seconds(process) - before < seconds_in_three {
            return;
        }
    }
}

/// Of all reconcilers, since the operator's start.
pub fn passes(operator: &e2e::Program) -> f64 {
    let metrics = operator.metrics();
    let counts = metrics
        .lines()
        .filter(|line| line.starts_with("nodesmith_reconcile_duration_seconds_count"));
    counts.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
}
