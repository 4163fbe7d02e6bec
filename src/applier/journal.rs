//! What the host had before nodesmith, and what is under way. It is written before each change, so
//! that a successor can finish or undo the change without the API server.
//!
//! A field that is added within a format must be optional, so that releases read each other's files.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::error::{Error, Result};
use super::fields::Changes;
use super::host::Host;
use super::loaders;
use super::running::Running;
use super::trial::{self, FallenBack, Trial};
use crate::api::NodeStateSpec;
use crate::model::file_costs::FileStep;

/// All that nodesmith keeps of its own is in here.
pub const FOLDER: &str = "/var/lib/nodesmith";
const PATH: &str = "/var/lib/nodesmith/journal.json";
/// It stands in once a journal that cannot be read has been removed.
const COPY: &str = "/var/lib/nodesmith/journal.copy.json";
const FORMAT: u32 = 1;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Journal {
    format: u32,
    pub boot: BootRecord,
    pub runtime: RuntimeRecord,
    /// By the component's name.
    pub components: BTreeMap<String, ComponentRecord>,
    /// The sections that the host has for good. It boots with these, and falls back to them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub confirmed: NodeStateSpec,
    /// The change that is not confirmed yet.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trial: Option<Trial>,
    /// The last change that the host has undone by itself, until it is given another.
    #[serde(default, rename = "fallenBack", skip_serializing_if = "Option::is_none")]
    pub fallen_back: Option<FallenBack>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub kit: KitRecord,
}

/// What the host's own units rest on.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct KitRecord {
    /// The kubelet's `--root-dir`, as last seen. No kubelet runs at boot to show it.
    pub kubelet_folder: Option<String>,
    /// The folders that the host lacked, and that go again once they are empty.
    pub folders: BTreeSet<String>,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct BootRecord {
    /// The boot that `running` describes.
    pub boot_id: String,
    pub running: Running,
    /// Our arguments in the boot loader.
    pub staged: Vec<String>,
    /// Set while the boot loader is being changed.
    pub unfinished: Option<LoaderChange>,
    /// The last reboot that we asked for, until it has been seen to work.
    pub attempt: Option<Attempt>,
    /// The pool that the last reboot was for.
    pub pool: Option<String>,
    /// The revision and time of each recent reboot that was for another pool than the one before.
    pub moves: Vec<(String, Timestamp)>,
    /// Set from before a one-time entry is made until nothing of it is left on the host.
    #[serde(default, rename = "trial", skip_serializing_if = "Option::is_none")]
    pub once: Option<OnceRecord>,
    #[serde(default, skip_serializing_if = "FilesRecord::is_empty")]
    pub files: FilesRecord,
}

/// The files and units of MachineConfigs. A set of them is named by its digest, which is empty for none.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct FilesRecord {
    /// The set that the host booted with.
    pub running: String,
    /// The set on its disk.
    pub staged: String,
    pub is_unfinished: bool,
    /// By path, whether the host had a file of its own there. A copy of that is kept.
    pub replaced: BTreeMap<String, bool>,
    /// Those that were made for our files.
    pub folders: BTreeSet<String>,
    /// Whether each unit was enabled.
    pub units: BTreeMap<String, bool>,
    /// By path, what the kernel had before our files in `sysctl.d`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub sysctls: BTreeMap<String, String>,
    /// The last change, if it took no reboot, for as long as it may be undone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub live: Option<LiveChange>,
}

/// A change of files that takes no reboot.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct LiveChange {
    /// The set before it.
    pub from: String,
    /// What the files on the disk still take.
    pub due: Vec<FileStep>,
    /// What going back takes.
    pub undo: Vec<FileStep>,
    /// Whether each unit ran before it was first restarted or reloaded.
    pub was_active: BTreeMap<String, bool>,
    /// The units that must stay active for a moment, and since when.
    pub watched: Vec<String>,
    pub since: Option<Timestamp>,
}

impl LiveChange {
    pub fn is_under_way(&self) -> bool {
        !self.due.is_empty() || !self.watched.is_empty()
    }
}

