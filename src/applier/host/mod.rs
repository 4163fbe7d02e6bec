//! All that the applier can see of a host or do to it. The simulation has a host in memory.

mod attributes;
mod command;
mod entries;
mod entry;
mod kernel;
pub mod local;
mod program;

pub use entry::{Attributes, Content, Entry};

use std::io;
use std::net::SocketAddr;

use super::error::{Error, Result};
use crate::syntax::cpu_list::CpuList;

#[derive(Clone, Debug, PartialEq)]
pub struct Process {
    pub id: u32,
    pub arguments: Vec<String>,
}

/// An HTTP endpoint of a component on this host.
pub struct Endpoint {
    pub scheme: &'static str,
    pub address: SocketAddr,
    pub path: &'static str,
    pub server: Server,
}

/// How a component is known. Any local program can take its port while it restarts, so only a server
/// that is known is sent the applier's token.
pub enum Server {
    Unknown,
    /// As the API server, by the cluster's certificate authority.
    SignedByCluster,
    /// By one of these certificates, in DER.
    WithCertificate(Vec<Vec<u8>>),
}

/// A file system.
pub struct Disk {
    pub device: u64,
    pub free_bytes: u64,
    /// Whether it is mounted without `noexec`.
    pub runs_programs: bool,
}

/// The system calls that no file stands for.
pub trait Kernel {
    fn set_affinity(&self, thread: i32, cpus: &CpuList) -> io::Result<()>;

    fn set_policy(&self, thread: i32, policy: i32, priority: i32) -> io::Result<()>;

    /// Sends one of ethtool's requests, and gives the answer, which has the same form.
    fn ethtool(&self, device: &str, request: &[u32]) -> io::Result<Vec<u32>>;
}

/// A host's files, programs and processes. Paths are absolute, as the host itself sees them.
pub trait Host {
    fn has(&self, path: &str) -> bool;

    fn read_optional(&self, path: &str) -> Result<Option<String>>;

    /// The first bytes of a file or a device.
    fn read_start(&self, path: &str, length: u64) -> Result<Vec<u8>>;

    /// Replaces a file in one step that survives a power cut, keeping its owner, mode and extended
    /// attributes. `None` removes it.
    fn write(&self, path: &str, content: Option<&str>) -> Result;

    /// The names in a folder, sorted.
    fn list(&self, folder: &str) -> Vec<String>;

    /// A link among the path's folders is an error, unless every distribution has it.
    fn read_entry(&self, path: &str) -> Result<Option<Entry>>;

    /// As `write`, but a link is replaced rather than followed.
    fn write_entry(&self, path: &str, entry: Option<&Entry>) -> Result;

    fn remove_if_empty(&self, folder: &str);

    /// Refuses a path that is on a read-only mount, or is immutable.
    fn check_writable(&self, _path: &str) -> Result {
        Ok(())
    }

    /// The file system that the path is on, or would be on.
    fn disk(&self, path: &str) -> Result<Disk>;

    /// Makes the file at `path` a copy of this program, unless it is one.
    fn keep_program(&self, path: &str) -> Result;

    /// The size of that copy.
    fn program_bytes(&self) -> u64;

    /// Takes up so many bytes of a disk.
    fn reserve(&self, path: &str, bytes: u64) -> Result;

    /// Keeps nodesmith's other programs off the host until the file is dropped. It gives up on one that hangs.
    fn lock(&self, _folder: &str) -> Option<std::fs::File> {
        None
    }

    /// Whether systemd waits for this program, which must then not wait for systemd.
    fn is_booting(&self) -> bool {
        false
    }

    /// `None` for a folder that only stands in for a host, whose threads and devices are not real.
    fn kernel(&self) -> Option<&dyn Kernel> {
        None
    }

    /// The files that `pattern` names below `folder`, with links followed. Each must lie inside. One that
    /// goes meanwhile, as a pod's interface does, is left out.
    fn find_files(&self, folder: &str, pattern: &str) -> Result<Vec<String>>;

    /// Writes a value into a file of the kernel, which cannot be replaced as other files are.
    fn set(&self, path: &str, value: &str) -> Result;

    fn has_program(&self, name: &str) -> bool;

    /// Runs one of the host's programs, without a shell and under a deadline, and gives its output.
    fn run(&self, name: &str, arguments: &[&str]) -> Result<String>;

    /// The processes that were started as `name`, in whatever folder or container.
    fn processes(&self, name: &str) -> Vec<Process>;

    fn get(&self, endpoint: Endpoint) -> Result<String>;

    fn read(&self, path: &str) -> Result<String> {
        self.read_optional(path)?.ok_or_else(|| Error::Missing(path.into()))
    }

    fn boot_id(&self) -> Result<String> {
        Ok(self.read("/proc/sys/kernel/random/boot_id")?.trim().to_owned())
    }

    fn runs_systemd(&self) -> bool {
        self.has("/run/systemd/system")
    }
}

pub fn outside(folder: &str) -> Error {
    Error::Unsupported(format!("it leads outside {folder}"))
}

impl Process {
    pub fn flag(&self, flag: &str) -> Option<String> {
        let at = self.arguments.iter().rposition(|one| one.split('=').next() == Some(flag))?;
        let joined = self.arguments[at].split_once('=').map(|(_, value)| value.to_owned());
        joined.or(self.arguments.get(at + 1).cloned())
    }
}
