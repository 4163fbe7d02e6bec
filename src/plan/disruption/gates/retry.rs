//! A node whose drain has run out of time is back at work for as long, so that the others can go.

use k8s_openapi::jiff::Timestamp;

use super::Situation;
use crate::api::Section;
use crate::model::claim::TIMED_OUT_ANNOTATION;
use crate::model::fleet::Machine;
use crate::model::outcome::Wait;

pub fn timed_out_at(machine: &Machine) -> Option<Timestamp> {
    machine.node.annotation(TIMED_OUT_ANNOTATION)?.parse().ok()
}

pub fn check(machine: &Machine, section: Section, situation: &Situation) -> Result<(), Wait> {
    let limit = situation.fleet.rules(machine).and_then(|rules| rules.drain_timeout);
    let end = limit.zip(timed_out_at(machine)).and_then(|(limit, at)| at.checked_add(limit).ok());
    match end.filter(|end| machine.impact(section).drains() && situation.now < *end) {
        Some(end) => Err(Wait {
            until: Some(end),
            ..Wait::in_progress(
                "DrainTimedOut",
                format!("its drain has run out of time, and is tried again from {end:.0}"),
            )
        }),
        None => Ok(()),
    }
}
