//! Several releases of the chart in one cluster: each labels nodes, and only one manages hosts.

use e2e::Release;
use k8s_openapi::jiff::Timestamp;

use crate::cli::plan_live::plan;
use crate::fixture_host::FixtureHost;
use crate::hosts::*;
use crate::support::*;

const FIRST: Release = Release { name: "nodesmith", namespace: "older-system" };
/// Its namespace sorts first, so that a choice by name would be noticed.
const SECOND: Release = Release { name: "nodesmith-x", namespace: "added-system" };
const HOST_RESOURCES: &str = "nodestates machineconfigs machineconfigpools nodetunings nodeconfigs";

pub fn trials() -> Vec<Trial> {
    trials![plain:
        a_second_release_labels_and_leaves_a_rollout_alone,
        a_newer_release_with_the_applier_manages_hosts,
        without_an_applier_the_oldest_release_manages_hosts,
        a_release_can_be_told_to_leave_hosts_alone,
        a_sole_release_with_an_instance_name_manages_hosts,
        a_plan_for_the_second_release_has_no_reboot,
    ]
}

fn cluster_with(values: &str) -> Cluster {
    let cluster = Cluster::start(Settings { namespace: FIRST.namespace, ..Settings::default() });
    cluster.install(values);
    cluster.apply(&namespace("vendor"));
    cluster
}

fn install_second(cluster: &Cluster, values: &str) {
    wait_for_clock(Timestamp::now(), 1);
    cluster.install_release(SECOND, &format!("operator.instance=x,{values}"));
}

fn second_operator(cluster: &Cluster) -> Program {
    cluster.operator(BINARY).of(SECOND).args(["--instance=x", "--settle-time=0s"]).start()
}

#[track_caller]
fn wait_until_it_defers(cluster: &Cluster, operator: &Program, to: Release) {
    let messages = || {
        let events = cluster.list("Event").into_iter();
        let events = events.filter(|event| event["reason"] == "HostsManagedElsewhere");
        Vec::from_iter(events.map(|event| event["message"].as_str().unwrap().to_owned()))
    };
    let names_it = |messages: &Vec<String>| messages.iter().any(|one| one.contains(to.namespace));
    wait_until("an Event that names the managing namespace", messages, names_it);
    operator.wait_for_log(to.namespace);
}

/// w1 has no features, so any write to its Node is about its host.
#[track_caller]
fn assert_no_host_writes(cluster: &Cluster, mark: u64, release: Release) {
    let of_nodes = cluster.writes_since(mark, "nodes").into_iter().filter(|one| one.name == "w1");
    let account = format!("system:serviceaccount:{}:", release.namespace);
    let writes = cluster.writes_since(mark, HOST_RESOURCES).into_iter().chain(of_nodes);
    let writes = writes.filter(|write| write.user.starts_with(&account));
    let writes = std::collections::BTreeSet::from_iter(writes.map(|write| write.uri));
    assert!(writes.is_empty(), "the release in {} wrote to {writes:?}", release.namespace);
}

fn a_second_release_labels_and_leaves_a_rollout_alone() {
    let cluster = &cluster_with("applier.enabled=true");
    let mut host = grub_host(cluster, "w1");
    add_guarded_pod(cluster, "guarded", "w1");
    let _first = operator(cluster, "--settle-time=0s");
    cluster.apply(&tuning("t", "worker", "[bootloader]\ncmdline=a\n[sysctl]\nvm.swappiness=1"));
    wait_for_pool(cluster, "Updating=True/DrainBlocked");

    install_second(cluster, "applier.enabled=false");
    let mark = cluster.audit_mark();
    let second = second_operator(cluster);
    cluster.apply(&ready_node("other", "node-role.kubernetes.io/control-plane"));
    cluster.apply(&node_feature("added-system/other", "other", json!({"labels": map("seen=1")})));
    let key = "x.nfd.node.kubernetes.io/feature-labels";
    wait_for(|| cluster.get("Node", "other")["metadata"]["annotations"][key].take(), "seen");
    settle_tuning(cluster);
    settle_rollout(cluster);
    assert_no_host_writes(cluster, mark, SECOND);
    wait_until_it_defers(cluster, &second, FIRST);
    assert!(host.is_cordoned());

    allow_evictions(cluster, "guarded", 1);
    end_once_evicted(cluster, "guarded");
    host.reboot();
    wait_for_pool(cluster, "Updated=True/AsExpected");
    assert_no_host_writes(cluster, mark, SECOND);
}

