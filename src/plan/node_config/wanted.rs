//! What the NodeConfig asks of hosts on this cluster.

use super::profiles::{self, Latency};
use crate::api::{
    CgroupMode, ControlPlaneSpec, EventedPleg, KubeletSpec, NodeConfig, NodeConfigSpec,
};
use crate::model::known::Unknown;
use crate::model::problem::Reason;
use crate::model::world::World;

/// The part of the NodeConfig that nodesmith itself carries out.
pub struct ForHosts {
    pub spec: NodeConfigSpec,
    /// Why the rest is left out.
    pub refusals: Vec<(Reason, String)>,
    pub is_openshift: bool,
}

/// A NodeConfig that is being deleted asks for nothing.
pub fn wanted(config: Option<&NodeConfig>) -> NodeConfigSpec {
    let config = config.filter(|config| config.metadata.deletion_timestamp.is_none());
    let mut spec = config.map(|config| config.spec.clone()).unwrap_or_default();
    spec.cgroup_mode.take_if(|mode| *mode == CgroupMode::Unset);
    spec.evented_pleg.take_if(|gate| *gate == EventedPleg::Unset);
    spec
}

pub fn readable(world: &World) -> Result<Option<&NodeConfig>, Unknown> {
    Ok(world.node_config()?.and_then(|stored| stored.0.as_ref().ok()))
}

/// OpenShift's objects, if the settings go to them.
pub fn handover_target(
    world: &World,
) -> Result<Option<&crate::model::openshift::OpenShift>, Unknown> {
    match world.settings.manage_openshift_node_config && readable(world)?.is_some() {
        true => world.openshift.optional(),
        false => Ok(None),
    }
}

pub fn for_hosts(world: &World) -> Result<ForHosts, Unknown> {
    let (mut spec, hands_over) = (wanted(readable(world)?), handover_target(world)?.is_some());
    let is_openshift = *world.mco_runs.required()? || hands_over;
    let needs_control_plane =
        spec.worker_latency_profile.is_some() || spec.control_plane_probes.is_some();
    let mut refusals = Vec::new();
    if is_openshift {
        refusals = left_to_openshift(&std::mem::take(&mut spec), hands_over);
    } else if needs_control_plane
        && !world.nodes.required()?.iter().any(|one| one.is_control_plane())
    {
        (spec.worker_latency_profile, spec.latency, spec.control_plane_probes) = (None, None, None);
        let message = "the control plane is out of reach, as a managed one is: no Node has the label \
            node-role.kubernetes.io/control-plane. No kubelet is slowed; remove workerLatencyProfile and controlPlaneProbes";
        refusals.push((Reason::ControlPlaneOutOfReach, message.into()));
    }
    Ok(ForHosts { spec, refusals, is_openshift })
}

fn left_to_openshift(spec: &NodeConfigSpec, hands_over: bool) -> Vec<(Reason, String)> {
    let set = |fields: &[(&str, bool)]| {
        Vec::from_iter(fields.iter().filter(|(_, is_set)| *is_set).map(|(name, _)| *name))
            .join(" and ")
    };
    let foreign = set(&[
        ("workerLatencyProfile", spec.worker_latency_profile.is_some() && !hands_over),
        ("cgroupMode", spec.cgroup_mode == Some(CgroupMode::V2) && !hands_over),
    ]);
    let unsupported = set(&[
        ("cgroupMode v1", spec.cgroup_mode == Some(CgroupMode::V1)),
        ("eventedPleg", spec.evented_pleg.is_some()),
        ("controlPlaneProbes", spec.control_plane_probes.is_some()),
    ]);
    let remedy = "use nodes.config.openshift.io/cluster, or set the Helm value operator.manageOpenShiftNodeConfig=true";
    let problems = [
        (!foreign.is_empty()).then(|| {
            (Reason::ManagedByMco, format!("OpenShift has charge of {foreign}; {remedy}"))
        }),
        (!unsupported.is_empty()).then(|| {
            (Reason::Unsupported, format!("OpenShift does not support {unsupported}; remove it"))
        }),
    ];
    problems.into_iter().flatten().collect()
}

/// Of a NodeConfig that has been checked.
pub fn latency(spec: &NodeConfigSpec) -> Option<Latency> {
    profiles::of(spec).ok().flatten()
}

/// The feature gates go to every kubelet, through its pool's revision.
pub fn feature_gates(spec: &NodeConfigSpec) -> Option<KubeletSpec> {
    let is_on = spec.evented_pleg? == EventedPleg::Enabled;
    Some(KubeletSpec { evented_pleg: Some(is_on), ..KubeletSpec::default() })
}

/// What is left out of the NodeConfig is left out here.
pub fn control_plane(spec: &NodeConfigSpec) -> ControlPlaneSpec {
    let settings = latency(spec).map(Latency::settings);
    let settings = settings.as_ref();
    ControlPlaneSpec {
        node_monitor_grace_period: settings.map(|one| one.node_monitor_grace_period.clone()),
        not_ready_toleration_seconds: settings.map(|one| one.not_ready_toleration_seconds),
        unreachable_toleration_seconds: settings.map(|one| one.unreachable_toleration_seconds),
        probes: spec.control_plane_probes.clone(),
        ..ControlPlaneSpec::default()
    }
}
