//! What must hold after every step. It is judged on the hosts and the stored objects, never on caches.

use kube::ResourceExt;

use super::api::Store;
use super::canaries::Canaries;
use super::day_two;
use super::events::Wishes;
use super::fleet::{Fleet, Step};
use super::host::{OWN_FILE, SWAPPINESS};
use super::node::{Activity, Node, STARTUP_TAINT};
use super::policy::Policy;
use super::scenario::{Event, Pool};
use crate::api::{Assignment, NodeState, Permit, Section, SectionState};
use crate::execute::replica::stored;
use crate::model::claim::{self, Claim, Phase};
use crate::model::object::find;
use crate::model::views::NodeView;
use crate::model::world::World;
use crate::syntax::duration;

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

    /// An event excuses only the turn that it has met. For a pass that knows of every event.
    fn end_allowances(&mut self, fleet: &Fleet, store: &Store) {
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
    fn policy_of(&self, at: usize, fleet: &Fleet) -> Option<Policy> {
        fleet.wishes.policy.filter(|_| {
            fleet.nodes[at].pool == Pool::Worker
                && !self.nodes[at].has_moved
                && self.budgets[Pool::Worker as usize] != usize::MAX
        })
    }

    fn check_node_write(
        &mut self,
        at: usize,
        node: &Node,
        [old, new]: [&NodeView; 2],
        pass_began: usize,
    ) -> Result<(), Violation> {
        let (history, name) = (&mut self.nodes[at], || node.name.clone());
        // A node that joins gets the stable revision, whatever holds its pool.
        let is_joining = old.has_taint(STARTUP_TAINT);
        if old.health.is_cordoned && !new.health.is_cordoned {
            history.is_drained = false;
            require(!history.has_cordon_by_hand, "an administrator's cordon stays", name)?;
            let is_down = node.is_rebooting_for_us && !history.was_deleted;
            require(!is_down, "a node that is down for us keeps its cordon", name)?;
            let may_fall_back = node.host.look().is_in_trial_boot() && !history.was_deleted;
            require(!may_fall_back, "a node on trial keeps its cordon", name)?;
        }
        let [old, new] = [old, new].map(|node| claim_of(Some(node)).map(|claim| claim.phase));
        let starts = (old, new) == (Some(Phase::Reserved), Some(Phase::Draining)) && !is_joining;
        let is_paused =
            self.paused_since[node.pool as usize].is_some_and(|since| since < pass_began);
        require(
            !(starts && is_paused && !history.has_moved),
            "no node of a paused pool starts",
            name,
        )
    }

    /// For a node whose start-up taint is lifted by a pass that knew of every wish.
    fn check_tuned(&self, node: &Node, wishes: &Wishes, store: &Store) -> Result<(), Violation> {
        let (host, (arguments, swappiness)) =
            (node.host.look(), wishes.tunings[node.pool as usize]);
        // A new node gets the pool's stable revision, which is what was wished for once all has spread.
        let rollout = find(stored(&store.replica.world.rollouts), node.pool.name())
            .and_then(|one| one.0.as_ref().ok());
        let has_stable = rollout.is_some_and(|one| {
            one.spec.stable.as_ref().is_some_and(|stable| !stable.id.is_empty())
                || one
                    .spec
                    .left_out
                    .iter()
                    .any(|edit| edit.reason == crate::api::LeftOutReason::Undone)
        });
        let state = store.state(&node.name);
        let given = state
            .and_then(|state| state.spec.boot.as_ref())
            .map(|boot| boot.kernel_arguments.join(" "));
        let is_tuned = match has_stable {
            true => host.arguments() == given.unwrap_or_default(),
            false => {
                arguments.is_empty()
                    || host.arguments() == arguments
                        && (swappiness.is_none() || host.files[SWAPPINESS] != "60")
            }
        };
        let has_no_tuning = store.replica.world.has_applier.required() != Ok(&true)
            || self.budgets[node.pool as usize] == usize::MAX;
        require(has_no_tuning || is_tuned, "a new node is tainted until it is tuned", || {
            node.name.clone()
        })
    }

    fn check_reboot(&mut self, at: usize, node: &Node, store: &Store) -> Result<(), Violation> {
        let history = &mut self.nodes[at];
        let pins_cpus = node.host.look().pins_cpus();
        let is_unchanged = std::mem::replace(&mut history.pins_cpus, pins_cpus) == pins_cpus;
        require(
            is_unchanged
                || history.has_clean_permit
                || node.has_taken_back_a_change()
                || node.has_fallen_back(),
            "a new CPU policy follows a drain",
            || node.name.clone(),
        )?;
        if std::mem::replace(&mut history.reboots, node.reboots_for_us) == node.reboots_for_us {
            return Ok(());
        }
        let (host, name) = (node.host.look(), || node.name.clone());
        require(
            std::mem::take(&mut history.has_clean_permit),
            "every reboot follows a drain of its own",
            name,
        )?;
        let has_other_file = host.booted_file.as_ref() != host.files.get(OWN_FILE);
        let permit = store.state(&node.name).and_then(|state| state.spec.permit.as_ref());
        if permit.is_some_and(|permit| permit.section == Section::Reboot) {
            let left = history.requests.checked_sub(1).inspect(|left| history.requests = *left);
            return require(left.is_some(), "a request gives one reboot", name);
        }
        let wanted = store.state(&node.name).and_then(|state| state.spec.boot.as_ref());
        let is_wanted =
            wanted.is_some_and(|boot| boot.kernel_arguments.join(" ") == host.next_arguments());
        require(is_wanted, "a host reboots into the arguments of its NodeState", name)?;
        require(
            host.arguments() != host.next_arguments() || has_other_file,
            "a reboot changes something",
            name,
        )
    }

    fn check_budgets(&mut self, nodes: &[Node], store: &Store) -> Result<(), Violation> {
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

    fn check_heartbeats(&mut self, fleet: &Fleet, store: &Store) -> Result<(), Violation> {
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

/// Of the statuses that the applier has just written.
fn check_statuses(node: &Node, store: &Store, before: &World) -> Result<(), Violation> {
    let (host, Some(state)) = (node.host.look(), store.state(&node.name)) else { return Ok(()) };
    let old = state_in(before, &node.name);
    let is_new = |section: &Section| {
        section.state(state) == Some(SectionState::Applied)
            && old.and_then(|old| section.status(old)) != section.status(state)
    };
    for section in Section::WITH_REBOOT.into_iter().filter(is_new) {
        let spec = &state.spec;
        let runs =
            |seconds: Option<i64>| host.timing() == [seconds.unwrap_or(node.original_timing); 2];
        let is_true = match section {
            Section::Boot => {
                spec.boot.as_ref().unwrap().kernel_arguments.join(" ") == host.arguments()
            }
            Section::Runtime => {
                let set = spec.runtime.as_ref().unwrap().sysctl.first();
                host.files[SWAPPINESS] == set.map_or("60", |setting| &setting.value)
            }
            Section::Kubelet => {
                node.pool == Pool::Master
                    || runs(
                        spec.kubelet.as_ref().unwrap().node_lease_duration_seconds.map(i64::from),
                    )
            }
            Section::Reboot => {
                spec.reboot.as_ref().unwrap().boot_id != Some(host.boots.to_string())
            }
            Section::ControlPlane => {
                let grace = spec.control_plane.as_ref().unwrap().node_monitor_grace_period.as_ref();
                node.pool != Pool::Master
                    || runs(grace.map(|text| duration::parse(text).unwrap().as_secs() as i64))
            }
        };
        require(is_true, "Applied means in effect", || format!("{section:?} of {}", node.name))?;
    }
    Ok(())
}
