//! The differences between two sets of a pool's files and units.

use std::collections::{BTreeSet, HashSet};

use serde::Serialize;

use crate::api::{HostFile, HostFiles, MachineConfigSpec, NodeDisruptionPolicy};
use crate::model::file_costs::{self, FileCost};
use crate::model::ignition;
use crate::profiles::BOOT_VALUES_FILE;

/// One file that comes, goes or changes, or one unit that is enabled or disabled.
#[derive(Serialize)]
pub struct FileChange {
    /// Or the unit's name.
    pub path: String,
    /// What happens to it, in a few words.
    pub change: String,
    /// The changed lines, as a unified diff.
    pub diff: String,
    /// What it takes on a host, and why. OpenShift has its own rules for that.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub cost: String,
}

impl FileChange {
    /// Replaces each run of lines that are not among `own` with their count.
    pub fn hide_lines_beyond(&mut self, own: &HashSet<&str>) {
        // It is made of a PerformanceProfile, and holds only numbers of CPUs and pages.
        if self.path == BOOT_VALUES_FILE {
            return;
        }
        let hidden_as = |line: &str| {
            let (sign, text) =
                line.split_at_checked(1).filter(|(sign, _)| ["+", "-", " "].contains(sign))?;
            (!own.contains(text)).then(|| sign.to_owned())
        };
        let lines = Vec::from_iter(self.diff.lines());
        let mut diff = String::new();
        for run in lines.chunk_by(|first, next| {
            hidden_as(first).is_some() && hidden_as(first) == hidden_as(next)
        }) {
            diff += &match (hidden_as(run[0]), run.len()) {
                (Some(sign), 1) => format!("{sign}(1 line that is not in your files)\n"),
                (Some(sign), count) => {
                    format!("{sign}({count} lines that are not in your files)\n")
                }
                (None, _) => format!("{}\n", run[0]),
            };
        }
        self.diff = diff;
    }
}

/// The files and units of one MachineConfig, if it has any that can be read.
pub fn files_of(spec: &MachineConfigSpec) -> Option<HostFiles> {
    let mut merged = ignition::Merged::default();
    merged.add(spec.config.as_ref()?).ok()?;
    merged.finish().ok()?
}

/// `policy` is the pool's.
pub fn compare(
    before: &HostFiles,
    after: &HostFiles,
    policy: Option<&NodeDisruptionPolicy>,
) -> Vec<FileChange> {
    let paths = BTreeSet::from_iter(before.files.keys().chain(after.files.keys())).into_iter();
    let files = paths.filter_map(|path| {
        let [old, new] = [before, after].map(|set| set.files.get(path));
        let change = match (old, new) {
            _ if file_costs::is_alike([old, new]) => return None,
            (_, None) => "goes, and the host's own comes back".into(),
            (None, Some(new)) => format!("new, {}", new.describe()),
            (Some(old), Some(new)) if old.describe() == new.describe() => "changed".into(),
            (Some(old), Some(new)) => format!("{}, was {}", new.describe(), old.describe()),
        };
        Some(FileChange {
            path: path.clone(),
            cost: FileCost::of_file(path, [old, new], policy).to_string(),
            change,
            diff: diff([old, new].map(|file| file.map(HostFile::bytes).unwrap_or_default())),
        })
    });
    let units = BTreeSet::from_iter(before.units.keys().chain(after.units.keys())).into_iter();
    let units =
        units.filter(|unit| before.units.get(*unit) != after.units.get(*unit)).map(|unit| {
            let change = after.units.get(unit).map_or("as the host had it", |is_enabled| {
                if *is_enabled { "enabled" } else { "disabled" }
            });
            FileChange {
                path: unit.clone(),
                change: change.into(),
                diff: String::new(),
                cost: FileCost::of_unit(unit, policy).to_string(),
            }
        });
    files.chain(units).collect()
}

/// The lines that differ, as a unified diff.
pub fn diff([old, new]: [Vec<u8>; 2]) -> String {
    match (str::from_utf8(&old), str::from_utf8(&new)) {
        (Ok(old), Ok(new)) => {
            // Past this time the difference is still right, but may not be the shortest.
            let lines = similar::TextDiff::configure()
                .timeout(std::time::Duration::from_secs(1))
                .diff_lines(old, new);
            lines.unified_diff().context_radius(2).missing_newline_hint(false).to_string()
        }
        _ => format!("(not text: {} bytes, was {})\n", new.len(), old.len()),
    }
}
