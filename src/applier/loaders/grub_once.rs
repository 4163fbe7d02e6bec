//! One boot of a copy of GRUB's default entry. GRUB clears `next_entry` before it boots that.

use super::BootOnce;
use crate::applier::error::{Error, Result};
use crate::applier::host::Host;

const ID: &str = "nodesmith-trial";
const START: &str = "menuentry 'nodesmith trial' --id nodesmith-trial";
const END: &str = "\n}\n";
const WRITABLE: [&str; 5] = ["ext2", "ext3", "ext4", "xfs", "vfat"];

/// GRUB as one family of hosts has it.
pub struct GrubOnce {
    /// It holds the menu and the environment.
    pub folder: &'static str,
    /// The name of `grub-editenv`.
    pub editor: &'static str,
    /// The default entry, with the second arguments in place of the first.
    pub entry: fn(&dyn Host, &[String], &[String]) -> Result<MenuEntry>,
}

/// An entry of GRUB's script.
#[derive(Debug, PartialEq)]
pub struct MenuEntry {
    /// The options that say who may boot it, each after a space. Under a password, GRUB would wait for a
    /// login before an entry without them.
    pub access: String,
    pub lines: Vec<String>,
}

impl GrubOnce {
    /// GRUB reads it at boot, so the menu need not be made anew. It may have the administrator's own entries.
    fn custom(&self) -> String {
        format!("{}/custom.cfg", self.folder)
    }

    fn environment(&self) -> String {
        format!("{}/grubenv", self.folder)
    }

    /// Where GRUB cannot write its environment, the trial would stay the default, and a host that panics
    /// would loop for ever.
    pub fn check_host(&self, host: &dyn Host) -> Result {
        let refuse = |why: &str| Err(Error::Unsupported(why.into()));
        let mounts = host.read("/proc/1/mounts")?;
        let mounts = mounts.lines().filter_map(|line| match Vec::from_iter(line.split(' '))[..] {
            [device, folder, kind, ..] if ["/", "/boot", self.folder].contains(&folder) => {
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
        let menu = host.read_optional(&format!("{}/grub.cfg", self.folder))?.unwrap_or_default();
        // GRUB does not follow the link that older hosts with UEFI have in its place.
        let has_environment =
            host.read_entry(&self.environment())?.is_some_and(|entry| entry.bytes().is_some());
        if !host.has_program(self.editor)
            || !has_environment
            || !menu.contains("next_entry")
            || !menu.contains("custom.cfg")
        {
            return refuse(&format!(
                "its GRUB lacks {}, grubenv, next_entry or custom.cfg",
                self.editor
            ));
        }
        Ok(())
    }

    pub fn cancel(&self, host: &dyn Host) -> Result {
        let (environment, custom) = (self.environment(), self.custom());
        // Ubuntu's menu boots an entry again through `prev_entry`, if it has failed without an initramfs.
        for name in ["next_entry", "prev_entry"] {
            if host
                .read_optional(&environment)?
                .is_some_and(|text| text.contains(&format!("{name}={ID}")))
            {
                host.run(self.editor, &[&environment, "unset", name])?;
            }
        }
        if host.read_optional(&custom)?.is_some_and(|text| text.contains(START)) {
            host.write(&custom, Some(&*self.others(host)?).filter(|text| !text.is_empty()))?;
        }
        Ok(())
    }

    fn others(&self, host: &dyn Host) -> Result<String> {
        let text = host.read_optional(&self.custom())?.unwrap_or_default();
        let parts = text
            .split_once(START)
            .and_then(|(before, rest)| Some([before, rest.split_once(END)?.1]));
        Ok(parts.map_or(text.clone(), |parts| parts.concat()))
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
        let MenuEntry { access, lines } = (self.entry)(host, staged, arguments)?;
        let text = [START, &access, " {\n", &lines.join("\n"), END, &self.others(host)?].concat();
        host.write(&self.custom(), Some(&text))?;
        let (environment, next) = (self.environment(), format!("next_entry={ID}"));
        host.run(self.editor, &[&environment, "set", &next])?;
        match host.read(&environment)?.contains(&next) {
            true => Ok(()),
            false => Err(Error::NotInEffect(format!("{environment} does not show the trial boot"))),
        }
    }
}
