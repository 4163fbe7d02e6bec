//! A node's settings, as a pure function of a revision and of that node's labels and facts.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, OnceLock};

use kube::ResourceExt;
use parking_lot::Mutex;
use serde_json::json;

use super::flaws::{self, Flaw};
use super::frozen::{DEFERRED_ANNOTATION, Demands, Frozen, ImportedSettings};
use super::live;
use super::on_top::OnTop;
use crate::api::{
    BootSpec, CpuPinSpec, Deferred, FileSetRef, HostFiles, KubeletSpec, NodeSize, NodeTuning,
    OnDrift, RevisionId, RuntimeSpec, SourceKind, SourceName, SourceRef, join_inputs,
};
use crate::digest::digest;
use crate::model::fleet::Machine;
use crate::model::object::name_of;
use crate::model::pools::{Membership, WORKER};
use crate::model::problem::Reason;
use crate::model::sealing::SetKey;
use crate::model::sections::{self, revision_of, revision_of_boot};
use crate::model::{ignition, machine_configs, render};
use crate::plan::kubelet::{self, Conflict};
use crate::plan::tuning::select::{self, Choice, NodeFacts, Route, Rule};
use crate::plan::tuning::{self, pins};
use crate::profiles::{self, CpuFacts, Expansions, Mistake, Resolution, Resolved};
use crate::syntax::cmdline;
use crate::syntax::selector::Selector;

/// A revision, ready to be asked for nodes' settings. It keeps its answers, since most nodes are alike.
pub struct CompiledRevision {
    pub id: RevisionId,
    pub sources: Vec<(Arc<Frozen>, SourceRef)>,
    /// The labels that its rules look at.
    label_keys: Vec<String>,
    looks_at_pods: bool,
    pub(super) on_top: OnTop,
    /// Set if it has no rules, so that every node gets the same.
    for_all: Option<OnceLock<Result<Arc<NodeSettings>, Unfit>>>,
    profiles: OnceLock<Expansions>,
    choices: Mutex<HashMap<String, Option<ChosenRule>>>,
    inputs: Mutex<HashMap<NodeClass, Arc<str>>>,
    boots: Mutex<HashMap<TunedBoot, Result<Arc<BootSettings>, Unfit>>>,
    settings: Mutex<HashMap<NodeClass, Result<Arc<NodeSettings>, Unfit>>>,
}

/// The rule that gives a node its profile.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct ChosenRule {
    tuning: String,
    index: usize,
    is_undecided: bool,
}

/// All that a node's settings depend on.
#[derive(Clone, PartialEq, Eq, Hash)]
struct NodeClass {
    rule: Option<ChosenRule>,
    cpus: Option<CpuFacts>,
    pin: Option<CpuPinSpec>,
    provider: Box<str>,
    is_starting: bool,
}

/// What a revision comes to on one node.
pub struct NodeSettings {
    pub boot: Arc<BootSettings>,
    pub tuned: TunedBoot,
    /// `None` leaves the node's section as it is.
    pub runtime: Option<Arc<RuntimeSpec>>,
    /// Without its revision, and without the NodeConfig's timing.
    pub kubelet: KubeletSpec,
    /// What its values are worked out from.
    pub sizes: Vec<NodeSize>,
}

/// What a profile adds to a node's boot.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct TunedBoot {
    pub arguments: Vec<String>,
    /// The text of the file with the values that are set before the kubelet starts.
    pub values: Option<String>,
    /// Set if the profile reserves a number of cores.
    pub reserved_cpus: Option<String>,
}

/// The arguments and files that a node boots with.
pub struct BootSettings {
    pub spec: BootSpec,
    pub files: Option<FileSet>,
    /// For each argument, the MachineConfig that gives it. A profile's arguments have none.
    pub givers: Vec<Option<SourceName>>,
}

/// A set of files, with what it takes to store it and to hand it out.
#[derive(Clone)]
pub struct FileSet {
    pub files: Arc<HostFiles>,
    pub key: SetKey,
    pub reference: FileSetRef,
}

/// Why a revision gives a node no settings.
#[derive(Clone, Debug, PartialEq)]
pub enum Unfit {
    NeedsCpuFacts { for_arguments: bool },
    NeedsCapacity,
    Flawed(Flaw),
}

