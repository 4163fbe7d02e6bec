//! Reboots that a person or a package manager asks for.

use super::pool::*;
use crate::fixture_host::FixtureHost;
use crate::hosts::*;
use crate::support::*;

const SENTINEL: &str = "run/reboot-required";

pub fn trials() -> Vec<Trial> {
    trials![with_applier:
        a_request_waits_for_its_window_and_stops_at_a_failed_canary,
        a_sentinel_shares_the_reboot_of_a_change_and_never_loops,
        a_host_without_systemd_is_not_drained_for_a_request,
    ]
}

#[track_caller]
fn reboot(cluster: &Cluster, line: &str) {
    let output = nodesmith(cluster, &format!("reboot {line}"));
    assert_eq!(output.code, 0, "{}", output.err);
}

#[track_caller]
fn reboot_to(cluster: &Cluster, hosts: &mut [FixtureHost; 3], boots: [usize; 3]) {
    reboot_until(hosts, |hosts| {
        hosts.iter().zip(boots).all(|(host, boot)| host.boot_id() == boot && !host.is_cordoned())
    });
    wait_for_pool(cluster, "Rebooting=False/AsExpected");
    hosts.iter().for_each(|host| assert_left_alone(cluster, host));
}

fn a_request_waits_for_its_window_and_stops_at_a_failed_canary(cluster: &Cluster) {
    let mut hosts = three_hosts(cluster);
    let _operator = operator(cluster, "");
    let mut spec = watchful("Stop");
    spec["windows"] = window_in(5).0;
    set_policy(cluster, spec);
    assert_eq!(nodesmith(cluster, "reboot w1 w9").code, 1);
    reboot(cluster, "w2");
    wait_for_pool(cluster, "Rebooting=True/WaitingForWindow");
    assert_left_alone(cluster, &hosts[1]);
    reboot(cluster, "w2 --cancel");
    reboot(cluster, "w3 --now");
    reboot_to(cluster, &mut hosts, [1, 1, 2]);

    set_policy(cluster, watchful("Stop"));
    reboot(cluster, "--pool worker");
    hosts[0].shut_down();
    assert!(hosts[0].is_cordoned());
    set_health(cluster, "w1", "True", "False");
    hosts[0].boot();
    wait_for_pool(cluster, "Stalled=True/RolloutFailed");
    let status = nodesmith(cluster, "status --check");
    assert_eq!(status.code, 3);
    assert_contains(&status.out, &["w1", "GPUHealthy"]);
    hosts[1..].iter().for_each(|host| assert_left_alone(cluster, host));

    // The sick node holds neither the other reboots nor a later change.
    cluster.apply(&crate::cli::plan_live::worker_pool(json!({"maxUnavailable": 1})));
    steer(cluster, "retry worker");
    reboot_until(&mut hosts, |hosts| hosts[1].boot_id() == 2 && hosts[2].boot_id() == 3);
    cluster.apply(&sysctl_tuning("1"));
    wait_for(|| stage(cluster), "Stable 1");
    set_health(cluster, "w1", "True", "True");
    reboot_to(cluster, &mut hosts, [2, 2, 3]);
    assert_contains(&steer(cluster, "history worker"), &["reboot"]);
}

fn a_sentinel_shares_the_reboot_of_a_change_and_never_loops(cluster: &Cluster) {
    let mut hosts = three_hosts(cluster);
    let _operator = operator(cluster, "");
    let spec = json!({"reboot": {"whenFileExists": format!("/{SENTINEL}")}});
    hosts[1].write(SENTINEL, "");
    let mut closed = spec.clone();
    closed["windows"] = window_in(5).0;
    set_policy(cluster, closed);
    cluster.apply(&host_config("a", "", json!({"kernelArguments": ["a"]})));
    wait_for_pool(cluster, "Rebooting=True/WaitingForReboot");
    wait_for_condition(cluster, "HostConfig", "a", "Reconciling=True/WaitingForWindow");

    // A fixture's /run outlives its boots, so this sentinel does.
    set_policy(cluster, spec);
    reboot_to(cluster, &mut hosts, [2, 2, 2]);
    assert_eq!(hosts[1].read("proc/cmdline"), "quiet a");
    let warns = |out: &String| out.contains(SENTINEL) && out.contains("w2");
    wait_until("the warning", || nodesmith(cluster, "status").out, warns);

    hosts[2].write(SENTINEL, "");
    hosts[2].restart();
    hosts[2].shut_down();
    hosts[2].remove(SENTINEL);
    hosts[2].boot();
    reboot_to(cluster, &mut hosts, [2, 2, 3]);
}

fn a_host_without_systemd_is_not_drained_for_a_request(cluster: &Cluster) {
    let mut hosts = three_hosts(cluster);
    std::fs::remove_dir_all(hosts[0].path("run/systemd")).unwrap();
    let _operator = operator(cluster, "");
    wait_for_pool(cluster, "Updated=True/AsExpected");
    reboot(cluster, "--pool worker");
    reboot_until(&mut hosts, |hosts| hosts.iter().map(FixtureHost::boot_id).eq([1, 2, 2]));
    assert_left_alone(cluster, &hosts[0]);
    assert_contains(&nodesmith(cluster, "status").out, &["systemd does not run"]);
}
