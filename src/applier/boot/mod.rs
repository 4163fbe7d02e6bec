//! Kernel arguments: into the boot loader, through one reboot, and confirmed in `/proc/cmdline`.

mod grub;
mod grubby;
mod running;

use serde::{Deserialize, Serialize};

use super::host::Host;
use super::journal::Ledger;
use super::{Finding, Result};
use crate::api::{BootSpec, CgroupMode, SectionState};
use crate::syntax::cmdline;
use running::Running;

/// x86-64 and arm64 kernels cut off the rest without a word.
const MAX_LINE_BYTES: usize = 2048;
const PLAIN: &str = "_-.,:=/+@";

fn is_plain(c: char) -> bool {
    c.is_ascii_alphanumeric() || PLAIN.contains(c)
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    /// The boot that `running` describes.
    boot_id: String,
    running: Running,
    /// Our arguments in the boot loader.
    staged: Vec<String>,
    /// Set while the boot loader is being changed.
    unfinished: Option<Unfinished>,
    /// The last reboot that we asked for, until it has been seen to work.
    attempt: Option<Attempt>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Unfinished {
    /// Whatever of ours the boot loader may still hold besides `staged`.
    earlier: Vec<String>,
    /// The host's own arguments in grubby's entry.
    own: Vec<String>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Attempt {
    revision: String,
    boot_id: String,
}

enum Loader {
    Grub,
    Grubby,
}

impl Loader {
    fn find(host: &Host) -> Result<Self> {
        if host.has("/run/ostree-booted") {
            Err("an ostree host's kernel arguments belong to rpm-ostree or bootc".into())
        } else if !host.runs_systemd() {
            Err("systemd does not run here, so the host cannot be rebooted".into())
        } else if grub::is_present(host) {
            Ok(Self::Grub)
        } else if host.find_program("grubby").is_some() {
            Ok(Self::Grubby)
        } else {
            Err("the host has neither GRUB with update-grub nor grubby; move it to a pool without kernel arguments".into())
        }
    }

    fn check(&self, own: &[String], wanted: &[String]) -> Result {
        match self {
            Self::Grub => grub::drop_in(wanted).map(drop)?,
            Self::Grubby => grubby::check(wanted)?,
        }
        match cmdline::length(own) + cmdline::length(wanted) {
            ..=MAX_LINE_BYTES => Ok(()),
            bytes => Err(format!(
                "the command line would have {bytes} bytes; the kernel takes {MAX_LINE_BYTES}"
            )),
        }
    }
}

/// Changes the boot loader only where that keeps the running arguments as they are.
pub fn examine(ledger: &mut Ledger, spec: &BootSpec) -> Result<Finding> {
    let (boot_id, mode) = (ledger.host.boot_id()?, cgroup_mode(&ledger.host));
    if ledger.journal.boot.boot_id != boot_id {
        let line = ledger.host.read("/proc/cmdline")?;
        ledger.record(|journal| {
            let record = &mut journal.boot;
            record.running = record.running.next(&line, &record.staged, mode);
            record.boot_id.clone_from(&boot_id);
        })?;
    }
    let record = ledger.journal.boot.clone();
    let found = |state, message: String| Finding {
        boot_id: Some(boot_id.clone()),
        ..Finding::new(state, message)
    };
    // Shutting down takes a while, in which nothing may count as done.
    if record.attempt.as_ref().is_some_and(|attempt| attempt.boot_id == boot_id) {
        return reboot(ledger).map(|()| found(SectionState::Applying, "rebooting".into()));
    }
    if let Some(keep) = record.running.satisfies(&spec.kernel_arguments, mode) {
        stage(ledger, keep)?;
        ledger.record(|journal| journal.boot.attempt = None)?;
        return Ok(found(SectionState::Applied, String::new()));
    }
    if record.attempt.is_some_and(|attempt| attempt.revision == spec.revision) {
        let message = format!(
            "it came back with [{}] on cgroup {}, not as wanted, and is not rebooted again; \
             revert the change, or mend its boot loader and reboot it",
            record.running.ours.join(" "),
            if mode == CgroupMode::V2 { "v2" } else { "v1" },
        );
        return Ok(found(SectionState::Failed, message));
    }
    let loader = Loader::find(&ledger.host);
    Ok(match loader.and_then(|loader| loader.check(&record.running.own, &spec.kernel_arguments)) {
        Ok(()) => found(SectionState::Pending, "it needs a reboot".into()),
        Err(problem) => found(SectionState::Unsupported, problem),
    })
}

pub fn apply(ledger: &mut Ledger, spec: &BootSpec) -> Result {
    let before = ledger.journal.boot.staged.clone();
    // Half a change must not wait in the boot loader for some other reboot.
    stage(ledger, &spec.kernel_arguments).inspect_err(|_| _ = stage(ledger, &before))?;
    let attempt = Attempt { revision: spec.revision.clone(), boot_id: ledger.host.boot_id()? };
    ledger.record(|journal| journal.boot.attempt = Some(attempt))?;
    reboot(ledger)
}

/// Asks once in each run of the applier, since the last one may have died just before asking.
fn reboot(ledger: &mut Ledger) -> Result {
    if !ledger.is_rebooting {
        let asked = ledger.host.run("systemctl", &["reboot"]);
        // systemd refuses a second request, and may kill the first one's messenger.
        let is_stopping = || {
            ledger
                .host
                .run("systemctl", &["show", "--property=SystemState"])
                .is_ok_and(|state| state.contains("stopping"))
        };
        if asked.is_err() && !is_stopping() {
            ledger.record(|journal| journal.boot.attempt = None)?;
            return asked.map(drop);
        }
        ledger.is_rebooting = true;
    }
    Ok(())
}

fn stage(ledger: &mut Ledger, arguments: &[String]) -> Result {
    let Record { staged, unfinished, .. } = ledger.journal.boot.clone();
    if staged == arguments && unfinished.is_none() {
        return Ok(());
    }
    let loader = Loader::find(&ledger.host)?;
    let own = match (&unfinished, &loader) {
        (Some(unfinished), _) => unfinished.own.clone(),
        (None, Loader::Grubby) => grubby::own_arguments(&ledger.host, &staged)?,
        (None, Loader::Grub) => Vec::new(),
    };
    let mut earlier = unfinished.map(|unfinished| unfinished.earlier).unwrap_or_default();
    earlier.extend(Vec::from_iter(staged.into_iter().filter(|one| !earlier.contains(one))));
    ledger.record(|journal| {
        journal.boot.staged = arguments.to_vec();
        journal.boot.unfinished = Some(Unfinished { earlier: earlier.clone(), own: own.clone() });
    })?;
    match loader {
        Loader::Grub => grub::stage(&ledger.host, arguments)?,
        Loader::Grubby => grubby::stage(&ledger.host, &own, &earlier, arguments)?,
    }
    ledger.record(|journal| journal.boot.unfinished = None)
}

fn cgroup_mode(host: &Host) -> CgroupMode {
    if host.has("/sys/fs/cgroup/cgroup.controllers") { CgroupMode::V2 } else { CgroupMode::V1 }
}
