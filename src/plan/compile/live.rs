//! The objects that bear on each pool, as they stand in the cluster now.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::{Resource, ResourceExt};

use super::frozen::Frozen;
use super::host_sources::HostSources;
use crate::api::{
    LeftOutEdit, MachineConfig, ManagementState, NodeTuning, Placement, RevisionId, SourceKind,
    SourceName, SourceRef,
};
use crate::digest::sha256;
use crate::message::near_miss;
use crate::model::fleet::NO_POOL;
use crate::model::known::{Input, Unknown};
use crate::model::machine_configs::MachineConfigApi;
use crate::model::object::{Objects, name_of};
use crate::model::pools::{MASTER, WORKER};
use crate::model::problem::Reason;
use crate::model::render;
use crate::model::views::{Guarded, author_of};
use crate::model::world::World;
use crate::plan::host_configs::contents::Contents;
use crate::plan::tuning::select::Rule;
use crate::plan::{node_config, performance, tuning};
use crate::profiles;

/// Every object that could be part of a revision, frozen once for all pools.
#[derive(Default)]
pub struct Shelf {
    pub by_digest: HashMap<String, Arc<Frozen>>,
    /// The field manager that last wrote each object.
    pub authors: HashMap<SourceName, String>,
    configs: HashMap<String, Arc<Frozen>>,
    /// The MachineConfigs that no pool takes.
    untaken: BTreeSet<String>,
    /// The NodeTunings in force, and the PerformanceProfiles that have passed their own checks.
    tunings: Vec<Arc<Frozen>>,
    /// The pools that have a MachineConfig from a NodeTuning which is `Unmanaged` now, whatever its rules say.
    left_alone: BTreeSet<String>,
    kubelets: Vec<KubeletSource>,
    pub host_configs: HostSources,
    /// Objects of which it cannot be told which pools they are for.
    unplaced: BTreeMap<SourceName, Obstacle>,
}

/// A KubeletConfig or the NodeConfig.
struct KubeletSource {
    object: SourceName,
    /// `None` stands for every pool.
    pools: Option<BTreeSet<String>>,
    frozen: Result<Arc<Frozen>, Obstacle>,
}

/// Why an object's present version cannot go into a revision.
#[derive(Clone, Debug)]
pub struct Obstacle {
    pub reason: Reason,
    pub message: String,
    /// Whether another planner may be about to clear it.
    pub may_pass: bool,
}

/// What one pool would get if every edit went ahead.
pub struct LiveSources {
    pub sources: BTreeMap<SourceName, SourceRef>,
    /// The objects that must stay at the version which the pool has, whether they are in `sources` or not.
    pub obstacles: BTreeMap<SourceName, Obstacle>,
    /// The same, for objects that bear on this pool only if it has them already.
    pub if_present: BTreeMap<SourceName, Obstacle>,
    /// Those of `sources` that change when a Secret or a ConfigMap does, each with the digest of its spec.
    pub rotating: BTreeMap<SourceName, (Arc<Frozen>, String)>,
    /// Of `sources`.
    pub id: RevisionId,
}

impl Obstacle {
    pub fn new(reason: Reason, message: impl Into<String>) -> Self {
        Self { reason, message: message.into(), may_pass: false }
    }
}

fn source_name(kind: SourceKind, object: &impl Resource) -> SourceName {
    SourceName { kind, name: name_of(object).into() }
}

