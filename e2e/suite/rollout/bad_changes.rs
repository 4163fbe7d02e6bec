//! A change that fails reaches one node, and goes back whole.

use super::new_nodes::{is_tainted, label, new_host, tuned};
use super::pool::*;
use crate::cli::plan_live::plan;
use crate::fixture_host::FixtureHost;
use crate::hosts::*;
use crate::kubeadm::{self, KUBELET};
use crate::support::*;
use crate::tuning::performance::{intel, profile};

pub fn trials() -> Vec<Trial> {
    trials![with_applier:
        an_argument_a_file_and_a_sysctl_go_back_together_and_stay_out,
        without_a_policy_a_bad_sysctl_reaches_one_node_and_new_nodes_get_the_last_good_one,
        a_dead_canary_whose_node_is_deleted_has_failed,
        a_broken_canary_takes_no_pods_and_is_repaired_outside_the_window_while_not_ready,
        a_sick_node_is_no_canary_and_fails_nothing, each_kind_of_settings_has_a_canary,
        a_late_canary_stops_the_change_until_it_returns,
        status_says_that_a_canary_is_not_ready_before_its_time_is_up,
        a_new_node_that_fails_on_the_stable_revision_holds_no_other,
        a_node_at_work_that_fails_on_the_stable_revision_holds_no_other_unless_more_do,
        a_profile_that_labels_choose_goes_to_one_node_first,
        a_node_that_is_broken_on_the_stable_revision_fails_no_later_one,
        an_undo_straight_after_an_edit_undoes_only_that,
        a_typo_leaves_new_nodes_the_last_good_profile,
        a_performance_profile_waits_whole_and_goes_back_whole,
        a_rename_with_a_mistake_keeps_the_old_object,
        mending_a_change_that_has_spread_costs_a_healthy_node_one_reboot,
        a_node_that_a_failure_has_left_behind_holds_up_no_sysctl,
        deleting_a_policy_mends_no_node,
    ]
}

fn an_argument_a_file_and_a_sysctl_go_back_together_and_stay_out(cluster: &Cluster) {
    let mut hosts = three_hosts(cluster);
    [policy(watchful("Revert")), config("m", "a=1", FILE, "good"), sysctl_tuning("1")]
        .iter()
        .for_each(|one| drop(cluster.apply(one)));
    let first = operator(cluster, "--settle-time=1s");
    play_until(cluster, &mut hosts, "Stable 1");

    let second =
        apply_together(cluster, first, &[config("m", "a=2", FILE, "bad"), sysctl_tuning("2")]);
    play_until(cluster, &mut hosts, "RollingBack 1");
    play_until(cluster, &mut hosts, "Stable 1");
    assert_eq!(hosts.each_ref().map(settings), ["quiet a=1, good, 1"; 3]);
    assert_eq!(hosts.each_ref().map(FixtureHost::boot_id), [4, 2, 2]);
    assert_contains(
        &steer(cluster, "history worker"),
        &["Reverted", "w1", "GPUHealthy", "a=2", "vm.swappiness", FILE],
    );

    assert_contains(&nodesmith(cluster, "rollout undo worker").err, &["taken back already"]);

    // A restore makes the policy again, without its status.
    drop(second);
    cluster.delete("RolloutPolicy", "worker");
    cluster.apply(&policy(watchful("Revert")));
    let _third = operator(cluster, "--settle-time=0s");
    hosts.iter().for_each(|host| assert_left_alone(cluster, host));

    let unchanged = plan(cluster, &hosts, &[("-f", &[sysctl_tuning("2")])], &[]);
    assert_contains(&unchanged["warnings"].to_string(), &["differ from MachineConfig m"]);
    let other = config("other-team", "", "etc/ca.pem", "new");
    let planned = plan(cluster, &hosts, &[("-f", std::slice::from_ref(&other))], &[]);
    assert_eq!(planned["pools"][0]["after"], json!(["a=1"]), "{planned}");
    cluster.apply(&other);
    play_until(cluster, &mut hosts, "Stable 3");
    assert_eq!(hosts.each_ref().map(settings), ["quiet a=1, good, 1"; 3]);
    assert_eq!(hosts.each_ref().map(|host| host.read("etc/ca.pem")), ["new"; 3]);
}

