//! Status conditions that change only when what they say does.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use k8s_openapi::jiff::Timestamp;

use crate::api::PoolCondition;
use crate::message::shorten;

const MAX_MESSAGE_BYTES: usize = 4096;

/// Makes an object's next conditions from its present ones.
pub struct Conditions<'a> {
    pub previous: &'a [Condition],
    pub generation: Option<i64>,
    pub now: Timestamp,
}

impl Conditions<'_> {
    /// The transition time moves only with the status, so an unchanged condition compares equal.
    pub fn make(&self, type_: &str, holds: bool, reason: &str, message: &str) -> Condition {
        let status = if holds { "True" } else { "False" };
        let unchanged = self.previous.iter().find(|old| old.type_ == type_ && old.status == status);
        Condition {
            type_: type_.into(),
            status: status.into(),
            reason: reason.into(),
            message: shorten(message, MAX_MESSAGE_BYTES),
            observed_generation: self.generation,
            last_transition_time: unchanged
                .map_or(Time(self.now), |old| old.last_transition_time.clone()),
        }
    }
}

/// Enough of one of OpenShift's conditions to keep its transition time.
pub fn standard(condition: &PoolCondition) -> Option<Condition> {
    Some(Condition {
        type_: condition.type_.clone(),
        status: condition.status.clone(),
        last_transition_time: condition.last_transition_time.clone()?,
        reason: String::new(),
        message: String::new(),
        observed_generation: None,
    })
}

pub fn for_pool(condition: Condition) -> PoolCondition {
    let Condition { type_, status, reason, message, observed_generation, .. } = condition;
    let last_transition_time = Some(condition.last_transition_time);
    PoolCondition { type_, status, reason, message, last_transition_time, observed_generation }
}