impl CompiledRevision {
    pub fn new(sources: Vec<(Arc<Frozen>, SourceRef)>) -> Self {
        let mut compiled = Self {
            id: live::id_of(sources.iter().map(|(_, source)| source)),
            on_top: OnTop::new(&sources),
            sources,
            label_keys: Vec::new(),
            looks_at_pods: false,
            for_all: None,
            profiles: OnceLock::new(),
            choices: Mutex::default(),
            inputs: Mutex::default(),
            boots: Mutex::default(),
            settings: Mutex::default(),
        };
        let rules = compiled.rules();
        let keys =
            BTreeSet::from_iter(rules.iter().flat_map(Rule::node_label_keys).map(String::from));
        let (looks_at_pods, has_rules) = (rules.iter().any(Rule::looks_at_pods), !rules.is_empty());
        (compiled.label_keys, compiled.looks_at_pods) = (Vec::from_iter(keys), looks_at_pods);
        compiled.for_all = (!has_rules).then(OnceLock::new);
        compiled
    }

    /// By object.
    pub fn versions(&self) -> BTreeMap<SourceName, SourceRef> {
        self.sources.iter().map(|(_, source)| (source.object.clone(), source.clone())).collect()
    }

    /// The name of the object's RevisionSource.
    pub fn digest_of(&self, object: &SourceName) -> Option<&str> {
        let at = self.sources.binary_search_by_key(&object, |(_, source)| &source.object).ok()?;
        Some(&self.sources[at].1.digest)
    }

    /// The sources of these kinds that can be read, each with what it asks for.
    fn demands(&self, kinds: &[SourceKind]) -> impl Iterator<Item = (&SourceRef, &Demands)> {
        let of_kinds =
            self.sources.iter().filter(|(_, source)| kinds.contains(&source.object.kind));
        of_kinds.filter_map(|(frozen, source)| Some((source, frozen.demands().ok()?)))
    }

    fn tunings(&self) -> impl Iterator<Item = (&SourceRef, &NodeTuning)> {
        self.demands(flaws::PROFILES)
            .filter_map(|(source, demands)| Some((source, demands.tuning.as_ref()?)))
    }

    fn imported(&self) -> Option<&ImportedSettings> {
        self.demands(&[SourceKind::Imported]).find_map(|(_, demands)| demands.imported.as_ref())
    }

