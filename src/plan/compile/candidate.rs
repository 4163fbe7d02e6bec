//! The revision that a pool should have next: its objects as they stand, but for the edits that stay out.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::compiled::CompiledRevision;
use super::flaws::{self, Flaw};
use super::frozen::Frozen;
use super::live::{self, LiveSources, Obstacle};
use super::summary;
use crate::api::{
    LeftOutEdit, LeftOutReason, PoolRolloutSpec, RevisionId, RolloutStage, SourceKind, SourceName,
    SourceRef,
};
use crate::message::shorten;
use crate::model::fleet::Pool;
use crate::model::problem::Reason;
use crate::plan::assign;
use crate::plan::scene::Scene;

/// A pool remembers this many failed edits of objects that have been deleted.
const MAX_WITHDRAWN: usize = 50;

type Versions = BTreeMap<SourceName, SourceRef>;

/// What a pool's target should be.
pub struct Candidate {
    pub revision: Arc<CompiledRevision>,
    pub left_out: Vec<LeftOutEdit>,
    /// Why each invalid edit is left out.
    pub obstacles: Vec<(SourceName, Obstacle)>,
    /// Whether it lacks an object that the pool has now, which may be about to come back.
    pub drops_an_object: bool,
}

/// Builds a candidate by taking edits back.
struct Draft<'a> {
    live: &'a LiveSources,
    versions: Versions,
    left_out: Vec<LeftOutEdit>,
    obstacles: Vec<(SourceName, Obstacle)>,
}

/// The objects that differ between two sets of versions.
fn edits<'a>(old: &'a Versions, new: &'a Versions) -> BTreeSet<&'a SourceName> {
    old.keys().chain(new.keys()).filter(|object| old.get(object) != new.get(object)).collect()
}

/// The entries that keep a pool at `kept` although its objects are as in `edited`.
pub fn held_back(
    kept: &CompiledRevision,
    edited: &Versions,
    live: &LiveSources,
    reason: LeftOutReason,
    message: &str,
) -> Vec<LeftOutEdit> {
    // Contents may rotate by themselves, which must not bring an edit of the spec back. But new contents may
    // be the mend for contents that have failed.
    let spec_of = |object: &SourceName| {
        let is_edited = |(live, _): &&(Arc<Frozen>, _)| {
            edited.get(object).is_some_and(|source| source.digest == live.digest)
        };
        let (live, spec) = live.rotating.get(object).filter(is_edited)?;
        let old =
            kept.sources.iter().find(|(_, source)| source.object == *object).map(|(old, _)| old);
        let may_be_mended = reason == LeftOutReason::Failed
            && old.is_none_or(|old| old.copy_names() != live.copy_names());
        let is_of_spec = old.and_then(|old| old.spec_digest()).as_ref() != Some(spec);
        (is_of_spec && !may_be_mended).then(|| spec.clone())
    };
    let kept = kept.versions();
    let entry = |object: &SourceName| {
        let version = match edited.get(object) {
            Some(source) => live::id_of([source]).0,
            None if object.kind == SourceKind::Imported => live.version_of(object),
            None => String::new(),
        };
        LeftOutEdit {
            object: object.clone(),
            digest: edited.get(object).map(|source| source.digest.clone()),
            spec_digest: spec_of(object),
            version,
            reason,
            message: message.into(),
            withdrawn: false,
        }
    };
    edits(&kept, edited).into_iter().map(entry).collect()
}

