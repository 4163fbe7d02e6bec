//! A PodDisruptionBudget, as far as it decides an eviction.

use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use kube::api::ObjectMeta;
use serde::Deserialize;

use super::metadata::View;
use super::workload::Workload;
use crate::model::object::namespace_of;
use crate::syntax::selector::Selector;

#[derive(Clone, Debug, kube::Resource, Deserialize)]
#[resource(inherit = "PodDisruptionBudget")]
#[serde(from = "PodDisruptionBudget")]
pub struct DisruptionBudget {
    pub metadata: ObjectMeta,
    /// Without one, it covers no pod.
    selector: Option<Selector>,
    has_room: bool,
    lets_unready_pods_go: bool,
}

impl View for DisruptionBudget {}

impl From<PodDisruptionBudget> for DisruptionBudget {
    fn from(PodDisruptionBudget { metadata, spec, status }: PodDisruptionBudget) -> Self {
        let (spec, status) = (spec.unwrap_or_default(), status.unwrap_or_default());
        let is_healthy =
            status.desired_healthy > 0 && status.current_healthy >= status.desired_healthy;
        Self {
            metadata,
            selector: spec.selector.and_then(|selector| Selector::new(&selector).ok()),
            has_room: status.disruptions_allowed > 0,
            lets_unready_pods_go: is_healthy
                || spec.unhealthy_pod_eviction_policy.as_deref() == Some("AlwaysAllow"),
        }
    }
}

impl DisruptionBudget {
    pub fn covers(&self, pod: &Workload) -> bool {
        namespace_of(self) == namespace_of(pod)
            && self.selector.as_ref().is_some_and(|one| one.matches(|key| pod.labels.get(key)))
    }

    pub fn lets_go(&self, pod: &Workload) -> bool {
        self.has_room || !pod.is_ready && self.lets_unready_pods_go
    }
}
