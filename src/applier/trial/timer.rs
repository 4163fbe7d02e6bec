//! The timers that end a trial. They count from the boot, so neither the wall clock nor a reload of
//! systemd moves them.
//!
//! Nothing here reloads systemd, since on some hosts that takes the GPUs from running containers. A timer
//! for the running boot therefore has a new name each time, which systemd reads when it is first asked.

use super::record::Trial;
use crate::applier::error::Result;
use crate::applier::host::{Entry, Host};
use crate::applier::kit::{FALL_BACK_UNIT, TRIAL_TIMER};
use crate::applier::units::{FOLDER, RUNTIME_FOLDER};

const PREFIX: &str = "nodesmith-trial-";
/// A bad mount ends in the second of these.
const WANTED_BY: [&str; 2] = ["timers.target", "emergency.target"];
/// The operator's verdict says more than a fall-back does, so it gets this much of a start.
const MARGIN_SECONDS: i64 = 60;

fn text(seconds_after_boot: i64) -> String {
    format!(
        "[Unit]\nDescription=End of nodesmith's trial\nDefaultDependencies=no\nIgnoreOnIsolate=yes\n\
         Conflicts=shutdown.target\nBefore=shutdown.target\n\n\
         [Timer]\nOnBootSec={seconds_after_boot}\nAccuracySec=1\nUnit={FALL_BACK_UNIT}\n"
    )
}

/// The links by which systemd starts the timer of a trial boot.
fn links() -> [String; 2] {
    WANTED_BY.map(|target| format!("{FOLDER}/{target}.wants/{TRIAL_TIMER}"))
}

/// Gives the trial its whole time, from now and from the start of each later boot.
pub fn start(host: &dyn Host, trial: &Trial) -> Result {
    let uptime =
        host.read("/proc/uptime").ok().and_then(|text| text.split('.').next()?.parse::<i64>().ok());
    let name = format!("{PREFIX}{}.timer", trial.id);
    let unit = text(uptime.unwrap_or(0) + trial.timeout_seconds + MARGIN_SECONDS);
    host.write_entry(&format!("{RUNTIME_FOLDER}/{name}"), Some(&Entry::text(&unit)))?;
    host.run("systemctl", &["reload-or-restart", &name])?;
    stop_all_but(host, &name)?;
    if trial.boot.is_none() {
        return Ok(());
    }
    let path = format!("{FOLDER}/{TRIAL_TIMER}");
    let unit =
        format!("{}\n[Install]\nWantedBy={}\n", text(trial.timeout_seconds), WANTED_BY.join(" "));
    host.write_entry(&path, Some(&Entry::text(&unit)))?;
    links().iter().try_for_each(|link| host.write_entry(link, Some(&Entry::link(&path))))
}

/// A timer that cannot be stopped finds no trial when it runs out, or one that it ends early.
fn stop_all_but(host: &dyn Host, kept: &str) -> Result {
    if host.has(&format!("{FOLDER}/{TRIAL_TIMER}")) {
        _ = host.run("systemctl", &["stop", TRIAL_TIMER]);
    }
    let all = host.list(RUNTIME_FOLDER).into_iter();
    all.filter(|name| name.starts_with(PREFIX) && name != kept).try_for_each(|name| {
        _ = host.run("systemctl", &["stop", &name]);
        host.write_entry(&format!("{RUNTIME_FOLDER}/{name}"), None)
    })
}

/// It does nothing where there is no timer.
pub fn remove_all(host: &dyn Host) -> Result {
    stop_all_but(host, "")?;
    let path = format!("{FOLDER}/{TRIAL_TIMER}");
    if !host.has(&path) {
        return Ok(());
    }
    links().iter().chain([&path]).try_for_each(|path| host.write_entry(path, None))
}
