//! The NodeConfig's heartbeats, grace period and probes, as each node is to have them.

use super::profiles::Latency;
use super::{kubeadm, wanted};
use crate::api::{ControlPlaneSpec, LatencySettings, NodeConfigSpec};
use crate::model::fleet::Machine;
use crate::model::known::Unknown;
use crate::model::kubeadm::Configuration;
use crate::model::sections::Content;
use crate::model::world::World;
use crate::plan::admit::USUAL_LEASE;

/// What the NodeConfig asks of hosts outside revisions.
pub struct LatencyTiming<'a> {
    latency: Option<LatencySettings>,
    /// Whether the grace period is too short for a usual heartbeat.
    is_short: bool,
    control_plane: ControlPlaneSpec,
    kubeadm: Option<Configuration<'a>>,
}

/// What hosts are to get of the NodeConfig. `None` while it cannot be used, which leaves them as they are.
pub fn in_force(world: &World) -> Result<Option<NodeConfigSpec>, Unknown> {
    if let Some(stored) = world.node_config()? {
        let Ok(config) = &stored.0 else { return Ok(None) };
        let asked = wanted::wanted(Some(config));
        // Nothing reaches a host before the finalizer that will take it back.
        if super::refusal(world, config, &asked)?.is_some()
            || !super::is_held(config) && asked != NodeConfigSpec::default()
        {
            return Ok(None);
        }
    }
    Ok(Some(wanted::for_hosts(world)?.spec))
}

/// What the NodeConfig asks of hosts. `None` if their timing is to stay as it is.
pub fn timing(world: &World) -> Result<Option<LatencyTiming<'_>>, Unknown> {
    let Some(spec) = in_force(world)? else { return Ok(None) };
    let latency = wanted::latency(&spec);
    Ok(Some(LatencyTiming {
        latency: latency.map(Latency::settings),
        is_short: latency.is_some_and(|latency| i64::from(latency.grace_period) < USUAL_LEASE),
        control_plane: wanted::control_plane(&spec),
        kubeadm: kubeadm::find(world)?,
    }))
}

impl LatencyTiming<'_> {
    /// The heartbeat slows on workers only, but quickens on every node.
    pub fn heartbeat(&self, machine: &Machine) -> Option<&LatencySettings> {
        if self.is_short || !machine.node.is_control_plane() { self.latency.as_ref() } else { None }
    }

    /// `None` if nothing is asked of this node's control plane.
    pub fn control_plane(&self, machine: &Machine) -> Option<Content> {
        if !machine.node.is_control_plane() {
            return None;
        }
        let own = kubeadm::with_original_flags(
            self.control_plane.clone(),
            machine,
            self.kubeadm.as_ref(),
        );
        (own != ControlPlaneSpec::default()).then(|| Content::ControlPlane(own).with_revision())
    }
}
