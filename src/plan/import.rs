//! Converts what was stored before pools had revisions, once, so that no decision knows of it.
//!
//! A pool's objects become its first revision. Where its hosts have not all been through them, what
//! they last ran well becomes a revision before that. No NodeState's section changes here, so no host does.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use kube::ResourceExt;
use serde::Deserialize;

use super::arguments::RolledOutBy;
use super::compile::{self, CompiledRevision, FileSet, Frozen, ImportedSettings};
use super::health::{self, whole_second};
use super::scene::Scene;
use super::tuning::select::NodeFacts;
use super::{assign, promote, tuning};
use crate::api::{
    Assignment, Baseline, BootSpec, CanaryNode, CpuPin, CpuPinSpec, FailureKind, GivenRevision,
    KubeletSpec, LeftOutReason, MachineConfig, NodeState, NodeStateSpec, NodeTuning,
    NumberedRevision, Offer, Placement, PoolLabel, PoolName, PoolRolloutSpec, RevisionFailure,
    RevisionId, RevisionNumber, RolloutStage, Section, SectionState, SourceKind,
};
use crate::model::effect::{Effect, OwnObject};
use crate::model::fleet::{Machine, Pool};
use crate::model::known::Unknown;
use crate::model::machine_configs::{self, ORIGIN_ANNOTATION};
use crate::model::object::{Seen, find, name_of, owned_by};
use crate::model::outcome::{Change, Scope};
use crate::model::render;
use crate::model::sections::{Content, restoring_revision, revision_of_boot};
use crate::model::views::{Guarded, NodeView};
use crate::model::world::World;

/// On a Node: the CPU facts that are in its CpuPin now.
const PIN_ANNOTATION: &str = "nodesmith.io/pinned-cpu-facts";
/// On a Node: the labels that are in its assignment now.
const LABELS_ANNOTATION: &str = "nodesmith.io/pool-labels";

/// The value of [`LABELS_ANNOTATION`].
#[derive(Deserialize)]
struct StoredLabels {
    pool: String,
    labels: BTreeMap<String, PoolLabel>,
}

/// The rollout's conversions that are due. It does nothing else until they are done.
pub fn open(scene: &Scene) -> Result<Vec<Change>, Unknown> {
    let fleet = scene.fleet;
    if !scene.has_applier {
        return Ok(Vec::new());
    }
    // Labels that a node has lost decide which pool it is imported into.
    let of_labels = fleet.machines.iter().filter_map(|machine| move_labels(machine, scene));
    let mut changes = Vec::from_iter(of_labels);
    if changes.is_empty() && !has_pins_to_move(scene.world)? {
        for pool in fleet.pools.values().filter(|pool| pool.fault.is_none()) {
            match pool.stored {
                None => changes.extend(first_rollout(pool, scene)),
                Some(_) => changes.extend(
                    scene
                        .members(pool)
                        .filter_map(|(machine, host)| assign(machine, host, pool, scene)),
                ),
            }
        }
    } else if changes.is_empty() {
        // The planner of NodeTunings is moving them.
        return Err(Unknown);
    }
    Ok(changes)
}

/// Whether a revision has filled sections of the NodeState that has no record of one.
fn lacks_revision(machine: &Machine) -> bool {
    let Some(NodeState { spec, .. }) = machine.state else { return false };
    let has_own_kubelet = spec
        .kubelet
        .as_ref()
        .is_some_and(|kubelet| !kubelet.config.is_empty() || kubelet.evented_pleg.is_some());
    spec.assignment.as_ref().is_none_or(|assignment| assignment.written.is_empty())
        && (spec.boot.is_some() || spec.runtime.is_some() || has_own_kubelet)
}

/// Whether a release without revisions was the last to work on the cluster. A kubelet can write its own
/// Node's annotations, so they count only then.
fn is_upgrade(world: &World) -> bool {
    world.rollouts.required().is_ok_and(Vec::is_empty)
}

fn move_labels(machine: &Machine, scene: &Scene) -> Option<Change> {
    let text = machine.node.annotation(LABELS_ANNOTATION)?;
    if !is_upgrade(scene.world) || machine.unreadable.is_some() {
        return None;
    }
    let mut effects = Vec::new();
    if let (Ok(StoredLabels { pool, labels }), None) =
        (serde_json::from_str(text), machine.assignment())
    {
        let assignment = Some(Assignment { pool: PoolName(pool), labels, ..Assignment::default() });
        effects.push(put_state(
            machine,
            NodeStateSpec {
                assignment,
                ..machine.state.map(|state| state.spec.clone()).unwrap_or_default()
            },
        ));
    }
    effects.push(Effect::Annotate {
        node: Seen::of(machine.node),
        annotations: vec![(LABELS_ANNOTATION, None)],
    });
    Some(Change { scope: Scope::node(machine), effects, ..Change::default() })
}

