//! A boot entry that is taken once. After a panic the kernel reboots, and the boot loader goes back to its
//! default, so even a host that never reaches systemd falls back.

use crate::applier::error::{Error, Result};
use crate::applier::host::Host;
use crate::applier::journal::{BootRecord, Journal, OnceRecord};
use crate::applier::loaders::{self, DRACUT_ARGUMENTS, TRIAL_ARGUMENTS};
use crate::syntax::cmdline;

/// Whether the host has booted that entry.
pub fn is_running(record: &BootRecord, host: &dyn Host) -> Result<bool> {
    let Some(once) = &record.once else { return Ok(false) };
    Ok(once.boot_id != host.boot_id()? && host.read("/proc/cmdline")?.contains(TRIAL_ARGUMENTS))
}

pub fn arrange(host: &dyn Host, journal: &mut Journal, arguments: &[String]) -> Result {
    let once =
        loaders::find(host).ok_or_else(|| Error::Missing("the boot loader".into()))?.once(host)?;
    let record =
        OnceRecord { arguments: arguments.to_vec(), boot_id: journal.boot.boot_id.clone() };
    journal.record(host, |journal| journal.boot.once = Some(record))?;
    let of_initramfs = if host.has("/usr/lib/dracut/modules.d") { DRACUT_ARGUMENTS } else { "" };
    let added = cmdline::split(&[of_initramfs, TRIAL_ARGUMENTS].concat());
    once.arrange(host, &journal.boot.staged, &[arguments, &added].concat())
}

/// Leaves nothing of it on the host.
pub fn end(host: &dyn Host, journal: &mut Journal) -> Result {
    if journal.boot.once.is_none() {
        return Ok(());
    }
    loaders::cancel_once(host)?;
    journal.record(host, |journal| journal.boot.once = None)
}
