//! Names the nodes that get a revision first, and says when they have passed. Only the operator's own
//! record makes a node a canary, never what the node says.

use std::collections::BTreeSet;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use super::stages::{Evidence, NodeEvidence};
use crate::api::{
    CanaryNode, FailureKind, PoolRolloutSpec, RevisionFailure, Section, SectionState,
};
use crate::model::claim::Phase;
use crate::plan::admit::Readiness;
use crate::plan::assign::{self, NodePlace};
use crate::plan::health::HealthVerdict;
use crate::plan::scene::Scene;

/// No more nodes than this are tried in vain for an answer.
const MAX_PASSED_OVER: usize = 10;
/// A pool with more kinds of settings than this has no canary for the rest.
const MAX_KINDS: usize = 20;

/// Brings the list of canaries up to date. Gives a failure if every host refuses the revision.
pub fn name(
    rollout: &mut PoolRolloutSpec,
    evidence: &Evidence,
    scene: &Scene,
) -> Option<RevisionFailure> {
    let mut canaries = Vec::new();
    for canary in std::mem::take(&mut rollout.attempt.canaries) {
        let Some(node) = evidence.nodes.iter().find(|node| node.machine.name() == canary.name)
        else {
            continue;
        };
        if *node.verdict == (HealthVerdict::Working { is_late: true })
            && can_pass_over(rollout, evidence)
        {
            rollout.attempt.passed_over.push(canary.name);
        } else if !rollout.skips(&canary.name)
            && (is_at_work(node, rollout)
                || matches!(node.readiness, Readiness::Ready { .. } | Readiness::Unknown))
        {
            canaries.push(canary);
        }
    }
    rollout.attempt.canaries = canaries;

    while rollout.attempt.canaries.len() < evidence.pool.policy.rules.canary_count {
        let Some(node) = next(rollout, evidence) else { break };
        rollout.attempt.canaries.push(canary(node));
    }
    // The change may be as bad for each further kind, so that is tried once those before it have passed.
    if !awaits_approval(rollout, evidence)
        && end_of_soak(rollout, evidence).is_some_and(|end| scene.clocks.has_come(end))
    {
        let eligible =
            untried(rollout, evidence).into_iter().filter(|node| is_eligible(node, rollout));
        let next =
            eligible.min_by_key(|node| !evidence.pool.policy.rules.prefers(node.machine.node));
        rollout.attempt.canaries.extend(next.map(canary));
    }
    if !rollout.attempt.canaries.is_empty()
        || scene.fleet.members(evidence.pool).any(|machine| machine.claim.is_some())
    {
        return None;
    }
    let mut affected = evidence
        .nodes
        .iter()
        .filter(|node| matches!(node.place, NodePlace::Offered | NodePlace::Due | NodePlace::Busy));
    let refusal = |node: &NodeEvidence| match &node.readiness {
        Readiness::Refuses(message) => Some(RevisionFailure {
            node: node.machine.name().into(),
            kind: FailureKind::Refused,
            message: message.clone(),
        }),
        _ => None,
    };
    let first = refusal(affected.next()?)?;
    affected.all(|node| refusal(node).is_some()).then_some(first)
}

fn awaits_approval(rollout: &PoolRolloutSpec, evidence: &Evidence) -> bool {
    evidence.pool.policy.rules.needs_approval && !rollout.attempt.skips_soak
}

fn canary(node: &NodeEvidence) -> CanaryNode {
    let uid = node.machine.node.metadata.uid.clone().unwrap_or_default();
    CanaryNode { name: node.machine.name().into(), uid }
}

/// The nodes that are of another kind than any canary.
fn untried<'e>(rollout: &PoolRolloutSpec, evidence: &'e Evidence) -> Vec<&'e NodeEvidence<'e>> {
    let kind = |node: &'e NodeEvidence| node.kind.as_ref();
    let canaries = evidence.nodes.iter().filter(|node| rollout.is_canary(node.machine.name()));
    let tried = BTreeSet::from_iter(canaries.filter_map(kind));
    let is_new = |node: &&'e NodeEvidence| {
        tried.len() < MAX_KINDS && kind(node).is_some_and(|kind| !tried.contains(&kind))
    };
    evidence.nodes.iter().filter(is_new).collect()
}

/// Whether the node has begun on the target, or has a place in the budget for that and is still well.
fn is_at_work(node: &NodeEvidence, rollout: &PoolRolloutSpec) -> bool {
    // Without a NodeState, nothing shows that it has not begun.
    let may_have_begun = node.machine.state.is_none()
        && matches!(node.readiness, Readiness::Sick | Readiness::Waits);
    // It runs what the target has replaced, and would otherwise have to go back first.
    let permitted =
        node.machine.offer().filter(|offer| offer.is_permitted).map(|offer| &offer.revision);
    let latest = permitted.or(node.machine.given().map(|given| &given.revision));
    let is_between = latest.is_some_and(|revision| !rollout.has_proved(&revision.id))
        && (node.readiness == Readiness::Waits
            || matches!(node.place, NodePlace::Kept(wait) if !wait.reason.is_of_one_node()));
    may_have_begun
        || is_between
        || assign::has_begun(node.machine, &rollout.target.id)
        || node.machine.claim.is_some()
            && node.machine.fault().is_none()
            && node.readiness != Readiness::Sick
}

fn can_pass_over(rollout: &PoolRolloutSpec, evidence: &Evidence) -> bool {
    rollout.stable.is_some()
        && rollout.attempt.passed_over.len() < MAX_PASSED_OVER
        && chosen(rollout, evidence).any(|node| is_eligible(node, rollout))
}

