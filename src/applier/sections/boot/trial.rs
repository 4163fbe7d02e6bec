//! A boot that falls back by itself. The kernel reboots after a panic, and a timer of systemd's
//! reboots a host that has not been confirmed. Neither needs the API server or our pod.

use crate::api::{Trial, TrialState};
use crate::applier::error::{Error, Result};
use crate::applier::host::Host;
use crate::applier::journal::{BootRecord, Journal, TrialRecord};
use crate::applier::loaders;
use crate::syntax::cmdline;

pub const ARGUMENTS: &str = loaders::TRIAL_ARGUMENTS;
const TIMER: &str = "/etc/systemd/system/nodesmith-trial.timer";
const SERVICE: &str = "/etc/systemd/system/nodesmith-trial.service";
/// They must run in an emergency shell too.
const UNIT: &str = "[Unit]\nDescription=Fall back from nodesmith's trial boot\nDefaultDependencies=no\nIgnoreOnIsolate=yes\n";

pub fn state(record: &BootRecord, boot_id: &str, line: &str) -> Option<TrialState> {
    let has_tried =
        record.attempt.as_ref().is_some_and(|one| one.is_trial && one.boot_id != boot_id);
    match line.contains(ARGUMENTS) {
        true => record
            .trial
            .as_ref()
            .filter(|one| one.boot_id != boot_id)
            .and(Some(TrialState::Running)),
        false => has_tried.then_some(TrialState::FellBack),
    }
}

pub fn arrange(
    host: &dyn Host,
    journal: &mut Journal,
    arguments: &[String],
    trial: Trial,
) -> Result {
    let once =
        loaders::find(host).ok_or_else(|| Error::Missing("the boot loader".into()))?.once(host)?;
    let record =
        TrialRecord { arguments: arguments.to_vec(), boot_id: journal.boot.boot_id.clone() };
    journal.record(host, |journal| journal.boot.trial = Some(record))?;
    host.write(SERVICE, Some(&format!("{UNIT}SuccessAction=reboot\n")))?;
    host.write(
        TIMER,
        Some(&format!("{UNIT}[Timer]\nOnBootSec={}\nAccuracySec=1\n", trial.timeout_seconds)),
    )?;
    once.arrange(host, &journal.boot.staged, &[arguments, &cmdline::split(ARGUMENTS)].concat())
}

pub fn stop_timer(host: &dyn Host) -> Result {
    if host.has(TIMER) {
        host.run("systemctl", &["stop", "nodesmith-trial.timer"])?;
    }
    Ok(())
}

/// Leaves nothing of it on the host.
pub fn end(host: &dyn Host, journal: &mut Journal) -> Result {
    if journal.boot.trial.is_none() {
        return Ok(());
    }
    loaders::cancel_once(host)?;
    [TIMER, SERVICE].into_iter().try_for_each(|path| host.write(path, None))?;
    journal.record(host, |journal| journal.boot.trial = None)
}
