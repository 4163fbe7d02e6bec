//! NodeTunings, nodes and pools in; MachineConfig edits, pins and statuses out.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::findings::{Findings, Reason};
use super::pins::{self, Resolver};
use super::pool::{self, Member, PoolPlanner};
use super::runtime::{self, RuntimePlanner};
use super::select::{self, Host, Route, Rule};
use crate::api::{ManagementState, NodeTuning, Recommendation};
use crate::message::some_of;
use crate::operator::Options;
use crate::operator::cache::{Guarded, MachineConfigApi, NodeView, name_of};
use crate::operator::machine_configs::{Edit, is_ours};
use crate::operator::node_states::States;
use crate::pools::{Membership, Pools};
use crate::profiles::{Catalog, Error};
use crate::syntax::names;

pub struct Observed<'a> {
    pub tunings: &'a [Arc<Guarded<NodeTuning>>],
    pub hosts: &'a [Host<'a>],
    /// `None` on a cluster without the MachineConfig CRDs.
    pub api: Option<&'a MachineConfigApi>,
    /// `None` where there is no applier to carry out a NodeState.
    pub states: Option<States<'a>>,
    pub options: &'a Options,
}

#[derive(Default)]
pub struct Plan<'a> {
    pub changes: Vec<Change<'a>>,
    pub states: Vec<runtime::Write<'a>>,
    pub findings: Findings,
}

/// The writes for one pool.
#[derive(Default)]
pub struct Change<'a> {
    pub pool: &'a str,
    /// The NodeTuning that asks for them, if one still does.
    pub tuning: Option<&'a NodeTuning>,
    /// New values of the pin annotation, where `None` removes it.
    pub pins: Vec<(&'a NodeView, Option<String>)>,
    pub edit: Option<Edit<'a>>,
}

pub fn plan<'a>(observed: &Observed<'a>) -> Plan<'a> {
    static NO_POOLS: std::sync::LazyLock<Pools> = std::sync::LazyLock::new(Pools::default);
    let mut plan = Plan::default();
    let tunings = select::in_force(observed.tunings);
    let pools = observed.api.map_or(&*NO_POOLS, |api| &api.pools);
    let catalog = catalog(&tunings, &mut plan.findings);
    let resolver = Resolver::new(&catalog);
    let rules = select::rules(&tunings, pools);
    for rule in &rules {
        check_rule(rule, &resolver, observed, &mut plan.findings);
    }
    let by_pool = survey(observed, &rules, pools, &resolver, &mut plan.findings);
    for tuning in tunings.iter().filter(|_| observed.api.is_none()) {
        let message = "the cluster has no MachineConfig API; install its CRDs with the Helm value machineConfigAPI.install=true";
        plan.findings.degraded(name_of(*tuning), Reason::MachineConfigApiMissing, message.into());
    }
    // There is no telling which pools an object bears on if it cannot be read at all.
    if let Some((unreadable, invalid)) =
        observed.tunings.iter().find_map(|one| Some((name_of(&**one), one.0.as_ref().err()?)))
    {
        for tuning in observed.tunings {
            let message =
                format!("nothing is written until NodeTuning {unreadable} is mended: {invalid}");
            plan.findings.degraded(name_of(&**tuning), Reason::InvalidConfiguration, message);
        }
        return plan;
    }
    if let Some(states) = &observed.states {
        let is_misled = |rule: &Recommendation| {
            bad_labels(rule).next().is_some()
                || !pools.invalid_taking(&rule.machine_config_labels).is_empty()
        };
        let held = tunings.iter().filter(|tuning| {
            tuning.spec.management_state == Some(ManagementState::Unmanaged)
                || tuning.spec.recommend.iter().any(is_misled)
        });
        let planner = RuntimePlanner {
            states,
            resolver: &resolver,
            held: held.map(|one| name_of(*one)).collect(),
        };
        plan.states = planner.plan(by_pool.values().flatten(), &mut plan.findings);
    }
    let Some(api) = observed.api else { return plan };

    let frozen = frozen_pools(&tunings, &rules, &mut plan.findings);
    let is_wanted = |pool: &str| {
        frozen.contains(pool)
            || pools.invalid.contains_key(pool)
            || rules.iter().any(|rule| rule.pools.contains(&pool))
    };
    let mut unwanted_pins = Vec::new();
    for (pool, members) in &by_pool {
        if pool.is_some_and(|pool| !is_wanted(pool)) || tunings.is_empty() {
            unwanted_pins.extend(
                members.iter().map(|member| member.host.node).filter(|node| pins::is_pinned(node)),
            );
        }
    }
    for name in pools.names().filter(|name| is_wanted(name) && !frozen.contains(name)) {
        let members = by_pool.get(&Some(name)).map_or(&[][..], Vec::as_slice);
        let adopts = observed.options.adopt_nto_machine_configs;
        let planner =
            PoolPlanner { name, members, rules: &rules, api, adopts, findings: &mut plan.findings };
        plan.changes.extend(planner.plan());
    }
    for config in api.configs().filter(|config| is_ours(config)) {
        if let Some(pool) = pool::named_by(name_of(config)).filter(|pool| !is_wanted(pool)) {
            plan.changes.push(Change {
                pool,
                edit: Some(Edit::prune(config)),
                ..Change::default()
            });
        }
    }
    // Nodes of a disabled pool count as another's for now, and keep their pins for its return.
    if !unwanted_pins.is_empty() && pools.invalid.is_empty() {
        plan.changes.push(Change {
            pins: unwanted_pins.into_iter().map(|node| (node, None)).collect(),
            ..Change::default()
        });
    }
    plan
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

