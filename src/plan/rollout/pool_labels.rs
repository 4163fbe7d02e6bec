//! Keeps each node's record of the labels of ours that decide its pool.

use std::collections::{BTreeMap, BTreeSet};

use crate::message::some_of;
use crate::model::effect::Effect;
use crate::model::fleet::{Fleet, Hold};
use crate::model::known::Unknown;
use crate::model::machine_configs::MachineConfigApi;
use crate::model::membership::{Given, LEAVE_ANNOTATION, RECORD_ANNOTATION, Record, stranded};
use crate::model::object::{Seen, name_of};
use crate::model::problem::Reason;
use crate::model::views::NodeView;
use crate::model::world::World;
use crate::nfd::{FEATURE_PREFIX, with_default_prefix};
use crate::plan::tuning::select;
use crate::rules::may_give;

const NO_RULE: &str = "the agent or another NodeFeature";

/// One write for each node whose record is out of date.
pub fn record_pool_labels(world: &World) -> Result<Vec<Effect>, Unknown> {
    let Some(api) = world.machine_config_api()? else { return Ok(Vec::new()) };
    let (mut keys, mut givers, mut effects) =
        (api.pools.node_label_keys(), BTreeMap::new(), Vec::new());
    // A `match` that stops fitting lets a later rule choose, which may give the pool other arguments.
    let rules = select::rules(&select::in_force(world.tunings.required()?), &api.pools);
    let ahead = &rules[..rules.iter().rposition(|rule| !rule.pools.is_empty()).unwrap_or(0)];
    let matched = BTreeSet::from_iter(ahead.iter().flat_map(|rule| rule.node_label_keys()));
    keys.extend(&matched);
    for node in world.nodes.required()?.iter().filter(|node| node.is_linux()) {
        let stored = Record::of(node);
        // A pool that is missing or broken may come back, and would then want its node.
        let is_in_doubt = |record: &Record| {
            !record.lost(node).is_empty() && api.pools.names().all(|pool| pool != record.pool)
        };
        let is_outdated = |record: &Record| {
            record.labels.iter().any(|(key, given)| given.is_matched && !matched.contains(&**key))
        };
        let is_kept =
            stored.as_ref().is_some_and(is_in_doubt) || stranded(node, &api.pools).is_some();
        if is_kept
            && !stored.as_ref().is_some_and(|record| {
                is_outdated(record)
                    && api.pools.of_node(|key| node.label(key)).pool() == Some(&record.pool)
            })
        {
            continue;
        }
        let mut labels = BTreeMap::new();
        for (key, value) in keys.iter().filter_map(|key| Some((*key, node.label(key)?))) {
            if is_ours(node, key) {
                let by = match stored
                    .as_ref()
                    .and_then(|record| record.labels.get(key))
                    .or(givers.get(key))
                {
                    Some(Given { by, .. }) => by.clone(),
                    None => giver(key, world)?,
                };
                let given = Given { value: value.into(), by, is_matched: matched.contains(key) };
                givers.entry(key).or_insert(given.clone());
                labels.insert(key.to_owned(), given);
            }
        }
        let pool = (!labels.is_empty()).then(|| api.pools.of_node(|key| node.label(key)).pool());
        let next = pool.flatten().map(|pool| Record { pool: pool.into(), labels });
        if next != stored {
            let mut annotations = vec![(
                RECORD_ANNOTATION,
                next.as_ref().map(|one| serde_json::json!(one).to_string()),
            )];
            // The permission is for one move, so that it does not let the next accident through.
            let left = stored.filter(|old| {
                next.as_ref().is_none_or(|next| next.pool != old.pool)
                    || old.labels.iter().any(|(key, given)| {
                        given.is_matched && node.label(key) != Some(&given.value)
                    })
            });
            if left.is_some_and(|old| node.annotation(LEAVE_ANNOTATION) == Some(&old.pool)) {
                annotations.push((LEAVE_ANNOTATION, None));
            }
            effects.push(Effect::Annotate { node: Seen::of(&**node), annotations });
        }
    }
    Ok(effects)
}

/// A node that has registered anew has no record. Until it is labelled, its pool is only a guess.
pub fn hold_unlabelled(
    fleet: &Fleet,
    api: &MachineConfigApi,
    world: &World,
) -> Result<Vec<(String, Hold)>, Unknown> {
    let unlabelled = Vec::from_iter(
        fleet
            .machines
            .iter()
            .filter(|one| one.node.label_lists().next().is_none() && one.boot().is_none()),
    );
    for key in api.pools.node_label_keys().into_iter().filter(|_| !unlabelled.is_empty()) {
        if key.contains(FEATURE_PREFIX) || giver(key, world)? != NO_RULE {
            let message = format!(
                "it has no labels of ours yet, and a pool selects on {key}; check that the agent runs there"
            );
            let hold = Hold { reason: Reason::WaitingForLabels, message };
            let held = unlabelled
                .iter()
                .filter(|one| !fleet.is_updated(one) && one.node.label(key).is_none());
            return Ok(held.map(|one| (one.name().into(), hold.clone())).collect());
        }
    }
    Ok(Vec::new())
}

fn is_ours(node: &NodeView, key: &str) -> bool {
    let short = key.strip_prefix(FEATURE_PREFIX);
    // The filter only saves time, since searching a list is quicker than splitting it.
    node.label_lists()
        .filter(|list| list.contains(short.unwrap_or(key)))
        .flat_map(|list| list.split(','))
        .any(|name| name == key || Some(name) == short)
}

fn giver(key: &str, world: &World) -> Result<String, Unknown> {
    let objects =
        world.rules.optional()?.into_iter().flatten().filter_map(|one| one.0.as_ref().ok());
    let rules = objects.flat_map(|object| object.spec.rules.iter().map(move |rule| (object, rule)));
    let giving = rules.filter(|(_, rule)| {
        may_give(rule, key, with_default_prefix) || may_give(rule, key, str::to_owned)
    });
    let named = some_of(giving.map(|(object, rule)| {
        format!("rule {:?} of NodeFeatureRule {}", rule.name, name_of(object))
    }));
    Ok(if named.is_empty() { NO_RULE.into() } else { named })
}