/// `None` if it needs a stored revision that is not to be found.
pub fn candidate(
    pool: &Pool,
    rollout: &PoolRolloutSpec,
    live: &LiveSources,
    scene: &Scene,
) -> Option<Candidate> {
    let library = &scene.library;
    let is_all_in =
        live.id == rollout.target.id && live.obstacles.is_empty() && rollout.left_out.is_empty();
    let target = library.get(&rollout.target.id);
    if is_all_in {
        let revision = target.or_else(|| library.compile(&live.sources))?;
        return Some(Candidate {
            revision,
            left_out: Vec::new(),
            obstacles: Vec::new(),
            drops_an_object: false,
        });
    }
    let stable = rollout.stable.as_ref().map_or(target.clone(), |stable| library.get(&stable.id));
    let is_under_way = matches!(rollout.stage, RolloutStage::Canary | RolloutStage::Spreading);
    // An edit with a typo does not take back the good one before it.
    let running = if is_under_way { target } else { stable.clone() };
    let (Some(stable), Some(running)) = (stable, running) else {
        return without_records(pool, rollout, live, scene);
    };

    let mut draft =
        Draft { live, versions: live.sources.clone(), left_out: Vec::new(), obstacles: Vec::new() };
    let (of_stable, of_running) = (stable.versions(), running.versions());
    draft.hold_failed(rollout, &of_stable);
    let concerns_pool = |(object, obstacle): &(&SourceName, &Obstacle)| {
        // A rule that leads nowhere is a typo only where its NodeTuning used to lead to this pool.
        let has_led_here = |source: &SourceRef| {
            object.kind == SourceKind::KubeletConfig || !source.place.own_rules.is_empty()
        };
        of_running
            .get(object)
            .is_some_and(|source| obstacle.reason != Reason::NoMatchingPool || has_led_here(source))
    };
    for (object, obstacle) in
        live.obstacles.iter().chain(live.if_present.iter().filter(concerns_pool))
    {
        let is_unedited =
            live.sources.get(object).is_some_and(|source| of_running.get(object) == Some(source));
        if !is_unedited {
            draft.refuse(object, obstacle, &of_running);
        }
    }
    let mut revision = draft.drop_flawed(&running, &stable, pool, scene)?;
    if draft.hold_renamed(rollout, &of_running) {
        revision = draft.drop_flawed(&running, &stable, pool, scene)?;
    }
    if scene.is_window_closed(pool) {
        revision = draft.pass_waiting(rollout, &stable, &running, pool, scene).unwrap_or(revision);
    }
    let is_dropped = |object: &SourceName| {
        object.kind != SourceKind::Imported && !draft.versions.contains_key(object)
    };
    let drops_an_object = of_running.keys().any(is_dropped);
    Some(Candidate {
        revision,
        left_out: draft.left_out,
        obstacles: draft.obstacles,
        drops_an_object,
    })
}

/// Someone has deleted a revision or one of its sources. No edit can stay out then, so the pool goes on
/// only once all of its objects are in order.
fn without_records(
    pool: &Pool,
    rollout: &PoolRolloutSpec,
    live: &LiveSources,
    scene: &Scene,
) -> Option<Candidate> {
    let is_still_out =
        |edit: &LeftOutEdit| edit.reason != LeftOutReason::Invalid && live.still_has(edit);
    if !live.obstacles.is_empty()
        || !live.if_present.is_empty()
        || rollout.left_out.iter().any(is_still_out)
    {
        return None;
    }
    let (revision, empty) =
        (scene.library.compile(&live.sources)?, scene.library.get(&RevisionId::empty())?);
    if flaws::find(&revision, &empty, pool, scene).is_some() {
        return None;
    }
    Some(Candidate { revision, left_out: Vec::new(), obstacles: Vec::new(), drops_an_object: true })
}

