//! How HostConfigs add up, and which nodes they reach.

use super::{label, plan, play_until_ready, wait_for_config};
use crate::hosts::*;
use crate::rollout::pool::*;
use crate::support::*;

pub fn trials() -> Vec<Trial> {
    trials![with_applier:
        host_configs_add_up_on_top_of_the_other_kinds_and_are_undone_whole,
        a_conflict_holds_only_its_two_objects,
        unlike_nodes_wait_for_the_first_canarys_soak,
        a_lost_label_holds_only_the_nodes_that_it_gave_something,
        an_edit_writes_only_to_the_nodes_that_it_selects,
        new_labels_bring_a_reboot_to_one_node_first,
        a_node_that_a_label_has_broken_is_mended_by_taking_it_off,
        the_first_node_to_reboot_for_its_labels_has_the_canarys_soak,
        a_new_node_keeps_its_taint_until_it_has_the_first_config_for_it,
        values_from_a_nodes_size_do_not_follow_a_blink,
        typos_are_refused_and_take_nothing_away,
        what_has_no_effect_is_said,
    ]
}

fn swappiness(name: &str, labels: &str, value: u32) -> Value {
    host_config(name, labels, json!({"sysctls": {"vm.swappiness": value}}))
}

fn host_configs_add_up_on_top_of_the_other_kinds_and_are_undone_whole(cluster: &Cluster) {
    let mut hosts = three_hosts(cluster);
    hosts[0].install("modprobe", "mkdir -p sys/module/$1");
    label(cluster, "w1", "gpu", Some("true"));
    let below = [config("50-a", "iommu=off a", FILE, "pool"), sysctl_tuning("1")];
    let _operator = apply_together(cluster, operator(cluster, ""), &below);
    play_until(cluster, &mut hosts, "Stable 1");

    let gpu = host_config(
        "gpu",
        "gpu=true",
        json!({"kernelArguments": ["iommu=pt"], "sysctls": {"vm.swappiness": 7},
        "modules": {"load": ["vfio-pci"], "blacklist": ["nouveau"]}, "files": [{"path": format!("/{FILE}"), "content": "own"}]}),
    );
    let (text, _) = plan(cluster, std::slice::from_ref(&gpu));
    assert_contains(
        &text,
        &[
            "1 node will reboot",
            "a iommu=pt modprobe.blacklist=nouveau",
            "gpu.conf: changed; it takes a reboot",
            "vm.swappiness=7",
        ],
    );
    cluster.apply(&gpu);
    play_until(cluster, &mut hosts, "Stable 2");
    wait_for_config(cluster, "gpu", "Ready=True/AsExpected");
    let (own, pools) =
        ("quiet a iommu=pt modprobe.blacklist=nouveau, own, 7", "quiet iommu=off a, pool, 1");
    assert_eq!(hosts.each_ref().map(settings), [own, pools, pools]);
    assert_eq!(
        (
            hosts.each_ref().map(|host| host.boot_id()),
            hosts[0].path("sys/module/vfio_pci").exists()
        ),
        ([3, 2, 2], true)
    );
    let explained = nodesmith(cluster, "explain w1 -o json").out;
    let owners = serde_json::from_str::<Value>(&explained).unwrap()["owners"].take();
    assert_eq!(
        [&owners["kernel argument a"], &owners["sysctl vm.swappiness"]],
        ["MachineConfig 50-a", "HostConfig gpu"]
    );
    assert_eq!(nodesmith(cluster, "verify").code, 0);
    assert_contains(
        &steer(cluster, "history worker --revision 2"),
        &["HostConfig gpu", "iommu=pt"],
    );

    steer(cluster, "undo worker");
    reboot_until(&mut hosts, |hosts| settings(&hosts[0]) == pools);
    wait_for_config(cluster, "gpu", "Stalled=True/Undone");
    assert_eq!(hosts.each_ref().map(|host| host.boot_id()), [4, 2, 2]);
}

