//! Upgrades: the present programs finish what a release began.
//!
//! `e2e/released` has a folder of recordings for each release, which are never edited.
//! `docs/architecture.md` says how to add one.

use std::path::PathBuf;

use crate::fixture_host::FixtureHost;
use crate::hosts::*;
use crate::kubeadm::{self, KUBELET};
use crate::rollout::pool::{stage, steer};
use crate::support::*;
use crate::upgrade::recording::{self, Recording};

const ARGUMENTS: &str = "[bootloader]\ncmdline=a=1 b";
const PINNED: &str = "[bootloader]\ncmdline=nosmt isolcpus=${f:cpulist_invert:0,1}\n\
    [sysctl]\nvm.swappiness=1";
const PINNED_LINE: &str = "quiet nosmt isolcpus=2,3,4,5,6,7";
/// While a kubelet runs as this process, it has not been restarted.
const OLD_KUBELET: &str = "proc/7/cmdline";

pub fn trials() -> Vec<Trial> {
    let mut all = Vec::new();
    for folder in std::fs::read_dir(e2e::repository("e2e/released")).unwrap() {
        let release = folder.unwrap().file_name().into_string().unwrap();
        macro_rules! of_release {
            ($($test:ident),+) => {$(
                let (name, of) = (format!("upgrade::released::{release}::{}", stringify!($test)), release.clone());
                all.push(crate::with_applier(&name, move |cluster| $test(cluster, &of)));
            )+};
        }
        of_release!(
            a_drain_goes_on,
            a_host_that_is_down_is_waited_for,
            a_host_that_has_booted_is_not_rebooted_again,
            a_control_plane_change_on_trial_is_finished,
            a_kubelet_change_on_trial_is_finished,
            a_pinned_pool_stays_as_it_is_and_can_be_undone
        );
    }
    all.extend(trials![with_applier: a_canary_goes_on_soaking_and_can_be_undone, a_reverted_change_stays_out, files_and_a_kubelet_change_are_finished]);
    let mixed = trials![with_applier: a_released_applier_changes_nothing_and_says_so];
    all.extend(needing("RELEASED", mixed));
    let record = trials![with_applier: record_a_reboot, record_a_latency_change, record_a_pinned_pool, record_a_canary_and_a_revert, record_files_and_a_kubelet];
    all.extend(needing("RECORD", record));
    all
}

fn reboot_hosts(cluster: &Cluster) -> [FixtureHost<'_>; 3] {
    ["w1", "w2", "w3"].map(|name| FixtureHost::new(cluster, name, LINUX).with_grub())
}

fn latency_hosts(cluster: &Cluster) -> [FixtureHost<'_>; 4] {
    let [cp1, cp2] = ["cp1", "cp2"].map(|name| kubeadm::control_plane(cluster, name));
    let [w1, w2] = ["w1", "w2"].map(|name| kubeadm::worker(cluster, name));
    [cp1, cp2, w1, w2]
}

fn pinned_hosts(cluster: &Cluster) -> [FixtureHost<'_>; 2] {
    ["w1", "w2"].map(|name| FixtureHost::new(cluster, name, LINUX).with_grub())
}

fn slow_profile() -> Value {
    node_config(json!({"workerLatencyProfile": "LowUpdateSlowReaction"}))
}

/// Gives each node CPU facts, a label from its agent and a label from a rule.
fn publish_features(cluster: &Cluster, hosts: &[FixtureHost], online: &str) {
    let terms = json!([{"feature": "nodesmith.cpu"}]);
    cluster.apply(&rules(
        "r",
        json!([{"name": "r", "labels": map("ruled=1"), "matchFeatures": terms}]),
    ));
    for FixtureHost { name, .. } in hosts {
        let mut spec = attributes(&[("nodesmith.cpu", &format!("online={online} present=0-7"))]);
        spec["labels"] = map("seen=1");
        cluster.apply(&node_feature(&format!("default/{name}"), name, spec));
    }
    evaluate_every_node(cluster);
}

