//! What every step of the rollout's pass may look at.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use super::arguments::RolledOutBy;
use super::compile::{self, CompiledRevision, Library, LiveSources};
use super::host_configs::Selection;
use super::tuning::select::{self, NodeFacts, Rule};
use super::tuning::{self, pins};
use crate::api::{PrometheusQuery, SourceKind, SourceName};
use crate::model::claim::Claim;
use crate::model::clocks::Clocks;
use crate::model::fleet::{Fleet, Machine, Pool};
use crate::model::known::Unknown;
use crate::model::machine_configs::MachineConfigApi;
use crate::model::object::{find, name_of};
use crate::model::outcome::Memory;
use crate::model::policy;
use crate::model::pools::{Membership, Pools};
use crate::model::views::PodView;
use crate::model::world::{Settings, World};

/// One snapshot of the cluster, prepared for the rollout.
pub struct Scene<'a> {
    pub world: &'a World,
    pub settings: &'a Settings,
    pub api: Option<&'a MachineConfigApi<'a>>,
    pub fleet: &'a Fleet<'a>,
    /// In the order of the fleet's machines.
    pub hosts: Vec<NodeFacts<'a>>,
    /// In the same order, the HostConfigs that select each node as they stand.
    pub selections: Vec<Selection>,
    /// For each HostConfig, whether it selects any node.
    selects_any: Vec<bool>,
    pub library: &'a Library<'a>,
    /// Of the NodeTunings and PerformanceProfiles as they stand.
    pub rules: Vec<Rule<'a>>,
    pub memory: &'a Memory,
    pub clocks: &'a Clocks<'a>,
    pub now: Timestamp,
    pub has_applier: bool,
    pub is_uninstalling: bool,
    pub by: RolledOutBy,
    /// The gates' queries that this pass has needed.
    pub questions: RefCell<BTreeSet<PrometheusQuery>>,
    /// They are read only once something asks, so that their changes wake no pool that is at rest.
    pods: OnceCell<HashMap<String, Vec<usize>>>,
}

/// For each of `count` HostConfigs, whether one of the selections has it.
fn are_among<'s>(count: usize, selections: impl Iterator<Item = &'s Selection>) -> Vec<bool> {
    let mut found = vec![false; count];
    selections.flat_map(|selection| selection.iter()).for_each(|at| found[*at] = true);
    found
}

impl<'a> Scene<'a> {
    /// `Unknown` while something that it needs has not been read.
    pub fn new(
        world: &'a World,
        api: Option<&'a MachineConfigApi<'a>>,
        fleet: &'a Fleet<'a>,
        library: &'a Library<'a>,
        memory: &'a Memory,
        clocks: &'a Clocks<'a>,
    ) -> Result<Self, Unknown> {
        static NO_POOLS: LazyLock<Pools> = LazyLock::new(Pools::default);
        let tunings = Vec::from_iter(library.shelf.tunings().map(|(_, tuning)| tuning));
        let nodes = fleet.machines.iter().map(|machine| machine.node);
        // A cluster that only labels its nodes does not pay for their CPU facts.
        let needs_facts = !tunings.is_empty()
            || !world.revisions.required()?.is_empty()
            || api.is_some_and(|api| !api.stored.is_empty());
        let mut hosts = if needs_facts {
            tuning::node_facts(world, nodes)?
        } else {
            nodes.map(NodeFacts::bare).collect()
        };
        for pool in fleet.pools.values() {
            pins::lend(&mut hosts, &pool.members);
        }
        let host_configs = &library.shelf.host_configs;
        let selections = Vec::from_iter(
            fleet.machines.iter().map(|machine| host_configs.selectors.of(machine.node)),
        );
        Ok(Self {
            selects_any: are_among(host_configs.all.len(), selections.iter()),
            selections,
            world,
            settings: &world.settings,
            api,
            fleet,
            hosts,
            library,
            rules: select::rules(&tunings, api.map_or(&NO_POOLS, |api| &api.pools)),
            memory,
            clocks,
            now: clocks.now,
            pods: OnceCell::new(),
            questions: RefCell::default(),
            has_applier: *world.has_applier.required()?,
            is_uninstalling: world.is_uninstalling.required() == Ok(&true),
            by: if *world.mco_runs.required()? { RolledOutBy::Mco } else { RolledOutBy::Applier },
        })
    }

