//! A node whose drain has run out of time is back at work for as long, so that the others can go.

use k8s_openapi::jiff::Timestamp;

use super::{Applicant, Situation};
use crate::model::claim::TIMED_OUT_ANNOTATION;
use crate::model::fleet::Machine;
use crate::model::wait::{Wait, WaitReason};

/// When the node's last drain ran out of time, unless one has finished since.
pub fn timed_out_at(machine: &Machine) -> Option<Timestamp> {
    machine.node.annotation(TIMED_OUT_ANNOTATION)?.parse().ok()
}

/// Closed while the node's last drain has run out of time.
pub fn check(
    Applicant { machine, section, .. }: &Applicant,
    Situation { scene, .. }: &Situation,
) -> Result<(), Wait> {
    let (Some(limit), Some(at)) = (scene.fleet.rules(machine).drain_timeout, timed_out_at(machine))
    else {
        return Ok(());
    };
    let end = at.checked_add(limit).unwrap_or(at);
    if !machine.impact(*section).drains() || end <= scene.now {
        return Ok(());
    }
    let message = format!("its drain has run out of time, and is tried again from {end:.0}");
    Err(Wait::in_progress(WaitReason::DrainTimedOut, message).until(end))
}
