//! The pools and MachineConfigs of a cluster, and which of those are ours.

use std::collections::BTreeMap;
use std::sync::Arc;

use kube::ResourceExt;
use serde_json::Value;

use super::object::{find, name_of};
use super::pools::Pools;
use super::views::Guarded;
use crate::api::{MachineConfig, MachineConfigPool, MachineConfigSpec};

pub const OUR_MARK: &str = "nodesmith.io/generated-by-controller-version";
pub const NTO_MARK: &str = "tuned.openshift.io/generated-by-controller-version";
/// The fields of a MachineConfig's spec besides `kernelArguments`.
pub const OTHER_FIELDS: [&str; 6] =
    ["config", "kernelType", "extensions", "fips", "osImageURL", "baseOSExtensionsContainerImage"];

/// The objects of the group `machineconfiguration.openshift.io`, each kind sorted by name.
pub struct MachineConfigApi<'a> {
    pub pools: Pools,
    pub pool_objects: &'a [Arc<Guarded<MachineConfigPool>>],
    pub stored: &'a [Arc<Guarded<MachineConfig>>],
}

/// A MachineConfig as nodesmith writes it.
#[derive(Clone, Debug, PartialEq)]
pub struct Wanted {
    pub name: String,
    pub labels: BTreeMap<String, String>,
    pub arguments: Vec<String>,
}

impl<'a> MachineConfigApi<'a> {
    pub fn new(
        pool_objects: &'a [Arc<Guarded<MachineConfigPool>>],
        stored: &'a [Arc<Guarded<MachineConfig>>],
    ) -> Self {
        let specs = pool_objects
            .iter()
            .map(|pool| (name_of(&**pool), pool.0.as_ref().map(|one| &one.spec)));
        Self { pools: Pools::new(specs), pool_objects, stored }
    }

    pub fn config(&self, name: &str) -> Option<&'a MachineConfig> {
        find(self.stored, name)?.0.as_ref().ok()
    }

    pub fn configs(&self) -> impl Iterator<Item = &'a MachineConfig> + use<'a> {
        self.stored.iter().filter_map(|config| config.0.as_ref().ok())
    }
}

impl Wanted {
    pub fn object(&self) -> MachineConfig {
        let kernel_arguments = Some(self.arguments.clone());
        let spec = MachineConfigSpec { kernel_arguments, ..Default::default() };
        let mut config = MachineConfig::new(&self.name, spec);
        config.labels_mut().clone_from(&self.labels);
        config.annotations_mut().insert(OUR_MARK.into(), crate::VERSION.into());
        config
    }
}

pub fn is_ours(config: &MachineConfig) -> bool {
    config.annotations().contains_key(OUR_MARK)
}

pub fn arguments(config: &MachineConfig) -> &[String] {
    config.spec.kernel_arguments.as_deref().unwrap_or_default()
}

/// What it asks for besides kernel arguments. Its view has cut `config` to the names in use.
pub fn other_fields(spec: &MachineConfigSpec) -> Vec<String> {
    let sections = spec.config.iter().filter_map(Value::as_object).flatten();
    let fields = [
        ("kernelType", !matches!(spec.kernel_type.as_str(), "" | "default")),
        ("extensions", spec.extensions.as_ref().is_some_and(|list| !list.is_empty())),
        ("fips", spec.fips == Some(true)),
        ("osImageURL", !spec.os_image_url.is_empty()),
        ("baseOSExtensionsContainerImage", !spec.base_os_extensions_container_image.is_empty()),
    ];
    let set = fields.into_iter().filter(|(_, is_set)| *is_set).map(|(name, _)| name.into());
    sections.map(|(name, _)| format!("config.{name}")).chain(set).collect()
}

pub fn has_only_arguments(spec: &MachineConfigSpec) -> bool {
    other_fields(spec).is_empty()
}
