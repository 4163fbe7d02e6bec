//! Which `recommend` rule chooses a node's profile.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use serde::Deserialize;

use crate::api::{
    Assignment, CpuPinSpec, LabelMatch, ManagementState, MatchTarget, NodeTuning, Recommendation,
};
use crate::compact::Pairs;
use crate::model::object::name_of;
use crate::model::pools::{Membership, Pools, WORKER};
use crate::model::views::{Guarded, NodeView};
use crate::profiles::CpuFacts;

/// What rules and profiles can ask about a node.
pub struct NodeFacts<'a> {
    pub node: &'a NodeView,
    pub cpus: Option<CpuFacts>,
    pub pod_labels: Vec<Pairs>,
    pub pin: Option<&'a CpuPinSpec>,
    pub assignment: Option<&'a Assignment>,
}

impl<'a> NodeFacts<'a> {
    /// With nothing but the Node itself.
    pub fn bare(node: &'a NodeView) -> Self {
        Self { node, cpus: None, pod_labels: Vec::new(), pin: None, assignment: None }
    }
    pub fn provider(&self) -> &str {
        &self.node.content.provider
    }
}

/// One entry of a NodeTuning's `spec.recommend`.
pub struct Rule<'a> {
    pub tuning: &'a NodeTuning,
    /// The rule's position in `spec.recommend`.
    pub index: usize,
    pub written: &'a Recommendation,
    /// The pools that take a MachineConfig with the rule's labels.
    pub pools: Vec<&'a str>,
    items: Vec<Item>,
}

/// An item of `match`, or why a nested one is malformed.
type Item = Result<Test, MalformedMatch>;

#[derive(Debug, thiserror::Error)]
pub enum MalformedMatch {
    #[error("a nested match has the unknown field {0:?}")]
    UnknownField(String),
    #[error("a nested match is malformed: {0}")]
    Shape(serde_json::Error),
}

struct Test {
    written: LabelMatch,
    nested: Vec<Item>,
}

/// How a rule came to fit a node.
#[derive(Clone, Copy, PartialEq)]
pub enum Route {
    /// Through `match`, or because the rule has no conditions.
    Direct,
    MachineConfigLabels,
    /// The answer lies behind a malformed item.
    Undecided,
}

/// The rule that gives a node its profile.
#[derive(Clone, Copy)]
pub struct Choice<'a, 'r> {
    pub rule: &'r Rule<'a>,
    pub route: Route,
}

impl Choice<'_, '_> {
    /// Whether this choice asks for a MachineConfig for `pool`.
    pub fn asks_for_config_of(&self, pool: &str) -> bool {
        self.route == Route::MachineConfigLabels && self.rule.pools.contains(&pool)
    }
}

/// Tries the rules once for all the nodes that they cannot tell apart.
pub struct Chooser<'a, 'r> {
    rules: &'r [Rule<'a>],
    keys: Vec<&'r str>,
    known: HashMap<(Labels<'a>, Membership<'a>), Option<Choice<'a, 'r>>>,
}

/// All that a `match` can see of a node: the values of the labels that rules name, and its pods' labels.
type Labels<'a> = (Vec<Option<&'a str>>, &'a [Pairs]);

impl<'a, 'r> Chooser<'a, 'r> {
    pub fn new(rules: &'r [Rule<'a>]) -> Self {
        let keys = BTreeSet::from_iter(rules.iter().flat_map(Rule::node_label_keys));
        Self { rules, keys: Vec::from_iter(keys), known: HashMap::new() }
    }

    pub fn choose(
        &mut self,
        host: &'a NodeFacts,
        membership: &Membership<'a>,
    ) -> Option<Choice<'a, 'r>> {
        let known = self.known.entry((self.labels(host), membership.clone()));
        *known.or_insert_with(|| choose(self.rules, host, membership))
    }

    /// One node of each kind that a `match` can tell apart.
    pub fn samples(&self, hosts: &'a [NodeFacts<'a>]) -> Vec<&'a NodeFacts<'a>> {
        let mut seen = HashSet::new();
        hosts.iter().filter(|host| seen.insert(self.labels(host))).collect()
    }

    fn labels(&self, host: &'a NodeFacts) -> Labels<'a> {
        (self.keys.iter().map(|key| host.node.label(key)).collect(), &host.pod_labels)
    }
}

