//! What a change of hosts costs etcd, the operator and `plan`, in pools that are large or many.

use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use e2e::fixture_host::FixtureHost;
use e2e::objects::{self, condition};
use e2e::{Cluster, RUNTIME, path_of, wait_for};
use futures::stream::BoxStream;
use futures::{StreamExt, future};
use kube::api::{Api, ApiResource, DynamicObject, GroupVersionKind, ResourceExt};
use kube::runtime::{WatchStreamExt, watcher};
use serde_json::{Value, json};

use crate::compare::median;
use crate::measure::{IN_FLIGHT, processor_seconds, send_all, until_reaches, wait_until_idle};
use crate::{fleet, start_cluster};

const SWAPPINESS: &str = "proc/sys/vm/swappiness";

/// Prints a line for each figure.
pub fn run(size: usize, binary: &Path) {
    let with_applier = || {
        let cluster = start_cluster(false);
        cluster.install("applier.enabled=true");
        cluster
    };
    stored_for_a_sysctl(&with_applier(), binary);
    let change = objects::machine_config("new", "worker", &["a=1"]);
    let many = many_pools();
    one_nodes_change(&with_applier(), &many, binary);
    plan_offline("100 pools and 500 MachineConfigs", &many, &change, binary);
    let nodes = (0..size).map(|index| objects::ready_node(&fleet::name(index), "role/worker"));
    let large = Vec::from_iter(nodes.chain([objects::pool("worker", &["worker"])]));
    plan_offline(&format!("{size} nodes with a budget of one"), &large, &change, binary);
    sysctl_on_every_node(&with_applier(), size, binary);
}

pub fn sysctl(value: usize) -> Value {
    objects::tuning("t", "worker", &format!("[sysctl]\nvm.swappiness={value}"))
}

fn config_with_file(name: &str, role: &str, bytes: usize) -> Value {
    let mut random = fastrand::Rng::with_seed(bytes as u64);
    let text = String::from_iter((0..bytes).map(|_| random.alphanumeric()));
    let file = json!({"path": format!("/etc/{name}"), "contents": {"source": format!("data:,{name}{text}")}});
    let mut config = objects::machine_config(name, role, &[]);
    config["spec"]["config"] =
        json!({"ignition": {"version": "3.2.0"}, "storage": {"files": [file]}});
    config
}

/// Each version of an object of this kind that is written from now on.
fn versions(cluster: &Cluster, api_version: &str, kind: &str) -> BoxStream<'static, DynamicObject> {
    let (group, version) = api_version.rsplit_once('/').unwrap_or(("", api_version));
    let kind = ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, kind));
    let mut events = watcher(Api::all_with(cluster.0.clone(), &kind), Default::default())
        .default_backoff()
        .boxed();
    RUNTIME.block_on(async {
        while !matches!(events.next().await, Some(Ok(watcher::Event::InitDone))) {}
    });
    events.applied_objects().filter_map(|object| future::ready(object.ok())).boxed()
}

/// etcd stores each version whole, so their sizes add up.
fn stored_for_a_sysctl(cluster: &Cluster, binary: &Path) {
    const NODES: usize = 20;
    let start = |index| {
        let host = FixtureHost::new(cluster, fleet::name(index).leak(), "role/worker").with_grub();
        host.write(SWAPPINESS, "60\n");
        host.with_binary(binary).running()
    };
    let mut hosts = Vec::from_iter((0..NODES).map(start));
    let mut pool = objects::pool("worker", &["worker"]);
    pool["spec"]["maxUnavailable"] = NODES.into();
    [pool, config_with_file("large", "worker", 760 * 1024)]
        .iter()
        .for_each(|one| drop(cluster.apply(one)));
    let operator = cluster.operator(binary).args(["--settle-time=0s"]).start();
    let is_updated =
        || condition(&cluster.get("MachineConfigPool", "worker"), "Updated")["status"] == "True";
    let reboot = || {
        hosts.iter_mut().filter(|host| host.has_asked_for_reboot()).for_each(FixtureHost::boot);
        hosts.iter().all(|host| host.boot_id() > 1) && is_updated()
    };
    wait_for(reboot, true);
    wait_until_idle(&operator);

    let ours =
        ["NodeState", "HostReport", "NodeTuning", "PoolRollout", "PoolRevision", "RevisionSource"];
    let others = [
        ("v1", "Node"),
        ("v1", "Event"),
        ("machineconfiguration.openshift.io/v1", "MachineConfigPool"),
    ];
    let bytes = Arc::new(AtomicUsize::new(0));
    let count = |(api_version, kind)| {
        let bytes = bytes.clone();
        RUNTIME.spawn(versions(cluster, api_version, kind).for_each(move |object| {
            future::ready(_ = bytes.fetch_add(json!(object).to_string().len(), Ordering::Relaxed))
        }))
    };
    let counters = Vec::from_iter(
        ours.map(|kind| ("nodesmith.io/v1alpha1", kind)).into_iter().chain(others).map(count),
    );
    cluster.apply(&sysctl(1));
    wait_for(|| hosts.iter().all(|host| host.read(SWAPPINESS) == "1\n"), true);
    wait_until_idle(&operator);
    counters.iter().for_each(|counter| counter.abort());
    println!(
        "One sysctl, in a pool with 760 KiB of files, stores {:.1} kB a node.",
        bytes.load(Ordering::Relaxed) as f64 / 1000.0 / NODES as f64
    );
}

