//! A pool's counts and conditions, as OpenShift's Machine Config Operator fills them.

mod progress;
mod reboots;
mod troubles;

use std::collections::{BTreeSet, HashMap};

use crate::model::pools::{MASTER, WORKER};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::{Resource, ResourceExt};

use super::PassReport;
use super::arguments::Warnings;
use crate::api::{
    ConfigurationSource, MachineConfig, MachineConfigPool, MachineConfigPoolStatus, PoolCondition,
    PoolConfiguration, RolloutStage, Section, SourceKind, SourceName,
};
use crate::message::some_sentences;
use crate::model::conditions::{Conditions, Verdict, for_pool, holding, standard};
use crate::model::effect::Effect;
use crate::model::fleet::{Machine, Pool};
use crate::model::object::{ObjectId, Seen, name_of};
use crate::model::outcome::Outcome;
use crate::model::problem::{Problem, Reason};
use crate::model::render;
use crate::model::sections::restoring_revision;
use crate::model::wait::{Wait, WaitReason, Waiting};
use crate::plan::admit::NodeCase;
use crate::plan::compile::Obstacle;
use crate::plan::promote::Intent;
use crate::plan::{notices, tuning};

/// The reason and the message of a condition.
#[derive(Clone)]
struct Trouble {
    reason: &'static str,
    message: String,
}

/// One pool, with what its status is made of.
struct PoolReport<'a> {
    report: &'a PassReport<'a>,
    pool: &'a Pool<'a>,
    object: &'a MachineConfigPool,
    intent: &'a Intent,
    /// By node, the wait that has come furthest.
    waits: &'a HashMap<&'a str, &'a Waiting>,
    /// The same for reboots on request that have not begun.
    reboot_waits: &'a HashMap<&'a str, &'a Waiting>,
}

/// Adds each pool's status, Events and problems to `outcome`.
pub fn report(report: &PassReport, warnings: &Warnings, outcome: &mut Outcome) {
    let waiting = std::mem::take(&mut outcome.waiting);
    let (mut of_changes, mut of_reboots) = (HashMap::<_, &Waiting>::new(), HashMap::new());
    for wait in waiting.iter().filter(|wait| wait.section != Section::ControlPlane) {
        let is_request = wait.section == Section::Reboot
            && report
                .scene
                .fleet
                .machine(&wait.node)
                .is_some_and(|machine| machine.claim.is_none());
        let waits = if is_request { &mut of_reboots } else { &mut of_changes };
        if waits.get(&*wait.node).is_none_or(|known| known.gates_passed < wait.gates_passed) {
            waits.insert(&*wait.node, wait);
        }
    }
    let mut statuses = Vec::new();
    for (pool, intent) in report.scene.fleet.pools.values().zip(report.intents.values()) {
        let Some(object) = pool.object else { continue };
        let own = PoolReport {
            report,
            pool,
            object,
            intent,
            waits: &of_changes,
            reboot_waits: &of_reboots,
        };
        outcome.problems.extend(own.problems());
        outcome.events.extend(
            intent.refusal.iter().map(|why| ObjectId::of(object).warning("RequestRefused", why)),
        );
        // A status from the time of an applier is kept true after it.
        if !report.scene.has_applier && object.status.is_none() {
            continue;
        }
        let mut all = warnings.get(pool.name).cloned().unwrap_or_default();
        for warning in own.sentinel_warning().into_iter().chain(own.kured_warning()) {
            outcome.events.push(ObjectId::of(object).warning(Reason::Warning.name(), &warning));
            all.push(warning);
        }
        let status = own.status(Some(&all).filter(|all| !all.is_empty()));
        if object.status.as_ref() != Some(&status) {
            let write = Effect::SetPoolStatus(Seen::of(object), status.clone());
            let was_stalled =
                object.status.as_ref().and_then(stall_in).map(|condition| &condition.reason);
            let news = stall_in(&status).filter(|condition| Some(&condition.reason) != was_stalled);
            match news.and_then(|condition| notices::notice(pool, "stalled", &condition.message)) {
                Some(notice) => outcome.change(vec![write, notice]),
                None => outcome.reports.push(write),
            }
        }
        for condition in status.conditions.iter().filter(|condition| condition.status == "True") {
            let reason = if condition.type_ == "Degraded" {
                "Degraded"
            } else {
                WaitReason::DrainBlocked.name()
            };
            if condition.type_ == "Degraded" || condition.reason == reason {
                outcome.events.push(ObjectId::of(object).warning(reason, &condition.message));
            }
        }
        statuses.push((pool.name.to_owned(), status));
    }
    drop((of_changes, of_reboots));
    (outcome.pools, outcome.waiting) = (Some(statuses), waiting);
}

