//! Kernel arguments from a MachineConfig to a fixture host's command line.

use super::pool::steer;
use crate::fixture_host::FixtureHost;
use crate::hosts::{assert_left_alone, is_evicted};
use crate::support::*;

pub fn trials() -> Vec<Trial> {
    let mut all = trials![with_applier:
        a_burst_of_changes_drains_and_reboots_once,
        a_node_that_comes_back_wrong_is_not_rebooted_again,
        a_node_that_does_not_come_back_degrades_its_pool,
        what_cannot_be_applied_is_reported_before_any_drain,
        a_node_that_swings_between_pools_is_stopped,
        a_cleared_cgroup_mode_holds_the_node_config_until_the_reboot,
        grubby_keeps_the_hosts_own_arguments,
        a_node_that_needs_no_reboot_gets_none,
        a_paused_pool_and_an_unavailable_node_hold_the_rollout,
    ];
    all.extend(trials![plain: turning_the_applier_off_reboots_nothing]);
    all
}

fn wait(cluster: &Cluster, expected: &str) -> String {
    wait_for_condition(cluster, "MachineConfigPool", "worker", expected)
}

fn counts(cluster: &Cluster) -> [Value; 5] {
    let mut status = cluster.get("MachineConfigPool", "worker")["status"].take();
    ["machine", "updatedMachine", "readyMachine", "unavailableMachine", "degradedMachine"]
        .map(|name| status[format!("{name}Count")].take())
}

fn worker<'a>(cluster: &'a Cluster, name: &'static str) -> FixtureHost<'a> {
    crate::hosts::add_other_node(cluster);
    FixtureHost::new(cluster, name, "").with_grub().running()
}

