//! What a host needs to do without the cluster: a copy of this program, two units, and some room on its disk.

use super::distributions;
use super::error::{Error, Result};
use super::host::{Content, Entry, Host};
use super::journal::{FOLDER, Journal};
use super::units::FOLDER as UNITS;

const BOOT_UNIT: &str = "nodesmith-boot.service";
pub const FALL_BACK_UNIT: &str = "nodesmith-trial.service";
pub const TRIAL_TIMER: &str = "nodesmith-trial.timer";
/// The second is for a host whose `/var` is mounted with `noexec`.
const PROGRAMS: [&str; 2] = ["/var/lib/nodesmith/bin/nodesmith", "/etc/nodesmith/bin/nodesmith"];
/// It is given up when a change must be undone on a full disk.
const RESERVE: &str = "/var/lib/nodesmith/reserve";
const RESERVE_BYTES: u64 = 4 << 20;
/// Release 0.2.0 had systemd remove the kubelet's checkpoints through these.
const EARLIER_RULES: [&str; 2] =
    ["/etc/tmpfiles.d/nodesmith.conf", "/etc/tmpfiles.d/nodesmith-kubelet.conf"];
/// Folders that a host may lack until nodesmith writes there, the outer ones first.
const FOLDERS: [&str; 10] = [
    "/etc/default",
    "/etc/default/grub.d",
    "/etc/nodesmith",
    "/etc/nodesmith/bin",
    "/etc/systemd",
    "/etc/systemd/system",
    "/etc/systemd/system/emergency.target.wants",
    "/etc/systemd/system/multi-user.target.wants",
    "/etc/systemd/system/timers.target.wants",
    "/etc/tmpfiles.d",
];

fn program(host: &dyn Host) -> Result<&'static str> {
    let can_run = |path: &&str| host.disk(path).is_ok_and(|disk| disk.runs_programs);
    let refusal = || {
        Error::Unsupported(
            "neither /var/lib nor /etc may hold a program here, so the host could not fall back"
                .into(),
        )
    };
    PROGRAMS.into_iter().find(can_run).ok_or_else(refusal)
}

/// The bytes that it would still take, by path.
pub fn room_needed(host: &dyn Host) -> Vec<(String, u64)> {
    let parts = program(host)
        .map(|path| (path, host.program_bytes()))
        .into_iter()
        .chain([(RESERVE, RESERVE_BYTES)]);
    parts.filter(|(path, _)| !host.has(path)).map(|(path, bytes)| (path.into(), bytes)).collect()
}

/// Refuses a host on which it could not be installed, or which lacks `more` room besides.
pub fn check(host: &dyn Host, more: Vec<(String, u64)>) -> Result {
    let paths = [program(host)?, RESERVE, &format!("{UNITS}/{BOOT_UNIT}")].map(String::from);
    paths.iter().try_for_each(|path| host.check_writable(path))?;
    check_room(host, [room_needed(host), more].concat())
}

/// Refuses what would not fit. `needed` has bytes by path.
pub fn check_room(host: &dyn Host, needed: Vec<(String, u64)>) -> Result {
    let mut totals = std::collections::HashMap::<_, u64>::new();
    for (path, bytes) in needed {
        let disk = host.disk(&path)?;
        let total = totals.entry(disk.device).or_default();
        *total += bytes;
        if *total > disk.free_bytes {
            // The free bytes change all the time, and so would the status.
            return Err(Error::Unsupported(format!(
                "the disk of {path} has too little space; free at least {} MiB",
                total.div_ceil(1 << 20)
            )));
        }
    }
    Ok(())
}

/// `kubelet_folder` has its links followed. On EKS, nodeadm's unit writes the kubelet's file.
fn boot_unit(program: &str, kubelet_unit: &str, kubelet_folder: &str) -> String {
    let plain = kubelet_folder.replace(char::is_control, "?").replace('%', "%%");
    let folder = match plain.contains([' ', '"', '\'', '\\']) {
        true => format!("\"{}\"", plain.replace('\\', "\\\\").replace('"', "\\\"")),
        false => plain,
    };
    format!(
        "[Unit]\nDescription=Apply nodesmith's settings before the kubelet starts\n\
         After=nodeadm-config.service\nBefore={kubelet_unit}.service\nRequiresMountsFor={FOLDER} {folder}\n\n\
         [Service]\nType=oneshot\nRemainAfterExit=yes\nExecStart=-{program} host boot\nTimeoutStartSec=180\n\n\
         [Install]\nWantedBy=multi-user.target\n"
    )
}

