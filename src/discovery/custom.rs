//! Rules that run on the node itself: built-in ones, the config's, and those in `custom.d`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Deserialize;
use serde_json::Value;

use super::{Found, Host, Labels, Machine, Survey, labels_where};
use crate::api::{self, MatchExpression, MatchOp};
use crate::config;
use crate::rules::{Facts, Hit, Rule, Scope};

pub fn labels(Survey { host, machine, settings, .. }: &Survey, found: &Found) -> Labels {
    let is_loaded = |module| found.flags("kernel.loadedmodule").any(|loaded| loaded == module);
    let mut labels = labels_where([
        ("rdma.capable", found.any_instance("pci.device", "vendor", |vendor| vendor == "15b3")),
        ("rdma.available", is_loaded("ib_uverbs") && is_loaded("rdma_ucm")),
    ]);
    let dropped_in: Vec<_> =
        files(machine, host).iter().flat_map(|path| read(path, host)).collect();
    let facts = Facts::from(found.features());
    let mut scope = Scope::new(&facts, None);
    scope.remember(Some(Hit { labels: labels.clone(), ..Hit::default() }.into()));
    for CustomRule(rule) in settings.custom.iter().chain(&dropped_in) {
        match rule.run(&mut scope) {
            Ok(hit) => labels.extend(hit.iter().flat_map(|hit| hit.labels.clone())),
            Err(problem) => host.note(format!("custom rule {:?}: {problem}", rule.name)),
        }
    }
    labels
}

/// Folders are followed one level down, since each mounted ConfigMap makes one.
pub fn files(machine: &Machine, host: &Host) -> Vec<PathBuf> {
    let entries = machine.custom_rule_folders.iter().flat_map(|folder| host.drop_ins(folder));
    let paths =
        entries.flat_map(|path| if path.is_dir() { host.drop_ins(&path) } else { vec![path] });
    paths.filter(|path| path.is_file()).collect()
}

fn read(path: &std::path::Path, host: &Host) -> Vec<CustomRule> {
    let parsed = config::read(path).and_then(|text| config::parse(&text.unwrap_or_default()));
    // A misspelt matcher would match every node, so an unknown key rules the file out.
    let strict =
        parsed.and_then(|(rules, unknown)| unknown.into_iter().next().map_or(Ok(rules), Err));
    strict
        .inspect_err(|problem| host.note(format!("{path:?} is skipped: {problem}")))
        .unwrap_or_default()
}

#[derive(Deserialize)]
#[serde(try_from = "Written")]
pub struct CustomRule(Rule);

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Written {
    name: String,
    labels: Labels,
    labels_template: String,
    vars: Labels,
    vars_template: String,
    match_features: Vec<Term>,
    match_any: Vec<Alternative>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Alternative {
    match_features: Vec<Term>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Term {
    feature: String,
    match_expressions: Option<Value>,
    match_name: Option<Value>,
}

impl TryFrom<Written> for CustomRule {
    type Error = String;

    fn try_from(written: Written) -> Result<Self, String> {
        let Written { name, labels, labels_template, vars, vars_template, .. } = written;
        let terms = |terms: Vec<Term>| terms.into_iter().map(term).collect::<Result<Vec<_>, _>>();
        let alternatives = written.match_any.into_iter().map(|alternative| {
            terms(alternative.match_features)
                .map(|match_features| api::Alternative { match_features })
        });
        let rule = Rule::new(&api::Rule {
            name,
            labels,
            labels_template,
            vars,
            vars_template,
            match_any: alternatives.collect::<Result<_, _>>()?,
            match_features: terms(written.match_features)?,
            ..Default::default()
        });
        // As in NFD, a broken template costs only its own rule, when that runs.
        let mistake = rule.expression_mistakes().next();
        mistake.map_or(Ok(Self(rule)), Err)
    }
}

fn term(written: Term) -> Result<api::FeatureTerm, String> {
    Ok(api::FeatureTerm {
        feature: written.feature,
        match_expressions: written.match_expressions.as_ref().map(expressions).transpose()?,
        match_name: written.match_name.as_ref().map(expression).transpose()?,
    })
}

/// A map of expressions, or a list of `name` and `name=value`.
fn expressions(written: &Value) -> Result<BTreeMap<String, MatchExpression>, String> {
    if let Value::Object(map) = written {
        return map.iter().map(|(name, test)| Ok((name.clone(), expression(test)?))).collect();
    }
    let entry = |entry: String| match entry.split_once('=') {
        Some((name, value)) => Ok((name.to_owned(), expression(&value.into())?)),
        None => Ok((entry, expression(&Value::Null)?)),
    };
    texts(written)?.into_iter().map(entry).collect()
}

/// Nothing stands for `Exists`, and bare values for `In`.
fn expression(written: &Value) -> Result<MatchExpression, String> {
    let (op, value) = match written {
        Value::Null => (MatchOp::Exists, Vec::new()),
        Value::Object(map) => {
            let field = |name: &str| {
                let entry = map.iter().find(|(key, _)| key.eq_ignore_ascii_case(name));
                entry.map_or(&Value::Null, |(_, value)| value)
            };
            let op = MatchOp::deserialize(field("op")).map_err(|error| format!("op: {error}"))?;
            (op, texts(field("value"))?)
        }
        values => (MatchOp::In, texts(values)?),
    };
    Ok(MatchExpression { op, value, value_type: String::new() })
}

fn texts(written: &Value) -> Result<Vec<String>, String> {
    match written {
        Value::Null => Ok(Vec::new()),
        Value::String(text) => Ok(vec![text.clone()]),
        list => {
            Vec::deserialize(list).map_err(|_| format!("{list} is not a value or a list of values"))
        }
    }
}
