//! The NodeConfig becomes NodeStates, cgroup MachineConfigs and a status.

mod cgroups;
mod openshift;
pub(super) mod plan;
mod profiles;
mod progress;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use kube::api::{Patch, PatchParams};
use kube_runtime::controller::Action;
use serde_json::json;

use super::cache::Guarded;
use super::context::{Context, Result};
use super::events::{Noticeboard, Subject};
use super::{controller, node_states};
use crate::api::{NodeConfig, NodeConfigSpec};
use crate::message::describe;
use openshift::OpenShift;
use plan::{Observed, Plan};

/// Holds a deleted NodeConfig until every host has its own values back.
const FINALIZER: &str = "nodesmith.io/restore-hosts";
/// OpenShift's objects are read, not watched.
const OPENSHIFT_POLL: Duration = Duration::from_secs(5);

pub async fn run(context: Arc<Context>) {
    let caches = &context.caches;
    let changes = [
        caches.configs.changes(),
        caches.states.changes(),
        caches.nodes.changes(),
        caches.pools.changes(),
        caches.machine_configs.changes(),
        caches.cluster_operators.changes(),
    ];
    let noticeboard = Arc::new(Noticeboard::default());
    controller::for_cluster("latency", context.clone(), changes, || {
        reconcile(context.clone(), noticeboard.clone())
    })
    .await;
}

async fn reconcile(context: Arc<Context>, noticeboard: Arc<Noticeboard>) -> Result<Action> {
    let caches = &context.caches;
    let is_known =
        caches.configs.is_current() && caches.states.is_current() && caches.nodes.is_current();
    let (true, Some(api), Some(mco_runs)) =
        (is_known, caches.machine_config_api(), caches.mco_runs())
    else {
        return Ok(Action::await_change());
    };
    let stored = caches.configs.get("cluster");
    let malformed = stored.iter().filter_map(|stored| {
        Some(Subject::of(&**stored).warning(
            "Malformed",
            &format!("nothing changes until it is mended: {}", stored.0.as_ref().err()?),
        ))
    });
    noticeboard.show(malformed.collect(), &context).await?;
    let Ok(config) = stored.as_ref().map(|stored| stored.0.as_ref()).transpose() else {
        return Ok(Action::await_change());
    };
    let wanted = plan::wanted(config);
    if let Some(config) =
        config.filter(|config| !is_held(config) && wanted != NodeConfigSpec::default())
    {
        return set_finalizer(&context, config, true).await.map(|()| Action::await_change());
    }

    let may_hand_over = context.options.manage_openshift_node_config && config.is_some();
    let openshift = if may_hand_over { OpenShift::read(&context).await? } else { None };
    let states = caches.states.all();
    let nodes =
        if config.is_some() || !states.is_empty() { caches.nodes.all() } else { Vec::new() };
    let (states, api, hands_over) =
        (node_states::by_name(&states), api.as_ref(), openshift.is_some());
    let observed = Observed { config, nodes: &nodes, states, api, mco_runs, hands_over };
    let mut plan = tracing::debug_span!("evaluate").in_scope(|| plan::plan(&observed));
    let mut result = write(&context, config, &mut plan).await;
    if let Some(handover) = openshift.map(|openshift| {
        openshift.plan(&wanted, api, 3 * context.options.settle_time, Timestamp::now())
    }) {
        if let Some(patch) = &handover.patch {
            result = result.and(OpenShift::write(&context, patch).await);
        }
        plan.progress.handover = handover.waiting;
    }
    if let Some(error) = result.as_ref().err().filter(|error| !error.is_stale()) {
        plan.progress.problems.push(("WriteFailed", describe(error)));
    }
    if let Some(config) = config {
        let is_over =
            wanted == NodeConfigSpec::default() && plan.progress.is_clear() && result.is_ok();
        let status = plan.progress.status(config, Timestamp::now());
        if is_over && is_held(config) {
            result = set_finalizer(&context, config, false).await;
        } else if config.status.as_ref() != Some(&status) {
            let api = context.api::<Guarded<NodeConfig>>();
            result = result.and(context.write_status(&api, config, &status).await);
        }
    }
    result
        .map(|()| if hands_over { Action::requeue(OPENSHIFT_POLL) } else { Action::await_change() })
}

async fn write(context: &Context, config: Option<&NodeConfig>, plan: &mut Plan<'_>) -> Result {
    let mut result = Ok(());
    for edit in &plan.machine_configs {
        result = result.and(edit.write(context, config.map(Subject::of)).await);
    }
    let writes = plan.states.drain(..);
    let writes = writes.map(|(node, state, edits)| node_states::write(context, node, state, edits));
    result.and(context.write_all(writes).await)
}

fn is_held(config: &NodeConfig) -> bool {
    config.finalizers().iter().any(|name| name == FINALIZER)
}

async fn set_finalizer(context: &Context, config: &NodeConfig, holds: bool) -> Result {
    let others = config.finalizers().iter().map(String::as_str).filter(|name| *name != FINALIZER);
    let finalizers: Vec<_> = others.chain(holds.then_some(FINALIZER)).collect();
    let patch = Patch::Merge(
        json!({"metadata": {"resourceVersion": config.resource_version(), "finalizers": finalizers}}),
    );
    let (api, params) = (context.api::<Guarded<NodeConfig>>(), PatchParams::default());
    let step = || "writing the NodeConfig's finalizer".into();
    context.write(step, api.patch("cluster", &params, &patch)).await.map(drop)
}
