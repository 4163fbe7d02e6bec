//! Flatcar: a line of GRUB's script on the OEM partition, which both of its slots share.

use super::{BootLoader, booted, words};
use crate::applier::error::{Error, Result};
use crate::applier::host::Host;
use crate::syntax::cmdline;

const START: &str = "\n# Added by nodesmith.\nset linux_append=\"$linux_append ";
const END: &str = "\"\n";

pub struct Flatcar;

fn path(host: &dyn Host) -> &'static str {
    if host.has("/oem") { "/oem/grub.cfg" } else { "/usr/share/oem/grub.cfg" }
}

/// The text before our lines, our arguments, and the text after them.
fn split(text: &str) -> Option<[&str; 3]> {
    let (before, rest) = text.split_once(START)?;
    rest.split_once(END).map(|(ours, after)| [before, ours, after])
}

impl BootLoader for Flatcar {
    fn name(&self) -> &'static str {
        "flatcar"
    }

    fn is_present(&self, host: &dyn Host) -> bool {
        booted::system_is(host, "flatcar")
    }

    fn check(&self, arguments: &[String]) -> Result {
        words::check_plain("Flatcar's GRUB", arguments)
    }

    fn check_host(&self, host: &dyn Host) -> Result {
        match booted::is_secure(host) {
            true => Err(Error::Unsupported(
                "under Secure Boot, Flatcar does not read the OEM partition's grub.cfg".into(),
            )),
            false => Ok(()),
        }
    }

    /// A later line may set the variable outright.
    fn holds(&self, host: &dyn Host, arguments: &[String]) -> Result<bool> {
        let text = self.read_entries(host)?;
        Ok(split(&text).map_or(arguments.is_empty(), |[_, ours, after]| {
            ours == words::joined(arguments) && !after.contains("linux_append")
        }))
    }

    fn managed(&self, host: &dyn Host) -> Option<Vec<String>> {
        split(&self.read_entries(host).ok()?).map(|[_, ours, _]| cmdline::split(ours))
    }

    fn read_entries(&self, host: &dyn Host) -> Result<String> {
        Ok(host.read_optional(path(host))?.unwrap_or_default())
    }

    fn stage(&self, host: &dyn Host, _: &[String], _: &[String], arguments: &[String]) -> Result {
        let text = self.read_entries(host)?;
        let mut own = split(&text).map_or(text.clone(), |[before, _, after]| {
            [before, if after.is_empty() { "" } else { "\n" }, after].concat()
        });
        if !arguments.is_empty() {
            own += &[START, &words::joined(arguments), END].concat();
        }
        host.write(path(host), Some(&*own).filter(|text| !text.is_empty()))
    }
}
