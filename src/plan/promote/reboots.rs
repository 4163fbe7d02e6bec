//! Reboots on request go in rounds, each with canaries of its own. A failure stops all of a pool's.

use std::collections::BTreeMap;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use crate::api::{
    FailureKind, PoolRolloutSpec, RebootCause, RebootRound, RevisionFailure, RevisionOutcome,
    Section, SectionState,
};
use crate::message::shorten;
use crate::model::claim::Phase;
use crate::model::fleet::{Machine, Pool};
use crate::model::known::Unknown;
use crate::plan::admit::{self, Applicant, NodeCase, Situation};
use crate::plan::arguments::RolledOutBy;
use crate::plan::health::{self, HealthVerdict, whole_second};
use crate::plan::scene::Scene;

/// Of rounds that are over.
const KEPT_ROUNDS: usize = 10;
const KEPT_NODES: usize = 100;

pub fn describe_failure(RevisionFailure { node, message, .. }: &RevisionFailure) -> String {
    format!("the reboot of node {node} has failed: {message}")
}

/// Opens a round for these of the pool's nodes, or for all.
pub fn request(
    rollout: &mut PoolRolloutSpec,
    names: &[String],
    now: bool,
    pool: &Pool,
    scene: &Scene,
) -> Result<(), String> {
    if scene.by == RolledOutBy::Mco {
        return Err("only the Machine Config Operator reboots nodes here".into());
    }
    let mut round = RebootRound {
        skips_window: now,
        ..RebootRound::new(RebootCause::Request, whole_second(scene.now))
    };
    for machine in scene
        .fleet
        .members(pool)
        .filter(|machine| names.is_empty() || names.iter().any(|name| name == machine.name()))
    {
        let reported = || {
            Section::WITH_REBOOT
                .into_iter()
                .find_map(|section| machine.status(section)?.boot_id.clone())
        };
        let boot = Some(machine.node.health.boot_id.clone())
            .filter(|boot| !boot.is_empty())
            .or_else(reported);
        let boot =
            boot.ok_or_else(|| format!("node {} has reported no boot ID", machine.name()))?;
        // One that is in its turn already has its reboot.
        let is_going =
            machine.claim_for(Section::Reboot).is_some_and(|claim| claim.phase.may_have_acted())
                && scene.fleet.due_round(machine).is_some();
        if !is_going {
            round.nodes.insert(machine.name().into(), boot);
        }
    }
    for earlier in rollout.open_rounds_mut() {
        for (node, boot) in &round.nodes {
            if earlier.nodes.get(node) == Some(boot) {
                earlier.leave_out(node);
            }
        }
    }
    rollout.reboots.push(round);
    Ok(())
}

/// Takes the requests back of these nodes, or of all, unless their hosts may have begun.
pub fn cancel(rollout: &mut PoolRolloutSpec, names: &[String], pool: &Pool, scene: &Scene) {
    let is_named =
        |machine: &&Machine| names.is_empty() || names.iter().any(|name| name == machine.name());
    for machine in
        scene.fleet.members(pool).filter(is_named).filter(|machine| {
            !has_begun(machine) || machine.is(Section::Reboot, SectionState::Failed)
        })
    {
        for round in rollout.open_rounds_mut().filter(|round| round.cause == RebootCause::Request) {
            if round.nodes.get(machine.name()).is_some_and(|boot| !machine.has_ended(boot)) {
                round.leave_out(machine.name());
            }
        }
    }
}

fn has_begun(machine: &Machine) -> bool {
    machine.claim_for(Section::Reboot).is_some_and(|claim| claim.phase.may_have_acted())
}

