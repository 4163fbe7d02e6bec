//! Values under `/proc/sys` and `/sys`, which apply at once and last until the next boot.

use std::fs;
use std::io::Write;
use std::path::Path;

use serde::{Deserialize, Serialize};
use tracing::{info, warn};

use super::host::Host;
use super::journal::Ledger;
use super::{Finding, Result};
use crate::api::{KernelSetting, RuntimeSpec, SectionState};
use crate::syntax::message::some_of;

/// Setting one of a pair makes the other read 0, and 0 cannot be written back.
const EXCLUSIVE: [[&str; 2]; 2] =
    [["dirty_bytes", "dirty_ratio"], ["dirty_background_bytes", "dirty_background_ratio"]];

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    /// The boot in which `changes` were made. A reboot undoes them.
    boot_id: String,
    /// In the order that they were first made.
    changes: Vec<Change>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Change {
    /// As the host sees it.
    path: String,
    /// The path and value that undo it. A file that cannot be read has none.
    undo: Option<(String, String)>,
    /// The setting's value, once it has been seen to apply.
    applied: Option<String>,
}

pub fn apply(ledger: &mut Ledger, spec: &RuntimeSpec) -> Result<Finding> {
    let boot_id = ledger.host.boot_id()?;
    if ledger.journal.runtime.boot_id != boot_id {
        ledger.record(|journal| journal.runtime = Record { boot_id, changes: Vec::new() })?;
    }
    let sysctls = spec
        .sysctl
        .iter()
        .map(|one| (one, find(&ledger.host, "/proc/sys", &sysctl_path(&one.key))));
    let files = spec.sysfs.iter().map(|one| (one, find(&ledger.host, "/sys", &one.key)));
    let (mut wanted, mut failures) = (Vec::<(String, &KernelSetting)>::new(), Vec::new());
    for (setting, paths) in sysctls.chain(files) {
        match paths {
            Ok(paths) => {
                wanted.retain(|(path, _)| !paths.contains(path));
                wanted.extend(paths.into_iter().map(|path| (path, setting)));
            }
            Err(problem) => failures.push(format!("{}: {problem}", setting.key)),
        }
    }
    for change in ledger.journal.runtime.changes.clone().into_iter().rev() {
        if wanted.iter().all(|(path, _)| *path != change.path) {
            failures.extend(
                undo(ledger, &change).err().map(|problem| format!("{}: {problem}", change.path)),
            );
        }
    }
    for (path, KernelSetting { key, value }) in wanted {
        failures.extend(set(ledger, &path, value).err().map(|problem| format!("{key}: {problem}")));
    }
    failures.dedup();
    let state = if failures.is_empty() { SectionState::Applied } else { SectionState::Failed };
    Ok(Finding::new(state, some_of(failures)))
}

/// As in sysctl(8): in a dotted name, a slash stands for a dot, as in `net.ipv4.conf.eth0/100`.
fn sysctl_path(key: &str) -> String {
    let is_dotted = key.find(['.', '/']).is_some_and(|at| key[at..].starts_with('.'));
    let swap = |c| match c {
        '.' if is_dotted => '/',
        '/' if is_dotted => '.',
        other => other,
    };
    format!("/proc/sys/{}", key.chars().map(swap).collect::<String>())
}

/// The files that `pattern` names, with links followed. Each must lie inside `folder`.
fn find(host: &Host, folder: &str, pattern: &str) -> Result<Vec<String>> {
    let outside = || format!("it leads outside {folder}");
    let rest =
        pattern.strip_prefix(folder).filter(|rest| rest.starts_with('/')).ok_or_else(outside)?;
    if rest.split('/').any(|part| part == "..") {
        return Err(outside());
    }
    let top = fs::canonicalize(host.path(folder)).map_err(|error| error.to_string())?;
    let found = glob::glob(&(glob::Pattern::escape(&top.to_string_lossy()) + rest));
    let mut paths = Vec::new();
    for path in found.map_err(|error| error.to_string())?.flatten() {
        let real = fs::canonicalize(path).map_err(|error| error.to_string())?;
        let inside = real.strip_prefix(&top).map_err(|_| outside())?;
        paths.push(Path::new(folder).join(inside).to_string_lossy().into_owned());
    }
    if paths.is_empty() { Err("this kernel has no such setting".into()) } else { Ok(paths) }
}

