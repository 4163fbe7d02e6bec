//! The fleet in; each node's next step out.
//!
//! A slot is first only reserved. A Node's watch keeps its order, so once the cache shows the
//! reservation, it shows all that happened to any Node before. Only then, and only if the budget
//! still holds, does the disruption start. So a stale cache cannot overspend.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;

use super::budget::{Budget, Group};
use super::fleet::{Fleet, Machine, Target};
use super::slot::Slot;
use crate::api::{Section, SectionState};
use crate::operator::safe_order::Order;

/// The most urgent first: a control plane that has lost its settings endangers every worker.
const DISRUPTIVE: [Section; 3] = [Section::ControlPlane, Section::Boot, Section::Kubelet];

#[derive(Debug, PartialEq)]
pub enum Step {
    /// Writes the slot, and cordons the node if the slot says so.
    Hold(Slot),
    /// Drains the node if the section needs a reboot, and then gives the permit.
    Permit(Slot),
    Revoke,
    /// Takes the permit and the slot away, and lifts our cordon.
    Release,
}

pub struct Planner<'a, 'r> {
    pub fleet: &'r Fleet<'a>,
    pub order: &'r Order<'a>,
    pub has_applier: bool,
    pub now: Timestamp,
}

#[derive(PartialEq)]
enum Need {
    Now,
    /// Its arguments are about to change again, which should cost no second reboot.
    Shortly,
    No,
}

impl<'a, 'r> Planner<'a, 'r> {
    pub fn plan(&self) -> Vec<(&'r Machine<'a>, Step)> {
        let machines = &self.fleet.machines;
        let limits = self.fleet.pools.iter();
        let mut budget =
            Budget::new(limits.map(|(name, one)| (Group::Pool(name), one.max_unavailable)));
        machines.iter().for_each(|machine| budget.count(&counted(machine)));

        let mut steps = Vec::new();
        let mut reserved = Vec::new();
        for machine in machines {
            match &machine.slot {
                Some(slot) if slot.started.is_none() => reserved.push((machine, slot)),
                Some(slot) => steps.extend(self.proceed(machine, slot).map(|step| (machine, step))),
                None if machine.state.is_some_and(|state| state.spec.permit.is_some()) => {
                    steps.push((machine, Step::Revoke))
                }
                None => {}
            }
        }
        let (fitting, excess): (Vec<_>, Vec<_>) =
            reserved.into_iter().partition(|(machine, slot)| {
                self.may_begin(machine, slot.section)
                    && budget.admit(&machine.groups(slot.one_at_a_time), &counted(machine))
            });
        // What looks like a reservation to withdraw may already have started.
        if !excess.is_empty() {
            steps.extend(excess.into_iter().map(|(machine, _)| (machine, Step::Release)));
            return steps;
        }
        steps.extend(
            fitting.into_iter().map(|(machine, slot)| (machine, self.start(machine, slot))),
        );

        let free = machines.iter().filter(|machine| machine.slot.is_none());
        let free =
            free.filter(|machine| machine.state.is_some_and(|one| one.spec.permit.is_none()));
        let mut waiting: Vec<_> = free
            .filter_map(|machine| {
                Some((DISRUPTIVE.iter().position(|one| self.may_begin(machine, *one))?, machine))
            })
            .collect();
        waiting.sort_by_key(|(urgency, one)| {
            (*urgency, one.node.label("topology.kubernetes.io/zone"))
        });
        for (urgency, machine) in waiting {
            let section = DISRUPTIVE[urgency];
            let one_at_a_time = machine.answer(section).is_some_and(|answer| answer.one_at_a_time);
            if budget.admit(&machine.groups(one_at_a_time), &counted(machine)) {
                let slot = Slot { section, started: None, cordoned: false, one_at_a_time };
                steps.push((machine, Step::Hold(slot)));
            }
        }
        steps
    }

    fn may_begin(&self, machine: &Machine, section: Section) -> bool {
        machine.node.health.is_ready
            && self.fleet.pool_of(machine).is_none_or(|pool| !pool.is_paused)
            && self.need(machine, section) == Need::Now
    }

    fn need(&self, machine: &Machine, section: Section) -> Need {
        let is_pending = |state: &_| section.state(state) == Some(SectionState::Pending);
        let Some(state) = machine.state.filter(|state| self.has_applier && is_pending(state))
        else {
            return Need::No;
        };
        match (section, self.fleet.target(machine)) {
            (Section::Boot, Target::Change(_)) => Need::Shortly,
            (Section::Boot, Target::Held | Target::Orphaned) => Need::No,
            _ if self.order.waits_for(section, state).is_empty() => Need::Now,
            _ => Need::No,
        }
    }

    fn start(&self, machine: &Machine, slot: &Slot) -> Step {
        let cordoned = slot.section == Section::Boot && !machine.node.health.is_cordoned;
        Step::Hold(Slot { started: Some(Time(self.now)), cordoned, ..slot.clone() })
    }

    /// The next step of a node whose disruption has started. The budget is not asked again, so it
    /// can always finish.
    fn proceed(&self, machine: &Machine, slot: &Slot) -> Option<Step> {
        let (section, health) = (slot.section, &machine.node.health);
        if !self.has_applier {
            return Some(Step::Release);
        }
        let Some(state) = machine.state.filter(|state| section.revision(state).is_some()) else {
            // A NodeState that was deleted in the middle of a reboot is about to be made again.
            let comes_again =
                section == Section::Boot && matches!(self.fleet.target(machine), Target::Change(_));
            return (!comes_again).then_some(Step::Release);
        };
        let answer = section.status(state)?;
        let has_other_permit = state.spec.permit.is_some() && !section.is_permitted(state);
        match answer.state {
            SectionState::Applied | SectionState::Unsupported => {
                // A Node stays Ready through a short reboot, until its kubelet reports again.
                let has_reported = health.boot_id.is_empty()
                    || answer.boot_id.as_ref().is_none_or(|boot| *boot == health.boot_id);
                (health.is_ready && has_reported).then_some(Step::Release)
            }
            _ if has_other_permit => Some(Step::Revoke),
            // Someone has put the node back to work, so another try needs another drain.
            SectionState::Pending | SectionState::Failed
                if section == Section::Boot
                    && section.is_permitted(state)
                    && !health.is_cordoned =>
            {
                Some(Step::Revoke)
            }
            SectionState::Applying | SectionState::Failed => None,
            SectionState::Pending if section.is_permitted(state) => None,
            SectionState::Pending => match self.need(machine, section) {
                Need::No => Some(Step::Release),
                Need::Shortly => None,
                Need::Now if answer.one_at_a_time && !slot.one_at_a_time => Some(Step::Release),
                Need::Now if section == Section::Boot && !health.is_cordoned => {
                    Some(self.start(machine, slot))
                }
                Need::Now => Some(Step::Permit(slot.clone())),
            },
        }
    }
}

/// The groups whose budget the node uses already.
fn counted<'a>(machine: &Machine<'a>) -> Vec<Group<'a>> {
    let started = machine.slot.as_ref().filter(|slot| slot.started.is_some());
    let groups = || machine.groups(started.is_some_and(|slot| slot.one_at_a_time));
    if machine.is_unavailable() { groups() } else { Vec::new() }
}
