//! The host's own entries at the paths that we have taken, and the copies from which they come back.

use std::collections::BTreeMap;

use data_encoding::BASE64;

use super::content::{self, Owners};
use super::stored_set;
use crate::api::{HostFile, HostFiles};
use crate::applier::error::{Error, Result};
use crate::applier::host::{Content, Entry, Host};
use crate::applier::journal::{FilesRecord, Journal};
use crate::digest::digest;

pub const COPIES: &str = "/var/lib/nodesmith/replaced";
/// Files of ours that someone had edited when they were replaced or taken back, and originals that
/// something quite different has followed.
const EDITED: &str = "/var/lib/nodesmith/edited";
/// A copy's own attributes would change with its folder's label, so they are in a file beside it.
pub const ATTRIBUTES: &str = ".attributes";

pub fn copy_of(path: &str) -> String {
    format!("{COPIES}/{}", digest(path.as_bytes()))
}

/// Compares a host's paths with sets of files.
pub struct Paths<'a> {
    host: &'a dyn Host,
    record: &'a FilesRecord,
    /// The set on the disk. It is empty while a change is half made.
    staged: HostFiles,
    is_on_trial: bool,
}

/// One path, as it is and as it is to be.
pub struct Comparison {
    pub found: Option<Entry>,
    pub wanted: Option<Entry>,
    pub fits: bool,
}

impl<'a> Paths<'a> {
    pub fn new(host: &'a dyn Host, journal: &'a Journal) -> Self {
        let record = &journal.boot.files;
        let staged =
            stored_set(host, &record.staged).filter(|_| !record.is_unfinished).unwrap_or_default();
        let before = journal.trial.as_ref().and_then(|trial| trial.boot.as_ref());
        Self {
            host,
            record,
            staged,
            is_on_trial: before.is_some_and(|before| before.files != record.staged),
        }
    }

    /// Goes by the copies alone.
    pub fn of_record(host: &'a dyn Host, record: &'a FilesRecord) -> Self {
        Self { host, record, staged: HostFiles::default(), is_on_trial: false }
    }

    fn copy(&self, path: &str) -> Result<Option<Entry>> {
        if self.record.replaced.get(path) != Some(&true) {
            return Ok(None);
        }
        let missing = || Error::Missing(format!("{}, the copy of {path},", copy_of(path)));
        let copy = self.host.read_entry(&copy_of(path))?.ok_or_else(missing)?;
        let text = self.host.read_optional(&(copy_of(path) + ATTRIBUTES))?;
        let stored =
            text.and_then(|text| serde_json::from_str::<BTreeMap<String, String>>(&text).ok());
        let decode =
            |(name, value): (String, String)| Some((name, BASE64.decode(value.as_bytes()).ok()?));
        Ok(Some(Entry {
            attributes: stored.map(|all| all.into_iter().filter_map(decode).collect()),
            ..copy
        }))
    }

    /// What the path would hold without nodesmith.
    fn own(&self, path: &str, found: &Option<Entry>) -> Result<Option<Entry>> {
        match self.staged.files.get(path) {
            _ if !self.record.replaced.contains_key(path) => Ok(found.clone()),
            Some(file) => Ok(content::own(file, found.clone(), self.copy(path)?, self.is_on_trial)),
            None => self.copy(path),
        }
    }

    /// Without `file`, the host's own entry is wanted.
    pub fn compare(&self, path: &str, file: Option<&HostFile>) -> Result<Comparison> {
        let found = self.host.read_entry(path)?;
        let own =
            if file.is_none_or(content::builds_on_own) { self.own(path, &found)? } else { None };
        let wanted = match file {
            Some(file) => content::wanted(file, own.as_ref(), self.owners(file)?)
                .map_err(|why| Error::Unsupported(format!("{path} {why}")))?,
            None => own.clone(),
        };
        let fits =
            content::fits(found.as_ref(), wanted.as_ref(), file.map(|file| (file, own.as_ref())));
        Ok(Comparison { found, wanted, fits })
    }

    fn owners(&self, file: &HostFile) -> Result<Owners> {
        let id_of = |table: &str, name: &Option<String>| {
            let Some(name) = name else { return Ok(None) };
            let listed = || {
                let text = self.host.read(table).ok()?;
                text.lines().find_map(|line| {
                    line.strip_prefix(name)?.strip_prefix(':')?.split(':').nth(1)?.parse().ok()
                })
            };
            let id = name.parse().ok().or((name == "root").then_some(0)).or_else(listed);
            id.map(Some).ok_or_else(|| Error::Unsupported(format!("{table} has no {name}")))
        };
        Ok((id_of("/etc/passwd", &file.user)?, id_of("/etc/group", &file.group)?))
    }

