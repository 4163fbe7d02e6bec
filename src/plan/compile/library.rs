//! Finds revisions and their sources, stores new ones, and deletes those that nothing names.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use kube::Resource;
use kube::core::PartialObjectMeta;

use super::compiled::{CompiledRevision, FileSet};
use super::frozen::Frozen;
use super::live::{self, LiveSources, Shelf};
use crate::api::SourceKind;
use crate::api::{
    PoolRevision, PoolRevisionSpec, PoolRollout, RevisionId, RevisionSource, SealedFileSet,
    SealedFileSetSpec, SourceName, SourceRef,
};
use crate::model::clocks::Clocks;
use crate::model::effect::{Effect, OwnKind, OwnObject};
use crate::model::fleet::Fleet;
use crate::model::known::Unknown;
use crate::model::machine_configs::MachineConfigApi;
use crate::model::memo::Memo;
use crate::model::object::{Seen, find, name_of};
use crate::model::views::{Guarded, SecretView};
use crate::model::world::World;
use crate::plan::host_configs::contents::Contents;
use crate::plan::tuning::select::Rule;
use kube::api::ObjectMeta;

/// What nothing has named for this long is deleted. A cache that lags must not take a new object for that.
const UNUSED_FOR: Duration = Duration::from_secs(600);

/// The stored revisions, and the objects as they stand.
pub struct Library<'a> {
    revisions: &'a [Arc<Guarded<PoolRevision>>],
    sources: &'a [Arc<Guarded<RevisionSource>>],
    file_sets: &'a [Arc<PartialObjectMeta<SealedFileSet>>],
    contents: Contents<'a>,
    memo: &'a Memo,
    /// It changes whenever the shelf does.
    pub fingerprint: String,
    pub shelf: Arc<Shelf>,
    /// What this pass has asked for, so that thousands of nodes share one look-up.
    asked: RefCell<HashMap<RevisionId, Option<Arc<CompiledRevision>>>>,
    /// The names of `sources`, which every pool asks for in every pass.
    stored_sources: HashSet<&'a str>,
    /// The names of what this pass is storing already.
    storing: RefCell<HashSet<String>>,
}

impl<'a> Library<'a> {
    /// `memo` keeps what has been compiled from one pass to the next.
    pub fn new(
        world: &'a World,
        api: Option<&MachineConfigApi>,
        memo: &'a Memo,
    ) -> Result<Self, Unknown> {
        let fingerprint = live::fingerprint(world)?;
        let shelf = memo.try_get(&fingerprint, || Shelf::of(world, api).ok()).ok_or(Unknown)?;
        let sources = world.sources.required()?;
        Ok(Self {
            revisions: world.revisions.required()?,
            sources,
            file_sets: world.file_sets.required()?,
            contents: Contents::of(world)?,
            memo,
            fingerprint,
            shelf,
            asked: RefCell::default(),
            stored_sources: sources.iter().map(|source| name_of(&**source)).collect(),
            storing: RefCell::default(),
        })
    }

    /// What the pool would get if every edit went ahead. See [`LiveSources::of`].
    pub fn live(
        &self,
        pool: &str,
        rules: &[Rule],
        arguments_as: Option<&str>,
        host_configs: &[usize],
        api: Option<&MachineConfigApi>,
    ) -> Arc<LiveSources> {
        let key = format!("{}/{pool}/{arguments_as:?}/{host_configs:?}", self.fingerprint);
        self.memo.get(&key, || {
            LiveSources::of(pool, &self.shelf, rules, arguments_as, host_configs, api)
        })
    }

    /// `None` if the revision, or one of its sources, is not to be found.
    pub fn get(&self, id: &RevisionId) -> Option<Arc<CompiledRevision>> {
        if let Some(known) = self.asked.borrow().get(id) {
            return known.clone();
        }
        let compiled = self.memo.try_get(&id.0, || {
            if id.is_empty() {
                return self.build(Vec::new());
            }
            let stored = find(self.revisions, &id.0)?.0.as_ref().ok()?;
            self.build(stored.spec.sources.clone()).filter(|compiled| compiled.id == *id)
        });
        self.asked.borrow_mut().insert(id.clone(), compiled.clone());
        compiled
    }

    /// The revision with these sources, whether it is stored or not.
    pub fn compile(
        &self,
        sources: &BTreeMap<SourceName, SourceRef>,
    ) -> Option<Arc<CompiledRevision>> {
        let id = live::id_of(sources.values());
        self.memo.try_get(&id.0, || self.build(sources.values().cloned().collect()))
    }

    fn build(&self, sources: Vec<SourceRef>) -> Option<CompiledRevision> {
        let with_content = |source: SourceRef| Some((self.frozen(&source.digest)?, source));
        Some(CompiledRevision::new(sources.into_iter().map(with_content).collect::<Option<_>>()?))
    }

    fn frozen(&self, digest: &str) -> Option<Arc<Frozen>> {
        if let Some(live) = self.shelf.by_digest.get(digest) {
            return Some(live.clone());
        }
        self.memo.try_get(digest, || {
            let frozen = Frozen::stored(find(self.sources, digest)?.0.as_ref().ok()?.spec.clone());
            let copies = match self.contents {
                Contents::Hidden => Vec::new(),
                contents => frozen
                    .copy_names()
                    .iter()
                    .map(|name| contents.copy(name).cloned())
                    .collect::<Option<_>>()?,
            };
            (frozen.digest == digest).then(|| frozen.with_copies(copies))
        })
    }

