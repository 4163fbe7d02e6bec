//! A kubeadm host with GRUB, in memory.

use std::cell::{Ref, RefCell, RefMut};
use std::collections::BTreeMap;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use super::grub::{self, DROP_IN, ENVIRONMENT};
use crate::applier::alone;
use crate::applier::error::{Error, Result};
use crate::applier::host::{Content, Disk, Endpoint, Entry, Host, Process};
use crate::applier::loaders::TRIAL_ARGUMENTS;
use crate::syntax::duration;

pub const SWAPPINESS: &str = "/proc/sys/vm/swappiness";
pub const KUBELET: &str = "/var/lib/kubelet/config.yaml";
pub const JOURNAL: &str = "/var/lib/nodesmith/journal.json";
/// The one file that MachineConfigs write.
pub const OWN_FILE: &str = "/etc/own.conf";
const CMDLINE: &str = "/proc/cmdline";
const TIMER: &str = "/etc/systemd/system/nodesmith-trial.timer";
const TIMER_LINK: &str = "/etc/systemd/system/timers.target.wants/nodesmith-trial.timer";
const BOOT_LINK: &str = "/etc/systemd/system/multi-user.target.wants/nodesmith-boot.service";
const PROGRAM: &str = "/var/lib/nodesmith/bin/nodesmith";
const RUNTIME_UNITS: &str = "/run/systemd/system/";
/// A link is this, and then its target.
const LINK: &str = "\0-> ";
const FOLDER: &str = "\0folder";
const STATIC_PODS: [&str; 3] = ["kube-controller-manager", "kube-scheduler", "kube-apiserver"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// `update-grub` fails, and has changed nothing.
    LoaderFails,
    /// `update-grub` does its work, and then hangs.
    LoaderHangs,
    /// The host boots as it last did, whatever its menu says.
    LoaderIgnored,
    /// The kernel of a trial boot panics, and so the host boots again.
    TrialPanics,
    RebootRefused,
    StaysDown,
    /// No component starts with a file that it has not run before.
    ComponentsFail,
}

pub struct MemoryHost(RefCell<Contents>);

#[derive(Clone, Default)]
pub struct Contents {
    pub files: BTreeMap<String, String>,
    pub fault: Option<Fault>,
    /// The applier dies once it has made so many more changes.
    pub changes_left: Option<u32>,
    /// One change fails, after so many more have worked.
    pub fails_after: Option<u32>,
    pub boots: u32,
    /// While systemd runs `nodesmith host boot`.
    pub is_booting: bool,
    /// What [`OWN_FILE`] held when the host booted.
    pub booted_file: Option<String>,
    pub is_stopping: bool,
    /// The timers that run, each with the seconds after the boot at which it has the host fall back.
    pub timers: BTreeMap<String, i64>,
    /// Whether it has booted a one-time entry.
    pub has_booted_once: bool,
    components: Vec<Component>,
    last_process: u32,
}

#[derive(Clone)]
struct Component {
    name: &'static str,
    path: String,
    /// The file that it last started with.
    text: String,
    /// `None` while it is down.
    process: Option<u32>,
}

impl Fault {
    pub const ALL: [Self; 7] = [
        Self::LoaderFails,
        Self::LoaderHangs,
        Self::LoaderIgnored,
        Self::TrialPanics,
        Self::RebootRefused,
        Self::StaysDown,
        Self::ComponentsFail,
    ];
}

impl MemoryHost {
    /// With a `grace` period, it is a control-plane node.
    pub fn new(lease: i64, grace: Option<i64>) -> Self {
        let mut host = Contents::default();
        let mut add = |name, path: String, text: String| {
            host.files.insert(path.clone(), text.clone());
            host.components.push(Component { name, path, text, process: None });
        };
        add("kubelet", KUBELET.into(), format!("nodeLeaseDurationSeconds: {lease}\n"));
        for (name, grace) in STATIC_PODS.into_iter().filter_map(|name| Some((name, grace?))) {
            let flag = match name == STATIC_PODS[0] {
                true => format!("--node-monitor-grace-period={grace}s"),
                false => "--v=1".into(),
            };
            let text = format!("spec:\n  containers:\n  - command:\n    - {name}\n    - {flag}\n");
            add(name, format!("/etc/kubernetes/manifests/{name}.yaml"), text);
        }
        for path in ["/run/systemd/system", "/sys/fs/cgroup/cgroup.controllers"] {
            host.files.insert(path.into(), String::new());
        }
        grub::update(&mut host.files);
        let host = Self(RefCell::new(host));
        host.boot(Timestamp::UNIX_EPOCH);
        host
    }

