//! The Kubernetes distributions, which say where the components' files are and how they restart.
//! Each is a file, and a row in [`DISTRIBUTIONS`].

mod kubeadm;

use super::components::Component;
use super::error::Result;
use super::host::Host;
use crate::api::Section;

/// The first that is present is the host's.
const DISTRIBUTIONS: [&dyn Distribution; 1] = [&kubeadm::Kubeadm];

pub trait Distribution {
    /// As in a HostReport.
    fn name(&self) -> &'static str;

    fn is_present(&self, host: &dyn Host) -> bool;

    /// The components that a section changes, in the order that they restart.
    fn components(&self, section: Section) -> &'static [&'static dyn Component];

    /// Whether the distribution's own tool is rewriting the components' files.
    fn is_upgrading(&self, host: &dyn Host) -> bool;

    /// Fails while the host has an API server that is not ready.
    fn check_api_server(&self, host: &dyn Host) -> Result;
}

/// A host that has none is taken for kubeadm's, whose components then name the files that they lack.
pub fn find(host: &dyn Host) -> &'static dyn Distribution {
    DISTRIBUTIONS.into_iter().find(|one| one.is_present(host)).unwrap_or(&kubeadm::Kubeadm)
}
