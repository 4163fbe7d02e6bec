//! What a plan means for the pods that run now.

use k8s_openapi::jiff::Timestamp;
use serde::Serialize;

use super::{Change, Group, Plan, policies};
use crate::inspect::{Setup, Snapshot};
use crate::model::object::{name_of, namespace_of};
use crate::model::views::{DisruptionBudget, Workload};
use crate::plan::drain::is_evictable;

/// A pod that selects on a label which its node is to lose.
#[derive(Serialize)]
pub struct PodAtRisk {
    pub namespace: String,
    pub name: String,
    pub node: String,
    pub label: String,
}

#[derive(Serialize)]
pub struct Eviction {
    pub namespace: String,
    pub name: String,
    pub node: String,
}

/// A PodDisruptionBudget that, as it stands, refuses the eviction of `pod`.
#[derive(Serialize)]
pub struct BlockingBudget {
    pub namespace: String,
    pub name: String,
    pub node: String,
    pub pod: String,
}

impl Plan {
    /// Listing every pod is slow, so it is done only for a plan that needs them.
    pub fn concerns_pods(&self) -> bool {
        !self.drains.is_empty()
            || self.label_losses().next().is_some()
            || self.policies.iter().any(|one| one.healthy_pods.is_some())
    }

    /// A new value counts too, where a pod selects on the old one.
    pub fn nodes_that_lose_labels(&self) -> usize {
        let removed = self
            .label_losses()
            .filter(|(_, change, _)| change.after.is_none())
            .flat_map(|(group, ..)| &group.nodes);
        std::collections::BTreeSet::from_iter(removed.chain(self.pods.iter().map(|pod| &pod.node)))
            .len()
    }

    pub fn find_pods(&mut self, snapshot: &Snapshot, setup: &Setup) {
        self.pods = self.pods_at_risk(snapshot);
        self.note_held_losses(snapshot, setup);
        for (pool, selector) in
            self.policies.iter().filter_map(|one| Some((&one.pool, one.healthy_pods.as_ref()?)))
        {
            if !snapshot.pods.is_empty()
                && !snapshot.pods.iter().any(|pod| selector.matches(|key| pod.labels.get(key)))
            {
                let note =
                    format!("pool {pool}: health.pods selects no pod, so it would pass every node");
                self.problems.push(super::Problem::note(&note));
            }
        }
        let mut leaving = Vec::from_iter(snapshot.pods.iter().filter(|pod| {
            self.drains.binary_search(&pod.node).is_ok()
                && is_evictable(pod, &setup.namespace)
                && pod.metadata.deletion_timestamp.is_none()
        }));
        policies::with_fleet(&snapshot.world(setup), |fleet| {
            leaving.retain(|pod| {
                let rules = fleet.machine(&pod.node).map(|machine| fleet.rules(machine));
                !rules.is_some_and(|rules| {
                    rules.patience.waits_for(&pod.labels, pod.kept_until, Timestamp::now())
                })
            })
        });
        leaving.sort_by_key(|pod| (&pod.node, namespace_of(&***pod)));
        for pod in leaving {
            let (namespace, name) = (namespace_of(&**pod), name_of(&**pod));
            self.blocking_budgets.extend(refusing(pod, &snapshot.budgets).map(|budget| {
                BlockingBudget {
                    namespace: namespace.into(),
                    name: name_of(budget).into(),
                    node: pod.node.clone(),
                    pod: name.into(),
                }
            }));
            let (namespace, name, node) = (namespace.into(), name.into(), pod.node.clone());
            self.evictions.push(Eviction { namespace, name, node });
        }
    }

