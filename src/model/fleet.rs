//! Where each node stands: its pool, its NodeState, its claim, and the arguments that it should get.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::claim::{self, Claim, Phase};
use super::machine_configs::MachineConfigApi;
use super::membership::{Stranded, stranded};
use super::object::{find, name_of};
use super::policy::{Policies, Policy, Rules, change_name, failure_of};
use super::pools::{MASTER, WORKER};
use super::problem::Reason;
use super::render::{self, Rendered};
use super::sections::{Impact, revision_of_boot};
use super::views::{Guarded, NodeView};
use crate::api::{
    Acknowledgement, BootSpec, MachineConfigPool, NodeState, Section, SectionState, TrialState,
};

/// Every pool, and every node that an applier can run on.
pub struct Fleet<'a> {
    pub pools: BTreeMap<&'a str, Pool<'a>>,
    /// Sorted by name.
    pub machines: Vec<Machine<'a>>,
}

/// A MachineConfigPool, with its MachineConfigs merged.
pub struct Pool<'a> {
    pub object: &'a MachineConfigPool,
    pub rendered: Result<Rendered, render::Error>,
    pub max_unavailable: usize,
    pub is_paused: bool,
    pub policy: Option<Policy<'a>>,
    /// Whether its MachineConfigs have failed, so that `rendered` has the last good arguments instead.
    pub is_reverted: bool,
}

/// A Node, with what nodesmith has stored about its host.
pub struct Machine<'a> {
    pub node: &'a NodeView,
    pub state: Option<&'a NodeState>,
    pub pool: Option<&'a str>,
    pub claim: Option<Claim>,
    /// A later release may have written it, and the host may be down. Such a node is left alone.
    pub unreadable: Option<Unreadable<'a>>,
    pub hold: Option<Hold>,
    /// Whether it has joined with the start-up taint, and so runs nothing yet.
    pub is_starting: bool,
    /// Its sections that have yet to pass their canaries.
    unproven: Vec<Section>,
}

/// Why a node keeps the arguments that it runs, whatever its pool's are.
#[derive(Clone)]
pub struct Hold {
    pub reason: Reason,
    /// It names no node.
    pub message: String,
}

impl Hold {
    /// Whether the pool's arguments are known to be wrong for the node.
    pub fn is_misfit(&self) -> bool {
        matches!(self.reason, Reason::ProfileConflict | Reason::InvalidArguments)
    }

    /// Whether it lasts until someone acts.
    pub fn degrades(&self) -> bool {
        self.is_misfit() || self.reason == Reason::LabelLost
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Unreadable<'a> {
    #[error("its NodeState cannot be read ({0}); run the release that wrote it, or delete it")]
    State(&'a str),
    #[error(
        "its annotation {key} cannot be read ({0}); run the release that wrote it, or remove it",
        key = claim::ANNOTATION
    )]
    Claim(serde_json::Error),
}

/// How a node's `boot` section compares with its pool's arguments.
#[derive(Debug, PartialEq)]
pub enum Target {
    /// It holds them, or neither it nor the pool has any.
    Current,
    /// It is to be given this. `None` removes the section.
    Change(Option<BootSpec>),
    /// It stays as it is, since its pool is paused, broken or absent, or it has a [`Hold`].
    Held,
    /// It keeps the arguments of a deleted pool.
    Orphaned,
}

