//! Every change of a revision is a trial. The journal notes what the host had, and a timer of systemd's
//! has `nodesmith host fall-back` put that back, unless the trial is confirmed first.
//!
//! The operator confirms a reboot or a restart once the node is healthy. A change that takes neither
//! stands once its result has reached the API server.

mod fall_back;
mod record;
#[cfg(test)]
mod tests;
mod timer;

pub use fall_back::{fall_back, resume};
pub use record::{Cause, FallenBack, Trial, import};

use k8s_openapi::jiff::Timestamp;

use super::error::Result;
use super::host::Host;
use super::journal::Journal;
use super::kit;
use super::sections::boot::{self, once};
use crate::api::{KubeletSpec, NodeStateSpec, Section};
use crate::digest::digest;
use crate::model::sections::{Content, kubelet_of_revision, remove, restoring_revision};
use record::{AfterBoot, BootTrial};

/// Whether a change of the section would be made on trial. The NodeConfig's timing never is, since
/// going back must not break its safe order.
pub fn is_asked_for(section: Section, spec: &NodeStateSpec, journal: &Journal) -> bool {
    let is_of_revision = match (section, &spec.kubelet) {
        (Section::Kubelet, Some(wanted)) => {
            let had = journal.settings().kubelet.unwrap_or_default();
            let has_timing = [wanted, &had]
                .iter()
                .any(|one: &&KubeletSpec| one.node_lease_duration_seconds.is_some());
            kubelet_of_revision(wanted, has_timing) != kubelet_of_revision(&had, has_timing)
                || journal.has_on_trial(section)
        }
        (section, _) => section != Section::ControlPlane,
    };
    is_of_revision && (timeout_in(spec).is_some() || journal.trial.is_some())
}

fn timeout_in(spec: &NodeStateSpec) -> Option<i64> {
    Some(spec.trial.or_else(|| spec.boot.as_ref()?.trial)?.timeout_seconds)
}

/// Opens a trial, or adds a section to the open one, before that section changes anything.
pub fn add(
    host: &dyn Host,
    journal: &mut Journal,
    section: Section,
    spec: &NodeStateSpec,
    now: Timestamp,
) -> Result {
    kit::install(host, journal)?;
    let mut trial = journal.trial.clone().unwrap_or_default();
    trial.id = digest(format!("{}/{}", trial.id, now).as_bytes());
    trial.timeout_seconds = timeout_in(spec).unwrap_or(trial.timeout_seconds);
    trial.is_repair = spec.trial.is_some_and(|asked| asked.repair);
    trial.boot_id = host.boot_id()?;
    put_section(section, spec, &mut trial.tried);
    // Live settings that have gone back must not be followed by the rest of their revision.
    let turn = spec.assignment.as_ref().filter(|turn| {
        turn.has_turn_under_way() && trial.tried.boot.is_none() && trial.tried.kubelet.is_none()
    });
    let coming = Section::OF_REVISION
        .into_iter()
        .filter(|section| turn.is_some_and(|turn| turn.has_to_come(*section)));
    trial.to_come =
        coming.filter_map(|section| Some((section, section.revision_in(spec)?.into()))).collect();
    match section {
        Section::Boot => {
            let (arguments, files) =
                (journal.boot.staged.clone(), journal.boot.files.running.clone());
            trial.boot.get_or_insert(BootTrial { arguments, files, boots: None }).boots = None;
        }
        Section::Kubelet => {
            trial
                .kubelet
                .get_or_insert(journal.components.get("kubelet").cloned().unwrap_or_default());
        }
        Section::Runtime | Section::ControlPlane | Section::Reboot => {}
    }
    journal.record(host, |journal| journal.trial = Some(trial.clone()))?;
    timer::start(host, &trial)
}

/// Notes that the next boot gets all of the trial.
pub fn note_staged(host: &dyn Host, journal: &mut Journal) -> Result {
    journal.record(host, |journal| {
        journal
            .trial
            .iter_mut()
            .flat_map(|trial| &mut trial.boot)
            .for_each(|boot| boot.boots = Some(0));
    })
}

