//! What a planner gives, and what it is told of earlier passes.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::jiff::{SignedDuration, Timestamp};

use super::clocks::FirstSeen;
use super::effect::Effect;
use super::fleet::Machine;
use super::memo::Memo;
use super::object::Event;
use super::policy::Patience;
use super::problem::Problem;
use super::wait::Waiting;
use crate::api::{MachineConfigPoolStatus, PrometheusQuery};
use crate::profiles::Expansions;
use crate::telemetry::Cause;

/// All that one pass has decided.
#[derive(Default)]
pub struct Outcome {
    /// No change is made unless this goes through first.
    pub guard: Option<Effect>,
    /// They do not depend on each other, so one that fails does not stop the rest.
    pub changes: Vec<Change>,
    /// Statuses. They are written after the changes, and tell what became of those.
    pub reports: Vec<Effect>,
    /// Each is published when it first appears here.
    pub events: Vec<Event>,
    pub problems: Vec<Problem>,
    /// The nodes that have something to apply and may not start.
    pub waiting: Vec<Waiting>,
    /// The queries that it is waiting for or relying on, from the planner that has gates.
    pub questions: Option<BTreeSet<PrometheusQuery>>,
    /// Every pool's status, from the planner that computes them.
    pub pools: Option<Vec<(String, MachineConfigPoolStatus)>>,
    /// The clocks that still run, for the next pass.
    pub first_seen: FirstSeen,
    /// What the profiles of this pass have come to, for the next pass.
    pub expansions: Expansions,
    /// For metrics: each of the objects that this planner reports on.
    pub health: Vec<Health>,
    /// Whether a node is having its turn, so that the next pass should follow a change quickly.
    pub is_under_way: bool,
    /// When to plan again although nothing has changed.
    pub wake_at: Option<Timestamp>,
}

/// Requests that belong together. They stop at the first that fails.
#[derive(Default)]
pub struct Change {
    pub scope: Scope,
    /// The trace that it belongs in, if not that of its pass.
    pub cause: Option<Cause>,
    /// The rest follows only once this drain has left the node empty.
    pub drain: Option<Drain>,
    /// These go first, and side by side.
    pub preparations: Vec<Effect>,
    pub effects: Vec<Effect>,
}

/// What a change is about. It names the change in traces, and when it has failed.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Scope {
    #[default]
    Cluster,
    /// A node's part in a rollout.
    Node { name: String, pool: Option<String> },
    /// A pool's revisions, or its MachineConfig and the NodeTuning that asks for that.
    Pool { name: String, tuning: Option<String> },
}

/// Asks once for the eviction of each pod that must leave a node.
#[derive(Clone, Debug, PartialEq)]
pub struct Drain {
    pub node: String,
    pub started: Timestamp,
    pub patience: Patience,
    /// Whether the node's kubelet may be down, so that a pod which has had its time counts as gone.
    pub is_repair: bool,
}

/// What a reconciler keeps from pass to pass. It may be lost at any time, which costs only time.
#[derive(Default)]
pub struct Memory {
    /// The trace of the present pass.
    pub cause: Option<Cause>,
    pub first_seen: FirstSeen,
    /// Since when this reconciler has seen the cluster without a gap. No time limit starts earlier.
    pub watching_since: Option<Timestamp>,
    /// Since when it has lacked a part of the cluster.
    pub blind_since: Option<Timestamp>,
    pub memo: Memo,
    /// What the profiles of the last pass came to.
    pub expansions: Expansions,
    /// By node, the drains that the last changes have not finished.
    pub drains: BTreeMap<String, DrainProgress>,
    /// The changes of the present pass that have failed, each with its error.
    pub failures: Vec<(Scope, String)>,
    /// By node, the last write that the API server has refused.
    pub refusals: BTreeMap<String, RefusedWrite>,
}

/// A write that another try would not get through either, as one that an admission policy denies.
#[derive(Clone)]
pub struct RefusedWrite {
    pub time: Timestamp,
    pub message: String,
}

/// How a NodeTuning or the NodeConfig fares.
pub struct Health {
    pub kind: &'static str,
    pub name: String,
    pub is_degraded: bool,
    pub failed_nodes: usize,
}

/// What a drain has left on its node.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct DrainProgress {
    pub started: Timestamp,
    /// Whether a pod has been asked to leave.
    pub has_begun: bool,
    /// Pods that may not be evicted, each with the reason.
    pub blocked: Vec<String>,
    pub leaving: Vec<String>,
    /// Pods that are left to end by themselves.
    pub awaited: Vec<String>,
    /// Since when no pod has been left, so that only volumes are waited for.
    pub empty_since: Option<Timestamp>,
    /// By UID, each controller of which a pod came during the drain and was evicted, with the pods
    /// that were on the node then.
    pub replaced: BTreeMap<String, Vec<String>>,
}

impl Outcome {
    pub fn wake_by(&mut self, time: Timestamp) {
        self.wake_at = Some(self.wake_at.map_or(time, |known| known.min(time)));
    }

    /// Adds these effects as one change, if there are any.
    pub fn change(&mut self, effects: Vec<Effect>) {
        if !effects.is_empty() {
            self.changes.push(Change { effects, ..Change::default() });
        }
    }
}

impl Memory {
    /// Keeps a `gap` that ends `now` from counting: the clock has jumped, or nothing could be seen.
    pub fn leave_out(&mut self, gap: SignedDuration, now: Timestamp) {
        // A shorter one is a slow request, which would keep starting the time limits anew.
        if gap.abs() < SignedDuration::from_secs(5) {
            return;
        }
        for since in self.first_seen.values_mut() {
            *since = since.checked_add(gap).unwrap_or(now).min(now);
        }
        self.watching_since = Some(now);
        self.refusals.clear();
    }
}

impl Scope {
    pub fn node(machine: &Machine) -> Self {
        Self::Node { name: machine.name().into(), pool: machine.pool.map(String::from) }
    }
}

impl DrainProgress {
    pub fn is_done(&self) -> bool {
        self.blocked.is_empty() && self.leaving.is_empty() && self.awaited.is_empty()
    }
}
