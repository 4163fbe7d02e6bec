//! kubeadm: a kubelet under systemd, and a control plane of static pods.

use std::rc::Rc;

use super::{Components, Distribution};
use crate::applier::components::{Component, Layout, Role, StaticPod};
use crate::applier::error::{Error, Result};
use crate::applier::fields::{Changes, Document};
use crate::applier::host::Host;

const KUBELET: &str = "/var/lib/kubelet/config.yaml";
const MANIFESTS: &str = "/etc/kubernetes/manifests";

pub struct Kubeadm;

impl Distribution for Kubeadm {
    fn name(&self) -> &'static str {
        "kubeadm"
    }

    fn is_present(&self, host: &dyn Host) -> bool {
        host.has(KUBELET)
    }

    fn kubelet(&self, _: &dyn Host) -> Layout {
        Layout { file: Some(KUBELET.into()), unit: "kubelet".into(), ..Layout::default() }
    }
}

/// The API server goes last, since each step before it needs it.
pub fn static_pods() -> Components {
    [Role::ControllerManager, Role::Scheduler, Role::ApiServer]
        .map(|role| Rc::new(StaticPod { role, folder: MANIFESTS }) as _)
        .into()
}

/// The API server's readiness covers etcd's.
pub fn check_api_server(host: &dyn Host) -> Result {
    let server = StaticPod { role: Role::ApiServer, folder: MANIFESTS };
    let path = server.file();
    let Some(text) = host.read_optional(&path)? else { return Ok(()) };
    server.check_running(
        host,
        &Document::parse(text).map_err(Error::in_file(&path))?,
        &Changes::new(),
    )
}
