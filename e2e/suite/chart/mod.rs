//! The chart, its roles, and what is published.

pub mod health;
pub mod install;
pub mod monitoring;
pub mod packaging;
pub mod several_installs;
pub mod stolen_node;
pub mod values;

pub fn trials() -> Vec<libtest_mimic::Trial> {
    [
        health::trials(),
        install::trials(),
        monitoring::trials(),
        packaging::trials(),
        several_installs::trials(),
        stolen_node::trials(),
        values::trials(),
    ]
    .into_iter()
    .flatten()
    .collect()
}