fn put_state(machine: &Machine, spec: NodeStateSpec) -> Effect {
    let metadata = owned_by(machine.node, machine.state.map(|state| &state.metadata));
    OwnObject::State(NodeState { metadata, spec, status: None }).into()
}

/// The Nodes with a pin from before CpuPins. Such a pin was made along with a MachineConfig that has no origin.
fn pinned_nodes(world: &World) -> Result<Vec<&NodeView>, Unknown> {
    let configs =
        world.machine_configs.optional()?.into_iter().flatten().flat_map(|config| &config.0);
    if !configs
        .filter(|config| tuning::has_written(config))
        .any(|config| !config.annotations().contains_key(ORIGIN_ANNOTATION))
    {
        return Ok(Vec::new());
    }
    Ok(world
        .nodes
        .required()?
        .iter()
        .map(|node| &**node)
        .filter(|node| node.annotation(PIN_ANNOTATION).is_some())
        .collect())
}

fn has_pins_to_move(world: &World) -> Result<bool, Unknown> {
    Ok(!move_pins(world)?.is_empty())
}

/// The conversions that are due for the planner of NodeTunings. It does nothing else until they are done.
pub fn move_pins(world: &World) -> Result<Vec<Change>, Unknown> {
    let mut changes = Vec::new();
    for node in pinned_nodes(world)? {
        let pin = node
            .annotation(PIN_ANNOTATION)
            .and_then(|text| serde_json::from_str::<CpuPinSpec>(text).ok());
        // The annotation goes only once the cache has the CpuPin, so that no pass sees neither.
        let effect = match (pin, find(world.pins.required()?, node.name())) {
            (Some(spec), None) => {
                OwnObject::Pin(CpuPin { metadata: owned_by(node, None), spec }).into()
            }
            _ => {
                Effect::Annotate { node: Seen::of(node), annotations: vec![(PIN_ANNOTATION, None)] }
            }
        };
        changes.push(Change { effects: vec![effect], ..Change::default() });
    }
    Ok(changes)
}

/// Whether a MachineConfig without an origin was made of the NodeTunings as they stand.
pub fn is_made_of(
    config: &MachineConfig,
    tunings: &[Arc<Guarded<NodeTuning>>],
    owner: &NodeTuning,
) -> bool {
    let is_judged = |tuning: &NodeTuning| {
        let mut conditions = tuning.status.iter().flat_map(|status| &status.conditions);
        conditions.any(|condition| condition.observed_generation == tuning.metadata.generation)
    };
    let mut pools = owner.status.iter().flat_map(|status| &status.pools);
    !config.annotations().contains_key(ORIGIN_ANNOTATION)
        && tunings.iter().flat_map(|tuning| &tuning.0).all(is_judged)
        && pools.any(|pool| {
            pool.machine_config.as_deref() == Some(name_of(config))
                && pool.kernel_arguments == machine_configs::arguments(config)
        })
}

