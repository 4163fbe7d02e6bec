//! The pools, and the nodes in each.

mod machine;

pub use machine::Machine;

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use super::claim::Phase;
use super::known::Unknown;
use super::machine_configs::MachineConfigApi;
use super::object::{find, name_of};
use super::policy::{self, Policies, Policy, Rules};
use super::render;
use super::views::{Guarded, NodeView};
use super::world::World;
use crate::api::{
    DrainMode, MachineConfigPool, NodeState, PoolRollout, PoolRolloutSpec, RebootRound, Section,
};

/// The name of the pool that the nodes without a MachineConfigPool form.
pub const NO_POOL: &str = "no-pool.nodesmith.io";

/// Every pool, and every node that an applier can run on.
pub struct Fleet<'a> {
    /// [`NO_POOL`] is always among them.
    pub pools: BTreeMap<&'a str, Pool<'a>>,
    /// Sorted by name.
    pub machines: Vec<Machine<'a>>,
}

/// A set of nodes that share their revisions and their budget.
pub struct Pool<'a> {
    pub name: &'a str,
    /// `None` for [`NO_POOL`].
    pub object: Option<&'a MachineConfigPool>,
    /// Why the pool's own spec cannot be used. Nothing of it changes then.
    pub fault: Option<render::Error>,
    pub max_unavailable: usize,
    pub policy: Policy<'a>,
    pub stored: Option<&'a Guarded<PoolRollout>>,
    /// The places of its nodes in the fleet.
    pub members: Vec<usize>,
}

impl<'a> Fleet<'a> {
    /// The fleet with its policies and rollouts.
    pub fn of(world: &'a World, api: Option<&'a MachineConfigApi>) -> Result<Self, Unknown> {
        Self::with_states(world, world.states.required()?, api)
    }

    /// As [`Self::of`], with these in place of the stored NodeStates.
    pub fn with_states(
        world: &'a World,
        states: &'a [Arc<Guarded<NodeState>>],
        api: Option<&'a MachineConfigApi>,
    ) -> Result<Self, Unknown> {
        let mut fleet = Self::new(world.nodes.required()?, states, api);
        let (policies, rollouts) = (world.policies()?, world.rollouts.required()?);
        for pool in fleet.pools.values_mut() {
            pool.stored = find(rollouts, pool.name);
            if pool.object.is_some() {
                pool.policy = Policy::of(pool.name, policies);
                if let Some(rules) = policy::former_rules(pool.rollout(), policies) {
                    pool.policy.rules = rules;
                }
            }
            // The Machine Config Operator has its own way with nodes, so only windows count beside it.
            if *world.mco_runs.required()? {
                let schedule =
                    Policy::of(pool.name, if pool.object.is_some() { policies } else { &[] })
                        .rules
                        .schedule;
                pool.policy.rules = Rules { schedule, ..Rules::default() };
            }
        }
        let is_only_node = world.nodes.required()?.len() == 1;
        for machine in &mut fleet.machines {
            let rules = &fleet.pools[machine.pool_name()].policy.rules;
            machine.may_be_cordoned = !is_only_node || rules.drain_mode == DrainMode::Always;
            machine.is_drained = machine.may_be_cordoned && rules.drain_mode != DrainMode::Never;
            machine.claim.iter_mut().for_each(|claim| claim.reboot_timeout = rules.reboot_timeout);
            machine.is_starting = machine.node.is_starting(&world.settings.startup_taint);
        }
        Ok(fleet)
    }

