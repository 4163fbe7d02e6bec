//! Accidents that must not reboot a node.

use crate::cli::plan_live::plan;
use crate::fixture_host::FixtureHost;
use crate::hosts::*;
use crate::support::*;

const PER_CPU: &str = "nosmt isolcpus=${f:cpulist_invert:0,1}";

pub fn trials() -> Vec<Trial> {
    trials![with_applier:
        a_node_that_loses_a_label_of_ours_keeps_its_tuning,
        a_move_obeys_the_pause_and_the_budget_of_the_former_pool,
        a_pause_holds_sysctls,
        a_typo_in_a_role_reboots_nothing,
        an_edit_that_leaves_the_arguments_keeps_the_pins,
        a_node_waits_for_the_labels_that_choose_its_pool,
        a_lost_label_of_a_match_gives_no_other_profile,
        a_replaced_pool_or_tuning_keeps_its_pins,
        a_pool_that_waits_for_facts_is_not_empty,
        an_unlike_node_gets_the_arguments_of_its_own_cpus,
        a_kubelet_that_needs_cgroup_v2_is_held,
        arguments_that_would_break_a_node_hold_the_pool,
        a_node_that_loses_memory_before_its_window_is_held,
    ]
}

fn wait(cluster: &Cluster, pool: &str, expected: &str) -> String {
    wait_for_condition(cluster, "MachineConfigPool", pool, expected)
}

fn report_cpus(cluster: &Cluster, node: &str, facts: &str) {
    cluster.apply(&node_feature(
        &format!("default/{node}"),
        node,
        attributes(&[("nodesmith.cpu", facts)]),
    ));
}

/// w1 runs the arguments of `PER_CPU` for eight CPUs, half of which `nosmt` has taken offline.
fn pinned_host(cluster: &Cluster) -> FixtureHost<'_> {
    let mut host = grub_host(cluster, "w1");
    wait_for_pool(cluster, "Updated=True/AsExpected");
    cluster.apply(&pool("rt", &["rt"]));
    cluster.patch("Node", "w1", json!({"metadata": {"labels": {"role/rt": ""}}}));
    report_cpus(cluster, "w1", "online=0-7 present=0-7");
    cluster.apply(&pinned_tuning());
    host.reboot();
    report_cpus(cluster, "w1", "online=0-3 present=0-7");
    wait(cluster, "rt", "Updated=True/AsExpected");
    host
}

fn pinned_tuning() -> Value {
    tuning("t", "rt", &format!("[bootloader]\ncmdline={PER_CPU}"))
}

fn a_node_that_loses_a_label_of_ours_keeps_its_tuning(cluster: &Cluster) {
    let mut host = grub_host(cluster, "w1");
    let _operator = operator(cluster, "--settle-time=0s");
    wait_for_pool(cluster, "Updated=True/AsExpected");
    let rule = |pattern: &str| {
        let terms = json!([{"feature": "pci.gpu", "matchExpressions": {"vendor": {"op": "InRegexp", "value": [pattern]}}}]);
        cluster.apply(&rules(
            "gpus",
            json!([{"name": "nvidia", "labels": {"gpu": "true"}, "matchFeatures": terms}]),
        ));
    };
    let report =
        |facts| cluster.apply(&node_feature("default/w1", "w1", attributes(&[("pci.gpu", facts)])));
    let mend = || (rule("(10de)"), report("vendor=10de"));
    let mut gpu = pool("gpu", &["gpu"]);
    gpu["spec"]["nodeSelector"] = json!({"matchLabels": {format!("{FEATURE}gpu"): "true"}});
    cluster.apply(&gpu);
    cluster.apply(&tuning("t", "gpu", "[bootloader]\ncmdline=a\n[sysctl]\nvm.swappiness=1"));
    mend();
    host.shut_down();
    // As the kernel does at boot.
    host.write(SWAPPINESS, "60\n");
    host.boot();
    wait_for(|| host.read(SWAPPINESS), "1\n");

    let accidents: [&dyn Fn(); 3] = [&|| _ = report("class=03"), &|| rule("(10de"), &|| {
        cluster.delete("NodeFeature", "default/w1")
    }];
    let named = [
        "feature.node.kubernetes.io/gpu=true",
        "nvidia",
        "NodeFeatureRule gpus",
        "nodesmith.io/leave-pool=gpu",
    ];
    for accident in accidents {
        mend();
        wait(cluster, "gpu", "Updated=True/AsExpected");
        wait(cluster, "gpu", "Degraded=False/AsExpected");
        accident();
        assert_contains(&wait(cluster, "gpu", "Degraded=True/LabelLost"), &named);
        assert_left_alone(cluster, &host);
        assert_eq!(host.read(SWAPPINESS).trim(), "1");
    }
    wait_for_event(cluster, "w1", named[0]);
    let planned = plan(cluster, std::slice::from_ref(&host), &[("-f", &[gpu])], &[]);
    assert_eq!(planned["reboots"], json!([]));
    assert_contains(&planned.to_string(), &named);

    cluster.run("kubectl", &["annotate", "node", "w1", named[3]]).unwrap();
    wait_for(|| host.read(SWAPPINESS), "60\n");
    host.reboot();
    wait_for(
        || [host.read("proc/cmdline"), host.read(SWAPPINESS)].map(|text| text.trim().to_owned()),
        ["quiet", "60"],
    );
    // The permission does not cover the next accident.
    wait_for(
        || cluster.get("Node", "w1")["metadata"]["annotations"]["nodesmith.io/leave-pool"].take(),
        Value::Null,
    );
}

