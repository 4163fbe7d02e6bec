//! Values that are stored once however many nodes have them.

mod interner;
mod pairs;

pub use interner::Interner;
pub use pairs::Pairs;
