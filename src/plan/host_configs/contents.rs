//! The contents that files take from Secrets and ConfigMaps.
//!
//! Whoever may plan can read a revision, so that holds only the name of a copy: a Secret of the operator's
//! that never changes. A rotation gives another name, and the earlier copy lets it be undone.

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::ByteString;
use kube::ResourceExt;
use kube::api::ObjectMeta;

use crate::api::{ContentSource, HostConfig, HostFile, KeyRef, RevisionSource, SourceKind};
use crate::digest::sha256;
use crate::model::known::Unknown;
use crate::model::object::{name_of, position};
use crate::model::views::{ConfigMapView, Guarded, SecretView};
use crate::model::world::World;

/// The start of a copy's name.
pub const COPY_PREFIX: &str = "nodesmith-content-";
const COPY_LABEL: &str = "nodesmith.io/content-copy";
const CONTENT: &str = "content";
const SALT: &str = "salt";
/// Stands for a copy that the operator has yet to make, on the command line.
const UNREAD: &str = "nodesmith-content-unread";

/// Their names by [`describe`], and the copies themselves, stored or not.
type Copies = (BTreeMap<String, String>, Vec<Arc<SecretView>>);

/// What can be read of the operator's namespace.
#[derive(Clone, Copy)]
pub enum Contents<'a> {
    /// On the command line, and where no file has ever had a `contentFrom`.
    Hidden,
    Read {
        secrets: &'a [Arc<SecretView>],
        config_maps: &'a [Arc<ConfigMapView>],
        namespace: &'a str,
    },
}

/// Whether a HostConfig, or a stored version of one, takes contents from somewhere. A copy is deleted
/// before the last version that names it, so none is left behind.
pub fn are_named(
    configs: &[Arc<Guarded<HostConfig>>],
    sources: &[Arc<Guarded<RevisionSource>>],
) -> bool {
    let mut files =
        configs.iter().flat_map(|config| &config.0).flat_map(|config| &config.spec.files);
    let mut stored = sources.iter().flat_map(|source| &source.0).map(|source| &source.spec);
    files.any(|file| file.content_from.is_some())
        || stored.any(|spec| {
            spec.object.kind == SourceKind::HostConfig && spec.content.contains(COPY_PREFIX)
        })
}

/// Names the source in a message, a status and a revision.
pub fn describe(from: &ContentSource) -> String {
    let kind = if from.secret_key_ref.is_some() { "Secret" } else { "ConfigMap" };
    let KeyRef { name, key } =
        from.secret_key_ref.clone().or(from.config_map_key_ref.clone()).unwrap_or_default();
    format!("key {key} of {kind} {name}")
}

/// Gives `file` the contents of the copy with this name.
pub fn fill(file: &mut HostFile, name: &str, copy: Option<&SecretView>) {
    let read = |key| copy.and_then(|copy| copy.data.get(key)).map_or(&[][..], |bytes| &bytes.0);
    file.contents = HostFile::with(read(CONTENT)).contents;
    (file.copy, file.salt) = (Some(name.into()), String::from_utf8_lossy(read(SALT)).into());
}

impl<'a> Contents<'a> {
    pub fn of(world: &'a World) -> Result<Self, Unknown> {
        if !*world.has_applier.required()?
            || !are_named(world.host_configs()?, world.sources.required()?)
        {
            return Ok(Self::Hidden);
        }
        let both = world.secrets.optional()?.zip(world.config_maps.optional()?);
        Ok(both.map_or(Self::Hidden, |(secrets, config_maps)| Self::Read {
            secrets,
            config_maps,
            namespace: &world.settings.namespace,
        }))
    }

    /// Changes whenever one of them does.
    pub fn versions(self) -> Vec<&'a Option<String>> {
        let Self::Read { secrets, config_maps, .. } = self else { return Vec::new() };
        let all = secrets
            .iter()
            .map(|one| &one.metadata)
            .chain(config_maps.iter().map(|one| &one.metadata));
        all.map(|metadata| &metadata.resource_version).collect()
    }

    /// The stored copies.
    pub fn copies(self) -> impl Iterator<Item = &'a Arc<SecretView>> {
        let secrets = if let Self::Read { secrets, .. } = self { secrets } else { &[] };
        secrets.iter().filter(|secret| secret.labels().contains_key(COPY_LABEL))
    }

    pub fn copy(self, name: &str) -> Option<&'a Arc<SecretView>> {
        self.copies().find(|copy| name_of(&***copy) == name)
    }

    /// The copies that the HostConfig needs.
    pub fn resolve(self, config: &HostConfig) -> Result<Copies, String> {
        let (mut names, mut copies) = (BTreeMap::new(), Vec::new());
        for (index, file) in config.spec.files.iter().enumerate() {
            let Some(from) = &file.content_from else { continue };
            let source = describe(from);
            let name = match self {
                Self::Hidden => config
                    .status
                    .as_ref()
                    .and_then(|status| status.copies.get(&source))
                    .map_or(UNREAD, |name| name)
                    .into(),
                Self::Read { namespace, .. } => {
                    let copy = self.copy_of(from).ok_or_else(|| {
                        format!(
                            "spec.files[{index}]: there is no {source} in the namespace {namespace}"
                        )
                    })?;
                    copies.push(copy.clone());
                    copy.name_any()
                }
            };
            names.insert(source, name);
        }
        Ok((names, copies))
    }

    fn copy_of(self, from: &ContentSource) -> Option<Arc<SecretView>> {
        let Self::Read { secrets, config_maps, namespace } = self else { return None };
        let (owner, bytes) = match (&from.secret_key_ref, &from.config_map_key_ref) {
            (Some(KeyRef { name, key }), _) => {
                let secret = &secrets[position(secrets, name, namespace).ok()?];
                (&secret.metadata, &secret.data.get(key)?.0[..])
            }
            (_, Some(KeyRef { name, key })) => {
                let map = &config_maps[position(config_maps, name, namespace).ok()?];
                (
                    &map.metadata,
                    map.data
                        .get(key)
                        .map(String::as_bytes)
                        .or(map.binary_data.get(key).map(|bytes| &bytes.0[..]))?,
                )
            }
            _ => return None,
        };
        // Only who may read the Secret knows its UID, so nobody else can test a guess against the copy's name.
        let salt = sha256(&[owner.uid.as_deref().unwrap_or_default().as_bytes(), bytes].concat());
        let name = format!("{COPY_PREFIX}{}", &sha256(salt.as_bytes())[..20]);
        // A Secret that was made again with the same contents changes nothing.
        let same =
            || self.copies().find(|copy| copy.data.get(CONTENT).is_some_and(|own| own.0 == bytes));
        Some(self.copy(&name).or_else(same).cloned().unwrap_or_else(|| {
            let metadata = ObjectMeta {
                name: Some(name),
                labels: Some([(COPY_LABEL.into(), "true".into())].into()),
                ..ObjectMeta::default()
            };
            let data = [
                (CONTENT.into(), ByteString(bytes.into())),
                (SALT.into(), ByteString(salt.into())),
            ]
            .into();
            Arc::new(SecretView { metadata, data })
        }))
    }
}