    pub fn look(&self) -> Ref<'_, Contents> {
        self.0.borrow()
    }

    pub fn touch(&self) -> RefMut<'_, Contents> {
        self.0.borrow_mut()
    }

    /// For a change by the applier, which makes none once it has died.
    fn change(&self) -> Result<RefMut<'_, Contents>> {
        let mut host = self.touch();
        match &mut host.changes_left {
            Some(0) => return Err(Error::Missing("the applier".into())),
            Some(left) => *left -= 1,
            None => {}
        }
        if host.fails_after.take_if(|left| *left == 0).is_some() {
            return Err(Error::io("a change")(std::io::ErrorKind::StorageFull.into()));
        }
        host.fails_after = host.fails_after.map(|left| left - 1);
        Ok(host)
    }

    /// Starts the kernel, nodesmith's unit if it is enabled, and then the components.
    pub fn boot(&self, now: Timestamp) {
        self.touch().start_kernel();
        if self.has(BOOT_LINK) && self.has(PROGRAM) {
            self.without_applier(|| alone::boot(self, now));
        }
        let mut host = self.touch();
        host.is_booting = false;
        while host.start_a_component().is_some() {}
    }

    /// The earliest timer runs out. systemd runs a fall-back that has failed again a minute later.
    pub fn fall_back(&self, now: Timestamp) {
        let first = self.look().timers.clone().into_iter().min_by_key(|(_, seconds)| *seconds);
        let Some((name, seconds)) = first else { return };
        self.touch().timers.remove(&name);
        if self.has(PROGRAM) && self.without_applier(|| alone::fall_back(self, now)).is_err() {
            self.touch().timers.insert(name, seconds + 60);
        }
    }

    /// The applier's death is nothing to the host's own units.
    fn without_applier<T>(&self, work: impl FnOnce() -> T) -> T {
        let changes_left = self.touch().changes_left.take();
        let result = work();
        self.touch().changes_left = changes_left;
        result
    }
}

impl Contents {
    fn start_kernel(&mut self) {
        self.boots += 1;
        self.is_booting = true;
        self.files.retain(|path, _| !path.starts_with(RUNTIME_UNITS));
        self.booted_file = self.files.get(OWN_FILE).cloned();
        self.is_stopping = false;
        let mut line = grub::take_next_line(&mut self.files);
        match self.fault {
            Some(Fault::TrialPanics) => line = grub::take_next_line(&mut self.files),
            Some(Fault::LoaderIgnored) if !self.is_in_trial_boot() => {
                line = format!("ro {}", self.arguments())
            }
            _ => {}
        }
        self.has_booted_once = line.contains(TRIAL_ARGUMENTS);
        self.timers.clear();
        if self.has_booted_once || self.files.contains_key(TIMER_LINK) {
            self.start_timer(TIMER);
        }
        self.files.insert(CMDLINE.into(), line);
        self.files.insert("/proc/sys/kernel/random/boot_id".into(), self.boots.to_string());
        self.files.insert(SWAPPINESS.into(), "60".into());
        self.components.iter_mut().for_each(|component| component.process = None);
    }

    fn start_timer(&mut self, path: &str) {
        let seconds = self
            .files
            .get(path)
            .and_then(|unit| unit.lines().find_map(|one| one.strip_prefix("OnBootSec=")));
        let name = path.rsplit('/').next().unwrap();
        self.timers.extend(seconds.map(|seconds| (name.into(), seconds.parse().unwrap())));
    }

    /// Whether it would reboot to fall back.
    pub fn is_in_trial_boot(&self) -> bool {
        let journal = self.files.get(JOURNAL).filter(|_| !self.timers.is_empty());
        let journal =
            journal.map(|text| serde_json::from_str::<Value>(text).unwrap()).unwrap_or_default();
        let (before, boot) = (&journal["trial"]["boot"], &journal["boot"]);
        before["boots"].as_u64() > Some(0)
            && (before["arguments"] != boot["running"]["ours"]
                || before["files"] != boot["files"]["running"].as_str().unwrap_or_default())
    }

    /// Whether its own fall-back is under way.
    pub fn is_going_back(&self) -> bool {
        self.files.get(JOURNAL).is_some_and(|text| text.contains("\"goingBack\": {"))
    }

    /// Only a host at rest drifts, and only in what nodesmith has set.
    pub fn drift(&mut self) {
        if self.files[SWAPPINESS] != "60" {
            self.files.insert(SWAPPINESS.into(), "33".into());
        }
        if !self.is_stopping && self.arguments() == self.next_arguments() {
            self.files.remove(DROP_IN);
            grub::update(&mut self.files);
        }
    }

