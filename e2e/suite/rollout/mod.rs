//! How a change goes through a pool.

pub mod arguments;
pub mod disruptions;
pub mod fleet;
pub mod needless_reboots;
pub mod neighbours;
pub mod new_nodes;
pub mod policies;
pub mod trial_boot;

pub fn trials() -> Vec<libtest_mimic::Trial> {
    [
        arguments::trials(),
        disruptions::trials(),
        fleet::trials(),
        needless_reboots::trials(),
        neighbours::trials(),
        new_nodes::trials(),
        policies::trials(),
        trial_boot::trials(),
    ]
    .into_iter()
    .flatten()
    .collect()
}
