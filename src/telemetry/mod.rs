//! Health, metrics, logs and traces.

mod cause;
mod exporter;
mod health;
mod listeners;
pub mod logs;
mod traces;

use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::{Metric, Registry};

pub use cause::{Cause, TRACE_ANNOTATION, follow, section_annotation};
pub use health::{Health, TaskDied, Tasks};
pub use listeners::Listeners;
pub use traces::Traces;

/// A metric with one label.
pub type ByLabel<M> = Family<[(&'static str, String); 1], M>;

pub fn register<M: Metric + Clone>(
    registry: &mut Registry,
    name: &str,
    help: &str,
    metric: M,
) -> M {
    registry.register(name, help, metric.clone());
    metric
}

/// As in NFD, the value is the time at which the program started.
pub fn register_build_info(registry: &mut Registry, name: &str) {
    let info = register(registry, name, "The program's version", ByLabel::<Gauge>::default());
    let started = k8s_openapi::jiff::Timestamp::now().as_second();
    info.get_or_create(&[("version", crate::VERSION.to_owned())]).set(started);
}
