//! What tests of several fixture hosts and their pods share.

use k8s_openapi::jiff::Timestamp;

use crate::fixture_host::FixtureHost;
use crate::support::*;

/// The API server tracks no field managers on a Node that was created without any label.
pub const LINUX: &str = "kubernetes.io/os=linux";

pub const SWAPPINESS: &str = "proc/sys/vm/swappiness";

pub const OTHER_NODE: &str = "zz-windows";

/// A cluster's only node is not drained. This one keeps a test's host from being that, and is in no pool.
pub fn add_other_node(cluster: &Cluster) {
    cluster.apply(&node(OTHER_NODE, "kubernetes.io/os=windows"));
}

/// A running host with GRUB and one sysctl. It is in the pool `worker`, the default one or ours.
pub fn grub_host<'a>(cluster: &'a Cluster, name: &'static str) -> FixtureHost<'a> {
    add_other_node(cluster);
    let host = FixtureHost::new(cluster, name, "role/worker").with_grub();
    host.write(SWAPPINESS, "60\n");
    host.running()
}

/// A NodeTuning that gives the pool `worker` these kernel arguments.
pub fn boot_tuning(name: &str, arguments: &str) -> Value {
    tuning(name, "worker", &format!("[bootloader]\ncmdline={arguments}"))
}

/// Waits for a condition of the pool `worker`, and gives its message.
#[track_caller]
pub fn wait_for_pool(cluster: &Cluster, expected: &str) -> String {
    wait_for_condition(cluster, "MachineConfigPool", "worker", expected)
}

/// Boots each host that asks for it, until `is_done`.
#[track_caller]
pub fn reboot_until(hosts: &mut [FixtureHost], is_done: impl Fn(&[FixtureHost]) -> bool) {
    let round = || {
        hosts.iter_mut().filter(|host| host.has_asked_for_reboot()).for_each(FixtureHost::boot);
        (is_done(hosts), Vec::from_iter(hosts.iter().map(|host| host.read("proc/cmdline"))))
    };
    wait_until("the end of the reboots", round, |(is_done, _)| *is_done);
}

/// A Ready pod `vendor/<name>`, with a disruption budget of that name that forbids its eviction.
pub fn add_guarded_pod(cluster: &Cluster, name: &str, node: &str) {
    let (labels, path) = (map(&format!("app={name}")), format!("vendor/{name}"));
    let mut pod = pod(&path, node);
    pod["metadata"]["labels"] = labels.clone();
    let budget = json!({"minAvailable": 1, "selector": {"matchLabels": labels}});
    cluster.apply(&object("policy/v1", "PodDisruptionBudget", &path, budget));
    allow_evictions(cluster, name, 0);
    cluster.apply(&pod);
    let ready = json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]});
    cluster.patch_status("Pod", &path, ready);
}

pub fn allow_evictions(cluster: &Cluster, budget: &str, count: u32) {
    let status = json!({"observedGeneration": 1, "disruptionsAllowed": count, "currentHealthy": 1 + count, "desiredHealthy": 1, "expectedPods": 2});
    cluster.patch_status("PodDisruptionBudget", &format!("vendor/{budget}"), status);
}

pub fn is_evicted(cluster: &Cluster, name: &str) -> bool {
    cluster.get("Pod", &format!("vendor/{name}"))["metadata"]["deletionTimestamp"].is_string()
}

/// Waits for the pod's eviction, and then ends the pod as its kubelet would.
#[track_caller]
pub fn end_once_evicted(cluster: &Cluster, name: &str) {
    wait_until(&format!("the eviction of {name}"), || is_evicted(cluster, name), |is| *is);
    cluster.delete("Pod", &format!("vendor/{name}"));
}

/// The digest that revisions and the journal use.
pub fn digest(text: &str) -> String {
    let hash = ring::digest::digest(&ring::digest::SHA256, text.as_bytes());
    data_encoding::HEXLOWER.encode(&hash.as_ref()[..8])
}

pub fn set_paused(cluster: &Cluster, is_paused: bool) {
    cluster.patch("MachineConfigPool", "worker", json!({"spec": {"paused": is_paused}}));
}

/// Spoils the revision of the host's answer, and gives the state with which its applier repairs it.
#[track_caller]
pub fn fresh_answer(cluster: &Cluster, host: &FixtureHost, section: &str) -> String {
    cluster.patch_status("NodeState", host.name, json!({section: {"revision": "spoilt"}}));
    let answer = || cluster.get("NodeState", host.name)["status"][section].take();
    let answer = wait_until("a fresh answer", answer, |answer| {
        answer["revision"] != "spoilt" && (section != "runtime" || answer["state"] != "Applying")
    });
    answer["state"].as_str().unwrap().into()
}

/// Waits until each host's applier has reported on the present boot.
#[track_caller]
pub fn wait_for_reports(cluster: &Cluster, hosts: &[FixtureHost]) {
    for host in hosts {
        let boot = || cluster.get("HostReport", host.name)["spec"]["bootID"].take();
        wait_for(boot, host.boot_id().to_string());
    }
}

/// Waits until the API server's timestamps, which are whole seconds, are this far past `start`.
pub fn wait_for_clock(start: Timestamp, seconds: i64) {
    wait_until("the clock", Timestamp::now, |now| now.as_second() >= start.as_second() + seconds);
}

/// The RolloutPolicy of the pool `worker`.
pub fn policy(spec: Value) -> Value {
    object("nodesmith.io/v1alpha1", "RolloutPolicy", "worker", spec)
}

/// Applies it, and waits until the operator has taken it up.
#[track_caller]
pub fn set_policy(cluster: &Cluster, spec: Value) {
    cluster.apply(&policy(spec));
    let found = || cluster.get("RolloutPolicy", "worker");
    wait_until("the policy", found, |found| {
        condition(found, "Valid")["status"] == "True" && found["status"]["pools"].is_array()
    });
}

/// A daily window of two hours that opens in `hours`, and the time at which it next does.
pub fn window_in(hours: i64) -> (Value, String) {
    let start =
        Timestamp::from_second((Timestamp::now().as_second() / 60 + hours * 60) * 60).unwrap();
    // Kathmandu has no daylight saving.
    let local = |minutes: i64| {
        (start + k8s_openapi::jiff::SignedDuration::from_mins(345 + minutes))
            .strftime("%H:%M")
            .to_string()
    };
    (
        json!([{"start": local(0), "end": local(120), "timeZone": "Asia/Kathmandu"}]),
        start.to_string(),
    )
}

/// Returns once the operator has had the chance to start on the host, and has not.
#[track_caller]
pub fn assert_left_alone(cluster: &Cluster, host: &FixtureHost) {
    settle_tuning(cluster);
    settle_rollout(cluster);
    assert_eq!((host.is_cordoned(), host.has_asked_for_reboot()), (false, false), "{}", host.name);
}

/// A MachineConfig for workers with these arguments and parts of an Ignition config.
pub fn with_ignition(name: &str, arguments: &[&str], mut ignition: Value) -> Value {
    let mut config = machine_config(name, "worker", arguments);
    ignition["ignition"] = json!({"version": "3.2.0"});
    config["spec"]["config"] = ignition;
    config
}

/// A MachineConfig for workers with these arguments and one file.
pub fn with_file(name: &str, arguments: &[&str], path: &str, text: &str) -> Value {
    let file = json!({"path": path, "contents": {"source": format!("data:,{text}")}});
    with_ignition(name, arguments, json!({"storage": {"files": [file]}}))
}
