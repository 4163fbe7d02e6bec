//! The NodeConfig and the cluster in; NodeState and MachineConfig edits, and the progress, out.
//!
//! Every host gets its final settings at once. The rollout's permits put them in a safe order.

use std::sync::Arc;

use serde_json::Value;

use super::progress::Progress;
use super::{cgroups, profiles};
use crate::api::{
    CgroupMode, ControlPlaneSpec, EventedPleg, KubeletSpec, NodeConfig, NodeConfigSpec, NodeState,
    Section,
};
use crate::operator::cache::{MachineConfigApi, NodeView};
use crate::operator::machine_configs;
use crate::operator::node_states::{self, Edit, States, with_revision};
use crate::operator::rollout::Fleet;
use crate::operator::safe_order::Order;

pub struct Observed<'a> {
    pub config: Option<&'a NodeConfig>,
    /// Sorted by name.
    pub nodes: &'a [Arc<NodeView>],
    pub states: States<'a>,
    pub api: Option<&'a MachineConfigApi>,
    pub mco_runs: bool,
    /// Whether the settings go to OpenShift's own node config.
    pub hands_over: bool,
}

#[derive(Default)]
pub struct Plan<'a> {
    pub states: Vec<(&'a NodeView, Option<&'a NodeState>, Vec<Edit>)>,
    pub machine_configs: Vec<machine_configs::Edit<'a>>,
    pub progress: Progress<'a>,
}

/// A NodeConfig that is being deleted asks for nothing.
pub fn wanted(config: Option<&NodeConfig>) -> NodeConfigSpec {
    let config = config.filter(|config| config.metadata.deletion_timestamp.is_none());
    let mut spec = config.map(|config| config.spec.clone()).unwrap_or_default();
    spec.cgroup_mode.take_if(|mode| *mode == CgroupMode::Unset);
    spec.evented_pleg.take_if(|gate| *gate == EventedPleg::Unset);
    spec
}

pub fn plan<'a>(observed: &Observed<'a>) -> Plan<'a> {
    let mut plan = Plan::default();
    let mut spec = wanted(observed.config);
    let problems = &mut plan.progress.problems;
    let is_openshift = observed.mco_runs || observed.hands_over;
    if is_openshift {
        problems.extend(left_to_openshift(&std::mem::take(&mut spec), observed.hands_over));
    } else if !observed.nodes.iter().any(|node| node.is_control_plane())
        && (spec.worker_latency_profile.take().is_some()
            | spec.control_plane_probes.take().is_some())
    {
        let message = "the control plane is out of reach, as a managed one is: no Node has the label \
            node-role.kubernetes.io/control-plane. No kubelet is slowed; remove workerLatencyProfile and controlPlaneProbes";
        problems.push(("ControlPlaneOutOfReach", message.into()));
    }
    let mode = spec.cgroup_mode.unwrap_or(CgroupMode::Unset);
    match (observed.api, mode) {
        // Pruning what was written before the Machine Config Operator came would reboot its pools.
        _ if is_openshift && wanted(observed.config).cgroup_mode.is_some() => {}
        (Some(api), _) => {
            let cgroups = cgroups::plan(mode, observed.nodes, api);
            plan.machine_configs = cgroups.edits;
            problems.extend(cgroups.problems);
        }
        (None, CgroupMode::Unset) => {}
        (None, _) => {
            let message = "cgroupMode needs the MachineConfig API; install its CRDs with the Helm value machineConfigAPI.install=true";
            problems.push(("MachineConfigAPIMissing", message.into()));
        }
    }

    plan.progress.is_pruning = mode == CgroupMode::Unset && !plan.machine_configs.is_empty();
    let fleet = Fleet::new(observed.nodes, &observed.states, observed.api);
    let order = Order::new(observed.nodes, &observed.states);
    let (for_workers, for_control_plane) = (sections(&spec, false), sections(&spec, true));
    for machine in &fleet.machines {
        let (node, state) = (machine.node, machine.state);
        let wanted = if node.is_control_plane() { &for_control_plane } else { &for_workers };
        let next = wanted
            .clone()
            .map(|(section, content)| (section, node_states::next(section, content, state)));
        plan.progress.note(&fleet, machine, &next, mode, &order);
        let edits = node_states::edits(node, state, next.into());
        plan.states.extend((!edits.is_empty()).then_some((node, state, edits)));
    }
    plan.progress.lacks_hosts = fleet.machines.is_empty() && spec != NodeConfigSpec::default();
    plan
}

fn left_to_openshift(spec: &NodeConfigSpec, hands_over: bool) -> Vec<(&'static str, String)> {
    let set = |fields: &[(&str, bool)]| {
        Vec::from_iter(fields.iter().filter(|(_, is_set)| *is_set).map(|(name, _)| *name))
            .join(" and ")
    };
    let theirs = set(&[
        ("workerLatencyProfile", spec.worker_latency_profile.is_some() && !hands_over),
        ("cgroupMode", spec.cgroup_mode == Some(CgroupMode::V2) && !hands_over),
    ]);
    let unsupported = set(&[
        ("cgroupMode v1", spec.cgroup_mode == Some(CgroupMode::V1)),
        ("eventedPleg", spec.evented_pleg.is_some()),
        ("controlPlaneProbes", spec.control_plane_probes.is_some()),
    ]);
    let cure = "use nodes.config.openshift.io/cluster, or set the Helm value operator.manageOpenShiftNodeConfig=true";
    let problems = [
        (!theirs.is_empty())
            .then(|| ("ManagedByMCO", format!("OpenShift has charge of {theirs}; {cure}"))),
        (!unsupported.is_empty()).then(|| {
            ("Unsupported", format!("OpenShift does not support {unsupported}; remove it"))
        }),
    ];
    problems.into_iter().flatten().collect()
}

/// The heartbeat slows on workers only. What is left out of the NodeConfig is left out here.
fn sections(spec: &NodeConfigSpec, is_control_plane: bool) -> [(Section, Option<Value>); 2] {
    let settings = spec.worker_latency_profile.map(profiles::settings);
    let (settings, heartbeat) =
        (settings.as_ref(), settings.as_ref().filter(|_| !is_control_plane));
    let kubelet = KubeletSpec {
        node_status_update_frequency: heartbeat.map(|one| one.node_status_update_frequency.clone()),
        node_lease_duration_seconds: heartbeat.map(|one| one.node_lease_duration_seconds),
        evented_pleg: spec.evented_pleg.map(|gate| gate == EventedPleg::Enabled),
        ..KubeletSpec::default()
    };
    let control_plane = ControlPlaneSpec {
        node_monitor_grace_period: settings.map(|one| one.node_monitor_grace_period.clone()),
        not_ready_toleration_seconds: settings.map(|one| one.not_ready_toleration_seconds),
        unreachable_toleration_seconds: settings.map(|one| one.unreachable_toleration_seconds),
        probes: spec.control_plane_probes.clone(),
        ..ControlPlaneSpec::default()
    };
    let has_control_plane = is_control_plane && control_plane != ControlPlaneSpec::default();
    [
        (Section::Kubelet, (kubelet != KubeletSpec::default()).then(|| with_revision(&kubelet))),
        (Section::ControlPlane, has_control_plane.then(|| with_revision(&control_plane))),
    ]
}
