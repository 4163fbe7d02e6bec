//! Which pool a node is in, and which of that pool's revisions it should have.

use super::{sections, turn};
use crate::api::{
    Assignment, FailureKind, KubeletSpec, NodeStateSpec, NumberedRevision, Offer, PoolName,
    RolloutStage, Section, SectionState,
};
use crate::message::some_of;
use crate::model::fleet::{Machine, NO_POOL, Pool};
use crate::model::membership::{LEAVE_ANNOTATION, may_leave};
use crate::model::sections::revision_of;
use crate::model::wait::{Wait, WaitReason};
use crate::plan::compile::Unfit;
use crate::plan::health;
use crate::plan::scene::Scene;
use crate::plan::tuning::select::NodeFacts;

/// Puts the node's pool in its assignment, unless the node has come to it by accident. Then it keeps
/// all that it has, for the reason that this gives.
pub fn move_to_pool(
    spec: &mut NodeStateSpec,
    machine: &Machine,
    host: &NodeFacts,
    scene: &Scene,
) -> Option<Wait> {
    if let Some(message) = &machine.lost_label {
        return Some(Wait::held(WaitReason::LabelLost, message));
    }
    let has_settings =
        Section::OF_REVISION.iter().any(|section| section.revision_in(spec).is_some());
    let assignment = spec.assignment.get_or_insert_default();
    let former = &*assignment.pool.0;
    let is_free =
        ["", NO_POOL, machine.pool_name()].contains(&former) || may_leave(machine.node, assignment);
    if !machine.contested_by.is_empty() && !may_leave(machine.node, assignment) {
        let message = format!(
            "the pools {} all select it; let only one select it",
            some_of(&machine.contested_by)
        );
        return Some(Wait::held(WaitReason::NodeInSeveralPools, message));
    }
    if !is_free {
        let advice =
            format!("to let it go, give its Node the annotation {LEAVE_ANNOTATION}={former}");
        let stalled = |what: String| {
            Some(Wait::held(
                WaitReason::Stalled,
                format!("it keeps the settings of pool {former}, {what}"),
            ))
        };
        match scene.fleet.pools.get(former) {
            Some(pool) if pool.fault.is_some() => return stalled("which is disabled".into()),
            Some(pool) if pool.is_paused() => {
                return Some(Wait::held(
                    WaitReason::Paused,
                    format!("the former pool {former} is paused"),
                ));
            }
            None if scene.api.is_some_and(|api| api.pools.has(former)) => {
                return stalled("which cannot be read".into());
            }
            None if has_lost_its_objects(machine, scene) => {}
            _ if machine.pool.is_none() && has_settings => {
                return stalled(format!("since no pool selects it; {advice}"));
            }
            Some(_) => {}
            None => {
                let coming = what_it_would_get(machine, host, scene);
                let kept = assignment
                    .kept_during
                    .take()
                    .filter(|kept| !kept.is_empty())
                    .or(coming.clone());
                if coming.is_some() && (kept == coming || !has_taken_up_edits(machine, scene)) {
                    let message = format!(
                        "the settings of the deleted pool {former} are kept until this pool's change; {advice}"
                    );
                    assignment.kept_during = kept;
                    return Some(Wait::held(WaitReason::PoolDeleted, message));
                }
            }
        }
    }
    if assignment.pool.0 != machine.pool_name() {
        assignment.pool = PoolName(machine.pool_name().into());
    }
    assignment.kept_during = None;
    None
}

/// Whether the objects that only its deleted pool gave the node have all gone too, as in a prune, and
/// have not come back. Then nothing is left to keep.
fn has_lost_its_objects(machine: &Machine, scene: &Scene) -> bool {
    let Some(given) = machine.given().and_then(|given| scene.library.get(&given.revision.id))
    else {
        return false;
    };
    let live = scene.live(scene.fleet.pool_of(machine));
    let mut own = given
        .sources
        .iter()
        .map(|(_, source)| &source.object)
        .filter(|object| !live.sources.contains_key(object))
        .peekable();
    own.peek().is_some()
        && own.all(|object| !scene.library.shelf.has(object))
        && scene.clocks.has_lasted(format!("pruned/{}", given.id.0), scene.settings.prune_delay)
}

/// Identifies what the node would get from its new pool, unless it has that already. Where that takes a
/// reboot or a restart, only a change which would take one anyway counts.
fn what_it_would_get(machine: &Machine, host: &NodeFacts, scene: &Scene) -> Option<String> {
    let revision = scene.library.compile(&scene.live(scene.fleet.pool_of(machine)).sources);
    let Some(settings) = revision.and_then(|revision| revision.settings(machine, host).ok()) else {
        return Some(machine.assignment()?.kept_during.clone().unwrap_or_default());
    };
    match sections::changed(&machine.state?.spec, &settings, &Section::OF_REVISION)[..] {
        [] => None,
        [Section::Runtime] => settings.runtime.as_ref().map(|runtime| runtime.revision.clone()),
        _ if settings.kubelet == KubeletSpec::default() => {
            Some(settings.boot.spec.revision.clone())
        }
        _ => Some(format!("{}/{}", settings.boot.spec.revision, revision_of(&settings.kubelet))),
    }
}

