//! What the host had before nodesmith, and what is under way. It is written before each change, so
//! that a successor can finish or undo it without the API server.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Result;
use super::host::Host;
use super::{boot, component, runtime};

const PATH: &str = "/var/lib/nodesmith/journal.json";
const FORMAT: u32 = 1;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Journal {
    format: u32,
    pub boot: boot::Record,
    pub runtime: runtime::Record,
    /// By the component's name.
    pub components: BTreeMap<String, component::Record>,
}

impl Journal {
    pub fn has_trial(&self) -> bool {
        self.components.values().any(|record| record.trial.is_some())
    }
}

/// A host with its journal.
pub struct Ledger {
    pub host: Host,
    pub journal: Journal,
    /// Whether this run of the applier has asked for a reboot.
    pub is_rebooting: bool,
}

impl Ledger {
    /// A journal that cannot be read is an error: starting afresh would lose the host's own values.
    pub fn open(host: Host) -> Result<Self> {
        let journal = match host.read_optional(PATH)? {
            None => Journal { format: FORMAT, ..Journal::default() },
            Some(text) => serde_json::from_str(&text)
                .map_err(|error| format!("{PATH} cannot be read: {error}; restore or remove it"))?,
        };
        if journal.format != FORMAT {
            return Err(format!(
                "{PATH} has format {}; run the release that wrote it",
                journal.format
            ));
        }
        Ok(Self { host, journal, is_rebooting: false })
    }

    /// The change counts only once it is on disk.
    pub fn record(&mut self, change: impl FnOnce(&mut Journal)) -> Result {
        let mut next = self.journal.clone();
        change(&mut next);
        if next != self.journal {
            let text = serde_json::to_string_pretty(&next).map_err(|error| error.to_string())?;
            self.host.write(PATH, Some(&text))?;
            self.journal = next;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// Every later release must read this, which has every field of format 1.
    const FORMAT_1: &str = include_str!("journal-1.json");

    #[test]
    fn a_journal_of_format_1_opens_whole_and_an_unknown_format_is_refused() {
        let folder = tempfile::TempDir::new().unwrap();
        let open = |text: &str| {
            let host = Host::at(folder.path().into());
            host.write(PATH, Some(text)).and_then(|()| Ledger::open(host))
        };
        assert_eq!(
            json!(open(FORMAT_1).unwrap().journal),
            serde_json::from_str::<Value>(FORMAT_1).unwrap()
        );
        let newer = open(&FORMAT_1.replace(r#""format": 1"#, r#""format": 2"#));
        assert!(newer.is_err_and(|problem| problem.contains("has format 2")));
    }
}
