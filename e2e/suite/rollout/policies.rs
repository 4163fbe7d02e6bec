//! Windows, canaries, health and patient drains.

use k8s_openapi::jiff::Timestamp;

use crate::cli::plan_live::{plan, worker_pool};
use crate::fixture_host::FixtureHost;
use crate::hosts::*;
use crate::rollout::new_nodes::tuned;
use crate::shell::Shell;
use crate::support::*;

pub fn trials() -> Vec<Trial> {
    trials![with_applier:
        a_drain_starts_only_in_a_window_and_ends_with_it,
        a_wrong_policy_is_named_and_holds_its_pool,
        the_others_follow_a_healthy_canary,
        a_failed_change_is_reverted_until_it_is_edited,
        a_sysctl_that_fails_on_its_canary_goes_no_further,
        a_drain_waits_for_work_and_then_gives_way,
        neither_a_new_policy_nor_a_withdrawal_skips_the_canary,
        a_silent_applier_is_passed_over_and_catches_up,
    ]
}

fn hosts(cluster: &Cluster) -> [FixtureHost<'_>; 3] {
    cluster.apply(&worker_pool(json!({"maxUnavailable": 2})));
    ["w1", "w2", "w3"].map(|name| grub_host(cluster, name))
}

fn set_healthy(cluster: &Cluster, node: &str, status: &str) {
    let conditions =
        json!([{"type": "Ready", "status": "True"}, {"type": "GPUHealthy", "status": status}]);
    cluster.patch_status("Node", node, json!({"conditions": conditions}));
}

fn a_drain_starts_only_in_a_window_and_ends_with_it(cluster: &Cluster) {
    let mut host = grub_host(cluster, "w1");
    add_guarded_pod(cluster, "guarded", "w1");
    let operator = operator(cluster, "--settle-time=0s");
    let ((closed, opening), (open, _)) = (window_in(3), window_in(-1));
    set_policy(cluster, json!({"windows": closed}));
    let planned =
        plan(cluster, std::slice::from_ref(&host), &[("-f", &[boot_tuning("t", "a")])], &[]);
    assert_eq!(planned["reboots"], json!(["w1"]));
    assert_contains(&planned["warnings"].to_string(), &[&opening]);

    cluster.apply(&boot_tuning("t", "a"));
    assert_contains(&wait_for_pool(cluster, "Updating=True/WaitingForWindow"), &[&opening]);
    assert_eq!(cluster.get("RolloutPolicy", "worker")["status"]["pools"][0]["nextWindow"], opening);
    for command in [&["status"][..], &["explain", "w1"]] {
        assert_contains(&Shell::on(cluster).run(command).out, &[&opening]);
    }
    assert_left_alone(cluster, &host);
    drop(operator);
    let _successor = self::operator(cluster, "--settle-time=0s");

    let interruptions: [&dyn Fn(bool); 3] = [
        &|is_on| set_policy(cluster, json!({"windows": if is_on { &closed } else { &open }})),
        &|is_on| set_paused(cluster, is_on),
        &|is_on| {
            _ = cluster.patch("Node", "w1", json!({"metadata": {"annotations": {"nodesmith.io/hold": is_on.then_some("a job")}}}))
        },
    ];
    interruptions[0](false);
    for interrupt in interruptions {
        wait_for_pool(cluster, "Updating=True/DrainBlocked");
        interrupt(true);
        wait_for(|| host.is_cordoned(), false);
        assert_left_alone(cluster, &host);
        interrupt(false);
    }
    cluster.delete("Pod", "vendor/guarded");
    host.reboot();
    wait_for_pool(cluster, "Updated=True/AsExpected");
}

