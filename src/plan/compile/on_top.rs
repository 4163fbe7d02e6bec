//! The part of a node's settings that its HostConfigs and its size give it.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use parking_lot::Mutex;

use super::compiled::{
    BootSettings, CompiledRevision, FileSet, NodeSettings, Unfit, runtime_section,
};
use super::flaws::{self, Flaw};
use super::frozen::Frozen;
use super::live;
use crate::api::{HostFiles, NodeSize, SourceKind, SourceName, SourceRef};
use crate::model::ignition;
use crate::model::problem::Reason;
use crate::model::views::NodeView;
use crate::plan::host_configs::{
    Granted, Key, Selection, Selectors, Wish, Wishes, dotted, keys_of, merge, overlay,
};
use crate::plan::kubelet;
use crate::plan::tuning::select::NodeFacts;
use crate::syntax::cmdline;
use crate::syntax::quantity::Quantity;

/// A revision's HostConfigs, with what they have come to on each kind of node.
pub struct OnTop {
    /// Their places among the revision's sources.
    places: Vec<usize>,
    pub selectors: Selectors,
    bases: Mutex<HashMap<Selection, Arc<str>>>,
    /// By the address of the settings below, which the revision keeps.
    files: Mutex<HashMap<(usize, Selection), MergedFiles>>,
    settings: Mutex<HashMap<NodeKind, Result<Arc<NodeSettings>, Unfit>>>,
}

type NodeKind = (usize, Selection, Vec<NodeSize>);

impl OnTop {
    pub fn new(sources: &[(Arc<Frozen>, SourceRef)]) -> Self {
        let places = Vec::from_iter(
            (0..sources.len()).filter(|at| sources[*at].1.object.kind == SourceKind::HostConfig),
        );
        let selectors = places.iter().map(|at| Some(sources[*at].0.wishes()?.selector.clone()));
        let (selectors, (bases, files, settings)) =
            (Selectors::new(selectors.collect()), Default::default());
        Self { places, selectors, bases, files, settings }
    }
}

/// The size that a value was first worked out from stays, so that no blink of the Node's capacity moves it.
fn size_for(rule: &str, host: &NodeFacts) -> Result<NodeSize, Unfit> {
    let kept = host
        .assignment
        .and_then(|assignment| assignment.sizes.iter().find(|size| size.rule == rule));
    let capacity = |name| {
        Some(Quantity::parse(host.node.content.capacity.get(name)?).ok()?.units() as i64)
            .filter(|amount| *amount > 0)
    };
    let now = || {
        Some(NodeSize {
            rule: rule.into(),
            memory_bytes: capacity("memory")?,
            cpus: capacity("cpu").or((rule != kubelet::AUTO_SIZING).then_some(0))?,
        })
    };
    kept.cloned().or_else(now).ok_or(Unfit::NeedsCapacity)
}

impl CompiledRevision {
    fn selected(&self, selection: &Selection) -> Vec<(&SourceName, &Wishes)> {
        let sources = selection.iter().map(|at| &self.sources[self.on_top.places[*at]]);
        sources.filter_map(|(frozen, source)| Some((&source.object, frozen.wishes()?))).collect()
    }

    /// Identifies the sources that bear on this node: all but the HostConfigs that do not select it.
    /// `None` if the revision has no HostConfigs, so that its own ID does that.
    pub fn basis(&self, node: &NodeView) -> Option<Arc<str>> {
        let OnTop { places, selectors, bases, .. } = &self.on_top;
        let identify = |selection: &Selection| {
            let bears =
                |at: &usize| places.binary_search(at).map_or(true, |own| selection.contains(&own));
            live::id_of((0..self.sources.len()).filter(bears).map(|at| &self.sources[at].1))
                .0
                .into()
        };
        (!places.is_empty())
            .then(|| bases.lock().entry(selectors.of(node)).or_insert_with_key(identify).clone())
    }

    pub(super) fn with_host_configs(
        &self,
        below: Arc<NodeSettings>,
        host: &NodeFacts,
    ) -> Result<Arc<NodeSettings>, Unfit> {
        let (selection, is_auto_sized) = (
            self.on_top.selectors.of(host.node),
            below.kubelet.config.contains_key(kubelet::AUTO_SIZING),
        );
        if selection.is_empty() && !is_auto_sized {
            return Ok(below);
        }
        let selected = self.selected(&selection);
        let shares = selected.iter().flat_map(|(_, wishes)| &wishes.all).filter_map(|(_, wish)| {
            if let Wish::Share(_, rule) = wish { Some(&**rule) } else { None }
        });
        let sizes = shares
            .chain(is_auto_sized.then_some(kubelet::AUTO_SIZING))
            .map(|rule| size_for(rule, host));
        let kind = (Arc::as_ptr(&below).addr(), selection, sizes.collect::<Result<_, _>>()?);
        let work_out = |(_, selection, sizes): &NodeKind| {
            let (granted, clashes) = merge(&selected);
            if let Some(clash) = clashes.first() {
                let flaw =
                    Flaw::new(Reason::Conflict, clash.to_string(), None, &[SourceKind::HostConfig]);
                return Err(Unfit::Flawed(Flaw {
                    suspects: clash.objects.map(Clone::clone).into(),
                    ..flaw
                }));
            }
            let runtime = below.runtime.as_ref().map(|profile| {
                overlay::runtime(profile, &granted).map_or(profile.clone(), runtime_section)
            });
            Ok(Arc::new(NodeSettings {
                boot: self.boot_with(&below.boot, &granted, selection, sizes)?,
                tuned: below.tuned.clone(),
                runtime,
                kubelet: kubelet::on_node(&below.kubelet, overlay::kubelet_fields(&granted), sizes),
                sizes: sizes.clone(),
            }))
        };
        self.on_top.settings.lock().entry(kind).or_insert_with_key(work_out).clone()
    }

