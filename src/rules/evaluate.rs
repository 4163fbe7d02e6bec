//! Runs every rule on one node and keeps the outputs that the policy admits.

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::api::core::v1::Taint;

use super::rule::Outcome;
use super::{OutputKind, Policy, Rule, Scope};
use crate::compact::{Pairs, Recent};
use crate::message::shorten;
use crate::nfd;

/// A NodeFeature full of junk labels is not kept a second time.
const MAX_LABELS_TO_REUSE: usize = 500;
/// All of a Node's annotations may take 256 KiB, and ours list every name that we have set.
const MAX_ANNOTATION_BYTES: usize = 240 * 1024;

/// Who asked for an output: an index into the NodeFeatures or the rules that were evaluated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Origin {
    NodeFeature(usize),
    Rule(usize),
}

/// Values by full name.
pub type Requests = BTreeMap<String, (String, Origin)>;

#[derive(Clone, Debug, Default)]
pub struct Outputs {
    pub labels: Requests,
    pub annotations: Requests,
    pub resources: Requests,
    /// In rule order, one for each key and effect.
    pub taints: Vec<(Taint, Origin)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Problem {
    pub origin: Origin,
    pub kind: ProblemKind,
    /// The rejected output's key, cut only if it is longer than any valid one. `None` for an error.
    key: Option<String>,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ProblemKind {
    Error,
    Rejected(OutputKind),
}

#[derive(Clone, Debug)]
pub struct Evaluation {
    pub outputs: Arc<Outputs>,
    /// Indexes of the rules that matched.
    pub matched: Vec<usize>,
    pub problems: Vec<Problem>,
}

impl Problem {
    pub const MAX_LENGTH: usize = 400;

    pub fn rejected(
        origin: Origin,
        kind: OutputKind,
        key: &str,
        value: &str,
        reason: &str,
    ) -> Self {
        let message = format!("{kind} {:?}={:?}: {reason}", shorten(key, 120), shorten(value, 80));
        let message = shorten(&message, Self::MAX_LENGTH);
        let key = Some(shorten(key, Self::MAX_LENGTH));
        Self { origin, kind: ProblemKind::Rejected(kind), key, message }
    }

    /// Whether this is the rejection of an output with that key.
    pub fn rejects(&self, key: &str) -> bool {
        self.key == Some(shorten(key, Self::MAX_LENGTH))
    }

    pub fn error(origin: Origin, message: &str) -> Self {
        Self {
            origin,
            kind: ProblemKind::Error,
            key: None,
            message: shorten(message, Self::MAX_LENGTH),
        }
    }
}

/// Evaluations under one list of rules and one policy, for other nodes that ask for the same.
#[derive(Default)]
pub struct Evaluations(Recent<(Vec<Pairs>, Vec<Outcome>), Evaluation>);

/// Later requests replace earlier ones, and only the winner is checked against the policy.
pub fn evaluate<'a>(
    published: Vec<Pairs>,
    rules: impl IntoIterator<Item = &'a Rule>,
    mut scope: Scope,
    policy: &Policy,
    earlier: &Evaluations,
) -> Evaluation {
    let (rules, outcomes): (Vec<_>, Vec<_>) =
        rules.into_iter().map(|rule| (rule, rule.run(&mut scope))).unzip();
    let asked = (published, outcomes);
    if let Some(evaluation) = earlier.0.find(|known| *known == asked) {
        return evaluation;
    }
    let mut refused = Vec::new();
    let (outputs, matched, mut problems, is_reusable) = loop {
        let (mut outputs, matched, mut problems) =
            gather(&asked.0, rules.iter().copied().zip(&asked.1), &refused, policy);
        let mut values = outputs.labels.values().chain(outputs.resources.values());
        let quotes_the_node = values.any(|(value, _)| value.starts_with('@'));
        let is_reusable = !quotes_the_node && outputs.labels.len() <= MAX_LABELS_TO_REUSE;
        enforce(policy, &mut outputs, &mut problems, &mut scope);
        match &too_much(&outputs)[..] {
            // Without it, what it had overridden counts again.
            largest @ [_, ..] => refused.extend(largest),
            [] => break (outputs, matched, problems, is_reusable && refused.is_empty()),
        }
    };
    let message = format!(
        "all its outputs are left out, since the node's would be over the limit of {MAX_ANNOTATION_BYTES} bytes of names and annotations"
    );
    problems.extend(refused.into_iter().map(|origin| Problem::error(origin, &message)));
    let evaluation = Evaluation { outputs: Arc::new(outputs), matched, problems };
    if is_reusable {
        earlier.0.keep(asked, evaluation.clone());
    }
    evaluation
}

/// The origins that must go for the rest to fit, the largest first.
fn too_much(outputs: &Outputs) -> Vec<Origin> {
    let name = |key: &String| key.strip_prefix(nfd::FEATURE_PREFIX).unwrap_or(key).len() + 1;
    let listed = outputs
        .labels
        .iter()
        .chain(&outputs.resources)
        .map(|(key, (_, origin))| (*origin, name(key)));
    let annotations = outputs
        .annotations
        .iter()
        .map(|(key, (value, origin))| (*origin, name(key) + key.len() + value.len()));
    let sizes = listed.chain(annotations);
    let mut total: usize = sizes.clone().map(|(_, bytes)| bytes).sum();
    if total <= MAX_ANNOTATION_BYTES {
        return Vec::new();
    }
    let mut by_origin = BTreeMap::<_, usize>::new();
    sizes.for_each(|(origin, bytes)| *by_origin.entry(origin).or_default() += bytes);
    let mut by_size = Vec::from_iter(by_origin);
    by_size.sort_by_key(|(_, bytes)| *bytes);
    let must_go = |(_, bytes): &(Origin, usize)| {
        total -= bytes;
        total + bytes > MAX_ANNOTATION_BYTES
    };
    by_size.into_iter().rev().take_while(must_go).map(|(origin, _)| origin).collect()
}

/// What is asked for, the rules that matched, and the problems so far.
fn gather<'a>(
    published: &[Pairs],
    outcomes: impl Iterator<Item = (&'a Rule, &'a Outcome)>,
    refused: &[Origin],
    policy: &Policy,
) -> (Outputs, Vec<usize>, Vec<Problem>) {
    let (mut outputs, mut matched, mut problems) = (Outputs::default(), Vec::new(), Vec::new());
    for (index, labels) in
        published.iter().enumerate().filter(|(at, _)| !refused.contains(&Origin::NodeFeature(*at)))
    {
        request(&mut outputs.labels, labels.iter(), Origin::NodeFeature(index), policy);
    }
    for (index, (rule, outcome)) in outcomes.enumerate() {
        let origin = Origin::Rule(index);
        match outcome {
            Ok(None) => {}
            Ok(Some(_)) if refused.contains(&origin) => matched.push(index),
            Ok(Some(hit)) => {
                matched.push(index);
                request(&mut outputs.labels, hit.labels.iter(), origin, policy);
                request(&mut outputs.annotations, rule.annotations.iter(), origin, policy);
                request(&mut outputs.resources, rule.resources.iter(), origin, policy);
                request_taints(&mut outputs.taints, &rule.taints, origin, policy, &mut problems);
            }
            Err(message) => problems.push(Problem::error(origin, message)),
        }
    }
    (outputs, matched, problems)
}

