//! The labels reconciler, its flags and its config.

use crate::support::*;

pub fn trials() -> Vec<Trial> {
    trials![pooled:
        a_label_changed_by_hand_comes_back,
        a_change_that_is_undone_before_our_write_is_seen_is_undone_on_the_node,
        a_member_goes_with_the_node_feature_that_made_it_one,
        a_write_that_is_undone_while_the_watch_is_down_is_made_again,
        a_restart_a_resync_and_an_idle_rule_write_nothing,
        kubelet_status_updates_cause_no_evaluation,
        rules_match_the_nodes_own_labels_but_not_ours,
        config_is_reloaded_and_a_broken_one_is_not,
        a_namespace_selector_is_taken_up_live,
        older_flags_work_and_warn_once,
        without_the_crd_controller_only_labels_stop,
        prune_removes_one_instances_outputs,
        orphans_are_collected_after_their_grace,
    ]
}

fn a_label_changed_by_hand_comes_back(cluster: &Cluster) {
    let _operator = operator(cluster, "");
    add_node(cluster, "n1", "team=db", json!({"labels": {"gpu": "a100"}}));
    for edit in [json!(null), json!("t4")].iter().cycle().take(14) {
        wait_for(|| labels(cluster, "n1"), "F/gpu=a100 team=db");
        cluster.patch(
            "Node",
            "n1",
            json!({"metadata": {"labels": {format!("{FEATURE}gpu"): edit}}}),
        );
    }
    wait_for(|| labels(cluster, "n1"), "F/gpu=a100 team=db");
}

fn a_change_that_is_undone_before_our_write_is_seen_is_undone_on_the_node(cluster: &Cluster) {
    let gpu = |model: &str| node_feature("default/n1", "n1", json!({"labels": {"gpu": model}}));
    let rule = rules("r", json!([{"name": "r", "labels": {"ruled": "1"}}]));
    add_node(cluster, "n1", "", json!({"labels": {"gpu": "a100"}}));
    let first = operator(cluster, "");
    wait_for(|| labels(cluster, "n1"), "F/gpu=a100");
    drop(first);

    let there_and_back = |change: Value, changed: &str, undo: &dyn Fn()| {
        let proxy = Proxy::start(cluster, Fault::None);
        let operator = cluster.operator(BINARY).through(&proxy.url).start();
        let evaluations = || operator.metric("nfd_master_node_update_requests_total");
        wait_for(evaluations, Some(1.0));
        proxy.set(Fault::Mute("nodes"));
        cluster.apply(&change);
        wait_for(|| labels(cluster, "n1"), changed);
        undo();
        wait_until("a plan on the stale Node", evaluations, |count| *count >= Some(3.0));
        proxy.set(Fault::None);
        wait_for(|| labels(cluster, "n1"), "F/gpu=a100");
    };
    there_and_back(gpu("t4"), "F/gpu=t4", &|| drop(cluster.apply(&gpu("a100"))));
    there_and_back(rule, "F/gpu=a100 F/ruled=1", &|| cluster.delete("NodeFeatureRule", "r"));
}

fn a_member_goes_with_the_node_feature_that_made_it_one(cluster: &Cluster) {
    let on_card = json!([{"name": "r", "matchFeatures": [{"feature": "vendor.card"}]}]);
    cluster.apply(&nfd_object(
        "NodeFeatureGroup",
        "default/g",
        json!({"featureGroupRules": on_card}),
    ));
    cluster.apply(&rules("r", on_card));
    add_node(cluster, "n1", "", json!({"labels": {"gpu": "a100"}}));
    let _operator = operator(cluster, "-feature-gates=NodeFeatureGroupAPI=true");
    wait_for(|| labels(cluster, "n1"), "F/gpu=a100");
    let written = version(cluster, "Node", "n1");
    let counts = || {
        let members = cluster.get("NodeFeatureGroup", "default/g")["status"]["nodes"].take();
        let matched = cluster.get("NodeFeatureRule", "r")["status"]["matchedNodes"].take();
        (members.as_array().map_or(0, Vec::len), matched.as_u64().unwrap_or(0))
    };
    for _ in 0..2 {
        cluster.apply(&node_feature("vendor/card", "n1", attributes(&[("vendor.card", "a=1")])));
        wait_for(counts, (1, 1));
        cluster.delete("NodeFeature", "vendor/card");
        wait_for(counts, (0, 0));
    }
    assert_eq!(version(cluster, "Node", "n1"), written);
}