fn a_wrong_policy_is_named_and_holds_its_pool(cluster: &Cluster) {
    let host = grub_host(cluster, "w1");
    let _operator = operator(cluster, "--settle-time=0s");
    for (spec, words) in [
        (json!({"windows": [{"days": ["Caturday"]}]}), "windows[0]: \"Caturday\" is not a day"),
        (
            json!({"windows": [{}, {"timeZone": "Berlin"}]}),
            "windows[1]: \"Berlin\" is not a time zone",
        ),
        (json!({"canary": {"soak": "30"}}), "canary.soak: \"30\" is not a duration"),
    ] {
        cluster.apply(&policy(spec));
        assert_contains(
            &wait_for_condition(cluster, "RolloutPolicy", "worker", "Valid=False/InvalidPolicy"),
            &[words],
        );
    }
    cluster.apply(&tuning("t", "worker", "[bootloader]\ncmdline=a\n[sysctl]\nvm.swappiness=1"));
    wait_for_pool(cluster, "Degraded=True/InvalidPolicy");
    assert_left_alone(cluster, &host);
    assert_eq!(host.read(SWAPPINESS), "60\n");
    cluster.delete("RolloutPolicy", "worker");
    wait_for(|| (host.has_asked_for_reboot(), host.read(SWAPPINESS)), (true, "1\n".to_owned()));
}

