//! Judges the nodes that have taken a change under a policy: which have soaked, which changes have
//! passed their canaries, and which have failed.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;

use super::changes::{Change, changes, first_record};
use super::clocks::{Clocks, end_of};
use super::health::Pods;
use crate::api::{PoolRollout, RolloutFailure, Section, SectionState, SoakEnd, UnhealthyNode};
use crate::model::claim::Phase;
use crate::model::fleet::{Fleet, Machine, Pool};
use crate::model::known::Unknown;
use crate::model::outcome::{Memory, Outcome};
use crate::model::policy::{Policy, Rules, change_name, failure_of};
use crate::model::problem::Reason;
use crate::model::sections::boot_revision;
use crate::model::world::World;
use crate::plan::tuning;
use crate::syntax::duration;

#[derive(Default)]
pub struct Progress<'a> {
    /// By pool, as it is to be stored.
    pub records: BTreeMap<&'a str, PoolRollout>,
    /// By pool and change, the nodes that have it first. A change that has passed is not here.
    pub canaries: BTreeMap<(&'a str, String), Vec<&'a str>>,
    /// The nodes that may give up their claim.
    pub soaked: HashSet<&'a str>,
    /// The nodes that need a reboot, and have a pod that a drain would wait for.
    pub busy: HashSet<&'a str>,
    /// The nodes that have the start-up taint, and have turned out to run pods.
    pub occupied: HashSet<&'a str>,
    /// The nodes on a trial boot that are healthy.
    pub proven: Vec<&'a Machine<'a>>,
}

struct Judge<'a, 'p> {
    world: &'a World,
    pods: Pods<'a>,
    clocks: Clocks<'p>,
    progress: Progress<'a>,
}

/// How a node is after its change.
enum Health {
    Good { since: Timestamp },
    NotYet { complaint: String, deadline: Option<Timestamp> },
    Failed { complaint: String },
}

/// What one node says of its change.
enum Verdict {
    /// It is not being watched, or it is too early to say.
    Open,
    Healthy {
        /// For a canary, when its own soak and its soak as a canary will both have ended.
        canary_end: Option<Timestamp>,
        /// Whether it is a canary that has soaked, and has given up its claim.
        is_done: bool,
    },
    Failed {
        message: String,
    },
}

pub fn judge<'a>(
    fleet: &'a Fleet<'a>,
    world: &'a World,
    memory: &Memory,
    now: Timestamp,
    outcome: &mut Outcome,
) -> Result<Progress<'a>, Unknown> {
    let mut judge = Judge {
        world,
        pods: Pods::new(world),
        clocks: Clocks { memory, now, outcome },
        progress: Progress::default(),
    };
    for (name, pool) in &fleet.pools {
        let Some(Policy { rules, record, .. }) = &pool.policy else { continue };
        let members = Vec::from_iter(fleet.machines.iter().filter(|one| one.pool == Some(name)));
        let next = match rules {
            Ok(rules) => {
                let record = record.cloned().unwrap_or_else(|| first_record(name, &members, rules));
                let is_updated =
                    !members.is_empty() && members.iter().all(|one| fleet.is_updated(one));
                Some(judge.pool(name, pool, rules, &members, is_updated, record)?)
            }
            Err(_) => record.cloned(),
        };
        judge.progress.records.extend(next.map(|next| (*name, next)));
    }
    for machine in fleet
        .machines
        .iter()
        .filter(|one| one.is_on_trial() && !one.is(Section::Boot, SectionState::Failed))
    {
        // A policy that cannot be read does not say what healthy is.
        let is_unclear = fleet
            .pool_of(machine)
            .and_then(|pool| pool.policy.as_ref())
            .is_some_and(|policy| policy.rules.is_err());
        if !is_unclear && judge.pods.complaint(machine, fleet.rules(machine))?.is_none() {
            judge.progress.proven.push(machine);
        }
    }
    let has_pods = |one: &&Machine| {
        memory.drains.get(one.name()).is_some_and(|drain| !drain.awaited.is_empty())
    };
    judge.progress.occupied = fleet
        .machines
        .iter()
        .filter(|one| one.is_idle())
        .filter(has_pods)
        .map(Machine::name)
        .collect();
    Ok(judge.progress)
}

