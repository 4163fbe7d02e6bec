//! The pools and nodes as a rollout sees them, and the kernel arguments that each node should get.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::budget::Group;
use super::render::{self, Rendered};
use super::slot::Slot;
use crate::api::{Acknowledgement, BootSpec, MachineConfigPool, NodeState, Section, SectionState};
use crate::operator::cache::{MachineConfigApi, NodeView, name_of};
use crate::operator::node_states::States;
use crate::pools::{MASTER, WORKER};

pub struct Fleet<'a> {
    pub pools: BTreeMap<&'a str, Pool<'a>>,
    pub machines: Vec<Machine<'a>>,
}

pub struct Pool<'a> {
    pub object: &'a MachineConfigPool,
    pub rendered: Result<Rendered, String>,
    pub max_unavailable: usize,
    pub is_paused: bool,
}

pub struct Machine<'a> {
    pub node: &'a NodeView,
    pub state: Option<&'a NodeState>,
    pub pool: Option<&'a str>,
    pub slot: Option<Slot>,
}

/// How a node's `boot` section stands to its pool's arguments.
#[derive(Debug, PartialEq)]
pub enum Target {
    /// It holds them, or neither it nor the pool has any.
    Current,
    /// It is to be given this. `None` removes the section.
    Change(Option<BootSpec>),
    /// It stays as it is, since its pool is paused, broken or absent.
    Held,
    /// It keeps the arguments of a deleted pool.
    Orphaned,
}

impl<'a> Fleet<'a> {
    pub fn new(
        nodes: &'a [Arc<NodeView>],
        states: &States<'a>,
        api: Option<&'a MachineConfigApi>,
    ) -> Self {
        let machine = |node: &'a Arc<NodeView>| Machine {
            node,
            state: states.get(node.name()).copied(),
            pool: api.and_then(|api| api.pools.of_node(|key| node.label(key)).pool()),
            slot: Slot::of(node),
        };
        let machines: Vec<_> = nodes.iter().filter(|node| node.is_linux()).map(machine).collect();
        let pool = |api: &MachineConfigApi, object: &'a MachineConfigPool| {
            let name = name_of(object);
            let size = machines.iter().filter(|machine| machine.pool == Some(name)).count();
            let limit = render::max_unavailable(object.spec.max_unavailable.as_ref(), size);
            let rendered = match api.pools.invalid.get(name) {
                Some(problem) => Err(problem.clone()),
                None => limit.clone().and_then(|_| render::render(name, api)),
            };
            let is_paused = object.spec.paused == Some(true);
            (name, Pool { object, rendered, max_unavailable: limit.unwrap_or(0), is_paused })
        };
        let pools = api.into_iter().flat_map(|api| {
            api.pool_objects.iter().filter_map(move |one| Some(pool(api, one.0.as_ref().ok()?)))
        });
        Self { pools: pools.collect(), machines }
    }

    pub fn pool_of(&self, machine: &Machine) -> Option<&Pool<'a>> {
        self.pools.get(machine.pool?)
    }

    pub fn target(&self, machine: &Machine) -> Target {
        let Some(pool @ Pool { rendered: Ok(Rendered { boot: wanted, .. }), .. }) =
            self.pool_of(machine)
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
                (Some(former), _) if former.rendered.is_err() => return Target::Held,
                (None, None) => {
                    let kept_during = Some(wanted.revision.clone());
                    return Target::Change(Some(BootSpec { kept_during, ..stored.clone() }));
                }
                (None, Some(revision)) if *revision == wanted.revision => return Target::Orphaned,
                _ => {}
            }
        }
        let has_acted = machine.state.and_then(|one| Section::Boot.last_status(one)).is_some();
        let is_restored = is_current && machine.has_applied() && machine.slot.is_none();
        let is_needed = !wanted.kernel_arguments.is_empty()
            || stored.is_some() && has_acted && !is_restored
            || self.shields_from_worker(machine);
        match Some(wanted).filter(|_| is_needed) {
            next if next == stored => Target::Current,
            _ if pool.is_paused && stored.is_none() && self.shields_from_worker(machine) => {
                Target::Change(Some(render::boot(machine.pool.unwrap_or_default(), Vec::new())))
            }
            _ if pool.is_paused && !is_current => Target::Held,
            next => Target::Change(next.cloned()),
        }
    }

    /// Such a node needs its pool on record even without arguments, in case the pool is deleted.
    fn shields_from_worker(&self, machine: &Machine) -> bool {
        let worker = self.pools.get(WORKER).and_then(|pool| pool.rendered.as_ref().ok());
        !matches!(machine.pool, Some(MASTER | WORKER))
            && worker.is_some_and(|worker| !worker.boot.kernel_arguments.is_empty())
    }

    /// Whether the node has been seen to run its pool's arguments, and is back from any reboot.
    pub fn is_updated(&self, machine: &Machine) -> bool {
        let wanted = self.pool_of(machine).and_then(|pool| pool.rendered.as_ref().ok());
        let runs_them = wanted.is_some_and(|wanted| match machine.boot() {
            Some(stored) => stored.revision == wanted.boot.revision && machine.has_applied(),
            None => wanted.boot.kernel_arguments.is_empty(),
        });
        runs_them && machine.slot.as_ref().is_none_or(|slot| slot.section != Section::Boot)
    }
}

impl<'a> Machine<'a> {
    pub fn boot(&self) -> Option<&'a BootSpec> {
        self.state?.spec.boot.as_ref()
    }

    pub fn answer(&self, section: Section) -> Option<&'a Acknowledgement> {
        section.status(self.state?)
    }

    fn has_applied(&self) -> bool {
        self.answer(Section::Boot).is_some_and(|answer| answer.state == SectionState::Applied)
    }

    /// A reservation alone takes nothing away.
    pub fn is_unavailable(&self) -> bool {
        !self.node.health.is_ready
            || self.node.health.is_cordoned
            || self.slot.as_ref().is_some_and(|slot| slot.started.is_some())
            || self.state.is_some_and(|state| state.spec.permit.is_some())
            // A component is down, or kubeadm is at work.
            || self.answer(Section::ControlPlane).is_some_and(|one| one.state == SectionState::Applying)
    }

    pub fn groups(&self, one_at_a_time: bool) -> Vec<Group<'a>> {
        let is_control_plane = self.node.is_control_plane();
        let pool = self.pool.map(Group::Pool).or((!is_control_plane).then_some(Group::Unpooled));
        let others = [(is_control_plane, Group::ControlPlane), (one_at_a_time, Group::OneAtATime)];
        let others = others.into_iter().filter_map(|(is_in, group)| is_in.then_some(group));
        pool.into_iter().chain(others).collect()
    }
}
