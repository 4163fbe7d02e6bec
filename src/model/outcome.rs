//! What a planner gives, and what it is told of earlier passes.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;

use super::effect::Effect;
use super::fleet::Machine;
use super::object::Event;
use super::policy::Patience;
use super::problem::Problem;
use super::world::Settings;
use crate::api::{BootSpec, MachineConfigPoolStatus, Section};
use crate::profiles::Expansions;
use crate::telemetry::Cause;

/// The reason of a pool in which a pod may not be evicted.
pub const DRAIN_BLOCKED: &str = "DrainBlocked";
/// The reason of a node whose change goes to others first.
pub const WAITING_FOR_CANARIES: &str = "WaitingForCanaries";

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
    /// Every pool's status, from the planner that computes them.
    pub pools: Option<Vec<(String, MachineConfigPoolStatus)>>,
    /// To be remembered for the next pass.
    pub settling: HashMap<String, Settling>,
    /// The same, by pool.
    pub owners: BTreeMap<String, Owner>,
    /// The same, by node and change.
    pub soaks: HashMap<(String, String), Soak>,
    /// The same, by old and new revision.
    pub kubelet_changes: HashMap<[String; 2], Timestamp>,
    /// The same: what the profiles of this pass have come to.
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
    /// A pool's MachineConfig, and the NodeTuning that asks for it.
    Pool { name: String, tuning: Option<String> },
    /// The settings that a NodeTuning gives a node.
    Settings { tuning: String },
}

/// Asks once for the eviction of each pod that must leave a node.
#[derive(Clone, Debug, PartialEq)]
pub struct Drain {
    pub node: String,
    pub started: Timestamp,
    pub patience: Option<Patience>,
}

/// A node that a gate holds back.
#[derive(Clone, Debug, PartialEq)]
pub struct Waiting {
    pub node: String,
    pub section: Section,
    pub wait: Wait,
    /// How many gates it has passed.
    pub gates_passed: usize,
}

/// Why a node may not be disrupted now.
#[derive(Clone, Debug, PartialEq)]
pub struct Wait {
    /// The reason in the pool's conditions.
    pub reason: &'static str,
    /// It names no node, so that nodes which wait alike share one message.
    pub message: String,
    /// Whether the rollout goes on by itself, rather than needing someone to act.
    pub is_progress: bool,
    /// Whether it goes on only once someone else has finished with a node, which may be routine.
    pub is_up_to_others: bool,
    /// Whether a node that was cordoned already stays so meanwhile.
    pub keeps_claim: bool,
    /// When the wait ends, if time alone ends it.
    pub until: Option<Timestamp>,
}

/// What a reconciler keeps from pass to pass. It may be lost at any time, which costs only time.
#[derive(Default)]
pub struct Memory {
    /// The trace of the present pass.
    pub cause: Option<Cause>,
    /// By node.
    pub settling: HashMap<String, Settling>,
    /// By pool.
    pub owners: BTreeMap<String, Owner>,
    /// By node and change.
    pub soaks: HashMap<(String, String), Soak>,
    /// By old and new revision, when a change of KubeletConfigs was first seen.
    pub kubelet_changes: HashMap<[String; 2], Timestamp>,
    /// What the profiles of the last pass came to.
    pub expansions: Expansions,
    /// By node, the drains that the last changes have not finished.
    pub drains: BTreeMap<String, DrainProgress>,
    /// The changes of the present pass that have failed, each with its error.
    pub failures: Vec<(Scope, String)>,
}

/// The NodeTuning that a pool's MachineConfig comes from.
#[derive(Clone, Default)]
pub struct Owner {
    /// `None` if it had gone before this operator began to lead.
    pub tuning: Option<String>,
    /// When it, or the pool, was first missed.
    pub missed_since: Option<Timestamp>,
}

/// How a NodeTuning or the NodeConfig fares.
pub struct Health {
    pub kind: &'static str,
    pub name: String,
    pub is_degraded: bool,
    pub failed_nodes: usize,
}

/// A node's coming arguments, which must stay the same for a while.
#[derive(Clone)]
pub struct Settling {
    pub boot: Option<Arc<BootSpec>>,
    pub since: Timestamp,
    pub cause: Option<Cause>,
}

/// The health of a node that has applied a change.
#[derive(Clone, Copy)]
pub struct Soak {
    /// When the change was first seen applied.
    pub since: Timestamp,
    pub healthy_since: Option<Timestamp>,
}

/// What a drain has left on its node.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct DrainProgress {
    pub started: Timestamp,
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

impl Scope {
    pub fn node(machine: &Machine) -> Self {
        Self::Node { name: machine.name().into(), pool: machine.pool.map(String::from) }
    }
}

impl Settling {
    /// When the arguments will have stayed the same for long enough.
    pub fn end(&self, settings: &Settings) -> Option<Timestamp> {
        self.since.checked_add(settings.settle_time).ok()
    }
}

impl Wait {
    /// A wait that ends by itself.
    pub fn in_progress(reason: &'static str, message: impl Into<String>) -> Self {
        Self { is_progress: true, ..Self::held(reason, message) }
    }

    /// A wait that ends only when someone acts.
    pub fn held(reason: &'static str, message: impl Into<String>) -> Self {
        Self {
            reason,
            message: message.into(),
            is_progress: false,
            is_up_to_others: false,
            keeps_claim: false,
            until: None,
        }
    }
}

impl DrainProgress {
    pub fn is_done(&self) -> bool {
        self.blocked.is_empty() && self.leaving.is_empty() && self.awaited.is_empty()
    }
}
