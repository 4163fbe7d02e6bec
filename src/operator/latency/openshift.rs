//! Hands the NodeConfig to `nodes.config.openshift.io/cluster`, and takes it back.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, Patch, PatchParams};
use kube::{Api, ResourceExt};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use tracing::info;

use crate::api::{CgroupMode, NodeConfigSpec, WorkerLatencyProfile};
use crate::operator::cache::MachineConfigApi;
use crate::operator::context::{Context, Result, send};

const ANNOTATION: &str = "nodesmith.io/handover";
const PROFILE: &str = "workerLatencyProfile";
const MEDIUM: WorkerLatencyProfile = WorkerLatencyProfile::MediumUpdateAverageReaction;

/// Kept on OpenShift's object, in the same write as the fields that it describes.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Record {
    /// What each field that we have set held before.
    own: Map<String, Value>,
    written_at: Option<Timestamp>,
    /// The profile that our last change of it replaced, and when.
    profile_step: Option<(Value, Timestamp)>,
}

pub struct OpenShift {
    node_config: DynamicObject,
    /// The operators of the controller manager and of the API server, where they exist.
    operators: [Option<DynamicObject>; 2],
}

pub struct Handover {
    pub patch: Option<Value>,
    /// What has not been seen in effect.
    pub waiting: Option<String>,
}

fn api(context: &Context, group: &str, kind: &str) -> Api<DynamicObject> {
    let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(group, "v1", kind));
    Api::all_with(context.connection.client.clone(), &resource)
}

impl OpenShift {
    /// `None` on a cluster without that object.
    pub async fn read(context: &Context) -> Result<Option<Self>> {
        let get = async |group, kind: &str| match send(
            || format!("reading {kind}.{group}"),
            api(context, group, kind).get("cluster"),
        )
        .await
        {
            Err(error) if error.code() == Some(404) => Ok(None),
            found => found.map(Some),
        };
        let Some(node_config) = get("config.openshift.io", "Node").await? else { return Ok(None) };
        let operators = [
            get("operator.openshift.io", "KubeControllerManager").await?,
            get("operator.openshift.io", "KubeAPIServer").await?,
        ];
        Ok(Some(Self { node_config, operators }))
    }

    pub async fn write(context: &Context, patch: &Value) -> Result {
        let (api, params) = (api(context, "config.openshift.io", "Node"), PatchParams::default());
        let step = || "patching nodes.config.openshift.io/cluster".into();
        context.write(step, api.patch("cluster", &params, &Patch::Merge(patch))).await?;
        info!(spec = %patch["spec"], "handed over to OpenShift");
        Ok(())
    }

    /// `settle_time` is how long OpenShift is given to show that it has begun.
    pub fn plan(
        &self,
        spec: &NodeConfigSpec,
        pools: Option<&MachineConfigApi>,
        settle_time: Duration,
        now: Timestamp,
    ) -> Handover {
        let stored = self.node_config.annotations().get(ANNOTATION);
        let mut record: Record =
            stored.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
        let is_fresh = record
            .written_at
            .is_some_and(|at| now.duration_since(at).as_secs_f64() < settle_time.as_secs_f64());
        let unfinished =
            is_fresh.then(|| "it to begin".into()).or_else(|| self.unfinished(&record, pools));
        let cgroup_mode = spec.cgroup_mode.filter(|mode| *mode == CgroupMode::V2);
        let mut changes = Map::new();
        for (field, wanted) in
            [(PROFILE, json!(spec.worker_latency_profile)), ("cgroupMode", json!(cgroup_mode))]
        {
            let current = &self.node_config.data["spec"][field];
            let own = record.own.get(field).unwrap_or(current).clone();
            let target = if wanted.is_null() { &own } else { &wanted };
            // Until the last step is complete, some of the cluster is at the profile before it.
            let still_in_force =
                record.profile_step.iter().filter(|_| unfinished.is_some()).map(|(from, _)| from);
            let is_too_far = field == PROFILE
                && still_in_force.chain([current]).any(|from| is_jump(from, target));
            let next = if is_too_far { json!(MEDIUM) } else { target.clone() };
            match wanted.is_null() && next == own {
                true => record.own.remove(field),
                false => record.own.insert(field.into(), own),
            };
            if next != *current {
                record.profile_step =
                    (field == PROFILE).then(|| (current.clone(), now)).or(record.profile_step);
                record.written_at = Some(now);
                changes.insert(field.into(), next);
            }
        }
        let is_over = record.own.is_empty()
            && changes.is_empty()
            && (unfinished.is_none() || stored.is_none());
        let annotation = (!is_over).then(|| json!(record).to_string());
        let is_changed = !changes.is_empty() || annotation.as_ref() != stored;
        let metadata = json!({"resourceVersion": self.node_config.resource_version(), "annotations": {ANNOTATION: annotation}});
        let is_unseen = spec.worker_latency_profile.is_some()
            && self.operators.iter().any(Option::is_none)
            || cgroup_mode.is_some() && pools.is_none();
        let waiting = match unfinished {
            _ if is_changed => Some("its node config is being written".into()),
            _ if is_over => None,
            Some(what) => Some(format!("waiting for {what}")),
            None => is_unseen.then(|| "none of its operators is there to confirm it".into()),
        };
        Handover {
            patch: is_changed.then(|| json!({"metadata": metadata, "spec": changes})),
            waiting: waiting.map(|detail: String| format!("handed to OpenShift; {detail}")),
        }
    }

    /// What is still busy with the last change.
    fn unfinished(&self, record: &Record, pools: Option<&MachineConfigApi>) -> Option<String> {
        // The controller manager's flag differs in every profile, so its condition must be newer
        // than the step. Without a profile, the condition stays true throughout.
        let has_profile = self.node_config.data["spec"][PROFILE].is_string();
        let since = [
            record.profile_step.as_ref().filter(|_| has_profile).map(|(_, at)| at.as_second()),
            None,
        ];
        let is_complete = |operator: &DynamicObject, since: Option<i64>| {
            let mut conditions =
                operator.data["status"]["conditions"].as_array().into_iter().flatten();
            conditions.any(|condition| {
                let changed = condition["lastTransitionTime"]
                    .as_str()
                    .and_then(|time| time.parse::<Timestamp>().ok());
                condition["type"] == "WorkerLatencyProfileComplete"
                    && condition["status"] == "True"
                    && changed.map(Timestamp::as_second) >= since
            })
        };
        let is_concerned = record.own.contains_key(PROFILE) || record.profile_step.is_some();
        let mut late = self.operators.iter().zip(since).filter(|_| is_concerned).filter_map(
            |(operator, since)| {
                let operator =
                    operator.as_ref().filter(|operator| !is_complete(operator, since))?;
                Some(operator.types.as_ref()?.kind.clone())
            },
        );
        let pools =
            pools.iter().flat_map(|api| &api.pool_objects).filter_map(|pool| pool.0.as_ref().ok());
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
}

/// OpenShift refuses to jump between the slowest profile and the quickest, or none.
fn is_jump(from: &Value, to: &Value) -> bool {
    let low = json!(WorkerLatencyProfile::LowUpdateSlowReaction);
    (*from == low) != (*to == low) && ![from, to].contains(&&json!(MEDIUM))
}