    /// The nodes and their pools alone.
    pub fn new(
        nodes: &'a [Arc<NodeView>],
        states: &'a [Arc<Guarded<NodeState>>],
        api: Option<&'a MachineConfigApi>,
    ) -> Self {
        // Both lists are sorted by name, so one walk pairs them.
        debug_assert!(nodes.is_sorted_by_key(|node| node.name()));
        let mut states = states.iter().map(|state| &**state).peekable();
        let mut members = BTreeMap::<_, Vec<_>>::new();
        let mut machines = Vec::with_capacity(nodes.len());
        for node in nodes.iter().filter(|node| node.is_linux()) {
            while states.next_if(|state| name_of(*state) < node.name()).is_some() {}
            let mut machine =
                Machine::with_state(node, states.next_if(|state| name_of(*state) == node.name()));
            if let Some(api) = api {
                machine.find_pool(api);
            }
            members.entry(machine.pool_name()).or_default().push(machines.len());
            machines.push(machine);
        }

        let no_policies: &Policies = &[];
        let mut pool = |name, object: Option<&'a MachineConfigPool>| {
            let members = members.remove(name).unwrap_or_default();
            let written = object.and_then(|pool| pool.spec.max_unavailable.as_ref());
            let limit = render::max_unavailable(written, members.len());
            let disabled =
                api.and_then(|api| api.pools.invalid.get(name)).cloned().map(render::Error::Pool);
            let (fault, max_unavailable) = (disabled.or(limit.clone().err()), limit.unwrap_or(0));
            let policy = Policy::of(name, no_policies);
            (name, Pool { name, object, fault, max_unavailable, policy, stored: None, members })
        };
        let objects = api
            .into_iter()
            .flat_map(|api| api.pool_objects)
            .filter_map(|pool| pool.0.as_ref().ok());
        let mut pools =
            BTreeMap::from_iter(objects.map(|object| pool(name_of(object), Some(object))));
        pools.extend([pool(NO_POOL, None)]);
        Self { pools, machines }
    }

    pub fn machine(&self, name: &str) -> Option<&Machine<'a>> {
        Some(&self.machines[self.position(name)?])
    }

    /// The node's place in `machines`.
    pub fn position(&self, name: &str) -> Option<usize> {
        self.machines.binary_search_by_key(&name, Machine::name).ok()
    }

    pub fn members<'f>(&'f self, pool: &'f Pool) -> impl Iterator<Item = &'f Machine<'a>> + Clone {
        pool.members.iter().map(|at| &self.machines[*at])
    }

    pub fn pool_of(&self, machine: &Machine) -> &Pool<'a> {
        &self.pools[machine.pool_name()]
    }

    pub fn rules(&self, machine: &Machine) -> &Rules {
        &self.pool_of(machine).policy.rules
    }

    /// The node's pool, or the one that it is leaving, if that is paused.
    pub fn paused_pool(&self, machine: &Machine<'a>) -> Option<&'a str> {
        let mut both = [machine.pool_name()].into_iter().chain(machine.former_pool());
        both.find(|name| self.pools.get(name).is_some_and(Pool::is_paused))
    }

    /// The round in which the node has yet to reboot.
    pub fn due_round(&self, machine: &Machine) -> Option<&'a RebootRound> {
        let (round, boot) = self.pool_of(machine).rollout().round_of(machine.name())?;
        (!machine.has_ended(boot)).then_some(round)
    }

    /// Whether a turn has left the node broken on the revision that its pool runs well.
    pub fn has_failed_on_stable(&self, machine: &Machine) -> bool {
        let baseline = machine.state.and_then(|state| state.spec.baseline.as_ref());
        let rollout = self.pool_of(machine).rollout();
        let is_for_revision = baseline.is_some_and(|baseline| baseline.revision.is_some());
        machine.claim.as_ref().is_some_and(|claim| {
            claim.phase == Phase::Failed && (is_for_revision || claim.section == Section::Reboot)
        }) && (machine.was_broken()
            || machine.given().is_some_and(|given| rollout.is_stable(&given.revision.id)))
    }

    /// Whether the node has been given its pool's target, has applied all of it, and is back at work.
    pub fn has_target(&self, machine: &Machine) -> bool {
        let pool = self.pool_of(machine);
        machine.given().is_some_and(|given| {
            given.pool.0 == pool.name && given.revision.id == pool.rollout().target.id
        }) && machine.offer().is_none()
            && machine.claim.is_none()
            && machine.has_applied_all()
    }
}

impl<'a> Pool<'a> {
    /// What is stored of its revisions.
    pub fn rollout(&self) -> &'a PoolRolloutSpec {
        static UNTOUCHED: LazyLock<PoolRolloutSpec> = LazyLock::new(PoolRolloutSpec::untouched);
        match self.stored {
            Some(Guarded(Ok(rollout))) => &rollout.spec,
            _ => &UNTOUCHED,
        }
    }

    /// The name of its RolloutPolicy.
    pub fn policy_name(&self) -> Option<String> {
        self.policy.object.map(|policy| name_of(policy).into())
    }

    pub fn is_paused(&self) -> bool {
        self.rollout().paused || self.object.is_some_and(|pool| pool.spec.paused == Some(true))
    }
}
