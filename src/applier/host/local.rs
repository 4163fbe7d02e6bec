//! The machine that the applier runs on. Every path is taken below the host's root.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use tracing::{debug, info};

use super::program::{self, ProgramCopy};
use super::{Content, Disk, Endpoint, Entry, Host, Kernel, Process, command, entries, kernel};
use crate::applier::error::{Error, Result};

const PROGRAM_FOLDERS: [&str; 6] =
    ["/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin"];

pub struct LocalHost {
    pub root: PathBuf,
    pub command_timeout: Duration,
    /// Sends a request from another thread, which still sees the pod's token.
    pub get: Box<dyn Fn(Endpoint) -> Result<String>>,
    pub is_booting: bool,
    /// `None` for a folder that only stands in for a host.
    pub kernel: Option<Box<dyn Kernel>>,
    program: ProgramCopy,
}

/// Makes `root` the root of this thread and of the programs that it starts, so that the host's
/// absolute links and shared libraries resolve. Other threads still see the pod's token.
pub fn enter(root: &Path) -> io::Result<PathBuf> {
    #[expect(unsafe_code, reason = "the standard library has no unshare")]
    // SAFETY: CLONE_FS separates only this thread's root, working folder and umask.
    if unsafe { libc::unshare(libc::CLONE_FS) } != 0 {
        return Err(io::Error::last_os_error());
    }
    std::os::unix::fs::chroot(root)?;
    std::env::set_current_dir("/")?;
    Ok("/".into())
}

impl LocalHost {
    /// A host whose components are not asked anything.
    pub fn new(root: PathBuf, command_timeout: Duration) -> Self {
        let get =
            Box::new(|_| Err(Error::NotShown("only the applier can ask it; its files have it")));
        let kernel = (root == Path::new("/")).then(|| Box::new(kernel::Running) as _);
        Self {
            root,
            command_timeout,
            get,
            kernel,
            is_booting: false,
            program: ProgramCopy::default(),
        }
    }
    fn path(&self, path: &str) -> PathBuf {
        self.root.join(path.trim_start_matches('/'))
    }

    fn find_program(&self, name: &str) -> Option<PathBuf> {
        let paths = PROGRAM_FOLDERS.iter().map(|folder| self.path(folder).join(name));
        paths.into_iter().find(|path| path.is_file())
    }
}

impl Host for LocalHost {
    fn has(&self, path: &str) -> bool {
        self.path(path).exists()
    }

    fn read_optional(&self, path: &str) -> Result<Option<String>> {
        match fs::read_to_string(self.path(path)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            text => text.map(Some).map_err(Error::io(format!("reading {path}"))),
        }
    }

