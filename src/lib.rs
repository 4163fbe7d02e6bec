//! A Kubernetes operator for node labels, kernel arguments and worker latency profiles.
//!
//! The library offers the custom resource types in [`api`], and the program itself as [`run`].

pub mod api;

mod agent;
mod applier;
mod cli;
mod cluster;
mod compact;
mod compat;
mod config;
mod digest;
mod discovery;
mod execute;
mod housekeeping;
mod inspect;
mod labeler;
#[cfg(test)]
mod layers;
mod manifests;
mod message;
mod model;
mod nfd;
mod operator;
mod plan;
mod profiles;
mod rules;
#[cfg(test)]
mod simulation;
mod syntax;
mod telemetry;
#[cfg(test)]
mod testing;
mod topology;

pub use cli::run;

const VERSION: &str = env!("CARGO_PKG_VERSION");
