//! Changes files without a reboot: it writes them, does what they take, and watches their services for a moment.

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use tracing::warn;

use super::{adopt, go_to, stored_set, sysctls};
use crate::api::{BootSpec, HostFiles};
use crate::applier::error::{Error, Result};
use crate::applier::host::Host;
use crate::applier::journal::{Journal, LiveChange};
use crate::applier::trial::{self, Cause};
use crate::applier::units;
use crate::model::file_costs::{self, FileStep};

/// systemd takes a simple service for started before that has read its files.
pub const WATCH_TIME: SignedDuration = SignedDuration::from_secs(3);

/// What going to the files of `spec` takes. `None` if that is a reboot.
pub fn steps_to(host: &dyn Host, journal: &Journal, spec: &BootSpec) -> Option<Vec<FileStep>> {
    let (running, none) = (&journal.boot.files.running, HostFiles::default());
    let old = if running.is_empty() { None } else { Some(stored_set(host, running)?) };
    file_costs::steps(
        old.as_ref().unwrap_or(&none),
        spec.host_files.as_deref().unwrap_or(&none),
        spec.disruption_policy.as_deref(),
    )
}

/// Refuses a restart of a unit that the host lacks, and does not get with `set`.
pub fn check(host: &dyn Host, steps: &[FileStep], set: Option<&HostFiles>) -> Result {
    let comes_with_it = |unit: &str| {
        set.is_some_and(|set| set.files.contains_key(&format!("{}/{unit}", units::FOLDER)))
    };
    let mut restarted = steps
        .iter()
        .filter_map(|step| if let FileStep::Restart(unit) = step { Some(unit) } else { None });
    match restarted.find(|unit| !comes_with_it(unit) && units::is_missing(host, unit)) {
        Some(unit) => Err(Error::Unsupported(format!(
            "the host has no unit {unit} to restart; install it, or correct its name"
        ))),
        None => Ok(()),
    }
}

fn note(host: &dyn Host, journal: &mut Journal, change: impl FnOnce(&mut LiveChange)) -> Result {
    journal.record(host, |journal| journal.boot.files.live.as_mut().map(change).unwrap_or_default())
}

/// Goes to `set`, or else back.
pub fn switch(
    host: &dyn Host,
    journal: &mut Journal,
    set: Option<&HostFiles>,
    steps: Vec<FileStep>,
    now: Timestamp,
) -> Result {
    // One trial may hold several such changes, and goes back from all of them.
    let earlier = journal.boot.files.live.clone().filter(|_| journal.goes_back_live());
    let mut change = earlier.unwrap_or(LiveChange {
        from: journal.boot.files.running.clone(),
        ..LiveChange::default()
    });
    change
        .undo
        .extend(Vec::from_iter(steps.iter().filter(|step| !change.undo.contains(step)).cloned()));
    journal.record(host, |journal| {
        journal.boot.files.live =
            Some(LiveChange { due: steps, watched: Vec::new(), since: None, ..change })
    })?;
    match adopt(host, journal, set) {
        Ok(()) => take_steps(host, journal, now),
        Err(error) => give_up(host, journal, error.to_string(), now),
    }
}

/// Does what the files on the disk still take.
pub fn take_steps(host: &dyn Host, journal: &mut Journal, now: Timestamp) -> Result {
    let LiveChange { from, due, .. } = journal.boot.files.live.clone().unwrap_or_default();
    if from == journal.boot.files.running && !journal.goes_back_live() {
        return switch_back(host, journal);
    }
    let mut watched = Vec::new();
    for step in &due {
        match take(host, journal, step) {
            Ok(unit) => watched.extend(unit),
            Err(error) => return give_up(host, journal, error.to_string(), now),
        }
    }
    note(host, journal, |change| (change.due, change.watched) = (Vec::new(), watched))
}

