//! What is wrong with a node, and whether that was so before its last change.

use super::{policy_of, whole_second};
use crate::api::{Baseline, RevisionNumber, RolloutStage, Section, SectionState};
use crate::digest::digest;
use crate::model::fleet::Machine;
use crate::model::known::Unknown;
use crate::model::object::{name_of, namespace_of};
use crate::model::policy::Rules;
use crate::model::views::PodView;
use crate::plan::scene::Scene;
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use std::collections::BTreeSet;

const NOT_READY: &str = "it is not Ready";
/// A condition's heartbeat changes nothing in the cache, so one that is awaited is looked for this often.
const HEARTBEAT_POLL: SignedDuration = SignedDuration::from_secs(3);
/// The operator hears of a boot a moment after the reports that came with it.
const BOOT_SLACK: SignedDuration = SignedDuration::from_secs(2);

/// Something that keeps a node from being healthy.
pub enum Complaint {
    Bad(String),
    /// Nothing has been heard since the change, which is no verdict.
    Unknown(String),
}

/// What is wrong with the Node itself, as it stands.
pub fn faults(machine: &Machine, rules: &Rules) -> Vec<String> {
    let health = &machine.node.health;
    let unmet = rules
        .conditions
        .iter()
        .filter(|(type_, status)| health.conditions.get(type_) != Some(status));
    let unmet = unmet.map(|(type_, status)| format!("its condition {type_} is not {status}"));
    (!health.is_ready).then(|| NOT_READY.into()).into_iter().chain(unmet).collect()
}

/// Whether something is wrong with the Node that was not before its last change.
pub fn has_new_fault(machine: &Machine, rules: &Rules) -> bool {
    let baseline = machine.state.and_then(|state| state.spec.baseline.as_ref());
    baseline.is_some_and(|baseline| {
        faults(machine, rules).iter().any(|fault| !baseline.faults.contains(fault))
    })
}

/// How the node is now, just before a change.
pub fn baseline(
    machine: &Machine,
    revision: Option<RevisionNumber>,
    scene: &Scene,
) -> Result<Baseline, Unknown> {
    // What a revision on trial has broken is no excuse for the next.
    let rollout = scene.fleet.pool_of(machine).rollout();
    let (time, policy) = (whole_second(scene.now), policy_of(machine, scene));
    let (live, first_try, was_broken) = (false, false, scene.fleet.has_failed_on_stable(machine));
    let is_unproven = machine.given().is_some_and(|given| {
        given.pool.0 == machine.pool_name() && !rollout.has_proved(&given.revision.id)
    });
    if let Some(earlier) = machine.state.and_then(|state| state.spec.baseline.clone())
        && is_unproven
    {
        return Ok(Baseline { time, revision, live, first_try, was_broken, policy, ..earlier });
    }
    // A canary was well when it was named, unless `promote` has let a sick one go first.
    let is_canary = rollout.stage == RolloutStage::Canary
        && rollout.is_canary(machine.name())
        && !rollout.attempt.skips_soak;
    let mut faults =
        if is_canary { Vec::new() } else { faults(machine, scene.fleet.rules(machine)) };
    let failed = Section::OF_REVISION.into_iter().filter_map(|section| machine.status(section));
    faults.extend(
        failed
            .filter(|status| status.state == SectionState::Failed)
            .map(|status| digest(status.message.as_bytes())),
    );
    let ready = counted_pods(machine, scene)?.into_iter().filter(|pod| pod.is_ready);
    let workloads = Vec::from_iter(BTreeSet::from_iter(ready.map(workload_of)));
    Ok(Baseline { time, revision, live, first_try, was_broken, policy, faults, workloads })
}

fn workload_of(pod: &PodView) -> String {
    match &pod.owner {
        Some(owner) => format!("{}/{owner}", namespace_of(pod)),
        None => format!("{}/Pod/{}", namespace_of(pod), name_of(pod)),
    }
}

/// The node's pods that `health.pods` selects.
fn counted_pods<'a>(machine: &Machine, scene: &Scene<'a>) -> Result<Vec<&'a PodView>, Unknown> {
    let Rules { healthy_pods: Some(selector), healthy_namespaces, .. } = scene.fleet.rules(machine)
    else {
        return Ok(Vec::new());
    };
    let mut pods = scene.pods_on(machine)?;
    pods.retain(|pod| {
        selector.matches(|key| pod.labels.get(key))
            && (healthy_namespaces.is_empty()
                || healthy_namespaces.iter().any(|namespace| namespace == namespace_of(*pod)))
    });
    Ok(pods)
}

/// What is wrong with the node that was not wrong before its change.
pub fn complaint(
    machine: &Machine,
    baseline: Option<&Baseline>,
    rules: &Rules,
    scene: &Scene,
) -> Result<Option<Complaint>, Unknown> {
    let node = machine.node;
    let is_old = |fault: &str| {
        baseline.is_some_and(|baseline| baseline.faults.iter().any(|known| known == fault))
    };
    let mut changed_at = baseline.map_or(Timestamp::MIN, |baseline| baseline.time.0);
    if !rules.conditions.is_empty() && baseline.is_some_and(|baseline| !baseline.live) {
        changed_at = changed_at.max(
            scene.clocks.since(format!("boot/{}/{}", node.name(), node.health.boot_id))
                - BOOT_SLACK,
        );
    }
    if !node.health.is_ready && !is_old(NOT_READY) {
        // An applier that has answered from a boot in which the kubelet has not is no silence.
        let has_spoken =
            node.health.conditions.get("Ready").is_some_and(|status| status != "Unknown")
                || !machine.is_in_reported_boot(Section::Boot);
        return Ok(Some(if has_spoken {
            Complaint::Bad(NOT_READY.into())
        } else {
            Complaint::Unknown(NOT_READY.into())
        }));
    }
    if !machine.is_in_reported_boot(Section::Boot) {
        return Ok(Some(Complaint::Unknown(
            "its kubelet and its applier have not reported the same boot".into(),
        )));
    }
    let mut unknown = None;
    for (type_, status) in &rules.conditions {
        let fault = format!("its condition {type_} is not {status}");
        let heartbeat = node
            .heartbeats
            .iter()
            .find(|(known, _)| **known == **type_)
            .map(|(_, time)| time.as_second());
        if is_old(&fault) {
            continue;
        } else if heartbeat.is_some_and(|time| time < changed_at.as_second()) {
            scene.clocks.has_come(scene.now + HEARTBEAT_POLL);
            unknown.get_or_insert(format!(
                "its condition {type_} has not been reported since its change"
            ));
        } else if node.health.conditions.get(type_) != Some(status) {
            return Ok(Some(Complaint::Bad(fault)));
        }
    }
    let pods = counted_pods(machine, scene)?;
    let workloads = match baseline {
        Some(baseline) if rules.healthy_pods.is_some() => &baseline.workloads[..],
        _ => &[],
    };
    for workload in workloads {
        let own = Vec::from_iter(pods.iter().filter(|pod| workload_of(pod) == *workload));
        match (own.first(), workload.split_once("/DaemonSet/")) {
            (Some(pod), _) if own.iter().all(|pod| !pod.is_ready) => {
                return Ok(Some(Complaint::Bad(format!(
                    "its pod {}/{} is not Ready",
                    namespace_of(**pod),
                    name_of(**pod)
                ))));
            }
            (None, Some((namespace, name))) => {
                return Ok(Some(Complaint::Bad(format!(
                    "the pod of DaemonSet {namespace}/{name} has not come back"
                ))));
            }
            _ => {}
        }
    }
    Ok(unknown.map(Complaint::Unknown))
}
