//! Whether a host needs a reboot for a section, judged from its report alone. The applier and
//! `nodesmith plan` both ask here, so they cannot disagree.

use crate::api::{Acknowledgement, BootSpec, CgroupMode, HostReportSpec, SectionState, TrialState};
use crate::applier::error::{Error, Result};
use crate::applier::loaders;
use crate::applier::running::Running;
use crate::applier::sections::step::status;
use crate::model::sections::files_digest;
use crate::syntax::cmdline;
use crate::syntax::reservations::{Repeat, Reservations, USUAL_PAGE_SIZE, Value};

/// x86-64 and arm64 kernels cut off the rest without a word.
const MAX_LINE_BYTES: usize = 2048;

pub fn running(host: &HostReportSpec) -> Running {
    Running {
        original: host.original_arguments.clone(),
        managed: host.managed_arguments.clone(),
        original_cgroup_mode: host.original_cgroup_mode,
    }
}

/// If the host runs `wanted` already: what the boot loader should hold to keep it so.
pub fn in_effect(host: &HostReportSpec, wanted: &[String]) -> Option<Vec<String>> {
    running(host).satisfies(&to_stage(host, wanted), host.cgroup_mode.unwrap_or(CgroupMode::Unset))
}

fn drops_repeats(host: &HostReportSpec) -> bool {
    host.boot_loader
        .as_deref()
        .and_then(loaders::named)
        .is_some_and(|loader| loader.drops_repeats())
}

/// What the host's boot loader is given for `wanted`.
pub fn to_stage(host: &HostReportSpec, wanted: &[String]) -> Vec<String> {
    match drops_repeats(host) {
        true => loaders::repeats::without_idle(&host.original_arguments, wanted),
        false => wanted.into(),
    }
}

/// The status that the host gives `spec`.
pub fn assess(host: &HostReportSpec, spec: Option<&BootSpec>) -> Acknowledgement {
    let is_behind = |spec: &&BootSpec| {
        in_effect(host, &spec.kernel_arguments).is_none() || host.host_files != files_digest(spec)
    };
    let found = match spec.filter(is_behind) {
        // Shutting down takes a while, in which nothing may count as done.
        _ if host.rebooting_into.is_some() => status(SectionState::Applying, "rebooting"),
        _ if let Some(problem) =
            spec.and_then(|spec| without_effect(host, &spec.kernel_arguments)) =>
        {
            status(SectionState::Unsupported, problem)
        }
        None => status(SectionState::Applied, ""),
        Some(spec)
            if host.failed_revision.as_ref() == Some(&spec.revision)
                && host.trial == Some(TrialState::FellBack) =>
        {
            let message = "it has gone back from this change by itself";
            Acknowledgement { trial: host.trial, ..status(SectionState::Failed, message) }
        }
        Some(spec) if host.failed_revision.as_ref() == Some(&spec.revision) => {
            let message = format!(
                "it came back with [{}] on cgroup {}, not as wanted, and is not rebooted again; \
                 revert the change, or fix its boot loader and reboot it",
                host.managed_arguments.join(" "),
                if host.cgroup_mode == Some(CgroupMode::V2) { "v2" } else { "v1" },
            );
            status(SectionState::Failed, message)
        }
        Some(spec) => match check(host, spec) {
            Ok(()) => reboot(host, spec),
            Err(error) => status(SectionState::Unsupported, error.to_string()),
        },
    };
    Acknowledgement {
        boot_id: Some(host.boot_id.clone()),
        cgroup_mode: running(host).chosen_cgroup_mode(),
        trial: host.trial.filter(|trial| *trial == TrialState::Running).or(found.trial),
        ..found
    }
}