/// The nodes that `canary.nodeSelector` lets go first. That is any node if the change reaches none that it
/// selects, or after `promote`. One that selects no node at all may be a typo, so it lets none.
fn chosen<'e>(
    rollout: &PoolRolloutSpec,
    evidence: &'e Evidence,
) -> impl Iterator<Item = &'e NodeEvidence<'e>> + Clone + use<'e> {
    let rules = &evidence.pool.policy.rules;
    let is_reached = |node: &NodeEvidence| {
        *node.place != NodePlace::Unaffected
            && !rollout.skips(node.machine.name())
            && rules.prefers(node.machine.node)
    };
    let is_any = rollout.attempt.skips_soak
        || evidence.has_chosen_nodes && !evidence.nodes.iter().any(is_reached);
    evidence.nodes.iter().filter(move |node| is_any || rules.prefers(node.machine.node))
}

fn is_free(node: &NodeEvidence, rollout: &PoolRolloutSpec) -> bool {
    let name = node.machine.name();
    !rollout.is_canary(name)
        && !rollout.skips(name)
        && !rollout.attempt.passed_over.iter().any(|other| other == name)
}

fn is_eligible(node: &NodeEvidence, rollout: &PoolRolloutSpec) -> bool {
    is_free(node, rollout) && matches!(node.readiness, Readiness::Ready { .. })
}

/// The next canary, unless a node that comes before it may still answer.
fn next<'e>(rollout: &PoolRolloutSpec, evidence: &'e Evidence) -> Option<&'e NodeEvidence<'e>> {
    let chosen = chosen(rollout, evidence);
    let free = || chosen.clone().filter(|node| is_free(node, rollout));
    // After a retry, a node may have the revision already.
    let has_it = |node: &&NodeEvidence| {
        assign::has_begun(node.machine, &rollout.target.id)
            && *node.place == NodePlace::Given
            && !node.machine.has_fallen_back()
            && node.machine.given().is_some_and(|given| given.revision.id == rollout.target.id)
            && ![Section::Boot, Section::Kubelet]
                .iter()
                .any(|section| node.machine.is(*section, SectionState::Failed))
    };
    if let Some(node) = free().find(has_it) {
        return Some(node);
    }
    // A host that says that it needs no reboot proves nothing for those that do. One that is not on the
    // stable revision may need its reboot only to get there.
    let is_on_stable = |node: &&NodeEvidence| {
        node.machine.given().is_none_or(|given| rollout.is_stable(&given.revision.id))
    };
    let takes_permit = free().filter(is_on_stable).any(|node| {
        matches!(node.readiness, Readiness::Ready { takes_permit: true } | Readiness::Unknown)
            || node.readiness == Readiness::Waits && *node.place == NodePlace::Offered
    });
    let first_with = |takes_permit| {
        let wanted = [Readiness::Unknown, Readiness::Ready { takes_permit }];
        free().find(|node| wanted.contains(&node.readiness))
    };
    let first = first_with(takes_permit).or_else(|| first_with(true))?;
    (first.readiness != Readiness::Unknown).then_some(first)
}

/// When the canaries will all have stayed healthy for long enough, if they are all healthy now.
pub fn end_of_soak(rollout: &PoolRolloutSpec, evidence: &Evidence) -> Option<Timestamp> {
    let rules = &evidence.pool.policy.rules;
    let soak =
        if rollout.attempt.skips_soak { Duration::ZERO } else { rules.canary_soak.max(rules.soak) };
    let mut end = None;
    for canary in &rollout.attempt.canaries {
        let node = evidence.nodes.iter().find(|node| node.machine.name() == canary.name)?;
        let has_begun = assign::has_begun(node.machine, &rollout.target.id);
        end = end.max(Some(node.verdict.end_of(soak).filter(|_| has_begun)?));
    }
    end
}

/// Whether the target may go on to the rest of the pool.
pub fn have_passed(rollout: &PoolRolloutSpec, evidence: &Evidence, scene: &Scene) -> bool {
    if rollout.attempt.canaries.is_empty() {
        // A revision that changes nothing on any node has nothing to prove.
        let is_unaffected = |node: &NodeEvidence| *node.place == NodePlace::Unaffected;
        let target = scene.library.get(&rollout.target.id);
        let is_out = |node: &NodeEvidence| {
            rollout.skips(node.machine.name())
                || target
                    .as_ref()
                    .is_some_and(|target| scene.joins_with_host_config(node.machine, target))
                || matches!(node.place, NodePlace::Kept(wait) if wait.reason.is_of_one_node())
        };
        return evidence.nodes.iter().any(is_unaffected)
            && evidence.nodes.iter().all(|node| is_unaffected(node) || is_out(node));
    }
    let may_yet_join =
        |node: &NodeEvidence| is_free(node, rollout) && node.readiness.may_go_first();
    let is_short = rollout.attempt.canaries.len() < evidence.pool.policy.rules.canary_count;
    if awaits_approval(rollout, evidence)
        || is_short && chosen(rollout, evidence).any(may_yet_join)
        || untried(rollout, evidence).into_iter().any(may_yet_join)
    {
        return false;
    }
    let is_back_at_work = |canary: &CanaryNode| {
        scene.fleet.machine(&canary.name).is_some_and(|machine| {
            machine.claim.as_ref().is_none_or(|claim| claim.phase == Phase::Soaking)
        })
    };
    end_of_soak(rollout, evidence).is_some_and(|end| scene.clocks.has_come(end))
        && rollout.attempt.canaries.iter().all(is_back_at_work)
}
