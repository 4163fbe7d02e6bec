//! A folder that stands in for a host, with the real applier on it. Its programs only take notes.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use serde_json::{Value, json};

use crate::host_programs::{GRUBBY, SYSTEMCTL, UPDATE_GRUB};
use crate::objects::ready_node;
use crate::{Cluster, Program, wait_for, wait_until, write_file};

/// The entry that a host with Boot Loader Specification entries boots.
pub const DEFAULT_ENTRY: &str = "boot/loader/entries/id-6.conf";

const UNITS: &str = "etc/systemd/system";
const BOOT_UNIT: &str = "nodesmith-boot.service";

pub struct FixtureHost<'a> {
    cluster: &'a Cluster,
    pub name: &'static str,
    pub root: TempDir,
    applier: Option<Program>,
    collector: String,
    binary: PathBuf,
    release: crate::Release,
    flags: &'static [&'static str],
    server: Option<String>,
    /// The boots that the applier had not asked for.
    other_boots: usize,
}

impl<'a> FixtureHost<'a> {
    /// A Ready Node on a host with systemd, cgroup v2, and no boot loader.
    pub fn new(cluster: &'a Cluster, name: &'static str, labels: &str) -> Self {
        let host = Self {
            cluster,
            name,
            root: TempDir::new_in(&cluster.settings.parent_folder).unwrap(),
            applier: None,
            collector: String::new(),
            binary: crate::binary(),
            release: cluster.release(),
            flags: &[],
            server: None,
            other_boots: 0,
        };
        for (path, content) in [
            ("proc/cmdline", "quiet\n"),
            ("proc/sys/kernel/random/boot_id", "1\n"),
            ("boot/line", "quiet"),
            ("run/systemd/system/mark", ""),
            ("sys/fs/cgroup/cgroup.controllers", ""),
            ("calls", ""),
        ] {
            host.write(path, content);
        }
        host.install("systemctl", "");
        cluster.apply(&ready_node(name, labels));
        cluster.patch_status("Node", name, json!({"nodeInfo": {"bootID": "1"}}));
        host
    }

    pub fn with_grub(self) -> Self {
        self.write("boot/grub/grub.cfg", "");
        self.install("update-grub", UPDATE_GRUB);
        self
    }

    pub fn with_grubby(self, line: &str) -> Self {
        self.write("boot/line", line);
        self.write("proc/cmdline", line);
        self.install("grubby", GRUBBY);
        self
    }

    /// Its units are those of `add_unit`, and those that the applier writes.
    pub fn with_units(self) -> Self {
        self.install("systemctl", SYSTEMCTL);
        self
    }

    /// Installs a unit as a package does, and leaves it disabled.
    pub fn add_unit(&self, name: &str) {
        let text = "[Service]\nExecStart=/bin/true\n[Install]\nWantedBy=multi-user.target\n";
        self.write(&format!("usr/lib/systemd/system/{name}"), text);
    }

    /// Runs the real program on the host's files, and gives its output whatever its status.
    pub fn systemctl(&self, line: &str) -> String {
        let mut command = Command::new("systemctl");
        let output = command.arg("--root").arg(self.root.path()).args(line.split(' ')).output();
        String::from_utf8(output.unwrap().stdout).unwrap().trim().into()
    }

    pub fn install(&self, program: &str, script: &str) {
        let path = format!("usr/sbin/{program}");
        // A trial's timers have a log of their own, since every change has them.
        let log = r#"$(case "$2" in nodesmith-trial*.timer) echo timers ;; *) echo calls ;; esac)"#;
        self.write(
            &path,
            &format!("#!/bin/sh\n(set -e; :\n{script}\n) || exit\necho {program} \"$@\" >>{log}\n"),
        );
        std::fs::set_permissions(self.root.path().join(path), PermissionsExt::from_mode(0o755))
            .unwrap();
    }

    pub fn write(&self, path: &str, content: &str) {
        write_file(self.root.path(), path, content);
    }

    pub fn read(&self, path: &str) -> String {
        std::fs::read_to_string(self.root.path().join(path)).unwrap_or("(absent)".into())
    }

    pub fn remove(&self, path: &str) {
        std::fs::remove_file(self.root.path().join(path)).unwrap();
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.root.path().join(path)
    }

    /// Every path below `etc` and `var`.
    pub fn paths(&self) -> Vec<String> {
        let mut find = Command::new("find");
        let found = find.args(["etc", "var"]).current_dir(self.root.path()).output().unwrap();
        let mut all =
            Vec::from_iter(String::from_utf8_lossy(&found.stdout).lines().map(Into::into));
        all.sort();
        all
    }

    pub fn calls(&self, start: &str) -> usize {
        self.read("calls").lines().filter(|line| line.starts_with(start)).count()
    }

    pub fn traced(self, endpoint: &str) -> Self {
        Self { collector: endpoint.into(), ..self }
    }

    pub fn of(self, release: crate::Release) -> Self {
        Self { release, ..self }
    }