/// Takes a trial into a new boot, or undoes it. It also finishes an undoing that has begun.
pub fn review(host: &dyn Host, journal: &mut Journal, now: Timestamp) -> Result {
    let Some(trial) = journal.open_trial() else { return resume(host, journal, now) };
    let boot_id = host.boot_id()?;
    if trial.boot_id == boot_id {
        return Ok(());
    }
    let has_missed_its_entry =
        journal.boot.once.is_some() && !once::is_running(&journal.boot, host)?;
    let cause = match trial.after_boot(has_missed_its_entry) {
        AfterBoot::GoesOn => {
            boot::note_boot(host, journal, now)?;
            return journal.record(host, |journal| {
                if let Some(Trial { boot: Some(boot), boot_id: own, .. }) = &mut journal.trial {
                    (*own, boot.boots) = (boot_id, boot.boots.map(|count| count + 1));
                }
            });
        }
        AfterBoot::Failed(message) => Cause { message: message.into(), is_verdict: true },
        // Once may be a power cut. Twice looks like the change's own doing.
        AfterBoot::Interrupted => Cause {
            message: "the host went down twice in the middle of the change".into(),
            is_verdict: journal.is_second_try(),
        },
    };
    fall_back(host, journal, cause, now)
}

/// Makes all that is on trial the host's own for good.
pub fn confirm(host: &dyn Host, journal: &mut Journal) -> Result {
    // A power cut before the journal's write still goes back whole.
    boot::make_default(host, journal)?;
    journal.record(host, |journal| {
        let settings = journal.settings();
        Section::OF_REVISION.into_iter().for_each(|section| keep_in(section, &settings, journal));
        // What has become of another section stands for as long as that is asked for.
        let passed = journal.trial.take().map(|trial| trial.main_revisions()).unwrap_or_default();
        journal.fallen_back.take_if(|fallen| {
            fallen.revisions == passed
                || !fallen.cause.is_verdict
                    && fallen.revisions.iter().any(|one| passed.contains(one))
        });
    })?;
    timer::remove_all(host)
}

/// Ends a trial that has left the host as it was, since there is nothing to confirm or to undo.
pub fn end_if_moot(host: &dyn Host, journal: &mut Journal) -> Result {
    if Section::OF_REVISION.into_iter().any(|section| journal.has_on_trial(section))
        || journal.trial.as_ref().is_some_and(|trial| trial.going_back.is_some())
    {
        return Ok(());
    }
    journal.record(host, |journal| {
        journal.trial = None;
        journal.boot.files.live.take_if(|change| !change.is_under_way());
    })?;
    timer::remove_all(host)
}

/// Keeps a section that the host has taken up without a trial, for its next boot.
pub fn keep(
    host: &dyn Host,
    journal: &mut Journal,
    section: Section,
    spec: &NodeStateSpec,
) -> Result {
    let revision = section.revision_in(spec).filter(|revision| *revision != restoring_revision());
    let is_on_trial =
        journal.trial.as_ref().is_some_and(|trial| section.revision_in(&trial.tried).is_some());
    if is_on_trial || revision == section.revision_in(&journal.confirmed) {
        return Ok(());
    }
    journal.record(host, |journal| keep_in(section, spec, journal))
}

/// A section that asks for the host's own values is not kept.
fn keep_in(section: Section, spec: &NodeStateSpec, journal: &mut Journal) {
    remove(section, &mut journal.confirmed);
    if section.revision_in(spec) != Some(restoring_revision()) {
        put_section(section, spec, &mut journal.confirmed);
    }
}

/// The files are on the host already, so their digest is enough.
fn put_section(section: Section, from: &NodeStateSpec, to: &mut NodeStateSpec) {
    Content::of(section, from).into_iter().for_each(|content| content.put_in(to));
    if let Some(boot) = to.boot.as_mut().filter(|boot| boot.files.is_some()) {
        boot.host_files = None;
    }
}
