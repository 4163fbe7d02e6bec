//! One rule, compiled: its matchers and its templates.

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::api::core::v1::Taint;

use super::memo::Memo;
use super::scope::{BACK_REFERENCES, NODE_LABELS, Scope};
use super::template::{Budget, Matched, Template};
use super::term::Term;
use crate::api;
use crate::syntax::pattern::Allowance;

type Values = BTreeMap<String, String>;

pub struct Rule {
    pub name: String,
    pub(super) annotations: Values,
    pub(super) resources: Values,
    pub(super) taints: Vec<Taint>,
    alternatives: Vec<Vec<Term>>,
    terms: Vec<Term>,
    labels: Templated,
    vars: Templated,
    /// What a match gives when no template adds to it.
    plain_hit: Arc<Hit>,
    /// `None` if the result depends on more than the node's features.
    memo: Option<Memo<Outcome>>,
    /// How many rules of its object have templates.
    templated_rules: usize,
}

pub(super) type Outcome = Result<Option<Arc<Hit>>, String>;

/// Fixed values, which win over those from the template.
struct Templated {
    field: &'static str,
    fixed: Values,
    template: Option<Result<Template, String>>,
}

/// What a rule that matches gives, and what later rules can refer back to.
#[derive(Default, PartialEq, Eq)]
pub struct Hit {
    pub labels: Values,
    pub vars: Values,
}

impl Rule {
    /// The rules of one object, which share its limits.
    pub fn all(rules: &[api::Rule]) -> Vec<Self> {
        let mut patterns = Allowance::default();
        let templated = rules
            .iter()
            .filter(|one| !one.labels_template.is_empty() || !one.vars_template.is_empty())
            .count();
        rules.iter().map(|rule| Self::within(rule, &mut patterns, templated)).collect()
    }

    /// A rule that stands alone.
    pub fn new(rule: &api::Rule) -> Self {
        Self::within(rule, &mut Allowance::default(), 1)
    }

    fn within(rule: &api::Rule, patterns: &mut Allowance, templated_rules: usize) -> Self {
        let mut compile = |terms: &[api::FeatureTerm]| {
            terms.iter().map(|term| Term::new(term, patterns)).collect::<Vec<_>>()
        };
        let mut compiled = Self {
            name: rule.name.clone(),
            annotations: rule.annotations.clone(),
            resources: rule.extended_resources.clone(),
            taints: rule.taints.clone(),
            alternatives: rule.match_any.iter().map(|any| compile(&any.match_features)).collect(),
            terms: compile(&rule.match_features),
            labels: Templated::new("labelsTemplate", &rule.labels, &rule.labels_template),
            vars: Templated::new("varsTemplate", &rule.vars, &rule.vars_template),
            plain_hit: Arc::new(Hit { labels: rule.labels.clone(), vars: rule.vars.clone() }),
            memo: None,
            templated_rules,
        };
        let reads_only_features =
            compiled.published_features().count() == compiled.all_terms().count();
        compiled.memo = reads_only_features.then(Memo::new);
        compiled
    }

    pub fn all_of_group(rules: &[api::GroupRule]) -> Vec<Self> {
        let plain = |rule: &api::GroupRule| {
            let api::GroupRule { name, vars, vars_template, match_features, match_any } =
                rule.clone();
            api::Rule {
                name,
                vars,
                vars_template,
                match_features,
                match_any,
                ..api::Rule::default()
            }
        };
        Self::all(&Vec::from_iter(rules.iter().map(plain)))
    }

    /// What is wrong with the rule whatever the node.
    pub fn mistakes(&self) -> impl Iterator<Item = String> {
        let templates = [&self.labels, &self.vars]
            .into_iter()
            .filter_map(|output| Some(output.locate(output.template.as_ref()?.as_ref().err()?)));
        self.expression_mistakes().chain(templates)
    }

    pub fn expression_mistakes(&self) -> impl Iterator<Item = String> {
        self.all_terms().flat_map(Term::mistakes)
    }

    /// The features that the rule expects some NodeFeature to have.
    pub fn published_features(&self) -> impl Iterator<Item = &str> {
        let features = self.all_terms().map(|term| term.feature.as_str());
        features.filter(|feature| ![BACK_REFERENCES, NODE_LABELS].contains(feature))
    }

    pub fn reads_node_labels(&self) -> bool {
        self.all_terms().any(|term| term.feature == NODE_LABELS)
            || self.quoted_node_labels().next().is_some()
    }

