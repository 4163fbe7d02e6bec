//! Shows what has failed on a node on the NodeTuning that asked for it.

use std::collections::BTreeMap;

use k8s_openapi::jiff::Timestamp;

use super::status::Findings;
use crate::api::{LeftOutReason, Section, SectionState, SourceKind};
use crate::message::some_of;
use crate::model::fleet::{Fleet, Machine, Pool};
use crate::model::outcome::Outcome;
use crate::model::problem::Reason;
use crate::model::world::Settings;

/// Each node may fail in words of its own.
const MAX_MESSAGES: usize = 10;

pub fn report(
    fleet: &Fleet,
    settings: &Settings,
    now: Timestamp,
    findings: &mut Findings,
    outcome: &mut Outcome,
) {
    for pool in fleet.pools.values() {
        report_left_out(pool, findings);
    }
    let mut alike = BTreeMap::<_, Vec<_>>::new();
    for machine in &fleet.machines {
        let runtime = machine.state.and_then(|state| state.spec.runtime.as_ref());
        if let Some(owner) = runtime.and_then(|runtime| runtime.node_tuning.clone())
            && let Some(status) = machine
                .status(Section::Runtime)
                .filter(|one| !one.message.is_empty() && one.state != SectionState::Applying)
        {
            let has_failed = !matches!(status.state, SectionState::Applied | SectionState::Pending);
            let start = if has_failed { "not set on" } else { "on" };
            alike
                .entry((owner, !has_failed, start, status.message.clone()))
                .or_default()
                .push(machine.name());
        }
        if let Some(owner) = machine.pool.and_then(|pool| findings.giving_arguments_to(pool))
            && let Some(message) = boot_failure(machine, settings, now, outcome)
        {
            alike
                .entry((owner.into(), false, "arguments not in effect on", message))
                .or_default()
                .push(machine.name());
        }
    }
    let mut told = BTreeMap::<_, usize>::new();
    for ((owner, is_note, start, message), nodes) in alike {
        let count = told.entry(owner.clone()).or_default();
        *count += 1;
        if !is_note {
            findings.count_failed(&owner, &nodes);
        }
        let reason = if is_note { Reason::Warning } else { Reason::NodeFailed };
        if *count <= MAX_MESSAGES {
            findings.degraded(&owner, reason, format!("{start} {}: {message}", some_of(nodes)));
        }
    }
}

/// Says on each NodeTuning that a pool does without its last edit, unless its own checks say why.
fn report_left_out(pool: &Pool, findings: &mut Findings) {
    for edit in
        pool.rollout().held_edits().filter(|edit| edit.object.kind == SourceKind::NodeTuning)
    {
        let message = format!("pool {} does without its last edit: {}", pool.name, edit.message);
        match edit.reason {
            LeftOutReason::Failed => {
                findings.degraded(&edit.object.name, Reason::RolloutFailed, message)
            }
            LeftOutReason::Invalid if findings.is_degraded(&edit.object.name) => {}
            _ => findings.warning(&edit.object.name, message),
        }
    }
}

fn boot_failure(
    machine: &Machine,
    settings: &Settings,
    now: Timestamp,
    outcome: &mut Outcome,
) -> Option<String> {
    let status = machine.status(Section::Boot);
    match status.map(|status| status.state) {
        Some(SectionState::Failed | SectionState::Unsupported) => Some(status?.message.clone()),
        Some(SectionState::Applied | SectionState::Pending) => None,
        Some(SectionState::Applying) | None => {
            let claim =
                machine.claim_for(Section::Boot).filter(|claim| claim.phase.may_have_acted())?;
            let deadline = claim.deadline(settings)?;
            if now < deadline {
                outcome.wake_by(deadline);
            }
            (deadline <= now).then(|| claim.describe_overdue(machine.name(), settings))
        }
    }
}
