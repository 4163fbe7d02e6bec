//! Go templates with sprig's functions.
//!
//! `gotmpl` parses them. Execution is done here, because sprig's dicts change in place and
//! because every step must be paid for out of a budget.

mod budget;
mod check;
mod execute;
mod functions;
#[cfg(test)]
mod tests;
mod value;

use std::collections::{BTreeMap, HashMap};
use std::hash::BuildHasher;

use gotmpl::parse::{ListNode, Node, Parser};
use parking_lot::Mutex;

use super::term::Element;
pub use budget::{Budget, MAX_STEPS};
use value::Value;

const MAX_SOURCE_BYTES: usize = 64 * 1024;
/// The parser recurses once for each, without a limit of its own.
const MAX_ELSE_LINKS: usize = 250;
const MAX_REMEMBERED_FAILURES: usize = 256;

/// The elements that matched, by domain and feature.
pub type Matched<'a> = BTreeMap<&'a str, BTreeMap<&'a str, Vec<Element<'a>>>>;

type Result<T, E = String> = std::result::Result<T, E>;

pub struct Template {
    body: ListNode,
    definitions: BTreeMap<String, ListNode>,
    /// Errors by input, so that a runaway template spends its budget once and not on every node.
    failures: Mutex<HashMap<u64, String>>,
}

impl Template {
    pub fn parse(source: &str) -> Result<Self> {
        if source.len() > MAX_SOURCE_BYTES {
            return Err(format!("it is over the limit of {MAX_SOURCE_BYTES} bytes"));
        }
        let is_link =
            |rest: &&str| ["if", "with"].iter().any(|word| rest.trim_start().starts_with(word));
        if source.split("else").skip(1).filter(is_link).count() > MAX_ELSE_LINKS {
            return Err(format!(
                "it is over the limit of {MAX_ELSE_LINKS} else-if and else-with links"
            ));
        }
        // The parser lets unbalanced blocks pass. In a balanced one, this mark ends up last.
        let marked = format!("{source}\0");
        let parsed = Parser::new(&marked, "{{", "}}").and_then(Parser::parse);
        let (mut body, defines) = parsed.map_err(|error| {
            error.to_string().replacen("template: ", "line ", 1).replace('\0', "")
        })?;
        match body.nodes.last_mut() {
            Some(Node::Text(last)) if last.text.ends_with('\0') => {
                last.text = last.text[..last.text.len() - 1].into();
            }
            _ => return Err("an {{end}} is missing, or an {{end}} or {{else}} has no block".into()),
        }
        let mut definitions = BTreeMap::<String, ListNode>::new();
        for define in defines {
            check::names(&define.body)?;
            let is_taken = definitions.get(&*define.name).is_some_and(|body| !body.is_empty_tree());
            if !is_taken {
                definitions.insert(define.name.to_string(), define.body);
            } else if !define.body.is_empty_tree() {
                return Err(format!("{:?} is defined twice", define.name));
            }
        }
        check::names(&body)?;
        Ok(Self { body, definitions, failures: Mutex::default() })
    }

    pub fn render(&self, matched: &Matched, budget: &mut Budget) -> Result<String> {
        let input = {
            let failures = self.failures.lock();
            let input = failures.hasher().hash_one(matched);
            if let Some(failure) = failures.get(&input) {
                return Err(failure.clone());
            }
            input
        };
        // With less than a whole budget, a failure says nothing about other nodes.
        let has_whole_budget = budget.is_whole();
        execute::run(self, &data(matched), budget).inspect_err(|failure| {
            if !has_whole_budget {
                return;
            }
            let mut failures = self.failures.lock();
            if failures.len() == MAX_REMEMBERED_FAILURES {
                failures.clear();
            }
            failures.insert(input, failure.clone());
        })
    }
}

fn data(matched: &Matched) -> Value {
    let element = |element: &Element| match *element {
        Element::Flag(name) => Value::text_map([("Name", name)]),
        Element::Attribute(name, value) => Value::text_map([("Name", name), ("Value", value)]),
        Element::Instance(attributes) => Value::text_map(attributes.iter()),
    };
    let domain = |features: &BTreeMap<&str, Vec<Element>>| {
        let lists =
            features.iter().map(|(name, found)| (*name, found.iter().map(element).collect()));
        Value::map(lists, Value::from_iter::<[Value; 0]>([]))
    };
    let domains = matched.iter().map(|(name, features)| (*name, domain(features)));
    Value::map(domains, domain(&BTreeMap::new()))
}
