//! Each PerformanceProfile becomes a NodeTuning and a KubeletConfig, both named `performance-NAME`.
//! Whatever is wrong with a profile leaves those two as they are.

mod check;
mod chosen;
mod kubelet;
mod overrides;
mod profile;
mod status;

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use k8s_openapi::jiff::Timestamp;
use kube::{Resource, ResourceExt};
use serde_json::{Map, Value};

use super::assign::carried_forward;
use super::compile::{Frozen, Library};
use super::tuning::generated_config;
use crate::api::{
    KubeletConfig, KubeletConfigSpec, LeftOutReason, NodeTuning, NodeTuningSpec,
    PerformanceProfile, Recommendation, Section, SectionState, SourceKind, SourceName,
};
use crate::message::some_of;
use crate::model::clocks::Clocks;
use crate::model::conditions::{Conditions, Verdict, holding};
use crate::model::effect::Effect;
use crate::model::fleet::{Fleet, Machine};
use crate::model::known::Unknown;
use crate::model::machine_configs::{MachineConfigApi, is_ours};
use crate::model::object::{ObjectId, Seen, find, name_of};
use crate::model::openshift;
use crate::model::outcome::{Health, Memory, Outcome};
use crate::model::pools::NAME_LABEL_PREFIX;
use crate::model::problem::{Location, Problem, Reason};
use crate::model::views::Guarded;
use crate::model::world::World;
use crate::plan::readiness::Subject;
use crate::profiles::{CpuFacts, Expansions};
use crate::syntax::quantity::Quantity;
use check::{Checked, Hardware, Refusal};
use status::Standing;

/// On what is made of a PerformanceProfile: that profile's name.
const OWNER_ANNOTATION: &str = "nodesmith.io/performance-profile";
/// Marks the same objects. The Machine Config Operator replaces all annotations of a KubeletConfig.
const MADE_LABEL: &str = "nodesmith.io/made-of-performance-profile";
const GENERATED_PREFIX: &str = "performance-";
const PRIORITY: i64 = 20;
const MAX_NOTES: usize = 10;

struct Planner<'a> {
    world: &'a World,
    api: Option<&'a MachineConfigApi<'a>>,
    fleet: Fleet<'a>,
    /// What the profiles of the last pass came to.
    expansions: &'a Expansions,
    clocks: Clocks<'a>,
}

