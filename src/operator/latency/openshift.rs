//! Hands the NodeConfig to `nodes.config.openshift.io/cluster`, and takes it back.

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
    profile_set_at: Option<Timestamp>,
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

    pub fn plan(
        &self,
        spec: &NodeConfigSpec,
        pools: Option<&MachineConfigApi>,
        now: Timestamp,
    ) -> Handover {
        let stored = self.node_config.annotations().get(ANNOTATION);
        let mut record: Record =
            stored.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
        let unfinished = self.unfinished(&record, pools);
        let cgroup_mode = spec.cgroup_mode.filter(|mode| *mode == CgroupMode::V2);
        let (mut changes, mut is_on_the_way) = (Map::new(), false);
        for (field, wanted) in
            [(PROFILE, json!(spec.worker_latency_profile)), ("cgroupMode", json!(cgroup_mode))]
        {
            let current = &self.node_config.data["spec"][field];
            let own = record.own.get(field).unwrap_or(current).clone();
            let target = if wanted.is_null() { &own } else { &wanted };
            let next = match field {
                PROFILE if unfinished.is_some() && record.profile_set_at.is_some() => {
                    current.clone()
                }
                PROFILE => next_profile(current, target),
                _ => target.clone(),
            };
            is_on_the_way |= next != *target;
            match wanted.is_null() && next == own {
                true => record.own.remove(field),
                false => record.own.insert(field.into(), own),
            };
            changes.extend((next != *current).then(|| (field.into(), next)));
        }
        record.profile_set_at =
            changes.contains_key(PROFILE).then_some(now).or(record.profile_set_at);
        let annotation = (!record.own.is_empty()).then(|| json!(record).to_string());
        let is_changed = !changes.is_empty() || annotation.as_ref() != stored;
        let metadata = json!({"resourceVersion": self.node_config.resource_version(), "annotations": {ANNOTATION: annotation}});
        let is_unseen = spec.worker_latency_profile.is_some()
            && self.operators.iter().any(Option::is_none)
            || cgroup_mode.is_some() && pools.is_none();
        let waiting = match unfinished {
            _ if is_changed => Some("its node config is being written".into()),
            _ if annotation.is_none() => None,
            Some(what) => Some(format!("waiting for {what}")),
            None if is_on_the_way || is_unseen => {
                Some("none of its operators is there to confirm it".into())
            }
            None => None,
        };
        Handover {
            patch: is_changed.then(|| json!({"metadata": metadata, "spec": changes})),
            waiting: waiting.map(|detail: String| format!("handed to OpenShift; {detail}")),
        }
    }

    /// What is still busy with the last change. The controller manager's flag differs in every
    /// profile, so its condition must be newer than that change.
    fn unfinished(&self, record: &Record, pools: Option<&MachineConfigApi>) -> Option<String> {
        let since = [record.profile_set_at.map(|time| time.as_second()), None];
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
        let operators =
            self.operators.iter().zip(since).filter(|_| record.own.contains_key(PROFILE));
        let mut late = operators.filter_map(|(operator, since)| {
            let operator = operator.as_ref().filter(|operator| !is_complete(operator, since))?;
            Some(operator.types.as_ref()?.kind.clone())
        });
        let pools =
            pools.iter().flat_map(|api| &api.pool_objects).filter_map(|pool| pool.0.as_ref().ok());
        let mut updating = pools.filter(|pool| {
            let mut conditions = pool.status.iter().flat_map(|status| &status.conditions);
            conditions.any(|condition| condition.type_ == "Updated" && condition.status != "True")
        });
        late.next().or_else(|| Some(format!("pool {}", updating.next()?.name_any())))
    }
}

/// OpenShift refuses to jump between the slowest profile and the quickest, or none.
fn next_profile(current: &Value, target: &Value) -> Value {
    let low = json!(WorkerLatencyProfile::LowUpdateSlowReaction);
    let is_jump =
        (*current == low) != (*target == low) && ![current, target].contains(&&json!(MEDIUM));
    if is_jump { json!(MEDIUM) } else { target.clone() }
}
