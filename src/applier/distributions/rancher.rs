//! k3s and RKE2, from Kubernetes 1.32 on, whose kubelets have a folder of drop-ins.

use std::rc::Rc;

use super::{Components, Distribution};
use crate::applier::components::{Component, Layout, Server};
use crate::applier::error::Result;
use crate::applier::fields::{Changes, Document};
use crate::applier::host::{Host, Process};

pub const K3S: Rancher = Rancher { name: "k3s", units: ["k3s", "k3s-agent"], has_pods: false };
pub const RKE2: Rancher =
    Rancher { name: "rke2", units: ["rke2-server", "rke2-agent"], has_pods: true };

pub struct Rancher {
    name: &'static str,
    /// Of a server, and of an agent.
    units: [&'static str; 2],
    has_pods: bool,
}

impl Rancher {
    /// Its settings, its data folder, and whether it is a server. RKE2 installs the units of both.
    fn read(&self, host: &dyn Host) -> (Server, String, bool) {
        let [server, agent] =
            self.units.map(|unit| Server::read(host, self.name, unit, self.has_pods));
        let data = server
            .setting("data-dir")
            .or(agent.setting("data-dir"))
            .unwrap_or(format!("/var/lib/rancher/{}", self.name));
        let has = |unit: &str| {
            ["", "multi-user.target.wants/"]
                .iter()
                .any(|folder| host.has(&format!("/etc/systemd/system/{folder}{unit}.service")))
        };
        let is_server = match self.units.map(has) {
            [is_server, is_agent] if is_server != is_agent => is_server,
            _ => host.has(&format!("{data}/server")),
        };
        (if is_server { server } else { agent }, data, is_server)
    }
}

impl Distribution for Rancher {
    fn name(&self) -> &'static str {
        self.name
    }

    fn is_present(&self, host: &dyn Host) -> bool {
        ["/etc", "/var/lib"].iter().any(|top| host.has(&format!("{top}/rancher")))
            && host.has(&format!("{}/agent", self.read(host).1))
    }

    fn kubelet(&self, host: &dyn Host) -> Layout {
        let (server, data, is_server) = self.read(host);
        let (folder, api_server_port) = (
            format!("{data}/agent/etc/kubelet.conf.d"),
            is_server.then(|| server.api_server_port()),
        );
        Layout {
            file: None,
            folder: Some(folder),
            flags: Some(Process { id: 0, arguments: server.kubelet_flags() }),
            unit: server.unit,
            api_server_port,
            needs_link: !is_server,
            certificate: Some(format!("{data}/agent/serving-kubelet.crt")),
        }
    }

    fn control_plane(&self, host: &dyn Host) -> Components {
        match self.read(host) {
            (server, _, true) => vec![Rc::new(server)],
            _ => super::kubeadm::static_pods(),
        }
    }

    fn check_api_server(&self, host: &dyn Host) -> Result {
        match self.read(host) {
            (server, _, true) => server.check_running(host, &Document::default(), &Changes::new()),
            _ => Ok(()),
        }
    }
}