pub fn plan(world: &World, memory: &Memory, now: Timestamp) -> Result<Outcome, Unknown> {
    let mut outcome = Outcome::default();
    let Some(profiles) = world.performance_profiles.optional()? else { return Ok(outcome) };
    let is_orphan = |owner: Option<&str>| owner.is_some_and(|name| find(profiles, name).is_none());
    let (tunings, configs) = (world.tunings.required()?, world.kubelet_configs.optional()?);
    for config in configs.into_iter().flatten() {
        if is_orphan(kubelets_owner(config, world)?) {
            outcome.change(vec![Effect::DeleteKubeletConfig(Seen::of(&**config))]);
        }
    }
    // The NodeTuning goes last, since it may be all that shows whose the KubeletConfig is.
    if outcome.changes.is_empty() {
        for tuning in tunings.iter().filter(|tuning| is_orphan(owner_of(&***tuning))) {
            outcome.change(vec![Effect::DeleteTuning(Seen::of(&**tuning))]);
        }
    }
    if profiles.is_empty() {
        return Ok(outcome);
    }
    let api = world.machine_config_api()?;
    let states = carried_forward(world, &Library::new(world, api.as_ref(), &memory.memo)?)?;
    let fleet = Fleet::with_states(world, &states, api.as_ref())?;
    let clocks = Clocks::new(&memory.first_seen, now);
    let planner =
        Planner { world, api: api.as_ref(), fleet, expansions: &memory.expansions, clocks };
    for stored in profiles {
        let id = ObjectId::of(&**stored);
        let checked = stored
            .0
            .as_ref()
            .map_err(|invalid| Refusal("spec", invalid.error.clone()))
            .and_then(|one| planner.check(one, profiles));
        let mut standing = match &checked {
            Ok(checked) => planner.follow(checked, &mut outcome)?,
            Err(refusal) => {
                let problem =
                    Problem::new(id.clone(), Reason::InvalidConfiguration, refusal.to_string());
                Standing::Degraded(vec![Problem {
                    at: Some(Location::field(refusal.0)),
                    ..problem
                }])
            }
        };
        if let (Standing::Progressing(_), Some((_, error))) = (&standing, memory.failures.first()) {
            standing =
                Standing::Degraded(vec![Problem::new(id.clone(), Reason::WriteFailed, error)]);
        }
        let problems =
            if let Standing::Degraded(problems) = &standing { &problems[..] } else { &[] };
        outcome
            .events
            .extend(problems.iter().map(|one| id.clone().warning(one.reason.name(), &one.message)));
        outcome.problems.extend(problems.iter().cloned());
        outcome.health.push(Health {
            kind: "PerformanceProfile",
            name: id.name.clone(),
            is_degraded: !problems.is_empty(),
            failed_nodes: 0,
        });
        let warnings = checked
            .as_ref()
            .map(|checked| {
                [
                    status::warnings(checked),
                    Vec::from_iter(planner.note_unselected(checked)),
                    Vec::from_iter(planner.overridden(checked)),
                    planner.notes_of_nodes(checked),
                ]
                .concat()
            })
            .unwrap_or_default();
        outcome.problems.extend(
            warnings.iter().map(|text| Problem::new(id.clone(), Reason::NotCarriedOut, text)),
        );
        let Ok(profile) = &stored.0 else { continue };
        let tuned = Some(generated_name(profile)).filter(|name| {
            find(world.tunings.required().map_or(&[][..], Vec::as_slice), name).is_some()
        });
        let mut status = status::status(profile, &standing, tuned, warnings, now);
        let previous = profile.status.as_ref().map_or(&[][..], |status| &status.conditions);
        let conditions = Conditions { previous, generation: profile.metadata.generation, now };
        let pools = checked.as_ref().map(|checked| planner.pools(checked)).unwrap_or_default();
        let verdict = match &standing {
            Standing::Left(reason, message)
                if [Reason::Undone.name(), "Overridden"].contains(reason) =>
            {
                Verdict::stalled(reason, message)
            }
            Standing::Left(reason, message) if *reason != "NoNodes" => {
                Verdict::reconciling(reason, message)
            }
            _ => Subject {
                object: SourceName { kind: SourceKind::PerformanceProfile, name: id.name.clone() },
                digest: Some(&Frozen::of_profile(profile).digest),
                pools: pools.iter().filter_map(|pool| planner.fleet.pools.get(pool)).collect(),
                was_ready: conditions.was_ready(),
                problem: holding(&status.conditions, "Degraded"),
                pending: holding(&status.conditions, "Progressing").map(|(_, message)| message),
            }
            .verdict(world)?,
        };
        status.conditions.extend(conditions.of_verdict(&verdict));
        if profile.status.as_ref() != Some(&status) {
            outcome.reports.push(Effect::SetPerformanceStatus(Seen::of(profile), status));
        }
    }
    planner.clocks.finish(&mut outcome);
    Ok(outcome)
}

/// The name of the PerformanceProfile that the object is made of.
pub fn owner_of(object: &impl Resource) -> Option<&str> {
    let is_marked = object.labels().contains_key(MADE_LABEL)
        || object.annotations().contains_key(OWNER_ANNOTATION);
    name_of(object).strip_prefix(GENERATED_PREFIX).filter(|_| is_marked)
}

/// As [`owner_of`]. One that has lost its annotation to the Machine Config Operator, and has no
/// label yet, belongs to the profile of its NodeTuning, which is never made beside another's.
fn kubelets_owner<'a>(
    config: &'a Guarded<KubeletConfig>,
    world: &'a World,
) -> Result<Option<&'a str>, Unknown> {
    if owner_of(config).is_some() || !*world.mco_runs.required()? {
        return Ok(owner_of(config));
    }
    Ok(find(world.tunings.required()?, name_of(config)).and_then(owner_of))
}

/// Whether an annotation of a PerformanceProfile changes what hosts get.
pub fn changes_settings(annotation: &str) -> bool {
    annotation == check::SNIPPET_ANNOTATION
        || annotation.starts_with("performance.openshift.io/")
            && !annotation.ends_with("/pause-reconcile")
}