fn set(ledger: &mut Ledger, path: &str, value: &str) -> Result {
    let changes = &ledger.journal.runtime.changes;
    let at = changes.iter().position(|change| change.path == path).unwrap_or(changes.len());
    let change = changes.get(at).cloned();
    if change.as_ref().is_some_and(|change| change.applied.as_deref() == Some(value)) {
        return Ok(());
    }
    let undo = change.map_or_else(|| way_back(&ledger.host, path), |change| change.undo);
    let own = undo.as_ref().filter(|(undone, _)| undone == path).map(|(_, own)| own.as_str());
    let bounded = bound(value, own)?.to_owned();
    ledger.record(|journal| match journal.runtime.changes.get_mut(at) {
        Some(known) => known.applied = None,
        None => journal.runtime.changes.push(Change { path: path.into(), undo, applied: None }),
    })?;
    write(&ledger.host, path, &bounded)?;
    ledger.record(|journal| journal.runtime.changes[at].applied = Some(value.into()))
}

fn undo(ledger: &mut Ledger, change: &Change) -> Result {
    match &change.undo {
        // A device or an interface may have gone.
        Some((path, value)) if ledger.host.has(path) => write(&ledger.host, path, value)?,
        _ => warn!(path = change.path, "it has no earlier value to go back to"),
    }
    ledger.record(|journal| journal.runtime.changes.retain(|other| other.path != change.path))
}

fn way_back(host: &Host, path: &str) -> Option<(String, String)> {
    let value = read(host, path)?;
    let partner = EXCLUSIVE.iter().flat_map(|[a, b]| [(a, b), (b, a)]).find_map(|(this, other)| {
        let other = format!("/proc/sys/vm/{other}");
        let other_value = read(host, &other)
            .filter(|_| value == "0" && path == format!("/proc/sys/vm/{this}"))?;
        Some((other, other_value))
    });
    partner.or(Some((path.into(), value)))
}

/// `>N` only raises the host's own value, and `<N` only lowers it.
fn bound<'a>(value: &'a str, own: Option<&'a str>) -> Result<&'a str> {
    let Some(limit) = value.strip_prefix(['>', '<']).map(str::trim) else { return Ok(value) };
    let number = |text: &str| {
        text.parse::<i128>().map_err(|_| format!("{value} compares numbers, and {text:?} is none"))
    };
    let Some(own) = own else { return Ok(limit) };
    let is_own_beyond = (number(own)? > number(limit)?) == value.starts_with('>');
    Ok(if is_own_beyond { own } else { limit })
}

/// Of a choice such as `always [madvise] never`, the chosen word.
fn read(host: &Host, path: &str) -> Option<String> {
    let text = host.read(path).ok()?;
    let chosen = text.split_once('[').and_then(|(_, rest)| rest.split_once(']'));
    Some(chosen.map_or(text.trim(), |(chosen, _)| chosen).to_owned())
}

fn write(host: &Host, path: &str, value: &str) -> Result {
    if read(host, path).as_deref() == Some(value) {
        return Ok(());
    }
    let opened = fs::File::options().write(true).truncate(true).open(host.path(path));
    opened
        .and_then(|mut file| file.write_all(format!("{value}\n").as_bytes()))
        .map_err(|error| format!("writing {value:?}: {error}"))?;
    info!(path, value, "set");
    // The kernel may grant less than was asked, as with huge pages. Other values print in forms of their own.
    match (read(host, path).and_then(|now| now.parse::<i128>().ok()), value.parse::<i128>()) {
        (Some(now), Ok(asked)) if now != asked => {
            Err(format!("it is {now} after {asked} was written"))
        }
        _ => Ok(()),
    }
}
