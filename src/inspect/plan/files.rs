//! The differences between two sets of a pool's files and units.

use std::collections::BTreeSet;

use serde::Serialize;

use crate::api::{HostFile, HostFiles};

/// One file that comes, goes or changes, or one unit that is enabled or disabled.
#[derive(Serialize)]
pub struct FileChange {
    /// Or the unit's name.
    pub path: String,
    /// What happens to it, in a few words.
    pub change: String,
    /// The changed lines, as a unified diff.
    pub diff: String,
}

pub fn compare(before: &HostFiles, after: &HostFiles) -> Vec<FileChange> {
    let paths = BTreeSet::from_iter(before.files.keys().chain(after.files.keys())).into_iter();
    let files = paths.filter_map(|path| {
        let [old, new] = [before, after].map(|set| set.files.get(path));
        let change = match (old, new) {
            _ if old == new => return None,
            (_, None) => "goes, and the host's own comes back".into(),
            (None, Some(new)) => format!("new, {}", attributes(new)),
            (Some(old), Some(new)) if attributes(old) == attributes(new) => "changed".into(),
            (Some(old), Some(new)) => format!("{}, was {}", attributes(new), attributes(old)),
        };
        Some(FileChange {
            path: path.clone(),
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
            FileChange { path: unit.clone(), change: change.into(), diff: String::new() }
        });
    files.chain(units).collect()
}

fn attributes(file: &HostFile) -> String {
    let kind = match () {
        () if file.mask => "masked".into(),
        () if file.append && file.mode.is_none() => "appended to".into(),
        () => format!(
            "{}mode {:04o}",
            if file.append { "appended to, " } else { "" },
            file.mode.unwrap_or(0o644)
        ),
    };
    let owners = [("user", &file.user), ("group", &file.group)].into_iter();
    kind + &String::from_iter(
        owners.filter_map(|(what, name)| Some(format!(", {what} {}", name.as_ref()?))),
    )
}

fn diff([old, new]: [Vec<u8>; 2]) -> String {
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
