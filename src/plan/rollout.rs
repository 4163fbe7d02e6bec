//! One pass of the rollout: compile, promote, assign, admit, report.
//!
//! This planner alone writes PoolRollouts, revisions and NodeStates. A pass in which a pool's record
//! changes does nothing else for that pool, so all that reaches a host rests on what is stored.

use std::collections::{BTreeMap, HashMap, HashSet};

use k8s_openapi::jiff::Timestamp;
use kube::{Resource, ResourceExt};

use super::admit::{self, NodeCase, Order, Situation, Step, Steps, Tolerance};
use super::arguments::RolledOutBy;
use super::assign::{self, NodePlace, NodePlan};
use super::compile::{Library, LiveSources};
use super::health::{self, HealthVerdict};
use super::import;
use super::promote::{self, Evidence, Intent, NodeEvidence};
use super::report::{self, PassReport};
use super::scene::Scene;
use crate::api::{HostFiles, RolloutStage, SourceName};
use crate::model::clocks::Clocks;
use crate::model::effect::{Effect, OwnKind, OwnObject};
use crate::model::fleet::{Fleet, Pool};
use crate::model::known::Unknown;
use crate::model::object::name_of;
use crate::model::outcome::{Change, Memory, Outcome, Scope};
use crate::model::policy::Rules;
use crate::model::wait::{Wait, WaitReason};
use crate::model::world::World;
use crate::telemetry::Cause;
use std::sync::Arc;

/// The planner `rollout`.
pub fn plan(world: &World, memory: &Memory, now: Timestamp) -> Result<Outcome, Unknown> {
    let pass = with_scene(world, memory, now, |scene| {
        let mut outcome = Outcome { changes: import::open(scene)?, ..Outcome::default() };
        if outcome.changes.is_empty() {
            roll_out(scene, &mut outcome)?;
            outcome.questions = Some(scene.questions.take());
        }
        Ok(outcome)
    });
    let finished = pass.map(|(mut outcome, clocks)| {
        clocks.finish(&mut outcome);
        outcome
    });
    finished.or_else(|Unknown| report::missing_permissions(world, now))
}

/// Only the part of a pass that converts what older releases stored.
pub fn convert(world: &World, memory: &Memory, now: Timestamp) -> Result<Outcome, Unknown> {
    let (changes, _) = with_scene(world, memory, now, import::open)?;
    Ok(Outcome { changes, ..Outcome::default() })
}

/// The arguments and files that the pool's target gives its first node.
pub fn boot_of_target(world: &World, pool: &str) -> Option<(Vec<String>, Arc<HostFiles>)> {
    let find = |scene: &Scene| {
        let pool = scene.fleet.pools.get(pool)?;
        let target = scene.library.get(&pool.rollout().target.id)?;
        let settings =
            scene.members(pool).find_map(|(machine, host)| target.settings(machine, host).ok())?;
        let files = settings.boot.files.as_ref().map(|set| set.files.clone());
        Some((settings.boot.spec.kernel_arguments.clone(), files.unwrap_or_default()))
    };
    with_scene(world, &Memory::default(), Timestamp::UNIX_EPOCH, |scene| Ok(find(scene))).ok()?.0
}

/// The files that the nodes' NodeStates name, by their digest.
pub fn files_of_nodes(world: &World) -> HashMap<String, Arc<HostFiles>> {
    let find = |scene: &Scene| {
        let mut sets = HashMap::new();
        for (machine, host) in scene.fleet.machines.iter().zip(&scene.hosts) {
            let both = [
                machine.given().map(|given| &given.revision),
                machine.offer().map(|offer| &offer.revision),
            ];
            let settings = both.into_iter().filter_map(|revision| {
                scene.library.get(&revision?.id)?.settings(machine, host).ok()
            });
            sets.extend(settings.filter_map(|settings| {
                settings
                    .boot
                    .files
                    .as_ref()
                    .map(|set| (set.reference.digest.clone(), set.files.clone()))
            }));
        }
        Ok(sets)
    };
    with_scene(world, &Memory::default(), Timestamp::UNIX_EPOCH, find)
        .map(|(found, _)| found)
        .unwrap_or_default()
}

