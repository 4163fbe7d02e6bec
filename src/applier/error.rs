//! What can go wrong on a host. The text of an error ends up in the NodeState's status.

use std::io;
use std::time::Duration;

use crate::syntax::duration;

pub type Result<T = ()> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The host cannot do it, so another try would not help.
    #[error("{0}")]
    Unsupported(String),
    #[error("{step}: {cause}")]
    Io { step: String, cause: io::Error },
    #[error("{0} is missing")]
    Missing(String),
    #[error("{path}: {cause}")]
    File { path: String, cause: super::fields::Error },
    #[error("{path} cannot be read: {cause}; restore or remove it")]
    Journal { path: &'static str, cause: serde_json::Error },
    #[error("{path} has format {format}; run the release that wrote it")]
    JournalFormat { path: &'static str, format: u32 },
    #[error("{program} failed ({status}){}{output}", if .output.is_empty() { "" } else { ": " })]
    Command { program: String, status: String, output: String },
    #[error("{program} did not finish within {}, and was stopped", duration::describe(*.limit))]
    Deadline { program: String, limit: Duration },
    /// A request to the API server, or to a component of this host.
    #[error("{message}")]
    Request { code: Option<u16>, message: String },
    /// The host was seen to be otherwise than it was told.
    #[error("{0}")]
    NotInEffect(String),
    /// A component runs, and nothing can be read of how.
    #[error("{0}")]
    NotShown(&'static str),
    /// Something else on the host has the last word on a setting.
    #[error("{0}")]
    Overridden(String),
}

impl Error {
    pub fn io(step: impl Into<String>) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { step: step.into(), cause }
    }

    pub fn is_full_disk(&self) -> bool {
        let is_full =
            |kind| matches!(kind, io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded);
        matches!(self, Self::Io { cause, .. } if is_full(cause.kind()))
    }

    pub fn in_file(path: &str) -> impl Fn(super::fields::Error) -> Self {
        move |cause| Self::File { path: path.into(), cause }
    }
}
