//! The Kubernetes distributions, which say where the components' files are and how they restart.
//! Each is a file, and a row in [`DISTRIBUTIONS`].

mod eks;
mod kubeadm;
mod kubespray;
mod rancher;

use std::rc::Rc;

use super::components::{Component, Kubelet, Layout};
use super::error::Result;
use super::host::Host;
use super::journal::Journal;
use crate::api::Section;

/// The first that is present is the host's. kubespray has kubeadm's files too.
const DISTRIBUTIONS: [&dyn Distribution; 5] =
    [&rancher::K3S, &rancher::RKE2, &eks::Eks, &kubespray::Kubespray, &kubeadm::Kubeadm];

pub type Components = Vec<Rc<dyn Component>>;

pub trait Distribution {
    /// As in a HostReport.
    fn name(&self) -> &'static str;

    fn is_present(&self, host: &dyn Host) -> bool;

    /// How it usually runs the kubelet.
    fn kubelet(&self, host: &dyn Host) -> Layout;

    /// Whether it writes the kubelet's main file anew at each boot.
    fn rewrites_kubelet_file(&self) -> bool {
        false
    }

    /// In the order that they restart.
    fn control_plane(&self, _host: &dyn Host) -> Components {
        kubeadm::static_pods()
    }

    /// Fails while the host has an API server that is not ready.
    fn check_api_server(&self, host: &dyn Host) -> Result {
        kubeadm::check_api_server(host)
    }
}

/// Another distribution may have left its files behind, so one whose kubelet runs is preferred. A host
/// that has none is taken for kubeadm's, whose components then name the files that they lack.
pub fn find(host: &dyn Host) -> &'static dyn Distribution {
    let present = Vec::from_iter(DISTRIBUTIONS.into_iter().filter(|one| one.is_present(host)));
    let runs = |one: &&&dyn Distribution| {
        let usual = one.kubelet(host);
        let running = usual.clone().of_running_kubelet(host);
        running.file.is_some() && running.file == usual.file
            || running.folder.is_some() && running.folder == usual.folder
    };
    present
        .iter()
        .filter(|_| present.len() > 1)
        .find(runs)
        .or(present.first())
        .copied()
        .unwrap_or(&kubeadm::Kubeadm)
}

pub fn kubelet(host: &dyn Host, journal: Option<&Journal>) -> Kubelet {
    Kubelet::find(host, find(host).kubelet(host), journal.unwrap_or(&Journal::default()))
}

/// The components that a section changes.
pub fn components(host: &dyn Host, section: Section, journal: Option<&Journal>) -> Components {
    match section {
        Section::Kubelet => vec![Rc::new(kubelet(host, journal))],
        Section::ControlPlane => find(host).control_plane(host),
        Section::Boot | Section::Runtime | Section::Reboot => Vec::new(),
    }
}

/// The tool that is rewriting the components' files, if one is.
pub fn upgrader(host: &dyn Host) -> Option<&'static str> {
    ["kubeadm", "nodeadm"].into_iter().find(|tool| !host.processes(tool).is_empty())
}
