//! What must hold across the fleet: its budgets, and heartbeats that fit the grace periods.

use kube::ResourceExt;

use super::{History, Invariants, Violation, claim_of, has_stable, require};
use crate::api::Section;
use crate::model::claim::Phase;
use crate::simulation::api::Store;
use crate::simulation::fleet::Fleet;
use crate::simulation::node::{Node, STARTUP_TAINT};
use crate::simulation::scenario::Pool;

impl Invariants {
    pub(super) fn check_budgets(&mut self, nodes: &[Node], store: &Store) -> Result<(), Violation> {
        for (node, history) in nodes.iter().zip(&mut self.nodes) {
            history.has_own_failure = claim_of(store.node(&node.name)).is_some_and(|claim| {
                history.has_own_failure || claim.phase == Phase::Failed && has_stable(node, store)
            });
        }
        let is_out = |node: &Node| {
            node.is_rebooting_for_us
                || node.host.look().is_restarting()
                || claim_of(store.node(&node.name)).is_some_and(|claim| {
                    claim.phase != Phase::Reserved && claim.section != Section::Runtime
                })
        };
        let counted = nodes.iter().zip(&self.nodes).filter(|(node, history)| {
            let is_idle = store.node(&node.name).is_some_and(|one| one.has_taint(STARTUP_TAINT));
            !history.was_deleted
                && (!history.has_moved && !is_idle || node.pool == Pool::Master)
                && is_out(node)
        });
        let out = Vec::from_iter(counted);
        require(
            out.is_empty() || !store.kured.is_rebooting_a_node(),
            "kured and nodesmith never take a node each",
            || out[0].0.name.clone(),
        )?;
        Pool::ALL.into_iter().try_for_each(|pool| {
            let limit = if pool == Pool::Master { 1 } else { self.budgets[pool as usize] };
            let members = || out.iter().filter(|(node, _)| node.pool == pool);
            let failed = members().filter(|(_, one)| one.has_own_failure && pool != Pool::Master);
            let count = members().count() - failed.count().min(limit);
            require(count <= limit, "no budget is overspent", || {
                format!("{:?}", Vec::from_iter(members().map(|(node, _)| &node.name)))
            })
        })
    }

    pub(super) fn check_heartbeats(
        &mut self,
        fleet: &Fleet,
        store: &Store,
    ) -> Result<(), Violation> {
        let fits = |counts: &dyn Fn(&History) -> bool| {
            let (mut longest_lease, mut shortest_grace) = (0, i64::MAX);
            for (node, _) in fleet.nodes.iter().zip(&self.nodes).filter(|(_, one)| counts(one)) {
                let [running, written] = node.host.look().timing();
                match node.pool {
                    Pool::Master => shortest_grace = shortest_grace.min(running).min(written),
                    _ => longest_lease = longest_lease.max(running).max(written),
                }
            }
            let detail = || {
                format!("a Lease of {longest_lease} s under a grace period of {shortest_grace} s")
            };
            require(
                longest_lease <= shortest_grace,
                "no heartbeat is too slow for a grace period",
                detail,
            )
        };
        fits(&|history| !history.is_new)?;
        let has_no_claim = |node: &Node| claim_of(store.node(&node.name)).is_none();
        let is_known = |node: &Node| {
            let uid = store.node(&node.name).and_then(|one| one.metadata.uid.as_ref());
            let state = store.state(&node.name).filter(|state| {
                state.owner_references().iter().any(|owner| Some(&owner.uid) == uid)
            });
            let section =
                if node.pool == Pool::Master { Section::ControlPlane } else { Section::Kubelet };
            state.is_some_and(|state| section.status(state).is_some())
                || node.host.look().timing() == [node.original_timing; 2]
        };
        if self.nodes.iter().any(|history| history.is_new)
            && fleet.nodes.iter().all(has_no_claim)
            && fleet.nodes.iter().all(is_known)
            && fits(&|_| true).is_ok()
        {
            self.nodes.iter_mut().for_each(|history| history.is_new = false);
        }
        Ok(())
    }
}
