//! One boot of a copy of GRUB's default entry. GRUB clears `next_entry` before it boots that.

use super::BootOnce;
use super::grub::{MENU, word};
use crate::applier::error::{Error, Result};
use crate::applier::host::Host;

/// GRUB reads it at boot, so no `update-grub` is needed. It may have the administrator's own entries.
const CUSTOM: &str = "/boot/grub/custom.cfg";
const ENVIRONMENT: &str = "/boot/grub/grubenv";
const NEXT: &str = "next_entry=nodesmith-trial";
const START: &str = "menuentry 'nodesmith trial' --id nodesmith-trial";
const END: &str = "\n}\n";
const WRITABLE: [&str; 5] = ["ext2", "ext3", "ext4", "xfs", "vfat"];

pub struct GrubOnce;

/// Where GRUB cannot write its environment, the trial would stay the default, and a host that panics
/// would loop for ever.
pub fn check_host(host: &dyn Host) -> Result {
    let refuse = |why: &str| Err(Error::Unsupported(why.into()));
    let mounts = host.read("/proc/1/mounts")?;
    let mounts = mounts.lines().filter_map(|line| match Vec::from_iter(line.split(' '))[..] {
        [device, folder, kind, ..] if ["/", "/boot", "/boot/grub"].contains(&folder) => {
            Some((device, folder, kind))
        }
        _ => None,
    });
    let Some((device, _, kind)) = mounts.max_by_key(|(_, folder, _)| folder.len()) else {
        return refuse("its /boot is on no known disk");
    };
    let is_layered = ["/dev/mapper/", "/dev/dm-", "/dev/md", "/dev/root"]
        .iter()
        .any(|start| device.starts_with(start));
    if is_layered || !WRITABLE.contains(&kind) {
        return refuse(&format!("GRUB may be unable to write to {kind} on {device}"));
    }
    let menu = host.read(MENU)?;
    if !host.has_program("grub-editenv")
        || !host.has(ENVIRONMENT)
        || !menu.contains("next_entry")
        || !menu.contains("custom.cfg")
    {
        return refuse("its GRUB lacks grub-editenv, grubenv, next_entry or custom.cfg");
    }
    match menu.contains("set default=\"0\"") && first_entry(&menu).is_some() {
        true => Ok(()),
        false => refuse("GRUB does not boot its first entry"),
    }
}

impl BootOnce for GrubOnce {
    fn arrange(&self, host: &dyn Host, staged: &[String], arguments: &[String]) -> Result {
        let entry = entry(&host.read(MENU)?, staged, arguments)?;
        host.write(CUSTOM, Some(&(entry + &others(host)?)))?;
        host.run("grub-editenv", &[ENVIRONMENT, "set", NEXT])?;
        match host.read(ENVIRONMENT)?.contains(NEXT) {
            true => Ok(()),
            false => Err(Error::NotInEffect(format!("{ENVIRONMENT} does not show the trial boot"))),
        }
    }
}

pub fn cancel(host: &dyn Host) -> Result {
    if host.read_optional(ENVIRONMENT)?.is_some_and(|text| text.contains(NEXT)) {
        host.run("grub-editenv", &[ENVIRONMENT, "unset", "next_entry"])?;
    }
    if host.read_optional(CUSTOM)?.is_some_and(|text| text.contains(START)) {
        host.write(CUSTOM, Some(&*others(host)?).filter(|text| !text.is_empty()))?;
    }
    Ok(())
}

fn others(host: &dyn Host) -> Result<String> {
    let text = host.read_optional(CUSTOM)?.unwrap_or_default();
    let parts =
        text.split_once(START).and_then(|(before, rest)| Some([before, rest.split_once(END)?.1]));
    Ok(parts.map_or(text.clone(), |parts| parts.concat()))
}

/// The lines inside it.
fn first_entry(menu: &str) -> Option<&str> {
    Some(menu.split_once("\nmenuentry ")?.1.split_once('\n')?.1.split_once(END)?.0)
}

/// The options of the first entry that say who may boot it. Under a password, GRUB would wait
/// for a login before an entry without them.
fn access_options(menu: &str) -> String {
    let head = menu.split_once("\nmenuentry ").and_then(|(_, rest)| rest.lines().next());
    let mut words = head.unwrap_or_default().split_whitespace();
    let mut options = String::new();
    while let Some(word) = words.next() {
        if word == "--unrestricted" || word.starts_with("--users=") {
            options += &format!(" {word}");
        } else if word == "--users" {
            options += &format!(" {word} {}", words.next().unwrap_or_default());
        }
    }
    options
}

fn entry(menu: &str, staged: &[String], arguments: &[String]) -> Result<String> {
    let line_of = |all: &[String]| {
        all.iter().map(|one| Ok(format!(" {}", word(one)?))).collect::<Result<String>>()
    };
    let (staged, arguments, body) =
        (line_of(staged)?, line_of(arguments)?, first_entry(menu).unwrap_or_default());
    let kernel = body
        .lines()
        .find(|line| line.split_whitespace().next().is_some_and(|word| word.starts_with("linux")));
    let Some((kernel, (before, after))) =
        kernel.and_then(|line| Some((line, line.rsplit_once(&staged)?)))
    else {
        return Err(Error::NotInEffect(format!(
            "the first entry of {MENU} is not as update-grub left it"
        )));
    };
    let body = body.replacen(kernel, &[before, after, &arguments].concat(), 1);
    Ok([START, &access_options(menu), " {\n", &body, END].concat())
}
