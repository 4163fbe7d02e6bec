//! The decision for one pool. Whatever is in doubt leaves its MachineConfig as it is.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use kube::ResourceExt;
use serde_json::json;

use super::check::Observed;
use super::pins::{self, NodeResult};
use super::select::{Choice, NodeFacts, Route, Rule};
use super::status::Findings;
use crate::api::{CpuPinSpec, MachineConfig, NodeTuning, PoolTuning};
use crate::digest::digest;
use crate::message::{shorten, some_of, some_sentences};
use crate::model::machine_configs::{
    self, MachineConfigApi, NTO_PREFIX, ORIGIN_ANNOTATION, OUR_PREFIX, Wanted, is_ours,
};
use crate::model::object::{self, name_of};
use crate::model::problem::Reason;
use crate::model::render;
use crate::model::views::{Guarded, NodeView};
use crate::plan::arguments::RolledOutBy;
use crate::plan::machine_configs::{Edit, difference};
use crate::plan::{arguments, import};
use crate::profiles::Error;

/// The name of a new MachineConfig for the pool's tuning.
pub fn config_name(pool: &str) -> String {
    [OUR_PREFIX, pool].concat()
}

/// The MachineConfig that holds the pool's tuning. An adopted one keeps NTO's name, since a new name
/// could change the merge order.
pub fn generated_config<'a>(pool: &str, api: &MachineConfigApi<'a>) -> Option<&'a MachineConfig> {
    [OUR_PREFIX, NTO_PREFIX]
        .into_iter()
        .filter_map(|prefix| api.config(&[prefix, pool].concat()))
        .find(|config| is_ours(config))
}

/// The NodeTuning that a MachineConfig of ours was made of.
pub fn origin_of(config: &MachineConfig) -> Option<&str> {
    Some(config.annotations().get(ORIGIN_ANNOTATION)?.split_once('/')?.0)
}

/// The writes for one pool.
#[derive(Default)]
pub struct PoolChange<'a> {
    pub pool: &'a str,
    /// The NodeTuning that asks for them, if one still does.
    pub tuning: Option<&'a NodeTuning>,
    /// New pins, where `None` removes one.
    pub pins: Vec<(&'a NodeView, Option<CpuPinSpec>)>,
    pub edit: Option<Edit<'a>>,
}

/// A node of a pool.
pub struct Member<'a, 'r> {
    pub host: &'a NodeFacts<'a>,
    /// The rule that chose its profile, if any did, and what that profile comes to.
    pub result: Option<(Choice<'a, 'r>, NodeResult)>,
}

/// Decides on the MachineConfig of one pool.
pub struct PoolPlanner<'a, 'r> {
    pub name: &'a str,
    /// Sorted by name.
    pub members: &'r [Member<'a, 'r>],
    pub rules: &'r [Rule<'a>],
    pub api: &'a MachineConfigApi<'a>,
    pub observed: &'r Observed<'a>,
    pub findings: &'r mut Findings,
}

/// Why the pool is left alone. `None` if there is nothing to report, or it was reported earlier.
type Held = Option<(Reason, String)>;

