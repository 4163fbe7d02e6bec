use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use serde_json::Value;

use crate::api::NodeStateSpec;
use crate::applier::error::Result;
use crate::applier::fields::{Changes, Document, Values};
use crate::applier::host::Host;

/// A program that takes its settings from one YAML file, and must restart to take up a change.
pub trait Component {
    /// Also the name of its process, and of its record in the journal.
    fn name(&self) -> &'static str;

    fn file(&self) -> String;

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
    fn restart(&self, host: &dyn Host, file: &Document, changes: &Changes) -> Result;

    /// Fails if the component is not healthy, or not running with the file's values. It may still
    /// run with `changes` that someone has taken out of the file.
    fn check_running(&self, host: &dyn Host, file: &Document, changes: &Changes) -> Result;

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
