//! The few objects that planners need so seldom that they are read rather than watched.

use std::collections::BTreeSet;

use k8s_openapi::api::apps::v1::DaemonSet;
use k8s_openapi::api::core::v1::Node;
use k8s_openapi::api::storage::v1::VolumeAttachment;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::api::{ApiResource, DynamicObject, ListParams};
use kube::{Api, Client, CustomResourceExt, ResourceExt};

use super::request::{Result, list, send};
use crate::api::MachineConfigPool;
use crate::model::kured::Lock;
use crate::model::openshift::{OPERATORS, OpenShift, node_config_resource, operator_resource};

/// On the CRDs that the chart installs.
const OUR_CRD: (&str, &str) = ("app.kubernetes.io/part-of", "nodesmith");

/// `None` on a cluster without OpenShift's node config.
pub async fn openshift(client: &Client) -> Result<Option<OpenShift>> {
    let Some(node_config) = get(client, node_config_resource()).await? else { return Ok(None) };
    let [first, second] = OPERATORS.map(operator_resource);
    let operators = [get(client, first).await?, get(client, second).await?];
    Ok(Some(OpenShift { node_config, operators }))
}

async fn get(client: &Client, resource: ApiResource) -> Result<Option<DynamicObject>> {
    let api = Api::all_with(client.clone(), &resource);
    let step = || format!("reading {}.{}", resource.kind, resource.group);
    match send(step, api.get("cluster")).await {
        Err(error) if error.code() == Some(404) => Ok(None),
        found => found.map(Some),
    }
}

pub async fn owns_pool_crd(client: &Client) -> Result<bool> {
    let (api, name) =
        (Api::<CustomResourceDefinition>::all(client.clone()), MachineConfigPool::crd_name());
    let crd = send(|| format!("reading CRD {name}"), api.get_metadata(name)).await?;
    Ok(crd.labels().get(OUR_CRD.0).is_some_and(|value| value == OUR_CRD.1))
}

/// `None` where kured is not installed.
pub async fn kured(client: &Client, namespace: &str, name: &str) -> Result<Option<Lock>> {
    let api = Api::<DaemonSet>::namespaced(client.clone(), namespace);
    let found =
        send(|| format!("reading kured's DaemonSet {namespace}/{name}"), api.get_opt(name)).await?;
    Ok(found.as_ref().map(Lock::of))
}

/// The volumes that are mounted on a node or attached to it.
pub async fn volumes_on(client: &Client, node: &str) -> Result<Vec<String>> {
    let step = || format!("reading the volumes of Node {node}");
    let status =
        send(step, Api::<Node>::all(client.clone()).get(node)).await?.status.unwrap_or_default();
    let mut volumes = BTreeSet::from_iter(status.volumes_in_use.into_iter().flatten());
    volumes.extend(status.volumes_attached.into_iter().flatten().map(|volume| volume.name));
    // VolumeAttachments cannot be selected by node, so they are listed only as the last thing.
    if volumes.is_empty() {
        let attachments =
            list(Api::<VolumeAttachment>::all(client.clone()), ListParams::default()).await?;
        let own =
            attachments.iter().flatten().filter(|attachment| attachment.spec.node_name == node);
        volumes.extend(own.map(|attachment| format!("VolumeAttachment {}", attachment.name_any())));
    }
    Ok(volumes.into_iter().collect())
}
