//! What can be known of a set of files before any drain.

use super::originals::{COPIES, Comparison, Paths};
use super::{SETS, masks, values};
use crate::api::HostFiles;
use crate::applier::error::{Error, Result};
use crate::applier::host::{Content, Entry, Host};
use crate::applier::journal::Journal;
use crate::applier::{distributions, units};

/// A file takes whole blocks.
const BLOCK_BYTES: u64 = 4096;
/// For the journal, and its copy.
const JOURNAL_BYTES: u64 = 256 << 10;

/// Each path that the set has or gives back.
fn paths<'a>(journal: &'a Journal, set: &'a HostFiles) -> impl Iterator<Item = &'a String> {
    set.files
        .keys()
        .chain(journal.boot.files.replaced.keys().filter(|path| !set.files.contains_key(*path)))
}

/// Whether going to this set would change nothing on the host.
pub fn is_there_already(host: &dyn Host, journal: &Journal, set: Option<&HostFiles>) -> bool {
    let (none, record, known) =
        (HostFiles::default(), &journal.boot.files, Paths::new(host, journal));
    let set = set.unwrap_or(&none);
    let given_back =
        record.units.iter().filter(|(unit, _)| !set.units.contains_key(*unit) && !masks(set, unit));
    let has_state = |(unit, state): (&String, &bool)| {
        units::is_enabled(host, unit).is_some_and(|own| own == *state)
    };
    paths(journal, set)
        .all(|path| known.compare(path, set.files.get(path)).is_ok_and(|one| one.fits))
        && set.units.iter().chain(given_back).all(has_state)
        && values::unmet(host, set).next().is_none()
}

/// Refuses what could not be written, or would strand the host. Gives the bytes that it takes, by path.
pub fn check(
    host: &dyn Host,
    journal: &Journal,
    set: Option<&HostFiles>,
) -> Result<Vec<(String, u64)>> {
    let (none, known) = (HostFiles::default(), Paths::new(host, journal));
    let set = set.unwrap_or(&none);
    let size = |entry: &Option<Entry>| {
        entry.as_ref().and_then(Entry::bytes).map_or(0, |bytes| bytes.len() as u64) + BLOCK_BYTES
    };
    let encoded: usize = set.files.values().map(|file| file.contents.len()).sum();
    let mut room = vec![(format!("{SETS}/."), encoded as u64 + JOURNAL_BYTES)];
    let kubelet = distributions::kubelet(host, Some(journal));
    for path in paths(journal, set) {
        let file = set.files.get(path);
        if file.is_some() && kubelet.is_own_file(path) {
            return Err(Error::Unsupported(format!(
                "{path} is the kubelet's own configuration on this host; use a KubeletConfig"
            )));
        }
        let Comparison { found, wanted, fits: false } = known.compare(path, file)? else {
            continue;
        };
        let is_ours = journal.boot.files.replaced.get(path) == Some(&false);
        if found.as_ref().is_some_and(|found| found.content == Content::Folder)
            && file.is_some_and(|file| !file.directory)
            && !(is_ours && host.list(path).is_empty())
        {
            return Err(Error::Unsupported(format!("{path} is a directory on this host")));
        }
        host.check_writable(path)?;
        room.extend([(path.clone(), size(&wanted)), (format!("{COPIES}/."), size(&found))]);
    }
    if let Some((path, _)) = values::unmet(host, set).find(|(path, _)| !host.has(path)) {
        return Err(Error::Unsupported(format!(
            "the host has no {path}; check the PerformanceProfile's CPUs, NUMA nodes and page sizes"
        )));
    }
    set.units
        .iter()
        .try_for_each(|(unit, is_enabled)| check_unit(host, &known, set, unit, *is_enabled))?;
    Ok(room)
}

fn check_unit(
    host: &dyn Host,
    known: &Paths,
    set: &HostFiles,
    unit: &str,
    is_enabled: bool,
) -> Result {
    let refuse = |problem: String| Err(Error::Unsupported(problem));
    let template = unit
        .split_once('@')
        .zip(unit.rsplit_once('.'))
        .map(|((name, _), (_, kind))| format!("{name}@.{kind}"));
    let mut names = set
        .files
        .iter()
        .filter(|(_, file)| !file.unmask)
        .filter_map(|(path, _)| path.rsplit('/').next());
    if names.any(|name| name == unit || Some(name) == template.as_deref()) {
        return Ok(());
    }
    let path = format!("{}/{unit}", units::FOLDER);
    let next = known.compare(&path, set.files.get(&path))?.wanted;
    if is_enabled && next.is_some_and(|entry| entry.content == Content::Link("/dev/null".into())) {
        return refuse(format!("the host has masked {unit}; give it mask: false"));
    }
    if is_enabled && units::is_missing(host, unit) {
        return refuse(format!("the host has no unit {unit}; install it, or give its contents"));
    }
    units::check_alias(host, unit, is_enabled)
}
