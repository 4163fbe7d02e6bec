//! Inputs that nfd-master v0.19.0 gets wrong. `docs/labels.md` lists them.

use crate::support::*;

pub fn trials() -> Vec<Trial> {
    trials![pooled:
        d1_without_overwrite_foreign_labels_stay_and_ours_change,
        d2_a_taint_from_two_rules_is_tracked_once_and_goes,
        d3_instances_leave_each_others_taints,
        d4_a_withdrawn_bare_label_goes,
        d5_an_invalid_label_costs_only_itself,
        d6_an_invalid_resource_costs_only_itself,
        d7_an_invalid_taint_costs_only_itself,
        d8_a_rhel_kernel_compares_as_a_version,
        d9_a_retargeted_node_feature_updates_both_nodes,
        d10_a_node_without_annotations_is_labelled,
        d11_a_member_is_listed_by_its_nodes_name,
        d12_a_group_in_any_namespace_is_filled,
        d13_the_first_rule_sees_empty_back_references,
        d14_a_resource_with_a_suffix_is_written_once,
    ]
}

const TAINT_TRACKING: &str = "nfd.node.kubernetes.io/taints";

fn taint(key: &str, value: &str) -> Value {
    json!({"key": key, "value": value, "effect": "NoSchedule"})
}

/// Node `n1`, one rule with these fields, and an operator.
fn one_rule(cluster: &Cluster, flags: &str, mut rule: Value) -> Program {
    add_node(
        cluster,
        "n1",
        "",
        attributes(&[("kernel.version", "full=5.14.0-427.13.1.el9_4.x86_64")]),
    );
    rule["name"] = "r".into();
    cluster.apply(&rules("r", json!([rule])));
    operator(cluster, flags)
}

fn d1_without_overwrite_foreign_labels_stay_and_ours_change(cluster: &Cluster) {
    add_node(
        cluster,
        "n1",
        "acme.io/theirs=admin",
        json!({"labels": map("acme.io/theirs=rule ours=1")}),
    );
    let _operator =
        cluster.operator(BINARY).config("restrictions: {allowOverwrite: false}").start();
    wait_for(|| labels(cluster, "n1"), "acme.io/theirs=admin F/ours=1");
    cluster.apply(&node_feature(
        "default/n1",
        "n1",
        json!({"labels": map("acme.io/theirs=rule ours=2 more=1")}),
    ));
    wait_for(|| labels(cluster, "n1"), "acme.io/theirs=admin F/more=1 F/ours=2");
    cluster.delete("NodeFeature", "default/n1");
    wait_for(|| labels(cluster, "n1"), "acme.io/theirs=admin");
}

fn d2_a_taint_from_two_rules_is_tracked_once_and_goes(cluster: &Cluster) {
    let mut left_by_nfd = node("old", "");
    left_by_nfd["spec"]["taints"] = json!([taint("acme.io/t", "1")]);
    left_by_nfd["metadata"]["annotations"] =
        json!({TAINT_TRACKING: "acme.io/t=1:NoSchedule,acme.io/t=1:NoSchedule"});
    let left_by_nfd = cluster.apply(&left_by_nfd);
    cluster.apply(&node("new", ""));
    let rule = json!({"name": "r", "taints": [taint("acme.io/t", "1")]});
    cluster.apply(&rules("r", json!([rule, rule])));
    let _operator = operator(cluster, "-enable-taints");
    wait_for(
        || cluster.get("Node", "new")["metadata"]["annotations"][TAINT_TRACKING].take(),
        "acme.io/t=1:NoSchedule",
    );
    settle_labels(cluster);
    assert_eq!(cluster.get("Node", "old"), left_by_nfd);
    cluster.delete("NodeFeatureRule", "r");
    wait_for(|| cluster.list("Node").iter().flat_map(taints).count(), 0);
}

