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
    let Some((device, folder, kind)) = mounts.max_by_key(|(_, folder, _)| folder.len()) else {
        return refuse("its /boot is on no known disk");
    };
    let is_layered =
        ["/dev/mapper/", "/dev/dm-", "/dev/md"].iter().any(|start| device.starts_with(start))
            || device == "/dev/root" && !is_on_partition(host, folder);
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

/// For a root that the kernel has mounted without an initramfs, which shows only its device's number.
fn is_on_partition(host: &dyn Host, folder: &str) -> bool {
    let mounts = host.read("/proc/1/mountinfo").unwrap_or_default();
    let mut mounts = mounts.lines().map(|line| Vec::from_iter(line.split(' ')));
    mounts.rfind(|fields| fields.get(4) == Some(&folder)).is_some_and(|fields| {
        let has = |name: &str| host.has(&format!("/sys/dev/block/{}/{name}", fields[2]));
        has("partition") && !has("../md")
    })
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
    // Ubuntu's menu boots an entry again through `prev_entry`, if it has failed without an initramfs.
    for name in ["next_entry", "prev_entry"] {
        let line = NEXT.replace("next_entry", name);
        if host.read_optional(ENVIRONMENT)?.is_some_and(|text| text.contains(&line)) {
            host.run("grub-editenv", &[ENVIRONMENT, "unset", name])?;
        }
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
    let is_kernel =
        |line: &str| line.split_whitespace().next().is_some_and(|word| word.starts_with("linux"));
    // Ubuntu's cloud images have one line for a boot without an initramfs, and one for a boot with it.
    let with_ours = |line: &str| match is_kernel(line) {
        true => {
            line.rsplit_once(&staged).map(|(before, after)| [before, after, &arguments].concat())
        }
        false => Some(line.to_owned()),
    };
    let lines = body.lines().map(with_ours).collect::<Option<Vec<_>>>();
    let Some(lines) = lines.filter(|_| body.lines().any(is_kernel)) else {
        return Err(Error::NotInEffect(format!(
            "the first entry of {MENU} is not as update-grub left it"
        )));
    };
    Ok([START, &access_options(menu), " {\n", &lines.join("\n"), END].concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kernel_line_of_the_entry_gets_the_arguments() {
        let body = |first: &str, second: &str| {
            format!(
                "\tif [ \"${{initrdfail}}\" = 1 ]; then\n\t\tlinux /k ro {first}\n\telse\n\t\tlinux /k ro {second}\n\tfi"
            )
        };
        let menu = format!("\nmenuentry 'Ubuntu' {{\n{}{END}", body("a=1", "a=1 panic=-1"));
        assert_eq!(
            entry(&menu, &["a=1".into()], &["a=2".into(), "panic=10".into()]).unwrap(),
            format!("{START} {{\n{}{END}", body("a=2 panic=10", "panic=-1 a=2 panic=10"))
        );
    }
}
