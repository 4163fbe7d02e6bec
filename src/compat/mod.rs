//! Which nodes fit the requirements that are attached to an image.

pub mod registry;
mod session;

use serde::{Deserialize, Serialize};

use crate::api::GroupRule;
use crate::rules::{Facts, Rule, Scope};

/// They have no bearing on whether a node matches.
const HARMLESS_KEYS: [&str; 5] =
    ["description", "labels", "annotations", "taints", "extendedResources"];

#[derive(Deserialize)]
struct Written {
    compatibilities: Vec<WrittenSet>,
}

#[derive(Deserialize)]
struct WrittenSet {
    rules: Vec<GroupRule>,
    weight: Option<u32>,
    #[serde(default)]
    tag: String,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("its compatibility artifact cannot be read: {0}")]
    Malformed(String),
    #[error("its compatibility artifact has no set of rules{0}")]
    NoRules(&'static str),
}

/// Sets of rules. A node must match all that have no weight, and one of those that have.
pub struct Requirements(Vec<(Option<u32>, Vec<Rule>)>);

/// The fields are those of `compat -o json`.
#[derive(Serialize)]
pub struct Verdict {
    pub node: String,
    pub fits: bool,
    /// The highest of the sets that it matches.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub weight: Option<u32>,
    /// Why it does not fit.
    pub reasons: Vec<String>,
}

impl Requirements {
    /// With `tags`, only the sets that have one of them.
    pub fn parse(bytes: &[u8], tags: &[String]) -> Result<Self, Error> {
        let (text, ..) = encoding_rs::UTF_8.decode(bytes);
        let (Written { compatibilities }, unknown) =
            crate::config::parse(&text).map_err(Error::Malformed)?;
        // A misspelt matcher would leave a rule that every node matches.
        if let Some(key) = unknown.into_iter().find(|warning| {
            warning.contains("compatibilities")
                && !HARMLESS_KEYS.iter().any(|key| warning.contains(&format!(".{key}")))
        }) {
            return Err(Error::Malformed(key.replace(" and has no effect", "")));
        }
        let chosen =
            compatibilities.into_iter().filter(|set| tags.is_empty() || tags.contains(&set.tag));
        let sets =
            Vec::from_iter(chosen.map(|set| {
                (set.weight.filter(|weight| *weight > 0), Rule::all_of_group(&set.rules))
            }));
        let mut rules = sets.iter().flat_map(|(_, rules)| rules);
        match rules
            .find_map(|rule| Some(format!("rule {:?}: {}", rule.name, rule.mistakes().next()?)))
        {
            Some(mistake) => Err(Error::Malformed(mistake)),
            None if sets.iter().any(|(_, rules)| rules.is_empty()) => {
                Err(Error::Malformed("a set has no rules".into()))
            }
            None if sets.is_empty() => {
                Err(Error::NoRules(if tags.is_empty() { "" } else { " with one of these tags" }))
            }
            None => Ok(Self(sets)),
        }
    }

    /// `facts` is `None` for a node whose features are not known.
    pub fn judge(&self, node: &str, facts: Option<&Facts>) -> Verdict {
        let Some(facts) = facts else {
            return Verdict {
                node: node.into(),
                fits: false,
                weight: None,
                reasons: vec!["its features are not known; check that the agent runs there".into()],
            };
        };
        let (mut scope, mut weight) = (Scope::new(facts, None), None);
        let (mut reasons, mut of_alternatives) = (Vec::new(), Vec::new());
        for (own_weight, rules) in &self.0 {
            let misses = Vec::from_iter(rules.iter().filter_map(|rule| {
                let why = match rule.run(&mut scope) {
                    Ok(Some(_)) => return None,
                    Ok(None) => rule.why_not(&scope),
                    Err(problem) => problem,
                };
                Some(format!("rule {:?}: {why}", rule.name))
            }));
            weight = weight.max(own_weight.filter(|_| misses.is_empty()));
            if own_weight.is_some() { &mut of_alternatives } else { &mut reasons }.extend(misses);
        }
        reasons.extend(of_alternatives.into_iter().filter(|_| weight.is_none()));
        Verdict { node: node.into(), fits: reasons.is_empty(), weight, reasons }
    }
}
