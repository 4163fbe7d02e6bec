//! Where a kubelet reads its configuration. Its own flags are surer than any distribution's habits.

use serde_json::{Value, json};

use crate::applier::fields::Document;
use crate::applier::host::{Host, Process};
use crate::applier::journal::ComponentRecord;
use crate::syntax::kubelet::overlay;

const DROP_IN: &str = "99-nodesmith.conf";
/// The only file that release 0.1.0 changed. Its journal does not name it.
const FIRST_RELEASES_FILE: &str = "/var/lib/kubelet/config.yaml";

/// How a distribution runs its kubelet.
#[derive(Clone, Default)]
pub struct Layout {
    /// Its `--config`.
    pub file: Option<String>,
    /// Its `--config-dir`.
    pub folder: Option<String>,
    pub unit: String,
    /// Set if a restart of the unit takes the host's API server down too: that server's port.
    pub api_server_port: Option<u16>,
}

impl Layout {
    /// A pod may run a kubelet too, so one that reads the usual files is preferred.
    pub fn of_running_kubelet(self, host: &dyn Host) -> Self {
        let of = |process: &Process| Self {
            file: process.flag("--config"),
            folder: process.flag("--config-dir"),
            ..self.clone()
        };
        let running = Vec::from_iter(
            host.processes("kubelet")
                .iter()
                .map(of)
                .filter(|one| one.file.is_some() || one.folder.is_some()),
        );
        let is_usual = |one: &&Self| {
            one.file.is_some() && one.file == self.file
                || one.folder.is_some() && one.folder == self.folder
        };
        running.iter().find(is_usual).or(running.first()).cloned().unwrap_or(self)
    }

    /// A file that holds our changes stays the one to change.
    pub fn file_to_change(&self, record: Option<&ComponentRecord>) -> String {
        let touched =
            record.filter(|record| !record.changes.is_empty() || record.unconfirmed.is_some());
        let touched = touched.map(|record| {
            record.original.as_ref().map_or(FIRST_RELEASES_FILE, |(file, _)| file).to_owned()
        });
        let drop_in = self
            .folder
            .as_ref()
            .map(|folder| format!("{}/{DROP_IN}", folder.trim_end_matches('/')));
        touched.or(drop_in).or(self.file.clone()).unwrap_or_default()
    }

    /// The whole configuration, with `document` in the place of the file at `path`.
    pub fn merged(&self, host: &dyn Host, path: &str, document: &Value) -> Value {
        let names = self.folder.iter().flat_map(|folder| {
            host.list(folder)
                .into_iter()
                .map(move |name| format!("{}/{name}", folder.trim_end_matches('/')))
        });
        let mut drop_ins =
            std::collections::BTreeSet::from_iter(names.filter(|name| name.ends_with(".conf")));
        drop_ins.extend(is_drop_in(path).then(|| path.to_owned()));
        let mut all = json!({});
        for file in self.file.iter().chain(&drop_ins) {
            let read = || Some(Document::parse(host.read(file).ok()?).ok()?.tree);
            (file == path)
                .then(|| document.clone())
                .or_else(read)
                .inspect(|tree| overlay(&mut all, tree));
        }
        all
    }
}

pub fn is_drop_in(path: &str) -> bool {
    path.ends_with(DROP_IN)
}
