//! The names on Nodes and NodeFeatures that NFD has made standard, and our own feature's.

/// The namespace that a bare label, annotation or resource name is put in.
pub const FEATURE_PREFIX: &str = "feature.node.kubernetes.io/";
/// The namespace of NFD's bookkeeping.
pub const NFD_PREFIX: &str = "nfd.node.kubernetes.io/";
/// The label that says which node a NodeFeature is about.
pub const NODE_NAME_LABEL: &str = "nfd.node.kubernetes.io/node-name";
/// The annotation that marks a NodeFeature as the work of an agent or of nfd-worker.
pub const WORKER_VERSION_ANNOTATION: &str = "nfd.node.kubernetes.io/worker.version";
/// The feature in which the agent reports the CPUs for tuning profiles.
pub const CPU_FEATURE: &str = "nodesmith.cpu";
/// Its attribute `siblings` has the CPUs of each core that has several, with spaces between the cores.
pub const CORES_FEATURE: &str = "nodesmith.cores";

/// On a NodeFeature: the names of the SharedFeatures that belong to it, with commas between them.
pub const SHARED_ANNOTATION: &str = "nodesmith.io/shared-features";
/// The operator puts it on a NodeFeature that refers to a missing SharedFeature, which wakes its agent.
pub const MISSING_ANNOTATION: &str = "nodesmith.io/shared-feature-missing";
/// The API version of NodeFeatureRules in OpenShift's build of NFD.
pub const OPENSHIFT_API: &str = "nfd.openshift.io/v1alpha1";

pub fn with_default_prefix(key: &str) -> String {
    if key.contains('/') { key.to_owned() } else { [FEATURE_PREFIX, key].concat() }
}
