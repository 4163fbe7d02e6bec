//! The same steps for nodesmith and for the peer, on the same fleet.

use std::path::Path;
use std::time::{Duration, Instant};

use e2e::objects::{map, rules};
use e2e::{Cluster, Process, RUNTIME, path_of};
use serde_json::{Value, json};

use crate::fleet;
use crate::measure::{
    mebibytes, next_feature_change, peak_without_code, processor_seconds, send_all, until_labelled,
    wait_until_idle,
};

pub const NO_LIMIT: Duration = Duration::from_secs(3600);
const REPAIR_LIMIT: Duration = Duration::from_secs(15);
const SINGLE_CHANGES: usize = 21;
/// One round's time varies by half, so the median of several is taken.
const NEW_RULES: [&str; 3] = ["first", "second", "third"];

pub const ROWS: [&str; 11] = [
    "peak resident memory, MiB",
    "start until every node is labelled, s",
    "processor time for that, s",
    "a new rule until every node has its label, s",
    "processor time for that, s",
    "requests to Nodes for that, a node",
    "requests to Nodes for a rule that matches nothing, a node",
    "one NodeFeature change until its label, median, s",
    "the same, with the time that the API server takes to store it, s",
    "a hand-edited label until it is repaired, s",
    "peak resident memory without mapped code, MiB",
];

/// A figure for each of [`ROWS`]. A repair that does not come has none.
pub fn run(
    cluster: &Cluster,
    size: usize,
    contender: &str,
    start: impl FnOnce() -> Process,
) -> [Option<f64>; 11] {
    let mut process = None;
    let start_time =
        until_labelled(cluster, fleet::RULED_LABEL, size, NO_LIMIT, || process = Some(start()));
    let process = process.unwrap();
    wait_until_idle(&process);
    let start_work = processor_seconds(&process);

    let requests_a_node = |mark| {
        cluster
            .requests_since(mark)
            .iter()
            .filter(|request| request.resource == "nodes" && !request.name.is_empty())
            .count() as f64
            / size as f64
    };
    let add_rule = |name: &str, terms: Value| {
        cluster.apply(&rules(name, json!([{"name": name, "labels": {format!("bench.example/{name}"): "1"}, "matchFeatures": terms}])));
    };
    let rounds = NEW_RULES.map(|name| {
        let (mark, before) = (cluster.audit_mark(), processor_seconds(&process));
        let label = format!("bench.example/{name}");
        let time =
            until_labelled(cluster, &label, size, NO_LIMIT, || add_rule(name, fleet::terms(0)));
        wait_until_idle(&process);
        [time.unwrap(), processor_seconds(&process) - before, requests_a_node(mark)]
    });
    let [rule_time, rule_work, rule_requests] =
        [0, 1, 2].map(|at| median(rounds.map(|round| round[at])));

    let mark = cluster.audit_mark();
    add_rule("idle", json!([{"feature": "usb.device"}]));
    wait_until_idle(&process);
    let idle_requests = requests_a_node(mark);

    let change = |index| {
        let name = fleet::name(index % size);
        let label = format!("bench.example/changed={contender}-{index}");
        let patch = json!({"spec": {"labels": map(&label)}});
        let (stored, mut storing) = (next_feature_change(cluster, &name), Duration::ZERO);
        let send = || {
            let sent = Instant::now();
            cluster.patch("NodeFeature", &format!("default/{name}"), patch);
            storing = RUNTIME.block_on(stored).unwrap() - sent;
        };
        let time = until_labelled(cluster, &label, 1, NO_LIMIT, send).unwrap();
        // An uneven pause, so as not to fall into step with a peer that works once a second.
        std::thread::sleep(Duration::from_millis(index as u64 * 619 % 1000));
        [time - storing.as_secs_f64(), time]
    };
    let changes = Vec::from_iter((0..SINGLE_CHANGES).map(change));
    let [since_stored, since_sent] = [0, 1].map(|at| median(changes.iter().map(|one| one[at])));

    let node = fleet::name(size - 1);
    let selector = format!("kubernetes.io/hostname={node},{}=true", fleet::RULED_LABEL);
    let edit = || {
        drop(cluster.patch(
            "Node",
            &node,
            json!({"metadata": {"labels": {fleet::RULED_LABEL: "edited"}}}),
        ))
    };
    let repair_time = until_labelled(cluster, &selector, 1, REPAIR_LIMIT, edit);

    let (memory, data) = (mebibytes(&process, "VmHWM"), peak_without_code(&process));
    drop(process);
    for name in NEW_RULES.into_iter().chain(["idle"]) {
        cluster.delete("NodeFeatureRule", name);
    }
    [
        Some(memory),
        start_time,
        Some(start_work),
        Some(rule_time),
        Some(rule_work),
        Some(rule_requests),
        Some(idle_requests),
        Some(since_stored),
        Some(since_sent),
        repair_time,
        Some(data),
    ]
}

/// Takes the labels off, so that the next contender starts from the same fleet.
pub fn prune(cluster: &Cluster, binary: &Path) {
    let mut prune = cluster.operator(binary).args(["-prune"]).spawn();
    wait_until_idle(&prune);
    assert!(prune.wait_for_exit().success());
}

/// The time that a bare client takes to patch one label on every labelled node.
pub fn floor(cluster: &Cluster, size: usize) -> f64 {
    median(NEW_RULES.map(|name| {
        let label = format!("bench.example/floor-{name}");
        let patch = json!({"metadata": {"labels": {&label: "1"}}});
        let request = |index| ("PATCH", path_of("Node", &fleet::name(index)), patch.clone());
        let send = || send_all(cluster, "floor", 0..size, request);
        until_labelled(cluster, &label, size, NO_LIMIT, send).unwrap()
    }))
}

pub fn median(figures: impl IntoIterator<Item = f64>) -> f64 {
    let mut figures = Vec::from_iter(figures);
    figures.sort_by(f64::total_cmp);
    figures[figures.len() / 2]
}
