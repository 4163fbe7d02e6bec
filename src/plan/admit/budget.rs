//! The one budget for reboots, kubelet restarts and static-pod restarts. It is the last gate.

use std::collections::{HashMap, HashSet};

use crate::message::some_of;
use crate::model::claim::Phase;
use crate::model::domains::Domains;
use crate::model::fleet::{Fleet, Machine, Pool};
use crate::model::wait::{Wait, WaitReason};
use crate::plan::scene::Scene;

/// A set of nodes of which only so many may be unavailable.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Group<'a> {
    Pool(&'a str),
    /// Workers in no pool.
    Unpooled,
    ControlPlane,
    /// Nodes that make a change which is tried on one at a time.
    OneAtATime,
}

/// The nodes that are unavailable, and how many may be.
pub struct Budget<'a> {
    /// A group that is not here has a limit of one.
    limits: HashMap<Group<'a>, usize>,
    unavailable: HashMap<Group<'a>, Vec<&'a str>>,
    /// The nodes that someone else has cordoned.
    cordoned: HashSet<&'a str>,
    /// The nodes that do not count in their pool.
    set_aside: HashSet<&'a str>,
    domains: Domains<'a>,
    fleet: &'a Fleet<'a>,
}

impl<'a> Budget<'a> {
    /// Counts the nodes that are unavailable, whoever made them so.
    pub fn new(scene: &Scene<'a>) -> Self {
        let fleet = scene.fleet;
        let domains =
            Domains::new(fleet.pools.values().flat_map(|pool| &pool.policy.rules.topology));
        let limits =
            fleet.pools.iter().map(|(name, pool)| (Group::Pool(name), pool.max_unavailable));
        let set_aside = fleet.pools.values().flat_map(|pool| set_aside(pool, scene)).collect();
        let is_cordoned =
            |machine: &&Machine| machine.node.health.is_cordoned && machine.claim.is_none();
        let cordoned = fleet.machines.iter().filter(is_cordoned).map(Machine::name).collect();
        let mut budget = Self {
            limits: limits.collect(),
            unavailable: HashMap::new(),
            cordoned,
            set_aside,
            domains,
            fleet,
        };
        for machine in fleet.machines.iter().filter(|machine| !machine.is_idle()) {
            budget.count(machine, counted_in(machine));
        }
        budget
    }

    /// Counts the node as unavailable, if each of its groups has room for that. The repair of a node that
    /// is out already takes nothing more from its pool.
    pub fn admit(
        &mut self,
        machine: &Machine<'a>,
        one_at_a_time: bool,
        is_repair: bool,
    ) -> Result<(), Wait> {
        if machine.is_idle() {
            return Ok(());
        }
        let (mut groups, counted) = (groups(machine, one_at_a_time), counted_in(machine));
        // A pool that has been deleted has no budget left to keep.
        groups.retain(|group| !matches!(group, Group::Pool(_)) || self.limits.contains_key(group));
        for group in &groups {
            let out = self.unavailable.get(group).map_or(&[][..], Vec::as_slice);
            let limit = *self.limits.get(group).unwrap_or(&1);
            let own = usize::from(!counted.contains(group));
            let is_free =
                is_repair && own == 0 && matches!(group, Group::Pool(_) | Group::Unpooled);
            if out.len() + own > limit && !is_free {
                let rule = match group {
                    Group::Pool(pool) if machine.pool != Some(pool) => {
                        format!("maxUnavailable of the former pool {pool} is {limit}")
                    }
                    Group::Pool(_) => format!("maxUnavailable is {limit}"),
                    Group::Unpooled => "nodes in no pool go one at a time".into(),
                    Group::ControlPlane => "control-plane nodes go one at a time".into(),
                    Group::OneAtATime => "this change is made on one node at a time".into(),
                };
                let mut message = format!("{rule}, and unavailable now: [{}]", some_of(out));
                let cordoned =
                    Vec::from_iter(out.iter().filter(|node| self.cordoned.contains(*node)));
                if !cordoned.is_empty() {
                    message += &format!("; someone else has cordoned {}", some_of(&cordoned));
                }
                let taken = out.iter().filter_map(|node| {
                    Some(format!("{} is working on {node}", self.fleet.machine(node)?.neighbour?))
                });
                message.extend(taken.take(3).map(|text| format!("; {text}")));
                return Err(Wait {
                    is_up_to_others: cordoned.len() + own > limit,
                    ..Wait::in_progress(WaitReason::WaitingForBudget, message)
                });
            }
        }
        if !is_repair || counted.is_empty() {
            let room = self.domains.check(machine.node, &self.fleet.rules(machine).topology);
            room.map_err(|message| Wait::in_progress(WaitReason::WaitingForBudget, message))?;
        }
        groups.retain(|group| !counted.contains(group));
        self.count(machine, groups);
        Ok(())
    }