/// The object behind each setting that the node has been given, if a HostConfig bears on its pool.
pub fn owners_on(world: &World, node: &str) -> BTreeMap<String, SourceName> {
    let find = |scene: &Scene| {
        let at = scene.fleet.position(node)?;
        let (machine, host) = (&scene.fleet.machines[at], &scene.hosts[at]);
        let revision = scene.library.get(&machine.given()?.revision.id)?;
        revision.basis(machine.node)?;
        Some(revision.owners(&*revision.settings(machine, host).ok()?, machine.node))
    };
    let found =
        with_scene(world, &Memory::default(), Timestamp::UNIX_EPOCH, |scene| Ok(find(scene)))
            .map(|(found, _)| found);
    found.ok().flatten().unwrap_or_default()
}

/// Gives what `read` makes of the scene, and the clocks that it has asked.
fn with_scene<'m, T>(
    world: &World,
    memory: &'m Memory,
    now: Timestamp,
    read: impl FnOnce(&Scene) -> Result<T, Unknown>,
) -> Result<(T, Clocks<'m>), Unknown> {
    let (api, clocks) = (world.machine_config_api()?, Clocks::new(&memory.first_seen, now));
    let library = Library::new(world, api.as_ref(), &memory.memo)?;
    let states = assign::carried_forward(world, &library)?;
    let fleet = Fleet::with_states(world, &states, api.as_ref())?;
    let found = read(&Scene::new(world, api.as_ref(), &fleet, &library, memory, &clocks)?)?;
    Ok((found, clocks))
}

fn roll_out(scene: &Scene, outcome: &mut Outcome) -> Result<(), Unknown> {
    let fleet = scene.fleet;
    let mut intents = BTreeMap::from_iter(
        fleet.pools.values().map(|pool| (pool.name, promote::intent(pool, scene))),
    );
    let verdicts = health::judge_all(scene)?;
    let mut situation = situation(scene, &intents);
    let rooms =
        fleet.pools.values().map(|pool| (pool.name, promote::next_batch(pool, &verdicts, scene)));
    let mut plans = assign::plan(scene, &situation.holds, &rooms.collect())?;

    let mut soaks = BTreeMap::new();
    for (pool, intent) in fleet.pools.values().zip(intents.values_mut()) {
        if !scene.has_applier {
            break;
        }
        if intent.rollout.stage != RolloutStage::Stable
            && !promote::is_changed(pool, &intent.rollout)
        {
            let evidence = evidence(pool, &intent.live, &plans, &verdicts, &situation)?;
            promote::next_stage(&mut intent.rollout, &evidence, scene);
            soaks.extend(
                promote::end_of_soak(&intent.rollout, &evidence).map(|end| (pool.name, end)),
            );
        }
        if !promote::is_changed(pool, &intent.rollout) {
            let case = |at: usize| NodeCase {
                machine: &fleet.machines[at],
                plan: &plans[at],
                verdict: &verdicts[at],
            };
            promote::reboots::follow(
                &mut intent.rollout,
                pool,
                pool.members.iter().map(|at| case(*at)),
                &situation,
            )?;
        }
        promote::first_tries::note(&mut intent.rollout, pool, &verdicts, scene);
        let new = intent
            .candidate
            .as_ref()
            .map(|candidate| &*candidate.revision)
            .filter(|new| new.id == intent.rollout.target.id);
        outcome.changes.extend(promote::writes(pool, &intent.rollout, new, scene));
        if promote::is_changed(pool, &intent.rollout) {
            let wait =
                Wait::in_progress(WaitReason::Settling, "the pool's record is being written");
            situation.settling.insert(pool.name, wait);
            pool.members.iter().for_each(|at| plans[*at].put_off(&fleet.machines[*at]));
            outcome.is_under_way = true;
        }
    }
    for ((machine, plan), verdict) in fleet.machines.iter().zip(&mut plans).zip(&verdicts) {
        plan.confirm_trial(machine, verdict, scene);
        plan.end_first_try(machine, verdict, scene);
    }

    let cases = fleet.machines.iter().zip(&plans).zip(&verdicts);
    let cases =
        Vec::from_iter(cases.map(|((machine, plan), verdict)| NodeCase { machine, plan, verdict }));
    let steps = if scene.by == RolledOutBy::Applier {
        admit_nodes(&cases, &situation, outcome)?
    } else {
        Steps::new()
    };
    admit::note_other_waits(&cases, scene, outcome);
    write_states(&cases, scene, outcome);
    for effect in
        scene.library.collect_garbage(scene.world.rollouts.required()?, fleet, scene.clocks)
    {
        outcome.change(vec![effect]);
    }
    if let Some(end) = outcome
        .waiting
        .iter()
        .filter_map(|waiting| waiting.wait.until)
        .filter(|end| *end > scene.now)
        .min()
    {
        outcome.wake_by(end);
    }
    PassReport { scene, intents: &intents, cases: &cases, steps: &steps, soaks: &soaks }
        .add_to(outcome)
}

