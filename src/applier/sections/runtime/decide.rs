//! Which files to set, which to give back, and which something else has changed.

use std::collections::{HashMap, HashSet};

use super::Facts;
use crate::api::{KernelSetting, SectionState};
use crate::applier::journal::FileChange;
use crate::applier::sections::step::{self, Inputs, Retry, Step, status};
use crate::applier::settings::{is_pattern, value};
use crate::message::{shorten, some_of};
use crate::profiles::kubelets_value;

const HUGE_PAGES: &str = "/sys/kernel/mm/transparent_hugepage/enabled";

/// Writes that each may fail without holding up the others.
#[derive(Default)]
pub struct Writes {
    pub(super) boot_id: String,
    /// The last change first.
    pub(super) undo: Vec<FileChange>,
    /// Paths, and the setting that each is to get.
    pub(super) set: Vec<(String, KernelSetting)>,
    /// The paths that something else has changed.
    pub(super) drifted: HashSet<String>,
    /// To be reported along with the writes that fail.
    pub(super) failures: Vec<String>,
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

pub fn decide(facts: Option<&Facts>, inputs: &Inputs) -> Step<Writes> {
    let Some((facts, spec)) = facts.zip(inputs.spec.runtime.as_ref()) else {
        return Step { status: status(SectionState::Applied, ""), action: None };
    };
    let record = &inputs.journal.runtime;
    let made = if record.boot_id == facts.boot_id { &record.changes[..] } else { &[] };
    let by_path: HashMap<_, _> = made.iter().map(|one| (&one.path, one)).collect();
    let mut writes = Writes { boot_id: facts.boot_id.clone(), ..Writes::default() };
    let (mut wanted, mut notes) = (HashSet::new(), Vec::new());
    // Backwards, since the last setting that names a file wins.
    for (setting @ KernelSetting { key, value }, paths) in facts.files.iter().rev() {
        writes.failures.extend(paths.as_ref().err().map(|error| format!("{key}: {error}")));
        for path in paths.iter().flatten().rev() {
            if let Some(owner) = other_owner(path, value, facts) {
                notes.push(format!("{path} is left to {owner}"));
                continue;
            }
            if !wanted.insert(path) {
                continue;
            }
            let Some(change) = by_path.get(path).filter(|one| one.applied.as_ref() == Some(value))
            else {
                writes.set.push((path.clone(), setting.clone()));
                continue;
            };
            notes.extend(
                change.was_set_again.then(|| {
                    format!("{key} was changed by something else, and has been set again")
                }),
            );
            let Some(now) = facts.values.get(path).filter(|now| has_drifted(change, value, now))
            else {
                continue;
            };
            // An interface that was made anew between two passes has the same path, and its first value.
            // So has one that another program resets, which is why this is done only once.
            let is_new = is_pattern(key)
                && !change.was_set_again
                && change.undo.as_ref().is_some_and(|(_, original)| original == now);
            writes.drifted.insert(path.clone());
            if is_new || spec.reapply {
                writes.set.push((path.clone(), setting.clone()));
            } else {
                let (name, now) = (if is_pattern(key) { path } else { key }, shorten(now, 60));
                writes.failures.push(format!(
                    "{name}: something else has changed it to {now}; stop that and put it back, or set the NodeTuning's onDrift to Reapply"
                ));
            }
        }
    }
    writes.set.reverse();
    writes.failures.reverse();
    writes.undo = made.iter().rev().filter(|one| !wanted.contains(&one.path)).cloned().collect();
    notes.dedup();
    let status = match writes.failures.is_empty() {
        true => status(SectionState::Applied, some_of(notes)),
        false => status(SectionState::Failed, some_of(&writes.failures)),
    };
    Step { status, action: (!writes.set.is_empty() || !writes.undo.is_empty()).then_some(writes) }
}

fn other_owner(path: &str, value: &str, facts: &Facts) -> Option<&'static str> {
    if path == HUGE_PAGES && facts.has_huge_page_argument {
        return Some("the kernel argument transparent_hugepage");
    }
    // The operator leaves these out already, unless a pattern has hidden them.
    kubelets_value(path.strip_prefix("/proc/sys/")?)
        .filter(|own| *own != value)
        .and(Some("the kubelet"))
}

fn has_drifted(change: &FileChange, wanted: &str, now: &str) -> bool {
    let is_as_wanted = value::bound(wanted, Some(now)).is_ok_and(|bounded| bounded == now);
    // The first release kept no reading, and the kernel prints only numbers as they were written.
    let are_numbers = || {
        [now, wanted.trim_start_matches(['<', '>'])].iter().all(|one| one.parse::<i128>().is_ok())
    };
    !is_as_wanted && change.seen.as_ref().map_or_else(are_numbers, |seen| seen != now)
}