    /// Stops counting a node whose turn ends in this pass, so that the next can be reserved at once. That
    /// one starts only if a later pass finds the room too.
    pub fn release(&mut self, machine: &Machine<'a>) {
        self.domains.remove(machine.node);
        for group in counted_in(machine) {
            self.unavailable.entry(group).or_default().retain(|name| *name != machine.name());
        }
    }

    fn count(&mut self, machine: &Machine<'a>, groups: Vec<Group<'a>>) {
        let is_set_aside = self.set_aside.contains(machine.name());
        if !is_set_aside && !groups.is_empty() {
            self.domains.add(machine.node);
        }
        for group in groups
            .into_iter()
            .filter(|group| !is_set_aside || !matches!(group, Group::Pool(_) | Group::Unpooled))
        {
            self.unavailable.entry(group).or_default().push(machine.name());
        }
    }
}

/// The nodes that `nodesmith rollout skip` has named, and those with a problem of their own: they have
/// failed on the stable revision, or have been down for longer than a reboot may take. More of those than
/// the budget point to a common cause, so the rest count.
fn set_aside<'a>(pool: &Pool<'a>, scene: &Scene<'a>) -> Vec<&'a str> {
    let is_long_down = |machine: &Machine| {
        let health = &machine.node.health;
        if health.is_ready
            || machine.claim.is_some()
            || health.conditions.get("Ready") == Some("True")
        {
            return false;
        }
        let since = health
            .down_since
            .unwrap_or_else(|| scene.clocks.since(format!("down/{}", machine.name())));
        since.checked_add(scene.reboot_timeout(pool)).is_ok_and(|end| scene.clocks.has_come(end))
    };
    let failed = scene
        .fleet
        .members(pool)
        .filter(|machine| scene.fleet.has_failed_on_stable(machine) || is_long_down(machine));
    let skipped = pool.rollout().attempt.skipped.iter().map(String::as_str);
    skipped.chain(failed.take(pool.max_unavailable).map(Machine::name)).collect()
}

fn groups<'a>(machine: &Machine<'a>, one_at_a_time: bool) -> Vec<Group<'a>> {
    let is_control_plane = machine.node.is_in_quorum();
    let pool = machine.pool.map(Group::Pool).or((!is_control_plane).then_some(Group::Unpooled));
    let others = [(is_control_plane, Group::ControlPlane), (one_at_a_time, Group::OneAtATime)];
    let others = others.into_iter().filter_map(|(is_in, group)| is_in.then_some(group));
    pool.into_iter().chain(machine.former_pool().map(Group::Pool)).chain(others).collect()
}

/// The groups in which the node is unavailable already.
fn counted_in<'a>(machine: &Machine<'a>) -> Vec<Group<'a>> {
    let started = machine.claim.as_ref().filter(|claim| claim.phase != Phase::Reserved);
    if !machine.is_unavailable() {
        return Vec::new();
    }
    groups(machine, started.is_some_and(|claim| claim.one_at_a_time))
}