impl<'a, 'r> PoolPlanner<'a, 'r> {
    pub fn plan(mut self) -> Option<PoolChange<'a>> {
        let choices = || self.members.iter().filter_map(|member| Some(member.result.as_ref()?.0));
        let winning_rule = choices()
            .filter(|choice| choice.asks_for_config_of(self.name))
            .map(|choice| choice.rule)
            .min_by_key(|rule| rule.rank());
        let owners: BTreeSet<_> = choices().map(|choice| choice.rule.owner()).collect();
        let current = generated_config(self.name, self.api);
        let Some(rule) = winning_rule else {
            self.report_unchosen(current);
            return None;
        };
        let change = self.change(rule, current).inspect_err(|held| {
            let Some((reason, message)) = held else { return };
            // A refused rule also shuts out the rules behind it.
            let leading = self.rules.iter().filter(|rule| rule.pools.contains(&self.name));
            let shut_out =
                leading.filter(|_| *reason == Reason::LabelsSelectSeveralPools).map(Rule::owner);
            for owner in owners.iter().copied().chain(shut_out) {
                self.findings.degraded(
                    owner,
                    *reason,
                    format!("pool {} is left as it is: {message}", self.name),
                );
            }
        });
        let change = change.ok();
        let written = change.as_ref().and_then(|change| change.edit.as_ref()?.to.as_ref());
        let state = written.map(|wanted| (&*wanted.name, &*wanted.arguments));
        self.report(rule, state.or(current.map(name_and_arguments)));
        change.filter(|change| change.edit.is_some() || !change.pins.is_empty())
    }

    fn config(&self, prefix: &str) -> Option<&'a MachineConfig> {
        self.api.config(&[prefix, self.name].concat())
    }

    fn report(&mut self, rule: &Rule, config: Option<(&str, &[String])>) {
        let pool = PoolTuning {
            name: self.name.to_owned(),
            profile: rule.written.profile.clone(),
            kernel_arguments: config.map(|(_, arguments)| arguments.to_vec()).unwrap_or_default(),
            machine_config: config.map(|(name, _)| name.to_owned()),
            node_count: self.members.len() as i32,
        };
        self.findings.pool(rule.owner(), pool);
        if let Some((ours, nto)) = config
            .map(|(name, _)| name)
            .zip(self.config(NTO_PREFIX).map(name_of))
            .filter(|(ours, nto)| ours != nto)
        {
            let message = format!(
                "pool {}: {nto} stands next to {ours}, so the pool gets the arguments of both; delete one",
                self.name
            );
            self.findings.warning(rule.owner(), message);
        }
    }

    /// Some rule leads to this pool, but it has no nodes, or other rules win on all of them.
    fn report_unchosen(&mut self, current: Option<&MachineConfig>) {
        let Some(rule) = self.rules.iter().find(|rule| rule.pools.contains(&self.name)) else {
            return;
        };
        self.report(rule, current.map(name_and_arguments));
        if let Some(winner) =
            self.members.iter().find_map(|member| Some(member.result.as_ref()?.0.rule))
        {
            let message = format!(
                "pool {} is left as it is: none of its nodes is chosen through machineConfigLabels, since \
                 recommend[{}] of NodeTuning {} fits first",
                self.name,
                winner.index,
                winner.owner(),
            );
            self.findings.warning(rule.owner(), message);
        }
    }

    fn change(
        &mut self,
        rule: &Rule<'a>,
        current: Option<&'a MachineConfig>,
    ) -> Result<PoolChange<'a>, Held> {
        let node_results = self.node_results()?;
        let (arguments, alike) = agreement(&node_results, self.observed.by)?;
        let arguments = arguments.to_vec();
        let drifted = node_results
            .iter()
            .filter(|(host, on_node)| on_node.has_drifted_on(host))
            .map(|(host, _)| host.node.name());
        if let drifted @ [_, ..] = &drifted.collect::<Vec<_>>()[..] {
            let message = format!(
                "pool {}: the CPUs of {} have changed; the arguments stay pinned to the earlier CPU facts until the profile's text changes",
                self.name,
                some_of(drifted),
            );
            self.findings.warning(rule.owner(), message);
        }
        self.check(rule, current, &arguments, &alike)?;
        let resolved =
            || node_results.iter().filter_map(|(_, one)| one.resolution.as_ref().as_ref().ok());
        let boot_values = resolved().next().and_then(|one| one.before_kubelet.file());
        let inputs = BTreeSet::from_iter(node_results.iter().filter_map(|(_, result)| {
            let facts = result.facts.as_ref().map(|facts| Vec::from_iter(facts.0.iter()));
            Some((&result.resolution.as_ref().as_ref().ok()?.text_digest, facts))
        }));
        let origin = |arguments: &[String]| {
            format!(
                "{}/{}",
                rule.owner(),
                digest(json!([rule.written.profile, inputs, arguments]).to_string().as_bytes())
            )
        };
        // A new release may read the same profile otherwise, which must not reboot a pool.
        let kept = current.filter(|config| {
            config.annotations().get(ORIGIN_ANNOTATION)
                == Some(&origin(machine_configs::arguments(config)))
                || import::is_made_of(config, self.observed.tunings, rule.tuning)
        });
        let kept = kept.map(machine_configs::arguments).filter(|kept| **kept != arguments);
        if let Some(kept) = kept {
            let message = format!(
                "pool {}: since nodesmith's upgrade its profile gives other arguments ({}); they come with its next change",
                self.name,
                difference(kept, &arguments),
            );
            self.findings.warning(rule.owner(), message);
        }
        let arguments = kept.map_or(arguments, <[_]>::to_vec);
        let origin = Some(origin(&arguments));
        let edit = self.edit(rule, current, arguments, boot_values, origin)?;

        // Nodes share a resolution only if they share its facts, and so their pin.
        let (mut by_resolution, mut pins) = (BTreeMap::new(), Vec::new());
        for (host, result) in &node_results {
            let pin = by_resolution
                .entry(Arc::as_ptr(&result.resolution))
                .or_insert_with(|| result.pin());
            // A pin may belong to a disabled or a deleted pool, whose nodes count here for now.
            let is_lodger = !self.api.pools.invalid.is_empty() && edit.is_none()
                || host.assignment.is_some_and(|assignment| assignment.kept_during.is_some());
            let must_stay =
                host.pin.is_some() && (is_lodger || pin.is_none() && !pins::may_go(host));
            if host.pin != pin.as_ref() && !must_stay {
                pins.push((host.node, pin.clone()));
            }
        }
        Ok(PoolChange { pool: self.name, tuning: Some(rule.tuning), pins, edit })
    }

    fn node_results(&self) -> Result<Vec<(&'a NodeFacts<'a>, &'r NodeResult)>, Held> {
        let results = || {
            self.members.iter().filter_map(|member| Some((member.host, member.result.as_ref()?)))
        };
        for (host, (Choice { rule, route }, _)) in results() {
            if *route == Route::Undecided {
                let message = format!(
                    "node {} reaches a malformed match in NodeTuning {}",
                    host.node.name(),
                    rule.owner()
                );
                return Err(Some((Reason::InvalidConfiguration, message)));
            }
            if *route == Route::MachineConfigLabels {
                let wins =
                    || format!("recommend[{}] of NodeTuning {} wins", rule.index, rule.owner());
                match self.api.pools.invalid_taking(&rule.written.machine_config_labels)[..] {
                    _ if !rule.is_managed() => return Err(None),
                    _ if rule.pools.len() > 1 && self.observed.by == RolledOutBy::Mco => {
                        return Err(Some((
                            Reason::LabelsSelectSeveralPools,
                            format!("{}, and several pools select its labels", wins()),
                        )));
                    }
                    [disabled, ..] => {
                        return Err(Some((
                            Reason::InvalidPool,
                            format!(
                                "{}, and the disabled pool {disabled} selects its labels too",
                                wins()
                            ),
                        )));
                    }
                    [] => {}
                }
            }
        }
        Ok(with_shared_pins(self.members)
            .into_iter()
            .map(|(member, result)| (member.host, result))
            .collect())
    }

    /// Checks the pool's whole line as it would be with `own`, and reports what is wrong with those.
    fn check(
        &mut self,
        rule: &Rule,
        current: Option<&MachineConfig>,
        own: &[String],
        nodes: &[&NodeFacts],
    ) -> Result<(), Held> {
        let adopted =
            self.config(NTO_PREFIX).filter(|_| self.observed.settings.adopt_nto_machine_configs);
        let name =
            current.or(adopted).map_or([OUR_PREFIX, self.name].concat(), |one| name_of(one).into());
        let wanted = Wanted {
            name,
            labels: rule.written.machine_config_labels.clone(),
            arguments: own.to_vec(),
            boot_values: None,
            origin: None,
        };
        let mut stored = self.api.stored.to_vec();
        object::put(&mut stored, Guarded(Ok(wanted.object())));
        let api = MachineConfigApi {
            is_of_mco: self.api.is_of_mco,
            ..MachineConfigApi::new(self.api.pool_objects, &stored)
        };
        let Ok(merged) = render::merge(self.name, &api) else { return Ok(()) };
        let others = self.members.iter().filter(|member| member.result.is_none());
        let nodes = nodes.iter().copied().chain(others.map(|member| member.host));
        let mut mistakes = arguments::check(&merged.boot.kernel_arguments, nodes, self.observed.by);
        mistakes.retain(|one| {
            merged.source_of(one.index, &api).is_some_and(|config| name_of(config) == wanted.name)
        });
        let (errors, warnings): (Vec<_>, Vec<_>) = mistakes.iter().partition(|one| one.is_error);
        for warning in warnings {
            self.findings.warning(rule.owner(), format!("pool {}: {warning}", self.name));
        }
        if errors.is_empty() {
            Ok(())
        } else {
            Err(Some((Reason::InvalidArguments, some_sentences(errors))))
        }
    }

    fn edit(
        &self,
        rule: &Rule,
        current: Option<&'a MachineConfig>,
        arguments: Vec<String>,
        boot_values: Option<String>,
        origin: Option<String>,
    ) -> Result<Option<Edit<'a>>, Held> {
        let labels = rule.written.machine_config_labels.clone();
        let nto = self.config(NTO_PREFIX).filter(|config| !is_ours(config));
        if let Some(nto) =
            nto.filter(|_| self.observed.settings.adopt_nto_machine_configs && current.is_none())
        {
            let (name, foreign) = name_and_arguments(nto);
            let problem =
                match (foreign == arguments, machine_configs::has_only_arguments(&nto.spec)) {
                    (true, true) => {
                        return Ok(Edit::towards(
                            Some(nto),
                            Wanted { name: name.into(), labels, arguments, boot_values, origin },
                        ));
                    }
                    (true, false) => "it holds more than kernel arguments".into(),
                    (false, _) => format!(
                        "ours differ from its arguments: {}",
                        difference(foreign, &arguments)
                    ),
                };
            return Err(Some((
                Reason::AdoptionRefused,
                format!("{name} is not adopted, since {problem}"),
            )));
        }
        if current.is_none() && arguments.is_empty() && boot_values.is_none() {
            return Ok(None);
        }
        if let Some(nto) = nto.filter(|_| current.is_none()) {
            return Err(Some((
                Reason::ManagedByNto,
                format!(
                    "it has {} from the Node Tuning Operator, and would get the arguments of both; to take that over, set the Helm value operator.adoptNtoMachineConfigs=true",
                    name_of(nto)
                ),
            )));
        }
        let name =
            current.map_or([OUR_PREFIX, self.name].concat(), |current| name_of(current).to_owned());
        if current.is_none() && self.config(OUR_PREFIX).is_some() {
            return Err(Some((
                Reason::NameTaken,
                format!("{name} exists but is not nodesmith's; delete or rename it"),
            )));
        }

        Ok(Edit::towards(current, Wanted { name, labels, arguments, boot_values, origin }))
    }
}

