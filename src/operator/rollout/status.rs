//! A pool's counts and conditions, as OpenShift's Machine Config Operator fills them.

use std::collections::BTreeMap;
use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use k8s_openapi::jiff::Timestamp;

use super::drain::Remaining;
use super::fleet::{Fleet, Machine, Pool, Target};
use crate::api::{MachineConfigPoolStatus, PoolCondition, Section, SectionState};
use crate::message::some_of;
use crate::operator::conditions::Conditions;
use crate::syntax::duration;

pub const DRAIN_BLOCKED: &str = "DrainBlocked";

pub struct Report<'a, 'r> {
    pub fleet: &'r Fleet<'a>,
    /// By node, for the drains that this pass has not finished.
    pub drains: &'r BTreeMap<&'a str, Remaining>,
    pub has_applier: bool,
    pub reboot_timeout: Duration,
    pub now: Timestamp,
}

impl Report<'_, '_> {
    pub fn status(&self, name: &str, pool: &Pool) -> MachineConfigPoolStatus {
        let members: Vec<_> =
            self.fleet.machines.iter().filter(|machine| machine.pool == Some(name)).collect();
        let (updated, behind): (Vec<&Machine>, Vec<_>) =
            members.iter().partition(|machine| self.fleet.is_updated(machine));
        let failures: Vec<_> = members.iter().filter_map(|machine| self.failure(machine)).collect();
        let before = pool.object.status.clone().unwrap_or_default();
        let previous: Vec<_> = before.conditions.iter().filter_map(standard).collect();
        let generation = pool.object.metadata.generation;
        let conditions = Conditions { previous: &previous, generation, now: self.now };

        let reached = pool.rendered.as_ref().ok().filter(|_| behind.is_empty());
        let (is_moving, reason, message) = match &pool.rendered {
            Err(problem) => (false, "RenderFailed", problem.clone()),
            Ok(rendered) if behind.is_empty() => (
                false,
                "AsExpected",
                format!("all nodes are updated with {}", rendered.configuration.name),
            ),
            Ok(rendered) => {
                let (is_moving, reason, detail) = self.progress(pool, &members, &behind);
                let (done, all, name) =
                    (updated.len(), members.len(), &rendered.configuration.name);
                (
                    is_moving,
                    reason,
                    format!("{done} of {all} nodes are updated with {name}; {detail}"),
                )
            }
        };
        let of_render =
            pool.rendered.as_ref().err().map(|problem| ("RenderFailed", problem.clone()));
        let of_nodes = (!failures.is_empty()).then(|| ("NodeFailed", some_of(&failures)));
        let degraded = |type_, problem: Option<&(&str, String)>| match problem {
            Some((reason, message)) => conditions.make(type_, true, reason, message),
            None => conditions.make(type_, false, "AsExpected", "nothing has failed"),
        };
        let made = [
            conditions.make("Updated", reached.is_some(), reason, &message),
            conditions.make("Updating", is_moving, reason, &message),
            degraded("Degraded", of_render.as_ref().or(of_nodes.as_ref())),
            degraded("NodeDegraded", of_nodes.as_ref()),
            degraded("RenderDegraded", of_render.as_ref()),
        ];
        let count = |count: usize| Some(count as i32);
        MachineConfigPoolStatus {
            observed_generation: generation,
            configuration: reached.map(|one| one.configuration.clone()).or(before.configuration),
            machine_count: count(members.len()),
            updated_machine_count: count(updated.len()),
            ready_machine_count: count(updated.iter().filter(|one| !one.is_unavailable()).count()),
            unavailable_machine_count: count(
                members.iter().filter(|one| one.is_unavailable()).count(),
            ),
            degraded_machine_count: count(failures.len()),
            conditions: made.map(for_pool).into(),
        }
    }

