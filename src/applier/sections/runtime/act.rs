//! Writes the targets, with the journal written first.

use std::collections::{HashMap, HashSet};

use tracing::{debug, warn};

use super::decide::{Target, Writes};
use crate::applier::error::{Error, Result};
use crate::applier::host::Host;
use crate::applier::journal::{FileChange, Journal};
use crate::applier::settings::value;
use crate::message::some_of;

/// The journal is written once before the values and once after, however many there are.
pub fn act(host: &dyn Host, journal: &mut Journal, writes: Writes) -> Result {
    let Writes { mut record, undo, set, mut drifted, mut unread, mut failures, is_first_part } =
        writes;
    let mut undone = HashSet::new();
    // A reload of systemd would confine it again while its drop-in is still there.
    let (of_threads, others): (Vec<_>, Vec<_>) =
        undo.iter().partition(|change| change.path.starts_with("thread:"));
    for change in others.into_iter().chain(of_threads) {
        match take_back(host, change) {
            Ok(()) => _ = undone.insert(&change.path),
            Err(error) => failures.push(format!("{}: {error}", change.path)),
        }
    }
    // Its first value may have been read while we had huge pages off, so the kernel works it out anew.
    if undone.iter().any(|path| *path == value::FREE_MEMORY)
        && record.changes.iter().any(|change| change.path == value::HUGE_PAGES)
        && let Some(choice) = value::read(host, value::HUGE_PAGES)
        && let Err(error) = host.set(value::HUGE_PAGES, &choice)
    {
        failures.push(format!("{}: {error}", value::HUGE_PAGES));
    }
    record.changes.retain(|change| !undone.contains(&change.path));

    let known: HashMap<_, _> = record.changes.iter().map(|one| one.path.clone()).zip(0..).collect();
    let mut begin = |(path, setting): &(String, Target)| {
        let at = known.get(path).copied().unwrap_or_else(|| {
            let undo = value::way_back(host, path);
            record.changes.push(FileChange { path: path.clone(), undo, ..FileChange::default() });
            record.changes.len() - 1
        });
        let change = &mut record.changes[at];
        (change.applied, change.is_passed_over) = (None, false);
        // Until the write has worked, the target may still hold what its last setting gave it.
        if change.setting.is_empty() {
            change.setting.clone_from(&setting.digest);
        }
        at
    };
    let places: Vec<_> = set.iter().map(&mut begin).collect();
    journal.record(host, |journal| journal.runtime = record.clone())?;
    for ((path, Target { setting, digest }), at) in set.iter().zip(places) {
        let change = &mut record.changes[at];
        change.was_set_again = drifted.remove(path);
        unread.remove(path);
        let original = change.undo.as_ref().filter(|(undone, _)| undone == path);
        let bounded = value::bound(&setting.value, original.map(|(_, value)| &**value));
        match bounded.and_then(|bounded| value::write(host, path, &bounded)) {
            Ok(()) => change.applied = Some(setting.value.clone()),
            // A kernel that has the file may still lack what is behind it. A unit of ours has no such excuse,
            // and nor has an interrupt that stays on an isolated CPU.
            Err(error)
                if setting.stock && !path.starts_with("held:") && !path.starts_with("irq:") =>
            {
                debug!(path, %error, "a stock value is passed over");
                (change.applied, change.is_passed_over) = (Some(setting.value.clone()), true);
            }
            Err(error) => failures.push(format!("{}: {error}", setting.key)),
        }
        if change.applied.is_some() {
            change.setting.clone_from(digest);
        }
    }
    // One setting may change what another reads, so all are read once the last is written.
    for change in record
        .changes
        .iter_mut()
        .filter(|one| !drifted.contains(&one.path) && !unread.contains(&one.path))
    {
        change.seen = value::read(host, &change.path);
    }
    journal.record(host, |journal| journal.runtime = record)?;
    failures.dedup();
    // What has failed in the first part is tried again with the rest.
    if failures.is_empty() || is_first_part {
        Ok(())
    } else {
        Err(Error::NotInEffect(some_of(failures)))
    }
}

fn take_back(host: &dyn Host, change: &FileChange) -> Result {
    match &change.undo {
        // A device, an interface or a thread may have gone.
        Some((path, original)) if value::exists(host, path) => value::write(host, path, original),
        Some(_) => Ok(()),
        None => {
            warn!(path = change.path, "it has no earlier value to go back to");
            Ok(())
        }
    }
}
