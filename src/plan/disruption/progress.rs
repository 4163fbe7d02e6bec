//! Judges the nodes that have taken a change under a policy: which have soaked, which changes have
//! passed their canaries, and which have failed.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;

use super::health::Pods;
use crate::api::{PoolRollout, RolloutFailure, Section, SectionState};
use crate::model::claim::Phase;
use crate::model::fleet::{Fleet, Machine, Pool};
use crate::model::known::Unknown;
use crate::model::outcome::{Memory, Outcome, Soak};
use crate::model::policy::{Policy, Rules, change_name};
use crate::model::sections::{Impact, boot_revision};
use crate::model::world::World;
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
    /// The nodes on a trial boot that are healthy.
    pub proven: Vec<&'a Machine<'a>>,
}

/// One section's revision, and the nodes of a pool that are to have it.
struct Change<'a> {
    section: Section,
    revision: &'a str,
    nodes: Vec<&'a Machine<'a>>,
}

struct Judge<'a, 'p> {
    world: &'a World,
    pods: Pods<'a>,
    memory: &'p Memory,
    now: Timestamp,
    outcome: &'p mut Outcome,
    progress: Progress<'a>,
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
        memory,
        now,
        outcome,
        progress: Progress::default(),
    };
    for (name, pool) in &fleet.pools {
        let Some(Policy { rules, record, .. }) = &pool.policy else { continue };
        let members = Vec::from_iter(fleet.machines.iter().filter(|one| one.pool == Some(name)));
        let next = match rules {
            Ok(rules) => {
                let record = record.cloned().unwrap_or_else(|| first_record(name, &members));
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
        if judge.pods.complaint(machine, fleet.rules(machine))?.is_none() {
            judge.progress.proven.push(machine);
        }
    }
    Ok(judge.progress)
}

/// What runs when a policy is made counts as good.
fn first_record(pool: &str, members: &[&Machine]) -> PoolRollout {
    let is_applied =
        |one: &Machine, section| one.is(section, SectionState::Applied) && one.claim.is_none();
    let running = members.iter().find_map(|one| match one.boot() {
        Some(boot) => is_applied(one, Section::Boot).then(|| boot.kernel_arguments.clone()),
        None => Some(Vec::new()),
    });
    let applied = changes(members)
        .into_iter()
        .filter(|(_, change)| change.nodes.iter().any(|one| is_applied(one, change.section)));
    PoolRollout {
        name: pool.into(),
        good_kernel_arguments: running,
        passed: applied.map(|(name, _)| name).collect(),
        ..PoolRollout::default()
    }
}

fn changes<'a>(members: &[&'a Machine<'a>]) -> BTreeMap<String, Change<'a>> {
    let mut all = BTreeMap::new();
    for (machine, section) in
        members.iter().flat_map(|one| Section::ALL.map(|section| (*one, section)))
    {
        if let Some(revision) = machine.revision(section) {
            let change = all.entry(change_name(section, revision)).or_insert(Change {
                section,
                revision,
                nodes: Vec::new(),
            });
            change.nodes.push(machine);
        }
    }
    all
}

impl<'a> Change<'a> {
    fn is_taken_by(&self, machine: &Machine) -> bool {
        let has_acted = |state| {
            matches!(state, SectionState::Applying | SectionState::Applied | SectionState::Failed)
        };
        Impact::of(self.section) == Impact::None
            || machine.is_permitted(self.section)
            || machine.status(self.section).is_some_and(|status| has_acted(status.state))
    }

    /// Those that have taken it, then those that are on their way.
    fn first(&self, count: usize) -> Vec<&'a Machine<'a>> {
        let phase = |one: &Machine| one.claim_for(self.section).map(|claim| claim.phase);
        let mut ahead = Vec::from_iter(
            self.nodes.iter().copied().filter(|one| self.is_taken_by(one) || phase(one).is_some()),
        );
        ahead.sort_by_key(|one| (!self.is_taken_by(one), phase(one) == Some(Phase::Reserved)));
        ahead.truncate(count);
        ahead
    }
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
        record.next_window = rules.schedule.next_opening(self.now).map(Time);
        rules
            .schedule
            .next_change(self.now)
            .into_iter()
            .for_each(|time| self.outcome.wake_by(time));
        let (changes, boot) = (changes(members), pool.rendered.as_ref().ok().map(|one| &one.boot));
        // The way back needs no canaries.
        let good = record
            .good_kernel_arguments
            .as_ref()
            .map(|good| change_name(Section::Boot, &boot_revision(good)));
        record.passed.retain(|change| changes.contains_key(change));
        record.passed.extend(
            good.filter(|good| changes.contains_key(good) && !record.passed.contains(good)),
        );
        if let Some(failure) = record.failure.take() {
            let change = changes.get(&change_name(failure.section, &failure.revision));
            let is_wanted = match failure.section {
                Section::Boot => {
                    pool.is_reverted || boot.is_none_or(|boot| boot.revision == failure.revision)
                }
                _ => change.is_some(),
            };
            let node = change
                .into_iter()
                .flat_map(|change| &change.nodes)
                .find(|one| one.name() == failure.node);
            let has_recovered = match node
                .filter(|one| !pool.is_reverted && one.is(failure.section, SectionState::Applied))
            {
                Some(node) => self.pods.complaint(node, Some(rules))?.is_none(),
                None => false,
            };
            record.failure = (is_wanted && !has_recovered).then_some(failure);
        }
        for (key, change) in &changes {
            // A NodeState may still hold arguments that have been edited since.
            let is_outdated = change.section == Section::Boot
                && boot.is_some_and(|boot| boot.revision != change.revision);
            let found = self.change(name, key, change, rules, &mut record.passed)?;
            record.failure = record.failure.take().or(found.filter(|_| !is_outdated));
        }
        let is_proven = |revision: &str| {
            !self.progress.canaries.contains_key(&(name, change_name(Section::Boot, revision)))
        };
        if let Some(boot) =
            boot.filter(|boot| is_updated && record.failure.is_none() && is_proven(&boot.revision))
        {
            record.good_kernel_arguments = Some(boot.kernel_arguments.clone());
        }
        for machine in members.iter().filter(|one| {
            record.next_window.is_none() && one.is(Section::Boot, SectionState::Pending)
        }) {
            let mut pods = self.pods.on(machine)?.iter();
            if pods.any(|pod| rules.patience.waits_for(&pod.labels, pod.kept_until, self.now)) {
                self.progress.busy.insert(machine.name());
            }
        }
        Ok(record)
    }

    /// Gives the change's first failure.
    fn change(
        &mut self,
        pool: &'a str,
        key: &String,
        change: &Change<'a>,
        rules: &Rules,
        passed: &mut Vec<String>,
    ) -> Result<Option<RolloutFailure>, Unknown> {
        let (section, canary) = (change.section, rules.canary.filter(|_| !passed.contains(key)));
        let canaries = canary.map(|(count, _)| change.first(count)).unwrap_or_default();
        let (mut failure, mut done) = (None, 0);
        for machine in &change.nodes {
            let claim = machine.claim_for(section).filter(|claim| claim.phase.may_have_acted());
            let soak = canary
                .filter(|_| canaries.iter().any(|one| one.name() == machine.name()))
                .map(|(_, soak)| soak);
            if claim.is_none() && soak.is_none() {
                continue;
            }
            let message =
                match machine.status(section).map(|status| (status.state, &status.message)) {
                    Some((SectionState::Failed, message)) => Some(message.clone()),
                    Some((SectionState::Applied, _)) => match self.watch(machine, key, rules)? {
                        Ok(Some(since)) => {
                            let soaking = claim.filter(|claim| claim.phase == Phase::Soaking);
                            if soaking.is_some_and(|claim| {
                                self.has_lasted(since.max(claim.since.unwrap_or(since)), rules.soak)
                            }) {
                                self.progress.soaked.insert(machine.name());
                            }
                            done += usize::from(
                                claim.is_none()
                                    && soak.is_some_and(|soak| self.has_lasted(since, soak)),
                            );
                            None
                        }
                        waiting => waiting.err(),
                    },
                    _ => claim
                        .filter(|claim| {
                            machine.is_permitted(section)
                                && claim.is_overdue(&self.world.settings, self.now)
                        })
                        .map(|_| "it has not come back in time".into()),
                };
            let (revision, node) = (change.revision.into(), machine.name().into());
            failure = failure.or(message.map(|message| RolloutFailure {
                section,
                revision,
                node,
                message,
            }));
        }
        if let Some((count, _)) = canary {
            let able = change
                .nodes
                .iter()
                .filter(|one| !one.is(section, SectionState::Unsupported))
                .count();
            match failure.is_none() && done >= count.min(able).max(1) {
                true => passed.push(key.clone()),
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

    /// Since when the node has been healthy, or why it has failed. A successor starts the clocks anew.
    fn watch(
        &mut self,
        machine: &Machine,
        change: &str,
        rules: &Rules,
    ) -> Result<Result<Option<Timestamp>, String>, Unknown> {
        let (key, complaint) = (
            (machine.name().to_owned(), change.to_owned()),
            self.pods.complaint(machine, Some(rules))?,
        );
        let known = self
            .memory
            .soaks
            .get(&key)
            .copied()
            .unwrap_or(Soak { since: self.now, healthy_since: None });
        let healthy_since = known.healthy_since.or(Some(self.now)).filter(|_| complaint.is_none());
        self.outcome.soaks.insert(key, Soak { healthy_since, ..known });
        Ok(match complaint.filter(|_| self.has_lasted(known.since, rules.health_timeout)) {
            Some(complaint) => Err(format!(
                "{complaint}, {} after its change",
                duration::describe(rules.health_timeout)
            )),
            None => Ok(healthy_since),
        })
    }

    fn has_lasted(&mut self, since: Timestamp, time: Duration) -> bool {
        let Ok(end) = since.checked_add(time) else { return false };
        if self.now < end {
            self.outcome.wake_by(end);
        }
        end <= self.now
    }
}
