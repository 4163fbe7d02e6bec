//! SharedFeatures, and NodeFeatures made whole with them.

use std::sync::Arc;

use kube::api::ObjectMeta;
use serde::Deserialize;

use super::kinds::{FeatureSpec, FeatureView};
use super::metadata::{SlimMeta, View};
use crate::api::{SharedFeature, SharedFeatureSpec};
use crate::compact::Pairs;
use crate::digest::sha256;
use crate::model::object::namespace_of;
use crate::rules::Facts;

#[derive(Clone, Debug, kube::Resource, Deserialize)]
#[resource(inherit = "SharedFeature")]
#[serde(from = "Wire")]
pub struct SharedView {
    pub metadata: ObjectMeta,
    /// `None` unless the content is what the name says, so that nobody can forge it.
    pub part: Option<FeatureSpec>,
    /// The size of its content.
    pub bytes: usize,
}

impl View for SharedView {}

#[derive(Deserialize)]
struct Wire {
    metadata: SlimMeta,
    #[serde(default)]
    spec: SharedFeatureSpec,
}

impl From<Wire> for SharedView {
    fn from(Wire { metadata, spec }: Wire) -> Self {
        let metadata = metadata.identity();
        let content =
            Some(&spec.content).filter(|text| metadata.name == Some(sha256(text.as_bytes())));
        let part = content.and_then(|text| serde_json::from_str::<FeatureSpec>(text).ok());
        Self {
            metadata,
            bytes: spec.content.len(),
            part: part.map(|part| FeatureSpec { features: part.features.of_many(), ..part }),
        }
    }
}

/// The NodeFeature with its shared parts put in. If one is missing, it stays as it is.
/// `find` takes a namespace and a name.
pub fn make_whole(
    feature: Arc<FeatureView>,
    find: impl Fn(&str, &str) -> Option<Arc<SharedView>>,
) -> Arc<FeatureView> {
    let whole = || {
        let own = feature.spec.as_ref().ok().filter(|_| !feature.shared.is_empty())?;
        let parts = feature
            .shared
            .iter()
            .map(|(name, _)| find(namespace_of(&*feature), name)?.part.clone());
        let parts: Vec<_> = parts.chain([Some(own.clone())]).collect::<Option<_>>()?;
        let labels = match &Vec::from_iter(parts.iter().filter(|part| !part.labels.is_empty()))[..]
        {
            [only] => only.labels.clone(),
            several => several.iter().flat_map(|part| part.labels.iter()).collect(),
        };
        let spec =
            FeatureSpec { features: Facts::merge(parts.iter().map(|part| &part.features)), labels };
        Some(Arc::new(FeatureView {
            spec: Ok(spec),
            shared: Pairs::default(),
            ..FeatureView::clone(&feature)
        }))
    };
    whole().unwrap_or(feature)
}