    fn failure(&self, machine: &Machine) -> Option<String> {
        let name = machine.node.name();
        let section = machine.slot.as_ref().map_or(Section::Boot, |slot| slot.section);
        let answer = machine.answer(section);
        let failed = answer.filter(|answer| {
            matches!(answer.state, SectionState::Failed | SectionState::Unsupported)
        });
        if let Some(answer) = failed {
            return Some(format!("node {name}: {}", answer.message));
        }
        let permit = machine.state?.spec.permit.as_ref()?;
        (self.now.duration_since(permit.time.0).as_secs_f64() > self.reboot_timeout.as_secs_f64())
            .then(|| {
                let limit = duration::format(self.reboot_timeout.as_secs() as u32);
                format!("node {name} has not come back within {limit}; mend it or delete its Node")
            })
    }

    /// Whether the pool is updating, and the gravest thing that it waits for.
    fn progress(
        &self,
        pool: &Pool,
        members: &[&Machine],
        behind: &[&Machine],
    ) -> (bool, &'static str, String) {
        let names = |among: &[&Machine], test: &dyn Fn(&Machine) -> bool| {
            some_of(among.iter().filter(|machine| test(machine)).map(|one| one.node.name()))
        };
        let drains = |pick: fn(&Remaining) -> &Vec<String>| {
            let waits = members.iter().filter_map(|machine| {
                let pods = Some(pick(self.drains.get(machine.node.name())?))
                    .filter(|pods| !pods.is_empty())?;
                Some(format!("the drain of {} waits for {}", machine.node.name(), some_of(pods)))
            });
            some_of(waits)
        };
        let (blocked, leaving) = (drains(|left| &left.blocked), drains(|left| &left.leaving));
        let working = names(members, &|one| one.slot.is_some());
        let is_pending = |one: &Machine| {
            self.fleet.target(one) == Target::Current
                && one
                    .answer(Section::Boot)
                    .is_some_and(|answer| answer.state == SectionState::Pending)
        };
        let settling = names(behind, &|one| matches!(self.fleet.target(one), Target::Change(_)));
        let orphans = names(behind, &|one| self.fleet.target(one) == Target::Orphaned);
        let silent = names(behind, &|one| one.answer(Section::Boot).is_none());
        if !self.has_applier {
            (false, "NoApplier", "set the Helm value applier.enabled=true to roll it out".into())
        } else if !blocked.is_empty() {
            (true, DRAIN_BLOCKED, blocked)
        } else if !leaving.is_empty() {
            (true, "Draining", leaving)
        } else if !working.is_empty() {
            (true, "Applying", format!("working on {working}"))
        } else if pool.is_paused {
            (false, "Paused", "the pool is paused".into())
        } else if !settling.is_empty() {
            (true, "Settling", "waiting for the arguments to stay the same".into())
        } else if behind.iter().any(|one| is_pending(one)) {
            let has_control_plane = behind.iter().any(|one| one.node.is_control_plane());
            let peers = self.fleet.machines.iter().filter(|one| {
                one.pool == behind[0].pool || has_control_plane && one.node.is_control_plane()
            });
            let out = names(&peers.collect::<Vec<_>>(), &|one| one.is_unavailable());
            (
                true,
                "WaitingForBudget",
                format!("maxUnavailable is {}, and unavailable now: [{out}]", pool.max_unavailable),
            )
        } else if !silent.is_empty() {
            (true, "NoApplier", format!("no applier has answered for {silent}"))
        } else if !orphans.is_empty() {
            let cure =
                "until this pool's change; to move it now, make that pool again without the node";
            (
                false,
                "PoolDeleted",
                format!("{orphans} keeps the arguments of a deleted pool {cure}"),
            )
        } else {
            (true, "Stalled", format!("not updated: {}", names(behind, &|_| true)))
        }
    }
}

fn standard(condition: &PoolCondition) -> Option<Condition> {
    Some(Condition {
        type_: condition.type_.clone(),
        status: condition.status.clone(),
        last_transition_time: condition.last_transition_time.clone()?,
        reason: String::new(),
        message: String::new(),
        observed_generation: None,
    })
}

fn for_pool(condition: Condition) -> PoolCondition {
    let Condition { type_, status, reason, message, observed_generation, .. } = condition;
    let last_transition_time = Some(condition.last_transition_time);
    PoolCondition { type_, status, reason, message, last_transition_time, observed_generation }
}