fn a_write_that_is_undone_while_the_watch_is_down_is_made_again(cluster: &Cluster) {
    add_node(cluster, "n1", "", json!({"labels": {"gpu": "a100"}}));
    let proxy = Proxy::start(cluster, Fault::RefusePatches(500));
    let _operator = cluster.operator(BINARY).through(&proxy.url).start();
    proxy.wait_for_hit("nodes/n1");
    proxy.set(Fault::ExpireWatches);
    wait_for(|| labels(cluster, "n1"), "F/gpu=a100");
    // The next list shows the Node just as the operator last saw it.
    cluster.patch("Node", "n1", json!({"metadata": {"labels": null, "annotations": null}}));
    proxy.set(Fault::None);
    wait_for(|| labels(cluster, "n1"), "F/gpu=a100");
}

fn a_restart_a_resync_and_an_idle_rule_write_nothing(cluster: &Cluster) {
    Witnesses::create(cluster);
    cluster.apply(&node("cp", "node-role.kubernetes.io/control-plane role/worker"));
    cluster.apply(&node_feature("default/cp", "cp", cpus("0-3")));
    cluster.apply(&node_config(json!({"workerLatencyProfile": "Default", "cgroupMode": "v2"})));
    let first = operator(cluster, "");
    let witnesses = Witnesses::once_settled(cluster);
    wait_for_condition(cluster, "NodeConfig", "cluster", "Applied=False/NoApplier");
    wait_for_condition(cluster, "NodeTuning", "witness", "Valid=True/AsExpected");
    wait_for(|| cluster.get("NodeFeatureRule", "witness")["status"]["matchedNodes"].take(), 3);
    wait_for(|| cluster.names("NodeState").len(), 3);
    drop(first);

    let mark = cluster.audit_mark();
    let second = operator(cluster, "-resync-period=200ms");
    let count = |series| second.metric(series).unwrap_or(0.0);
    wait_until(
        "several resyncs",
        || count("nfd_master_node_update_requests_total"),
        |count| *count >= 16.0,
    );
    let writes: Vec<_> =
        cluster.requests_since(mark).into_iter().filter(|request| request.is_write()).collect();
    assert!(writes.is_empty(), "{writes:?}");
    witnesses.assert_untouched(cluster);
    assert_eq!(cluster.writes_since(mark, "nodes machineconfigs").len(), 0);
}

fn kubelet_status_updates_cause_no_evaluation(cluster: &Cluster) {
    for name in ["n1", "n2"] {
        cluster.apply(&node(name, ""));
    }
    let operator = operator(cluster, "");
    let evaluations = || operator.metric("nfd_master_node_update_requests_total");
    wait_for(evaluations, Some(2.0));
    for second in 10..30 {
        let heartbeat = json!({"type": "Ready", "status": "True", "lastHeartbeatTime": format!("2030-01-01T00:00:{second}Z")});
        cluster.patch_status(
            "Node",
            "n1",
            json!({"conditions": [heartbeat], "images": [{"names": [format!("image:{second}")]}]}),
        );
    }
    // This comes down the same watch, after them.
    cluster.patch(
        "Node",
        "n2",
        json!({"metadata": {"annotations": {"nfd.node.kubernetes.io/master.version": "old"}}}),
    );
    wait_for(|| operator.metric("nfd_master_node_updates_total"), Some(1.0));
    assert_eq!(evaluations(), Some(3.0));
}

fn rules_match_the_nodes_own_labels_but_not_ours(cluster: &Cluster) {
    let on = |label: &str, op: &str| json!([{"feature": "node.labels", "matchExpressions": {label: {"op": op}}}]);
    cluster.apply(&rules("r", json!([
        {"name": "zone", "labels": {"in-zone": "@node.labels.acme.io/zone"}, "matchFeatures": on("acme.io/zone", "Exists")},
        {"name": "loop", "labels": {"flip": "1"}, "matchFeatures": on(&format!("{FEATURE}flip"), "DoesNotExist")},
        {"name": "grab", "labels": {"acme.io/zone": "mine"}, "matchFeatures": on("acme.io/zone", "Exists")},
    ])));
    cluster.apply(&node("n1", "acme.io/zone=a"));
    let _operator = operator(cluster, "");
    wait_for(|| labels(cluster, "n1"), "acme.io/zone=a F/flip=1 F/in-zone=a");
    let settled = version(cluster, "Node", "n1");
    settle_labels(cluster);
    assert_eq!(version(cluster, "Node", "n1"), settled);
    cluster.patch("Node", "n1", json!({"metadata": {"labels": {"acme.io/zone": null}}}));
    wait_for(|| labels(cluster, "n1"), "F/flip=1");
}

