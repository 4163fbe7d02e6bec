//! The unavailable nodes of each failure domain, and whether a policy's `topology` has room for one more.

use std::collections::{BTreeMap, BTreeSet};

use super::views::NodeView;
use crate::api::TopologyLimit;
use crate::message::some_of;

/// A label's value, or the name of a node that lacks the label.
type Domain<'a> = Result<&'a str, &'a str>;

/// By the label's key.
pub struct Domains<'a>(BTreeMap<&'a str, BTreeMap<Domain<'a>, BTreeSet<&'a str>>>);

fn domain_of<'a>(node: &'a NodeView, key: &str) -> Domain<'a> {
    node.label(key).ok_or(node.name())
}

impl<'a> Domains<'a> {
    /// It keeps count for the keys of these limits.
    pub fn new(limits: impl Iterator<Item = &'a TopologyLimit>) -> Self {
        Self(limits.map(|limit| (&*limit.key, BTreeMap::new())).collect())
    }

    pub fn add(&mut self, node: &'a NodeView) {
        for (key, domains) in &mut self.0 {
            domains.entry(domain_of(node, key)).or_default().insert(node.name());
        }
    }

    pub fn remove(&mut self, node: &'a NodeView) {
        for (key, domains) in &mut self.0 {
            domains.entry(domain_of(node, key)).or_default().remove(node.name());
            domains.retain(|_, nodes| !nodes.is_empty());
        }
    }

    /// Why the node may not be unavailable too, if it may not.
    pub fn check(&self, node: &NodeView, limits: &[TopologyLimit]) -> Result<(), String> {
        for TopologyLimit { key, max_domains, max_per_domain } in limits {
            let (Some(domains), own) = (self.0.get(&**key), domain_of(node, key)) else { continue };
            let is_over = |count: usize, limit: &i32| count > *limit as usize;
            let beside = domains.get(&own);
            if let Some((nodes, limit)) = beside.zip(*max_per_domain)
                && is_over(nodes.len() + usize::from(!nodes.contains(node.name())), &limit)
            {
                return Err(format!(
                    "maxPerDomain of {key} is {limit}, and unavailable now in its domain: [{}]",
                    some_of(nodes)
                ));
            }
            if let Some(limit) = max_domains
                .filter(|limit| is_over(domains.len() + usize::from(beside.is_none()), limit))
            {
                let others = domains
                    .iter()
                    .filter(|(domain, _)| **domain != own)
                    .flat_map(|(_, nodes)| nodes);
                return Err(format!(
                    "maxDomains of {key} is {limit}, and unavailable now in other domains: [{}]",
                    some_of(others)
                ));
            }
        }
        Ok(())
    }
}