fn without_a_policy_a_bad_sysctl_reaches_one_node_and_new_nodes_get_the_last_good_one(
    cluster: &Cluster,
) {
    let mut hosts = three_hosts(cluster);
    let _operator = operator(cluster, "--settle-time=0s");
    cluster.apply(&sysctl_tuning("1"));
    play_until(cluster, &mut hosts, "Stable 1");
    cluster.apply(&sysctl_tuning("2\nvm.misspelt=1"));
    play_until(cluster, &mut hosts, "Failed 2");
    settle_rollout(cluster);
    assert_eq!(hosts.each_ref().map(|host| host.read(SWAPPINESS)), ["2\n", "1\n", "1\n"]);
    let status = nodesmith(cluster, "status --check");
    assert_contains(&status.out, &["w1", "vm.misspelt", "revision 2"]);
    assert_ne!(status.code, 0);

    let joined = new_host(cluster, "w4");
    joined.write(SWAPPINESS, "60\n");
    let joined = joined.running();
    label(cluster, "w4");
    wait_for(|| is_tainted(cluster, "w4"), false);
    assert_eq!(joined.read(SWAPPINESS), "1\n");
}

fn a_dead_canary_whose_node_is_deleted_has_failed(cluster: &Cluster) {
    let mut hosts = three_hosts(cluster);
    let _operator = operator(cluster, "--settle-time=0s");
    cluster.apply(&boot_tuning("t", "deadly"));
    hosts[0].shut_down();
    cluster.delete("Node", "w1");
    assert_contains(&wait_for_pool(cluster, "Degraded=True/RolloutFailed"), &["w1", "deleted"]);
    hosts[1..].iter().for_each(|host| assert_left_alone(cluster, host));
    assert_eq!(stage(cluster), "Failed 1");
}

fn a_broken_canary_takes_no_pods_and_is_repaired_outside_the_window_while_not_ready(
    cluster: &Cluster,
) {
    let mut hosts = three_hosts(cluster);
    let _operator = operator(cluster, "--settle-time=0s");
    let mut spec = watchful("Stop");
    set_policy(cluster, spec.clone());
    cluster.apply(&config("m", "", FILE, "bad"));
    hosts[0].shut_down();
    set_health(cluster, "w1", "False", "False");
    hosts[0].boot();
    wait_for(|| stage(cluster), "Failed 1");
    assert!(hosts[0].is_cordoned());

    spec["windows"] = window_in(3).0;
    set_policy(cluster, spec);
    cluster.delete("MachineConfig", "m");
    hosts[0].shut_down();
    assert_eq!((&*hosts[0].read(FILE), hosts[0].is_cordoned()), ("(absent)", true));
    let status = nodesmith(cluster, "status --check");
    assert_ne!(status.code, 0, "{}", status.out);
    play_until(cluster, &mut hosts, "Stable 0");
    assert_eq!(
        hosts.each_ref().map(|host| (host.boot_id(), host.is_cordoned())),
        [(3, false), (1, false), (1, false)]
    );
    wait_for(|| nodesmith(cluster, "status --check").code, 0);
}

fn status_says_that_a_canary_is_not_ready_before_its_time_is_up(cluster: &Cluster) {
    let mut hosts = three_hosts(cluster);
    let _operator = operator(cluster, "--settle-time=0s");
    cluster.apply(&boot_tuning("t", "a"));
    hosts[0].shut_down();
    set_health(cluster, "w1", "False", "True");
    hosts[0].boot();
    let status = || nodesmith(cluster, "status").out;
    wait_until("the cause", status, |text| text.contains("w1 is not healthy: it is not Ready"));
}

fn a_sick_node_is_no_canary_and_fails_nothing(cluster: &Cluster) {
    let mut hosts = three_hosts(cluster);
    set_health(cluster, "w1", "True", "False");
    cluster.run("kubectl", &["cordon", "w1"]).unwrap();
    let _operator = operator(cluster, "--settle-time=0s");
    set_policy(cluster, watchful("Revert"));
    cluster.apply(&boot_tuning("t", "a"));
    hosts[1].shut_down();
    assert!(!hosts[0].has_asked_for_reboot());
    hosts[1].boot();
    reboot_until(&mut hosts, |_| stage(cluster) == "Stable 1");
    assert_eq!(
        hosts.each_ref().map(|host| (host.boot_id(), host.is_cordoned())),
        [(2, true), (2, false), (2, false)]
    );
}

