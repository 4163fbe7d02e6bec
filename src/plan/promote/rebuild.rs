//! Makes a deleted PoolRollout again, from what its nodes have been given.

use std::collections::BTreeMap;

use super::revisions::entry_for;
use crate::api::{LeftOutReason, NumberedRevision, PoolRolloutSpec, RevisionEntry};
use crate::model::fleet::{Machine, Pool};
use crate::plan::compile::{self, CompiledRevision};
use crate::plan::scene::Scene;

/// The revision that most of the pool's nodes have is stable. `None` if they have none.
pub fn rebuild(pool: &Pool, scene: &Scene) -> Option<PoolRolloutSpec> {
    let mut counts = BTreeMap::<_, usize>::new();
    let given = scene.fleet.members(pool).filter_map(Machine::given);
    for given in given.filter(|given| given.pool.0 == pool.name) {
        *counts.entry((given.revision.number, &given.revision.id)).or_default() += 1;
    }
    let ((number, id), _) = counts
        .into_iter()
        .rev()
        .max_by_key(|(_, count)| *count)
        .filter(|((_, id), _)| !id.is_empty())?;
    let (revision, mut rollout) = (scene.library.get(id), PoolRolloutSpec::untouched());
    let unknown = CompiledRevision::new(Vec::new());
    let entry = entry_for(&rollout, None, revision.as_deref().unwrap_or(&unknown), pool, scene);
    rollout.open(RevisionEntry { revision: NumberedRevision { number, id: id.clone() }, ..entry });
    rollout.make_target_stable();
    // Nothing says any more which of the other edits have failed.
    if let Some(revision) = revision {
        let live = scene.live(pool);
        let message = "the pool's PoolRollout was deleted, and with it what was known of this edit";
        let reason = LeftOutReason::Undone;
        rollout.hold_back(compile::held_back(&revision, &live.sources, &live, reason, message));
    }
    Some(rollout)
}
