//! What the labels reconciler would do.

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::api::core::v1::Taint;

use super::{Change, Plan, Problem, differences, group};
use crate::api;
use crate::inspect::{Setup, Snapshot, features_by_node};
use crate::message::some_of;
use crate::model::object::name_of;
use crate::model::views::NodeView;
use crate::nfd::NFD_PREFIX;
use crate::operator::labels::edits::Edits;
use crate::operator::labels::{plan as labels, report, tracking};
use crate::rules::{OutputKind, Policy, Rule};
use crate::syntax::names;

/// Leaves the nodes of `snapshot` with their new labels, which may move them to other pools.
pub fn plan(plan: &mut Plan, snapshot: &mut Snapshot, setup: &Setup) {
    snapshot.make_features_whole();
    let (rules, mut features) = (setup.rule_set(snapshot), features_by_node(snapshot));
    let plan_of = |node: &Arc<NodeView>| {
        labels::plan(node, features.remove(node.name()).unwrap_or_default(), &rules, |_| ())
    };
    let plans: Vec<_> = snapshot.nodes().iter().map(plan_of).collect();

    let verdicts: Vec<_> = snapshot
        .nodes()
        .iter()
        .zip(&plans)
        .map(|(node, plan)| (node.name(), &plan.verdict))
        .collect();
    let unknown =
        some_of(verdicts.iter().filter(|(_, verdict)| verdict.is_unknown).map(|(node, _)| node));
    plan.problems.extend((!unknown.is_empty()).then(|| {
        Problem::note(&format!(
            "a SharedFeature of {unknown} is missing, so their labels stay as they are"
        ))
    }));
    let specs = snapshot.features.iter().filter_map(|feature| feature.spec.as_ref().ok());
    let published =
        specs.flat_map(|spec| spec.features.iter()).map(|feature| &*feature.name).collect();
    let report = report::report(&rules, &verdicts, &published);
    for (object, status) in snapshot.rules.iter().zip(report.objects) {
        let problem = |message, is_error| {
            Problem::new("NodeFeatureRule", name_of(&**object), message, is_error)
        };
        let known_problems = plan.problems.len();
        let written = object
            .0
            .as_ref()
            .inspect_err(|invalid| plan.problems.push(problem(invalid.error.clone(), true)));
        for (index, (rule, status)) in
            written.iter().flat_map(|one| &one.spec.rules).zip(status.rules).enumerate()
        {
            let mistakes = bad_outputs(rule, &rules.policy);
            let rejected = status
                .rejected
                .into_iter()
                .filter(|_| mistakes.is_empty())
                .map(|one| (one.message, false));
            let errors = status
                .errors
                .into_iter()
                .map(|one| one.message)
                .chain(mistakes.clone())
                .map(|message| (message, true));
            let warnings = status
                .warnings
                .into_iter()
                .filter(|_| !snapshot.features.is_empty())
                .map(|message| (message, false));
            for (message, is_error) in errors.chain(rejected).chain(warnings) {
                plan.problems.push(
                    problem(format!("rule {:?}: {message}", rule.name), is_error)
                        .in_item("rules", index),
                );
            }
        }
        // Vendors' files have rules for hardware that few clusters have, so one idle rule is no news.
        let is_idle =
            status.matched_nodes == 0 && !snapshot.features.is_empty() && unknown.is_empty();
        if is_idle && plan.problems.len() == known_problems {
            plan.problems.push(problem("none of its rules matches a node".into(), false));
        }
    }
    for group in snapshot.groups.iter().filter_map(|group| group.0.as_ref().ok()) {
        for (index, rule) in Rule::all_of_group(&group.spec.feature_group_rules).iter().enumerate()
        {
            let problem = |mistake| {
                Problem::new(
                    "NodeFeatureGroup",
                    name_of(group),
                    format!("rule {:?}: {mistake}", rule.name),
                    true,
                )
            };
            plan.problems.extend(
                rule.mistakes().map(|mistake| problem(mistake).in_item("featureGroupRules", index)),
            );
        }
    }
    for event in report.events {
        plan.problems.push(Problem::new("NodeFeature", &event.object.name, event.message, false));
    }
    if !setup.options.labels || setup.config.no_publish {
        return;
    }
    let mut by_node = BTreeMap::new();
    for (node, labels::Plan { edits, .. }) in
        snapshot.objects.nodes.edit().into_iter().flatten().zip(plans)
    {
        by_node.insert(node.name().to_owned(), changes(node, &edits));
        if !edits.is_empty() {
            carry_out(&edits, Arc::make_mut(node));
        }
    }
    plan.nodes = group(by_node);
}

