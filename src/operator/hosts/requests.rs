//! Each effect as a request to the API server.

use std::collections::BTreeMap;

use k8s_openapi::api::apps::v1::DaemonSet;
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::Pod;
use kube::api::{
    ApiResource, DeleteParams, DynamicObject, EvictParams, ListParams, Patch, PatchParams,
    PostParams, Preconditions,
};
use kube::{Api, Resource, ResourceExt};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tracing::{Instrument, debug_span, info};

use crate::api::{
    CpuPin, HostConfig, KubeletConfig, MachineConfig, MachineConfigPool, NodeConfig, NodeState,
    NodeTuning, PerformanceProfile, PoolRevision, PoolRollout, RevisionSource, RolloutPolicy,
    SealedFileSet,
};
use crate::cluster::request::{Error, Result, send};
use crate::cluster::unwatched;
use crate::execute::{Cluster, Eviction};
use crate::model::effect::{
    Effect, OwnKind, OwnObject, UNFINISHED_POOLS_ANNOTATION, WINDOW_PAUSE_ANNOTATION,
};
use crate::model::machine_configs::{NTO_MARK, ORIGIN_ANNOTATION, OTHER_FIELDS, OUR_MARK, Wanted};
use crate::model::object::{Seen, name_of, namespace_of};
use crate::model::pools::WORKER;
use crate::model::views::{Guarded, SecretView, Workload, WrittenNode};
use crate::model::{claim, kubeadm, openshift};
use crate::operator::context::Context;
use crate::operator::events;
use crate::telemetry::{Cause, TRACE_ANNOTATION};
use k8s_openapi::api::core::v1::Secret;

impl Cluster for Context {
    type Error = Error;

    fn is_stale(error: &Error) -> bool {
        error.is_stale()
    }

    fn is_refusal(error: &Error) -> bool {
        !error.is_stale() && matches!(error.code(), Some(400 | 403 | 413 | 422))
    }

    fn parallelism(&self) -> usize {
        self.config().parallelism().into()
    }

    /// Boxed, since it is as large as the largest request, and several are under way at once.
    fn apply(&self, effect: Effect) -> impl Future<Output = Result> + Send {
        Box::pin(apply(self, effect))
    }

    async fn pods_on(&self, node: &str) -> Result<Vec<Workload>> {
        let on_node = ListParams::default().fields(&format!("spec.nodeName={node}"));
        let step = || format!("listing the pods of Node {node}");
        Ok(send(step, self.api::<Workload>().list(&on_node)).await?.items)
    }

    async fn volumes_on(&self, node: &str) -> Result<Vec<String>> {
        unwatched::volumes_on(&self.connection.client, node).await
    }

    async fn evict(&self, pod: &Workload, is_dry_run: bool) -> Result<Eviction> {
        // A budget answers 429, which the usual client would retry for minutes.
        let client = self.connection.client_without_retries.clone();
        let api = Api::<Pod>::namespaced(client, namespace_of(pod));
        let this_pod = Preconditions { uid: pod.uid(), resource_version: None };
        let delete_options = Some(DeleteParams::default().preconditions(this_pod));
        let params = EvictParams {
            delete_options,
            post_options: PostParams { dry_run: is_dry_run, ..PostParams::default() },
        };
        let name = format!("{}/{}", namespace_of(pod), name_of(pod));
        match self.write(|| format!("evicting pod {name}"), api.evict(name_of(pod), &params)).await
        {
            Ok(_) if is_dry_run => Ok(Eviction::Accepted),
            Ok(_) => {
                info!(pod = name, "evicted");
                Ok(Eviction::Accepted)
            }
            Err(error) if error.is_stale() => Err(error),
            Err(Error::Request(_, kube::Error::Api(status))) => {
                // The budget's name is among the causes.
                let mut causes = status.details.iter().flat_map(|details| &details.causes);
                Ok(Eviction::Refused(
                    causes.next().map_or(&status.message, |one| &one.message).clone(),
                ))
            }
            Err(error) => Err(error),
        }
    }
}

