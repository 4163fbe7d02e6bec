//! kubeadm: a kubelet under systemd, and a control plane of static pods.

use super::Distribution;
use crate::api::Section;
use crate::applier::components::{Component, Kubelet, Role, StaticPod};
use crate::applier::error::{Error, Result};
use crate::applier::fields::{Changes, Document};
use crate::applier::host::Host;

const KUBELET: Kubelet = Kubelet { file: "/var/lib/kubelet/config.yaml", unit: "kubelet" };
const MANIFESTS: &str = "/etc/kubernetes/manifests";
const CONTROLLER_MANAGER: StaticPod =
    StaticPod { role: Role::ControllerManager, folder: MANIFESTS };
const SCHEDULER: StaticPod = StaticPod { role: Role::Scheduler, folder: MANIFESTS };
const API_SERVER: StaticPod = StaticPod { role: Role::ApiServer, folder: MANIFESTS };

pub struct Kubeadm;

impl Distribution for Kubeadm {
    fn name(&self) -> &'static str {
        "kubeadm"
    }

    fn is_present(&self, host: &dyn Host) -> bool {
        host.has(KUBELET.file)
    }

    fn components(&self, section: Section) -> &'static [&'static dyn Component] {
        match section {
            Section::Kubelet => &[&KUBELET],
            // The API server goes last, since each step before it needs it.
            Section::ControlPlane => &[&CONTROLLER_MANAGER, &SCHEDULER, &API_SERVER],
            Section::Boot | Section::Runtime => &[],
        }
    }

    fn is_upgrading(&self, host: &dyn Host) -> bool {
        !host.processes("kubeadm").is_empty()
    }

    /// The API server's readiness covers etcd's.
    fn check_api_server(&self, host: &dyn Host) -> Result {
        let path = API_SERVER.file();
        let Some(text) = host.read_optional(&path)? else { return Ok(()) };
        let file = Document::parse(text).map_err(Error::in_file(&path))?;
        API_SERVER.check_running(host, &file, &Changes::new())
    }
}