fn bad_labels(rule: &Recommendation) -> impl Iterator<Item = String> {
    rule.machine_config_labels.iter().filter_map(|(key, value)| {
        let problem = names::check_key(key).and(names::check_value(value)).err()?;
        Some(format!("machineConfigLabels {key:?}={value:?}: {problem}"))
    })
}

pub fn catalog(tunings: &[&NodeTuning], findings: &mut Findings) -> Catalog {
    let profiles = || {
        tunings.iter().flat_map(|tuning| {
            tuning.spec.profile.iter().map(|profile| (name_of(*tuning), profile))
        })
    };
    let mut catalog = Catalog::default();
    for (owner, profile) in profiles() {
        catalog.add(&format!("NodeTuning {owner}"), &profile.name, &profile.data);
    }
    for (owner, profile) in profiles() {
        if let Some(mistake) = catalog.mistake_in(&profile.name) {
            findings.invalid(owner, mistake.to_string());
        }
    }
    catalog
}

/// What can be said of a rule without looking at any node.
fn check_rule(rule: &Rule, resolver: &Resolver, observed: &Observed, findings: &mut Findings) {
    let (owner, labels) = (rule.owner(), &rule.written.machine_config_labels);
    let here = |problem: &str| format!("recommend[{}]: {problem}", rule.index);
    let mut mistakes: Vec<_> = rule
        .malformed_items()
        .cloned()
        .chain(bad_labels(rule.written))
        .map(|problem| here(&problem))
        .collect();
    let outcome = resolver.resolve(&rule.written.profile, None);
    match &*outcome {
        Ok(resolved) => describe_profile(rule, resolved, labels.is_empty(), observed, findings),
        Err(Error::Invalid(problem)) => mistakes.push(problem.to_string()),
        Err(Error::NeedsCpuFacts) => {}
    }
    for mistake in mistakes {
        findings.degraded(owner, Reason::InvalidConfiguration, mistake.clone());
        findings.invalid(owner, mistake);
    }
    if rule.looks_at_pods() && !observed.options.match_pod_labels {
        let problem = "it matches on pod labels, which never fit until the Helm value operator.matchPodLabels is true";
        findings.degraded(owner, Reason::PodLabelsOff, here(problem));
    }
    let Some(pools) = observed.api.map(|api| &api.pools).filter(|_| !labels.is_empty()) else {
        return;
    };
    let disabled = pools.invalid_taking(labels);
    for (pool, problem) in &pools.invalid {
        let message = format!("pool {pool} is disabled until its {problem} is mended");
        match rule.pools.is_empty() || disabled.contains(&pool.as_str()) {
            true => findings.degraded(owner, Reason::InvalidPool, message),
            false => findings.warning(owner, message),
        }
    }
    let shown = some_of(labels.iter().map(|(key, value)| format!("{key}={value}")));
    match &rule.pools[..] {
        [] if disabled.is_empty() => {
            let problem = format!(
                "no MachineConfigPool selects the labels {shown}; create the pool or correct them"
            );
            findings.degraded(owner, Reason::NoMatchingPool, here(&problem));
        }
        several @ [_, _, ..] => {
            let problem = format!(
                "the pools {} all select the labels {shown}; use labels that only one selects",
                some_of(several)
            );
            findings.degraded(owner, Reason::LabelsSelectSeveralPools, here(&problem));
        }
        _ => {}
    }
}

