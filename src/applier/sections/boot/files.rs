//! The files and units of MachineConfigs. What they replace is copied first, and comes back. The set
//! that the host runs is kept too, so that a change can be taken back without the API server.

use std::collections::BTreeMap;

use crate::api::{HostFile, HostFiles};
use crate::applier::error::{Error, Result};
use crate::applier::host::{Entry, Host};
use crate::applier::journal::{FilesRecord, Journal};
use crate::applier::settings::{irqbalance, value};
use crate::applier::units;
use crate::digest::digest;
use crate::model::sections::revision_of;
use crate::profiles::BOOT_VALUES_FILE;
use crate::syntax::cpu_list::CpuList;

const SETS: &str = "/var/lib/nodesmith/files";
const COPIES: &str = "/var/lib/nodesmith/replaced";

/// Files of ours that someone had edited when they were replaced or taken back.
const EDITED: &str = "/var/lib/nodesmith/edited";
const UNITS: &str = "/etc/systemd/system";

/// How the host differs from the files that it has booted with.
pub enum Drift {
    /// It can be put right without losing anyone's work.
    Repairable,
    Edited(String),
}

fn copy_of(path: &str) -> String {
    format!("{COPIES}/{}", digest(path.as_bytes()))
}

/// The host's own file.
fn original(host: &dyn Host, record: &FilesRecord, path: &str) -> Result<Option<Entry>> {
    match record.replaced.get(path) {
        None => host.read_entry(path),
        Some(false) => Ok(None),
        Some(true) => host
            .read_entry(&copy_of(path))?
            .ok_or_else(|| Error::Missing(format!("{}, the copy of {path},", copy_of(path))))
            .map(Some),
    }
}

fn id_of(host: &dyn Host, table: &str, name: &Option<String>) -> Result<Option<u32>> {
    let Some(name) = name else { return Ok(None) };
    let listed = || {
        host.read(table).ok()?.lines().find_map(|line| {
            line.strip_prefix(name)?.strip_prefix(':')?.split(':').nth(1)?.parse().ok()
        })
    };
    let id = name.parse().ok().or((name == "root").then_some(0)).or_else(listed);
    id.map(Some).ok_or_else(|| Error::Unsupported(format!("{table} has no {name}")))
}

fn wanted(host: &dyn Host, record: &FilesRecord, path: &str, file: &HostFile) -> Result<Entry> {
    if file.mask {
        return Ok(Entry::Link("/dev/null".into()));
    }
    let own = if file.append { original(host, record, path)? } else { None };
    let Entry::File { bytes, mode, user, group } = own.unwrap_or(Entry::text("")) else {
        return Err(Error::Unsupported(format!(
            "{path} is a link; append to the file that it leads to instead"
        )));
    };
    Ok(Entry::File {
        bytes: [bytes, file.bytes()].concat(),
        mode: file.mode.map_or(mode, |mode| mode as u32),
        user: id_of(host, "/etc/passwd", &file.user)?.or(user),
        group: id_of(host, "/etc/group", &file.group)?.or(group),
    })
}

/// Refuses, before the drain, what could not be written.
pub fn check(host: &dyn Host, record: &FilesRecord, set: &HostFiles) -> Result {
    for (path, file) in &set.files {
        let found = host.read_entry(path)?;
        let wanted = wanted(host, record, path, file)?;
        if !found.is_some_and(|found| is_as(&found, &wanted)) {
            host.check_writable(path)?;
        }
    }
    if let Some((path, _)) = unmet_values(host, set).find(|(path, _)| !host.has(path)) {
        return Err(Error::Unsupported(format!(
            "the host has no {path}; check the PerformanceProfile's CPUs, NUMA nodes and page sizes"
        )));
    }
    let is_given = |unit: &str| {
        let template = unit
            .split_once('@')
            .zip(unit.rsplit_once('.'))
            .map(|((name, _), (_, kind))| format!("{name}@.{kind}"));
        set.files
            .keys()
            .filter_map(|path| path.rsplit('/').next())
            .any(|name| name == unit || Some(name) == template.as_deref())
    };
    for (unit, is_enabled) in set.units.iter().filter(|(unit, _)| !is_given(unit)) {
        if *is_enabled && units::is_missing(host, unit) {
            return Err(Error::Unsupported(format!(
                "the host has no unit {unit}; install it, or give its contents"
            )));
        }
        units::check_alias(host, unit, *is_enabled)?;
    }
    Ok(())
}

