//! A pool stands still while its policy cannot be read, or its change has failed.

use super::Situation;
use crate::api::Section;
use crate::model::fleet::Machine;
use crate::model::object::name_of;
use crate::model::outcome::Wait;
use crate::model::policy::failure_of;
use crate::model::problem::Reason;

pub fn check(machine: &Machine, section: Section, situation: &Situation) -> Result<(), Wait> {
    let Some(policy) = situation.fleet.pool_of(machine).and_then(|pool| pool.policy.as_ref())
    else {
        return Ok(());
    };
    if let Err(invalid) = &policy.rules {
        return Err(Wait::held(
            Reason::InvalidPolicy.name(),
            format!("RolloutPolicy {}: {invalid}", name_of(policy.object)),
        ));
    }
    // What is good must be on record before anything changes.
    if policy.record.is_none() {
        return Err(Wait::in_progress("Settling", "its RolloutPolicy is new"));
    }
    let record = machine.pool.and_then(|pool| situation.progress.records.get(pool));
    let failure = record
        .zip(machine.revision(section))
        .and_then(|(record, revision)| failure_of(record, section, revision));
    // The node that has failed may try again, or it could never recover.
    match failure.filter(|one| one.node != machine.name()) {
        Some(failure) => Err(Wait::held(
            Reason::RolloutFailed.name(),
            format!("the change has failed on {}", failure.node),
        )),
        // Without a policy, a node that has started finishes in spite of a pause.
        None => super::pause::check(machine, section, situation),
    }
}
