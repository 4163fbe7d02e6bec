//! What is kept of each kind of object. The rest is dropped while it is parsed.

mod binding;
mod budget;
mod guarded;
mod kinds;
mod metadata;
mod node;
mod resource;
mod workload;

pub use binding::Binding;
pub use budget::DisruptionBudget;
pub use guarded::Guarded;
pub use kinds::{ClusterOperator, FeatureView, PodView, cpu_facts_by_node};
pub use metadata::View;
pub use node::{CONTROL_PLANE_LABEL, NodeView, WrittenNode};
pub use workload::Workload;
