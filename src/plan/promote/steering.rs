//! What `nodesmith rollout` asks of a pool. The command checks a request with this code, and leaves it in
//! an annotation; the operator carries it out with the same code.

use serde::{Deserialize, Serialize};

use crate::api::{
    FailureKind, LeftOutEdit, LeftOutReason, NumberedRevision, PoolRolloutSpec, RebootCause,
    RebootRound, RevisionEntry, RevisionFailure, RevisionNumber, RevisionOutcome, RolloutStage,
};

/// On a PoolRollout: a [`SteeringRequest`] as JSON, until the operator has taken it up.
pub const REQUEST_ANNOTATION: &str = "nodesmith.io/request";

/// One command.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "command", rename_all = "camelCase")]
pub enum SteeringRequest {
    /// The command has worked the revision out, so that a request which is seen twice goes back once.
    Undo {
        to: RevisionNumber,
        /// Set without `--to`. An edit that has yet to become a revision is then all that is undone.
        #[serde(default)]
        last: bool,
    },
    Retry,
    Promote {
        revision: RevisionNumber,
        now: bool,
    },
    Pause,
    Resume,
    Skip {
        node: String,
    },
    /// Without nodes, it is for all of the pool's.
    Reboot {
        nodes: Vec<String>,
        now: bool,
    },
    /// The same.
    CancelReboot {
        nodes: Vec<String>,
    },
}

/// Why a request changes nothing.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum BadRequest {
    #[error("there is no revision {0} in its history")]
    NoSuchRevision(RevisionNumber),
    #[error("it has never run revision {0} well, so it cannot go back to that")]
    NeverStable(RevisionNumber),
    #[error("it is at revision {0} already")]
    AlreadyThere(RevisionNumber),
    #[error("it is going back to revision {0} already; give --to for another")]
    GoingBack(RevisionNumber),
    #[error("revision {0} has been taken back already; give --to to go back further")]
    GoneBack(RevisionNumber),
    #[error("it has no earlier revision; --to 0 takes all of nodesmith's settings off its hosts")]
    OnlyBaseline,
    #[error("it has no earlier revision to go back to")]
    NothingEarlier,
    #[error("nothing of it has failed or has been undone")]
    NothingToRetry,
    #[error("no reboot that a person has asked for is waiting")]
    NothingToCancel,
    #[error("no revision of it is on its way")]
    NothingToPromote,
    #[error("revision {0} has failed; undo it, retry it, or edit it")]
    HasFailed(RevisionNumber),
    #[error("it has no node {0}")]
    NoSuchNode(String),
}

/// Where `undo` goes by default: to the stable revision, or from there to the one that it changed.
pub fn way_back(rollout: &PoolRolloutSpec) -> Result<RevisionNumber, BadRequest> {
    let stable = rollout.stable.as_ref().ok_or(BadRequest::NothingEarlier)?;
    if rollout.stage == RolloutStage::RollingBack {
        return Err(BadRequest::GoingBack(stable.number));
    }
    if stable.id != rollout.target.id {
        return Ok(stable.number);
    }
    let has_failed =
        |entry: &&RevisionEntry| entry.revision.number > stable.number && entry.failure.is_some();
    if let Some(entry) = rollout.history.last().filter(has_failed) {
        return Err(BadRequest::GoneBack(entry.revision.number));
    }
    // The revision before it in the history may be one that was undone.
    let base = &rollout.entry(stable.number).ok_or(BadRequest::NothingEarlier)?.base;
    if base.is_empty() {
        return Err(BadRequest::OnlyBaseline);
    }
    let is_base = |entry: &&RevisionEntry| {
        entry.was_stable && entry.revision.number < stable.number && entry.revision.id == *base
    };
    rollout
        .history
        .iter()
        .rfind(is_base)
        .map(|entry| entry.revision.number)
        .ok_or(BadRequest::NothingEarlier)
}

