//! Keeps our flags where kubeadm finds them, so that an upgrade or a new control-plane node does not
//! bring a short grace period back while heartbeats are slow.

use crate::api::{ControlPlaneSpec, LatencySettings};
use crate::model::effect::Effect;
use crate::model::fleet::{Fleet, Machine};
use crate::model::known::Unknown;
use crate::model::kubeadm::{Configuration, Flags, GRACE_PERIOD};
use crate::model::world::World;
use crate::plan::admit::USUAL_LEASE;
use crate::syntax::duration;

pub fn find(world: &World) -> Result<Option<Configuration<'_>>, Unknown> {
    if !*world.has_applier.required()? {
        return Ok(None);
    }
    Ok(world.kubeadm.optional()?.and_then(|all| Configuration::of(all.first()?)))
}

/// A node that has joined since has our flags from its start, so it is told what it would have had.
pub fn with_original_flags(
    spec: ControlPlaneSpec,
    machine: &Machine,
    configuration: Option<&Configuration>,
) -> ControlPlaneSpec {
    let record = configuration.and_then(|one| one.record.as_ref());
    let later = record.filter(|record| {
        machine.node.metadata.uid.as_ref().is_some_and(|uid| !record.nodes.contains(uid))
    });
    ControlPlaneSpec {
        original_flags: later.map(|record| record.flags.clone()).unwrap_or_default(),
        ..spec
    }
}

/// A longer grace period is written at once. A shorter one waits until the control plane `is_done`
/// with it, which the safe order allows only once every heartbeat fits.
pub fn write(
    configuration: &Configuration,
    wanted: Option<&LatencySettings>,
    fleet: &Fleet,
    is_done: bool,
) -> Option<Effect> {
    let seconds =
        |text: &str| duration::parse(text).map_or(USUAL_LEASE, |time| time.as_secs() as i64);
    let next = match wanted {
        Some(wanted)
            if is_done
                || seconds(&wanted.node_monitor_grace_period)
                    >= seconds(&configuration.flag(GRACE_PERIOD)) =>
        {
            let flags = Flags::from([
                (GRACE_PERIOD.into(), wanted.node_monitor_grace_period.clone()),
                (
                    "default-not-ready-toleration-seconds".into(),
                    wanted.not_ready_toleration_seconds.to_string(),
                ),
                (
                    "default-unreachable-toleration-seconds".into(),
                    wanted.unreachable_toleration_seconds.to_string(),
                ),
            ]);
            let nodes = fleet.machines.iter().filter(|one| one.node.is_control_plane());
            configuration
                .setting(&flags, nodes.filter_map(|one| one.node.metadata.uid.clone()).collect())
        }
        None if is_done => configuration.restored(),
        _ => None,
    };
    next.map(|map| Effect::PutKubeadmConfig(map.into()))
}
