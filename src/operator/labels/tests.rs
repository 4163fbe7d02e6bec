use std::collections::BTreeMap;
use std::sync::Arc;

use proptest::prelude::*;
use serde_json::{Value, json};

use super::edits::Edits;
use super::plan;
use super::ruleset::{Inputs, RuleSet};
use crate::operator::{Config, Options};
use crate::testing::{decode, map};

/// Does to a Node what the API server does with our patches.
pub(super) fn apply(node: &mut Value, edits: &Edits) {
    for (pointer, changes) in [
        ("/metadata/labels", &edits.labels),
        ("/metadata/annotations", &edits.annotations),
        ("/metadata/annotations", &edits.resource_tracking),
        ("/status/capacity", &edits.resources),
    ] {
        let map = node.pointer_mut(pointer).unwrap().as_object_mut().unwrap();
        map.extend(changes.iter().map(|(key, value)| (key.clone(), json!(value))));
        map.retain(|_, value| !value.is_null());
    }
    if let Some(taints) = &edits.taints {
        node["spec"]["taints"] = json!(taints);
    }
}

fn rule_set(rules: &[Value], config: &str, options: &Options) -> Arc<RuleSet> {
    let object = json!({"metadata": {"name": "r"}, "spec": {"rules": rules}});
    let inputs = Inputs { rules: vec![Arc::new(decode(object))], ..Inputs::default() };
    let config = Arc::new(crate::config::parse::<Config>(config).unwrap().0);
    RuleSet::build(&inputs, config, options, "default", None)
}

fn edits(node: &Value, rules: &[Value], config: &str, options: &Options) -> Edits {
    plan::plan(&decode(node.clone()), Vec::new(), &rule_set(rules, config, options), |_| ()).edits
}

const KEYS: &[&str] = &[
    "a",
    "b",
    "feature.node.kubernetes.io/b",
    "acme.io/a",
    "acme.io/b",
    "kubernetes.io/a",
    "bad key",
];

fn values() -> impl Strategy<Value = BTreeMap<&'static str, &'static str>> {
    prop::collection::btree_map(
        prop::sample::select(KEYS),
        prop::sample::select(&["1", "2", "1Ki", "1024", "", "-"][..]),
        0..4,
    )
}

fn taints(values: &BTreeMap<&str, &str>) -> Value {
    values
        .iter()
        .map(|(key, value)| json!({"key": key, "value": value, "effect": "NoSchedule"}))
        .collect()
}

fn rule() -> impl Strategy<Value = Value> {
    (values(), values(), values(), values()).prop_map(|(labels, annotations, resources, tainted)| {
        json!({"name": "r", "labels": labels, "annotations": annotations, "extendedResources": resources, "taints": taints(&tainted)})
    })
}

proptest! {
    #![proptest_config(crate::testing::seeded())]
    #[test]
    fn a_second_plan_is_empty_and_nothing_foreign_is_lost(
        foreign in values(),
        history in prop::collection::vec(prop::collection::vec(rule(), 0..3), 1..4),
        (overwrites, keep_bare_names, is_named) in any::<(bool, bool, bool)>(),
    ) {
        let options = Options { keep_bare_names, instance: if is_named { "blue" } else { "" }.into(), ..Options::default() };
        let config = format!("{{enableTaints: true, restrictions: {{allowOverwrite: {overwrites}}}}}");
        // What a rule names may be taken over, unless overwriting is off. With bare names kept,
        // NFD's tracking format cannot tell `b` from its prefixed twin.
        let mut foreign = if overwrites { BTreeMap::new() } else { foreign };
        foreign.retain(|key, _| !keep_bare_names || !key.starts_with("feature."));
        foreign.extend([("team", "1"), ("feature.node.kubernetes.io/by-hand", "1")]);
        let original = json!({
            "metadata": {"name": "n1", "labels": foreign, "annotations": foreign},
            "spec": {"taints": taints(&foreign)},
            "status": {"capacity": foreign},
        });
        let mut node = original.clone();
        for rules in history.iter().chain([&Vec::new()]) {
            let first = edits(&node, rules, &config, &options);
            apply(&mut node, &first);
            let second = edits(&node, rules, &config, &options);
            prop_assert!(second.is_empty(), "{second:?}");
        }
        prop_assert_eq!(node, original);
    }
}

