//! The gauges of each pool, read from its status.

use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use crate::api::MachineConfigPoolStatus;
use crate::model::outcome::DRAIN_BLOCKED;
use crate::telemetry::{ByLabel, register};

type Reading = fn(&MachineConfigPoolStatus) -> i32;

const GAUGES: [(&str, &str, Reading); 5] = [
    ("nodes", "Nodes in a pool", |status| status.machine_count.unwrap_or(0)),
    ("updated_nodes", "Nodes that run their pool's arguments", |status| {
        status.updated_machine_count.unwrap_or(0)
    }),
    ("unavailable_nodes", "Nodes that use up their pool's budget", |status| {
        status.unavailable_machine_count.unwrap_or(0)
    }),
    ("degraded", "Whether a pool is degraded", |status| {
        status.conditions.iter().any(|one| one.type_ == "Degraded" && one.status == "True").into()
    }),
    ("drain_blocked", "Whether a pod may not be evicted from a pool's node", |status| {
        status.conditions.iter().any(|one| one.reason == DRAIN_BLOCKED).into()
    }),
];

pub struct PoolMetrics([(ByLabel<Gauge>, Reading); 5]);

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
