//! The boot loaders. Each is a file, and a row in [`LOADERS`].

mod bls;
mod booted;
mod extlinux;
mod flatcar;
mod grub;
mod grub_menu;
mod grub_once;
mod grubby;
mod lines;
mod measured;
mod ostree;
mod raspberry_pi;
pub mod repeats;
mod sealed;
mod suse;
mod systemd_boot;
mod u_boot;
mod words;

pub use booted::system_is;
pub use measured::sealed_disk;
pub use words::{DRACUT_ARGUMENTS, TRIAL_ARGUMENTS, find_last, without_trial};

use super::error::{Error, Result};
use super::host::Host;

/// The first that is present is the host's. Those that can tell that they have booted it come first.
const LOADERS: &[&dyn BootLoader] = &[
    &sealed::TALOS,
    &sealed::BOTTLEROCKET,
    &sealed::UNIFIED_IMAGE,
    &ostree::Tool::Bootc,
    &ostree::Tool::RpmOstree,
    &ostree::Tool::Ostree,
    &flatcar::Flatcar,
    &suse::ENTRIES,
    &systemd_boot::LOADER,
    &raspberry_pi::LOADER,
    &u_boot::LOADER,
    &extlinux::LOADER,
    &grub::Grub,
    &bls::Bls,
    &grubby::Grubby,
    &suse::GRUB,
];

/// Puts our kernel arguments where the next boot finds them.
pub trait BootLoader {
    /// As in a HostReport.
    fn name(&self) -> &'static str;

    fn is_present(&self, host: &dyn Host) -> bool;

    /// Refuses what would not reach the kernel as typed. It needs no host, so `plan` calls it too.
    fn check(&self, arguments: &[String]) -> Result;

    /// Whether it leaves out an argument that the line has already.
    fn drops_repeats(&self) -> bool {
        false
    }

    /// Refuses a host on which a change could not work. It is asked before the drain.
    fn check_host(&self, _host: &dyn Host) -> Result {
        Ok(())
    }

    /// Whether the next boot would get these arguments. It is asked after each change, and in each pass.
    fn holds(&self, host: &dyn Host, arguments: &[String]) -> Result<bool>;

    /// The arguments of ours that it holds, if it can tell without the journal.
    fn managed(&self, _host: &dyn Host) -> Option<Vec<String>> {
        None
    }

    /// How it boots something once, or why that is not safe on this host.
    fn once(&self, _host: &dyn Host) -> Result<&'static dyn BootOnce> {
        Err(Error::Unsupported(format!("the boot loader {} has none yet", self.name())))
    }

    /// The text that says what the next boot gets. While it stays the same, a change that has
    /// failed has changed nothing.
    fn read_entries(&self, host: &dyn Host) -> Result<String>;

    /// What the journal is to remember of `entries` until a change is complete.
    fn save(&self, _entries: &str, _staged: &[String]) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// Replaces `earlier`, of which any part may be there, with `arguments`. It must be safe to
    /// repeat after a crash.
    fn stage(
        &self,
        host: &dyn Host,
        saved: &[String],
        earlier: &[String],
        arguments: &[String],
    ) -> Result;
}

/// Changes the next boot alone. Any boot after that is the default one again.
pub trait BootOnce {
    /// The next boot gets `arguments` in place of `staged`. It reads the result back.
    fn arrange(&self, host: &dyn Host, staged: &[String], arguments: &[String]) -> Result;

    /// What `systemctl reboot` needs to be told.
    fn reboot_flag(&self) -> Option<&'static str> {
        None
    }
}

/// Takes out whatever is left of a [`BootOnce`], even on a host that has since become unfit for one.
pub fn cancel_once(host: &dyn Host) -> Result {
    [grub::ONCE, bls::ONCE].iter().try_for_each(|once| once.cancel(host))?;
    systemd_boot::cancel(host).and_then(|()| raspberry_pi::cancel(host))
}

pub fn find(host: &dyn Host) -> Option<&'static dyn BootLoader> {
    LOADERS.iter().copied().find(|loader| loader.is_present(host))
}

/// Why no boot loader can pass this argument on. GRUB takes all that the others do.
pub fn refused_by_all(argument: &str) -> Option<Error> {
    grub::Grub.check(&[argument.into()]).err()
}

pub fn named(name: &str) -> Option<&'static dyn BootLoader> {
    LOADERS.iter().copied().find(|loader| loader.name() == name)
}
