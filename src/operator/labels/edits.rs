//! The changes that take a Node to the wanted outputs, and the requests that make them.

use std::collections::BTreeMap;
use std::fmt;

use k8s_openapi::api::core::v1::Taint;
use kube::Api;
use kube::api::{Patch, PatchParams};
use serde_json::json;

use super::tracking::{self, TaintEntry, Tracking};
use crate::model::views::{NodeView, WrittenNode};
use crate::rules::{OutputKind, Outputs, Requests};
use crate::syntax::quantity::Quantity;

/// New values by key, where `None` removes.
type Changes = BTreeMap<String, Option<String>>;

#[derive(Debug, Default)]
pub struct Edits {
    pub labels: Changes,
    pub annotations: Changes,
    /// The node's whole list, if it changes.
    pub taints: Option<Vec<Taint>>,
    pub resources: Changes,
    /// Apart from the other annotations, because it is written with the resources.
    pub resource_tracking: Changes,
}

impl Edits {
    /// Gives a node without labels an empty list of them, which tells the rollout that it has been evaluated.
    pub fn keep_empty_list(&mut self, node: &NodeView, tracking: &Tracking) {
        let key = tracking.annotation(OutputKind::Label);
        self.annotations.remove(&key);
        self.annotations.extend(annotate(node, key, Some(String::new())));
    }

    /// Only what the tracking annotations list is ever removed.
    pub fn between(node: &NodeView, wanted: &Outputs, tracking: &Tracking) -> Self {
        let mut edits = Self {
            labels: changes(node, OutputKind::Label, &wanted.labels, tracking),
            annotations: changes(node, OutputKind::Annotation, &wanted.annotations, tracking),
            resources: changes(node, OutputKind::Resource, &wanted.resources, tracking),
            ..Self::default()
        };
        let list = |kind, wanted| {
            annotate(node, tracking.annotation(kind), tracking.list(node, kind, wanted))
        };
        edits.annotations.extend(list(OutputKind::Label, &wanted.labels));
        edits.annotations.extend(list(OutputKind::Annotation, &wanted.annotations));
        edits.resource_tracking.extend(list(OutputKind::Resource, &wanted.resources));
        for retired in ["master.version", "worker.version"] {
            edits.annotations.extend(annotate(node, [&tracking.prefix, retired].concat(), None));
        }
        edits.change_taints(
            node,
            &wanted.taints.iter().map(|(taint, _)| taint).collect::<Vec<_>>(),
            tracking,
        );
        edits
    }

    fn change_taints(&mut self, node: &NodeView, wanted: &[&Taint], tracking: &Tracking) {
        let annotation = tracking.annotation(OutputKind::Taint);
        let owned = tracking::tracked_taints(node.annotation(&annotation));
        let entries: Vec<_> = wanted.iter().map(|taint| TaintEntry::of(taint)).collect();
        let mut taints = node.content.taints.clone();
        taints.retain(|taint| {
            !TaintEntry::of(taint).is_in(&owned) || TaintEntry::of(taint).is_in(&entries)
        });
        for (taint, entry) in wanted.iter().zip(&entries) {
            match taints.iter().position(|known| TaintEntry::of(known).is_same_taint(*entry)) {
                Some(at) if TaintEntry::of(&taints[at]) == *entry => {}
                Some(at) => taints[at] = (*taint).clone(),
                None => taints.push((*taint).clone()),
            }
        }
        self.taints = (taints != node.content.taints).then_some(taints);
        if owned == entries {
            return;
        }
        // NFD tracks every instance's taints in the unnamed one's annotation. A named instance
        // moves its own out, or the unnamed one would remove them.
        let shared_annotation = Tracking::new("", false).annotation(OutputKind::Taint);
        let mut shared = tracking::tracked_taints(node.annotation(&shared_annotation));
        if shared.extract_if(.., |entry| entry.is_in(&entries) && !entry.is_in(&owned)).count() > 0
        {
            self.annotations.insert(shared_annotation, tracking::list_taints(&shared));
        }
        self.annotations.insert(annotation, tracking::list_taints(&entries));
    }

    pub fn is_empty(&self) -> bool {
        !self.touches_status() && !self.touches_object()
    }

    fn touches_status(&self) -> bool {
        !self.resources.is_empty() || !self.resource_tracking.is_empty()
    }

    fn touches_object(&self) -> bool {
        !self.labels.is_empty() || !self.annotations.is_empty() || self.taints.is_some()
    }

    /// Each request holds outputs together with their tracking, so a crash between the two loses
    /// nothing, and each applies only to the version that it was planned on. Gives the new version.
    pub async fn send(
        &self,
        api: Api<WrittenNode>,
        node: &NodeView,
    ) -> kube::Result<Option<String>> {
        let (name, params) = (node.name(), PatchParams::default());
        let mut version = node.metadata.resource_version.clone();
        if self.touches_status() {
            let patch = json!({
                "metadata": {"resourceVersion": version, "annotations": self.resource_tracking},
                "status": {"capacity": self.resources, "allocatable": self.resources},
            });
            version = api
                .patch_status(name, &params, &Patch::Merge(patch))
                .await?
                .metadata
                .resource_version;
        }
        if self.touches_object() {
            let mut patch = json!({
                "metadata": {"resourceVersion": version, "labels": self.labels, "annotations": self.annotations},
            });
            if let Some(taints) = &self.taints {
                patch["spec"] = json!({"taints": taints});
            }
            version =
                api.patch(name, &params, &Patch::Merge(patch)).await?.metadata.resource_version;
        }
        Ok(version)
    }
}

fn changes(node: &NodeView, kind: OutputKind, wanted: &Requests, tracking: &Tracking) -> Changes {
    let current = |key: &str| tracking::current(node, kind, key);
    let is_equal = |a: &str, b: &str| {
        a == b || kind == OutputKind::Resource && Quantity::parse(a) == Quantity::parse(b)
    };
    let unwanted = tracking.unwanted(node, kind, wanted).into_iter();
    let removals = unwanted.filter(|key| current(key).is_some()).map(|key| (key, None));
    let updates = wanted
        .iter()
        .filter(|(key, (value, _))| current(key).is_none_or(|now| !is_equal(now, value)));
    removals.chain(updates.map(|(key, (value, _))| (key.clone(), Some(value.clone())))).collect()
}

fn annotate(
    node: &NodeView,
    key: String,
    value: Option<String>,
) -> Option<(String, Option<String>)> {
    (node.annotation(&key) != value.as_deref()).then_some((key, value))
}

impl fmt::Display for Edits {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (key, value) in self.labels.iter().chain(&self.resources) {
            match value {
                Some(value) => write!(out, "{key}={value} ")?,
                None => write!(out, "{key}- ")?,
            }
        }
        write!(
            out,
            "({} annotations{})",
            self.annotations.len(),
            if self.taints.is_some() { ", taints" } else { "" }
        )
    }
}