/// It must run in an emergency shell too. If the program cannot, a reboot still leaves a one-time entry.
fn fall_back_unit(program: &str) -> String {
    format!(
        "[Unit]\nDescription=Undo nodesmith's unconfirmed change\nDefaultDependencies=no\nIgnoreOnIsolate=yes\nStartLimitIntervalSec=0\n\n\
         [Service]\nExecStart={program} host fall-back\nRestart=on-failure\nRestartSec=60\n\
         ExecStopPost=/bin/sh -c 'test $$SERVICE_RESULT = success || test ! -e {UNITS}/{TRIAL_TIMER} || ! grep -q {TRIAL_TIMER} /proc/cmdline || systemctl reboot'\n"
    )
}

fn boot_link() -> String {
    format!("{UNITS}/multi-user.target.wants/{BOOT_UNIT}")
}

/// Puts it on the host, or brings it up to date. It writes nothing that is there already.
pub fn install(host: &dyn Host, journal: &mut Journal) -> Result {
    let layout = distributions::find(host).kubelet(host).of_running_kubelet(host);
    let missing = Vec::from_iter(FOLDERS.into_iter().filter(|folder| !host.has(folder)));
    journal.record(host, |Journal { kit, .. }| {
        kit.folders.extend(missing.into_iter().map(String::from));
        kit.kubelet_folder = layout.root_folder().or(kit.kubelet_folder.take());
    })?;
    let program = program(host)?;
    if !host.has(program) {
        check(host, Vec::new())?;
    }
    host.keep_program(program)?;
    let folder = journal.kubelet_folder();
    let real = host.find_files("/", &glob::Pattern::escape(folder)).unwrap_or_default().pop();
    let boot_path = format!("{UNITS}/{BOOT_UNIT}");
    for (path, entry) in [
        (format!("{UNITS}/{FALL_BACK_UNIT}"), Entry::text(&fall_back_unit(program))),
        (
            boot_path.clone(),
            Entry::text(&boot_unit(program, &layout.unit, real.as_deref().unwrap_or(folder))),
        ),
        (boot_link(), Entry::link(&boot_path)),
    ] {
        if host.read_entry(&path)?.is_none_or(|found| found.content != entry.content) {
            host.write_entry(&path, Some(&entry))?;
        }
    }
    // What has just been given up for an undoing must not take its room again.
    if !host.has(RESERVE) && check_room(host, vec![(RESERVE.into(), 2 * RESERVE_BYTES)]).is_ok() {
        host.reserve(RESERVE, RESERVE_BYTES)?;
    }
    remove_each(host, EARLIER_RULES.map(String::from))
}

pub fn free_reserve(host: &dyn Host) {
    _ = remove_each(host, [RESERVE.to_owned()]);
}

fn remove_each(host: &dyn Host, paths: impl IntoIterator<Item = String>) -> Result {
    let is_there = |path: &String| {
        host.has(path)
            || host
                .read_entry(path)
                .is_ok_and(|found| found.is_some_and(|one| one.content != Content::Folder))
    };
    paths.into_iter().filter(is_there).try_for_each(|path| host.write_entry(&path, None))
}

/// Leaves nothing of nodesmith's on a host that has nothing more of it to run. The journal goes last.
pub fn remove(host: &dyn Host, journal: &Journal) -> Result {
    let units = [BOOT_UNIT, FALL_BACK_UNIT].map(|unit| format!("{UNITS}/{unit}"));
    let files = PROGRAMS.into_iter().chain([RESERVE]).chain(EARLIER_RULES).map(String::from);
    remove_each(host, [boot_link()].into_iter().chain(units).chain(files))?;
    journal.kit.folders.iter().rev().for_each(|folder| host.remove_if_empty(folder));
    super::sections::boot::files::forget_the_rest(host, journal)?;
    Journal::remove(host)?;
    host.list(FOLDER).iter().for_each(|name| host.remove_if_empty(&format!("{FOLDER}/{name}")));
    host.remove_if_empty(FOLDER);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_kubelets_folder_stays_one_path_in_the_unit() {
        let unit = boot_unit("/p", "k3s", "/data/a \"b\"%n\nExecStart=/x");
        assert!(
            unit.contains(
                "RequiresMountsFor=/var/lib/nodesmith \"/data/a \\\"b\\\"%%n?ExecStart=/x\"\n"
            ),
            "{unit}"
        );
    }
}
