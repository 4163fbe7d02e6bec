//! The Raspberry Pi's firmware, which reads one line from `cmdline.txt`.

use super::lines::{self, Files, Lines, PLAIN};
use super::{BootOnce, booted, words};
use crate::applier::error::{Error, Result};
use crate::applier::host::Host;

const FOLDERS: [&str; 2] = ["/boot/firmware", "/boot"];
const TRIAL_LINE: &str = "nodesmith-trial.txt";

pub const LOADER: Lines =
    Lines { name: "raspberry-pi", is_present, sources, check_host, once: Some(once), ..PLAIN };

struct TryBoot;

fn folder(host: &dyn Host) -> Option<&'static str> {
    FOLDERS.into_iter().find(|folder| {
        ["config.txt", "cmdline.txt", "boot.img"]
            .iter()
            .any(|file| host.has(&format!("{folder}/{file}")))
    })
}

/// The firmware may only start U-Boot or GRUB, which then have the last word.
fn is_present(host: &dyn Host) -> bool {
    folder(host).is_some() && !booted::by_grub(host) && !config(host).contains("u-boot")
}

/// Without its comments.
fn config(host: &dyn Host) -> String {
    let text = folder(host)
        .and_then(|folder| host.read(&format!("{folder}/config.txt")).ok())
        .unwrap_or_default();
    text.lines()
        .filter(|line| !line.starts_with('#'))
        .map(|line| format!("{}\n", line.trim()))
        .collect()
}

fn sources(host: &dyn Host) -> Files {
    let config = config(host);
    let name = config
        .lines()
        .filter_map(|line| line.strip_prefix("cmdline="))
        .next_back()
        .unwrap_or("cmdline.txt");
    vec![(format!("{}/{name}", folder(host).unwrap_or_default()), |text| {
        lines::plain_lines(text).into_iter().take(1).collect()
    })]
}

fn has_several_lines(host: &dyn Host) -> bool {
    let (config, mut is_filtered) = (config(host), false);
    config.lines().any(|line| {
        if line.starts_with('[') {
            is_filtered = line != "[all]";
        }
        let included = line
            .strip_prefix("include ")
            .and_then(|file| host.read(&format!("{}/{}", folder(host)?, file.trim())).ok());
        is_filtered && line.starts_with("cmdline=")
            || included.is_some_and(|text| text.lines().any(|line| line.starts_with("cmdline=")))
    })
}

fn check_host(host: &dyn Host) -> Result {
    let problem = match folder(host) {
        Some(folder) if host.has(&format!("{folder}/boot.sig")) => {
            "its command line is inside the signed boot.img; build the arguments into that"
        }
        _ if has_several_lines(host) => {
            "its config.txt chooses cmdline= by a filter or in an included file, so the line that boots is not known"
        }
        _ if config(host).contains("os_prefix=") => {
            "its config.txt has an os_prefix, whose folders the distribution swaps itself"
        }
        _ => return Ok(()),
    };
    Err(Error::Unsupported(problem.into()))
}

fn is_ours(host: &dyn Host, folder: &str) -> Option<bool> {
    host.read(&format!("{folder}/tryboot.txt")).ok().map(|text| text.contains(TRIAL_LINE))
}

fn once(host: &dyn Host) -> Result<&'static dyn BootOnce> {
    match folder(host) {
        Some(folder)
            if is_ours(host, folder) != Some(false)
                && !host.has(&format!("{folder}/autoboot.txt")) =>
        {
            Ok(&TryBoot)
        }
        _ => Err(Error::Unsupported("something else uses its tryboot.txt or autoboot.txt".into())),
    }
}

impl BootOnce for TryBoot {
    fn arrange(&self, host: &dyn Host, staged: &[String], arguments: &[String]) -> Result {
        let folder = folder(host).unwrap_or_default();
        let (path, find) = sources(host).remove(0);
        let text = host.read(&path)?;
        let place = find(&text).pop().ok_or_else(|| Error::Missing(format!("a line in {path}")))?;
        let line = words::replaced(&text[place], staged, arguments);
        let config = host.read_optional(&format!("{folder}/config.txt"))?.unwrap_or_default();
        host.write(&format!("{folder}/{TRIAL_LINE}"), Some(&format!("{line}\n")))?;
        host.write(
            &format!("{folder}/tryboot.txt"),
            Some(&format!("{config}\n[all]\ncmdline={TRIAL_LINE}\n")),
        )
    }

    fn reboot_flag(&self) -> Option<&'static str> {
        Some("--reboot-argument=0 tryboot")
    }
}

pub fn cancel(host: &dyn Host) -> Result {
    let Some(folder) = folder(host) else { return Ok(()) };
    let files = (is_ours(host, folder) == Some(true))
        .then_some("tryboot.txt")
        .into_iter()
        .chain([TRIAL_LINE]);
    files.map(|file| format!("{folder}/{file}")).try_for_each(|path| host.write(&path, None))
}
