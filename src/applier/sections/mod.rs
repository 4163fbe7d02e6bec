//! How each section of a NodeState is applied: observe the host, decide, and then act.

pub mod boot;
pub mod components;
pub mod reboot;
pub mod runtime;
mod step;
#[cfg(test)]
mod tests;

pub use step::{Action, Driver, Inputs, Retry, Step, status};
