//! The shape of a fleet: racks, chosen canaries, an only node, one that is away, and those of other operators.

use super::pool::*;
use crate::cli::plan_live::worker_pool;
use crate::hosts::*;
use crate::shell::Shell;
use crate::support::*;

pub fn trials() -> Vec<Trial> {
    trials![with_applier:
        the_chosen_canary_goes_first_and_then_one_rack_at_a_time,
        a_clusters_only_node_keeps_its_pods,
        no_pod_is_evicted_for_a_drain_that_cannot_finish,
        a_node_that_is_away_holds_nothing_and_catches_up,
        a_neighbours_node_counts_and_is_left_alone,
    ]
}

fn argument() -> Value {
    host_config("a", "", json!({"kernelArguments": ["a"]}))
}

fn label(cluster: &Cluster, node: &str, labels: Value) {
    cluster.patch("Node", node, json!({"metadata": {"labels": labels}}));
}

fn the_chosen_canary_goes_first_and_then_one_rack_at_a_time(cluster: &Cluster) {
    let mut hosts = Vec::from(three_hosts(cluster));
    hosts.push(grub_host(cluster, "w4"));
    for (node, rack) in [("w1", "a"), ("w2", "b"), ("w3", "a"), ("w4", "c")] {
        label(cluster, node, json!({"rack": rack}));
    }
    let _operator = operator(cluster, "");
    let canary = json!({"nodeSelector": {"matchLabels": {"rack": "c"}}, "approval": true});
    let topology = json!([{"key": "rack", "maxDomains": 1}, {"key": "rakc", "maxPerDomain": 1}]);
    set_policy(cluster, json!({"canary": canary, "topology": topology}));
    wait_for_reports(cluster, &hosts);
    let plan = Shell::on(cluster).input(argument().to_string()).run(&["plan", "-ojson", "-f-"]);
    let plan: Value = serde_json::from_str(&plan.out).unwrap();
    assert_eq!(plan["waves"], json!([["w4"], ["w1", "w3"], ["w2"]]), "{plan}");
    assert_contains(
        &cluster.get("RolloutPolicy", "worker")["status"].to_string(),
        &["no node has the label rakc"],
    );

    cluster.apply(&argument());
    hosts[3].reboot();
    wait_for_condition(cluster, "HostConfig", "a", "Reconciling=True/WaitingForApproval");
    hosts.iter().for_each(|host| assert_left_alone(cluster, host));
    steer(cluster, "promote worker");
    hosts[0].shut_down();
    hosts[2].shut_down();
    hosts[0].boot();
    wait_for(|| hosts[0].is_cordoned(), false);
    assert_left_alone(cluster, &hosts[1]);
    hosts[2].boot();
    play_until(cluster, &mut hosts, "Stable 1");
}

fn a_clusters_only_node_keeps_its_pods(cluster: &Cluster) {
    let mut host = grub_host(cluster, "w1");
    cluster.delete("Node", OTHER_NODE);
    add_guarded_pod(cluster, "app", "w1");
    let _operator = operator(cluster, "");
    cluster.apply(&argument());
    host.shut_down();
    assert_eq!((host.is_cordoned(), is_evicted(cluster, "app")), (false, false));
    host.boot();
    wait_for_condition(cluster, "HostConfig", "a", "Ready=True/AsExpected");
}

fn no_pod_is_evicted_for_a_drain_that_cannot_finish(cluster: &Cluster) {
    let mut hosts = three_hosts(cluster);
    cluster.apply(&pod("vendor/free", "w1"));
    add_guarded_pod(cluster, "guarded", "w1");
    let _operator = operator(cluster, "");
    cluster.apply(&argument());
    let blocks = |out: &String| out.contains("vendor/guarded");
    wait_until("the blocked drain", || nodesmith(cluster, "status").out, blocks);
    assert!(!is_evicted(cluster, "free") && !cluster.get("Pod", "vendor/free").is_null());
    allow_evictions(cluster, "guarded", 1);
    end_once_evicted(cluster, "guarded");
    end_once_evicted(cluster, "free");
    hosts[0].shut_down();
}

fn a_node_that_is_away_holds_nothing_and_catches_up(cluster: &Cluster) {
    let mut hosts = three_hosts(cluster);
    cluster.apply(&worker_pool(json!({"maxUnavailable": 1})));
    hosts[0].stop();
    let away =
        json!({"type": "Ready", "status": "Unknown", "lastTransitionTime": "2020-01-01T00:00:00Z"});
    cluster.patch_status("Node", "w1", json!({"conditions": [away]}));
    let _operator = operator(cluster, "");
    cluster.apply(&argument());
    reboot_until(&mut hosts[1..], |hosts| hosts.iter().all(|host| host.boot_id() == 2));
    wait_until("its name", || nodesmith(cluster, "status").out, |out| out.contains("w1"));
    set_health(cluster, "w1", "True", "True");
    hosts[0].restart();
    hosts[0].reboot();
    wait_for_condition(cluster, "HostConfig", "a", "Ready=True/AsExpected");
}

fn a_neighbours_node_counts_and_is_left_alone(cluster: &Cluster) {
    const UPGRADE: &str = "nvidia.com/gpu-driver-upgrade-state";
    let mut hosts = three_hosts(cluster);
    cluster.apply(&worker_pool(json!({"maxUnavailable": 1})));
    label(cluster, "w1", json!({UPGRADE: "pod-restart-required"}));
    let _operator = operator(cluster, "");
    cluster.apply(&argument());
    let names = |out: &String| out.contains("NVIDIA");
    wait_until("the neighbour", || nodesmith(cluster, "status").out, names);
    hosts.iter().for_each(|host| assert_left_alone(cluster, host));

    label(cluster, "w1", json!({UPGRADE: "upgrade-done"}));
    let is_spared = |name: &str| labels(cluster, name).contains("exclude-from-remediation=true");
    let asks = || hosts.iter().position(|host| host.has_asked_for_reboot());
    let first = wait_until("a reboot", asks, Option::is_some).unwrap();
    assert!(is_spared(hosts[first].name));
    play_until(cluster, &mut hosts, "Stable 1");
    wait_for(|| ["w1", "w2", "w3"].map(is_spared), [false; 3]);
}