    /// Those beyond the host's own, in the running kernel.
    pub fn arguments(&self) -> &str {
        ours_in(&self.files[CMDLINE])
    }

    pub fn pins_cpus(&self) -> bool {
        self.files[KUBELET].contains("static")
    }

    pub fn next_arguments(&self) -> &str {
        ours_in(grub::next_line(&self.files))
    }

    pub fn default_arguments(&self) -> &str {
        ours_in(grub::default_line(&self.files))
    }

    /// Puts `/boot` on a disk that GRUB can write to.
    pub fn allow_trials(&mut self) {
        self.files.insert("/proc/1/mounts".into(), "/dev/sda1 / ext4".into());
        self.files.insert(ENVIRONMENT.into(), String::new());
    }

    /// Whether a component is down, or has yet to take up its file.
    pub fn is_restarting(&self) -> bool {
        self.components.iter().any(|one| one.process.is_none() || one.text != self.files[&one.path])
    }

    pub fn can_start_a_component(&self) -> bool {
        self.next_to_start().is_some()
    }

    /// A static pod follows its file, and the kubelet waits for `systemctl`.
    fn next_to_start(&self) -> Option<usize> {
        self.components.iter().position(|one| {
            let is_new = one.text != self.files[&one.path];
            (one.process.is_none() || is_new && one.name != "kubelet")
                && !(is_new && self.fault == Some(Fault::ComponentsFail) && one.process.is_none())
        })
    }

    pub fn start_a_component(&mut self) -> Option<&'static str> {
        let at = self.next_to_start()?;
        let component = &mut self.components[at];
        self.last_process += 1;
        match component.process {
            Some(_) => component.process = None,
            None => {
                component.process = Some(self.last_process);
                component.text.clone_from(&self.files[&component.path]);
            }
        }
        Some(component.name)
    }

    /// The Lease's duration or the grace period, as it was last started and as the file has it.
    pub fn timing(&self) -> [i64; 2] {
        let (at, key) = match self.components.len() {
            1 => (0, "nodeLeaseDurationSeconds: "),
            _ => (1, "--node-monitor-grace-period="),
        };
        let component = &self.components[at];
        [&component.text, &self.files[&component.path]].map(|text| {
            let value = text.split_once(key).unwrap().1.split(['\n', '"', '\'']).next().unwrap();
            value.parse().unwrap_or_else(|_| duration::parse(value).unwrap().as_secs() as i64)
        })
    }

    fn update_grub(&mut self) -> Result {
        if self.fault == Some(Fault::LoaderFails) {
            return Err(failed("update-grub"));
        }
        grub::update(&mut self.files);
        match self.fault {
            Some(Fault::LoaderHangs) => {
                Err(Error::Deadline { program: "update-grub".into(), limit: Duration::ZERO })
            }
            _ => Ok(()),
        }
    }
}

fn ours_in(line: &str) -> &str {
    line[2..].trim_end_matches(TRIAL_ARGUMENTS).trim()
}

fn failed(program: &str) -> Error {
    Error::Command {
        program: program.into(),
        status: "exit status: 1".into(),
        output: String::new(),
    }
}

impl Host for MemoryHost {
    fn has(&self, path: &str) -> bool {
        self.look().files.contains_key(path)
    }

    fn read_optional(&self, path: &str) -> Result<Option<String>> {
        Ok(self.look().files.get(path).cloned())
    }

    fn write(&self, path: &str, content: Option<&str>) -> Result {
        let files = &mut self.change()?.files;
        match content {
            Some(content) => files.insert(path.into(), content.into()),
            None => files.remove(path),
        };
        Ok(())
    }

    fn list(&self, folder: &str) -> Vec<String> {
        let name = |path: &String| {
            Some(path.strip_prefix(folder)?.strip_prefix('/')?.split('/').next()?.to_owned())
        };
        Vec::from_iter(std::collections::BTreeSet::from_iter(
            self.look().files.keys().filter_map(name),
        ))
    }

    fn read_entry(&self, path: &str) -> Result<Option<Entry>> {
        Ok(self.look().files.get(path).map(|text| match text.strip_prefix(LINK) {
            Some(target) => Entry::link(target),
            None if text == FOLDER => Entry::of(Content::Folder, None),
            None => Entry::text(text),
        }))
    }

    fn write_entry(&self, path: &str, entry: Option<&Entry>) -> Result {
        let text = entry.map(|entry| match &entry.content {
            Content::File(bytes) => String::from_utf8_lossy(bytes).into(),
            Content::Folder => FOLDER.into(),
            Content::Link(target) => format!("{LINK}{target}"),
        });
        self.write(path, text.as_deref())
    }