    fn boot_with(
        &self,
        below: &Arc<BootSettings>,
        granted: &[Granted],
        selection: &Selection,
        sizes: &[NodeSize],
    ) -> Result<Arc<BootSettings>, Unfit> {
        let flawed = |message: String| {
            let suspects =
                self.selected(selection).into_iter().map(|(object, _)| object.clone()).collect();
            Unfit::Flawed(Flaw {
                suspects,
                ..Flaw::new(Reason::RenderFailed, message, None, flaws::BOOT)
            })
        };
        let line = below
            .spec
            .kernel_arguments
            .iter()
            .cloned()
            .zip(below.givers.iter().cloned().chain(std::iter::repeat(None)));
        let (arguments, givers): (Vec<_>, _) =
            overlay::arguments(line.collect(), granted, sizes).into_iter().unzip();
        cmdline::parse(&arguments.join(" ")).map_err(|error| flawed(error.to_string()))?;
        let add_files = || {
            let HostFiles { files, units } = overlay::files(granted);
            if files.is_empty() && units.is_empty() {
                return Ok(None);
            }
            let mut all =
                below.files.as_ref().map(|set| HostFiles::clone(&set.files)).unwrap_or_default();
            all.files.extend(files);
            all.units.extend(units);
            ignition::check_set(&all).map_err(|error| flawed(error.to_string()))?;
            Ok(Some(FileSet::new(all.into())))
        };
        let files = self
            .on_top
            .files
            .lock()
            .entry((Arc::as_ptr(below).addr(), selection.clone()))
            .or_insert_with(add_files)
            .clone()?;
        if files.is_none() && arguments == below.spec.kernel_arguments {
            return Ok(below.clone());
        }
        Ok(Arc::new(BootSettings::new(arguments, files.or(below.files.clone()), givers)))
    }

    /// The object that gives each of the node's settings, by the setting's name.
    pub fn owners(&self, settings: &NodeSettings, node: &NodeView) -> BTreeMap<String, SourceName> {
        let mut owners = BTreeMap::new();
        let mut own =
            |key: &Key, object: &SourceName| _ = owners.insert(key.to_string(), object.clone());
        let runtime = settings.runtime.as_deref().cloned().unwrap_or_default();
        let tuning = runtime
            .node_tuning
            .as_ref()
            .and_then(|name| self.source_of(name))
            .map(|source| &source.object);
        let of_arguments = self
            .sources
            .iter()
            .find(|(_, source)| source.place.arguments_as.is_some())
            .map(|(_, source)| &source.object);
        for (key, giver) in
            keys_of(&settings.boot.spec.kernel_arguments).iter().zip(&settings.boot.givers)
        {
            giver.as_ref().or(of_arguments).inspect(|giver| own(key, giver));
        }
        let sysctls = runtime.sysctl.iter().map(|one| Key::Sysctl(dotted(&one.key)));
        for key in sysctls.chain(runtime.sysfs.iter().map(|one| Key::Sysfs(one.key.clone()))) {
            tuning.inspect(|tuning| own(&key, tuning));
        }
        let mut sources = Vec::from_iter(&self.sources);
        sources.sort_by_key(|(_, source)| !source.place.goes_first);
        for (demands, source) in sources
            .into_iter()
            .filter_map(|(frozen, source)| Some((frozen.demands().ok()?, source)))
        {
            let files = demands
                .files
                .paths()
                .cloned()
                .map(Key::File)
                .chain(demands.files.unit_names().cloned().map(Key::Unit));
            let fields = demands
                .kubelet
                .iter()
                .flat_map(|kubelet| kubelet.config.keys())
                .map(|field| Key::Kubelet(vec![field.clone()]));
            files.chain(fields).for_each(|key| own(&key, &source.object));
        }
        merge(&self.selected(&self.on_top.selectors.of(node)))
            .0
            .iter()
            .for_each(|granted| own(granted.key, granted.owner));
        owners
    }
}

type MergedFiles = Result<Option<FileSet>, Unfit>;
