//! An input that costs too much is refused, and holds up nothing else.

use crate::hosts::*;
use crate::support::*;

pub fn trials() -> Vec<Trial> {
    let mut all = trials![pooled:
        a_costly_rule_is_refused_and_the_others_label,
        a_node_feature_with_too_many_labels_loses_only_its_own,
        a_costly_profile_is_refused_and_the_others_apply,
    ];
    all.extend(trials![with_applier: settings_that_no_node_state_could_hold_are_refused]);
    all
}

fn a_costly_rule_is_refused_and_the_others_label(cluster: &Cluster) {
    let _operator = operator(cluster, "");
    add_node(cluster, "w1", "", cpus("0-3"));
    let template = r#"a={{ regexMatch (print (repeat 12 "[ab]{1000}") "c") (repeat 800000 "a") }}"#;
    let any = json!([{"feature": "nodesmith.cpu"}]);
    cluster.apply(&rules(
        "slow",
        json!([{"name": "r", "labelsTemplate": template, "matchFeatures": any}]),
    ));
    let expression = json!({"op": "InRegexp", "value": vec![r"\pL{35}"; 16]});
    let terms = json!([{"feature": "nodesmith.cpu", "matchExpressions": {"online": expression}}]);
    cluster.apply(&rules(
        "large",
        (0..45).map(|at| json!({"name": format!("r{at}"), "matchFeatures": terms})).collect(),
    ));
    cluster
        .apply(&rules("plain", json!([{"name": "r", "labels": {"b": "1"}, "matchFeatures": any}])));
    wait_for(|| labels(cluster, "w1"), "F/b=1");
    for (name, limit) in [
        ("slow", "over the limit of 2000000 steps"),
        ("large", "the object's patterns are over the limit"),
    ] {
        let status = || cluster.get("NodeFeatureRule", name)["status"].to_string();
        wait_until(limit, status, |status| status.contains(limit));
    }
}

fn a_node_feature_with_too_many_labels_loses_only_its_own(cluster: &Cluster) {
    let _operator = operator(cluster, "");
    let many: Value =
        (0..7000).map(|at| (format!("vendor.example.com/a-rather-long-name-{at}"), "1")).collect();
    cluster.apply(&node_feature("vendor/many", "w1", json!({"labels": many})));
    add_node(cluster, "w1", "", json!({"labels": {"own": "1"}}));
    wait_for(|| labels(cluster, "w1"), "F/own=1");
    let events = || json!(cluster.list("Event")).to_string();
    wait_until("an Event", events, |events| events.contains("all its outputs are left out"));
}

fn a_costly_profile_is_refused_and_the_others_apply(cluster: &Cluster) {
    let _operator = operator(cluster, "");
    cluster.apply(&pool("worker", &["worker"]));
    add_node(cluster, "w1", "role/worker", cpus("0-3"));
    let pattern = r"\pL".repeat(35);
    let calls = (0..999).map(|at| format!("v{at}=${{f:regex_search_ternary:a:{pattern}:b:c}}\n"));
    cluster.apply(&tuning("slow", "other", &format!("[variables]\n{}", String::from_iter(calls))));
    cluster.apply(&boot_tuning("t", "a"));
    wait_for(|| arguments(cluster, "50-nodesmith-worker"), "a");
    let message =
        wait_for_condition(cluster, "NodeTuning", "slow", "Valid=False/InvalidConfiguration");
    assert_contains(&message, &["over the limit", "steps"]);
}

fn settings_that_no_node_state_could_hold_are_refused(cluster: &Cluster) {
    let host = grub_host(cluster, "w1");
    let _operator = operator(cluster, "");
    cluster.apply(&tuning("t", "worker", "[sysctl]\nvm.swappiness=1"));
    wait_for(|| host.read(SWAPPINESS), "1\n");
    let settings = String::from_iter((0..1000).map(|at| format!("k{at}=${{v}}\n")));
    cluster.apply(&tuning(
        "t",
        "worker",
        &format!("[variables]\nv={}\n[sysctl]\n{settings}", "x".repeat(3500)),
    ));
    let message =
        wait_for_condition(cluster, "NodeTuning", "t", "Degraded=True/InvalidConfiguration");
    assert_contains(&message, &["the settings are over the limit of 131072 bytes"]);
    fresh_answer(cluster, &host, "runtime");
    host.wait_for_answer("runtime", "Applied");
    assert_eq!(host.read(SWAPPINESS), "1\n");
}
