//! NodeTunings become one MachineConfig a pool, and the settings that need no reboot.

pub(super) mod findings;
pub(super) mod pins;
pub(super) mod plan;
mod pool;
mod runtime;
pub(super) mod select;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use kube::api::{Patch, PatchParams};
use kube_runtime::controller::Action;
use serde_json::json;
use tracing::{Instrument, debug_span};

use super::cache::{Guarded, NodeView, WrittenNode, name_of};
use super::context::{Context, Result};
use super::events::{Noticeboard, Subject};
use super::{controller, node_states};
use crate::api::NodeTuning;
use crate::message::describe;
use plan::{Change, Observed};
use select::Host;

pub async fn run(context: Arc<Context>) {
    let caches = &context.caches;
    let changes = [
        caches.tunings.changes(),
        caches.nodes.changes(),
        caches.features.changes_where(|_, before, after| Host::is_changed_by(before, after)),
        caches.pods.changes(),
        caches.pools.changes(),
        caches.machine_configs.changes(),
        caches.states.changes(),
        caches.appliers.changes(),
    ];
    let noticeboard = Arc::new(Noticeboard::default());
    controller::for_cluster("tuning", context.clone(), changes, || {
        reconcile(context.clone(), noticeboard.clone())
    })
    .await;
}

pub fn needs_pods(context: &Context) -> bool {
    context.options.match_pod_labels && select::any_looks_at_pods(&context.caches.tunings.all())
}

async fn reconcile(context: Arc<Context>, noticeboard: Arc<Noticeboard>) -> Result<Action> {
    let caches = &context.caches;
    // Asked before anything is read: a cache that syncs in between would have read as empty.
    let is_known = caches.tunings.is_current()
        && caches.nodes.is_current()
        && caches.features.is_known()
        && caches.states.is_known();
    let tunings = caches.tunings.all();
    let needs_pods = context.options.match_pod_labels && select::any_looks_at_pods(&tunings);
    let is_known = is_known && (!needs_pods || caches.pods.is_current());
    let (true, Some(api), Some(has_applier)) =
        (is_known, caches.machine_config_api(), caches.has_applier())
    else {
        return Ok(Action::await_change());
    };
    let states = caches.states.all();
    let states = node_states::by_name(&states);
    // With no NodeTuning there is only pruning to do, and pins and settings to remove.
    let nodes = caches.nodes.store().state_filter(|node| {
        !tunings.is_empty() || pins::is_pinned(node) || states.contains_key(node.name())
    });
    let states = (has_applier && caches.states.is_current()).then_some(states);
    let hosts: Vec<_> = nodes.iter().map(|node| host(&context, node)).collect();
    let observed = Observed {
        tunings: &tunings,
        hosts: &hosts,
        api: api.as_ref(),
        states,
        options: &context.options,
    };
    let plan::Plan { changes, states, mut findings } =
        debug_span!("evaluate").in_scope(|| plan::plan(&observed));

    let writes = states
        .into_iter()
        .map(|(node, state, edits)| node_states::write(&context, node, state, edits));
    let mut result = context.write_all(writes).await;
    for change in &changes {
        let written = write(&context, change)
            .instrument(debug_span!(
                "write",
                object = change.tuning.map(name_of),
                pool = change.pool
            ))
            .await;
        if let (Err(error), Some(tuning)) = (&written, change.tuning) {
            if error.is_stale() {
                return written.map(|()| Action::await_change());
            }
            findings.write_failed(name_of(tuning), change.pool, describe(error));
        }
        result = result.and(written);
    }
    let mut notices = Vec::new();
    for tuning in &tunings {
        notices.extend(findings.notices(tuning));
        let Ok(decoded) = &tuning.0 else { continue };
        let status = findings.status(decoded, Timestamp::now());
        if decoded.status.as_ref() != Some(&status) {
            result = result.and(
                context.write_status(&context.api::<Guarded<NodeTuning>>(), decoded, &status).await,
            );
        }
    }
    result.and(noticeboard.show(notices, &context).await).map(|()| Action::await_change())
}

fn host<'a>(context: &Context, node: &'a NodeView) -> Host<'a> {
    let (features, pods) =
        (context.caches.features.on_node(node.name()), context.caches.pods.on_node(node.name()));
    let pod_labels = pods.iter().map(|pod| pod.labels.clone()).collect();
    Host::new(node, &features, &context.connection.namespace, pod_labels)
}

/// Pins go first: once the MachineConfig is written, a reboot may change the facts.
async fn write(context: &Context, change: &Change<'_>) -> Result {
    let pins = change.pins.iter().map(|(node, pin)| write_pin(context, node, pin.as_deref()));
    context.write_all(pins).await?;
    match &change.edit {
        Some(edit) => edit.write(context, change.tuning.map(Subject::of)).await,
        None => Ok(()),
    }
}

async fn write_pin(context: &Context, node: &NodeView, pin: Option<&str>) -> Result {
    let patch = Patch::Merge(
        json!({"metadata": {"uid": node.metadata.uid, "annotations": {pins::ANNOTATION: pin}}}),
    );
    let (api, params) = (context.api::<WrittenNode>(), PatchParams::default());
    let step = || format!("pinning the CPU facts of Node {}", node.name());
    context.write(step, api.patch(node.name(), &params, &patch)).await.map(drop)
}