/// Each pool has one node. Two MachineConfigs in five are for `worker`, which every pool takes too.
fn many_pools() -> Vec<Value> {
    let role = |number: usize| format!("p{}", number % 100);
    let pools = (0..100).map(|number| objects::pool(&role(number), &["worker", &role(number)]));
    let nodes = (0..100)
        .map(|number| objects::ready_node(&fleet::name(number), &format!("role/{}", role(number))));
    let config = |number| {
        let role = if number < 200 { "worker".into() } else { role(number) };
        config_with_file(&format!("m{number}"), &role, 2000)
    };
    pools.chain(nodes).chain((0..500).map(config)).collect()
}

fn one_nodes_change(cluster: &Cluster, objects: &[Value], binary: &Path) {
    objects.iter().for_each(|object| drop(cluster.apply(object)));
    let operator = cluster.operator(binary).args(["--settle-time=0s"]).spawn();
    until_reaches("more NodeStates", 100.0, Duration::from_secs(5), || {
        let states = cluster.run("kubectl", &["get", "nodestates", "--no-headers"]).unwrap();
        states.lines().count() as f64
    });
    // Nodes without an applier are given up on after some seconds.
    std::thread::sleep(Duration::from_secs(25));
    let cordon = |number: usize| {
        wait_until_idle(&operator);
        let before = processor_seconds(&operator);
        cluster.patch("Node", &fleet::name(number), json!({"spec": {"unschedulable": true}}));
        wait_until_idle(&operator);
        processor_seconds(&operator) - before
    };
    println!(
        "With 100 pools and 500 MachineConfigs, one node's change takes the operator {:.2} s.",
        median((0..3).map(cordon))
    );
}

fn plan_offline(title: &str, dump: &[Value], change: &Value, binary: &Path) {
    let stored = |object: &Value| {
        let mut object = object.clone();
        object["metadata"]["uid"] = "1".into();
        object.to_string()
    };
    let file = tempfile::NamedTempFile::with_suffix(".json").unwrap();
    std::fs::write(&file, String::from_iter(dump.iter().map(stored).chain([change.to_string()])))
        .unwrap();
    let started = Instant::now();
    let output = Command::new(binary)
        .args(["plan", "--offline", "-o", "json", "-f"])
        .arg(file.path())
        .output()
        .unwrap();
    let seconds = started.elapsed().as_secs_f64();
    let plan: Value = serde_json::from_slice(&output.stdout).unwrap();
    println!(
        "`plan --offline` on {title} takes {seconds:.2} s, and names {} reboots.",
        plan["reboots"].as_array().unwrap().len()
    );
}

fn status_path(name: &str) -> String {
    path_of("NodeState", name) + "/status"
}

/// Answers in place of the appliers, with one write each, and counts the answers.
pub fn answer_sysctls(cluster: &Cluster) -> (tokio::task::JoinHandle<()>, Arc<AtomicUsize>) {
    let (api, answers) = (e2e::Api::clone(cluster), Arc::new(AtomicUsize::new(0)));
    let counted = answers.clone();
    let answer = move |state: DynamicObject| {
        let (api, counted) = (api.clone(), counted.clone());
        async move {
            let revision = &state.data["spec"]["runtime"]["revision"];
            if *revision != state.data["status"]["runtime"]["revision"] {
                let status =
                    json!({"status": {"runtime": {"revision": revision, "state": "Applied"}}});
                api.send("PATCH", &status_path(&state.name_any()), &status).await.unwrap();
                counted.fetch_add(1, Ordering::Relaxed);
            }
        }
    };
    let appliers = RUNTIME.spawn(
        versions(cluster, "nodesmith.io/v1alpha1", "NodeState")
            .for_each_concurrent(IN_FLIGHT, answer),
    );
    (appliers, answers)
}

fn sysctl_on_every_node(cluster: &Cluster, size: usize, binary: &Path) {
    send_all(cluster, "Nodes", 0..size, |index| ("POST", path_of("Node", ""), fleet::node(index)));
    let (appliers, answers) = answer_sysctls(cluster);
    let operator = cluster.operator(binary).args(["--settle-time=0s"]).start();
    let roll_out = |value| {
        answers.store(0, Ordering::Relaxed);
        let started = Instant::now();
        cluster.apply(&sysctl(value));
        until_reaches("more answers", size as f64, Duration::from_millis(100), || {
            answers.load(Ordering::Relaxed) as f64
        });
        let seconds = started.elapsed().as_secs_f64();
        wait_until_idle(&operator);
        seconds
    };
    // The first also makes the NodeStates.
    let [_, seconds] = [1, 2].map(roll_out);
    appliers.abort();
    drop(operator);

    let started = Instant::now();
    let note = json!({"metadata": {"annotations": {"example.com/note": "1"}}});
    send_all(cluster, "NodeStates", 0..size, |index| {
        ("PATCH", path_of("NodeState", &fleet::name(index)), note.clone())
    });
    let status = json!({"status": {"runtime": {"message": "1"}}});
    send_all(cluster, "statuses", 0..size, |index| {
        ("PATCH", status_path(&fleet::name(index)), status.clone())
    });
    let bare = started.elapsed().as_secs_f64();
    println!(
        "One sysctl on {size} nodes takes {seconds:.1} s. A bare client takes {bare:.1} s for two writes a node."
    );
}