async fn apply(context: &Context, effect: Effect) -> Result {
    let pools = || context.api::<Guarded<MachineConfigPool>>();
    let configs = || context.api::<Guarded<NodeConfig>>();
    match effect {
        Effect::ConfirmPools(read) => {
            let step = || "listing the pools".into();
            let live = send(
                step,
                context.api::<MachineConfigPool>().list_metadata(&ListParams::default()),
            )
            .await?;
            let live =
                live.iter().map(|pool| ((pool.name_any(), pool.uid()), pool.metadata.generation));
            if read == live.collect() { Ok(()) } else { Err(Error::Outdated(step())) }
        }
        Effect::ConfirmNoState(node) => {
            let step = || format!("reading NodeState {node}");
            let found = send(step, context.api::<NodeState>().get_metadata_opt(&node)).await?;
            found.map_or(Ok(()), |_| Err(Error::Outdated(step())))
        }

        Effect::SetClaim { node, claim, cordon, mut annotations, labels } => {
            annotations.push((claim::ANNOTATION, claim.map(|claim| claim.annotation())));
            let mut patch = json!({"metadata": {"annotations": Value::from_iter(annotations)}});
            if !labels.is_empty() {
                patch["metadata"]["labels"] = Value::from_iter(labels);
            }
            if let Some(cordon) = cordon {
                patch["spec"] = json!({"unschedulable": cordon});
            }
            let step = "writing the disruption claim of Node";
            merge_as_read(context, context.api::<WrittenNode>(), step, &node, patch).await
        }
        Effect::Annotate { node, annotations } => {
            let patch = json!({"metadata": {"uid": node.uid, "annotations": Value::from_iter(annotations)}});
            let step = "annotating Node";
            merge(context, context.api::<WrittenNode>(), step, &node.name, patch).await
        }

        Effect::SetTaints { node, taints } => {
            let patch = json!({"spec": {"taints": taints}});
            merge_as_read(
                context,
                context.api::<WrittenNode>(),
                "lifting the start-up taint of Node",
                &node,
                patch,
            )
            .await
        }
        Effect::SetCondition { node, condition } => {
            let (api, params) = (context.api::<WrittenNode>(), PatchParams::default());
            let patch = Patch::Strategic(
                json!({"metadata": {"uid": node.uid}, "status": {"conditions": [condition]}}),
            );
            let step = || format!("writing a condition of Node {}", node.name);
            context.write(step, api.patch_status(&node.name, &params, &patch)).await.map(drop)
        }

        Effect::Put(object) => match *object {
            OwnObject::State(state) => {
                let span = debug_span!("write", object = "NodeState", node = name_of(&state));
                put_own(context, &state).instrument(span).await
            }
            OwnObject::Rollout(rollout) => put_own(context, &rollout).await,
            OwnObject::Pin(pin) => put_own(context, &pin).await,
            OwnObject::Revision(revision) => unless_stored(put_own(context, &revision).await),
            OwnObject::Source(source) => unless_stored(put_own(context, &source).await),
            OwnObject::Files(set) => unless_stored(put_own(context, &set).await),
        },
        Effect::Delete(kind, seen) => match kind {
            OwnKind::State => context.delete(&context.api::<Guarded<NodeState>>(), &seen).await,
            OwnKind::Rollout => context.delete(&context.api::<Guarded<PoolRollout>>(), &seen).await,
            OwnKind::Revision => {
                context.delete(&context.api::<Guarded<PoolRevision>>(), &seen).await
            }
            OwnKind::Source => {
                context.delete(&context.api::<Guarded<RevisionSource>>(), &seen).await
            }
            OwnKind::Files => context.delete(&context.api::<Guarded<SealedFileSet>>(), &seen).await,
            OwnKind::Pin => context.delete(&context.api::<Guarded<CpuPin>>(), &seen).await,
        },

        Effect::CreateMachineConfig(wanted) => {
            let mut config = wanted.object();
            let cause = Cause::current().map(|cause| (TRACE_ANNOTATION.into(), cause.annotation()));
            config.annotations_mut().extend(cause);
            let step = || format!("creating MachineConfig {}", wanted.name);
            context
                .write(step, context.api().create(&PostParams::default(), &config))
                .await
                .map(drop)
        }
        Effect::UpdateMachineConfig { config, wanted, old_labels, has_more } => {
            let patch = machine_config_patch(&wanted, &old_labels, has_more);
            let api = context.api::<MachineConfig>();
            merge_as_read(context, api, "updating MachineConfig", &config, patch).await
        }
        Effect::DeleteMachineConfig(config) => {
            context.delete(&context.api::<MachineConfig>(), &config).await
        }

        Effect::CreatePool(pool) => {
            let step = || format!("creating pool {}", name_of(&*pool));
            context.write(step, context.api().create(&PostParams::default(), &*pool)).await?;
            info!(pool = name_of(&*pool), "created a default pool");
            Ok(())
        }
        Effect::FinishDefaultPools => {
            let patch = json!({"metadata": {"annotations": {UNFINISHED_POOLS_ANNOTATION: null}}});
            merge(context, pools(), "finishing pool", WORKER, patch).await
        }
        Effect::PauseForWindow { pool, is_paused } => {
            let annotations = json!({WINDOW_PAUSE_ANNOTATION: is_paused.then_some("true")});
            let patch =
                json!({"metadata": {"annotations": annotations}, "spec": {"paused": is_paused}});
            merge_as_read(context, pools(), "following the windows of pool", &pool, patch).await
        }
        Effect::SetKuredLock { daemon_set, annotation, lock } => {
            let namespace = context.settings.kured.as_ref().map_or("", |(namespace, _)| namespace);
            let api = Api::<DaemonSet>::namespaced(context.connection.client.clone(), namespace);
            let patch = json!({"metadata": {"annotations": {annotation: lock}}});
            merge_as_read(context, api, "writing the lock of DaemonSet", &daemon_set, patch).await
        }

        Effect::RunHook(job) => {
            let (client, resource) =
                (context.connection.client.clone(), ApiResource::erase::<Job>(&()));
            let api = Api::namespaced_with(client, &context.settings.namespace, &resource);
            let request = async {
                let job: DynamicObject =
                    serde_json::from_value(job).map_err(kube::Error::SerdeError)?;
                api.create(&PostParams::default(), &job).await
            };
            unless_stored(context.write(|| "creating a hook's Job".into(), request).await.map(drop))
        }
        Effect::Notify { secret, text } => {
            context.notices.post(secret, text);
            Ok(())
        }

        Effect::SetFinalizers { config, finalizers } => {
            let patch = json!({"metadata": {"finalizers": finalizers}});
            merge_as_read(context, configs(), "writing the finalizer of NodeConfig", &config, patch)
                .await
        }
        Effect::HandOver { config, record, fields } => {
            let (client, resource) =
                (context.connection.client.clone(), openshift::node_config_resource());
            let api = Api::<DynamicObject>::all_with(client, &resource);
            let patch = json!({"metadata": {"annotations": {openshift::ANNOTATION: record}}, "spec": fields});
            merge_as_read(context, api, "patching nodes.config.openshift.io", &config, patch)
                .await?;
            info!(spec = %json!(fields), "handed over to OpenShift");
            Ok(())
        }

        Effect::PutMachineConfig(config) => put(context, context.api(), &*config).await,
        Effect::StoreCopy(copy) => {
            let SecretView { metadata, data } = *copy;
            let secret =
                Secret { metadata, data: Some(data), immutable: Some(true), ..Secret::default() };
            unless_stored(put(context, context.api_in(&context.settings.namespace), &secret).await)
        }
        Effect::DeleteCopy(copy) => {
            context.delete(&context.api_in::<SecretView>(&context.settings.namespace), &copy).await
        }
        Effect::SetHostConfigStatus(config, status) => {
            context.write_status(&context.api::<Guarded<HostConfig>>(), &config, &status).await
        }
        Effect::PutTuning(tuning) => put(context, context.api(), &*tuning).await,
        Effect::PutKubeletConfig(config) => put(context, context.api(), &*config).await,
        Effect::PutKubeadmConfig(config) => {
            put(context, context.api_in(kubeadm::NAMESPACE), &*config).await
        }
        Effect::DeleteTuning(tuning) => {
            context.delete(&context.api::<Guarded<NodeTuning>>(), &tuning).await
        }
        Effect::DeleteKubeletConfig(config) => {
            context.delete(&context.api::<Guarded<KubeletConfig>>(), &config).await
        }
        Effect::SetKubeletConfigStatus(config, status) => {
            context.write_status(&context.api::<Guarded<KubeletConfig>>(), &config, &status).await
        }
        Effect::SetPerformanceStatus(profile, status) => {
            context
                .write_status(&context.api::<Guarded<PerformanceProfile>>(), &profile, &status)
                .await
        }
        Effect::SetTuningStatus(tuning, status) => {
            context.write_status(&context.api::<Guarded<NodeTuning>>(), &tuning, &status).await
        }
        Effect::SetMachineConfigStatus(config, status) => {
            context.write_status(&context.api::<Guarded<MachineConfig>>(), &config, &status).await
        }
        Effect::SetPoolStatus(pool, status) => context.write_status(&pools(), &pool, &status).await,
        Effect::SetPolicyStatus(policy, status) => {
            context.write_status(&context.api::<Guarded<RolloutPolicy>>(), &policy, &status).await
        }
        Effect::SetConfigStatus(config, status) => {
            context.write_status(&configs(), &config, &status).await
        }
        Effect::Tell(event) => events::publish(event, context).await.or(Ok(())),
    }
}

