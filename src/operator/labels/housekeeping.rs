//! Collects NodeFeatures whose Node is gone, and reports those that look like mistakes.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use kube::core::PartialObjectMeta;
use parking_lot::Mutex;
use tokio::time::Instant;
use tracing::info;

use super::ruleset::RuleSet;
use super::{Labeller, plan};
use crate::api::NodeFeature;
use crate::cluster::request::Result;
use crate::message::some_of;
use crate::model::object::{Event, ObjectId, Seen};
use crate::model::object::{name_of, namespace_of};
use crate::model::views::FeatureView;
use crate::nfd::{NODE_NAME_LABEL, with_default_prefix};
use crate::operator::cache::Cache;
use crate::operator::cache::changes_of;
use crate::operator::events::Deduplicator;
use crate::operator::repeat;

#[derive(Default)]
struct Memory {
    events: Deduplicator,
    /// When each orphan was first seen. A new leader starts the grace period again.
    orphaned_since: Mutex<HashMap<ObjectId, Instant>>,
}

pub async fn run(labeller: Arc<Labeller>) {
    let context = labeller.context.clone();
    let changes = vec![
        context.caches.nodes.changes(),
        context.caches.features.changes_where(matters),
        context.caches.namespaces.changes(),
        changes_of(context.config.clone()),
    ];
    let memory = Memory::default();
    repeat::on_changes("housekeeping", &context, changes, || reconcile(&labeller, &memory)).await;
}

/// Facts and labels are read only where a node's NodeFeatures could contradict each other.
fn matters(all: &Cache<FeatureView>, before: &FeatureView, after: &FeatureView) -> bool {
    before.node != after.node
        || before.spec.as_ref().err() != after.spec.as_ref().err()
        || after.node.as_ref().is_some_and(|node| all.on_node(node).len() > 1)
}

async fn reconcile(labeller: &Labeller, memory: &Memory) -> Result<Option<Duration>> {
    let (rules, context) = (labeller.rule_set().await, &*labeller.context);
    let features = context.caches.features.all();
    let mut events: Vec<_> = features.iter().filter_map(|feature| unusable(feature)).collect();
    let others = features.iter().filter(|feature| namespace_of(&***feature) != rules.own_namespace);
    let overriding = others.filter_map(|feature| {
        let all = context.caches.features_of(feature.node.as_ref()?);
        let own = all.iter().find(|one| one.metadata.uid == feature.metadata.uid)?.clone();
        overriding(&own, all, &rules)
    });
    let before = events.len();
    events.extend(overriding);
    labeller.metrics.overriding_features.set((events.len() - before) as i64);
    memory.events.publish_new(events, context).await?;

    let grace = context.options.orphan_grace;
    if grace.is_zero() || rules.config.no_publish {
        return Ok(None);
    }
    let is_orphan = |feature: &&Arc<FeatureView>| {
        feature.node.as_ref().is_some_and(|node| context.caches.nodes.get(node).is_none())
    };
    let orphans: Vec<_> = {
        let mut since = memory.orphaned_since.lock();
        let before = std::mem::take(&mut *since);
        let time_left = |feature: &Arc<FeatureView>| {
            let id = ObjectId::of(&**feature);
            let first_seen = before.get(&id).copied().unwrap_or_else(Instant::now);
            since.insert(id, first_seen);
            (feature.clone(), grace.saturating_sub(first_seen.elapsed()))
        };
        features.iter().filter(is_orphan).map(time_left).collect()
    };
    let (due, waiting): (Vec<_>, Vec<_>) =
        orphans.into_iter().partition(|(_, left)| left.is_zero());
    context.write_all(due.iter().map(|(feature, _)| collect(labeller, feature))).await?;
    let next: Option<Duration> = waiting.into_iter().map(|(_, left)| left).min();
    Ok(next)
}

async fn collect(labeller: &Labeller, feature: &FeatureView) -> Result {
    let (namespace, name) = (namespace_of(feature), name_of(feature));
    let api = labeller.context.api_in::<PartialObjectMeta<NodeFeature>>(namespace);
    let result = labeller.context.delete(&api, &Seen::of(feature)).await;
    labeller.metrics.count_collection(&result);
    result.inspect(|()| info!(namespace, name, "deleted a NodeFeature whose Node is gone"))
}

fn unusable(feature: &FeatureView) -> Option<Event> {
    let (reason, message) = match (&feature.spec, &feature.node) {
        (Err(error), _) => ("Malformed", format!("it is skipped: {error}")),
        (_, None) => {
            ("NoNode", format!("it is skipped, since it lacks the label {NODE_NAME_LABEL}"))
        }
        _ => return None,
    };
    Some(ObjectId::of(feature).warning(reason, &message))
}

/// Another namespace's NodeFeature wins the merge. That is worth a warning if it is a second
/// worker's, as after a move to a new namespace, or if it contradicts the agent.
fn overriding(
    feature: &Arc<FeatureView>,
    of_node: Vec<Arc<FeatureView>>,
    rules: &RuleSet,
) -> Option<Event> {
    let merged = plan::in_merge_order(of_node, rules);
    merged.iter().find(|one| Arc::ptr_eq(one, feature))?;
    let node = feature.node.as_deref()?;
    let agents = merged
        .iter()
        .find(|one| namespace_of(&***one) == rules.own_namespace && name_of(&***one) == node)?;
    let (theirs, ours) = (feature.spec.as_ref().ok()?, agents.spec.as_ref().ok()?);
    let labels = theirs.labels.iter().filter(|(key, value)| {
        ours.labels
            .get(key)
            .or_else(|| ours.labels.get(&with_default_prefix(key)))
            .is_some_and(|own| own != *value)
    });
    let attributes = theirs.features.iter().flat_map(|set| {
        let own = ours.features.attributes(&set.name);
        let entries = set
            .attributes
            .iter()
            .filter(move |theirs| own != Some(theirs))
            .flat_map(|theirs| theirs.iter());
        entries
            .filter(move |(key, value)| {
                own.and_then(|own| own.get(key)).is_some_and(|own| own != *value)
            })
            .map(|(key, _)| format!("{}.{key}", set.name))
    });
    let clashes = some_of(labels.map(|(key, _)| key.to_owned()).chain(attributes));
    if clashes.is_empty() && !feature.is_from_worker {
        return None;
    }
    let on = if clashes.is_empty() { String::new() } else { format!(" on {clashes}") };
    let message = format!(
        "NodeFeature {}/{} wins over {}/{node}{on}; delete it if it is left over from another installation",
        namespace_of(&**feature),
        name_of(&**feature),
        rules.own_namespace,
    );
    Some(ObjectId::of(&**feature).warning("OverridesAgent", &message))
}
