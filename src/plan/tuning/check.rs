//! What can be said of profiles and rules without looking at any node.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::pins::Resolver;
use super::select::{self, NodeFacts, Rule};
use super::status::{Finding, Findings};
use crate::api::{NodeTuning, Recommendation};
use crate::message::some_of;
use crate::model::machine_configs::MachineConfigApi;
use crate::model::object::name_of;
use crate::model::problem::{Problem, Reason};
use crate::model::views::Guarded;
use crate::model::world::Settings;
use crate::plan::arguments::RolledOutBy;
use crate::profiles::{self, Catalog, Error, Expansions, Resolved};
use crate::syntax::names;

/// What the tuning planner has read of the cluster.
pub struct Observed<'a> {
    pub tunings: &'a [Arc<Guarded<NodeTuning>>],
    /// Sorted by name.
    pub hosts: &'a [NodeFacts<'a>],
    /// `None` on a cluster without the MachineConfig CRDs.
    pub api: Option<&'a MachineConfigApi<'a>>,
    /// The pools that stay as they are for now, in case a deleted pool or NodeTuning comes back.
    pub spared: &'a BTreeSet<String>,
    pub earlier: &'a Expansions,
    pub has_applier: bool,
    pub by: RolledOutBy,
    pub settings: &'a Settings,
}

pub fn bad_labels(rule: &Recommendation) -> impl Iterator<Item = String> {
    rule.machine_config_labels.iter().filter_map(|(key, value)| {
        let problem = names::check_key(key).and(names::check_value(value)).err()?;
        Some(format!("machineConfigLabels {key:?}={value:?}: {problem}"))
    })
}

pub fn catalog(tunings: &[&NodeTuning]) -> Catalog {
    let mut catalog = Catalog::default();
    for tuning in tunings {
        for profile in &tuning.spec.profile {
            catalog.add(&format!("NodeTuning {}", name_of(*tuning)), &profile.name, &profile.data);
        }
    }
    catalog
}

pub fn check_profiles(tunings: &[&NodeTuning], catalog: &Catalog, findings: &mut Findings) {
    for tuning in tunings {
        for profile in &tuning.spec.profile {
            if let Some(Error::Invalid(mistake)) = catalog.mistake_in(&profile.name) {
                findings.invalid(name_of(*tuning), mistake.into());
            }
        }
    }
}

/// Unknown variables and functions. No node may have the facts that a profile needs, which must not
/// hide a typo in it from `nodesmith plan`.
pub fn find_typos(tunings: &[Arc<Guarded<NodeTuning>>]) -> Vec<Problem> {
    let in_force = select::in_force(tunings);
    let (catalog, mut findings) = (catalog(&in_force), Findings::default());
    for tuning in in_force {
        for rule in &tuning.spec.recommend {
            if let Some(typo) = profiles::find_unknown_name(&catalog, &rule.profile) {
                findings.invalid(name_of(tuning), (&typo).into());
            }
        }
    }
    tunings.iter().flat_map(|tuning| findings.problems(tuning)).collect()
}

