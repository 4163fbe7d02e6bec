//! Writes the statuses of rules and groups, once every node has been evaluated.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use parking_lot::Mutex;

use super::Labeller;
use super::report::{self, Report};
use super::ruleset::{Compiled, RuleSet};
use crate::api::{
    GroupMember, NodeFeatureGroup, NodeFeatureGroupStatus, NodeFeatureRule, NodeFeatureRuleStatus,
};
use crate::cluster::request::Result;
use crate::model::conditions::Conditions;
use crate::model::object::{ObjectId, Seen};
use crate::model::views::{FeatureView, Guarded};
use crate::operator::cache::changes_of;
use crate::operator::context::Context;
use crate::operator::events::Deduplicator;
use crate::operator::repeat;

#[derive(Default)]
struct Memory {
    events: Deduplicator,
    /// Statuses that could not be written because the CRD, NFD's own, has no place for them, or
    /// the object is malformed. Each is kept with the object's resource version at that time.
    unwritable: Mutex<HashMap<ObjectId, (Option<String>, NodeFeatureRuleStatus)>>,
}

pub async fn run(labeller: Arc<Labeller>) {
    let caches = &labeller.context.caches;
    let changes = vec![
        changes_of(labeller.verdicts_changed.subscribe()),
        caches.nodes.changes(),
        caches.features.changes_where(|_, before, after| names_in(before).ne(names_in(after))),
        caches.rules.changes(),
        caches.openshift_rules.changes(),
        caches.shared.changes(),
        caches.groups.changes(),
    ];
    let memory = Memory::default();
    repeat::on_changes("rule-status", &labeller.context, changes, || reconcile(&labeller, &memory))
        .await;
}

async fn reconcile(labeller: &Labeller, memory: &Memory) -> Result<Option<Duration>> {
    let (rules, context) = (labeller.rule_set().await, &*labeller.context);
    let nodes;
    let verdicts: Option<Vec<_>> = {
        let mut records = labeller.records.lock();
        // Under the lock, or a Node that has just come could lose its record.
        nodes = context.caches.nodes.all();
        let names: HashSet<_> = nodes.iter().map(|node| node.name()).collect();
        records.retain(|name, _| names.contains(name.as_str()));
        let current = |name| {
            records
                .get(name)
                .map(|record| record.verdict.clone())
                .filter(|verdict| verdict.epoch == rules.epoch)
        };
        nodes.iter().map(|node| current(node.name())).collect()
    };
    // The nodes still to come trigger this again.
    let Some(verdicts) = verdicts else { return Ok(None) };
    let verdicts: Vec<_> = nodes
        .iter()
        .map(|node| node.name())
        .zip(verdicts.iter().map(|verdict| &**verdict))
        .collect();
    let features = context.caches.features.store().state();
    let shared = context.caches.shared.all();
    let parts = shared.iter().flat_map(|one| &one.part).flat_map(|part| part.features.iter());
    let published = features
        .iter()
        .flat_map(|feature| names_in(feature))
        .chain(parts.map(|one| &*one.name))
        .collect();
    let Report { objects, members, mut events } = report::report(&rules, &verdicts, &published);

    let unknown =
        verdicts.iter().filter(|(_, verdict)| verdict.is_unknown).map(|(node, _)| *node).collect();
    let mut result = write_members(context, &rules, members, unknown).await;
    let mut in_error = 0;
    for (object, status) in rules.objects.iter().zip(objects) {
        let problems = report::problems(object, &status);
        in_error += i64::from(problems.iter().any(|(reason, _)| reason.is_error()));
        result = result.and(write_rule_status(context, object, status, memory).await);
        if object.id.namespace.is_some() || memory.unwritable.lock().contains_key(&object.id) {
            events.splice(
                0..0,
                problems
                    .iter()
                    .map(|(reason, message)| object.id.clone().warning(reason.name(), message)),
            );
        }
    }
    labeller.metrics.objects_in_error.set(in_error);
    let existing: HashSet<_> = rules.objects.iter().map(|object| &object.id).collect();
    memory.unwritable.lock().retain(|id, _| existing.contains(id));
    result.and(memory.events.publish_new(events, context).await).map(|()| None)
}

fn names_in(published: &FeatureView) -> impl Iterator<Item = &str> {
    published.spec.iter().flat_map(|spec| spec.features.iter()).map(|feature| feature.name.as_str())
}

async fn write_rule_status(
    context: &Context,
    object: &Compiled,
    counts: NodeFeatureRuleStatus,
    memory: &Memory,
) -> Result {
    // A rule of OpenShift's group has a namespace, and no status.
    let Some(stored) =
        context.caches.rules.get(&object.id.name).filter(|_| object.id.namespace.is_none())
    else {
        return Ok(());
    };
    let previous = stored.0.as_ref().ok().and_then(|stored| stored.status.as_ref());
    let conditions = Conditions {
        previous: previous.map_or(&[], |status| &status.conditions),
        generation: object.generation,
        now: Timestamp::now(),
    };
    let status = report::with_conditions(counts.clone(), object, &conditions);
    if previous == Some(&status) {
        memory.unwritable.lock().remove(&object.id);
        return Ok(());
    }
    let attempt = (stored.resource_version(), counts);
    if memory.unwritable.lock().get(&object.id) == Some(&attempt) {
        return Ok(());
    }
    // A malformed object's status cannot be read back to compare, so it gets an Event instead.
    let written = match object.malformed {
        None => Some(
            context
                .write_status(
                    &context.api::<Guarded<NodeFeatureRule>>(),
                    &Seen::of(&*stored),
                    &status,
                )
                .await,
        ),
        Some(_) => None,
    };
    match written.filter(|result| result.as_ref().err().and_then(|error| error.code()) != Some(404))
    {
        Some(result) => result.map(|()| _ = memory.unwritable.lock().remove(&object.id)),
        None => {
            memory.unwritable.lock().insert(object.id.clone(), attempt);
            Ok(())
        }
    }
}

/// The `unknown` nodes stay in the groups that they are in.
async fn write_members(
    context: &Context,
    rules: &RuleSet,
    members: Vec<Vec<&str>>,
    unknown: HashSet<&str>,
) -> Result {
    let stored = Some(context.caches.groups.all()).filter(|_| context.caches.groups.is_current());
    let stored: HashMap<_, _> =
        stored.iter().flatten().map(|group| (ObjectId::of(&**group), group)).collect();
    let mut result = Ok(());
    for (group, mut members) in rules.groups.iter().zip(members) {
        let Some(Ok(stored)) = stored.get(&group.id).map(|stored| &stored.0) else { continue };
        let listed = stored.status.iter().flat_map(|status| &status.nodes);
        members.extend(listed.clone().filter_map(|member| unknown.get(&*member.name)));
        members.sort_unstable();
        if !listed.map(|member| member.name.as_str()).eq(members.iter().copied()) {
            let nodes = members.into_iter().map(|name| GroupMember { name: name.into() }).collect();
            let namespace = group.id.namespace.as_deref().unwrap_or_default();
            let api = context.api_in::<Guarded<NodeFeatureGroup>>(namespace);
            result = result.and(
                context
                    .write_status(&api, &Seen::of(stored), &NodeFeatureGroupStatus { nodes })
                    .await,
            );
        }
    }
    result
}
