//! The nodes that must not take their pool's arguments as they stand, going by the NodeTunings.

use std::collections::HashMap;

use kube::ResourceExt;

use super::decide::members_by_pool;
use super::pins::Resolver;
use super::pool::{self, Member};
use super::select::{self, NodeFacts, Rule};
use super::{catalog, has_written};
use crate::api::{NodeTuning, Section, SectionState};
use crate::message::shorten;
use crate::model::fleet::{Fleet, Hold};
use crate::model::known::Unknown;
use crate::model::machine_configs::{self, MachineConfigApi};
use crate::model::object::name_of;
use crate::model::problem::Reason;
use crate::model::world::World;
use crate::profiles::{Error, Expansions};

/// Gives the holds by node, and the expanded profiles for the next pass.
pub fn holds(
    world: &World,
    fleet: &Fleet,
    api: &MachineConfigApi,
    hosts: &[NodeFacts],
    earlier: &Expansions,
) -> Result<(HashMap<String, Hold>, Expansions), Unknown> {
    let tunings = select::in_force(world.tunings.required()?);
    let (catalog, rules) = (catalog(&tunings), select::rules(&tunings, &api.pools));
    let (resolver, mut holds) = (Resolver::new(catalog, earlier, Some(api)), HashMap::new());
    for config in api.configs().filter(|config| has_written(config)) {
        let Some(pool) = pool::named_by(name_of(config))
            .filter(|pool| !api.pools.taking(config.labels()).contains(pool))
        else {
            continue;
        };
        let message = format!(
            "the pool's machineConfigSelector no longer takes {}; fix it, or delete the NodeTuning",
            name_of(config)
        );
        for machine in
            fleet.machines.iter().filter(|one| one.pool == Some(pool) && !fleet.is_updated(one))
        {
            holds.insert(
                machine.name().into(),
                Hold { reason: Reason::WaitingForTuning, message: message.clone() },
            );
        }
    }
    let is_due =
        |pool: &str| rules.iter().any(|rule| rule.is_managed() && rule.pools.contains(&pool));
    let hosts = hosts.iter().filter(|host| {
        fleet.machine(host.node.name()).and_then(|machine| machine.pool).is_some_and(is_due)
    });
    for (pool, members) in members_by_pool(hosts, &rules, &api.pools, &resolver).0 {
        let Some(pool) = pool else { continue };
        let ours = api
            .configs()
            .find(|one| has_written(one) && pool::named_by(name_of(*one)) == Some(pool));
        match ours {
            Some(config) => hold_misfits(
                &members,
                machine_configs::arguments(config),
                fleet,
                &resolver,
                &mut holds,
            ),
            None => hold_until_decided(pool, &members, &rules, fleet, &mut holds),
        }
    }
    Ok((holds, resolver.expansions()))
}

/// While all nodes agree, any difference from the MachineConfig is a change that is about to be written.
fn hold_misfits(
    members: &[Member],
    stored: &[String],
    fleet: &Fleet,
    resolver: &Resolver,
    holds: &mut HashMap<String, Hold>,
) {
    let results = pool::with_shared_pins(members);
    let arguments = || {
        results
            .iter()
            .filter_map(|(_, one)| Some(&one.resolution.as_ref().as_ref().ok()?.kernel_arguments))
    };
    let first = arguments().next();
    let (is_split, fits_any) =
        (arguments().any(|one| Some(one) != first), arguments().any(|one| one == stored));
    for (member, result) in &results {
        let (node, Some((choice, _))) = (member.host.node, &member.result) else { continue };
        let Some(machine) = fleet.machine(node.name()) else { continue };
        let runs_them =
            machine.is(Section::Boot, SectionState::Applied) && fleet.is_updated(machine);
        let profile = &choice.rule.written.profile;
        let (reason, problem) = match &*result.resolution {
            Err(Error::NeedsCpuFacts) if !runs_them => (
                Reason::WaitingForCpuFacts,
                "its profile needs its CPU facts; check that the agent runs there".into(),
            ),
            Err(Error::Invalid(mistake)) if result.facts.is_some() && fits_any => {
                (Reason::ProfileConflict, mistake.to_string())
            }
            Ok(own) if is_split && own.kernel_arguments != stored && (fits_any || !runs_them) => {
                // It may come from a pool whose arguments have taken some of its CPUs offline.
                if resolver.with_any_pin(choice.rule, member.host).is_some_and(|one| one == stored)
                {
                    continue;
                }
                let own = shorten(&own.kernel_arguments.join(" "), 300);
                let problem = format!(
                    "profile {profile:?} gives it [{own}], unlike its pool's arguments; put unlike nodes in pools of their own"
                );
                (Reason::ProfileConflict, problem)
            }
            _ => continue,
        };
        holds.insert(node.name().into(), Hold { reason, message: problem });
    }
}

/// A pool without its MachineConfig reads as empty only once a NodeTuning has said that it needs none.
fn hold_until_decided(
    pool: &str,
    members: &[Member],
    rules: &[Rule],
    fleet: &Fleet,
    holds: &mut HashMap<String, Hold>,
) {
    let leading = || rules.iter().filter(|rule| rule.pools.contains(&pool));
    let Some(first) =
        leading().next().filter(|_| !leading().any(|rule| needs_none(rule.tuning, pool)))
    else {
        return;
    };
    let message = format!(
        "NodeTuning {} has yet to give the pool its arguments; its status says why",
        first.owner()
    );
    for machine in members.iter().filter_map(|member| fleet.machine(member.host.node.name())) {
        if machine.boot().is_some_and(|boot| !boot.asks_for_nothing()) && !fleet.is_updated(machine)
        {
            holds.insert(
                machine.name().into(),
                Hold { reason: Reason::WaitingForTuning, message: message.clone() },
            );
        }
    }
}

fn needs_none(tuning: &NodeTuning, pool: &str) -> bool {
    tuning.status.as_ref().is_some_and(|status| {
        let is_decided = status.conditions.iter().any(|one| {
            one.type_ == "Degraded"
                && one.observed_generation == tuning.metadata.generation
                && (one.status == "False" || one.reason == Reason::NodeFailed.name())
        });
        is_decided
            && status
                .pools
                .iter()
                .any(|one| one.name == pool && one.machine_config.is_none() && one.node_count > 0)
    })
}
