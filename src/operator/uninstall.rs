//! What the chart's hooks do around an uninstall, so that no node is left in the middle of a change.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::apps::v1::DaemonSet;
use k8s_openapi::jiff::Timestamp;
use kube::Api;
use kube::api::{ListParams, Patch, PatchParams};
use serde_json::{Value, json};
use tracing::info;

use crate::api::NodeState;
use crate::cluster::Connection;
use crate::cluster::request::{Result, send};
use crate::message::some_of;
use crate::model::claim::{self, Phase};
use crate::model::fleet::Machine;
use crate::model::neighbours::NO_FENCING_LABEL;
use crate::model::object::name_of;
use crate::model::views::{Guarded, NodeView, TUNED_CONDITION};
use crate::model::world::{Settings, UNINSTALLING_ANNOTATION};

/// Longer than the operator takes to see the annotation.
const POLL: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Step {
    /// Start no more changes, and wait for those that are running
    Begin,
    /// Take our cordons, the start-up taint and NodeTuned off every Node
    Finish,
}

pub async fn run(step: Step, connection: &Connection, settings: &Settings) -> Result {
    match step {
        Step::Begin => begin(connection, settings).await,
        Step::Finish => finish(connection, settings).await,
    }
}

async fn begin(connection: &Connection, settings: &Settings) -> Result {
    let client = &connection.client;
    let sets = Api::<DaemonSet>::namespaced(client.clone(), &settings.namespace);
    let appliers = ListParams::default()
        .labels("app.kubernetes.io/name=nodesmith,app.kubernetes.io/component=applier");
    let mark =
        Patch::Merge(json!({"metadata": {"annotations": {UNINSTALLING_ANNOTATION: "true"}}}));
    for set in send(|| "listing DaemonSets".into(), sets.list(&appliers)).await? {
        let step = || format!("annotating DaemonSet {}", name_of(&set));
        send(step, sets.patch(name_of(&set), &PatchParams::default(), &mark)).await?;
    }
    let states = Api::<Guarded<NodeState>>::all(client.clone());
    loop {
        tokio::time::sleep(POLL).await;
        let nodes = list(&Api::<NodeView>::all(client.clone())).await?;
        // The API server lists by name, which is the order that `Machine` needs.
        let states = Vec::from_iter(list(&states).await?.into_iter().map(Arc::new));
        let machines = nodes.iter().map(|node| Machine::without_pool(node, &states));
        let busy = machines.filter(|machine| is_busy(machine, settings, Timestamp::now()));
        match Vec::from_iter(busy.map(|machine| machine.name())) {
            busy if busy.is_empty() => return Ok(()),
            busy => info!("waiting for the change of {}", some_of(busy.iter())),
        }
    }
}

/// A node that has not come back in time is not waited for.
fn is_busy(machine: &Machine, settings: &Settings, now: Timestamp) -> bool {
    let has_turn = machine
        .claim
        .as_ref()
        .is_some_and(|claim| claim.phase != Phase::Soaking && !claim.is_overdue(settings, now));
    has_turn || machine.is_on_trial() && machine.node.health.is_ready
}

async fn finish(connection: &Connection, settings: &Settings) -> Result {
    let (api, params) = (Api::<NodeView>::all(connection.client.clone()), PatchParams::default());
    for node in list(&api).await? {
        let step = || format!("releasing Node {}", node.name());
        if let Some(patch) = release(&node, &settings.startup_taint) {
            send(step, api.patch(node.name(), &params, &Patch::Merge(patch))).await?;
        }
        if node.health.tuned.is_some() {
            let gone =
                json!({"status": {"conditions": [{"type": TUNED_CONDITION, "$patch": "delete"}]}});
            send(step, api.patch_status(node.name(), &params, &Patch::Strategic(gone))).await?;
        }
    }
    info!("every Node is released");
    Ok(())
}

/// Someone else's cordon stays. `None` if the Node has nothing of ours.
fn release(node: &NodeView, taint: &str) -> Option<Value> {
    let claim = Machine::without_pool(node, &[]).claim;
    let keys = [claim::ANNOTATION, claim::TIMED_OUT_ANNOTATION];
    if !node.has_taint(taint) && keys.iter().all(|key| node.annotation(key).is_none()) {
        return None;
    }
    let taints = Vec::from_iter(node.content.taints.iter().filter(|one| one.key != taint));
    let mut patch = json!({
        "metadata": {"resourceVersion": node.metadata.resource_version},
        "spec": {"taints": taints},
    });
    let added = claim.iter().flat_map(|claim| &claim.annotated).map(String::as_str);
    for key in added.chain(keys) {
        let kind = if key == NO_FENCING_LABEL { "labels" } else { "annotations" };
        patch["metadata"][kind][key] = Value::Null;
    }
    if claim.is_some_and(|claim| claim.cordoned) {
        patch["spec"]["unschedulable"] = false.into();
    }
    Some(patch)
}

async fn list<K>(api: &Api<K>) -> Result<Vec<K>>
where
    K: kube::Resource<DynamicType = ()> + Clone + serde::de::DeserializeOwned + std::fmt::Debug,
{
    let (mut page, mut all) = (ListParams::default().limit(100), Vec::new());
    loop {
        let some = send(|| format!("listing {}s", K::kind(&())), api.list(&page)).await?;
        all.extend(some.items);
        page.continue_token = some.metadata.continue_.filter(|token| !token.is_empty());
        if page.continue_token.is_none() {
            return Ok(all);
        }
    }
}
