//! The objects through which OpenShift takes a NodeConfig over.

use super::views::NodeView;
use crate::api::MachineConfigPool;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind};

/// On OpenShift's node config: our record of the fields that we have set there.
pub const ANNOTATION: &str = "nodesmith.io/handover";
/// The operators that confirm a latency profile, in the group `operator.openshift.io`.
pub const OPERATORS: [&str; 2] = ["KubeControllerManager", "KubeAPIServer"];

/// All three objects are named `cluster`.
#[derive(Clone)]
pub struct OpenShift {
    /// `nodes.config.openshift.io`.
    pub node_config: DynamicObject,
    /// The [`OPERATORS`], where they exist.
    pub operators: [Option<DynamicObject>; 2],
}

pub fn node_config_resource() -> ApiResource {
    ApiResource::from_gvk(&GroupVersionKind::gvk("config.openshift.io", "v1", "Node"))
}

pub fn operator_resource(kind: &str) -> ApiResource {
    ApiResource::from_gvk(&GroupVersionKind::gvk("operator.openshift.io", "v1", kind))
}

/// On a Node: the rendered MachineConfig that it runs.
const CURRENT_CONFIG: &str = "machineconfiguration.openshift.io/currentConfig";
/// On a Node: the one that the Machine Config Operator is giving it.
const DESIRED_CONFIG: &str = "machineconfiguration.openshift.io/desiredConfig";

/// Whether the Machine Config Operator has a rollout to finish that has not reached this node.
pub fn is_behind(node: &NodeView, pool: Option<&MachineConfigPool>) -> bool {
    let [current, desired] = [CURRENT_CONFIG, DESIRED_CONFIG].map(|key| node.annotation(key));
    let is_passed_by = pool.and_then(|pool| pool.status.as_ref()).is_some_and(|status| {
        let reached = status.configuration.as_ref().map(|configuration| &*configuration.name);
        status.conditions.iter().any(|one| one.type_ == "Updated" && one.status == "False")
            && current == reached
    });
    current.is_some() && (is_passed_by || desired.is_some() && desired != current)
}
