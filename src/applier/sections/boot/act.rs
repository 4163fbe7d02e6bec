//! Changes the boot loader and reboots, with the journal written first.

use k8s_openapi::jiff::Timestamp;

use super::decide::Action;
use super::observe::{SHUTDOWN_LIMIT, is_stopping, recent_moves};
use super::{checkpoints, files, trial};
use crate::api::BootSpec;
use crate::applier::error::{Error, Result};
use crate::applier::host::Host;
use crate::applier::journal::{Attempt, Journal, LoaderChange, LoaderState};
use crate::applier::loaders;
use crate::digest::digest;

pub fn act(host: &dyn Host, journal: &mut Journal, action: Action) -> Result<Option<Action>> {
    let done = match action {
        Action::NoteBoot(boot_id, running, files) => {
            let has_new_files = files != journal.boot.files.running;
            journal.record(host, |Journal { boot, .. }| {
                (boot.boot_id, boot.running, boot.files.running) = (boot_id, running, files)
            })?;
            if has_new_files { files::forget_the_rest(host, &journal.boot.files) } else { Ok(()) }
        }
        Action::RestoreFiles => files::restore(host, journal),
        Action::RepairFiles(set) => files::repair(host, journal, &set),
        Action::CloseAttempt => tidy(host, journal).and_then(|()| close_attempt(host, journal)),
        Action::Stage(arguments) | Action::Restore(arguments) => {
            stage(host, journal, &arguments).and_then(|()| tidy(host, journal))
        }
        Action::StageAndReboot(spec, now) => {
            checkpoints::remove_at_boot(host)?;
            trial::end(host, journal)?;
            // The files go first, since some of them bear on the boot loader.
            files::stage(host, journal, spec.host_files.as_deref())?;
            match spec.trial {
                Some(trial) => trial::arrange(host, journal, &spec.kernel_arguments, trial)?,
                None => stage(host, journal, &spec.kernel_arguments)?,
            }
            return Ok(Some(Action::Reboot(spec, now)));
        }
        Action::Confirm(arguments) => {
            trial::stop_timer(host)?;
            stage(host, journal, &arguments)?;
            // A later boot is no fallback.
            close_attempt(host, journal)?;
            trial::end(host, journal).and_then(|()| tidy(host, journal))
        }
        Action::EndTrial => trial::end(host, journal).and_then(|()| tidy(host, journal)),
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
            files::restore(host, journal)?;
            trial::end(host, journal).and_then(|()| stage(host, journal, &arguments))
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

/// A host that neither runs nor will run arguments of ours keeps no file of ours.
fn tidy(host: &dyn Host, Journal { boot, .. }: &Journal) -> Result {
    let is_original =
        boot.staged.is_empty() && boot.running.managed.is_empty() && boot.files.is_empty();
    if is_original { checkpoints::leave_alone(host) } else { Ok(()) }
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
            is_trial: spec.trial.is_some(),
        });
    })
}

fn reboot(host: &dyn Host, journal: &mut Journal, now: Timestamp) -> Result {
    let once = loaders::find(host)
        .filter(|_| journal.boot.trial.is_some())
        .and_then(|loader| loader.once(host).ok());
    match host.run(
        "systemctl",
        &Vec::from_iter(["reboot"].into_iter().chain(once.and_then(|once| once.reboot_flag()))),
    ) {
        // systemd may have heard a systemctl that hangs, and a shutdown may kill one that has not.
        Ok(_) | Err(Error::Deadline { .. }) => {}
        Err(_) if is_stopping(host) => {}
        Err(refusal) => {
            close_attempt(host, journal)?;
            return Err(Error::NotInEffect(format!("the reboot was refused: {refusal}")));
        }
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
        entries.is_ok_and(|entries| digest(entries.as_bytes()) == before.digest)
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
