//! A change goes to its canaries first.

use super::Situation;
use crate::api::Section;
use crate::message::some_of;
use crate::model::fleet::Machine;
use crate::model::outcome::{WAITING_FOR_CANARIES, Wait};
use crate::model::policy::change_name;

pub fn check(machine: &Machine, section: Section, situation: &Situation) -> Result<(), Wait> {
    check_beside(machine, section, situation, &[])
}

/// `admitted` are the nodes that this pass has let start already.
pub fn check_beside(
    machine: &Machine,
    section: Section,
    situation: &Situation,
    admitted: &[(&Machine, Section)],
) -> Result<(), Wait> {
    let Some((count, soak)) = situation.fleet.rules(machine).and_then(|rules| rules.canary) else {
        return Ok(());
    };
    let change = |one: &Machine, section| Some(change_name(section, one.revision(section)?));
    let Some(first) = machine
        .pool
        .zip(change(machine, section))
        .and_then(|key| situation.progress.canaries.get(&key))
    else {
        return Ok(());
    };
    let alike = admitted.iter().filter(|(one, its)| {
        one.pool == machine.pool && change(one, *its) == change(machine, section)
    });
    let first = Vec::from_iter(first.iter().copied().chain(alike.map(|(one, _)| one.name())));
    match first.len() < count || first.contains(&machine.name()) {
        true => Ok(()),
        false => Err(Wait::in_progress(
            WAITING_FOR_CANARIES,
            format!(
                "{} must stay healthy for {} first",
                some_of(first),
                crate::syntax::duration::describe(soak)
            ),
        )),
    }
}