fn reboot(host: &HostReportSpec, spec: &BootSpec) -> Acknowledgement {
    let has_new_arguments = in_effect(host, &spec.kernel_arguments).is_none();
    if let Some(why) = host.sealed_disk.as_ref().filter(|_| has_new_arguments) {
        return status(SectionState::Unsupported, why);
    }
    match (spec.trial, host.no_trial_boot.as_ref().filter(|_| has_new_arguments)) {
        (Some(trial), Some(why)) if trial.required => status(
            SectionState::Unsupported,
            format!("a trial boot is required, and is not safe here: {why}"),
        ),
        (Some(_), Some(why)) => status(
            SectionState::Pending,
            format!(
                "it will reboot without a trial boot entry, so it can fall back only if it reaches systemd: {why}"
            ),
        ),
        (trial, _) => Acknowledgement {
            trial: trial.and(Some(TrialState::Planned)),
            ..status(SectionState::Pending, "it needs a reboot")
        },
    }
}

/// Our arguments come last on the line, and for some the kernel keeps only the first.
fn without_effect(host: &HostReportSpec, wanted: &[String]) -> Option<String> {
    let own = &host.original_arguments;
    // Nothing of ours is on the line, and nothing needs to be.
    if host.managed_arguments.is_empty() && in_effect(host, wanted).is_some() {
        return None;
    }
    // A host that cannot be rebooted at all is told that instead.
    let can_reboot = !host.unsupported.contains_key("boot");
    if can_reboot && !wanted.is_empty() && own.iter().any(|argument| argument == "--") {
        return Some(
            "the host's own command line has --, after which the kernel reads nothing; take it out"
                .into(),
        );
    }
    let all = Reservations::of(&[own, wanted].concat(), USUAL_PAGE_SIZE);
    let Repeat { text, first_index, first_text, .. } =
        all.dropped.iter().find(|one| one.index >= own.len())?;
    Some(match *first_index < own.len() {
        true => format!(
            "the kernel would ignore {text}, since it keeps the host's own {first_text}; take that out of its boot loader and reboot it"
        ),
        false => format!(
            "the kernel would ignore {text}, since it keeps the pool's earlier {first_text}; keep one"
        ),
    })
}

fn check(host: &HostReportSpec, spec: &BootSpec) -> Result {
    // A pool that selects on a label which its arguments change, as `nosmt` does, loses the node
    // at one boot and gets it back at the next.
    let moves = host.recent_moves.iter().filter(|revision| **revision == spec.revision).count();
    if host.pool != spec.pool && moves >= 2 {
        return Err(Error::Unsupported(
            "it keeps moving between pools, and is not rebooted for that again within a day; \
             select them by a label that their arguments do not change"
                .into(),
        ));
    }
    let own = host.original_arguments.len();
    let all = Reservations::of(
        &[&host.original_arguments[..], &spec.kernel_arguments].concat(),
        USUAL_PAGE_SIZE,
    );
    let memory = host.memory_bytes.filter(|_| {
        all.kept.iter().any(|one| one.index >= own && matches!(one.value, Value::Pages { .. }))
    });
    if let Some(excess) = memory.and_then(|memory| all.excess_at(usize::MAX, memory as u64)) {
        return Err(Error::Unsupported(format!("with the host's own arguments, {excess}")));
    }
    // A newer applier may report a boot loader that this release of `plan` does not know.
    if let Some(loader) = host.boot_loader.as_deref().and_then(loaders::named) {
        loader.check(&spec.kernel_arguments)?;
    }
    if drops_repeats(host)
        && let Some(repeat) =
            loaders::repeats::first_needed(&host.original_arguments, &spec.kernel_arguments)
    {
        return Err(Error::Unsupported(format!(
            "its boot loader would leave out {repeat}, since the line has it already; keep one"
        )));
    }
    if let Some(reason) = host.unsupported.get("boot") {
        return Err(Error::Unsupported(reason.clone()));
    }
    let of_trial =
        spec.trial.map_or(0, |_| loaders::DRACUT_ARGUMENTS.len() + loaders::TRIAL_ARGUMENTS.len());
    match cmdline::length(&host.original_arguments)
        + cmdline::length(&spec.kernel_arguments)
        + of_trial
    {
        ..=MAX_LINE_BYTES => Ok(()),
        bytes => Err(Error::Unsupported(format!(
            "the command line would have {bytes} bytes; the kernel takes {MAX_LINE_BYTES}"
        ))),
    }
}