/// Whether the node's pool has all of its objects' edits in a revision that the node could take now.
fn has_taken_up_edits(machine: &Machine, scene: &Scene) -> bool {
    let pool = scene.fleet.pool_of(machine);
    let rollout = pool.rollout();
    let has_stable = rollout.stable.as_ref().is_some_and(|stable| !stable.id.is_empty());
    let is_on_trial = matches!(rollout.stage, RolloutStage::Canary | RolloutStage::Failed);
    rollout.target.id == scene.live(pool).id && !(is_on_trial && has_stable)
}

/// The revision that the node should have, or why it stays at the one that it has been given.
pub fn wanted<'r>(
    spec: &NodeStateSpec,
    machine: &Machine,
    pool: &'r Pool,
) -> Result<&'r NumberedRevision, Wait> {
    let rollout = pool.rollout();
    let (target, attempt) = (&rollout.target, &rollout.attempt);
    let assignment = spec.assignment.as_ref();
    let given =
        assignment.and_then(Assignment::given).filter(|given| given.pool.0 == machine.pool_name());
    let offer = assignment.and_then(|assignment| assignment.offer.as_ref());
    let has_target = given.is_some_and(|given| given.revision.id == target.id);
    let has_failed_earlier = |offer: &Offer| {
        offer.revision.number != target.number
            && offer.can_be_withdrawn()
            && offer.sections.iter().any(|section| machine.is(*section, SectionState::Failed))
    };
    if let Some(stable) = &rollout.stable {
        let needs_stable = match given {
            _ if matches!(rollout.stage, RolloutStage::Stable | RolloutStage::RollingBack) => true,
            _ if machine.is_starting
                && !rollout.is_canary(machine.name())
                && !stable.id.is_empty() =>
            {
                true
            }
            // A host does not try again what has failed on it, until it has had something else.
            _ if offer.is_some_and(has_failed_earlier) => true,
            // It has come broken from another pool.
            None if machine.fault().is_some() && !rollout.is_canary(machine.name()) => true,
            // A node that was there before the target waits for its canaries, which saves it a reboot.
            None if rollout.stage == RolloutStage::Canary => {
                let opened = rollout.entry(target.number).map(|entry| &entry.time);
                !stable.id.is_empty() && machine.node.metadata.creation_timestamp.as_ref() > opened
            }
            None => !stable.id.is_empty() && rollout.stage != RolloutStage::Spreading,
            Some(given) if has_target => {
                let has_failed = machine.has_fallen_back()
                    || [Section::Boot, Section::Kubelet]
                        .into_iter()
                        .any(|section| machine.is(section, SectionState::Failed));
                machine.has_fallen_back() && rollout.stage == RolloutStage::Failed
                    || has_failed && given.revision.number != target.number
                    || rollout.stage != RolloutStage::Spreading
                        && attempt.passed_over.iter().any(|name| name == machine.name())
            }
            Some(given) => {
                !rollout.has_proved(&given.revision.id)
                    && !rollout.is_canary(machine.name())
                    && !can_wait_for_target(spec, machine, pool)
            }
        };
        if needs_stable {
            return Ok(stable);
        }
    }
    match &attempt.failure {
        // A refusal ends when a host answers its offer otherwise.
        Some(failure)
            if failure.kind != FailureKind::Refused
                && !has_target
                && !offer.is_some_and(|offer| offer.is_permitted) =>
        {
            match (&rollout.stable, given) {
                (Some(stable), Some(given)) if given.revision.id == stable.id => Ok(stable),
                (Some(stable), None) => Ok(stable),
                _ => Err(Wait::held(
                    WaitReason::RolloutFailed,
                    format!("the change has failed on {}", failure.node),
                )),
            }
        }
        _ => Ok(target),
    }
}

/// A node that has come well through the reboot of a failed revision goes straight on to the revision that
/// mends it, which saves it the reboot back.
fn can_wait_for_target(spec: &NodeStateSpec, machine: &Machine, pool: &Pool) -> bool {
    spec.baseline.as_ref().is_some_and(|baseline| !baseline.live)
        && machine.fault().is_none()
        && !machine.is(Section::Runtime, SectionState::Failed)
        && !health::has_new_fault(machine, &pool.policy.rules)
        && !turn::is_in_turn(spec, machine)
}

/// What a node waits for that a revision gives no settings.
pub fn wait_for(unfit: Unfit) -> Wait {
    match unfit {
        Unfit::NeedsCpuFacts { .. } => Wait::held(
            WaitReason::WaitingForCpuFacts,
            "its profile needs its CPU facts; check that the agent runs there",
        ),
        Unfit::NeedsCapacity => Wait::held(
            WaitReason::WaitingForCpuFacts,
            "its settings follow its memory and CPUs, which its Node does not report",
        ),
        Unfit::Flawed(flaw) => Wait::held(WaitReason::ProfileConflict, flaw.message),
    }
}
