//! What the running kernel and the boot loader show.

use k8s_openapi::jiff::{SignedDuration, Timestamp};

use super::assess::{assess, in_effect, running};
use super::files::{self, Drift};
use super::{confirm, once, readings};
use crate::api::{
    BootSpec, CgroupMode, HostReportSpec, Reading, Section, SectionState, TrialState,
};
use crate::applier::error::{Error, Result};
use crate::applier::host::Host;
use crate::applier::journal::{BootRecord, Journal};
use crate::applier::running::{Running, unquoted};
use crate::applier::sections::step::Inputs;
use crate::applier::{distributions, kit, loaders, trial};
use crate::model::cgroups;
use crate::model::file_costs::FileStep;
use crate::model::sections::files_digest;

const MOVES_COUNT_FOR: SignedDuration = SignedDuration::from_hours(24);
/// How long systemd may take to begin shutting down. The kubelet delays that to end its pods.
pub const SHUTDOWN_LIMIT: SignedDuration = SignedDuration::from_mins(15);
const USUAL_SHUTDOWN: SignedDuration = SignedDuration::from_mins(1);

pub struct Facts {
    pub host: HostReportSpec,
    pub is_reboot_late: bool,
    /// Whether a reboot was asked for so long ago that it is not going to happen.
    pub is_reboot_overdue: bool,
    /// Asked only where the journal leaves it open whether a reboot is under way.
    pub is_stopping: bool,
    /// Why the host's own API server is not ready after a reboot.
    pub api_server: Option<Error>,
    /// Whether the boot loader has lost what the journal says that it holds.
    pub has_drifted: bool,
    /// Why a reboot that is needed would not work.
    pub refusal: Option<String>,
    /// Why the reboot must wait for a change of the kubelet.
    pub needs_kubelet_first: Option<String>,
    /// What the kernel has not granted of arguments that it runs with.
    pub shortfall: Option<String>,
    pub file_drift: Option<Drift>,
    /// Whether this is the boot of a one-time entry.
    pub runs_once_entry: bool,
    /// Set if the next boot would lack wanted arguments that the host had of its own.
    pub adopted: Option<Running>,
    /// Whether only the files are behind, and the host's own are as they are wanted.
    pub has_files_already: bool,
    /// Whether the host has changed its own part of a file since that was copied.
    pub has_newer_files: bool,
    pub readings: Vec<Reading>,
    /// Set if only files are behind, and take these steps in place of a reboot.
    pub live_steps: Option<Vec<FileStep>>,
    /// A service that has not outlasted such a change.
    pub dead_unit: Option<String>,
}

