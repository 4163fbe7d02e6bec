//! The next step towards the wanted kernel arguments.

use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;

use super::assess::{assess, in_effect, running, to_stage};
use super::files::Drift;
use super::files::live::WATCH_TIME;
use super::observe::Facts;
use crate::api::TrialState;
use crate::api::{BootSpec, HostFiles, Section, SectionState};
use crate::applier::journal::LiveChange;
use crate::applier::running::Running;
use crate::applier::sections::step::{self, Inputs, Retry, Step, status};
use crate::model::file_costs::{self, FileStep};

#[derive(Debug, PartialEq)]
pub enum Action {
    /// Records which arguments of this boot are ours, and which files it has had.
    NoteBoot(String, Running, String),
    /// Takes back files for a reboot that has not come.
    RestoreFiles,
    /// Writes again what has gone of the files that the host has booted with.
    RepairFiles(Arc<HostFiles>),
    /// Takes the files that the host has already for ours, which costs no reboot.
    AdoptFiles(Option<Arc<HostFiles>>),
    /// Keeps what the host has since made of its own files, so that this is what comes back.
    KeepNewerFiles,
    /// Takes for ours the wanted arguments that the host had of its own, and would lose at its next boot.
    AdoptArguments(Running),
    /// Records that the last reboot has worked, or no longer matters.
    CloseAttempt,
    /// Gives the boot loader arguments with which the host would boot as it runs now.
    Stage(Vec<String>),
    /// Takes back a change of the boot loader that was not completed.
    Restore(Vec<String>),
    StageAndReboot {
        spec: BootSpec,
        loader: LoaderStep,
        now: Timestamp,
    },
    /// Takes away a one-time entry that has not been booted.
    EndOnce,
    /// The second part of `StageAndReboot`. A boot loader can take minutes, in which the node may be uncordoned.
    Reboot(BootSpec, Timestamp),
    /// Takes back the arguments of a reboot that is late, and no longer wanted.
    Withdraw(Vec<String>),
    /// The applier may have died just before it asked.
    AskAgain(Timestamp),
    /// The reboot has not come.
    GiveUp,
    /// Changes files that take these steps in place of a reboot.
    SwitchFiles(Option<Arc<HostFiles>>, Vec<FileStep>, Timestamp),
    /// Takes those of its steps that a crash has left.
    FinishSwitch(Timestamp),
    /// Begins to watch its services, or ends that.
    Watch(Option<Timestamp>),
    /// Goes back from it, for this reason.
    UndoSwitch(String, Timestamp),
}

/// What the boot loader is told before a reboot.
#[derive(Debug, PartialEq)]
pub enum LoaderStep {
    /// To boot the arguments once.
    Once,
    Default,
    /// Nothing, since a disk is sealed to its menu. The arguments stay the same.
    None,
}

impl step::Action for Action {
    fn name(&self) -> &'static str {
        match self {
            Self::NoteBoot(..) => "note",
            Self::CloseAttempt => "close",
            Self::Stage(_) | Self::Withdraw(_) => "stage",
            Self::EndOnce => "once",
            Self::SwitchFiles(..) => "switch",
            Self::UndoSwitch(..) => "switch back",
            Self::FinishSwitch(_) => "finish",
            Self::Watch(_) => "watch",
            Self::AdoptFiles(_) => "adopt files",
            Self::AdoptArguments(_) => "adopt arguments",
            Self::KeepNewerFiles => "keep",
            Self::Restore(_) => "restore",
            Self::RestoreFiles | Self::RepairFiles(_) => "files",
            // One name, so that a reboot that has failed in any way is not repeated at once.
            Self::StageAndReboot { .. } | Self::Reboot(..) | Self::AskAgain(_) | Self::GiveUp => {
                "reboot"
            }
        }
    }

    fn disrupts(&self) -> bool {
        matches!(
            self,
            Self::StageAndReboot { .. }
                | Self::Reboot(..)
                | Self::AskAgain(_)
                | Self::SwitchFiles(..)
        )
    }

    fn begins_change(&self) -> bool {
        matches!(self, Self::StageAndReboot { .. } | Self::SwitchFiles(..))
    }

    fn retry(&self) -> Retry {
        match self {
            Self::NoteBoot(..)
            | Self::CloseAttempt
            | Self::RestoreFiles
            | Self::EndOnce
            | Self::FinishSwitch(_)
            | Self::Watch(_)
            | Self::UndoSwitch(..) => Retry::NextPass,
            _ => Retry::Later,
        }
    }
}

pub fn decide(facts: Option<&Facts>, inputs: &Inputs) -> Step<Action> {
    let Some(facts) = facts else {
        return Step { status: status(SectionState::Applied, ""), action: None };
    };
    let mut status = assess(&facts.host, inputs.spec.boot.as_ref());
    if let Some(steps) = &facts.live_steps {
        (status.state, status.message) = (SectionState::Pending, "it needs no reboot".into());
        (status.impact, status.trial) = (
            Some(file_costs::impact(steps)),
            status.trial.filter(|trial| *trial != TrialState::Planned),
        );
    }
    if let Some(refusal) = &facts.refusal {
        (status.state, status.message) = (SectionState::Unsupported, refusal.clone());
    }
    if let (SectionState::Pending, Some(why)) = (status.state, &facts.needs_kubelet_first) {
        let changes_kubelet =
            inputs.spec.assignment.as_ref().is_some_and(|one| one.has_to_come(Section::Kubelet));
        (status.message, status.after_kubelet) = (why.clone(), changes_kubelet);
        if !changes_kubelet {
            status.state = SectionState::Unsupported;
        }
    }
    let action = next_action(facts, inputs, status.state);
    if let Some(shortfall) = &facts.shortfall {
        (status.state, status.message) =
            (SectionState::Failed, format!("{shortfall}; change the arguments"));
    }
    if let Some(Drift::Edited(problem)) = &facts.file_drift {
        (status.state, status.message) = (SectionState::Failed, problem.clone());
    }
    if let Some(change) =
        inputs.journal.boot.files.live.as_ref().filter(|change| change.is_under_way())
    {
        (status.state, status.message) =
            (SectionState::Applying, "its services are being restarted".into());
        status.impact = Some(file_costs::impact(&change.undo));
    }
    status.readings = Some(facts.readings.clone());
    // A kubelet is Ready whatever its static pods do.
    if let (SectionState::Applied, Some(error)) = (status.state, &facts.api_server) {
        status.state = SectionState::Applying;
        status.message = format!("waiting for its API server: {error}");
    }
    Step { status, action }
}

