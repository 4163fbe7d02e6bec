//! Takes each pool's kernel arguments to its nodes, admits disruptions, and reports on the pools.

mod boot;
mod holds;
mod policies;
mod pool_labels;
mod status;

use k8s_openapi::jiff::Timestamp;
use kube::{Resource, ResourceExt};

pub use pool_labels::record_pool_labels;

use super::arguments::RolledOutBy;
use super::disruption::{self, Order, Situation, Step};
use crate::api::MachineConfig;
use crate::model::effect::Effect;
use crate::model::fleet::{Fleet, Hold};
use crate::model::known::Unknown;
use crate::model::machine_configs::MachineConfigApi;
use crate::model::object::{ObjectId, name_of};
use crate::model::outcome::{Memory, Outcome};
use crate::model::problem::{Problem, Reason};
use crate::model::render;
use crate::model::world::World;
use status::Report;

pub fn plan(world: &World, memory: &Memory, now: Timestamp) -> Result<Outcome, Unknown> {
    let (api, has_applier) = (world.machine_config_api()?, *world.has_applier.required()?);
    if *world.mco_runs.required()? {
        return leave_to_mco(world, memory, api.as_ref(), has_applier, now);
    }
    let mut outcome = Outcome::default();
    let settings = &*world.settings;
    let mut fleet = Fleet::new(world.nodes.required()?, world.states.required()?, api.as_ref())
        .governed(world.policies()?, &settings.startup_taint);
    let warnings = api.as_ref().map(|api| {
        holds::hold_nodes(&mut fleet, api, world, memory, RolledOutBy::Applier, &mut outcome)
    });
    let warnings = warnings.transpose()?.unwrap_or_default();
    if has_applier {
        record_pool_labels(world)?.into_iter().for_each(|effect| outcome.change(vec![effect]));
    }
    for machine in &fleet.machines {
        let hold = machine.hold.as_ref().filter(|hold| hold.degrades());
        let event =
            |hold: &Hold| ObjectId::of(machine.node).warning(hold.reason.name(), &hold.message);
        outcome.events.extend(hold.map(event));
    }
    let settling = match has_applier {
        true => boot::plan(&fleet, memory, settings, now, &mut outcome),
        false => Default::default(),
    };
    let order = Order::new(&fleet);
    let progress = disruption::judge(&fleet, world, memory, now, &mut outcome)?;
    policies::report(
        world.policies()?,
        &fleet,
        &progress.records,
        RolledOutBy::Applier,
        now,
        &mut outcome,
    );
    let situation = Situation {
        fleet: &fleet,
        order,
        progress,
        has_applier,
        now,
        settings,
        settling: &settling,
    };
    let lock = if settings.kured.is_some() { world.kured.optional()? } else { None };
    let steps = disruption::plan(&situation, lock, &mut outcome);
    // A pool may have been paused, or given another budget, behind the cache's back.
    if let Some(api) = api.as_ref().filter(|_| steps.values().any(|step| *step == Step::Start)) {
        let pools = api.pool_objects.iter();
        let read = pools.map(|pool| ((pool.name_any(), pool.uid()), pool.meta().generation));
        outcome.guard = Some(Effect::ConfirmPools(read.collect()));
    }
    for pool in fleet.pools.values() {
        let error = pool.rendered.as_ref().err();
        outcome
            .problems
            .extend(error.map(|error| render_problem(ObjectId::of(pool.object), error)));
    }
    Report { situation: &situation, steps: &steps, warnings, memory, now }.add_to(&mut outcome);
    outcome.settling = settling;
    Ok(outcome)
}

fn leave_to_mco(
    world: &World,
    memory: &Memory,
    api: Option<&MachineConfigApi>,
    has_applier: bool,
    now: Timestamp,
) -> Result<Outcome, Unknown> {
    let mut outcome = Outcome { pools: Some(Vec::new()), ..Outcome::default() };
    let message = "nodesmith's rollout is off, since the Machine Config Operator runs";
    for (api, pool) in
        api.into_iter().flat_map(|api| api.pool_objects.iter().map(move |one| (api, &**one)))
    {
        outcome
            .events
            .extend(has_applier.then(|| ObjectId::of(pool).normal("RolloutOff", message)));
        let error = render::merge(name_of(pool), api).err();
        outcome.problems.extend(error.map(|error| render_problem(ObjectId::of(pool), &error)));
    }
    // Nothing can be held here, but mistakes can be told.
    if let Some(api) = api {
        let mut fleet =
            Fleet::new(world.nodes.required()?, &[], Some(api)).governed(world.policies()?, "");
        holds::hold_nodes(&mut fleet, api, world, memory, RolledOutBy::Mco, &mut outcome)?;
        let records = policies::pause_for_windows(&fleet, now, &mut outcome);
        policies::report(world.policies()?, &fleet, &records, RolledOutBy::Mco, now, &mut outcome);
    }
    Ok(outcome)
}

/// On the MachineConfig that is at fault, or else on the pool.
fn render_problem(pool: ObjectId, error: &render::Error) -> Problem {
    match error {
        render::Error::Config { name, fault } => {
            let message = format!("pool {} is degraded: {fault}", pool.name);
            Problem::new(ObjectId::named::<MachineConfig>(name), Reason::RenderFailed, message)
        }
        other => Problem::new(pool, Reason::RenderFailed, other.to_string()),
    }
}
