//! The gauges of pools and of the objects that ask things of hosts.

use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use crate::api::MachineConfigPoolStatus;
use crate::model::outcome::Health;
use crate::model::problem::Reason;
use crate::model::wait::WaitReason;
use crate::telemetry::{ByLabel, register};

type Reading = fn(&MachineConfigPoolStatus) -> i32;

const GAUGES: [(&str, &str, Reading); 9] = [
    ("nodes", "Nodes in a pool", |status| status.machine_count.unwrap_or(0)),
    ("updated_nodes", "Nodes that run their pool's revision", |status| {
        status.updated_machine_count.unwrap_or(0)
    }),
    ("unavailable_nodes", "Nodes that use up their pool's budget", |status| {
        status.unavailable_machine_count.unwrap_or(0)
    }),
    ("degraded", "Whether a pool is degraded", |status| {
        status.conditions.iter().any(|one| one.type_ == "Degraded" && one.status == "True").into()
    }),
    ("drain_blocked", "Whether a pod may not be evicted from a pool's node", |status| {
        has_reason(status, WaitReason::DrainBlocked.name())
    }),
    ("updating", "Whether a pool is rolling a change out", |status| {
        status.conditions.iter().any(|one| one.type_ == "Updating" && one.status == "True").into()
    }),
    ("waiting_for_window", "Whether a pool waits for a window of its RolloutPolicy", |status| {
        has_reason(status, WaitReason::WaitingForWindow.name())
    }),
    ("rollout_failed", "Whether a pool has stopped or reverted a change", |status| {
        has_reason(status, Reason::RolloutFailed.name())
    }),
    ("policy_invalid", "Whether a pool is held by a RolloutPolicy that cannot be read", |status| {
        has_reason(status, Reason::InvalidPolicy.name())
    }),
];

fn has_reason(status: &MachineConfigPoolStatus, reason: &str) -> i32 {
    status.conditions.iter().any(|one| one.reason == reason).into()
}

pub struct HostMetrics {
    pub pools: PoolMetrics,
    pub objects: ObjectMetrics,
}

impl HostMetrics {
    pub fn new(registry: &mut Registry) -> Self {
        Self { pools: PoolMetrics::new(registry), objects: ObjectMetrics::new(registry) }
    }
}

/// They are read from each pool's status.
pub struct PoolMetrics([(ByLabel<Gauge>, Reading); 9]);

impl PoolMetrics {
    pub fn new(registry: &mut Registry) -> Self {
        Self(GAUGES.map(|(name, help, reading)| {
            (
                register(registry, &format!("nodesmith_pool_{name}"), help, ByLabel::default()),
                reading,
            )
        }))
    }

    pub fn show(&self, pools: &[(String, MachineConfigPoolStatus)]) {
        for (gauge, reading) in &self.0 {
            gauge.clear();
            for (name, status) in pools {
                gauge.get_or_create(&[("pool", name.clone())]).set(reading(status).into());
            }
        }
    }
}

/// The gauges of each NodeTuning, and of the NodeConfig.
pub struct ObjectMetrics([Family<ObjectLabels, Gauge>; 2]);

type ObjectLabels = [(&'static str, String); 2];

impl ObjectMetrics {
    pub fn new(registry: &mut Registry) -> Self {
        let gauges = [
            (
                "nodesmith_object_degraded",
                "Whether an object that asks things of hosts is degraded",
            ),
            ("nodesmith_object_failed_nodes", "Nodes on which what an object asks for has failed"),
        ];
        Self(gauges.map(|(name, help)| register(registry, name, help, Family::default())))
    }

    pub fn replace(&self, before: &[Health], now: &[Health]) {
        let labels = |one: &Health| [("kind", one.kind.to_owned()), ("name", one.name.clone())];
        for gone in before
            .iter()
            .filter(|old| now.iter().all(|one| (one.kind, &one.name) != (old.kind, &old.name)))
        {
            self.0.iter().for_each(|gauge| _ = gauge.remove(&labels(gone)));
        }
        for one in now {
            for (gauge, value) in
                self.0.iter().zip([one.is_degraded.into(), one.failed_nodes as i64])
            {
                gauge.get_or_create(&labels(one)).set(value);
            }
        }
    }
}
