//! Autoscalers, kured and the Machine Config Operator. The tests write what these would.

use crate::hosts::*;
use crate::support::*;
use crate::tuning::openshift::cluster_with_openshifts_crds;

pub fn trials() -> Vec<Trial> {
    let mut all = trials![with_applier: a_node_that_is_being_removed_is_not_started];
    all.extend(
        trials![plain: kureds_lock_is_shared, windows_pause_a_pool_of_mco_but_lift_no_other_pause],
    );
    all
}

fn a_node_that_is_being_removed_is_not_started(cluster: &Cluster) {
    let host = grub_host(cluster, "w1");
    let _operator = operator(cluster, "--settle-time=0s");
    let set_taints =
        |taints: Value| cluster.patch("Node", "w1", json!({"spec": {"taints": taints}}));
    for key in ["ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted"] {
        set_taints(json!([{"key": key, "effect": "NoSchedule"}]));
        settle_rollout(cluster);
        cluster.apply(&boot_tuning("t", "a"));
        wait_until(
            key,
            || wait_for_pool(cluster, "Updating=True/BeingRemoved"),
            |message| message.contains(key),
        );
        assert_left_alone(cluster, &host);
    }
    set_taints(Value::Null);
    wait_for(|| host.has_asked_for_reboot(), true);
}

fn kureds_lock_is_shared() {
    const KURED: &str = "kube-system/kured";
    const LOCK: &str = "weave.works/kured-node-lock";
    let cluster = &Cluster::start(Settings::default());
    cluster.install(&format!("applier.enabled=true,operator.kuredLock={KURED}"));
    let containers = json!([{"name": "kured", "image": "none", "command": ["/usr/bin/kured", "--concurrency=2"]}]);
    let template = json!({"metadata": {"labels": map("a=1")}, "spec": {"containers": containers}});
    cluster.apply(&object(
        "apps/v1",
        "DaemonSet",
        KURED,
        json!({"selector": {"matchLabels": map("a=1")}, "template": template}),
    ));
    let set_holders = |locks: Value| {
        let text = json!({"maxOwners": 2, "locks": locks}).to_string();
        cluster.patch("DaemonSet", KURED, json!({"metadata": {"annotations": {LOCK: text}}}))
    };
    let lock = || cluster.get("DaemonSet", KURED)["metadata"]["annotations"][LOCK].take();
    set_holders(json!([{"nodeID": "other", "created": "2020-01-01T00:00:00Z", "TTL": 0}]));
    let mut host = grub_host(cluster, "w1");
    let _operator = operator(cluster, &format!("--settle-time=0s --kured-lock={KURED}"));
    cluster.apply(&boot_tuning("t", "a"));
    assert_contains(
        &wait_for_pool(cluster, "Updating=False/KuredLockAbandoned"),
        &["no such Node"],
    );
    cluster.apply(&ready_node("other", "node-role.kubernetes.io/control-plane"));
    assert_contains(&wait_for_pool(cluster, "Updating=True/WaitingForKured"), &["for other"]);
    assert_left_alone(cluster, &host);

    set_holders(json!([{"nodeID": "other", "created": "2020-01-01T00:00:00Z", "TTL": 1}]));
    host.shut_down();
    assert_eq!(lock().as_str().unwrap().matches(r#""nodeID":"nodesmith.io/operator""#).count(), 2);
    host.boot();
    wait_for(lock, Value::Null);
    assert!(!host.is_cordoned());

    // A name that fits no DaemonSet is no reason to go on without the lock.
    cluster.delete("DaemonSet", KURED);
    cluster.apply(&boot_tuning("t", "b"));
    let says = |pool: &Value| pool["status"].to_string().contains(KURED);
    wait_until("a word of kured", || cluster.get("MachineConfigPool", "worker"), says);
    assert_left_alone(cluster, &host);
}

fn windows_pause_a_pool_of_mco_but_lift_no_other_pause() {
    let cluster = &cluster_with_openshifts_crds();
    cluster.install("machineConfigAPI.install=false");
    cluster.apply(&object(
        "config.openshift.io/v1",
        "ClusterOperator",
        "machine-config",
        json!({}),
    ));
    cluster.apply(&pool("worker", &["worker"]));
    let _operator = operator(cluster, "");
    let is_paused = || cluster.get("MachineConfigPool", "worker")["spec"]["paused"] == true;
    let set_window =
        |hours| set_policy(cluster, json!({"windows": window_in(hours).0, "soak": "1m"}));
    for (hours, expected) in [(3, true), (-1, false), (3, true)] {
        set_window(hours);
        wait_for(is_paused, expected);
    }
    let message = wait_for_condition(cluster, "RolloutPolicy", "worker", "Valid=True/HasWarnings");
    assert_contains(&message, &["soak is unsupported"]);
    cluster.delete("RolloutPolicy", "worker");
    wait_for(is_paused, false);

    set_paused(cluster, true);
    [3, -1].into_iter().for_each(set_window);
    assert!(is_paused());
}