fn carry_out(edits: &Edits, NodeView { content, .. }: &mut NodeView) {
    for (map, edits) in
        [(&mut content.labels, &edits.labels), (&mut content.annotations, &edits.annotations)]
    {
        map.change(&Vec::from_iter(edits.iter().map(|(key, value)| (&**key, value.as_deref()))));
    }
    content.taints = edits.taints.clone().unwrap_or(content.taints.clone());
    let kept = content.capacity.iter().filter(|(key, _)| !edits.resources.contains_key(*key));
    let set = edits.resources.iter().filter_map(|(key, value)| Some((&**key, value.as_deref()?)));
    content.capacity = kept.chain(set).collect();
}

/// What is wrong with the rule's outputs whatever the config, and whether or not any node gets them.
fn bad_outputs(rule: &api::Rule, policy: &Policy) -> Vec<String> {
    let open = Policy::default();
    let maps = [
        (OutputKind::Label, &rule.labels),
        (OutputKind::Annotation, &rule.annotations),
        (OutputKind::Resource, &rule.extended_resources),
    ];
    let entries = maps
        .into_iter()
        .flat_map(|(kind, map)| map.iter().map(move |(key, value)| (kind, key, value)));
    let of_maps = entries.filter_map(|(kind, key, value)| {
        let (name, known) =
            (policy.full_name(key), if value.starts_with('@') { "1" } else { value });
        let checked = match kind {
            OutputKind::Label => {
                names::check_key(&name).and(names::check_value(known)).map_err(String::from)
            }
            OutputKind::Annotation => open.check_annotation(&name, value),
            _ => open.check_resource(&name, known),
        };
        Some(format!("{kind} {key:?}={value:?}: {}", checked.err()?))
    });
    let of_taints = rule.taints.iter().filter_map(|taint| {
        Some(format!("taint {:?}: {}", taint.key, open.check_taint(taint).err()?))
    });
    of_maps.chain(of_taints).collect()
}

fn changes(node: &NodeView, edits: &Edits) -> Vec<Change> {
    let outputs = [
        (OutputKind::Label, "label", &edits.labels),
        (OutputKind::Annotation, "annotation", &edits.annotations),
        (OutputKind::Resource, "resource", &edits.resources),
    ];
    let mut all = Vec::new();
    for (kind, name, edits) in outputs {
        let is_bookkeeping = |key: &str| kind == OutputKind::Annotation && key.contains(NFD_PREFIX);
        all.extend(edits.iter().filter(|(key, _)| !is_bookkeeping(key)).map(|(key, after)| {
            Change {
                kind: name.into(),
                key: key.clone(),
                before: tracking::current(node, kind, key).map(String::from),
                after: after.clone(),
            }
        }));
    }
    let by_key = |taints: &[Taint]| {
        taints
            .iter()
            .map(|taint| {
                (format!("{}:{}", taint.key, taint.effect), taint.value.clone().unwrap_or_default())
            })
            .collect()
    };
    all.extend(
        edits.taints.iter().flat_map(|taints| {
            differences("taint", &by_key(&node.content.taints), &by_key(taints))
        }),
    );
    all
}
