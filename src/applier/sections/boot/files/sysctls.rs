//! The values of our files in `sysctl.d`. Only those are set, since a run over all files would undo what the
//! kubelet and a profile have set since the boot. The kernel would keep a value whose line has gone.

use std::collections::BTreeMap;

use super::stored_set;
use crate::api::HostFiles;
use crate::applier::error::Result;
use crate::applier::host::Host;
use crate::applier::journal::{FilesRecord, Journal};
use crate::applier::settings::sysctl;
use crate::model::file_costs::{SYSCTL_FOLDER, is_within};

const KERNEL: &str = "/proc/sys";

/// One line of a file.
struct Line<'a> {
    file: &'a str,
    /// Its key, as the path that it names.
    pattern: String,
    value: String,
    may_fail: bool,
}

/// By the kernel's file. As in systemd, one that the host lacks is passed over.
fn lines<'a>(host: &dyn Host, set: &'a HostFiles) -> BTreeMap<String, Line<'a>> {
    let mut all = BTreeMap::new();
    for (file, content) in set
        .files
        .iter()
        .filter(|(path, _)| is_within(path, SYSCTL_FOLDER) && path.ends_with(".conf"))
    {
        for (key, value) in sysctl::assignments(&String::from_utf8_lossy(&content.bytes())) {
            let (pattern, may_fail) =
                (sysctl::path(key.trim_start_matches('-')), key.starts_with('-'));
            let below = &pattern[KERNEL.len()..];
            for path in host.find_files(KERNEL, below).unwrap_or_default() {
                all.insert(
                    path,
                    Line { file, pattern: pattern.clone(), value: value.into(), may_fail },
                );
            }
        }
    }
    all
}

/// Notes what the kernel has, before `set` is on the disk.
pub fn keep_originals(host: &dyn Host, record: &mut FilesRecord, set: &HostFiles) {
    let lines = lines(host, set);
    // A reboot puts the others back.
    if record.live.as_ref().is_none_or(|change| change.due.is_empty()) {
        record.sysctls.retain(|path, _| lines.contains_key(path));
    }
    for path in lines.into_keys() {
        if let Ok(value) = host.read(&path) {
            record.sysctls.entry(path).or_insert(value.trim().into());
        }
    }
}

/// Makes the kernel follow the set on the disk.
pub fn set(host: &dyn Host, journal: &mut Journal) -> Result {
    let set = stored_set(host, &journal.boot.files.staged).unwrap_or_default();
    let (lines, last_files) = (lines(host, &set), sysctl::set_by_host(host));
    let is_free = |path: &String| journal.runtime.changes.iter().all(|change| change.path != *path);
    for (path, original) in journal
        .boot
        .files
        .sysctls
        .iter()
        .filter(|(path, _)| !lines.contains_key(*path) && is_free(path) && host.has(path))
    {
        host.set(path, original)?;
    }
    for (path, line) in lines.iter().filter(|(path, line)| {
        is_free(path) && last_files.get(&line.pattern).is_none_or(|last| last == line.file)
    }) {
        host.set(path, &line.value)
            .or_else(|error| if line.may_fail { Ok(()) } else { Err(error) })?;
    }
    journal.record(host, |journal| {
        journal.boot.files.sysctls.retain(|path, _| lines.contains_key(path))
    })
}
