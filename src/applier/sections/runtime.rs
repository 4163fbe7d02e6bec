//! Values under `/proc/sys` and `/sys`, which apply at once and last until the next boot.

use std::collections::{HashMap, HashSet};

use tracing::warn;

use super::step::{self, Driver, Inputs, Retry, Step, status};
use crate::api::{KernelSetting, SectionState};
use crate::applier::error::{Error, Result};
use crate::applier::host::Host;
use crate::applier::journal::{FileChange, Journal, RuntimeRecord};
use crate::applier::settings::{self, value};
use crate::message::some_of;

pub struct Runtime;

pub struct Facts {
    pub boot_id: String,
    /// Each wanted setting, with the files that its key names on this host.
    pub files: Vec<(KernelSetting, Result<Vec<String>>)>,
}

/// Writes that each may fail without holding up the others.
#[derive(Debug, PartialEq)]
pub struct Writes {
    boot_id: String,
    /// The last change first.
    pub undo: Vec<FileChange>,
    /// Paths, and the setting that each is to get.
    pub set: Vec<(String, KernelSetting)>,
    /// Keys that name no file, to be reported along with the writes that fail.
    unusable: Vec<String>,
}

impl step::Action for Writes {
    fn name(&self) -> &'static str {
        "write"
    }

    fn disrupts(&self) -> bool {
        false
    }

    fn retry(&self) -> Retry {
        Retry::NextPass
    }
}

impl Driver for Runtime {
    type Facts = Option<Facts>;
    type Action = Writes;

    fn observe(&mut self, host: &dyn Host, inputs: &Inputs) -> Result<Option<Facts>> {
        let Some(spec) = &inputs.spec.runtime else { return Ok(None) };
        let files = settings::KINDS.iter().flat_map(|kind| {
            (kind.settings)(spec).iter().map(|one| (one.clone(), kind.files(host, &one.key)))
        });
        Ok(Some(Facts { boot_id: host.boot_id()?, files: files.collect() }))
    }

    fn decide(facts: &Option<Facts>, inputs: &Inputs) -> Step<Writes> {
        let done = status(SectionState::Applied, "");
        let Some(Facts { boot_id, files }) = facts else {
            return Step { status: done, action: None };
        };
        let record = &inputs.journal.runtime;
        let made = if record.boot_id == *boot_id { &record.changes[..] } else { &[] };
        let applied: HashMap<_, _> = made.iter().map(|one| (&one.path, &one.applied)).collect();
        let (mut wanted, mut set) = (HashSet::new(), Vec::new());
        // Backwards, since the last setting that names a file wins.
        for (setting, paths) in files.iter().rev() {
            for path in paths.iter().flatten().rev().filter(|path| wanted.insert(*path)) {
                if applied.get(path).is_none_or(|value| value.as_ref() != Some(&setting.value)) {
                    set.push((path.clone(), setting.clone()));
                }
            }
        }
        set.reverse();
        let undo: Vec<_> =
            made.iter().rev().filter(|one| !wanted.contains(&one.path)).cloned().collect();
        let unusable = files.iter().filter_map(|(setting, paths)| {
            Some(format!("{}: {}", setting.key, paths.as_ref().err()?))
        });
        let unusable: Vec<_> = unusable.collect();
        Step {
            status: if unusable.is_empty() {
                done
            } else {
                status(SectionState::Failed, some_of(&unusable))
            },
            action: (!set.is_empty() || !undo.is_empty()).then(|| Writes {
                boot_id: boot_id.clone(),
                undo,
                set,
                unusable,
            }),
        }
    }

    /// The journal is written once before the values and once after, however many there are.
    fn act(
        &mut self,
        host: &dyn Host,
        journal: &mut Journal,
        writes: Writes,
    ) -> Result<Option<Writes>> {
        let Writes { boot_id, undo, set, unusable: mut failures } = writes;
        let mut record = journal.runtime.clone();
        if record.boot_id != boot_id {
            record = RuntimeRecord { boot_id, changes: Vec::new() };
        }
        let mut undone = HashSet::new();
        for change in &undo {
            match take_back(host, change) {
                Ok(()) => _ = undone.insert(&change.path),
                Err(error) => failures.push(format!("{}: {error}", change.path)),
            }
        }
        record.changes.retain(|change| !undone.contains(&change.path));

        let known: HashMap<_, _> =
            record.changes.iter().map(|one| one.path.clone()).zip(0..).collect();
        let mut begin = |path: &String| {
            let at = known.get(path).copied().unwrap_or_else(|| {
                let undo = value::way_back(host, path);
                record.changes.push(FileChange { path: path.clone(), undo, applied: None });
                record.changes.len() - 1
            });
            record.changes[at].applied = None;
            at
        };
        let places: Vec<_> = set.iter().map(|(path, _)| begin(path)).collect();
        journal.record(host, |journal| journal.runtime = record.clone())?;
        for ((path, setting), at) in set.iter().zip(places) {
            let change = &mut record.changes[at];
            let original = change.undo.as_ref().filter(|(undone, _)| undone == path);
            let bounded = value::bound(&setting.value, original.map(|(_, value)| &**value));
            match bounded.and_then(|bounded| value::write(host, path, bounded)) {
                Ok(()) => change.applied = Some(setting.value.clone()),
                Err(error) => failures.push(format!("{}: {error}", setting.key)),
            }
        }
        journal.record(host, |journal| journal.runtime = record)?;
        failures.dedup();
        if failures.is_empty() { Ok(None) } else { Err(Error::NotInEffect(some_of(failures))) }
    }
}

fn take_back(host: &dyn Host, change: &FileChange) -> Result {
    match &change.undo {
        // A device or an interface may have gone.
        Some((path, original)) if host.has(path) => value::write(host, path, original),
        _ => {
            warn!(path = change.path, "it has no earlier value to go back to");
            Ok(())
        }
    }
}
