//! All that the applier can see of a host or do to it. The simulation has a host in memory.

mod command;
pub mod local;

use std::net::SocketAddr;

use super::error::{Error, Result};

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
    pub needs_token: bool,
}

/// A host's files, programs and processes. Paths are absolute, as the host itself sees them.
pub trait Host {
    fn has(&self, path: &str) -> bool;

    fn read_optional(&self, path: &str) -> Result<Option<String>>;

    /// Replaces a file in one step that survives a power cut, keeping its owner and mode.
    /// `None` removes it.
    fn write(&self, path: &str, content: Option<&str>) -> Result;

    /// The files that `pattern` names below `folder`, with links followed. Each must lie inside.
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

    /// The values that the processes of this name have been given for a flag.
    fn flag(&self, name: &str, flag: &str) -> Vec<String> {
        let of = |Process { arguments, .. }: Process| {
            let at = arguments.iter().rposition(|one| one.split('=').next() == Some(flag))?;
            Some(
                arguments[at]
                    .split_once('=')
                    .map(|(_, value)| value)
                    .or(arguments.get(at + 1).map(|one| &**one))?
                    .to_owned(),
            )
        };
        self.processes(name).into_iter().filter_map(of).collect()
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