/// The record of a pool that has none, although its nodes have settings.
fn first_rollout(pool: &Pool, scene: &Scene) -> Option<Change> {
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

/// Whether the host has acted on what the pool's objects ask for, or has had its permit.
fn has_begun(machine: &Machine, host: &NodeFacts, objects: &CompiledRevision) -> bool {
    let (Some(state), Ok(settings)) = (machine.state, objects.settings(machine, host)) else {
        return false;
    };
    let disruptive = [Section::Boot, Section::Kubelet];
    let has_acted = machine.claim.as_ref().is_some_and(|claim| claim.phase.may_have_acted());
    let is_waiting = disruptive
        .into_iter()
        .all(|section| machine.revision(section).is_none() || !machine.has_applied(section))
        && disruptive.into_iter().any(|section| {
            machine.is_unanswered(section) || machine.is(section, SectionState::Pending)
        });
    let is_boot_waiting =
        machine.is_unanswered(Section::Boot) || machine.is(Section::Boot, SectionState::Pending);
    assign::changed_sections(&state.spec, &settings, &Section::OF_REVISION).is_empty()
        && (has_acted || !is_waiting && !is_boot_waiting)
}

/// Gives a NodeState the record of what its sections hold.
fn assign(machine: &Machine, host: &NodeFacts, pool: &Pool, scene: &Scene) -> Option<Change> {
    if !lacks_revision(machine) {
        return None;
    }
    let mut spec = machine.state?.spec.clone();
    let (rollout, mut effects) = (pool.rollout(), Vec::new());
    let target = scene.library.get(&rollout.target.id);
    let settings = target.as_ref().and_then(|target| target.settings(machine, host).ok());
    let of_pool = spec.boot.as_ref().and_then(|boot| boot.pool.clone()).unwrap_or(pool.name.into());
    let has_target = of_pool == pool.name
        && (rollout.is_stable(&rollout.target.id)
            || target.as_ref().is_some_and(|target| has_begun(machine, host, target)));
    let unknown = NumberedRevision { number: RevisionNumber(0), id: RevisionId("unknown".into()) };
    let revision = match &rollout.stable {
        _ if has_target => rollout.target.clone(),
        Some(stable) if of_pool == pool.name => stable.clone(),
        _ => unknown.clone(),
    };
    let disruptive = [Section::Boot, Section::Kubelet].into_iter();
    let open = Vec::from_iter(disruptive.filter(|section| {
        machine.is_unanswered(*section)
            || machine.is(*section, SectionState::Pending)
            || machine.is(*section, SectionState::Applying)
    }));
    let has_acted = machine.claim.as_ref().is_some_and(|claim| claim.phase.may_have_acted());
    let is_timing = |section: &Section| {
        *section == Section::Kubelet
            && spec
                .kubelet
                .as_ref()
                .is_some_and(|kubelet| kubelet.node_lease_duration_seconds.is_some())
    };
    let open = Vec::from_iter(open.into_iter().filter(|section| !is_timing(section)));

    let mut assignment = spec.assignment.take().unwrap_or_default();
    assignment.pool = PoolName(of_pool.clone());
    assignment.history = vec![GivenRevision {
        pool: PoolName(of_pool),
        revision: revision.clone(),
        time: whole_second(scene.now),
    }];
    if has_acted || has_target && !rollout.is_stable(&rollout.target.id) {
        assignment.owed = open;
        let baseline = Baseline {
            time: whole_second(scene.now),
            revision: Some(revision.number),
            live: false,
            first_try: false,
            was_broken: false,
            policy: health::policy_of(machine, scene),
            faults: Vec::new(),
            workloads: Vec::new(),
        };
        spec.baseline = Some(baseline);
    } else if !open.is_empty() {
        let is_of_target = settings
            .as_ref()
            .is_some_and(|settings| assign::changed_sections(&spec, settings, &open).is_empty());
        let revision = if is_of_target { rollout.target.clone() } else { unknown };
        assignment.offer = Some(Offer {
            revision,
            sections: open,
            boot_id: machine.node.health.boot_id.clone(),
            is_permitted: false,
            before: None,
        });
    }
    if let Some(boot) = &mut spec.boot {
        (boot.kept_during, boot.former_pool) = (None, None);
        if let Some(files) = boot.host_files.take() {
            let mut refer_to = |set: &FileSet| {
                effects.extend(scene.library.store_files(set));
                Some(set.reference.clone())
            };
            let of_target = settings.as_ref().and_then(|settings| settings.boot.files.as_ref());
            boot.files = match of_target {
                Some(set) if set.files == files => refer_to(set),
                _ => {
                    refer_to(&scene.memory.memo.get(&boot.revision, || FileSet::new(files.clone())))
                }
            };
        }
    }
    assignment.inputs = scene
        .library
        .get(&revision.id)
        .map(|revision| revision.inputs(machine, host).to_string())
        .unwrap_or_default();
    // A revert used to leave the failed change's sysctls on its node. Without inputs, they are worked out again.
    let has_targets_sysctls = settings.is_some_and(|settings| {
        assign::changed_sections(&spec, &settings, &[Section::Runtime]).is_empty()
    });
    if !has_target && has_targets_sysctls && rollout.attempt.failure.is_some() {
        assignment.inputs.clear();
    }
    assignment.written = assign::digest_of_written(&spec);
    spec.assignment = Some(assignment);
    effects.push(put_state(machine, spec));
    Some(Change { scope: Scope::node(machine), effects, ..Change::default() })
}
