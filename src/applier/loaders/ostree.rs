//! An ostree host. It has GRUB's and grubby's files too, so it must be told apart before them.

use super::BootLoader;
use crate::applier::error::{Error, Result};
use crate::applier::host::Host;

pub struct Ostree;

fn refuse<T>() -> Result<T> {
    Err(Error::Unsupported(
        "an ostree host's kernel arguments belong to rpm-ostree or bootc".into(),
    ))
}

impl BootLoader for Ostree {
    fn name(&self) -> &'static str {
        "ostree"
    }

    fn is_present(&self, host: &dyn Host) -> bool {
        host.has("/run/ostree-booted")
    }

    fn check(&self, _: &[String]) -> Result {
        refuse()
    }

    fn holds(&self, _: &dyn Host, _: &[String]) -> Result<bool> {
        Ok(true)
    }

    fn read_entries(&self, _: &dyn Host) -> Result<String> {
        refuse()
    }

    fn stage(&self, _: &dyn Host, _: &[String], _: &[String], _: &[String]) -> Result {
        refuse()
    }
}