    /// The rules that can fit a node of the pool, in the order that they are tried.
    pub fn rules(&self) -> Vec<Rule<'_>> {
        let mut rules = Vec::new();
        for (source, tuning) in self.tunings() {
            for (index, written) in tuning.spec.recommend.iter().enumerate() {
                let leads =
                    [(OWN_POOL, &source.place.own_rules), (WORKER, &source.place.worker_rules)];
                let leads = leads.into_iter().filter(|(_, rules)| rules.contains(&(index as u32)));
                let pools = Vec::from_iter(leads.map(|(pool, _)| pool));
                if !pools.is_empty()
                    || written.machine_config_labels.is_empty()
                    || !written.matches.is_empty()
                {
                    rules.push(Rule::new(tuning, index, pools));
                }
            }
        }
        rules.sort_by_key(Rule::rank);
        rules
    }

    /// The source that a NodeTuning of this name comes from.
    pub fn source_of(&self, tuning: &str) -> Option<&SourceRef> {
        self.tunings().find(|(_, own)| name_of(*own) == tuning).map(|(source, _)| source)
    }

    pub fn resolve(&self, rule: &Rule, cpus: Option<&CpuFacts>, provider: &str) -> Resolution {
        let profiles = self.profiles.get_or_init(|| {
            let tunings = Vec::from_iter(self.tunings().map(|(_, tuning)| tuning));
            Expansions::default().with_catalog(tuning::catalog(&tunings))
        });
        profiles.ask(&(rule.written.profile.clone(), cpus.cloned(), provider.into())).resolution
    }

    /// A mistake in a profile, blamed on the object that holds its line.
    pub fn flaw_in(&self, rule: &Rule, mistake: &Mistake) -> Flaw {
        let holds_line = |tuning: &NodeTuning| {
            mistake.line.as_ref().is_some_and(|line| {
                tuning.spec.profile.iter().any(|profile| profile.name == line.profile)
            })
        };
        let holder =
            self.tunings().find(|(_, tuning)| holds_line(tuning)).map(|(source, _)| source);
        let object = holder.or(self.source_of(rule.owner())).map(|source| source.object.clone());
        Flaw::new(Reason::InvalidConfiguration, mistake.to_string(), object, flaws::PROFILES)
    }

    fn choose(&self, machine: &Machine, host: &NodeFacts) -> Option<ChosenRule> {
        if self.for_all.is_some() {
            return None;
        }
        let choose = || {
            let membership = Membership::In { pool: OWN_POOL, also_worker: machine.is_also_worker };
            let rules = self.rules();
            let Choice { rule, route } = select::choose(&rules, host, &membership)?;
            Some(ChosenRule {
                tuning: rule.owner().into(),
                index: rule.index,
                is_undecided: route == Route::Undecided,
            })
        };
        if self.looks_at_pods {
            return choose();
        }
        let mut key = String::from(if machine.is_also_worker { "+" } else { "" });
        for value in self.label_keys.iter().map(|key| machine.node.label(key)) {
            key += value.unwrap_or("\0");
            key += "\n";
        }
        self.choices.lock().entry(key).or_insert_with(choose).clone()
    }

    /// The digest of the labels and facts that a node's settings are worked out again for. Its kernel
    /// arguments do not follow its CPUs, which they may change.
    pub fn inputs(&self, machine: &Machine, host: &NodeFacts) -> Arc<str> {
        let of_profile = self.inputs_of_profile(machine, host);
        self.basis(machine.node)
            .map_or(of_profile.clone(), |basis| join_inputs(&of_profile, Some(&basis)).into())
    }

    fn inputs_of_profile(&self, machine: &Machine, host: &NodeFacts) -> Arc<str> {
        let rule = self.choose(machine, host);
        if rule.is_none() {
            return Arc::default();
        }
        let class = NodeClass {
            rule,
            cpus: host.cpus.clone(),
            pin: None,
            provider: host.provider().into(),
            is_starting: false,
        };
        let describe = |NodeClass { rule, cpus, provider, .. }: &NodeClass| {
            let rule = rule.as_ref().map(|rule| (&rule.tuning, rule.index));
            let facts =
                cpus.as_ref().map(|cpus| Vec::from_iter(cpus.0.iter().chain(cpus.1.kernel.iter())));
            digest(json!([rule, facts, provider]).to_string().as_bytes()).into()
        };
        self.inputs.lock().entry(class).or_insert_with_key(describe).clone()
    }

    pub fn settings(
        &self,
        machine: &Machine,
        host: &NodeFacts,
    ) -> Result<Arc<NodeSettings>, Unfit> {
        self.with_host_configs(self.settings_below(machine, host)?, host)
    }

    /// The selectors of the HostConfigs that `other` does not have as this has them.
    pub fn selectors_unlike<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a Selector> {
        let differs = |frozen: &&Arc<Frozen>| {
            frozen.spec.object.kind == SourceKind::HostConfig
                && other.digest_of(&frozen.spec.object) != Some(&frozen.digest)
        };
        let edited = self.sources.iter().map(|(frozen, _)| frozen).filter(differs);
        edited.filter_map(|frozen| Some(&frozen.wishes()?.selector))
    }

    /// What the node gets before its HostConfigs go on top.
    pub fn settings_below(
        &self,
        machine: &Machine,
        host: &NodeFacts,
    ) -> Result<Arc<NodeSettings>, Unfit> {
        let class = || NodeClass {
            rule: self.choose(machine, host),
            cpus: host.cpus.clone(),
            pin: host.pin.cloned(),
            provider: host.provider().into(),
            is_starting: machine.is_starting,
        };
        match &self.for_all {
            Some(for_all) => for_all.get_or_init(|| self.work_out(&class())).clone(),
            None => self
                .settings
                .lock()
                .entry(class())
                .or_insert_with_key(|class| self.work_out(class))
                .clone(),
        }
    }

    fn work_out(&self, class: &NodeClass) -> Result<Arc<NodeSettings>, Unfit> {
        let rules = self.rules();
        let giver = self.rule_for_arguments(&rules);
        let tuned =
            giver.map(|(rule, _)| self.tuned_boot(rule, class)).transpose()?.unwrap_or_default();
        let boot = self
            .boots
            .lock()
            .entry(tuned.clone())
            .or_insert_with_key(|tuned| self.boot(tuned, giver))
            .clone()?;
        let runtime = match self.imported().and_then(|imported| imported.runtime.clone()) {
            Some(imported) => Some(imported),
            None => self.runtime(&rules, class)?,
        };
        let mut kubelet = self.kubelet().map_err(Unfit::Flawed)?;
        let is_static =
            kubelet.config.get("cpuManagerPolicy").is_some_and(|policy| policy == "static");
        if let Some(cpus) = tuned.reserved_cpus.as_deref().filter(|_| is_static) {
            kubelet.config.entry("reservedSystemCPUs").or_insert(cpus.into());
        }
        Ok(Arc::new(NodeSettings { boot, tuned, runtime, kubelet, sizes: Vec::new() }))
    }

    /// The first rule whose labels lead to the pool, and the name that its arguments have there.
    fn rule_for_arguments<'r>(&'r self, rules: &'r [Rule<'r>]) -> Option<(&'r Rule<'r>, &'r str)> {
        let rule = rules.iter().find(|rule| rule.pools.contains(&OWN_POOL))?;
        let name = self.source_of(rule.owner())?.place.arguments_as.as_deref()?;
        let is_left_as_it_is = self.sources.iter().any(|(_, source)| {
            source.object.kind == SourceKind::MachineConfig && source.object.name == name
        });
        (rule.is_managed() && !is_left_as_it_is).then_some((rule, name))
    }

    fn tuned_boot(&self, rule: &Rule, class: &NodeClass) -> Result<TunedBoot, Unfit> {
        let pinned = class.pin.as_ref().map(|pin| pins::facts_of(pin, class.cpus.as_ref()));
        match &*self.resolve(rule, pinned.as_ref().or(class.cpus.as_ref()), &class.provider) {
            Ok(resolved) => Ok(TunedBoot {
                arguments: resolved.kernel_arguments.clone(),
                values: resolved.before_kubelet.file(),
                reserved_cpus: resolved.reserved_cpus.clone(),
            }),
            Err(profiles::Error::NeedsCpuFacts) => {
                Err(Unfit::NeedsCpuFacts { for_arguments: true })
            }
            Err(profiles::Error::Invalid(mistake)) => {
                Err(Unfit::Flawed(self.flaw_in(rule, mistake)))
            }
        }
    }

    /// The boot of a node that no profile gives anything.
    pub fn plain_boot(&self) -> Result<Arc<BootSettings>, Unfit> {
        self.boots
            .lock()
            .entry(TunedBoot::default())
            .or_insert_with_key(|tuned| self.boot(tuned, None))
            .clone()
    }

    /// Merges in the order of OpenShift's Machine Config Operator: the role `worker` by name, then the rest by name.
    fn boot(
        &self,
        tuned: &TunedBoot,
        giver: Option<(&Rule, &str)>,
    ) -> Result<Arc<BootSettings>, Unfit> {
        let flawed = |message: String| {
            Unfit::Flawed(Flaw::new(Reason::RenderFailed, message, None, flaws::BOOT))
        };
        let mut of_profile = Demands { arguments: tuned.arguments.clone(), ..Demands::default() };
        if let Some(config) = machine_configs::ignition_with(tuned.values.as_deref()) {
            of_profile.files.add(&config).map_err(|error| flawed(error.to_string()))?;
        }
        let configs = self.demands(&[SourceKind::MachineConfig]);
        let mut parts = Vec::from_iter(configs.map(|(source, demands)| {
            (!source.place.goes_first, &*source.object.name, Some(&source.object), demands)
        }));
        parts.extend(giver.map(|(rule, name)| {
            (!render::goes_first(&rule.written.machine_config_labels), name, None, &of_profile)
        }));
        parts.sort_by_key(|(goes_later, name, ..)| (*goes_later, *name));

        let (mut arguments, mut givers, mut merged) =
            (Vec::new(), Vec::new(), ignition::Merged::default());
        for (_, _, object, demands) in parts {
            arguments.extend(demands.arguments.iter().cloned());
            givers.resize(arguments.len(), object.cloned());
            merged.extend(&demands.files);
        }
        let mut arguments =
            cmdline::parse(&arguments.join(" ")).map_err(|error| flawed(error.to_string()))?;
        let mut files =
            merged.finish().map_err(|error| flawed(error.to_string()))?.unwrap_or_default();
        if let Some(imported) = self.imported() {
            arguments = imported.arguments.clone().unwrap_or(arguments);
            files = imported.files.clone().unwrap_or(files);
        }

        let files = (files != HostFiles::default()).then(|| FileSet::new(Arc::new(files)));
        Ok(Arc::new(BootSettings::new(arguments, files, givers)))
    }

    /// From the CPUs as they are, not as pinned: these settings cannot feed back through a reboot.
    fn runtime(
        &self,
        rules: &[Rule],
        class: &NodeClass,
    ) -> Result<Option<Arc<RuntimeSpec>>, Unfit> {
        let (section, chosen) = (|spec| Some(runtime_section(spec)), class.rule.as_ref());
        let rule = chosen.and_then(|chosen| {
            rules.iter().find(|rule| rule.owner() == chosen.tuning && rule.index == chosen.index)
        });
        let Some(rule) = rule else { return Ok(section(RuntimeSpec::default())) };
        if !rule.is_managed() || chosen.is_some_and(|chosen| chosen.is_undecided) {
            return Ok(None);
        }
        let cpus = class.cpus.clone().map(|live| pins::with_cores_of(class.pin.as_ref(), live));
        let resolution = self.resolve(rule, cpus.as_ref(), &class.provider);
        let settings = match &*resolution {
            Ok(Resolved { settings: Some(settings), .. }) => settings,
            Err(profiles::Error::Invalid(mistake)) => {
                return Err(Unfit::Flawed(self.flaw_in(rule, mistake)));
            }
            _ => return Err(Unfit::NeedsCpuFacts { for_arguments: false }),
        };
        if let Some(excess) = &settings.excess {
            return Err(Unfit::Flawed(self.flaw_in(rule, excess)));
        }
        if settings.is_empty() {
            return Ok(section(RuntimeSpec::default()));
        }
        let deferred = match rule.tuning.annotations().get(DEFERRED_ANNOTATION).map(String::as_str)
        {
            // A node that has just joined runs nothing, so it has no reason to wait.
            Some(when @ ("always" | "update")) if !class.is_starting => Some(Deferred {
                profile: rule.written.profile.clone(),
                always: when == "always",
                digest: None,
            }),
            _ => None,
        };
        Ok(section(RuntimeSpec {
            node_tuning: Some(rule.owner().into()),
            sysctl: settings.sysctl.clone(),
            sysfs: settings.sysfs.clone(),
            settings: settings.others.to_vec(),
            reapply: rule.tuning.spec.on_drift == Some(OnDrift::Reapply),
            reapply_sysctl: rule
                .written
                .operand
                .as_ref()
                .and_then(|operand| operand.tuned_config.as_ref()?.reapply_sysctl),
            deferred,
            ..RuntimeSpec::default()
        }))
    }

    /// Every kubelet of a pool gets the same.
    pub fn kubelet(&self) -> Result<KubeletSpec, Flaw> {
        if let Some(imported) = self.imported().and_then(|imported| imported.kubelet.clone()) {
            return Ok(imported);
        }
        // Another pool's PerformanceProfile may be here only for its profiles.
        let is_for_pool = |source: &SourceRef| {
            source.object.kind != SourceKind::PerformanceProfile
                || !source.place.own_rules.is_empty()
        };
        let all = self.demands(flaws::KUBELET).filter(|(source, _)| is_for_pool(source));
        let all =
            all.filter_map(|(source, demands)| Some((&source.object, demands.kubelet.as_ref()?)));
        kubelet::merge(all).map_err(|Conflict { field, sources: [first, second] }| {
            let message = format!("{first} and {second} set the kubelet's {field} differently; leave it to one of them");
            Flaw { suspects: vec![first.clone(), second.clone()], ..Flaw::new(Reason::KubeletConflict, message, None, flaws::KUBELET) }
        })
    }
}

