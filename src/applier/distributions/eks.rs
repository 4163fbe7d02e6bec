//! EKS on Amazon Linux 2023. Its folder of drop-ins counts only where the kubelet is started with it.

use super::Distribution;
use crate::applier::components::Layout;
use crate::applier::host::Host;

const KUBELET: &str = "/etc/kubernetes/kubelet/config.json";

pub struct Eks;

impl Distribution for Eks {
    fn name(&self) -> &'static str {
        "eks"
    }

    fn is_present(&self, host: &dyn Host) -> bool {
        host.has(KUBELET)
    }

    fn rewrites_kubelet_file(&self) -> bool {
        true
    }

    fn kubelet(&self, host: &dyn Host) -> Layout {
        let is_passed = host
            .read("/etc/eks/kubelet/environment")
            .is_ok_and(|flags| flags.contains("--config-dir"));
        let folder = is_passed.then(|| format!("{KUBELET}.d"));
        Layout { file: Some(KUBELET.into()), folder, unit: "kubelet".into(), ..Layout::default() }
    }
}
