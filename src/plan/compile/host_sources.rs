//! The HostConfigs as they stand, and which of them belong in a pool's revision.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use parking_lot::Mutex;

use super::compiled::CompiledRevision;
use super::frozen::Frozen;
use super::live::Obstacle;
use crate::api::{HostConfig, SourceKind, SourceName};
use crate::model::object::name_of;
use crate::model::problem::Reason;
use crate::model::views::Guarded;
use crate::plan::host_configs::contents::Contents;
use crate::plan::host_configs::{Selection, Selectors, Wishes, merge, selector_of};

const MAX_OBJECTS: usize = 1000;

/// All HostConfigs, by name.
#[derive(Default)]
pub struct HostSources {
    pub all: Vec<HostSource>,
    /// In the same order.
    pub selectors: Selectors,
    conflicts: Mutex<HashMap<Selection, Arc<[HostConflict]>>>,
}

/// One HostConfig.
pub struct HostSource {
    pub object: SourceName,
    pub frozen: Result<Arc<Frozen>, Obstacle>,
    /// By source, the names of the copies of its contents.
    pub copies: BTreeMap<String, String>,
}

/// Two objects, and what they differ on.
pub type HostConflict = ([SourceName; 2], String);

impl HostSources {
    pub fn new(
        configs: &[Arc<Guarded<HostConfig>>],
        contents: Contents,
        mut keep: impl FnMut(Frozen, &HostConfig) -> Arc<Frozen>,
    ) -> Self {
        let mut source = |config: &Guarded<HostConfig>| {
            let (object, mut copies) = (
                SourceName { kind: SourceKind::HostConfig, name: name_of(config).into() },
                BTreeMap::new(),
            );
            let mut freeze = || {
                let config = config
                    .0
                    .as_ref()
                    .map_err(|invalid| Obstacle::new(Reason::Malformed, &invalid.error))?;
                if configs.len() > MAX_OBJECTS {
                    return Err(Obstacle::new(
                        Reason::InvalidConfiguration,
                        format!(
                            "the cluster is over the limit of {MAX_OBJECTS} HostConfigs; put some together"
                        ),
                    ));
                }
                let invalid =
                    |message: &String| Obstacle::new(Reason::InvalidConfiguration, message);
                Wishes::of(&config.spec, |_, _| ()).map_err(|message| invalid(&message))?;
                let (names, secrets) = contents
                    .resolve(config)
                    .map_err(|message| Obstacle::new(Reason::ContentMissing, message))?;
                copies.clone_from(&names);
                let frozen = Frozen::new(object.kind, &object.name, &config.spec, names)
                    .with_copies(secrets);
                frozen.demands().map_err(invalid)?;
                Ok(keep(frozen, config))
            };
            let frozen = freeze();
            HostSource { object, frozen, copies }
        };
        let selectors =
            configs.iter().map(|config| selector_of(&config.0.as_ref().ok()?.spec).ok());
        Self {
            all: configs.iter().map(|config| source(config)).collect(),
            selectors: Selectors::new(selectors.collect()),
            conflicts: Mutex::default(),
        }
    }

    /// The places of those that belong in the revision of a pool. `members` and `anywhere` say of each whether
    /// it selects a node of the pool, and of the cluster. One that selects none comes with its first node, which
    /// is then its canary; only a pool without nodes has it beforehand. One that has lost its nodes stays.
    pub fn of_pool(
        &self,
        members: &[bool],
        anywhere: &[bool],
        has_nodes: bool,
        target: Option<&CompiledRevision>,
    ) -> Vec<usize> {
        let belongs = |at: &usize| {
            let source = &self.all[*at];
            let kept = target.and_then(|target| target.digest_of(&source.object));
            let is_unedited =
                source.frozen.as_ref().is_ok_and(|frozen| Some(&*frozen.digest) == kept);
            members[*at] || is_unedited || !anywhere[*at] && (kept.is_some() || !has_nodes)
        };
        (0..self.all.len()).filter(belongs).collect()
    }

    /// Among those that select one node.
    pub fn conflicts(&self, selection: &Selection) -> Arc<[HostConflict]> {
        let find = || {
            let sources = selection.iter().map(|at| &self.all[*at]);
            let all = Vec::from_iter(
                sources.filter_map(|source| Some((&source.object, source.wishes()?))),
            );
            merge(&all)
                .1
                .iter()
                .map(|clash| (clash.objects.map(Clone::clone), clash.to_string()))
                .collect()
        };
        self.conflicts.lock().entry(selection.clone()).or_insert_with(find).clone()
    }
}

impl HostSource {
    /// `None` if it is not valid.
    pub fn wishes(&self) -> Option<&Wishes> {
        self.frozen.as_ref().ok()?.wishes()
    }
}
