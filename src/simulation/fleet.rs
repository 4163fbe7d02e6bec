//! Everything that runs by itself, one step at a time, in an order that the seed picks.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::api::ObjectMeta;

use super::api::Api;
use super::day_two;
use super::events::Wishes;
use super::invariants::{Invariants, Violation};
use super::node::{Activity, Node, STARTUP_TAINT};
use super::operator::Operator;
use super::scenario::{Event, Pool, Scenario};
use crate::inspect::Snapshot;
use crate::model::known::{Input, Known};
use crate::model::views::{CpusByNode, Workload};
use crate::model::world::{Settings, World};

const STEP: SignedDuration = SignedDuration::from_millis(250);

pub struct Fleet {
    pub api: Rc<Api>,
    pub operator: Operator,
    pub nodes: Vec<Node>,
    pub wishes: Wishes,
    pub invariants: Invariants,
    /// Set once the faults have stopped. Time then passes only while nothing else can happen.
    pub is_calm: bool,
    /// Keeps the rollout's planner from running.
    pub holds_rollout: bool,
    pub steps: usize,
    pub rng: Rng,
    /// What the watches have been told, and its version.
    told: (Rc<World>, u64),
}

#[derive(Clone, Copy)]
pub enum Step {
    Deliver(usize),
    Reconcile(usize),
    OnNode(usize, Activity),
    EndJob,
}

impl Fleet {
    pub fn new(scenario: &Scenario, is_logged: bool) -> Self {
        let limit = Duration::from_secs(1200);
        let settle_time = Duration::from_secs(10);
        let has_kured = scenario.events.iter().any(|event| matches!(event, Event::Kured(_)));
        let world = World {
            settings: Arc::new(Settings {
                settle_time,
                prune_delay: Duration::from_secs(15),
                answer_time: Duration::from_secs(30),
                // Volumes always go in the end here, so that the wait can be checked.
                volume_timeout: Duration::MAX,
                drain_timeout: limit,
                reboot_timeout: limit,
                startup_taint: STARTUP_TAINT.into(),
                kured: has_kured.then(Default::default),
                ..Settings::default()
            }),
            rules: Input::new(Known::Absent),
            cpu_facts: Input::present(CpusByNode::new(Vec::new(), "")),
            openshift: Input::new(Known::Absent),

            pods: Input::present(Vec::new()),
            jobs: Input::present(Vec::new()),
            cron_jobs: day_two::cron_jobs(),
            answers: day_two::answers(false),
            ..Snapshot::blank().objects
        };
        let api = Rc::new(Api::new(world.clone(), is_logged));
        api.store().now += SignedDuration::from_hours(24 * 7);
        // A cluster's only node is not drained. This one is in no pool, and keeps the others from being that.
        let other = serde_json::json!({"metadata": {"name": "windows", "labels": {"kubernetes.io/os": "windows"}}});
        api.store().replica.put(|world| &mut world.nodes, crate::testing::decode(other));
        let mut fleet = Self {
            operator: Operator::new(api.clone()),
            api,
            nodes: Vec::new(),
            wishes: Wishes::new(scenario),
            invariants: Invariants::default(),
            is_calm: false,
            holds_rollout: false,
            steps: 0,
            rng: Rng::with_seed(scenario.seed),
            told: (Rc::new(world), 0),
        };
        Pool::ALL.into_iter().for_each(|pool| fleet.make(Event::CreatePool(pool)));
        if let Some(policy) = fleet.wishes.policy {
            fleet.set_policy(policy);
        }
        let roles = [vec![true; scenario.control_planes], vec![false; scenario.workers]].concat();
        roles.into_iter().for_each(|is_control_plane| {
            fleet.make(Event::Join { is_control_plane, is_tainted: false })
        });
        fleet.tell_watches();
        fleet.operator = Operator::new(fleet.api.clone());
        fleet
    }

    pub fn take_log(&self) -> Vec<String> {
        self.api.store().log.take().unwrap_or_default()
    }

    pub fn happen(&mut self, event: Event) -> Result<(), Violation> {
        if let Event::Work { steps, seed } = event {
            // So the order survives the loss of earlier events, which lets a trace shrink.
            self.rng.seed(seed.into());
            return self.work(steps).map(drop);
        }
        self.api.store().note(|| format!("=== {event:?}"));
        self.make(event);
        self.finish(None)
    }

