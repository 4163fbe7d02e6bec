//! What the applier does on its host.

pub mod alone;
pub mod boot_entries;
pub mod components;
pub mod distributions;
pub mod drift;
pub mod host_commands;
pub mod host_files;
pub mod host_safety;
pub mod kubelet_safety;
pub mod loaders;
pub mod own_things;
pub mod read_back;
pub mod real_kernels;
pub mod sections;
pub mod settings;
pub mod units;

pub fn trials() -> Vec<libtest_mimic::Trial> {
    [
        alone::trials(),
        boot_entries::trials(),
        kubelet_safety::trials(),
        own_things::trials(),
        components::trials(),
        distributions::trials(),
        drift::trials(),
        host_commands::trials(),
        host_files::trials(),
        host_safety::trials(),
        loaders::trials(),
        read_back::trials(),
        real_kernels::trials(),
        sections::trials(),
        settings::trials(),
        units::trials(),
    ]
    .into_iter()
    .flatten()
    .collect()
}
