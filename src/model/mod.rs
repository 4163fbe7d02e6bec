//! The cluster as the host half sees it, and the words in which planners answer. Nothing here has
//! a client, a clock or a lock.

pub mod cgroups;
pub mod claim;
pub mod clocks;
pub mod conditions;
pub mod domains;
pub mod effect;
pub mod file_costs;
pub mod fleet;
pub mod ignition;
pub mod known;
pub mod kubeadm;
pub mod kured;
pub mod leftovers;
pub mod machine_configs;
pub mod membership;
pub mod memo;
pub mod neighbours;
pub mod object;
pub mod openshift;
pub mod outcome;
pub mod policy;
pub mod pools;
pub mod problem;
pub mod queries;
pub mod readings;
pub mod render;
pub mod sealing;
pub mod sections;
#[cfg(test)]
mod tests;
pub mod views;
pub mod wait;
pub mod world;
