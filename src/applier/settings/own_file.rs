//! A file of our own in one of the host's drop-in folders.

use super::knob::{Knob, NONE};
use crate::applier::error::Result;
use crate::applier::host::{Entry, Host};

/// The folder is then taken away with the file.
const NO_FOLDER: &str = "(no folder)";

pub const KNOB: Knob = Knob { prefix: "file", outlasts_a_boot: true, read, write };

fn folder(path: &str) -> &str {
    path.rsplit_once('/').map_or("/", |(folder, _)| folder)
}

fn read(host: &dyn Host, path: &str) -> Option<String> {
    Some(
        host.read_optional(path)
            .ok()?
            .unwrap_or_else(|| if host.has(folder(path)) { NONE } else { NO_FOLDER }.into()),
    )
}

fn write(host: &dyn Host, path: &str, text: &str) -> Result {
    host.write_entry(
        path,
        (![NONE, NO_FOLDER].contains(&text)).then(|| Entry::text(text)).as_ref(),
    )?;
    if text == NO_FOLDER {
        host.remove_if_empty(folder(path));
    }
    if path.starts_with("/etc/systemd/system/") {
        host.run("systemctl", &["daemon-reload"])?;
    }
    Ok(())
}
