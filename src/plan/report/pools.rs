//! A pool's counts and conditions, as OpenShift's Machine Config Operator fills them.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use kube::{Resource, ResourceExt};

use super::PassReport;
use super::arguments::Warnings;
use crate::api::{
    ConfigurationSource, FailureKind, LeftOutReason, MachineConfig, MachineConfigPool,
    MachineConfigPoolStatus, PoolConfiguration, RolloutStage, Section, SectionState, SourceKind,
    SourceName,
};
use crate::message::{some_of, some_sentences};
use crate::model::claim::{Claim, Phase};
use crate::model::conditions::{Conditions, for_pool, standard};
use crate::model::effect::Effect;
use crate::model::fleet::{Machine, Pool};
use crate::model::object::{ObjectId, Seen, name_of};
use crate::model::outcome::{DrainProgress, Outcome, Scope};
use crate::model::problem::{Problem, Reason};
use crate::model::render;
use crate::model::sections::restoring_revision;
use crate::model::wait::{Wait, WaitReason, Waiting};
use crate::plan::admit::{NodeCase, Step};
use crate::plan::assign::NodePlace;
use crate::plan::compile::Obstacle;
use crate::plan::health::HealthVerdict;
use crate::plan::promote::{self, Intent};
use crate::plan::tuning;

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
}

