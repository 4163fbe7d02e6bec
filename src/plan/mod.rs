//! The host half's decisions. Each planner is a pure function from one snapshot of the cluster to
//! effects, problems and a time to wake. One planner sees what another has done in a later
//! snapshot.

mod admit;
mod arguments;
mod assign;
pub mod compile;
mod default_pools;
pub mod drain;
mod health;
mod hooks;
pub mod host_configs;
mod import;
mod kubelet;
mod machine_configs;
pub mod node_config;
mod notices;
mod performance;
mod promote;
mod readiness;
mod releases;
mod report;
mod rollout;
mod scene;
pub mod tuning;

use k8s_openapi::jiff::Timestamp;

use crate::model::known::Unknown;
use crate::model::outcome::{Memory, Outcome};
use crate::model::wait::Waiting;
use crate::model::world::World;

pub use assign::with_recorded_labels;
pub use default_pools::default_pool;
pub use promote::steering;
pub use releases::manages_hosts;

/// One reconciler's decisions.
#[derive(Clone, Copy)]
pub struct Planner {
    /// As in metrics and traces.
    pub name: &'static str,
    decide: fn(&World, &Memory, Timestamp) -> Result<Outcome, Unknown>,
    /// Whether only the release that manages hosts runs it.
    is_exclusive: bool,
}

/// In the order that their results feed each other.
pub const PLANNERS: [Planner; 7] = [
    Planner { name: "releases", decide: releases::plan, is_exclusive: false },
    Planner { name: "pools", decide: default_pools::plan, is_exclusive: true },
    Planner { name: "performance", decide: performance::plan, is_exclusive: true },
    Planner { name: "tuning", decide: tuning::plan, is_exclusive: true },
    Planner { name: "host-configs", decide: host_configs::mco::plan, is_exclusive: true },
    Planner { name: "latency", decide: node_config::plan, is_exclusive: true },
    Planner { name: "rollout", decide: rollout::plan, is_exclusive: true },
];

/// Together, these convert what older releases stored, and do nothing else.
pub const CONVERTERS: [Planner; 2] = [
    Planner {
        name: "tuning",
        decide: |world, _, _| {
            Ok(Outcome { changes: import::move_pins(world)?, ..Outcome::default() })
        },
        is_exclusive: true,
    },
    Planner { name: "rollout", decide: rollout::convert, is_exclusive: true },
];

pub use rollout::{boot_of_target, files_of_nodes, owners_on};

/// Why nodes wait now.
pub fn waiting(world: &World, now: Timestamp) -> Vec<Waiting> {
    let outcomes = PLANNERS.iter().filter_map(|one| one.plan(world, &Memory::default(), now).ok());
    outcomes.flat_map(|outcome| outcome.waiting).collect()
}

impl Planner {
    pub fn plan(&self, world: &World, memory: &Memory, now: Timestamp) -> Result<Outcome, Unknown> {
        if self.is_exclusive && !releases::manages_hosts(world)? {
            return Ok(Outcome { pools: Some(Vec::new()), ..Outcome::default() });
        }
        (self.decide)(world, memory, now)
    }
}