fn d3_instances_leave_each_others_taints(cluster: &Cluster) {
    let _blue = one_rule(
        cluster,
        "-instance=blue -enable-taints",
        json!({"taints": [taint("acme.io/t", "1")]}),
    );
    wait_for(|| taints(&cluster.get("Node", "n1")), ["acme.io/t=1:NoSchedule"]);
    let tainted = version(cluster, "Node", "n1");
    let unnamed = operator(cluster, "");
    let reconciles =
        || unnamed.metric(r#"nodesmith_reconcile_duration_seconds_count{reconciler="labels"}"#);
    wait_until("a reconcile", reconciles, |count| *count >= Some(1.0));
    assert_eq!(version(cluster, "Node", "n1"), tainted);
}

fn d4_a_withdrawn_bare_label_goes(cluster: &Cluster) {
    let _operator = one_rule(
        cluster,
        "-feature-gates=DisableAutoPrefix=true",
        json!({"labels": {"bare": "1"}}),
    );
    wait_for(|| labels(cluster, "n1"), "bare=1");
    cluster.delete("NodeFeatureRule", "r");
    wait_for(|| labels(cluster, "n1"), "");
}

fn d5_an_invalid_label_costs_only_itself(cluster: &Cluster) {
    let flags = "-extra-label-ns=node-role.kubernetes.io -feature-gates=DisableAutoPrefix=true";
    let _operator = one_rule(
        cluster,
        flags,
        json!({"labels": map("node-role.kubernetes.io/x=a+b bare=a+b good=1")}),
    );
    wait_for(|| labels(cluster, "n1"), "good=1");
}

fn d6_an_invalid_resource_costs_only_itself(cluster: &Cluster) {
    let resources = map("negative=-1 acme.io/half=0.5 acme.io/whole=2");
    let _operator =
        one_rule(cluster, "", json!({"labels": {"good": "1"}, "extendedResources": resources}));
    wait_for(|| labels(cluster, "n1"), "F/good=1");
    assert_eq!(cluster.get("Node", "n1")["status"]["capacity"], map("acme.io/whole=2 cpu=4"));
}

fn d7_an_invalid_taint_costs_only_itself(cluster: &Cluster) {
    let _operator = one_rule(
        cluster,
        "-enable-taints",
        json!({"taints": [taint("acme.io/bad", "a b"), taint("acme.io/good", "1")]}),
    );
    wait_for(|| taints(&cluster.get("Node", "n1")), ["acme.io/good=1:NoSchedule"]);
}

fn d8_a_rhel_kernel_compares_as_a_version(cluster: &Cluster) {
    let recent = json!({"full": {"op": "Ge", "type": "version", "value": ["5.14"]}});
    let terms = json!([{"feature": "kernel.version", "matchExpressions": recent}]);
    let _operator =
        one_rule(cluster, "", json!({"labels": {"recent": "1"}, "matchFeatures": terms}));
    wait_for(|| labels(cluster, "n1"), "F/recent=1");
}

fn d9_a_retargeted_node_feature_updates_both_nodes(cluster: &Cluster) {
    add_node(cluster, "n1", "", json!({"labels": {"gpu": "1"}}));
    cluster.apply(&node("n2", ""));
    let _operator = operator(cluster, "");
    wait_for(|| labels(cluster, "n1"), "F/gpu=1");
    cluster.patch(
        "NodeFeature",
        "default/n1",
        json!({"metadata": {"labels": {NODE_NAME_LABEL: "n2"}}}),
    );
    wait_for(|| [labels(cluster, "n1"), labels(cluster, "n2")], ["", "F/gpu=1"]);
}

fn d10_a_node_without_annotations_is_labelled(cluster: &Cluster) {
    cluster.apply(&json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "bare"}}));
    let _operator =
        one_rule(cluster, "", json!({"labels": {"l": "1"}, "extendedResources": {"e": "1"}}));
    wait_for(|| labels(cluster, "bare"), "F/l=1");
}

fn group_lists_n1(cluster: &Cluster, group: &str) {
    let spec = json!({"featureGroupRules": [{"name": "r", "matchFeatures": [{"feature": "kernel.version"}]}]});
    cluster.apply(&nfd_object("NodeFeatureGroup", group, spec));
    let _operator = one_rule(cluster, "-feature-gates=NodeFeatureGroupAPI=true", json!({}));
    wait_for(
        || cluster.get("NodeFeatureGroup", group)["status"]["nodes"].take(),
        json!([{"name": "n1"}]),
    );
}

fn d11_a_member_is_listed_by_its_nodes_name(cluster: &Cluster) {
    group_lists_n1(cluster, "default/all");
}

fn d12_a_group_in_any_namespace_is_filled(cluster: &Cluster) {
    group_lists_n1(cluster, "vendor/all");
}

fn d13_the_first_rule_sees_empty_back_references(cluster: &Cluster) {
    let terms =
        json!([{"feature": "rule.matched", "matchExpressions": {"other": {"op": "DoesNotExist"}}}]);
    let _operator =
        one_rule(cluster, "", json!({"labels": {"first": "1"}, "matchFeatures": terms}));
    wait_for(|| labels(cluster, "n1"), "F/first=1");
}

fn d14_a_resource_with_a_suffix_is_written_once(cluster: &Cluster) {
    let mark = cluster.audit_mark();
    let _operator =
        one_rule(cluster, "", json!({"extendedResources": {"acme.io/memory": "2048Mi"}}));
    wait_for(|| cluster.get("Node", "n1")["status"]["capacity"]["acme.io/memory"].take(), "2Gi");
    settle_labels(cluster);
    assert_eq!(
        cluster.writes_since(mark, "nodes").iter().filter(|write| write.name == "n1").count(),
        1
    );
}
