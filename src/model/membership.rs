//! Keeps a node in its pool when all that took it out is the loss of a label of ours.
//!
//! A rule can break, and an agent can fall silent. Neither is a request to reboot. So each node
//! records the labels of ours that pools select on, for as long as it has them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::pools::Pools;
use super::views::NodeView;
use crate::message::some_of;

pub const RECORD_ANNOTATION: &str = "nodesmith.io/pool-labels";
/// An administrator's. It names the pool that the node may leave.
pub const LEAVE_ANNOTATION: &str = "nodesmith.io/leave-pool";

/// The pool that a node was in while it had these labels.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub pool: String,
    pub labels: BTreeMap<String, Given>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Given {
    pub value: String,
    /// The rule, in words.
    pub by: String,
    /// Whether a NodeTuning's `match` rests on it, so that its loss counts even within the pool.
    #[serde(default, rename = "isMatched", skip_serializing_if = "std::ops::Not::not")]
    pub is_matched: bool,
}

/// A node that still counts as its pool's, although the pool no longer selects it.
pub struct Stranded<'a> {
    pub pool: &'a str,
    /// It names no node.
    pub message: String,
}

impl Record {
    pub fn of(node: &NodeView) -> Option<Self> {
        serde_json::from_str(node.annotation(RECORD_ANNOTATION)?).ok()
    }

    /// The labels that the node has lost, unless it has been allowed to leave.
    pub fn lost<'a>(&'a self, node: &NodeView) -> Vec<(&'a String, &'a Given)> {
        let may_leave = node.annotation(LEAVE_ANNOTATION).map(str::trim) == Some(&self.pool);
        self.labels
            .iter()
            .filter(|(key, given)| !may_leave && node.label(key) != Some(&given.value))
            .collect()
    }
}

pub fn stranded<'a>(node: &NodeView, pools: &'a Pools) -> Option<Stranded<'a>> {
    let record = Record::of(node)?;
    let lost = Some(record.lost(node)).filter(|lost| !lost.is_empty())?;
    let with_them =
        |key: &str| record.labels.get(key).map(|given| &*given.value).or(node.label(key));
    let pool = pools.of_node(with_them).pool().filter(|pool| *pool == record.pool)?;
    let labels = some_of(
        lost.iter().map(|(key, Given { value, by, .. })| format!("{key}={value} from {by}")),
    );
    let message = format!(
        "it has lost the label {labels}, and keeps the arguments and settings of pool {pool}; bring \
         the label back, or let the node go with the annotation {LEAVE_ANNOTATION}={pool}"
    );
    (pools.of_node(|key| node.label(key)).pool() != Some(pool)
        || lost.iter().any(|(_, given)| given.is_matched))
    .then_some(Stranded { pool, message })
}
