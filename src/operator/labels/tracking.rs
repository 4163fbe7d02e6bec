//! The Node annotations that say which outputs are ours. They are NFD's, in NFD's format.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::Taint;

use crate::model::views::NodeView;
use crate::nfd::{FEATURE_PREFIX, NFD_PREFIX, with_default_prefix};
use crate::rules::{OutputKind, Requests};

pub struct Tracking {
    /// The start of each annotation's name.
    pub prefix: String,
    keep_bare_names: bool,
}

/// A taint as it is tracked: `key[=value]:effect`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TaintEntry<'a> {
    key: &'a str,
    value: &'a str,
    effect: &'a str,
}

impl Tracking {
    pub fn new(instance: &str, keep_bare_names: bool) -> Self {
        let dot = if instance.is_empty() { "" } else { "." };
        Self { prefix: [instance, dot, NFD_PREFIX].concat(), keep_bare_names }
    }

    pub fn annotation(&self, kind: OutputKind) -> String {
        let name = match kind {
            OutputKind::Label => "feature-labels",
            OutputKind::Annotation => "feature-annotations",
            OutputKind::Resource => "extended-resources",
            OutputKind::Taint => "taints",
        };
        [&self.prefix, name].concat()
    }

    /// The full names of the outputs of one kind that are ours.
    ///
    /// The list leaves out the default prefix, so where bare names are kept, `x` may stand for either.
    /// Listed twice it is both. Listed once it is the bare one if the node has that, unless the
    /// prefixed one is there and alone is wanted.
    pub fn owned(&self, node: &NodeView, kind: OutputKind, wanted: &Requests) -> BTreeSet<String> {
        let names = entries(node.annotation(&self.annotation(kind)));
        if !self.keep_bare_names {
            return names.map(with_default_prefix).collect();
        }
        let has = |key: &str| current(node, kind, key).is_some();
        let mut owned = BTreeSet::new();
        for name in names {
            let prefixed = with_default_prefix(name);
            let means_prefixed =
                has(&prefixed) && wanted.contains_key(&prefixed) && !wanted.contains_key(name);
            let is_bare = !owned.contains(name)
                && (owned.contains(&prefixed) || has(name) && !means_prefixed);
            owned.insert(if is_bare { name.to_owned() } else { prefixed });
        }
        owned
    }

    /// Those of [`Self::owned`] that are not wanted.
    pub fn unwanted(&self, node: &NodeView, kind: OutputKind, wanted: &Requests) -> Vec<String> {
        if self.keep_bare_names {
            let owned = self.owned(node, kind, wanted).into_iter();
            return owned.filter(|key| !wanted.contains_key(key)).collect();
        }
        // Nearly every name is still wanted, so one buffer serves them all.
        let mut prefixed = String::from(FEATURE_PREFIX);
        let is_unwanted = |name: &&str| {
            prefixed.truncate(FEATURE_PREFIX.len());
            prefixed.push_str(name);
            !wanted.contains_key(if name.contains('/') { *name } else { &prefixed })
        };
        let names = entries(node.annotation(&self.annotation(kind)));
        names.filter(is_unwanted).map(with_default_prefix).collect()
    }

    /// The annotation's value, or `None` when there is nothing to track. A name is listed in full,
    /// which NFD reads too, where its short form would be taken for someone else's bare name.
    pub fn list(&self, node: &NodeView, kind: OutputKind, wanted: &Requests) -> Option<String> {
        let owned =
            if self.keep_bare_names { self.owned(node, kind, wanted) } else { BTreeSet::new() };
        let is_anothers = |bare: &&str| {
            self.keep_bare_names
                && current(node, kind, bare).is_some()
                && !owned.contains(*bare)
                && !wanted.contains_key(*bare)
        };
        let names = wanted.keys().map(|key| {
            key.strip_prefix(FEATURE_PREFIX).filter(|bare| !is_anothers(bare)).unwrap_or(key)
        });
        let mut names: Vec<_> = names.collect();
        names.sort_unstable();
        (!names.is_empty()).then(|| names.join(","))
    }
}

pub fn current<'a>(node: &'a NodeView, kind: OutputKind, key: &str) -> Option<&'a str> {
    match kind {
        OutputKind::Label => node.label(key),
        OutputKind::Annotation => node.annotation(key),
        OutputKind::Resource => node.content.capacity.get(key),
        OutputKind::Taint => None,
    }
}

fn entries(list: Option<&str>) -> impl Iterator<Item = &str> {
    list.unwrap_or_default().split(',').map(str::trim).filter(|entry| !entry.is_empty())
}

pub fn list_taints(taints: &[TaintEntry]) -> Option<String> {
    let entry = |TaintEntry { key, value, effect }: &TaintEntry| {
        format!("{key}{}{value}:{effect}", if value.is_empty() { "" } else { "=" })
    };
    (!taints.is_empty()).then(|| taints.iter().map(entry).collect::<Vec<_>>().join(","))
}

/// NFD lists a taint once for each rule that gives it. Here the repeats fold into the first.
pub fn tracked_taints(list: Option<&str>) -> Vec<TaintEntry<'_>> {
    let mut taints = Vec::<TaintEntry>::new();
    for (name, effect) in entries(list).filter_map(|entry| entry.rsplit_once(':')) {
        let (key, value) = name.split_once('=').unwrap_or((name, ""));
        let entry = TaintEntry { key, value, effect };
        match taints.iter_mut().find(|known| known.is_same_taint(entry)) {
            Some(known) => *known = entry,
            None => taints.push(entry),
        }
    }
    taints
}

impl<'a> TaintEntry<'a> {
    pub fn of(taint: &'a Taint) -> Self {
        Self {
            key: &taint.key,
            value: taint.value.as_deref().unwrap_or_default(),
            effect: &taint.effect,
        }
    }

    /// A node has at most one taint for each key and effect.
    pub fn is_same_taint(self, other: Self) -> bool {
        (self.key, self.effect) == (other.key, other.effect)
    }

    pub fn is_in(self, list: &[Self]) -> bool {
        list.iter().any(|other| self.is_same_taint(*other))
    }
}
