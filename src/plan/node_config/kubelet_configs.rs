//! What each KubeletConfig asks of which pools, and the status that says how far it has come.

use std::collections::BTreeSet;

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use serde_json::Value;

use super::timing::LatencyTiming;
use crate::api::{
    KubeletConfig, KubeletConfigStatus, KubeletSpec, LeftOutEdit, LeftOutReason, NodeConfig,
    Section, SectionState, SourceKind, SourceName,
};
use crate::message::{some_of, some_sentences};
use crate::model::conditions::{Conditions, for_pool, standard};
use crate::model::effect::Effect;
use crate::model::fleet::{Fleet, Machine};
use crate::model::known::Unknown;
use crate::model::machine_configs::MachineConfigApi;
use crate::model::object::{ObjectId, Seen, name_of};
use crate::model::outcome::{Health, Outcome};
use crate::model::pools::NAME_LABEL_PREFIX;
use crate::model::problem::{Location, Problem, Reason};
use crate::model::views::Guarded;
use crate::model::world::World;
use crate::plan::compile::Frozen;
use crate::plan::host_configs::selector_of;
use crate::plan::kubelet::{AUTO_SIZING, Conflict, has_all, merge, of_fields};
use crate::plan::performance;
use crate::plan::readiness::Subject;
use crate::syntax::kubelet;
use crate::syntax::selector::Selector;

/// Every node's NodeState holds a copy.
const MAX_BYTES: usize = 64 * 1024;

/// One KubeletConfig, checked.
pub struct Request<'a> {
    pub object: &'a Guarded<KubeletConfig>,
    pub pools: BTreeSet<String>,
    pub settings: Result<KubeletSpec, Problem>,
}

/// Where the Machine Config Operator runs, it carries them out, so there are none.
pub fn requests<'a>(
    world: &'a World,
    api: Option<&MachineConfigApi>,
) -> Result<Vec<Request<'a>>, Unknown> {
    if *world.mco_runs.required()? {
        return Ok(Vec::new());
    }
    Ok(world
        .kubelet_configs
        .optional()?
        .into_iter()
        .flatten()
        .map(|object| Request::of(object, api))
        .collect())
}

fn pools_of(
    config: &KubeletConfig,
    api: Option<&MachineConfigApi>,
) -> Result<BTreeSet<String>, (Reason, String)> {
    let written = config
        .spec
        .machine_config_pool_selector
        .as_ref()
        .ok_or((Reason::InvalidConfiguration, "it is required".into()))?;
    let selector = Selector::new(written)
        .map_err(|error| (Reason::InvalidConfiguration, error.to_string()))?;
    let selected = api.iter().flat_map(|api| api.pool_objects).filter(|pool| {
        selector.matches(|key| {
            match key.strip_prefix(NAME_LABEL_PREFIX) == Some(name_of(&***pool)) {
                true => Some(""),
                false => pool.labels().get(key).map(String::as_str),
            }
        })
    });
    let pools = BTreeSet::from_iter(selected.map(|pool| pool.name_any()));
    let advice = || {
        (
            Reason::NoMatchingPool,
            format!(
                "it selects no pool; for the pool NAME, select the label {NAME_LABEL_PREFIX}NAME"
            ),
        )
    };
    Some(pools).filter(|pools| !pools.is_empty()).ok_or_else(advice)
}

fn settings_of(config: &KubeletConfig) -> Result<KubeletSpec, kubelet::Refusal> {
    let mut fields = config.spec.kubelet_config.clone();
    fields.retain(|field, value| !["apiVersion", "kind"].contains(&&**field) && !value.is_null());
    if Value::from(fields.clone()).to_string().len() > MAX_BYTES {
        kubelet::refuse("*", format!("it is over the limit of {MAX_BYTES} bytes"))?;
    }
    fields.iter().try_for_each(|(field, value)| kubelet::check_field(field, value))?;
    kubelet::check_part(&Value::from(fields.clone()))?;
    fields.extend(
        (config.spec.auto_sizing_reserved == Some(true)).then(|| (AUTO_SIZING.into(), true.into())),
    );
    Ok(of_fields(fields))
}

