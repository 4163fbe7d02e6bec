//! Changes the boot loader and reboots, with the journal written first.

use k8s_openapi::jiff::Timestamp;

use super::decide::{Action, LoaderStep};
use super::observe::{SHUTDOWN_LIMIT, describe, is_stopping, recent_moves};
use super::{assess, files, once};
use crate::api::BootSpec;
use crate::applier::error::{Error, Result};
use crate::applier::host::Host;
use crate::applier::journal::{Attempt, Journal, LoaderChange, LoaderState};
use crate::applier::running::Running;
use crate::applier::{loaders, trial};
use crate::digest::digest;

pub fn act(host: &dyn Host, journal: &mut Journal, action: Action) -> Result<Option<Action>> {
    let done = match action {
        Action::NoteBoot(boot_id, running, files) => {
            record_boot(host, journal, boot_id, running, files)
        }
        Action::RestoreFiles => files::go_to(host, journal, &journal.boot.files.running.clone()),
        Action::RepairFiles(set) => files::repair(host, journal, &set),
        Action::AdoptFiles(set) => files::adopt(host, journal, set.as_deref()),
        Action::KeepNewerFiles => files::keep_newer(host, journal, false),
        Action::AdoptArguments(running) => {
            journal.record(host, |journal| journal.boot.running = running)
        }
        Action::CloseAttempt => close_attempt(host, journal),
        Action::Stage(arguments) | Action::Restore(arguments) => stage(host, journal, &arguments),
        Action::StageAndReboot { spec, loader, now } => {
            journal.record(host, |journal| journal.boot.files.live = None)?;
            once::end(host, journal)?;
            // The files go first, since some of them bear on the boot loader.
            files::stage(host, journal, spec.host_files.as_deref())?;
            match loader {
                LoaderStep::Once => once::arrange(host, journal, &spec.kernel_arguments)?,
                LoaderStep::Default => stage(host, journal, &spec.kernel_arguments)?,
                LoaderStep::None => {}
            }
            trial::note_staged(host, journal)?;
            return Ok(Some(Action::Reboot(spec, now)));
        }
        Action::SwitchFiles(set, steps, now) => {
            files::live::switch(host, journal, set.as_deref(), steps, now)
        }
        Action::FinishSwitch(now) => files::live::take_steps(host, journal, now),
        Action::Watch(since) => files::live::watch(host, journal, since),
        Action::UndoSwitch(message, now) => files::live::give_up(host, journal, message, now),
        Action::EndOnce => once::end(host, journal),
        Action::Reboot(spec, now) => {
            let before = (journal.boot.pool.clone(), journal.boot.moves.clone());
            open_attempt(host, journal, spec, now)?;
            // A reboot that was refused is no move between pools.
            reboot(host, journal, now).inspect_err(|_| {
                _ = journal.record(host, |journal| (journal.boot.pool, journal.boot.moves) = before)
            })
        }
        Action::Withdraw(arguments) => {
            // The boot that may still come says nothing about that revision any more.
            let forget = |journal: &mut Journal| {
                journal.boot.attempt.iter_mut().for_each(|one| one.revision.clear())
            };
            journal.record(host, forget)?;
            files::go_to(host, journal, &journal.boot.files.running.clone())?;
            once::end(host, journal).and_then(|()| stage(host, journal, &arguments))
        }
        Action::AskAgain(now) => reboot(host, journal, now),
        Action::GiveUp => {
            close_attempt(host, journal)?;
            let minutes = SHUTDOWN_LIMIT.as_mins();
            Err(Error::NotInEffect(format!(
                "the host did not shut down within {minutes} minutes of being told to reboot"
            )))
        }
    };
    done.map(|()| None)
}

/// Records which arguments and files the running boot has, unless that is on record.
pub fn note_boot(host: &dyn Host, journal: &mut Journal, now: Timestamp) -> Result {
    if journal.boot.boot_id == host.boot_id()? {
        return Ok(());
    }
    let report = describe(host, journal, now)?;
    record_boot(host, journal, report.boot_id.clone(), assess::running(&report), report.host_files)
}

fn record_boot(
    host: &dyn Host,
    journal: &mut Journal,
    boot_id: String,
    running: Running,
    files: String,
) -> Result {
    journal.record(host, |Journal { boot, .. }| {
        (boot.boot_id, boot.running, boot.files.running) = (boot_id, running, files)
    })
}

/// Makes the arguments of a one-time entry the default, if the host has booted that.
pub fn make_default(host: &dyn Host, journal: &mut Journal) -> Result {
    if let (Some(record), true) =
        (journal.boot.once.clone(), once::is_running(&journal.boot, host)?)
    {
        stage(host, journal, &record.arguments)?;
        once::end(host, journal)?;
    }
    Ok(())
}