pub fn report(report: &PassReport, warnings: &Warnings, outcome: &mut Outcome) {
    let waiting = std::mem::take(&mut outcome.waiting);
    let mut waits = HashMap::<_, &Waiting>::new();
    for one in waiting.iter().filter(|one| one.section != Section::ControlPlane) {
        if waits.get(&*one.node).is_none_or(|known| known.gates_passed < one.gates_passed) {
            waits.insert(&*one.node, one);
        }
    }
    let mut statuses = Vec::new();
    for (pool, intent) in report.scene.fleet.pools.values().zip(report.intents.values()) {
        let Some(object) = pool.object else { continue };
        let own = PoolReport { report, pool, object, intent, waits: &waits };
        outcome.problems.extend(own.problems());
        outcome.events.extend(
            intent.refusal.iter().map(|why| ObjectId::of(object).warning("RequestRefused", why)),
        );
        // A status from the time of an applier is kept true after it.
        if !report.scene.has_applier && object.status.is_none() {
            continue;
        }
        let status = own.status(warnings.get(pool.name));
        if object.status.as_ref() != Some(&status) {
            outcome.reports.push(Effect::SetPoolStatus(Seen::of(object), status.clone()));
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
    drop(waits);
    (outcome.pools, outcome.waiting) = (Some(statuses), waiting);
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
        let scene = self.report.scene;
        if let Some(api) = scene.api.filter(|_| !scene.has_applier && self.pool.fault.is_none()) {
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
        let of_nodes = failures
            .first()
            .map(|(_, first)| Trouble { reason: first.reason, message: describe(&failures) });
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
        let configuration = self.configuration().filter(|_| is_at_rest && held_back.is_none());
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
        let made = [
            conditions.make("Updated", is_at_rest && held_back.is_none(), reason, &message),
            conditions.make("Updating", is_moving, reason, &message),
            degraded(
                "Degraded",
                [&of_render, &of_policy, &of_revision, &of_nodes].into_iter().flatten().next(),
            ),
            degraded("NodeDegraded", of_nodes.as_ref()),
            degraded("RenderDegraded", of_render.as_ref()),
        ];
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
            conditions: made.map(for_pool).into(),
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

    fn render_trouble(&self) -> Option<Trouble> {
        if let Some(error) = &self.pool.fault {
            return Some(Trouble {
                reason: Reason::RenderFailed.name(),
                message: error.to_string(),
            });
        }
        let reason = self.invalid_configs().next()?.1.reason.name();
        let sentences = self
            .invalid_configs()
            .map(|(object, obstacle)| format!("{object}: {}", obstacle.message));
        Some(Trouble { reason, message: some_sentences(sentences) })
    }

    /// The failure that has stopped the pool, or keeps an edit out of it.
    fn revision_trouble(&self) -> Option<Trouble> {
        let rollout = &self.intent.rollout;
        let (reason, retry) =
            (Reason::RolloutFailed.name(), format!("`nodesmith rollout retry {}`", self.pool.name));
        if let Some(failure) = &rollout.attempt.failure {
            let (reason, end) = match failure.kind {
                FailureKind::Refused => {
                    (Reason::NodeFailed.name(), "it goes on when a host can apply it".into())
                }
                FailureKind::Silent => (
                    reason,
                    format!(
                        "it goes on when that node is back, or after `nodesmith rollout skip {}`",
                        failure.node
                    ),
                ),
                FailureKind::Vanished => (
                    reason,
                    format!("no other node gets it until you edit the change, or run {retry}"),
                ),
                FailureKind::Broken => (
                    reason,
                    format!(
                        "no other node gets it until that node recovers, you edit the change, or you run {retry}; `nodesmith rollout undo {}` takes it back",
                        self.pool.name
                    ),
                ),
            };
            return Some(Trouble {
                reason,
                message: format!("{}; {end}", promote::describe_failure(rollout, failure)),
            });
        }
        let failed = rollout.held_edits().filter(|edit| edit.reason == LeftOutReason::Failed);
        let messages = BTreeSet::from_iter(failed.map(|edit| &edit.message));
        let message = format!(
            "{}; the pool does without it until you edit the change, or run {retry}",
            some_sentences(&messages)
        );
        (!messages.is_empty()).then_some(Trouble { reason, message })
    }

    fn undone(&self) -> Option<Trouble> {
        let undone =
            || self.intent.rollout.held_edits().filter(|edit| edit.reason == LeftOutReason::Undone);
        let objects = some_of(undone().map(|edit| &edit.object));
        let message = format!(
            "{}, so its hosts differ from {objects} until that is edited or retried",
            undone().next()?.message
        );
        Some(Trouble { reason: Reason::Undone.name(), message })
    }

    /// What is wrong with one node. Unless the reason is `NodeFailed`, the message does not name it.
    fn failure(&self, NodeCase { machine, plan, verdict }: &NodeCase) -> Option<Trouble> {
        let (name, scene) = (machine.name(), self.report.scene);
        let failed = |message| Some(Trouble { reason: Reason::NodeFailed.name(), message });
        if let Some(unreadable) = &machine.unreadable {
            return failed(format!("node {name}: {unreadable}"));
        }
        let sections =
            machine.revision_sections().chain(machine.claim.as_ref().map(|claim| claim.section));
        let mut statuses = sections.filter_map(|section| machine.status(section));
        if let Some(status) = statuses
            .find(|status| matches!(status.state, SectionState::Failed | SectionState::Unsupported))
        {
            return failed(format!("node {name}: {}", status.message));
        }
        if self.intent.rollout.skips(name) && machine.claim.is_some() && machine.fault().is_none() {
            return failed(format!(
                "node {name} was skipped, and has not finished its turn; fix the host, or delete its Node object"
            ));
        }
        if let Some(fault) = machine.fault() {
            return failed(format!("node {name}: {fault}"));
        }
        if let Some(claim) = machine.claim.as_ref().filter(|claim| self.is_stuck(machine, claim)) {
            return failed(claim.describe_overdue(name, scene.settings));
        }
        if let HealthVerdict::Failed { message, .. } = verdict {
            return failed(format!("node {name}: {message}"));
        }
        if let Some(refused) = scene
            .memory
            .refusals
            .get(name)
            .filter(|_| !plan.is_stored(machine) || machine.offer().is_some())
        {
            return Some(Trouble {
                reason: WaitReason::WriteFailed.name(),
                message: refused.message.clone(),
            });
        }
        match &plan.place {
            NodePlace::Kept(wait) if wait.reason.degrades() => {
                Some(Trouble { reason: wait.reason.name(), message: wait.message.clone() })
            }
            _ => None,
        }
    }

    /// Whether the claim's phase has outlasted its limit, and does not end in this pass.
    fn is_stuck(&self, machine: &Machine, claim: &Claim) -> bool {
        let (scene, name) = (self.report.scene, machine.name());
        let drain = scene.memory.drains.get(name);
        // A policy has a limit of its own, or lets pods take as long as they need.
        let is_patient = self.pool.policy.rules.drain_timeout.is_some()
            || drain.is_some_and(|drain| !drain.awaited.is_empty());
        // A Ready node's health has the policy's limit too.
        let is_being_judged = claim.phase == Phase::Verifying
            && machine.node.health.is_ready
            && machine.has_applied_all();
        if !scene.is_overdue(claim)
            || claim.phase == Phase::Draining && is_patient
            || is_being_judged
        {
            return false;
        }
        let has_failed =
            |(scope, _): &(Scope, _)| [Scope::Cluster, Scope::node(machine)].contains(scope);
        let goes_nowhere = matches!(
            (claim.phase, self.report.steps.get(name)),
            (_, Some(Step::Stay | Step::Renew)) | (Phase::Draining, Some(Step::Start))
        );
        goes_nowhere || drain.is_some() || scene.memory.failures.iter().any(has_failed)
    }

    /// What a node that has applied its change is being watched for.
    fn watch(&self, NodeCase { machine, verdict, .. }: &NodeCase) -> Option<String> {
        let name = machine.name();
        match verdict {
            HealthVerdict::Unwell { complaint, .. }
                if machine.node.health.is_ready && machine.has_applied_all() =>
            {
                Some(format!("{name} is not healthy: {complaint}"))
            }
            HealthVerdict::Healthy { since }
                if machine.claim.as_ref().is_some_and(|claim| claim.phase == Phase::Soaking) =>
            {
                Some(format!(
                    "{name} must stay healthy until {:.0}",
                    since.checked_add(self.pool.policy.rules.soak).ok()?
                ))
            }
            _ => None,
        }
    }

    /// What the pool is doing, or the gate that its nodes have come furthest to.
    fn progress(&self, members: &[&NodeCase], behind: &[&NodeCase]) -> Wait {
        let (scene, rollout) = (self.report.scene, &self.intent.rollout);
        if !scene.has_applier {
            return Wait::held(
                WaitReason::NoApplier,
                "set the Helm value applier.enabled=true to roll it out",
            );
        }
        let drains = |pick: fn(&DrainProgress) -> &Vec<String>| {
            some_of(members.iter().filter_map(|NodeCase { machine, .. }| {
                let pods = pick(scene.memory.drains.get(machine.name())?);
                (!pods.is_empty())
                    .then(|| format!("the drain of {} waits for {}", machine.name(), some_of(pods)))
            }))
        };
        let names = |fits: &dyn Fn(&NodeCase) -> bool| {
            some_of(members.iter().filter(|case| fits(case)).map(|case| case.machine.name()))
        };
        let is_failed = |case: &NodeCase| {
            case.machine.claim.as_ref().is_some_and(|claim| claim.phase == Phase::Failed)
        };
        let is_working = |case: &NodeCase| {
            let is_at_it = case.machine.claim.is_some()
                || *case.verdict == HealthVerdict::Working { is_late: false };
            is_at_it
                && !rollout.skips(case.machine.name())
                && !is_failed(case)
                && self.watch(case).is_none()
        };
        // Where a repair waits, the pool says for what.
        let is_left_broken =
            |case: &NodeCase| is_failed(case) && !self.waits.contains_key(case.machine.name());
        let doing = [
            (WaitReason::DrainBlocked, "", drains(|left| &left.blocked)),
            (WaitReason::Draining, "", drains(|left| &left.leaving)),
            (WaitReason::WaitingForPods, "", drains(|left| &left.awaited)),
            (WaitReason::Applying, "working on ", names(&is_working)),
            (
                WaitReason::Soaking,
                "",
                some_sentences(members.iter().filter_map(|case| self.watch(case))),
            ),
            (WaitReason::Applying, "the change has failed on ", names(&is_left_broken)),
        ];
        if let Some((reason, start, text)) = doing.into_iter().find(|(.., text)| !text.is_empty()) {
            return Wait::in_progress(reason, format!("{start}{text}"));
        }

        let waiting = || behind.iter().filter_map(|case| self.waits.get(case.machine.name()));
        let has_no_canary =
            rollout.stage == RolloutStage::Canary && rollout.attempt.canaries.is_empty();
        // Until a canary has begun, what holds the others is whatever holds it.
        let is_canary_waiting = waiting().any(|waiting| rollout.is_canary(&waiting.node));
        let counts = |waiting: &&&Waiting| !is_canary_waiting || rollout.is_canary(&waiting.node);
        if let Some(Waiting { wait, .. }) = waiting()
            .filter(counts)
            .max_by_key(|waiting| (waiting.wait.is_progress, waiting.gates_passed))
        {
            let nodes = some_of(
                waiting()
                    .filter(|other| other.wait.message == wait.message)
                    .map(|other| &other.node),
            );
            if has_no_canary
                && wait.reason == WaitReason::WaitingForCanaries
                && self.report.lacks_canary(self.pool)
            {
                let message = format!(
                    "none of its nodes is healthy, uncordoned and answering, so none can go first; fix one, or run `nodesmith rollout promote {}` to try it on one as it is",
                    self.pool.name
                );
                return Wait::held(WaitReason::NoCanary, message);
            }
            return Wait {
                message: format!("waiting on {nodes}: {}", wait.message),
                ..wait.clone()
            };
        }
        if let Some(end) = self.report.soaks.get(self.pool.name).filter(|end| scene.now < **end) {
            let canaries = some_of(rollout.attempt.canaries.iter().map(|canary| &canary.name));
            return Wait::in_progress(
                WaitReason::Soaking,
                format!("{canaries} must stay healthy until {end:.0}"),
            );
        }
        if self.intent.settles_at.is_some() {
            return Wait::in_progress(
                WaitReason::Settling,
                "an edit must first stay unchanged for the settle time",
            );
        }
        let silent = some_of(
            behind
                .iter()
                .filter(|case| {
                    case.machine.is_unanswered(Section::Runtime)
                        || !case.machine.is_in_reported_boot(Section::Boot)
                })
                .map(|case| case.machine.name()),
        );
        if !silent.is_empty() {
            return Wait::in_progress(
                WaitReason::NoApplier,
                format!("waiting on {silent}: no applier has reported on the change in this boot"),
            );
        }
        let is_refused = |case: &&&NodeCase| self.failure(case).is_some();
        if !behind.is_empty() && behind.iter().all(|case| is_refused(&case)) {
            return Wait::held(
                WaitReason::Stalled,
                format!("not updated: {}", some_of(behind.iter().map(|case| case.machine.name()))),
            );
        }
        match behind.first() {
            Some(next) => Wait::in_progress(
                WaitReason::Applying,
                format!("working on {}", next.machine.name()),
            ),
            None => Wait::in_progress(WaitReason::Applying, "finishing"),
        }
    }
}

impl PassReport<'_> {
    /// Whether the pool has gone without a canary for longer than it takes to name one.
    fn lacks_canary(&self, pool: &Pool) -> bool {
        let clock = format!("no canary/{}/{}", pool.name, pool.rollout().target.number);
        self.scene.clocks.has_lasted(clock, 2 * self.scene.settings.answer_time)
    }
}

/// Nodes that are held alike share a sentence.
fn describe(failures: &[(&str, Trouble)]) -> String {
    let (mut held, mut sentences) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
    for (node, Trouble { reason, message }) in failures {
        if *reason == Reason::NodeFailed.name() {
            sentences.push(message.clone());
        } else {
            held.entry(message).or_default().push(node);
        }
    }
    sentences.extend(
        held.into_iter().map(|(message, nodes)| format!("node {}: {message}", some_of(nodes))),
    );
    some_sentences(sentences)
}
