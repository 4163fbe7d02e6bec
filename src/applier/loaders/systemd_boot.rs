//! systemd-boot: the options of each entry, and the file from which a new kernel's entry is made.

use super::lines::{self, Files, Finder, Lines, PLAIN};
use super::{BootOnce, booted, words};
use crate::applier::error::{Error, Result};
use crate::applier::host::Host;

const PARTITIONS: [&str; 3] = ["/efi", "/boot/efi", "/boot"];
pub const KERNEL_LINE: &str = "/etc/kernel/cmdline";
const TRIAL: &str = "nodesmith-trial.conf";

pub const LOADER: Lines =
    Lines { name: "systemd-boot", is_present, sources, once: Some(once), ..PLAIN };

/// An entry's options add up, so ours go on the last such line.
const OPTIONS: Finder = |text| Vec::from_iter(lines::after_keyword(text, "options").pop());

struct OneShot;

fn is_present(host: &dyn Host) -> bool {
    match booted::loader_says(host, "LoaderInfo") {
        Some(name) => name.starts_with("systemd-boot"),
        None => {
            !booted::by_grub(host)
                && PARTITIONS.iter().any(|top| host.has(&format!("{top}/loader/loader.conf")))
        }
    }
}

fn all_entries(host: &dyn Host) -> impl Iterator<Item = String> {
    let folders = PARTITIONS.into_iter().map(|top| format!("{top}/loader/entries"));
    folders.flat_map(|folder| {
        host.list(&folder)
            .into_iter()
            .filter(|name| name.ends_with(".conf"))
            .map(move |name| format!("{folder}/{name}"))
    })
}

/// Whether the entry starts a program such as memtest, or a system on another root.
fn is_foreign(host: &dyn Host, path: &str) -> bool {
    let [text, running] = [path, "/proc/cmdline"].map(|path| host.read(path).unwrap_or_default());
    let root = |text: &str| {
        text.split_whitespace().rfind(|word| word.starts_with("root=")).map(String::from)
    };
    !lines::after_keyword(&text, "efi").is_empty()
        || root(&text).zip(root(&running)).is_some_and(|(its, own)| its != own)
}

/// A rescue entry stays clean, which leaves a way in.
pub fn entries(host: &dyn Host) -> Files {
    all_entries(host)
        .filter(|path| {
            !path.ends_with(TRIAL) && !path.contains("rescue") && !is_foreign(host, path)
        })
        .map(|path| (path, OPTIONS))
        .collect()
}

fn sources(host: &dyn Host) -> Files {
    let for_new_kernels =
        host.has(KERNEL_LINE).then(|| (KERNEL_LINE.into(), lines::last_line as Finder));
    entries(host).into_iter().chain(for_new_kernels).collect()
}

/// The path and text of the entry that has booted, or else of one for the running kernel.
fn running_entry(host: &dyn Host) -> Option<(String, String)> {
    let selected = booted::loader_says(host, "LoaderEntrySelected").unwrap_or_default();
    let kernel = host.read("/proc/sys/kernel/osrelease").unwrap_or_default();
    let all = Vec::from_iter(
        entries(host).into_iter().filter_map(|(path, _)| Some((host.read(&path).ok()?, path))),
    );
    let by_name = all.iter().find(|(_, path)| path.ends_with(&format!("/{selected}")));
    let (text, path) = by_name
        .or(all.iter().find(|(text, _)| !kernel.is_empty() && text.contains(kernel.trim())))?
        .clone();
    Some((path, text))
}

fn once(host: &dyn Host) -> Result<&'static dyn BootOnce> {
    let refuse = |why: &str| Err(Error::Unsupported(why.into()));
    let is_read_only = |line: &str| line.contains(" efivarfs ro");
    match running_entry(host) {
        _ if !host.has_program("bootctl")
            || booted::loader_says(host, "LoaderInfo").is_none()
            || host.read("/proc/1/mounts").is_ok_and(|all| all.lines().any(is_read_only)) =>
        {
            refuse("it needs bootctl, and EFI variables that can be written")
        }
        // Entries with a sort key come first, so a copy without one cannot become the default.
        Some((_, text)) if !lines::after_keyword(&text, "sort-key").is_empty() => Ok(&OneShot),
        _ => refuse("its entry has no sort-key, so the trial's entry could become the default"),
    }
}

impl BootOnce for OneShot {
    fn arrange(&self, host: &dyn Host, staged: &[String], arguments: &[String]) -> Result {
        let (path, mut text) = running_entry(host)
            .ok_or_else(|| Error::Missing("the entry of the running kernel".into()))?;
        let place =
            OPTIONS(&text).pop().ok_or_else(|| Error::Missing(format!("options in {path}")))?;
        text.replace_range(place.clone(), &words::replaced(&text[place], staged, arguments));
        let kept = text
            .lines()
            .filter(|line| !["sort-key", "title"].iter().any(|key| line.starts_with(key)));
        let text = String::from_iter(
            ["title nodesmith trial"].into_iter().chain(kept).map(|line| format!("{line}\n")),
        );
        host.write(
            &format!("{}/{TRIAL}", path.rsplit_once('/').unwrap_or_default().0),
            Some(&text),
        )?;
        host.run("bootctl", &["set-oneshot", TRIAL])?;
        match booted::loader_says(host, "LoaderEntryOneShot") {
            Some(next) if next == TRIAL => Ok(()),
            _ => Err(Error::NotInEffect("the EFI variables do not show the trial boot".into())),
        }
    }
}

pub fn cancel(host: &dyn Host) -> Result {
    if booted::loader_says(host, "LoaderEntryOneShot").is_some_and(|next| next == TRIAL) {
        host.run("bootctl", &["set-oneshot", ""])?;
    }
    all_entries(host)
        .filter(|path| path.ends_with(TRIAL))
        .try_for_each(|path| host.write(&path, None))
}
