//! The steps by which a PerformanceProfile that has passed its checks comes into effect.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::ResourceExt;

use super::check::{self, Checked};
use super::status::{self, Standing};
use super::{
    Planner, chosen, generated_name, in_place_of, kubelet, kubelets_owner, owner_of, profile,
    tuning_spec,
};
use crate::api::{
    KubeletConfig, KubeletConfigSpec, LeftOutReason, NodeTuning, PerformanceProfile, SourceKind,
    SourceName,
};
use crate::model::effect::Effect;
use crate::model::known::Unknown;
use crate::model::machine_configs::{MachineConfigApi, is_ours};
use crate::model::object::{ObjectId, find, name_of};
use crate::model::openshift;
use crate::model::outcome::Outcome;
use crate::model::pools::NAME_LABEL_PREFIX;
use crate::model::problem::{Problem, Reason};
use crate::plan::compile::Frozen;
use crate::plan::tuning::generated_config;

impl Planner<'_> {
    /// Takes the next step for a profile that has passed its checks.
    pub(super) fn follow(
        &self,
        checked: &Checked,
        outcome: &mut Outcome,
    ) -> Result<Standing, Unknown> {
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