fn describe_profile(
    rule: &Rule,
    resolved: &crate::profiles::Resolved,
    lacks_machine_config: bool,
    observed: &Observed,
    findings: &mut Findings,
) {
    let profile = &rule.written.profile;
    if !resolved.not_carried_out.is_empty() {
        let sections = resolved.not_carried_out.iter().cloned().collect::<Vec<_>>().join(", ");
        findings.remark(rule.owner(), format!("profile {profile:?}: not carried out: {sections}"));
    }
    for problem in resolved.settings.iter().flat_map(|settings| &settings.skipped) {
        findings.warning(rule.owner(), format!("a setting is left out: {problem}"));
    }
    if observed.states.is_none()
        && resolved.settings.as_ref().is_none_or(|settings| !settings.is_empty())
    {
        let message = format!(
            "profile {profile:?}: not carried out without the Helm value applier.enabled=true: [sysctl], [sysfs], [vm]"
        );
        findings.remark(rule.owner(), message);
    }
    if lacks_machine_config && !resolved.kernel_arguments.is_empty() {
        let message = format!(
            "recommend[{}]: the kernel arguments of profile {profile:?} do nothing where it is chosen through match \
             alone, since only machineConfigLabels give a pool a MachineConfig",
            rule.index,
        );
        findings.warning(rule.owner(), message);
    }
}

/// Finds each node's pool, rule and outcome, and reports what concerns single nodes.
fn survey<'a, 'r>(
    observed: &Observed<'a>,
    rules: &'r [Rule<'a>],
    pools: &'a Pools,
    resolver: &Resolver,
    findings: &mut Findings,
) -> BTreeMap<Option<&'a str>, Vec<Member<'a, 'r>>> {
    let mut hosts: Vec<_> = observed.hosts.iter().collect();
    hosts.sort_by_key(|host| host.node.name());
    let mut by_pool = BTreeMap::<_, Vec<_>>::new();
    let mut contested = BTreeMap::<_, Vec<_>>::new();
    for host in hosts {
        let membership = pools.of_node(|key| host.node.label(key));
        let choice = select::choose(rules, host, &membership);
        let ballot =
            choice.map(|choice| (choice, resolver.vote(&choice.rule.written.profile, host)));
        by_pool.entry(membership.pool()).or_default().push(Member { host, ballot });
        if let Membership::Contested(pools) = membership {
            contested.entry(pools).or_default().push(host.node.name());
        }
    }
    for (pools, nodes) in contested {
        let message = format!(
            "the pools {} all select {}, which so has none; leave it in one",
            some_of(&pools),
            some_of(nodes)
        );
        for rule in rules.iter().filter(|rule| rule.pools.iter().any(|pool| pools.contains(pool))) {
            findings.degraded(rule.owner(), Reason::NodeInSeveralPools, message.clone());
        }
    }
    // For each rule, whether its profile worked on some node, and its first error.
    let mut results = BTreeMap::<_, (bool, Option<&crate::profiles::Mistake>)>::new();
    let mut described = BTreeSet::new();
    for (pool, members) in &by_pool {
        let ballots = || members.iter().filter_map(|member| member.ballot.as_ref());
        let has_machine_config =
            ballots().any(|(choice, _)| pool.is_some_and(|pool| choice.carries(pool)));
        for (choice, vote) in ballots().filter(|(choice, _)| choice.route != Route::Undecided) {
            let (worked, error) = results.entry(choice.rule.rank()).or_default();
            match &*vote.outcome {
                Ok(resolved) => {
                    *worked = true;
                    let is_idle = !has_machine_config && choice.route == Route::Direct;
                    if described.insert((
                        choice.rule.rank(),
                        std::rc::Rc::as_ptr(&vote.outcome),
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
    for ((_, owner, _), result) in results {
        if let (false, Some(problem)) = result {
            findings.invalid(owner, problem.to_string());
        }
    }
    by_pool
}