/// `None` on a host whose arguments were never ours to change.
pub fn observe(host: &dyn Host, inputs: &Inputs) -> Result<Option<Facts>> {
    let record = &inputs.journal.boot;
    if inputs.spec.boot.is_none() && *record == BootRecord::default() {
        return Ok(None);
    }
    let report = describe(host, inputs.journal, inputs.now)?;
    let (under_way, finished) = match &record.attempt {
        Some(attempt) if attempt.boot_id == report.boot_id => (Some(attempt), false),
        _ => (None, inputs.is_permitted),
    };
    let [is_reboot_late, is_reboot_overdue] = [USUAL_SHUTDOWN, SHUTDOWN_LIMIT].map(|limit| {
        under_way
            .is_some_and(|one| one.asked_at.is_none_or(|at| inputs.now.duration_since(at) > limit))
    });
    let is_in_doubt = under_way.is_some_and(|attempt| !attempt.accepted || is_reboot_late);
    let (spec, loader) = (inputs.spec.boot.as_ref(), loaders::find(host));
    let wanted = spec.map_or(&[][..], |spec| &spec.kernel_arguments);
    let set = spec.and_then(|spec| spec.host_files.as_deref());
    let state = assess(&report, spec).state;
    let has_drifted = spec.is_some()
        && !record.staged.is_empty()
        && loader.is_some_and(|loader| matches!(loader.holds(host, &record.staged), Ok(false)));
    let has_arguments = spec.is_some() && in_effect(&report, wanted).is_some();
    let has_files_already = has_arguments
        && state != SectionState::Applied
        && report.host_files != spec.map(files_digest).unwrap_or_default()
        && !inputs.journal.has_on_trial(Section::Boot)
        && files::is_there_already(host, inputs.journal, set);
    // Such a change needs no boot loader.
    let is_behind_in_files = has_arguments
        && !has_files_already
        && matches!(state, SectionState::Pending | SectionState::Unsupported)
        && report.host_files != spec.map(files_digest).unwrap_or_default()
        && record.once.is_none()
        && host.runs_systemd();
    let live_steps = spec
        .filter(|_| is_behind_in_files)
        .and_then(|spec| files::live::steps_to(host, inputs.journal, spec));
    let is_due = state == SectionState::Pending && !has_files_already && live_steps.is_none();
    let refusal = loader.zip(spec).filter(|_| is_due).and_then(|(loader, spec)| {
        let refusal = loader
            .check_host(host)
            .and_then(|()| check_files(host, spec, inputs))
            .err()
            .map(|error| error.to_string());
        refusal.or_else(|| systemd_refuses(host, &report, wanted))
    });
    let refusal = refusal.or_else(|| {
        let checked = files::live::check(host, live_steps.as_ref()?, set)
            .and(check_files(host, spec?, inputs));
        checked.err().map(|error| error.to_string())
    });
    let relies_on_host =
        has_arguments && unquoted(wanted).iter().any(|one| report.original_arguments.contains(one));
    let menu = loader.filter(|_| relies_on_host).and_then(|loader| loader.read_entries(host).ok());
    let adopted = menu.and_then(|menu| running(&report).adopting(wanted, &menu));
    let needs_kubelet_first = is_due.then(|| {
        let reserved = distributions::kubelet(host, Some(inputs.journal)).reserved_cpus(host);
        Some(files::check_offline_cpus(host, set, wanted, reserved).err()?.to_string())
    });
    let settings = inputs.spec.runtime.iter().flat_map(|one| one.sysctl.iter().chain(&one.sysfs));
    let set_later =
        Vec::from_iter(settings.map(|one| &*one.key).filter(|key| key.contains("nr_hugepages")));
    let is_applied = state == SectionState::Applied;
    let shortfall = is_applied
        .then(|| confirm::shortfall(host, &report.original_arguments, wanted, &set_later))
        .flatten();
    let differences =
        set.map(|set| files::differences(host, inputs.journal, set)).unwrap_or_default();
    Ok(Some(Facts {
        live_steps,
        dead_unit: files::live::dead_unit(host, inputs.journal),
        has_drifted,
        refusal,
        adopted,
        has_files_already,
        has_newer_files: files::has_newer(host, inputs.journal),
        runs_once_entry: once::is_running(record, host)?,
        needs_kubelet_first: needs_kubelet_first.flatten(),
        file_drift: files::drift(&differences).filter(|_| is_applied),
        readings: spec
            .map(|spec| readings::of(&report, spec, shortfall.as_deref(), &differences))
            .unwrap_or_default(),
        shortfall,
        host: report,
        is_reboot_late,
        is_reboot_overdue,
        is_stopping: is_in_doubt && is_stopping(host),
        api_server: finished
            .then(|| distributions::find(host).check_api_server(host).err())
            .flatten(),
    }))
}

/// Refuses, before the drain, what can be known not to work.
fn check_files(host: &dyn Host, spec: &BootSpec, inputs: &Inputs) -> Result {
    let room = files::check(host, inputs.journal, spec.host_files.as_deref())?;
    match trial::is_asked_for(Section::Boot, inputs.spec, inputs.journal) {
        true => kit::check(host, room),
        false => kit::check_room(host, room),
    }
}

