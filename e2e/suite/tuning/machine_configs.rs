//! NodeTunings and MachineConfigs on a real API server. The decisions' details have unit tests.

use crate::support::*;

const WORKER: &str = "50-nodesmith-worker";
const PER_CPU: &str = "[bootloader]\ncmdline=nosmt cpus=${f:cpulist_pack:${f:cpulist_invert:0}}";

pub fn trials() -> Vec<Trial> {
    trials![pooled:
        a_tuning_is_written_updated_repaired_and_pruned,
        unlike_nodes_hold_the_pool_until_one_leaves,
        a_node_that_has_not_reported_changes_nothing,
        a_new_operator_version_rewrites_nothing,
        an_heir_and_a_broken_pool_prune_nothing,
        splitting_a_profile_keeps_the_order,
        tuning_and_cgroups_take_one_write_each,
        cpu_facts_stay_pinned_across_a_restart,
        discovered_hardware_and_pods_choose_the_profile,
        an_object_too_deep_to_read_is_reported_and_prunes_nothing,
        default_pools_are_finished_by_a_successor,
    ]
}

/// A worker pool with node `w1`, tuned with `profile`, and an operator.
fn tuned_worker(cluster: &Cluster, profile: &str, expected: &str) -> Program {
    cluster.apply(&pool("worker", &["worker"]));
    add_node(cluster, "w1", "role/worker", cpus("0-7"));
    cluster.apply(&tuning("t", "worker", profile));
    let operator = operator(cluster, "");
    wait_for(|| arguments(cluster, WORKER), expected);
    operator
}

