//! The NodeConfig on a real API server.

use crate::support::*;

pub fn trials() -> Vec<Trial> {
    trials![pooled: a_profile_becomes_settings_and_node_states, cgroup_mode_follows_the_config]
}

fn section(cluster: &Cluster, node: &str, name: &str) -> Value {
    let mut section = cluster.get("NodeState", node)["spec"][name].take();
    if let Some(fields) = section.as_object_mut() {
        fields.retain(|key, _| key != "revision" && key != "format");
    }
    section
}

/// Answers as an applier would.
fn acknowledge(cluster: &Cluster, node: &str, name: &str, state: &str) {
    let revision = cluster.get("NodeState", node)["spec"][name]["revision"].take();
    cluster.patch_status(
        "NodeState",
        node,
        json!({name: {"revision": revision, "state": state, "message": if state == "Applied" { "" } else { "a reason" }}}),
    );
}

fn a_profile_becomes_settings_and_node_states(cluster: &Cluster) {
    let worker = cluster.apply(&node("w1", ""));
    cluster.apply(&node("cp", "node-role.kubernetes.io/control-plane"));
    let _operator = operator(cluster, "");
    let wait = |expected| wait_for_condition(cluster, "NodeConfig", "cluster", expected);
    cluster.apply(&node_config(json!({})));
    wait("Applied=True/AsExpected");
    assert_eq!(cluster.names("NodeState").len(), 0);

    for (profile, frequency, lease, grace, toleration) in [
        ("Default", "10s", 40, "40s", 300),
        ("MediumUpdateAverageReaction", "20s", 80, "2m0s", 60),
        ("LowUpdateSlowReaction", "1m0s", 240, "5m0s", 60),
    ] {
        cluster.apply(&node_config(json!({"workerLatencyProfile": profile})));
        assert_contains(&wait("Applied=False/NoApplier"), &["cp, w1", "applier.enabled=true"]);
        let kubelet =
            json!({"nodeStatusUpdateFrequency": frequency, "nodeLeaseDurationSeconds": lease});
        let mut settings = json!({"nodeMonitorGracePeriod": grace, "notReadyTolerationSeconds": toleration, "unreachableTolerationSeconds": toleration});
        wait_for(
            || [section(cluster, "w1", "kubelet"), section(cluster, "cp", "controlPlane")],
            [kubelet.clone(), settings.clone()],
        );
        assert_eq!(
            [section(cluster, "cp", "kubelet"), section(cluster, "w1", "controlPlane")],
            [Value::Null, Value::Null]
        );
        settings.as_object_mut().unwrap().extend(kubelet.as_object().cloned().unwrap());
        wait_for(|| cluster.get("NodeConfig", "cluster")["status"]["settings"].take(), settings);
    }
    assert_eq!(
        cluster.get("NodeState", "w1")["metadata"]["ownerReferences"][0]["uid"],
        worker["metadata"]["uid"]
    );

    acknowledge(cluster, "w1", "kubelet", "Failed");
    assert_contains(&wait("Degraded=True/NodeFailed"), &["node w1: a reason"]);
    acknowledge(cluster, "w1", "kubelet", "Applied");
    acknowledge(cluster, "cp", "controlPlane", "Applied");
    wait("Applied=True/AsExpected");

    // A host that has acted is asked for its original values before its NodeState goes.
    cluster.apply(&node("w2", ""));
    wait_for(|| cluster.names("NodeState"), ["cp", "w1", "w2"]);
    cluster.delete("NodeConfig", "cluster");
    wait_for(
        || (section(cluster, "w1", "kubelet"), cluster.names("NodeState").len()),
        (json!({}), 2),
    );
    acknowledge(cluster, "w1", "kubelet", "Applied");
    wait_for(|| cluster.names("NodeState"), ["cp"]);
}

fn cgroup_mode_follows_the_config(cluster: &Cluster) {
    const WORKER: &str = "97-nodesmith-cgroup-worker";
    for pool in
        [pool("master", &["master"]), pool("worker", &["worker"]), pool("rt", &["worker", "rt"])]
    {
        cluster.apply(&pool);
    }
    cluster.apply(&node("w1", "role/rt"));
    let _operator = operator(cluster, "");
    cluster.apply(&node_config(json!({"cgroupMode": "v1"})));
    wait_for(
        || arguments(cluster, WORKER),
        "systemd.unified_cgroup_hierarchy=0 systemd.legacy_systemd_cgroup_controller=1",
    );
    assert_eq!(cluster.names("MachineConfig"), ["97-nodesmith-cgroup-master", WORKER]);
    cluster.apply(&node_config(json!({"cgroupMode": "v2"})));
    wait_for(
        || arguments(cluster, WORKER),
        r#"systemd.unified_cgroup_hierarchy=1 cgroup_no_v1="all""#,
    );

    cluster.patch_status("Node", "w1", json!({"nodeInfo": {"kubeletVersion": "v1.35.0"}}));
    cluster.apply(&node_config(json!({"cgroupMode": "v1"})));
    assert_contains(
        &wait_for_condition(cluster, "NodeConfig", "cluster", "Degraded=True/CgroupV1Unsupported"),
        &["rt", "w1", "1.35"],
    );
    assert_contains(&arguments(cluster, WORKER), &["hierarchy=1"]);
    cluster.apply(&node_config(json!({"cgroupMode": ""})));
    wait_for(|| cluster.names("MachineConfig").len(), 0);
}
