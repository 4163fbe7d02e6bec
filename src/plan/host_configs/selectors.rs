//! Which HostConfigs select a node. The selectors are tried once for all nodes that they cannot tell apart.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use parking_lot::Mutex;

use crate::api::HostConfigSpec;
use crate::model::views::NodeView;
use crate::syntax::selector::{self, Selector};

/// The places of the selectors that fit a node, in order.
pub type Selection = Arc<[usize]>;

/// A list of selectors. One that cannot be read selects nothing.
#[derive(Default)]
pub struct Selectors {
    all: Vec<Option<Selector>>,
    /// Each label that they look at, with the values that they name, sorted.
    labels: Vec<(String, Vec<String>)>,
    known: Mutex<HashMap<Vec<u32>, Selection>>,
}

/// The HostConfig's `nodeSelector`, checked.
pub fn selector_of(spec: &HostConfigSpec) -> Result<Selector, selector::Invalid> {
    let written = spec.node_selector.clone();
    Selector::new(&LabelSelector {
        match_labels: Some(written.match_labels),
        match_expressions: Some(written.match_expressions),
    })
}

impl Selectors {
    pub fn new(all: Vec<Option<Selector>>) -> Self {
        let mut labels = BTreeMap::<_, BTreeSet<_>>::new();
        for wanted in all.iter().flatten().flat_map(Selector::requirements) {
            labels.entry(wanted.key.clone()).or_default().extend(wanted.values.iter().cloned());
        }
        let labels =
            labels.into_iter().map(|(key, values)| (key, Vec::from_iter(values))).collect();
        Self { all, labels, known: Mutex::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    pub fn label_keys(&self) -> impl Iterator<Item = &str> {
        self.labels.iter().map(|(key, _)| &**key)
    }

    pub fn of(&self, node: &NodeView) -> Selection {
        self.of_labels(|key| node.label(key))
    }

    /// Whether the node would have other HostConfigs without this label.
    pub fn rest_on(&self, node: &NodeView, lost: &str) -> bool {
        self.of(node) != self.of_labels(|key| node.label(key).filter(|_| key != lost))
    }

    fn of_labels<'a>(&self, label: impl Fn(&str) -> Option<&'a str>) -> Selection {
        if self.is_empty() {
            return Selection::default();
        }
        let mut kind = Vec::new();
        for (at, (key, values)) in self.labels.iter().enumerate() {
            let Some(value) = label(key) else { continue };
            kind.extend([
                at as u32,
                values
                    .binary_search_by(|known| known.as_str().cmp(value))
                    .map_or(u32::MAX, |at| at as u32),
            ]);
        }
        let fits = |at: &usize| self.all[*at].as_ref().is_some_and(|one| one.matches(&label));
        self.known
            .lock()
            .entry(kind)
            .or_insert_with(|| (0..self.all.len()).filter(fits).collect())
            .clone()
    }
}
