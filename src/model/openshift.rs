//! The objects through which OpenShift takes a NodeConfig over.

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
