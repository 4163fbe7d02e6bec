//! NodeTunings, nodes and pools in; MachineConfig edits, pins and findings out.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::check::{self, Observed, bad_labels, check_rule, describe_profile};
use super::pins::{self, Resolver};
use super::pool::{Member, PoolChange, PoolPlanner};
use super::select::{self, Chooser, NodeFacts, Route, Rule};
use super::status::Findings;
use crate::api::{ManagementState, NodeTuning, PoolTuning};
use crate::message::some_of;
use crate::model::machine_configs::{is_ours, named_by};
use crate::model::membership::stranded;
use crate::model::object::name_of;
use crate::model::pools::{Membership, Pools};
use crate::model::problem::Reason;
use crate::plan::machine_configs::Edit;
use crate::profiles::{Error, Expansions, Mistake};

#[derive(Default)]
pub struct Decision<'a> {
    pub pools: Vec<PoolChange<'a>>,

    pub findings: Findings,
    pub expansions: Expansions,
}

pub fn decide<'a>(observed: &Observed<'a>) -> Decision<'a> {
    static NO_POOLS: std::sync::LazyLock<Pools> = std::sync::LazyLock::new(Pools::default);
    let mut plan = Decision::default();
    let tunings = select::in_force(observed.tunings);
    let pools = observed.api.map_or(&*NO_POOLS, |api| &api.pools);
    let catalog = check::catalog(&tunings);
    check::check_profiles(&tunings, &catalog, &mut plan.findings);
    let resolver = Resolver::new(catalog, observed.earlier, observed.api);
    let rules = select::rules(&tunings, pools);
    let samples = Chooser::new(&rules).samples(observed.hosts);
    for rule in &rules {
        check_rule(rule, &samples, &resolver, observed, &mut plan.findings);
    }
    let by_pool = survey(observed, &rules, pools, &resolver, &mut plan.findings);
    for tuning in tunings.iter().filter(|_| observed.api.is_none()) {
        let message = "the cluster has no MachineConfig API; install its CRDs with the Helm value machineConfigAPI.install=true";
        plan.findings.degraded(
            name_of(*tuning),
            Reason::MachineConfigApiMissing,
            message.to_owned(),
        );
    }
    // There is no telling which pools an object bears on if it cannot be read at all.
    if let Some((unreadable, invalid)) =
        observed.tunings.iter().find_map(|one| Some((name_of(&**one), one.0.as_ref().err()?)))
    {
        for tuning in observed.tunings {
            let message =
                format!("nothing is written until NodeTuning {unreadable} is fixed: {invalid}");
            plan.findings.degraded(name_of(&**tuning), Reason::InvalidConfiguration, message);
        }
        return plan;
    }
    let misled = misled_pools(&tunings, &rules, pools);

    plan.expansions = resolver.expansions();
    let Some(api) = observed.api else { return plan };

    let mut frozen = frozen_pools(&tunings, &rules, &mut plan.findings);
    for (owner, pool) in misled {
        frozen.insert(pool.name.as_str());
        plan.findings.pool(owner, pool.clone());
        let message =
            format!("pool {} keeps its tuning while a rule's labels lead to no pool", pool.name);
        plan.findings.warning(owner, message);
    }
    for pool in observed.spared {
        frozen.insert(pool);
        let message = format!(
            "pool {pool} is left as it is for a moment, in case a deleted pool or NodeTuning comes back"
        );
        let leading = rules.iter().filter(|rule| rule.pools.contains(&&**pool));
        leading.for_each(|rule| {
            plan.findings.degraded(rule.owner(), Reason::WaitingForTuning, message.clone())
        });
    }
    let is_wanted = |pool: &str| {
        frozen.contains(pool)
            || pools.invalid.contains_key(pool)
            || rules.iter().any(|rule| rule.pools.contains(&pool))
    };
    let mut unwanted_pins = Vec::new();
    for (pool, members) in &by_pool {
        if pool.is_some_and(|pool| !is_wanted(pool)) || tunings.is_empty() {
            unwanted_pins.extend(
                members
                    .iter()
                    .map(|member| member.host)
                    .filter(|host| host.pin.is_some() && pins::may_go(host))
                    .map(|host| host.node),
            );
        }
    }
    for name in pools.names().filter(|name| is_wanted(name) && !frozen.contains(name)) {
        let members = by_pool.get(&Some(name)).map_or(&[][..], Vec::as_slice);
        let planner = PoolPlanner {
            name,
            members,
            rules: &rules,
            api,
            observed,
            findings: &mut plan.findings,
        };
        plan.pools.extend(planner.plan());
    }
    let mut is_pruning = !observed.spared.is_empty();
    for config in api.configs().filter(|config| is_ours(config)) {
        if let Some(pool) = named_by(name_of(config)).filter(|pool| !is_wanted(pool)) {
            is_pruning = true;

            plan.pools.push(PoolChange {
                pool,
                edit: Some(Edit::prune(config)),
                ..PoolChange::default()
            });
        }
    }
    // Nodes of a disabled pool count as another's for now, and keep their pins for its return.
    if !unwanted_pins.is_empty() && pools.invalid.is_empty() && !is_pruning {
        plan.pools.push(PoolChange {
            pins: unwanted_pins.into_iter().map(|node| (node, None)).collect(),
            ..PoolChange::default()
        });
    }
    plan
}

