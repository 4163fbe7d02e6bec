//! What is kept of each kind of object. The rest is dropped while it is parsed.

mod binding;
mod budget;
mod contents;
mod cpus;
mod guarded;
mod jobs;
mod kinds;
mod metadata;
mod node;
mod openshift_rule;
mod pod;
mod resource;
mod shared;
mod workload;
mod written;

pub use binding::Binding;
pub use budget::DisruptionBudget;
pub use contents::{ConfigMapView, SecretView};
pub use cpus::CpusByNode;
pub use guarded::Guarded;
pub use jobs::{CronJobView, JobView};
pub use kinds::{ClusterOperator, FeatureView};
pub use metadata::{View, author_of};
pub use node::{CONTROL_PLANE_LABEL, NodeView, TUNED_CONDITION, Tuned};
pub use openshift_rule::OpenShiftRule;
pub use pod::PodView;
pub use shared::{SharedView, make_whole};
pub use workload::{Daemons, Workload};
pub use written::WrittenNode;
