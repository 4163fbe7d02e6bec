//! Keeps each node's record of the labels of ours that decide its pool.

use std::collections::{BTreeMap, BTreeSet};

use crate::api::{Assignment, NodeState, NodeStateSpec, PoolLabel, PoolName};
use crate::message::some_of;
use crate::model::effect::Effect;
use crate::model::fleet::{Fleet, Machine};
use crate::model::known::Unknown;
use crate::model::membership::{LEAVE_ANNOTATION, may_leave};
use crate::model::object::{Seen, name_of, owned_by};
use crate::model::pools::Pools;
use crate::model::views::NodeView;
use crate::model::wait::{Wait, WaitReason};
use crate::model::world::World;
use crate::nfd::{FEATURE_PREFIX, with_default_prefix};
use crate::plan::arguments::RolledOutBy;
use crate::plan::host_configs::{Selectors, selector_of};
use crate::plan::scene::Scene;
use crate::plan::tuning::select::{self, Rule};
use crate::rules::may_give;

const NO_RULE: &str = "the agent or another NodeFeature";

/// The labels that pools and profiles select on.
#[derive(Default)]
pub struct PoolLabels<'a> {
    keys: BTreeMap<&'a str, LabelUse>,
    host_configs: Option<&'a Selectors>,
    /// One that a pool selects on, and that we give.
    awaited: Option<&'a str>,
}

struct LabelUse {
    /// The rule that gives it, in words.
    by: String,
    is_of_pool: bool,
    /// Whether a NodeTuning's `match` rests on it.
    is_of_profile: bool,
    is_of_host_config: bool,
}

impl<'a> PoolLabels<'a> {
    pub fn new(scene: &'a Scene) -> Result<Self, Unknown> {
        match scene.api {
            Some(api) if scene.has_applier && scene.by == RolledOutBy::Applier => {
                let host_configs = &scene.library.shelf.host_configs.selectors;
                Self::of(scene.world, &api.pools, &scene.rules, host_configs)
            }
            _ => Ok(Self::default()),
        }
    }

    fn of(
        world: &World,
        pools: &'a Pools,
        rules: &'a [Rule],
        host_configs: &'a Selectors,
    ) -> Result<Self, Unknown> {
        // A `match` that stops fitting lets a later rule choose, which may give the node other settings.
        let ahead = &rules[..rules.iter().rposition(|rule| !rule.pools.is_empty()).unwrap_or(0)];
        let of_profiles = BTreeSet::from_iter(ahead.iter().flat_map(Rule::node_label_keys));
        let (of_pools, of_configs) =
            (pools.node_label_keys(), BTreeSet::from_iter(host_configs.label_keys()));
        let mut labels = Self { host_configs: Some(host_configs), ..Self::default() };
        for key in &(&(&of_pools | &of_profiles) | &of_configs) {
            let by = giver(key, world)?;
            if of_pools.contains(key) && (key.contains(FEATURE_PREFIX) || by != NO_RULE) {
                labels.awaited.get_or_insert(key);
            }
            let [is_of_pool, is_of_profile, is_of_host_config] =
                [&of_pools, &of_profiles, &of_configs].map(|keys| keys.contains(key));
            labels.keys.insert(key, LabelUse { by, is_of_pool, is_of_profile, is_of_host_config });
        }
        Ok(labels)
    }

    /// A node that has registered anew has no record. Until it is labelled, its pool is only a guess.
    pub fn wait_for(&self, machine: &Machine) -> Option<Wait> {
        let key = self.awaited?;
        if machine.given().is_some()
            || machine.node.label_lists().next().is_some()
            || machine.node.label(key).is_some()
        {
            return None;
        }
        let message = format!(
            "it has no labels of ours yet, and a pool selects on {key}; check that the agent runs there"
        );
        Some(Wait::held(WaitReason::WaitingForLabels, message))
    }

