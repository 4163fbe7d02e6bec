//! KubeletConfigs on a fixture host.

use crate::cli::plan_live::{host_changes, plan};
use crate::fixture_host::FixtureHost;
use crate::hosts::*;
use crate::kubeadm::{self, KUBELET};
use crate::support::*;

const CHECKPOINT: &str = "var/lib/kubelet/cpu_manager_state";

pub fn trials() -> Vec<Trial> {
    trials![with_applier:
        a_policy_needs_a_drain_and_other_fields_do_not,
        a_mistake_or_a_clash_is_named_and_changes_nothing,
        a_kubelet_that_an_upgrade_has_stranded_gets_its_policy_back,
    ]
}

#[track_caller]
fn wait(cluster: &Cluster, name: &str, expected: &str) -> String {
    wait_for_condition(cluster, "KubeletConfig", name, expected)
}

fn a_policy_needs_a_drain_and_other_fields_do_not(cluster: &Cluster) {
    let host = FixtureHost::new(cluster, "w1", LINUX);
    let _kubelet = kubeadm::with_kubelet(cluster, &host, KUBELET);
    let (own, host) = (host.read(KUBELET), host.running());
    host.write(CHECKPOINT, "none");
    cluster.apply(&pod("vendor/work", "w1"));
    let _operator = operator(cluster, "--settle-time=0s");

    cluster.apply(&kubelet_config("pods", "worker", json!({"maxPods": 250})));
    wait(cluster, "pods", "Applied=True/AsExpected");
    assert_contains(&host.read("running.yaml"), &["maxPods: 250"]);
    assert_eq!((is_evicted(cluster, "work"), &*host.read(CHECKPOINT)), (false, "none"));

    let pinning = [kubelet_config(
        "cpus",
        "worker",
        json!({"cpuManagerPolicy": "static", "reservedSystemCPUs": "0"}),
    )];
    let planned = plan(cluster, std::slice::from_ref(&host), &[("-f", &pinning)], &[]);
    assert_eq!([&planned["drains"], &planned["reboots"]], [&json!(["w1"]), &json!([])]);
    assert_eq!(planned["evictions"][0]["name"], "work");
    assert_eq!(planned["machines"][0]["kubeletFile"], format!("/{KUBELET}"));
    assert_eq!(
        host_changes(&planned, "w1", "kubelet"),
        ["cpuManagerPolicy=static", "reservedSystemCPUs=0"]
    );
    cluster.apply(&pinning[0]);
    wait_for(|| is_evicted(cluster, "work"), true);
    assert!(host.is_cordoned() && !host.read(KUBELET).contains("static"));
    end_once_evicted(cluster, "work");
    wait(cluster, "cpus", "Applied=True/AsExpected");
    assert_eq!(
        (host.calls("systemctl stop kubelet"), &*host.read("at-start")),
        (1, "config.yaml\npki\n")
    );
    assert!(!host.is_cordoned());

    ["cpus", "pods"].into_iter().for_each(|name| cluster.delete("KubeletConfig", name));
    wait_for(|| cluster.names("NodeState").len(), 0);
    assert_eq!((host.read(KUBELET), host.calls("systemctl stop kubelet")), (own, 2));
}

fn a_kubelet_that_an_upgrade_has_stranded_gets_its_policy_back(cluster: &Cluster) {
    let host = FixtureHost::new(cluster, "w1", LINUX);
    let _kubelet = kubeadm::with_kubelet(cluster, &host, KUBELET);
    let (own, mut host) = (host.read(KUBELET), host.running());
    let _operator = operator(cluster, "--settle-time=0s");
    let settings = json!({"cpuManagerPolicy": "static", "reservedSystemCPUs": "0"});
    cluster.apply(&kubelet_config("cpus", "worker", settings));
    wait_for(|| crate::rollout::pool::stage(cluster), "Stable 1");

    // kubeadm writes the cluster's own file back, and the kubelet exits on its checkpoint.
    host.stop();
    [KUBELET, "running.yaml"].into_iter().for_each(|path| host.write(path, &own));
    let not_ready = json!({"conditions": [{"type": "Ready", "status": "Unknown"}]});
    cluster.patch_status("Node", "w1", not_ready);
    let host = host.running();
    wait_for(|| host.read("running.yaml").contains("static"), true);
}

fn a_mistake_or_a_clash_is_named_and_changes_nothing(cluster: &Cluster) {
    let host = FixtureHost::new(cluster, "w1", LINUX);
    let _kubelet = kubeadm::with_kubelet(cluster, &host, KUBELET);
    let host = host.running();
    let _operator = operator(cluster, "--settle-time=0s");
    let good = kubelet_config("k", "worker", json!({"maxPods": 250}));
    cluster.apply(&good);
    wait(cluster, "k", "Applied=True/AsExpected");
    let applied = host.read(KUBELET);

    for (pool, fields, reason, text) in [
        ("worker", json!({"maxPod": 1}), "InvalidConfiguration", "did you mean maxPods?"),
        ("worker", json!({"maxPods": "many"}), "InvalidConfiguration", "maxPods: it must be"),
        ("worker", json!({"authentication": {}}), "InvalidConfiguration", "cut the node off"),
        ("worker", json!({"cpuManagerPolicy": "Static"}), "InvalidConfiguration", "not one of"),
        ("worker", json!({"cpuManagerPolicy": "static"}), "NodeFailed", "needs reservedSystemCPUs"),
        ("wroker", json!({"maxPods": 250}), "NoMatchingPool", "selects no pool"),
    ] {
        cluster.apply(&good);
        wait(cluster, "k", "Applied=True/AsExpected");
        cluster.apply(&kubelet_config("k", pool, fields));
        assert_contains(&wait(cluster, "k", &format!("Degraded=True/{reason}")), &[text]);
    }
    cluster.apply(&good);
    cluster.apply(&kubelet_config("other", "worker", json!({"maxPods": 9})));
    assert_contains(
        &wait(cluster, "other", "Degraded=True/KubeletConflict"),
        &["KubeletConfig k and", "maxPods"],
    );
    cluster.delete("KubeletConfig", "other");
    wait(cluster, "k", "Applied=True/AsExpected");
    assert_eq!((host.read(KUBELET), host.calls("systemctl restart")), (applied, 1));

    cluster.apply(&node("cp", "node-role.kubernetes.io/control-plane"));
    cluster.apply(&kubelet_config("k", "worker", json!({"nodeStatusUpdateFrequency": "15s"})));
    cluster.apply(&node_config(json!({"workerLatencyProfile": "Default"})));
    let message =
        wait_for_condition(cluster, "NodeConfig", "cluster", "Degraded=True/KubeletConflict");
    assert_contains(&message, &["KubeletConfig k", "nodeStatusUpdateFrequency"]);
}