impl<'a> Fleet<'a> {
    pub fn new(
        nodes: &'a [Arc<NodeView>],
        states: &'a [Arc<Guarded<NodeState>>],
        api: Option<&'a MachineConfigApi>,
    ) -> Self {
        // Both lists are sorted by name, so one walk pairs them.
        debug_assert!(nodes.is_sorted_by_key(|node| node.name()));
        let mut states = states.iter().map(|state| &**state).peekable();
        let machine = |node: &'a Arc<NodeView>| {
            while states.next_if(|state| name_of(*state) < node.name()).is_some() {}
            let state = states.next_if(|state| name_of(*state) == node.name());
            let (pool, hold) = match api.and_then(|api| stranded(node, &api.pools)) {
                Some(Stranded { pool, message }) => {
                    (Some(pool), Some(Hold { reason: Reason::LabelLost, message }))
                }
                None => (api.and_then(|api| api.pools.of_node(|key| node.label(key)).pool()), None),
            };
            Machine { pool, hold, ..Machine::with_state(node, state) }
        };
        let machines: Vec<_> = nodes.iter().filter(|node| node.is_linux()).map(machine).collect();
        let pool = |api: &MachineConfigApi, object: &'a MachineConfigPool| {
            let name = name_of(object);
            let size = machines.iter().filter(|machine| machine.pool == Some(name)).count();
            let limit = render::max_unavailable(object.spec.max_unavailable.as_ref(), size);
            let rendered = limit.clone().and_then(|_| render::render(name, api));
            let is_paused = object.spec.paused == Some(true);
            (
                name,
                Pool {
                    object,
                    rendered,
                    max_unavailable: limit.unwrap_or(0),
                    is_paused,
                    policy: None,
                    is_reverted: false,
                },
            )
        };
        let pools = api.into_iter().flat_map(|api| {
            api.pool_objects.iter().filter_map(move |one| Some(pool(api, one.0.as_ref().ok()?)))
        });
        Self { pools: pools.collect(), machines }
    }

    /// Adds what policies and the start-up taint say.
    pub fn governed(mut self, policies: &'a Policies, startup_taint: &str) -> Self {
        for (name, pool) in &mut self.pools {
            pool.policy = Policy::of(name, policies);
            let (Some(Policy { rules: Ok(rules), record, .. }), Ok(Rendered { boot, .. })) =
                (&pool.policy, &mut pool.rendered)
            else {
                continue;
            };
            let good = record.and_then(|one| one.good_kernel_arguments.as_ref());
            let has_failed =
                record.is_some_and(|one| failure_of(one, Section::Boot, &boot.revision).is_some());
            if let Some(good) =
                good.filter(|good| rules.reverts && has_failed && **good != boot.kernel_arguments)
            {
                (boot.kernel_arguments, pool.is_reverted) = (good.clone(), true);
                boot.revision = revision_of_boot(boot);
            }
            // A trial of the way back could fall back into what has failed.
            boot.trial = rules.trial.filter(|_| good != Some(&boot.kernel_arguments));
        }
        for machine in &mut self.machines {
            machine.is_starting = machine.node.is_starting(startup_taint);
            let policy = machine.pool.and_then(|name| self.pools.get(name)?.policy.as_ref());
            if let Some(Policy {
                rules: Ok(Rules { canary: Some(_), .. }),
                record: Some(record),
                ..
            }) = policy
            {
                let is_unproven = |section: &Section| {
                    machine
                        .revision(*section)
                        .is_some_and(|one| !record.passed.contains(&change_name(*section, one)))
                };
                machine.unproven = Section::ALL.into_iter().filter(is_unproven).collect();
            }
        }
        self
    }

    /// Of the node's pool, if that has a valid policy.
    pub fn rules(&self, machine: &Machine) -> Option<&Rules> {
        self.pool_of(machine)?.policy.as_ref()?.rules.as_ref().ok()
    }

    pub fn machine(&self, name: &str) -> Option<&Machine<'a>> {
        Some(&self.machines[self.machines.binary_search_by_key(&name, Machine::name).ok()?])
    }

    pub fn pool_of(&self, machine: &Machine) -> Option<&Pool<'a>> {
        self.pools.get(machine.pool?)
    }

    /// The node's pool, or the one that it is leaving, if that is paused.
    pub fn paused_pool(&self, machine: &Machine<'a>) -> Option<&'a str> {
        let mut both = machine.pool.into_iter().chain(machine.former_pool());
        both.find(|name| self.pools.get(name).is_some_and(|pool| pool.is_paused))
    }

    pub fn target(&self, machine: &Machine) -> Target {
        let (Some(pool @ Pool { rendered: Ok(Rendered { boot: wanted, .. }), .. }), None, None) =
            (self.pool_of(machine), &machine.unreadable, &machine.hold)
        else {
            return Target::Held;
        };
        let stored = machine.boot();
        let is_current = stored.is_some_and(|stored| stored.revision == wanted.revision);
        if let Some(stored) = stored.filter(|_| !is_current)
            && let Some(former) = stored.pool.as_deref().filter(|name| machine.pool != Some(name))
        {
            // Deleting or breaking a pool drops its nodes into `worker`, which must not reboot them.
            match (self.pools.get(former), &stored.kept_during) {
                (Some(former), _) if former.rendered.is_err() || former.is_paused => {
                    return Target::Held;
                }
                (None, None) => {
                    let kept_during = Some(wanted.revision.clone());
                    return Target::Change(Some(BootSpec { kept_during, ..stored.clone() }));
                }
                (None, Some(revision)) if *revision == wanted.revision => return Target::Orphaned,
                _ => {}
            }
        }
        let is_needed = !wanted.asks_for_nothing()
            || machine.needs_restoring(Section::Boot, &wanted.revision)
            || self.needs_pool_on_record(machine);
        let is_stored = |stored: &BootSpec| {
            is_current
                && stored.pool == wanted.pool
                && (stored.trial == wanted.trial
                    || machine.is(Section::Boot, SectionState::Applied))
                && stored.kept_during.is_none()
        };
        match Some(wanted).filter(|_| is_needed) {
            None if stored.is_none() => Target::Current,
            Some(_) if stored.is_some_and(is_stored) => Target::Current,
            _ if pool.is_paused && stored.is_none() && self.needs_pool_on_record(machine) => {
                Target::Change(Some(render::boot(machine.pool.unwrap_or_default(), Vec::new())))
            }
            _ if pool.is_paused && !is_current => Target::Held,
            next => {
                let former_pool = machine.former_pool().map(String::from);
                Target::Change(next.map(|boot| BootSpec { former_pool, ..boot.clone() }))
            }
        }
    }

    /// If a custom pool is deleted, its nodes fall into `worker`. Only the pool's name in their
    /// NodeState then keeps them from rebooting into the arguments of `worker`.
    fn needs_pool_on_record(&self, machine: &Machine) -> bool {
        let worker = self.pools.get(WORKER).and_then(|pool| pool.rendered.as_ref().ok());
        !matches!(machine.pool, Some(MASTER | WORKER))
            && worker.is_some_and(|worker| !worker.boot.asks_for_nothing())
    }

    /// Whether the node has been seen to run its pool's arguments, and is back from any reboot.
    pub fn is_updated(&self, machine: &Machine) -> bool {
        let wanted = self.pool_of(machine).and_then(|pool| pool.rendered.as_ref().ok());
        let runs_them = wanted.is_some_and(|wanted| match machine.boot() {
            Some(stored) => {
                stored.revision == wanted.boot.revision
                    && machine.is(Section::Boot, SectionState::Applied)
                    && machine.is_in_reported_boot(Section::Boot)
            }
            None => wanted.boot.asks_for_nothing(),
        });
        runs_them
            && !machine.hold.as_ref().is_some_and(Hold::is_misfit)
            && machine.claim_for(Section::Boot).is_none()
            && machine.unreadable.is_none()
    }
}

