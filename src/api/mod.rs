//! The custom resources that nodesmith reads and writes. Doc comments become the CRDs' field docs.
#![warn(missing_docs)]
#![expect(clippy::duplicated_attributes, reason = "printer columns repeat their type")]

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
mod rollout_policy;
mod section;
mod shared_feature;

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
pub use rollout_policy::*;
pub use shared_feature::*;

/// The schema of an object whose fields the API server keeps without checking them.
fn free_form(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    schemars::json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}

/// Server-side apply would otherwise turn it into null when its last field goes.
fn atomic_free_form(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
    let mut schema = free_form(generator);
    schema.insert("x-kubernetes-map-type".into(), "atomic".into());
    schema
}
