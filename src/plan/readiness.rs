//! Tells other controllers whether a node is tuned, and lifts the start-up taint of one that is.

use std::collections::HashSet;

use k8s_openapi::api::core::v1::NodeCondition;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;

use super::{node_config, tuning};
use crate::api::{Section, SectionState};
use crate::model::effect::Effect;
use crate::model::fleet::{Fleet, Machine, Pool};
use crate::model::known::Unknown;
use crate::model::object::{ObjectId, Seen};
use crate::model::outcome::{Memory, Outcome, Scope};
use crate::model::views::{NodeView, TUNED_CONDITION, Tuned};
use crate::model::world::World;

pub fn plan(world: &World, memory: &Memory, now: Timestamp) -> Result<Outcome, Unknown> {
    let (taint, mut outcome) = (&world.settings.startup_taint, Outcome::default());
    let (nodes, states) = (world.nodes.required()?, world.states.required()?);
    if states.is_empty()
        && nodes.iter().all(|node| !node.has_taint(taint) && node.health.tuned.is_none())
    {
        return Ok(outcome);
    }
    let (api, has_applier) = (world.machine_config_api()?, *world.has_applier.required()?);
    let has_rollout = has_applier && !*world.mco_runs.required()?;
    let fleet = Fleet::new(nodes, states, api.as_ref().filter(|_| has_rollout))
        .governed(world.policies()?, taint);
    let is_held_back = |pool: &Pool| pool.is_paused || pool.policy.is_some();
    let may_lack =
        nodes.iter().any(|node| node.has_taint(taint)) || fleet.pools.values().any(is_held_back);
    let unwritten = if has_applier && may_lack {
        Unwritten::find(world, memory, now, &mut outcome)?
    } else {
        Unwritten::default()
    };
    for machine in fleet.machines.iter().filter(|one| one.unreadable.is_none()) {
        let (node, is_tainted) = (machine.node, machine.node.has_taint(taint));
        if !is_tainted && node.health.tuned.is_none() && (machine.state.is_none() || !has_applier) {
            continue;
        }
        let is_incomplete = unwritten.waiting.contains(machine.name())
            || is_tainted && (node.label_lists().next().is_none() || unwritten.bears_on(machine));
        let found = match if has_applier || !is_tainted {
            assess(machine, &fleet)
        } else {
            Tuned::AsExpected
        } {
            Tuned::AsExpected if is_incomplete => Tuned::Applying,
            found => found,
        };
        let found =
            if machine.is_starting && found != Tuned::AsExpected { Tuned::Starting } else { found };
        if node.health.tuned != Some(found) {
            outcome.change(vec![Effect::SetCondition {
                node: Seen::of(node),
                condition: condition(found, now),
            }]);
        } else if is_tainted && found == Tuned::AsExpected {
            outcome.change(lift(node, taint));
        }
    }
    // Nothing is ever applied to a node that is not Linux.
    let others = nodes.iter().filter(|node| !node.is_linux() && node.has_taint(taint));
    others.for_each(|node| outcome.change(lift(node, taint)));
    Ok(outcome)
}

fn assess(machine: &Machine, fleet: &Fleet) -> Tuned {
    let wanted = || Section::ALL.into_iter().filter(|section| machine.revision(*section).is_some());
    let has_failed = |section| {
        machine.is(section, SectionState::Failed) || machine.is(section, SectionState::Unsupported)
    };
    let has_arguments =
        machine.pool.is_none() || fleet.is_updated(machine) && machine.hold.is_none();
    match () {
        () if wanted().any(has_failed) => Tuned::Failed,
        () if has_arguments
            && machine.claim.is_none()
            && wanted().all(|section| machine.is(section, SectionState::Applied)) =>
        {
            Tuned::AsExpected
        }
        () => Tuned::Applying,
    }
}

/// What other planners have yet to write. A new node looks tuned until they have, so they are asked.
#[derive(Default)]
struct Unwritten {
    /// The nodes whose settings are held back.
    waiting: HashSet<String>,
    nodes: HashSet<String>,
    pools: HashSet<String>,
}

impl Unwritten {
    fn find(
        world: &World,
        memory: &Memory,
        now: Timestamp,
        own: &mut Outcome,
    ) -> Result<Self, Unknown> {
        let (mut all, tuning) = (Self::default(), tuning::foresee(world, memory, now, own)?);
        for outcome in [tuning, node_config::plan(world, &Memory::default(), now)?] {
            all.waiting.extend(outcome.waiting.into_iter().map(|waiting| waiting.node));
            for change in outcome.changes {
                for effect in change.effects {
                    match (effect, &change.scope) {
                        (Effect::PutSection { node, .. }, _) => all.nodes.insert(node.name),
                        (_, Scope::Pool { name, .. }) => all.pools.insert(name.clone()),
                        _ => false,
                    };
                }
            }
        }
        Ok(all)
    }

    fn bears_on(&self, machine: &Machine) -> bool {
        self.nodes.contains(machine.name())
            || machine.pool.is_some_and(|pool| self.pools.contains(pool))
    }
}

fn lift(node: &NodeView, key: &str) -> Vec<Effect> {
    let taints = node.content.taints.iter().filter(|taint| taint.key != key).cloned().collect();
    let event = ObjectId::of(node).normal("StartupTaintLifted", "the node is labelled and tuned");
    vec![Effect::SetTaints { node: Seen::of(node), taints }, Effect::Tell(event)]
}

pub fn condition(found: Tuned, now: Timestamp) -> NodeCondition {
    let message = match found {
        Tuned::Starting => "the node is new, and not yet labelled and tuned",
        Tuned::Applying => "a change is not yet in effect",
        Tuned::Failed => "a change has failed; the NodeState says why",
        Tuned::AsExpected => "all that is wanted of the host is in effect",
    };
    NodeCondition {
        type_: TUNED_CONDITION.into(),
        status: if found == Tuned::AsExpected { "True" } else { "False" }.into(),
        reason: Some(<&str>::from(found).into()),
        message: Some(message.into()),
        last_transition_time: Some(Time(now)),
        last_heartbeat_time: None,
    }
}
