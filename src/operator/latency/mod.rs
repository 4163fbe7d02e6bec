//! The NodeConfig becomes NodeStates, cgroup MachineConfigs and a status.

mod cgroups;
mod plan;
mod profiles;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use kube_runtime::controller::Action;

use super::cache::Guarded;
use super::context::{Context, Result};
use super::events::{Noticeboard, Subject};
use super::{controller, node_states};
use crate::api::NodeConfig;
use crate::syntax::message::describe;
use plan::Observed;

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

    let states = caches.states.all();
    let nodes =
        if config.is_some() || !states.is_empty() { caches.nodes.all() } else { Vec::new() };
    let states = states.iter().filter_map(|state| state.0.as_ref().ok()).collect();
    let mut plan =
        plan::plan(&Observed { config, nodes: &nodes, states, api: api.as_ref(), mco_runs });
    let mut result = Ok(());
    for edit in &plan.machine_configs {
        result = result.and(edit.write(&context, config.map(Subject::of)).await);
    }
    let writes = plan
        .states
        .drain(..)
        .map(|(node, state, edits)| node_states::write(&context, node, state, edits));
    result = result.and(context.write_all(writes.collect()).await);
    if let Some(error) = result.as_ref().err().filter(|error| !error.is_stale()) {
        plan.progress.problems.push(("WriteFailed", describe(error)));
    }
    if let Some(config) = config {
        let status = plan.progress.status(config, Timestamp::now());
        if config.status.as_ref() != Some(&status) {
            result = result.and(
                context.write_status(&context.api::<Guarded<NodeConfig>>(), config, &status).await,
            );
        }
    }
    result.map(|()| Action::await_change())
}
