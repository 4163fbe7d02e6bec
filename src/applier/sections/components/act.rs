//! Writes a component's file and restarts it, with the journal written first.

use k8s_openapi::jiff::Timestamp;
use tracing::{info, warn};

use super::decide::{Action, Change};
use super::observe::as_typed;
use crate::applier::components::{Component, is_of_timing};
use crate::applier::distributions;
use crate::applier::error::{Error, Result};
use crate::applier::fields::{Changes, Document};
use crate::applier::host::Host;
use crate::applier::journal::{ComponentRecord, Journal, Unconfirmed};

use crate::digest::digest;

pub fn act(host: &dyn Host, journal: &mut Journal, Action { component, change }: Action) -> Result {
    let (name, path) = (component.name(), component.file());
    let mut record = journal.components.get(name).cloned().unwrap_or_default();
    let is_drained = record.unconfirmed.as_ref().is_some_and(|change| change.is_drained);
    let mut save = |record: &ComponentRecord| save(host, journal, name, record);
    match change {
        // An upgrade, say, may have written the file since it was compared.
        Change::Begin { from, .. } if component.read(host)? != from => Ok(()),
        Change::Begin { revision, from, to, changes, is_drained, now } => {
            let original = record
                .original
                .filter(|_| !record.changes.is_empty())
                .or(Some((path.clone(), from.clone())));
            let unconfirmed = Some(Unconfirmed {
                revision,
                previous_text: from,
                previous_changes: record.changes,
                digest: digest(to.as_bytes()),
                replaced: host.processes(name).iter().map(|one| one.id).collect(),
                started: now,
                has_restarted: false,
                restart_error: None,
                is_drained,
            });
            save(&ComponentRecord { changes, unconfirmed, failure: None, original })?;
            component.write(host, &to)?;
            info!(file = path, "changed");
            Ok(())
        }
        Change::Restart => {
            let outcome = restart(host, &*component, &record.changes, is_drained);
            if let Some(change) = &mut record.unconfirmed {
                change.has_restarted = outcome.is_ok();
                change.restart_error = outcome.err().map(|error| error.to_string());
            }
            save(&record)
        }
        Change::RollBack(message) => {
            let Some(change) = record.unconfirmed.clone() else { return Ok(()) };
            warn!("{message}");
            save(&ComponentRecord { failure: Some((change.revision, message)), ..record })?;
            component.write(host, &change.previous_text)
        }
        Change::Recover(closed) => {
            restart(host, &*component, &closed.changes, is_drained).and_then(|()| save(&closed))
        }
        Change::Record(next) => save(&next),
        Change::UpdateCompanion => component.update_companion(host),
    }
}

fn restart(
    host: &dyn Host,
    component: &dyn Component,
    changes: &Changes,
    is_drained: bool,
) -> Result {
    let path = component.file();
    let file = Document::parse(component.read(host)?).map_err(Error::in_file(&path))?;
    component.restart(host, &file, changes, is_drained)
}

/// Gives the kubelet's file the fields that it had with the record `before`, but for the NodeConfig's
/// timing, whose order must hold. It is safe to repeat after a crash.
pub fn put_back(
    host: &dyn Host,
    journal: &mut Journal,
    before: &ComponentRecord,
    restarts: bool,
    now: Timestamp,
) -> Result {
    let kubelet = distributions::kubelet(host, Some(journal));
    let (name, path) = (kubelet.name(), kubelet.file());
    let record = journal.components.get(name).cloned().unwrap_or_default();
    let file = Document::parse(kubelet.read(host)?).map_err(Error::in_file(&path))?;
    let in_file = match &record.unconfirmed {
        Some(change) if change.previous_text == file.text => &change.previous_changes,
        _ => &record.changes,
    };
    let is_timing = |field: &str| is_of_timing(field, &before.changes, in_file);
    let kept = in_file
        .iter()
        .filter(|(field, _)| is_timing(field))
        .chain(before.changes.iter().filter(|(field, _)| !is_timing(field)));
    let values = kept.map(|(field, change)| (field.clone(), change.managed.clone())).collect();
    let (wanted, changes) = file.with(&values, in_file).map_err(Error::in_file(&path))?;
    let original = record.original.clone().or(before.original.clone());
    let wanted = as_typed(wanted, &original, &kubelet);
    if wanted.text == file.text && record.unconfirmed.is_none() {
        return Ok(());
    }
    let is_drained = kubelet.needs_drain(&file, &wanted)
        || record.unconfirmed.as_ref().is_some_and(|change| change.is_drained);
    // This is how a change looks whose file is being taken back, whichever text a crash leaves.
    let unconfirmed = Unconfirmed {
        revision: String::new(),
        previous_text: wanted.text.clone(),
        previous_changes: changes.clone(),
        digest: digest(file.text.as_bytes()),
        replaced: Vec::new(),
        started: now,
        has_restarted: true,
        restart_error: None,
        is_drained,
    };
    let going = ComponentRecord {
        changes: in_file.clone(),
        unconfirmed: Some(unconfirmed),
        failure: None,
        original,
    };
    save(host, journal, name, &going)?;
    kubelet.write(host, &wanted.text)?;
    if restarts {
        restart(host, &kubelet, &changes, is_drained)?;
    }
    save(host, journal, name, &going.closed(&changes, &None))
}

fn save(host: &dyn Host, journal: &mut Journal, name: &str, record: &ComponentRecord) -> Result {
    journal.record(host, |journal| match *record == ComponentRecord::default() {
        true => _ = journal.components.remove(name),
        false => _ = journal.components.insert(name.into(), record.clone()),
    })
}
