//! The verdict on each node's last change.

mod complaints;

pub use complaints::{baseline, faults, has_new_fault};

use complaints::{Complaint, complaint};

use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;

use super::hooks::{Hook, HookState};
use super::scene::Scene;
use super::{admit, assign};
use crate::api::{FailureKind, PoolRolloutSpec, Section, SectionState};
use crate::digest::digest;
use crate::model::claim::Phase;
use crate::model::fleet::Machine;
use crate::model::known::Unknown;

use crate::syntax::duration;

/// What a node says of its last change.
#[derive(Clone, Debug, PartialEq)]
pub enum HealthVerdict {
    /// Nobody is watching it.
    None,
    /// Its host has yet to finish. It is late if its applier should have answered by now.
    Working { is_late: bool },
    /// It is not healthy, and has until then.
    Unwell { complaint: String, fails_at: Timestamp },
    /// All else is well, and its `afterChange` hook has not ended.
    AwaitsHook,
    /// There is no time while a gate holds its soak.
    Healthy { since: Option<Timestamp> },
    /// `takes_pods` is set for a healthy node on which only a live setting, or the timing, has failed.
    Failed { kind: FailureKind, message: String, takes_pods: bool },
}

/// The API server stores whole seconds, and a time that differed would be written again and again.
pub fn whole_second(time: Timestamp) -> Time {
    Time(Timestamp::from_second(time.as_second()).unwrap_or(time))
}

/// The name of the node's RolloutPolicy.
pub fn policy_of(machine: &Machine, scene: &Scene) -> Option<String> {
    scene.fleet.pool_of(machine).policy_name()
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
            && !baseline.was_broken
    });
    !rollout.is_stable(&rollout.target.id)
        && assign::has_begun(machine, &rollout.target.id)
        && (is_named || is_in_turn)
}

/// Whether the node is to go first with a deferred change, which it cannot prove before someone reboots it.
pub fn is_waiting_for_its_reboot(machine: &Machine, rollout: &PoolRolloutSpec) -> bool {
    let is_canary = is_trying_target(machine, rollout)
        && !rollout.attempt.has_passed_canaries
        && !rollout.attempt.skips_soak;
    machine.is(Section::Runtime, SectionState::Pending)
        && (is_canary || machine.is_on_first_try())
        && machine.claim.is_none()
        && !machine.is_on_trial()
}

fn is_watched(machine: &Machine, scene: &Scene) -> bool {
    machine.claim.as_ref().is_some_and(|claim| claim.phase.may_have_acted())
        || machine.is_on_trial()
        || machine.is_on_first_try()
        || is_trying_target(machine, scene.fleet.pool_of(machine).rollout())
        || is_trying_reboot(machine, scene.fleet.pool_of(machine).rollout())
}

/// Whether what the node shows is a verdict on a reboot that was asked for.
pub fn is_trying_reboot(machine: &Machine, rollout: &PoolRolloutSpec) -> bool {
    rollout.round_of(machine.name()).is_some_and(|(round, boot)| {
        let is_named = round.is_tried_on(machine.name())
            || round.failure.as_ref().is_some_and(|failure| failure.node == machine.name());
        is_named && machine.has_ended(boot)
            || machine.claim_for(Section::Reboot).is_some_and(|claim| claim.phase.may_have_acted())
    })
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
    if let Some(fault) = machine.fault()
        && has_lost_its_policy
        && machine.given().is_some_and(|given| !pool.rollout().has_proved(&given.revision.id))
    {
        let (kind, message) = (FailureKind::Broken, fault.into());
        return Ok(HealthVerdict::Failed { kind, message, takes_pods: false });
    }
    // Nor does it confirm a trial, while the policy may come back or the node keeps its former pool's settings.
    let may_get_it_back = baseline.is_some_and(|baseline| baseline.policy == pool.rollout().policy)
        || machine.assignment().is_some_and(|assignment| assignment.pool.0 != machine.pool_name());
    if has_lost_its_policy && may_get_it_back && machine.is_on_trial() {
        return Ok(HealthVerdict::Working { is_late: false });
    }
    if is_waiting_for_its_reboot(machine, pool.rollout()) {
        return Ok(HealthVerdict::Working { is_late: false });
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
    let sections = Section::WITH_REBOOT.into_iter().filter(is_begun).filter(counts);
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
        if has_not_begun && !pool.rollout().is_canary(name) && !machine.is_on_first_try() {
            let is_late = !machine.node.health.is_ready
                || scene.clocks.has_lasted(clock("unanswered"), scene.settings.answer_time);
            return Ok(HealthVerdict::Working { is_late });
        }
        let (limit, what) = if is_live {
            (rules.health_timeout, "its applier has not answered")
        } else {
            (scene.reboot_timeout(pool), "it has not come back")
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
        None => return when_well(machine, || clock("healthy"), scene),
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

/// For a node that has nothing to complain of itself. Its soak begins anew once a closed gate opens.
fn when_well(
    machine: &Machine,
    clock: impl Fn() -> String,
    scene: &Scene,
) -> Result<HealthVerdict, Unknown> {
    let (pool, rules) = (scene.fleet.pool_of(machine), scene.fleet.rules(machine));
    if let Some(claim) = machine
        .claim
        .as_ref()
        .filter(|claim| claim.phase.may_have_acted() && claim.phase != Phase::Soaking)
    {
        match Hook::AfterChange.state(machine, claim, scene)? {
            HookState::Passed => {}
            HookState::Running(..) => return Ok(HealthVerdict::AwaitsHook),
            HookState::Failed(message) => {
                return Ok(HealthVerdict::Failed {
                    kind: FailureKind::Broken,
                    message,
                    takes_pods: false,
                });
            }
        }
    }
    let since = match () {
        () if !machine.is_idle() && admit::closed_gate(pool, scene).is_some() => None,
        () if rules.soak.is_zero() && rules.canary_soak.is_zero() => Some(scene.now),
        () => Some(scene.clocks.since(clock())),
    };
    Ok(HealthVerdict::Healthy { since })
}

impl HealthVerdict {
    /// When a healthy node will have been so for this long.
    pub fn end_of(&self, soak: Duration) -> Option<Timestamp> {
        let Self::Healthy { since } = self else { return None };
        Some((*since)?.checked_add(soak).unwrap_or(Timestamp::MAX))
    }
}
