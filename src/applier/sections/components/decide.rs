//! The next step towards the wanted files, for one component at a time.

use std::rc::Rc;

use k8s_openapi::jiff::Timestamp;

use super::observe::{Comparison, Facts, Progress, Seen};
use crate::api::SectionState::{Applied, Applying, Failed, Pending, Unsupported};
use crate::api::{Acknowledgement, ReadingState, Timing};
use crate::applier::components::Component;
use crate::applier::error::Error;
use crate::applier::fields::Changes;
use crate::applier::journal::{ComponentRecord, Unconfirmed};
use crate::applier::sections::step::{self, Inputs, Retry, Step, status};
use crate::model::readings::{THE_REST, reading};
use crate::syntax::duration;

pub struct Action {
    pub component: Rc<dyn Component>,
    pub change: Change,
}

#[derive(Debug)]
pub enum Change {
    /// Writes the new file.
    Begin {
        revision: String,
        from: String,
        to: String,
        changes: Changes,
        is_drained: bool,
        now: Timestamp,
    },
    /// A failure is recorded, and the restart is tried again until the time is up.
    Restart,
    /// Puts the previous file back, for this reason.
    RollBack(String),
    /// Restarts the component on the file that was put back, and then leaves this record.
    Recover(ComponentRecord),
    /// Only the journal changes.
    Record(ComponentRecord),
    UpdateCompanion,
}

impl step::Action for Action {
    fn name(&self) -> &'static str {
        match self.change {
            Change::Begin { .. } => "begin",
            Change::Restart => "restart",
            Change::RollBack(_) => "roll back",
            Change::Recover(_) => "recover",
            Change::Record(_) => "record",
            Change::UpdateCompanion => "update companion",
        }
    }

    fn disrupts(&self) -> bool {
        matches!(self.change, Change::Begin { .. } | Change::UpdateCompanion)
    }

    fn begins_change(&self) -> bool {
        matches!(self.change, Change::Begin { .. })
    }

    fn retry(&self) -> Retry {
        // A restart in every pass would never let a slow component come up.
        if self.disrupts() || matches!(self.change, Change::Recover(_)) {
            Retry::Later
        } else {
            Retry::NextPass
        }
    }
}

pub fn decide(facts: &Facts, inputs: &Inputs) -> Step<Action> {
    let steps = facts.components.iter().map(|seen| {
        let (status, change) = match (&seen.record.unconfirmed, &seen.progress) {
            (Some(change), Some(progress)) => {
                let message = format!("waiting for {} to come back", seen.component.name());
                (status(Applying, message), follow(seen, change, progress, inputs))
            }
            _ => compare(seen, facts, inputs.now),
        };
        Step {
            status,
            action: change.map(|change| Action { component: seen.component.clone(), change }),
        }
    });
    // What is under way comes first. Nothing new begins while a component is not in order.
    let urgency = |step: &Step<Action>| match (step.status.state, &step.action) {
        (Applying | Applied, Some(_)) => 0,
        (Applying, None) => 1,
        (Unsupported | Failed, _) => 2,
        (Pending, _) => 3,
        (Applied, None) => 4,
    };
    let done = || Step { status: status(Applied, ""), action: None };
    let mut next = steps.min_by_key(urgency).unwrap_or_else(done);
    if next.status.state == Applied {
        next.status.message = facts
            .components
            .iter()
            .find_map(|seen| seen.component.left_out(inputs.spec))
            .unwrap_or_default()
            .into();
        let comparisons =
            facts.components.iter().filter_map(|seen| seen.comparison.as_ref()?.as_ref().ok());
        let not_shown = comparisons.filter_map(|compared| compared.not_shown).take(1);
        next.status.readings =
            Some(not_shown.map(|why| reading(THE_REST, ReadingState::Skipped, why)).collect());
    }
    next.status.timing = facts.components.iter().find_map(|seen| {
        let Comparison { in_force, wanted, .. } = seen.comparison.as_ref()?.as_ref().ok()?;
        Some(Timing {
            current_seconds: seen.component.timing_seconds(in_force)?,
            wanted_seconds: seen.component.timing_seconds(wanted)?,
        })
    });
    next
}