async fn put<K>(context: &Context, api: Api<K>, object: &K) -> Result
where
    K: Resource<DynamicType = ()> + Clone + DeserializeOwned + Serialize + std::fmt::Debug,
{
    let (name, params) = (name_of(object), PostParams::default());
    let step = || format!("writing {} {name}", K::kind(&()));
    match object.meta().resource_version {
        Some(_) => context.write(step, api.replace(name, &params, object)).await.map(drop),
        None => context.write(step, api.create(&params, object)).await.map(drop),
    }
}

/// As [`put`], for a cluster-scoped object. Only the metadata comes back, since there may be one for each node.
async fn put_own<K>(context: &Context, object: &K) -> Result
where
    K: Resource<DynamicType = ()> + Serialize,
{
    let (name, params) = (name_of(object), PostParams::default());
    let request = async {
        let all = kube::core::Request::new(K::url_path(&(), None));
        let body = serde_json::to_vec(object).map_err(kube::Error::SerdeError)?;
        let request = if object.meta().resource_version.is_some() {
            all.replace(name, &params, body)
        } else {
            all.create(&params, body)
        };
        let mut request = request.map_err(kube::Error::BuildRequest)?;
        let accepted = http::HeaderValue::from_static(
            "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1",
        );
        request.headers_mut().insert(http::header::ACCEPT, accepted);
        context.connection.client.request_text(request).await
    };
    context.write(|| format!("writing {} {name}", K::kind(&())), request).await.map(drop)
}

