//! A folder that stands in for a host, with the real applier on it. Its programs only take notes.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use serde_json::{Value, json};

use crate::objects::ready_node;
use crate::{Cluster, Program, wait_for, wait_until, write_file};

/// `boot/line` is what the next boot gets. It follows the menu, unless the file `other-entry` exists.
pub const UPDATE_GRUB: &str = r#"
GRUB_CMDLINE_LINUX_DEFAULT=quiet
for file in etc/default/grub.d/*.cfg; do [ ! -e "$file" ] || . "./$file"; done
printf 'linux /vmlinuz %s\n' "$GRUB_CMDLINE_LINUX_DEFAULT" >boot/grub/grub.cfg
[ -e other-entry ] || printf %s "$GRUB_CMDLINE_LINUX_DEFAULT" | tr -d "'" >boot/line"#;

/// The entry that a host with Boot Loader Specification entries boots.
pub const DEFAULT_ENTRY: &str = "boot/loader/entries/id-6.conf";

/// A bare key removes every value, and a new value replaces the old. Like the real one, it exits
/// with 0 when it cannot write, for which the file `read-only` stands.
const GRUBBY: &str = r#"
line=$(cat boot/line)
without() { line=$(for word in $line; do [ "${word%%=*}" = "${1%%=*}" ] || printf '%s ' "$word"; done); }
for flag; do
  case $flag in
    --info=DEFAULT) printf 'index=0\nargs="%s"\n' "$line"; exit ;;
    --remove-args=*) for key in ${flag#*=}; do without "$key"; done ;;
    --args=*) for word in ${flag#*=}; do without "$word"; done; line="$line${flag#*=}" ;;
  esac
done
[ -e read-only ] || printf %s "${line% }" >boot/line"#;

pub struct FixtureHost<'a> {
    cluster: &'a Cluster,
    pub name: &'static str,
    pub root: TempDir,
    applier: Option<Program>,
    collector: String,
    binary: PathBuf,
    release: crate::Release,
    flags: &'static [&'static str],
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

    pub fn install(&self, program: &str, script: &str) {
        let path = format!("usr/sbin/{program}");
        self.write(
            &path,
            &format!("#!/bin/sh\n(set -e; :\n{script}\n) || exit\necho {program} \"$@\" >>calls\n"),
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
        launch.of(self.release).args(self.flags).traced(&self.collector)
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
        self.calls("systemctl reboot") >= self.boot_id()
    }

    /// Waits until the applier asks for a reboot, and goes down.
    #[track_caller]
    pub fn shut_down(&mut self) {
        wait_for(|| self.calls("systemctl reboot"), self.boot_id());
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
        let entry = self.read(DEFAULT_ENTRY);
        let options = entry.lines().find_map(|line| line.strip_prefix("options "));
        let line =
            options.map_or_else(|| self.read("boot/line"), |options| options.replace('\\', ""));
        self.write("proc/cmdline", &line);
        self.write("proc/sys/kernel/random/boot_id", &(self.boot_id() + 1).to_string());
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
