//! Puts back all that a trial has changed. Each step can be repeated, so whoever comes next finishes it.

use k8s_openapi::jiff::Timestamp;
use tracing::warn;

use super::record::{Cause, FallenBack, GoingBack, Trial};
use super::timer;
use crate::api::Section;
use crate::applier::error::{Error, Result};
use crate::applier::host::Host;
use crate::applier::journal::Journal;
use crate::applier::kit;
use crate::applier::sections::{boot, components, runtime};

/// Undoes the open trial, and reboots if the running boot has something of it.
pub fn fall_back(host: &dyn Host, journal: &mut Journal, cause: Cause, now: Timestamp) -> Result {
    if journal.open_trial().is_some() {
        warn!(cause = cause.message, "going back to the last confirmed settings");
        kit::free_reserve(host);
        note(host, journal, |going| going.cause = cause)?;
    }
    resume(host, journal, now)
}

/// Notes whether the running boot has something of the trial, before the disk no longer shows that.
fn mark_boot(host: &dyn Host, journal: &mut Journal, now: Timestamp) -> Result {
    let boot_id = Some(host.boot_id()?);
    let mark = |journal: &mut Journal| {
        note(host, journal, |going| {
            if going.boot_to_end != boot_id {
                going.has_rebooted = going.boot_to_end.is_some();
                (going.boot_to_end, going.has_asked_for_reboot) = (boot_id.clone(), false);
            }
        })
    };
    if journal.goes_back_live() {
        return boot::note_boot(host, journal, now);
    }
    let is_new = boot_id.as_ref() != Some(&journal.boot.boot_id);
    if is_new && journal.boot.files.is_unfinished {
        mark(journal)?;
    }
    boot::note_boot(host, journal, now)?;
    if journal.runs_trial_boot() { mark(journal) } else { Ok(()) }
}

/// Goes on with a fall-back that has begun.
pub fn resume(host: &dyn Host, journal: &mut Journal, now: Timestamp) -> Result {
    let is_under_way = |trial: &Trial| {
        trial.boot.is_some() && trial.going_back.as_ref().is_some_and(|going| !going.is_restored)
    };
    if journal.trial.as_ref().is_some_and(is_under_way) {
        mark_boot(host, journal, now)?;
    }
    let Some(trial) = journal.trial.clone() else { return Ok(()) };
    let Some(going) = &trial.going_back else { return Ok(()) };
    let must_reboot = going.boot_to_end == Some(host.boot_id()?);
    let restored = match going.is_restored {
        true => Ok(()),
        false => restore(host, journal, &trial, must_reboot, now)
            .and_then(|()| note(host, journal, |going| going.is_restored = true)),
    };
    // What could be put back may be enough to bring the host back, so it reboots even after an error.
    // It reboots a second time only with all put back, and so it never loops.
    if must_reboot && !going.has_asked_for_reboot && (restored.is_ok() || !going.has_rebooted) {
        if host.is_booting() {
            host.run("systemctl", &["reboot", "--no-block"])?;
        } else {
            boot::ask_for_reboot(host, None)?;
        }
        _ = note(host, journal, |going| going.has_asked_for_reboot = true);
    }
    if must_reboot || restored.is_err() {
        return restored;
    }
    if trial.boot.is_some() {
        boot::note_boot(host, journal, now)?;
    }
    let fallen_back = FallenBack {
        cause: going.cause.clone(),
        told_to: None,
        revisions: if going.cause.is_verdict { trial.revisions() } else { trial.main_revisions() },
    };
    journal
        .record(host, |journal| (journal.trial, journal.fallen_back) = (None, Some(fallen_back)))?;
    timer::remove_all(host)
}

fn note(host: &dyn Host, journal: &mut Journal, change: impl FnOnce(&mut GoingBack)) -> Result {
    journal.record(host, |journal| {
        if let Some(trial) = &mut journal.trial {
            change(trial.going_back.get_or_insert_default());
        }
    })
}

/// A part that fails keeps no other from going back.
fn restore(
    host: &dyn Host,
    journal: &mut Journal,
    trial: &Trial,
    will_reboot: bool,
    now: Timestamp,
) -> Result {
    let of_boot = trial
        .boot
        .as_ref()
        .map_or(Ok(()), |before| boot::put_back(host, journal, &before.arguments, &before.files));
    let of_runtime = match journal.has_on_trial(Section::Runtime) {
        true => runtime::put_back(host, journal, now),
        false => Ok(()),
    };
    let of_kubelet = trial.kubelet.as_ref().map_or(Ok(()), |before| {
        components::put_back(host, journal, before, !will_reboot && !host.is_booting(), now)
    });
    of_boot
        .and(of_runtime)
        .and(of_kubelet)
        .map_err(|error| Error::NotInEffect(format!("it cannot go back: {error}")))
}
