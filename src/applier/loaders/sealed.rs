//! Hosts whose command line cannot be changed from inside.

use super::{BootLoader, booted};
use crate::applier::error::{Error, Result};
use crate::applier::host::Host;

pub const TALOS: Sealed = Sealed {
    name: "talos",
    is_present: |host| booted::system_is(host, "talos"),
    advice: "Talos takes kernel arguments from its installer image; put them in an Image Factory schematic, and upgrade the node",
};

pub const BOTTLEROCKET: Sealed = Sealed {
    name: "bottlerocket",
    is_present: |host| booted::system_is(host, "bottlerocket"),
    advice: "Bottlerocket takes kernel arguments from its API; set settings.boot.kernel-parameters in its user data",
};

pub const UNIFIED_IMAGE: Sealed = Sealed {
    name: "uki",
    is_present: |host| booted::loader_says(host, "StubInfo").is_some(),
    advice: "it boots a unified kernel image, whose command line is signed or measured; build the arguments into the image, or into an add-on",
};

pub struct Sealed {
    name: &'static str,
    is_present: fn(&dyn Host) -> bool,
    advice: &'static str,
}

impl BootLoader for Sealed {
    fn name(&self) -> &'static str {
        self.name
    }

    fn is_present(&self, host: &dyn Host) -> bool {
        (self.is_present)(host)
    }

    fn check(&self, _: &[String]) -> Result {
        Err(Error::Unsupported(self.advice.into()))
    }

    fn holds(&self, _: &dyn Host, _: &[String]) -> Result<bool> {
        Ok(true)
    }

    fn read_entries(&self, _: &dyn Host) -> Result<String> {
        Err(Error::Unsupported(self.advice.into()))
    }

    fn stage(&self, _: &dyn Host, _: &[String], _: &[String], arguments: &[String]) -> Result {
        self.check(arguments)
    }
}
