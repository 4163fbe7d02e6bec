//! Moves the large parts of a NodeFeature into SharedFeatures.

use kube::Api;
use kube::api::PostParams;
use serde_json::{Value, json};
use tracing::warn;

use crate::api::{NodeFeatureSpec, SharedFeature, SharedFeatureSpec};
use crate::cluster::status_code;
use crate::digest::sha256;
use crate::message::describe;
use crate::nfd::{CORES_FEATURE, CPU_FEATURE};

/// A reference costs 65 bytes, and each SharedFeature is one more object.
const LEAST_BYTES: usize = 512;

/// Network interfaces differ on every node, and kernel arguments must not wait on a shared object.
fn is_worth_sharing(feature: &str) -> bool {
    !feature.starts_with("network.")
        && ![CPU_FEATURE, CORES_FEATURE, "cpu.model", "kernel.version"].contains(&feature)
}

/// Each part as the JSON pointer to it, and as a spec of its own.
fn parts(spec: &Value) -> Vec<(String, Value)> {
    let kinds = spec["features"].as_object().into_iter().flatten();
    let features = kinds.flat_map(|(kind, all)| {
        let all = all
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(name, _)| is_worth_sharing(name) && !name.contains(['/', '~']));
        all.map(move |(name, set)| {
            (format!("/features/{kind}/{name}"), json!({"features": {kind: {name: set}}}))
        })
    });
    features.chain([("/labels".into(), json!({"labels": spec["labels"]}))]).collect()
}

/// Gives what stays in the NodeFeature, and the names of the SharedFeatures that hold the rest.
pub async fn share(
    api: &Api<SharedFeature>,
    spec: &NodeFeatureSpec,
) -> kube::Result<(NodeFeatureSpec, Vec<String>)> {
    let (mut rest, mut names) = (json!(spec), Vec::new());
    for (pointer, part) in parts(&rest) {
        let content = part.to_string();
        let name = sha256(content.as_bytes());
        if content.len() >= LEAST_BYTES && store(api, &name, content).await? {
            let (parent, key) = pointer.rsplit_once('/').unwrap_or_default();
            rest.pointer_mut(parent)
                .and_then(Value::as_object_mut)
                .map(|parent| parent.remove(key));
            names.push(name);
        }
    }
    Ok((serde_json::from_value(rest).map_err(kube::Error::SerdeError)?, names))
}

/// Says whether the cluster now has this content under this name. If another node has put something
/// else there, the part stays in the NodeFeature, so squatting on a name gains nothing.
async fn store(api: &Api<SharedFeature>, name: &str, content: String) -> kube::Result<bool> {
    let wanted = SharedFeature::new(name, SharedFeatureSpec { content });
    let stored = async {
        match api.get_opt(name).await? {
            Some(stored) => Ok(stored),
            None => match api.create(&PostParams::default(), &wanted).await {
                Err(error) if status_code(&error) == Some(409) => api.get(name).await,
                created => created,
            },
        }
    };
    match stored.await {
        Ok(stored) => Ok(stored.spec == wanted.spec),
        Err(error) if matches!(status_code(&error), Some(403 | 404)) => {
            warn!(
                error = describe(&error),
                "a feature cannot be shared, so it stays in the NodeFeature"
            );
            Ok(false)
        }
        Err(error) => Err(error),
    }
}
