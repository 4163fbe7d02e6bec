//! A node begins on a revision only if it can apply all of it, and takes its sections in order.

use super::{Applicant, Situation, order};
use crate::api::{Section, SectionState};
use crate::model::wait::{Wait, WaitReason};

/// Closed while another section of the turn cannot be applied, or comes first.
pub fn check(
    Applicant { machine, section, .. }: &Applicant,
    situation: &Situation,
) -> Result<(), Wait> {
    if machine.is_offered(*section) {
        for other in machine
            .offer()
            .into_iter()
            .flat_map(|offer| &offer.sections)
            .filter(|other| *other != section)
        {
            match machine.status(*other) {
                None => {
                    return Err(Wait::in_progress(
                        WaitReason::NoApplier,
                        "no applier has reported on the change",
                    ));
                }
                Some(status)
                    if matches!(status.state, SectionState::Failed | SectionState::Unsupported) =>
                {
                    let message = format!(
                        "it cannot change its {}, which come with the same revision",
                        other.title()
                    );
                    return Err(Wait::held(WaitReason::NodeFailed, message));
                }
                Some(status) if status.state == SectionState::Pending => {
                    order::check_section(machine, *other, situation)?
                }
                Some(_) => {}
            }
        }
    }
    let is_of_turn = |section: Section| machine.is_offered(section) || machine.owes(section);
    let boot = machine.status(Section::Boot).filter(|status| status.state == SectionState::Pending);
    let comes_later = match section {
        Section::Boot => boot.is_some_and(|boot| boot.after_kubelet),
        // The kubelet's settings may rest on the huge pages and the CPUs of the new boot.
        Section::Kubelet if is_of_turn(Section::Boot) && is_of_turn(Section::Kubelet) => {
            machine.is_unanswered(Section::Boot)
                || machine.is(Section::Boot, SectionState::Applying)
                || boot.is_some_and(|boot| !boot.after_kubelet)
        }
        _ => false,
    };
    if !comes_later {
        return Ok(());
    }
    let first =
        if *section == Section::Boot { "the kubelet's change" } else { "the node's reboot" };
    Err(Wait::in_progress(WaitReason::WaitingForReboot, format!("{first} comes first")))
}
