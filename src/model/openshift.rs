//! The objects through which OpenShift takes a NodeConfig over.

use super::machine_configs::{self, MachineConfigApi};
use super::object::{find, name_of};
use super::views::{Guarded, NodeView};
use crate::api::{KubeletConfig, KubeletConfigStatus, MachineConfig, MachineConfigPool};
use crate::syntax::selector::Selector;
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind};
use std::sync::Arc;

/// On OpenShift's node config: our record of the fields that we have set there.
pub const ANNOTATION: &str = "nodesmith.io/handover";
/// The operators that confirm a latency profile, in the group `operator.openshift.io`.
pub const OPERATORS: [&str; 2] = ["KubeControllerManager", "KubeAPIServer"];

/// The Machine Config Operator waits 5 s before it renders an edit, and 5 s more before it updates a pool's status.
pub const RENDER_TIME: std::time::Duration = std::time::Duration::from_secs(15);

/// On the MachineConfigs that the Machine Config Operator writes.
pub const GENERATED_ANNOTATION: &str =
    "machineconfiguration.openshift.io/generated-by-controller-version";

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

/// Whether the Machine Config Operator gives the pool this KubeletConfig. It goes by the pool's own labels.
pub fn selects(config: &KubeletConfig, pool: &impl ResourceExt) -> bool {
    let written = config
        .spec
        .machine_config_pool_selector
        .iter()
        .filter(|written| **written != Default::default());
    written
        .flat_map(Selector::new)
        .any(|selector| selector.matches(|key| pool.labels().get(key).map(String::as_str)))
}

/// Each KubeletConfig becomes a whole file, so the newest that selects a pool is the one that it gets.
pub fn kubelet_config_of<'a>(
    pool: &impl ResourceExt,
    all: &'a [Arc<Guarded<KubeletConfig>>],
) -> Option<&'a KubeletConfig> {
    let selecting = all.iter().flat_map(|config| &config.0).filter(|config| selects(config, pool));
    selecting.max_by_key(|config| config.creation_timestamp().map_or(Timestamp::MAX, |time| time.0))
}

/// What the Machine Config Operator has made of a KubeletConfig as it stands. It keeps earlier conditions too.
pub fn verdict_on(config: &KubeletConfig) -> Option<Result<(), &str>> {
    let KubeletConfigStatus { observed_generation, conditions } = config.status.as_ref()?;
    let last = conditions.iter().rfind(|one| ["Success", "Failure"].contains(&&*one.type_))?;
    let is_current =
        observed_generation.is_none_or(|seen| Some(seen) == config.metadata.generation);
    match &*last.type_ {
        "Failure" => Some(Err(&last.message)),
        _ => is_current.then_some(Ok(())),
    }
}

/// Whether all of the pool's nodes run its latest configuration, and that has the arguments of `config`.
pub fn has_rolled_out(pool: &str, config: Option<&MachineConfig>, api: &MachineConfigApi) -> bool {
    let Some(Guarded(Ok(pool))) = find(api.pool_objects, pool) else { return false };
    let Some((status, reached)) =
        pool.status.as_ref().and_then(|status| Some((status, status.configuration.as_ref()?)))
    else {
        return false;
    };
    let has_arguments = |config: &MachineConfig| {
        let words =
            |config| crate::syntax::cmdline::split(&machine_configs::arguments(config).join(" "));
        let rendered = api.config(&reached.name).map(words).unwrap_or_default();
        reached.source.iter().any(|source| source.name == name_of(config))
            && words(config).iter().all(|one| rendered.contains(one))
    };
    status.observed_generation == pool.metadata.generation
        && status.conditions.iter().any(|one| one.type_ == "Updated" && one.status == "True")
        && config.is_none_or(has_arguments)
}