    fn read_start(&self, path: &str, length: u64) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let read =
            File::open(self.path(path)).and_then(|file| file.take(length).read_to_end(&mut bytes));
        read.map(|_| bytes).map_err(Error::io(format!("reading {path}")))
    }

    fn write(&self, path: &str, content: Option<&str>) -> Result {
        let target = self.path(path);
        let written = match content {
            Some(content) => replace(&fs::canonicalize(&target).unwrap_or(target), content),
            None if target.exists() => fs::remove_file(&target).and_then(|()| sync_folder(&target)),
            None => Ok(()),
        };
        written.map_err(Error::io(format!("writing {path}")))
    }

    fn list(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).into_iter().flatten().flatten();
        let mut names =
            Vec::from_iter(entries.filter_map(|entry| entry.file_name().into_string().ok()));
        names.sort();
        names
    }

    fn read_entry(&self, path: &str) -> Result<Option<Entry>> {
        entries::read(&self.root, path).map_err(Error::io(format!("reading {path}")))
    }

    fn write_entry(&self, path: &str, entry: Option<&Entry>) -> Result {
        entries::write(&self.root, path, entry).map_err(Error::io(format!("writing {path}")))
    }

    fn check_writable(&self, path: &str) -> Result {
        entries::check_writable(&self.root, path).map_err(|error| {
            Error::Unsupported(format!("{path} cannot be written on this host: {error}"))
        })
    }

    fn remove_if_empty(&self, folder: &str) {
        _ = entries::remove_folder(&self.root, folder);
    }

    fn disk(&self, path: &str) -> Result<Disk> {
        entries::disk(&self.root, path).map_err(Error::io(format!("looking at the disk of {path}")))
    }

    fn keep_program(&self, path: &str) -> Result {
        self.program.keep(&self.root, path).map_err(Error::io(format!("writing {path}")))
    }

    fn program_bytes(&self) -> u64 {
        program::size()
    }

    fn reserve(&self, path: &str, bytes: u64) -> Result {
        // A file system that compresses would make nothing of zeroes.
        let mut noise = vec![0; bytes as usize];
        fastrand::fill(&mut noise);
        self.write_entry(path, Some(&Entry::of(Content::File(noise), Some(0o600))))
    }

    fn lock(&self, folder: &str) -> Option<File> {
        let (folder, started) = (File::open(self.path(folder)).ok()?, Instant::now());
        while matches!(folder.try_lock(), Err(fs::TryLockError::WouldBlock))
            && started.elapsed() < self.command_timeout
        {
            std::thread::sleep(Duration::from_millis(20));
        }
        Some(folder)
    }

    fn is_booting(&self) -> bool {
        self.is_booting
    }

    fn kernel(&self) -> Option<&dyn Kernel> {
        self.kernel.as_deref()
    }

    fn find_files(&self, folder: &str, pattern: &str) -> Result<Vec<String>> {
        let top = fs::canonicalize(self.path(folder)).map_err(Error::io(folder))?;
        let found = glob::glob(&(glob::Pattern::escape(&top.to_string_lossy()) + pattern));
        let mut paths = Vec::new();
        for path in found.map_err(|error| Error::Unsupported(error.to_string()))?.flatten() {
            let real = match fs::canonicalize(path) {
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                real => real.map_err(Error::io("following its links"))?,
            };
            let inside = real.strip_prefix(&top).map_err(|_| super::outside(folder))?;
            paths.push(Path::new(folder).join(inside).to_string_lossy().into_owned());
        }
        Ok(paths)
    }

    fn set(&self, path: &str, value: &str) -> Result {
        let opened = File::options().write(true).truncate(true).open(self.path(path));
        opened
            .and_then(|mut file| file.write_all(format!("{value}\n").as_bytes()))
            .map_err(Error::io(format!("writing {value:?}")))
    }

    fn has_program(&self, name: &str) -> bool {
        self.find_program(name).is_some()
    }

    fn run(&self, name: &str, arguments: &[&str]) -> Result<String> {
        let program = self.find_program(name).ok_or_else(|| Error::Missing(name.into()))?;
        let mut command = Command::new(program);
        command.args(arguments).env_clear().env("PATH", PROGRAM_FOLDERS.join(":"));
        match arguments {
            // These only ask, and do so in every pass.
            ["show" | "is-active" | "is-enabled", ..] | ["kargs"] => {
                debug!(program = name, ?arguments, "running")
            }
            _ => info!(program = name, ?arguments, "running"),
        }
        command::run(name, command.current_dir(&self.root), self.command_timeout)
    }

    fn get(&self, endpoint: Endpoint) -> Result<String> {
        (self.get)(endpoint)
    }

    fn processes(&self, name: &str) -> Vec<Process> {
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
    let (folder, name) = target.parent().zip(target.file_name()).ok_or(ErrorKind::InvalidInput)?;
    fs::create_dir_all(folder)?;
    let mut entry = Entry::of(Content::File(content.into()), Some(0o600));
    if let Ok(old) = target.metadata() {
        (entry.mode, entry.user, entry.group) =
            (Some(old.mode() & 0o7777), Some(old.uid()), Some(old.gid()));
    }
    entries::write(folder, &name.to_string_lossy(), Some(&entry))
}

fn sync_folder(file: &Path) -> io::Result<()> {
    file.parent().map_or(Ok(()), |folder| File::open(folder)?.sync_all())
}
