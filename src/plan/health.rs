//! Whether a node is as healthy as its policy asks, and what that says of its last change.

use std::collections::BTreeSet;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::{SignedDuration, Timestamp};

use super::assign;
use super::scene::Scene;
use crate::api::{
    Baseline, FailureKind, PoolRolloutSpec, RevisionNumber, RolloutStage, Section, SectionState,
};
use crate::digest::digest;
use crate::model::fleet::Machine;
use crate::model::known::Unknown;
use crate::model::object::{name_of, namespace_of};
use crate::model::policy::Rules;
use crate::model::views::PodView;
use crate::syntax::duration;

const NOT_READY: &str = "it is not Ready";
/// A condition's heartbeat changes nothing in the cache, so one that is awaited is looked for this often.
const HEARTBEAT_POLL: SignedDuration = SignedDuration::from_secs(3);
/// The operator hears of a boot a moment after the reports that came with it.
const BOOT_SLACK: SignedDuration = SignedDuration::from_secs(2);

/// What a node says of its last change.
#[derive(Clone, Debug, PartialEq)]
pub enum HealthVerdict {
    /// Nobody is watching it.
    None,
    /// Its host has yet to finish. It is late if its applier should have answered by now.
    Working {
        is_late: bool,
    },
    /// It is not healthy, and has until then.
    Unwell {
        complaint: String,
        fails_at: Timestamp,
    },
    Healthy {
        since: Timestamp,
    },
    /// `takes_pods` is set for a healthy node on which only a live setting, or the timing, has failed.
    Failed {
        kind: FailureKind,
        message: String,
        takes_pods: bool,
    },
}

/// Something that keeps a node from being healthy.
enum Complaint {
    Bad(String),
    /// Nothing has been heard since the change, which is no verdict.
    Unknown(String),
}