/// An object that is named after its content is right if it exists.
fn unless_stored(created: Result) -> Result {
    created.or_else(|error| if error.code() == Some(409) { Ok(()) } else { Err(error) })
}

/// The API server refuses a patch that names another version than the object has.
fn at_version(seen: &Seen, mut patch: Value) -> Value {
    patch["metadata"]["resourceVersion"] = json!(seen.resource_version);
    patch
}

async fn merge_as_read<K: Resource + Clone + DeserializeOwned + std::fmt::Debug>(
    context: &Context,
    api: Api<K>,
    step: &str,
    seen: &Seen,
    patch: Value,
) -> Result {
    merge(context, api, step, &seen.name, at_version(seen, patch)).await
}

/// In an error, `step` is followed by the object's name.
async fn merge<K: Resource + Clone + DeserializeOwned + std::fmt::Debug>(
    context: &Context,
    api: Api<K>,
    step: &str,
    name: &str,
    patch: Value,
) -> Result {
    let (params, patch) = (PatchParams::default(), Patch::Merge(patch));
    context.write(|| format!("{step} {name}"), api.patch(name, &params, &patch)).await.map(drop)
}

fn machine_config_patch(wanted: &Wanted, old_labels: &[String], has_more: bool) -> Value {
    let stale = old_labels.iter().map(|key| (key, None));
    let labels: BTreeMap<_, _> =
        stale.chain(wanted.labels.iter().map(|(key, value)| (key, Some(value)))).collect();
    let mut spec = json!({"kernelArguments": wanted.arguments});
    OTHER_FIELDS.into_iter().filter(|_| has_more).for_each(|field| spec[field] = Value::Null);
    if let Some(ignition) = wanted.ignition() {
        // The patch is merged, so whatever else a hand edit has put there is named.
        spec["config"] = json!({"passwd": null, "systemd": null, "networkd": null, "ignition": ignition["ignition"], "storage": ignition["storage"]});
    }
    let cause = Cause::current().map(Cause::annotation);
    let annotations = json!({OUR_MARK: crate::VERSION, NTO_MARK: null, TRACE_ANNOTATION: cause, ORIGIN_ANNOTATION: wanted.origin});
    json!({"metadata": {"labels": labels, "annotations": annotations}, "spec": spec})
}