/// The condition that calls for a person, unless it is a failure that the pool's record has told of.
fn stall_in(status: &MachineConfigPoolStatus) -> Option<&PoolCondition> {
    let reasons = [
        WaitReason::NoCanary,
        WaitReason::WaitingForApproval,
        WaitReason::HeldByGate,
        WaitReason::DrainTimedOut,
    ]
    .map(WaitReason::name);
    status.conditions.iter().find(|one| {
        one.type_ == "Degraded"
            && one.status == "True"
            && one.reason != Reason::RolloutFailed.name()
            || reasons.contains(&&*one.reason)
    })
}

/// On the MachineConfig that is at fault, or else on the pool.
pub fn render_problem(pool: ObjectId, error: &render::Error) -> Problem {
    match error {
        render::Error::Config { name, fault } => {
            let message = format!("pool {} is degraded: {fault}", pool.name);
            Problem::new(ObjectId::named::<MachineConfig>(name), Reason::RenderFailed, message)
        }
        other => Problem::new(pool, Reason::RenderFailed, other.to_string()),
    }
}

impl PoolReport<'_> {
    /// A name with a typo would be no lock at all.
    fn kured_warning(&self) -> Option<String> {
        let scene = self.report.scene;
        let (namespace, name) = scene
            .settings
            .kured
            .as_ref()
            .filter(|_| scene.world.kured.optional().is_ok_and(|lock| lock.is_none()))?;
        Some(format!(
            "operator.kuredLock names the DaemonSet {namespace}/{name}, which does not exist, so no lock is shared with kured"
        ))
    }

    /// The MachineConfigs that are left out. Every other kind says so in its own status.
    fn invalid_configs(&self) -> impl Iterator<Item = &(SourceName, Obstacle)> {
        let obstacles = self.intent.candidate.iter().flat_map(|candidate| &candidate.obstacles);
        obstacles.filter(|(object, obstacle)| {
            object.kind == SourceKind::MachineConfig && obstacle.reason != Reason::WaitingForTuning
        })
    }

    fn problems(&self) -> Vec<Problem> {
        let pool = || ObjectId::of(self.object);
        let mut problems =
            Vec::from_iter(self.pool.fault.iter().map(|error| render_problem(pool(), error)));
        for (object, obstacle) in
            self.invalid_configs().filter(|(_, obstacle)| obstacle.reason == Reason::RenderFailed)
        {
            let message = format!("pool {} is degraded: {}", self.pool.name, obstacle.message);
            problems.push(Problem::new(
                ObjectId::named::<MachineConfig>(&object.name),
                Reason::RenderFailed,
                message,
            ));
        }
        let warning = |message: &str| Problem::new(pool(), Reason::Warning, message);
        let is_zero = |written: &IntOrString| {
            *written == IntOrString::Int(0) || *written == IntOrString::String("0%".into())
        };
        if self.object.spec.max_unavailable.as_ref().is_some_and(is_zero) {
            problems.push(warning(
                "a maxUnavailable of 0 counts as 1; to stop the pool, set paused: true",
            ));
        }
        let is_custom = ![MASTER, WORKER].contains(&self.pool.name);
        if is_custom
            && self.pool.members.is_empty()
            && self.pool.fault.is_none()
            && !self.report.cases.is_empty()
        {
            problems.push(warning("it has no node"));
        }
        let scene = self.report.scene;
        if let Some(api) = scene.api
            && !scene.has_applier
            && self.pool.fault.is_none()
        {
            problems.extend(
                render::render(self.pool.name, api)
                    .err()
                    .map(|error| render_problem(pool(), &error)),
            );
        }

        problems
    }

    fn status(&self, warnings: Option<&Vec<String>>) -> MachineConfigPoolStatus {
        let (scene, rollout) = (self.report.scene, &self.intent.rollout);
        let members = Vec::from_iter(self.report.members(self.pool));
        let is_updated = |case: &NodeCase| {
            if scene.has_applier {
                case.is_updated(rollout)
            } else {
                self.is_left_updated(case.machine)
            }
        };
        let (updated, behind): (Vec<&NodeCase>, Vec<_>) =
            members.iter().partition(|case| is_updated(case));
        let failures = Vec::from_iter(
            members.iter().filter_map(|case| Some((case.machine.name(), self.failure(case)?))),
        );
        let of_nodes = failures.first().map(|(_, first)| Trouble {
            reason: first.reason,
            message: troubles::describe(&failures),
        });
        let (of_render, of_revision) = (self.render_trouble(), self.revision_trouble());
        let of_policy = self
            .pool
            .policy
            .problem()
            .map(|message| Trouble { reason: Reason::InvalidPolicy.name(), message });

        let held_back = of_render.clone().or(of_revision.clone()).or_else(|| self.undone());
        let is_waiting_to_start = self.intent.settles_at.is_some()
            && self
                .intent
                .candidate
                .as_ref()
                .is_some_and(|candidate| candidate.revision.id != rollout.target.id);
        let is_at_rest = behind.is_empty()
            && !is_waiting_to_start
            && (rollout.stage == RolloutStage::Stable || members.is_empty() || !scene.has_applier);
        let configuration =
            if is_at_rest && held_back.is_none() { self.configuration() } else { None };
        let (is_moving, Trouble { reason, message }) = match (is_at_rest, &held_back) {
            (true, Some(trouble)) => (false, trouble.clone()),
            (true, None) => {
                let name = configuration
                    .as_ref()
                    .map_or(format!("revision {}", rollout.target.number), |configuration| {
                        configuration.name.clone()
                    });
                (
                    false,
                    Trouble {
                        reason: "AsExpected",
                        message: format!("all nodes are updated with {name}"),
                    },
                )
            }
            (false, Some(trouble))
                if self.pool.fault.is_some() || rollout.stage == RolloutStage::Failed =>
            {
                (false, trouble.clone())
            }
            (false, _) => {
                let Wait { is_progress, reason, message, .. } = self.progress(&members, &behind);
                let start = match rollout.stage {
                    RolloutStage::RollingBack => {
                        format!("going back to revision {}", rollout.target.number)
                    }
                    _ => format!(
                        "{} of {} nodes are updated with revision {}",
                        updated.len(),
                        members.len(),
                        rollout.target.number
                    ),
                };
                (
                    is_progress,
                    Trouble { reason: reason.name(), message: format!("{start}; {message}") },
                )
            }
        };

        let before = self.object.status.clone().unwrap_or_default();
        let previous = Vec::from_iter(before.conditions.iter().filter_map(standard));
        let generation = self.object.metadata.generation;
        let conditions = Conditions { previous: &previous, generation, now: scene.now };
        let degraded = |type_, trouble: Option<&Trouble>| match (trouble, warnings) {
            (Some(trouble), _) => conditions.make(type_, true, trouble.reason, &trouble.message),
            (None, Some(warnings)) if type_ == "RenderDegraded" => {
                conditions.make(type_, false, "HasWarnings", &some_sentences(warnings))
            }
            (None, _) => conditions.make(type_, false, "AsExpected", "nothing has failed"),
        };
        let (of_reboots, rebooting) = (self.reboot_trouble(), self.reboot_progress());
        let made = [
            conditions.make("Updated", is_at_rest && held_back.is_none(), reason, &message),
            conditions.make("Updating", is_moving, reason, &message),
            degraded(
                "Degraded",
                [&of_render, &of_policy, &of_revision, &of_reboots, &of_nodes]
                    .into_iter()
                    .flatten()
                    .next(),
            ),
            degraded("NodeDegraded", of_nodes.as_ref()),
            degraded("RenderDegraded", of_render.as_ref()),
            match &rebooting {
                Some(wait) => conditions.make("Rebooting", true, wait.reason.name(), &wait.message),
                None => conditions.make("Rebooting", false, "AsExpected", "no reboot is asked for"),
            },
        ];
        // An edit that is settling or on its way may be the mend.
        let is_being_mended = self.intent.settles_at.is_some()
            || matches!(rollout.stage, RolloutStage::Canary | RolloutStage::RollingBack)
                && held_back.is_none()
                && members.iter().any(|case| case.machine.fault().is_some());
        let verdict = match holding(&made, "Degraded") {
            Some((reason, message)) if !is_being_mended => Verdict::stalled(reason, message),
            _ if is_at_rest && held_back.is_none() => Verdict::ready(reason, &message),
            _ if self.intent.settles_at.is_none()
                && (is_at_rest || reason == WaitReason::NoCanary.name()) =>
            {
                Verdict::stalled(reason, &message)
            }
            _ => Verdict::reconciling(reason, &message),
        };
        let count = |count: usize| Some(count as i32);
        MachineConfigPoolStatus {
            observed_generation: generation,
            configuration: configuration.or(before.configuration),
            machine_count: count(members.len()),
            updated_machine_count: count(updated.len()),
            ready_machine_count: count(
                updated.iter().filter(|case| !case.machine.is_unavailable()).count(),
            ),
            unavailable_machine_count: count(
                members.iter().filter(|case| case.machine.is_unavailable()).count(),
            ),
            degraded_machine_count: count(failures.len()),
            conditions: made
                .into_iter()
                .chain(conditions.of_verdict(&verdict))
                .map(for_pool)
                .collect(),
        }
    }

    /// Once the applier has been removed, a node is updated for as long as no object is edited.
    fn is_left_updated(&self, machine: &Machine) -> bool {
        self.intent.live.id == self.intent.rollout.target.id
            && machine.offer().is_none()
            && machine.claim.is_none()
            && machine.has_applied_all()
    }

    /// The MachineConfigs of the target, under the name that OpenShift would give their merge.
    fn configuration(&self) -> Option<PoolConfiguration> {
        let (scene, name) = (self.report.scene, self.pool.name);
        let of_node =
            self.report.members(self.pool).find_map(|case| case.machine.revision(Section::Boot));
        let revision = of_node.unwrap_or(restoring_revision());
        let target = scene.library.get(&self.intent.rollout.target.id)?;
        let generated = scene.api.and_then(|api| tuning::generated_config(name, api));
        let configs = target
            .sources
            .iter()
            .map(|(_, source)| source)
            .filter(|source| source.object.kind == SourceKind::MachineConfig);
        let mut names = BTreeSet::from_iter(
            configs.map(|source| (!source.place.goes_first, &*source.object.name)),
        );
        names.extend(
            generated.map(|config| (!render::goes_first(config.labels()), name_of(config))),
        );
        let source = |(_, name): (bool, &str)| ConfigurationSource {
            api_version: MachineConfig::api_version(&()).into(),
            kind: MachineConfig::kind(&()).into(),
            name: name.into(),
        };
        Some(PoolConfiguration {
            name: format!("rendered-{name}-{revision}"),
            source: names.into_iter().map(source).collect(),
        })
    }
}
