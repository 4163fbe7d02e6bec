//! Writes a component's file and restarts it, with the journal written first.

use tracing::{info, warn};

use super::decide::{Action, Change};
use crate::applier::components::Component;
use crate::applier::error::{Error, Result};
use crate::applier::fields::{Changes, Document};
use crate::applier::host::Host;
use crate::applier::journal::{ComponentRecord, Journal, Unconfirmed};
use crate::applier::sections::boot::checkpoints;
use crate::digest::digest;
use crate::syntax::kubelet;

pub fn act(host: &dyn Host, journal: &mut Journal, Action { component, change }: Action) -> Result {
    let (name, path) = (component.name(), component.file());
    let mut record = journal.components.get(name).cloned().unwrap_or_default();
    let is_drained = record.unconfirmed.as_ref().is_some_and(|change| change.is_drained);
    let mut save = |record: &ComponentRecord| {
        journal.record(host, |journal| match *record == ComponentRecord::default() {
            true => _ = journal.components.remove(name),
            false => _ = journal.components.insert(name.into(), record.clone()),
        })
    };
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
    // A reboot may change the totals that the new checkpoints hold, or have a tool write the file anew.
    if is_drained {
        checkpoints::follow_policies(
            host,
            changes.keys().any(|path| kubelet::is_placement(&path[1..])),
        )?;
    }
    component.restart(host, &file, changes, is_drained)
}
