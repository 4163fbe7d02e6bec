//! Which pods must leave a node before it is disrupted.

use k8s_openapi::jiff::{SignedDuration, Timestamp};

use crate::model::object::namespace_of;
use crate::model::outcome::DrainProgress;
use crate::model::views::Workload;

/// How long after its grace period a pod may still be there before it counts as blocking.
const STUCK_AFTER: SignedDuration = SignedDuration::from_secs(30);

/// A pod's deletion time is the end of its grace period.
pub fn is_stuck(pod: &Workload, now: Timestamp) -> bool {
    pod.metadata
        .deletion_timestamp
        .as_ref()
        .is_some_and(|end| now.duration_since(end.0) > STUCK_AFTER)
}

/// Whether any drain evicts this pod. The operator's own pods stay: evicted from the only node that
/// can run them, they would leave no one to finish the job.
pub fn is_evictable(pod: &Workload, own_namespace: &str) -> bool {
    let label = |key: &str| pod.labels.get(&format!("app.kubernetes.io/{key}"));
    let is_operator = namespace_of(pod) == own_namespace
        && (label("name"), label("component")) == (Some("nodesmith"), Some("operator"));
    !(is_operator || pod.is_finished || pod.belongs_to_node)
}

/// Whether the pod came during this drain and would only come back if it were evicted: it tolerates
/// the cordon, or it replaces another that came and was evicted, as a pod with a `nodeName` does.
pub fn would_come_back(pod: &Workload, drain: &DrainProgress) -> bool {
    let earlier = pod.controller.as_ref().and_then(|controller| drain.replaced.get(controller));
    let is_replacement =
        earlier.zip(pod.metadata.uid.as_ref()).is_some_and(|(pods, uid)| !pods.contains(uid));
    is_late(pod, drain) && (pod.tolerates_cordon || is_replacement)
}

/// Notes that `pod`, one of the node's `pods`, has been evicted.
pub fn note_eviction(pod: &Workload, pods: &[Workload], drain: &mut DrainProgress) {
    if let Some(controller) = pod.controller.clone().filter(|_| is_late(pod, drain)) {
        let present = || pods.iter().filter_map(|pod| pod.metadata.uid.clone()).collect();
        drain.replaced.entry(controller).or_insert_with(present);
    }
}

/// Both times are whole seconds, so a pod of the drain's own first second may have been there before.
fn is_late(pod: &Workload, drain: &DrainProgress) -> bool {
    pod.metadata.creation_timestamp.as_ref().is_some_and(|made| made.0 > drain.started)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::decode;

    fn pod(uid: &str, made: u32, toleration: &str) -> Workload {
        let mut pod = e2e::objects::pod("vendor/a", "w1");
        let owner = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "r", "uid": "r", "controller": true});
        pod["metadata"]["uid"] = uid.into();
        pod["metadata"]["creationTimestamp"] = format!("2030-01-01T00:{made:02}:00Z").into();
        pod["metadata"]["ownerReferences"] = json!([owner]);
        pod["spec"]["tolerations"] = json!([{"key": toleration}]);
        decode(pod)
    }

    #[test]
    fn a_pod_is_spared_only_when_it_is_known_to_come_back() {
        let started = "2030-01-01T00:20:00Z".parse().unwrap();
        let mut drain = DrainProgress { started, ..DrainProgress::default() };
        let cordon = "node.kubernetes.io/unschedulable";
        let pods = [pod("old", 10, cordon), pod("late", 30, "x"), pod("twin", 40, "x")];
        assert!(would_come_back(&pod("tolerant", 30, cordon), &drain));

        note_eviction(&pods[0], &pods[..1], &mut drain);
        assert_eq!(pods.each_ref().map(|pod| would_come_back(pod, &drain)), [false; 3]);
        note_eviction(&pods[1], &pods, &mut drain);
        assert_eq!(pods.each_ref().map(|pod| would_come_back(pod, &drain)), [false; 3]);
        assert!(would_come_back(&pod("replacement", 50, "x"), &drain));
    }
}