fn a_late_canary_stops_the_change_until_it_returns(cluster: &Cluster) {
    let mut hosts = three_hosts(cluster);
    cluster.apply(&policy(json!({"onFailure": "Revert"})));
    cluster.apply(&boot_tuning("t", "a"));
    let impatient = operator(cluster, "--settle-time=0s --reboot-timeout=2s");
    hosts[0].shut_down();
    wait_for(|| stage(cluster), "Failed 1");
    hosts[1..].iter().for_each(|host| assert_left_alone(cluster, host));
    drop(impatient);
    let _patient = operator(cluster, "--settle-time=0s");
    play_until(cluster, &mut hosts, "Stable 1");
    assert_eq!(hosts.each_ref().map(FixtureHost::boot_id), [2; 3]);
}

fn a_new_node_that_fails_on_the_stable_revision_holds_no_other(cluster: &Cluster) {
    let mut hosts = three_hosts(cluster);
    let _operator = operator(cluster, "--settle-time=0s");
    set_policy(cluster, watchful("Revert"));
    cluster.apply(&boot_tuning("t", "a"));
    play_until(cluster, &mut hosts, "Stable 1");
    let join = |name, health_after_boot| {
        let host = new_host(cluster, name);
        set_health(cluster, name, "True", "True");
        label(cluster, name);
        let mut host = host.running();
        host.shut_down();
        set_health(cluster, name, "True", health_after_boot);
        host.boot();
        host
    };
    let _bad = join("w4", "False");
    assert_contains(&wait_for_pool(cluster, "Degraded=True/NodeFailed"), &["w4"]);
    let _good = join("w5", "True");
    wait_for(|| is_tainted(cluster, "w5"), false);
    assert_eq!((is_tainted(cluster, "w4"), &*stage(cluster)), (true, "Stable 1"));
}

fn a_node_at_work_that_fails_on_the_stable_revision_holds_no_other_unless_more_do(
    cluster: &Cluster,
) {
    let mut hosts = three_hosts(cluster);
    let _operator = operator(cluster, "--settle-time=0s");
    set_policy(cluster, watchful("Stop"));
    cluster.apply(&boot_tuning("t", "a"));
    play_until(cluster, &mut hosts, "Stable 1");
    cluster.patch("MachineConfigPool", "worker", json!({"spec": {"maxUnavailable": 1}}));
    let join = |name| {
        let host = FixtureHost::new(cluster, name, "role/worker").with_grub();
        set_health(cluster, name, "True", "True");
        host.running()
    };
    let mut broken = Vec::new();
    for name in ["w4", "w5"] {
        let mut host = join(name);
        host.shut_down();
        set_health(cluster, name, "True", "False");
        host.boot();
        broken.push(host);
    }
    let third = join("w6");
    let message = || {
        condition(&cluster.get("MachineConfigPool", "worker"), "Degraded")["message"].to_string()
    };
    wait_until("both failures", message, |text| text.contains("w4") && text.contains("w5"));
    third.wait_for_answer("boot", "Pending");
    assert_left_alone(cluster, &third);
}

