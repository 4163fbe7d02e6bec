//! What keeps a set of edits from becoming a revision, and which objects may be to blame.

use std::sync::Arc;

use super::compiled::{CompiledRevision, NodeSettings, TunedBoot, Unfit};
use crate::api::{SourceKind, SourceName};
use crate::model::fleet::Pool;
use crate::model::machine_configs;
use crate::model::problem::Reason;
use crate::plan::arguments::{self, RolledOutBy};
use crate::plan::scene::Scene;
use crate::plan::tuning;
use crate::plan::tuning::select::NodeFacts;
use crate::profiles;

/// The kinds that give profiles.
pub const PROFILES: &[SourceKind] = &[SourceKind::NodeTuning, SourceKind::PerformanceProfile];
/// The kinds that give arguments and files.
pub const BOOT: &[SourceKind] = &[
    SourceKind::MachineConfig,
    SourceKind::NodeTuning,
    SourceKind::PerformanceProfile,
    SourceKind::HostConfig,
];
/// The kinds that give kubelet settings.
pub const KUBELET: &[SourceKind] =
    &[SourceKind::KubeletConfig, SourceKind::NodeConfig, SourceKind::PerformanceProfile];

/// A mistake in a revision.
#[derive(Clone, Debug, PartialEq)]
pub struct Flaw {
    pub reason: Reason,
    pub message: String,
    /// The objects in which it shows.
    pub suspects: Vec<SourceName>,
    /// If none of those has been edited, an edit of one of these kinds has caused it.
    pub kinds: &'static [SourceKind],
}

impl Flaw {
    pub fn new(
        reason: Reason,
        message: String,
        suspect: Option<SourceName>,
        kinds: &'static [SourceKind],
    ) -> Self {
        Self { reason, message, suspects: Vec::from_iter(suspect), kinds }
    }
}

/// The first flaw that `new` has and `old` has not, on the pool's nodes.
pub fn find(
    new: &CompiledRevision,
    old: &CompiledRevision,
    pool: &Pool,
    scene: &Scene,
) -> Option<Flaw> {
    let own = in_objects(new).filter(|flaw| in_objects(old).as_ref() != Some(flaw));
    own.or_else(|| lost_its_nodes(new, old, pool, scene))
        .or_else(|| on_nodes(new, old, pool, scene))
}

/// An edit after which a HostConfig selects no node at all is what a typo in a label looks like.
fn lost_its_nodes(
    new: &CompiledRevision,
    old: &CompiledRevision,
    pool: &Pool,
    scene: &Scene,
) -> Option<Flaw> {
    let mut earlier =
        old.sources.iter().filter(|(_, source)| source.object.kind == SourceKind::HostConfig);
    let (_, source) = earlier.find(|(frozen, source)| {
        let selected_a_member = || {
            scene.fleet.members(pool).any(|machine| {
                frozen
                    .wishes()
                    .is_some_and(|wishes| wishes.selector.matches(|key| machine.node.label(key)))
            })
        };
        new.digest_of(&source.object).is_some_and(|digest| digest != source.digest)
            && scene.selects_no_node(&source.object)
            && selected_a_member()
    })?;
    let message = "spec.nodeSelector: it no longer selects any node, so its nodes keep what they have; correct it, or delete the HostConfig";
    Some(Flaw::new(Reason::SelectsNoNode, message.into(), Some(source.object.clone()), &[]))
}

/// What is wrong whatever the node.
fn in_objects(revision: &CompiledRevision) -> Option<Flaw> {
    for (frozen, source) in &revision.sources {
        if let Err(message) = frozen.demands() {
            return Some(Flaw::new(
                Reason::RenderFailed,
                message.clone(),
                Some(source.object.clone()),
                &[],
            ));
        }
    }
    for rule in revision.rules().iter().filter(|rule| rule.is_managed()) {
        let malformed = rule
            .malformed_items()
            .map(ToString::to_string)
            .chain(tuning::bad_labels(rule.written))
            .next();
        if let Some(message) = malformed {
            let owner = revision.source_of(rule.owner()).map(|source| source.object.clone());
            return Some(Flaw::new(Reason::InvalidConfiguration, message, owner, PROFILES));
        }
        if let Err(profiles::Error::Invalid(mistake)) = &*revision.resolve(rule, None, "") {
            return Some(revision.flaw_in(rule, mistake));
        }
    }
    if let Err(Unfit::Flawed(flaw)) = revision.plain_boot() {
        return Some(flaw);
    }
    revision.kubelet().err()
}

