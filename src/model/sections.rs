//! The content of a NodeState's sections, their revisions, and what changing each one costs.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::api::{
    BootSpec, ControlPlaneSpec, HostFiles, KubeletSpec, NodeStateSpec, RebootSpec, RuntimeSpec,
    Section,
};
use crate::digest::digest;

/// The format of the sections that this release writes.
pub const FORMAT: u32 = 2;

/// One section of a NodeState's spec.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Content {
    /// Shared, since it can be large and many nodes get the same.
    Boot(Arc<BootSpec>),
    /// The same.
    Runtime(Arc<RuntimeSpec>),
    Kubelet(KubeletSpec),
    ControlPlane(ControlPlaneSpec),
    Reboot(RebootSpec),
}

impl Content {
    pub fn of(section: Section, spec: &NodeStateSpec) -> Option<Self> {
        match section {
            Section::Boot => spec.boot.clone().map(Arc::new).map(Self::Boot),
            Section::Runtime => spec.runtime.clone().map(Self::Runtime),
            Section::Kubelet => spec.kubelet.clone().map(Self::Kubelet),
            Section::ControlPlane => spec.control_plane.clone().map(Self::ControlPlane),
            Section::Reboot => spec.reboot.clone().map(Self::Reboot),
        }
    }

    pub fn decode(section: Section, written: &Value) -> serde_json::Result<Self> {
        match section {
            Section::Boot => Deserialize::deserialize(written).map(Self::Boot),
            Section::Runtime => Deserialize::deserialize(written).map(Self::Runtime),
            Section::Kubelet => Deserialize::deserialize(written).map(Self::Kubelet),
            Section::ControlPlane => Deserialize::deserialize(written).map(Self::ControlPlane),
            Section::Reboot => Deserialize::deserialize(written).map(Self::Reboot),
        }
    }

    /// A section that holds only a revision.
    pub fn empty(section: Section, revision: String) -> Self {
        match section {
            Section::Boot => Self::Boot(BootSpec { revision, ..Default::default() }.into()),
            Section::Runtime => {
                Self::Runtime(RuntimeSpec { revision, ..Default::default() }.into())
            }
            Section::Kubelet => Self::Kubelet(KubeletSpec { revision, ..Default::default() }),
            Section::ControlPlane => {
                Self::ControlPlane(ControlPlaneSpec { revision, ..Default::default() })
            }
            Section::Reboot => Self::Reboot(RebootSpec { revision, ..Default::default() }),
        }
    }

    /// The section that asks a host for its original values.
    pub fn restore(section: Section) -> Self {
        Self::empty(section, String::new()).with_revision()
    }

    pub fn section(&self) -> Section {
        match self {
            Self::Boot(_) => Section::Boot,
            Self::Runtime(_) => Section::Runtime,
            Self::Kubelet(_) => Section::Kubelet,
            Self::ControlPlane(_) => Section::ControlPlane,
            Self::Reboot(_) => Section::Reboot,
        }
    }

    pub fn revision(&self) -> &str {
        match self {
            Self::Boot(boot) => &boot.revision,
            Self::Kubelet(KubeletSpec { revision, .. })
            | Self::Reboot(RebootSpec { revision, .. })
            | Self::ControlPlane(ControlPlaneSpec { revision, .. }) => revision,
            Self::Runtime(runtime) => &runtime.revision,
        }
    }

    /// The revision that the operator gives this content.
    pub fn digest(&self) -> String {
        match self {
            Self::Boot(boot) => revision_of_boot(boot),
            other => revision_of(other),
        }
    }

    /// This content as the operator writes it: with its digest as the revision, and its format.
    pub fn with_revision(mut self) -> Self {
        let stamp = (self.digest(), Some(FORMAT));
        match &mut self {
            Self::Boot(boot) => {
                let boot = Arc::make_mut(boot);
                (boot.revision, boot.format) = stamp;
            }
            Self::Runtime(runtime) => {
                let runtime = Arc::make_mut(runtime);
                (runtime.revision, runtime.format) = stamp;
            }
            Self::Kubelet(kubelet) => (kubelet.revision, kubelet.format) = stamp,
            Self::ControlPlane(flags) => (flags.revision, flags.format) = stamp,
            Self::Reboot(_) => {}
        }
        self
    }

    pub fn put_in(self, spec: &mut NodeStateSpec) {
        match self {
            Self::Boot(one) => spec.boot = Some(Arc::unwrap_or_clone(one)),
            Self::Runtime(one) => spec.runtime = Some(one),
            Self::Kubelet(one) => spec.kubelet = Some(one),
            Self::ControlPlane(one) => spec.control_plane = Some(one),
            Self::Reboot(one) => spec.reboot = Some(one),
        }
    }
}

pub fn remove(section: Section, spec: &mut NodeStateSpec) {
    match section {
        Section::Boot => spec.boot = None,
        Section::Runtime => spec.runtime = None,
        Section::Kubelet => spec.kubelet = None,
        Section::ControlPlane => spec.control_plane = None,
        Section::Reboot => spec.reboot = None,
    }
}

/// The digest of a section with its revision left blank. Hosts have acted on these, so the way to
/// compute them can never change.
pub fn revision_of(section: &impl Serialize) -> String {
    let mut section = json!(section);
    section["revision"] = "".into();
    if let Some(fields) = section.as_object_mut() {
        fields.remove("format");
    }
    digest(section.to_string().as_bytes())
}

/// It follows the arguments and files alone, so that another pool with the same is no reason to reboot.
pub fn revision_of_boot(BootSpec { kernel_arguments, host_files, .. }: &BootSpec) -> String {
    revision_of(&BootSpec {
        kernel_arguments: kernel_arguments.clone(),
        host_files: host_files
            .as_ref()
            .map(|set| without_secrets(set).map_or(set.clone(), Arc::new)),
        ..BootSpec::default()
    })
}

/// The digest of a set of files.
pub fn revision_of_files(set: &HostFiles) -> String {
    revision_of(without_secrets(set).as_ref().unwrap_or(set))
}

/// Every node may read a digest, and `plan` must come to the same one without reading any Secret.
/// `None` if the set has no such contents.
fn without_secrets(set: &HostFiles) -> Option<HostFiles> {
    set.files.values().find(|file| file.copy.is_some())?;
    let mut set = set.clone();
    for file in set.files.values_mut().filter(|file| file.copy.is_some()) {
        (file.contents, file.salt) = Default::default();
    }
    Some(set)
}

/// Empty if there are no files.
pub fn files_digest(boot: &BootSpec) -> String {
    match &boot.files {
        Some(set) => set.digest.clone(),
        None => boot.host_files.as_deref().map(revision_of_files).unwrap_or_default(),
    }
}

/// The kubelet's settings that come from a revision. The NodeConfig's frequency hides a revision's own.
pub fn kubelet_of_revision(
    kubelet: &KubeletSpec,
    has_timing: bool,
) -> (&Map<String, Value>, Option<bool>, Option<&String>) {
    let frequency = kubelet.node_status_update_frequency.as_ref().filter(|_| !has_timing);
    (&kubelet.config, kubelet.evented_pleg, frequency)
}

/// The revision of any section that asks for the host's original values.
pub fn restoring_revision() -> &'static str {
    static REVISION: std::sync::LazyLock<String> =
        std::sync::LazyLock::new(|| revision_of(&json!({})));
    &REVISION
}

/// Of a section without files.
pub fn boot_revision(kernel_arguments: &[String]) -> String {
    revision_of(&BootSpec { kernel_arguments: kernel_arguments.to_vec(), ..BootSpec::default() })
}
