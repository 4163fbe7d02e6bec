//! The statuses of the NodeConfig and the KubeletConfigs, the cgroup MachineConfigs, and kubeadm's flags.
//!
//! The rollout gives every host its final timing at once, and its permits put them in a safe order.

mod cgroups;
mod kubeadm;
mod kubelet_configs;

mod openshift;
mod profiles;
mod progress;
#[cfg(test)]
mod tests;
mod timing;
mod wanted;

pub use kubelet_configs::requests as kubelet_requests;
pub use timing::{LatencyTiming, in_force, timing};
pub use wanted::feature_gates;

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;

use super::admit::Order;
use crate::api::{
    CgroupMode, KubeletSpec, LeftOutReason, NodeConfig, NodeConfigSpec, Section, SectionState,
    SourceKind, WorkerLatencyProfile,
};
use crate::model::effect::Effect;
use crate::model::fleet::{Fleet, Machine, Pool};
use crate::model::known::Unknown;
use crate::model::machine_configs::MachineConfigApi;
use crate::model::object::{ObjectId, Seen};
use crate::model::outcome::{Memory, Outcome};
use crate::model::problem::{Location, Problem, Reason};
use crate::model::sections::Content;
use crate::model::views::NodeView;
use crate::model::world::World;
use progress::{Progress, Surroundings};
use wanted::ForHosts;

/// Holds a deleted NodeConfig until every host has its original values back.
const FINALIZER: &str = "nodesmith.io/restore-hosts";

pub fn plan(world: &World, memory: &Memory, now: Timestamp) -> Result<Outcome, Unknown> {
    let mut outcome = Outcome::default();
    if let Some(stored) = world.node_config()?
        && let Err(invalid) = &stored.0
    {
        let message = format!("nothing changes until it is fixed: {invalid}");
        outcome.events.push(ObjectId::of(stored).warning(Reason::Malformed.name(), &message));
        outcome.problems.push(Problem::new(ObjectId::of(stored), Reason::Malformed, message));
        return Ok(outcome);
    }
    let config = wanted::readable(world)?;
    let asked = wanted::wanted(config);
    if let Some(config) = config
        && let Some(problem) = refusal(world, config, &asked)?
    {
        let mut progress = Progress::default();
        progress.problems.push((
            problem.reason,
            format!("{}. Nothing changes until it is fixed", problem.message),
        ));
        outcome.health.push(progress.health());
        outcome.problems.push(problem);
        let status = progress.status(config, now);
        outcome.reports.extend(
            (config.status.as_ref() != Some(&status))
                .then(|| Effect::SetConfigStatus(Seen::of(config), status)),
        );
        return Ok(outcome);
    }
    let asks_nothing = asked == NodeConfigSpec::default();
    if let Some(config) = config.filter(|config| !is_held(config) && !asks_nothing) {
        outcome.change(vec![set_finalizer(config, true)]);
        return Ok(outcome);
    }
    let api = world.machine_config_api()?;
    let mut progress = plan_hosts(world, api.as_ref(), now, &mut outcome)?;
    if let Some(target) = wanted::handover_target(world)? {
        let patience = 3 * world.settings.settle_time;
        let handover = openshift::plan(target, &asked, api.as_ref(), patience, now);
        outcome.change(Vec::from_iter(handover.write));
        progress.handover = handover.waiting;
        if asked.worker_latency_profile.is_some() {
            let kubelets = world.kubelet_configs.optional()?.map_or(&[][..], Vec::as_slice);
            progress.problems.extend(
                openshift::hidden_profile(api.as_ref(), kubelets)
                    .map(|why| (Reason::Unsupported, why)),
            );
        }
    }
    let Some(config) = config else { return Ok(outcome) };
    let failure = memory.failures.first().map(|(_, error)| (Reason::WriteFailed, error.clone()));
    progress.problems.extend(failure);
    let problem =
        |(reason, message): &(Reason, String)| Problem::new(ObjectId::of(config), *reason, message);
    outcome.problems.extend(progress.problems.iter().map(problem));
    outcome.health.push(progress.health());
    let status = progress.status(config, now);
    if asks_nothing && is_held(config) && progress.is_clear() && outcome.changes.is_empty() {
        outcome.change(vec![set_finalizer(config, false)]);
    } else if config.status.as_ref() != Some(&status) {
        outcome.reports.push(Effect::SetConfigStatus(Seen::of(config), status));
    }
    Ok(outcome)
}