fn a_lost_label_holds_only_the_nodes_that_it_gave_something(cluster: &Cluster) {
    const OURS: &str = "feature.node.kubernetes.io/gpu";
    let mut hosts = three_hosts(cluster);
    let _operator = operator(cluster, "--settle-time=0s");
    let give = |node: &str, labels: Value| {
        cluster.apply(&node_feature(&format!("default/{node}"), node, json!({"labels": labels})));
        let is_given = labels.get(OURS).is_some();
        wait_for(|| cluster.get("Node", node)["metadata"]["labels"].get(OURS).is_some(), is_given);
    };
    ["w1", "w2"].into_iter().for_each(|node| give(node, json!({OURS: "true"})));
    label(cluster, "w1", "team", Some("a"));
    cluster.apply(&swappiness("all", "", 1));
    play_until(cluster, &mut hosts, "Stable 1");
    cluster.apply(&host_config(
        "gpu",
        &format!("team=a {OURS}=true"),
        json!({"kernelArguments": ["a"]}),
    ));
    play_until(cluster, &mut hosts, "Stable 2");

    ["w1", "w2"].into_iter().for_each(|node| give(node, json!({})));
    cluster.apply(&swappiness("all", "", 2));
    wait_for(|| hosts.each_ref().map(|host| host.read(SWAPPINESS)), ["1\n", "2\n", "2\n"]);
    assert_contains(&wait_for_pool(cluster, "Degraded=True/LabelLost"), &["node w1:"]);
    assert_left_alone(cluster, &hosts[0]);
}

fn unlike_nodes_wait_for_the_first_canarys_soak(cluster: &Cluster) {
    let mut hosts = three_hosts(cluster);
    label(cluster, "w2", "old", Some("true"));
    label(cluster, "w3", "new", Some("true"));
    let first = operator(cluster, "--settle-time=0s");
    cluster.apply(&swappiness("old", "old=true", 2));
    play_until(cluster, &mut hosts, "Stable 1");
    set_policy(cluster, json!({"canary": {"soak": "1h"}}));
    let edits = [
        host_config("all", "", json!({"kernelArguments": ["a"]})),
        swappiness("new", "new=true", 3),
    ];
    let _operator = apply_together(cluster, first, &edits);
    hosts[0].reboot();
    wait_for(|| hosts[0].is_cordoned(), false);
    hosts[1..].iter().for_each(|host| assert_left_alone(cluster, host));

    // Only what the revision has edited makes w3 another kind.
    steer(cluster, "promote worker");
    hosts[2].shut_down();
    assert_left_alone(cluster, &hosts[1]);
    hosts[2].boot();
    play_until(cluster, &mut hosts, "Stable 2");
}

fn a_conflict_holds_only_its_two_objects(cluster: &Cluster) {
    let host = grub_host(cluster, "w1");
    host.write("proc/sys/vm/other", "0\n");
    let (text, _) = plan(cluster, &[swappiness("a", "", 1)]);
    let changes = Vec::from_iter(text.lines().filter(|line| line.starts_with("  + ")));
    assert_eq!(changes, ["  + runtime vm.swappiness=1"], "{text}");
    let _operator = operator(cluster, "--settle-time=0s");
    cluster.apply(&swappiness("a", "", 1));
    wait_for_config(cluster, "a", "Ready=True/AsExpected");
    let (text, code) = plan(cluster, &[swappiness("b", "", 2)]);
    assert_eq!(
        (text.contains("HostConfig a and HostConfig b set sysctl vm.swappiness"), code),
        (true, 2),
        "{text}"
    );
    cluster.apply(&swappiness("b", "", 2));
    for name in ["a", "b"] {
        assert_contains(
            &wait_for_config(cluster, name, "Stalled=True/Conflict"),
            &["HostConfig a and HostConfig b", "vm.swappiness"],
        );
    }
    cluster.apply(&host_config("c", "", json!({"sysctls": {"vm.other": 3}})));
    wait_for_config(cluster, "c", "Ready=True/AsExpected");
    assert_eq!([host.read(SWAPPINESS), host.read("proc/sys/vm/other")], ["1\n", "3\n"]);

    cluster.patch("HostConfig", "b", json!({"spec": {"priority": 1}}));
    wait_for_config(cluster, "b", "Ready=True/AsExpected");
    assert_eq!(host.read(SWAPPINESS), "2\n");
}

