//! The files of GRUB on a simulated host.

use std::collections::BTreeMap;

pub const MENU: &str = "/boot/grub/grub.cfg";
pub const DROP_IN: &str = "/etc/default/grub.d/zz-nodesmith.cfg";
pub const ENVIRONMENT: &str = "/boot/grub/grubenv";
const CUSTOM: &str = "/boot/grub/custom.cfg";
const KERNEL: &str = "linux /vmlinuz ";

type Files = BTreeMap<String, String>;

/// Does what `update-grub` does.
pub fn update(files: &mut Files) {
    let added = files.get(DROP_IN).and_then(|text| text.split('\'').nth(1)).unwrap_or_default();
    let line = format!("ro {added}");
    let head = "set default=\"0\" # or next_entry, from custom.cfg";
    files.insert(MENU.into(), format!("{head}\nmenuentry a {{\n{KERNEL}{}\n}}\n", line.trim()));
}

pub fn default_line(files: &Files) -> &str {
    line_in(&files[MENU])
}

/// That of the entry that is to be booted once, or else the default.
pub fn next_line(files: &Files) -> &str {
    let is_chosen = files.get(ENVIRONMENT).is_some_and(|text| !text.is_empty());
    files.get(CUSTOM).filter(|_| is_chosen).map_or(default_line(files), |entry| line_in(entry))
}

/// Gives the line to boot, and forgets the choice of an entry, as GRUB does before it boots.
pub fn take_next_line(files: &mut Files) -> String {
    let line = next_line(files).to_owned();
    files.get_mut(ENVIRONMENT).into_iter().for_each(String::clear);
    line
}

fn line_in(entry: &str) -> &str {
    entry.lines().find_map(|line| line.strip_prefix(KERNEL)).unwrap()
}
