//! Takes a pool's target from stage to stage, going by what its nodes show.

use crate::plan::compile::NodeSettings;
use crate::syntax::selector::Selector;
use std::time::Duration;

use super::canaries;
use crate::api::{
    CanaryNode, FailureKind, LeftOutEdit, LeftOutReason, PoolRolloutSpec, RevisionFailure,
    RolloutStage,
};
use crate::message::shorten;
use crate::model::fleet::{Machine, Pool};
use crate::model::wait::WaitReason;
use crate::plan::admit::Readiness;
use crate::plan::assign::{self, NodePlace};
use crate::plan::compile::{self, LiveSources};
use crate::plan::health::{self, HealthVerdict};
use crate::plan::scene::Scene;

/// What one pass has found out about a node of the pool.
pub struct NodeEvidence<'a> {
    pub machine: &'a Machine<'a>,
    pub place: &'a NodePlace,
    pub verdict: &'a HealthVerdict,
    pub readiness: Readiness,
    /// It is known while the pool is at its canaries.
    pub kind: Option<CanaryKind>,
}

/// Nodes that the target treats alike, so that one of them can try it for all.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct CanaryKind {
    /// The digests of what its pool and its profile give the node.
    below: (String, Option<String>),
    /// For each HostConfig that the target has edited, whether it selects the node.
    edits: Vec<bool>,
}

impl CanaryKind {
    pub fn new(below: &NodeSettings, edited: &[&Selector], machine: &Machine) -> Self {
        let runtime = below.runtime.as_ref().map(|runtime| runtime.revision.clone());
        let edits = edited.iter().map(|one| one.matches(|key| machine.node.label(key))).collect();
        Self { below: (below.boot.spec.revision.clone(), runtime), edits }
    }
}

/// The same for the whole pool, in the order that its nodes take their turns.
pub struct Evidence<'a> {
    pub pool: &'a Pool<'a>,
    pub nodes: Vec<NodeEvidence<'a>>,
    pub live: &'a LiveSources,
    /// Whether `canary.nodeSelector` selects a node of any pool.
    pub has_chosen_nodes: bool,
}

/// The edits that the target has brought, as the entries that would keep them out.
pub fn edits_of_target(
    rollout: &PoolRolloutSpec,
    live: &LiveSources,
    message: &str,
    scene: &Scene,
) -> Vec<LeftOutEdit> {
    let stable = rollout.stable.as_ref().and_then(|stable| scene.library.get(&stable.id));
    match (stable, scene.library.get(&rollout.target.id)) {
        (Some(stable), Some(target)) => {
            compile::held_back(&stable, &target.versions(), live, LeftOutReason::Failed, message)
        }
        _ => Vec::new(),
    }
}

/// Moves `rollout` on, as far as the evidence allows.
pub fn next_stage(rollout: &mut PoolRolloutSpec, evidence: &Evidence, scene: &Scene) {
    if matches!(rollout.stage, RolloutStage::Canary | RolloutStage::Spreading)
        && let Some(failure) = first_failure(rollout, evidence, scene)
    {
        fail(rollout, failure, evidence, scene);
    }
    if rollout.stage == RolloutStage::Failed {
        after_failure(rollout, evidence, scene);
        return;
    }
    if rollout.stage == RolloutStage::Canary {
        if let Some(failure) = canaries::name(rollout, evidence, scene) {
            return fail(rollout, failure, evidence, scene);
        }
        if canaries::have_passed(rollout, evidence, scene) {
            (rollout.stage, rollout.attempt.has_passed_canaries) = (RolloutStage::Spreading, true);
        }
    }
    let has_ended =
        || evidence.nodes.iter().all(|node| !is_on_its_way(node, rollout, evidence.pool, scene));
    match rollout.stage {
        RolloutStage::Spreading if has_ended() => rollout.make_target_stable(),
        RolloutStage::RollingBack if has_ended() => rollout.stage = RolloutStage::Stable,
        _ => {}
    }
}

fn fail(
    rollout: &mut PoolRolloutSpec,
    mut failure: RevisionFailure,
    evidence: &Evidence,
    scene: &Scene,
) {
    failure.message = shorten(&failure.message, 1024);
    let message = describe_failure(rollout, &failure);
    let edits = edits_of_target(rollout, evidence.live, &message, scene);
    rollout.fail(failure, edits);
}

/// Names the revision, its settings, the node and the cause.
pub fn describe_failure(
    rollout: &PoolRolloutSpec,
    RevisionFailure { node, kind, message }: &RevisionFailure,
) -> String {
    let verb = match kind {
        FailureKind::Silent => "has stopped at",
        FailureKind::Refused => "cannot be applied on",
        FailureKind::Broken | FailureKind::Vanished => "has failed on",
    };
    format!("{} {verb} node {node}: {message}", rollout.describe_target())
}

fn first_failure(
    rollout: &PoolRolloutSpec,
    evidence: &Evidence,
    scene: &Scene,
) -> Option<RevisionFailure> {
    let has_vanished = |canary: &&CanaryNode| {
        let uid = scene
            .fleet
            .machine(&canary.name)
            .and_then(|machine| machine.node.metadata.uid.as_ref());
        rollout.stage == RolloutStage::Canary && uid != Some(&canary.uid)
    };
    if let Some(canary) = rollout.attempt.canaries.iter().find(has_vanished) {
        let message = "its Node was deleted before it had passed".into();
        return Some(RevisionFailure {
            node: canary.name.clone(),
            kind: FailureKind::Vanished,
            message,
        });
    }
    let trying = evidence.nodes.iter().filter(|node| {
        health::is_trying_target(node.machine, rollout) && !rollout.skips(node.machine.name())
    });
    let failures = trying.filter_map(|node| match node.verdict {
        // Past the canaries, a host that cannot make the change has a problem of its own.
        HealthVerdict::Failed { kind: FailureKind::Refused, .. }
            if rollout.stage == RolloutStage::Spreading =>
        {
            None
        }
        HealthVerdict::Failed { kind, message, .. } => Some(RevisionFailure {
            node: node.machine.name().into(),
            kind: *kind,
            message: message.clone(),
        }),
        _ => None,
    });
    failures.min_by_key(|failure| failure.kind != FailureKind::Broken)
}

