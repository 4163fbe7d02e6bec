//! From NodeTunings, PerformanceProfiles and the NodeConfig to what hosts should have.

pub mod custom_latency;
pub mod kubelet_configs;
pub mod latency;
pub mod machine_configs;
pub mod mco;
pub mod openshift;
pub mod performance;
pub mod public_files;

pub fn trials() -> Vec<libtest_mimic::Trial> {
    [
        custom_latency::trials(),
        kubelet_configs::trials(),
        latency::trials(),
        machine_configs::trials(),
        mco::trials(),
        openshift::trials(),
        performance::trials(),
        public_files::trials(),
    ]
    .into_iter()
    .flatten()
    .collect()
}