fn a_profile_that_labels_choose_goes_to_one_node_first(cluster: &Cluster) {
    let hosts = three_hosts(cluster);

    let mut special = tuning("special", "worker", "[sysctl]\nvm.swappiness=13");
    let rule = &mut special["spec"]["recommend"][0];
    *rule = json!({"profile": rule["profile"], "priority": 1, "match": [{"label": "special"}]});
    cluster.apply(&special);
    cluster.apply(&sysctl_tuning("1"));
    let values =
        |hosts: &[FixtureHost]| String::from_iter(hosts.iter().map(|host| host.read(SWAPPINESS)));
    let _operator = operator(cluster, "--settle-time=1s");
    wait_for(|| (values(&hosts), stage(cluster)), ("1\n1\n1\n".into(), "Stable 1".into()));
    set_policy(cluster, json!({"health": watchful("Stop")["health"], "canary": {"soak": "1h"}}));

    for host in &hosts[..2] {
        cluster.patch("Node", host.name, json!({"metadata": {"labels": {"special": "yes"}}}));
    }
    wait_for(|| values(&hosts), "13\n1\n1\n");
    set_health(cluster, "w1", "True", "False");
    assert_contains(&wait_for_pool(cluster, "Degraded=True/NodeFailed"), &["w1", "GPUHealthy"]);
    assert_contains(&nodesmith(cluster, "explain w2").out, &["w1 must first be healthy"]);
    assert_eq!((&*values(&hosts), hosts[0].is_cordoned()), ("13\n1\n1\n", true));

    // Neither another edit nor the first node's repair gives the profile to the second.
    cluster.apply(&sysctl_tuning("2"));
    wait_for(|| values(&hosts), "13\n1\n2\n");
    steer(cluster, "undo worker");
    wait_for(|| values(&hosts), "13\n1\n1\n");
    cluster.patch("Node", "w1", json!({"metadata": {"labels": {"special": null}}}));
    wait_for(|| values(&hosts), "1\n1\n1\n");
    set_health(cluster, "w1", "True", "True");
    wait_for(|| hosts[0].is_cordoned(), false);
    settle_rollout(cluster);
    assert_eq!(values(&hosts), "1\n1\n1\n");

    set_policy(cluster, watchful("Stop"));
    steer(cluster, "retry worker");
    wait_for(|| values(&hosts), "2\n13\n2\n");
    wait_for(|| cluster.get("PoolRollout", "worker")["spec"]["firstTries"].take(), Value::Null);
}

fn a_node_that_is_broken_on_the_stable_revision_fails_no_later_one(cluster: &Cluster) {
    let mut hosts = Vec::from(three_hosts(cluster));
    let _operator = operator(cluster, "--settle-time=0s");
    set_policy(cluster, watchful("Revert"));
    cluster.apply(&config("m", "a=1", FILE, "good"));
    play_until(cluster, &mut hosts, "Stable 1");
    let mut joined = FixtureHost::new(cluster, "a0", "role/worker").with_grub();
    set_health(cluster, "a0", "True", "True");
    joined.restart();
    joined.shut_down();
    set_health(cluster, "a0", "True", "False");
    joined.boot();
    assert_contains(&wait_for_pool(cluster, "Degraded=True/NodeFailed"), &["a0"]);

    hosts.push(joined);
    cluster.apply(&config("m", "a=2", FILE, "good"));
    reboot_until(&mut hosts, |_| stage(cluster) == "Stable 2");
    assert_eq!(
        Vec::from_iter(hosts.iter().map(FixtureHost::is_cordoned)),
        [false, false, false, true]
    );
    assert!(hosts.iter().all(|host| host.read("proc/cmdline") == "quiet a=2"));

    set_paused(cluster, true);
    cluster.apply(&config("m", "a=3", FILE, "good"));
    wait_for(|| stage(cluster), "Canary 3");
    steer(cluster, "skip a0");
    set_paused(cluster, false);
    reboot_until(&mut hosts, |_| stage(cluster) == "Stable 3");
    assert_eq!(hosts[3].read("proc/cmdline"), "quiet a=2");
}

fn an_undo_straight_after_an_edit_undoes_only_that(cluster: &Cluster) {
    let mut hosts = [grub_host(cluster, "w1")];
    let first = operator(cluster, "--settle-time=0s");
    for (value, expected) in [("1", "Stable 1"), ("2", "Stable 2")] {
        cluster.apply(&sysctl_tuning(value));
        play_until(cluster, &mut hosts, expected);
    }
    drop(first);
    cluster.apply(&sysctl_tuning("3"));
    let _operator = operator(cluster, "--settle-time=1h");
    assert_contains(&steer(cluster, "undo worker"), &["staying at revision 2", "NodeTuning t"]);
    settle_rollout(cluster);
    assert_eq!((&*stage(cluster), &*hosts[0].read(SWAPPINESS)), ("Stable 2", "2\n"));
}

