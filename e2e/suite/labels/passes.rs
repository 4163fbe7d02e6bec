//! A pass over the whole cluster is costly, so a NodeFeature update wakes only those that read it.

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::support::*;

pub fn trials() -> Vec<Trial> {
    trials![pooled:
        tuning_wakes_for_cpu_facts_and_their_node,
        rule_status_wakes_for_the_names_of_features,
        housekeeping_wakes_for_contradictions_and_mistakes,
        housekeeping_wakes_for_a_second_worker,
        housekeeping_wakes_for_a_namespace_that_comes_to_be_selected,
    ]
}

pub fn passes(operator: &Program, reconciler: &str) -> Option<f64> {
    operator.metric(&format!(
        r#"nodesmith_reconcile_duration_seconds_count{{reconciler="{reconciler}"}}"#
    ))
}

/// Updates a fact of `w1` that no pass reads, until an update goes by without one. Passes that
/// were due for other reasons are then over, so the next one is owed to what the test does next.
#[track_caller]
fn wait_until_unmoved(cluster: &Cluster, operator: &Program, reconciler: &str) {
    // No value comes twice, since writing the same again is no update.
    static ROUND: AtomicUsize = AtomicUsize::new(0);
    let next = || ROUND.fetch_add(1, Ordering::Relaxed);
    let evaluations = || operator.metric("nfd_master_node_update_requests_total");
    let passes_for_an_update = || {
        let (before, evaluated) = (passes(operator, reconciler)?, evaluations());
        let spec = attributes(&[("kernel.config", &format!("LOCALVERSION={}", next()))]);
        cluster.patch("NodeFeature", "default/w1", json!({"spec": spec}));
        wait_until("an evaluation", evaluations, |now| *now > evaluated);
        // Each of these waits for quiet as long as the pass in question would have.
        for _ in 0..2 {
            let (before, mut config) = (passes(operator, "latency"), node_config(json!({})));
            config["metadata"]["labels"] = map(&format!("round={}", next()));
            cluster.apply(&config);
            wait_until("a pass", || passes(operator, "latency"), |now| *now > before);
        }
        Some(passes(operator, reconciler)? - before)
    };
    wait_for(passes_for_an_update, Some(0.0));
}

fn give_feature_to(cluster: &Cluster, node: Value) {
    let labels = json!({NODE_NAME_LABEL: node});
    cluster.patch("NodeFeature", "default/w1", json!({"metadata": {"labels": labels}}));
}

fn tuning_wakes_for_cpu_facts_and_their_node(cluster: &Cluster) {
    cluster.apply(&pool("worker", &["worker"]));
    add_node(cluster, "w1", "role/worker", json!({}));
    cluster.apply(&tuning("t", "worker", "[bootloader]\ncmdline=cpus=${f:cpulist_invert:0}"));
    let operator = operator(cluster, "");
    let wait_until_silent =
        || wait_for_condition(cluster, "NodeTuning", "t", "Degraded=True/WaitingForCPUFacts");
    wait_until_silent();

    // In another's NodeFeature the facts count for nothing, so no pin can stand in for them yet.
    give_feature_to(cluster, json!("w2"));
    cluster.patch("NodeFeature", "default/w1", json!({"spec": cpus("0-2")}));
    cluster.apply(&node("w2", ""));
    wait_until_unmoved(cluster, &operator, "tuning");
    wait_until_silent();
    give_feature_to(cluster, json!("w1"));
    wait_for(|| arguments(cluster, "50-nodesmith-worker"), "cpus=1,2");

    wait_until_unmoved(cluster, &operator, "tuning");
    cluster.patch("NodeFeature", "default/w1", json!({"spec": cpus("0-3")}));
    let message = wait_for_condition(cluster, "NodeTuning", "t", "Degraded=False/HasWarnings");
    assert_contains(&message, &["the CPUs of w1 have changed"]);
}

fn rule_status_wakes_for_the_names_of_features(cluster: &Cluster) {
    add_node(cluster, "w1", "", json!({}));
    let terms = json!([{"feature": "site.rack", "matchExpressions": {"row": {"op": "Exists"}}}]);
    cluster.apply(&rules("r", json!([{"name": "r", "matchFeatures": terms}])));
    let operator = operator(cluster, "");
    let warnings = || cluster.get("NodeFeatureRule", "r")["status"]["rules"][0]["warnings"].clone();
    wait_for(warnings, json!([r#"no node has the feature "site.rack""#]));

    wait_until_unmoved(cluster, &operator, "rule-status");
    let spec = attributes(&[("site.rack", "slots=4")]);
    cluster.patch("NodeFeature", "default/w1", json!({"spec": spec}));
    wait_for(warnings, Value::Null);
}

fn housekeeping_wakes_for_contradictions_and_mistakes(cluster: &Cluster) {
    add_node(cluster, "w1", "", json!({}));
    add_node(cluster, "w2", "", attributes(&[("site.rack", "row=a")]));
    cluster.apply(&node_feature("vendor/addon", "w2", attributes(&[("site.rack", "row=a")])));
    let operator = operator(cluster, "");

    wait_until_unmoved(cluster, &operator, "housekeeping");
    cluster.apply(&node_feature("default/w2", "w2", attributes(&[("site.rack", "row=b")])));
    wait_for_event(cluster, "addon", "wins over default/w2 on site.rack.row");

    wait_until_unmoved(cluster, &operator, "housekeeping");
    give_feature_to(cluster, Value::Null);
    wait_for_event(cluster, "w1", "lacks the label");
}

fn housekeeping_wakes_for_a_second_worker(cluster: &Cluster) {
    add_node(cluster, "w1", "", json!({}));
    cluster.apply(&node_feature("vendor/addon", "w2", json!({})));
    add_node(cluster, "w2", "", json!({}));
    let operator = operator(cluster, "");

    wait_until_unmoved(cluster, &operator, "housekeeping");
    let annotations = map("nfd.node.kubernetes.io/worker.version=v0.19.0");
    cluster.patch("NodeFeature", "vendor/addon", json!({"metadata": {"annotations": annotations}}));
    wait_for_event(cluster, "addon", "wins over default/w2;");
}

fn housekeeping_wakes_for_a_namespace_that_comes_to_be_selected(cluster: &Cluster) {
    let mute = |value: Value| {
        cluster.patch("Namespace", "vendor", json!({"metadata": {"labels": {"muted": value}}}))
    };
    mute(json!("yes"));
    add_node(cluster, "w1", "", json!({}));
    add_node(cluster, "w2", "", attributes(&[("site.rack", "row=a")]));
    cluster.apply(&node_feature("vendor/addon", "w2", attributes(&[("site.rack", "row=b")])));
    let selector = "{matchExpressions: [{key: muted, operator: DoesNotExist}]}";
    let config = format!("restrictions: {{nodeFeatureNamespaceSelector: {selector}}}");
    let operator = cluster.operator(BINARY).config(&config).start();

    wait_until_unmoved(cluster, &operator, "housekeeping");
    assert_eq!(operator.metric("nodesmith_nodefeatures_overriding"), Some(0.0));
    mute(Value::Null);
    wait_for_event(cluster, "addon", "wins over default/w2 on site.rack.row");
}
