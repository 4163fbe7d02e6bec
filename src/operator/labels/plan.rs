//! One node, its NodeFeatures and the rules in; the edits to the Node and what happened out.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Taint;

use super::edits::Edits;
use super::ruleset::{Compiled, RuleSet};
use super::tracking::{self, TaintEntry};
use crate::compact::{Interner, Pairs};
use crate::model::object::ObjectId;
use crate::model::object::{name_of, namespace_of};
use crate::model::views::{FeatureView, NodeView};
use crate::rules::{
    self, Evaluation, Facts, Origin, OutputKind, Outputs, Problem, ProblemKind, Requests, Scope,
};

/// A NodeFeature full of junk labels would otherwise be kept a second time, as complaints.
const MAX_PROBLEMS: usize = 200;

pub struct Plan {
    pub edits: Edits,
    pub outputs: Arc<Outputs>,
    pub verdict: Verdict,
}

/// What rules see of one node.
pub struct NodeInputs {
    /// In merge order.
    pub features: Vec<Arc<FeatureView>>,
    facts: Facts,
    labels: Option<Pairs>,
}

impl NodeInputs {
    pub fn new(node: &NodeView, features: Vec<Arc<FeatureView>>, rules: &RuleSet) -> Self {
        let features = in_merge_order(features, rules);
        let facts =
            Facts::merge(features.iter().filter_map(|one| Some(&one.spec.as_ref().ok()?.features)));
        let labels = rules.reads_node_labels.then(|| {
            let owned = rules.tracking.owned(node, OutputKind::Label, &Requests::new());
            node.content.labels.iter().filter(|(key, _)| !owned.contains(*key)).collect()
        });
        Self { features, facts, labels }
    }

    pub fn scope(&self) -> Scope<'_> {
        Scope::new(&self.facts, self.labels.as_ref())
    }
}

/// What the rules did on one node. Nodes with the same hardware share one.
#[derive(Debug, Default, PartialEq, Eq, Hash)]
pub struct Verdict {
    pub epoch: u64,
    /// Set if a shared part of its features is missing. Nothing is then known of the node.
    pub is_unknown: bool,
    /// Rules are counted through all objects, in order.
    pub matched_rules: Vec<usize>,
    pub problems: Vec<Problem>,
    /// The NodeFeatures that `problems` refers to, if it refers to any.
    pub sources: Vec<ObjectId>,
    pub groups: Vec<usize>,
    pub group_errors: Vec<(usize, String)>,
}

impl Verdict {
    pub fn share(self) -> Arc<Self> {
        static ALL: Interner<Verdict> = Interner::new();
        ALL.share(self)
    }
}

/// The NodeFeatures that count, weakest first: our own namespace's, then the others, each by name.
pub fn in_merge_order(
    mut features: Vec<Arc<FeatureView>>,
    rules: &RuleSet,
) -> Vec<Arc<FeatureView>> {
    features.retain(|one| {
        one.spec.is_ok()
            && rules.namespaces.as_ref().is_none_or(|only| only.contains(namespace_of(&**one)))
    });
    let order = |one: &FeatureView| {
        (
            namespace_of(one) != rules.own_namespace,
            name_of(one).to_owned(),
            namespace_of(one).to_owned(),
        )
    };
    features.sort_by_cached_key(|one| order(one));
    features
}