fn an_edit_writes_only_to_the_nodes_that_it_selects(cluster: &Cluster) {
    let mut hosts = three_hosts(cluster);
    let _operator = operator(cluster, "--settle-time=0s --prune-delay=0s");
    cluster.apply(&host_config("all", "", json!({"kernelArguments": ["a"]})));
    play_until(cluster, &mut hosts, "Stable 1");
    label(cluster, "w2", "special", Some("true"));
    let is_tuned = |node| condition(&cluster.get("Node", node), "NodeTuned")["status"] == "True";
    wait_for(|| ["w1", "w3"].map(is_tuned), [true; 2]);
    let mark = cluster.audit_mark();
    // More than the history keeps.
    for value in 2..14 {
        cluster.apply(&swappiness("one", "special=true", value));
        play_until(cluster, &mut hosts, &format!("Stable {value}"));
    }
    cluster.delete("HostConfig", "one");
    wait_for(|| hosts[1].read(SWAPPINESS), "60\n");
    wait_for_pool(cluster, "Updated=True/AsExpected");
    let written =
        cluster.writes_since(mark, "nodestates nodes").into_iter().map(|request| request.name);
    assert_eq!(Vec::from_iter(written.filter(|name| name != "w2")), [""; 0]);
    wait_for_config(cluster, "all", "Ready=True/AsExpected");
}

fn new_labels_bring_a_reboot_to_one_node_first(cluster: &Cluster) {
    let mut hosts = three_hosts(cluster);
    let operator = operator(cluster, "--settle-time=0s");
    set_policy(cluster, watchful("Stop"));
    cluster.apply(&host_config("all", "", json!({"sysctls": {"vm.swappiness": 60}})));
    play_until(cluster, &mut hosts, "Stable 1");
    cluster.apply(&host_config(
        "gpu",
        "gpu=true",
        json!({"files": [{"path": format!("/{FILE}"), "content": "bad"}]}),
    ));
    wait_for_config(cluster, "gpu", "Ready=True/NoNodes");
    // A node with another mix of HostConfigs is no second canary.
    cluster.apply(&swappiness("other", "other=true", 60));
    label(cluster, "w2", "other", Some("true"));
    play_until(cluster, &mut hosts, "Stable 2");
    drop(operator);
    ["w1", "w2", "w3"].into_iter().for_each(|node| label(cluster, node, "gpu", Some("true")));
    let _operator = self::operator(cluster, "--settle-time=0s");
    hosts[0].shut_down();
    set_health(cluster, "w1", "True", "False");
    hosts[0].boot();
    assert_contains(
        &wait_for_config(cluster, "gpu", "Stalled=True/RolloutFailed"),
        &["w1", "GPUHealthy"],
    );
    assert_eq!(
        hosts.each_ref().map(|host| (host.calls("systemctl reboot"), host.is_cordoned())),
        [(1, true), (0, false), (0, false)]
    );

    cluster.apply(&host_config(
        "gpu",
        "gpu=true",
        json!({"files": [{"path": format!("/{FILE}"), "content": "good"}]}),
    ));
    play_until(cluster, &mut hosts, "Stable 4");
    play_until_ready(cluster, &mut hosts, "gpu", 3);
    label(cluster, "w3", "gpu", None);
    reboot_until(&mut hosts, |hosts| hosts[2].read(FILE) == "(absent)");
}

fn a_new_node_keeps_its_taint_until_it_has_the_first_config_for_it(cluster: &Cluster) {
    let mut hosts = three_hosts(cluster);
    let _operator = operator(cluster, "--settle-time=3s");
    cluster.apply(&swappiness("all", "", 1));
    cluster.apply(&host_config("gpu", "gpu=true", json!({"kernelArguments": ["a"]})));
    play_until(cluster, &mut hosts, "Stable 1");

    let mut new = ready_node("new", "role/worker gpu=true");
    new["spec"] = json!({"taints": [{"key": "nodesmith.io/untuned", "effect": "NoSchedule"}]});
    cluster.apply(&new);
    let mut host = grub_host(cluster, "new");
    cluster.patch("Node", "new", json!({"metadata": new["metadata"], "spec": new["spec"]}));
    cluster.apply(&node_feature("default/new", "new", json!({"labels": {"a": "1"}})));
    host.shut_down();
    assert_eq!(taints(&cluster.get("Node", "new")).len(), 1);
    host.boot();
    wait_for(|| taints(&cluster.get("Node", "new")).len(), 0);
    assert_eq!(settings(&host), "quiet a, (absent), 1");
}