    /// The paths whose own entry is no longer the one that was copied, each with that entry.
    /// A file that is nothing like the copy may be a slip that someone is about to delete. So it counts
    /// only if it `is_to_be_replaced`.
    fn newer(&self, is_to_be_replaced: bool) -> Vec<(String, Option<Entry>)> {
        let newer = |(path, file): (&String, &HostFile)| {
            // A large original is not read while our file is as we wrote it.
            if !content::builds_on_own(file) && self.compare(path, Some(file)).ok()?.fits {
                return None;
            }
            let own = self.own(path, &self.host.read_entry(path).ok()?).ok()?;
            let copy = self.copy(path).ok()?;
            let counts = is_to_be_replaced
                || content::builds_on_own(file)
                || content::are_alike(copy.as_ref(), own.as_ref());
            (counts && !content::fits(copy.as_ref(), own.as_ref(), None))
                .then(|| (path.clone(), own))
        };
        self.staged.files.iter().filter_map(newer).collect()
    }

    /// Keeps a copy of each file that is neither ours nor the host's own, since it is about to be replaced.
    pub fn keep_edits(&self) -> Result {
        for (path, file) in &self.staged.files {
            let Ok(Comparison { found: Some(found), wanted: Some(ours), fits: false }) =
                self.compare(path, Some(file))
            else {
                continue;
            };
            let is_own = self
                .copy(path)
                .is_ok_and(|copy| copy.is_some_and(|copy| copy.content == found.content));
            if !is_own && !content::has_content(&found, &ours.content) {
                set_aside(self.host, path, found)?;
            }
        }
        Ok(())
    }
}

/// Keeps a file that would otherwise be lost, for a person to look at.
fn set_aside(host: &dyn Host, path: &str, entry: Entry) -> Result {
    let Some(bytes) = entry.bytes() else { return Ok(()) };
    let mut copy = format!("{EDITED}/{}", path.trim_start_matches('/').replace('/', "_"));
    if host.read_entry(&copy)?.is_some_and(|earlier| earlier.content != entry.content) {
        copy += &format!(".{}", digest(bytes));
    }
    tracing::warn!(file = path, copy, "it has been edited by hand, so a copy is kept");
    host.write_entry(&copy, Some(&Entry { attributes: None, ..entry }))
}

/// Stores the host's own entry at `path`.
pub fn keep(host: &dyn Host, path: &str, own: &Entry) -> Result {
    // A copy may be of a program that sets its user, and nobody else must reach that.
    if !host.has(COPIES) {
        host.write_entry(COPIES, Some(&Entry::of(Content::Folder, Some(0o700))))?;
    }
    let all = own.attributes.as_ref().filter(|all| !all.is_empty());
    let encoded = all.map(|all| {
        serde_json::Value::from_iter(
            all.iter().map(|(name, value)| (name.clone(), BASE64.encode(value))),
        )
        .to_string()
    });
    host.write(&(copy_of(path) + ATTRIBUTES), encoded.as_deref())?;
    host.write_entry(&copy_of(path), Some(&Entry { attributes: None, ..own.clone() }))
}

/// Whether [`keep_newer`] has anything to do.
pub fn has_newer(host: &dyn Host, journal: &Journal) -> bool {
    !journal.boot.files.is_empty() && !Paths::new(host, journal).newer(false).is_empty()
}

/// Brings the copies up to date with what the host has since made of its own files.
pub fn keep_newer(host: &dyn Host, journal: &mut Journal, is_to_be_replaced: bool) -> Result {
    for (path, own) in Paths::new(host, journal).newer(is_to_be_replaced) {
        let paths = Paths::new(host, journal);
        let is_lost = |copy: &Entry| {
            copy.bytes() != Some(&[]) && !content::are_alike(Some(copy), own.as_ref())
        };
        paths.copy(&path)?.filter(is_lost).map_or(Ok(()), |copy| set_aside(host, &path, copy))?;
        own.iter().try_for_each(|own| keep(host, &path, own))?;
        journal
            .record(host, |journal| _ = journal.boot.files.replaced.insert(path, own.is_some()))?;
    }
    Ok(())
}