/// What is wrong with a user's own figures.
fn refusal(
    world: &World,
    config: &NodeConfig,
    asked: &NodeConfigSpec,
) -> Result<Option<Problem>, Unknown> {
    let problem = |reason, field: &str, message: String| Problem {
        at: Some(Location::field(&format!("spec.{field}"))),
        ..Problem::new(ObjectId::of(config), reason, message)
    };
    let is_custom = asked.worker_latency_profile == Some(WorkerLatencyProfile::Custom);
    Ok(match profiles::of(asked) {
        Err(invalid) => Some(problem(Reason::InvalidConfiguration, invalid.0, invalid.to_string())),
        Ok(_) if is_custom && wanted::for_hosts(world)?.is_openshift => Some(problem(
            Reason::Unsupported,
            "workerLatencyProfile",
            "OpenShift has no profile Custom; choose another".into(),
        )),
        Ok(_) => None,
    })
}

fn plan_hosts(
    world: &World,
    api: Option<&MachineConfigApi>,
    now: Timestamp,
    outcome: &mut Outcome,
) -> Result<Progress, Unknown> {
    let config = wanted::readable(world)?;
    let ForHosts { spec, refusals, is_openshift } = wanted::for_hosts(world)?;
    let (requests, kubeadm) = (kubelet_configs::requests(world, api)?, kubeadm::find(world)?);
    // With nothing to report on, a change of a node or of a NodeState does not wake this planner.
    let is_idle = config.is_none()
        && requests.is_empty()
        && kubeadm.as_ref().is_none_or(|kubeadm| kubeadm.record.is_none());
    let nodes = if is_idle { &[][..] } else { world.nodes.required()? };
    let mut progress = Progress::default();
    progress.problems = refusals;

    let mode = spec.cgroup_mode.unwrap_or(CgroupMode::Unset);
    // Pruning what was written before the Machine Config Operator came would reboot its pools.
    if !is_openshift || wanted::wanted(config).cgroup_mode.is_none() {
        let writes = plan_cgroups(mode, nodes, api, config, &mut progress);
        progress.is_pruning = mode == CgroupMode::Unset && !writes.is_empty();
        outcome.change(writes);
    }

    let (Some(timing), false) = (timing(world)?, is_idle) else { return Ok(progress) };
    let fleet = Fleet::of(world, api)?;
    let order = Order::new(&fleet);
    let around =
        Surroundings { fleet: &fleet, api, order: &order, mode, settings: &world.settings, now };
    let (gate, mut is_control_plane_done) =
        (feature_gates(&spec).and_then(|gates| gates.evented_pleg), true);
    let has_applier = *world.has_applier.required()?;
    for machine in &fleet.machines {
        let flags = timing.control_plane(machine).or(machine
            .revision(Section::ControlPlane)
            .map(|_| Content::restore(Section::ControlPlane)));
        is_control_plane_done &= flags.as_ref().is_none_or(|flags| {
            machine.revision(Section::ControlPlane) == Some(flags.revision())
                && machine.is(Section::ControlPlane, SectionState::Applied)
        });
        let mut sections =
            Vec::from_iter(flags.map(|flags| (Section::ControlPlane, flags.revision().to_owned())));
        let stored = machine.state.and_then(|state| state.spec.kubelet.as_ref());
        let lease =
            timing.heartbeat(machine).map(|heartbeat| heartbeat.node_lease_duration_seconds);
        if stored.map_or((None, None), |stored| {
            (stored.node_lease_duration_seconds, stored.evented_pleg)
        }) != (lease, gate)
        {
            if has_applier {
                progress.hold_up(machine);
                continue;
            }
            sections.push((Section::Kubelet, String::new()));
        } else if let Some(stored) = stored.filter(|stored| !is_beside_node_config(machine, stored))
        {
            sections.push((Section::Kubelet, stored.revision.clone()));
        }
        progress.note(machine, &sections, &around);
        let deadline = machine.claim.as_ref().and_then(|claim| claim.deadline(&world.settings));
        if let Some(deadline) = deadline.filter(|time| config.is_some() && *time > now) {
            outcome.wake_by(deadline);
        }
    }
    let conflicts = kubelet_configs::conflicts(&requests, config, &timing, &fleet);
    for request in &requests {
        request.report(&fleet, &conflicts, world, now, outcome)?;
    }
    let own = conflicts
        .into_iter()
        .filter(|problem| config.is_some_and(|config| problem.object == ObjectId::of(config)));
    progress.problems.extend(own.map(|problem| (problem.reason, problem.message)));
    let edits = fleet.pools.values().flat_map(|pool| pool.rollout().held_edits());
    let failed = edits.filter(|edit| {
        edit.object.kind == SourceKind::NodeConfig && edit.reason == LeftOutReason::Failed
    });
    progress.problems.extend(failed.map(|edit| (Reason::RolloutFailed, edit.message.clone())));

    let settings = wanted::latency(&spec).map(profiles::Latency::settings);
    outcome.change(Vec::from_iter(kubeadm.and_then(|kubeadm| {
        kubeadm::write(&kubeadm, settings.as_ref(), &fleet, is_control_plane_done)
    })));
    let is_shut = |pool: &&Pool| {
        !pool.members.is_empty() && pool.policy.rules.schedule.next_opening(now).is_some()
    };
    progress.wait_of_pools = fleet.pools.values().find(is_shut).map(|_| "WaitingForWindow".into());
    progress.lacks_hosts = fleet.machines.is_empty() && spec != NodeConfigSpec::default();
    Ok(progress)
}