/// The NodeTunings that count, by name.
pub fn in_force(tunings: &[Arc<Guarded<NodeTuning>>]) -> Vec<&NodeTuning> {
    let decoded = tunings.iter().filter_map(|tuning| tuning.0.as_ref().ok());
    let mut tunings: Vec<_> =
        decoded.filter(|one| one.spec.management_state != Some(ManagementState::Removed)).collect();
    tunings.sort_by_key(|tuning| name_of(*tuning));
    tunings
}

/// Every rule, in the order that they are tried.
pub fn rules<'a>(tunings: &[&'a NodeTuning], pools: &'a Pools) -> Vec<Rule<'a>> {
    let rules = tunings.iter().flat_map(|tuning| {
        tuning.spec.recommend.iter().enumerate().map(|(index, written)| {
            let labels = Some(&written.machine_config_labels).filter(|labels| !labels.is_empty());
            let pools = labels.map(|labels| pools.taking(labels)).unwrap_or_default();
            Rule::new(tuning, index, pools)
        })
    });
    let mut rules: Vec<_> = rules.collect();
    rules.sort_by_key(Rule::rank);
    rules
}

pub fn any_looks_at_pods(tunings: &[Arc<Guarded<NodeTuning>>]) -> bool {
    rules(&in_force(tunings), &Pools::default()).iter().any(Rule::looks_at_pods)
}

/// The first rule that fits wins. Within a rule, `match` is tried before `machineConfigLabels`.
pub fn choose<'a, 'r>(
    rules: &'r [Rule<'a>],
    host: &NodeFacts,
    membership: &Membership,
) -> Option<Choice<'a, 'r>> {
    let is_own = |name: &&str| match membership {
        Membership::In { pool, also_worker } => name == pool || *also_worker && *name == WORKER,
        _ => false,
    };
    rules.iter().find_map(|rule| {
        let is_unconditional =
            rule.items.is_empty() && rule.written.machine_config_labels.is_empty();
        let route = match any_fits(&rule.items, host) {
            None => Route::Undecided,
            Some(fits) if fits || is_unconditional => Route::Direct,
            Some(_) if rule.pools.iter().any(is_own) => Route::MachineConfigLabels,
            Some(_) => return None,
        };
        Some(Choice { rule, route })
    })
}

/// `None` if no item fits but a malformed one might have.
fn any_fits(items: &[Item], host: &NodeFacts) -> Option<bool> {
    let mut answer = Some(false);
    for item in items {
        match item.as_ref().ok().and_then(|test| test.fits(host)) {
            Some(true) => return Some(true),
            Some(false) => {}
            None => answer = None,
        }
    }
    answer
}

impl Test {
    fn new(mut written: LabelMatch) -> Self {
        let nested = std::mem::take(&mut written.nested).into_iter().map(|item| {
            // A misspelt `value` would widen the test to every node with the label.
            let known = ["label", "value", "type", "match"];
            let unknown = item
                .as_object()
                .and_then(|fields| fields.keys().find(|key| !known.contains(&key.as_str())));
            match unknown {
                Some(key) => Err(MalformedMatch::UnknownField(key.clone())),
                None => {
                    LabelMatch::deserialize(&item).map(Self::new).map_err(MalformedMatch::Shape)
                }
            }
        });
        Self { nested: nested.collect(), written }
    }

    fn fits(&self, host: &NodeFacts) -> Option<bool> {
        let LabelMatch { label, value, target, .. } = &self.written;
        let is_wanted = |found: Option<&str>| {
            found.is_some_and(|found| value.as_ref().is_none_or(|value| value == found))
        };
        let has_label = match target {
            Some(MatchTarget::Pod) => {
                host.pod_labels.iter().any(|labels| is_wanted(labels.get(label)))
            }
            _ => is_wanted(host.node.label(label)),
        };
        if has_label && !self.nested.is_empty() {
            any_fits(&self.nested, host)
        } else {
            Some(has_label)
        }
    }
}