/// The NodeTuning and the kubelet's fields that a profile stands for.
pub fn parts(profile: &PerformanceProfile) -> Result<(NodeTuning, Map<String, Value>), String> {
    let checked = check::check(profile).map_err(|refusal| refusal.to_string())?;
    Ok((
        NodeTuning::new(&generated_name(profile), tuning_spec(&checked)),
        kubelet::settings(&checked),
    ))
}

/// Whether the objects that are made of the profile say what it says now.
pub fn is_written(profile: &PerformanceProfile, world: &World) -> Result<bool, Unknown> {
    let (Ok((wanted, fields)), name) = (parts(profile), generated_name(profile)) else {
        return Ok(false);
    };
    let tuning = find(world.tunings.required()?, &name).and_then(|tuning| tuning.0.as_ref().ok());
    let config =
        world.kubelet_configs.optional()?.and_then(|all| find(all, &name)?.0.as_ref().ok());
    Ok(tuning.is_some_and(|tuning| tuning.spec == wanted.spec && owner_of(tuning).is_some())
        && config.is_some_and(|config| config.spec.kubelet_config == fields))
}

fn generated_name(profile: &PerformanceProfile) -> String {
    [GENERATED_PREFIX, name_of(profile)].concat()
}

/// `wanted`, to be made or to replace `stored`.
fn in_place_of<K: Resource<DynamicType = ()>>(
    stored: Option<&Guarded<K>>,
    mut wanted: K,
    profile: &PerformanceProfile,
) -> Box<K> {
    stored.inspect(|stored| wanted.meta_mut().clone_from(stored.meta()));
    wanted.meta_mut().managed_fields = None;
    wanted.annotations_mut().insert(OWNER_ANNOTATION.into(), profile.name_any());
    wanted.labels_mut().insert(MADE_LABEL.into(), "true".into());
    wanted.into()
}