/// Changes whenever an object that the shelf or a pool's sources are made of does.
pub fn fingerprint(world: &World) -> Result<String, Unknown> {
    fn add<K: Resource>(
        hasher: &mut DefaultHasher,
        input: &Input<Objects<K>>,
    ) -> Result<(), Unknown> {
        for object in input.optional()?.into_iter().flatten() {
            (&object.meta().name, &object.meta().resource_version).hash(hasher);
        }
        0.hash(hasher);
        Ok(())
    }
    let mut hasher = DefaultHasher::new();
    add(&mut hasher, &world.machine_configs)?;
    add(&mut hasher, &world.tunings)?;
    add(&mut hasher, &world.performance_profiles)?;
    add(&mut hasher, &world.kubelet_configs)?;
    add(&mut hasher, &world.configs)?;
    Contents::of(world)?.versions().hash(&mut hasher);
    // These statuses change with every node's turn.
    for config in world.host_configs()? {
        (&config.meta().name, &config.meta().uid, config.meta().generation).hash(&mut hasher);
    }
    for pool in world.pools.optional()?.into_iter().flatten() {
        let metadata = pool.meta();
        (&metadata.name, &metadata.uid, metadata.generation, &metadata.labels).hash(&mut hasher);
    }
    world.mco_runs.required()?.hash(&mut hasher);
    Ok(hasher.finish().to_string())
}

impl Shelf {
    /// Where the Machine Config Operator runs, only profiles count, since it carries out the rest.
    pub fn of(world: &World, api: Option<&MachineConfigApi>) -> Result<Self, Unknown> {
        let mut shelf = Self::default();
        shelf.add_tunings(world)?;
        shelf.add_profiles(world)?;
        if !*world.mco_runs.required()? {
            shelf.add_kubelets(world, api)?;
            shelf.host_configs =
                HostSources::new(world.host_configs()?, Contents::of(world)?, |frozen, config| {
                    shelf.keep(frozen, config)
                });
            let invalid =
                shelf.host_configs.all.iter().filter_map(|source| {
                    Some((source.object.clone(), source.frozen.clone().err()?))
                });
            shelf.unplaced.extend(invalid);
            if let Some(api) = api {
                let is_untaken = |config: &&Arc<Guarded<MachineConfig>>| {
                    !api.pools.names().any(|pool| api.pools.takes(pool, config.labels()))
                };
                shelf
                    .untaken
                    .extend(api.stored.iter().filter(is_untaken).map(|config| config.name_any()));
            }
            for config in api.into_iter().flat_map(MachineConfigApi::configs) {
                let frozen = Frozen::new(
                    SourceKind::MachineConfig,
                    name_of(config),
                    &config.spec,
                    BTreeMap::new(),
                );
                let frozen = shelf.keep(frozen, config);
                shelf.configs.insert(name_of(config).into(), frozen);
            }
        }
        Ok(shelf)
    }

    fn keep(&mut self, frozen: Frozen, object: &impl Resource) -> Arc<Frozen> {
        let frozen = Arc::new(frozen);
        self.authors.extend(author_of(object).map(|author| (frozen.spec.object.clone(), author)));
        self.by_digest.insert(frozen.digest.clone(), frozen.clone());
        frozen
    }

    fn add_tunings(&mut self, world: &World) -> Result<(), Unknown> {
        for stored in world
            .tunings
            .required()?
            .iter()
            .filter(|tuning| performance::owner_of(&***tuning).is_none())
        {
            match &stored.0 {
                Ok(tuning) if tuning.spec.management_state == Some(ManagementState::Removed) => {}
                Ok(tuning) => {
                    if tuning.spec.management_state == Some(ManagementState::Unmanaged) {
                        let pools = tuning.status.iter().flat_map(|status| &status.pools);
                        self.left_alone.extend(pools.map(|pool| pool.name.clone()));
                    }
                    let frozen = self.keep(Frozen::of_tuning(tuning), tuning);
                    self.tunings.push(frozen);
                }
                Err(invalid) => {
                    let obstacle = Obstacle::new(Reason::Malformed, &invalid.error);
                    self.unplaced.insert(source_name(SourceKind::NodeTuning, &**stored), obstacle);
                }
            }
        }
        Ok(())
    }

