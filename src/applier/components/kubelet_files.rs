//! Where a kubelet reads its configuration. Its own flags are surer than any distribution's habits.

use serde_json::{Map, Value, json};
use tokio_rustls::rustls::pki_types::CertificateDer;
use tokio_rustls::rustls::pki_types::pem::PemObject;

use crate::applier::fields::Document;
use crate::applier::host::{Host, Process};
use crate::applier::journal::{ComponentRecord, Journal};
use crate::syntax::kubelet::{fields_of_flags, overlay};

const DROP_IN: &str = "99-nodesmith.conf";
const USUAL_FOLDER: &str = "/var/lib/kubelet";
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
    /// Its flags, where they are known.
    pub flags: Option<Process>,
    /// Whether its unit starts it only once the API server answers.
    pub needs_link: bool,
    /// The certificate that its distribution gives it.
    pub certificate: Option<String>,
}

impl Layout {
    /// A pod may run a kubelet too, so one that reads the usual files is preferred.
    pub fn of_running_kubelet(self, host: &dyn Host) -> Self {
        let of = |process: Process| {
            let (file, folder) = (process.flag("--config"), process.flag("--config-dir"));
            let files = if file.is_none() && folder.is_none() {
                self.clone()
            } else {
                Self { file, folder, ..self.clone() }
            };
            Self { flags: Some(process), ..files }
        };
        let mut running = Vec::from_iter(host.processes("kubelet").into_iter().map(of));
        running.sort_by_key(|one| one.flag("--config").or(one.flag("--config-dir")).is_none());
        let is_usual = |one: &&Self| {
            one.file.is_some() && one.file == self.file
                || one.folder.is_some() && one.folder == self.folder
        };
        running.iter().find(is_usual).or(running.first()).cloned().unwrap_or(self)
    }

    fn flag(&self, name: &str) -> Option<String> {
        self.flags.as_ref()?.flag(name)
    }

    /// Its `--root-dir`, unless its flags are not known.
    pub fn root_folder(&self) -> Option<String> {
        self.flags.as_ref().map(|_| {
            self.flag("--root-dir")
                .map_or(USUAL_FOLDER.into(), |folder| folder.trim_end_matches('/').into())
        })
    }

    /// The fields that its flags set.
    pub fn flag_fields(&self) -> Map<String, Value> {
        self.flags.as_ref().map(|process| fields_of_flags(&process.arguments)).unwrap_or_default()
    }

    /// Each certificate that it may serve with. `config` is its whole configuration.
    pub fn certificates(&self, host: &dyn Host, config: &Value) -> Vec<Vec<u8>> {
        let folder = self.flag("--cert-dir").unwrap_or(format!("{USUAL_FOLDER}/pki"));
        let own =
            ["kubelet-server-current.pem", "kubelet.crt"].map(|name| format!("{folder}/{name}"));
        let paths = config["tlsCertFile"]
            .as_str()
            .map(String::from)
            .into_iter()
            .chain(self.certificate.clone())
            .chain(own);
        let read = |path: String| {
            Some(CertificateDer::from_pem_slice(host.read(&path).ok()?.as_bytes()).ok()?.to_vec())
        };
        paths.filter_map(read).collect()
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

    /// What the files that it reads before the one at `path` come to, and those that it reads after.
    pub fn around(&self, host: &dyn Host, path: &str) -> [Value; 2] {
        let names = self.folder.iter().flat_map(|folder| {
            host.list(folder)
                .into_iter()
                .map(move |name| format!("{}/{name}", folder.trim_end_matches('/')))
        });
        let drop_ins = Vec::from_iter(names.filter(|name| name.ends_with(".conf")));
        let mut around = [json!({}), json!({})];
        for file in self.file.iter().chain(&drop_ins).filter(|file| *file != path) {
            let is_later = drop_ins.contains(file) && (!is_drop_in(path) || **file > *path);
            let read = host.read(file).ok().and_then(|text| Document::parse(text).ok());
            read.inspect(|document| overlay(&mut around[usize::from(is_later)], &document.tree));
        }
        around
    }
}

impl Journal {
    /// The kubelet's `--root-dir`, as it was last seen.
    pub fn kubelet_folder(&self) -> &str {
        self.kit.kubelet_folder.as_deref().unwrap_or(USUAL_FOLDER)
    }
}

pub fn is_drop_in(path: &str) -> bool {
    path.ends_with(DROP_IN)
}
