//! Which pods depend on a node's label.

use k8s_openapi::api::core::v1::{NodeSelectorRequirement, Pod};
use kube::api::ObjectMeta;
use serde::Deserialize;

use crate::compact::Pairs;
use crate::operator::cache::Cached;

#[derive(Clone, Debug, kube::Resource, Deserialize)]
#[resource(inherit = "Pod")]
#[serde(from = "Pod")]
pub struct Workload {
    metadata: ObjectMeta,
    pub node: String,
    pub labels: Pairs,
    /// Of its `nodeSelector` and its required node affinity. A finished pod has none.
    requirements: Vec<NodeSelectorRequirement>,
}

impl Cached for Workload {}

impl From<Pod> for Workload {
    fn from(Pod { metadata, spec, status }: Pod) -> Self {
        let spec = spec.unwrap_or_default();
        let selected = spec.node_selector.into_iter().flatten().map(|(key, value)| {
            NodeSelectorRequirement { key, operator: "In".into(), values: Some(vec![value]) }
        });
        let affinity = spec
            .affinity
            .and_then(|all| all.node_affinity?.required_during_scheduling_ignored_during_execution);
        let terms = affinity.into_iter().flat_map(|selector| selector.node_selector_terms);
        let requirements =
            selected.chain(terms.flat_map(|term| term.match_expressions.unwrap_or_default()));
        let is_finished = matches!(
            status.and_then(|status| status.phase).as_deref(),
            Some("Succeeded" | "Failed")
        );
        Self {
            node: spec.node_name.unwrap_or_default(),
            labels: metadata.labels.iter().flatten().collect(),
            requirements: requirements.filter(|_| !is_finished).collect(),
            metadata: ObjectMeta {
                name: metadata.name,
                namespace: metadata.namespace,
                ..ObjectMeta::default()
            },
        }
    }
}

impl Workload {
    /// Whether the label satisfies one of its requirements as it is, and would not afterwards.
    pub fn loses(&self, key: &str, before: &str, after: Option<&str>) -> bool {
        self.requirements.iter().filter(|one| one.key == key).any(
            |NodeSelectorRequirement { operator, values, .. }| {
                let values = values.as_deref().unwrap_or_default();
                let order = |value: &str| {
                    Some(value.parse::<i64>().ok()?.cmp(&values.first()?.parse().ok()?))
                };
                let fits = |value: &str| match &**operator {
                    "In" => values.iter().any(|known| known == value),
                    "Gt" => order(value).is_some_and(|order| order.is_gt()),
                    "Lt" => order(value).is_some_and(|order| order.is_lt()),
                    other => other == "Exists",
                };
                fits(before) && !after.is_some_and(fits)
            },
        )
    }
}