    /// A profile has passed every check once both of its objects are written, so it waits for that whole.
    fn add_profiles(&mut self, world: &World) -> Result<(), Unknown> {
        for stored in world.performance_profiles.optional()?.into_iter().flatten() {
            let object = source_name(SourceKind::PerformanceProfile, &**stored);
            let Ok(profile) = &stored.0 else {
                self.unplaced.insert(object, Obstacle::new(Reason::Malformed, "it cannot be read"));
                continue;
            };
            let frozen = self.keep(Frozen::of_profile(profile), profile);
            if frozen.demands().is_ok() {
                self.tunings.push(frozen);
            }
            if !performance::is_written(profile, world)? {
                let conditions = profile.status.iter().flat_map(|status| &status.conditions);
                let may_pass = !is_degraded(conditions, profile.metadata.generation);
                let obstacle =
                    Obstacle::new(Reason::WaitingForTuning, "its status says what it waits for");
                self.unplaced.insert(object, Obstacle { may_pass, ..obstacle });
            }
        }
        Ok(())
    }

    fn add_kubelets(
        &mut self,
        world: &World,
        api: Option<&MachineConfigApi>,
    ) -> Result<(), Unknown> {
        for request in node_config::kubelet_requests(world, api)? {
            if performance::owner_of(request.object).is_some() {
                continue;
            }
            let object = source_name(SourceKind::KubeletConfig, request.object);
            let frozen = match &request.settings {
                Ok(settings) => Ok(self.keep(
                    Frozen::new(object.kind, &object.name, settings, BTreeMap::new()),
                    request.object,
                )),
                Err(problem) => Err(Obstacle::new(problem.reason, &problem.message)),
            };
            // One that selects no pool may be a typo away from any.
            if let (Err(obstacle), true) = (&frozen, request.pools.is_empty()) {
                self.unplaced.insert(object.clone(), obstacle.clone());
            }
            self.kubelets.push(KubeletSource { object, pools: Some(request.pools), frozen });
        }
        let Some(config) = world.node_config()? else { return Ok(()) };
        let object = source_name(SourceKind::NodeConfig, config);
        match node_config::in_force(world)? {
            None => {
                _ = self.unplaced.insert(
                    object,
                    Obstacle::new(Reason::Malformed, "its status says what is wrong"),
                )
            }
            Some(spec) => {
                if let Some(settings) = node_config::feature_gates(&spec) {
                    let frozen = self.keep(
                        Frozen::new(object.kind, &object.name, &settings, BTreeMap::new()),
                        config,
                    );
                    self.kubelets.push(KubeletSource { object, pools: None, frozen: Ok(frozen) });
                }
            }
        }
        Ok(())
    }

    /// Whether the object exists, whether or not it can be used.
    pub fn has(&self, object: &SourceName) -> bool {
        self.unplaced.contains_key(object)
            || self.kubelets.iter().any(|source| source.object == *object)
            || self.by_digest.values().any(|frozen| frozen.spec.object == *object)
    }

    /// The NodeTunings in force, with those that PerformanceProfiles stand for.
    pub fn tunings(&self) -> impl Iterator<Item = (&Frozen, &NodeTuning)> {
        self.tunings
            .iter()
            .filter_map(|frozen| Some((&**frozen, frozen.demands().ok()?.tuning.as_ref()?)))
    }
}

/// Whether a planner has judged this generation, and found it wanting.
pub fn is_degraded<'a>(
    mut conditions: impl Iterator<Item = &'a Condition>,
    generation: Option<i64>,
) -> bool {
    conditions.any(|condition| {
        condition.type_ == "Degraded"
            && condition.status == "True"
            && condition.observed_generation == generation
    })
}

/// The name of the PoolRevision with these sources.
pub fn id_of<'a>(sources: impl IntoIterator<Item = &'a SourceRef>) -> RevisionId {
    let sources = Vec::from_iter(sources);
    if sources.is_empty() {
        return RevisionId::empty();
    }
    RevisionId(sha256(&serde_json::to_vec(&sources).unwrap_or_default())[..20].into())
}