impl Planner<'_> {
    fn pools(&self, checked: &Checked) -> Vec<&str> {
        self.api.map(|api| api.pools.taking(&[checked.label.clone()].into())).unwrap_or_default()
    }

    fn check<'p>(
        &self,
        profile: &'p PerformanceProfile,
        all: &[Arc<Guarded<PerformanceProfile>>],
    ) -> Result<Checked<'p>, Refusal> {
        let checked = check::check(profile)?;
        if profile.spec.cpu.reserved_cores.is_some() && self.world.mco_runs.required() == Ok(&true)
        {
            let problem = "OpenShift gives every node of a pool the same CPUs; list them in reserved and isolated";
            return Err(Refusal("spec.cpu.reservedCores", problem.into()));
        }
        // The older of two keeps its pool. One that is only in a file counts as the newer.
        let age = |one: &PerformanceProfile| {
            (one.creation_timestamp().map_or(Timestamp::MAX, |time| time.0), one.name_any())
        };
        let mut older = all
            .iter()
            .filter_map(|one| one.0.as_ref().ok())
            .filter(|other| age(other) < age(profile));
        if let Some(other) = older.find(|other| {
            other.spec.node_selector == profile.spec.node_selector
                || check::check(other).is_ok_and(|other| other.label == checked.label)
        }) {
            return Err(Refusal(
                "spec.nodeSelector",
                format!("PerformanceProfile {} is for the same nodes", name_of(other)),
            ));
        }
        for (Machine { node, .. }, facts) in self.members(&checked) {
            let architecture = facts
                .and_then(|facts| facts.0.get("architecture"))
                .or(node.label("kubernetes.io/arch"));
            let memory =
                node.content.capacity.get("memory").and_then(|text| Quantity::parse(text).ok());
            checked.check_on(&Hardware {
                node: node.name(),
                present: facts.and_then(|facts| facts.list("present").ok()),
                siblings: facts.and_then(|facts| facts.1.cores.get("siblings")).unwrap_or_default(),
                is_arm: architecture.map(|name| ["aarch64", "arm64"].contains(&name)),
                memory,
            })?;
        }
        if self.world.mco_runs.required() == Ok(&false) {
            let fields = kubelet::settings(&checked);
            let each = fields
                .iter()
                .try_for_each(|(field, value)| crate::syntax::kubelet::check_field(field, value));
            each.and_then(|()| crate::syntax::kubelet::check_whole(&fields.clone().into()))
                .map_err(|refusal| {
                    Refusal(
                        "metadata.annotations",
                        format!("{}: {refusal}", check::SNIPPET_ANNOTATION),
                    )
                })?;
        }
        Ok(checked)
    }

    /// The nodes of the profile's pool, with their CPUs where those are known.
    fn members(&self, checked: &Checked) -> Vec<(&Machine<'_>, Option<&CpuFacts>)> {
        let (pools, facts) = (self.pools(checked), self.world.cpu_facts.optional().ok().flatten());
        let members = self
            .fleet
            .machines
            .iter()
            .filter(|one| one.pool.is_some_and(|pool| pools.contains(&pool)));
        members.map(|one| (one, facts.and_then(|all| all.get(one.name())))).collect()
    }

    /// What its hosts have to say, and the CPUs that it leaves out.
    fn notes_of_nodes(&self, checked: &Checked) -> Vec<String> {
        let named = [&checked.reserved, &checked.isolated, &checked.offlined, &checked.shared];
        let mut alike = BTreeMap::<_, Vec<_>>::new();
        for (machine, facts) in self.members(checked) {
            let online = facts.and_then(|facts| facts.list("online").ok()).unwrap_or_default();
            let others = named.iter().fold(online, |rest, cpus| rest.without(cpus));
            let unnamed = (!others.0.is_empty() && checked.spec.cpu.reserved_cores.is_none()).then(|| format!("the CPUs {} are in no list, so a pod may get them as its own although they are not isolated", others.packed()));
            let said = machine.status(Section::Runtime).filter(|status| {
                status.state == SectionState::Applied && !status.message.is_empty()
            });
            for note in unnamed.into_iter().chain(said.map(|status| status.message.clone())) {
                alike.entry(note).or_default().push(machine.name());
            }
        }
        alike
            .into_iter()
            .take(MAX_NOTES)
            .map(|(note, nodes)| format!("on {}: {note}", some_of(nodes)))
            .collect()
    }

    /// The nodes that do not run the real-time kernel which the profile asks for.
    fn without_real_time_kernel(&self, checked: &Checked) -> String {
        let is_stock = |facts: &CpuFacts| {
            facts.kernel().is_ok_and(|name| !name.contains("rt") && !name.contains("realtime"))
        };
        let members =
            self.members(checked).into_iter().filter(|_| check::has_real_time_kernel(checked.spec));
        some_of(
            members
                .filter(|(_, facts)| facts.is_some_and(is_stock))
                .map(|(machine, _)| machine.name()),
        )
    }

    /// A pool gets the profile as a whole, whatever the profile's `nodeSelector` says.
    fn note_unselected(&self, checked: &Checked) -> Option<String> {
        let (key, value) = checked.spec.node_selector.first_key_value()?;
        let members = self.members(checked).into_iter().map(|(machine, _)| machine);
        let others =
            some_of(members.filter(|one| one.node.label(key) != Some(value)).map(|one| one.name()));
        (!others.is_empty()).then(|| format!("its pool also has nodes that nodeSelector does not select, and they get it too: {others}"))
    }

    fn overridden(&self, checked: &Checked) -> Option<String> {
        let configs = self.world.host_configs().ok()?.iter().flat_map(|config| &config.0);
        overrides::find(
            configs,
            &Vec::from_iter(self.members(checked).into_iter().map(|one| one.0)),
        )
    }

    /// Takes the next step for a profile that has passed its checks.
    fn follow(&self, checked: &Checked, outcome: &mut Outcome) -> Result<Standing, Unknown> {
        let (profile, name) = (checked.object, generated_name(checked.object));
        let blame = |reason, message: &str| Problem::new(ObjectId::of(profile), reason, message);
        let degraded = |reason, message: &str| Ok(Standing::Degraded(vec![blame(reason, message)]));
        if check::is_on(profile, "pause-reconcile") {
            return Ok(Standing::Left(
                "Paused",
                "it has the annotation performance.openshift.io/pause-reconcile".into(),
            ));
        }
        let Some((api, configs)) = self.api.zip(self.world.kubelet_configs.optional()?) else {
            return degraded(
                Reason::MachineConfigApiMissing,
                "the cluster lacks MachineConfig or KubeletConfig; set the Helm value machineConfigAPI.install=true",
            );
        };
        let pools = self.pools(checked);
        let is_ntos =
            |name: &str| name.starts_with("50-nto-") || name.starts_with("50-performance-");
        let mut of_nto =
            api.configs().filter(|config| is_ntos(name_of(*config)) && !is_ours(config));
        if let Some(config) = of_nto.find(|config| {
            api.pools.taking(config.labels()).iter().any(|pool| pools.contains(pool))
        }) {
            let message = format!(
                "OpenShift's Node Tuning Operator tunes this pool through MachineConfig {}, so nodesmith leaves it alone",
                name_of(config)
            );
            return degraded(Reason::ManagedByNto, &message);
        }
        let (tuning, config) = (find(self.world.tunings.required()?, &name), find(configs, &name));
        let config_owner = config.map(|config| kubelets_owner(config, self.world)).transpose()?;
        if tuning.is_some_and(|tuning| owner_of(tuning).is_none()) || config_owner == Some(None) {
            return degraded(
                Reason::NameTaken,
                &format!(
                    "a NodeTuning or KubeletConfig {name} exists but is not nodesmith's; delete or rename it"
                ),
            );
        }
        let spec = tuning_spec(checked);
        if tuning.and_then(|one| one.0.as_ref().ok()).is_none_or(|stored| stored.spec != spec) {
            outcome.change(vec![Effect::PutTuning(in_place_of(
                tuning,
                NodeTuning::new(&name, spec),
                profile,
            ))]);
            return Ok(Standing::Progressing(format!("NodeTuning {name} is being written")));
        }
        let Some(conditions) = tuning.and_then(|tuning| status::judgement(tuning.0.as_ref().ok()?))
        else {
            return Ok(Standing::Progressing(format!("NodeTuning {name} is being checked")));
        };
        let problem =
            status::problem_in(conditions).map(|(reason, message)| blame(reason, message));
        let ([pool], true) =
            (&pools[..], problem.iter().all(|problem| problem.reason == Reason::NodeFailed))
        else {
            return Ok(Standing::Degraded(Vec::from_iter(problem)));
        };
        if let Some(other) = chosen::find_other(
            self.world,
            api,
            &self.fleet,
            pool,
            &[profile::PREFIX, name_of(profile)].concat(),
            self.expansions,
            outcome,
        )? {
            return degraded(Reason::ProfileConflict, &other);
        }
        // The kubelet's settings come last, so a profile whose two objects are written has passed every check.
        let spec = self.kubelet_spec(checked, pool)?;
        let Some(config) =
            config.and_then(|one| one.0.as_ref().ok()).filter(|stored| stored.spec == spec)
        else {
            outcome.change(vec![Effect::PutKubeletConfig(in_place_of(
                config,
                KubeletConfig::new(&name, spec),
                profile,
            ))]);
            return Ok(Standing::Progressing(format!("KubeletConfig {name} is being written")));
        };
        let object =
            SourceName { kind: SourceKind::PerformanceProfile, name: name_of(profile).into() };
        let left_out = self
            .fleet
            .pools
            .get(pool)
            .and_then(|pool| pool.rollout().held_edits().find(|edit| edit.object == object));
        let standing = match (problem, left_out) {
            (Some(problem), _) => Standing::Degraded(vec![problem]),
            (_, Some(edit)) if edit.reason == LeftOutReason::Failed => {
                Standing::Degraded(vec![blame(Reason::RolloutFailed, &edit.message)])
            }
            (_, Some(edit)) if edit.reason == LeftOutReason::Undone => {
                Standing::Left(Reason::Undone.name(), edit.message.clone())
            }
            _ if *self.world.mco_runs.required()? => self.under_mco(profile, pool, config, api),
            _ => match (
                status::on_nodes(
                    &self.fleet,
                    pool,
                    self.is_in_target(profile, pool)?,
                    config,
                    blame,
                ),
                self.without_real_time_kernel(checked),
            ) {
                (Standing::Available, nodes) if !nodes.is_empty() => Standing::Left(
                    "NoRealTimeKernel",
                    format!(
                        "all else is in effect, but {nodes} must still be given a real-time kernel"
                    ),
                ),
                (standing, _) => standing,
            },
        };
        Ok(match (standing, self.overridden(checked)) {
            (Standing::Available, Some(message)) => Standing::Left("Overridden", message),
            (standing, _) => standing,
        })
    }

    /// Follows the statuses that the Machine Config Operator writes.
    fn under_mco(
        &self,
        profile: &PerformanceProfile,
        pool: &str,
        config: &KubeletConfig,
        api: &MachineConfigApi,
    ) -> Standing {
        let verdict = openshift::verdict_on(config);
        if let Some(Err(message)) = verdict {
            return Standing::Degraded(vec![Problem::new(
                ObjectId::of(profile),
                Reason::RenderFailed,
                message,
            )]);
        }
        // For some seconds after an edit, the pool still says that it is updated.
        let clock = format!("handed over/{}/{:?}", name_of(profile), profile.metadata.generation);
        let has_had_time = || {
            status::is_available(profile) || self.clocks.has_lasted(clock, openshift::RENDER_TIME)
        };
        let members = || self.fleet.machines.iter().filter(|one| one.pool == Some(pool));
        match () {
            () if verdict.is_none() || !has_had_time() || !openshift::has_rolled_out(pool, generated_config(pool, api), api) => {
                Standing::Progressing(format!("waiting for the Machine Config Operator to update pool {pool}"))
            }
            () if members().next().is_none() => Standing::Left("NoNodes", format!("pool {pool} has no nodes")),
            () if self.world.has_applier.required() != Ok(&true) => Standing::Left(
                "NoApplier",
                "its arguments and kubelet settings are in effect; the rest needs the Helm value applier.enabled=true".into(),
            ),
            () if self.is_in_target(profile, pool) != Ok(true) || !members().all(|one| self.fleet.has_target(one)) => {
                Standing::Progressing("waiting for the appliers; `nodesmith status` says what they wait for".into())
            }
            () => Standing::Available,
        }
    }

    /// Whether the pool's target has the profile as it stands.
    fn is_in_target(&self, profile: &PerformanceProfile, pool: &str) -> Result<bool, Unknown> {
        let revisions = self.world.revisions.required()?;
        let target = self
            .fleet
            .pools
            .get(pool)
            .and_then(|pool| find(revisions, &pool.rollout().target.id.0)?.0.as_ref().ok());
        let digest = Frozen::of_profile(profile).digest;
        Ok(target
            .is_some_and(|target| target.spec.sources.iter().any(|source| source.digest == digest)))
    }

    fn kubelet_spec(&self, checked: &Checked, pool: &str) -> Result<KubeletConfigSpec, Unknown> {
        let own_labels = self
            .fleet
            .pools
            .get(pool)
            .and_then(|pool| Some(pool.object?.labels().clone()))
            .filter(|labels| !labels.is_empty());
        let labels = match (&checked.spec.machine_config_pool_selector, own_labels) {
            (given, _) if *self.world.mco_runs.required()? && !given.is_empty() => given.clone(),
            // The Machine Config Operator goes only by the labels that a pool really has.
            (_, Some(own)) if *self.world.mco_runs.required()? => own,
            _ => [([NAME_LABEL_PREFIX, pool].concat(), String::new())].into(),
        };
        let selector = LabelSelector { match_labels: Some(labels), match_expressions: None };
        Ok(KubeletConfigSpec {
            machine_config_pool_selector: Some(selector),
            kubelet_config: kubelet::settings(checked),
            ..KubeletConfigSpec::default()
        })
    }
}

fn tuning_spec(checked: &Checked) -> NodeTuningSpec {
    let rule = Recommendation {
        profile: [profile::PREFIX, name_of(checked.object)].concat(),
        priority: PRIORITY,
        machine_config_labels: [checked.label.clone()].into(),
        ..Recommendation::default()
    };
    NodeTuningSpec {
        profile: profile::profiles(checked),
        recommend: vec![rule],
        ..NodeTuningSpec::default()
    }
}