fn a_move_obeys_the_pause_and_the_budget_of_the_former_pool(cluster: &Cluster) {
    let _operator = operator(cluster, "--settle-time=0s");
    let mut host = pinned_host(cluster);
    let pause = |is_paused| {
        cluster.patch("MachineConfigPool", "rt", json!({"spec": {"paused": is_paused}}))
    };
    pause(true);
    settle_rollout(cluster);
    cluster.patch("Node", "w1", json!({"metadata": {"labels": {"role/rt": null}}}));
    assert_contains(
        &wait_for_pool(cluster, "Updating=False/Paused"),
        &["the former pool rt is paused"],
    );
    assert_left_alone(cluster, &host);

    cluster.apply(&node("not-ready", "role/rt"));
    report_cpus(cluster, "not-ready", "online=0-7 present=0-7");
    settle_rollout(cluster);
    pause(false);
    assert_contains(
        &wait_for_pool(cluster, "Updating=True/WaitingForBudget"),
        &["former pool rt is 1", "not-ready"],
    );
    assert_left_alone(cluster, &host);
    cluster.delete("Node", "not-ready");
    host.reboot();
    assert_eq!(host.read("proc/cmdline"), "quiet");
}

fn a_pause_holds_sysctls(cluster: &Cluster) {
    let host = grub_host(cluster, "w1");
    let _operator = operator(cluster, "");
    cluster.apply(&tuning("t", "worker", "[sysctl]\nvm.swappiness=1"));
    wait_for(|| host.read(SWAPPINESS), "1\n");
    set_paused(cluster, true);
    settle_rollout(cluster);
    cluster.apply(&tuning("t", "worker", "[sysctl]\nvm.swappiness=2"));
    assert_contains(&wait_for_pool(cluster, "Updated=False/Paused"), &["w1"]);
    fresh_answer(cluster, &host, "runtime");
    assert_eq!(host.read(SWAPPINESS), "1\n");
    set_paused(cluster, false);
    wait_for(|| host.read(SWAPPINESS), "2\n");
}

fn a_replaced_pool_or_tuning_keeps_its_pins(cluster: &Cluster) {
    let _operator = operator(cluster, "--settle-time=0s --prune-delay=1h");
    let host = pinned_host(cluster);
    let written = version(cluster, "MachineConfig", "50-nodesmith-rt");
    for (kind, name, object) in
        [("MachineConfigPool", "rt", pool("rt", &["rt"])), ("NodeTuning", "t", pinned_tuning())]
    {
        cluster.delete(kind, name);
        assert_left_alone(cluster, &host);
        cluster.apply(&object);
        assert_left_alone(cluster, &host);
        assert_eq!(version(cluster, "MachineConfig", "50-nodesmith-rt"), written);
    }
    assert_eq!(arguments(cluster, "50-nodesmith-rt"), "nosmt isolcpus=2,3,4,5,6,7");
}

