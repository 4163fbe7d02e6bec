//! What a rule can see: the node's features, its labels, and the outputs of earlier rules.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Facts, Hit};
use crate::compact::Pairs;

pub const BACK_REFERENCES: &str = "rule.matched";
pub const NODE_LABELS: &str = "node.labels";

pub struct Scope<'a> {
    pub(super) facts: &'a Facts,
    node_labels: Option<&'a Pairs>,
    matched: BTreeMap<String, String>,
    /// Hits that are not in `matched` yet. Few rules refer back, so it is filled only for them.
    unread: Vec<Arc<Hit>>,
}

/// One feature as a term sees it.
#[derive(Default)]
pub struct Elements<'a> {
    pub flags: Option<&'a Pairs>,
    pub attributes: Option<Attributes<'a>>,
    pub instances: &'a [Pairs],
}

#[derive(Clone, Copy)]
pub enum Attributes<'a> {
    Fixed(&'a Pairs),
    Growing(&'a BTreeMap<String, String>),
}

impl<'a> Scope<'a> {
    pub fn new(facts: &'a Facts, node_labels: Option<&'a Pairs>) -> Self {
        let published = facts.attributes(BACK_REFERENCES).into_iter().flat_map(Pairs::iter);
        let matched = published.map(|(name, value)| (name.into(), value.into())).collect();
        Self { facts, node_labels, matched, unread: Vec::new() }
    }

    pub fn feature(&self, name: &str) -> Option<Elements<'_>> {
        let only = |attributes| Elements { attributes: Some(attributes), ..Elements::default() };
        match (name, self.node_labels) {
            (BACK_REFERENCES, _) => Some(only(Attributes::Growing(&self.matched))),
            (NODE_LABELS, Some(labels)) => Some(only(Attributes::Fixed(labels))),
            _ => self.facts.get(name).map(|feature| Elements {
                flags: feature.flags.as_ref(),
                attributes: feature.attributes.as_ref().map(Attributes::Fixed),
                instances: feature.instances.as_deref().unwrap_or_default(),
            }),
        }
    }

    /// Shows a rule's labels and vars to the rules after it.
    pub fn remember(&mut self, hit: Option<Arc<Hit>>) {
        self.unread.extend(hit);
    }

    pub(super) fn catch_up(&mut self) {
        for hit in self.unread.drain(..) {
            let values = hit.labels.iter().chain(&hit.vars);
            self.matched.extend(values.map(|(name, value)| (name.clone(), value.clone())));
        }
    }

    /// The value itself, or the attribute that `@domain.feature.element` stands for.
    pub fn resolve<'v>(&'v mut self, value: &'v str) -> Result<&'v str, String> {
        let Some(path) = value.strip_prefix('@') else { return Ok(value) };
        if path.starts_with(BACK_REFERENCES) {
            self.catch_up();
        }
        let Some((dot, _)) = path.match_indices('.').nth(1) else {
            return Err("a value that starts with @ must be @domain.feature.element".into());
        };
        let (feature, element) = (&path[..dot], &path[dot + 1..]);
        let attributes = self.feature(feature).and_then(|found| found.attributes);
        attributes
            .and_then(|attributes| attributes.get(element))
            .ok_or_else(|| format!("the node has no attribute {element:?} in {feature:?}"))
    }
}

impl<'a> Attributes<'a> {
    pub fn get(self, name: &str) -> Option<&'a str> {
        match self {
            Self::Fixed(pairs) => pairs.get(name),
            Self::Growing(map) => map.get(name).map(String::as_str),
        }
    }

    pub fn iter(self) -> Box<dyn Iterator<Item = (&'a str, &'a str)> + 'a> {
        match self {
            Self::Fixed(pairs) => Box::new(pairs.iter()),
            Self::Growing(map) => Box::new(map.iter().map(|(name, value)| (&**name, &**value))),
        }
    }
}
