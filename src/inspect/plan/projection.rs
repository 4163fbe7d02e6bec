//! Runs the operator's planners on a copy of the cluster, with hosts that answer at once.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use k8s_openapi::jiff::Timestamp;
use parking_lot::Mutex;

use super::appliers::Appliers;
use super::{Held, mco, policies};
use crate::api::Section;
use crate::execute::replica::{Replica, stored};
use crate::execute::{self, Pass};
use crate::model::domains::Domains;
use crate::model::fleet::Pool;
use crate::model::object::find;
use crate::model::outcome::{Memory, Outcome};
use crate::model::views::Guarded;
use crate::model::world::World;
use crate::plan::{CONVERTERS, PLANNERS, Planner};

/// A plan lists this many waves.
pub const LISTED_WAVES: usize = 100;
/// Each wave takes several passes over the whole fleet. Once the waves so far have looked at this many
/// nodes, the rest of a pool is run as one, and then cut to its budget.
const EXACT_WORK: usize = 5000;
/// Between two waves. Far fewer do, unless planners undo each other's work.
const MAX_PASSES: usize = 500;

/// Where the cluster comes to rest.
pub struct Projection {
    pub world: World,
    /// The nodes that have rebooted together.
    pub waves: Vec<Vec<String>>,
    /// The nodes that have been drained for a restart of their kubelet.
    pub drains: Vec<String>,
    /// Of each planner's last pass.
    pub outcomes: Vec<Outcome>,
    pub is_endless: bool,
}

struct Reconciler {
    planner: Planner,
    memory: Memory,
    /// The snapshot of its last pass.
    read: Option<World>,
    outcome: Outcome,
}

struct Run {
    replica: Mutex<Replica>,
    reconcilers: [Reconciler; PLANNERS.len()],
    appliers: Appliers,
    now: Timestamp,
    waits_left: usize,
}

impl Projection {
    pub fn run(mut world: World, appliers: Appliers, now: Timestamp) -> Self {
        let settings = Arc::make_mut(&mut world.settings);
        (settings.settle_time, settings.prune_delay) = (Duration::ZERO, Duration::ZERO);
        mco::finish_work(&mut world);
        policies::skip_waits(&mut world);
        let most_rounds = 3 * stored(&world.nodes).len() + 2;
        let start = world.clone();
        let (exact_waves, budgets) =
            ((EXACT_WORK / stored(&world.nodes).len().max(1)).min(LISTED_WAVES), budgets(&world));
        let reconcilers = PLANNERS.map(Reconciler::new);
        let mut run = Run {
            replica: Mutex::new(Replica::new(world)),
            reconcilers,
            appliers,
            now,
            waits_left: 30,
        };
        run.appliers.bring_back(run.replica.get_mut());
        // A host that has its permit does not wait for the files.
        let mut waves = vec![run.appliers.reboot(run.replica.get_mut(), run.now)];
        waves.retain(|wave| !wave.is_empty());
        let (mut drains, mut rounds) = (Vec::new(), 0);
        let is_endless = loop {
            if !run.until_quiet() || rounds > most_rounds {
                break true;
            }
            let restarted = run.appliers.restart_kubelets(run.replica.get_mut());
            let wave = run.appliers.reboot(run.replica.get_mut(), run.now);
            if wave.is_empty() && restarted.is_empty() {
                break false;
            }
            rounds += 1;
            if rounds >= exact_waves {
                lift_budgets(run.replica.get_mut(), &[&wave[..], &restarted].concat());
            }
            drains.extend(restarted);
            if rounds > exact_waves.max(1) {
                waves.extend(cut_to_budgets(
                    wave,
                    &budgets,
                    &World {
                        policies: start.policies.clone(),
                        ..run.replica.get_mut().world.clone()
                    },
                ));
            } else if !wave.is_empty() {
                waves.push(wave);
            }
        };
        drains.extend(run.appliers.drained);
        let outcomes = run.reconcilers.into_iter().map(|one| one.outcome).collect();
        Self { world: run.replica.into_inner().world, waves, drains, outcomes, is_endless }
    }
}

/// Gives `changed` the revisions that an operator would make of `current`, if that has none yet.
pub fn with_revisions_of(current: &World, changed: World, now: Timestamp) -> World {
    let replica = Mutex::new(Replica::new(current.clone()));
    let mut converters = CONVERTERS.map(Reconciler::new);
    for _ in 0..MAX_PASSES {
        if !converters.iter_mut().any(|converter| converter.pass_if_due(&replica, now)) {
            break;
        }
    }
    let World { states, rollouts, revisions, sources, file_sets, pins, .. } =
        replica.into_inner().world;
    World { states, rollouts, revisions, sources, file_sets, pins, ..changed }
}

/// The cluster once every pause has ended. `None` if it has none.
pub fn resumed(world: &World) -> Option<World> {
    let mut replica = Replica::new(world.clone());
    let version = replica.version();
    for pool in stored(&world.pools)
        .iter()
        .flat_map(|pool| &pool.0)
        .filter(|pool| pool.spec.paused == Some(true))
    {
        let mut pool = pool.clone();
        pool.spec.paused = None;
        replica.put(|world| &mut world.pools, Guarded(Ok(pool)));
    }
    for rollout in
        stored(&world.rollouts).iter().flat_map(|one| &one.0).filter(|one| one.spec.paused)
    {
        let mut rollout = rollout.clone();
        rollout.spec.paused = false;
        replica.put(|world| &mut world.rollouts, Guarded(Ok(rollout)));
    }
    (replica.version() != version).then_some(replica.world)
}

