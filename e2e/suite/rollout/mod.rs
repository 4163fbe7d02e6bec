//! How a change goes through a pool.

pub mod arguments;
pub mod bad_changes;
pub mod disruptions;
pub mod fleet;
pub mod leaving;
pub mod needless_reboots;
pub mod neighbours;
pub mod new_nodes;
pub mod outside;
pub mod policies;
pub mod pool;
pub mod reboots;
pub mod shape;
pub mod steering;
pub mod surprises;
pub mod trial_boot;

pub fn trials() -> Vec<libtest_mimic::Trial> {
    [
        arguments::trials(),
        bad_changes::trials(),
        disruptions::trials(),
        steering::trials(),
        reboots::trials(),
        shape::trials(),
        outside::trials(),
        leaving::trials(),
        surprises::trials(),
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