/// `settle_labels` would add a Node, which would join the pool and leave a NodeState behind.
#[track_caller]
fn evaluate_every_node(cluster: &Cluster) {
    let terms = json!([{"feature": "nodesmith.cpu"}]);
    cluster.apply(&rules("zz-barrier", json!([{"name": "barrier", "matchFeatures": terms}])));
    let matched = || cluster.get("NodeFeatureRule", "zz-barrier")["status"]["matchedNodes"].take();
    wait_for(matched, cluster.names("Node").len());
    cluster.delete("NodeFeatureRule", "zz-barrier");
}

fn record(cluster: &Cluster, hosts: &[FixtureHost], moment: &str) {
    settle_tuning(cluster);
    settle_rollout(cluster);
    recording::save(cluster, hosts, &std::env::var("RECORD").unwrap(), moment);
}

/// At each moment w1 is done, w2 is under way, and w3 waits.
fn record_a_reboot(cluster: &Cluster) {
    let mut hosts = reboot_hosts(cluster);
    let _operator = operator(cluster, "--settle-time=0s");
    publish_features(cluster, &hosts, "0-7");
    add_guarded_pod(cluster, "guarded", "w2");
    cluster.apply(&tuning("t", "worker", ARGUMENTS));
    hosts[0].restart();
    hosts[0].reboot();
    hosts[1].restart();
    wait_for_pool(cluster, "Updating=True/DrainBlocked");
    hosts[2].restart();
    hosts[2].wait_for_answer("boot", "Pending");
    record(cluster, &hosts, "draining");

    allow_evictions(cluster, "guarded", 1);
    end_once_evicted(cluster, "guarded");
    cluster.delete("PodDisruptionBudget", "vendor/guarded");
    hosts[1].shut_down();
    record(cluster, &hosts, "rebooting");
    hosts[1].boot_without_applier();
    record(cluster, &hosts, "booted");
}

fn record_a_latency_change(cluster: &Cluster) {
    let mut hosts = latency_hosts(cluster);
    hosts[2].write(OLD_KUBELET, "/usr/bin/kubelet\0");
    let _operator = operator(cluster, "--settle-time=0s");
    publish_features(cluster, &hosts, "0-7");
    cluster.apply(&slow_profile());
    hosts[0].restart();
    wait_for(|| hosts[0].wait_for_answer("controlPlane", "Applying").contains("come back"), true);
    hosts[1..].iter_mut().for_each(FixtureHost::restart);
    hosts[1].wait_for_answer("controlPlane", "Pending");
    hosts[2..].iter().for_each(|host| drop(host.wait_for_answer("kubelet", "Pending")));
    record(cluster, &hosts, "control-plane-on-trial");

    let kubelet_restarts = || {
        hosts.iter().for_each(kubeadm::run_static_pods);
        hosts[2].calls("systemctl restart kubelet")
    };
    wait_for(kubelet_restarts, 1);
    wait_for(|| hosts[2].wait_for_answer("kubelet", "Applying").contains("come back"), true);
    record(cluster, &hosts, "kubelet-on-trial");
}

fn record_a_pinned_pool(cluster: &Cluster) {
    let mut hosts = pinned_hosts(cluster);
    let _operator = operator(cluster, "--settle-time=0s");
    publish_features(cluster, &hosts, "0-7");
    cluster.apply(&tuning("t", "worker", PINNED));
    for host in &mut hosts {
        host.write(SWAPPINESS, "60\n");
        host.restart();
        host.shut_down();
        host.write(SWAPPINESS, "60\n");
        host.boot();
    }
    publish_features(cluster, &hosts, "0-3");
    wait_for_condition(cluster, "NodeTuning", "t", "Degraded=False/HasWarnings");
    wait_for_pool(cluster, "Updated=True/AsExpected");
    record(cluster, &hosts, "pinned-pool");
}

fn set_health(cluster: &Cluster, node: &str, status: &str) {
    let conditions =
        json!([{"type": "Ready", "status": "True"}, {"type": "Fine", "status": status}]);
    cluster.patch_status("Node", node, json!({"conditions": conditions}));
}

