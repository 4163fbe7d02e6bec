//! Each PerformanceProfile becomes a NodeTuning and a KubeletConfig, both named `performance-NAME`.
//! Whatever is wrong with a profile leaves those two as they are.

mod check;
mod chosen;
mod kubelet;
mod nodes;
mod overrides;
mod profile;
mod status;
mod steps;

use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use kube::{Resource, ResourceExt};
use serde_json::{Map, Value};

use super::assign::carried_forward;
use super::compile::{Frozen, Library};
use crate::api::{
    KubeletConfig, NodeTuning, NodeTuningSpec, PerformanceProfile, Recommendation, SourceKind,
    SourceName,
};
use crate::model::clocks::Clocks;
use crate::model::conditions::{Conditions, Verdict, holding};
use crate::model::effect::Effect;
use crate::model::fleet::{Fleet, Machine};
use crate::model::known::Unknown;
use crate::model::machine_configs::MachineConfigApi;
use crate::model::object::{ObjectId, Seen, find, name_of};
use crate::model::outcome::{Health, Memory, Outcome};
use crate::model::problem::{Location, Problem, Reason};
use crate::model::views::Guarded;
use crate::model::world::World;
use crate::plan::readiness::Subject;
use crate::profiles::Expansions;
use crate::syntax::quantity::Quantity;
use check::{Checked, Hardware, Refusal};
use status::Standing;

/// On what is made of a PerformanceProfile: that profile's name.
const OWNER_ANNOTATION: &str = "nodesmith.io/performance-profile";
/// Marks the same objects. The Machine Config Operator replaces all annotations of a KubeletConfig.
const MADE_LABEL: &str = "nodesmith.io/made-of-performance-profile";
const GENERATED_PREFIX: &str = "performance-";
const PRIORITY: i64 = 20;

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
