//! How long something has been so, for as long as this operator has watched it. A successor starts anew.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

/// When each condition that still holds was first seen, by a name for it.
pub type FirstSeen = HashMap<String, Timestamp>;

/// The clocks of one pass. One that the pass does not look at is reset.
pub struct Clocks<'a> {
    pub now: Timestamp,
    earlier: &'a FirstSeen,
    running: RefCell<FirstSeen>,
    wake_at: Cell<Option<Timestamp>>,
}

impl<'a> Clocks<'a> {
    pub fn new(earlier: &'a FirstSeen, now: Timestamp) -> Self {
        Self { now, earlier, running: RefCell::default(), wake_at: Cell::new(None) }
    }

    /// Notes that `condition` holds, and gives the time since which it has.
    pub fn since(&self, condition: String) -> Timestamp {
        let since = self.earlier.get(&condition).copied().unwrap_or(self.now);
        self.running.borrow_mut().insert(condition, since);
        since
    }

    /// Notes that `condition` holds, and gives the time at which it will have for `duration`.
    pub fn end_of(&self, condition: String, duration: Duration) -> Timestamp {
        self.since(condition).checked_add(duration).unwrap_or(Timestamp::MAX)
    }

    /// Notes that `condition` holds, and says whether it has for `duration`.
    pub fn has_lasted(&self, condition: String, duration: Duration) -> bool {
        self.has_come(self.end_of(condition, duration))
    }

    /// If it has not, the planner wakes then.
    pub fn has_come(&self, time: Timestamp) -> bool {
        if self.now < time {
            self.wake_at.set(Some(self.wake_at.get().map_or(time, |known| known.min(time))));
        }
        time <= self.now
    }

    /// Hands the clocks on to the next pass.
    pub fn finish(self, outcome: &mut super::outcome::Outcome) {
        outcome.first_seen = self.running.into_inner();
        if let Some(time) = self.wake_at.get() {
            outcome.wake_by(time);
        }
    }
}