/// Each field that two objects set differently for one pool, on both of those objects.
pub fn conflicts(
    requests: &[Request],
    config: Option<&NodeConfig>,
    timing: &LatencyTiming,
    fleet: &Fleet,
) -> Vec<Problem> {
    let mut problems = BTreeSet::new();
    for pool in fleet.pools.values() {
        let own = requests.iter().filter(|request| request.pools.contains(pool.name));
        let mut all = Vec::from_iter(own.filter_map(|request| {
            Some((ObjectId::of(request.object), request.settings.clone().ok()?))
        }));
        if let Some((config, heartbeat)) =
            config.zip(fleet.members(pool).find_map(|machine| timing.heartbeat(machine)))
        {
            let node_status_update_frequency = Some(heartbeat.node_status_update_frequency.clone());
            all.insert(
                0,
                (
                    ObjectId::of(config),
                    KubeletSpec { node_status_update_frequency, ..KubeletSpec::default() },
                ),
            );
        }
        if let Err(Conflict { field, sources: [first, second] }) =
            merge(all.iter().map(|(object, settings)| (object, settings)))
        {
            let message = format!(
                "{} {} and {} {} set the kubelet's {field} differently; leave it to one of them",
                first.kind, first.name, second.kind, second.name
            );
            problems.extend(
                [first, second]
                    .map(|object| Problem::new(object.clone(), Reason::KubeletConflict, &message)),
            );
        }
    }
    problems.into_iter().collect()
}

impl<'a> Request<'a> {
    fn of(object: &'a Guarded<KubeletConfig>, api: Option<&MachineConfigApi>) -> Self {
        let problem = |reason, field: &str, message: String| Problem {
            at: Some(Location::field(field)),
            ..Problem::new(ObjectId::of(object), reason, message)
        };
        let config = match &object.0 {
            Ok(config) => config,
            Err(invalid) => {
                return Self {
                    object,
                    pools: BTreeSet::new(),
                    settings: Err(problem(Reason::Malformed, "spec", invalid.error.clone())),
                };
            }
        };
        let pools = pools_of(config, api).map_err(|(reason, why)| {
            problem(
                reason,
                "spec.machineConfigPoolSelector",
                format!("spec.machineConfigPoolSelector: {why}"),
            )
        });
        let spec = &config.spec;
        let foreign = [
            ("logLevel", spec.log_level.is_some()),
            ("tlsSecurityProfile", spec.tls_security_profile.is_some()),
        ];
        let settings = match foreign.into_iter().find(|(_, is_set)| *is_set) {
            Some((field, _)) => Err(problem(
                Reason::Unsupported,
                &format!("spec.{field}"),
                format!("spec.{field}: only OpenShift carries it out; remove it"),
            )),
            None => settings_of(config).map_err(|refusal| {
                problem(
                    Reason::InvalidConfiguration,
                    &format!("spec.kubeletConfig.{}", refusal.field),
                    format!("spec.kubeletConfig.{refusal}"),
                )
            }),
        };
        match pools {
            Ok(pools) => Self { object, settings, pools },
            Err(problem) => {
                Self { object, settings: settings.and(Err(problem)), pools: Default::default() }
            }
        }
    }

    fn selects(&self, machine: &Machine) -> bool {
        machine.pool.is_some_and(|pool| self.pools.contains(pool))
    }

