//! kubespray: kubeadm's control plane, and a kubelet that does not read kubeadm's file.

use super::Distribution;
use crate::applier::components::Layout;
use crate::applier::host::Host;

const KUBELET: &str = "/etc/kubernetes/kubelet-config.yaml";

pub struct Kubespray;

impl Distribution for Kubespray {
    fn name(&self) -> &'static str {
        "kubespray"
    }

    fn is_present(&self, host: &dyn Host) -> bool {
        host.has(KUBELET)
    }

    fn kubelet(&self, _: &dyn Host) -> Layout {
        Layout { file: Some(KUBELET.into()), unit: "kubelet".into(), ..Layout::default() }
    }
}
