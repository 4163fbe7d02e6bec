//! Sums up every node's verdict: a status for each rule object, and the members of each group.

use std::collections::{BTreeMap, HashSet};

use super::plan::Verdict;
use super::ruleset::{Compiled, RuleSet};
use crate::api::{NodeFeatureRuleStatus, RuleProblem, RuleStatus};
use crate::message::{shorten, some_of};
use crate::model::conditions::Conditions;
use crate::model::object::Event;
use crate::rules::{Origin, Problem, ProblemKind, Rule};

const MAX_LISTED: usize = 5;

pub struct Report<'a> {
    /// In the order of the rule set's objects, without conditions.
    pub objects: Vec<NodeFeatureRuleStatus>,
    /// In the order of its groups.
    pub members: Vec<Vec<&'a str>>,
    /// Problems of NodeFeatures and groups, which have no status to show them in.
    pub events: Vec<Event>,
}

/// Why a rule object is not valid, or why it, a group or a NodeFeature gets an Event.
#[derive(Clone, Copy, PartialEq)]
pub enum Reason {
    Malformed,
    RuleError,
    OutputRejected,
}

impl Reason {
    pub fn name(self) -> &'static str {
        match self {
            Self::Malformed => "Malformed",
            Self::RuleError => "RuleError",
            Self::OutputRejected => "OutputRejected",
        }
    }

    /// Whether a rule failed to run, rather than ran and had an output rejected.
    pub fn is_error(self) -> bool {
        self != Self::OutputRejected
    }
}

/// For each message, on how many nodes, and the first of them.
type Tally<'a> = BTreeMap<&'a str, (i32, &'a str)>;

#[derive(Clone, Default)]
struct RuleTally<'a> {
    matched: i32,
    errors: Tally<'a>,
    rejected: Tally<'a>,
}

/// `verdicts` is sorted by node. `published` has every feature name that some node has.
pub fn report<'a>(
    rules: &RuleSet,
    verdicts: &[(&'a str, &'a Verdict)],
    published: &HashSet<&str>,
) -> Report<'a> {
    let object_of: Vec<_> = rules
        .objects
        .iter()
        .enumerate()
        .flat_map(|(at, object)| object.rules.iter().map(move |_| at))
        .collect();
    let mut tallies = vec![RuleTally::default(); object_of.len()];
    let mut objects = vec![NodeFeatureRuleStatus::default(); rules.objects.len()];
    let mut members = vec![Vec::new(); rules.groups.len()];
    let mut group_errors = vec![Tally::new(); rules.groups.len()];
    let mut events = Vec::new();
    for &(node, verdict) in verdicts {
        for of_one_object in verdict.matched_rules.chunk_by(|a, b| object_of[*a] == object_of[*b]) {
            objects[object_of[of_one_object[0]]].matched_nodes += 1;
            of_one_object.iter().for_each(|rule| tallies[*rule].matched += 1);
        }
        for Problem { origin, kind, message, .. } in &verdict.problems {
            let Origin::Rule(rule) = *origin else { continue };
            let tally = if *kind == ProblemKind::Error {
                &mut tallies[rule].errors
            } else {
                &mut tallies[rule].rejected
            };
            tally.entry(message).or_insert((0, node)).0 += 1;
        }
        verdict.groups.iter().for_each(|group| members[*group].push(node));
        for (group, message) in &verdict.group_errors {
            group_errors[*group].entry(message).or_insert((0, node)).0 += 1;
        }
        events.extend(rejected_labels(verdict));
    }
    let all_rules = rules.objects.iter().flat_map(|object| &object.rules);
    for ((rule, tally), object) in all_rules.zip(tallies).zip(object_of) {
        objects[object].rules.push(rule_status(rule, tally, published));
    }
    for (group, errors) in rules.groups.iter().zip(group_errors) {
        let mistakes = group.rules.iter().flat_map(|rule| {
            rule.mistakes().map(|mistake| format!("rule {:?}: {mistake}", rule.name))
        });
        let mut problems: Vec<_> = mistakes
            .chain(group.malformed.clone())
            .chain(errors.into_keys().map(String::from))
            .collect();
        problems.dedup();
        events.extend(
            problems
                .iter()
                .take(MAX_LISTED)
                .map(|problem| group.id.clone().warning(Reason::RuleError.name(), problem)),
        );
    }
    Report { objects, members, events }
}

fn rejected_labels(verdict: &Verdict) -> impl Iterator<Item = Event> {
    verdict.sources.iter().enumerate().filter_map(|(index, source)| {
        let own =
            verdict.problems.iter().filter(|problem| problem.origin == Origin::NodeFeature(index));
        let message = some_of(own.map(|problem| &problem.message));
        (!message.is_empty())
            .then(|| source.clone().warning(Reason::OutputRejected.name(), &message))
    })
}

fn rule_status(rule: &Rule, tally: RuleTally, published: &HashSet<&str>) -> RuleStatus {
    let mut errors = most_common(tally.errors);
    for message in rule.mistakes().map(|mistake| shorten(&mistake, Problem::MAX_LENGTH)) {
        if errors.len() < MAX_LISTED && errors.iter().all(|known| known.message != message) {
            errors.push(RuleProblem { message, nodes: 0, example_node: None });
        }
    }
    let unknown = rule.published_features().filter(|feature| !published.contains(feature));
    let unknown = unknown.collect::<std::collections::BTreeSet<_>>().into_iter().take(MAX_LISTED);
    RuleStatus {
        name: rule.name.clone(),
        matched_nodes: tally.matched,
        errors,
        rejected: most_common(tally.rejected),
        warnings: unknown
            .map(|feature| format!("no node has the feature {:?}", shorten(feature, 100)))
            .collect(),
    }
}

fn most_common(tally: Tally) -> Vec<RuleProblem> {
    let mut entries = Vec::from_iter(tally);
    entries.sort_by_key(|(_, (nodes, _))| -nodes);
    let problem = |(message, (nodes, first)): (&str, (_, &str))| RuleProblem {
        message: message.into(),
        nodes,
        example_node: Some(first.into()),
    };
    entries.into_iter().take(MAX_LISTED).map(problem).collect()
}

/// The object's problems, the gravest first, each with its reason.
pub fn problems(object: &Compiled, status: &NodeFeatureRuleStatus) -> Vec<(Reason, String)> {
    let of = |reason, list: fn(&RuleStatus) -> &[RuleProblem]| {
        status.rules.iter().flat_map(move |rule| {
            list(rule)
                .iter()
                .map(move |problem| (reason, format!("rule {:?}: {}", rule.name, problem.message)))
        })
    };
    let malformed =
        object.malformed.iter().map(|error| (Reason::Malformed, format!("it is skipped: {error}")));
    malformed
        .chain(of(Reason::RuleError, |rule| &rule.errors))
        .chain(of(Reason::OutputRejected, |rule| &rule.rejected))
        .collect()
}

pub fn with_conditions(
    mut status: NodeFeatureRuleStatus,
    object: &Compiled,
    conditions: &Conditions,
) -> NodeFeatureRuleStatus {
    status.conditions = vec![match &problems(object, &status)[..] {
        [] => conditions.make(
            "Valid",
            true,
            "AsExpected",
            "every rule ran, and all of its outputs were accepted",
        ),
        [(reason, only)] => conditions.make("Valid", false, reason.name(), only),
        [(reason, first), ..] => conditions.make(
            "Valid",
            false,
            reason.name(),
            &format!("{first}; status.rules has more"),
        ),
    }];
    status
}