/// Moves the pool's rounds on, as far as its nodes show.
pub fn follow<'a>(
    rollout: &mut PoolRolloutSpec,
    pool: &Pool,
    cases: impl Iterator<Item = NodeCase<'a>>,
    situation: &Situation,
) -> Result<(), Unknown> {
    let scene = situation.scene;
    if scene.by == RolledOutBy::Mco
        || pool.policy.rules.sentinel.is_none() && rollout.open_rounds().next().is_none()
    {
        return Ok(());
    }
    follow_sentinels(rollout, pool, scene);
    let members = BTreeMap::from_iter(cases.map(|case| (case.machine.name(), case)));
    let is_stopped = rollout.reboot_failure().is_some();
    for round in rollout.open_rounds_mut() {
        let nodes =
            round.nodes.iter().filter_map(|(name, boot)| Some((*members.get(&**name)?, boot)));
        let (done, due): (Vec<_>, Vec<_>) =
            nodes.partition(|(case, boot)| case.machine.has_ended(boot));
        let [done, due] =
            [done, due].map(|all| Vec::from_iter(all.into_iter().map(|(case, _)| case)));
        judge(round, &members, pool, scene);
        if round.failure.is_some() {
            continue;
        }
        if !round.has_passed_canaries && !is_stopped {
            name_canaries(round, &due, &members, pool, situation)?;
        }
        let has_soaked = end_of_soak(round, pool, |name| members.get(name).copied())
            .is_some_and(|end| scene.clocks.has_come(end));
        let is_approved = !pool.policy.rules.needs_approval || round.skips_soak || due.is_empty();
        round.has_passed_canaries |= has_soaked && is_approved;
        let is_in_turn = done.iter().any(|case| case.machine.claim_for(Section::Reboot).is_some());
        if due.is_empty() && !is_in_turn && (round.has_passed_canaries || round.canaries.is_empty())
        {
            round.outcome = if done.is_empty() {
                RevisionOutcome::Withdrawn
            } else {
                RevisionOutcome::Succeeded
            };
            round.nodes = std::mem::take(&mut round.nodes).into_iter().take(KEPT_NODES).collect();
        }
    }
    rollout.reboots.retain(|round| round.is_open() || !round.nodes.is_empty());
    let mut excess =
        rollout.reboots.iter().filter(|round| !round.is_open()).count().saturating_sub(KEPT_ROUNDS);
    rollout.reboots.retain(|round| {
        round.is_open() || excess.checked_sub(1).inspect(|left| excess = *left).is_none()
    });
    Ok(())
}

/// A file that comes after the canaries have passed may be for another patch, so it opens another round.
fn follow_sentinels(rollout: &mut PoolRolloutSpec, pool: &Pool, scene: &Scene) {
    let mut new = BTreeMap::new();
    for machine in scene.fleet.members(pool) {
        let asking = machine
            .sentinel()
            .filter(|(boot, has_outlived)| !has_outlived && !machine.has_ended(boot));
        match (asking, scene.fleet.due_round(machine)) {
            (Some((boot, _)), None) if machine.node.health.is_ready && machine.claim.is_none() => {
                _ = new.insert(machine.name().into(), boot.into())
            }
            // A shutdown takes the file with it.
            (None, Some(due))
                if due.cause == RebootCause::Sentinel
                    && machine.claim.is_none()
                    && machine.is(Section::Reboot, SectionState::Pending) =>
            {
                rollout
                    .open_rounds_mut()
                    .filter(|round| round.time == due.time)
                    .for_each(|round| round.leave_out(machine.name()));
            }
            _ => {}
        }
    }
    if new.is_empty() {
        return;
    }
    let can_join = |round: &&mut RebootRound| {
        round.cause == RebootCause::Sentinel && !round.has_passed_canaries
    };
    let Some(round) = rollout.open_rounds_mut().find(can_join) else {
        return rollout.reboots.push(RebootRound {
            nodes: new,
            ..RebootRound::new(RebootCause::Sentinel, whole_second(scene.now))
        });
    };
    round.nodes.extend(new);
}

