//! What must hold after every step. It is judged on the hosts and the stored objects, never on caches.

mod allowances;
mod limits;
mod steps;

use super::api::Store;
use super::canaries::Canaries;
use super::day_two;
use super::fleet::{Fleet, Step};
use super::node::{Activity, Node, STARTUP_TAINT};
use super::scenario::Pool;
use crate::api::{Assignment, NodeState, Permit, Section};
use crate::execute::replica::stored;
use crate::model::claim::{self, Claim, Phase};
use crate::model::object::find;
use crate::model::views::NodeView;
use crate::model::world::World;
use steps::check_statuses;

#[derive(Debug, thiserror::Error)]
#[error("broken: {rule}: {detail}")]
pub struct Violation {
    pub rule: &'static str,
    pub detail: String,
}

pub fn require(
    holds: bool,
    rule: &'static str,
    detail: impl FnOnce() -> String,
) -> Result<(), Violation> {
    if holds { Ok(()) } else { Err(Violation { rule, detail: detail() }) }
}

/// What the checks must remember.
#[derive(Default)]
pub struct Invariants {
    pub nodes: Vec<History>,
    /// By pool, the largest that it has had since it was last at rest: a node that has started may always finish.
    budgets: [usize; 3],
    /// By pool, the step since which it is paused.
    paused_since: [Option<usize>; 3],
    canaries: Canaries,
    /// The step of the last event.
    last_event: usize,
    /// The step since which an alert fires.
    alert_since: Option<usize>,
}

#[derive(Clone, Default)]
pub struct History {
    /// Whether the operator has last seen it empty, and has neither given a permit nor freed it since.
    is_drained: bool,
    /// Whether it was so when its permit was given, and has not rebooted since. An administrator who
    /// uncordons a node that has its permit is racing with the host, and may lose.
    has_clean_permit: bool,
    reboots: usize,
    /// The requests for a reboot that it has yet to spend.
    requests: usize,
    pins_cpus: bool,
    has_cordon_by_hand: bool,
    /// A node that has moved may have been admitted by another pool.
    has_moved: bool,
    /// Whether its NodeState has named the pool `rt` since it last moved.
    is_settled_in_rt: bool,
    /// It has lost the label of that pool, and must not take another pool's arguments.
    is_stranded: bool,
    /// Deleting a Node is how an administrator takes it out of the budget.
    was_deleted: bool,

    /// It has failed on its pool's stable revision, and has not been back at work since.
    has_own_failure: bool,
    /// It has joined, or has lost its NodeState, with a timing that the others have not yet been seen to fit.
    is_new: bool,
}

fn state_in<'a>(world: &'a World, node: &str) -> Option<&'a NodeState> {
    find(stored(&world.states), node)?.0.as_ref().ok()
}

pub fn claim_of(node: Option<&NodeView>) -> Option<Claim> {
    Some(Claim::parse(node?.annotation(claim::ANNOTATION)?, None).unwrap())
}

/// Whether the node has been given its pool's stable revision.
pub fn has_stable(node: &Node, store: &Store) -> bool {
    let given = store.state(&node.name).and_then(|state| state.spec.assignment.as_ref()?.given());
    let rollouts = stored(&store.replica.world.rollouts);
    given.is_some_and(|given| {
        let rollout = find(rollouts, node.pool.name()).and_then(|one| one.0.as_ref().ok());
        rollout.map_or(given.revision.id.is_empty(), |one| one.spec.is_stable(&given.revision.id))
    })
}

/// Whether a change has harmed the host, or it is not as it has been told to be by a turn that has begun.
fn needs_repair(node: &Node, store: &Store) -> bool {
    let assignment = store.state(&node.name).and_then(|state| state.spec.assignment.as_ref());
    let has_begun = |assignment: &Assignment| match &assignment.offer {
        Some(offer) => offer.is_permitted && offer.sections.len() > 1,
        None => assignment.given().is_some(),
    };
    let claim = claim_of(store.node(&node.name));
    super::policy::harms(node).contains(&true)
        || claim.as_ref().is_some_and(|claim| claim.fault.is_some())
        || assignment.is_some_and(has_begun)
            && claim.is_some_and(|claim| Section::OF_REVISION.contains(&claim.section))
}

