//! The custom resources that nodesmith reads and writes. Doc comments become the CRDs' field docs.
#![warn(missing_docs)]
#![expect(clippy::duplicated_attributes, reason = "printer columns repeat their type")]

mod assignment;
mod cpu_pin;
mod disruption_policy;
mod host_config;
mod host_files;
mod host_report;
mod kubelet_config;
mod machine_config;
mod node_config;
mod node_feature;
mod node_feature_group;
mod node_feature_rule;
mod node_state;
mod node_tuning;
mod performance_profile;
mod pool_revision;
mod pool_rollout;
mod reading;
mod reboots;
mod rollout_policy;
mod section;
mod shared_feature;

pub use assignment::*;
pub use cpu_pin::*;
pub use disruption_policy::*;
pub use host_config::*;
pub use host_files::*;
pub use host_report::*;
pub use kubelet_config::*;
pub use machine_config::*;
pub use node_config::*;
pub use node_feature::*;
pub use node_feature_group::*;
pub use node_feature_rule::*;
pub use node_state::*;
pub use node_tuning::*;
pub use performance_profile::*;
pub use pool_revision::*;
pub use pool_rollout::*;
pub use reading::*;
pub use reboots::*;
pub use rollout_policy::*;
pub use shared_feature::*;

/// The schema of an object whose fields the API server keeps without checking them.
fn free_form(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    schemars::json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}
