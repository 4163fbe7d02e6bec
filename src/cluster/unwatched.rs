//! The few objects that planners need so seldom that they are read rather than watched.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::api::{ApiResource, DynamicObject};
use kube::{Api, Client, CustomResourceExt, ResourceExt};

use super::request::{Result, send};
use crate::api::MachineConfigPool;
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
