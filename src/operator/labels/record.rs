//! What is remembered of a node between reconciles, and the work that this saves or holds back.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::edits::Edits;
use super::plan::Verdict;
use super::ruleset::RuleSet;
use crate::model::views::{FeatureView, NodeView};

/// How long a Node's watch event is given to show our own write.
pub const CACHE_LAG: Duration = Duration::from_millis(250);
/// The same patch this many times in a row means that someone keeps undoing it.
const REPEATS_BEFORE_PACING: u8 = 10;
const PACE: Duration = Duration::from_millis(800);

/// A node's latest evaluation, and our latest write to it.
#[derive(Default)]
pub struct Record {
    pub verdict: Arc<Verdict>,
    /// The hash of the inputs that gave `verdict`.
    inputs: u64,
    last_write: Option<Write>,
}

struct Write {
    /// The resource version that the write replaced, until the cache shows a later one.
    replaced: Option<String>,
    /// The resource version that it made.
    made: Option<String>,
    /// The hash of the inputs that it was planned on.
    inputs: u64,
    fingerprint: u64,
    repeats: u8,
    at: Instant,
}

fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

/// Stands for all that a plan reads besides the Node.
pub fn hash_inputs(rules: &RuleSet, features: &[Arc<FeatureView>]) -> u64 {
    hash((
        rules.epoch,
        Vec::from_iter(
            features.iter().map(|one| (&one.metadata.resource_version, one.shared.is_empty())),
        ),
    ))
}

fn fingerprint(edits: &Edits) -> u64 {
    hash((&edits.labels, &edits.annotations, &edits.resources))
}

impl Record {
    /// Whether an evaluation would change nothing: `node` is our own write, and both that write and
    /// the verdict come from these inputs. Other inputs may have come and gone since the write.
    pub fn is_settled(&self, node: &NodeView, inputs: u64) -> bool {
        let made_it =
            |write: &Write| write.made == node.metadata.resource_version && write.inputs == inputs;
        self.inputs == inputs && self.last_write.as_ref().is_some_and(made_it)
    }

    /// Has the next reconcile evaluate the node, whatever has been written.
    pub fn unsettle(&mut self) {
        self.last_write.iter_mut().for_each(|write| write.inputs = 0);
    }

    /// Notes an evaluation, and says whether the verdict has changed.
    pub fn note_evaluation(&mut self, inputs: u64, verdict: Arc<Verdict>) -> bool {
        self.inputs = inputs;
        !Arc::ptr_eq(&std::mem::replace(&mut self.verdict, verdict), &self.verdict)
    }

    /// How long to hold back `edits`, which were planned on `node`.
    pub fn delay(&self, node: &NodeView, edits: &Edits, now: Instant) -> Option<Duration> {
        let last = self.last_write.as_ref()?;
        if last.replaced.is_some() && last.replaced == node.metadata.resource_version {
            return Some(CACHE_LAG);
        }
        let is_a_fight =
            last.fingerprint == fingerprint(edits) && last.repeats >= REPEATS_BEFORE_PACING;
        PACE.checked_sub(now - last.at).filter(|_| is_a_fight)
    }

    /// Notes that the edits of the latest evaluation took `node` to the version `made`.
    pub fn note_write(
        &mut self,
        node: &NodeView,
        edits: &Edits,
        made: Option<String>,
        now: Instant,
    ) {
        let fingerprint = fingerprint(edits);
        let repeated = self.last_write.take();
        let repeated =
            repeated.filter(|last| last.fingerprint == fingerprint && now - last.at < 2 * PACE);
        let replaced = node.metadata.resource_version.clone();
        self.last_write = Some(Write {
            replaced: replaced.filter(|before| Some(before) != made.as_ref()),
            made,
            inputs: self.inputs,
            fingerprint,
            repeats: repeated.map_or(0, |last| last.repeats.saturating_add(1)),
            at: now,
        });
    }

    /// Whether the cache has yet to show the latest write, or anything after it.
    pub fn awaits_cache(&self) -> bool {
        self.last_write.as_ref().is_some_and(|write| write.replaced.is_some())
    }

    /// Notes the cached Node, and says once if the cache has skipped our write. A new list can do
    /// that, and if someone undid the write meanwhile, the cache sees no change to report.
    pub fn note_cached(&mut self, node: &NodeView) -> bool {
        let (Some(write), cached) = (&mut self.last_write, &node.metadata.resource_version) else {
            return false;
        };
        let has_moved_on = write.replaced.take_if(|before| Some(&*before) != cached.as_ref());
        has_moved_on.is_some() && write.made != *cached
    }
}