impl LiveSources {
    /// `rules` are those of all the shelf's tunings. `arguments_as` is the name of the MachineConfig in
    /// which the pool gets a profile's arguments, if it does. `host_configs` are the places of its HostConfigs.
    pub fn of(
        pool: &str,
        shelf: &Shelf,
        rules: &[Rule],
        arguments_as: Option<&str>,
        host_configs: &[usize],
        api: Option<&MachineConfigApi>,
    ) -> Self {
        let mut live = Self {
            sources: BTreeMap::new(),
            obstacles: BTreeMap::new(),
            if_present: shelf.unplaced.clone(),
            rotating: BTreeMap::new(),
            id: RevisionId::empty(),
        };
        live.add_tunings(pool, shelf, rules, arguments_as);
        if let Some(api) = api {
            let is_unmanaged = shelf.left_alone.contains(pool)
                || rules.iter().any(|rule| !rule.is_managed() && rule.pools.contains(&pool));
            live.add_configs(pool, shelf, api, is_unmanaged);
        }
        for source in shelf
            .kubelets
            .iter()
            .filter(|source| source.pools.as_ref().is_none_or(|pools| pools.contains(pool)))
        {
            match &source.frozen {
                Ok(frozen) => live.add(frozen, Placement::default()),
                Err(obstacle) => _ = live.obstacles.insert(source.object.clone(), obstacle.clone()),
            }
        }
        // One that is not valid matters only to a pool that has it already.
        for frozen in host_configs.iter().flat_map(|at| &shelf.host_configs.all[*at].frozen) {
            let spec = frozen.spec_digest();
            live.rotating
                .extend(spec.map(|spec| (frozen.spec.object.clone(), (frozen.clone(), spec))));
            live.add(frozen, Placement::default());
        }
        let placed = shelf.unplaced.iter().filter(|(object, _)| live.sources.contains_key(object));
        live.obstacles.extend(placed.map(|(object, obstacle)| (object.clone(), obstacle.clone())));
        live.id = id_of(live.sources.values());
        live
    }

    fn add(&mut self, frozen: &Frozen, place: Placement) {
        self.sources.insert(frozen.spec.object.clone(), frozen.placed(place));
    }

    /// Identifies the object's present version. What was imported goes with the first edit of anything.
    pub fn version_of(&self, object: &SourceName) -> String {
        match self.sources.get(object) {
            _ if object.kind == SourceKind::Imported => self.id.0.clone(),
            Some(source) => id_of([source]).0,
            None => String::new(),
        }
    }

    /// Whether the object is still as this edit has left it.
    pub fn still_has(&self, edit: &LeftOutEdit) -> bool {
        let spec = self.rotating.get(&edit.object).map(|(_, spec)| spec);
        self.version_of(&edit.object) == edit.version
            || spec.is_some() && spec == edit.spec_digest.as_ref()
    }

    /// Labels that lead to no pool at all are what a typo in a role looks like, on either side.
    fn add_tunings(
        &mut self,
        pool: &str,
        shelf: &Shelf,
        rules: &[Rule],
        arguments_as: Option<&str>,
    ) {
        let (mut taken, mut others) = (Vec::new(), Vec::new());
        for (frozen, tuning) in shelf.tunings() {
            let own = || rules.iter().filter(|rule| rule.owner() == name_of(tuning));
            let leading_to = |name: &str| {
                Vec::from_iter(
                    own().filter(|rule| rule.pools.contains(&name)).map(|rule| rule.index as u32),
                )
            };
            let is_custom = ![WORKER, MASTER, NO_POOL].contains(&pool);
            let mut place = Placement { own_rules: leading_to(pool), ..Placement::default() };
            if is_custom {
                place.worker_rules = leading_to(WORKER);
            }
            if !place.own_rules.is_empty() {
                place.arguments_as = arguments_as.map(String::from);
            }
            let has_labels = |rule: &Rule| !rule.written.machine_config_labels.is_empty();
            if place.own_rules.is_empty()
                && own().any(|rule| has_labels(rule) && rule.pools.is_empty())
            {
                let obstacle =
                    Obstacle::new(Reason::NoMatchingPool, "a rule's labels lead to no pool");
                self.if_present.insert(frozen.spec.object.clone(), obstacle);
            }
            let may_fit = |rule: &Rule| !has_labels(rule) || !rule.written.matches.is_empty();
            let is_library = tuning.spec.recommend.is_empty() && !tuning.spec.profile.is_empty();
            if place != Placement::default() || is_library || own().any(may_fit) {
                self.add(frozen, place);
                taken.push(tuning);
            } else {
                others.push((frozen, tuning));
            }
        }
        // Another pool's NodeTuning counts only for the profiles that these may include.
        while let Some(user) = taken.pop() {
            for (frozen, tuning) in others.extract_if(.., |(_, other)| may_use(user, other)) {
                self.add(frozen, Placement::default());
                taken.push(tuning);
            }
        }
    }

