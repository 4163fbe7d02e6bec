//! What each worker latency profile means.

use crate::api::{LatencySettings, WorkerLatencyProfile};
use crate::syntax::duration;

pub fn settings(profile: WorkerLatencyProfile) -> LatencySettings {
    let (heartbeat, grace_period, toleration) = match profile {
        WorkerLatencyProfile::Default => (10, 40, 300),
        WorkerLatencyProfile::MediumUpdateAverageReaction => (20, 120, 60),
        WorkerLatencyProfile::LowUpdateSlowReaction => (60, 300, 60),
    };
    LatencySettings {
        node_status_update_frequency: duration::format(heartbeat),
        // The real heartbeat is the Lease, which the kubelet renews at a quarter of its duration.
        node_lease_duration_seconds: 4 * heartbeat as i32,
        node_monitor_grace_period: duration::format(grace_period),
        not_ready_toleration_seconds: toleration,
        unreachable_toleration_seconds: toleration,
    }
}