/// From version 256, systemd takes cgroup v1 only by force, and from 258 not at all.
fn systemd_refuses(host: &dyn Host, report: &HostReportSpec, wanted: &[String]) -> Option<String> {
    if cgroups::take_mode(wanted).0 != CgroupMode::V1 || report.cgroup_mode == Some(CgroupMode::V1)
    {
        return None;
    }
    let text = host.run("systemctl", &["--version"]).ok()?;
    let version: u32 =
        text.split(|c: char| !c.is_ascii_digit()).find(|part| !part.is_empty())?.parse().ok()?;
    let mut all = report.original_arguments.iter().chain(wanted);
    let is_forced = all.any(|one| one == "SYSTEMD_CGROUP_ENABLE_LEGACY_FORCE=1");
    (version >= if is_forced { 258 } else { 256 }).then(|| {
        format!("its systemd {version} does not boot into cgroup v1; use v2, or another pool")
    })
}

/// The part of a HostReport that is about booting.
pub fn describe(host: &dyn Host, journal: &Journal, now: Timestamp) -> Result<HostReportSpec> {
    let (record, boot_id) = (&journal.boot, host.boot_id()?);
    let has_v2 = host.has("/sys/fs/cgroup/cgroup.controllers");
    let mode = if has_v2 { CgroupMode::V2 } else { CgroupMode::V1 };
    let line = host.read("/proc/cmdline")?;
    let next_arguments = record.once.as_ref().map_or(&record.staged, |one| &one.arguments);
    let given = if once::is_running(record, host)? { next_arguments } else { &record.staged };
    let fallen_back = journal.fallen_back.iter().filter(|fallen| fallen.covers(Section::Boot));
    let fallen_back = fallen_back
        .flat_map(|fallen| &fallen.revisions)
        .find(|(section, _)| *section == Section::Boot);
    let trial = match journal.runs_trial_boot() {
        true => Some(TrialState::Running),
        false => fallen_back.and(Some(TrialState::FellBack)),
    };
    let running = match record.boot_id == boot_id {
        true => record.running.clone(),
        false => record.running.next(&loaders::without_trial(&line), given, mode),
    };
    let loader = loaders::find(host);
    let unsupported = match loader {
        // Its own refusal says what to do instead.
        Some(loader) if loader.check(&[]).is_err() => None,
        _ if !host.runs_systemd() => {
            Some("systemd does not run here, so the host cannot be rebooted")
        }
        None => Some(
            "the host has no boot loader that nodesmith knows; move it to a pool without MachineConfigs",
        ),
        Some(_) => None,
    };
    let attempt = record.attempt.as_ref();
    Ok(HostReportSpec {
        host_files: match record.boot_id == boot_id || record.files.is_unfinished {
            true => record.files.running.clone(),
            false => record.files.staged.clone(),
        },
        original_arguments: running.original,
        managed_arguments: running.managed,
        original_cgroup_mode: running.original_cgroup_mode,
        cgroup_mode: Some(mode),
        memory_bytes: confirm::memory_bytes(host).map(|bytes| bytes as i64),
        boot_loader: loader.map(|loader| loader.name().into()),
        rebooting_into: attempt
            .filter(|one| one.boot_id == boot_id)
            .map(|_| next_arguments.clone()),
        trial,
        no_trial_boot: loader.and_then(|loader| Some(loader.once(host).err()?.to_string())),
        sealed_disk: loader.and_then(|loader| loaders::sealed_disk(host, loader)),
        failed_revision: fallen_back
            .map(|(_, revision)| revision)
            .or(attempt.filter(|one| one.boot_id != boot_id).map(|one| &one.revision))
            .cloned(),
        pool: record.pool.clone(),
        recent_moves: recent_moves(record, now).map(|(revision, _)| revision.clone()).collect(),
        unsupported: unsupported
            .map(|why| (Section::Boot.field().into(), why.into()))
            .into_iter()
            .collect(),
        boot_id,
        ..HostReportSpec::default()
    })
}

pub fn recent_moves(
    record: &BootRecord,
    now: Timestamp,
) -> impl Iterator<Item = &(String, Timestamp)> {
    record.moves.iter().filter(move |(_, at)| now.duration_since(*at) < MOVES_COUNT_FOR)
}

pub fn is_stopping(host: &dyn Host) -> bool {
    host.run("systemctl", &["show", "--property=SystemState"])
        .is_ok_and(|state| state.contains("stopping"))
}