fn careful_policy(soak: &str) -> Value {
    let health = json!({"nodeConditions": [{"type": "Fine"}], "timeout": "3s"});
    json!({"canary": {"soak": soak}, "health": health, "onFailure": "Revert"})
}

/// The pool runs `a=1` and a swappiness of 1. Then w1 tries `a=2` and 2, and fails.
fn record_a_canary_and_a_revert(cluster: &Cluster) {
    let mut hosts = reboot_hosts(cluster);
    let _operator = operator(cluster, "--settle-time=0s");
    publish_features(cluster, &hosts, "0-7");
    let change = |value: u8| {
        let profile = format!("[bootloader]\ncmdline=a={value}\n[sysctl]\nvm.swappiness={value}");
        cluster.apply(&tuning("t", "worker", &profile));
    };
    for host in &mut hosts {
        host.write(SWAPPINESS, "60\n");
        set_health(cluster, host.name, "True");
        host.restart();
    }
    change(1);
    reboot_until(&mut hosts, |hosts| hosts.iter().all(|host| host.boot_id() > 1));
    wait_for_pool(cluster, "Updated=True/AsExpected");
    set_policy(cluster, careful_policy("1h"));

    hosts[1..].iter_mut().for_each(FixtureHost::stop);
    change(2);
    hosts[0].reboot();
    hosts[1..].iter_mut().for_each(FixtureHost::restart);
    for host in &hosts[1..] {
        host.wait_for_answer("boot", "Pending");
    }
    wait_for_pool(cluster, "Updating=True/WaitingForCanaries");
    record(cluster, &hosts, "canary");

    set_health(cluster, "w1", "False");
    hosts[0].shut_down();
    set_health(cluster, "w1", "True");
    hosts[0].boot();
    wait_for_pool(cluster, "Updated=False/RolloutFailed");
    record(cluster, &hosts, "reverted");
}

/// w1 has a file, an argument and a kubelet setting. w2 is going down for them.
fn record_files_and_a_kubelet(cluster: &Cluster) {
    let mut hosts = ["w1", "w2"].map(|name| kubeadm::worker(cluster, name).with_grub());
    let _operator = operator(cluster, "--settle-time=0s");
    publish_features(cluster, &hosts, "0-7");
    for host in &mut hosts {
        host.write("etc/own", "own\n");
        host.restart();
    }
    cluster.apply(&kubelet_config("k", "worker", json!({"maxPods": 250})));
    wait_for_condition(cluster, "KubeletConfig", "k", "Applied=True/AsExpected");

    hosts[1].stop();
    cluster.apply(&with_file("m", &["a=1"], "/etc/own", "secret"));
    hosts[0].reboot();
    hosts[1].restart();
    hosts[1].shut_down();
    record(cluster, &hosts, "files-and-kubelet");
}

/// A recording that has been loaded, and the present operator at work on it.
struct Upgrade<'a> {
    cluster: &'a Cluster,
    recording: Recording,

    _operator: Program,
}

impl<'a> Upgrade<'a> {
    fn start(cluster: &'a Cluster, hosts: &[FixtureHost], release: &str, moment: &str) -> Self {
        if !cluster.get("Node", OTHER_NODE).is_null() {
            cluster.delete("Node", OTHER_NODE);
        }
        let recording = recording::load(cluster, hosts, release, moment);

        let upgrade = Self { cluster, recording, _operator: operator(cluster, "--settle-time=0s") };
        settle_tuning(cluster);
        settle_rollout(cluster);
        upgrade
    }

    /// No MachineConfig's spec was written, and each Node is as recorded, less its disruption.
    #[track_caller]
    fn assert_left_no_trace(&self) {
        let cluster = self.cluster;
        evaluate_every_node(cluster);
        settle_tuning(cluster);
        for config in cluster.list("MachineConfig") {
            assert_eq!(config["metadata"]["generation"], 1, "{config}");
        }
        for recorded in self.recording.objects.iter().filter(|one| one["kind"] == "Node") {
            let Value::Object(metadata) = &recorded["metadata"] else { panic!("{recorded}") };
            let mut annotations = metadata["annotations"].clone();
            annotations
                .as_object_mut()
                .unwrap()
                .retain(|key, _| key.contains("nfd.node.kubernetes.io"));
            let found = || {
                let mut node = cluster.get("Node", metadata["name"].as_str().unwrap());
                let [labels, annotations] =
                    ["labels", "annotations"].map(|field| node["metadata"][field].take());
                (labels, annotations, node["spec"]["unschedulable"] == true)
            };
            wait_for(found, (metadata["labels"].clone(), annotations, false));
        }
    }
}

