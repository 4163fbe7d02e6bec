//! The files and units of MachineConfigs. What they replace is copied first, and comes back. The sets
//! that the host runs and has confirmed are kept too, so that it can go back without the API server.

mod check;
mod content;
mod drift;
pub mod live;
mod originals;
mod recover;
mod sysctls;
mod values;

pub use check::{check, is_there_already};
pub use drift::{Difference, Drift, differences, drift};
pub use originals::{has_newer, keep_newer};
pub use recover::recover;
pub use values::check_offline_cpus;

use std::collections::{BTreeMap, BTreeSet};

use crate::api::HostFiles;
use crate::applier::error::{Error, Result};
use crate::applier::host::{Content, Host};
use crate::applier::journal::{FilesRecord, Journal};
use crate::applier::units::{self, FOLDER as UNITS};
use crate::model::file_costs::{TRUST_STORES, is_within};
use crate::model::sections::revision_of_files;
use originals::{ATTRIBUTES, COPIES, Comparison, Paths, copy_of};

const SETS: &str = "/var/lib/nodesmith/files";

/// The set with this digest, if the host runs it, has confirmed it or is about to run it.
pub fn stored_set(host: &dyn Host, digest: &str) -> Option<HostFiles> {
    serde_json::from_str(&host.read(&format!("{SETS}/{digest}.json")).ok()?).ok()
}

/// Puts the stored set with this digest on the disk. An empty digest stands for none.
pub fn go_to(host: &dyn Host, journal: &mut Journal, digest: &str) -> Result {
    let missing = || Error::Missing(format!("{SETS}/{digest}.json"));
    let set =
        (!digest.is_empty()).then(|| stored_set(host, digest).ok_or_else(missing)).transpose()?;
    stage(host, journal, set.as_ref())
}

/// For a set that the host has on its disk already.
pub fn adopt(host: &dyn Host, journal: &mut Journal, set: Option<&HostFiles>) -> Result {
    stage(host, journal, set)?;
    journal.record(host, |Journal { boot, .. }| boot.files.running = boot.files.staged.clone())
}

/// Writes again what has gone of the set that the host has booted with.
pub fn repair(host: &dyn Host, journal: &mut Journal, set: &HostFiles) -> Result {
    if differences(host, journal, set).iter().any(Difference::is_missing) {
        stage(host, journal, Some(set))?;
    }
    values::set_again(host, set)
}

/// It is safe to repeat after a crash.
pub fn stage(host: &dyn Host, journal: &mut Journal, set: Option<&HostFiles>) -> Result {
    if set.is_none() && journal.boot.files.is_empty() {
        return Ok(());
    }
    keep_newer(host, journal, true)?;
    Paths::new(host, journal).keep_edits()?;
    let (name, none) = (set.map(revision_of_files).unwrap_or_default(), HostFiles::default());
    if set.is_some() && stored_set(host, &name).as_ref() != set {
        host.write(&format!("{SETS}/{name}.json"), Some(&serde_json::json!(set).to_string()))?;
    }
    let (set, was_unfinished) = (set.unwrap_or(&none), journal.boot.files.is_unfinished);
    let mut record = FilesRecord {
        staged: name,
        is_unfinished: true,
        ..keep_originals(host, &journal.boot.files, set)?
    };
    sysctls::keep_originals(host, &mut record, &journal.runtime.changes, set);
    journal.record(host, |journal| journal.boot.files = record.clone())?;

    // A unit can be disabled only while it has its file, and enabled only once it has.
    let states: BTreeMap<_, _> =
        record.units.iter().chain(&set.units).filter(|(unit, _)| !masks(set, unit)).collect();
    let those = |state: bool| {
        states.iter().filter(move |(_, own)| ***own == state).map(|(unit, _)| &***unit)
    };
    let disable = || those(false).try_for_each(|unit| units::set_enabled(host, unit, false));
    disable()?;
    let with_other_links = write_all(host, &record, set, was_unfinished)?;
    // A mask hides whether its unit is enabled.
    disable()?;
    for unit in those(true) {
        if was_unfinished || with_other_links.contains(unit) {
            units::link_again(host, unit)?;
        }
        units::set_enabled(host, unit, true)?;
    }

    let is_needed = |folder: &String| {
        set.files.keys().any(|path| path == folder || path.starts_with(&format!("{folder}/")))
    };
    record
        .folders
        .iter()
        .rev()
        .filter(|folder| !is_needed(folder))
        .for_each(|folder| host.remove_if_empty(folder));
    record.folders.retain(is_needed);
    record.replaced.retain(|path, _| set.files.contains_key(path));
    record.units.retain(|unit, _| set.units.contains_key(unit) || masks(set, unit));
    record.is_unfinished = false;
    journal.record(host, |journal| journal.boot.files = record)
}

