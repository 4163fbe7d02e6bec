//! A pool's state machine: it opens revisions, names canaries, and says when a revision has passed or failed.

mod canaries;
pub mod first_tries;
mod history;
pub mod reboots;
mod rebuild;
mod revisions;
mod stages;
pub mod steering;

pub use canaries::end_of_soak;
pub use rebuild::rebuild;
pub use revisions::{Intent, entry_for, intent};
pub use stages::{
    CanaryKind, Evidence, NodeEvidence, describe_failure, has_soaked, next_batch, next_stage,
};

use kube::{Resource, ResourceExt};

use super::arguments::RolledOutBy;
use super::compile::CompiledRevision;
use super::scene::Scene;
use crate::api::{PoolRollout, PoolRolloutSpec};
use crate::model::effect::{Effect, OwnObject};
use crate::model::fleet::Pool;
use crate::model::outcome::{Change, Scope};

/// The writes that take a pool's PoolRollout to `next`, or store what is lacking of its revisions.
pub fn writes(
    pool: &Pool,
    next: &PoolRolloutSpec,
    new: Option<&CompiledRevision>,
    scene: &Scene,
) -> Option<Change> {
    let scope = Scope::Pool { name: pool.name.into(), tuning: None };
    let named = [Some(&next.target), next.stable.as_ref()]
        .into_iter()
        .flatten()
        .filter_map(|revision| scene.library.get(&revision.id));
    let mut preparations =
        Vec::from_iter(named.flat_map(|revision| scene.library.store(&revision)));
    preparations.extend(new.into_iter().flat_map(|revision| scene.library.store(revision)));
    let mut effects = Vec::new();
    // A pool can be paused before its first change.
    let lacks_record = pool.stored.is_none()
        && pool.object.is_some()
        && !pool.members.is_empty()
        && scene.by == RolledOutBy::Applier;
    if is_changed(pool, next) || lacks_record {
        let mut rollout = PoolRollout::new(pool.name, next.clone());
        if let Some(stored) = pool.stored {
            rollout.metadata = stored.meta().clone();
            rollout.annotations_mut().remove(steering::REQUEST_ANNOTATION);
        }
        effects.push(OwnObject::Rollout(rollout).into());
        effects.extend(history::event(pool, next).map(Effect::Tell));
        effects.extend(super::notices::of_record(pool, next));
    }
    (!preparations.is_empty() || !effects.is_empty()).then(|| Change {
        scope,
        preparations,
        effects,
        ..Change::default()
    })
}

/// Whether the pool's record is about to be written. Nothing else of the pool is decided in that pass.
pub fn is_changed(pool: &Pool, next: &PoolRolloutSpec) -> bool {
    *next != *pool.rollout()
        || pool
            .stored
            .is_some_and(|stored| stored.annotations().contains_key(steering::REQUEST_ANNOTATION))
}