/// The pools that a NodeTuning no longer leads to, while one of its rules leads nowhere. That is what
/// a typo in a role looks like, on either side.
fn misled_pools<'a>(
    tunings: &[&'a NodeTuning],
    rules: &[Rule],
    pools: &Pools,
) -> Vec<(&'a str, &'a PoolTuning)> {
    let leads_nowhere =
        |rule: &Rule| rule.pools.is_empty() && !rule.written.machine_config_labels.is_empty();
    let is_left = |pool: &&PoolTuning| {
        pools.has(&pool.name) && rules.iter().all(|rule| !rule.pools.contains(&&*pool.name))
    };
    let misled = tunings.iter().filter(|tuning| {
        rules.iter().any(|rule| rule.owner() == name_of(**tuning) && leads_nowhere(rule))
    });
    let listed = |tuning: &&'a NodeTuning| {
        let (owner, listed) =
            (name_of(*tuning), tuning.status.iter().flat_map(|status| &status.pools));
        listed.filter(is_left).map(move |pool| (owner, pool))
    };
    misled.flat_map(listed).collect()
}

/// The rules of an unmanaged NodeTuning may change, and those with invalid labels lead nowhere.
/// Only its status still says which MachineConfigs came from it, so that list is carried forward.
fn frozen_pools<'a>(
    tunings: &[&'a NodeTuning],
    rules: &[Rule],
    findings: &mut Findings,
) -> BTreeSet<&'a str> {
    let mut frozen = BTreeSet::new();
    for tuning in tunings {
        let owner = name_of(*tuning);
        let is_unmanaged = tuning.spec.management_state == Some(ManagementState::Unmanaged);
        let has_bad_labels =
            tuning.spec.recommend.iter().any(|rule| bad_labels(rule).next().is_some());
        for pool in tuning
            .status
            .iter()
            .flat_map(|status| &status.pools)
            .filter(|pool| pool.machine_config.is_some())
        {
            let leading = || rules.iter().filter(|rule| rule.pools.contains(&pool.name.as_str()));
            if is_unmanaged || has_bad_labels && leading().all(|rule| rule.owner() != owner) {
                frozen.insert(pool.name.as_str());
                findings.pool(owner, pool.clone());
                let state = if is_unmanaged { "is Unmanaged" } else { "has invalid labels" };
                for other in leading().filter(|rule| rule.owner() != owner) {
                    findings.warning(
                        other.owner(),
                        format!(
                            "pool {} is left as it is while NodeTuning {owner} {state}",
                            pool.name
                        ),
                    );
                }
            }
        }
    }
    frozen
}

type ByPool<'a, 'r> = BTreeMap<Option<&'a str>, Vec<Member<'a, 'r>>>;
/// The nodes that several pools select, by those pools.
type Contested<'a> = BTreeMap<Vec<&'a str>, Vec<&'a str>>;