    pub fn with_flags(self, flags: &'static [&'static str]) -> Self {
        Self { flags, ..self }
    }

    /// Its applier reaches the API server through this address.
    pub fn through(self, url: &str) -> Self {
        Self { server: Some(url.into()), ..self }
    }

    /// Runs the applier of another version.
    pub fn with_binary(self, binary: &Path) -> Self {
        Self { binary: binary.into(), ..self }
    }

    pub fn running(mut self) -> Self {
        self.restart();
        self
    }

    fn launch(&self) -> crate::Launch<'a> {
        let launch = self.cluster.applier(&self.binary, self.name, self.root.path());
        let launch = launch.of(self.release).args(self.flags).traced(&self.collector);
        self.server.iter().fold(launch, |launch, url| launch.through(url))
    }

    pub fn log(&self) -> String {
        self.applier.as_ref().unwrap().log()
    }

    pub fn stop(&mut self) {
        self.applier = None;
    }

    pub fn restart(&mut self) {
        self.stop();
        self.applier = Some(self.launch().start());
    }

    pub fn restart_without_api_server(&mut self, flag: &str) {
        self.stop();
        self.applier = Some(
            self.launch()
                .args([flag])
                .through(&format!("http://127.0.0.1:{}", crate::free_port()))
                .spawn(),
        );
    }

    /// The first boot has the ID 1.
    pub fn boot_id(&self) -> usize {
        self.read("proc/sys/kernel/random/boot_id").trim().parse().unwrap()
    }

    pub fn has_asked_for_reboot(&self) -> bool {
        self.calls("systemctl reboot") + self.other_boots >= self.boot_id()
    }

    /// Waits until the applier asks for a reboot, and goes down.
    #[track_caller]
    pub fn shut_down(&mut self) {
        wait_for(|| self.calls("systemctl reboot"), self.boot_id() - self.other_boots);
        self.stop();
    }

    /// Comes up with the boot loader's line.
    pub fn boot(&mut self) {
        self.start_kernel();
        self.restart();
        self.report_boot();
    }

    pub fn boot_without_applier(&mut self) {
        self.start_kernel();
        self.report_boot();
    }

    fn start_kernel(&mut self) {
        self.stop();
        self.other_boots += usize::from(!self.has_asked_for_reboot());
        let entry = self.read(DEFAULT_ENTRY);
        let options = entry.lines().find_map(|line| line.strip_prefix("options "));
        let line =
            options.map_or_else(|| self.read("boot/line"), |options| options.replace('\\', ""));
        self.write("proc/cmdline", &line);
        self.write("proc/sys/kernel/random/boot_id", &(self.boot_id() + 1).to_string());
        for folder in ["run/systemd/system", "run/units"] {
            _ = std::fs::remove_dir_all(self.path(folder));
        }
        self.write("run/systemd/system/mark", "");
        if self.path(&format!("{UNITS}/multi-user.target.wants/{BOOT_UNIT}")).is_symlink() {
            self.start_unit(BOOT_UNIT).unwrap();
        }
    }

    /// Runs the host's own copy of the program, as one of the applier's units says.
    fn start_unit(&self, name: &str) -> Result<String, String> {
        let unit = self.read(&format!("{UNITS}/{name}"));
        let line = unit.lines().find_map(|line| line.strip_prefix("ExecStart=")).unwrap();
        let mut words = line.trim_start_matches(['-', '/']).split(' ');
        let mut command = Command::new(self.path(words.next().unwrap()));
        crate::run(command.args(words).arg("--host-root").arg(self.root.path()))
    }

    /// Whether a timer would end a trial, in this boot or from the next one on.
    pub fn has_timer(&self) -> bool {
        let log = self.read("timers");
        let mut started =
            log.lines().filter_map(|line| line.strip_prefix("systemctl reload-or-restart "));
        self.path(&format!("{UNITS}/timers.target.wants/nodesmith-trial.timer")).is_symlink()
            || started.any(|name| self.path(&format!("run/systemd/system/{name}")).exists())
    }

    /// As systemd does when a trial's time has run out.
    #[track_caller]
    pub fn end_trial(&self) {
        assert!(self.has_timer(), "no timer runs");
        self.start_unit("nodesmith-trial.service").unwrap();
    }

    fn report_boot(&self) {
        let id = self.boot_id().to_string();
        self.cluster.patch_status("Node", self.name, json!({"nodeInfo": {"bootID": id}}));
    }

    #[track_caller]
    pub fn reboot(&mut self) {
        self.shut_down();
        self.boot();
    }

    pub fn is_cordoned(&self) -> bool {
        self.cluster.get("Node", self.name)["spec"]["unschedulable"] == true
    }

    /// Waits for this state in the answer to the section as it stands, and gives the message.
    #[track_caller]
    pub fn wait_for_answer(&self, section: &str, state: &str) -> String {
        let fits = |found: &Value| {
            let answer = &found["status"][section];
            answer["state"] == state && answer["revision"] == found["spec"][section]["revision"]
        };
        let found = wait_until(state, || self.cluster.get("NodeState", self.name), fits);
        found["status"][section]["message"].as_str().unwrap_or_default().into()
    }
}
