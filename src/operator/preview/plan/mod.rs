//! Runs the reconcilers' plans in the order that their results feed each other.

mod hosts;
mod labels;

use std::collections::BTreeMap;

use serde::Serialize;

use super::{Setup, Snapshot};
use crate::operator::cache::{name_of, namespace_of};

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    /// Labels, annotations, taints and extended resources.
    pub nodes: Vec<Group>,
    pub pools: Vec<PoolChange>,
    /// Sysctls, the kubelet and the control plane.
    pub hosts: Vec<Group>,
    pub reboots: Vec<String>,
    pub pods: Vec<PodAtRisk>,
    #[serde(skip)]
    pub problems: Vec<Problem>,
}

/// Nodes that change alike.
#[derive(Serialize)]
pub struct Group {
    pub nodes: Vec<String>,
    pub changes: Vec<Change>,
}

/// No `before` is a gain, and no `after` a loss.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Change {
    pub kind: String,
    pub key: String,
    pub before: Option<String>,
    pub after: Option<String>,
}

#[derive(Serialize)]
pub struct PoolChange {
    pub name: String,
    pub before: Vec<String>,
    pub after: Vec<String>,
    pub paused: bool,
}

#[derive(Serialize)]
pub struct PodAtRisk {
    pub namespace: String,
    pub name: String,
    pub node: String,
    pub label: String,
}

/// Something that the operator would report on an object.
pub struct Problem {
    pub kind: &'static str,
    pub name: String,
    /// The path of the field that it is about.
    pub path: Vec<String>,
    /// For a field of text, the line in it.
    pub line: u64,
    pub message: String,
    /// Whether the object is at fault, rather than merely idle on this cluster.
    pub is_error: bool,
}

impl Problem {
    fn new(kind: &'static str, name: &str, message: String, is_error: bool) -> Self {
        Self { kind, name: name.into(), path: Vec::new(), line: 0, message, is_error }
    }

    fn in_item(self, list: &str, index: usize) -> Self {
        Self { path: vec!["spec".into(), list.into(), index.to_string()], ..self }
    }
}

/// From the cluster as it is to what the operator would make of `laid_over`.
pub fn plan(current: &Snapshot, laid_over: &Snapshot, setup: &Setup) -> Plan {
    let mut plan = Plan::default();
    let mut after = laid_over.clone();
    labels::plan(&mut plan, &mut after, setup);
    hosts::plan(&mut plan, current, after, setup);
    plan
}

impl Plan {
    pub fn has_changes(&self) -> bool {
        !(self.nodes.is_empty()
            && self.pools.is_empty()
            && self.hosts.is_empty()
            && self.reboots.is_empty())
    }

    fn label_losses(&self) -> impl Iterator<Item = (&Group, &Change, &str)> {
        let changes = self
            .nodes
            .iter()
            .flat_map(|group| group.changes.iter().map(move |change| (group, change)));
        changes
            .filter(|(_, change)| change.kind == "label")
            .filter_map(|(group, change)| Some((group, change, change.before.as_deref()?)))
    }

    pub fn takes_labels_away(&self) -> bool {
        self.label_losses().next().is_some()
    }

    pub fn find_pods(&mut self, snapshot: &Snapshot) {
        let losses: Vec<_> = self.label_losses().collect();
        let at_risk = snapshot.pods.iter().flat_map(|pod| {
            let on_its_node =
                losses.iter().filter(|(group, ..)| group.nodes.binary_search(&pod.node).is_ok());
            let felt = on_its_node.filter(|(_, change, before)| {
                pod.loses(&change.key, before, change.after.as_deref())
            });
            felt.map(|(_, change, _)| PodAtRisk {
                namespace: namespace_of(&**pod).into(),
                name: name_of(&**pod).into(),
                node: pod.node.clone(),
                label: change.key.clone(),
            })
        });
        self.pods = at_risk.collect();
    }
}

/// The largest group first.
fn group(by_node: BTreeMap<String, Vec<Change>>) -> Vec<Group> {
    let mut alike = BTreeMap::<_, Vec<_>>::new();
    for (node, changes) in by_node.into_iter().filter(|(_, changes)| !changes.is_empty()) {
        alike.entry(changes).or_default().push(node);
    }
    let mut groups: Vec<_> =
        alike.into_iter().map(|(changes, nodes)| Group { nodes, changes }).collect();
    groups.sort_by(|a, b| (b.nodes.len(), &a.nodes).cmp(&(a.nodes.len(), &b.nodes)));
    groups
}

fn differences(
    kind: &str,
    before: &BTreeMap<String, String>,
    after: &BTreeMap<String, String>,
) -> Vec<Change> {
    let keys: std::collections::BTreeSet<_> = before.keys().chain(after.keys()).collect();
    let change = |key: &String| Change {
        kind: kind.into(),
        key: key.clone(),
        before: before.get(key).cloned(),
        after: after.get(key).cloned(),
    };
    keys.into_iter().map(change).filter(|change| change.before != change.after).collect()
}
