//! Makes a pool's target follow its objects, once they have stayed the same for the settle time.

use std::collections::BTreeSet;
use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;

use super::steering::{self, SteeringRequest};
use super::{reboots, stages};
use crate::api::{
    LeftOutReason, NumberedRevision, PoolRolloutSpec, RevisionEntry, RevisionId, RevisionOutcome,
    RolloutStage, SourceKind, SourceName,
};
use crate::model::fleet::{Machine, Pool};
use crate::model::object::find;
use crate::model::views::Guarded;
use crate::model::wait::{Wait, WaitReason};
use crate::plan::arguments::RolledOutBy;
use crate::plan::compile::{self, Candidate, CompiledRevision, LiveSources};
use crate::plan::health::whole_second;
use crate::plan::scene::Scene;
use crate::telemetry::Cause;

/// What a pool's objects and its administrator ask for.
pub struct Intent {
    /// The pool's record with that.
    pub rollout: PoolRolloutSpec,
    pub live: Arc<LiveSources>,
    pub candidate: Option<Candidate>,
    /// While an edit is settling: when it will have.
    pub settles_at: Option<Timestamp>,
    /// Why nothing of the pool may change.
    pub hold: Option<Wait>,
    /// Why a request of `nodesmith rollout` was turned down.
    pub refusal: Option<String>,
}

/// Carries out a request of `nodesmith rollout`, and then takes up the edits that have settled.
pub fn intent(pool: &Pool, scene: &Scene) -> Intent {
    let (rollout, live) = (pool.rollout().clone(), scene.live(pool));
    let mut intent = Intent {
        rollout,
        live,
        candidate: None,
        settles_at: None,
        hold: hold(pool, scene),
        refusal: None,
    };
    if !scene.has_applier || pool.fault.is_some() || matches!(pool.stored, Some(Guarded(Err(_)))) {
        return intent;
    }
    let request =
        pool.stored.and_then(|stored| stored.annotations().get(steering::REQUEST_ANNOTATION));
    if let Some(text) = request {
        intent.refusal = intent.steer(text, pool, scene).err();
    }
    intent.candidate = compile::candidate(pool, &intent.rollout, &intent.live, scene);
    // A pool that has never had a node has nothing to remember.
    if pool.stored.is_some() || !pool.members.is_empty() {
        intent.follow_candidate(pool, request.is_some(), scene);
    }
    if intent.hold.is_none()
        && (pool.stored.is_some() || !pool.members.is_empty())
        && !intent.is_pruned(pool, scene)
    {
        intent.rollout.policy = pool.policy_name();
        intent.rollout.policy_spec =
            pool.policy.object.and_then(|policy| Some(policy.0.as_ref().ok()?.spec.clone()));
    }
    intent
}

/// What the next revision is a change of. A target that has passed its canaries becomes stable as it is replaced.
fn base_of_next(rollout: &PoolRolloutSpec) -> &RevisionId {
    match &rollout.stable {
        Some(stable) if rollout.stage != RolloutStage::Spreading => &stable.id,
        _ => &rollout.target.id,
    }
}

/// The pool's next revision, with how `new` differs from `old`.
pub fn entry_for(
    rollout: &PoolRolloutSpec,
    old: Option<&CompiledRevision>,
    new: &CompiledRevision,
    pool: &Pool,
    scene: &Scene,
) -> RevisionEntry {
    RevisionEntry {
        revision: NumberedRevision { number: rollout.next_number(), id: new.id.clone() },
        time: whole_second(scene.now),
        base: base_of_next(rollout).clone(),
        changes: old
            .map(|old| compile::changed_objects(old, new, scene.library))
            .unwrap_or_default(),
        settings: old
            .map(|old| compile::changed_settings(old, new, pool, scene))
            .unwrap_or_default(),
        outcome: RevisionOutcome::InProgress,
        was_stable: false,
        failure: None,
        trace: None,
    }
}

fn hold(pool: &Pool, scene: &Scene) -> Option<Wait> {
    if let Some(Guarded(Err(invalid))) = pool.stored {
        let message = format!(
            "its PoolRollout cannot be read ({}); run the release that wrote it",
            invalid.error
        );
        return Some(Wait::held(WaitReason::Stalled, message));
    }
    if let Some(fault) = &pool.fault {
        return Some(Wait::held(WaitReason::Stalled, format!("the pool is disabled: {fault}")));
    }
    if let Some(problem) = pool.policy.problem()
        && scene.by == RolledOutBy::Applier
    {
        return Some(Wait::held(WaitReason::InvalidPolicy, problem));
    }
    let recorded = pool.rollout().policy.as_ref()?;
    if find(scene.world.policies().ok()?, recorded).is_some() {
        return None;
    }
    let end = scene.clocks.end_of(format!("no policy/{}", pool.name), scene.settings.prune_delay);
    let message = format!("RolloutPolicy {recorded} has just been deleted, and may come back");
    (!scene.clocks.has_come(end))
        .then(|| Wait::in_progress(WaitReason::Settling, message).until(end))
}

