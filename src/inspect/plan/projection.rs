//! Runs the operator's planners on a copy of the cluster, with hosts that answer at once.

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
use crate::model::object::find;
use crate::model::outcome::{Memory, Outcome};
use crate::model::world::World;
use crate::plan::{PLANNERS, Planner};

/// Each wave takes several passes over the whole fleet, so the later ones are run as one.
pub const EXACT_WAVES: usize = 100;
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
}

impl Projection {
    pub fn run(mut world: World, appliers: Appliers, now: Timestamp) -> Self {
        let settings = Arc::make_mut(&mut world.settings);
        (settings.settle_time, settings.prune_delay) = (Duration::ZERO, Duration::ZERO);
        mco::finish_work(&mut world);
        policies::skip_waits(&mut world);
        let most_rounds = 3 * stored(&world.nodes).len() + 2;
        let reconcilers = PLANNERS.map(|planner| {
            let (memory, outcome) = Default::default();
            Reconciler { planner, memory, read: None, outcome }
        });
        let mut run = Run { replica: Mutex::new(Replica::new(world)), reconcilers, appliers, now };
        run.appliers.bring_back(run.replica.get_mut());
        // A host that has its permit does not wait for the files.
        let mut waves = vec![run.appliers.reboot(run.replica.get_mut())];
        waves.retain(|wave| !wave.is_empty());
        let (mut drains, mut rounds) = (Vec::new(), 0);
        let is_endless = loop {
            if !run.until_quiet() || rounds > most_rounds {
                break true;
            }
            let restarted = run.appliers.restart_kubelets(run.replica.get_mut());
            let wave = run.appliers.reboot(run.replica.get_mut());
            if wave.is_empty() && restarted.is_empty() {
                break false;
            }
            rounds += 1;
            if waves.len() + 1 >= EXACT_WAVES || rounds > 2 * EXACT_WAVES {
                lift_budgets(run.replica.get_mut(), &[&wave[..], &restarted].concat());
            }
            drains.extend(restarted);
            waves.extend(Some(wave).filter(|wave| !wave.is_empty()));
        };
        let outcomes = run.reconcilers.into_iter().map(|one| one.outcome).collect();
        Self { world: run.replica.into_inner().world, waves, drains, outcomes, is_endless }
    }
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
            if self.replica.get_mut().version() == version {
                return true;
            }
        }
    }
}

impl Reconciler {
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

/// Lets all that is left of these nodes' pools go at once.
fn lift_budgets(replica: &mut Replica, nodes: &[String]) {
    let world = replica.world.clone();
    let Ok(Some(api)) = world.machine_config_api() else { return };
    for node in nodes.iter().filter_map(|name| find(stored(&world.nodes), name)) {
        let pool = api.pools.of_node(|key| node.label(key)).pool();
        let Some(mut pool) = pool.and_then(|name| find(api.pool_objects, name)).cloned() else {
            continue;
        };
        if let Ok(pool) = &mut pool.0 {
            pool.spec.max_unavailable = Some(IntOrString::String("100%".into()));
        }
        replica.put(|world| &mut world.pools, pool);
    }
}

/// The nodes that still wait for a drain when all else is done, by name.
pub fn held(outcomes: &[Outcome]) -> Vec<Held> {
    let waiting = outcomes.iter().flat_map(|outcome| &outcome.waiting);
    let mut held = Vec::from_iter(
        waiting.filter(|one| matches!(one.section, Section::Boot | Section::Kubelet)).map(|one| {
            Held {
                node: one.node.clone(),
                reason: one.wait.reason,
                message: one.wait.message.clone(),
                needs_reboot: one.section == Section::Boot,
            }
        }),
    );
    held.sort_by(|a, b| a.node.cmp(&b.node));
    held.dedup_by(|a, b| a.node == b.node);
    held
}