#[test]
fn a_foreign_label_that_a_rule_reads_is_not_taken_over() {
    let node = json!({"metadata": {"labels": map("acme.io/rack=R7")}});
    let by_name =
        json!([{"feature": "node.labels", "matchName": {"op": "InRegexp", "value": ["^acme"]}}]);
    for rule in [
        json!({"name": "r", "labels": {"acme.io/rack": "@node.labels.acme.io/rack"}}),
        json!({"name": "r", "labels": {"acme.io/rack": "r7"}, "matchFeatures": by_name}),
    ] {
        assert!(edits(&node, &[rule], "", &Options::default()).is_empty());
    }
}

#[test]
fn a_rules_alternatives_share_one_budget() {
    let rule = |count| {
        let alternatives = vec![json!({"matchFeatures": []}); count];
        json!({"name": "r", "labelsTemplate": "{{ $_ := repeat 1000000 `a` }}a=1", "matchAny": alternatives})
    };
    let labels = |count| edits(&json!({}), &[rule(count)], "", &Options::default()).labels.len();
    assert_eq!([labels(10), labels(100)], [1, 0]);
}

#[test]
fn a_named_instance_moves_its_taints_out_of_nfds_shared_annotation() {
    let tainted = BTreeMap::from([("acme.io/blue", "1"), ("acme.io/other", "1")]);
    let annotations =
        map("nfd.node.kubernetes.io/taints=acme.io/blue=1:NoSchedule,acme.io/other=1:NoSchedule");
    let node =
        json!({"metadata": {"annotations": annotations}, "spec": {"taints": taints(&tainted)}});
    let rule = json!({"name": "r", "taints": [taints(&tainted)[0]]});
    let edits = edits(
        &node,
        &[rule],
        "enableTaints: true",
        &Options { instance: "blue".into(), ..Options::default() },
    );
    let expected = "blue.nfd.node.kubernetes.io/taints=acme.io/blue=1:NoSchedule nfd.node.kubernetes.io/taints=acme.io/other=1:NoSchedule";
    assert_eq!((json!(edits.annotations), edits.taints), (json!(map(expected)), None));
}

proptest! {
    #![proptest_config(crate::testing::seeded())]
    #[test]
    fn a_node_gets_the_same_whichever_nodes_came_before(
        fleet in prop::collection::vec((0..2, 0..3, 0..3), 1..12),
        quotes: bool,
    ) {
        let on_model = json!([{"feature": "site.rack", "matchExpressions": {"model": {"op": "In", "value": ["1"]}}}]);
        let rules = [
            json!({"name": "fixed", "labels": {"new": "1", "bad key": "1"}, "matchFeatures": on_model}),
            json!({"name": "template", "labelsTemplate": "{{ range .site.rack }}{{ .Name }}={{ .Value }}{{ end }}", "matchFeatures": on_model}),
            json!({"name": "quote", "extendedResources": {"row": if quotes { "@site.rack.row" } else { "1" }}}),
        ];
        let build = || rule_set(&rules, "restrictions: {allowOverwrite: false}", &Options::default());
        let shared = build();
        for (model, row, variant) in fleet {
            let foreign = if variant == 0 { "feature.node.kubernetes.io/new=theirs" } else { "" };
            let node = decode(json!({"metadata": {"labels": map(foreign)}}));
            let rack = json!({"site.rack": {"elements": map(&format!("model={model} row={row}"))}});
            let spec = json!({"labels": map(&format!("own={}", variant / 2)), "features": {"attributes": rack}});
            let features = vec![Arc::new(decode(json!({"metadata": {}, "spec": spec})))];
            let [after_others, alone] = [&shared, &build()].map(|rules| {
                let plan = plan::plan(&node, features.clone(), rules, |_| ());
                format!("{:?}", (plan.edits, plan.verdict))
            });
            prop_assert_eq!(after_others, alone);
        }
    }
}