/// Gives the next boot these arguments, and the files with this digest.
pub fn put_back(
    host: &dyn Host,
    journal: &mut Journal,
    arguments: &[String],
    files: &str,
) -> Result {
    if journal.goes_back_live() {
        return files::live::switch_back(host, journal);
    }
    journal.record(host, |journal| journal.boot.files.live = None)?;
    let had_once = journal.boot.once.is_some();
    let has_other_arguments = journal.boot.staged != arguments || journal.boot.unfinished.is_some();
    let ended = once::end(host, journal);
    let of_files = files::go_to(host, journal, files);
    let is_sealed =
        loaders::find(host).is_some_and(|loader| loaders::sealed_disk(host, loader).is_some());
    if has_other_arguments {
        stage(host, journal, arguments)?;
    } else if !had_once && !is_sealed {
        // Some files bear on the menu. It has the right arguments whatever becomes of this.
        _ = stage(host, journal, arguments);
    }
    ended.and(of_files).and_then(|()| close_attempt(host, journal))
}

fn close_attempt(host: &dyn Host, journal: &mut Journal) -> Result {
    journal.record(host, |journal| journal.boot.attempt = None)
}

fn open_attempt(host: &dyn Host, journal: &mut Journal, spec: BootSpec, now: Timestamp) -> Result {
    journal.record(host, |Journal { boot: record, .. }| {
        let this_move = (record.pool != spec.pool).then(|| (spec.revision.clone(), now));
        record.moves = recent_moves(record, now).cloned().chain(this_move).collect();
        record.pool = spec.pool;
        record.attempt = Some(Attempt {
            revision: spec.revision,
            boot_id: record.boot_id.clone(),
            asked_at: Some(now),
            accepted: false,
            is_trial: false,
        });
    })
}

/// `flag` is what the boot loader needs `systemctl` to be told.
pub fn ask_for_reboot(host: &dyn Host, flag: Option<&str>) -> Result {
    match host.run("systemctl", &Vec::from_iter(["reboot"].into_iter().chain(flag))) {
        // systemd may have heard a systemctl that hangs, and a shutdown may kill one that has not.
        Ok(_) | Err(Error::Deadline { .. }) => Ok(()),
        Err(_) if is_stopping(host) => Ok(()),
        Err(refusal) => Err(Error::NotInEffect(format!("the reboot was refused: {refusal}"))),
    }
}

fn reboot(host: &dyn Host, journal: &mut Journal, now: Timestamp) -> Result {
    let once = loaders::find(host)
        .filter(|_| journal.boot.once.is_some())
        .and_then(|loader| loader.once(host).ok());
    if let Err(refusal) = ask_for_reboot(host, once.and_then(|once| once.reboot_flag())) {
        close_attempt(host, journal)?;
        return Err(refusal);
    }
    // The host is going down whatever becomes of this write, so its failure is not the reboot's.
    _ = journal.record(host, |journal| {
        if let Some(attempt) = &mut journal.boot.attempt {
            (attempt.accepted, attempt.asked_at) = (true, Some(now));
        }
    });
    Ok(())
}

fn stage(host: &dyn Host, journal: &mut Journal, arguments: &[String]) -> Result {
    let loader = loaders::find(host).ok_or_else(|| Error::Missing("the boot loader".into()))?;
    let staged = journal.boot.staged.clone();
    let (mut change, is_new) = match journal.boot.unfinished.clone() {
        Some(change) => (change, false),
        None => {
            let entries = loader.read_entries(host)?;
            let before = LoaderState { staged: staged.clone(), digest: digest(entries.as_bytes()) };
            let saved = loader.save(&entries, &staged)?;
            (LoaderChange { earlier: Vec::new(), saved, before: Some(before) }, true)
        }
    };
    let unlisted = Vec::from_iter(staged.into_iter().filter(|one| !change.earlier.contains(one)));
    change.earlier.extend(unlisted);
    journal.record(host, |journal| {
        journal.boot.staged = arguments.to_vec();
        journal.boot.unfinished = Some(change.clone());
    })?;
    // A command that always fails cannot take its own change back, but then it has made none.
    let is_as_before = |before: &LoaderState| {
        let entries = loader.read_entries(host);
        before.staged == arguments
            && entries.is_ok_and(|entries| digest(entries.as_bytes()) == before.digest)
    };
    let read_back = |()| match loader.holds(host, arguments)? {
        true => Ok(()),
        false => Err(Error::NotInEffect(format!(
            "{} does not show the arguments after they were written; check that nothing overrides them",
            loader.name()
        ))),
    };
    match loader.stage(host, &change.saved, &change.earlier, arguments).and_then(read_back) {
        Err(Error::Command { .. } | Error::Deadline { .. } | Error::NotInEffect(_))
            if !is_new && change.before.as_ref().is_some_and(is_as_before) => {}
        result => result?,
    }
    journal.record(host, |journal| journal.boot.unfinished = None)
}
