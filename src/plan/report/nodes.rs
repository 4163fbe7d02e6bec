//! Tells other controllers whether a node is tuned, and lifts the start-up taint of one that is.

use std::collections::HashSet;

use k8s_openapi::api::core::v1::NodeCondition;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;

use super::PassReport;
use crate::api::{RolloutStage, Section, SectionState};
use crate::model::claim::Phase;
use crate::model::effect::Effect;
use crate::model::object::{ObjectId, Seen, name_of};
use crate::model::openshift;
use crate::model::outcome::{Outcome, Scope};
use crate::model::views::{NodeView, TUNED_CONDITION, Tuned};
use crate::plan::admit::NodeCase;
use crate::plan::arguments::RolledOutBy;
use crate::plan::assign::NodePlace;
use crate::plan::promote;

/// Adds the writes of each Node's condition and taint to `outcome`.
pub fn report(report: &PassReport, outcome: &mut Outcome) {
    let scene = report.scene;
    let taint = &scene.settings.startup_taint;
    let written = outcome.changes.iter().filter_map(|change| match &change.scope {
        Scope::Node { name, .. } => Some(name.clone()),
        _ => None,
    });
    let written = HashSet::<String>::from_iter(written);
    let mut finished = HashSet::new();
    for case in report.cases.iter().filter(|case| case.machine.unreadable.is_none()) {
        let (machine, node) = (case.machine, case.machine.node);
        if let NodePlace::Kept(wait) = &case.plan.place
            && wait.reason.degrades()
        {
            outcome.events.push(ObjectId::of(node).warning(wait.reason.name(), &wait.message));
        }
        let is_tainted = node.has_taint(taint);
        if !is_tainted
            && node.health.tuned.is_none()
            && (machine.state.is_none() || !scene.has_applier)
        {
            continue;
        }
        let Some(mut found) = assess(case, report) else { continue };
        let (pool, intent) = (scene.fleet.pool_of(machine), &report.intents[machine.pool_name()]);
        let has_revision = || {
            intent.has_something_for_new_nodes()
                && !promote::is_changed(pool, &intent.rollout)
                && !intent
                    .candidate
                    .iter()
                    .any(|next| scene.joins_with_host_config(machine, &next.revision))
        };
        let is_incomplete =
            node.label_lists().next().is_none() || scene.has_applier && !has_revision();
        if is_tainted && is_incomplete && found == Tuned::AsExpected {
            found = Tuned::Applying;
        }
        if machine.is_starting && found != Tuned::AsExpected {
            found = Tuned::Starting;
        }
        if node.health.tuned != Some(found) {
            // It would move the Node on under the feet of a step that waits to see its own write.
            if !written.contains(machine.name())
                || machine.claim.as_ref().is_some_and(|claim| claim.phase == Phase::Draining)
            {
                outcome.reports.push(Effect::SetCondition {
                    node: Seen::of(node),
                    condition: tuned_condition(found, scene.now),
                });
            }
        } else if is_tainted && found == Tuned::AsExpected && !written.contains(machine.name()) {
            finished.insert(machine.name());
        }
    }
    for node in scene.world.nodes.required().into_iter().flatten() {
        // Nothing is ever applied to a node that is not Linux.
        let name = name_of(&**node);
        let is_due = finished.contains(name) || !node.is_linux() && node.has_taint(taint);
        if scene.clocks.paces(format!("lift/{name}"), is_due) {
            outcome.change(lift(node, taint));
        }
    }
}

/// `None` leaves the condition as it is: a change that takes a moment is not worth two writes to each Node.
fn assess(case: &NodeCase, report: &PassReport) -> Option<Tuned> {
    let (machine, scene) = (case.machine, report.scene);
    if !scene.has_applier {
        return machine.node.has_taint(&scene.settings.startup_taint).then_some(Tuned::AsExpected);
    }
    let has_failed = |section| {
        machine.is(section, SectionState::Failed) || machine.is(section, SectionState::Unsupported)
    };
    if Section::ALL.into_iter().any(has_failed) || machine.fault().is_some() {
        return Some(Tuned::Failed);
    }
    if machine.claim.is_none()
        && Section::ALL.into_iter().any(|section| machine.why_stale(section).is_some())
    {
        return Some(Tuned::NotSeen);
    }
    if scene.by == RolledOutBy::Mco
        && openshift::is_behind(machine.node, scene.fleet.pool_of(machine).object)
    {
        return Some(Tuned::Applying);
    }
    let has_timing = machine.has_applied(Section::Kubelet)
        && machine.has_applied(Section::ControlPlane)
        && case.plan.keeps(Section::ControlPlane, machine)
        && machine.claim.is_none();
    let is_deferred = machine.is(Section::Runtime, SectionState::Pending);
    if case.is_settled() && has_timing && !is_deferred {
        return Some(Tuned::AsExpected);
    }
    let pool = scene.fleet.pool_of(machine);
    let is_brief = match case.plan.place {
        NodePlace::Due => {
            pool.rollout().stage == RolloutStage::Spreading
                || !report.soaks.contains_key(pool.name)
                || pool.policy.rules.canary_soak.is_zero()
        }
        NodePlace::Given
            if !machine.has_applied(Section::Runtime)
                || !case.plan.keeps(Section::Runtime, machine) =>
        {
            !scene
                .clocks
                .has_lasted(format!("untuned/{}", machine.name()), scene.settings.answer_time)
        }
        _ => false,
    };
    let is_only_live = has_timing
        && !is_deferred
        && machine.has_applied(Section::Boot)
        && machine.has_applied(Section::Kubelet);
    if is_brief && is_only_live && !machine.is_starting {
        return None;
    }
    Some(Tuned::Applying)
}

fn lift(node: &NodeView, key: &str) -> Vec<Effect> {
    let taints = node.content.taints.iter().filter(|taint| taint.key != key).cloned().collect();
    let event = ObjectId::of(node).normal("StartupTaintLifted", "the node is labelled and tuned");
    vec![Effect::SetTaints { node: Seen::of(node), taints }, Effect::Tell(event)]
}

/// The Node's condition `NodeTuned`.
pub fn tuned_condition(found: Tuned, now: Timestamp) -> NodeCondition {
    let message = match found {
        Tuned::Starting => "the node is new, and not yet labelled and tuned",
        Tuned::Applying => "a change is not yet in effect",
        Tuned::NotSeen => {
            "no applier has looked at the host in this boot, or the node is out of reach"
        }
        Tuned::Failed => "a change has failed; `nodesmith explain` says why",
        Tuned::AsExpected => "all that is wanted of the host is in effect",
    };
    NodeCondition {
        type_: TUNED_CONDITION.into(),
        status: match found {
            Tuned::AsExpected => "True",
            Tuned::NotSeen => "Unknown",
            _ => "False",
        }
        .into(),
        reason: Some(<&str>::from(found).into()),
        message: Some(message.into()),
        last_transition_time: Some(Time(now)),
        last_heartbeat_time: None,
    }
}