impl BootRecord {
    /// Whether the host runs arguments or files of ours, or is going to.
    pub fn has_changes(&self) -> bool {
        !(self.staged.is_empty() && self.running.managed.is_empty() && self.files.is_empty())
            || self.unfinished.is_some()
            || self.once.is_some()
    }
}

impl FilesRecord {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// Arguments that are booted once, while `staged` stays the default.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OnceRecord {
    pub arguments: Vec<String>,
    /// The boot in which it was arranged.
    pub boot_id: String,
}

/// A change of the boot loader that has begun.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct LoaderChange {
    /// Whatever of ours the boot loader may still hold besides `staged`.
    pub earlier: Vec<String>,
    /// What the boot loader has asked to have remembered.
    #[serde(rename = "own")]
    pub saved: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub before: Option<LoaderState>,
}

/// The boot loader as it was before a change.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct LoaderState {
    pub staged: Vec<String>,
    /// The digest of what it would boot.
    pub digest: String,
}

/// A reboot that the applier has asked for, or is about to.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Attempt {
    pub revision: String,
    pub boot_id: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub asked_at: Option<Timestamp>,
    /// Whether systemd has taken the request.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub accepted: bool,
    /// Of a journal that was written before `trial`, which holds that now.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_trial: bool,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RuntimeRecord {
    /// The boot in which `changes` were made. A reboot undoes most of them.
    pub boot_id: String,
    /// In the order that they were first made.
    pub changes: Vec<FileChange>,
    /// The profile and the digest of the settings in force, by which a deferred change is told.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub in_force: Option<(String, String)>,
    /// The boot in which a deferred change began to wait.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deferred_in: Option<String>,
    /// The digest of the `[scheduler]` settings for which all threads have been moved in this boot.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub swept: Option<String>,
    /// Set until the applier has looked after a boot. What the host's own start has changed meanwhile is no drift.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_from_boot: bool,
    /// Set when all settings are withdrawn. What is left of `changes` waits for an offline CPU.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_withdrawn: bool,
}

/// A file of the kernel, or another target of a setting, that the applier has written.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FileChange {
    pub path: String,
    /// The path and value that undo it. A file that cannot be read has none.
    pub undo: Option<(String, String)>,
    /// The setting's value, once it has been seen to apply.
    pub applied: Option<String>,
    /// What the file read then, in the kernel's own form.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seen: Option<String>,
    /// Whether it has been set again after something else changed it.
    #[serde(default, rename = "wasSetAgain", skip_serializing_if = "std::ops::Not::not")]
    pub was_set_again: bool,
    /// The digest of the setting that has named it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub setting: String,
    /// Whether the kernel has refused a stock value, which is then not tried again.
    #[serde(default, rename = "isPassedOver", skip_serializing_if = "std::ops::Not::not")]
    pub is_passed_over: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ComponentRecord {
    pub changes: Changes,
    #[serde(rename = "trial")]
    pub unconfirmed: Option<Unconfirmed>,
    /// The revision that was taken back, and why. It is not tried again.
    pub failure: Option<(String, String)>,
    /// The file that `changes` are in, and its text before them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub original: Option<(String, String)>,
}

impl ComponentRecord {
    /// With no change under way.
    pub fn closed(&self, changes: &Changes, failure: &Option<(String, String)>) -> Self {
        let original = self.original.clone().filter(|_| !changes.is_empty());
        Self { changes: changes.clone(), unconfirmed: None, failure: failure.clone(), original }
    }
}

/// A change of a component's file that stands only once the component is seen to run with it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Unconfirmed {
    pub revision: String,
    pub previous_text: String,
    pub previous_changes: Changes,
    /// Of the new text.
    pub digest: String,
    /// The processes that ran before the change.
    pub replaced: Vec<u32>,
    pub started: Timestamp,
    pub has_restarted: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restart_error: Option<String>,
    /// Whether the node has been drained for it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_drained: bool,
}

