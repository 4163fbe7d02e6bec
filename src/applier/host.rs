//! The host's files, programs and processes. Every path is taken below the host's root.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, fchown};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use tracing::info;

use super::Result;
use crate::syntax::message::shorten;

const PROGRAM_FOLDERS: [&str; 6] =
    ["/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin"];

#[derive(Clone)]
pub struct Host {
    root: PathBuf,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Process {
    pub id: u32,
    pub arguments: Vec<String>,
}

impl Host {
    pub fn at(root: PathBuf) -> Self {
        Self { root }
    }

    /// Makes `root` the root of this thread and of the programs that it starts, so that the host's
    /// absolute links and shared libraries resolve. Other threads still see the pod's token.
    pub fn enter(root: &Path) -> io::Result<Self> {
        #[expect(unsafe_code, reason = "the standard library has no unshare")]
        // SAFETY: CLONE_FS separates only this thread's root, working folder and umask.
        if unsafe { libc::unshare(libc::CLONE_FS) } != 0 {
            return Err(io::Error::last_os_error());
        }
        std::os::unix::fs::chroot(root)?;
        std::env::set_current_dir("/")?;
        Ok(Self::at("/".into()))
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.root.join(path.trim_start_matches('/'))
    }

    pub fn has(&self, path: &str) -> bool {
        self.path(path).exists()
    }

    pub fn read_optional(&self, path: &str) -> Result<Option<String>> {
        match fs::read_to_string(self.path(path)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            text => text.map(Some).map_err(|error| format!("reading {path}: {error}")),
        }
    }

    pub fn read(&self, path: &str) -> Result<String> {
        self.read_optional(path)?.ok_or_else(|| format!("{path} is missing"))
    }

    pub fn boot_id(&self) -> Result<String> {
        Ok(self.read("/proc/sys/kernel/random/boot_id")?.trim().to_owned())
    }

    pub fn runs_systemd(&self) -> bool {
        self.has("/run/systemd/system")
    }

    /// Replaces a file in one step that survives a power cut, keeping its owner and mode.
    /// `None` removes it.
    pub fn write(&self, path: &str, content: Option<&str>) -> Result {
        let target = self.path(path);
        let written = match content {
            Some(content) => replace(&fs::canonicalize(&target).unwrap_or(target), content),
            None if target.exists() => fs::remove_file(&target).and_then(|()| sync_folder(&target)),
            None => Ok(()),
        };
        written.map_err(|error| format!("writing {path}: {error}"))
    }

    pub fn find_program(&self, name: &str) -> Option<PathBuf> {
        let paths = PROGRAM_FOLDERS.iter().map(|folder| self.path(folder).join(name));
        paths.into_iter().find(|path| path.is_file())
    }

    /// Runs one of the host's programs, without a shell, and gives its output.
    pub fn run(&self, name: &str, arguments: &[&str]) -> Result<String> {
        let program = self.find_program(name).ok_or_else(|| format!("the host has no {name}"))?;
        let mut command = Command::new(program);
        command.args(arguments).env_clear().env("PATH", PROGRAM_FOLDERS.join(":"));
        info!(program = name, ?arguments, "running");
        let output = command.current_dir(&self.root).stdin(Stdio::null()).output();
        let output = output.map_err(|error| format!("running {name}: {error}"))?;
        if output.status.success() {
            return Ok(String::from_utf8_lossy(&output.stdout).into());
        }
        let complaint = String::from_utf8_lossy(&output.stderr);
        let last_lines = Vec::from_iter(complaint.lines().rev().take(3)).into_iter().rev();
        let complaint = shorten(&Vec::from_iter(last_lines).join(" "), 400);
        Err(format!("{name} failed ({}): {complaint}", output.status))
    }

    /// The processes that were started as `name`, in whatever folder or container.
    pub fn processes(&self, name: &str) -> Vec<Process> {
        let process = |entry: fs::DirEntry| {
            let id = entry.file_name().to_str()?.parse().ok()?;
            let line = fs::read_to_string(entry.path().join("cmdline")).ok()?;
            let arguments: Vec<_> = line.split_terminator('\0').map(String::from).collect();
            (Path::new(arguments.first()?).file_name()? == name)
                .then_some(Process { id, arguments })
        };
        fs::read_dir(self.path("/proc"))
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(process)
            .collect()
    }
}

fn replace(target: &Path, content: &str) -> io::Result<()> {
    // The kubelet would load any other name from its manifests folder, and GRUB any `.cfg`.
    let temporary = target.with_file_name(".nodesmith.tmp");
    target.parent().map(fs::create_dir_all).transpose()?;
    let mut file =
        File::options().write(true).create(true).truncate(true).mode(0o600).open(&temporary)?;
    file.write_all(content.as_bytes())?;
    if let Ok(old) = target.metadata() {
        fchown(&file, Some(old.uid()), Some(old.gid()))?;
        file.set_permissions(old.permissions())?;
    }
    file.sync_all()?;
    fs::rename(temporary, target)?;
    sync_folder(target)
}

fn sync_folder(file: &Path) -> io::Result<()> {
    file.parent().map_or(Ok(()), |folder| File::open(folder)?.sync_all())
}