/// The API server stores whole seconds, and a time that differed would be written again and again.
pub fn whole_second(time: Timestamp) -> Time {
    Time(Timestamp::from_second(time.as_second()).unwrap_or(time))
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

/// The name of the node's RolloutPolicy.
pub fn policy_of(machine: &Machine, scene: &Scene) -> Option<String> {
    scene.fleet.pool_of(machine).policy.object.map(|policy| name_of(policy).into())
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
    let is_unproven = machine.given().is_some_and(|given| {
        given.pool.0 == machine.pool_name() && !rollout.has_proved(&given.revision.id)
    });
    if let Some(earlier) =
        machine.state.and_then(|state| state.spec.baseline.clone()).filter(|_| is_unproven)
    {
        return Ok(Baseline { time, revision, live: false, policy, ..earlier });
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
    Ok(Baseline { time, revision, live: false, policy, faults, workloads })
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

/// A verdict for each node, in the fleet's order.
pub fn judge_all(scene: &Scene) -> Result<Vec<HealthVerdict>, Unknown> {
    let verdict = |machine| {
        if is_watched(machine, scene) { judge(machine, scene) } else { Ok(HealthVerdict::None) }
    };
    scene.fleet.machines.iter().map(verdict).collect()
}

/// Whether what the node shows is a verdict on its pool's target.
pub fn is_trying_target(machine: &Machine, rollout: &PoolRolloutSpec) -> bool {
    let baseline = machine.state.and_then(|state| state.spec.baseline.as_ref());
    let is_named = rollout.is_canary(machine.name()) && !rollout.attempt.has_passed_canaries
        || rollout.attempt.failure.as_ref().is_some_and(|failure| failure.node == machine.name());
    let is_in_turn = baseline.is_some_and(|baseline| {
        baseline.revision == Some(rollout.target.number)
            && (baseline.live || machine.claim.is_some())
    });
    !rollout.is_stable(&rollout.target.id)
        && assign::has_begun(machine, &rollout.target.id)
        && (is_named || is_in_turn)
}

fn is_watched(machine: &Machine, scene: &Scene) -> bool {
    machine.claim.as_ref().is_some_and(|claim| claim.phase.may_have_acted())
        || machine.is_on_trial()
        || is_trying_target(machine, scene.fleet.pool_of(machine).rollout())
}

fn judge(machine: &Machine, scene: &Scene) -> Result<HealthVerdict, Unknown> {
    let (pool, name) = (scene.fleet.pool_of(machine), machine.name());
    let (rules, baseline) =
        (&pool.policy.rules, machine.state.and_then(|state| state.spec.baseline.as_ref()));
    let began = baseline.map_or(0, |baseline| baseline.time.0.as_second());
    let clock = |what: &str| format!("{what}/{name}/{began}/{}", pool.rollout().target.number);
    // Deleting a policy, or the pool that it was for, mends no node.
    let has_lost_its_policy = baseline.is_some_and(|baseline| {
        baseline.policy.is_some() && baseline.policy != policy_of(machine, scene)
    });
    if let Some(fault) = machine.fault().filter(|_| has_lost_its_policy)
        && machine.given().is_some_and(|given| !pool.rollout().has_proved(&given.revision.id))
    {
        let (kind, message) = (FailureKind::Broken, fault.into());
        return Ok(HealthVerdict::Failed { kind, message, takes_pods: false });
    }
    let complaint = complaint(machine, baseline, rules, scene)?;

    let is_permitted = machine.offer().is_some_and(|offer| offer.is_permitted);
    let is_begun = |section: &Section| {
        machine.revision(*section).is_some() && (is_permitted || !machine.is_offered(*section))
    };
    let is_claimed = |section: &Section| machine.claim_for(*section).is_some();
    let counts = |section: &Section| {
        is_claimed(section) || machine.revision_sections().any(|own| own == *section)
    };
    let sections = Section::ALL.into_iter().filter(is_begun).filter(counts);
    let is_of_turn = |section: &Section| {
        is_claimed(section)
            || machine.owes(*section)
            || machine.is_offered(*section)
            || *section == Section::Runtime
                && baseline.is_some_and(|baseline| baseline.revision.is_some())
    };
    for section in sections.clone() {
        let Some(status) = machine.status(section) else { continue };
        let is_old = baseline
            .is_some_and(|baseline| baseline.faults.contains(&digest(status.message.as_bytes())));
        let is_of_timing =
            section != Section::Boot && baseline.is_none_or(|baseline| baseline.revision.is_none());
        let takes_pods = (section == Section::Runtime || is_of_timing)
            && !matches!(complaint, Some(Complaint::Bad(_)));
        let message = status.message.clone();
        match status.state {
            SectionState::Failed
                if !is_old || section != Section::Runtime && is_of_turn(&section) =>
            {
                return Ok(HealthVerdict::Failed {
                    kind: FailureKind::Broken,
                    message,
                    takes_pods,
                });
            }
            SectionState::Unsupported if is_of_turn(&section) => {
                return Ok(HealthVerdict::Failed {
                    kind: FailureKind::Refused,
                    message,
                    takes_pods: true,
                });
            }
            _ => {}
        }
    }

    let is_open = |section: &Section| {
        let is_pending =
            machine.is(*section, SectionState::Pending) && *section != Section::Runtime;
        machine.is_unanswered(*section)
            || is_pending
            || machine.is(*section, SectionState::Applying)
    };
    let open = Vec::from_iter(sections.filter(is_of_turn).filter(is_open));
    if !open.is_empty() {
        // A section that waits for its permit is waiting for the operator, not for the host.
        if open.iter().all(|section| {
            machine.is(*section, SectionState::Pending) && !machine.is_permitted(*section)
        }) {
            return Ok(HealthVerdict::Working { is_late: false });
        }
        let is_live = open == [Section::Runtime];
        let has_not_begun =
            is_live && machine.is_unanswered(Section::Runtime) && machine.claim.is_none();
        if has_not_begun && !pool.rollout().is_canary(name) {
            let is_late = !machine.node.health.is_ready
                || scene.clocks.has_lasted(clock("unanswered"), scene.settings.answer_time);
            return Ok(HealthVerdict::Working { is_late });
        }
        let (limit, what) = if is_live {
            (rules.health_timeout, "its applier has not answered")
        } else {
            (scene.settings.reboot_timeout, "it has not come back")
        };
        if scene.clocks.has_lasted(clock("working"), limit) {
            let message = format!("{what} within {}", duration::describe(limit));
            return Ok(HealthVerdict::Failed {
                kind: FailureKind::Silent,
                message,
                takes_pods: true,
            });
        }
        return Ok(HealthVerdict::Working {
            is_late: has_not_begun
                && scene.clocks.has_lasted(clock("unanswered"), scene.settings.answer_time),
        });
    }

    let (kind, complaint) = match complaint {
        // A policy that cannot be read does not say what healthy is.
        None if pool.policy.invalid.is_some() => {
            return Ok(HealthVerdict::Working { is_late: false });
        }
        None if rules.soak.is_zero() && rules.canary_soak.is_zero() => {
            return Ok(HealthVerdict::Healthy { since: scene.now });
        }
        None => return Ok(HealthVerdict::Healthy { since: scene.clocks.since(clock("healthy")) }),
        Some(Complaint::Bad(complaint)) => (FailureKind::Broken, complaint),
        Some(Complaint::Unknown(complaint)) => (FailureKind::Silent, complaint),
    };
    // Time in which nothing was heard of the node does not count against it once it speaks.
    let fails_at = scene.clocks.end_of(clock(&format!("{kind:?}")), rules.health_timeout);
    if !scene.clocks.has_come(fails_at) {
        return Ok(HealthVerdict::Unwell { complaint, fails_at });
    }
    let message =
        format!("{complaint}, {} after its change", duration::describe(rules.health_timeout));
    Ok(HealthVerdict::Failed { kind, message, takes_pods: kind == FailureKind::Silent })
}

/// What is wrong with the node that was not wrong before its change.
fn complaint(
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
    for workload in baseline
        .iter()
        .flat_map(|baseline| &baseline.workloads)
        .filter(|_| rules.healthy_pods.is_some())
    {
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
