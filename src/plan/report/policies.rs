//! The status of each RolloutPolicy, and its windows where the Machine Config Operator reboots.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;

use super::{PassReport, idle_names};
use crate::api::{
    LeftOutReason, PoolProgress, RolloutFailure, RolloutPolicySpec, RolloutPolicyStatus,
    RolloutStage, Section, SectionState, SoakEnd, UnhealthyNode,
};
use crate::message::{some_of, some_sentences};
use crate::model::conditions::{Conditions, Verdict};
use crate::model::effect::{Effect, WINDOW_PAUSE_ANNOTATION};
use crate::model::fleet::{Fleet, Machine, Pool};
use crate::model::known::Unknown;
use crate::model::object::{ObjectId, Seen, name_of};
use crate::model::outcome::Outcome;
use crate::model::policy::{self, Rules};
use crate::model::problem::{Problem, Reason};
use crate::plan::admit::NodeCase;
use crate::plan::arguments::RolledOutBy;
use crate::plan::health::{HealthVerdict, whole_second};
use crate::plan::scene::Scene;

/// Adds each policy's status, and its problems, to `outcome`.
pub fn report(report: &PassReport, outcome: &mut Outcome) -> Result<(), Unknown> {
    let (scene, fleet, by, now) =
        (report.scene, report.scene.fleet, report.scene.by, report.scene.now);
    if by == RolledOutBy::Mco {
        pause_for_windows(scene, outcome);
    }
    for policy in scene.world.policies()? {
        let (name, object) = (name_of(&**policy), ObjectId::of(&**policy));
        let pools = Vec::from_iter(
            fleet
                .pools
                .values()
                .filter(|pool| pool.policy.object.is_some_and(|own| name_of(own) == name)),
        );
        let invalid = Rules::of(policy).err();
        let mut warnings = plain_boots(fleet, &pools);
        for pool in
            pools.iter().filter(|pool| pool.policy.rules.reverts && pool.rollout().stable.is_none())
        {
            warnings.push(format!(
                "no revision of pool {} is known to be good yet, so a failure only stops it",
                pool.name
            ));
        }
        if pools.is_empty() && name != policy::DEFAULT {
            warnings.push(format!(
                "there is no pool {name}; name the policy after its pool, or {}",
                policy::DEFAULT
            ));
        }
        if let (Ok(decoded), Ok(rules), RolledOutBy::Applier) = (&policy.0, Rules::of(policy), by) {
            warnings.extend(idle_names::find(&decoded.spec, &rules, &pools, scene)?);
        }
        if let (Ok(policy), RolledOutBy::Mco) = (&policy.0, by) {
            for field in beyond_windows(&policy.spec) {
                warnings
                    .push(format!("{field} is unsupported where the Machine Config Operator runs"));
            }
        }
        let errors = invalid.iter().map(|mistake| Problem {
            at: mistake.at.clone(),
            ..Problem::new(object.clone(), Reason::InvalidPolicy, mistake.to_string())
        });
        let warning = |message| Problem::new(object.clone(), Reason::Warning, message);
        for problem in errors.chain(warnings.iter().map(warning)) {
            outcome.events.push(object.clone().warning(problem.reason.name(), &problem.message));
            outcome.problems.push(problem);
        }
        let Ok(decoded) = &policy.0 else { continue };
        let before = decoded.status.clone().unwrap_or_default();
        let conditions = Conditions {
            previous: &before.conditions,
            generation: decoded.metadata.generation,
            now,
        };
        let valid = match &invalid {
            Some(invalid) => {
                conditions.make("Valid", false, Reason::InvalidPolicy.name(), &invalid.to_string())
            }
            None if warnings.is_empty() => {
                conditions.make("Valid", true, "AsExpected", "the policy is in force")
            }
            None => conditions.make("Valid", true, "HasWarnings", &some_sentences(&warnings)),
        };
        let pools = pools.iter().map(|pool| progress(pool, report)).collect();
        let verdict = if invalid.is_some() { Verdict::stalled } else { Verdict::ready }(
            &valid.reason,
            &valid.message,
        );
        let all = [valid].into_iter().chain(conditions.of_verdict(&verdict)).collect();
        let status = RolloutPolicyStatus {
            observed_generation: conditions.generation,
            conditions: all,
            pools,
        };
        if status != before {
            outcome.reports.push(Effect::SetPolicyStatus(Seen::of(decoded), status));
        }
    }
    Ok(())
}

