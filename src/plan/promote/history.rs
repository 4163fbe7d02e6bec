//! The moves from one stage to another, and what they leave in a pool's history.

use crate::api::{
    LeftOutEdit, NumberedRevision, PoolRolloutSpec, RevisionEntry, RevisionFailure, RevisionNumber,
    RevisionOutcome, RolloutAttempt, RolloutStage,
};
use crate::message::some_of;
use crate::model::fleet::Pool;
use crate::model::object::{Event, ObjectId};

/// Besides the stable one.
const KEPT_REVISIONS: usize = 10;

impl PoolRolloutSpec {
    fn target_entry(&mut self) -> Option<&mut RevisionEntry> {
        self.history.iter_mut().find(|entry| entry.revision.number == self.target.number)
    }

    /// Notes how the target has ended, unless it has an ending.
    pub(crate) fn end_target(&mut self, outcome: RevisionOutcome) {
        if let Some(entry) =
            self.target_entry().filter(|entry| entry.outcome == RevisionOutcome::InProgress)
        {
            entry.outcome = outcome;
        }
    }

    pub(crate) fn make_target_stable(&mut self) {
        if let Some(entry) = self.target_entry() {
            (entry.outcome, entry.was_stable, entry.failure) =
                (RevisionOutcome::Succeeded, true, None);
        }
        (self.stable, self.stage) = (Some(self.target.clone()), RolloutStage::Stable);
        // A node that was skipped stays so, and a window that was passed, until the next revision.
        let RolloutAttempt { skipped, .. } = std::mem::take(&mut self.attempt);
        self.attempt.skipped = skipped;
    }

    /// Points the pool at a revision that it has run well. That needs no canaries.
    pub(crate) fn go_back(&mut self, to: NumberedRevision) {
        (self.stable, self.target, self.stage) = (Some(to.clone()), to, RolloutStage::RollingBack);
        self.attempt = RolloutAttempt::default();
    }

    /// Makes `entry` the target.
    pub(crate) fn open(&mut self, entry: RevisionEntry) {
        // A canary that is at work goes straight on to the edited change.
        let canaries = if self.stage == RolloutStage::Canary {
            std::mem::take(&mut self.attempt.canaries)
        } else {
            Vec::new()
        };
        if self.stage == RolloutStage::Spreading {
            self.make_target_stable();
        }
        self.end_target(RevisionOutcome::Superseded);
        (self.target, self.stage) = (entry.revision.clone(), RolloutStage::Canary);
        self.attempt = RolloutAttempt { canaries, ..RolloutAttempt::default() };
        self.history.push(entry);
        let first_kept =
            self.history[self.history.len().saturating_sub(KEPT_REVISIONS)].revision.number;
        let stable = self.stable.as_ref().map(|stable| stable.number);
        self.history.retain(|entry| {
            entry.revision.number >= first_kept || Some(entry.revision.number) == stable
        });
    }

    pub(crate) fn next_number(&self) -> RevisionNumber {
        RevisionNumber(self.history.last().map_or(0, |entry| entry.revision.number.0) + 1)
    }

    /// Stops the target. `edits` are those that it has brought, which stay out from now on.
    pub(crate) fn fail(&mut self, failure: RevisionFailure, edits: Vec<LeftOutEdit>) {
        if let Some(entry) = self.target_entry() {
            (entry.outcome, entry.failure) = (RevisionOutcome::Failed, Some(failure.clone()));
        }
        self.hold_back(edits);
        (self.stage, self.attempt.failure) = (RolloutStage::Failed, Some(failure));
    }

    pub(crate) fn hold_back(&mut self, edits: Vec<LeftOutEdit>) {
        self.left_out.retain(|known| edits.iter().all(|edit| edit.object != known.object));
        self.left_out.splice(0..0, edits);
    }

    /// Lets a stopped target go on. `edits` are those that it has brought.
    pub(crate) fn resume(&mut self, edits: &[LeftOutEdit]) {
        if let Some(entry) = self.target_entry() {
            (entry.outcome, entry.failure) = (RevisionOutcome::InProgress, None);
        }
        self.left_out.retain(|known| {
            edits
                .iter()
                .all(|edit| (&edit.object, &edit.version) != (&known.object, &known.version))
        });
        self.attempt.failure = None;
        self.stage = if self.attempt.has_passed_canaries {
            RolloutStage::Spreading
        } else {
            RolloutStage::Canary
        };
    }

    pub(crate) fn revert(&mut self, stable: NumberedRevision) {
        if let Some(entry) = self.target_entry() {
            entry.outcome = RevisionOutcome::Reverted;
        }
        self.go_back(stable);
    }

    /// The target by its number and what it changes, such as `revision 3 (NodeTuning a: sysctl vm.swappiness=1)`.
    pub(crate) fn describe_target(&self) -> String {
        let number = self.target.number;
        match self.entry(number).filter(|entry| !entry.changes.is_empty()) {
            Some(entry) if entry.settings.is_empty() => {
                format!(
                    "revision {number} ({})",
                    some_of(entry.changes.iter().map(|change| &change.object))
                )
            }
            Some(entry) => {
                let objects = some_of(entry.changes.iter().map(|change| &change.object));
                format!("revision {number} ({objects}: {})", entry.settings.join(", "))
            }
            None => format!("revision {number}"),
        }
    }
}

/// Tells of a new target, or of its end.
pub fn event(pool: &Pool, next: &PoolRolloutSpec) -> Option<Event> {
    let (stored, object) = (pool.rollout(), ObjectId::of(pool.object?));
    let (reason, message) = match next.stage {
        RolloutStage::RollingBack if next.target != stored.target => {
            ("RollingBack", format!("going back to revision {}", next.target.number))
        }
        _ if next.target != stored.target => {
            ("NewRevision", format!("{} goes to its canaries", next.describe_target()))
        }
        RolloutStage::Stable if stored.stage != RolloutStage::Stable => {
            ("RevisionStable", format!("revision {} is stable", next.target.number))
        }
        _ => return None,
    };
    Some(object.normal(reason, &message))
}