/// Makes the appliers answer afresh, so that the recorded answers prove nothing.
#[track_caller]
fn assert_applied(cluster: &Cluster, hosts: &[FixtureHost], section: &str) {
    for host in hosts {
        fresh_answer(cluster, host, section);
        host.wait_for_answer(section, "Applied");
    }
}

fn finish_reboots(upgrade: &Upgrade, hosts: &mut [FixtureHost; 3]) {
    reboot_until(hosts, |hosts| hosts.iter().all(|host| host.boot_id() > 1));
    wait_for_pool(upgrade.cluster, "Updated=True/AsExpected");
    assert_applied(upgrade.cluster, hosts, "boot");
    upgrade.assert_left_no_trace();
    for host in hosts {
        let found = (host.read("proc/cmdline"), host.calls("systemctl reboot"));
        assert_eq!(found, ("quiet a=1 b".into(), 1), "{}", host.name);
    }
}

/// w2 has the pool's only share of the budget.
#[track_caller]
fn assert_only_w2_is_cordoned(cluster: &Cluster, hosts: &[FixtureHost; 3]) {
    assert_eq!(fresh_answer(cluster, &hosts[2], "boot"), "Pending");
    settle_rollout(cluster);
    assert_eq!(hosts.each_ref().map(FixtureHost::is_cordoned), [false, true, false]);
}

fn a_drain_goes_on(cluster: &Cluster, release: &str) {
    let mut hosts = reboot_hosts(cluster);
    let upgrade = Upgrade::start(cluster, &hosts, release, "draining");
    hosts.iter_mut().for_each(FixtureHost::restart);
    assert_only_w2_is_cordoned(cluster, &hosts);
    assert_contains(&wait_for_pool(cluster, "Updating=True/DrainBlocked"), &["vendor/guarded"]);
    assert_eq!(hosts[1].calls("systemctl reboot"), 0);
    allow_evictions(cluster, "guarded", 1);
    end_once_evicted(cluster, "guarded");
    finish_reboots(&upgrade, &mut hosts);
}

fn a_host_that_is_down_is_waited_for(cluster: &Cluster, release: &str) {
    let mut hosts = reboot_hosts(cluster);
    let upgrade = Upgrade::start(cluster, &hosts, release, "rebooting");
    [0, 2].into_iter().for_each(|index| hosts[index].restart());
    assert_only_w2_is_cordoned(cluster, &hosts);
    finish_reboots(&upgrade, &mut hosts);
}

fn a_host_that_has_booted_is_not_rebooted_again(cluster: &Cluster, release: &str) {
    let mut hosts = reboot_hosts(cluster);
    let upgrade = Upgrade::start(cluster, &hosts, release, "booted");
    [0, 2].into_iter().for_each(|index| hosts[index].restart());
    assert_only_w2_is_cordoned(cluster, &hosts);
    hosts[1].restart();
    finish_reboots(&upgrade, &mut hosts);
}

/// Plays the static pods until the slow profile is applied, with one restart of each component.
#[track_caller]
fn finish_latency_change(cluster: &Cluster, hosts: &[FixtureHost; 4]) {
    let applied = || {
        hosts.iter().for_each(kubeadm::run_static_pods);
        condition(&cluster.get("NodeConfig", "cluster"), "Applied")
    };
    wait_until("the profile to be applied", applied, |found| found["status"] == "True");
    for host in &hosts[..2] {
        let manifest = host.read(&kubeadm::manifest("kube-controller-manager"));
        assert_contains(&manifest, &["--node-monitor-grace-period=5m0s"]);
        assert_eq!(kubeadm::restarts(host), ["kube-controller-manager", "kube-apiserver"]);
    }
    for host in &hosts[2..] {
        assert_contains(&host.read(KUBELET), &["nodeLeaseDurationSeconds: 240"]);
        assert_eq!(host.calls("systemctl restart kubelet"), 1);
    }
}

