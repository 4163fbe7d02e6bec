//! Turns the objects that bear on a pool into the revision that it should have next, and a revision
//! into the settings of one node.

mod candidate;
mod compiled;
mod flaws;
mod frozen;
mod host_sources;
mod library;
mod live;
mod on_top;
mod summary;

pub use candidate::{Candidate, candidate, held_back};
pub use compiled::{CompiledRevision, FileSet, NodeSettings, Unfit};
pub use flaws::find as find_flaw;
pub use frozen::{Frozen, ImportedSettings};
pub use host_sources::HostSource;
pub use library::Library;
pub use live::{LiveSources, Obstacle, is_degraded};
pub use summary::{changed_objects, changed_settings};
