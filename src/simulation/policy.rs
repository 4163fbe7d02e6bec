//! The RolloutPolicy of the pool `worker`, and what must hold under it.

use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use super::events::TUNINGS;
use super::invariants::{Violation, require};
use super::node::Node;

/// The place in `TUNINGS` of arguments with which a node is Ready, but lacks its condition.
pub const HARMFUL: usize = 4;

#[derive(Clone, Copy)]
pub struct Policy {
    has_windows: bool,
    reverts: bool,
    /// Whether the hosts can make trial boots.
    pub has_trials: bool,
}

impl Policy {
    pub fn new(number: usize) -> Self {
        Self { has_windows: number & 1 == 1, reverts: number & 2 == 2, has_trials: number & 4 == 4 }
    }

    pub fn object(self) -> Value {
        let windows =
            json!([{"start": "00:00", "end": "00:01"}, {"start": "00:07", "end": "00:25"}]);
        let spec = json!({
            "windows": if self.has_windows { windows } else { json!([]) },
            "canary": {"nodes": 1, "soak": "20s"},
            "soak": "5s",
            "health": {"nodeConditions": [{"type": "Healthy"}], "timeout": "3m"},
            "drain": {"timeout": "4m"},
            "onFailure": if self.reverts { "Revert" } else { "Stop" },
        });
        e2e::objects::object("nodesmith.io/v1alpha1", "RolloutPolicy", "worker", spec)
    }

    pub fn check_default(self, node: &Node) -> Result<(), Violation> {
        let is_harmful = node.host.look().default_arguments() == TUNINGS[HARMFUL].0;
        require(
            !(self.has_trials && is_harmful),
            "only a healthy trial becomes the default",
            || node.name.clone(),
        )
    }

    /// For a drain or a permit that a pass has decided at this time.
    pub fn check_start(self, node: &str, time: Timestamp) -> Result<(), Violation> {
        let is_open = matches!(time.as_second() / 60 % (24 * 60), 0 | 7..25);
        require(is_open || !self.has_windows, "nothing starts outside a window", || {
            format!("{node} at {time}")
        })
    }
}

pub fn condition(node: &Node) -> (&'static str, &'static str) {
    ("Healthy", if node.host.look().arguments() == TUNINGS[HARMFUL].0 { "False" } else { "True" })
}

pub fn check_canaries<'a>(workers: impl Iterator<Item = &'a Node>) -> Result<(), Violation> {
    let harmed =
        Vec::from_iter(workers.filter(|node| condition(node).1 == "False").map(|node| &node.name));
    require(harmed.len() <= 1, "a bad change never passes its canaries", || format!("{harmed:?}"))
}
