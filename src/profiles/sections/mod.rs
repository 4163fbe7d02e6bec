//! The sections that set values on a running host. Each kind is a file, and a row in [`KINDS`].

mod sysctl;
mod sysfs;
mod vm;

use super::expand::Expander;
use super::merge::{Entry, Merged};
use super::{Error, Mistake};
use crate::api::KernelSetting;

pub use sysctl::kubelets_value;

/// Adds one expanded key and its value.
type Add = fn(&mut Settings, &str, &str) -> Result<(), Error>;

/// In the order that they are read: `[vm]` first, so that a key which names the same file wins.
const KINDS: [(&str, Add); 3] = [("vm", vm::add), ("sysctl", sysctl::add), ("sysfs", sysfs::add)];
/// Every node's NodeState holds a copy.
const MAX_SETTINGS: usize = 1000;
const MAX_SETTING_BYTES: usize = 4096;
const MAX_TOTAL_BYTES: usize = 128 * 1024;
const MAX_SKIPPED: usize = 50;

/// What a profile sets on a running host.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings {
    pub sysctl: Vec<KernelSetting>,
    pub sysfs: Vec<KernelSetting>,
    /// Why some keys are left out. The others apply all the same.
    pub skipped: Vec<Mistake>,
    /// Keys that are set, but will not do what their author expects.
    pub cautions: Vec<Mistake>,
    /// Set if they are too large to be stored. None of them applies then.
    pub excess: Option<Mistake>,
    bytes: usize,
}

pub fn is_carried_out(kind: &str) -> bool {
    KINDS.iter().any(|(known, _)| *known == kind)
}

/// The sections that only the applier carries out, as they are written.
pub fn section_names() -> String {
    let mut names = KINDS.map(|(kind, _)| format!("[{kind}]"));
    names.sort();
    names.join(", ")
}

fn setting(key: impl Into<String>, value: &str) -> KernelSetting {
    KernelSetting { key: key.into(), value: value.into() }
}

/// `None` if a value needs the node's CPU facts.
pub fn settings(merged: &Merged, expander: &mut Expander) -> Option<Settings> {
    let mut all = Settings::default();
    for (kind, add) in KINDS {
        for section in merged.of_kind(kind) {
            if let Some(Error::Invalid(problem)) = section.condition() {
                all.skipped.push(problem);
                continue;
            }
            for entry in &section.options.entries {
                match all.add(add, entry, expander).map_err(|error| error.at(entry.place)) {
                    Ok(()) if all.bytes > MAX_TOTAL_BYTES => {
                        let problem = format!(
                            "the settings are over the limit of {MAX_TOTAL_BYTES} bytes in all, so none is changed"
                        );
                        return Some(Settings {
                            excess: Some(entry.place.mistake(problem)),
                            ..Settings::default()
                        });
                    }
                    Ok(()) => {}
                    Err(Error::Invalid(_)) if all.skipped.len() == MAX_SKIPPED => {}
                    Err(Error::NeedsCpuFacts) => return None,
                    Err(Error::Invalid(problem)) => all.skipped.push(problem),
                }
            }
        }
    }
    Some(all)
}

impl Settings {
    pub fn is_empty(&self) -> bool {
        self.sysctl.is_empty() && self.sysfs.is_empty()
    }

    fn add(&mut self, add: Add, entry: &Entry, expander: &mut Expander) -> Result<(), Error> {
        if self.sysctl.len() + self.sysfs.len() == MAX_SETTINGS {
            return Err(format!("it is over the limit of {MAX_SETTINGS} settings").into());
        }
        let (key, value) = (expander.expand(entry.key)?, expander.expand(entry.value)?);
        let value =
            value.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(&value);
        if key.contains("${") || value.contains("${") {
            return Err(
                format!("a variable in {key} is not resolved; define it in [variables]").into()
            );
        }
        if key.len() + value.len() > MAX_SETTING_BYTES {
            return Err(format!("it is over the limit of {MAX_SETTING_BYTES} bytes").into());
        }
        add(self, &key, value)?;
        self.bytes += key.len() + value.len();
        if key.contains("nr_hugepages") {
            let problem = "the kubelet counts huge pages only at its start, so pods cannot use these; set hugepages= in [bootloader]";
            self.cautions.push(entry.place.mistake(problem));
        }
        Ok(())
    }
}
