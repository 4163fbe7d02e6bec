//! A node's share of the disruption budget. It is kept on the Node, so it cannot outlive its holder.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde::{Deserialize, Serialize};

use crate::api::Section;
use crate::operator::cache::NodeView;

pub const ANNOTATION: &str = "nodesmith.io/disruption";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Slot {
    pub section: Section,
    /// Absent while the slot is only reserved, and nothing has been done to the node.
    pub started: Option<Time>,
    /// Whether the cordon is ours to lift.
    pub cordoned: bool,
    pub one_at_a_time: bool,
}

impl Slot {
    pub fn of(node: &NodeView) -> Option<Self> {
        serde_json::from_str(node.annotation(ANNOTATION)?).ok()
    }
}
