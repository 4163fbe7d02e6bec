//! What each worker latency profile means.

use crate::api::{LatencySettings, WorkerLatencyProfile};
use crate::syntax::duration;

/// The heartbeat, the grace period and the toleration.
fn seconds(profile: WorkerLatencyProfile) -> (u32, u32, u32) {
    match profile {
        WorkerLatencyProfile::Default => (10, 40, 300),
        WorkerLatencyProfile::MediumUpdateAverageReaction => (20, 120, 60),
        WorkerLatencyProfile::LowUpdateSlowReaction => (60, 300, 60),
    }
}

pub fn silence_until_eviction(profile: WorkerLatencyProfile) -> String {
    let (_, grace_period, toleration) = seconds(profile);
    duration::format(grace_period + toleration)
}

pub fn settings(profile: WorkerLatencyProfile) -> LatencySettings {
    let (heartbeat, grace_period, toleration) = seconds(profile);
    LatencySettings {
        node_status_update_frequency: duration::format(heartbeat),
        // The real heartbeat is the Lease, which the kubelet renews at a quarter of its duration.
        node_lease_duration_seconds: 4 * heartbeat as i32,
        node_monitor_grace_period: duration::format(grace_period),
        not_ready_toleration_seconds: toleration as i32,
        unreachable_toleration_seconds: toleration as i32,
    }
}