impl<'a> Judge<'a, '_> {
    fn pool(
        &mut self,
        name: &'a str,
        pool: &Pool,
        rules: &Rules,
        members: &[&'a Machine<'a>],
        is_updated: bool,
        mut record: PoolRollout,
    ) -> Result<PoolRollout, Unknown> {
        record.next_window = rules.schedule.next_opening(self.clocks.now).map(Time);
        rules
            .schedule
            .next_change(self.clocks.now)
            .into_iter()
            .for_each(|time| self.clocks.outcome.wake_by(time));
        let (changes, boot) = (changes(members), pool.rendered.as_ref().ok().map(|one| &one.boot));
        // The way back needs no canaries.
        let good = record
            .good_kernel_arguments
            .as_ref()
            .map(|good| {
                boot.filter(|_| pool.is_reverted)
                    .map_or_else(|| boot_revision(good), |boot| boot.revision.clone())
            })
            .map(|good| change_name(Section::Boot, &good));
        record.passed.retain(|change| changes.contains_key(change));
        record.passed.extend(
            good.filter(|good| changes.contains_key(good) && !record.passed.contains(good)),
        );
        for failure in std::mem::take(&mut record.failures) {
            let change = changes.get(&change_name(failure.section, &failure.revision));
            let is_wanted = match failure.section {
                Section::Boot => {
                    pool.is_reverted || boot.is_none_or(|boot| boot.revision == failure.revision)
                }
                _ if change.is_some() => true,
                // Only its canaries had been given these settings, and those have gone.
                Section::Runtime => self.is_any_held_back(members)?,
                _ => false,
            };
            let is_stopped = failure.section != Section::Boot || !pool.is_reverted;
            let mut nodes =
                change.into_iter().flat_map(|change| &change.nodes).filter(|_| is_stopped);
            let has_recovered = match nodes.find(|one| {
                one.name() == failure.node && one.is(failure.section, SectionState::Applied)
            }) {
                Some(node) => self.pods.complaint(node, Some(rules))?.is_none(),
                None => false,
            };
            record.failures.extend((is_wanted && !has_recovered).then_some(failure));
        }
        // The clocks are in memory, so only the status can tell people what they show.
        (record.soaks, record.canary_soaks, record.unhealthy) = Default::default();
        for (key, change) in &changes {
            // A NodeState may still hold arguments that have been edited since.
            let is_outdated = change.section == Section::Boot
                && boot.is_some_and(|boot| boot.revision != change.revision);
            let found = self.change(name, key, change, rules, &mut record)?;
            let is_known = failure_of(&record, change.section, change.revision).is_some();
            // What a revert fails at is the node's own failure.
            let is_way_back = change.section == Section::Boot && pool.is_reverted;
            record.failures.extend(found.filter(|_| !is_outdated && !is_known && !is_way_back));
        }
        let is_proven = |revision: &str| {
            !self.progress.canaries.contains_key(&(name, change_name(Section::Boot, revision)))
        };
        if let Some(boot) = boot.filter(|boot| {
            is_updated
                && record.failures.iter().all(|one| one.section != Section::Boot)
                && is_proven(&boot.revision)
        }) {
            record.good_kernel_arguments = Some(boot.kernel_arguments.clone());
        }
        for machine in members.iter().filter(|one| {
            record.next_window.is_none() && one.is(Section::Boot, SectionState::Pending)
        }) {
            let mut pods = self.pods.on(machine)?.iter();
            if pods
                .any(|pod| rules.patience.waits_for(&pod.labels, pod.kept_until, self.clocks.now))
            {
                self.progress.busy.insert(machine.name());
            }
        }
        Ok(record)
    }

    fn is_any_held_back(&mut self, members: &[&Machine]) -> Result<bool, Unknown> {
        let Clocks { memory, now, outcome } = &mut self.clocks;
        let waiting = tuning::foresee(self.world, memory, *now, outcome)?.waiting;
        let mut stopped =
            waiting.iter().filter(|one| one.wait.reason == Reason::RolloutFailed.name());
        Ok(stopped.any(|one| members.iter().any(|member| member.name() == one.node)))
    }

    /// Gives the change's first failure.
    fn change(
        &mut self,
        pool: &'a str,
        key: &String,
        change: &Change<'a>,
        rules: &Rules,
        record: &mut PoolRollout,
    ) -> Result<Option<RolloutFailure>, Unknown> {
        let section = change.section;
        let canary = rules.canary.filter(|_| !record.passed.contains(key));
        let canaries = canary.map(|(count, _)| change.first(count)).unwrap_or_default();
        let (mut failure, mut done, mut canary_ends) = (None, 0, Vec::new());
        for machine in &change.nodes {
            let soak = canary
                .filter(|_| canaries.iter().any(|one| one.name() == machine.name()))
                .map(|(_, soak)| soak);
            match self.judge_node(machine, section, key, soak, rules, record)? {
                Verdict::Open => {}
                Verdict::Healthy { canary_end, is_done } => {
                    done += usize::from(is_done);
                    canary_ends.extend(canary_end);
                }
                Verdict::Failed { message } => {
                    let (revision, node) = (change.revision.into(), machine.name().into());
                    failure.get_or_insert(RolloutFailure { section, revision, node, message });
                }
            }
        }
        if let Some((count, _)) = canary {
            let able = change
                .nodes
                .iter()
                .filter(|one| !one.is(section, SectionState::Unsupported))
                .count();
            let needed = count.min(able).max(1);
            let are_healthy = failure.is_none() && canary_ends.len() >= needed;
            let end = canary_ends.into_iter().max().filter(|_| are_healthy);
            record.canary_soaks.extend(self.soak_end(section, &canaries, end));
            match failure.is_none() && done >= needed {
                true => record.passed.push(key.clone()),
                false => {
                    _ = self.progress.canaries.insert(
                        (pool, key.clone()),
                        canaries.iter().map(|one| one.name()).collect(),
                    )
                }
            }
        }
        Ok(failure)
    }

    /// Notes the node's soak or complaint in `record`. `canary_soak` is set if it is one of the canaries.
    fn judge_node(
        &mut self,
        machine: &'a Machine<'a>,
        section: Section,
        change: &str,
        canary_soak: Option<Duration>,
        rules: &Rules,
        record: &mut PoolRollout,
    ) -> Result<Verdict, Unknown> {
        let claim = machine.claim_for(section).filter(|claim| claim.phase.may_have_acted());
        if claim.is_none() && canary_soak.is_none() {
            return Ok(Verdict::Open);
        }
        if let Some(status) =
            machine.status(section).filter(|one| one.state == SectionState::Failed)
        {
            return Ok(Verdict::Failed { message: status.message.clone() });
        }
        if !machine.is(section, SectionState::Applied) && section != Section::Runtime {
            let is_late = machine.is_permitted(section)
                && claim
                    .is_some_and(|claim| claim.is_overdue(&self.world.settings, self.clocks.now));
            let message = "it has not come back in time".into();
            return Ok(if is_late { Verdict::Failed { message } } else { Verdict::Open });
        }
        let since = match self.watch(machine, section, change, rules)? {
            Health::Good { since } => since,
            Health::NotYet { complaint: message, deadline } => {
                let unhealthy =
                    |fails_at| UnhealthyNode { node: machine.name().into(), message, fails_at };
                record.unhealthy.extend(self.clocks.to_show(deadline).map(unhealthy));
                return Ok(Verdict::Open);
            }
            Health::Failed { complaint } => {
                let timeout = duration::describe(rules.health_timeout);
                return Ok(Verdict::Failed {
                    message: format!("{complaint}, {timeout} after its change"),
                });
            }
        };
        let soaking = claim.filter(|claim| claim.phase == Phase::Soaking);
        let own_end =
            soaking.and_then(|claim| end_of(since.max(claim.since.unwrap_or(since)), rules.soak));
        if self.clocks.has_come(own_end) {
            self.progress.soaked.insert(machine.name());
        }
        record.soaks.extend(self.soak_end(section, &[machine], own_end));
        let canary_end = canary_soak.and_then(|soak| end_of(since, soak));
        Ok(Verdict::Healthy {
            canary_end: canary_end.map(|end| end.max(own_end.unwrap_or(end))),
            is_done: claim.is_none() && self.clocks.has_come(canary_end),
        })
    }

    fn watch(
        &mut self,
        machine: &Machine,
        section: Section,
        change: &str,
        rules: &Rules,
    ) -> Result<Health, Unknown> {
        let complaint = match machine.is(section, SectionState::Applied) {
            true => self.pods.complaint(machine, Some(rules))?,
            false => Some("its applier has not answered".into()),
        };
        let soak = self.clocks.note(machine.name(), change, complaint.is_none());
        let deadline = end_of(soak.since, rules.health_timeout);
        Ok(match complaint {
            None => Health::Good { since: soak.healthy_since.unwrap_or(self.clocks.now) },
            Some(complaint) if self.clocks.has_come(deadline) => Health::Failed { complaint },
            Some(complaint) => Health::NotYet { complaint, deadline },
        })
    }

    fn soak_end(
        &self,
        section: Section,
        nodes: &[&Machine],
        end: Option<Timestamp>,
    ) -> Option<SoakEnd> {
        let until = self.clocks.to_show(end)?;
        Some(SoakEnd { section, nodes: nodes.iter().map(|one| one.name().into()).collect(), until })
    }
}
