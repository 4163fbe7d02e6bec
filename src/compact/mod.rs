//! Values that are stored once however many nodes have them.

mod interner;
mod pairs;
mod recent;

pub use interner::Interner;
pub use pairs::Pairs;
pub use recent::Recent;
