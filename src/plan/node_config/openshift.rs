//! Hands the NodeConfig to `nodes.config.openshift.io/cluster`, and takes it back.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use kube::api::DynamicObject;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::api::{CgroupMode, KubeletConfig, NodeConfigSpec, WorkerLatencyProfile};
use crate::message::some_of;
use crate::model::effect::Effect;
use crate::model::machine_configs::MachineConfigApi;
use crate::model::object::{Seen, name_of};
use crate::model::openshift::{ANNOTATION, OpenShift, kubelet_config_of};
use crate::model::pools::{MASTER, WORKER};
use crate::model::views::Guarded;

const PROFILE: &str = "workerLatencyProfile";
const MEDIUM: WorkerLatencyProfile = WorkerLatencyProfile::MediumUpdateAverageReaction;

/// Kept on OpenShift's object, in the same write as the fields that it describes.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Record {
    /// What each field that we have set held before.
    #[serde(rename = "own")]
    original: Map<String, Value>,
    written_at: Option<Timestamp>,
    /// The profile that our last change of it replaced, and when.
    profile_step: Option<(Value, Timestamp)>,
}

/// The next step of the handover.
pub struct Handover {
    pub write: Option<Effect>,
    /// What has not been seen in effect.
    pub waiting: Option<String>,
}

/// `settle_time` is how long OpenShift is given to show that it has begun.
pub fn plan(
    target: &OpenShift,
    spec: &NodeConfigSpec,
    pools: Option<&MachineConfigApi>,
    settle_time: Duration,
    now: Timestamp,
) -> Handover {
    let stored = target.node_config.annotations().get(ANNOTATION);
    let mut record: Record =
        stored.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
    let is_fresh = record
        .written_at
        .is_some_and(|at| now.duration_since(at).as_secs_f64() < settle_time.as_secs_f64());
    let unfinished =
        is_fresh.then(|| "it to begin".into()).or_else(|| unfinished(target, &record, pools));
    let cgroup_mode = spec.cgroup_mode.filter(|mode| *mode == CgroupMode::V2);
    let mut changes = Map::new();
    for (field, wanted) in
        [(PROFILE, json!(spec.worker_latency_profile)), ("cgroupMode", json!(cgroup_mode))]
    {
        let current = &target.node_config.data["spec"][field];
        let original = record.original.get(field).unwrap_or(current).clone();
        let goal = if wanted.is_null() { &original } else { &wanted };
        // Until the last step is complete, some of the cluster is at the profile before it.
        let still_in_force =
            record.profile_step.iter().filter(|_| unfinished.is_some()).map(|(from, _)| from);
        let is_too_far =
            field == PROFILE && still_in_force.chain([current]).any(|from| is_jump(from, goal));
        let next = if is_too_far { json!(MEDIUM) } else { goal.clone() };
        match wanted.is_null() && next == original {
            true => record.original.remove(field),
            false => record.original.insert(field.into(), original),
        };
        if next != *current {
            record.profile_step =
                (field == PROFILE).then(|| (current.clone(), now)).or(record.profile_step);
            record.written_at = Some(now);
            changes.insert(field.into(), next);
        }
    }
    let is_over = record.original.is_empty()
        && changes.is_empty()
        && (unfinished.is_none() || stored.is_none());
    let annotation = (!is_over).then(|| json!(record).to_string());
    let is_changed = !changes.is_empty() || annotation.as_ref() != stored;
    let config = Seen::of(&target.node_config);
    let is_unseen = spec.worker_latency_profile.is_some()
        && target.operators.iter().any(Option::is_none)
        || cgroup_mode.is_some() && pools.is_none();
    let waiting = match unfinished {
        _ if is_changed => Some("its node config is being written".into()),
        _ if is_over => None,
        Some(what) => Some(format!("waiting for {what}")),
        None => is_unseen.then(|| "none of its operators is there to confirm it".into()),
    };
    Handover {
        write: is_changed.then_some(Effect::HandOver {
            config,
            record: annotation,
            fields: changes,
        }),
        waiting: waiting.map(|detail: String| format!("handed to OpenShift; {detail}")),
    }
}

/// The Machine Config Operator gives each pool a kubelet's file of its own, and only that of `worker` the profile.
pub fn hidden_profile(
    api: Option<&MachineConfigApi>,
    kubelets: &[Arc<Guarded<KubeletConfig>>],
) -> Option<String> {
    let custom =
        api?.pool_objects.iter().filter(|pool| ![MASTER, WORKER].contains(&name_of(&***pool)));
    let hiding = some_of(custom.filter_map(|pool| {
        let has_its_own = kubelet_config_of(&**pool, kubelets).is_some_and(|config| {
            config.spec.kubelet_config.contains_key("nodeStatusUpdateFrequency")
        });
        let count = pool.0.as_ref().ok()?.status.as_ref().and_then(|status| status.machine_count);
        (!has_its_own && count != Some(0)).then(|| format!("pool {}", name_of(&**pool)))
    }));
    (!hiding.is_empty()).then(|| {
        format!(
            "OpenShift keeps the usual heartbeat in {hiding}; set nodeStatusUpdateFrequency there with a KubeletConfig"
        )
    })
}

/// What is still busy with the last change.
fn unfinished(
    target: &OpenShift,
    record: &Record,
    pools: Option<&MachineConfigApi>,
) -> Option<String> {
    // The controller manager's flag differs in every profile, so its condition must be newer
    // than the step. Without a profile, the condition stays true throughout.
    let has_profile = target.node_config.data["spec"][PROFILE].is_string();
    let since =
        [record.profile_step.as_ref().filter(|_| has_profile).map(|(_, at)| at.as_second()), None];
    let is_complete = |operator: &DynamicObject, since: Option<i64>| {
        let mut conditions = operator.data["status"]["conditions"].as_array().into_iter().flatten();
        conditions.any(|condition| {
            let changed = condition["lastTransitionTime"]
                .as_str()
                .and_then(|time| time.parse::<Timestamp>().ok());
            condition["type"] == "WorkerLatencyProfileComplete"
                && condition["status"] == "True"
                && changed.map(Timestamp::as_second) >= since
        })
    };
    let is_concerned = record.original.contains_key(PROFILE) || record.profile_step.is_some();
    let mut late = target.operators.iter().zip(since).filter(|_| is_concerned).filter_map(
        |(operator, since)| {
            let operator = operator.as_ref().filter(|operator| !is_complete(operator, since))?;
            Some(operator.types.as_ref()?.kind.clone())
        },
    );
    let pools =
        pools.iter().flat_map(|api| api.pool_objects).filter_map(|pool| pool.0.as_ref().ok());
    let mut updating = pools.filter(|pool| {
        let mut conditions = pool.status.iter().flat_map(|status| &status.conditions);
        conditions.any(|condition| condition.type_ == "Updated" && condition.status != "True")
    });
    late.next().or_else(|| {
        let pool = updating.next()?;
        Some(format!(
            "pool {}{}",
            pool.name_any(),
            if pool.spec.paused == Some(true) { ", which is paused" } else { "" }
        ))
    })
}

/// OpenShift refuses to jump between the slowest profile and the quickest, or none.
fn is_jump(from: &Value, to: &Value) -> bool {
    let low = json!(WorkerLatencyProfile::LowUpdateSlowReaction);
    (*from == low) != (*to == low) && ![from, to].contains(&&json!(MEDIUM))
}
