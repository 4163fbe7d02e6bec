//! One version of one object, and what it asks of hosts.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use kube::{Resource, ResourceExt};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};

use crate::api::{
    ConfigFile, HostFile, HostFiles, KubeletSpec, NodeTuning, PerformanceProfile, Placement,
    RevisionSourceSpec, RuntimeSpec, SourceKind, SourceName, SourceRef,
};
use crate::digest::sha256;
use crate::model::object::name_of;
use crate::model::views::SecretView;
use crate::model::{ignition, render};
use crate::plan::host_configs::{Wishes, contents};
use crate::plan::{kubelet, performance};

/// Changes of a NodeTuning with this annotation wait for a reboot.
pub const DEFERRED_ANNOTATION: &str = "tuned.openshift.io/deferred";

/// An object as a revision holds it.
pub struct Frozen {
    pub spec: RevisionSourceSpec,
    /// The name of its RevisionSource.
    pub digest: String,
    /// Of a HostConfig: the Secrets that have its files' contents.
    pub copies: Vec<Arc<SecretView>>,
    demands: OnceLock<Result<Demands, String>>,
}

/// What one object asks of hosts.
#[derive(Default)]
pub struct Demands {
    pub arguments: Vec<String>,
    pub files: ignition::Merged,
    pub tuning: Option<NodeTuning>,
    pub kubelet: Option<KubeletSpec>,
    pub wishes: Option<Wishes>,
    pub imported: Option<ImportedSettings>,
}

/// What a pool's hosts ran before it had revisions, where that differs from its objects. Each part
/// that is set replaces theirs.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ImportedSettings {
    pub arguments: Option<Vec<String>>,
    pub files: Option<HostFiles>,
    pub runtime: Option<Arc<RuntimeSpec>>,
    pub kubelet: Option<KubeletSpec>,
}

/// The content of a RevisionSource.
#[derive(Serialize, Deserialize)]
struct FrozenContent<S> {
    spec: S,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    annotations: BTreeMap<String, String>,
}

impl Frozen {
    /// Freezes a spec, along with the annotations that change its meaning.
    pub fn new(
        kind: SourceKind,
        name: &str,
        spec: &impl Serialize,
        annotations: BTreeMap<String, String>,
    ) -> Self {
        let content =
            serde_json::to_string(&FrozenContent { spec, annotations }).unwrap_or_default();
        Self::stored(RevisionSourceSpec { object: SourceName { kind, name: name.into() }, content })
    }

    pub fn stored(spec: RevisionSourceSpec) -> Self {
        let text = format!("{:?}\n{}\n{}", spec.object.kind, spec.object.name, spec.content);
        // Whoever writes an object must not be able to give it the name of another's.
        let digest = sha256(text.as_bytes())[..32].to_owned();
        Self { spec, digest, copies: Vec::new(), demands: OnceLock::new() }
    }

    pub fn with_copies(self, copies: Vec<Arc<SecretView>>) -> Self {
        Self { copies, ..self }
    }

    /// The names of the copies that it needs.
    pub fn copy_names(&self) -> Vec<String> {
        if self.spec.object.kind != SourceKind::HostConfig {
            return Vec::new();
        }
        self.content::<IgnoredAny>()
            .map(|content| content.annotations.into_values().collect())
            .unwrap_or_default()
    }

    /// The digest of its spec alone, for a HostConfig that takes contents from elsewhere.
    pub fn spec_digest(&self) -> Option<String> {
        let has_copies = self.spec.object.kind == SourceKind::HostConfig
            && self.spec.content.contains(contents::COPY_PREFIX);
        let content = has_copies.then(|| self.content::<serde_json::Value>())?.ok()?;
        Some(sha256(content.spec.to_string().as_bytes())[..32].into())
    }

    /// Of a valid HostConfig.
    pub fn wishes(&self) -> Option<&Wishes> {
        self.demands().ok()?.wishes.as_ref()
    }

    pub fn of_tuning(tuning: &NodeTuning) -> Self {
        let annotations = annotations_where(tuning, |key| key == DEFERRED_ANNOTATION);
        Self::new(SourceKind::NodeTuning, name_of(tuning), &tuning.spec, annotations)
    }

    pub fn of_profile(profile: &PerformanceProfile) -> Self {
        let annotations = annotations_where(profile, performance::changes_settings);
        Self::new(SourceKind::PerformanceProfile, name_of(profile), &profile.spec, annotations)
    }

    /// This version, in a pool whose selectors make this of it.
    pub fn placed(&self, place: Placement) -> SourceRef {
        SourceRef { object: self.spec.object.clone(), digest: self.digest.clone(), place }
    }

    /// It is decoded at the first call, since a pool at rest needs little of it.
    pub fn demands(&self) -> Result<&Demands, &String> {
        self.demands.get_or_init(|| self.decode()).as_ref()
    }

    fn content<S: DeserializeOwned>(&self) -> Result<FrozenContent<S>, String> {
        serde_json::from_str(&self.spec.content)
            .map_err(|_| "its stored copy cannot be read".into())
    }

    fn decode(&self) -> Result<Demands, String> {
        let (name, mut demands) = (&self.spec.object.name, Demands::default());
        match self.spec.object.kind {
            SourceKind::MachineConfig => {
                let read = render::read(&self.content()?.spec);
                (demands.arguments, demands.files) = read.map_err(|fault| fault.to_string())?;
            }
            SourceKind::NodeTuning => {
                let FrozenContent { spec, annotations } = self.content()?;
                let mut tuning = NodeTuning::new(name, spec);
                tuning.metadata.annotations = Some(annotations);
                demands.tuning = Some(tuning);
            }
            SourceKind::PerformanceProfile => {
                let FrozenContent { spec, annotations } = self.content()?;
                let mut profile = PerformanceProfile::new(name, spec);
                profile.metadata.annotations = Some(annotations);
                let (tuning, fields) = performance::parts(&profile)?;
                demands.tuning = Some(tuning);
                demands.kubelet = Some(kubelet::of_fields(fields));
            }
            SourceKind::KubeletConfig | SourceKind::NodeConfig => {
                demands.kubelet = Some(self.content()?.spec)
            }
            SourceKind::HostConfig => {
                let FrozenContent { spec, annotations: copies } = self.content()?;
                let fill = |written: &ConfigFile, file: &mut HostFile| {
                    if let Some(name) = written
                        .content_from
                        .as_ref()
                        .and_then(|from| copies.get(&contents::describe(from)))
                    {
                        contents::fill(
                            file,
                            name,
                            self.copies
                                .iter()
                                .map(|copy| &**copy)
                                .find(|copy| name_of(*copy) == name),
                        );
                    }
                };
                demands.wishes = Some(Wishes::of(&spec, fill)?);
            }
            SourceKind::Imported => demands.imported = Some(self.content()?.spec),
        }
        Ok(demands)
    }
}

fn annotations_where(
    object: &impl Resource,
    counts: impl Fn(&str) -> bool,
) -> BTreeMap<String, String> {
    let mut annotations = object.annotations().clone();
    annotations.retain(|key, _| counts(key));
    annotations
}
