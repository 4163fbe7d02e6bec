//! What an event excuses, and until when.

use super::{History, Invariants, claim_of};
use crate::execute::replica::stored;
use crate::model::object::find;
use crate::simulation::api::Store;
use crate::simulation::day_two;
use crate::simulation::events::Wishes;
use crate::simulation::fleet::Fleet;
use crate::simulation::node::Node;
use crate::simulation::policy::Policy;
use crate::simulation::scenario::{Event, Pool};

impl Invariants {
    /// Notes, before it happens, an event for whose results the operator is not to blame.
    pub fn allow_for(
        &mut self,
        event: Event,
        at: usize,
        nodes: &[Node],
        wishes: &Wishes,
        store: &Store,
        step: usize,
    ) {
        self.last_event = step;
        self.canaries.note(event);
        // Without its NodeState, nothing shows that a sentinel is an old one.
        let forgets_sentinel =
            matches!(event, Event::DeleteState(_) | Event::DeleteNode(_) | Event::DeletePool(_))
                && wishes.policy.is_some_and(|policy| policy.has_day_two);
        for (place, (node, history)) in nodes.iter().zip(&mut self.nodes).enumerate() {
            history.requests += usize::from(match event {
                Event::Reboot(_, true) => true,
                Event::Reboot(..) | Event::Sentinel(_, true) => place == at,
                _ => forgets_sentinel && node.host.look().files.contains_key(day_two::SENTINEL),
            });
        }
        match event {
            Event::Join { .. } => {
                self.nodes.push(History { is_new: step > 0, ..History::default() })
            }
            Event::Move(_) => {
                let history = &mut self.nodes[at];
                (history.has_moved, history.is_stranded, history.is_settled_in_rt) =
                    (true, false, false);
            }
            Event::DeletePool(pool) => {
                let members =
                    nodes.iter().zip(&mut self.nodes).filter(|(node, _)| node.pool == pool);
                members.for_each(|(_, history)| history.has_moved = true);
                // Nodes that join later have no pool either.
                self.budgets[pool as usize] = usize::MAX;
                self.paused_since[pool as usize] = None;
            }
            Event::LoseLabel(_, is_lost) => {
                let assignment =
                    store.state(&nodes[at].name).and_then(|state| state.spec.assignment.as_ref());
                let record = assignment.filter(|assignment| !assignment.labels.is_empty());
                let history = &mut self.nodes[at];
                // A label that has gone before the operator first saw it has moved the node.
                history.is_stranded = is_lost
                    && nodes[at].pool == Pool::Realtime
                    && record.is_some()
                    && history.is_settled_in_rt;
                history.has_moved |= !history.is_stranded;
            }
            Event::DeleteState(_) => self.nodes[at].is_new = true,
            Event::Alert(is_firing) => {
                self.alert_since = self.alert_since.or(Some(step)).filter(|_| is_firing)
            }
            Event::DeleteNode(_) => {
                let history = &mut self.nodes[at];
                (history.was_deleted, history.has_cordon_by_hand) = (true, false);
                history.is_new = true;
            }
            Event::Cordon(_, is_cordoned) => {
                let node = store.node(&nodes[at].name);
                // The operator cannot tell a cordon that was lifted and put back from its own.
                let is_ours = claim_of(node).is_some_and(|claim| claim.cordoned);
                self.nodes[at].has_cordon_by_hand = is_cordoned && node.is_some() && !is_ours;
            }
            Event::Pause(pool, is_paused) => {
                let since = &mut self.paused_since[pool as usize];
                let was_deleted = self.budgets[pool as usize] == usize::MAX;
                *since = since.or(Some(step)).filter(|_| is_paused && !was_deleted);
            }
            _ => {}
        }
        for (pool, budget) in self.budgets.iter_mut().enumerate() {
            let next = if let Event::SetBudget(one, count) = event
                && one as usize == pool
            {
                count
            } else {
                0
            };
            *budget = next.max(*budget).max(wishes.max_unavailable[pool]);
        }
    }

    /// An event excuses only the turn that it has met. For a pass that knows of every event.
    pub(super) fn end_allowances(&mut self, fleet: &Fleet, store: &Store) {
        let is_at_rest = |node: &Node| {
            let has_permit = store.state(&node.name).is_some_and(|one| one.spec.permit.is_some());
            store.node(&node.name).is_some_and(|one| claim_of(Some(one)).is_none())
                && !has_permit
                && !node.is_rebooting_for_us
                && node.end_of_trial().is_none()
                && !node.host.look().is_restarting()
                && !node.watch_lags
        };
        let exists = |pool: Pool| find(stored(&store.replica.world.pools), pool.name()).is_some();
        for (node, history) in fleet.nodes.iter().zip(&mut self.nodes) {
            if !is_at_rest(node) {
                continue;
            }
            let has_label =
                store.node(&node.name).is_some_and(|one| one.label("role/rt").is_some());
            history.has_moved &= !exists(node.pool) || has_label != (node.pool == Pool::Realtime);
            history.was_deleted &= history.is_stranded;
        }
        for pool in Pool::ALL.into_iter().filter(|pool| exists(*pool)) {
            let mut members =
                fleet.nodes.iter().zip(&mut self.nodes).filter(|(node, _)| node.pool == pool);
            if members.all(|(node, history)| is_at_rest(node) && !history.is_stranded) {
                self.budgets[pool as usize] = fleet.wishes.max_unavailable[pool as usize];
            }
        }
    }

    /// The policy that governs the node's turn.
    pub(super) fn policy_of(&self, at: usize, fleet: &Fleet) -> Option<Policy> {
        fleet.wishes.policy.filter(|_| {
            fleet.nodes[at].pool == Pool::Worker
                && !self.nodes[at].has_moved
                && self.budgets[Pool::Worker as usize] != usize::MAX
        })
    }
}