    /// The edit of this object, or of the PerformanceProfile that it is made of, that a pool does without.
    fn left_out<'f>(&self, fleet: &Fleet<'f>) -> Option<&'f LeftOutEdit> {
        let object = match performance::owner_of(self.object) {
            Some(profile) => {
                SourceName { kind: SourceKind::PerformanceProfile, name: profile.into() }
            }
            None => {
                SourceName { kind: SourceKind::KubeletConfig, name: name_of(self.object).into() }
            }
        };
        fleet
            .pools
            .values()
            .flat_map(|pool| pool.rollout().held_edits())
            .find(|edit| edit.object == object)
    }

    /// Writes the status that says how far it has come.
    pub fn report(
        &self,
        fleet: &Fleet,
        conflicts: &[Problem],
        world: &World,
        now: Timestamp,
        outcome: &mut Outcome,
    ) -> Result<(), Unknown> {
        let (host_configs, has_applier) = (world.host_configs()?, *world.has_applier.required()?);
        let id = ObjectId::of(self.object);
        let mut problems = Vec::from_iter(
            self.settings
                .as_ref()
                .err()
                .into_iter()
                .chain(conflicts.iter().filter(|one| one.object == id))
                .cloned(),
        );
        let (mut pending, mut silent, mut failures, mut count) =
            (Vec::new(), Vec::new(), Vec::new(), 0);
        let above = host_configs
            .iter()
            .flat_map(|config| &config.0)
            .map(|config| &config.spec)
            .filter(|spec| !spec.kubelet.is_empty());
        let above =
            Vec::from_iter(above.filter_map(|spec| Some((selector_of(spec).ok()?, &spec.kubelet))));
        for machine in fleet.machines.iter().filter(|one| self.selects(one)) {
            count += 1;
            let stored = machine.state.and_then(|state| state.spec.kubelet.as_ref());
            let is_current = self.settings.as_ref().is_ok_and(|settings| {
                // A HostConfig has the last word on its own fields.
                let mut own = settings.clone();
                for (_, fields) in above
                    .iter()
                    .filter(|(selector, _)| selector.matches(|key| machine.node.label(key)))
                {
                    own.config.retain(|field, _| !fields.contains_key(field));
                }
                has_all(stored.unwrap_or(&KubeletSpec::default()), &own)
            });
            let name = machine.name();
            match machine.status(Section::Kubelet).map(|status| (status.state, &status.message)) {
                _ if !is_current && !has_applier => silent.push(name),
                None if is_current && machine.revision(Section::Kubelet).is_some() => {
                    silent.push(name)
                }
                Some((SectionState::Failed | SectionState::Unsupported, why)) if is_current => {
                    failures.push(format!("node {name}: {why}"))
                }
                None | Some((SectionState::Applied, _))
                    if is_current && machine.claim_for(Section::Kubelet).is_none() => {}
                _ => pending.push(
                    name.to_owned()
                        + &fleet
                            .paused_pool(machine)
                            .map(|pool| format!(" (pool {pool} is paused)"))
                            .unwrap_or_default(),
                ),
            }
        }
        problems.extend(
            (!failures.is_empty())
                .then(|| Problem::new(id.clone(), Reason::NodeFailed, some_sentences(&failures))),
        );
        let left_out = self.left_out(fleet);
        if let Some(edit) = left_out.filter(|edit| edit.reason == LeftOutReason::Failed) {
            problems.push(Problem::new(id.clone(), Reason::RolloutFailed, &edit.message));
        }
        let obstacle = match problems.first() {
            Some(first) => {
                Some((first.reason.name(), some_sentences(problems.iter().map(|one| &one.message))))
            }
            None if let Some(edit) =
                left_out.filter(|edit| edit.reason == LeftOutReason::Undone) =>
            {
                Some((Reason::Undone.name(), edit.message.clone()))
            }
            None if !pending.is_empty() => Some((
                "Applying",
                format!(
                    "waiting for {}; `nodesmith explain NODE` says what each waits for",
                    some_of(pending)
                ),
            )),
            None if !silent.is_empty() => Some((
                "NoApplier",
                format!(
                    "no applier has reported for {}; the Helm value applier.enabled=true turns it on",
                    some_of(silent)
                ),
            )),
            None => None,
        };
        let (is_applied, is_degraded) = (obstacle.is_none(), !problems.is_empty());
        let (reason, message) = obstacle.unwrap_or_else(|| {
            (
                "AsExpected",
                format!("it is in effect on all {count} nodes of {}", some_of(&self.pools)),
            )
        });
        outcome.health.push(Health {
            kind: "KubeletConfig",
            name: id.name.clone(),
            is_degraded,
            failed_nodes: failures.len(),
        });
        outcome
            .events
            .extend(problems.iter().map(|one| id.clone().warning(one.reason.name(), &one.message)));
        outcome.problems.extend(problems);

        let Ok(config) = &self.object.0 else { return Ok(()) };
        let previous = Vec::from_iter(
            config.status.iter().flat_map(|status| &status.conditions).filter_map(standard),
        );
        let conditions =
            Conditions { previous: &previous, generation: config.metadata.generation, now };
        let verdict = if is_degraded { "Failure" } else { "Success" };
        let made = [("Applied", is_applied), ("Degraded", is_degraded), (verdict, true)];
        let object = SourceName { kind: SourceKind::KubeletConfig, name: id.name.clone() };
        let settings =
            self.settings.as_ref().ok().filter(|_| performance::owner_of(config).is_none());
        let digest = settings.map(|settings| {
            Frozen::new(object.kind, &object.name, settings, Default::default()).digest
        });
        let subject = Subject {
            object,
            digest: digest.as_deref(),
            pools: self.pools.iter().filter_map(|pool| fleet.pools.get(&**pool)).collect(),
            was_ready: is_applied,
            problem: is_degraded.then_some((reason, &message)),
            pending: (!is_applied).then_some(&message),
        };
        let made = made.map(|(type_, holds)| conditions.make(type_, holds, reason, &message));
        // OpenShift's tools read the last condition as the verdict.
        let all = conditions.of_verdict(&subject.verdict(world)?).into_iter().chain(made);
        let status = KubeletConfigStatus {
            observed_generation: config.metadata.generation,
            conditions: all.map(for_pool).collect(),
        };
        if config.status.as_ref() != Some(&status) {
            outcome.reports.push(Effect::SetKubeletConfigStatus(Seen::of(config), status));
        }
        Ok(())
    }
}
