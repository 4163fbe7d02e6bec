//! What RolloutPolicies mean for a plan. It tells what will happen, so it does not wait for the time.

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use serde::Serialize;
use serde_json::{Value, json};

use super::{Change, Problem, differences};
use crate::api::NodeState;
use crate::model::fleet::{Fleet, Pool};
use crate::model::object::name_of;
use crate::model::policy::Rules;
use crate::model::views::Guarded;
use crate::model::world::World;
use crate::syntax::selector::Selector;

/// Opens every window and gate, and takes each changed node to be healthy at once.
pub fn skip_waits(world: &mut World) {
    fn skip(spec: &mut crate::api::RolloutPolicySpec) {
        (spec.windows, spec.soak, spec.health, spec.gates, spec.hooks) = Default::default();
        spec.canary.iter_mut().for_each(|canary| (canary.soak, canary.approval) = (None, None));
        spec.drain.iter_mut().for_each(|drain| drain.timeout = None);
    }
    for policy in world.policies.edit().into_iter().flatten().filter(|one| Rules::of(one).is_ok()) {
        let Ok(policy) = &mut Arc::make_mut(policy).0 else { continue };
        skip(&mut policy.spec);
    }
    for record in world.rollouts.edit().into_iter().flatten() {
        Arc::make_mut(record)
            .0
            .iter_mut()
            .flat_map(|record| &mut record.spec.policy_spec)
            .for_each(skip);
    }
    // These are no longer the policies that have judged the nodes, so a broken one is not taken to recover.
    let is_judged = |state: &&mut Arc<Guarded<NodeState>>| {
        let baseline = state.0.as_ref().ok().and_then(|state| state.spec.baseline.as_ref());
        baseline.is_some_and(|baseline| baseline.policy.is_some())
    };
    for state in world.states.edit().into_iter().flatten().filter(is_judged) {
        if let Ok(NodeState { spec, .. }) = &mut Arc::make_mut(state).0 {
            spec.baseline.iter_mut().for_each(|baseline| baseline.policy = Some(String::new()));
        }
    }
}

/// The nodes and their pools, as the policies of `world` govern them.
pub fn with_fleet<T>(world: &World, read: impl FnOnce(&Fleet) -> T) -> T {
    let api = world.machine_config_api().ok().flatten();
    read(&Fleet::of(world, api.as_ref()).unwrap_or_else(|_| Fleet::new(&[], &[], None)))
}

/// How a pool's rollouts are to be governed otherwise.
#[derive(Serialize)]
pub struct PolicyChange {
    pub pool: String,
    pub changes: Vec<Change>,
    /// Set if `health.pods` is new.
    #[serde(skip)]
    pub healthy_pods: Option<Selector>,
}

/// The fields of the pool's policy, and those of its own that set its pace.
fn governing(pool: &Pool) -> BTreeMap<String, String> {
    fn add(all: &mut BTreeMap<String, String>, path: &str, value: &Value) {
        match value {
            Value::Null => {}
            Value::Object(fields) if !fields.is_empty() => {
                fields.iter().for_each(|(key, value)| add(all, &format!("{path}.{key}"), value))
            }
            _ => {
                _ = all.insert(
                    path[1..].into(),
                    value.as_str().map_or_else(|| value.to_string(), String::from),
                )
            }
        }
    }
    let policy = pool.policy.object.and_then(|policy| policy.0.as_ref().ok());
    let (mut fields, own) =
        (policy.map_or(json!({}), |policy| json!(policy.spec)), pool.object.map(|pool| &pool.spec));
    fields["maxUnavailable"] =
        json!(own.and_then(|own| own.max_unavailable.clone()).unwrap_or(IntOrString::Int(1)));
    fields["paused"] = json!(own.and_then(|own| own.paused).filter(|is_paused| *is_paused));
    let mut all = BTreeMap::new();
    add(&mut all, "", &fields);
    all
}

/// Of the pools that both have.
pub fn changes(before: &World, after: &World) -> Vec<PolicyChange> {
    let old = with_fleet(before, |fleet| {
        BTreeMap::from_iter(
            fleet.pools.values().map(|pool| (pool.name.to_owned(), governing(pool))),
        )
    });
    let change = |pool: &Pool| {
        let changes = differences("policy", old.get(pool.name)?, &governing(pool));
        let healthy_pods = pool
            .policy
            .rules
            .healthy_pods
            .clone()
            .filter(|_| changes.iter().any(|change| change.key.starts_with("health.pods")));
        (!changes.is_empty()).then(|| PolicyChange {
            pool: pool.name.into(),
            changes,
            healthy_pods,
        })
    };
    with_fleet(after, |fleet| fleet.pools.values().filter_map(change).collect())
}

/// A note for each pool whose `reboots` wait for a window.
pub fn closed_windows(world: &World, reboots: &[String], now: Timestamp) -> Vec<Problem> {
    with_fleet(world, |fleet| {
        let pools = Vec::from_iter(reboots.iter().filter_map(|node| fleet.machine(node)?.pool));
        let notes = fleet.pools.iter().filter(|(name, _)| pools.contains(name)).filter_map(
            |(name, pool)| {
                let (object, opening) = (pool.policy.object?, pool.policy.rules.schedule.next_opening(now)?);
                let message = format!(
                    "RolloutPolicy {}: the reboots of pool {name} wait for a window; the next opens at {opening}", name_of(object)
                );
                Some(Problem::note(&message))
            },
        );
        notes.collect()
    })
}
