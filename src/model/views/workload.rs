//! A pod, as a drain and `nodesmith plan` see it.

use k8s_openapi::api::apps::v1::DaemonSet;
use k8s_openapi::api::core::v1::{NodeSelectorRequirement, Pod, PodSpec, Toleration};
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use kube::api::ObjectMeta;
use serde::Deserialize;

use super::metadata::View;
use crate::compact::Pairs;
use crate::syntax::duration;

pub const KEEP_ANNOTATION: &str = "karpenter.sh/do-not-disrupt";
const CORDON_TAINT: &str = "node.kubernetes.io/unschedulable";

#[derive(Clone, Debug, Default, kube::Resource, Deserialize)]
#[resource(inherit = "Pod")]
#[serde(from = "Pod")]
pub struct Workload {
    /// Its name, namespace and UID, and when it was made and deleted.
    pub metadata: ObjectMeta,
    pub node: String,
    pub labels: Pairs,
    /// The UID of what would replace it.
    pub controller: Option<String>,
    /// The same, as `Kind/name`.
    pub owner: Option<Box<str>>,
    /// Whether a DaemonSet or the kubelet itself keeps it on its node.
    pub belongs_to_node: bool,
    pub tolerates_cordon: bool,
    pub is_pending: bool,
    pub is_ready: bool,
    pub is_finished: bool,
    /// Until when Karpenter is told not to disrupt it.
    pub kept_until: Option<Timestamp>,
    /// Of its `nodeSelector` and its required node affinity. A finished pod has none.
    pub requirements: Vec<NodeSelectorRequirement>,
}

impl View for Workload {}

impl From<Pod> for Workload {
    fn from(pod: Pod) -> Self {
        let owners = pod.owner_references();
        let owner = controller_of(owners);
        let controller = owners.iter().find(|one| one.controller == Some(true));
        let controller = controller.map(|owner| owner.uid.clone());
        let belongs_to_node = pod.annotations().contains_key("kubernetes.io/config.mirror")
            || owners.iter().any(|owner| owner.kind == "DaemonSet");
        let keep = pod.annotations().get(KEEP_ANNOTATION).cloned();
        let (spec, status) = (pod.spec.unwrap_or_default(), pod.status.unwrap_or_default());
        let requirements = requirements_of(&spec);
        let is_finished = matches!(status.phase.as_deref(), Some("Succeeded" | "Failed"));
        let mut conditions = status.conditions.iter().flatten();
        let ObjectMeta {
            name, namespace, uid, creation_timestamp, deletion_timestamp, labels, ..
        } = pod.metadata;
        Self {
            node: spec.node_name.unwrap_or_default(),
            labels: labels.iter().flatten().collect(),
            controller,
            owner,
            belongs_to_node,
            tolerates_cordon: spec.tolerations.iter().flatten().any(tolerates_cordon),
            is_pending: status.phase.as_deref() == Some("Pending"),
            is_ready: conditions.any(|one| one.type_ == "Ready" && one.status == "True"),
            is_finished,
            kept_until: keep
                .and_then(|text| kept_until(&text, status.start_time.map(|time| time.0))),
            requirements: if is_finished { Vec::new() } else { requirements },
            metadata: ObjectMeta {
                name,
                namespace,
                uid,
                creation_timestamp,
                deletion_timestamp,
                ..ObjectMeta::default()
            },
        }
    }
}

/// What a DaemonSet selects nodes by. Its pods do not show that: their affinity names their node instead.
#[derive(Clone, Debug, kube::Resource, Deserialize)]
#[resource(inherit = "DaemonSet")]
#[serde(from = "DaemonSet")]
pub struct Daemons {
    pub metadata: ObjectMeta,
    pub requirements: Vec<NodeSelectorRequirement>,
}

impl View for Daemons {}

impl From<DaemonSet> for Daemons {
    fn from(set: DaemonSet) -> Self {
        let ObjectMeta { name, namespace, uid, .. } = set.metadata;
        let requirements =
            requirements_of(&set.spec.and_then(|spec| spec.template.spec).unwrap_or_default());
        Self {
            metadata: ObjectMeta { name, namespace, uid, ..ObjectMeta::default() },
            requirements,
        }
    }
}

fn requirements_of(spec: &PodSpec) -> Vec<NodeSelectorRequirement> {
    let selected =
        spec.node_selector.iter().flatten().map(|(key, value)| NodeSelectorRequirement {
            key: key.clone(),
            operator: "In".into(),
            values: Some(vec![value.clone()]),
        });
    let affinity = spec.affinity.as_ref().and_then(|all| {
        all.node_affinity.as_ref()?.required_during_scheduling_ignored_during_execution.as_ref()
    });
    let terms = affinity.into_iter().flat_map(|selector| &selector.node_selector_terms);
    selected
        .chain(terms.flat_map(|term| term.match_expressions.iter().flatten().cloned()))
        .collect()
}

/// A pod's controller as `Kind/name`.
pub fn controller_of(
    owners: &[k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference],
) -> Option<Box<str>> {
    let controller = owners.iter().find(|owner| owner.controller == Some(true))?;
    Some(format!("{}/{}", controller.kind, controller.name).into())
}

/// The annotation is `true`, or a duration from the pod's start.
pub fn kept_until(annotation: &str, started: Option<Timestamp>) -> Option<Timestamp> {
    match annotation {
        "true" => Some(Timestamp::MAX),
        text => started?.checked_add(duration::parse(text).ok()?).ok(),
    }
}

fn tolerates_cordon(Toleration { key, effect, .. }: &Toleration) -> bool {
    matches!(key.as_deref(), None | Some("" | CORDON_TAINT))
        && matches!(effect.as_deref(), None | Some("" | "NoSchedule"))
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
                    "NotIn" => values.iter().all(|known| known != value),
                    "Gt" => order(value).is_some_and(|order| order.is_gt()),
                    "Lt" => order(value).is_some_and(|order| order.is_lt()),
                    other => other == "Exists",
                };
                fits(before) && !after.map_or(operator == "NotIn", fits)
            },
        )
    }
}