    /// Says whether all has come to rest.
    pub fn work(&mut self, steps: usize) -> Result<bool, Violation> {
        for _ in 0..steps {
            let mut possible = self.possible_steps();
            while possible.is_empty() {
                let Some(time) = self.next_timer() else { return Ok(true) };
                self.api.store().now = time;
                possible = self.possible_steps();
            }
            let step = self.rng.choice(possible).unwrap();
            match step {
                Step::Deliver(watch) => {
                    let count = if self.rng.u8(..4) == 0 { 1 } else { usize::MAX };
                    self.operator.deliver(watch, count)
                }
                Step::Reconcile(reconciler) => self.operator.advance(reconciler, self.steps),
                Step::EndJob => day_two::end_a_job(&mut self.api.store()),
                Step::OnNode(node, activity) => {
                    self.nodes[node].act(activity, &self.api, &mut self.rng)
                }
            }
            self.finish(Some(step))?;
            self.remove_the_dead()?;
        }
        Ok(false)
    }

    fn possible_steps(&self) -> Vec<Step> {
        let (store, mut steps) = (self.api.store(), Vec::new());
        for (at, watch) in self.operator.watches.iter().enumerate() {
            if watch.is_behind() && !watch.lags {
                // A watch is far quicker than a pass.
                steps.extend([Step::Deliver(at); 3]);
            }
        }
        for (at, reconciler) in self.operator.reconcilers.iter().enumerate() {
            let is_rollout = reconciler.planner.name == "rollout";
            if reconciler.has_work(store.now) && !(is_rollout && self.holds_rollout) {
                steps.extend(std::iter::repeat_n(
                    Step::Reconcile(at),
                    if is_rollout { 6 } else { 1 },
                ));
            }
        }
        steps.extend(day_two::running_job(&store).map(|_| Step::EndJob));
        for (at, node) in self.nodes.iter().enumerate() {
            node.possible(&store, |activity| steps.extend([Step::OnNode(at, activity); 2]));
        }
        steps
    }

    fn next_timer(&self) -> Option<Timestamp> {
        let now = self.api.store().now;
        let reconcilers = self
            .operator
            .reconcilers
            .iter()
            .filter(|one| !self.holds_rollout || one.planner.name != "rollout");
        let timers = reconcilers
            .filter_map(|one| one.wake_at)
            .chain(self.nodes.iter().flat_map(Node::timers));
        timers.filter(|time| *time > now).min()
    }

    /// What follows every step and every event.
    fn finish(&mut self, step: Option<Step>) -> Result<(), Violation> {
        self.steps += 1;
        if !self.is_calm {
            self.api.store().now += STEP;
        }
        self.schedule_pods();
        let before = self.tell_watches();
        let mut invariants = std::mem::take(&mut self.invariants);
        let result = invariants.check(self, step, &before);
        self.invariants = invariants;
        result
    }

    /// A node that can take a pod always has one.
    fn schedule_pods(&self) {
        let store = &mut *self.api.store();
        for Node { name, .. } in &self.nodes {
            let is_open = store.node(name).is_some_and(|node| {
                node.health.is_ready && !node.health.is_cordoned && !node.has_taint(STARTUP_TAINT)
            });
            if is_open && store.pods.iter().all(|pod| pod.node != *name) {
                let metadata = ObjectMeta {
                    name: Some("pod".into()),
                    uid: Some(format!("{name}-{}", self.steps)),
                    creation_timestamp: Some(Time(store.now)),
                    ..ObjectMeta::default()
                };
                store.pods.push(Workload { metadata, node: name.clone(), ..Workload::default() });
            }
        }
    }

    /// Gives the cluster as it was before.
    fn tell_watches(&mut self) -> Rc<World> {
        let (store, before) = (self.api.store(), self.told.0.clone());
        if store.replica.version() != self.told.1 {
            self.told = (Rc::new(store.replica.world.clone()), store.replica.version());
            self.operator.hear_of(&before, &self.told.0);
        }
        before
    }
}