fn a_node_that_a_label_has_broken_is_mended_by_taking_it_off(cluster: &Cluster) {
    let mut hosts = three_hosts(cluster);
    let _operator = operator(cluster, "--settle-time=0s");
    label(cluster, "w2", "gpu", Some("true"));
    set_policy(cluster, watchful("Stop"));
    cluster.apply(&host_config("gpu", "gpu=true", json!({"kernelArguments": ["a"]})));
    play_until(cluster, &mut hosts, "Stable 1");
    label(cluster, "w1", "gpu", Some("true"));
    hosts[0].shut_down();
    set_health(cluster, "w1", "True", "False");
    hosts[0].boot();
    wait_for_config(cluster, "gpu", "Stalled=True/NodeFailed");

    // This revision reaches only the broken node, so it finds no canary.
    label(cluster, "w1", "other", Some("true"));
    cluster.apply(&swappiness("other", "other=true", 1));
    wait_for(|| stage(cluster), "Canary 2");
    label(cluster, "w1", "gpu", None);
    play_until(cluster, &mut hosts, "Stable 2");
    assert_eq!(settings(&hosts[0]), "quiet, (absent), 1");
}

fn the_first_node_to_reboot_for_its_labels_has_the_canarys_soak(cluster: &Cluster) {
    let mut hosts = three_hosts(cluster);
    let nodes = ["w1", "w2", "w3"];
    nodes.into_iter().for_each(|node| label(cluster, node, "gpu", Some("true")));
    let over = json!({"priority": 1, "kernelArguments": ["a=good"]});
    let both = [
        host_config("all", "", json!({"kernelArguments": ["a=bad"]})),
        host_config("gpu", "gpu=true", over),
    ];
    let _operator = apply_together(cluster, operator(cluster, ""), &both);
    play_until(cluster, &mut hosts, "Stable 1");
    let mut policy = watchful("Stop");
    policy["canary"] = json!({"soak": "1h"});
    set_policy(cluster, policy);
    nodes.into_iter().for_each(|node| label(cluster, node, "gpu", None));
    hosts[0].reboot();
    wait_for(|| hosts[0].is_cordoned(), false);
    hosts[1..].iter().for_each(|host| assert_left_alone(cluster, host));

    set_health(cluster, "w1", "True", "False");
    wait_for_pool(cluster, "Degraded=True/NodeFailed");
    wait_for(|| hosts.each_ref().map(|host| host.is_cordoned()), [true, false, false]);
    cluster.apply(&swappiness("other", "", 5));
    wait_for(|| stage(cluster), "Canary 2");
    hosts[1..].iter().for_each(|host| assert_left_alone(cluster, host));
    steer(cluster, "retry worker");
    hosts[1].shut_down();
    assert_left_alone(cluster, &hosts[2]);
}

