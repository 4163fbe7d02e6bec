use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use serde_json::Value;

use crate::api::NodeStateSpec;
use crate::applier::error::{Error, Result};
use crate::applier::fields::{Changes, Document, Values};
use crate::applier::host::Host;

/// A program that takes its settings from one YAML file, and must restart to take up a change.
pub trait Component {
    /// Also the name of its process, and of its record in the journal.
    fn name(&self) -> &'static str;

    fn file(&self) -> String;

    /// If the file is a drop-in of our own: the text that stands for its absence.
    fn blank(&self) -> Option<String> {
        None
    }

    fn read(&self, host: &dyn Host) -> Result<String> {
        host.read_optional(&self.file())?
            .or(self.blank())
            .ok_or_else(|| Error::Missing(self.file()))
    }

    fn write(&self, host: &dyn Host, text: &str) -> Result {
        host.write(&self.file(), Some(text).filter(|text| self.blank().as_deref() != Some(text)))
    }

    /// What the host would have had in fields that it was set up with by nodesmith's values.
    fn inherited(&self, _spec: &NodeStateSpec) -> Values {
        Values::new()
    }

    /// Refuses a file with which the component would not start.
    fn check(&self, _host: &dyn Host, _spec: &NodeStateSpec, _file: &Document) -> Result {
        Ok(())
    }

    /// What it passes over of `spec`, since it has no such thing.
    fn left_out(&self, _spec: &NodeStateSpec) -> Option<&'static str> {
        None
    }

    fn needs_drain(&self, _before: &Document, _after: &Document) -> bool {
        false
    }

    /// Why it cannot be changed on this host.
    fn why_unsupported(&self, host: &dyn Host) -> Option<String>;

    /// The fields to set. `original` gives a field's value without nodesmith.
    fn wanted(&self, spec: &NodeStateSpec, original: &dyn Fn(&str) -> Value) -> Values;

    /// The duration in `file` that the safe order is computed from.
    fn timing_seconds(&self, file: &Document) -> Option<i64>;

    /// Whether this change is risky enough to be made on one node of the cluster at a time.
    fn is_one_at_a_time(&self, _before: &Document, _after: &Document) -> bool {
        false
    }

    /// Has the component take up the file that has just been written.
    fn restart(
        &self,
        host: &dyn Host,
        file: &Document,
        changes: &Changes,
        is_drained: bool,
    ) -> Result;

    /// Fails if the component is not healthy, or not running with the file's values. It may still
    /// run with `changes` that someone has taken out of the file.
    fn check_running(&self, host: &dyn Host, file: &Document, changes: &Changes) -> Result;

    /// Changes whenever something besides the file does that bears on how the component runs.
    fn surroundings(&self, host: &dyn Host) -> String {
        format!("{:?}", host.processes(self.name()))
    }

    /// Whether this error from `check_running` is what a sound component gives without its API server.
    fn may_lack_link(&self, _error: &Error) -> bool {
        false
    }

    /// The name of another program that must change to match `spec`, although the file is right.
    fn outdated_companion(&self, _host: &dyn Host, _spec: &NodeStateSpec) -> Option<&'static str> {
        None
    }

    fn update_companion(&self, _host: &dyn Host) -> Result {
        Ok(())
    }
}

/// Where to reach a component that binds `address`: loopback, unless it names one address.
pub fn local_address(address: &Value, port: u16) -> SocketAddr {
    let named = address.as_str().and_then(|text| text.parse::<IpAddr>().ok());
    let named = named.filter(|ip| !ip.is_unspecified());
    SocketAddr::new(named.unwrap_or(Ipv4Addr::LOCALHOST.into()), port)
}
