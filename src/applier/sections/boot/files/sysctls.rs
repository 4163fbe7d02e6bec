//! The values of our files in `sysctl.d`. Only those are set, since a run over all files would undo what the
//! kubelet and a profile have set since the boot. The kernel would keep a value whose line has gone.
//! A profile's or a HostConfig's sysctl lies on top of a file's, which is then the value that it goes back to.

use std::collections::BTreeMap;

use super::stored_set;
use crate::api::HostFiles;
use crate::applier::error::Result;
use crate::applier::host::Host;
use crate::applier::journal::{FileChange, FilesRecord, Journal};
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
pub fn keep_originals(
    host: &dyn Host,
    record: &mut FilesRecord,
    on_top: &[FileChange],
    set: &HostFiles,
) {
    let lines = lines(host, set);
    // A reboot puts the others back.
    if record.live.as_ref().is_none_or(|change| change.due.is_empty()) {
        record.sysctls.retain(|path, _| lines.contains_key(path));
    }
    for path in lines.into_keys() {
        let mut below = on_top.iter().flat_map(|change| &change.undo);
        let below = below.find(|(own, _)| *own == path).map(|(_, value)| value.clone());
        if let Some(value) = below.or_else(|| host.read(&path).ok()) {
            record.sysctls.entry(path).or_insert(value.trim().into());
        }
    }
}

/// Makes the kernel follow the set on the disk.
pub fn set(host: &dyn Host, journal: &mut Journal) -> Result {
    let set = stored_set(host, &journal.boot.files.staged).unwrap_or_default();
    let (lines, last_files) = (lines(host, &set), sysctl::set_by_host(host));
    let mut on_top = journal.runtime.changes.clone();
    let mut put = |path: &str, value: &str| match on_top.iter_mut().find(|one| one.path == path) {
        Some(change) => {
            change.undo = Some((path.into(), value.into()));
            Ok(())
        }
        None => host.set(path, value),
    };
    let originals = journal.boot.files.sysctls.iter();
    for (path, original) in
        originals.filter(|(path, _)| !lines.contains_key(*path) && host.has(path))
    {
        put(path, original)?;
    }
    let is_last = |line: &Line| last_files.get(&line.pattern).is_none_or(|last| last == line.file);
    for (path, line) in lines.iter().filter(|(_, line)| is_last(line)) {
        put(path, &line.value).or_else(|error| if line.may_fail { Ok(()) } else { Err(error) })?;
    }
    journal.record(host, |journal| {
        journal.runtime.changes = on_top;
        journal.boot.files.sysctls.retain(|path, _| lines.contains_key(path))
    })
}
