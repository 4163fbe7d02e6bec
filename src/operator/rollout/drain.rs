//! Empties a node through the Eviction API. Nothing is ever forced.

use k8s_openapi::api::core::v1::{Pod, Toleration};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::api::{DeleteParams, EvictParams, ListParams, Preconditions};
use kube::{Api, ResourceExt};
use tracing::info;

use crate::operator::cache::namespace_of;
use crate::operator::context::{Context, Error, Result, send};

const CORDON_TAINT: &str = "node.kubernetes.io/unschedulable";
const SCHEDULER_LAG_SECONDS: i64 = 15;

/// What is still on a node.
#[derive(Default)]
pub struct Remaining {
    /// Pods that may not be evicted, each with the reason.
    pub blocked: Vec<String>,
    pub leaving: Vec<String>,
}

impl Remaining {
    pub fn is_empty(&self) -> bool {
        self.blocked.is_empty() && self.leaving.is_empty()
    }
}

/// Asks once for each pod's eviction. The pods are listed afresh, since a missed one would be killed.
pub async fn drain(context: &Context, node: &str, started: Option<&Time>) -> Result<Remaining> {
    let on_node = ListParams::default().fields(&format!("spec.nodeName={node}"));
    let step = || format!("listing the pods of Node {node}");
    let pods = send(step, context.api::<Pod>().list(&on_node)).await?;
    let mut remaining = Remaining::default();
    for pod in pods.iter().filter(|pod| !stays(pod, started, &context.connection.namespace)) {
        let name = format!("{}/{}", namespace_of(pod), pod.name_any());
        let is_leaving = pod.metadata.deletion_timestamp.is_some();
        match if is_leaving { Ok(()) } else { evict(context, pod, &name).await } {
            Ok(()) => remaining.leaving.push(name),
            Err(error) if error.is_stale() => remaining.leaving.push(name),
            Err(Error::Request(_, kube::Error::Api(status))) => {
                // The budget's name is among the causes.
                let causes = status.details.iter().flat_map(|details| &details.causes);
                let reason = causes.map(|cause| &cause.message).next().unwrap_or(&status.message);
                remaining.blocked.push(format!("pod {name} ({reason})"));
            }
            Err(error) => return Err(error),
        }
    }
    Ok(remaining)
}

async fn evict(context: &Context, pod: &Pod, name: &str) -> Result {
    // A budget answers 429, which the patient client would retry for minutes.
    let api = Api::<Pod>::namespaced(
        context.connection.client_without_retries.clone(),
        namespace_of(pod),
    );
    let this_pod = Preconditions { uid: pod.uid(), resource_version: None };
    let delete_options = Some(DeleteParams::default().preconditions(this_pod));
    let params = EvictParams { delete_options, ..EvictParams::default() };
    context.write(|| format!("evicting pod {name}"), api.evict(&pod.name_any(), &params)).await?;
    info!(pod = name, "evicted");
    Ok(())
}

/// The operator's own pods stay: evicted from the only node that can run them, they would leave
/// no one to finish the job.
fn stays(pod: &Pod, started: Option<&Time>, own_namespace: &str) -> bool {
    let label =
        |key: &str| pod.labels().get(&format!("app.kubernetes.io/{key}")).map(String::as_str);
    let is_operator = namespace_of(pod) == own_namespace
        && (label("name"), label("component")) == (Some("nodesmith"), Some("operator"));
    let phase = pod.status.as_ref().and_then(|status| status.phase.as_deref());
    let mut tolerations = pod.spec.iter().flat_map(|spec| &spec.tolerations).flatten();
    // It replaces a pod that was evicted, and its own replacement would come here too: by a
    // toleration, or by a `nodeName` of its own, since the scheduler has long seen the cordon.
    let delay = pod
        .metadata
        .creation_timestamp
        .as_ref()
        .zip(started)
        .map(|(made, started)| made.0.duration_since(started.0).as_secs());
    let has_come_back = delay.is_some_and(|seconds| {
        seconds > SCHEDULER_LAG_SECONDS || seconds >= 0 && tolerations.any(tolerates_cordon)
    });
    is_operator
        || has_come_back
        || matches!(phase, Some("Succeeded" | "Failed"))
        || pod.annotations().contains_key("kubernetes.io/config.mirror")
        || pod.owner_references().iter().any(|owner| owner.kind == "DaemonSet")
}

fn tolerates_cordon(Toleration { key, effect, .. }: &Toleration) -> bool {
    matches!(key.as_deref(), None | Some("" | CORDON_TAINT))
        && matches!(effect.as_deref(), None | Some("" | "NoSchedule"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::decode;

    #[test]
    fn a_pod_that_would_only_come_back_is_not_evicted_again() {
        let at = |second: u32| json!(format!("2030-01-01T00:00:{second:02}Z"));
        let started = decode(at(20));
        for (case, made, tolerates, expected) in [
            ("there before the drain", 10, true, false),
            ("scheduled before the cordon was seen", 25, false, false),
            ("back by a toleration", 25, true, true),
            ("back by its nodeName", 40, false, true),
        ] {
            let mut pod = e2e::objects::pod("vendor/a", "w1");
            pod["metadata"]["creationTimestamp"] = at(made);
            pod["spec"]["tolerations"] =
                json!([{"key": if tolerates { CORDON_TAINT } else { "other" }}]);
            assert_eq!(stays(&decode(pod), Some(&started), "default"), expected, "{case}");
        }
    }
}