fn a_typo_leaves_new_nodes_the_last_good_profile(cluster: &Cluster) {
    let mut hosts = three_hosts(cluster);
    let _operator = operator(cluster, "--settle-time=0s");
    cluster.apply(&sysctl_tuning("1"));
    play_until(cluster, &mut hosts, "Stable 1");
    cluster.apply(&sysctl_tuning("2\n[main]\ninclude=nowhere"));
    wait_for(
        || cluster.get("PoolRollout", "worker")["spec"]["leftOut"][0]["reason"].clone(),
        "Invalid",
    );
    let joined = new_host(cluster, "w4");
    joined.write(SWAPPINESS, "60\n");
    // Its agent gives it no label at all.
    cluster.apply(&node_feature("default/w4", "w4", json!({})));
    let joined = joined.running();
    wait_for(|| is_tainted(cluster, "w4"), false);
    assert_eq!((&*joined.read(SWAPPINESS), &*tuned(cluster, "w4")), ("1\n", "True/AsExpected"));
}

fn a_performance_profile_waits_whole_and_goes_back_whole(cluster: &Cluster) {
    let host = FixtureHost::new(cluster, "w1", LINUX).with_grub();
    let _kubelet = kubeadm::with_kubelet(cluster, &host, KUBELET);
    host.write(SWAPPINESS, "60\n");
    host.write("sys/devices/system/cpu/online", "0-3\n");
    set_health(cluster, "w1", "True", "True");
    cluster.apply(&node_feature("default/w1", "w1", intel("0-3")));
    let (mut hosts, _operator) = ([host.running()], operator(cluster, "--settle-time=2s"));
    let reserving = |reserved, isolated| {
        profile("p", "worker", json!({"cpu": {"reserved": reserved, "isolated": isolated}}))
    };
    let set_window = |hours| {
        let mut spec = watchful("Revert");
        spec["windows"] = window_in(hours).0;
        set_policy(cluster, spec);
    };
    let found = |host: &FixtureHost| {
        let runtime = cluster.get("NodeState", "w1")["spec"]["runtime"].take();
        (host.read("proc/cmdline"), host.read("running.yaml"), runtime)
    };
    cluster.apply(&reserving("0", "1-3"));
    play_until(cluster, &mut hosts, "Stable 1");
    let first = found(&hosts[0]);

    set_window(3);
    cluster.apply(&reserving("0-1", "2-3"));
    wait_for_pool(cluster, "Updating=True/WaitingForWindow");
    assert_left_alone(cluster, &hosts[0]);
    assert_eq!(found(&hosts[0]), first);

    // The window closes during the reboot, and the kubelet's part follows all the same.
    set_window(-1);
    hosts[0].shut_down();
    set_window(3);
    play_until(cluster, &mut hosts, "Stable 2");
    let second = found(&hosts[0]);
    assert_contains(&second.1, &["0-1"]);

    set_window(-1);
    cluster.apply(&reserving("0-2", "3"));
    hosts[0].shut_down();
    set_health(cluster, "w1", "True", "False");
    hosts[0].boot();
    play_until(cluster, &mut hosts, "Stable 2");
    assert_eq!(found(&hosts[0]), second);
    wait_for(
        || condition(&cluster.get("PerformanceProfile", "p"), "Available")["status"].take(),
        "False",
    );
}

fn each_kind_of_settings_has_a_canary(cluster: &Cluster) {
    let hosts = three_hosts(cluster);
    cluster.patch("Node", "w1", json!({"metadata": {"labels": {"special": "1"}}}));
    let mut special = tuning("special", "", "[sysctl]\nvm.swappiness=1");
    special["spec"]["recommend"] =
        json!([{"profile": "special", "priority": 5, "match": [{"label": "special"}]}]);
    [special, sysctl_tuning("2"), policy(json!({"canary": {"soak": "1h"}}))]
        .iter()
        .for_each(|one| drop(cluster.apply(one)));
    let _operator = operator(cluster, "--settle-time=0s");
    let values = || hosts.each_ref().map(|host| host.read(SWAPPINESS));
    wait_for(values, ["1\n", "60\n", "60\n"]);
    assert_left_alone(cluster, &hosts[1]);
    assert_eq!(values()[1], "60\n");
    // The second kind's canary never gets well, so it shows who waits for it.
    set_policy(
        cluster,
        json!({"canary": {"soak": "1h"}, "health": {"nodeConditions": [{"type": "GPUHealthy"}]}}),
    );
    let stale = json!([{"type": "Ready", "status": "True"}, {"type": "GPUHealthy", "status": "True", "lastHeartbeatTime": "2020-01-01T00:00:00Z"}]);
    cluster.patch_status("Node", "w2", json!({"conditions": stale}));
    steer(cluster, "promote worker");
    wait_for(values, ["1\n", "2\n", "60\n"]);
    assert_left_alone(cluster, &hosts[2]);
    assert_eq!((&*stage(cluster), &*values()[2]), ("Canary 1", "60\n"));
}