/// Each member's result, where a new node that has booted with the pool's arguments takes the pinned
/// result of a node with the same hardware.
pub fn with_shared_pins<'a, 'r>(
    members: &'r [Member<'a, 'r>],
) -> Vec<(&'r Member<'a, 'r>, &'r NodeResult)> {
    let results = || members.iter().filter_map(|member| Some((member, member.result.as_ref()?)));
    let mut pinned = Vec::<(&str, &NodeResult)>::new();
    for (_, (choice, result)) in results().filter(|(_, (_, result))| result.is_pinned) {
        if !pinned.iter().any(|(_, known)| Arc::ptr_eq(&known.resolution, &result.resolution)) {
            pinned.push((&choice.rule.written.profile, result));
        }
    }
    let shared = results().map(|(member, (choice, own))| {
        let mut peers = pinned
            .iter()
            .filter(|(profile, _)| !own.is_pinned && *profile == choice.rule.written.profile);
        (
            member,
            peers
                .find(|(_, peer)| peer.has_same_hardware(member.host))
                .map_or(own, |(_, peer)| *peer),
        )
    });
    shared.collect()
}

fn name_and_arguments(config: &MachineConfig) -> (&str, &[String]) {
    (name_of(config), machine_configs::arguments(config))
}

/// The arguments that every node gives, with those nodes. Where each node is to have its own CPUs, they
/// are those of the commonest kind of node.
fn agreement<'v, 'h>(
    node_results: &[(&'h NodeFacts<'h>, &'v NodeResult)],
    by: RolledOutBy,
) -> Result<(&'v [String], Vec<&'h NodeFacts<'h>>), Held> {
    let mut sides = BTreeMap::<&[String], Vec<&NodeFacts>>::new();
    let (mut silent, mut may_differ) = (Vec::new(), by == RolledOutBy::Applier);
    for (host, on_node) in node_results {
        let node = host.node.name();
        match &*on_node.resolution {
            Ok(resolved) => {
                may_differ &= resolved.reserved_cpus.is_some();
                sides.entry(&resolved.kernel_arguments).or_default().push(host)
            }
            Err(Error::NeedsCpuFacts) => silent.push(node),
            Err(Error::Invalid(problem)) => {
                let cause = if on_node.facts.is_some() {
                    format!("on node {node}, {problem}")
                } else {
                    "its profile is not valid".into()
                };
                return Err(Some((Reason::InvalidConfiguration, cause)));
            }
        }
    }
    if sides.len() > 1 && !may_differ {
        let side = |(arguments, hosts): (&[String], Vec<&NodeFacts>)| {
            let nodes = some_of(hosts.iter().map(|host| host.node.name()));
            format!("[{}] on {nodes}", shorten(&arguments.join(" "), 400))
        };
        let sides = sides.into_iter().take(5).map(side).collect::<Vec<_>>().join(" but ");
        return Err(Some((
            Reason::ProfileConflict,
            format!(
                "its nodes give different arguments, {sides}; put unlike nodes in pools of their own"
            ),
        )));
    }
    if !silent.is_empty() {
        let message = format!(
            "its profile needs the CPU facts of {}; check that the agent runs there",
            some_of(silent)
        );
        return Err(Some((Reason::WaitingForCpuFacts, message)));
    }
    sides.into_iter().max_by_key(|(_, hosts)| hosts.len()).ok_or(None)
}