fn a_pool_that_waits_for_facts_is_not_empty(cluster: &Cluster) {
    let _operator = operator(cluster, "--settle-time=0s");
    let host = pinned_host(cluster);
    cluster.delete("MachineConfigPool", "rt");
    wait_for(|| arguments(cluster, "50-nodesmith-rt"), "(absent)");
    cluster.apply(&ready_node("silent", "role/rt"));
    let mut roomy = pool("rt", &["rt"]);
    roomy["spec"]["maxUnavailable"] = 2.into();
    cluster.apply(&roomy);
    wait(cluster, "rt", "Updated=False/WaitingForCPUFacts");
    assert_left_alone(cluster, &host);
    report_cpus(cluster, "silent", "online=0-7 present=0-7");
    wait_for(|| arguments(cluster, "50-nodesmith-rt"), "nosmt isolcpus=2,3,4,5,6,7");
    assert_left_alone(cluster, &host);
}

fn an_unlike_node_gets_the_arguments_of_its_own_cpus(cluster: &Cluster) {
    let _operator = operator(cluster, "--settle-time=0s");
    let first = pinned_host(cluster);
    let mut unlike = FixtureHost::new(cluster, "w2", "role/rt").with_grub().running();
    assert_left_alone(cluster, &unlike);
    report_cpus(cluster, "w2", "online=0-15 present=0-15");
    unlike.reboot();
    assert_contains(&unlike.read("proc/cmdline"), &["isolcpus=2,3,4,5,6,7,8,9,10,11,12,13,14,15"]);
    report_cpus(cluster, "w2", "online=0-7 present=0-15");
    wait_for(|| cluster.get("MachineConfigPool", "rt")["status"]["readyMachineCount"].take(), 2);
    [&first, &unlike].into_iter().for_each(|host| assert_left_alone(cluster, host));
}

fn a_kubelet_that_needs_cgroup_v2_is_held(cluster: &Cluster) {
    let mut old = grub_host(cluster, "w1");
    let _operator = operator(cluster, "--settle-time=0s");
    cluster.apply(&node_config(json!({"cgroupMode": "v1"})));
    old.shut_down();
    std::fs::remove_dir_all(old.root.path().join("sys/fs/cgroup")).unwrap();
    old.boot();
    wait_for_pool(cluster, "Updated=True/AsExpected");
    let new = FixtureHost::new(cluster, "w2", "role/worker").with_grub();
    let is_offered = || cluster.get("NodeState", "w2")["spec"]["boot"].is_object();
    // Its kubelet is upgraded while it waits for its reboot.
    wait_for(is_offered, true);
    cluster.patch_status("Node", "w2", json!({"nodeInfo": {"kubeletVersion": "v1.35.0"}}));
    assert_contains(
        &wait_for_pool(cluster, "Degraded=True/InvalidArguments"),
        &["node w2", "1.35"],
    );
    wait_for(is_offered, false);
    let new = new.running();
    assert_left_alone(cluster, &new);
    assert_left_alone(cluster, &old);
}

fn arguments_that_would_break_a_node_hold_the_pool(cluster: &Cluster) {
    let hosts = ["large", "small"].map(|name| grub_host(cluster, name));
    for (name, memory) in [("large", "256Gi"), ("small", "16Gi")] {
        cluster.patch_status("Node", name, json!({"capacity": {"memory": memory}}));
    }
    let _operator = operator(cluster, "--settle-time=0s");
    let named = ["small", "64.0 GiB of 16.0 GiB"];
    cluster.apply(&boot_tuning("t", "hugepagesz=1G hugepages=64"));
    assert_contains(
        &wait_for_condition(cluster, "NodeTuning", "t", "Degraded=True/InvalidArguments"),
        &named,
    );
    assert_eq!(cluster.names("MachineConfig").len(), 0);
    cluster.delete("NodeTuning", "t");
    cluster.apply(&machine_config("m", "worker", &["hugepagesz=1G", "hugepages=64"]));
    assert_contains(&wait_for_pool(cluster, "Degraded=True/InvalidArguments"), &named);
    hosts.iter().for_each(|host| assert_left_alone(cluster, host));
}

fn a_node_that_loses_memory_before_its_window_is_held(cluster: &Cluster) {
    let mut host = grub_host(cluster, "w1");
    let set_memory =
        |memory| cluster.patch_status("Node", "w1", json!({"capacity": {"memory": memory}}));
    set_memory("256Gi");
    let _operator = operator(cluster, "--settle-time=0s");
    set_policy(cluster, json!({"windows": window_in(3).0}));
    cluster.apply(&machine_config("m", "worker", &["hugepagesz=1G", "hugepages=64"]));
    host.wait_for_answer("boot", "Pending");
    set_memory("16Gi");
    assert_contains(
        &wait_for_pool(cluster, "Degraded=True/InvalidArguments"),
        &["w1", "64.0 GiB of 16.0 GiB"],
    );
    set_policy(cluster, json!({}));
    assert_left_alone(cluster, &host);

    set_memory("256Gi");
    host.reboot();
    assert_contains(&host.read("proc/cmdline"), &["hugepages=64"]);
    wait_for_pool(cluster, "Updated=True/AsExpected");
}