impl Invariants {
    pub fn check(
        &mut self,
        fleet: &Fleet,
        step: Option<Step>,
        before: &World,
    ) -> Result<(), Violation> {
        let store = &mut *fleet.api.store();
        if let Some((name, is_empty)) = store.listed.take() {
            self.nodes[fleet.nodes.iter().position(|node| node.name == name).unwrap()].is_drained =
                is_empty;
        }
        match step {
            Some(Step::Deliver(_)) => return Ok(()),
            Some(Step::Reconcile(reconciler)) => {
                let began = fleet.operator.reconcilers[reconciler].began_at_step;
                let mut has_changed = false;
                for (at, node) in fleet.nodes.iter().enumerate() {
                    let pool = store
                        .state(&node.name)
                        .and_then(|state| state.spec.boot.as_ref()?.pool.as_deref());
                    let history = &mut self.nodes[at];
                    history.is_settled_in_rt |= node.pool == Pool::Realtime && pool == Some("rt");
                    let may_move = !history.is_stranded
                        || history.was_deleted
                        || self.budgets[Pool::Realtime as usize] == usize::MAX;
                    require(
                        may_move || pool != Some("worker"),
                        "a lost label moves no node",
                        || node.name.clone(),
                    )?;
                    let permit = |world| state_in(world, &node.name)?.spec.permit.as_ref();
                    // A permit that only gets more time is still the one that followed the drain.
                    let purpose = |world| {
                        permit(world).map(|one: &Permit| (one.section, &one.revision, &one.boot_id))
                    };
                    if purpose(&store.replica.world).is_some_and(|new| Some(new) != purpose(before))
                    {
                        self.nodes[at].has_clean_permit =
                            std::mem::take(&mut self.nodes[at].is_drained);
                    }
                    let (old, new) =
                        (find(stored(&before.nodes), &node.name), store.node(&node.name));
                    if let Some((old, new)) =
                        old.zip(new).filter(|(old, new)| !std::ptr::eq(*old, *new))
                    {
                        self.check_node_write(at, node, [old, new], began)?;
                        let pass = &fleet.operator.reconcilers[reconciler];
                        if old.has_taint(STARTUP_TAINT)
                            && !new.has_taint(STARTUP_TAINT)
                            && pass.began_up_to_date
                            && self.last_event < began
                        {
                            self.check_tuned(node, &fleet.wishes, store)?;
                        }
                        // A node that joins with too slow a heartbeat is repaired at once.
                        let is_repair = |claim: Claim| {
                            self.nodes[at].is_new
                                && claim.section == Section::Kubelet
                                && !claim.needs_drain
                        };
                        let needs_no_window = needs_repair(node, store)
                            || old.has_taint(STARTUP_TAINT)
                            || claim_of(Some(new)).is_some_and(is_repair);
                        let view = new;
                        let [old, new] =
                            [old, new].map(|node| claim_of(Some(node)).map(|claim| claim.phase));
                        if self.policy_of(at, fleet).is_some_and(|policy| policy.has_day_two)
                            && old != new
                            && !view.has_taint(STARTUP_TAINT)
                        {
                            let is_alerted = self.alert_since.is_some_and(|since| since < began)
                                && pass.began_up_to_date;
                            // Only a node that goes to what its pool runs well may pass a gate.
                            let offer = store
                                .state(&node.name)
                                .and_then(|state| state.spec.assignment.as_ref()?.offer.as_ref());
                            let rollout =
                                find(stored(&store.replica.world.rollouts), node.pool.name())
                                    .and_then(|one| one.0.as_ref().ok());
                            let is_new_change =
                                offer.zip(rollout).is_some_and(|(offer, rollout)| {
                                    !rollout.spec.is_stable(&offer.revision.id)
                                });
                            let is_offered = claim_of(Some(view)).is_some_and(|claim| {
                                offer.is_some_and(|offer| offer.sections.contains(&claim.section))
                            });
                            day_two::check_step(
                                view,
                                old,
                                is_alerted && is_new_change && is_offered,
                                store,
                            )?;
                        }
                        if let Some(policy) = self.policy_of(at, fleet).filter(|_| {
                            !needs_no_window
                                && old != new
                                && matches!(new, Some(Phase::Draining | Phase::Permitted))
                        }) {
                            policy.check_start(
                                &node.name,
                                fleet.operator.reconcilers[reconciler].began_at,
                            )?;
                        }
                        has_changed = true;
                    }
                }
                let pass = &fleet.operator.reconcilers[reconciler];
                if pass.planner.name == "rollout"
                    && pass.began_up_to_date
                    && self.last_event < began
                {
                    self.end_allowances(fleet, store);
                }
                if !has_changed {
                    return Ok(());
                }
            }
            Some(Step::OnNode(at, Activity::Applier)) => {
                self.check_reboot(at, &fleet.nodes[at], store)?;
                check_statuses(&fleet.nodes[at], store, before)?;
                if let Some(policy) = self.policy_of(at, fleet) {
                    policy.check_default(&fleet.nodes[at])?;
                }
            }
            _ => {}
        }
        self.check_budgets(&fleet.nodes, store)?;
        if fleet.wishes.policy.is_some() {
            self.canaries.check(fleet.nodes.iter().map(|node| (node, store.state(&node.name))))?;
        }
        self.check_heartbeats(fleet, store)
    }
}