impl<'a> Rule<'a> {
    /// The rule at `index`, whose labels lead to `pools`.
    pub fn new(tuning: &'a NodeTuning, index: usize, pools: Vec<&'a str>) -> Self {
        let written = &tuning.spec.recommend[index];
        let items = written.matches.iter().map(|item| Ok(Test::new(item.clone()))).collect();
        Self { tuning, index, written, pools, items }
    }
    pub fn rank(&self) -> (i64, &'a str, usize) {
        (self.written.priority, self.owner(), self.index)
    }

    pub fn owner(&self) -> &'a str {
        name_of(self.tuning)
    }

    /// Whether `match` is known not to fit the node.
    pub fn misses(&self, host: &NodeFacts) -> bool {
        any_fits(&self.items, host) == Some(false)
    }

    pub fn is_managed(&self) -> bool {
        self.tuning.spec.management_state != Some(ManagementState::Unmanaged)
    }

    /// The labels of a Node that `match` looks at.
    pub fn node_label_keys(&self) -> impl Iterator<Item = &str> {
        let tests = self.all_items().into_iter().flatten();
        tests
            .filter(|test| test.written.target != Some(MatchTarget::Pod))
            .map(|test| &*test.written.label)
    }

    pub fn looks_at_pods(&self) -> bool {
        self.all_items()
            .into_iter()
            .flatten()
            .any(|test| test.written.target == Some(MatchTarget::Pod))
    }

    pub fn malformed_items(&self) -> impl Iterator<Item = &MalformedMatch> {
        self.all_items().into_iter().filter_map(|item| item.as_ref().err())
    }

    fn all_items(&self) -> Vec<&Item> {
        let mut all: Vec<_> = self.items.iter().collect();
        let mut next = 0;
        while let Some(&item) = all.get(next) {
            all.extend(item.iter().flat_map(|test| &test.nested));
            next += 1;
        }
        all
    }
}

#[cfg(test)]
mod tests {
    use e2e::objects::node;
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::testing::{decode, map};

    proptest! {
        #![proptest_config(crate::testing::seeded())]
        #[test]
        fn nodes_share_a_choice_only_where_each_would_have_made_it(
            labels in prop::collection::vec(("(a=[12] )?(b=1 )?(c=1)?", "(p=1)?"), 1..12),
        ) {
            let rule = |priority: i64, matches| json!({"profile": "p", "priority": priority, "match": matches});
            let tuning: NodeTuning = decode(json!({"metadata": {"name": "t"}, "spec": {"recommend": [
                rule(1, json!([{"label": "a", "value": "1", "match": [{"label": "b"}]}])),
                rule(2, json!([{"label": "p", "type": "pod"}])),
                rule(3, json!([{"label": "a", "value": "2"}])),
            ]}}));
            let pools = Pools::default();
            let rules = rules(&[&tuning], &pools);
            let nodes: Vec<NodeView> = labels.iter().map(|(own, _)| decode(node("n", own))).collect();
            let hosts = Vec::from_iter(nodes.iter().zip(&labels).map(|(node, (_, of_pod))| NodeFacts {
                pod_labels: vec![map(of_pod).into_iter().collect()], ..NodeFacts::bare(node)
            }));
            let mut chooser = Chooser::new(&rules);
            let index = |choice: Option<Choice>| choice.map(|choice| choice.rule.index);
            for host in &hosts {
                let own = index(choose(&rules, host, &Membership::None));
                prop_assert_eq!(index(chooser.choose(host, &Membership::None)), own);
            }
            let samples = chooser.samples(&hosts);
            for rule in &rules {
                let fits_none = hosts.iter().all(|host| rule.misses(host));
                prop_assert_eq!(samples.iter().all(|host| rule.misses(host)), fits_none);
            }
        }
    }
}