fn masks(set: &HostFiles, unit: &str) -> bool {
    set.files.get(&format!("{UNITS}/{unit}")).is_some_and(|file| file.mask)
}

/// Gives the units whose `[Install]` section has changed. A path that fails keeps no other as it is,
/// since that may be the one that has cut the host off.
fn write_all(
    host: &dyn Host,
    record: &FilesRecord,
    set: &HostFiles,
    is_repeat: bool,
) -> Result<BTreeSet<String>> {
    let mut written = Vec::from_iter(record.replaced.keys().filter(|_| is_repeat));
    let paths = Paths::of_record(host, record);
    let (mut with_other_links, mut new, mut result) = (BTreeSet::new(), Vec::new(), Ok(()));
    // What goes does so from the inside out, and makes way for what comes.
    let going = record.replaced.keys().rev().filter(|path| !set.files.contains_key(*path));
    for path in going.chain(set.files.keys()) {
        let mut write = || {
            let Comparison { found, wanted, fits: false } =
                paths.compare(path, set.files.get(path))?
            else {
                return Ok(());
            };
            if let Some(inside) = path.strip_prefix(UNITS).and_then(|rest| rest.split('/').nth(1))
                && content::install_section(found.as_ref())
                    != content::install_section(wanted.as_ref())
            {
                with_other_links.insert(inside.trim_end_matches(".d").to_owned());
            }
            written.push(path);
            new.extend((found.is_none() && wanted.is_some()).then_some(&**path));
            let is_folder = |entry: &Option<_>| {
                entry
                    .as_ref()
                    .map(|one: &crate::applier::host::Entry| one.content == Content::Folder)
            };
            if is_folder(&found)
                .zip(is_folder(&wanted))
                .is_some_and(|(found, wanted)| found != wanted)
            {
                host.write_entry(path, None)?;
            }
            host.write_entry(path, wanted.as_ref())
        };
        result = result.and(write());
    }
    // A new file has its folder's label, and its own path may have another.
    if !new.is_empty() && host.has("/sys/fs/selinux/enforce") && host.has_program("restorecon") {
        let folders = record.folders.iter().filter(|folder| host.has(folder)).map(String::as_str);
        result = result.and(
            host.run("restorecon", &Vec::from_iter(["-i"].into_iter().chain(folders).chain(new)))
                .map(drop),
        );
    }
    // No boot makes the host's bundle of certificates anew.
    for (folder, program) in TRUST_STORES {
        if written.iter().any(|path| is_within(path, folder)) && host.has_program(program) {
            result = result.and(host.run(program, &[]).map(drop));
        }
    }
    result.map(|()| with_other_links)
}

fn keep_originals(host: &dyn Host, record: &FilesRecord, set: &HostFiles) -> Result<FilesRecord> {
    let mut next = record.clone();
    for path in set.files.keys().filter(|path| !record.replaced.contains_key(*path)) {
        let own = host.read_entry(path)?;
        own.iter().try_for_each(|own| originals::keep(host, path, own))?;
        next.replaced.insert(path.clone(), own.is_some());
        let folders = path.match_indices('/').skip(1).map(|(at, _)| &path[..at]);
        next.folders.extend(folders.filter(|folder| !host.has(folder)).map(String::from));
    }
    let masked =
        set.files.keys().filter_map(|path| path.rsplit('/').next()).filter(|unit| masks(set, unit));
    for unit in set
        .units
        .keys()
        .map(String::as_str)
        .chain(masked)
        .filter(|unit| !record.units.contains_key(*unit))
    {
        next.units.extend(units::is_enabled(host, unit).map(|state| (unit.to_owned(), state)));
    }
    Ok(next)
}

/// Removes the copies and sets that the journal no longer names.
pub fn forget_the_rest(host: &dyn Host, journal: &Journal) -> Result {
    let record = &journal.boot.files;
    let before = journal.trial.iter().flat_map(|trial| &trial.boot).map(|before| &before.files);
    let sets = [&record.running, &record.staged]
        .into_iter()
        .chain(before)
        .chain(record.live.as_ref().map(|change| &change.from))
        .map(|name| format!("{SETS}/{name}.json"));
    let copied = record.replaced.iter().filter(|(_, has_copy)| **has_copy);
    let kept = BTreeSet::from_iter(copied.map(|(path, _)| copy_of(path)).chain(sets));
    let stored = [SETS, COPIES].into_iter().flat_map(|folder| {
        host.list(folder).into_iter().map(move |name| format!("{folder}/{name}"))
    });
    stored
        .filter(|path| !kept.contains(path.trim_end_matches(ATTRIBUTES)))
        .try_for_each(|path| host.write_entry(&path, None))
}
