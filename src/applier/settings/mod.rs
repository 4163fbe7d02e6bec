//! The kinds of setting that need no restart. Each is a file, and a row in [`KINDS`].

mod sysctl;
mod sysfs;
pub mod value;

use super::error::{Error, Result};
use super::host::{self, Host};
use crate::api::{KernelSetting, RuntimeSpec};

/// In the order that they are set. Where two name the same file, the later wins.
pub const KINDS: [Kind; 2] = [sysctl::KIND, sysfs::KIND];

pub struct Kind {
    pub settings: fn(&RuntimeSpec) -> &[KernelSetting],
    /// No key of this kind may lead outside of it.
    folder: &'static str,
    /// The path, or the pattern of paths, that a key stands for.
    path: fn(&str) -> String,
}

pub fn is_pattern(key: &str) -> bool {
    key.contains(['*', '?', '['])
}

impl Kind {
    /// The files that `key` names on this host.
    pub fn files(&self, host: &dyn Host, key: &str) -> Result<Vec<String>> {
        let path = (self.path)(key);
        let is_inside =
            |rest: &&str| rest.starts_with('/') && rest.split('/').all(|one| one != "..");
        let rest = path.strip_prefix(self.folder).filter(is_inside);
        match host.find_files(self.folder, rest.ok_or_else(|| host::outside(self.folder))?)? {
            // Hardware differs, so a pattern may fit nothing here.
            none if none.is_empty() && !is_pattern(key) => {
                Err(Error::Unsupported("this kernel has no such setting".into()))
            }
            files => Ok(files),
        }
    }
}
