//! The NodeConfig and KubeletConfigs become kubelet and control-plane sections, cgroup MachineConfigs and a status.
//!
//! Every host gets its final settings at once. The rollout's permits put them in a safe order.

mod cgroups;
mod kubeadm;
mod kubelet_configs;
mod kubelets;
mod openshift;
mod profiles;
mod progress;
#[cfg(test)]
mod tests;
mod wanted;

use std::collections::HashMap;

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;

use super::disruption::Order;
use super::kubelet::Composer;
use super::node_states;
use crate::api::{
    CgroupMode, ControlPlaneSpec, NodeConfig, NodeConfigSpec, Section, SectionState,
    WorkerLatencyProfile,
};
use crate::model::effect::Effect;
use crate::model::fleet::Fleet;
use crate::model::known::{Known, Unknown};
use crate::model::machine_configs::MachineConfigApi;
use crate::model::object::{ObjectId, Seen};
use crate::model::outcome::{Memory, Outcome};
use crate::model::problem::{Location, Problem, Reason};
use crate::model::sections::Content;
use crate::model::views::NodeView;
use crate::model::world::World;
use kubelets::Kubelets;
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
    let mut progress = plan_hosts(world, api.as_ref(), memory, now, &mut outcome)?;
    if let Some(target) = wanted::handover_target(world)? {
        let patience = 3 * world.settings.settle_time;
        let handover = openshift::plan(target, &asked, api.as_ref(), patience, now);
        outcome.change(Vec::from_iter(handover.write));
        progress.handover = handover.waiting;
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
    memory: &Memory,
    now: Timestamp,
    outcome: &mut Outcome,
) -> Result<Progress, Unknown> {
    let (config, states) = (wanted::readable(world)?, world.states.required()?);
    let ForHosts { spec, refusals, is_openshift } = wanted::for_hosts(world)?;
    let requests = kubelet_configs::requests(world, api)?;
    let mut contributions = wanted::kubelet_contributions(world)?;
    contributions.extend(requests.iter().filter_map(kubelet_configs::Request::contribution));
    let kubeadm = kubeadm::find(world)?;
    let is_idle = config.is_none() && states.is_empty() && requests.is_empty();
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

    let fleet = Fleet::new(nodes, states, api)
        .governed(world.host_policies()?, &world.settings.startup_taint);
    let order = Order::new(&fleet);
    let around =
        Surroundings { fleet: &fleet, order: &order, mode, settings: &world.settings, now };
    let of_node_config = Composer::new(wanted::kubelet_contributions(world)?);
    let mut kubelets = Kubelets {
        composer: Composer::new(contributions),
        of_node_config,
        requests: &requests,
        memory,
        settings: &world.settings,
        now,
    };
    let (control_plane, mut is_control_plane_done, mut revisions) =
        (wanted::control_plane(&spec), true, HashMap::new());
    for machine in &fleet.machines {
        let own = machine.node.is_control_plane().then(|| {
            kubeadm::with_original_flags(control_plane.clone(), machine, kubeadm.as_ref())
        });
        let own = own
            .filter(|own| *own != ControlPlaneSpec::default())
            .map(|own| Content::ControlPlane(own).with_revision());
        let own = node_states::next(Section::ControlPlane, own, machine);
        is_control_plane_done &= own.as_ref().is_none_or(|own| {
            machine.revision(Section::ControlPlane) == Some(own.revision())
                && machine.is(Section::ControlPlane, SectionState::Applied)
        });
        let kubelet = match kubelets.next(machine, outcome) {
            Known::Present(content) => Some(Some(content)),
            Known::Absent => Some(None),
            Known::Unknown => None,
        };
        if let Some(content) = &kubelet {
            revisions.insert(
                machine.name(),
                content.as_ref().map(|one| one.revision().to_owned()).unwrap_or_default(),
            );
        } else if !kubelets.has_node_config(machine) {
            progress.hold_up(machine);
        }
        let mut next = Vec::from_iter(kubelet.map(|content| (Section::Kubelet, content)));
        next.push((Section::ControlPlane, own));
        outcome.change(node_states::effects(machine, &next));
        next.retain(|(_, content)| !kubelets::is_beside_node_config(machine, content));
        progress.note(machine, &next, &around);
        let deadline = machine.claim.as_ref().and_then(|claim| claim.deadline(&world.settings));
        if let Some(deadline) = deadline.filter(|time| config.is_some() && *time > now) {
            outcome.wake_by(deadline);
        }
    }
    let conflicts = kubelets.composer.problems();
    requests
        .iter()
        .for_each(|request| request.report(&fleet, &revisions, &conflicts, now, outcome));
    let own = conflicts
        .into_iter()
        .filter(|problem| config.is_some_and(|config| problem.object == ObjectId::of(config)));
    progress.problems.extend(own.map(|problem| (problem.reason, problem.message)));
    let settings = wanted::latency(&spec).map(profiles::Latency::settings);
    outcome.change(Vec::from_iter(kubeadm.and_then(|kubeadm| {
        kubeadm::write(&kubeadm, settings.as_ref(), &fleet, is_control_plane_done)
    })));
    progress.lacks_hosts = fleet.machines.is_empty() && spec != NodeConfigSpec::default();
    Ok(progress)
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