/// Notes a failure, or the recovery of the node that has failed.
fn judge(round: &mut RebootRound, members: &BTreeMap<&str, NodeCase>, pool: &Pool, scene: &Scene) {
    if let Some(failure) = &round.failure {
        let is_well = members
            .get(&*failure.node)
            .is_some_and(|case| matches!(case.verdict, HealthVerdict::Healthy { .. }));
        let is_left_out = !round.nodes.contains_key(&failure.node);
        if is_well || is_left_out {
            round.set_failure(None);
        }
        return;
    }
    let failure = round.nodes.keys().find_map(|node| {
        let (kind, message) = match members.get(&**node) {
            Some(NodeCase {
                machine,
                verdict: HealthVerdict::Failed { kind, message, .. },
                ..
            }) if health::is_trying_reboot(machine, pool.rollout()) => {
                (*kind, shorten(message, 1024))
            }
            None if round.is_tried_on(node) && scene.fleet.machine(node).is_none() => {
                (FailureKind::Vanished, "its Node was deleted before it had passed".into())
            }
            _ => return None,
        };
        Some(RevisionFailure { node: node.clone(), kind, message })
    });
    round.set_failure(failure);
}

fn name_canaries(
    round: &mut RebootRound,
    due: &[NodeCase],
    members: &BTreeMap<&str, NodeCase>,
    pool: &Pool,
    situation: &Situation,
) -> Result<(), Unknown> {
    let rules = &pool.policy.rules;
    let can_go = |NodeCase { machine, plan, .. }: &NodeCase| {
        Applicant { machine, plan, section: Section::Reboot }.may_be_canary(situation).is_ok()
    };
    round.canaries.retain(|name| {
        let found = members.get(&**name).zip(round.nodes.get(name));
        found.is_some_and(|(case, boot)| {
            case.machine.has_ended(boot) || case.machine.claim.is_some() || can_go(case)
        })
    });
    if round.canaries.len() >= rules.canary_count {
        return Ok(());
    }
    // A node may be rebooted because it is sick. It then proves less, so it goes first only if all are.
    let is_sick = |machine: &Machine| {
        machine.node.health.is_cordoned || !health::faults(machine, rules).is_empty()
    };
    let is_unheard = |NodeCase { machine, .. }: &NodeCase| {
        machine.node.health.is_ready && !machine.is(Section::Reboot, SectionState::Pending)
    };
    // The best canary may be the last to answer.
    let (scene, clock) = (situation.scene, format!("round/{}/{}", pool.name, round.time.0));
    if due.iter().any(is_unheard) && !scene.clocks.has_lasted(clock, scene.settings.answer_time) {
        return Ok(());
    }
    let mut line = Vec::new();
    for case in due.iter().filter(|case| !round.is_tried_on(case.machine.name()) && can_go(case)) {
        let machine = case.machine;
        line.push((
            is_sick(machine),
            !rules.prefers(machine.node),
            admit::place_in_line(machine, situation.scene)?,
            machine.name(),
        ));
    }
    line.sort();
    let lacking = rules.canary_count - round.canaries.len();
    round.canaries.extend(line.into_iter().take(lacking).map(|(.., name)| name.into()));
    Ok(())
}

/// When the round's canaries will all have stayed healthy for long enough, if they are back at work and healthy now.
pub fn end_of_soak<'a>(
    round: &RebootRound,
    pool: &Pool,
    case_of: impl Fn(&str) -> Option<NodeCase<'a>>,
) -> Option<Timestamp> {
    let rules = &pool.policy.rules;
    let soak = if round.skips_soak { Duration::ZERO } else { rules.canary_soak.max(rules.soak) };
    let ends = round.canaries.iter().map(|name| {
        let NodeCase { machine, verdict, .. } = case_of(name)?;
        let is_back = machine.has_ended(round.nodes.get(name)?)
            && machine.claim.as_ref().is_none_or(|claim| claim.phase == Phase::Soaking);
        verdict.end_of(soak).filter(|_| is_back)
    });
    ends.collect::<Option<Vec<_>>>()?.into_iter().max()
}