fn a_burst_of_changes_drains_and_reboots_once(cluster: &Cluster) {
    let mut host = worker(cluster, "w1");
    let with = |name: &str, field: &str, value: Value| {
        let mut pod = pod(name, "w1");
        pod["metadata"][field] = value;
        cluster.apply(&pod);
        cluster.patch_status(
            "Pod",
            name,
            json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}),
        );
    };
    with("vendor/guarded", "labels", map("app=guarded"));
    with("vendor/mirror", "annotations", map("kubernetes.io/config.mirror=1"));
    with(
        "default/operator",
        "labels",
        map("app.kubernetes.io/name=nodesmith app.kubernetes.io/component=operator"),
    );
    cluster.apply(&object(
        "policy/v1",
        "PodDisruptionBudget",
        "vendor/keep",
        json!({"minAvailable": 1, "selector": {"matchLabels": {"app": "guarded"}}}),
    ));
    let allow = |count: u32| {
        let status = json!({"observedGeneration": 1, "disruptionsAllowed": count, "currentHealthy": 1 + count, "desiredHealthy": 1, "expectedPods": 2});
        cluster.patch_status("PodDisruptionBudget", "vendor/keep", status);
    };
    allow(0);
    let operator = operator(cluster, "--settle-time=0s");
    wait(cluster, "Updated=True/AsExpected");
    assert_eq!(cluster.names("NodeState").len(), 0);

    cluster.apply(&tuning("t", "worker", "[bootloader]\ncmdline=a=$(reboot);`b` a"));
    assert_contains(
        &wait(cluster, "Updating=True/DrainBlocked"),
        &["w1", "vendor/guarded", "budget keep"],
    );
    wait_for(|| operator.metric(r#"nodesmith_pool_drain_blocked{pool="worker"}"#), Some(1.0));
    assert_eq!(
        (counts(cluster), host.read("calls")),
        ([1, 0, 0, 1, 0].map(Value::from), String::new())
    );

    // A successor carries on, and the drained node waits for a change that has yet to settle.
    drop(operator);
    cluster.apply(&machine_config("10-by-hand", "worker", &["first a"]));
    allow(1);
    let _operator = self::operator(cluster, "--settle-time=2s");
    let is_leaving = |name| cluster.get("Pod", name)["metadata"]["deletionTimestamp"].is_string();
    // An eviction that was cut short may use up the budget. The real controller then gives it back.
    let is_evicted = || {
        allow(1);
        is_leaving("vendor/guarded")
    };
    wait_for(is_evicted, true);
    assert_contains(&wait(cluster, "Updating=True/Draining"), &["vendor/guarded"]);
    cluster.delete("Pod", "vendor/guarded");
    host.reboot();
    cluster
        .run("kubectl", &["wait", "--for=condition=Updated", "mcp/worker", "--timeout=90s"])
        .unwrap();
    assert_eq!(host.read("proc/cmdline"), "quiet first a a=$(reboot);`b` a");
    assert_eq!((counts(cluster), host.is_cordoned()), ([1, 1, 1, 0, 0].map(Value::from), false));
    assert_eq!(
        ["vendor/mirror", "default/operator", "default/applier-w1"].map(is_leaving),
        [false; 3]
    );
    assert_contains(
        &cluster.run("kubectl", &["get", "mcp", "worker"]).unwrap(),
        &["rendered-worker-", "True"],
    );

    // An administrator's cordon outlasts the way back.
    cluster.run("kubectl", &["cordon", "w1"]).unwrap();
    let pause = |is_paused| {
        cluster.patch("MachineConfigPool", "worker", json!({"spec": {"paused": is_paused}}))
    };
    pause(true);
    cluster.delete("NodeTuning", "t");
    cluster.delete("MachineConfig", "10-by-hand");
    wait_for(|| cluster.names("MachineConfig").len(), 0);
    pause(false);
    host.reboot();
    wait_for(|| cluster.names("NodeState").len(), 0);
    assert_eq!(
        (&*host.read("proc/cmdline"), host.is_cordoned(), host.calls("systemctl")),
        ("quiet", true, 2)
    );
    wait_for(|| host.paths().iter().any(|path| path.contains("nodesmith")), false);
}

fn a_node_that_comes_back_wrong_is_not_rebooted_again(cluster: &Cluster) {
    let (mut first, second) =
        (worker(cluster, "w1"), FixtureHost::new(cluster, "w2", "").with_grub());
    first.write("other-entry", "");
    let _operator = operator(cluster, "--settle-time=0s");
    cluster.apply(&machine_config("m", "worker", &["a"]));
    first.shut_down();
    let second = second.running();
    second.wait_for_answer("boot", "Pending");
    first.boot();
    assert_contains(
        &wait(cluster, "NodeDegraded=True/NodeFailed"),
        &["node w1", "not rebooted again"],
    );
    first.restart();
    settle_rollout(cluster);
    assert_eq!((counts(cluster), first.is_cordoned()), ([2, 0, 0, 1, 1].map(Value::from), true));

    cluster.delete("MachineConfig", "m");
    wait(cluster, "Updated=True/AsExpected");
    wait(cluster, "Degraded=False/AsExpected");
    assert_eq!(
        (first.calls("systemctl"), first.is_cordoned(), &*second.read("calls")),
        (1, false, "")
    );
    assert_eq!(first.read("etc/default/grub.d/zz-nodesmith.cfg"), "(absent)");
}

fn a_node_that_does_not_come_back_degrades_its_pool(cluster: &Cluster) {
    let mut host = worker(cluster, "w1");
    let _operator = operator(cluster, "--settle-time=0s --reboot-timeout=1s");
    cluster.apply(&machine_config("m", "worker", &["a"]));
    host.shut_down();
    assert_contains(
        &wait(cluster, "NodeDegraded=True/NodeFailed"),
        &["node w1", "has not come back"],
    );

    // Its share of the budget goes with its Node, and the change waits for someone to ask for it again.
    let mut other = worker(cluster, "w2");
    assert_left_alone(cluster, &other);
    cluster.delete("Node", "w1");
    wait_until(
        "the deletion",
        || wait(cluster, "Degraded=True/RolloutFailed"),
        |text| text.contains("deleted"),
    );
    assert_left_alone(cluster, &other);
    steer(cluster, "retry worker");
    other.reboot();
    wait(cluster, "Updated=True/AsExpected");
}

fn what_cannot_be_applied_is_reported_before_any_drain(cluster: &Cluster) {
    let (mut grub, _bare) =
        (worker(cluster, "grub"), FixtureHost::new(cluster, "bare", "").running());
    let _operator = operator(cluster, "--settle-time=0s");
    let mut config = machine_config("m", "worker", &["a='b'"]);
    let ignition =
        json!({"ignition": {"version": "3.2.0"}, "storage": {"disks": [{"device": "/dev/sdb"}]}});
    config["spec"]["config"] = ignition;
    cluster.apply(&config);
    assert_contains(
        &wait(cluster, "RenderDegraded=True/RenderFailed"),
        &["MachineConfig m", "config.storage.disks"],
    );
    assert_eq!(cluster.names("NodeState").len(), 0);

    cluster.apply(&machine_config("m", "worker", &["a='b'"]));
    wait_for(|| counts(cluster), [2, 0, 0, 0, 2].map(Value::from));
    assert_contains(
        &wait(cluster, "NodeDegraded=True/NodeFailed"),
        &["node bare: the host has no boot loader", "node grub: GRUB cannot pass"],
    );
    assert!(cluster.list("Event").iter().all(|event| event["reason"] != "Draining"));

    // A boot loader that fails is put back, and the host is not rebooted.
    grub.install(
        "update-grub",
        "[ ! -e etc/default/grub.d/zz-nodesmith.cfg ] || { echo disk full >&2; exit 1; }",
    );
    cluster.apply(&machine_config("m", "worker", &["a"]));
    assert_contains(&grub.wait_for_answer("boot", "Failed"), &["update-grub failed", "disk full"]);
    assert_eq!(grub.read("calls"), "update-grub\n");

    // Once it is back at work, another try takes another drain.
    cluster.run("kubectl", &["uncordon", "grub"]).unwrap();
    wait_for(|| cluster.get("NodeState", "grub")["spec"]["permit"].take(), Value::Null);
    cluster.apply(&pod("vendor/new", "grub"));
    grub.restart();
    wait_for(|| is_evicted(cluster, "new"), true);
}

fn a_node_that_swings_between_pools_is_stopped(cluster: &Cluster) {
    let mut host = worker(cluster, "w1");
    let _operator = operator(cluster, "--settle-time=0s");
    wait(cluster, "Updated=True/AsExpected");
    cluster.apply(&pool("threaded", &["threaded"]));
    cluster.apply(&machine_config("m", "threaded", &["nosmt"]));
    let set_label = |value| {
        cluster.patch("Node", "w1", json!({"metadata": {"labels": {"role/threaded": value}}}))
    };
    for label in [Some(""), None, Some(""), None] {
        set_label(label);
        host.reboot();
    }
    set_label(Some(""));
    assert_contains(&host.wait_for_answer("boot", "Unsupported"), &["keeps moving between pools"]);
    wait_for(|| host.is_cordoned(), false);
}

fn a_cleared_cgroup_mode_holds_the_node_config_until_the_reboot(cluster: &Cluster) {
    let mut host = worker(cluster, "w1");
    let _operator = operator(cluster, "--settle-time=0s");
    cluster.apply(&node_config(json!({"cgroupMode": "v1"})));
    host.shut_down();
    std::fs::remove_dir_all(host.root.path().join("sys/fs/cgroup")).unwrap();
    host.boot();
    wait_for_condition(cluster, "NodeConfig", "cluster", "Applied=True/AsExpected");
    cluster.delete("NodeConfig", "cluster");
    host.shut_down();
    assert_contains(
        &wait_for_condition(cluster, "NodeConfig", "cluster", "Applied=False/Applying"),
        &["w1 (back to its own cgroup mode)"],
    );
    host.write("sys/fs/cgroup/cgroup.controllers", "");
    host.boot();
    wait_for(|| cluster.names("NodeConfig").len(), 0);
}

fn grubby_keeps_the_hosts_own_arguments(cluster: &Cluster) {
    const OWN: &str = "ro console=tty0 hugepagesz=1G hugepages=4";
    let mut host = FixtureHost::new(cluster, "w1", "").with_grubby(OWN).running();
    let _operator = operator(cluster, "--settle-time=0s");
    cluster.apply(&machine_config("m", "worker", &["a=$b"]));
    assert_contains(&host.wait_for_answer("boot", "Unsupported"), &["grubby cannot pass a=$b"]);
    for ours in [
        "console=ttyS0 hugepagesz=2M hugepages=8 h=1 h=2",
        "console=ttyS0 hugepagesz=2M hugepages=8 h=2",
        "",
    ] {
        cluster.apply(&machine_config("m", "worker", &[ours]));
        host.reboot();
        wait(cluster, "Updated=True/AsExpected");
        assert_eq!(host.read("proc/cmdline"), format!("{OWN} {ours}").trim());
    }
}

fn a_node_that_needs_no_reboot_gets_none(cluster: &Cluster) {
    let host = FixtureHost::new(cluster, "w1", "role/rt").with_grub();
    host.write("proc/cmdline", "ro by=hand quiet -- for-init");
    let host = host.running();
    let _operator = operator(cluster, "--settle-time=0s");
    wait(cluster, "Updated=True/AsExpected");
    cluster.apply(&pool("rt", &["rt"]));
    wait_for(|| counts(cluster)[0].clone(), 0);
    cluster.apply(&machine_config("rt", "rt", &["by=hand"]));
    cluster.apply(&machine_config("worker", "worker", &["other"]));
    cluster.apply(&node_config(json!({"cgroupMode": "v2"})));
    wait_for_condition(cluster, "NodeConfig", "cluster", "Applied=True/AsExpected");
    wait_for_condition(cluster, "MachineConfigPool", "rt", "Updated=True/AsExpected");

    cluster.delete("MachineConfigPool", "rt");
    assert_contains(
        &wait(cluster, "Updating=False/PoolDeleted"),
        &["waiting on w1: the settings of the deleted pool rt are kept"],
    );
    assert_eq!((&*host.read("calls"), host.is_cordoned()), ("", false));
}

fn a_paused_pool_and_an_unavailable_node_hold_the_rollout(cluster: &Cluster) {
    let mut host = worker(cluster, "w1");
    cluster.apply(&node("not-ready", ""));
    let _operator = operator(cluster, "--settle-time=0s");
    wait(cluster, "Updated=True/AsExpected");
    let set = |spec: Value| cluster.patch("MachineConfigPool", "worker", json!({"spec": spec}));
    set(json!({"paused": true}));
    settle_rollout(cluster);
    cluster.apply(&machine_config("m", "worker", &["a"]));
    wait(cluster, "Updating=False/Paused");
    assert_eq!(cluster.names("NodeState").len(), 0);
    set(json!({"paused": false, "maxUnavailable": "99%"}));
    assert_contains(
        &wait(cluster, "Updating=True/WaitingForBudget"),
        &["maxUnavailable is 1", "[not-ready]"],
    );
    assert!(!host.is_cordoned());
    set(json!({"maxUnavailable": 2}));
    host.reboot();
    wait_for(|| counts(cluster), [2, 1, 1, 1, 0].map(Value::from));
}

fn turning_the_applier_off_reboots_nothing() {
    let cluster = &Cluster::start(Settings::default());
    cluster.install("applier.enabled=true");
    let mut host = worker(cluster, "w1");
    let _operator = operator(cluster, "--settle-time=0s");
    cluster.apply(&machine_config("m", "worker", &["a"]));
    host.reboot();
    wait(cluster, "Updated=True/AsExpected");

    // The drain waits for a pod that nothing ends.
    cluster.apply(&pod("default/stuck", "w1"));
    cluster.apply(&machine_config("m", "worker", &["b"]));
    wait(cluster, "Updating=True/Draining");
    cluster.install("applier.enabled=false");
    wait(cluster, "Updating=False/NoApplier");
    wait_for(|| host.is_cordoned(), false);
    cluster.apply(&machine_config("m", "worker", &["a"]));
    cluster.install("applier.enabled=true");
    host.restart();
    wait(cluster, "Updated=True/AsExpected");
    assert_eq!(host.read("calls"), "update-grub\nsystemctl reboot\n");
}
