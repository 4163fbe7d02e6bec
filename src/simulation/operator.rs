//! The operator: watches that each lag on their own, and passes that stop between any two requests.

use std::collections::VecDeque;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};

use futures::FutureExt;
use futures::future::LocalBoxFuture;
use k8s_openapi::jiff::{SignedDuration, Timestamp};

use super::api::Api;
use crate::execute::{self, Pass};
use crate::model::known::Input;
use crate::model::outcome::Memory;
use crate::model::world::World;
use crate::plan::{PLANNERS, Planner};

const RETRY: SignedDuration = SignedDuration::from_secs(2);

pub struct Operator {
    api: Rc<Api>,
    caches: World,
    pub watches: Vec<Watch>,
    pub reconcilers: Vec<Reconciler>,
}

pub struct Watch {
    differs: fn(&World, &World) -> bool,
    copy: fn(&mut World, &World),
    /// The versions that the cache has yet to hear of.
    coming: VecDeque<Rc<World>>,
    pub lags: bool,
}

pub struct Reconciler {
    pub planner: Planner,
    memory: Memory,
    /// The snapshot of the last pass, which knows what was read of it.
    read: Option<World>,
    is_due: bool,
    pub wake_at: Option<Timestamp>,
    running: Option<LocalBoxFuture<'static, (World, Memory, Option<Timestamp>)>>,
    /// Counts the steps of the whole run.
    pub began_at_step: usize,
    pub began_at: Timestamp,
    /// Whether the caches had heard of everything then.
    pub began_up_to_date: bool,
}

fn differs<T>(old: &Input<T>, new: &Input<T>) -> bool {
    let old = old.clone();
    old.optional().is_ok() && old.is_outdated_by(new)
}

macro_rules! watches {
    ($($input:ident)+) => {
        vec![$(Watch {
            differs: |old, new| differs(&old.$input, &new.$input),
            copy: |to, from| to.$input = from.$input.clone(),
            coming: VecDeque::new(),
            lags: false,
        }),+]
    };
}

impl Operator {
    pub fn new(api: Rc<Api>) -> Self {
        let caches = api.store().replica.world.clone();
        let watches = watches!(nodes states tunings configs pools machine_configs has_applier policies kubelet_configs rollouts revisions sources file_sets pins cpu_facts pods jobs answers);
        Self { api, caches, watches, reconcilers: PLANNERS.map(Reconciler::new).into() }
    }

    /// A new leader lists all but Nodes and NodeStates again.
    pub fn fail_over(&mut self) {
        self.reconcilers = PLANNERS.map(Reconciler::new).into();
        (2..self.watches.len()).for_each(|watch| self.deliver(watch, usize::MAX));
    }

    pub fn hear_of(&mut self, old: &World, new: &Rc<World>) {
        let changed = self.watches.iter_mut().filter(|watch| (watch.differs)(old, new));
        changed.for_each(|watch| watch.coming.push_back(new.clone()));
    }

    /// Brings a cache up to `count` versions further.
    pub fn deliver(&mut self, watch: usize, count: usize) {
        let Watch { coming, copy, .. } = &mut self.watches[watch];
        let Some(world) = coming.drain(..count.min(coming.len())).next_back() else { return };
        copy(&mut self.caches, &world);
        for reconciler in &mut self.reconcilers {
            reconciler.note(&self.caches);
        }
    }

    /// Begins a pass if none is under way, and lets it make one request.
    pub fn advance(&mut self, reconciler: usize, step: usize) {
        let reconciler = &mut self.reconcilers[reconciler];
        let mut running = reconciler.running.take().unwrap_or_else(|| {
            (reconciler.is_due, reconciler.wake_at, reconciler.read) = (false, None, None);
            (reconciler.began_at_step, reconciler.began_at) = (step, self.api.store().now);
            reconciler.began_up_to_date = !self.watches.iter().any(Watch::is_behind);
            let memory = std::mem::take(&mut reconciler.memory);
            pass(self.api.clone(), reconciler.planner, self.caches.clone(), memory).boxed_local()
        });
        self.api.store().has_turn = true;
        while self.api.store().has_turn {
            if let Poll::Ready((world, memory, wake_at)) =
                running.poll_unpin(&mut Context::from_waker(Waker::noop()))
            {
                (reconciler.read, reconciler.memory, reconciler.wake_at) =
                    (Some(world), memory, wake_at);
                return reconciler.note(&self.caches);
            }
        }
        reconciler.running = Some(running);
    }
}

async fn pass(
    api: Rc<Api>,
    planner: Planner,
    mut world: World,
    mut memory: Memory,
) -> (World, Memory, Option<Timestamp>) {
    let now = api.store().now;
    // The lock is read for each pass and not watched, so a change of it wakes nothing.
    world.kured = Input::present(api.store().kured.lock());
    let wake_at = match execute::pass(&*api, planner, &world, &mut memory, now).await {
        Ok(Pass { error: Some(_), .. }) => Some(api.store().now + RETRY),
        Ok(Pass { outcome, .. }) => outcome.and_then(|outcome| outcome.wake_at),
        // A planner that never ran would keep every invariant.
        Err(_) => panic!("the simulation lacks something that the planner {} reads", planner.name),
    };
    world.kured = Input::default();
    (world, memory, wake_at)
}

impl Watch {
    pub fn is_behind(&self) -> bool {
        !self.coming.is_empty()
    }
}

impl Reconciler {
    fn new(planner: Planner) -> Self {
        let (memory, read, wake_at, running) = Default::default();
        Self {
            planner,
            memory,
            read,
            is_due: true,
            wake_at,
            running,
            began_at_step: 0,
            began_at: Timestamp::UNIX_EPOCH,
            began_up_to_date: false,
        }
    }

    fn note(&mut self, caches: &World) {
        self.is_due =
            self.is_due || self.read.as_ref().is_some_and(|read| read.is_outdated_by(caches));
    }

    pub fn has_work(&self, now: Timestamp) -> bool {
        self.running.is_some() || self.is_due || self.wake_at.is_some_and(|time| time <= now)
    }
}
