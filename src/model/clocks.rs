//! How long something has been so, for as long as this operator has watched it. A successor starts anew.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::time::Duration;

use k8s_openapi::jiff::{SignedDuration, Timestamp};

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

    /// Whether to do now what another program may undo at once. It is done, and tried again, for a
    /// moment, and then not for a minute. Ask in every pass, whether it is due or not.
    pub fn paces(&self, task: String, is_due: bool) -> bool {
        const TRIES: SignedDuration = SignedDuration::from_secs(3);
        const PAUSE: SignedDuration = SignedDuration::from_mins(1);
        let started = self.earlier.get(&task).copied().filter(|first| self.now < *first + PAUSE);
        let Some(first) = started.or(is_due.then_some(self.now)) else { return false };
        self.running.borrow_mut().insert(task, first);
        is_due && (self.now < first + TRIES || self.has_come(first + PAUSE))
    }

    /// Hands the clocks on to the next pass.
    pub fn finish(self, outcome: &mut super::outcome::Outcome) {
        outcome.first_seen = self.running.into_inner();
        if let Some(time) = self.wake_at.get() {
            outcome.wake_by(time);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_undone_at_once_is_done_again_only_each_minute() {
        let mut earlier = FirstSeen::new();
        let mut is_done = |second: &i64| {
            let clocks = Clocks::new(&earlier, Timestamp::from_second(*second).unwrap());
            let is_done = clocks.paces("lift".into(), second % 2 == 0);
            earlier = clocks.running.into_inner();
            is_done
        };
        assert_eq!(Vec::from_iter((0..100).filter(&mut is_done)), [0, 2, 60, 62]);
    }
}
