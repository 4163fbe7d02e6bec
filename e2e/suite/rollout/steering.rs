//! `nodesmith rollout`.

use super::pool::*;
use crate::fixture_host::FixtureHost;
use crate::hosts::*;
use crate::support::*;

pub fn trials() -> Vec<Trial> {
    trials![with_applier:
        undo_goes_back_until_a_retry_and_ten_revisions_are_kept,
        promote_ends_a_soak_and_passes_a_window,
        promote_lets_one_sick_node_go_first,
        a_pause_holds_sysctls_and_shows,
        a_repair_that_a_pause_holds_says_so,
        skip_goes_on_without_a_dead_canary,
        retry_tries_a_failed_change_again,
        an_unknown_name_changes_nothing, a_deleted_record_retries_nothing,
    ]
}

fn values<const N: usize>(hosts: &[FixtureHost; N]) -> [String; N] {
    hosts.each_ref().map(|host| host.read(SWAPPINESS).trim().into())
}

fn undo_goes_back_until_a_retry_and_ten_revisions_are_kept(cluster: &Cluster) {
    let mut hosts = [grub_host(cluster, "w1")];
    let _operator = operator(cluster, "--settle-time=0s");
    for number in 1..=12 {
        cluster.apply(&sysctl_tuning(&number.to_string()));
        play_until(cluster, &mut hosts, &format!("Stable {number}"));
    }
    let history: Value = steer(cluster, "history worker -o json").parse().unwrap();
    let mut numbers = Vec::from_iter(
        history["revisions"].as_array().unwrap().iter().map(|one| one["number"].as_u64().unwrap()),
    );
    numbers.sort();
    assert_eq!(numbers, Vec::from_iter(3..=12));
    assert_contains(
        &steer(cluster, "history worker --revision 12"),
        &["swappiness=11", "swappiness=12"],
    );

    steer(cluster, "undo worker");
    play_until(cluster, &mut hosts, "Stable 11");
    steer(cluster, "undo worker --to 4");
    play_until(cluster, &mut hosts, "Stable 4");
    settle_rollout(cluster);
    assert_eq!(values(&hosts), ["4"]);
    assert_contains(&steer(cluster, "history --node w1"), &["11", "12"]);
    steer(cluster, "retry worker");
    play_until(cluster, &mut hosts, "Stable 13");
    assert_eq!(values(&hosts), ["12"]);
    // Revision 13 changed 4, so those in between are passed over.
    steer(cluster, "undo worker");
    play_until(cluster, &mut hosts, "Stable 4");
}

fn promote_ends_a_soak_and_passes_a_window(cluster: &Cluster) {
    let mut hosts = three_hosts(cluster);
    let _operator = operator(cluster, "--settle-time=0s");
    set_policy(cluster, json!({"canary": {"soak": "5h"}, "windows": window_in(3).0}));
    cluster.apply(&sysctl_tuning("1"));
    wait_for(|| values(&hosts), ["1", "60", "60"]);
    steer(cluster, "promote worker");
    play_until(cluster, &mut hosts, "Stable 1");
    assert_eq!(values(&hosts), ["1"; 3]);

    cluster.apply(&machine_config("m", "worker", &["a"]));
    wait_for_pool(cluster, "Updating=True/WaitingForWindow");
    steer(cluster, "promote worker --now");
    play_until(cluster, &mut hosts, "Stable 2");
    cluster.apply(&machine_config("m", "worker", &["b"]));
    wait_for_pool(cluster, "Updating=True/WaitingForWindow");
    assert_eq!(hosts.each_ref().map(FixtureHost::boot_id), [2; 3]);
}

fn promote_lets_one_sick_node_go_first(cluster: &Cluster) {
    let mut hosts = three_hosts(cluster);
    hosts.iter().for_each(|host| set_health(cluster, host.name, "True", "False"));
    let _operator = operator(cluster, "--settle-time=0s");
    set_policy(cluster, watchful("Stop"));
    cluster.apply(&machine_config("m", "worker", &["a"]));
    wait_for_pool(cluster, "Updated=False/NoCanary");
    assert_ne!(nodesmith(cluster, "status --check").code, 0);
    steer(cluster, "promote worker");
    hosts[0].shut_down();
    hosts[1..].iter().for_each(|host| assert_left_alone(cluster, host));
    play_until(cluster, &mut hosts, "Stable 1");
}

