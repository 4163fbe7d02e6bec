//! Why a node has or lacks a label, and where its kernel arguments come from.

use std::collections::BTreeMap;

use serde::Serialize;

use super::standing::{self, Standing};
use super::{Setup, Snapshot, node_problems};
use crate::execute::replica::stored;
use crate::model::object::{find, name_of, namespace_of};
use crate::model::pools::{Membership, Pools};
use crate::model::views::NodeView;
use crate::model::{machine_configs, render};
use crate::operator::labels::plan::{self as labels, NodeInputs};
use crate::operator::labels::ruleset::RuleSet;
use crate::plan::tuning::{self, pins::Resolver, select};
use crate::rules::{Origin, Rule, may_give};
use crate::syntax::cmdline;

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Explanation {
    pub node: String,
    pub labels: Vec<Label>,
    /// Rules that give the node nothing, or whose output is refused.
    pub misses: Vec<Miss>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tuning: Option<Tuning>,
    /// By setting, the object that gives it, on a node whose pool has HostConfigs.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub owners: BTreeMap<String, String>,
    /// What keeps its labels from being as they should be.
    pub problems: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host: Option<Standing>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Label {
    pub key: String,
    /// On the Node now.
    pub value: Option<String>,
    /// As nodesmith would have it. `None` for someone else's label.
    pub wanted: Option<String>,
    pub rule: Option<String>,
    /// The one that publishes the label, or those whose features the rule reads.
    pub node_features: Vec<String>,
}

#[derive(Serialize)]
pub struct Miss {
    pub source: String,
    pub reason: String,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Tuning {
    pub pool: Option<String>,
    pub profile: Option<String>,
    pub chosen_by: Option<String>,
    pub kernel_arguments: Vec<Argument>,
    pub problems: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Argument {
    pub argument: String,
    pub machine_config: String,
    /// The profile and its line.
    pub origin: Option<String>,
}

/// The snapshot has the NodeFeatures of this node alone. With `label`, tells only of that.
pub fn explain(
    name: &str,
    snapshot: &Snapshot,
    setup: &Setup,
    label: Option<&str>,
) -> Option<Explanation> {
    let (node, rules) = (find(snapshot.nodes(), name)?, setup.rule_set(snapshot));
    let key = label.map(|label| {
        if node.label(label).is_some() { label.into() } else { rules.policy.full_name(label) }
    });
    let mut explanation = explain_labels(node, snapshot, &rules, key.as_deref());
    let has_agent = snapshot.features.iter().any(|one| namespace_of(&**one) == setup.namespace);
    let is_unknown = snapshot.features.iter().any(|one| !one.shared.is_empty());
    explanation.problems.extend((!has_agent).then(|| node_problems::NO_AGENT.into()));
    explanation.problems.extend(is_unknown.then(|| node_problems::NO_SHARED_FEATURE.into()));
    explanation.problems.extend(node_problems::held_labels(node));
    if label.is_none() {
        explanation.tuning = explain_tuning(node, snapshot, setup);
        let owners = crate::plan::owners_on(&snapshot.world(setup), name).into_iter();
        explanation.owners =
            owners.map(|(setting, object)| (setting, object.to_string())).collect();
        explanation.host = standing::of(name, snapshot, setup, k8s_openapi::jiff::Timestamp::now());
    }
    Some(explanation)
}

fn explain_labels(
    node: &NodeView,
    snapshot: &Snapshot,
    rules: &RuleSet,
    key: Option<&str>,
) -> Explanation {
    let inputs = NodeInputs::new(node, snapshot.features.clone(), rules);
    let labels::Plan { outputs, verdict, .. } =
        labels::plan(node, snapshot.features.clone(), rules, |_| ());
    let written = snapshot.rules.iter().filter_map(|object| object.0.as_ref().ok());
    let written = written
        .flat_map(|object| object.spec.rules.iter().map(move |rule| (name_of(object), rule)));
    let all: Vec<(&Rule, _)> =
        rules.objects.iter().flat_map(|object| &object.rules).zip(written).collect();
    let feature_name = |index: usize| {
        format!("{}/{}", namespace_of(&*inputs.features[index]), name_of(&*inputs.features[index]))
    };
    let title = |origin| match origin {
        Origin::Rule(index) => {
            format!("rule {:?} of NodeFeatureRule {}", all[index].0.name, all[index].1.0)
        }
        Origin::NodeFeature(index) => format!("NodeFeature {}", feature_name(index)),
    };
    let read_by = |rule: &Rule| {
        let is_read = |index: &usize| {
            let spec = inputs.features[*index].spec.as_ref();
            spec.is_ok_and(|spec| {
                rule.published_features().any(|name| spec.features.get(name).is_some())
            })
        };
        (0..inputs.features.len()).filter(is_read).map(feature_name).collect()
    };

    let mut explanation = Explanation { node: node.name().into(), ..Explanation::default() };
    let keys = key
        .map_or_else(|| Vec::from_iter(outputs.labels.keys().map(String::as_str)), |key| vec![key]);
    for key in keys {
        let wanted = outputs.labels.get(key);
        let (rule, node_features) = match wanted.map(|(_, origin)| *origin) {
            Some(origin @ Origin::Rule(index)) => (Some(title(origin)), read_by(all[index].0)),
            Some(Origin::NodeFeature(index)) => (None, vec![feature_name(index)]),
            None => (None, Vec::new()),
        };
        let (value, wanted) =
            (node.label(key).map(String::from), wanted.map(|(value, _)| value.clone()));
        explanation.labels.push(Label { key: key.into(), value, wanted, rule, node_features });
    }
    let is_asked = |origin| match (key, origin) {
        (Some(key), Origin::Rule(index)) => {
            may_give(all[index].1.1, key, |name| rules.policy.full_name(name))
        }
        _ => true,
    };
    let mut scope = inputs.scope();
    for (index, (rule, _)) in all.iter().enumerate() {
        let (origin, is_miss) = (Origin::Rule(index), matches!(rule.run(&mut scope), Ok(None)));
        explanation.misses.extend(
            (is_miss && is_asked(origin))
                .then(|| Miss { source: title(origin), reason: rule.why_not(&scope) }),
        );
    }
    for problem in verdict.problems {
        let is_relevant = match problem.kind {
            crate::rules::ProblemKind::Error => is_asked(problem.origin),
            crate::rules::ProblemKind::Rejected(_) => key.is_none_or(|key| problem.rejects(key)),
        };
        if is_relevant {
            explanation
                .misses
                .push(Miss { source: title(problem.origin), reason: problem.message });
        }
    }
    explanation
}

fn explain_tuning(node: &NodeView, snapshot: &Snapshot, setup: &Setup) -> Option<Tuning> {
    let (world, no_pools) = (snapshot.world(setup), Pools::default());
    let api = world.machine_config_api().ok()?;
    let hosts = tuning::node_facts(&world, std::iter::once(node)).ok()?;
    let (host, pools) = (hosts.first()?, api.as_ref().map_or(&no_pools, |api| &api.pools));
    let membership = pools.of_node(|key| host.node.label(key));
    let mut found = Tuning { pool: membership.pool().map(String::from), ..Tuning::default() };
    if let Membership::Contested(pools) = &membership {
        found
            .problems
            .push(format!("the pools {} all select it, so it has none", pools.join(", ")));
    }
    let tunings = select::in_force(stored(&world.tunings));
    let (catalog, rules) = (tuning::catalog(&tunings), select::rules(&tunings, pools));
    let chosen = select::choose(&rules, host, &membership).map(|choice| {
        found.profile = Some(choice.rule.written.profile.clone());
        found.chosen_by =
            Some(format!("recommend[{}] of NodeTuning {}", choice.rule.index, choice.rule.owner()));
        Resolver::new(catalog, &Default::default(), api.as_ref()).on_node(choice.rule, host)
    });
    let outcome = chosen.as_ref().map(|chosen| chosen.resolution.as_ref().as_ref());
    let resolved = outcome.and_then(|outcome| {
        outcome.inspect_err(|error| found.problems.push(error.to_string())).ok()
    });
    let mut is_carried = false;
    let merged =
        api.as_ref().zip(membership.pool()).map(|(api, pool)| (api, render::merge(pool, api)));
    match merged {
        Some((api, Ok(merged))) => {
            for config in merged.sources(api) {
                let arguments = cmdline::split(&machine_configs::arguments(config).join(" "));
                let resolved = resolved.filter(|one| {
                    machine_configs::is_ours(config) && one.kernel_arguments == arguments
                });
                is_carried |= resolved.is_some();
                found.kernel_arguments.extend(arguments.into_iter().enumerate().map(
                    |(index, argument)| Argument {
                        argument,
                        machine_config: name_of(config).into(),
                        origin: resolved.and_then(|one| one.origins.get(index).cloned()),
                    },
                ));
            }
        }
        Some((_, Err(problem))) => found.problems.push(problem.to_string()),
        None => {}
    }
    if let Some(resolved) = resolved.filter(|one| !is_carried && !one.kernel_arguments.is_empty()) {
        let arguments = resolved.kernel_arguments.join(" ");
        found.problems.push(format!("no MachineConfig holds the profile's arguments, [{arguments}]; its NodeTuning's status says why"));
    }
    Some(found)
}