fn the_others_follow_a_healthy_canary(cluster: &Cluster) {
    let mut hosts = hosts(cluster);
    let _operator = operator(cluster, "--settle-time=0s");
    let spec = |soak| json!({"canary": {"soak": soak}, "health": {"pods": {"matchLabels": {"app": "driver"}}}});
    set_policy(cluster, spec("1h"));
    let planned = plan(cluster, &hosts, &[("-f", &[boot_tuning("t", "a")])], &[]);
    assert_eq!(planned["waves"], json!([["w1"], ["w2", "w3"]]));

    let mut driver = pod("vendor/driver", "w1");
    driver["metadata"]["labels"] = map("app=driver");
    driver["metadata"]["ownerReferences"] = json!([{"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "driver", "uid": "1", "controller": true}]);
    let start_driver = || {
        cluster.apply(&driver);
        cluster.patch_status(
            "Pod",
            "vendor/driver",
            json!({"conditions": [{"type": "Ready", "status": "True"}]}),
        );
    };
    start_driver();
    cluster.apply(&boot_tuning("t", "a"));
    hosts[0].shut_down();
    cluster.delete("Pod", "vendor/driver");
    settle_rollout(cluster);
    hosts[0].boot();
    assert_contains(
        &wait_for_pool(cluster, "Updating=True/Soaking"),
        &["w1", "DaemonSet vendor/driver"],
    );
    hosts[1..].iter().for_each(|host| assert_left_alone(cluster, host));
    start_driver();
    assert_contains(
        &wait_for_pool(cluster, "Updating=True/WaitingForCanaries"),
        &["w2, w3: w1 must stay healthy"],
    );
    assert_left_alone(cluster, &hosts[1]);

    set_policy(cluster, spec("1s"));
    wait_for(|| hosts.each_ref().map(FixtureHost::has_asked_for_reboot), [false, true, true]);
    hosts[1..].iter_mut().for_each(FixtureHost::boot);
    wait_for_pool(cluster, "Updated=True/AsExpected");
    wait_for(
        || {
            cluster.get("RolloutPolicy", "worker")["status"]["pools"][0]["goodKernelArguments"]
                .take()
        },
        json!(["a"]),
    );
}

fn a_failed_change_is_reverted_until_it_is_edited(cluster: &Cluster) {
    let mut hosts = hosts(cluster);
    let first = operator(cluster, "--settle-time=0s");
    let is_updated =
        || condition(&cluster.get("MachineConfigPool", "worker"), "Updated")["status"] == "True";
    let roll_out = |hosts: &mut [FixtureHost], line: &str| {
        cluster.apply(&boot_tuning("t", line));
        reboot_until(hosts, |hosts| {
            hosts.iter().all(|host| host.read("proc/cmdline").ends_with(line)) && is_updated()
        });
    };
    roll_out(&mut hosts, "good");
    hosts.iter().for_each(|host| set_healthy(cluster, host.name, "True"));
    let spec = |on_failure| json!({"canary": {}, "health": {"nodeConditions": [{"type": "GPUHealthy"}], "timeout": "1s"}, "onFailure": on_failure});
    set_policy(cluster, spec("Stop"));
    cluster.apply(&boot_tuning("t", "bad"));
    hosts[0].shut_down();
    set_healthy(cluster, "w1", "False");
    // The second starts with the applier's answer, so the Node must have reported its boot by then.
    hosts[0].boot_without_applier();
    hosts[0].restart();
    assert_contains(
        &wait_for_pool(cluster, "Degraded=True/RolloutFailed"),
        &["node w1", "GPUHealthy is not True"],
    );
    hosts[1..].iter().for_each(|host| assert_left_alone(cluster, host));
    assert_eq!((hosts[0].is_cordoned(), hosts[0].has_asked_for_reboot()), (true, false));

    set_policy(cluster, spec("Revert"));
    hosts[0].shut_down();
    set_healthy(cluster, "w1", "True");
    drop(first);
    hosts[0].boot();
    let _successor = operator(cluster, "--settle-time=0s");
    wait_for_pool(cluster, "Updated=False/RolloutFailed");
    hosts.iter().for_each(|host| assert_left_alone(cluster, host));
    assert_contains(
        &wait_for_pool(cluster, "Degraded=True/RolloutFailed"),
        &["until you edit the change"],
    );
    assert_eq!(hosts.each_ref().map(|host| host.read("proc/cmdline")), ["quiet good"; 3]);
    assert_eq!(hosts.each_ref().map(FixtureHost::boot_id), [4, 2, 2]);

    set_policy(cluster, json!({"onFailure": "Revert"}));
    roll_out(&mut hosts, "better");
    wait_for_pool(cluster, "Degraded=False/AsExpected");
}

fn a_sysctl_that_fails_on_its_canary_goes_no_further(cluster: &Cluster) {
    let hosts = hosts(cluster);
    let _operator = operator(cluster, "");
    set_policy(cluster, json!({"canary": {}}));
    let values = || hosts.each_ref().map(|host| host.read(SWAPPINESS));
    cluster.apply(&tuning("t", "worker", "[sysctl]\nvm.swappiness=1\nvm.misspelt=1"));
    assert_contains(
        &wait_for_pool(cluster, "Degraded=True/RolloutFailed"),
        &["node w1", "vm.misspelt"],
    );
    settle_tuning(cluster);
    assert_eq!(
        (values(), cluster.names("NodeState").len()),
        (["1\n", "60\n", "60\n"].map(String::from), 1)
    );
    set_policy(cluster, json!({"canary": {"soak": "2h"}}));
    let edited = Timestamp::now().as_second();
    cluster.apply(&tuning("t", "worker", "[sysctl]\nvm.swappiness=2"));
    let record = || cluster.get("RolloutPolicy", "worker")["status"]["pools"][0].take();
    let soak = wait_until("the soak", || record()["canarySoaks"][0].clone(), Value::is_object);
    let end: Timestamp = soak["until"].as_str().unwrap().parse().unwrap();
    assert!(
        (edited..=Timestamp::now().as_second()).contains(&(end.as_second() - 2 * 3600)),
        "{soak}"
    );
    assert_eq!(values().iter().filter(|value| *value == "2\n").count(), 1);
    set_policy(cluster, json!({"canary": {}}));
    wait_for(values, ["2\n"; 3]);
    wait_for_pool(cluster, "Degraded=False/AsExpected");

    let conditions = || ["w1", "w2", "w3"].map(|node| tuned(cluster, node));
    wait_for(conditions, ["True/AsExpected"; 3]);
    set_policy(cluster, json!({"canary": {"soak": "2h"}}));
    settle_tuning(cluster);
    cluster.apply(&tuning("t", "worker", "[sysctl]\nvm.swappiness=3"));
    wait_for(values, ["3\n", "2\n", "2\n"]);
    wait_for(conditions, ["True/AsExpected", "False/Applying", "False/Applying"]);
    wait_for_pool(cluster, "Updated=False/WaitingForCanaries");
}

fn a_drain_waits_for_work_and_then_gives_way(cluster: &Cluster) {
    let mut hosts = hosts(cluster);
    cluster.apply(&worker_pool(json!({"maxUnavailable": 1, "paused": true})));
    let (mut job, mut kept) = (pod("vendor/job", "w1"), pod("vendor/kept", "w2"));
    job["metadata"]["labels"] = map("job=training");
    kept["metadata"]["annotations"] = map("karpenter.sh/do-not-disrupt=true");
    [job, kept, pod("vendor/other", "w1")].iter().for_each(|pod| drop(cluster.apply(pod)));
    let _operator = operator(cluster, "--settle-time=0s");
    let spec = |timeout| json!({"drain": {"waitForPods": {"matchLabels": {"job": "training"}}, "timeout": timeout}});
    set_policy(cluster, spec("1h"));
    // The window keeps the first host that answers from going first.
    cluster.patch("RolloutPolicy", "worker", json!({"spec": {"windows": window_in(3).0}}));
    settle_rollout(cluster);
    set_paused(cluster, false);
    cluster.apply(&boot_tuning("t", "a"));
    hosts.iter().for_each(|host| _ = host.wait_for_answer("boot", "Pending"));
    settle_rollout(cluster);
    cluster.patch("RolloutPolicy", "worker", json!({"spec": {"windows": null}}));
    hosts[2].reboot();
    assert_contains(&wait_for_pool(cluster, "Updating=True/WaitingForPods"), &["w1", "vendor/job"]);

    set_policy(cluster, spec("5s"));
    wait_for_event(cluster, "w1", "other nodes go first");
    wait_for_event(cluster, "w2", "other nodes go first");
    assert_eq!(["job", "kept", "other"].map(|name| is_evicted(cluster, name)), [false; 3]);
    cluster.patch_status("Pod", "vendor/job", json!({"phase": "Succeeded"}));
    end_once_evicted(cluster, "other");
    hosts[0].reboot();
    assert!(!hosts[1].has_asked_for_reboot());
}

fn neither_a_new_policy_nor_a_withdrawal_skips_the_canary(cluster: &Cluster) {
    let mut hosts = hosts(cluster);
    let _operator = operator(cluster, "--settle-time=0s");
    let set_soak = |soak| set_policy(cluster, json!({"canary": {"soak": soak}}));
    let assert_only_the_canary_goes = |hosts: &mut [FixtureHost]| {
        let asked = || hosts.iter().position(FixtureHost::has_asked_for_reboot);
        let canary = wait_until("a canary", asked, Option::is_some).unwrap();
        hosts[canary].boot();
        wait_for_pool(cluster, "Updating=True/WaitingForCanaries");
        // The pause covers the moment without a policy.
        set_paused(cluster, true);
        settle_rollout(cluster);
        cluster.delete("RolloutPolicy", "worker");
        set_soak("1h");
        set_paused(cluster, false);
        wait_for_pool(cluster, "Updating=True/WaitingForCanaries");
        hosts.iter().for_each(|host| assert_left_alone(cluster, host));
    };
    set_soak("1h");
    cluster.apply(&boot_tuning("t", "a"));
    assert_only_the_canary_goes(&mut hosts);
    set_soak("0s");
    let good = || {
        cluster.get("RolloutPolicy", "worker")["status"]["pools"][0]["goodKernelArguments"].take()
    };
    reboot_until(&mut hosts, |_| good() == json!(["a"]));

    set_soak("1h");
    cluster.delete("NodeTuning", "t");
    let asked = || hosts.iter().position(FixtureHost::has_asked_for_reboot);
    let canary = wait_until("a canary", asked, Option::is_some).unwrap();
    hosts[canary].boot();
    wait_for_pool(cluster, "Updating=True/WaitingForCanaries");
    hosts.iter().for_each(|host| assert_left_alone(cluster, host));
    set_soak("0s");
    reboot_until(&mut hosts, |_| cluster.names("NodeState").is_empty());
}

fn a_silent_applier_is_passed_over_and_catches_up(cluster: &Cluster) {
    let mut hosts = hosts(cluster);
    hosts[0].stop();
    let _operator = operator(cluster, "");
    cluster.apply(&tuning("t", "worker", "[sysctl]\nvm.swappiness=1"));
    let values = |hosts: &[FixtureHost; 3]| hosts.each_ref().map(|host| host.read(SWAPPINESS));
    wait_for(|| values(&hosts), ["60\n", "1\n", "1\n"]);
    hosts[0].restart();
    wait_for_pool(cluster, "Updated=True/AsExpected");
    assert_eq!(values(&hosts), ["1\n"; 3]);
}