    fn add_configs(
        &mut self,
        pool: &str,
        shelf: &Shelf,
        api: &MachineConfigApi,
        is_unmanaged: bool,
    ) {
        let generated = tuning::generated_config(pool, api);

        for config in api.stored {
            let object = || source_name(SourceKind::MachineConfig, &**config);
            if !api.gives(pool, config) {
                if let Some(message) = likely_typo(pool, config, shelf, api) {
                    self.if_present.insert(object(), Obstacle::new(Reason::RenderFailed, message));
                }
                continue;
            }
            // A revision works these arguments out itself, from the NodeTunings that it has frozen.
            if !is_unmanaged && generated.is_some_and(|own| name_of(own) == name_of(&**config)) {
                continue;
            }
            if let Err(invalid) = &config.0 {
                self.obstacles
                    .insert(object(), Obstacle::new(Reason::RenderFailed, &invalid.error));
            } else if let Some(frozen) = shelf.configs.get(name_of(&**config)) {
                self.add(
                    frozen,
                    Placement {
                        goes_first: render::goes_first(config.labels()),
                        ..Placement::default()
                    },
                );
            }
        }
    }
}

/// Why it looks like a slip that the pool does not take this MachineConfig, if it once did.
fn likely_typo(
    pool: &str,
    config: &Guarded<MachineConfig>,
    shelf: &Shelf,
    api: &MachineConfigApi,
) -> Option<String> {
    if shelf.untaken.contains(name_of(config)) {
        return Some("no pool takes it any more; correct its role or the pool's machineConfigSelector, or delete it".into());
    }
    api.pools.machine_config_selector(pool)?.requirements().iter().find_map(|wanted| {
        let own = config.labels().get(&wanted.key).filter(|_| !wanted.negated)?;
        let is_slip = |value: &&String| !api.pools.has(value) && near_miss(value, &[own]).is_some();
        let slip = wanted.values.iter().find(is_slip)?;
        Some(format!("the pool's machineConfigSelector has {slip:?}; did you mean {own:?}?"))
    })
}

/// Whether a profile or a rule of `user` may come to a profile of `other`.
fn may_use(user: &NodeTuning, other: &NodeTuning) -> bool {
    let is_computed = |line: &str| line.trim_start().starts_with("include") && line.contains("${");
    let is_generated =
        user.spec.profile.iter().any(|profile| profile.data.contains("nodesmith_stock"));
    if !is_generated
        && user.spec.profile.iter().any(|profile| profile.data.lines().any(is_computed))
    {
        return true;
    }
    other.spec.profile.iter().any(|offered| {
        let name = &*offered.name;
        let is_included =
            |line: &str| line.trim_start().starts_with("include") && line.contains(name);
        profiles::is_stock_name(name)
            || user.spec.recommend.iter().any(|rule| rule.profile == name)
            || user
                .spec
                .profile
                .iter()
                .any(|profile| profile.name == name || profile.data.lines().any(is_included))
    })
}