fn situation<'a>(scene: &'a Scene<'a>, intents: &BTreeMap<&'a str, Intent>) -> Situation<'a> {
    let (holds, settling, next_windows) = Default::default();
    let mut situation =
        Situation { scene, order: Order::new(scene.fleet), holds, settling, next_windows };
    for (pool, intent) in scene.fleet.pools.values().zip(intents.values()) {
        situation.holds.extend(intent.hold.clone().map(|wait| (pool.name, wait)));
        if let Some(end) = intent.settles_at {
            let wait = Wait::in_progress(
                WaitReason::Settling,
                "an edit must first stay unchanged for the settle time",
            );
            situation.settling.insert(pool.name, wait.until(end));
        }
        situation.next_windows.extend(
            pool.policy.rules.schedule.next_opening(scene.now).map(|opening| (pool.name, opening)),
        );
        if let Some(change) = pool.policy.rules.schedule.next_change(scene.now) {
            scene.clocks.has_come(change);
        }
    }
    // The nodes of a deleted pool leave it in its own windows.
    for record in scene.world.rollouts.required().into_iter().flatten().flat_map(|record| &record.0)
    {
        let spec = record
            .spec
            .policy_spec
            .as_ref()
            .filter(|_| !scene.fleet.pools.contains_key(name_of(record)));
        let opening =
            spec.and_then(|spec| Rules::of_spec(spec).ok()?.schedule.next_opening(scene.now));
        situation.next_windows.extend(opening.map(|opening| (name_of(record), opening)));
    }
    situation
}