/// A stopped revision goes on if its node recovers, and goes back if the policy says so.
fn after_failure(rollout: &mut PoolRolloutSpec, evidence: &Evidence, scene: &Scene) {
    let Some(mut failure) = rollout.attempt.failure.clone() else { return };
    // Silence may end in a verdict, or in the deletion of the Node.
    if matches!(failure.kind, FailureKind::Silent | FailureKind::Refused) {
        let mut resumed = rollout.clone();
        resumed.resume(&[]);
        if let Some(worse) = first_failure(&resumed, evidence, scene)
            .filter(|found| matches!(found.kind, FailureKind::Broken | FailureKind::Vanished))
        {
            failure = worse;
            fail(rollout, failure.clone(), evidence, scene);
        }
    }
    let node = evidence.nodes.iter().find(|node| node.machine.name() == failure.node);
    let has_begun = node.is_some_and(|node| assign::has_begun(node.machine, &rollout.target.id));
    let has_recovered = match failure.kind {
        FailureKind::Vanished => false,
        FailureKind::Refused if !has_begun => evidence
            .nodes
            .iter()
            .any(|node| matches!(node.readiness, Readiness::Ready { .. } | Readiness::Waits)),
        FailureKind::Silent if node.is_none() => {
            rollout.attempt.has_passed_canaries && scene.fleet.machine(&failure.node).is_some()
        }
        // A host that has not used its permit has nothing to do with the change.
        FailureKind::Silent if !has_begun => node
            .is_some_and(|node| node.machine.node.health.is_ready && node.machine.claim.is_none()),
        _ => {
            has_begun
                && node.is_some_and(|node| matches!(node.verdict, HealthVerdict::Healthy { .. }))
        }
    };
    if has_recovered {
        rollout.resume(&edits_of_target(rollout, evidence.live, "", scene));
    } else if let Some(stable) = rollout.stable.clone()
        && evidence.pool.policy.rules.reverts
        && matches!(failure.kind, FailureKind::Broken | FailureKind::Vanished)
    {
        rollout.revert(stable);
    }
}

/// Whether the node has stayed healthy for its policy's `soak`.
pub fn has_soaked(verdict: &HealthVerdict, soak: Duration, scene: &Scene) -> bool {
    *verdict == HealthVerdict::None
        || verdict.end_of(soak).is_some_and(|end| scene.clocks.has_come(end))
}

/// Whether the pool has yet to hear from this node. One that is down, held or unfit holds nobody up.
fn is_on_its_way(
    node: &NodeEvidence,
    rollout: &PoolRolloutSpec,
    pool: &Pool,
    scene: &Scene,
) -> bool {
    let machine = node.machine;
    if rollout.skips(machine.name()) {
        return false;
    }
    let is_settled = match node.verdict {
        HealthVerdict::Working { is_late } => *is_late,
        HealthVerdict::Failed { kind, .. } => {
            *kind == FailureKind::Refused
                || rollout.stage == RolloutStage::RollingBack
                || machine.was_broken()
        }
        verdict => has_soaked(verdict, pool.policy.rules.soak, scene) && machine.claim.is_none(),
    };
    let has_target = machine.given().is_some_and(|given| given.revision.id == rollout.target.id);
    !is_settled
        || match node.place {
            NodePlace::Unaffected => false,
            NodePlace::Given => {
                let is_recorded =
                    machine.state.is_some() || rollout.stage == RolloutStage::Spreading;
                !has_target && is_recorded && !machine.is_starting
            }
            NodePlace::Kept(wait) => {
                matches!(
                    wait.reason,
                    WaitReason::Paused
                        | WaitReason::Settling
                        | WaitReason::InvalidPolicy
                        | WaitReason::Stalled
                ) && machine.assignment().is_none_or(|assignment| assignment.pool.0 == pool.name)
            }
            NodePlace::Offered | NodePlace::Due | NodePlace::Busy => {
                !matches!(node.readiness, Readiness::Refuses(_) | Readiness::Absent)
            }
        }
}

/// How many nodes may be given a change that takes no permit. Each batch is twice the last, and starts
/// once that is healthy.
pub fn next_batch(pool: &Pool, verdicts: &[HealthVerdict], scene: &Scene) -> usize {
    let rollout = pool.rollout();
    if rollout.stage != RolloutStage::Spreading {
        return 0;
    }
    let mut done = 0;
    for at in &pool.members {
        let (machine, verdict) = (&scene.fleet.machines[*at], &verdicts[*at]);
        let is_left_out =
            rollout.skips(machine.name()) || machine.was_broken() && machine.claim.is_some();
        if is_left_out || !assign::has_begun(machine, &rollout.target.id) {
            continue;
        }
        match verdict {
            HealthVerdict::Working { is_late: true }
            | HealthVerdict::Failed { kind: FailureKind::Refused, .. } => {}
            _ if has_soaked(verdict, pool.policy.rules.soak, scene) => done += 1,
            _ => return 0,
        }
    }
    done + 1
}