impl Run {
    /// Says whether it has become quiet. A planner comes to rest before the next one runs, as the
    /// settle time ensures in a cluster.
    fn until_quiet(&mut self) -> bool {
        let mut passes = 0;
        loop {
            let version = self.replica.get_mut().version();
            for reconciler in &mut self.reconcilers {
                while reconciler.pass_if_due(&self.replica, self.now) {
                    passes += 1;
                    if passes > MAX_PASSES {
                        return false;
                    }
                }
            }
            self.appliers.answer(self.replica.get_mut());
            if self.replica.get_mut().version() == version && !self.wait_for_silent_hosts() {
                return true;
            }
        }
    }

    /// Lets the time pass that a planner gives a host to answer. Says whether one was waiting.
    fn wait_for_silent_hosts(&mut self) -> bool {
        let limit = self.now + self.replica.get_mut().world.settings.answer_time;
        let is_soon = |time: &Timestamp| self.now < *time && *time <= limit;
        let waiting = self
            .reconcilers
            .iter_mut()
            .filter(|reconciler| reconciler.outcome.wake_at.as_ref().is_some_and(is_soon));
        // A drain or a node that is watched wakes its planner again and again.
        let has_waited =
            self.waits_left > 0 && waiting.map(|reconciler| reconciler.read = None).count() > 0;
        if has_waited {
            (self.now, self.waits_left) = (limit, self.waits_left - 1);
        }
        has_waited
    }
}

impl Reconciler {
    fn new(planner: Planner) -> Self {
        Self { planner, memory: Memory::default(), read: None, outcome: Outcome::default() }
    }
    /// Says whether it has run.
    fn pass_if_due(&mut self, replica: &Mutex<Replica>, now: Timestamp) -> bool {
        let world = replica.lock().world.clone();
        if self.read.as_ref().is_some_and(|read| !read.is_outdated_by(&world)) {
            return false;
        }
        let pass = execute::pass(replica, self.planner, &world, &mut self.memory, now);
        if let Ok(Pass { outcome: Some(outcome), .. }) = futures::executor::block_on(pass) {
            self.outcome = outcome;
        }
        self.read = Some(world);
        true
    }
}

/// By pool, how many of its nodes reboot together.
fn budgets(world: &World) -> BTreeMap<String, usize> {
    policies::with_fleet(world, |fleet| {
        let room = |pool: &Pool| {
            let out = fleet
                .members(pool)
                .filter(|machine| machine.is_unavailable() && machine.claim.is_none());
            pool.max_unavailable.saturating_sub(out.count()).max(1)
        };
        fleet.pools.values().map(|pool| (pool.name.to_owned(), room(pool))).collect()
    })
}

/// Lets all that is left of these nodes' pools go at once.
fn lift_budgets(replica: &mut Replica, nodes: &[String]) {
    let (world, all) = (replica.world.clone(), Some(IntOrString::String("100%".into())));
    let names = policies::with_fleet(&world, |fleet| {
        BTreeSet::from_iter(
            nodes.iter().filter_map(|node| Some(fleet.machine(node)?.pool?.to_owned())),
        )
    });
    for policy in stored(&world.policies)
        .iter()
        .flat_map(|policy| &policy.0)
        .filter(|policy| !policy.spec.topology.is_empty())
    {
        let mut policy = policy.clone();
        policy.spec.topology.clear();
        replica.put(|world| &mut world.policies, Guarded(Ok(policy)));
    }
    for name in names {
        if let Some(Guarded(Ok(pool))) = find(stored(&world.pools), &name)
            && pool.spec.max_unavailable != all
        {
            let mut pool = pool.clone();
            pool.spec.max_unavailable = all.clone();
            replica.put(|world| &mut world.pools, Guarded(Ok(pool)));
        }
    }
}

/// The waves that these nodes take with their pools' real budgets and topologies. Those past the listed ones are one.
fn cut_to_budgets(
    nodes: Vec<String>,
    budgets: &BTreeMap<String, usize>,
    world: &World,
) -> Vec<Vec<String>> {
    policies::with_fleet(world, |fleet| {
        let mut machines = Vec::from_iter(nodes.iter().filter_map(|node| fleet.machine(node)));
        machines.sort_by_key(|machine| machine.node.label(fleet.rules(machine).first_domain()));
        let mut waves = Vec::new();
        while !machines.is_empty() {
            let mut domains =
                Domains::new(fleet.pools.values().flat_map(|pool| &pool.policy.rules.topology));
            let (mut room, is_last) = (budgets.clone(), waves.len() == LISTED_WAVES);
            let wave = machines.extract_if(.., |machine| {
                let left = room.get_mut(machine.pool_name()).filter(|left| **left > 0);
                let left = left.filter(|_| {
                    domains.check(machine.node, &fleet.rules(machine).topology).is_ok()
                });
                left.map(|left| *left -= 1).inspect(|()| domains.add(machine.node)).is_some()
                    || is_last
            });
            let wave = Vec::from_iter(wave.map(|machine| machine.name().into()));
            waves.push(wave);
        }
        waves
    })
}

/// The nodes that still wait for a drain when all else is done, by name.
pub fn held(outcomes: &[Outcome]) -> Vec<Held> {
    let waiting = outcomes.iter().flat_map(|outcome| &outcome.waiting);
    let mut held = Vec::from_iter(
        waiting
            .filter(|one| matches!(one.section, Section::Boot | Section::Kubelet | Section::Reboot))
            .map(|one| Held {
                node: one.node.clone(),
                reason: one.wait.reason.name(),
                message: one.wait.message.clone(),
                needs_reboot: one.section == Section::Boot,
            }),
    );
    held.sort_by(|a, b| a.node.cmp(&b.node));
    held.dedup_by(|a, b| a.node == b.node);
    held
}