/// Gives the unit that is to stay active.
fn take(host: &dyn Host, journal: &mut Journal, step: &FileStep) -> Result<Option<String>> {
    let is_active = |unit: &str| units::is_active(host, unit) == Some(true);
    let (verb, unit) = match step {
        FileStep::Reboot | FileStep::Drain => return Ok(None),
        FileStep::DaemonReload => return host.run("systemctl", &["daemon-reload"]).map(|_| None),
        FileStep::Sysctls => return sysctls::set(host, journal).map(|()| None),
        FileStep::UdevRules if !host.has_program("udevadm") => return Ok(None),
        FileStep::UdevRules => {
            return host
                .run("udevadm", &["control", "--reload"])
                .and_then(|_| host.run("udevadm", &["trigger"]))
                .map(|_| None);
        }
        FileStep::Restart(unit) => ("restart", Some(unit)),
        FileStep::RestartActive(units) => ("restart", units.iter().find(|unit| is_active(unit))),
        FileStep::ReloadActive(units) => ("reload", units.iter().find(|unit| is_active(unit))),
    };
    let Some(unit) = unit else { return Ok(None) };
    let was_active = is_active(unit);
    note(host, journal, |change| _ = change.was_active.entry(unit.clone()).or_insert(was_active))?;
    units::tell(host, verb, unit).map_err(|error| {
        Error::NotInEffect(format!("{unit} has not come back with the new files: {error}"))
    })?;
    // One that runs once and ends has had its verdict.
    Ok((was_active || is_active(unit)).then(|| unit.clone()))
}

/// The first watched unit that is down.
pub fn dead_unit(host: &dyn Host, journal: &Journal) -> Option<String> {
    let mut watched = journal.boot.files.live.iter().flat_map(|change| &change.watched);
    watched.find(|unit| units::is_active(host, unit) == Some(false)).cloned()
}

/// With `since`, the watch begins. Without, it has passed.
pub fn watch(host: &dyn Host, journal: &mut Journal, since: Option<Timestamp>) -> Result {
    note(host, journal, |change| {
        change.since = since;
        change.watched.retain(|_| since.is_some());
    })
}

/// Goes back from the whole change. It always gives an error, with the cause.
pub fn give_up(host: &dyn Host, journal: &mut Journal, message: String, now: Timestamp) -> Result {
    match journal.open_trial() {
        Some(_) => {
            let is_verdict = !journal.is_owed_a_second_try();
            trial::fall_back(host, journal, Cause { message: message.clone(), is_verdict }, now)?
        }
        None => switch_back(host, journal)?,
    }
    Err(Error::NotInEffect(message))
}

/// Puts back the files from before the change. A service that fails with those too holds nothing up.
pub fn switch_back(host: &dyn Host, journal: &mut Journal) -> Result {
    let LiveChange { from, undo, was_active, .. } =
        journal.boot.files.live.clone().unwrap_or_default();
    note(host, journal, |change| (change.due, change.watched) = (undo.clone(), Vec::new()))?;
    go_to(host, journal, &from)?;
    journal.record(host, |journal| journal.boot.files.running = from)?;
    let is_of_unit = |step: &&FileStep| {
        matches!(
            step,
            FileStep::Restart(_) | FileStep::RestartActive(_) | FileStep::ReloadActive(_)
        )
    };
    let mut results = Vec::from_iter(
        undo.iter()
            .filter(|step| !is_of_unit(step))
            .map(|step| take(host, journal, step).map(drop)),
    );
    for (unit, was_active) in &was_active {
        // One that has crashed again and again would be refused its start.
        _ = host.run("systemctl", &["reset-failed", unit]);
        let is_reloaded = undo
            .iter()
            .any(|step| matches!(step, FileStep::ReloadActive(all) if all.contains(unit)))
            && units::is_active(host, unit) == Some(true);
        let verb = if is_reloaded { "reload" } else { "restart" };
        results.push(units::tell(host, if *was_active { verb } else { "stop" }, unit));
    }
    results
        .into_iter()
        .filter_map(Result::err)
        .for_each(|error| warn!(%error, "it fails with the earlier files too"));
    note(host, journal, |change| change.due.clear())
}