fn evidence<'a>(
    pool: &'a Pool,
    live: &'a LiveSources,
    plans: &'a [NodePlan],
    verdicts: &'a [HealthVerdict],
    situation: &Situation<'a>,
) -> Result<Evidence<'a>, Unknown> {
    let fleet = situation.scene.fleet;
    let is_all_cordoned = fleet.members(pool).all(|machine| machine.node.health.is_cordoned);
    let (rollout, hosts) = (pool.rollout(), &situation.scene.hosts);
    let is_on_trial = rollout.stage == RolloutStage::Canary;
    let on_trial = if is_on_trial { situation.scene.library.get(&rollout.target.id) } else { None };
    let stable = rollout.stable.as_ref().and_then(|stable| situation.scene.library.get(&stable.id));
    let edited = Vec::from_iter(on_trial.iter().zip(&stable).flat_map(|(target, stable)| {
        target.selectors_unlike(stable).chain(stable.selectors_unlike(target))
    }));
    let readiness = |at: usize, tolerance| {
        admit::readiness(&fleet.machines[at], &plans[at], tolerance, situation)
    };
    let mut tolerance = if is_all_cordoned { Tolerance::Cordoned } else { Tolerance::None };
    let is_one_well = |at: &usize| {
        let is_healthy_canary = rollout.is_canary(fleet.machines[*at].name())
            && matches!(verdicts[*at], HealthVerdict::Healthy { .. });
        is_healthy_canary || readiness(*at, tolerance).may_go_first()
    };
    if rollout.attempt.skips_soak && !pool.members.iter().any(is_one_well) {
        tolerance = Tolerance::Sick;
    }
    let mut nodes = Vec::with_capacity(pool.members.len());
    for at in &pool.members {
        let (machine, plan) = (&fleet.machines[*at], &plans[*at]);
        let readiness = readiness(*at, tolerance);
        let below =
            on_trial.as_ref().and_then(|target| target.settings_below(machine, &hosts[*at]).ok());
        let evidence = NodeEvidence {
            machine,
            place: &plan.place,
            verdict: &verdicts[*at],
            readiness,
            kind: below.map(|below| promote::CanaryKind::new(&below, &edited, machine)),
        };
        nodes.push((admit::place_in_line(machine, situation.scene)?, evidence));
    }
    nodes.sort_by(|(first, _), (second, _)| first.cmp(second));
    let has_chosen_nodes =
        fleet.machines.iter().any(|machine| pool.policy.rules.prefers(machine.node));
    Ok(Evidence {
        pool,
        nodes: nodes.into_iter().map(|(_, evidence)| evidence).collect(),
        live,
        has_chosen_nodes,
    })
}

fn admit_nodes<'a>(
    cases: &[NodeCase<'a>],
    situation: &Situation<'a>,
    outcome: &mut Outcome,
) -> Result<Steps<'a>, Unknown> {
    let scene = situation.scene;
    let lock = if scene.settings.kured.is_some() { scene.world.kured.optional()? } else { None };
    let steps = admit::plan(cases, situation, lock, outcome)?;
    // A pool may have been paused, or given another budget, behind the cache's back.
    if let Some(api) = scene.api
        && steps.values().any(|step| *step == Step::Start)
    {
        let read = api
            .pool_objects
            .iter()
            .map(|pool| ((pool.name_any(), pool.uid()), pool.meta().generation));
        outcome.guard = Some(Effect::ConfirmPools(read.collect()));
    }
    Ok(steps)
}

/// A step that writes a node's NodeState has started from its plan, so no other write is made.
fn write_states(cases: &[NodeCase], scene: &Scene, outcome: &mut Outcome) {
    let writes_state = |effect: &Effect| match effect {
        Effect::Put(object) => matches!(**object, OwnObject::State(_)),
        other => matches!(other, Effect::Delete(OwnKind::State, _)),
    };
    let stepping = outcome.changes.iter().filter(|change| change.effects.iter().any(writes_state));
    let stepping =
        HashSet::<String>::from_iter(stepping.filter_map(|change| match &change.scope {
            Scope::Node { name, .. } => Some(name.clone()),
            _ => None,
        }));
    for NodeCase { machine, plan, .. } in
        cases.iter().filter(|case| case.machine.unreadable.is_none())
    {
        let effects = if stepping.contains(machine.name()) {
            Vec::new()
        } else {
            plan.writes(machine, scene)
        };
        if !effects.is_empty() {
            let rollout = scene.fleet.pool_of(machine).rollout();
            let trace =
                rollout.entry(rollout.target.number).and_then(|entry| entry.trace.as_deref());
            let is_of_edit = plan.spec.assignment.as_ref() != machine.assignment();
            let cause = if is_of_edit { trace.and_then(Cause::parse) } else { None };
            outcome.changes.push(Change {
                scope: Scope::node(machine),
                cause,
                effects,
                ..Change::default()
            });
        }
        outcome.is_under_way |= plan.place == NodePlace::Due
            && scene.fleet.pool_of(machine).rollout().stage == RolloutStage::Spreading;
    }
}
