//! What each worker latency profile means.

use crate::api::{LatencySettings, NodeConfigSpec, WorkerLatencyProfile};
use crate::syntax::duration;

/// The controller manager looks at nodes every five seconds. It takes one look to see the last
/// heartbeat, one to see the silence, and one to taint the node.
const CHECKS_SECONDS: u32 = 15;
const MAX_SECONDS: u32 = 365 * 24 * 3600;

/// The figures of a profile. Times are in seconds.
#[derive(Clone, Copy)]
pub struct Latency {
    status_frequency: u32,
    lease: u32,
    pub grace_period: u32,
    not_ready_toleration: u32,
    unreachable_toleration: u32,
}

/// A field below `spec`, and what is wrong with it.
#[derive(Debug, thiserror::Error)]
#[error("spec.{0}: {1}")]
pub struct Invalid(pub &'static str, String);

pub fn of(spec: &NodeConfigSpec) -> Result<Option<Latency>, Invalid> {
    use WorkerLatencyProfile::*;
    let (heartbeat, grace_period, toleration) = match (spec.worker_latency_profile, &spec.latency) {
        (Some(Custom), Some(own)) => return custom(own).map(Some),
        (Some(Custom), None) => {
            return Err(Invalid(
                "latency",
                "the profile Custom needs it, with all five fields".into(),
            ));
        }
        (_, Some(_)) => {
            return Err(Invalid("latency", "it needs workerLatencyProfile: Custom".into()));
        }
        (None, None) => return Ok(None),
        (Some(Default), None) => (10, 40, 300),
        (Some(MediumUpdateAverageReaction), None) => (20, 120, 60),
        (Some(LowUpdateSlowReaction), None) => (60, 300, 60),
    };
    // The real heartbeat is the Lease, which the kubelet renews at a quarter of its duration.
    Ok(Some(Latency {
        status_frequency: heartbeat,
        lease: 4 * heartbeat,
        grace_period,
        not_ready_toleration: toleration,
        unreachable_toleration: toleration,
    }))
}

fn custom(own: &LatencySettings) -> Result<Latency, Invalid> {
    let seconds = |field, seconds: i64, least: u32| {
        let fitting =
            u32::try_from(seconds).ok().filter(|seconds| (least..=MAX_SECONDS).contains(seconds));
        fitting.ok_or_else(|| Invalid(field, format!("it must be from {least} seconds to a year")))
    };
    let time = |field, text: &str| match duration::parse(text) {
        Ok(time) if time.subsec_nanos() == 0 => seconds(field, time.as_secs() as i64, 1),
        Ok(_) => Err(Invalid(field, "it must be whole seconds".into())),
        Err(error) => Err(Invalid(field, error.to_string())),
    };
    let latency @ Latency { status_frequency, lease, grace_period, .. } = Latency {
        status_frequency: time(
            "latency.nodeStatusUpdateFrequency",
            &own.node_status_update_frequency,
        )?,
        lease: seconds(
            "latency.nodeLeaseDurationSeconds",
            own.node_lease_duration_seconds.into(),
            1,
        )?,
        grace_period: time("latency.nodeMonitorGracePeriod", &own.node_monitor_grace_period)?,
        not_ready_toleration: seconds(
            "latency.notReadyTolerationSeconds",
            own.not_ready_toleration_seconds.into(),
            0,
        )?,
        unreachable_toleration: seconds(
            "latency.unreachableTolerationSeconds",
            own.unreachable_toleration_seconds.into(),
            0,
        )?,
    };
    if lease > grace_period {
        let heartbeat = f64::from(lease) / 4.0;
        let problem = format!(
            "a Lease of {lease}s gives a heartbeat every {lease}s / 4 = {heartbeat}s. The grace period must hold four \
             of them, 4 x {heartbeat}s = {lease}s, but nodeMonitorGracePeriod is {grace_period}s; raise that, or lower the Lease"
        );
        return Err(Invalid("latency.nodeLeaseDurationSeconds", problem));
    }
    if status_frequency >= grace_period {
        let problem = format!(
            "{status_frequency}s is not below nodeMonitorGracePeriod, which is {grace_period}s"
        );
        return Err(Invalid("latency.nodeStatusUpdateFrequency", problem));
    }
    Ok(latency)
}

impl Latency {
    /// How long a silent node keeps its pods, at least and at most.
    pub fn silence_until_eviction(self) -> [String; 2] {
        [0, CHECKS_SECONDS].map(|checks| {
            duration::format(self.grace_period + self.unreachable_toleration + checks)
        })
    }

    pub fn settings(self) -> LatencySettings {
        LatencySettings {
            node_status_update_frequency: duration::format(self.status_frequency),
            node_lease_duration_seconds: self.lease as i32,
            node_monitor_grace_period: duration::format(self.grace_period),
            not_ready_toleration_seconds: self.not_ready_toleration as i32,
            unreachable_toleration_seconds: self.unreachable_toleration as i32,
        }
    }
}