fn a_repair_that_a_pause_holds_says_so(cluster: &Cluster) {
    let mut hosts = three_hosts(cluster);
    let _operator = operator(cluster, "--settle-time=0s");
    set_policy(cluster, watchful("Stop"));
    cluster.apply(&config("m", "", FILE, "bad"));
    play_until(cluster, &mut hosts, "Failed 1");
    steer(cluster, "pause worker");
    assert_contains(&steer(cluster, "undo worker"), &["`rollout resume`"]);
    assert_contains(&wait_for_pool(cluster, "Updating=False/Paused"), &["w1"]);
    steer(cluster, "resume worker");
    play_until(cluster, &mut hosts, "Stable 0");
}

fn a_pause_holds_sysctls_and_shows(cluster: &Cluster) {
    let mut hosts = three_hosts(cluster);
    let _operator = operator(cluster, "--settle-time=0s");
    wait_for(|| stage(cluster), "Stable 0");
    steer(cluster, "pause worker");
    cluster.apply(&sysctl_tuning("1"));
    wait_for_pool(cluster, "Updated=False/Paused");
    assert_contains(&nodesmith(cluster, "status").out, &["paused", "w1"]);
    assert_eq!(values(&hosts), ["60"; 3]);
    steer(cluster, "resume worker");
    play_until(cluster, &mut hosts, "Stable 1");
    assert_eq!(values(&hosts), ["1"; 3]);
}

fn skip_goes_on_without_a_dead_canary(cluster: &Cluster) {
    let mut hosts = three_hosts(cluster);
    let _operator = operator(cluster, "--settle-time=0s");
    cluster.apply(&boot_tuning("t", "a"));
    hosts[0].shut_down();
    steer(cluster, "skip w1");
    hosts[1].shut_down();
    assert_left_alone(cluster, &hosts[2]);
    play_until(cluster, &mut hosts[1..], "Stable 1");
}

fn retry_tries_a_failed_change_again(cluster: &Cluster) {
    let mut hosts = three_hosts(cluster);
    let _operator = operator(cluster, "--settle-time=0s");
    set_policy(cluster, json!({"onFailure": "Revert"}));
    hosts[0].write("other-entry", "");
    cluster.apply(&boot_tuning("t", "a"));
    hosts[0].reboot();
    wait_for_pool(cluster, "Degraded=True/RolloutFailed");
    play_until(cluster, &mut hosts, "Stable 0");
    hosts[0].remove("other-entry");
    steer(cluster, "retry worker");
    play_until(cluster, &mut hosts, "Stable 2");
    assert_eq!(hosts.each_ref().map(|host| host.read("proc/cmdline")), ["quiet a"; 3]);
}

fn an_unknown_name_changes_nothing(cluster: &Cluster) {
    let mut hosts = [grub_host(cluster, "w1")];
    let _operator = operator(cluster, "--settle-time=0s");
    cluster.apply(&sysctl_tuning("1"));
    play_until(cluster, &mut hosts, "Stable 1");
    let before = version(cluster, "PoolRollout", "worker");
    for (line, words) in [
        ("history wroker", "no pool \"wroker\""),
        ("pause wroker", "no pool \"wroker\""),
        ("skip w9", "no Node \"w9\""),
        ("undo worker", "--to 0 takes all"),
        ("undo worker --to 7", "no revision 7"),
        ("history worker --revision 7", "no revision 7"),
        ("retry worker", "nothing of it has failed"),
        ("promote worker", "no revision of it is on its way"),
    ] {
        let output = nodesmith(cluster, &format!("rollout {line}"));
        assert_contains(&output.err, &[words]);
        assert_ne!(output.code, 0);
    }
    assert_eq!(version(cluster, "PoolRollout", "worker"), before);
}

fn a_deleted_record_retries_nothing(cluster: &Cluster) {
    let mut hosts = three_hosts(cluster);
    let _operator = operator(cluster, "--settle-time=0s");
    cluster.apply(&sysctl_tuning("1"));
    play_until(cluster, &mut hosts, "Stable 1");
    cluster.apply(&sysctl_tuning("2\nvm.misspelt=1"));
    play_until(cluster, &mut hosts, "Failed 2");
    cluster.delete("PoolRollout", "worker");
    assert_contains(&wait_for_pool(cluster, "Updated=False/Undone"), &["NodeTuning t"]);
    assert_eq!((&*stage(cluster), values(&hosts)), ("Stable 1", ["1"; 3].map(String::from)));
}