/// `samples` has one node of each kind that the rules can tell apart.
pub fn check_rule(
    rule: &Rule,
    samples: &[&NodeFacts],
    resolver: &Resolver,
    observed: &Observed,
    findings: &mut Findings,
) {
    let (owner, labels) = (rule.owner(), &rule.written.machine_config_labels);
    let here = |problem: &str| Finding::of_rule(rule.index, problem);
    let mut mistakes: Vec<_> = rule
        .malformed_items()
        .map(ToString::to_string)
        .chain(bad_labels(rule.written))
        .map(|problem| here(&problem))
        .collect();
    let resolution = resolver.resolve(rule, None, "");
    match &*resolution {
        Ok(resolved) => describe_profile(rule, resolved, labels.is_empty(), observed, findings),
        Err(Error::Invalid(problem)) => mistakes.push(problem.into()),
        Err(Error::NeedsCpuFacts) => {}
    }
    for mistake in mistakes {
        findings.degraded(owner, Reason::InvalidConfiguration, mistake.clone());
        findings.invalid(owner, mistake);
    }
    let is_blind = rule.looks_at_pods() && !observed.settings.match_pod_labels;
    let is_by_match =
        labels.is_empty() && !rule.written.matches.is_empty() && !rule.looks_at_pods();
    if is_by_match && !samples.is_empty() && samples.iter().all(|host| rule.misses(host)) {
        let wanted = rule.written.matches.iter().map(|one| match &one.value {
            Some(value) => format!("{}={value}", one.label),
            None => one.label.clone(),
        });
        findings.warning(owner, here(&format!("its match on {} fits no node", some_of(wanted))));
    }
    if is_blind {
        let problem = "it matches on pod labels, which never fit until the Helm value operator.matchPodLabels is true";
        findings.degraded(owner, Reason::PodLabelsOff, here(problem));
    }
    let Some(pools) = observed.api.map(|api| &api.pools).filter(|_| !labels.is_empty()) else {
        return;
    };
    let disabled = pools.invalid_taking(labels);
    for (pool, message) in pools.describe_invalid() {
        match rule.pools.is_empty() || disabled.contains(&pool) {
            true => findings.degraded(owner, Reason::InvalidPool, message),
            false => findings.warning(owner, message),
        }
    }
    let shown = some_of(labels.iter().map(|(key, value)| format!("{key}={value}")));
    match &rule.pools[..] {
        [] if disabled.is_empty() => {
            let advice = match labels.values().any(|role| role == "control-plane") {
                true => "the control plane's pool has the role master, so name that",
                false => "create the pool or correct them",
            };
            let problem = format!("no MachineConfigPool selects the labels {shown}; {advice}");
            findings.degraded(owner, Reason::NoMatchingPool, here(&problem));
        }
        several @ [_, _, ..] if observed.by == RolledOutBy::Mco => {
            let problem = format!(
                "the pools {} all select the labels {shown}; OpenShift would give each of them the arguments, so give the pool a role of its own and name that",
                some_of(several)
            );
            findings.degraded(owner, Reason::LabelsSelectSeveralPools, here(&problem));
        }
        _ => {}
    }
}

pub fn describe_profile(
    rule: &Rule,
    resolved: &Resolved,
    lacks_machine_config: bool,
    observed: &Observed,
    findings: &mut Findings,
) {
    let profile = &rule.written.profile;
    if !resolved.not_carried_out.is_empty() {
        let sections = resolved.not_carried_out.iter().cloned().collect::<Vec<_>>().join(", ");
        findings.not_carried_out(
            rule.owner(),
            format!("profile {profile:?}: not carried out: {sections}"),
        );
    }
    if let Some(excess) = resolved
        .settings
        .as_ref()
        .and_then(|settings| settings.excess.as_ref())
        .filter(|_| observed.has_applier)
    {
        findings.invalid(rule.owner(), excess.into());
        findings.degraded(rule.owner(), Reason::InvalidConfiguration, Finding::from(excess));
    }
    for problem in resolved.settings.iter().flat_map(|settings| &settings.skipped) {
        let message = format!("a setting is left out: {problem}");
        findings.warning(rule.owner(), Finding { message, ..problem.into() });
    }
    let cautions = resolved.settings.iter().flat_map(|settings| &settings.cautions);
    for caution in resolved.cautions.iter().chain(cautions) {
        findings.warning(rule.owner(), Finding::from(caution));
    }
    if !observed.has_applier
        && resolved.settings.as_ref().is_none_or(|settings| !settings.is_empty())
    {
        let message = format!(
            "profile {profile:?}: not carried out without the Helm value applier.enabled=true: {}",
            resolved
                .settings
                .as_ref()
                .map_or("its settings".into(), |settings| settings.section_names())
        );
        findings.not_carried_out(rule.owner(), message);
    }
    if lacks_machine_config && !resolved.kernel_arguments.is_empty() {
        let message = format!(
            "the kernel arguments of profile {profile:?} do nothing where it is chosen through match \
             alone, since only machineConfigLabels give a pool a MachineConfig",
        );
        findings.warning(rule.owner(), Finding::of_rule(rule.index, &message));
    }
}
