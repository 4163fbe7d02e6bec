//! The boot loaders. Each is a file, and a row in [`LOADERS`].

mod grub;
mod grubby;
mod ostree;
mod words;

use super::error::Result;
use super::host::Host;

/// The first that is present is the host's.
const LOADERS: [&dyn BootLoader; 3] = [&ostree::Ostree, &grub::Grub, &grubby::Grubby];

/// Puts our kernel arguments where the next boot finds them.
pub trait BootLoader {
    /// As in a HostReport.
    fn name(&self) -> &'static str;

    fn is_present(&self, host: &dyn Host) -> bool;

    /// Refuses what would not reach the kernel as typed. It needs no host, so `plan` calls it too.
    fn check(&self, arguments: &[String]) -> Result;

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

pub fn find(host: &dyn Host) -> Option<&'static dyn BootLoader> {
    LOADERS.into_iter().find(|loader| loader.is_present(host))
}

pub fn named(name: &str) -> Option<&'static dyn BootLoader> {
    LOADERS.into_iter().find(|loader| loader.name() == name)
}
