//! The other operators that drain and reboot nodes.

use super::views::NodeView;

/// With the value `true`, medik8s does not fence the node.
pub const NO_FENCING_LABEL: &str = "remediation.medik8s.io/exclude-from-remediation";

/// The one that is working on the node.
pub fn at_work_on(node: &NodeView) -> Option<&'static str> {
    let is_beyond = |state: Option<&str>, idle: &[&str]| {
        state.is_some_and(|state| !state.is_empty() && !idle.contains(&state))
    };
    let is_of_medik8s =
        |key: &str| key.split('/').next().is_some_and(|domain| domain.ends_with("medik8s.io"));
    match () {
        () if is_beyond(
            node.label("nvidia.com/gpu-driver-upgrade-state"),
            &["upgrade-required", "upgrade-done"],
        ) =>
        {
            Some("NVIDIA's driver upgrade")
        }
        () if is_beyond(node.annotation("sriovnetwork.openshift.io/state"), &["Idle"]) => {
            Some("the SR-IOV operator")
        }
        () if node.content.taints.iter().any(|taint| is_of_medik8s(&taint.key)) => Some("medik8s"),
        () => None,
    }
}
