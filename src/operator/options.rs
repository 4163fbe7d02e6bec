//! What flags fix for the life of the process.

use std::time::Duration;

use crate::model::world::Settings;

#[derive(Default)]
pub struct Options {
    pub instance: String,
    pub leader_election: bool,
    pub labels: bool,
    pub keep_bare_names: bool,
    pub groups: bool,
    pub orphan_grace: Duration,
    /// Without the namespace, which is not a flag.
    pub hosts: Settings,
}

impl Options {
    pub fn settings(&self, namespace: &str) -> Settings {
        Settings { namespace: namespace.into(), ..self.hosts.clone() }
    }
}
