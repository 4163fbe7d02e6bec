//! What rules and NodeFeatures are told about themselves.

use crate::support::*;

pub fn trials() -> Vec<Trial> {
    trials![pooled:
        status_counts_matches_errors_and_rejections_in_one_write,
        a_runaway_rule_is_refused_and_the_others_go_on,
        a_malformed_object_is_reported_on_itself,
        a_rule_that_is_no_longer_malformed_gets_its_status,
        a_problem_that_returns_gets_another_event,
    ]
}

fn status_counts_matches_errors_and_rejections_in_one_write(cluster: &Cluster) {
    for index in 0..12 {
        let slots = if index < 2 { "many".into() } else { index.to_string() };
        add_node(
            cluster,
            &format!("n{index:02}"),
            "",
            attributes(&[("site.rack", &format!("slots={slots} owner=R&D"))]),
        );
    }
    let big = json!([{"feature": "site.rack", "matchExpressions": {"slots": {"op": "Gt", "value": ["7"]}}}]);
    cluster.apply(&rules("r", json!([
        {"name": "big", "labels": {"big": "true"}, "matchFeatures": big},
        {"name": "owner", "labels": {"owner": "@site.rack.owner"}},
        {"name": "typo", "matchFeatures": [{"feature": "site.rakc", "matchName": {"op": "InRegexp", "value": ["("]}}]},
    ])));
    let mark = cluster.audit_mark();
    let operator = operator(cluster, "");
    assert_contains(
        &wait_for_condition(cluster, "NodeFeatureRule", "r", "Valid=False/RuleError"),
        &[r#"rule "big""#],
    );
    let status = cluster.get("NodeFeatureRule", "r")["status"].take();
    let error = json!({"message": r#"site.rack slots: "many" is not an integer"#, "nodes": 2, "exampleNode": "n00"});
    assert_eq!(status["rules"][0], json!({"name": "big", "matchedNodes": 4, "errors": [error]}));
    assert_eq!([&status["matchedNodes"], &status["rules"][1]["rejected"][0]["nodes"]], [12, 12]);
    assert_contains(
        status["rules"][1]["rejected"][0]["message"].as_str().unwrap(),
        &["R&D", "may hold only"],
    );
    assert_contains(
        &status["rules"][2].to_string(),
        &["unclosed group", "no node has the feature"],
    );
    wait_for(|| cluster.writes_since(mark, "nodefeaturerules").len(), 1);
    wait_for(|| operator.metric("nodesmith_nodefeaturerules_in_error"), Some(1.0));

    // A rejected output makes the object invalid, but is not counted as an error.
    cluster.apply(&rules("r", json!([{"name": "r", "labels": {"bad": "not valid"}}])));
    wait_for_condition(cluster, "NodeFeatureRule", "r", "Valid=False/OutputRejected");
    wait_for(|| operator.metric("nodesmith_nodefeaturerules_in_error"), Some(0.0));

    cluster.apply(&rules("r", json!([{"name": "fine"}])));
    wait_for_condition(cluster, "NodeFeatureRule", "r", "Valid=True/AsExpected");
    cluster.delete("Node", "n00");
    wait_for(
        || cluster.get("NodeFeatureRule", "r")["status"]["rules"].take(),
        json!([{"name": "fine", "matchedNodes": 11}]),
    );
}

fn a_runaway_rule_is_refused_and_the_others_go_on(cluster: &Cluster) {
    add_node(cluster, "n1", "", attributes(&[("site.rack", "row=c")]));
    let templated = |template: &str| json!({"name": "r", "labelsTemplate": template, "matchFeatures": [{"feature": "site.rack"}]});
    let pattern = json!([{"feature": "site.rack", "matchName": {"op": "InRegexp", "value": ["a".repeat(20_000)]}}]);
    cluster.apply(&rules(
        "r",
        json!([
            templated("{{ range 100000 }}{{ range 100000 }}{{ end }}{{ end }}"),
            templated("{{ range 100000 }}a=b\n{{ end }}"),
            templated(&" ".repeat(70_000)),
            {"name": "r", "matchFeatures": pattern},
            templated("today={{ now }}"),
            templated("fine=1"),
        ]),
    ));
    let _operator = operator(cluster, "");
    wait_for(|| labels(cluster, "n1"), "F/fine=1");
    wait_for_condition(cluster, "NodeFeatureRule", "r", "Valid=False/RuleError");
    let status = cluster.get("NodeFeatureRule", "r")["status"].take();
    for (index, expected) in
        ["steps", "output is over", "65536 bytes", "16384 bytes", "now is refused"]
            .into_iter()
            .enumerate()
    {
        assert_contains(
            status["rules"][index]["errors"][0]["message"].as_str().unwrap(),
            &[expected],
        );
    }
}

fn a_malformed_object_is_reported_on_itself(cluster: &Cluster) {
    // The API server takes this time with its impossible offset, but it cannot be decoded.
    let taint = json!({"key": "acme.io/t", "effect": "NoExecute", "timeAdded": "2030-01-01T00:00:00+99:00"});
    cluster.apply(&rules(
        "broken",
        json!([{"name": "r", "labels": {"lost": "1"}, "taints": [taint]}]),
    ));
    cluster.apply(&rules("sound", json!([{"name": "r", "labels": {"kept": "1"}}])));
    add_node(cluster, "n1", "", json!({"labels": {"good": "1", "bad": "not valid"}}));
    let _operator = operator(cluster, "");
    wait_for(|| labels(cluster, "n1"), "F/good=1 F/kept=1");
    wait_for_event(cluster, "broken", "it is skipped");
    wait_for_event(cluster, "n1", "not valid");
}

fn a_rule_that_is_no_longer_malformed_gets_its_status(cluster: &Cluster) {
    let taint = json!({"key": "acme.io/t", "effect": "NoExecute", "timeAdded": "2030-01-01T00:00:00+99:00"});
    let _operator = operator(cluster, "");
    cluster.apply(&rules("r", json!([{"name": "r", "taints": [taint]}])));
    wait_for_event(cluster, "r", "it is skipped");
    // Without rules, it has the same counts as it had while it was malformed.
    cluster.apply(&rules("r", json!([])));
    wait_for_condition(cluster, "NodeFeatureRule", "r", "Valid=True/AsExpected");
}

fn a_problem_that_returns_gets_another_event(cluster: &Cluster) {
    let events = |text: &str| {
        let events = cluster.list("Event");
        events.iter().filter(|event| event["message"].as_str().unwrap().contains(text)).count()
    };
    cluster.apply(&node("n1", ""));
    let _operator = operator(cluster, "");
    for (value, count) in [("first one", 1), ("second one", 1), ("first one", 2)] {
        cluster.apply(&node_feature("default/n1", "n1", json!({"labels": {"bad": value}})));
        wait_for(|| events(value), count);
    }
}
