//! The NodeConfig becomes kubelet and control-plane sections, cgroup MachineConfigs and a status.
//!
//! Every host gets its final settings at once. The rollout's permits put them in a safe order.

mod cgroups;
mod openshift;
mod profiles;
mod progress;
#[cfg(test)]
mod tests;
mod wanted;

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;

use super::disruption::Order;
use super::kubelet::{Composer, Contribution};
use super::node_states;
use crate::api::{CgroupMode, NodeConfig, NodeConfigSpec, Section};
use crate::model::effect::Effect;
use crate::model::fleet::Fleet;
use crate::model::known::Unknown;
use crate::model::machine_configs::MachineConfigApi;
use crate::model::object::{ObjectId, Seen};
use crate::model::outcome::{Memory, Outcome};
use crate::model::problem::{Problem, Reason};
use crate::model::views::NodeView;
use crate::model::world::World;
use progress::{Progress, Surroundings};
use wanted::ForHosts;

/// Holds a deleted NodeConfig until every host has its original values back.
const FINALIZER: &str = "nodesmith.io/restore-hosts";

type Contributor = fn(&World) -> Result<Vec<Contribution>, Unknown>;

/// Every kind of resource that has a say in kubelets' settings.
const KUBELET_CONTRIBUTORS: [Contributor; 1] = [wanted::kubelet_contributions];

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

fn plan_hosts(
    world: &World,
    api: Option<&MachineConfigApi>,
    now: Timestamp,
    outcome: &mut Outcome,
) -> Result<Progress, Unknown> {
    let (config, states) = (wanted::readable(world)?, world.states.required()?);
    let ForHosts { spec, refusals, is_openshift } = wanted::for_hosts(world)?;
    let contributions = KUBELET_CONTRIBUTORS.iter().map(|contribute| contribute(world));
    let contributions = contributions.collect::<Result<Vec<_>, _>>()?;
    let is_idle = config.is_none() && states.is_empty() && contributions.iter().all(Vec::is_empty);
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

    let fleet = Fleet::new(nodes, states, api).governed(world.host_policies()?, "");
    let order = Order::new(&fleet);
    let around =
        Surroundings { fleet: &fleet, order: &order, mode, settings: &world.settings, now };
    let mut kubelets = Composer::new(contributions.into_iter().flatten().collect());
    let control_plane = wanted::control_plane(&spec);
    for machine in &fleet.machines {
        let own_control_plane = control_plane.as_ref().filter(|_| machine.node.is_control_plane());
        let kubelet =
            kubelets.section(machine.node).ok().map(|one| (Section::Kubelet, one.clone()));
        let wanted =
            kubelet.into_iter().chain([(Section::ControlPlane, own_control_plane.cloned())]);
        let next = Vec::from_iter(
            wanted
                .map(|(section, content)| (section, node_states::next(section, content, machine))),
        );
        progress.note(machine, &next, &around);
        outcome.change(node_states::effects(machine, &next));
        let deadline = machine.claim.as_ref().and_then(|claim| claim.deadline(&world.settings));
        if let Some(deadline) = deadline.filter(|time| config.is_some() && *time > now) {
            outcome.wake_by(deadline);
        }
    }
    for problem in kubelets.problems() {
        match config.is_some_and(|config| problem.object == ObjectId::of(config)) {
            true => progress.problems.push((problem.reason, problem.message)),
            false => {
                outcome
                    .events
                    .push(problem.object.clone().warning(problem.reason.name(), &problem.message));
                outcome.problems.push(problem);
            }
        }
    }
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