/// Changes `rollout` as the request asks, but for the nodes of a reboot, which only the operator knows enough
/// of. `brought` are the edits of its target.
pub fn carry_out(
    request: &SteeringRequest,
    rollout: &mut PoolRolloutSpec,
    nodes: &[&str],
    brought: &[LeftOutEdit],
) -> Result<(), BadRequest> {
    match request {
        SteeringRequest::Undo { to, .. } => undo(rollout, *to)?,
        SteeringRequest::Retry => retry(rollout)?,
        SteeringRequest::Promote { revision, now } => {
            let mut has_round = false;
            for round in
                rollout.open_rounds_mut().filter(|round| *now || !round.has_passed_canaries)
            {
                (round.skips_soak, has_round) = (true, true);
                round.skips_window |= now;
            }
            promote(rollout, *revision, *now)
                .or_else(|refusal| if has_round { Ok(()) } else { Err(refusal) })?
        }
        SteeringRequest::Reboot { .. } => {}
        SteeringRequest::CancelReboot { .. } => {
            rollout
                .open_rounds()
                .find(|round| round.cause == RebootCause::Request)
                .ok_or(BadRequest::NothingToCancel)?;
        }
        SteeringRequest::Pause => rollout.paused = true,
        SteeringRequest::Resume => rollout.paused = false,
        SteeringRequest::Skip { node } => skip(rollout, node, nodes, brought)?,
    }
    Ok(())
}

fn promote(
    rollout: &mut PoolRolloutSpec,
    revision: RevisionNumber,
    now: bool,
) -> Result<(), BadRequest> {
    if rollout.stage == RolloutStage::Failed {
        return Err(BadRequest::HasFailed(rollout.target.number));
    }
    // With `now`, it also serves nodes that are still behind the stable revision.
    if revision != rollout.target.number || rollout.stage != RolloutStage::Canary && !now {
        return Err(BadRequest::NothingToPromote);
    }
    rollout.attempt.skips_soak = rollout.stage == RolloutStage::Canary;
    rollout.attempt.skips_window |= now;
    Ok(())
}

fn undo(rollout: &mut PoolRolloutSpec, number: RevisionNumber) -> Result<(), BadRequest> {
    let to = match rollout.entry(number) {
        Some(entry) if entry.was_stable => entry.revision.clone(),
        Some(_) => return Err(BadRequest::NeverStable(number)),
        None if number == RevisionNumber(0) => NumberedRevision::baseline(),
        None => return Err(BadRequest::NoSuchRevision(number)),
    };
    if to == rollout.target {
        return Err(BadRequest::AlreadyThere(number));
    }
    let undone = rollout.target.number;
    for entry in rollout
        .history
        .iter_mut()
        .filter(|entry| entry.revision.number == undone && entry.failure.is_none())
    {
        entry.outcome = RevisionOutcome::Undone;
    }
    for entry in rollout.history.iter_mut().filter(|entry| entry.revision.number == number) {
        entry.outcome = RevisionOutcome::Succeeded;
    }
    rollout.go_back(to);
    Ok(())
}

/// Lets the edits that were held back into a new revision.
fn retry(rollout: &mut PoolRolloutSpec) -> Result<(), BadRequest> {
    let is_held_back =
        |edit: &LeftOutEdit| matches!(edit.reason, LeftOutReason::Failed | LeftOutReason::Undone);
    if rollout.stage != RolloutStage::Failed
        && !rollout.held_edits().any(is_held_back)
        && rollout.first_tries.iter().all(|one| one.is_retried)
        && rollout.reboot_failure().is_none()
    {
        return Err(BadRequest::NothingToRetry);
    }
    rollout.first_tries.iter_mut().for_each(|one| one.is_retried = true);
    for round in rollout.open_rounds_mut() {
        round.failure.clone().inspect(|failure| round.leave_out(&failure.node));
        round.set_failure(None);
    }
    rollout.left_out.retain(|edit| !is_held_back(edit));
    if rollout.stage == RolloutStage::Failed {
        match rollout.stable.clone() {
            Some(stable) => rollout.go_back(stable),
            None => rollout.resume(&[]),
        }
    }
    Ok(())
}

fn skip(
    rollout: &mut PoolRolloutSpec,
    node: &str,
    nodes: &[&str],
    brought: &[LeftOutEdit],
) -> Result<(), BadRequest> {
    if !nodes.contains(&node) {
        return Err(BadRequest::NoSuchNode(node.into()));
    }
    if !rollout.skips(node) {
        rollout.attempt.skipped.push(node.into());
    }
    rollout.attempt.canaries.retain(|canary| canary.name != node);
    // A node that the change has broken is evidence against it, skipped or not.
    let is_no_verdict = |failure: &RevisionFailure| {
        failure.node == node && matches!(failure.kind, FailureKind::Silent | FailureKind::Refused)
    };
    let has_not_broken = |round: &&mut RebootRound| {
        round.failure.as_ref().is_none_or(|failure| failure.node != node || is_no_verdict(failure))
    };
    rollout.open_rounds_mut().filter(has_not_broken).for_each(|round| round.leave_out(node));
    if rollout.attempt.failure.as_ref().is_some_and(is_no_verdict) {
        rollout.resume(brought);
    }
    Ok(())
}
