//! Kernel arguments: into the boot loader, through one reboot, and confirmed in `/proc/cmdline`.

mod grub;
mod grubby;
mod running;

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::host::Host;
use super::journal::{Journal, Ledger};
use super::{Finding, Result};
use crate::api::{BootSpec, CgroupMode, SectionState};
use crate::syntax::cmdline;
use running::Running;

/// x86-64 and arm64 kernels cut off the rest without a word.
const MAX_LINE_BYTES: usize = 2048;
const MOVES_COUNT_FOR: SignedDuration = SignedDuration::from_hours(24);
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
    /// The pool that the last reboot was for.
    pool: Option<String>,
    /// The revision and time of each recent reboot that was for another pool than the one before.
    moves: Vec<(String, Timestamp)>,
}

impl Record {
    fn recent_moves(&self) -> impl Iterator<Item = &(String, Timestamp)> {
        self.moves.iter().filter(|(_, at)| Timestamp::now().duration_since(*at) < MOVES_COUNT_FOR)
    }

    /// A pool that selects on a label which its arguments change, as `nosmt` does, loses the node
    /// at one boot and gets it back at the next.
    fn check_for_loop(&self, spec: &BootSpec) -> Result {
        if self.pool != spec.pool
            && self.recent_moves().filter(|(revision, _)| *revision == spec.revision).count() >= 2
        {
            return Err(
                "it keeps moving between pools, and is not rebooted for that again within a day; \
                select them by a label that their arguments do not change"
                    .into(),
            );
        }
        Ok(())
    }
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
pub fn examine(ledger: &mut Ledger, spec: &BootSpec, is_permitted: bool) -> Result<Finding> {
    let (boot_id, mode) = (ledger.host.boot_id()?, mounted_cgroup_mode(&ledger.host));
    if ledger.journal.boot.boot_id != boot_id {
        let line = ledger.host.read("/proc/cmdline")?;
        ledger.record(|journal| {
            let record = &mut journal.boot;
            record.running = record.running.next(&line, &record.staged, mode);
            record.boot_id.clone_from(&boot_id);
        })?;
    }
    if ledger.journal.boot.attempt.as_ref().is_some_and(|attempt| attempt.boot_id == boot_id) {
        match ledger.is_rebooting || is_stopping(&ledger.host) {
            true => ledger.is_rebooting = true,
            // The last run died just before it asked.
            false if is_permitted => reboot(ledger)?,
            false => ledger.record(|journal| journal.boot.attempt = None)?,
        }
    }
    let record = ledger.journal.boot.clone();
    let cgroup_mode = record.running.chosen_cgroup_mode();
    let found = |state, message: String| Finding {
        boot_id: Some(boot_id.clone()),
        cgroup_mode,
        ..Finding::new(state, message)
    };
    // Shutting down takes a while, in which nothing may count as done.
    if ledger.is_rebooting {
        return Ok(found(SectionState::Applying, "rebooting".into()));
    }
    if let Some(keep) = record.running.satisfies(&spec.kernel_arguments, mode) {
        if keep != record.staged || record.unfinished.is_some() {
            stage(ledger, &keep)?;
        }
        ledger.record(|journal| journal.boot.attempt = None)?;
        return Ok(found(SectionState::Applied, String::new()));
    }
    if record.attempt.as_ref().is_some_and(|attempt| attempt.revision == spec.revision) {
        let message = format!(
            "it came back with [{}] on cgroup {}, not as wanted, and is not rebooted again; \
             revert the change, or mend its boot loader and reboot it",
            record.running.ours.join(" "),
            if mode == CgroupMode::V2 { "v2" } else { "v1" },
        );
        return Ok(found(SectionState::Failed, message));
    }
    let loader = record.check_for_loop(spec).and_then(|()| Loader::find(&ledger.host));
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
    ledger.record(|Journal { boot: record, .. }| {
        let is_move = std::mem::replace(&mut record.pool, spec.pool.clone()) != spec.pool;
        let this = is_move.then(|| (spec.revision.clone(), Timestamp::now()));
        record.moves = record.recent_moves().cloned().chain(this).collect();
        record.attempt = Some(attempt);
    })?;
    reboot(ledger)
}

fn reboot(ledger: &mut Ledger) -> Result {
    // The shutdown may kill systemctl before it has exited.
    let asked = ledger.host.run("systemctl", &["reboot"]);
    if asked.is_err() && !is_stopping(&ledger.host) {
        ledger.record(|journal| journal.boot.attempt = None)?;
        return asked.map(drop);
    }
    ledger.is_rebooting = true;
    Ok(())
}

fn is_stopping(host: &Host) -> bool {
    host.run("systemctl", &["show", "--property=SystemState"])
        .is_ok_and(|state| state.contains("stopping"))
}

fn stage(ledger: &mut Ledger, arguments: &[String]) -> Result {
    let Record { staged, unfinished, .. } = ledger.journal.boot.clone();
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

fn mounted_cgroup_mode(host: &Host) -> CgroupMode {
    if host.has("/sys/fs/cgroup/cgroup.controllers") { CgroupMode::V2 } else { CgroupMode::V1 }
}
