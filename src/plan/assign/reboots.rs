//! Tells a host which boot is to end, and which file to look for.

use crate::api::{NodeStateSpec, RebootSpec, Section};
use crate::model::claim::Phase;
use crate::model::fleet::{Machine, Pool};

/// Sets the section `reboot`.
pub fn ask(spec: &mut NodeStateSpec, machine: &Machine, pool: &Pool) {
    let (stored, claim) =
        (spec.reboot.take().unwrap_or_default(), machine.claim_for(Section::Reboot));
    // A host that may be going down is not asked anything else.
    let boot_id = match claim
        .is_some_and(|claim| claim.phase.may_have_acted() && claim.phase != Phase::Failed)
    {
        true => stored.boot_id,
        false => pool.rollout().round_of(machine.name()).map(|(_, boot)| boot.into()),
    };
    // A policy that cannot be read must not make a file look new.
    let when_file_exists = if pool.policy.invalid.is_some() {
        stored.when_file_exists
    } else {
        pool.policy.rules.sentinel.clone()
    };
    let file_seen_in = match machine.state.and_then(|state| Section::Reboot.last_status(state)) {
        Some(status) => {
            stored.file_seen_in.or(status.boot_id.clone()).filter(|_| status.has_sentinel)
        }
        None => stored.file_seen_in,
    };
    if boot_id.is_some() || when_file_exists.is_some() || claim.is_some() {
        let revision = boot_id.as_ref().map_or("none".into(), |boot| format!("end-{boot}"));
        spec.reboot = Some(RebootSpec { revision, boot_id, when_file_exists, file_seen_in });
    }
}