impl<'a> Machine<'a> {
    pub fn without_pool(node: &'a NodeView, states: &'a [Arc<Guarded<NodeState>>]) -> Self {
        Self::with_state(node, find(states, node.name()))
    }

    fn with_state(node: &'a NodeView, state: Option<&'a Guarded<NodeState>>) -> Self {
        let state = state.map(|state| state.0.as_ref()).transpose();
        let read = state.map_err(|invalid| Unreadable::State(&invalid.error)).and_then(|state| {
            let claim = node.annotation(claim::ANNOTATION).map(|text| Claim::parse(text, state));
            Ok((state, claim.transpose().map_err(Unreadable::Claim)?))
        });
        let ((state, claim), unreadable) =
            read.map_or_else(|why| ((None, None), Some(why)), |read| (read, None));
        Self {
            node,
            state,
            pool: None,
            claim,
            unreadable,
            hold: None,
            is_starting: false,
            unproven: Vec::new(),
        }
    }

    pub fn name(&self) -> &'a str {
        self.node.name()
    }

    pub fn boot(&self) -> Option<&'a BootSpec> {
        self.state?.spec.boot.as_ref()
    }

    /// The pool that the node has left, for as long as it may still run that pool's arguments.
    pub fn former_pool(&self) -> Option<&'a str> {
        let boot = self.boot()?;
        let has_arrived = self.is(Section::Boot, SectionState::Applied)
            && self.claim_for(Section::Boot).is_none();
        let earlier = boot.former_pool.as_deref().filter(|_| !has_arrived);
        earlier.into_iter().chain(boot.pool.as_deref()).find(|pool| self.pool != Some(pool))
    }

    pub fn revision(&self, section: Section) -> Option<&'a str> {
        section.revision(self.state?)
    }

    /// The host's status for the section's present revision.
    pub fn status(&self, section: Section) -> Option<&'a Acknowledgement> {
        section.status(self.state?)
    }

    pub fn is(&self, section: Section, state: SectionState) -> bool {
        self.status(section).is_some_and(|status| status.state == state)
    }

    /// What the section's present revision costs this node.
    pub fn impact(&self, section: Section) -> Impact {
        Impact::of(section)
            .with_drain(self.status(section).is_some_and(|status| status.needs_drain))
    }

    pub fn trial(&self) -> Option<TrialState> {
        Section::Boot.last_status(self.state?)?.trial
    }

    /// Whether the host would fall back to its earlier arguments if nobody confirmed this boot.
    pub fn is_on_trial(&self) -> bool {
        self.trial() == Some(TrialState::Running)
    }

    pub fn is_permitted(&self, section: Section) -> bool {
        self.state.is_some_and(|state| section.is_permitted(state))
    }

    /// Whether the Node's status is from the boot that the host reports. A Node stays Ready through
    /// a short reboot, until its kubelet reports again.
    pub fn is_in_reported_boot(&self, section: Section) -> bool {
        let (own, reported) =
            (&self.node.health.boot_id, self.status(section).and_then(|one| one.boot_id.as_ref()));
        own.is_empty() || reported.is_none_or(|boot| boot == own)
    }

    /// Whether it takes neither a place in a budget nor a window.
    pub fn is_idle(&self) -> bool {
        self.is_starting && !self.node.is_control_plane()
    }

    pub fn claim_for(&self, section: Section) -> Option<&Claim> {
        self.claim.as_ref().filter(|claim| claim.section == section)
    }

    pub fn has_permit(&self) -> bool {
        self.state.is_some_and(|state| state.spec.permit.is_some())
    }

    /// Whether a section that is no longer wanted must stay, at the revision `restore` that asks for
    /// the host's original values. A missing section would leave the host as it is, and silent.
    pub fn needs_restoring(&self, section: Section, restore: &str) -> bool {
        let has_reported = self.revision(section).is_some()
            && self.state.and_then(|state| section.last_status(state)).is_some();
        let is_restored =
            self.revision(section) == Some(restore) && self.is(section, SectionState::Applied);
        // A canary keeps its section, or the next node would take its place at once.
        has_reported && (!is_restored || self.unproven.contains(&section))
            || self.claim_for(section).is_some_and(|claim| claim.phase != Phase::Reserved)
    }

    /// Whether the node counts against `maxUnavailable`. A reservation alone does not.
    pub fn is_unavailable(&self) -> bool {
        !self.node.health.is_ready
            || self.node.health.is_cordoned
            || self.claim.as_ref().is_some_and(|claim| claim.phase != Phase::Reserved)
            || self.has_permit()
            || self.unreadable.is_some()
            // The host is going down, a component is down, or kubeadm is at work.
            || self.is(Section::Boot, SectionState::Applying)
            || self.is(Section::ControlPlane, SectionState::Applying)
    }
}
