//! Keeps a node in its pool when all that took it out is the loss of a label of ours.
//!
//! A rule can break, and an agent can fall silent. Neither is a request to reboot. So each node's
//! assignment records the labels of ours that pools select on, for as long as it has them.

use super::pools::Pools;
use super::views::NodeView;
use crate::api::{Assignment, PoolLabel};
use crate::message::some_of;

/// An administrator's. It names the pool that the node may leave.
pub const LEAVE_ANNOTATION: &str = "nodesmith.io/leave-pool";

/// A node that still counts as its pool's, although the pool no longer selects it.
pub struct Stranded<'a> {
    pub pool: &'a str,
    /// It does not name the node.
    pub message: String,
}

/// Whether an administrator has allowed the node to leave the pool that it is assigned to.
pub fn may_leave(node: &NodeView, assignment: &Assignment) -> bool {
    node.annotation(LEAVE_ANNOTATION).map(str::trim) == Some(&assignment.pool.0)
}

/// The recorded labels that the node has lost, unless it has been allowed to leave.
pub fn lost_labels<'a>(
    node: &NodeView,
    assignment: &'a Assignment,
) -> Vec<(&'a String, &'a PoolLabel)> {
    if assignment.labels.is_empty() || may_leave(node, assignment) {
        return Vec::new();
    }
    assignment.labels.iter().filter(|(key, label)| node.label(key) != Some(&label.value)).collect()
}

/// `None` unless the node would be in its assigned pool, as it was, if it had its labels back.
pub fn stranded<'a>(
    node: &NodeView,
    assignment: Option<&Assignment>,
    pools: &'a Pools,
) -> Option<Stranded<'a>> {
    let assignment = assignment?;
    let lost = lost_labels(node, assignment);
    if lost.is_empty() {
        return None;
    }
    let with_them =
        |key: &str| assignment.labels.get(key).map(|label| &*label.value).or(node.label(key));
    let pool = pools.of_node(with_them).pool()?;
    let has_left = pools.of_node(|key| node.label(key)).pool() != Some(pool);
    if pool != assignment.pool.0 || !has_left && lost.iter().all(|(_, label)| !label.is_matched) {
        return None;
    }
    let labels =
        some_of(lost.iter().map(|(key, label)| format!("{key}={} from {}", label.value, label.by)));
    let message = format!(
        "it has lost the label {labels}, and keeps the arguments and settings of pool {pool}; bring \
         the label back, or let the node go with the annotation {LEAVE_ANNOTATION}={pool}"
    );
    Some(Stranded { pool, message })
}