fn config_is_reloaded_and_a_broken_one_is_not(cluster: &Cluster) {
    add_node(
        cluster,
        "n1",
        "",
        json!({"labels": map("acme.io/a=1 cards=2 node-role.kubernetes.io/gpu=")}),
    );
    cluster.apply(&rules(
        "r",
        json!([{"name": "r", "taints": [{"key": "acme.io/t", "effect": "NoSchedule"}]}]),
    ));
    let operator = operator(cluster, "");
    wait_for(|| labels(cluster, "n1"), "acme.io/a=1 F/cards=2");
    let mark = cluster.audit_mark();

    // As the kubelet does it: the file is a link through `..data`, which is swapped.
    let volume = tempfile::tempdir().unwrap();
    let link = |target: &std::path::Path, at: &std::path::Path| {
        std::os::unix::fs::symlink(target, at.with_file_name("new-link")).unwrap();
        std::fs::rename(at.with_file_name("new-link"), at).unwrap();
    };
    let publish = |generation: &str, text: &str| {
        write_file(volume.path(), &format!("{generation}/conf"), text);
        link(generation.as_ref(), &volume.path().join("..data"));
    };
    publish(
        "1",
        "\u{feff}DenyLabelNS: [acme.io]\r\nextralabelns:\r\n- node-role.kubernetes.io\r\nenabletaints: true\r\ncolour: red\r\n",
    );
    link(&volume.path().join("..data/conf"), &operator.config_file);
    wait_for(|| labels(cluster, "n1"), "F/cards=2 node-role.kubernetes.io/gpu=");
    assert_eq!(taints(&cluster.get("Node", "n1")), ["acme.io/t=:NoSchedule"]);
    operator.wait_for_log(r#"the key "colour" is unknown"#);

    let settled = version(cluster, "Node", "n1");
    publish("2", "denyLabelNs: [");
    operator.wait_for_log("keeping the last good configuration");
    assert_eq!(operator.metric("nodesmith_config_last_reload_successful"), Some(0.0));
    settle_labels(cluster);
    assert_eq!(version(cluster, "Node", "n1"), settled);

    assert!(!operator.log().contains("DEBUG"));
    publish("3", r#"{"labelWhiteList": "^c", "resourceLabels": ["cards"], "klog": {"v": 1}}"#);
    wait_for(|| labels(cluster, "n1"), "");
    let node = cluster.get("Node", "n1");
    assert_eq!(
        (&node["status"]["capacity"][format!("{FEATURE}cards")], taints(&node).len()),
        (&json!("2"), 0)
    );
    operator.wait_for_log("DEBUG");
    let relists = cluster
        .requests_since(mark)
        .into_iter()
        .filter(|request| request.resource.starts_with("node") && !request.is_write());
    assert_eq!(relists.count(), 0, "the caches stay");
}

fn a_namespace_selector_is_taken_up_live(cluster: &Cluster) {
    add_node(cluster, "n1", "", json!({"labels": {"own": "1"}}));
    cluster.apply(&node_feature("vendor/extra", "n1", json!({"labels": {"extra": "1"}})));
    let operator = operator(cluster, "");
    wait_for(|| labels(cluster, "n1"), "F/extra=1 F/own=1");
    let mark = cluster.audit_mark();
    let only_default =
        "{matchExpressions: [{key: kubernetes.io/metadata.name, operator: In, values: [default]}]}";
    std::fs::write(
        &operator.config_file,
        format!("restrictions: {{nodeFeatureNamespaceSelector: {only_default}}}"),
    )
    .unwrap();
    wait_for(|| labels(cluster, "n1"), "F/own=1");
    std::fs::write(&operator.config_file, "").unwrap();
    wait_for(|| labels(cluster, "n1"), "F/extra=1 F/own=1");
    wait_for(|| cluster.writes_since(mark, "nodes").len(), 2);
}

fn older_flags_work_and_warn_once(cluster: &Cluster) {
    add_node(cluster, "n1", "", json!({"labels": map("cards=2 model=a100")}));
    let flags = "-featurerules-controller -resource-labels cards,model -ca-file=ca -cert-file=crt -key-file=key -verify-node-name \
        -enable-nodefeature-api -port=1 -informer-page-size=1 -nfd-api-parallelism 2 -v=0 -logtostderr=true -vmodule=a=1";
    let operator = operator(cluster, flags);
    wait_for(|| labels(cluster, "n1"), "F/model=a100");
    assert_eq!(cluster.get("Node", "n1")["status"]["capacity"][format!("{FEATURE}cards")], "2");
    std::fs::write(&operator.config_file, "enableTaints: true").unwrap();
    operator.wait_for_log("configuration reloaded");
    for warning in [
        "use -crd-controller",
        "use a rule's extendedResources",
        "-ca-file is",
        "-verify-node-name is",
    ] {
        assert_eq!(operator.log().matches(warning).count(), 1, "{warning}");
    }
}

fn without_the_crd_controller_only_labels_stop(cluster: &Cluster) {
    add_node(cluster, "n1", "", json!({"labels": {"gpu": "1"}}));
    let operator = operator(cluster, "-crd-controller=false");
    settle_tuning(cluster);
    assert_eq!(
        (labels(cluster, "n1"), operator.metric("nfd_master_node_update_requests_total")),
        (String::new(), Some(0.0))
    );
}

fn prune_removes_one_instances_outputs(cluster: &Cluster) {
    let mut bare = node("n1", "acme.io/reds=1 team=db");
    bare["metadata"]["annotations"] = map("red.nfd.node.kubernetes.io/feature-labels=acme.io/reds");
    bare["spec"]["taints"] = json!([{"key": "dedicated", "effect": "NoSchedule"}]);
    let bare = cluster.apply(&bare);
    let taint = json!({"key": "acme.io/t", "effect": "NoSchedule"});
    cluster.apply(&rules("r", json!([
        {"name": "r", "labels": {"l": "1"}, "annotations": {"a": "1"}, "extendedResources": {"e": "1"}, "taints": [taint]},
    ])));
    let running = operator(cluster, "-instance=blue -enable-taints");
    wait_for(|| labels(cluster, "n1"), "acme.io/reds=1 F/l=1 team=db");
    drop(running);
    let prune = |flags: &[&str]| {
        assert!(
            cluster
                .operator(BINARY)
                .args(["-prune", "-instance=blue"])
                .args(flags)
                .spawn()
                .wait_for_exit()
                .success()
        )
    };
    prune(&["-no-publish"]);
    assert_eq!(labels(cluster, "n1"), "acme.io/reds=1 F/l=1 team=db");
    prune(&[]);
    let pruned = cluster.get("Node", "n1");
    for part in [
        "/metadata/labels",
        "/metadata/annotations",
        "/spec",
        "/status/capacity",
        "/status/allocatable",
    ] {
        assert_eq!(pruned.pointer(part), bare.pointer(part), "{part}");
    }
}

fn orphans_are_collected_after_their_grace(cluster: &Cluster) {
    add_node(cluster, "n1", "", json!({}));
    cluster.apply(&node_feature("vendor/orphan", "gone", json!({})));
    cluster.apply(&nfd_object("NodeFeature", "vendor/unlabelled", json!({})));
    let patient = operator(cluster, "");
    wait_for_event(cluster, "unlabelled", NODE_NAME_LABEL);
    let passes = || {
        patient.metric(r#"nodesmith_reconcile_duration_seconds_count{reconciler="housekeeping"}"#)
    };
    wait_until("a whole pass", passes, |passes| *passes >= Some(1.0));
    assert_eq!(cluster.names("NodeFeature").len(), 3);
    drop(patient);
    let hasty = operator(cluster, "-gc-interval=1s");
    wait_for(|| cluster.names("NodeFeature"), ["default/n1", "vendor/unlabelled"]);
    wait_for(|| hasty.metric(r#"nfd_gc_objects_deleted_total{kind="NodeFeature"}"#), Some(1.0));
}