fn enforce(policy: &Policy, outputs: &mut Outputs, problems: &mut Vec<Problem>, scope: &mut Scope) {
    admit(&mut outputs.labels, OutputKind::Label, problems, |key, value| {
        resolve(value, scope).and_then(|()| policy.check_label(key, value))
    });
    convert_resource_labels(outputs, policy);
    admit(&mut outputs.resources, OutputKind::Resource, problems, |key, value| {
        resolve(value, scope).and_then(|()| policy.check_resource(key, value))
    });
    admit(&mut outputs.annotations, OutputKind::Annotation, problems, |key, value| {
        policy.check_annotation(key, value)
    });
}

/// Within one map, a name written in full beats the same name written bare.
fn request<K: AsRef<str>, V: AsRef<str>>(
    requests: &mut Requests,
    values: impl Iterator<Item = (K, V)> + Clone,
    origin: Origin,
    policy: &Policy,
) {
    for in_full in [false, true] {
        for (name, value) in
            values.clone().filter(|(name, _)| name.as_ref().contains('/') == in_full)
        {
            requests.insert(policy.full_name(name.as_ref()), (value.as_ref().to_owned(), origin));
        }
    }
}

fn request_taints(
    wanted: &mut Vec<(Taint, Origin)>,
    taints: &[Taint],
    origin: Origin,
    policy: &Policy,
    problems: &mut Vec<Problem>,
) {
    for taint in taints {
        let same =
            |(known, _): &&mut (Taint, _)| known.key == taint.key && known.effect == taint.effect;
        if let Err(reason) = policy.check_taint(taint) {
            let value = taint.value.as_deref().unwrap_or_default();
            problems.push(Problem::rejected(origin, OutputKind::Taint, &taint.key, value, &reason));
        } else if let Some(earlier) = wanted.iter_mut().find(same) {
            *earlier = (taint.clone(), origin);
        } else {
            wanted.push((taint.clone(), origin));
        }
    }
}

fn resolve(value: &mut String, scope: &mut Scope) -> Result<(), String> {
    if value.starts_with('@') {
        *value = scope.resolve(value)?.to_owned();
    }
    Ok(())
}

/// Drops the requests that fail `check`, and notes why.
pub fn admit(
    requests: &mut Requests,
    kind: OutputKind,
    problems: &mut Vec<Problem>,
    mut check: impl FnMut(&str, &mut String) -> Result<(), String>,
) {
    requests.retain(|key, (value, origin)| {
        let reason = check(key, value).err();
        problems.extend(reason.iter().map(|why| Problem::rejected(*origin, kind, key, value, why)));
        reason.is_none()
    });
}

fn convert_resource_labels(outputs: &mut Outputs, policy: &Policy) {
    for key in policy.resource_labels.iter().map(|name| nfd::with_default_prefix(name)) {
        if outputs.labels.get(&key).is_some_and(|(value, _)| value.parse::<i64>().is_ok())
            && let Some(request) = outputs.labels.remove(&key)
        {
            outputs.resources.entry(key).or_insert(request);
        }
    }
}