/// Stands for the pool whose revision it is. No MachineConfigPool can have this name.
const OWN_POOL: &str = "";

/// With its revision.
pub(super) fn runtime_section(spec: RuntimeSpec) -> Arc<RuntimeSpec> {
    Arc::new(RuntimeSpec { revision: revision_of(&spec), format: Some(sections::FORMAT), ..spec })
}

impl BootSettings {
    pub(super) fn new(
        kernel_arguments: Vec<String>,
        files: Option<FileSet>,
        givers: Vec<Option<SourceName>>,
    ) -> Self {
        let host_files = files.as_ref().map(|set| set.files.clone());
        let mut spec = BootSpec {
            kernel_arguments,
            host_files,
            format: Some(sections::FORMAT),
            ..BootSpec::default()
        };
        spec.revision = revision_of_boot(&spec);
        (spec.host_files, spec.files) = (None, files.as_ref().map(|set| set.reference.clone()));
        Self { spec, files, givers }
    }
    /// Whether release 0.2.0 gave the same objects this digest. It passed over `mask: false`.
    pub fn was_stored_as(&self, revision: &str) -> bool {
        let without_unmasking = |set: &FileSet| {
            let mut files = HostFiles::clone(&set.files);
            files.files.retain(|_, file| !file.unmask);
            let host_files = (files != HostFiles::default()).then(|| files.into());
            revision_of_boot(&BootSpec { host_files, ..self.spec.clone() })
        };
        self.spec.revision == revision
            || self.files.as_ref().is_some_and(|set| without_unmasking(set) == revision)
    }
}

impl FileSet {
    pub fn new(files: Arc<HostFiles>) -> Self {
        let digest = sections::revision_of_files(&files);
        let key = SetKey::of(&files, &digest);
        let reference = FileSetRef { digest, name: key.name(), ..FileSetRef::default() };
        Self { files, key, reference }
    }
}