/// Goes back to the set that the host has booted with.
pub fn restore(host: &dyn Host, journal: &mut Journal) -> Result {
    let path = format!("{SETS}/{}.json", journal.boot.files.running);
    let text = (!journal.boot.files.running.is_empty()).then(|| host.read(&path)).transpose()?;
    let set = text.map(|text| serde_json::from_str(&text)).transpose();
    stage(
        host,
        journal,
        set.map_err(|error| Error::NotInEffect(format!("{path}: {error}")))?.as_ref(),
    )
}

/// It is safe to repeat after a crash.
pub fn stage(host: &dyn Host, journal: &mut Journal, set: Option<&HostFiles>) -> Result {
    if set.is_none() && journal.boot.files.is_empty() {
        return Ok(());
    }
    keep_edits(host, &journal.boot.files)?;
    let (name, none) = (set.map(revision_of).unwrap_or_default(), HostFiles::default());
    if set.is_some() {
        host.write(&format!("{SETS}/{name}.json"), Some(&serde_json::json!(set).to_string()))?;
    }
    let set = set.unwrap_or(&none);
    let mut record = FilesRecord {
        staged: name,
        is_unfinished: true,
        ..keep_originals(host, &journal.boot.files, set)?
    };
    journal.record(host, |journal| journal.boot.files = record.clone())?;

    // A unit can be disabled only while it has its file, and enabled only once it has.
    let is_masked =
        |unit: &String| set.files.get(&format!("{UNITS}/{unit}")).is_some_and(|file| file.mask);
    let states: BTreeMap<_, _> =
        record.units.iter().chain(&set.units).filter(|(unit, _)| !is_masked(unit)).collect();
    let set_units = |state: bool| {
        states
            .iter()
            .filter(|(_, one)| ***one == state)
            .try_for_each(|(unit, _)| units::set_enabled(host, unit, state))
    };
    set_units(false)?;
    for path in record.replaced.keys() {
        let entry = match set.files.get(path) {
            Some(file) => Some(wanted(host, &record, path, file)?),
            None => original(host, &record, path)?,
        };
        // A path that could not be written needs no write to be taken back.
        if !host.read_entry(path).is_ok_and(|found| is_same_or_absent(&found, &entry)) {
            host.write_entry(path, entry.as_ref())?;
        }
    }
    set_units(true)?;

    record.folders.iter().rev().for_each(|folder| host.remove_if_empty(folder));
    record
        .folders
        .retain(|folder| set.files.keys().any(|path| path.starts_with(&format!("{folder}/"))));
    record.replaced.retain(|path, _| set.files.contains_key(path));
    record.units.retain(|unit, _| set.units.contains_key(unit) || is_masked(unit));
    record.is_unfinished = false;
    journal.record(host, |journal| journal.boot.files = record)?;
    forget_the_rest(host, &journal.boot.files)
}

fn keep_edits(host: &dyn Host, record: &FilesRecord) -> Result {
    if record.is_unfinished {
        return Ok(());
    }
    for (path, file) in stored_set(host, &record.staged).unwrap_or_default().files {
        if let (Ok(Some(found @ Entry::File { .. })), Ok(wanted)) =
            (host.read_entry(&path), wanted(host, record, &path, &file))
            && !is_as(&found, &wanted)
        {
            let copy = format!("{EDITED}/{}", path.trim_start_matches('/').replace('/', "_"));
            host.write_entry(&copy, Some(&found))?;
            tracing::warn!(file = path, copy, "it has been edited by hand, so a copy is kept");
        }
    }
    Ok(())
}

