//! A prune of everything, an uninstall, and a restore from a backup.

use std::process::Command;

use e2e::Process;

use super::pool::*;
use crate::hosts::*;
use crate::support::*;

pub fn trials() -> Vec<Trial> {
    let mut all = trials![with_applier:
        a_prune_takes_hosts_back_under_the_policy_that_they_had,
        a_prune_of_the_pool_too_keeps_its_window,
        a_restore_reboots_nothing_and_forgets_no_failure,
    ];
    all.extend(trials![plain: an_uninstall_waits_for_a_turn_and_leaves_every_node_free]);
    all
}

fn change(argument: &str, text: &str) -> Value {
    let files = json!([{"path": format!("/{FILE}"), "content": text}]);
    host_config("a", "", json!({"kernelArguments": [argument], "files": files}))
}

fn a_prune_takes_hosts_back_under_the_policy_that_they_had(cluster: &Cluster) {
    let mut hosts = three_hosts(cluster);
    let _operator = operator(cluster, "");
    cluster.apply(&change("a", "good"));
    play_until(cluster, &mut hosts, "Stable 1");
    set_policy(cluster, json!({"windows": window_in(5).0}));
    settle_rollout(cluster);
    for (kind, name) in [("RolloutPolicy", "worker"), ("HostConfig", "a")] {
        cluster.delete(kind, name);
    }
    wait_for_pool(cluster, "Reconciling=True/WaitingForWindow");
    hosts.iter().for_each(|host| assert_left_alone(cluster, host));

    set_policy(cluster, json!({}));
    hosts[0].shut_down();
    assert_left_alone(cluster, &hosts[1]);
    reboot_until(&mut hosts, |hosts| {
        hosts.iter().all(|host| settings(host) == "quiet, (absent), 60")
    });
}

fn a_prune_of_the_pool_too_keeps_its_window(cluster: &Cluster) {
    let mut hosts = three_hosts(cluster);
    cluster.apply(&pool("other", &["other"]));
    let _operator = operator(cluster, "--prune-delay=1s");
    cluster.apply(&change("a", "good"));
    play_until(cluster, &mut hosts, "Stable 1");
    set_policy(cluster, json!({"windows": window_in(5).0}));
    settle_rollout(cluster);
    for (kind, name) in
        [("RolloutPolicy", "worker"), ("HostConfig", "a"), ("MachineConfigPool", "worker")]
    {
        cluster.delete(kind, name);
    }
    let status = || nodesmith(cluster, "status").out;
    wait_until("a word of the nodes", status, |text| text.contains("waits for its turn"));
    hosts.iter().for_each(|host| assert_left_alone(cluster, host));
}

fn a_restore_reboots_nothing_and_forgets_no_failure(cluster: &Cluster) {
    let mut hosts = three_hosts(cluster);
    let first = operator(cluster, "");
    set_policy(cluster, watchful("Revert"));
    cluster.apply(&change("a", "good"));
    play_until(cluster, &mut hosts, "Stable 1");
    cluster.apply(&change("b", "bad"));
    play_until(cluster, &mut hosts, "RollingBack 1");
    play_until(cluster, &mut hosts, "Stable 1");
    wait_for_condition(cluster, "HostConfig", "a", "Stalled=True/RolloutFailed");
    drop(first);
    hosts.iter_mut().for_each(|host| host.stop());

    let kinds = "HostConfig RolloutPolicy MachineConfigPool NodeState PoolRollout PoolRevision RevisionSource SealedFileSet";
    let mut backup = Vec::new();
    for kind in kinds.split(' ') {
        for name in cluster.names(kind) {
            let mut object = cluster.get(kind, &name);
            let kept =
                ["name", "labels", "annotations"].map(|key| (key, object["metadata"][key].take()));
            (object["metadata"], object["status"]) = (Value::from_iter(kept), Value::Null);
            backup.push(object);
            cluster.delete(kind, &name);
        }
    }
    for object in &backup {
        let kind = text(&object["kind"]);
        let made = cluster.request("POST", &e2e::path_of(kind, ""), object);
        assert_eq!(
            made.is_ok(),
            kind != "NodeState",
            "only the operator makes a NodeState: {made:?}"
        );
    }
    let _operator = operator(cluster, "");
    hosts.iter_mut().for_each(|host| host.restart());
    wait_for_condition(cluster, "HostConfig", "a", "Stalled=True/RolloutFailed");
    for host in &hosts {
        host.wait_for_answer("boot", "Applied");
        assert_left_alone(cluster, host);
    }
    assert_eq!(hosts.each_ref().map(settings), ["quiet a, good, 60"; 3]);
    assert_eq!(stage(cluster), "Stable 1");
}

/// Nothing runs a hook's pod here, so its command is run with its account.
fn start_hook(cluster: &Cluster, hooks: &[Value], when: &str) -> Process {
    let is_it = |hook: &&Value| {
        hook["kind"] == "Job" && hook["metadata"]["annotations"]["helm.sh/hook"] == when
    };
    let pod = &hooks.iter().find(is_it).unwrap()["spec"]["template"]["spec"];
    let mut command = Command::new(BINARY);
    command.args(items(&pod["containers"][0]["args"]).iter().map(text));
    Process::start(command.arg("--kubeconfig").arg(cluster.path("prune")), &cluster.path(when))
}

fn an_uninstall_waits_for_a_turn_and_leaves_every_node_free() {
    let cluster = &Cluster::start(Settings::default());
    cluster.install("applier.enabled=true");
    let file = cluster.path("hooks");
    std::fs::write(&file, cluster.run("helm", &["get", "hooks", "nodesmith"]).unwrap()).unwrap();
    cluster.run("kubectl", &["apply", "--filename", file.to_str().unwrap()]).unwrap();
    cluster.write_kubeconfig(&cluster.path("prune"), "prune", None, &cluster.url);
    let mut hosts = three_hosts(cluster);
    let mut new = node("new", LINUX);
    new["spec"] = json!({"unschedulable": true, "taints": [{"key": "nodesmith.io/untuned", "effect": "NoSchedule"}]});
    cluster.apply(&new);
    let operator = operator(cluster, "");
    set_policy(cluster, watchful("Stop"));
    cluster.apply(&change("a", "good"));
    hosts[0].shut_down();

    let mut begin = start_hook(cluster, &read(&file), "pre-delete");
    begin.wait_for_log("waiting for the change of w1");
    hosts[0].boot();
    assert!(begin.wait_for_exit().success(), "{}", begin.log());
    assert!(!hosts[0].has_timer());
    hosts.iter().for_each(|host| assert_left_alone(cluster, host));

    // One that is left in its turn all the same is set free.
    let unmarked = json!({"metadata": {"annotations": {"nodesmith.io/uninstalling": null}}});
    cluster.patch("DaemonSet", "default/nodesmith-applier", unmarked);
    hosts[1].shut_down();
    drop(operator);
    let mut finish = start_hook(cluster, &read(&file), "post-delete");
    assert!(finish.wait_for_exit().success(), "{}", finish.log());
    assert_eq!(hosts.each_ref().map(|host| host.is_cordoned()), [false; 3]);
    assert_eq!(cluster.get("Node", "new")["spec"]["unschedulable"], true);
    for mut node in cluster.list("Node") {
        node["metadata"]["managedFields"].take();
        let ours = ["nodesmith.io/", "NodeTuned", "karpenter", "medik8s"];
        assert!(!ours.iter().any(|mark| node.to_string().contains(mark)), "{node}");
    }
}