/// Whether the host has shown that only KubeletConfigs have a say in its kubelet's section.
fn is_beside_node_config(machine: &Machine, stored: &KubeletSpec) -> bool {
    let is_unchanged = machine.status(Section::Kubelet).is_some_and(|status| {
        !status.one_at_a_time
            && status.timing.is_none_or(|lease| lease.current_seconds == lease.wanted_seconds)
    });
    !stored.config.is_empty()
        && stored.node_lease_duration_seconds.is_none()
        && stored.evented_pleg.is_none()
        && is_unchanged
}

/// The writes are in order, so that no MachineConfig is pruned before its successor exists.
fn plan_cgroups(
    mode: CgroupMode,
    nodes: &[std::sync::Arc<NodeView>],
    api: Option<&MachineConfigApi>,
    config: Option<&NodeConfig>,
    progress: &mut Progress,
) -> Vec<Effect> {
    let Some(api) = api else {
        let message = "cgroupMode needs the MachineConfig API; install its CRDs with the Helm value machineConfigAPI.install=true";
        let missing =
            (mode != CgroupMode::Unset).then(|| (Reason::MachineConfigApiMissing, message.into()));
        progress.problems.extend(missing);
        return Vec::new();
    };
    let cgroups::Plan { edits, problems } = cgroups::plan(mode, nodes, api);
    progress.problems.extend(problems);
    edits.iter().flat_map(|edit| edit.effects(config.map(ObjectId::of))).collect()
}

fn is_held(config: &NodeConfig) -> bool {
    config.finalizers().iter().any(|name| name == FINALIZER)
}

fn set_finalizer(config: &NodeConfig, holds: bool) -> Effect {
    let others = config.finalizers().iter().filter(|name| *name != FINALIZER).cloned();
    let finalizers = others.chain(holds.then(|| FINALIZER.into())).collect();
    Effect::SetFinalizers { config: Seen::of(config), finalizers }
}
