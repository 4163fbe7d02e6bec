//! Deletes the SharedFeatures that are wrong or unused, and wakes the agents of those that are missing.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use kube::api::{Patch, PatchParams};
use kube::core::PartialObjectMeta;
use parking_lot::Mutex;
use serde_json::json;
use tokio::time::Instant;

use crate::api::NodeFeature;
use crate::cluster::request::Result;
use crate::message::some_of;
use crate::model::object::{ObjectId, Seen, name_of, namespace_of};
use crate::model::views::{FeatureView, SharedView};
use crate::nfd::MISSING_ANNOTATION;
use crate::operator::context::Context;
use crate::operator::events::Deduplicator;
use crate::operator::repeat;

/// Within this time, a missing one may only be on its way through the watch.
const WATCH_LAG: Duration = Duration::from_secs(3);
/// Beyond this, unused ones get no grace. Any agent may make them, and each takes several times its size in memory.
const MAX_UNUSED_BYTES: usize = 8 << 20;
const REMINDER: Duration = Duration::from_secs(60);

#[derive(Default)]
struct Memory {
    events: Deduplicator,
    /// When each object is next to be acted on. A new leader starts the clocks again.
    due: Mutex<HashMap<ObjectId, Instant>>,
}

pub async fn run(context: Arc<Context>) {
    let caches = &context.caches;
    let changes = vec![
        caches.shared.changes(),
        caches.features.changes_where(|_, before, after| before.shared != after.shared),
    ];
    let memory = Memory::default();
    repeat::on_changes("sharing", &context, changes, || reconcile(&context, &memory)).await;
}

async fn reconcile(context: &Context, memory: &Memory) -> Result<Option<Duration>> {
    let caches = &context.caches;
    if !caches.shared.is_current() || !caches.features.is_current() || context.config().no_publish {
        return Ok(None);
    }
    let (shared, features) = (caches.shared.all(), caches.features.store().state());
    let sound = shared.iter().filter(|one| one.part.is_some());
    let sound: HashSet<_> = sound.map(|one| (namespace_of(&**one), name_of(&**one))).collect();
    let (mut used, mut lacking) = (HashSet::new(), Vec::new());
    for feature in &features {
        let names = || feature.shared.iter().map(|(name, _)| (namespace_of(&**feature), name));
        used.extend(names());
        lacking.extend(names().any(|name| !sound.contains(&name)).then_some(feature));
    }
    let (now, grace) = (Instant::now(), context.options.orphan_grace);
    let (before, mut due) = (std::mem::take(&mut *memory.due.lock()), HashMap::new());
    let mut is_due = |id: ObjectId, wait: Duration| {
        let time = before
            .get(&id)
            .copied()
            .filter(|time| *time <= now + wait.max(REMINDER))
            .unwrap_or(now + wait);
        due.insert(id, if time <= now { now + REMINDER } else { time });
        time <= now
    };
    let is_unused =
        |one: &SharedView| !grace.is_zero() && !used.contains(&(namespace_of(one), name_of(one)));
    let unused_bytes: usize = shared.iter().filter(|one| is_unused(one)).map(|one| one.bytes).sum();
    let grace = if unused_bytes > MAX_UNUSED_BYTES { WATCH_LAG } else { grace };
    let doomed = Vec::from_iter(shared.iter().filter(|one| {
        one.part.is_none() || is_unused(one) && is_due(ObjectId::of(&***one), grace)
    }));
    let overdue =
        Vec::from_iter(lacking.iter().filter(|one| is_due(ObjectId::of(&****one), WATCH_LAG)));
    let next = due.values().min().map(|time| *time - now);
    *memory.due.lock() = due;

    let deleted = context.write_all(doomed.into_iter().map(|one| delete(context, one))).await;
    let woken = context.write_all(overdue.iter().map(|one| wake_agent(context, one))).await;
    let event = overdue.first().map(|first| {
        let nodes = some_of(overdue.iter().filter_map(|one| one.node.as_ref()));
        let message = format!("a SharedFeature is missing, so the labels of {nodes} stay as they are until an agent stores it again");
        ObjectId::of(&****first).warning("SharedFeatureMissing", &message)
    });
    deleted
        .and(woken)
        .and(memory.events.publish_new(Vec::from_iter(event), context).await)
        .map(|()| next)
}

async fn delete(context: &Context, shared: &SharedView) -> Result {
    context.delete(&context.api_in::<SharedView>(namespace_of(shared)), &Seen::of(shared)).await
}

async fn wake_agent(context: &Context, feature: &FeatureView) -> Result {
    let (api, name) =
        (context.api_in::<PartialObjectMeta<NodeFeature>>(namespace_of(feature)), name_of(feature));
    let patch =
        Patch::Merge(json!({"metadata": {"annotations": {MISSING_ANNOTATION: Timestamp::now()}}}));
    context
        .write(
            || format!("annotating NodeFeature {name}"),
            api.patch(name, &PatchParams::default(), &patch),
        )
        .await
        .map(drop)
}
