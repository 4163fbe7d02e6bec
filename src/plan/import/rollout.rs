//! A pool's first rollout, from its objects and from what its nodes were last given.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{has_begun, lacks_revision};
use crate::api::{
    BootSpec, CanaryNode, FailureKind, KubeletSpec, LeftOutReason, NodeStateSpec, Placement,
    PoolRolloutSpec, RevisionFailure, RolloutStage, Section, SectionState, SourceKind,
};
use crate::model::fleet::{Machine, Pool};
use crate::model::outcome::Change;
use crate::model::render;
use crate::model::sections::{Content, restoring_revision, revision_of_boot};
use crate::plan::arguments::RolledOutBy;
use crate::plan::compile::{self, CompiledRevision, Frozen, ImportedSettings};
use crate::plan::scene::Scene;
use crate::plan::tuning::select::NodeFacts;
use crate::plan::{assign, promote};

/// The record of a pool that has none, although its nodes have settings.
pub fn first_rollout(pool: &Pool, scene: &Scene) -> Option<Change> {
    if let Some(rollout) = promote::rebuild(pool, scene) {
        return promote::writes(pool, &rollout, None, scene);
    }
    let members = || {
        scene.members(pool).filter(|(machine, _)| {
            machine
                .boot()
                .is_none_or(|boot| boot.pool.as_deref().is_none_or(|name| name == pool.name))
        })
    };
    if !scene.fleet.members(pool).any(lacks_revision) {
        return None;
    }
    let live = scene.live(pool);
    let objects = scene.library.compile(&live.sources)?;
    let (mut rollout, mut stored) = (PoolRolloutSpec::untouched(), Vec::new());
    let mut open = |rollout: &mut PoolRolloutSpec, revision: Arc<CompiledRevision>| {
        let old = scene.library.get(&rollout.target.id).or(stored.last().cloned());
        rollout.open(promote::entry_for(rollout, old.as_deref(), &revision, pool, scene));
        stored.push(revision);
    };

    let Earlier { settings, is_known } = earlier(pool, &objects, members(), scene);
    if !is_known {
        rollout.stable = None;
    } else if settings != ImportedSettings::default() {
        let frozen =
            Arc::new(Frozen::new(SourceKind::Imported, pool.name, &settings, BTreeMap::new()));
        let source = (frozen.clone(), frozen.placed(Placement::default()));
        open(
            &mut rollout,
            Arc::new(CompiledRevision::new(
                objects.sources.iter().cloned().chain([source]).collect(),
            )),
        );
        rollout.make_target_stable();
    }
    let failure = pool.policy.progress.and_then(|progress| progress.failures.first());
    let failure = failure.map(|failure| RevisionFailure {
        node: failure.node.clone(),
        kind: FailureKind::Broken,
        message: failure.message.clone(),
    });
    let is_under_way = !is_known || settings != ImportedSettings::default();
    // What is wrong with an object keeps the pool at what it has.
    if !is_known || !is_under_way || scene.is_sound(pool, &objects, &live) {
        open(&mut rollout, objects.clone());
        if !is_under_way {
            rollout.make_target_stable();
        } else {
            go_on_from(
                &mut rollout,
                pool,
                members()
                    .filter(|(machine, host)| has_begun(machine, host, &objects))
                    .map(|(machine, _)| machine),
            );
        }
        if let Some(failure) = failure
            && is_under_way
        {
            let message = promote::describe_failure(&rollout, &failure);
            let edits = compile::held_back(
                &stored[0],
                &live.sources,
                &live,
                LeftOutReason::Failed,
                &message,
            );
            rollout.fail(failure, edits);
        }
    }
    let mut change = promote::writes(pool, &rollout, None, scene)?;
    change.preparations.extend(stored.iter().flat_map(|revision| scene.library.store(revision)));
    Some(change)
}

/// The nodes that have begun are the canaries, unless the change had passed those.
fn go_on_from<'a>(
    rollout: &mut PoolRolloutSpec,
    pool: &Pool,
    begun: impl Iterator<Item = &'a Machine<'a>>,
) {
    let begun = Vec::from_iter(begun);
    let is_done = |machine: &&Machine| machine.has_applied_all() && machine.claim.is_none();
    let has_passed = match (
        pool.policy.object.and_then(|policy| policy.0.as_ref().ok()?.spec.canary.as_ref()),
        pool.policy.progress,
    ) {
        (Some(_), Some(progress)) => begun.iter().any(|machine| {
            let is_listed = |section: Section| {
                machine.revision(section).is_none_or(|revision| {
                    progress.passed.contains(&format!("{}/{revision}", section.field()))
                })
            };
            Section::OF_REVISION.into_iter().all(is_listed)
        }),
        _ => begun.iter().any(is_done),
    };
    if has_passed {
        (rollout.stage, rollout.attempt.has_passed_canaries) = (RolloutStage::Spreading, true);
        return;
    }
    let canary = |machine: &&Machine| CanaryNode {
        name: machine.name().into(),
        uid: machine.node.metadata.uid.clone().unwrap_or_default(),
    };
    rollout.attempt.canaries =
        begun.iter().take(pool.policy.rules.canary_count).map(canary).collect();
}