    fn remove_if_empty(&self, folder: &str) {
        if self.list(folder).is_empty()
            && self.look().files.get(folder).is_some_and(|text| text == FOLDER)
        {
            _ = self.write(folder, None);
        }
    }

    fn read_start(&self, path: &str, _: u64) -> Result<Vec<u8>> {
        self.read(path).map(String::into_bytes)
    }

    fn disk(&self, _: &str) -> Result<Disk> {
        Ok(Disk { device: 0, free_bytes: u64::MAX, runs_programs: true })
    }

    fn keep_program(&self, path: &str) -> Result {
        if self.has(path) { Ok(()) } else { self.write(path, Some("")) }
    }

    fn program_bytes(&self) -> u64 {
        0
    }

    fn reserve(&self, path: &str, _: u64) -> Result {
        self.write(path, Some(""))
    }

    fn is_booting(&self) -> bool {
        self.look().is_booting
    }

    fn find_files(&self, folder: &str, pattern: &str) -> Result<Vec<String>> {
        Ok(Vec::from_iter(Some([folder, pattern].concat()).filter(|path| self.has(path))))
    }

    /// As Linux, it rounds the size of a table, and has no room for a second interrupt on its first CPU.
    fn set(&self, path: &str, value: &str) -> Result {
        match (path.rsplit('/').next(), value.parse::<u64>()) {
            (Some("hashsize"), Ok(size)) => {
                self.write(path, Some(&size.next_multiple_of(512).to_string()))
            }
            (Some("smp_affinity"), Ok(1)) => {
                Err(Error::io(path)(std::io::Error::from_raw_os_error(libc::ENOSPC)))
            }
            _ => self.write(path, Some(value)),
        }
    }

    fn has_program(&self, name: &str) -> bool {
        ["update-grub", "grub-editenv", "systemctl"].contains(&name)
    }

    fn run(&self, name: &str, arguments: &[&str]) -> Result<String> {
        if let ["show", ..] = arguments {
            return Ok(if self.look().is_stopping { "stopping" } else { "running" }.into());
        }
        let link = |unit: &str| format!("/etc/systemd/system/multi-user.target.wants/{unit}");
        if let ["is-enabled", unit] = arguments {
            return if self.has(&link(unit)) { Ok("enabled".into()) } else { Err(failed(name)) };
        }
        let mut host = self.change()?;
        match (name, arguments) {
            ("update-grub", []) => host.update_grub()?,
            ("grub-editenv", [path, verb, variable]) => {
                let text = if *verb == "set" { *variable } else { "" };
                host.files.insert((*path).into(), text.into());
            }
            ("systemctl", ["stop", unit]) if unit.ends_with(".timer") => {
                _ = host.timers.remove(*unit)
            }
            ("systemctl", ["reload-or-restart", unit]) => {
                host.start_timer(&format!("{RUNTIME_UNITS}{unit}"))
            }
            ("systemctl", ["enable" | "reenable", unit, ..]) => {
                _ = host.files.insert(link(unit), LINK.into())
            }
            ("systemctl", ["disable", unit, ..]) => _ = host.files.remove(&link(unit)),
            ("systemctl", ["reboot", ..]) if host.fault != Some(Fault::RebootRefused) => {
                host.is_stopping = true
            }
            ("systemctl", ["restart" | "stop", "kubelet"]) => host.components[0].process = None,
            ("systemctl", ["start", "kubelet"]) => {}
            _ => return Err(failed(name)),
        }
        Ok(String::new())
    }

    fn processes(&self, name: &str) -> Vec<Process> {
        let process = |component: &Component| {
            let words = component.text.lines().filter_map(|line| line.strip_prefix("    - "));
            let arguments = words.map(|word| word.trim_matches(['"', '\'']).into()).collect();
            Some(Process { id: component.process?, arguments })
        };
        self.look().components.iter().filter(|one| one.name == name).filter_map(process).collect()
    }

    fn get(&self, endpoint: Endpoint) -> Result<String> {
        let host = self.look();
        let at = [10257, 10259, 6443].iter().position(|port| *port == endpoint.address.port());
        let component = &host.components[at.map_or(0, |at| at + 1)];
        match (component.process, endpoint.path) {
            (None, _) => Err(Error::Request { code: None, message: "connection refused".into() }),
            (_, "/configz") => {
                let config: Value = serde_saphyr::from_str(&component.text).unwrap();
                Ok(json!({"kubeletconfig": config}).to_string())
            }
            _ => Ok("ok".into()),
        }
    }
}
