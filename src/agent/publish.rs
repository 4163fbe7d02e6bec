//! Brings this node's NodeFeature in line with what was discovered.

use k8s_openapi::api::core::v1::{Node, Pod};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::api::PostParams;
use kube::{Api, Resource, ResourceExt};
use tracing::info;

use super::config::Owner;
use crate::api::{NodeFeature, NodeFeatureSpec};
use crate::cluster::Connection;
use crate::nfd::{
    MISSING_ANNOTATION, NODE_NAME_LABEL, SHARED_ANNOTATION, WORKER_VERSION_ANNOTATION,
};
use crate::telemetry::{Cause, TRACE_ANNOTATION};

pub struct Publisher {
    pub connection: Connection,
    pub node_name: String,
    pub shares: bool,
    api: Api<NodeFeature>,
}

/// What the API server is known to hold.
pub struct Published {
    pub spec: NodeFeatureSpec,
    pub resource_version: Option<String>,
    /// The owners that were asked for, if all of them were found.
    pub owners: Option<Vec<Owner>>,
}

pub fn node_feature(node_name: &str, spec: NodeFeatureSpec) -> NodeFeature {
    let mut object = NodeFeature::new(node_name, spec);
    object.labels_mut().insert(NODE_NAME_LABEL.into(), node_name.into());
    object.annotations_mut().insert(WORKER_VERSION_ANNOTATION.into(), crate::VERSION.into());
    object
}

/// The object to write in place of `current`, unless nothing differs. Others' metadata stays, but
/// their owner references do not: a leftover one would have the object collected with its owner.
fn update(current: &NodeFeature, wanted: &NodeFeature) -> Option<NodeFeature> {
    let mut metadata = current.metadata.clone();
    metadata.labels.get_or_insert_default().extend(wanted.labels().clone());
    metadata
        .annotations
        .get_or_insert_default()
        .retain(|key, _| ![SHARED_ANNOTATION, MISSING_ANNOTATION].contains(&&**key));
    metadata.annotations.get_or_insert_default().extend(wanted.annotations().clone());
    metadata.owner_references = wanted.metadata.owner_references.clone();
    let differs = metadata != current.metadata || wanted.spec != current.spec;
    differs.then(|| NodeFeature { metadata, spec: wanted.spec.clone() })
}

/// Lets the operator go on with this trace.
fn traced(mut object: NodeFeature) -> NodeFeature {
    object
        .annotations_mut()
        .extend(Cause::current().map(|cause| (TRACE_ANNOTATION.into(), cause.annotation())));
    object
}

impl Publisher {
    pub fn new(connection: Connection, node_name: &str) -> Self {
        let api = Api::namespaced(connection.client_without_retries.clone(), &connection.namespace);
        Self { connection, node_name: node_name.to_owned(), shares: false, api }
    }

    pub async fn publish(
        &self,
        spec: NodeFeatureSpec,
        owners: &[Owner],
    ) -> kube::Result<Published> {
        let mut references = Vec::new();
        for owner in owners {
            references.extend(self.find(*owner).await?);
        }
        let all_found = references.len() == owners.len();
        let (own, shared) = match self.shares {
            true => {
                let api = Api::namespaced(
                    self.connection.client_without_retries.clone(),
                    &self.connection.namespace,
                );
                super::share::share(&api, &spec).await?
            }
            false => (spec.clone(), Vec::new()),
        };
        let mut wanted = node_feature(&self.node_name, own);
        wanted
            .annotations_mut()
            .extend((!shared.is_empty()).then(|| (SHARED_ANNOTATION.into(), shared.join(","))));
        wanted.metadata.owner_references =
            Some(references).filter(|references| !references.is_empty());
        let post = PostParams::default();
        let stored = match self.api.get_opt(&self.node_name).await? {
            None => self
                .api
                .create(&post, &traced(wanted.clone()))
                .await
                .inspect(|_| info!("NodeFeature created"))?,
            Some(current) => match update(&current, &wanted) {
                Some(new) => self
                    .api
                    .replace(&self.node_name, &post, &traced(new))
                    .await
                    .inspect(|_| info!("NodeFeature updated"))?,
                None => current,
            },
        };
        let owners = all_found.then(|| owners.to_vec());
        Ok(Published { spec, resource_version: stored.resource_version(), owners })
    }

    async fn find(&self, owner: Owner) -> kube::Result<Option<OwnerReference>> {
        let client = self.connection.client_without_retries.clone();
        let pod_name = std::env::var("POD_NAME").ok();
        let reference = match (owner, pod_name) {
            (Owner::Node, _) => {
                let node = Api::<Node>::all(client).get_metadata_opt(&self.node_name).await?;
                node.and_then(|node| node.owner_ref(&()))
            }
            (Owner::Pod, Some(name)) => std::env::var("POD_UID").ok().map(|uid| OwnerReference {
                api_version: "v1".into(),
                kind: "Pod".into(),
                name,
                uid,
                ..Default::default()
            }),
            (Owner::Ds, Some(name)) => {
                let pod = Api::<Pod>::namespaced(client, &self.connection.namespace)
                    .get_metadata(&name)
                    .await?;
                pod.owner_references().iter().find(|owner| owner.kind == "DaemonSet").cloned()
            }
            (_, None) => None,
        };
        Ok(reference
            .map(|reference| OwnerReference { block_owner_deletion: Some(false), ..reference }))
    }
}