/// The journal must still know each host's original values.
#[track_caller]
fn undo_latency_change(cluster: &Cluster, hosts: &[FixtureHost; 4], originals: [[String; 3]; 4]) {
    cluster.delete("NodeConfig", "cluster");
    let left = || {
        hosts.iter().for_each(kubeadm::run_static_pods);
        cluster.names("NodeConfig").len()
    };
    wait_for(left, 0);
    assert_eq!(hosts.each_ref().map(latency_files), originals);
}

fn latency_files(host: &FixtureHost) -> [String; 3] {
    let [manager, server] = ["kube-controller-manager", "kube-apiserver"].map(kubeadm::manifest);
    [&manager, &server, KUBELET].map(|path| host.read(path))
}

fn a_control_plane_change_on_trial_is_finished(cluster: &Cluster, release: &str) {
    let mut hosts = latency_hosts(cluster);
    let originals = hosts.each_ref().map(latency_files);
    let upgrade = Upgrade::start(cluster, &hosts, release, "control-plane-on-trial");
    let recorded = hosts.each_ref().map(latency_files);
    hosts.iter_mut().for_each(FixtureHost::restart);
    assert_eq!(fresh_answer(cluster, &hosts[0], "controlPlane"), "Applying");
    assert_eq!(fresh_answer(cluster, &hosts[1], "controlPlane"), "Pending");
    settle_rollout(cluster);
    assert_eq!(hosts.each_ref().map(latency_files), recorded);

    hosts[2].write(OLD_KUBELET, "");
    finish_latency_change(cluster, &hosts);
    upgrade.assert_left_no_trace();
    undo_latency_change(cluster, &hosts, originals);
}

fn a_kubelet_change_on_trial_is_finished(cluster: &Cluster, release: &str) {
    let mut hosts = latency_hosts(cluster);
    let originals = hosts.each_ref().map(latency_files);
    let upgrade = Upgrade::start(cluster, &hosts, release, "kubelet-on-trial");
    let recorded = hosts.each_ref().map(latency_files);
    hosts.iter_mut().for_each(FixtureHost::restart);
    assert_eq!(fresh_answer(cluster, &hosts[2], "kubelet"), "Applying");
    assert_eq!(fresh_answer(cluster, &hosts[3], "kubelet"), "Pending");
    settle_rollout(cluster);
    assert_eq!(hosts.each_ref().map(latency_files), recorded);

    hosts[2].write(OLD_KUBELET, "");
    finish_latency_change(cluster, &hosts);
    upgrade.assert_left_no_trace();
    undo_latency_change(cluster, &hosts, originals);
}

fn a_pinned_pool_stays_as_it_is_and_can_be_undone(cluster: &Cluster, release: &str) {
    let mut hosts = pinned_hosts(cluster);
    let upgrade = Upgrade::start(cluster, &hosts, release, "pinned-pool");
    hosts.iter_mut().for_each(FixtureHost::restart);
    assert_applied(cluster, &hosts, "boot");
    assert_applied(cluster, &hosts, "runtime");
    settle_rollout(cluster);
    wait_for_pool(cluster, "Updated=True/AsExpected");
    upgrade.assert_left_no_trace();
    let warning = wait_for_condition(cluster, "NodeTuning", "t", "Degraded=False/HasWarnings");
    assert_contains(&warning, &["the CPUs of w1, w2 have changed"]);
    let facts = |host: &FixtureHost| {
        let swappiness = host.read(SWAPPINESS).trim().to_owned();
        (host.read("proc/cmdline"), swappiness, host.calls("systemctl reboot"))
    };
    hosts.iter().for_each(|host| assert_eq!(facts(host), (PINNED_LINE.into(), "1".into(), 1)));

    // A fixture host's boot leaves its sysctls alone, so a lost original value would show.
    cluster.delete("NodeTuning", "t");
    reboot_until(&mut hosts, |_| cluster.names("NodeState").is_empty());
    hosts.iter().for_each(|host| assert_eq!(facts(host), ("quiet".into(), "60".into(), 2)));
}