fn values_from_a_nodes_size_do_not_follow_a_blink(cluster: &Cluster) {
    let mut hosts = [grub_host(cluster, "w1"), grub_host(cluster, "w2")];
    let set_memory = |node, memory: &str| {
        cluster.patch_status("Node", node, json!({"capacity": {"memory": memory, "cpu": "64"}}))
    };
    set_memory("w1", "8Gi");
    set_memory("w2", "128Gi");
    let _operator = operator(cluster, "--settle-time=0s");
    let pages = |value: u32| {
        host_config(
            "pages",
            "",
            json!({"hugePages": [{"size": "2Mi", "amount": "25%"}], "sysctls": {"vm.swappiness": value}}),
        )
    };
    cluster.apply(&pages(1));
    play_until_ready(cluster, &mut hosts, "pages", 2);
    let lines = ["quiet hugepagesz=2M hugepages=1024", "quiet hugepagesz=2M hugepages=16384"];
    assert_eq!(hosts.each_ref().map(|host| host.read("proc/cmdline")), lines);
    set_memory("w1", "7Gi");
    cluster.apply(&pages(2));
    play_until_ready(cluster, &mut hosts, "pages", 2);
    assert_eq!(hosts.each_ref().map(|host| host.boot_id()), [2, 2]);

    let mut sized = kubelet_config("sized", "worker", json!({}));
    sized["spec"]["autoSizingReserved"] = true.into();
    cluster.apply(&sized);
    let reserved = |node| {
        cluster.get("NodeState", node)["spec"]["kubelet"]["config"]["systemReserved"]["memory"]
            .take()
    };
    wait_for(|| ["w1", "w2"].map(reserved), ["1Gi", "8Gi"]);
}

fn typos_are_refused_and_take_nothing_away(cluster: &Cluster) {
    let host = grub_host(cluster, "w1");
    let _operator = operator(cluster, "--settle-time=0s");
    label(cluster, "w1", "gpu", Some("true"));
    cluster.apply(&swappiness("a", "gpu=true", 1));
    wait_for_config(cluster, "a", "Ready=True/AsExpected");
    for selector in
        [json!({"gpu": "true"}), json!({"matchLabels": {}, "matchExpression": []}), Value::Null]
    {
        let mut config = swappiness("b", "", 1);
        config["spec"]["nodeSelector"] = selector;
        assert_contains(
            &cluster.try_apply(&config).unwrap_err().to_string(),
            &["spec.nodeSelector"],
        );
    }
    cluster.apply(&swappiness("a", "gpu=ture", 2));
    wait_for_config(cluster, "a", "Stalled=True/SelectsNoNode");
    for (spec, expected) in [
        (json!({"sysctls": {"swappiness": 1}}), "spec.sysctls"),
        (json!({"sysfs": {"/etc/passwd": "a"}}), "below /sys"),
        (json!({"modules": {"options": {"a": "b\ninstall a /bin/sh"}}}), "one line"),
        (json!({"files": [{"path": "/etc/a"}]}), "needs one of content"),
        (json!({"files": [{"path": "/usr/bin/kubelet", "content": ""}]}), "would not come back"),
        (
            json!({"files": [{"path": "/etc/a", "content": ""}, {"path": "/etc//a", "content": "b"}]}),
            "file /etc/a twice",
        ),
        (json!({"units": [{"name": "kubelet.service", "enabled": false}]}), "would not come back"),
        (json!({"hugePages": [{"size": "1Gi", "amount": "512Mi"}]}), "multiple of 1Gi"),
        (json!({"kubelet": {"maxPod": 1}}), "maxPod"),
    ] {
        cluster.apply(&host_config("a", "gpu=true", spec));
        assert_contains(
            &wait_for_config(cluster, "a", "Stalled=True/InvalidConfiguration"),
            &[expected],
        );
    }
    assert_eq!((host.read(SWAPPINESS), stage(cluster)), ("1\n".into(), "Stable 1".into()));
}

fn what_has_no_effect_is_said(cluster: &Cluster) {
    let _host = grub_host(cluster, "w1");
    cluster.apply(&crate::cli::plan_live::worker_pool(json!({})));
    let mut second = tuning("second", "worker", "[sysctl]\nvm.other=1");
    second["spec"]["recommend"] =
        json!([{"profile": second["spec"]["profile"][0]["name"], "priority": 40}]);
    let objects = [
        sysctl_tuning("1"),
        second,
        config("50-a", "", FILE, "a"),
        config("50-b", "", FILE, "b"),
        machine_config("50-c", "wroker", &["c"]),
    ];
    let (text, _) = plan(cluster, &objects);
    assert_contains(
        &text,
        &[
            "NodeTuning second: it is on no node",
            "MachineConfig 50-b replaces the /etc/modprobe.d/gpu.conf of MachineConfig 50-a",
            "MachineConfig 50-c: no pool takes it",
        ],
    );
}
