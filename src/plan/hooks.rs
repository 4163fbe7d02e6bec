//! The Jobs of a policy's hooks. Each is named after its turn, so it is its own record and runs once.

use std::time::Duration;

use kube::ResourceExt;
use serde_json::{Value, json};

use super::scene::Scene;
use crate::digest::digest;
use crate::model::claim::Claim;
use crate::model::effect::Effect;
use crate::model::fleet::Machine;
use crate::model::known::Unknown;
use crate::model::object::position;
use crate::model::policy::Rules;
use crate::model::views::{CronJobView, JobView};
use crate::syntax::duration;

const HOOK_LABEL: &str = "nodesmith.io/hook";
const NODE_ANNOTATION: &str = "nodesmith.io/node";
/// On a CronJob: its pods run on the node whose turn it is.
const ON_NODE_ANNOTATION: &str = "nodesmith.io/run-on-node";
/// A Job that is deleted while its turn lasts runs again.
const KEPT_FOR: Duration = Duration::from_hours(7 * 24);

/// When a hook runs.
#[derive(Clone, Copy, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "camelCase")]
pub enum Hook {
    BeforeDrain,
    AfterChange,
}

/// Where a hook stands in one turn.
#[expect(clippy::large_enum_variant, reason = "one lives only while its node is looked at")]
pub enum HookState {
    /// It has succeeded, or the turn has no such hook.
    Passed,
    /// With what it waits for, and the write that makes its Job if that is lacking.
    Running(String, Option<Effect>),
    Failed(String),
}

fn cron_job<'a>(name: &str, scene: &Scene<'a>) -> Option<Result<&'a CronJobView, String>> {
    let (all, namespace) = (scene.world.cron_jobs.optional().ok()??, &scene.settings.namespace);
    Some(match position(all, name, namespace).map(|at| &*all[at]) {
        Ok(found) if found.spec["suspend"] == true => Ok(found),
        Ok(_) => Err(format!("the hook's CronJob {namespace}/{name} must have suspend: true")),
        Err(_) => Err(format!("the hook's CronJob {namespace}/{name} does not exist")),
    })
}

/// Why the policy's hooks could not run.
pub fn obstacle(rules: &Rules, scene: &Scene) -> Option<String> {
    [&rules.hooks.before_drain, &rules.hooks.after_change]
        .into_iter()
        .find_map(|name| cron_job(name.as_ref()?, scene)?.err())
}

impl Hook {
    pub fn state(
        self,
        machine: &Machine,
        claim: &Claim,
        scene: &Scene,
    ) -> Result<HookState, Unknown> {
        let rules = scene.fleet.rules(machine);
        let template = match self {
            Self::BeforeDrain => {
                rules.hooks.before_drain.as_ref().filter(|_| claim.impact().drains())
            }
            Self::AfterChange => rules.hooks.after_change.as_ref(),
        };
        let Some((template, turn)) = template.zip(claim.turn.as_ref()) else {
            return Ok(HookState::Passed);
        };
        // A turn that goes on to another revision, as after a failure, is checked again.
        let baseline = machine
            .state
            .and_then(|state| state.spec.baseline.as_ref())
            .filter(|_| self == Self::AfterChange);
        let change =
            baseline.filter(|_| claim.phase.may_have_acted()).map(|baseline| baseline.revision);
        let (hook, namespace): (&str, _) = (self.into(), &scene.settings.namespace);
        let start = template[..template.floor_char_boundary(40)].trim_end_matches(['-', '.']);
        let name =
            format!("{start}-{}", digest(json!([turn, hook, change]).to_string().as_bytes()));
        let title = format!("its {hook} hook, Job {namespace}/{name},");

        let jobs = scene.world.jobs.optional()?;
        let job = jobs.and_then(|all| Some(&all[position(all, &name, namespace).ok()?]));
        let failed = |why: &str| {
            Ok(HookState::Failed(format!("{title} {why} (delete the Job to run it again)")))
        };
        match job.and_then(|job| job.result()) {
            Some(Ok(())) => return Ok(HookState::Passed),
            Some(Err("")) => return failed("has failed"),
            Some(Err(reason)) => return failed(&format!("has failed with {reason}")),
            None => {}
        }
        let found = cron_job(template, scene).filter(|_| job.is_none() && jobs.is_some());
        if let Some(Err(problem)) = found {
            return Ok(HookState::Running(problem, None));
        }
        // Kubernetes ends the Job then too, unless it could not even be made.
        let clock = format!("hook/{name}/{:?}", job.and_then(|job| job.uid()));
        if scene.clocks.has_lasted(clock, rules.hook_timeout) && job.is_some() {
            return failed(&format!(
                "has not ended within {}",
                duration::describe(rules.hook_timeout)
            ));
        }
        let run = found.and_then(Result::ok).map(|template| {
            let mut job = job_of(template, machine.name(), rules.hook_timeout);
            job["metadata"]["name"] = name.into();
            job["metadata"]["labels"][HOOK_LABEL] = hook.into();
            job["metadata"]["labels"][JobView::TURN_LABEL] = turn.clone().into();
            Effect::RunHook(job)
        });
        Ok(HookState::Running(format!("{title} must succeed first"), run))
    }

