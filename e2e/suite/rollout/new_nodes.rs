//! Nodes that join with the start-up taint.

use crate::fixture_host::FixtureHost;
use crate::hosts::*;
use crate::support::*;

pub fn trials() -> Vec<Trial> {
    let mut all = trials![with_applier:
        new_nodes_are_tuned_together_before_they_take_pods,
        after_a_new_node_has_failed_the_others_wait,
        a_tainted_node_that_runs_pods_waits_for_its_window,
    ];
    all.extend(trials![pooled: without_an_applier_the_taint_goes_with_the_first_labels]);
    all
}

fn taint(cluster: &Cluster, node: &str) {
    let taints = ["nodesmith.io/untuned", "example.com/other"]
        .map(|key| json!({"key": key, "effect": "NoSchedule"}));
    cluster.patch("Node", node, json!({"spec": {"taints": taints}}));
}

pub fn is_tainted(cluster: &Cluster, node: &str) -> bool {
    let taints = taints(&cluster.get("Node", node));
    assert!(taints.contains(&"example.com/other=:NoSchedule".into()));
    taints.contains(&"nodesmith.io/untuned=:NoSchedule".into())
}

pub fn label(cluster: &Cluster, node: &str) {
    cluster.apply(&node_feature(
        &format!("default/{node}"),
        node,
        json!({"labels": {"seen": "1"}}),
    ));
}

pub fn tuned(cluster: &Cluster, node: &str) -> String {
    let found = condition(&cluster.get("Node", node), "NodeTuned");
    ["status", "reason"].map(|field| found[field].as_str().unwrap_or("-")).join("/")
}

pub fn new_host<'a>(cluster: &'a Cluster, name: &'static str) -> FixtureHost<'a> {
    let host = FixtureHost::new(cluster, name, "role/worker").with_grub();
    taint(cluster, name);
    host
}

fn new_nodes_are_tuned_together_before_they_take_pods(cluster: &Cluster) {
    let mut old = grub_host(cluster, "old");
    cluster.apply(&pool("worker", &["worker"]));
    cluster.apply(&boot_tuning("t", "a"));
    let _operator = operator(cluster, "--settle-time=0s");
    old.reboot();
    wait_for_pool(cluster, "Updated=True/AsExpected");
    set_policy(cluster, json!({"windows": window_in(3).0}));
    let mut hosts = ["w1", "w2", "w3"].map(|name| new_host(cluster, name).running());
    ["w1", "w2"].into_iter().for_each(|name| label(cluster, name));
    hosts.iter_mut().for_each(FixtureHost::shut_down);
    assert!(hosts.iter().all(|host| is_tainted(cluster, host.name)));
    hosts.iter_mut().for_each(FixtureHost::boot);
    let states =
        || ["w1", "w2", "w3"].map(|name| (is_tainted(cluster, name), tuned(cluster, name)));
    let done = (false, "True/AsExpected".to_owned());
    wait_for(states, [done.clone(), done.clone(), (true, "False/Starting".into())]);
    label(cluster, "w3");
    wait_for(states, [done.clone(), done.clone(), done]);

    // A node that has been at work is not new, whatever its taints.
    cluster.apply(&boot_tuning("t", "b"));
    wait_for(|| tuned(cluster, "w1"), "False/Applying");
    taint(cluster, "w1");
    hosts[0].wait_for_answer("boot", "Pending");
    [&old, &hosts[0]].into_iter().for_each(|host| assert_left_alone(cluster, host));
}

fn after_a_new_node_has_failed_the_others_wait(cluster: &Cluster) {
    let mut first = new_host(cluster, "w1").running();
    let second = new_host(cluster, "w2");
    let _operator = operator(cluster, "--settle-time=0s --reboot-timeout=1s");
    cluster.apply(&boot_tuning("t", "a"));
    first.shut_down();
    wait_for_pool(cluster, "Degraded=True/RolloutFailed");
    let second = second.running();
    label(cluster, "w2");
    assert_left_alone(cluster, &second);
    assert!(is_tainted(cluster, "w2"));
    super::pool::steer(cluster, "skip w1");
    wait_for(|| second.has_asked_for_reboot(), true);
}

fn without_an_applier_the_taint_goes_with_the_first_labels(cluster: &Cluster) {
    cluster.apply(&ready_node("plain", LINUX));
    cluster.apply(&ready_node("w1", LINUX));
    taint(cluster, "w1");
    let _operator = operator(cluster, "");
    wait_for(|| tuned(cluster, "w1"), "False/Starting");
    assert!(is_tainted(cluster, "w1"));
    label(cluster, "w1");
    wait_for(|| is_tainted(cluster, "w1"), false);
    assert_eq!([tuned(cluster, "w1"), tuned(cluster, "plain")], ["True/AsExpected", "-/-"]);
}

fn a_tainted_node_that_runs_pods_waits_for_its_window(cluster: &Cluster) {
    let host = new_host(cluster, "w1").running();
    cluster.apply(&pod("vendor/busy", "w1"));
    let _operator = operator(cluster, "--settle-time=0s");
    set_policy(cluster, json!({"windows": window_in(3).0}));
    label(cluster, "w1");
    cluster.apply(&boot_tuning("t", "a"));
    wait_for_pool(cluster, "Updating=True/WaitingForWindow");
    assert_left_alone(cluster, &host);
    assert!(!is_evicted(cluster, "busy"));
}