fn keep_originals(host: &dyn Host, record: &FilesRecord, set: &HostFiles) -> Result<FilesRecord> {
    let mut next = record.clone();
    for path in set.files.keys().filter(|path| !record.replaced.contains_key(*path)) {
        let own = host.read_entry(path)?;
        host.write_entry(&copy_of(path), own.as_ref())?;
        next.replaced.insert(path.clone(), own.is_some());
        let folders = path.match_indices('/').skip(1).map(|(at, _)| &path[..at]);
        next.folders.extend(folders.filter(|folder| !host.has(folder)).map(String::from));
    }
    for unit in set.units.keys().filter(|unit| !record.units.contains_key(*unit)) {
        next.units.extend(units::is_enabled(host, unit).map(|state| (unit.clone(), state)));
    }
    Ok(next)
}

/// The record for a host that has lost its journal, from the sets and copies beside it. Without
/// it, our own files would be taken for the host's, and copied over the real ones.
pub fn recover(host: &dyn Host) -> FilesRecord {
    let sets = Vec::from_iter(host.list(SETS).into_iter().filter_map(|file| {
        let name = file.strip_suffix(".json")?.to_owned();
        Some((stored_set(host, &name)?, name))
    }));
    let has_copy = |path: &str| matches!(host.read_entry(&copy_of(path)), Ok(Some(_)));
    let mut record = FilesRecord::default();
    for path in sets.iter().flat_map(|(set, _)| set.files.keys()).filter(|path| has_copy(path)) {
        record.replaced.insert(path.clone(), true);
    }
    let is_on_disk = |path: &String, file: &HostFile| {
        let mut known = FilesRecord::default();
        known.replaced.insert(path.clone(), has_copy(path));
        match (host.read_entry(path), wanted(host, &known, path, file)) {
            (Ok(Some(found)), Ok(wanted)) => is_as(&found, &wanted),
            _ => false,
        }
    };
    let fit = |set: &HostFiles| {
        let present = set.files.iter().filter(|(path, file)| is_on_disk(path, file)).count();
        (present == set.files.len(), present)
    };
    let Some((set, name)) = sets.iter().max_by_key(|(set, _)| fit(set)) else { return record };
    for (path, _) in set.files.iter().filter(|(path, file)| is_on_disk(path, file)) {
        record.replaced.entry(path.clone()).or_insert(false);
    }
    // A unit that came with its file was not enabled before.
    for unit in set.units.keys() {
        if record.replaced.get(&format!("{UNITS}/{unit}")) == Some(&false) {
            record.units.insert(unit.clone(), false);
        }
    }
    FilesRecord { running: name.clone(), staged: name.clone(), ..record }
}

/// The set with this digest, if the host runs it or is about to.
pub fn stored_set(host: &dyn Host, digest: &str) -> Option<HostFiles> {
    serde_json::from_str(&host.read(&format!("{SETS}/{digest}.json")).ok()?).ok()
}

/// Removes the copies and sets that the journal no longer names.
pub fn forget_the_rest(host: &dyn Host, record: &FilesRecord) -> Result {
    let sets = [&record.running, &record.staged].map(|name| format!("{SETS}/{name}.json"));
    let kept = Vec::from_iter(record.replaced.keys().map(|path| copy_of(path)).chain(sets));
    let stored = [SETS, COPIES].into_iter().flat_map(|folder| {
        host.list(folder).into_iter().map(move |name| format!("{folder}/{name}"))
    });
    stored.filter(|path| !kept.contains(path)).try_for_each(|path| host.write_entry(&path, None))
}

pub fn drift(host: &dyn Host, record: &FilesRecord, set: &HostFiles) -> Option<Drift> {
    let mut is_missing = false;
    for (path, file) in &set.files {
        match host.read_entry(path).and_then(|found| Ok((found, wanted(host, record, path, file)?)))
        {
            Err(error) => return Some(Drift::Edited(error.to_string())),
            Ok((None, _)) => is_missing = true,
            Ok((Some(found), wanted)) if is_as(&found, &wanted) => {}
            Ok(_) => {
                return Some(Drift::Edited(format!(
                    "something else has changed {path}; delete it to have it written again"
                )));
            }
        }
    }
    if is_missing || unmet_values(host, set).next().is_some() {
        return Some(Drift::Repairable);
    }
    let (unit, is_wanted) = set
        .units
        .iter()
        .find(|(unit, is_wanted)| units::is_enabled(host, unit) == Some(!**is_wanted))?;
    let [was, verb] = if *is_wanted { ["disabled", "enable"] } else { ["enabled", "disable"] };
    Some(Drift::Edited(format!("something else has {was} {unit}; run systemctl {verb} {unit}")))
}