/// Takes a change that awaits confirmation one step on.
fn follow(
    seen: &Seen,
    change: &Unconfirmed,
    progress: &Progress,
    inputs: &Inputs,
) -> Option<Change> {
    let ComponentRecord { changes, failure, .. } = &seen.record;
    let closed = |changes: &Changes, failure: &Option<_>| seen.record.closed(changes, failure);
    let (waited, limit) = (
        inputs.now.duration_since(change.started).as_secs_f64(),
        inputs.recovery_timeout.as_secs_f64(),
    );
    let is_overdue = waited >= limit;
    let problem = match (progress, &change.restart_error) {
        (Progress::Absent, _) => {
            let record = closed(&change.previous_changes, failure);
            return Some(if failure.is_some() {
                Change::Recover(record)
            } else {
                Change::Record(record)
            });
        }
        // Someone else's newer file is never replaced with an old one.
        (Progress::Overwritten, _) => return Some(Change::Record(closed(changes, failure))),
        (Progress::Running, _) => return Some(Change::Record(closed(changes, &None))),
        // Time in which nobody could look does not count.
        (Progress::CutOff, _) => {
            let unconfirmed = Some(Unconfirmed { started: inputs.now, ..change.clone() });
            return (waited > limit / 4.0)
                .then(|| Change::Record(ComponentRecord { unconfirmed, ..seen.record.clone() }));
        }
        (Progress::NotRestarted, Some(error)) if is_overdue => error.clone(),
        (Progress::NotRestarted, _) => return Some(Change::Restart),
        (Progress::NotRunning(error), _) if is_overdue => error.to_string(),
        (Progress::NotRunning(_), _) => return None,
    };
    let (name, path) = (seen.component.name(), seen.component.file());
    Some(Change::RollBack(format!(
        "{name} did not come back within {} ({problem}) and has its previous file again; \
         take the edit back, or make the change in {path} by hand",
        duration::describe(inputs.recovery_timeout)
    )))
}

/// Where a component stands that has no change under way.
fn compare(seen: &Seen, facts: &Facts, now: Timestamp) -> (Acknowledgement, Option<Change>) {
    let (name, record) = (seen.component.name(), &seen.record);
    let (compared, revision) = match seen.comparison.as_ref().zip(facts.revision.as_ref()) {
        None => return (status(Applied, ""), None),
        Some((Err(Error::Unsupported(why)), _)) => return (status(Unsupported, why), None),
        Some((Err(error), _)) => return (status(Failed, error.to_string()), None),
        Some((Ok(compared), revision)) => (compared, revision),
    };
    let Comparison { in_force, wanted, changes, not_running, outdated_companion, .. } = compared;
    let restart = |program: &str, one_at_a_time| Acknowledgement {
        one_at_a_time,
        ..status(Pending, format!("{program} needs a restart"))
    };
    if wanted.text == in_force.text {
        let settled = record.closed(changes, &None);
        return match (not_running, outdated_companion) {
            (Some(Error::Overridden(why)), _) => (status(Failed, why), None),
            (Some(error), _) => {
                let path = seen.component.file();
                (status(Applying, format!("{name} is not seen to run with {path}: {error}")), None)
            }
            _ if settled != *record => (status(Applied, ""), Some(Change::Record(settled))),
            (_, Some(companion)) => (restart(companion, true), Some(Change::UpdateCompanion)),
            _ => (status(Applied, ""), None),
        };
    }
    if let Some((_, message)) = record.failure.as_ref().filter(|(failed, _)| failed == revision) {
        return (status(Failed, message), None);
    }
    if let Some(upgrader) = facts.upgrader {
        return (status(Applying, format!("waiting for {upgrader} to finish")), None);
    }
    let needs_drain = seen.component.needs_drain(in_force, wanted);
    let begin = Change::Begin {
        revision: revision.clone(),
        from: in_force.text.clone(),
        to: wanted.text.clone(),
        changes: changes.clone(),
        is_drained: needs_drain,
        now,
    };
    (
        Acknowledgement {
            needs_drain,
            ..restart(name, seen.component.is_one_at_a_time(in_force, wanted))
        },
        Some(begin),
    )
}