    /// A warning for each label that `restrictions.maxLabelLoss` would keep in place.
    fn note_held_losses(&mut self, snapshot: &Snapshot, setup: &Setup) {
        let Some(limit) = setup.config.restrictions.max_label_loss else { return };
        let mut counts = std::collections::BTreeMap::<String, usize>::new();
        for (group, change, before) in self.label_losses() {
            if snapshot
                .pods
                .iter()
                .any(|pod| pod.loses(&change.key, before, change.after.as_deref()))
            {
                *counts.entry(change.key.clone()).or_default() += group.nodes.len();
            }
        }
        for (label, count) in
            counts.into_iter().filter(|(_, count)| *count > limit.of(snapshot.nodes().len()))
        {
            let message = format!(
                "{count} nodes would lose {label}, which is over restrictions.maxLabelLoss, so they keep it until someone lets that through"
            );
            self.problems.push(super::Problem::note(&message));
        }
    }

    fn label_losses(&self) -> impl Iterator<Item = (&Group, &Change, &str)> {
        let changes = self
            .nodes
            .iter()
            .flat_map(|group| group.changes.iter().map(move |change| (group, change)));
        changes
            .filter(|(_, change)| change.kind == "label")
            .filter_map(|(group, change)| Some((group, change, change.before.as_deref()?)))
    }

    fn pods_at_risk(&self, snapshot: &Snapshot) -> Vec<PodAtRisk> {
        let losses: Vec<_> = self.label_losses().collect();
        let at_risk = snapshot.pods.iter().flat_map(|pod| {
            let on_its_node =
                losses.iter().filter(|(group, ..)| group.nodes.binary_search(&pod.node).is_ok());
            let felt = on_its_node.filter(|(_, change, before)| {
                pod.loses(&change.key, before, change.after.as_deref())
            });
            felt.map(|(_, change, _)| PodAtRisk {
                namespace: namespace_of(&**pod).into(),
                name: name_of(&**pod).into(),
                node: pod.node.clone(),
                label: change.key.clone(),
            })
        });
        at_risk.collect()
    }
}

/// The API server asks no budget about a Pending pod, and never evicts one that has several.
fn refusing<'a>(
    pod: &'a Workload,
    budgets: &'a [std::sync::Arc<DisruptionBudget>],
) -> impl Iterator<Item = &'a DisruptionBudget> {
    let covering = Vec::from_iter(budgets.iter().filter(|one| !pod.is_pending && one.covers(pod)));
    let are_several = covering.len() > 1;
    covering.into_iter().map(|one| &**one).filter(move |one| are_several || !one.lets_go(pod))
}

#[cfg(test)]
mod tests {
    use e2e::objects::{object, pod};
    use serde_json::json;

    use super::*;
    use crate::testing::decode;

    #[test]
    fn a_budget_refuses_what_the_api_server_would() {
        let budget = |name: &str, allowed: u8, healthy: u8| {
            let mut budget =
                object("policy/v1", "PodDisruptionBudget", name, json!({"selector": {}}));
            budget["status"] = json!({"disruptionsAllowed": allowed, "currentHealthy": healthy, "desiredHealthy": 1});
            decode(budget)
        };
        let ready = json!({"conditions": [{"type": "Ready", "status": "True"}]});
        for (case, status, budgets, expected) in [
            ("room", ready.clone(), vec![budget("x/a", 1, 2)], 0),
            ("no room", ready.clone(), vec![budget("x/a", 0, 1)], 1),
            ("another namespace", ready.clone(), vec![budget("y/a", 0, 1)], 0),
            ("two with room", ready, vec![budget("x/a", 1, 2), budget("x/b", 1, 2)], 2),
            ("pending", json!({"phase": "Pending"}), vec![budget("x/a", 0, 0)], 0),
            ("not ready, and not needed", json!({}), vec![budget("x/a", 0, 1)], 0),
            ("not ready, and needed", json!({}), vec![budget("x/a", 0, 0)], 1),
        ] {
            let mut pod = pod("x/p", "n");
            pod["status"] = status;
            assert_eq!(refusing(&decode(pod), &budgets).count(), expected, "{case}");
        }
    }
}