/// What a pool last ran well, where that differs from its objects.
struct Earlier {
    settings: ImportedSettings,
    is_known: bool,
}

fn earlier<'a>(
    pool: &Pool,
    objects: &CompiledRevision,
    members: impl Iterator<Item = (&'a Machine<'a>, &'a NodeFacts<'a>)> + Clone,
    scene: &Scene,
) -> Earlier {
    let mut earlier = Earlier { settings: ImportedSettings::default(), is_known: true };
    let none = NodeStateSpec::default();
    for (machine, host) in members.clone() {
        let spec = machine.state.map_or(&none, |state| &state.spec);
        let differs =
            objects.settings(machine, host).map_or(Section::OF_REVISION.into(), |settings| {
                assign::changed_sections(spec, &settings, &Section::OF_REVISION)
            });
        // A node that has only just joined has run nothing.
        if machine.state.is_none() && machine.is_starting {
            continue;
        }
        if differs.contains(&Section::Runtime)
            && earlier.settings.runtime.is_none()
            && !is_lone_newcomer(machine, members.clone())
        {
            let Content::Runtime(restoring) = Content::restore(Section::Runtime) else { continue };
            earlier.settings.runtime = Some(spec.runtime.clone().unwrap_or(restoring));
        }
        if differs.contains(&Section::Kubelet)
            && earlier.settings.kubelet.is_none()
            && !is_lone_newcomer(machine, members.clone())
        {
            let stored = spec.kubelet.clone().unwrap_or_default();
            earlier.settings.kubelet = Some(KubeletSpec {
                config: stored.config,
                evented_pleg: stored.evented_pleg,
                ..KubeletSpec::default()
            });
        } else if machine.is(Section::Kubelet, SectionState::Pending)
            && spec.kubelet.as_ref().is_some_and(|kubelet| !kubelet.config.is_empty())
        {
            // Its NodeState no longer says what it has.
            earlier.is_known = false;
        }
    }
    let (Some(api), Some(object), RolledOutBy::Applier) = (scene.api, pool.object, scene.by) else {
        return earlier;
    };
    let has_failed = pool.policy.progress.is_some_and(|progress| !progress.failures.is_empty());
    let runs_objects = |(machine, host): (&Machine, &NodeFacts)| {
        machine.has_applied(Section::Boot)
            && objects.settings(machine, host).is_ok_and(|settings| {
                machine
                    .revision(Section::Boot)
                    .is_some_and(|stored| settings.boot.was_stored_as(stored))
            })
    };
    if !has_failed && members.clone().all(runs_objects) {
        return earlier;
    }
    let wanted = render::render(pool.name, api).ok().map(|rendered| rendered.boot);
    let reached = render::reached_revision(object).unwrap_or(restoring_revision());
    let is_through = |(machine, _): (&Machine, _)| {
        machine.revision(Section::Boot).unwrap_or(restoring_revision())
            == wanted.as_ref().map_or("", |boot| &boot.revision)
            && machine.has_applied(Section::Boot)
    };
    if !has_failed
        && (wanted.as_ref().is_some_and(|boot| boot.revision == reached)
            || members.clone().all(is_through))
    {
        return earlier;
    }
    // The pool's status has the digest of what all of its nodes last ran. These are the guesses that may fit it.
    let good = pool.policy.progress.and_then(|progress| progress.good_kernel_arguments.clone());
    let stored = members.filter_map(|(machine, _)| machine.boot());
    let mut arguments = BTreeSet::from_iter(
        stored.clone().chain(&wanted).map(|boot| boot.kernel_arguments.clone()),
    );
    arguments.extend(good.into_iter().chain([Vec::new()]));
    let mut sets =
        Vec::from_iter(stored.chain(&wanted).map(|boot| boot.host_files.clone()).chain([None]));
    sets.dedup();
    let mut guesses = arguments.iter().flat_map(|arguments| {
        sets.iter().map(|files| BootSpec {
            kernel_arguments: arguments.clone(),
            host_files: files.clone(),
            ..BootSpec::default()
        })
    });
    match guesses.find(|guess| revision_of_boot(guess) == reached) {
        Some(_) if wanted.is_some_and(|boot| boot.revision == reached) => {}
        Some(boot) => {
            earlier.settings.arguments = Some(boot.kernel_arguments);
            earlier.settings.files = Some(boot.host_files.as_deref().cloned().unwrap_or_default());
        }
        None => earlier.is_known = false,
    }
    earlier
}

/// Whether the node has no NodeState in a pool of which most nodes have one.
fn is_lone_newcomer<'a>(
    machine: &Machine,
    members: impl Iterator<Item = (&'a Machine<'a>, &'a NodeFacts<'a>)>,
) -> bool {
    machine.state.is_none()
        && members.map(|(member, _)| if member.state.is_some() { 1 } else { -1 }).sum::<isize>() > 0
}