fn a_rename_with_a_mistake_keeps_the_old_object(cluster: &Cluster) {
    let mut hosts = three_hosts(cluster);
    cluster.apply(&machine_config("old", "worker", &["a=1"]));
    let first = operator(cluster, "--settle-time=0s");
    play_until(cluster, &mut hosts, "Stable 1");

    drop(first);
    cluster.delete("MachineConfig", "old");
    cluster.apply(&machine_config("new", "worker", &["a=1", "b=\"open"]));
    let _second = operator(cluster, "--settle-time=0s");
    let left_out = || cluster.get("PoolRollout", "worker")["spec"]["leftOut"].to_string();
    wait_for(|| left_out().contains("its deletion waits for MachineConfig new"), true);
    assert_left_alone(cluster, &hosts[0]);

    cluster.apply(&machine_config("new", "worker", &["a=1"]));
    play_until(cluster, &mut hosts, "Stable 2");
    assert_eq!(hosts.each_ref().map(FixtureHost::boot_id), [2; 3]);
}

/// `w1` has passed `a=2` as the canary, `w2` has failed on it, and `w3` has not had it.
fn fail_at_the_second_node(cluster: &Cluster) -> ([FixtureHost<'_>; 3], Program) {
    let mut hosts = three_hosts(cluster);
    cluster.patch("MachineConfigPool", "worker", json!({"spec": {"maxUnavailable": 1}}));
    let operator = operator(cluster, "--settle-time=0s");
    set_policy(cluster, watchful("Stop"));
    cluster.apply(&machine_config("m", "worker", &["a=2"]));
    hosts[0].reboot();
    hosts[1].shut_down();
    set_health(cluster, "w2", "True", "False");
    hosts[1].boot();
    wait_for(|| stage(cluster), "Failed 1");
    (hosts, operator)
}

fn mending_a_change_that_has_spread_costs_a_healthy_node_one_reboot(cluster: &Cluster) {
    let (mut hosts, _operator) = fail_at_the_second_node(cluster);
    cluster.apply(&machine_config("m", "worker", &["a=3"]));
    play_until(cluster, &mut hosts, "Stable 2");
    assert_eq!(hosts.each_ref().map(|host| host.read("proc/cmdline")), ["quiet a=3"; 3]);
    assert_eq!([hosts[0].boot_id(), hosts[2].boot_id()], [3, 2]);
}

fn a_node_that_a_failure_has_left_behind_holds_up_no_sysctl(cluster: &Cluster) {
    let (mut hosts, _operator) = fail_at_the_second_node(cluster);
    let mut spec = watchful("Stop");
    spec["windows"] = window_in(3).0;
    set_policy(cluster, spec);
    cluster.apply(&sysctl_tuning("1"));
    play_until(cluster, &mut hosts, "Spreading 2");
    wait_for(|| hosts[2].read(SWAPPINESS), "1\n");
    assert_eq!([hosts[0].boot_id(), hosts[2].boot_id()], [2, 1]);
}

fn deleting_a_policy_mends_no_node(cluster: &Cluster) {
    let (hosts, _operator) = fail_at_the_second_node(cluster);
    wait_for(|| hosts[1].is_cordoned(), true);
    cluster.delete("RolloutPolicy", "worker");
    wait_for(|| cluster.get("PoolRollout", "worker")["spec"]["policy"].is_null(), true);
    assert_left_alone(cluster, &hosts[2]);
    assert_eq!((&*stage(cluster), hosts[1].is_cordoned()), ("Failed 1", true));
}