/// Finds each node's pool, rule and result. A node that has lost its pool with a label of ours has
/// no say anywhere, and is given nothing.
pub fn members_by_pool<'a, 'r>(
    hosts: impl Iterator<Item = &'a NodeFacts<'a>>,
    rules: &'r [Rule<'a>],
    pools: &'a Pools,
    resolver: &Resolver,
) -> (ByPool<'a, 'r>, Contested<'a>) {
    let (mut by_pool, mut contested) = (ByPool::new(), Contested::new());
    let (mut chooser, mut results) = (Chooser::new(rules), HashMap::new());
    for host in hosts.filter(|host| stranded(host.node, host.assignment, pools).is_none()) {
        let membership = pools.of_node(|key| host.node.label(key));
        let choice = chooser.choose(host, &membership);
        let result = choice.map(|choice| {
            let known = results.entry((choice.rule.rank(), pins::basis(host)));
            (choice, known.or_insert_with(|| resolver.on_node(choice.rule, host)).clone())
        });
        by_pool.entry(membership.pool()).or_default().push(Member { host, result });
        if let Membership::Contested(pools) = membership {
            contested.entry(pools).or_default().push(host.node.name());
        }
    }
    (by_pool, contested)
}

/// A node gets one profile, so a NodeTuning that always comes second is on no node.
fn report_outranked(by_pool: &ByPool, rules: &[Rule], pools: &Pools, findings: &mut Findings) {
    let chosen = || {
        by_pool
            .values()
            .flatten()
            .filter_map(|member| Some((member.host, member.result.as_ref()?.0.rule)))
    };
    let (mut settled, mut seen) =
        (BTreeSet::from_iter(chosen().map(|(_, rule)| rule.owner())), BTreeSet::new());
    // The pool's own planner tells of a rule that leads to it.
    settled.extend(rules.iter().filter(|rule| !rule.pools.is_empty()).map(Rule::owner));
    for rule in rules.iter().filter(|rule| !settled.contains(rule.owner())) {
        let fits = |host: &NodeFacts| {
            select::choose(
                std::slice::from_ref(rule),
                host,
                &pools.of_node(|key| host.node.label(key)),
            )
            .is_some()
        };
        if let Some((host, winner)) = chosen().find(|(host, _)| fits(host))
            && seen.insert(rule.owner())
        {
            let message = format!(
                "it is on no node: a node gets one profile, and {} gets that of NodeTuning {}; to add settings to a profile, use a HostConfig",
                host.node.name(),
                winner.owner()
            );
            findings.warning(rule.owner(), message);
        }
    }
}

/// As [`members_by_pool`], and reports what concerns single nodes.
fn survey<'a, 'r>(
    observed: &Observed<'a>,
    rules: &'r [Rule<'a>],
    pools: &'a Pools,
    resolver: &Resolver,
    findings: &mut Findings,
) -> ByPool<'a, 'r> {
    let (by_pool, contested) = members_by_pool(observed.hosts.iter(), rules, pools, resolver);
    for (pools, nodes) in contested {
        let message = format!(
            "the pools {} all select {}, so none of them gets it; let only one select it",
            some_of(&pools),
            some_of(nodes)
        );
        for rule in rules.iter().filter(|rule| rule.pools.iter().any(|pool| pools.contains(pool))) {
            findings.degraded(rule.owner(), Reason::NodeInSeveralPools, message.clone());
        }
    }
    report_outranked(&by_pool, rules, pools, findings);
    // For each rule, whether its profile worked on some node, and its first error.
    let mut by_rule = BTreeMap::<_, (bool, Option<&Mistake>)>::new();
    let mut described = BTreeSet::new();
    for (pool, members) in &by_pool {
        let results = || members.iter().filter_map(|member| member.result.as_ref());
        for owner in BTreeSet::from_iter(results().map(|(choice, _)| choice.rule.owner())) {
            findings.note_chosen(owner, pool.unwrap_or(crate::model::fleet::NO_POOL));
        }
        let has_machine_config =
            results().any(|(choice, _)| pool.is_some_and(|pool| choice.asks_for_config_of(pool)));
        for (choice, on_node) in results().filter(|(choice, _)| choice.route != Route::Undecided) {
            let (worked, error) = by_rule.entry(choice.rule.rank()).or_default();
            match &*on_node.resolution {
                Ok(resolved) => {
                    *worked = true;
                    let is_idle = !has_machine_config && choice.route == Route::Direct;
                    if described.insert((
                        choice.rule.rank(),
                        std::sync::Arc::as_ptr(&on_node.resolution),
                        is_idle,
                    )) {
                        describe_profile(choice.rule, resolved, is_idle, observed, findings);
                    }
                }
                Err(Error::Invalid(problem)) => _ = error.get_or_insert(problem),
                Err(Error::NeedsCpuFacts) => {}
            }
        }
    }
    for ((_, owner, _), result) in by_rule {
        if let (false, Some(problem)) = result {
            findings.invalid(owner, problem.into());
        }
    }
    by_pool
}