fn is_same_or_absent(found: &Option<Entry>, wanted: &Option<Entry>) -> bool {
    match (found, wanted) {
        (Some(found), Some(wanted)) => is_as(found, wanted),
        _ => found == wanted,
    }
}

fn is_as(found: &Entry, wanted: &Entry) -> bool {
    match (found, wanted) {
        (
            Entry::File { bytes, mode, user, group },
            Entry::File { bytes: own, mode: own_mode, user: own_user, group: own_group },
        ) => {
            // A profile's `[irqbalance]` may have added its line.
            let is_same = bytes == own
                || irqbalance::without_ours(&String::from_utf8_lossy(bytes)).as_bytes() == own;
            is_same && (mode, *user, *group) == (own_mode, own_user.or(*user), own_group.or(*group))
        }
        _ => found == wanted,
    }
}

pub fn repair(host: &dyn Host, journal: &mut Journal, set: &HostFiles) -> Result {
    if set.files.keys().any(|path| matches!(host.read_entry(path), Ok(None))) {
        stage(host, journal, Some(set))?;
    }
    let write = |(path, wanted): (String, String)| {
        value::write(host, &path, &wanted).map_err(|error| {
            Error::NotInEffect(format!("{path}: {error}; change the PerformanceProfile"))
        })
    };
    unmet_values(host, set).try_for_each(write)
}

/// The kubelet does not start while a CPU that it reserves is offline, so its settings must change first.
pub fn check_offline_cpus(
    host: &dyn Host,
    set: Option<&HostFiles>,
    arguments: &[String],
    reserved: Option<CpuList>,
) -> Result {
    let values = set.map(boot_values).unwrap_or_default();
    let limits = arguments.iter().filter_map(|one| {
        one.strip_prefix("maxcpus=").or(one.strip_prefix("nr_cpus="))?.parse::<u32>().ok()
    });
    let limit = limits.min().map(|count| count.max(1));
    let has_no_siblings = arguments
        .iter()
        .any(|one| one == "nosmt" || one == "nosmt=force" || one.ends_with(",nosmt"));
    let is_second_thread = |cpu: u32| {
        let siblings = host
            .read(&format!("/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list"))
            .ok();
        siblings
            .and_then(|list| CpuList::parse(list.trim()).ok())
            .is_some_and(|all| all.0.iter().any(|other| *other < cpu))
    };
    let goes_offline = |cpu: &&u32| {
        values.iter().any(|(path, _)| path.ends_with(&format!("/cpu{cpu}/online")))
            || limit.is_some_and(|count| **cpu >= count)
            || has_no_siblings && is_second_thread(**cpu)
    };
    match reserved.iter().flat_map(|cpus| &cpus.0).find(goes_offline) {
        Some(cpu) => Err(Error::Unsupported(format!(
            "CPU {cpu} cannot go offline until the kubelet no longer reserves it"
        ))),
        None => Ok(()),
    }
}

/// The huge pages and offline CPUs of a PerformanceProfile, as paths and values.
fn boot_values(set: &HostFiles) -> Vec<(String, String)> {
    let text =
        String::from_utf8(set.files.get(BOOT_VALUES_FILE).map(HostFile::bytes).unwrap_or_default())
            .unwrap_or_default();
    let values = text.lines().filter_map(|line| match Vec::from_iter(line.split(' '))[..] {
        ["w!", path, .., wanted] if path.starts_with("/sys/devices/system/") => {
            Some((path.to_owned(), wanted.to_owned()))
        }
        _ => None,
    });
    values.collect()
}

fn unmet_values(host: &dyn Host, set: &HostFiles) -> impl Iterator<Item = (String, String)> {
    // A kernel that shows no NUMA nodes at all is believed.
    let is_shown =
        |path: &str| host.has(path) || host.has("/sys/devices/system/node/node0/hugepages");
    boot_values(set).into_iter().filter(move |(path, wanted)| {
        is_shown(path) && value::read(host, path).as_ref() != Some(wanted)
    })
}