/// The last release before revisions. Only it has the next three recordings.
const BEFORE_REVISIONS: &str = "732eec9";

fn boots_and_settings(hosts: &[FixtureHost; 3]) -> [String; 3] {
    hosts.each_ref().map(|host| {
        format!("{} {} {}", host.boot_id(), host.read("proc/cmdline"), host.read(SWAPPINESS).trim())
    })
}

fn a_canary_goes_on_soaking_and_can_be_undone(cluster: &Cluster) {
    let mut hosts = reboot_hosts(cluster);
    let _upgrade = Upgrade::start(cluster, &hosts, BEFORE_REVISIONS, "canary");
    let recorded = boots_and_settings(&hosts);
    hosts.iter_mut().for_each(FixtureHost::restart);
    wait_for_pool(cluster, "Updating=True/WaitingForCanaries");
    hosts.iter().for_each(|host| assert_left_alone(cluster, host));
    assert_eq!(boots_and_settings(&hosts), recorded);
    steer(cluster, "undo worker");
    reboot_until(&mut hosts, |_| stage(cluster) == "Stable 1");
    assert_eq!(boots_and_settings(&hosts), ["4 quiet a=1 1", "2 quiet a=1 1", "2 quiet a=1 1"]);
}

fn a_reverted_change_stays_out(cluster: &Cluster) {
    let mut hosts = reboot_hosts(cluster);
    let _upgrade = Upgrade::start(cluster, &hosts, BEFORE_REVISIONS, "reverted");
    hosts.iter_mut().for_each(FixtureHost::restart);
    assert_contains(&wait_for_pool(cluster, "Degraded=True/RolloutFailed"), &["w1"]);
    // That release had left the failed change's sysctl on its canary.
    wait_for(|| boots_and_settings(&hosts), ["4 quiet a=1 1", "2 quiet a=1 1", "2 quiet a=1 1"]);
    hosts.iter().for_each(|host| assert_left_alone(cluster, host));
}

fn files_and_a_kubelet_change_are_finished(cluster: &Cluster) {
    let mut hosts = ["w1", "w2"].map(|name| kubeadm::worker(cluster, name).with_grub());
    let _upgrade = Upgrade::start(cluster, &hosts, BEFORE_REVISIONS, "files-and-kubelet");
    hosts[0].restart();
    let is_updated =
        || condition(&cluster.get("MachineConfigPool", "worker"), "Updated")["status"] == "True";
    reboot_until(&mut hosts, |hosts| hosts.iter().all(|host| host.boot_id() > 1) && is_updated());
    for host in &hosts {
        assert_eq!(
            (host.calls("systemctl reboot"), &*host.read("etc/own"), &*host.read("proc/cmdline")),
            (1, "secret", "quiet a=1")
        );
        assert_contains(&host.read(KUBELET), &["maxPods", "250"]);
    }
    assert!(!json!(cluster.list("NodeState")).to_string().contains("hostFiles\":{\"files"));
}

fn a_released_applier_changes_nothing_and_says_so(cluster: &Cluster) {
    let released = PathBuf::from(std::env::var_os("RELEASED").unwrap());
    let host = FixtureHost::new(cluster, "w1", LINUX).with_grub().with_binary(&released);
    host.write(SWAPPINESS, "60\n");
    let (host, _operator) = (host.running(), operator(cluster, "--settle-time=0s"));
    cluster.apply(&tuning("t", "worker", &format!("{ARGUMENTS}\n[sysctl]\nvm.swappiness=1")));
    assert_contains(&wait_for_pool(cluster, "Degraded=True/NodeFailed"), &["w1", "applier"]);
    assert_left_alone(cluster, &host);
    assert_eq!(host.read(SWAPPINESS), "60\n");
    let mut host = host.with_binary(BINARY.as_ref()).running();
    host.reboot();
    wait_for_pool(cluster, "Updated=True/AsExpected");
}