fn a_typo_in_a_role_reboots_nothing(cluster: &Cluster) {
    let _operator = operator(cluster, "--settle-time=0s");
    let host = pinned_host(cluster);
    let mut misspelt = pinned_tuning();
    misspelt["spec"]["recommend"][0]["machineConfigLabels"][ROLE_LABEL] = "tr".into();
    for (wrong, right) in [(misspelt, pinned_tuning()), (pool("rt", &["tr"]), pool("rt", &["rt"]))]
    {
        cluster.apply(&wrong);
        wait_for_condition(cluster, "NodeTuning", "t", "Degraded=True/NoMatchingPool");
        assert_left_alone(cluster, &host);
        cluster.apply(&right);
        wait(cluster, "rt", "Updated=True/AsExpected");
        assert_left_alone(cluster, &host);
    }
    assert_eq!(arguments(cluster, "50-nodesmith-rt"), "nosmt isolcpus=2,3,4,5,6,7");
}

fn an_edit_that_leaves_the_arguments_keeps_the_pins(cluster: &Cluster) {
    let _operator = operator(cluster, "--settle-time=0s");
    let host = pinned_host(cluster);
    cluster.apply(&tuning(
        "t",
        "rt",
        &format!("[bootloader]\ncmdline={PER_CPU}\n[sysctl]\nvm.swappiness=1"),
    ));
    wait_for(|| host.read(SWAPPINESS), "1\n");
    assert_left_alone(cluster, &host);
    assert_eq!(arguments(cluster, "50-nodesmith-rt"), "nosmt isolcpus=2,3,4,5,6,7");
}

fn report_gpu(cluster: &Cluster) {
    cluster.apply(&node_feature("default/w1", "w1", json!({"labels": {"gpu": "true"}})));
}

fn a_node_waits_for_the_labels_that_choose_its_pool(cluster: &Cluster) {
    let host = grub_host(cluster, "w1");
    let mut gpu = pool("gpu", &["gpu"]);
    gpu["spec"]["nodeSelector"] = json!({"matchLabels": {format!("{FEATURE}gpu"): "true"}});
    [gpu, pool("worker", &["worker"]), boot_tuning("t", "a")]
        .iter()
        .for_each(|object| drop(cluster.apply(object)));
    let _operator = operator(cluster, "--settle-time=0s");
    assert_contains(&wait_for_pool(cluster, "Updating=False/WaitingForLabels"), &["w1", "gpu"]);
    report_gpu(cluster);
    wait_for(|| cluster.get("MachineConfigPool", "gpu")["status"]["updatedMachineCount"].take(), 1);
    assert_left_alone(cluster, &host);
}

fn a_lost_label_of_a_match_gives_no_other_profile(cluster: &Cluster) {
    let mut host = grub_host(cluster, "w1");
    let _operator = operator(cluster, "--settle-time=0s");
    report_gpu(cluster);
    wait_for(|| labels(cluster, "w1"), "F/gpu=true role/worker=");
    let mut first = tuning("first", "", "[sysctl]\nvm.swappiness=1");
    first["spec"]["recommend"] =
        json!([{"profile": "first", "priority": 5, "match": [{"label": format!("{FEATURE}gpu")}]}]);
    cluster.apply(&first);
    cluster.apply(&boot_tuning("t", "a"));
    wait_for(|| host.read(SWAPPINESS), "1\n");
    assert_left_alone(cluster, &host);
    cluster.delete("NodeFeature", "default/w1");
    assert_contains(&wait_for_pool(cluster, "Degraded=True/LabelLost"), &["gpu=true"]);
    assert_left_alone(cluster, &host);
    assert_eq!((host.read(SWAPPINESS), cluster.names("MachineConfig").len()), ("1\n".into(), 0));
    cluster.run("kubectl", &["annotate", "node", "w1", "nodesmith.io/leave-pool=worker"]).unwrap();
    host.reboot();
}