    fn has_run(self, claim: &Claim, scene: &Scene) -> Result<bool, Unknown> {
        let Some(turn) = &claim.turn else { return Ok(false) };
        let mut labels = scene.world.jobs.optional()?.into_iter().flatten().map(|job| job.labels());
        Ok(labels.any(|labels| {
            labels.get(JobView::TURN_LABEL) == Some(turn)
                && labels.get(HOOK_LABEL).is_some_and(|hook| hook == <&str>::from(self))
        }))
    }

    /// Whether the turn has a Job of this hook that has not ended.
    pub fn is_at_work(
        self,
        state: &HookState,
        claim: &Claim,
        scene: &Scene,
    ) -> Result<bool, Unknown> {
        Ok(matches!(state, HookState::Running(..)) && self.has_run(claim, scene)?)
    }
}

/// For a turn that is given up: what `beforeDrain` has set, such as Ceph's `noout`, must not stay.
pub fn clean_up(
    machine: &Machine,
    claim: &Claim,
    scene: &Scene,
) -> Result<Option<Effect>, Unknown> {
    if !Hook::BeforeDrain.has_run(claim, scene)? || Hook::AfterChange.has_run(claim, scene)? {
        return Ok(None);
    }
    Ok(if let HookState::Running(_, run) = Hook::AfterChange.state(machine, claim, scene)? {
        run
    } else {
        None
    })
}

fn job_of(template: &CronJobView, node: &str, limit: Duration) -> Value {
    let written = &template.spec["jobTemplate"];
    let (metadata, mut spec) = (&written["metadata"], written["spec"].clone());
    let own_limit = spec["activeDeadlineSeconds"].as_u64().unwrap_or(u64::MAX);
    spec["activeDeadlineSeconds"] = own_limit.min(limit.as_secs()).into();
    spec["ttlSecondsAfterFinished"] = KEPT_FOR.as_secs().into();
    let pod = &mut spec["template"]["spec"];
    if template.annotations().get(ON_NODE_ANNOTATION).is_some_and(|value| value == "true") {
        pod["nodeName"] = node.into();
    }
    for list in ["initContainers", "containers"] {
        for container in pod.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten() {
            let others = container["env"]
                .as_array()
                .into_iter()
                .flatten()
                .filter(|one| one["name"] != "NODE_NAME");
            container["env"] = [json!({"name": "NODE_NAME", "value": node})]
                .iter()
                .chain(others)
                .cloned()
                .collect();
        }
    }
    let mut job = json!({"apiVersion": "batch/v1", "kind": "Job", "spec": spec,
        "metadata": {"labels": metadata["labels"], "annotations": metadata["annotations"]}});
    job["metadata"]["annotations"][NODE_ANNOTATION] = node.into();
    job
}