fn a_newer_release_with_the_applier_manages_hosts() {
    let cluster = &cluster_with("machineConfigAPI.install=true");
    install_second(cluster, "applier.enabled=true");
    let mut host = FixtureHost::new(cluster, "w1", "").with_grub().of(SECOND).running();
    cluster.apply(&boot_tuning("t", "a"));
    let mark = cluster.audit_mark();
    // Alone, the first operator would have every chance to write.
    let first = operator(cluster, "--settle-time=0s");
    settle_labels(cluster);
    assert_no_host_writes(cluster, mark, FIRST);
    wait_until_it_defers(cluster, &first, SECOND);

    let _second = second_operator(cluster);
    host.reboot();
    wait_for_pool(cluster, "Updated=True/AsExpected");
    assert_eq!(host.read("proc/cmdline"), "quiet a");
    assert_no_host_writes(cluster, mark, FIRST);
}

fn without_an_applier_the_oldest_release_manages_hosts() {
    let cluster = &cluster_with("machineConfigAPI.install=true");
    install_second(cluster, "machineConfigAPI.install=true");
    cluster.apply(&ready_node("w1", ""));
    cluster.apply(&boot_tuning("t", "a"));
    let mark = cluster.audit_mark();
    let second = second_operator(cluster);
    settle_labels(cluster);
    assert_no_host_writes(cluster, mark, SECOND);
    wait_until_it_defers(cluster, &second, FIRST);

    let _first = operator(cluster, "");
    wait_for(|| arguments(cluster, "50-nodesmith-worker"), "a");
    settle_tuning(cluster);
    assert_no_host_writes(cluster, mark, SECOND);
}

fn a_release_can_be_told_to_leave_hosts_alone() {
    let cluster = &cluster_with("machineConfigAPI.install=true,operator.manageHosts=false");
    install_second(cluster, "machineConfigAPI.install=true");
    let deployment = cluster.get("Deployment", "older-system/nodesmith-operator");
    let flags = deployment["spec"]["template"]["spec"]["containers"][0]["args"].to_string();
    assert_contains(&flags, &["--manage-hosts=false"]);
    cluster.apply(&ready_node("w1", ""));
    cluster.apply(&boot_tuning("t", "a"));
    let mark = cluster.audit_mark();
    let first = operator(cluster, "--manage-hosts=false");
    wait_until_it_defers(cluster, &first, SECOND);
    let _second = second_operator(cluster);
    wait_for(|| arguments(cluster, "50-nodesmith-worker"), "a");
    assert_no_host_writes(cluster, mark, FIRST);
}

fn a_sole_release_with_an_instance_name_manages_hosts() {
    let cluster = &cluster_with("applier.enabled=true,operator.instance=x");
    let mut host = grub_host(cluster, "w1");
    let _operator = operator(cluster, "--instance=x --settle-time=0s");
    cluster.apply(&boot_tuning("t", "a"));
    host.reboot();
    wait_for_pool(cluster, "Updated=True/AsExpected");
    assert!(cluster.list("Event").iter().all(|event| event["reason"] != "HostsManagedElsewhere"));
}

fn a_plan_for_the_second_release_has_no_reboot() {
    let cluster = &cluster_with("applier.enabled=true");
    install_second(cluster, "applier.enabled=false");
    let hosts = [grub_host(cluster, "w1")];
    cluster.apply(&pool("worker", &["worker"]));
    let reboots = |release: Release| {
        let files = [boot_tuning("t", "a")];
        plan(cluster, &hosts, &[("-f", &files)], &["-n", release.namespace])["reboots"].take()
    };
    assert_eq!([FIRST, SECOND].map(reboots), [json!(["w1"]), json!([])]);
}
