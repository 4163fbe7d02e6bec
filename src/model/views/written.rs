//! The answers to patches, of which only the new resource version is read.

use kube::api::ObjectMeta;
use serde::Deserialize;

use super::resource::cluster_resource;

#[derive(Clone, Debug, Deserialize)]
pub struct WrittenNode {
    #[serde(deserialize_with = "version_only")]
    pub metadata: ObjectMeta,
}

cluster_resource!(WrittenNode: "Node", "", "v1", "nodes", metadata_only = true);

fn version_only<'de, D: serde::Deserializer<'de>>(input: D) -> Result<ObjectMeta, D::Error> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Version {
        resource_version: Option<String>,
    }
    Ok(ObjectMeta {
        resource_version: Version::deserialize(input)?.resource_version,
        ..Default::default()
    })
}