/// The clocks are in the operator's memory, so only a status can tell people what they show.
fn progress(pool: &Pool, report: &PassReport) -> PoolProgress {
    let (scene, rollout) = (report.scene, pool.rollout());
    let mut progress = PoolProgress {
        name: pool.name.into(),
        next_window: scene.next_window(pool).map(Time),
        ..PoolProgress::default()
    };
    if scene.by == RolledOutBy::Mco {
        return progress;
    }
    let stable = rollout.stable.as_ref().and_then(|stable| scene.library.get(&stable.id));
    let of_node = |(machine, host)| stable.as_ref()?.settings(machine, host).ok();
    progress.good_kernel_arguments = scene
        .members(pool)
        .find_map(of_node)
        .map(|settings| settings.boot.spec.kernel_arguments.clone());
    let section_of = |machine: &Machine| match (
        &machine.claim,
        machine.state.and_then(|state| state.spec.baseline.as_ref()),
    ) {
        (Some(claim), _) => claim.section,
        (None, Some(baseline)) if baseline.live => Section::Runtime,
        _ => Section::Boot,
    };
    let to_come = |end: Timestamp| (scene.now < end).then(|| whole_second(end));
    for NodeCase { machine, verdict, .. } in report.members(pool) {
        let node = machine.name().to_owned();
        match verdict {
            HealthVerdict::Unwell { complaint, fails_at } => {
                progress.unhealthy.push(UnhealthyNode {
                    node,
                    message: complaint.clone(),
                    fails_at: whole_second(*fails_at),
                });
            }
            HealthVerdict::Healthy { .. } if machine.claim.is_some() => {
                let until = verdict.end_of(pool.policy.rules.soak).and_then(to_come);
                progress.soaks.extend(until.map(|until| SoakEnd {
                    section: section_of(machine),
                    nodes: vec![node],
                    until,
                }));
            }
            _ => {}
        }
    }
    progress.unhealthy.truncate(100);
    let canaries = Vec::from_iter(
        rollout.attempt.canaries.iter().filter_map(|canary| scene.fleet.machine(&canary.name)),
    );
    if let (Some(first), Some(until)) =
        (canaries.first(), report.soaks.get(pool.name).copied().and_then(to_come))
    {
        let nodes = canaries.iter().map(|machine| machine.name().into()).collect();
        progress.canary_soaks.push(SoakEnd { section: section_of(first), nodes, until });
    }
    let is_held_back = rollout.stage == RolloutStage::Failed
        || rollout.held_edits().any(|edit| edit.reason == LeftOutReason::Failed);
    if !is_held_back {
        return progress;
    }
    let failed =
        rollout.history.iter().rev().find_map(|entry| Some((entry, entry.failure.as_ref()?)));
    progress.failures.extend(failed.map(|(entry, failure)| RolloutFailure {
        section: scene.fleet.machine(&failure.node).map_or(Section::Boot, section_of),
        revision: entry.revision.number.to_string(),
        node: failure.node.clone(),
        message: failure.message.clone(),
    }));
    progress
}

/// The hosts that are asked for a trial boot, and will do without.
fn plain_boots(fleet: &Fleet, pools: &[&Pool]) -> Vec<String> {
    let mut alike = BTreeMap::<_, Vec<_>>::new();
    for machine in pools.iter().flat_map(|pool| fleet.members(pool)) {
        let is_plain = machine.boot().is_some_and(|boot| boot.trial.is_some())
            && machine
                .status(Section::Boot)
                .is_some_and(|status| status.trial.is_none() && status.impact.is_none());
        if let Some(status) = machine.status(Section::Boot)
            && is_plain
            && status.state == SectionState::Pending
        {
            alike.entry(&status.message).or_default().push(machine.name());
        }
    }
    alike
        .into_iter()
        .take(10)
        .map(|(message, nodes)| format!("node {}: {message}", some_of(nodes)))
        .collect()
}

fn beyond_windows(spec: &RolloutPolicySpec) -> impl Iterator<Item = &'static str> {
    let fields = [
        ("canary", spec.canary.is_some()),
        ("soak", spec.soak.is_some()),
        ("health", spec.health.is_some()),
        ("drain", spec.drain.is_some()),
        ("onFailure", spec.on_failure.is_some()),
        ("trialBoot", spec.trial_boot.is_some()),
        ("nodeDisruptionPolicy", spec.node_disruption_policy.is_some()),
        ("topology", !spec.topology.is_empty()),
        ("gates", !spec.gates.is_empty()),
        ("hooks", spec.hooks.is_some()),
        ("reboot", spec.reboot.is_some()),
        ("notify", spec.notify.is_some()),
    ];
    fields.into_iter().filter_map(|(name, is_set)| is_set.then_some(name))
}

/// Pauses each pool while no window is open or its policy cannot be read. Only a pause that has our
/// annotation is ever lifted.
fn pause_for_windows(scene: &Scene, outcome: &mut Outcome) {
    for pool in scene.fleet.pools.values() {
        let Some(object) = pool.object else { continue };
        let is_closed = pool.policy.rules.schedule.next_opening(scene.now).is_some()
            || pool.policy.invalid.is_some();
        let is_ours = object.annotations().contains_key(WINDOW_PAUSE_ANNOTATION);
        if is_closed && object.spec.paused != Some(true) || !is_closed && is_ours {
            outcome.change(vec![Effect::PauseForWindow {
                pool: Seen::of(object),
                is_paused: is_closed,
            }]);
        }
    }
}