/// What `timer` gives for an object is dropped when that object's rules have run.
pub fn plan<T>(
    node: &NodeView,
    features: Vec<Arc<FeatureView>>,
    rules: &RuleSet,
    timer: impl Fn(&Compiled) -> T,
) -> Plan {
    let inputs = NodeInputs::new(node, features, rules);
    let features = &inputs.features;
    if features.iter().any(|one| !one.shared.is_empty()) {
        let verdict = Verdict { epoch: rules.epoch, is_unknown: true, ..Verdict::default() };
        return Plan { edits: Edits::default(), outputs: Arc::default(), verdict };
    }
    let specs = features.iter().filter_map(|one| Some((one, one.spec.as_ref().ok()?)));
    let published = specs.map(|(one, spec)| {
        let is_the_agents =
            namespace_of(&**one) == rules.own_namespace && name_of(&**one) == node.name();
        if is_the_agents || !rules.config.restrictions.deny_node_feature_labels {
            spec.labels.clone()
        } else {
            Pairs::default()
        }
    });
    let all_rules = rules.objects.iter().flat_map(|object| {
        let timer = timer(object);
        object.rules.iter().inspect(move |_| _ = &timer)
    });
    let mut evaluation = rules::evaluate(
        published.collect(),
        all_rules,
        inputs.scope(),
        &rules.policy,
        &rules.evaluations,
    );
    protect_foreign(&mut evaluation, node, rules);
    let Evaluation { outputs, matched, mut problems } = evaluation;
    problems.sort_by_key(|problem| {
        (problem.kind != ProblemKind::Error, !matches!(problem.origin, Origin::Rule(_)))
    });
    problems.truncate(MAX_PROBLEMS);

    let mut verdict =
        Verdict { epoch: rules.epoch, matched_rules: matched, problems, ..Verdict::default() };
    if verdict.problems.iter().any(|problem| matches!(problem.origin, Origin::NodeFeature(_))) {
        verdict.sources = features.iter().map(|one| ObjectId::of(&**one)).collect();
    }
    for (index, group) in rules.groups.iter().enumerate().filter(|_| !features.is_empty()) {
        let mut scope = inputs.scope();
        for rule in &group.rules {
            match rule.run(&mut scope) {
                Ok(Some(_)) if verdict.groups.last() != Some(&index) => verdict.groups.push(index),
                Ok(_) => {}
                Err(problem) => {
                    verdict.group_errors.push((index, format!("rule {:?}: {problem}", rule.name)))
                }
            }
        }
    }
    let mut edits = Edits::between(node, &outputs, &rules.tracking);
    if outputs.labels.is_empty() && !features.is_empty() && node.has_taint(&rules.startup_taint) {
        edits.keep_empty_list(node, &rules.tracking);
    }
    Plan { edits, outputs, verdict }
}

/// Drops the outputs that would take over something of another's that must stay theirs.
fn protect_foreign(evaluation: &mut Evaluation, node: &NodeView, rules: &RuleSet) {
    const NO_OVERWRITE: &str =
        "the node has it from someone else, and restrictions.allowOverwrite is false";
    // Once ours, it would vanish from node.labels, and the rule that tests it would withdraw it.
    const TESTED: &str = "the node has it from someone else, and a rule tests it in node.labels";
    let overwrites = rules.config.allows_overwrite();
    if overwrites && !rules.reads_node_labels {
        return;
    }
    let (outputs, problems) = (Arc::make_mut(&mut evaluation.outputs), &mut evaluation.problems);
    for (kind, wanted) in [
        (OutputKind::Label, &mut outputs.labels),
        (OutputKind::Annotation, &mut outputs.annotations),
        (OutputKind::Resource, &mut outputs.resources),
    ] {
        let owned = rules.tracking.owned(node, kind, wanted);
        rules::admit(wanted, kind, problems, |key, _| {
            let is_foreign = tracking::current(node, kind, key).is_some() && !owned.contains(key);
            match is_foreign {
                true if !overwrites => Err(NO_OVERWRITE.into()),
                true if kind == OutputKind::Label && rules.reads_node_label(key) => {
                    Err(TESTED.into())
                }
                _ => Ok(()),
            }
        });
    }
    let owned =
        tracking::tracked_taints(node.annotation(&rules.tracking.annotation(OutputKind::Taint)));
    let present: Vec<_> = node.content.taints.iter().map(TaintEntry::of).collect();
    let is_foreign = |taint: &Taint| {
        TaintEntry::of(taint).is_in(&present) && !TaintEntry::of(taint).is_in(&owned)
    };
    for (taint, origin) in
        outputs.taints.extract_if(.., |(taint, _)| !overwrites && is_foreign(taint))
    {
        let value = taint.value.unwrap_or_default();
        problems.push(Problem::rejected(
            origin,
            OutputKind::Taint,
            &taint.key,
            &value,
            NO_OVERWRITE,
        ));
    }
}
