//! The pools and MachineConfigs of a cluster, and which of those are ours.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use kube::ResourceExt;
use serde_json::{Value, json};

use super::memo::Memo;
use super::object::{find, name_of};
use super::pools::Pools;
use super::views::Guarded;
use crate::api::{MachineConfig, MachineConfigPool, MachineConfigSpec};
use crate::profiles::BOOT_VALUES_FILE;

pub const OUR_MARK: &str = "nodesmith.io/generated-by-controller-version";
pub const NTO_MARK: &str = "tuned.openshift.io/generated-by-controller-version";
/// On a NodeTuning's MachineConfig: that NodeTuning's name, a slash, and the digest of what the arguments came from.
pub const ORIGIN_ANNOTATION: &str = "nodesmith.io/tuned-from";
/// The start of the name of a MachineConfig with a pool's tuning.
pub const OUR_PREFIX: &str = "50-nodesmith-";
/// The same, for one of the Node Tuning Operator's.
pub const NTO_PREFIX: &str = "50-nto-";
/// The fields of a MachineConfig's spec besides `kernelArguments`.
pub const OTHER_FIELDS: [&str; 6] =
    ["config", "kernelType", "extensions", "fips", "osImageURL", "baseOSExtensionsContainerImage"];

/// The objects of the group `machineconfiguration.openshift.io`, each kind sorted by name.
pub struct MachineConfigApi<'a> {
    pub pools: Pools,
    pub pool_objects: &'a [Arc<Guarded<MachineConfigPool>>],
    pub stored: &'a [Arc<Guarded<MachineConfig>>],
    /// What each MachineConfig has been decoded to, since many pools may take it.
    pub decoded: Memo,
    /// Whether OpenShift's Machine Config Operator merges them.
    pub is_of_mco: bool,
}

/// A MachineConfig as nodesmith writes it.
#[derive(Clone, Debug, PartialEq)]
pub struct Wanted {
    pub name: String,
    pub labels: BTreeMap<String, String>,
    pub arguments: Vec<String>,
    /// The text of [`BOOT_VALUES_FILE`].
    pub boot_values: Option<String>,
    /// The value of [`ORIGIN_ANNOTATION`].
    pub origin: Option<String>,
}

impl<'a> MachineConfigApi<'a> {
    pub fn new(
        pool_objects: &'a [Arc<Guarded<MachineConfigPool>>],
        stored: &'a [Arc<Guarded<MachineConfig>>],
    ) -> Self {
        let specs = pool_objects
            .iter()
            .map(|pool| (name_of(&**pool), pool.0.as_ref().map(|one| &one.spec)));
        Self {
            pools: Pools::new(specs),
            pool_objects,
            stored,
            decoded: Memo::default(),
            is_of_mco: false,
        }
    }

    /// Whether the MachineConfig bears on the pool. A node has one profile, so a pool does not get the
    /// tuning of another whose role it shares. OpenShift goes by the labels alone.
    pub fn gives(&self, pool: &str, config: &Guarded<MachineConfig>) -> bool {
        let is_anothers = named_by(name_of(config)).is_some_and(|own| own != pool)
            && config.0.as_ref().is_ok_and(is_ours);
        self.pools.takes(pool, config.labels()) && (self.is_of_mco || !is_anothers)
    }

    pub fn config(&self, name: &str) -> Option<&'a MachineConfig> {
        find(self.stored, name)?.0.as_ref().ok()
    }

    pub fn configs(&self) -> impl Iterator<Item = &'a MachineConfig> + use<'a> {
        self.stored.iter().filter_map(|config| config.0.as_ref().ok())
    }
}

impl Wanted {
    pub fn ignition(&self) -> Option<Value> {
        ignition_with(self.boot_values.as_deref())
    }

    pub fn object(&self) -> MachineConfig {
        let kernel_arguments = Some(self.arguments.clone());
        let spec =
            MachineConfigSpec { kernel_arguments, config: self.ignition(), ..Default::default() };
        let mut config = MachineConfig::new(&self.name, spec);
        config.labels_mut().clone_from(&self.labels);
        config.annotations_mut().insert(OUR_MARK.into(), crate::VERSION.into());
        config
            .annotations_mut()
            .extend(self.origin.clone().map(|origin| (ORIGIN_ANNOTATION.into(), origin)));
        config
    }
}

/// The Ignition config that writes this text to [`BOOT_VALUES_FILE`].
pub fn ignition_with(boot_values: Option<&str>) -> Option<Value> {
    let source = format!("data:;base64,{}", data_encoding::BASE64.encode(boot_values?.as_bytes()));
    let file = json!({"path": BOOT_VALUES_FILE, "mode": 0o644, "overwrite": true, "contents": {"source": source}});
    Some(json!({"ignition": {"version": "3.2.0"}, "storage": {"files": [file]}}))
}

/// Whether `spec` asks for nothing but these values, its arguments aside.
pub fn has_only_boot_values(spec: &MachineConfigSpec, boot_values: Option<&str>) -> bool {
    other_fields(spec)
        == other_fields(&MachineConfigSpec {
            config: ignition_with(boot_values),
            ..Default::default()
        })
}

/// The pool whose tuning a MachineConfig of this name holds.
pub fn named_by(machine_config: &str) -> Option<&str> {
    machine_config.strip_prefix(OUR_PREFIX).or(machine_config.strip_prefix(NTO_PREFIX))
}

pub fn is_ours(config: &MachineConfig) -> bool {
    config.annotations().contains_key(OUR_MARK)
}

pub fn arguments(config: &MachineConfig) -> &[String] {
    config.spec.kernel_arguments.as_deref().unwrap_or_default()
}

/// What it asks for besides kernel arguments, by names such as `config.storage.files`.
pub fn other_fields(spec: &MachineConfigSpec) -> BTreeMap<String, Cow<'_, Value>> {
    let mut all = BTreeMap::new();
    for (name, section) in spec.config.iter().filter_map(Value::as_object).flatten() {
        match section.as_object() {
            Some(parts) => {
                let parts = parts.iter().filter(|(key, _)| *key != "version");
                all.extend(
                    parts.map(|(key, part)| (format!("config.{name}.{key}"), Cow::Borrowed(part))),
                );
            }
            None => _ = all.insert(format!("config.{name}"), Cow::Borrowed(section)),
        }
    }
    let fields = [
        ("kernelType", json!(Some(&spec.kernel_type).filter(|kind| *kind != "default"))),
        ("extensions", json!(spec.extensions)),
        ("fips", json!(spec.fips.filter(|is_on| *is_on))),
        ("osImageURL", json!(spec.os_image_url)),
        ("baseOSExtensionsContainerImage", json!(spec.base_os_extensions_container_image)),
    ];
    all.extend(fields.map(|(name, value)| (name.into(), Cow::Owned(value))));
    all.retain(|_, value| !is_blank(value));
    all
}

fn is_blank(value: &Value) -> bool {
    match value {
        Value::Object(map) => map.values().all(is_blank),
        Value::Array(items) => items.is_empty(),
        other => other.is_null() || other == "",
    }
}

pub fn has_only_arguments(spec: &MachineConfigSpec) -> bool {
    other_fields(spec).is_empty()
}