impl Intent {
    fn steer(&mut self, request: &str, pool: &Pool, scene: &Scene) -> Result<(), String> {
        let request: SteeringRequest =
            serde_json::from_str(request).map_err(|_| "the request cannot be read")?;
        let members = Vec::from_iter(scene.fleet.members(pool).map(Machine::name));
        let mut next = self.rollout.clone();
        let brought = stages::edits_of_target(&next, &self.live, "", scene);
        let undoes_only_an_edit = matches!(request, SteeringRequest::Undo { last: true, .. })
            && next.stage == RolloutStage::Stable
            && compile::candidate(pool, &next, &self.live, scene)
                .is_some_and(|candidate| candidate.revision.id != next.target.id);
        if !undoes_only_an_edit {
            steering::carry_out(&request, &mut next, &members, &brought)
                .map_err(|refusal| refusal.to_string())?;
        }
        match &request {
            SteeringRequest::Reboot { nodes, now } => {
                reboots::request(&mut next, nodes, *now, pool, scene)?
            }
            SteeringRequest::CancelReboot { nodes } => {
                reboots::cancel(&mut next, nodes, pool, scene)
            }
            _ => {}
        }
        if let SteeringRequest::Undo { .. } = request {
            let kept =
                scene.library.get(&next.target.id).ok_or("that revision is no longer stored")?;
            let message = format!(
                "`nodesmith rollout undo` has taken the pool back to revision {}",
                next.target.number
            );
            let mut edits = compile::held_back(
                &kept,
                &self.live.sources,
                &self.live,
                LeftOutReason::Undone,
                &message,
            );
            next.left_out.retain(|known| known.reason != LeftOutReason::Undone);
            // What has failed is still known to have.
            edits.retain(|edit| {
                !next.held_edits().any(|known| {
                    known.reason == LeftOutReason::Failed && known.object == edit.object
                })
            });
            next.hold_back(edits);
        }
        self.rollout = next;
        Ok(())
    }

    /// Whether the pool's policy has been deleted along with objects that its hosts still have.
    fn is_pruned(&self, pool: &Pool, scene: &Scene) -> bool {
        let is_gone = |object: &SourceName| {
            object.kind != SourceKind::Imported && !scene.library.shelf.has(object)
        };
        let has_lost_policy = scene.world.policies().is_ok_and(|all| {
            self.rollout.policy.as_ref().is_some_and(|name| find(all, name).is_none())
        });
        let given = scene
            .fleet
            .members(pool)
            .filter(|_| has_lost_policy)
            .filter_map(|machine| Some(&machine.given()?.revision.id));
        let ids =
            BTreeSet::from_iter(given.chain(self.rollout.stable.iter().map(|stable| &stable.id)));
        has_lost_policy
            && ids
                .into_iter()
                .filter_map(|id| scene.library.get(id))
                .any(|revision| revision.sources.iter().any(|(_, source)| is_gone(&source.object)))
    }

    fn follow_candidate(&mut self, pool: &Pool, is_steered: bool, scene: &Scene) {
        let (Some(candidate), rollout) = (&self.candidate, &mut self.rollout) else { return };
        let id = &candidate.revision.id;
        let is_back_at_stable = rollout.is_stable(id) && *id != rollout.target.id;
        // While a stopped revision's edits stand, it stays on the nodes that have it.
        let is_stopped = is_back_at_stable
            && rollout.stage == RolloutStage::Failed
            && stages::edits_of_target(rollout, &self.live, "", scene).iter().all(|edit| {
                let recorded = rollout
                    .held_edits()
                    .filter(|held| held.object == edit.object && held.spec_digest.is_some());
                recorded.chain([edit]).any(|edit| self.live.still_has(edit))
            });
        let has_new_target = *id != rollout.target.id && !is_stopped;
        if !has_new_target && candidate.left_out == rollout.left_out {
            return;
        }

        let mut patience = scene.settings.settle_time;
        if has_new_target && candidate.drops_an_object {
            patience = patience.max(scene.settings.prune_delay);
        }
        if candidate.obstacles.iter().any(|(_, obstacle)| obstacle.may_pass) {
            patience = patience.max(scene.settings.answer_time);
        }
        let end = scene.clocks.end_of(format!("settle/{}/{}", pool.name, self.live.id.0), patience);
        let trace =
            scene.memory.memo.get(&format!("trace/{}/{}", pool.name, self.live.id.0), || {
                EditTrace(scene.memory.cause.clone())
            });
        if !is_steered && !scene.clocks.has_come(end) {
            self.settles_at = Some(end);
            return;
        }

        rollout.left_out.clone_from(&candidate.left_out);
        if !has_new_target {
            return;
        }
        if let (true, Some(stable)) = (is_back_at_stable, rollout.stable.clone()) {
            rollout.end_target(RevisionOutcome::Withdrawn);
            rollout.go_back(stable);
            return;
        }
        let entry = entry_for(
            rollout,
            scene.library.get(base_of_next(rollout)).as_deref(),
            &candidate.revision,
            pool,
            scene,
        );
        rollout.open(RevisionEntry { trace: trace.0.clone().map(Cause::annotation), ..entry });
    }

    /// Whether a node that joins would get all that the pool's objects ask for, or a revision that has been good.
    pub fn has_something_for_new_nodes(&self) -> bool {
        let has_stable = self.rollout.stable.as_ref().is_some_and(|stable| !stable.id.is_empty());
        let is_complete = self.candidate.as_ref().is_some_and(|candidate| {
            candidate.revision.id == self.rollout.target.id
                && candidate
                    .left_out
                    .iter()
                    .all(|edit| edit.withdrawn || edit.reason == LeftOutReason::Undone)
        });
        has_stable || is_complete
    }
}

/// The trace of the pass that first saw an edit.
struct EditTrace(Option<Cause>);
