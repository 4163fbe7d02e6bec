//! The chart's ClusterRoleBindings, which show every release in the cluster to every other.

use k8s_openapi::api::rbac::v1::ClusterRoleBinding;
use kube::ResourceExt;
use kube::api::ObjectMeta;
use serde::Deserialize;

use super::metadata::View;

/// The chart puts it on the operator's binding when `operator.manageHosts` is false.
const LABELS_ONLY_ANNOTATION: &str = "nodesmith.io/labels-only";

/// The binding of one program of one release.
#[derive(Clone, Debug, kube::Resource, Deserialize)]
#[resource(inherit = "ClusterRoleBinding")]
#[serde(from = "ClusterRoleBinding")]
pub struct Binding {
    pub metadata: ObjectMeta,
    /// The namespace of the release.
    pub release: String,
    pub is_applier: bool,
    pub labels_only: bool,
}

impl Binding {
    pub const SELECTOR: &str =
        "app.kubernetes.io/name=nodesmith,app.kubernetes.io/component in (operator,applier)";
}

impl From<ClusterRoleBinding> for Binding {
    fn from(binding: ClusterRoleBinding) -> Self {
        let mut accounts = binding.subjects.iter().flatten();
        let program = binding.labels().get("app.kubernetes.io/component");
        Self {
            release: accounts.find_map(|account| account.namespace.clone()).unwrap_or_default(),
            is_applier: program.is_some_and(|program| program == "applier"),
            labels_only: binding.annotations().contains_key(LABELS_ONLY_ANNOTATION),
            metadata: binding.metadata,
        }
    }
}

impl View for Binding {}
