//! HostConfigs: what each asks for, which nodes it selects, and how several add up. They reach hosts as
//! sources of a revision, or on OpenShift as the Machine Config Operator's own kinds.

pub mod contents;
pub mod mco;
mod merge;
pub mod overlay;
mod selectors;
pub mod status;
mod wishes;

pub use merge::{Granted, merge};
pub use selectors::{Selection, Selectors, selector_of};
pub use wishes::{Key, Wish, Wishes, dotted, keys_of};