fn a_tuning_is_written_updated_repaired_and_pruned(cluster: &Cluster) {
    let operator = tuned_worker(cluster, "[bootloader]\ncmdline=b a b", "b a b");
    let config = cluster.get("MachineConfig", WORKER);
    assert_eq!(config["metadata"]["labels"], json!({ROLE_LABEL: "worker"}));
    assert_eq!(
        config["metadata"]["annotations"]["nodesmith.io/generated-by-controller-version"],
        env!("CARGO_PKG_VERSION")
    );
    let pool = json!({"name": "worker", "profile": "t", "kernelArguments": ["b", "a", "b"], "machineConfig": WORKER, "nodeCount": 1});
    wait_for(|| cluster.get("NodeTuning", "t")["status"]["pools"].take(), json!([pool]));

    cluster.apply(&tuning("t", "worker", "[bootloader]\ncmdline=b c"));
    wait_for_event(cluster, "t", "added [c], removed [a b]");
    operator.wait_for_log("added [c], removed [a b]");
    let spec = json!({"kernelArguments": ["init=/bin/sh"], "kernelType": "realtime", "config": {"storage": {"files": [{}]}}});
    cluster.patch(
        "MachineConfig",
        WORKER,
        json!({"metadata": {"labels": {ROLE_LABEL: "master", "extra": "1"}}, "spec": spec}),
    );
    wait_for(
        || cluster.get("MachineConfig", WORKER)["spec"].take(),
        json!({"kernelArguments": ["b", "c"]}),
    );
    assert_eq!(
        cluster.get("MachineConfig", WORKER)["metadata"]["labels"],
        config["metadata"]["labels"]
    );

    cluster.apply(&tuning("t", "worker", "[bootloader]\ncmdline=b c\nnonsense"));
    let message =
        wait_for_condition(cluster, "NodeTuning", "t", "Valid=False/InvalidConfiguration");
    assert_contains(&message, &[r#"profile "t" line 3"#]);
    assert_eq!(arguments(cluster, WORKER), "b c");
    cluster.delete("NodeTuning", "t");
    wait_for_event(cluster, WORKER, "removed [b c]");
    assert_eq!(arguments(cluster, WORKER), "(absent)");
}

fn unlike_nodes_hold_the_pool_until_one_leaves(cluster: &Cluster) {
    let _operator = tuned_worker(cluster, PER_CPU, "nosmt cpus=1-7");
    let written = version(cluster, "MachineConfig", WORKER);
    add_node(cluster, "w2", "role/worker", cpus("0-3"));
    let message = wait_for_condition(cluster, "NodeTuning", "t", "Degraded=True/ProfileConflict");
    assert_contains(&message, &["[nosmt cpus=1-7] on w1", "[nosmt cpus=1-3] on w2"]);
    assert_eq!(version(cluster, "MachineConfig", WORKER), written);
    cluster.delete("Node", "w1");
    wait_for_condition(cluster, "NodeTuning", "t", "Degraded=False/AsExpected");
    assert_eq!(arguments(cluster, WORKER), "nosmt cpus=1-3");
}

fn a_node_that_has_not_reported_changes_nothing(cluster: &Cluster) {
    let _operator = tuned_worker(cluster, PER_CPU, "nosmt cpus=1-7");
    let written = version(cluster, "MachineConfig", WORKER);
    // Facts from another namespace do not count as a report.
    cluster.apply(&node_feature("vendor/w2", "w2", cpus("0-7")));
    cluster.apply(&node("w2", "role/worker"));
    assert_contains(
        &wait_for_condition(cluster, "NodeTuning", "t", "Degraded=True/WaitingForCPUFacts"),
        &["w2"],
    );
    assert_eq!(version(cluster, "MachineConfig", WORKER), written);
    cluster.apply(&tuning("t", "worker", "[bootloader]\ncmdline=quiet"));
    wait_for(|| arguments(cluster, WORKER), "quiet");
}

fn a_new_operator_version_rewrites_nothing(cluster: &Cluster) {
    drop(tuned_worker(cluster, PER_CPU, "nosmt cpus=1-7"));
    let older = json!({"metadata": {"annotations": {"nodesmith.io/generated-by-controller-version": "0.0.1"}}});
    let older = cluster.patch("MachineConfig", WORKER, older);
    let _operator = operator(cluster, "");
    settle_tuning(cluster);
    assert_eq!(cluster.get("MachineConfig", WORKER), older);
}

fn an_heir_and_a_broken_pool_prune_nothing(cluster: &Cluster) {
    let _operator = tuned_worker(cluster, "[bootloader]\ncmdline=quiet", "quiet");
    let written = version(cluster, "MachineConfig", WORKER);
    // The heir takes the worker's MachineConfigs, but not the one of its profile.
    cluster.apply(&pool("a-heir", &["worker", "a-heir"]));
    settle_tuning(cluster);
    wait_for_condition(cluster, "NodeTuning", "t", "Valid=True/AsExpected");
    assert_ne!(
        condition(&cluster.get("NodeTuning", "t"), "Degraded")["reason"],
        "LabelsSelectSeveralPools"
    );
    cluster.delete("MachineConfigPool", "a-heir");
    let near = json!({"matchExpressions": [{"key": "zone", "operator": "Near"}]});
    cluster.patch("MachineConfigPool", "worker", json!({"spec": {"machineConfigSelector": near}}));
    assert_contains(
        &wait_for_condition(cluster, "NodeTuning", "t", "Degraded=True/InvalidPool"),
        &["pool worker", "Near"],
    );
    assert_eq!(
        (cluster.names("MachineConfig").len(), version(cluster, "MachineConfig", WORKER)),
        (1, written)
    );
}

fn splitting_a_profile_keeps_the_order(cluster: &Cluster) {
    let _operator =
        tuned_worker(cluster, "[bootloader]\ncmdline_z=z\ncmdline_m=m\ncmdline_a=a", "z m a");
    let mut split =
        tuning("t", "worker", "[main]\ninclude=base\n[bootloader]\ncmdline_a=a\ncmdline_m=m");
    split["spec"]["profile"]
        .as_array_mut()
        .unwrap()
        .push(json!({"name": "base", "data": "[bootloader]\ncmdline_z=z\ncmdline_m="}));
    cluster.apply(&split);
    wait_for_condition(cluster, "NodeTuning", "t", "Degraded=False/AsExpected");
    assert_eq!(cluster.get("MachineConfig", WORKER)["metadata"]["generation"], 1);
}

/// Neither is created empty and filled later, which would cost a second reboot.
fn tuning_and_cgroups_take_one_write_each(cluster: &Cluster) {
    cluster.apply(&node_config(json!({"cgroupMode": "v2"})));
    let mark = cluster.audit_mark();
    let _operator = tuned_worker(cluster, PER_CPU, "nosmt cpus=1-7");
    wait_for_condition(cluster, "NodeConfig", "cluster", "Degraded=False/AsExpected");
    settle_tuning(cluster);
    let writes =
        cluster.writes_since(mark, "machineconfigs").into_iter().filter(|write| write.code < 300);
    assert_eq!(Vec::from_iter(writes.map(|write| write.verb)), ["create", "create"]);
}

fn cpu_facts_stay_pinned_across_a_restart(cluster: &Cluster) {
    drop(tuned_worker(cluster, PER_CPU, "nosmt cpus=1-7"));
    let written = version(cluster, "MachineConfig", WORKER);
    let halved = || attributes(&[("nodesmith.cpu", "online=0-3 present=0-7")]);
    cluster.apply(&node_feature("default/w1", "w1", halved()));
    add_node(cluster, "w2", "role/worker", halved());
    let _operator = operator(cluster, "");
    let message = wait_for_condition(cluster, "NodeTuning", "t", "Degraded=False/HasWarnings");
    assert_contains(&message, &["the CPUs of w1, w2 have changed"]);
    assert_eq!(version(cluster, "MachineConfig", WORKER), written);

    cluster.apply(&tuning("t", "worker", &format!("{PER_CPU} quiet")));
    wait_for(|| arguments(cluster, WORKER), "nosmt cpus=1-7 quiet");
    cluster.delete("NodeTuning", "t");
    for node in ["w1", "w2"] {
        cluster.apply(&node_feature(&format!("default/{node}"), node, cpus("0-7")));
    }
    wait_for(|| cluster.names("CpuPin").len(), 0);
}

fn discovered_hardware_and_pods_choose_the_profile(cluster: &Cluster) {
    cluster.apply(&pool("worker", &["worker"]));
    add_node(cluster, "w1", "role/worker", json!({"labels": {"gpu": "a100"}}));
    cluster.apply(&tuning("t", "worker", "[bootloader]\ncmdline=quiet"));
    let mark = cluster.audit_mark();
    let _operator = operator(cluster, "--match-pod-labels");
    wait_for_condition(cluster, "NodeTuning", "t", "Degraded=False/AsExpected");
    assert!(cluster.requests_since(mark).iter().all(|request| request.resource != "pods"));

    let mut busy = tuning("busy", "", "[bootloader]\ncmdline=idle=poll");
    let matches = json!([{"label": format!("{FEATURE}gpu"), "value": "a100", "match": [{"label": "job", "type": "pod"}]}]);
    busy["spec"]["recommend"] = json!([{"profile": "busy", "priority": 10, "match": matches}]);
    cluster.apply(&busy);
    assert_contains(
        &wait_for_condition(cluster, "NodeTuning", "busy", "Degraded=False/HasWarnings"),
        &["do nothing", "machineConfigLabels"],
    );
    let mut pod = object(
        "v1",
        "Pod",
        "vendor/p",
        json!({"nodeName": "w1", "containers": [{"name": "c", "image": "i"}]}),
    );
    pod["metadata"]["labels"] = map("job=train");
    cluster.apply(&pod);
    assert_contains(
        &wait_for_condition(cluster, "NodeTuning", "t", "Degraded=False/HasWarnings"),
        &["NodeTuning busy fits first"],
    );
    assert_eq!(arguments(cluster, WORKER), "quiet");
    cluster.delete("Pod", "vendor/p");
    wait_for_condition(cluster, "NodeTuning", "t", "Degraded=False/AsExpected");
}

fn an_object_too_deep_to_read_is_reported_and_prunes_nothing(cluster: &Cluster) {
    drop(tuned_worker(cluster, "[bootloader]\ncmdline=quiet", "quiet"));
    let deep = (0..100).fold(json!([]), |inner, _| json!([{"label": "a", "match": inner}]));
    cluster.patch(
        "NodeTuning",
        "t",
        json!({"spec": {"recommend": [{"profile": "t", "priority": 1, "match": deep}]}}),
    );
    let _operator = operator(cluster, "");
    wait_for_event(cluster, "t", "recursion limit");
    assert_eq!(arguments(cluster, WORKER), "quiet");
}

fn default_pools_are_finished_by_a_successor(cluster: &Cluster) {
    let mut unfinished = pool("worker", &["worker"]);
    unfinished["metadata"]["annotations"] = map("nodesmith.io/creating-default-pools");
    cluster.apply(&unfinished);
    cluster.apply(&node("cp", "node-role.kubernetes.io/control-plane"));
    cluster.apply(&tuning("t", "master", "[bootloader]\ncmdline=quiet"));
    let _operator = operator(cluster, "");
    wait_for(|| arguments(cluster, "50-nodesmith-master"), "quiet");
    wait_for(
        || cluster.get("MachineConfigPool", "worker")["metadata"]["annotations"].take(),
        Value::Null,
    );
}
