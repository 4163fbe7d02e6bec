//! How a reconciler hears that something may have changed.

use futures::{StreamExt, stream};
use tokio::sync::watch;

use crate::telemetry::Cause;

/// A burst of changes makes one reconcile, which is linked to this many of them.
const MAX_CAUSES: usize = 16;

pub type Changes = stream::BoxStream<'static, Tick>;

/// One or more changes.
#[derive(Default)]
pub struct Tick {
    pub cause: Option<Cause>,
    /// The change calls for no reconcile. If another soon does, that reconcile joins its trace.
    pub is_trace_only: bool,
}

pub fn changes_of<T: Send + Sync + 'static>(receiver: watch::Receiver<T>) -> Changes {
    stream::unfold(receiver, async |mut receiver| {
        receiver.changed().await.ok().map(|()| (Tick::default(), receiver))
    })
    .boxed()
}

/// Keeps the latest first.
pub fn add_causes(
    known: &mut Vec<Cause>,
    new: impl IntoIterator<Item = Cause, IntoIter: DoubleEndedIterator>,
) {
    for cause in new.into_iter().rev() {
        known.retain(|other| *other != cause);
        known.insert(0, cause);
    }
    known.truncate(MAX_CAUSES);
}