/// Nodes whose boot changes alike.
struct BootChange<'a> {
    before: Option<Arc<NodeSettings>>,
    after: Arc<NodeSettings>,
    hosts: Vec<&'a NodeFacts<'a>>,
}

/// A node that does not fit what the pool has already stands in no edit's way.
fn on_nodes(
    new: &CompiledRevision,
    old: &CompiledRevision,
    pool: &Pool,
    scene: &Scene,
) -> Option<Flaw> {
    let mut changes = Vec::<BootChange>::new();
    for (machine, host) in scene.members(pool).filter(|(machine, _)| machine.lost_label.is_none()) {
        let before = old.settings(machine, host).ok();
        let after = match new.settings(machine, host) {
            Ok(after) => after,
            Err(_) if before.is_none() => continue,
            Err(Unfit::Flawed(flaw)) => {
                return Some(Flaw {
                    message: format!("on node {}, {}", machine.name(), flaw.message),
                    ..flaw
                });
            }
            Err(Unfit::NeedsCpuFacts { for_arguments: true }) => return Some(waiting_for_tuning()),
            Err(Unfit::NeedsCpuFacts { for_arguments: false } | Unfit::NeedsCapacity) => continue,
        };
        if before
            .as_ref()
            .is_some_and(|before| before.boot.spec.revision == after.boot.spec.revision)
        {
            continue;
        }
        match changes.iter_mut().find(|change| Arc::ptr_eq(&change.after.boot, &after.boot)) {
            Some(change) => change.hosts.push(host),
            None => changes.push(BootChange { before, after, hosts: vec![host] }),
        }
    }
    changes.iter().find_map(|change| {
        unchecked_profile(change, pool, scene).or_else(|| wrong_argument(change))
    })
}

fn waiting_for_tuning() -> Flaw {
    let message =
        "the pool's MachineConfig does not have its kernel arguments; its status says why";
    Flaw::new(Reason::WaitingForTuning, message.into(), None, PROFILES)
}

/// A profile's new arguments have passed the NodeTuning's own checks once they are in the pool's MachineConfig.
fn unchecked_profile(change: &BootChange, pool: &Pool, scene: &Scene) -> Option<Flaw> {
    let tuned = &change.after.tuned;
    let is_unchanged = change.before.as_ref().is_some_and(|before| before.tuned == *tuned);
    let is_led_to =
        scene.rules.iter().any(|rule| rule.is_managed() && rule.pools.contains(&pool.name));
    if is_unchanged || !is_led_to {
        return None;
    }
    let is_written = match scene.api.and_then(|api| tuning::generated_config(pool.name, api)) {
        // It has the arguments of only one kind of node, and each node's are checked here.
        Some(_) if tuned.reserved_cpus.is_some() => true,
        Some(config) => {
            machine_configs::arguments(config) == tuned.arguments
                && machine_configs::has_only_boot_values(&config.spec, tuned.values.as_deref())
        }
        None => *tuned == TunedBoot::default(),
    };
    (!is_written).then(waiting_for_tuning)
}

fn wrong_argument(change: &BootChange) -> Option<Flaw> {
    let errors = |settings: &NodeSettings| {
        let mut all = arguments::check(
            &settings.boot.spec.kernel_arguments,
            change.hosts.iter().copied(),
            RolledOutBy::Applier,
        );
        all.retain(|mistake| mistake.is_error);
        all
    };
    let known = change.before.as_deref().map(errors).unwrap_or_default();
    let is_new = |mistake: &arguments::Mistake| {
        known.iter().all(|old| old.to_string() != mistake.to_string())
    };
    let mistake = errors(&change.after).into_iter().find(is_new)?;
    let giver = change.after.boot.givers.get(mistake.index).cloned().flatten();
    Some(Flaw::new(Reason::InvalidArguments, mistake.to_string(), giver, BOOT))
}
