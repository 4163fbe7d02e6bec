//! The trial's part in a pass: it covers each change, takes the operator's word, and shows in the statuses.

use super::{Pass, failed};
use crate::api::{Acknowledgement, Assignment, Impact, Section, SectionState, TrialState};
use crate::applier::error::{Error, Result};
use crate::applier::journal::Journal;
use crate::applier::kit;
use crate::applier::sections::boot::files;
use crate::applier::sections::runtime::must_wait;
use crate::applier::sections::status;
use crate::applier::trial::{self, Cause};
use crate::message::shorten;

impl Pass<'_> {
    /// Runs a step that belongs to no section. Its error shows in the sections that are on trial.
    fn step(&mut self, step: impl FnOnce(&mut Journal) -> Result) {
        if let Ok(journal) = &mut self.journal
            && let Err(error) = step(journal)
        {
            if error.is_full_disk() {
                kit::free_reserve(self.host);
            }
            tracing::warn!(%error, "the host's trial is held up");
            self.trouble.get_or_insert(failed(&error));
        }
    }

    /// Before any section: follows a new boot, and hears whether the trial is confirmed or withdrawn.
    pub(super) fn follow_trial(&mut self) {
        let (host, now) = (self.host, self.environment.now());
        self.step(|journal| trial::review(host, journal, now));
        let Some(state) = self.state().cloned() else { return };
        self.step(|journal| {
            let is_rebooting = journal
                .boot
                .attempt
                .as_ref()
                .is_some_and(|one| one.boot_id == journal.boot.boot_id);
            if journal
                .open_trial()
                .is_some_and(|open| state.spec.confirmed_trial == Some(open.token()))
                && !is_rebooting
            {
                trial::confirm(host, journal)?;
            }
            // A trial that was only interrupted is remembered until the same has been through a whole one.
            journal.record(host, |journal| {
                let uid = &state.metadata.uid;
                journal
                    .fallen_back
                    .take_if(|fallen| !fallen.is_still_asked(&state.spec, uid.as_ref()));
                journal.fallen_back.iter_mut().for_each(|fallen| fallen.told_to.clone_from(uid));
            })
        });
    }

    /// Whether the host leaves its sections alone, since it is undoing them or has undone them.
    pub(super) fn has_gone_back(&self, section: Section) -> bool {
        let Ok(journal) = &self.journal else { return false };
        let is_going = journal.trial.is_some() && journal.open_trial().is_none();
        let has_gone = journal.fallen_back.as_ref().is_some_and(|fallen| {
            let disrupted = fallen.covers(Section::Boot) || fallen.covers(Section::Kubelet);
            fallen.covers(section) || disrupted && section != Section::Runtime
        });
        (is_going || has_gone) && Section::OF_REVISION.contains(&section)
    }

    /// Puts a change of the section on trial, if the NodeState asks for that.
    pub(super) fn cover(&mut self, section: Section) -> Result {
        match &mut self.journal {
            Ok(journal)
                if self.host.runs_systemd()
                    && trial::is_asked_for(section, &self.spec, journal) =>
            {
                trial::add(self.host, journal, section, &self.spec, self.environment.now())
            }
            // The shutdown may end this pass, and the next kubelet may not start without the kit.
            Ok(journal) if self.host.runs_systemd() && section == Section::Boot => {
                _ = kit::install(self.host, journal).and_then(|()| self.keep_applied());
                Ok(())
            }
            _ => Ok(()),
        }
    }

    /// As [`Self::cover`], for live settings that the host has yet to report on. They are still set on a
    /// host that can take no trial, whose status then says why it will boot without them.
    pub(super) fn cover_live_change(&mut self) -> Result {
        let (Some(state), Ok(journal)) = (self.state(), &self.journal) else { return Ok(()) };
        let revision = Section::Runtime.revision_in(&self.spec);
        let had = journal.settings();
        let is_open = matches!(Section::Runtime.state(state), None | Some(SectionState::Applying))
            || journal.fallen_back.is_some();
        let is_other = revision.is_some_and(|revision| {
            revision
                != Section::Runtime
                    .revision_in(&had)
                    .unwrap_or(crate::model::sections::restoring_revision())
        });
        // Its trial begins after the boot that it waits for.
        let is_deferred =
            self.boot_id.as_ref().is_some_and(|boot| must_wait(&self.spec, &journal.runtime, boot))
                && !self.spec.assignment.as_ref().is_some_and(Assignment::has_turn_under_way);
        if !is_open
            || is_deferred && journal.trial.is_none()
            || !is_other
            || journal.trial.is_none() && kit::check(self.host, Vec::new()).is_err()
        {
            return Ok(());
        }
        // Another try without the link could only end as the last one has.
        if journal.fallen_back.is_some() && !self.environment.is_connected() {
            return Err(Error::Missing("the link to the API server".into()));
        }
        self.cover(Section::Runtime)
    }

    /// A change that takes no permit stands once its result has reached the API server.
    pub(super) fn confirm_live_change(&mut self) {
        let (host, Some(state)) = (self.host, self.state()) else { return };
        // A host that has gone back from the rest of its turn has nothing more to wait for.
        let is_in_turn = !self.has_gone_back(Section::Boot)
            && state
                .spec
                .assignment
                .as_ref()
                .is_some_and(|assignment| assignment.has_turn_under_way());
        let reported = Section::Runtime
            .status(state)
            .filter(|status| status.state != SectionState::Applying && !is_in_turn);
        let Some(reported) = reported.map(|status| status.revision.clone()) else { return };
        self.step(|journal| {
            let is_live =
                !journal.has_on_trial(Section::Boot) && !journal.has_on_trial(Section::Kubelet);
            match journal.open_trial().and_then(|open| open.tried.runtime.as_ref()) {
                Some(tried) if is_live && tried.revision == reported => {
                    trial::confirm(host, journal)
                }
                _ => Ok(()),
            }
        });
    }

    /// Adds to a section's status what its trial has come to.
    pub(super) fn show_trial(&self, section: Section, found: Acknowledgement) -> Acknowledgement {
        let Ok(journal) = &self.journal else { return found };
        let is_tried =
            journal.trial.as_ref().is_some_and(|trial| section.revision_in(&trial.tried).is_some());
        let found = match self.trouble.as_ref().filter(|_| is_tried) {
            Some(trouble) => {
                Acknowledgement { state: trouble.state, message: trouble.message.clone(), ..found }
            }
            None => found,
        };
        let is_running = match section {
            Section::Boot => journal.runs_trial_boot(),
            Section::Kubelet => journal.has_on_trial(section),
            _ => false,
        };
        match (journal.open_trial(), &journal.fallen_back) {
            (Some(open), _) if is_running => Acknowledgement {
                trial: Some(TrialState::Running),
                trial_id: Some(open.token()),
                impact: match section {
                    Section::Boot
                        if found.state != SectionState::Pending && journal.goes_back_live() =>
                    {
                        found.impact.or(Some(Impact::None))
                    }
                    _ => found.impact,
                },
                ..found
            },
            (None, Some(fallen))
                if fallen.covers(section)
                    || found.state == SectionState::Pending && self.has_gone_back(section) =>
            {
                let message = format!(
                    "{}, so it has gone back to its earlier {}",
                    fallen.cause.message,
                    section.title()
                );
                Acknowledgement {
                    trial: Some(TrialState::FellBack),
                    timing: found.timing,
                    ..status(SectionState::Failed, message)
                }
            }
            _ => found,
        }
    }

    /// The status of a section that is being undone.
    pub(super) fn going_back(&self, section: Section) -> Option<Acknowledgement> {
        let going = self.journal.as_ref().ok()?.trial.as_ref()?.going_back.as_ref()?;
        let message = format!("{}, so it is going back", going.cause.message);
        Section::OF_REVISION.contains(&section).then(|| status(SectionState::Applying, message))
    }

    /// After all sections: no part of a change stays once another has failed and has been taken back.
    /// Gives whether the host has gone back.
    pub(super) fn settle_trial(&mut self) -> bool {
        let (host, now) = (self.host, self.environment.now());
        let failure = self.state().zip(self.journal.as_ref().ok()).and_then(|(state, journal)| {
            let tried = &journal.open_trial()?.tried;
            [Section::Boot, Section::Kubelet].into_iter().find_map(|section| {
                let status =
                    section.status(state).filter(|status| status.state == SectionState::Failed)?;
                let is_taken_back = section.revision_in(tried) == Some(&status.revision)
                    && !journal.has_on_trial(section);
                (is_taken_back && !journal.runs_trial_boot())
                    .then(|| shorten(&status.message, 1024))
            })
        });
        let mut has_gone_back = false;
        self.step(|journal| {
            trial::end_if_moot(host, journal)?;
            let Some(message) = failure.filter(|_| journal.trial.is_some()) else { return Ok(()) };
            has_gone_back = true;
            let is_verdict = !journal.is_owed_a_second_try();
            trial::fall_back(host, journal, Cause { message, is_verdict }, now)
        });
        self.is_busy |= has_gone_back;
        has_gone_back
    }

    /// Keeps each section that the host has taken up without a trial, for its next boot.
    fn keep_applied(&mut self) -> Result {
        let (host, Ok(journal)) = (self.host, &mut self.journal) else { return Ok(()) };
        for section in
            Section::ALL.into_iter().filter(|section| section.revision_in(&self.spec).is_some())
        {
            let status = self.orders.as_ref().and_then(|orders| section.status(&orders.state));
            // Live settings that have failed are still the ones to boot with.
            let is_taken_up = status.is_some_and(|status| {
                status.state == SectionState::Applied
                    || section == Section::Runtime
                        && !matches!(status.state, SectionState::Applying | SectionState::Pending)
                        && status.trial.is_none()
            });
            if is_taken_up {
                trial::keep(host, journal, section, &self.spec)?;
            }
        }
        Ok(())
    }

    /// Keeps what the host needs to do without the cluster, for as long as it has something of ours.
    pub(super) fn keep_kit(&mut self) -> Result {
        self.keep_applied()?;
        let (host, Ok(journal)) = (self.host, &mut self.journal) else { return Ok(()) };
        if journal.is_blank() {
            return if Journal::is_stored(host) { kit::remove(host, journal) } else { Ok(()) };
        }
        files::forget_the_rest(host, journal)?;
        if host.runs_systemd() { kit::install(host, journal) } else { Ok(()) }
    }
}
