//! The RolloutPolicy of the pools `worker` and `rt`, and what must hold under it.

use k8s_openapi::jiff::Timestamp;
use kube::core::ObjectMeta;
use serde_json::{Value, json};

use super::api::Store;
use super::events::{FILES, TUNINGS};
use super::host::SWAPPINESS;
use super::invariants::{Violation, require};
use super::node::Node;
use super::scenario::Pool;
use crate::execute::replica::stored;
use crate::model::object::find;
use crate::model::views::PodView;

/// The place in `TUNINGS` of arguments with which a node is Ready, but lacks its condition.
pub const HARMFUL: usize = 4;
/// The place in `TUNINGS` of a sysctl with which the node's health pod is not Ready.
pub const HARMFUL_SYSCTL: usize = 6;
/// The place in `FILES` of content with which a node lacks its condition.
pub const HARMFUL_FILE: usize = 3;

#[derive(Clone, Copy)]
pub struct Policy {
    has_windows: bool,
    reverts: bool,
    /// Whether the hosts can make trial boots.
    pub has_trials: bool,
    /// Whether it has a topology, a gate, hooks and a sentinel.
    pub has_day_two: bool,
}

impl Policy {
    pub fn new(number: usize) -> Self {
        Self {
            has_windows: number & 1 == 1,
            reverts: number & 2 == 2,
            has_trials: number & 4 == 4,
            has_day_two: number & 8 == 8,
        }
    }

    /// A pool with windows never comes to rest, since it wakes for each.
    pub fn without_windows(self) -> Self {
        Self { has_windows: false, ..self }
    }

    pub fn object(self, pool: Pool) -> Value {
        let windows =
            json!([{"start": "00:00", "end": "00:01"}, {"start": "00:07", "end": "00:25"}]);
        let mut spec = json!({
            "windows": if self.has_windows { windows } else { json!([]) },
            "canary": {"nodes": 1, "soak": "20s"},
            "soak": "5s",
            "health": {"nodeConditions": [{"type": "Healthy"}], "pods": {"matchLabels": {"app": "driver"}}, "timeout": "3m"},
            "drain": {"timeout": "4m"},
            "onFailure": if self.reverts { "Revert" } else { "Stop" },
        });
        if self.has_day_two {
            crate::syntax::kubelet::overlay(&mut spec, &super::day_two::fields());
        }
        e2e::objects::object("nodesmith.io/v1alpha1", "RolloutPolicy", pool.name(), spec)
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

/// Whether the host has the harmful arguments, the harmful file and the harmful sysctl.
pub fn harms(node: &Node) -> [bool; 3] {
    let host = node.host.look();
    [
        host.arguments() == TUNINGS[HARMFUL].0,
        host.booted_file.as_deref() == FILES[HARMFUL_FILE],
        Some(&*host.files[SWAPPINESS]) == TUNINGS[HARMFUL_SYSCTL].1,
    ]
}

pub fn condition(node: &Node) -> (&'static str, &'static str) {
    let [by_arguments, by_file, _] = harms(node);
    ("Healthy", if by_arguments || by_file || node.is_sick { "False" } else { "True" })
}

pub fn is_pod_outdated(node: &Node, store: &Store) -> bool {
    let pod = find(stored(&store.replica.world.pods), &node.name);
    pod.is_none_or(|pod| pod.is_ready == harms(node)[2])
}

/// Each node has one pod of a DaemonSet, which counts towards its health.
pub fn report_pod(node: &Node, store: &mut Store) {
    if is_pod_outdated(node, store) {
        let pod = PodView {
            metadata: ObjectMeta { name: Some(node.name.clone()), ..ObjectMeta::default() },
            labels: [("app", "driver")].into_iter().collect(),
            node: Some(node.name.clone()),
            owner: Some("DaemonSet/driver".into()),
            is_ready: !harms(node)[2],
            is_finished: false,
            kept_until: None,
        };
        store.replica.put(|world| &mut world.pods, pod);
    }
}