    /// Notes the labels that the node has now, unless the record is all that keeps it in its pool.
    pub fn record(&self, spec: &mut NodeStateSpec, machine: &Machine, scene: &Scene) {
        let Some(assignment) =
            spec.assignment.as_mut().filter(|assignment| assignment.pool.0 == machine.pool_name())
        else {
            return;
        };
        if machine.lost_label.is_none() {
            assignment.labels = self.of_node(machine.node, &assignment.labels);
        } else if scene.api.is_some_and(|api| {
            api.pools.of_node(|key| machine.node.label(key)).pool() == machine.pool
        }) {
            // No rule may rest on the lost label any more.
            assignment.labels.retain(|key, label| {
                !label.is_matched
                    || self
                        .keys
                        .get(&**key)
                        .is_some_and(|used| used.is_of_profile || used.is_of_host_config)
            });
        }
    }

    fn of_node(
        &self,
        node: &NodeView,
        recorded: &BTreeMap<String, PoolLabel>,
    ) -> BTreeMap<String, PoolLabel> {
        let mut labels = BTreeMap::new();
        for (key, used) in &self.keys {
            let Some(value) = node.label(key).filter(|_| is_ours(node, key)) else { continue };
            let is_matched = used.is_of_profile
                || used.is_of_host_config
                    && self.host_configs.is_some_and(|all| all.rest_on(node, key));
            if is_matched || used.is_of_pool {
                let by = recorded.get(*key).map_or(&used.by, |label| &label.by).clone();
                labels.insert(key.to_string(), PoolLabel { value: value.into(), by, is_matched });
            }
        }
        labels
    }
}

/// The permission to leave is for one move, so that it does not let the next accident through.
pub fn end_leave(next: &NodeStateSpec, machine: &Machine) -> Option<Effect> {
    let stored = machine.assignment().filter(|stored| may_leave(machine.node, stored))?;
    let has_left = next
        .assignment
        .as_ref()
        .is_none_or(|next| next.pool != stored.pool || next.labels.len() < stored.labels.len());
    has_left.then(|| Effect::Annotate {
        node: Seen::of(machine.node),
        annotations: vec![(LEAVE_ANNOTATION, None)],
    })
}

/// The NodeStates of `world`, with the labels on record that a running operator would have noted by now.
pub fn with_recorded_labels(world: &World) -> Result<Vec<NodeState>, Unknown> {
    let Some(api) = world.machine_config_api()? else { return Ok(Vec::new()) };
    let rules = select::rules(&select::in_force(world.tunings.required()?), &api.pools);
    let configs = world.host_configs()?.iter().flat_map(|config| &config.0);
    let selectors = Selectors::new(configs.map(|config| selector_of(&config.spec).ok()).collect());
    let (labels, fleet) =
        (PoolLabels::of(world, &api.pools, &rules, &selectors)?, Fleet::of(world, Some(&api))?);
    let mut states = Vec::new();
    for machine in
        fleet.machines.iter().filter(|machine| machine.state.is_none() && machine.pool.is_some())
    {
        let labels = labels.of_node(machine.node, &BTreeMap::new());
        if !labels.is_empty() {
            let assignment = Some(Assignment {
                pool: PoolName(machine.pool_name().into()),
                labels,
                ..Assignment::default()
            });
            let spec = NodeStateSpec { assignment, ..NodeStateSpec::default() };
            states.push(NodeState { metadata: owned_by(machine.node, None), spec, status: None });
        }
    }
    Ok(states)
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
        world.rules.optional()?.into_iter().flatten().filter_map(|object| object.0.as_ref().ok());
    let rules = objects.flat_map(|object| object.spec.rules.iter().map(move |rule| (object, rule)));
    let giving = rules.filter(|(_, rule)| {
        may_give(rule, key, with_default_prefix) || may_give(rule, key, str::to_owned)
    });
    let named = some_of(giving.map(|(object, rule)| {
        format!("rule {:?} of NodeFeatureRule {}", rule.name, name_of(object))
    }));
    Ok(if named.is_empty() { NO_RULE.into() } else { named })
}
