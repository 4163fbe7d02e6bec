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

/// Which of `Ready`, `Reconciling` and `Stalled` holds, as kstatus reads them.
pub struct Verdict {
    holding: &'static str,
    reason: String,
    message: String,
}

impl Verdict {
    pub fn ready(reason: &str, message: &str) -> Self {
        Self { holding: "Ready", reason: reason.into(), message: message.into() }
    }

    pub fn reconciling(reason: &str, message: &str) -> Self {
        Self { holding: "Reconciling", ..Self::ready(reason, message) }
    }

    /// It needs a person.
    pub fn stalled(reason: &str, message: &str) -> Self {
        Self { holding: "Stalled", ..Self::ready(reason, message) }
    }
}

/// The reason and the message of a condition that is true.
pub fn holding<'a>(conditions: &'a [Condition], type_: &str) -> Option<(&'a str, &'a str)> {
    let found = conditions.iter().find(|one| one.type_ == type_ && one.status == "True")?;
    Some((&found.reason, &found.message))
}

impl Conditions<'_> {
    pub fn of_verdict(&self, Verdict { holding, reason, message }: &Verdict) -> [Condition; 3] {
        ["Ready", "Reconciling", "Stalled"]
            .map(|type_| self.make(type_, type_ == *holding, reason, message))
    }

    /// Whether the object's present generation has been `Ready`.
    pub fn was_ready(&self) -> bool {
        self.previous.iter().any(|one| {
            one.type_ == "Ready"
                && one.status == "True"
                && one.observed_generation == self.generation
        })
    }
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
