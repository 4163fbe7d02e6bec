//! Makes the pools `master` and `worker` on a cluster that has our MachineConfig API and no pools.

use std::sync::Arc;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::api::{Patch, PatchParams, PostParams};
use kube::{CustomResourceExt, ResourceExt};
use kube_runtime::controller::Action;
use serde_json::json;
use tracing::info;

use super::cache::CONTROL_PLANE_LABEL;
use super::context::{Context, Result, send};
use super::controller;
use crate::api::{MachineConfigPool, MachineConfigPoolSpec};
use crate::pools::{MASTER, ROLE_LABEL, WORKER};

/// On `worker` until `master` exists too, so that a successor finishes the job.
const UNFINISHED: &str = "nodesmith.io/creating-default-pools";
/// On the CRDs that the chart installs.
const OUR_CRD: (&str, &str) = ("app.kubernetes.io/part-of", "nodesmith");

pub async fn run(context: Arc<Context>) {
    let changes = [context.caches.pools.changes(), context.caches.cluster_operators.changes()];
    controller::for_cluster("pools", context.clone(), changes, || reconcile(context.clone())).await;
}

async fn reconcile(context: Arc<Context>) -> Result<Action> {
    let is_current = context.caches.pools.is_current();
    let pools = context.caches.pools.all();
    let is_unfinished = pools.iter().any(|pool| pool.annotations().contains_key(UNFINISHED));
    let is_due = is_current && (pools.is_empty() || is_unfinished);
    if !is_due || context.caches.mco_runs() != Some(false) || !crd_is_ours(&context).await? {
        return Ok(Action::await_change());
    }
    let api = context.api::<MachineConfigPool>();
    for name in [WORKER, MASTER]
        .into_iter()
        .filter(|name| pools.iter().all(|pool| pool.name_any() != *name))
    {
        context
            .write(
                || format!("creating pool {name}"),
                api.create(&PostParams::default(), &pool(name)),
            )
            .await?;
        info!(pool = name, "created a default pool");
    }
    let finished = Patch::Merge(json!({"metadata": {"annotations": {UNFINISHED: null}}}));
    context
        .write(
            || format!("finishing pool {WORKER}"),
            api.patch(WORKER, &PatchParams::default(), &finished),
        )
        .await?;
    Ok(Action::await_change())
}

async fn crd_is_ours(context: &Context) -> Result<bool> {
    let (api, name) = (context.api::<CustomResourceDefinition>(), MachineConfigPool::crd_name());
    let crd = send(|| format!("reading CRD {name}"), api.get_metadata(name)).await?;
    Ok(crd.labels().get(OUR_CRD.0).is_some_and(|value| value == OUR_CRD.1))
}

pub fn pool(name: &str) -> MachineConfigPool {
    use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement};
    let operator = if name == MASTER { "Exists" } else { "DoesNotExist" }.into();
    let on_role =
        LabelSelectorRequirement { key: CONTROL_PLANE_LABEL.into(), operator, values: None };
    let spec = MachineConfigPoolSpec {
        node_selector: Some(LabelSelector {
            match_expressions: Some(vec![on_role]),
            match_labels: None,
        }),
        machine_config_selector: Some(LabelSelector {
            match_labels: Some([(ROLE_LABEL.into(), name.into())].into()),
            match_expressions: None,
        }),
        ..Default::default()
    };
    let mut pool = MachineConfigPool::new(name, spec);
    pool.metadata.annotations =
        (name == WORKER).then(|| [(UNFINISHED.into(), String::new())].into());
    pool
}