    /// The writes that store what is lacking of a revision.
    pub fn store(&self, revision: &CompiledRevision) -> Vec<Effect> {
        let mut effects = Vec::new();
        for copy in revision.sources.iter().flat_map(|(frozen, _)| &frozen.copies) {
            let name = name_of(&**copy);
            if self.contents.copy(name).is_none() && self.is_first_to_store(name) {
                let metadata = ObjectMeta {
                    name: Some(name.into()),
                    labels: copy.metadata.labels.clone(),
                    ..ObjectMeta::default()
                };
                effects.push(Effect::StoreCopy(
                    SecretView { metadata, data: copy.data.clone() }.into(),
                ));
            }
        }
        let stored = &self.stored_sources;
        for (frozen, _) in
            revision.sources.iter().filter(|(frozen, _)| !stored.contains(&*frozen.digest))
        {
            if self.is_first_to_store(&frozen.digest) {
                effects.push(
                    OwnObject::Source(RevisionSource::new(&frozen.digest, frozen.spec.clone()))
                        .into(),
                );
            }
        }
        let name = &revision.id.0;
        if !revision.id.is_empty()
            && find(self.revisions, name).is_none()
            && self.is_first_to_store(name)
        {
            let sources = revision.sources.iter().map(|(_, source)| source.clone()).collect();
            effects.push(
                OwnObject::Revision(PoolRevision::new(name, PoolRevisionSpec { sources })).into(),
            );
        }
        effects
    }

    /// Whether the SealedFileSet with this name is stored.
    pub fn has_files(&self, name: &str) -> bool {
        find(self.file_sets, name).is_some()
    }

    /// The write that stores a set of files, unless it is stored.
    pub fn store_files(&self, set: &FileSet) -> Option<Effect> {
        let name = &set.reference.name;
        if self.has_files(name) || !self.is_first_to_store(name) {
            return None;
        }
        let content = set.key.encrypt(&set.files)?;
        Some(OwnObject::Files(SealedFileSet::new(name, SealedFileSetSpec { content })).into())
    }

    fn is_first_to_store(&self, name: &str) -> bool {
        self.storing.borrow_mut().insert(name.into())
    }

    /// The deletions of what no history, no node and no stored revision names any more.
    pub fn collect_garbage(
        &self,
        rollouts: &[Arc<Guarded<PoolRollout>>],
        fleet: &Fleet,
        clocks: &Clocks,
    ) -> Vec<Effect> {
        // What cannot be read may name anything.
        if rollouts.iter().any(|rollout| rollout.0.is_err())
            || self.revisions.iter().any(|revision| revision.0.is_err())
        {
            return Vec::new();
        }
        let mut named = HashSet::<&str>::new();
        for entry in
            rollouts.iter().flat_map(|rollout| &rollout.0).flat_map(|rollout| &rollout.spec.history)
        {
            named.extend([&*entry.revision.id.0, &*entry.base.0]);
        }
        for machine in &fleet.machines {
            named.extend(machine.given().map(|given| &*given.revision.id.0));
            let replaced = machine.offer().and_then(|offer| offer.before.as_ref()?.boot.as_ref());
            let sets =
                [machine.boot(), replaced].into_iter().filter_map(|boot| boot?.files.as_ref());
            named.extend(sets.map(|set| &*set.name));
        }
        let stored_names =
            String::from_iter(self.revisions.iter().map(|revision| name_of(&**revision)));
        let frozen = self.memo.get(&stored_names, || {
            let sources = self
                .revisions
                .iter()
                .flat_map(|revision| &revision.0)
                .flat_map(|revision| &revision.spec.sources);
            HashSet::<String>::from_iter(sources.map(|source| source.digest.clone()))
        });

        let revisions = self.revisions.iter().map(|object| (OwnKind::Revision, object.meta()));
        let sources = self.sources.iter().map(|object| (OwnKind::Source, object.meta()));
        let file_sets = self.file_sets.iter().map(|object| (OwnKind::Files, object.meta()));
        let mut effects = Vec::new();
        for (kind, metadata) in revisions.chain(sources).chain(file_sets) {
            let name = metadata.name.as_deref().unwrap_or_default();
            if !named.contains(name)
                && !frozen.contains(name)
                && clocks.has_lasted(format!("unused/{name}"), UNUSED_FOR)
            {
                let (uid, resource_version) =
                    (metadata.uid.clone(), metadata.resource_version.clone());
                effects
                    .push(Effect::Delete(kind, Seen { name: name.into(), uid, resource_version }));
            }
        }
        let is_named = |name: &str| {
            let kept = self.sources.iter().filter(|source| frozen.contains(name_of(&***source)));
            let mut stored = kept.flat_map(|source| &source.0).map(|source| &source.spec);
            stored.any(|spec| {
                spec.object.kind == SourceKind::HostConfig && spec.content.contains(name)
            }) || self
                .shelf
                .host_configs
                .all
                .iter()
                .any(|source| source.copies.values().any(|own| own == name))
        };
        for copy in
            self.contents.copies().map(|copy| &**copy).filter(|copy| !is_named(name_of(*copy)))
        {
            if clocks.has_lasted(format!("unused/{}", name_of(copy)), UNUSED_FOR / 2) {
                effects.push(Effect::DeleteCopy(Seen::of(copy)));
            }
        }
        effects
    }
}