fn next_action(facts: &Facts, inputs: &Inputs, state: SectionState) -> Option<Action> {
    let (host, record, spec) = (&facts.host, &inputs.journal.boot, inputs.spec.boot.as_ref());
    if record.boot_id != host.boot_id {
        return Some(Action::NoteBoot(
            host.boot_id.clone(),
            running(host),
            host.host_files.clone(),
        ));
    }
    let has_other_files = record.files.is_unfinished || record.files.staged != record.files.running;
    if let Some(attempt) = record.attempt.as_ref().filter(|_| host.rebooting_into.is_some()) {
        let is_still_wanted =
            inputs.is_permitted && spec.is_some_and(|spec| spec.revision == attempt.revision);
        let (is_withdrawn, as_running) =
            (spec.is_some_and(|spec| spec.revision != attempt.revision), running(host).as_staged());
        return match () {
            () if facts.is_stopping => None,
            () if !attempt.accepted && is_still_wanted => Some(Action::AskAgain(inputs.now)),
            () if facts.is_reboot_overdue => Some(Action::GiveUp),
            () if facts.is_reboot_late
                && is_withdrawn
                && (record.staged != as_running || record.once.is_some() || has_other_files) =>
            {
                Some(Action::Withdraw(as_running))
            }
            () => None,
        };
    }
    if record.once.is_some() {
        // The way back does not wait for the trial's timer.
        return if facts.runs_once_entry {
            reboot(facts, inputs, state)
        } else {
            Some(Action::EndOnce)
        };
    }
    if has_other_files {
        return Some(Action::RestoreFiles);
    }
    if let Some(change) = record.files.live.as_ref().filter(|change| change.is_under_way()) {
        return follow_switch(change, facts, inputs.now);
    }
    // After a boot that did not bring them, they stay for whoever fixes the host and reboots it.
    let awaits_repair =
        host.failed_revision.is_some() && (spec.is_none() || state == SectionState::Failed);
    let to_hold = match spec.and_then(|spec| in_effect(host, &spec.kernel_arguments)) {
        Some(arguments) => arguments,
        None if awaits_repair || in_effect(host, &record.staged).is_some() => record.staged.clone(),
        None => running(host).as_staged(),
    };
    if let Some(change) = &record.unfinished {
        let before = change.before.as_ref().map(|before| before.staged.clone());
        return Some(Action::Restore(before.unwrap_or(to_hold)));
    }
    if let Some(running) = &facts.adopted {
        return Some(Action::AdoptArguments(running.clone()));
    }
    if to_hold != record.staged || facts.has_drifted {
        return Some(Action::Stage(to_hold));
    }
    if record.attempt.is_some() && !awaits_repair {
        return Some(Action::CloseAttempt);
    }
    if facts.has_newer_files {
        return Some(Action::KeepNewerFiles);
    }
    if facts.has_files_already {
        return Some(Action::AdoptFiles(spec?.host_files.clone()));
    }
    if let Some(Drift::Repairable) = facts.file_drift {
        return spec?.host_files.clone().map(Action::RepairFiles);
    }
    reboot(facts, inputs, state)
}

fn follow_switch(change: &LiveChange, facts: &Facts, now: Timestamp) -> Option<Action> {
    match (&facts.dead_unit, change.since) {
        _ if !change.due.is_empty() => Some(Action::FinishSwitch(now)),
        (Some(unit), _) => {
            Some(Action::UndoSwitch(format!("{unit} has not come back with the new files"), now))
        }
        (_, None) => Some(Action::Watch(Some(now))),
        (_, Some(since)) => {
            (now.duration_since(since).abs() >= WATCH_TIME).then_some(Action::Watch(None))
        }
    }
}

fn reboot(facts: &Facts, inputs: &Inputs, state: SectionState) -> Option<Action> {
    if state != SectionState::Pending || facts.needs_kubelet_first.is_some() {
        return None;
    }
    let spec = inputs.spec.boot.as_ref()?;
    if let Some(steps) = &facts.live_steps {
        return Some(Action::SwitchFiles(spec.host_files.clone(), steps.clone(), inputs.now));
    }
    let (host, record) = (&facts.host, &inputs.journal.boot);
    let spec =
        BootSpec { kernel_arguments: to_stage(host, &spec.kernel_arguments), ..spec.clone() };
    let has_new_arguments = record.staged != spec.kernel_arguments
        && (record.once.is_some() || in_effect(host, &spec.kernel_arguments).is_none());
    let loader = match () {
        () if host.sealed_disk.is_some() => LoaderStep::None,
        () if spec.trial.is_some() && host.no_trial_boot.is_none() && has_new_arguments => {
            LoaderStep::Once
        }
        () => LoaderStep::Default,
    };
    Some(Action::StageAndReboot { spec, loader, now: inputs.now })
}