impl Draft<'_> {
    fn take_back(&mut self, object: &SourceName, to: &Versions) {
        match to.get(object) {
            Some(source) => self.versions.insert(object.clone(), source.clone()),
            None => self.versions.remove(object),
        };
    }

    fn is_out(&self, object: &SourceName) -> bool {
        self.left_out.iter().any(|edit| edit.object == *object && !edit.withdrawn)
    }

    fn leave_out(
        &mut self,
        object: &SourceName,
        reason: LeftOutReason,
        message: &str,
        to: &Versions,
    ) {
        self.take_back(object, to);
        let (version, message) = (self.live.version_of(object), shorten(message, 1024));
        self.left_out.push(LeftOutEdit {
            object: object.clone(),
            digest: self.live.sources.get(object).map(|source| source.digest.clone()),
            spec_digest: None,
            version,
            reason,
            message,
            withdrawn: false,
        });
    }

    fn refuse(&mut self, object: &SourceName, obstacle: &Obstacle, to: &Versions) {
        if !self.is_out(object) {
            self.leave_out(object, LeftOutReason::Invalid, &obstacle.message, to);
            self.obstacles.push((object.clone(), obstacle.clone()));
        }
    }

    /// A failed or undone edit comes back only when its object is edited again.
    fn hold_failed(&mut self, rollout: &PoolRolloutSpec, stable: &Versions) {
        let mut withdrawn = 0;
        for edit in rollout
            .left_out
            .iter()
            .filter(|edit| matches!(edit.reason, LeftOutReason::Failed | LeftOutReason::Undone))
        {
            let version = self.live.version_of(&edit.object);
            if self.live.still_has(edit) {
                self.take_back(&edit.object, stable);
                let mut edit = LeftOutEdit { withdrawn: false, ..edit.clone() };
                if version != edit.version {
                    edit.digest =
                        self.live.sources.get(&edit.object).map(|source| source.digest.clone());
                    edit.version = version;
                }
                self.left_out.push(edit);
            } else if version.is_empty() && withdrawn < MAX_WITHDRAWN {
                withdrawn += 1;
                self.left_out.push(LeftOutEdit { withdrawn: true, ..edit.clone() });
            }
        }
    }

    /// A rename is a new object and a deletion. If the new one is refused, the deletion that came with it
    /// waits too. Gives whether there is such a deletion.
    fn hold_renamed(&mut self, rollout: &PoolRolloutSpec, running: &Versions) -> bool {
        let was_refused = |object: &SourceName| {
            let mut edits = rollout.held_edits();
            edits.any(|edit| edit.object == *object && edit.reason == LeftOutReason::Invalid)
        };
        let refused = self.obstacles.iter().map(|(object, _)| object.clone());
        let new = Vec::from_iter(refused.filter(|object| !running.contains_key(object)));
        let count = self.left_out.len();
        for old in running.keys() {
            let may_replace = |object: &&SourceName| {
                object.kind == old.kind && (was_refused(old) || !was_refused(object))
            };
            if let Some(successor) = new.iter().find(may_replace)
                && !self.versions.contains_key(old)
                && !self.is_out(old)
            {
                let message = format!("its deletion waits for {successor}, which may replace it");
                self.leave_out(old, LeftOutReason::Invalid, &message, running);
            }
        }
        self.left_out.len() > count
    }

    /// Takes edits back until the rest has no flaw, and gives that.
    fn drop_flawed(
        &mut self,
        running: &CompiledRevision,
        stable: &CompiledRevision,
        pool: &Pool,
        scene: &Scene,
    ) -> Option<Arc<CompiledRevision>> {
        let of_running = running.versions();
        loop {
            // What was imported stands in for objects that cannot be read, too.
            if let Some(imported) =
                of_running.keys().find(|object| object.kind == SourceKind::Imported)
                && !self.obstacles.is_empty()
            {
                self.take_back(imported, &of_running);
            }
            let revision = scene.library.compile(&self.versions)?;
            if revision.id == running.id || revision.id == stable.id {
                return Some(revision);
            }
            let Some(flaw) = flaws::find(&revision, running, pool, scene) else {
                return Some(revision);
            };
            let edited = Vec::from_iter(edits(&of_running, &self.versions).into_iter().cloned());
            let blamed = blame(&flaw, edited);
            let may_pass = flaw.reason == Reason::WaitingForTuning
                && !blamed.iter().all(|object| scene.is_judged_wanting(object));
            let obstacle = Obstacle { may_pass, ..Obstacle::new(flaw.reason, flaw.message) };
            for object in &blamed {
                self.refuse(object, &obstacle, &of_running);
                self.take_back(object, &of_running);
            }
        }
    }

    /// While no window is open, lets later edits that disrupt nothing go ahead of those that wait for one.
    fn pass_waiting(
        &mut self,
        rollout: &PoolRolloutSpec,
        stable: &CompiledRevision,
        target: &CompiledRevision,
        pool: &Pool,
        scene: &Scene,
    ) -> Option<Arc<CompiledRevision>> {
        let (of_stable, of_target) = (stable.versions(), target.versions());
        let recorded =
            rollout.left_out.iter().filter(|edit| edit.reason == LeftOutReason::WaitingForWindow);
        let mut waiting = BTreeSet::from_iter(recorded.map(|edit| &edit.object));
        let has_begun =
            scene.fleet.members(pool).any(|machine| assign::has_begun(machine, &target.id));
        if rollout.stage == RolloutStage::Canary
            && !has_begun
            && summary::disrupts(stable, target, pool, scene)
        {
            waiting.extend(edits(&of_stable, &of_target));
        }
        waiting.retain(|object| self.versions.get(object) != of_stable.get(object));
        if waiting.is_empty() {
            return None;
        }

        let mut rest = Draft {
            versions: self.versions.clone(),
            left_out: self.left_out.clone(),
            obstacles: Vec::new(),
            ..*self
        };
        let message = "it waits for a window, and later edits that need none have gone ahead";
        waiting.iter().for_each(|object| {
            rest.leave_out(object, LeftOutReason::WaitingForWindow, message, &of_stable)
        });
        let revision = scene.library.compile(&rest.versions)?;
        if revision.id == stable.id
            || summary::disrupts(stable, &revision, pool, scene)
            || flaws::find(&revision, stable, pool, scene).is_some()
        {
            return None;
        }
        (self.versions, self.left_out) = (rest.versions, rest.left_out);
        Some(revision)
    }
}

/// The fewest of the edited objects that may have caused the flaw.
fn blame(flaw: &Flaw, edited: Vec<SourceName>) -> Vec<SourceName> {
    let those = |fits: &dyn Fn(&SourceName) -> bool| {
        Vec::from_iter(edited.iter().filter(|object| fits(object)).cloned())
    };
    let guesses = [
        those(&|object| flaw.suspects.contains(object)),
        those(&|object| flaw.kinds.contains(&object.kind)),
    ];
    guesses.into_iter().find(|objects| !objects.is_empty()).unwrap_or(edited)
}