impl Journal {
    /// A journal that cannot be read is an error: starting afresh would lose the original values.
    pub fn open(host: &dyn Host) -> Result<Self> {
        if let Some(text) = host.read_optional(PATH)? {
            return Self::parse(Some(&text));
        }
        if let Some(copy) = Self::copy(host) {
            return Ok(copy);
        }
        // Arguments that were taken for the host's own could never be withdrawn.
        let mut journal = Self::parse(None)?;
        journal.boot.staged =
            loaders::find(host).and_then(|loader| loader.managed(host)).unwrap_or_default();
        journal.boot.files = super::sections::boot::files::recover(host);
        Ok(journal)
    }

    pub fn copy(host: &dyn Host) -> Option<Self> {
        Self::parse(Some(&host.read(COPY).ok()?)).ok()
    }

    /// As [`Self::open`], for an applier that has had it open. The host's own units write it too.
    pub fn reopen(self, host: &dyn Host) -> Result<Self> {
        match host.read_optional(PATH)? {
            Some(text) => Self::parse(Some(&text)),
            None if self.is_blank() => Ok(self),
            None => self.write(host).map(|()| self),
        }
    }

    /// Whether the host has nothing of ours, and nothing is under way or has failed.
    pub fn is_blank(&self) -> bool {
        let Self { boot, runtime, components, confirmed, trial, fallen_back, .. } = self;
        !boot.has_changes()
            && boot.attempt.is_none()
            && runtime.changes.is_empty()
            && runtime.deferred_in.is_none()
            && components.is_empty()
            && is_default(confirmed)
            && trial.is_none()
            && fallen_back.is_none()
    }

    pub fn is_stored(host: &dyn Host) -> bool {
        host.has(PATH) || host.has(COPY)
    }

    /// Takes it off the host. The copy goes first, so that it never stands in.
    pub fn remove(host: &dyn Host) -> Result {
        [COPY, PATH].into_iter().try_for_each(|path| host.write(path, None))
    }

    fn write(&self, host: &dyn Host) -> Result {
        let text = serde_json::to_string_pretty(self).map_err(unreadable)?;
        // The copy goes first, so that it is never the older one.
        [COPY, PATH].into_iter().try_for_each(|path| host.write(path, Some(&text)))
    }

    fn parse(text: Option<&str>) -> Result<Self> {
        let Some(text) = text else { return Ok(Self { format: FORMAT, ..Self::default() }) };
        match serde_json::from_str::<Self>(text).map_err(unreadable)? {
            journal if journal.format == FORMAT => Ok(trial::import(journal)),
            Self { format, .. } => Err(Error::JournalFormat { path: PATH, format }),
        }
    }

    /// The change counts only once it is on disk.
    pub fn record(&mut self, host: &dyn Host, change: impl FnOnce(&mut Self)) -> Result {
        let mut next = self.clone();
        change(&mut next);
        if next != *self {
            next.write(host)?;
            *self = next;
        }
        Ok(())
    }
}

fn unreadable(cause: serde_json::Error) -> Error {
    Error::Journal { path: PATH, cause }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// Every later release must read this, which has every field that format 1 was released with.
    const FORMAT_1: &str = include_str!("journal-1.json");

    #[test]
    fn fuzzed_journals_are_refused_or_survive_being_written_again() {
        let words = r#"{ } [ ] , : null true "" "format":2,"#;
        crate::testing::fuzz(&[FORMAT_1], words, |text| match Journal::parse(Some(text)) {
            Ok(journal) => {
                let written = serde_json::to_string(&journal).unwrap();
                // A component's number beyond 64 bits is read as a float, which may lose its last digit.
                let Journal { boot, runtime, .. } = Journal::parse(Some(&written)).unwrap();
                assert!(boot == journal.boot && runtime == journal.runtime);
                "read".into()
            }
            Err(error) => {
                assert!(error.to_string().contains(PATH));
                error.to_string()
            }
        });
    }

    #[test]
    fn a_journal_of_format_1_opens_whole_and_an_unknown_format_is_refused() {
        assert_eq!(
            json!(Journal::parse(Some(FORMAT_1)).unwrap()),
            serde_json::from_str::<Value>(FORMAT_1).unwrap()
        );
        let newer = Journal::parse(Some(&FORMAT_1.replace(r#""format": 1"#, r#""format": 2"#)));
        assert!(matches!(newer, Err(Error::JournalFormat { format: 2, .. })));
    }
}
