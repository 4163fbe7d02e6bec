//! How long each changed node has been watched, and has been healthy. A successor starts anew.

use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;

use crate::model::outcome::{Memory, Outcome, Soak};

pub struct Clocks<'a> {
    pub memory: &'a Memory,
    pub now: Timestamp,
    pub outcome: &'a mut Outcome,
}

impl Clocks<'_> {
    /// Notes how the node is now, and gives its clocks for this change.
    pub fn note(&mut self, node: &str, change: &str, is_healthy: bool) -> Soak {
        let key = (node.to_owned(), change.to_owned());
        let known = self.memory.soaks.get(&key).copied();
        let known = known.unwrap_or(Soak { since: self.now, healthy_since: None });
        let healthy_since = known.healthy_since.or(Some(self.now)).filter(|_| is_healthy);
        let soak = Soak { healthy_since, ..known };
        self.outcome.soaks.insert(key, soak);
        soak
    }

    /// If it has not, the planner wakes then.
    pub fn has_come(&mut self, end: Option<Timestamp>) -> bool {
        let Some(end) = end else { return false };
        if self.now < end {
            self.outcome.wake_by(end);
        }
        end <= self.now
    }

    /// An end that is yet to come, for a status. That holds whole seconds, and would be written
    /// again and again if it differed from what is stored.
    pub fn to_show(&self, end: Option<Timestamp>) -> Option<Time> {
        let end = end.filter(|end| self.now < *end)?;
        Timestamp::from_second(end.as_second()).ok().map(Time)
    }
}

pub fn end_of(since: Timestamp, time: Duration) -> Option<Timestamp> {
    since.checked_add(time).ok()
}