    pub fn reads_node_label(&self, key: &str) -> bool {
        self.all_terms().any(|term| term.feature == NODE_LABELS && term.looks_at(key))
            || self.quoted_node_labels().any(|quoted| quoted == key)
    }

    fn quoted_node_labels(&self) -> impl Iterator<Item = &str> {
        let values = self.labels.fixed.values().chain(self.resources.values());
        values.filter_map(|value| value.strip_prefix("@node.labels."))
    }

    /// Runs the rule and, if it matches, shows its labels and vars to later rules.
    pub fn run(&self, scope: &mut Scope) -> Outcome {
        let hit = match &self.memo {
            Some(memo) => {
                let features = self.all_terms().map(|term| scope.facts.get(&term.feature));
                memo.get_or_compute(&features.collect::<Vec<_>>(), || self.find(scope))?
            }
            None => {
                scope.catch_up();
                self.find(scope)?
            }
        };
        scope.remember(hit.clone());
        Ok(hit)
    }

    /// Of a rule that has just run in `scope` without a match.
    pub fn why_not(&self, scope: &Scope) -> String {
        let first_failure = |terms: &[Term]| terms.iter().find_map(|term| term.why_not(scope));
        let alternatives = self.alternatives.iter().enumerate();
        let alternatives = alternatives
            .map(|(at, terms)| Some(format!("matchAny[{at}]: {}", first_failure(terms)?)));
        let all_failed =
            alternatives.collect::<Option<Vec<_>>>().filter(|reasons| !reasons.is_empty());
        all_failed
            .map(|reasons| reasons.join("; "))
            .or_else(|| first_failure(&self.terms))
            .unwrap_or_default()
    }

    /// Templates run once for each alternative that matches, then once for `matchFeatures`.
    fn find(&self, scope: &Scope) -> Outcome {
        let (mut hit, mut budget) = (Hit::default(), Budget::among(self.templated_rules));
        let mut any = self.alternatives.is_empty();
        for terms in &self.alternatives {
            any |= self.expand_on_match(terms, scope, &mut hit, &mut budget)?;
            if any && !self.has_templates() {
                break;
            }
        }
        if !any
            || !self.terms.is_empty()
                && !self.expand_on_match(&self.terms, scope, &mut hit, &mut budget)?
        {
            return Ok(None);
        }
        if hit.labels.is_empty() && hit.vars.is_empty() {
            return Ok(Some(self.plain_hit.clone()));
        }
        hit.labels.extend(self.labels.fixed.clone());
        hit.vars.extend(self.vars.fixed.clone());
        Ok(Some(Arc::new(hit)))
    }

    fn expand_on_match(
        &self,
        terms: &[Term],
        scope: &Scope,
        hit: &mut Hit,
        budget: &mut Budget,
    ) -> Result<bool, String> {
        let mut matched = Matched::new();
        for term in terms {
            let Some(elements) = term.find(scope)? else { return Ok(false) };
            if self.has_templates() {
                let (domain, name) = &term.template_path;
                matched.entry(domain).or_default().entry(name).or_default().extend(elements);
            }
        }
        self.labels.expand(&matched, &mut hit.labels, budget)?;
        self.vars.expand(&matched, &mut hit.vars, budget)?;
        Ok(true)
    }

    fn has_templates(&self) -> bool {
        self.labels.template.is_some() || self.vars.template.is_some()
    }

    fn all_terms(&self) -> impl Iterator<Item = &Term> {
        self.alternatives.iter().flatten().chain(&self.terms)
    }
}

impl Templated {
    fn new(field: &'static str, fixed: &Values, source: &str) -> Self {
        let template = (!source.is_empty()).then(|| Template::parse(source));
        Self { field, fixed: fixed.clone(), template }
    }

    fn expand(
        &self,
        matched: &Matched,
        values: &mut Values,
        budget: &mut Budget,
    ) -> Result<(), String> {
        let Some(template) = &self.template else { return Ok(()) };
        let text = template
            .as_ref()
            .map_err(Clone::clone)
            .and_then(|parsed| parsed.render(matched, budget));
        let text = text.map_err(|problem| self.locate(&problem))?;
        for line in text.lines().map(str::trim).filter(|line| !line.is_empty()) {
            let Some((name, value)) = line.split_once('=') else {
                return Err(self.locate(&format!("the output line {line:?} is not name=value")));
            };
            values.insert(name.to_owned(), value.to_owned());
        }
        Ok(())
    }

    fn locate(&self, problem: &str) -> String {
        format!("{}: {problem}", self.field)
    }
}