    /// The pool's nodes, each with its facts.
    pub fn members<'s>(
        &'s self,
        pool: &'s Pool,
    ) -> impl Iterator<Item = (&'a Machine<'a>, &'s NodeFacts<'a>)> + Clone {
        pool.members.iter().map(|at| (&self.fleet.machines[*at], &self.hosts[*at]))
    }

    /// The node's pods that have not finished, if any policy asks about pods.
    pub fn pods_on(&self, machine: &Machine) -> Result<Vec<&'a PodView>, Unknown> {
        if self.pods.get().is_none()
            && self.has_applier
            && policy::needs_pods(self.world.policies()?)
        {
            let mut by_node = HashMap::<_, Vec<_>>::new();
            let pods = self.world.pods.required()?.iter().enumerate();
            for (at, pod) in pods.filter(|(_, pod)| !pod.is_finished) {
                by_node
                    .entry(pod.node.as_deref().unwrap_or_default().to_owned())
                    .or_default()
                    .push(at);
            }
            _ = self.pods.set(by_node);
        }
        let Some(places) = self.pods.get().and_then(|by_node| by_node.get(machine.name())) else {
            return Ok(Vec::new());
        };
        let pods = self.world.pods.required()?;
        Ok(places.iter().map(|at| &*pods[*at]).collect())
    }

    /// Whether the node has just joined, and is the first of its pool that a HostConfig of `revision` selects.
    pub fn joins_with_host_config(&self, machine: &Machine, revision: &CompiledRevision) -> bool {
        let Some(at) = self.fleet.position(machine.name()).filter(|_| machine.is_starting) else {
            return false;
        };
        let stable = self.fleet.pool_of(machine).rollout().stable.as_ref();
        let stable = stable.and_then(|stable| self.library.get(&stable.id));
        self.selections[at].iter().any(|at| {
            let object = &self.library.shelf.host_configs.all[*at].object;
            revision.digest_of(object).is_some()
                && stable.as_ref().is_some_and(|stable| stable.digest_of(object).is_none())
        })
    }

    /// What the pool would get if every edit went ahead.
    pub fn live(&self, pool: &Pool) -> Arc<LiveSources> {
        let all = &self.library.shelf.host_configs;
        let members = are_among(all.all.len(), pool.members.iter().map(|at| &self.selections[*at]));
        let target =
            if members.is_empty() { None } else { self.library.get(&pool.rollout().target.id) };
        let host_configs =
            all.of_pool(&members, &self.selects_any, !pool.members.is_empty(), target.as_deref());
        self.library.live(
            pool.name,
            &self.rules,
            self.arguments_as(pool).as_deref(),
            &host_configs,
            self.api,
        )
    }

    /// Of a HostConfig as it stands.
    pub fn selects_no_node(&self, object: &SourceName) -> bool {
        let at =
            self.library.shelf.host_configs.all.iter().position(|source| source.object == *object);
        at.is_some_and(|at| !self.selects_any[at])
    }

    /// The name of the MachineConfig in which the pool gets a profile's arguments. It gets none
    /// while other rules win on all of its nodes.
    fn arguments_as(&self, pool: &Pool) -> Option<String> {
        if self.by == RolledOutBy::Mco {
            return None;
        }
        let api = self.api?;
        self.rules.iter().find(|rule| rule.pools.contains(&pool.name))?;
        if let Some(config) = tuning::generated_config(pool.name, api) {
            return Some(name_of(config).into());
        }
        let asks = |(machine, host): (&Machine, &NodeFacts)| {
            let membership =
                Membership::In { pool: pool.name, also_worker: machine.is_also_worker };
            select::choose(&self.rules, host, &membership)
                .is_some_and(|choice| choice.asks_for_config_of(pool.name))
        };
        let is_asked_for = pool.members.is_empty() || self.members(pool).any(asks);
        is_asked_for.then(|| tuning::config_name(pool.name))
    }

    /// Whether all of the pool's objects could go into a revision as they stand.
    pub fn is_sound(&self, pool: &Pool, objects: &CompiledRevision, live: &LiveSources) -> bool {
        live.obstacles.is_empty()
            && live.if_present.is_empty()
            && compile::find_flaw(objects, &CompiledRevision::new(Vec::new()), pool, self).is_none()
    }

    /// While none of the pool's windows is open: when the next one opens.
    pub fn next_window(&self, pool: &Pool) -> Option<Timestamp> {
        if pool.rollout().attempt.skips_window {
            return None;
        }
        pool.policy.rules.schedule.next_opening(self.now)
    }

    /// How long one of the pool's nodes may take to come back.
    pub fn reboot_timeout(&self, pool: &Pool) -> Duration {
        pool.policy.rules.reboot_timeout.unwrap_or(self.settings.reboot_timeout)
    }

    /// Whether the pool's reboots must wait. Under MCO, a closed window pauses the pool instead.
    pub fn is_window_closed(&self, pool: &Pool) -> bool {
        self.by == RolledOutBy::Applier && self.next_window(pool).is_some()
    }

    /// Whether the object's own planner has looked at it as it stands, and has found it wanting.
    pub fn is_judged_wanting(&self, object: &SourceName) -> bool {
        let tunings = self.world.tunings.required().map_or(&[][..], Vec::as_slice);
        let tuning = find(tunings, &object.name).and_then(|tuning| tuning.0.as_ref().ok());
        object.kind == SourceKind::NodeTuning
            && tuning.is_some_and(|tuning| {
                let conditions = tuning.status.iter().flat_map(|status| &status.conditions);
                compile::is_degraded(conditions, tuning.metadata.generation)
            })
    }

    /// Whether the claim's phase has outlasted its limit, in time that this operator has seen.
    pub fn is_overdue(&self, claim: &Claim) -> bool {
        let since = claim.since.map(|since| since.max(self.memory.watching_since.unwrap_or(since)));
        let deadline =
            since.and_then(|since| since.checked_add(claim.time_limit(self.settings)).ok());
        deadline.is_some_and(|deadline| self.clocks.has_come(deadline))
    }
}
