//! Runs a reconciler that reads the whole cluster: at the start, after each burst of changes, and
//! at the time that it has asked for.

use std::time::Duration;

use futures::{Stream, StreamExt, stream};
use tokio::time::{Instant, timeout, timeout_at};
use tracing::Instrument;

use super::cache::{Changes, Tick, add_causes};
use super::context::Context;
use super::metrics::{LONGEST_RETRY, reconcile_span};
use crate::cluster::Backoff;
use crate::cluster::request::Result;
use crate::telemetry::Cause;

const QUIET: Duration = Duration::from_millis(400);
/// A node's turn in a rollout takes three passes, each of which waits to see the writes of the last.
const QUIET_WHILE_UNDER_WAY: Duration = Duration::from_millis(20);

/// What is kept between one reconciler's passes.
pub struct Repeater<'a> {
    reconciler: &'static str,
    context: &'a Context,
    backoff: Backoff,
    /// Of the changes since the last pass.
    causes: Vec<Cause>,
}

impl<'a> Repeater<'a> {
    pub fn new(reconciler: &'static str, context: &'a Context) -> Self {
        context.metrics.announce(reconciler);
        Self { reconciler, context, backoff: Backoff::up_to(LONGEST_RETRY), causes: Vec::new() }
    }

    /// Runs one pass. `work` and this both give how soon the next is due if nothing changes.
    pub async fn pass(
        &mut self,
        work: impl Future<Output = Result<Option<Duration>>>,
    ) -> Option<Duration> {
        let span = reconcile_span(self.reconciler, "cluster", std::mem::take(&mut self.causes));
        let result = self.context.metrics.observe(self.reconciler, work).instrument(span).await;
        result.inspect(|_| self.backoff.reset()).unwrap_or_else(|_| Some(self.backoff.delay()))
    }

    pub async fn wait(
        &mut self,
        changes: &mut Changes,
        at_most: Option<Duration>,
        is_under_way: bool,
    ) {
        let quiet = if is_under_way { QUIET_WHILE_UNDER_WAY } else { QUIET };
        let nodes = self.context.caches.nodes.store();
        let burst = next_burst(changes, &mut self.causes, quiet, || nodes.len());
        _ = timeout(at_most.unwrap_or(Duration::MAX), burst).await;
    }
}

/// For a reconciler whose inputs are always the same.
pub async fn on_changes<F: Future<Output = Result<Option<Duration>>>>(
    reconciler: &'static str,
    context: &Context,
    changes: Vec<Changes>,
    reconcile: impl Fn() -> F,
) {
    let mut repeater = Repeater::new(reconciler, context);
    let mut changes = stream::select_all(changes).boxed();
    loop {
        let next = repeater.pass(reconcile()).await;
        repeater.wait(&mut changes, next, false).await;
    }
}

/// Waits for a burst of changes to end, so that objects applied together make one write and one
/// reboot. A stream that never pauses cannot put that off for ever. A pause of `quiet` ends a short
/// burst. A long one must pause for longer, since a busy API server delivers in fits and starts.
async fn next_burst(
    changes: &mut (impl Stream<Item = Tick> + Unpin),
    causes: &mut Vec<Cause>,
    quiet: Duration,
    count_nodes: impl Fn() -> usize,
) {
    while let Some(first) = changes.next().await {
        let mut is_due = !first.is_trace_only;
        *causes = Vec::from_iter(first.cause);
        let start = Instant::now();
        let latest = start + longest_wait_for_quiet(count_nodes());
        let end = || latest.min(Instant::now() + start.elapsed().clamp(quiet, QUIET));
        while Instant::now() < latest
            && let Ok(Some(tick)) = timeout_at(end(), changes.next()).await
        {
            add_causes(causes, tick.cause);
            is_due |= !tick.is_trace_only;
        }
        if is_due {
            return;
        }
        causes.clear();
    }
    std::future::pending().await
}

/// A pass reads every node, and a change to every node lasts longer on a larger fleet. At a fixed
/// pace, such a change would cost the square of the fleet's size.
fn longest_wait_for_quiet(nodes: usize) -> Duration {
    Duration::from_millis(2 * nodes.max(1000) as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The causes of each burst, until there has been none for an hour.
    async fn bursts(changes: impl Stream<Item = Tick>, nodes: usize) -> Vec<Vec<Cause>> {
        let (mut changes, mut all, mut causes) = (Box::pin(changes.fuse()), Vec::new(), Vec::new());
        let hour = Duration::from_secs(3600);
        while timeout(hour, next_burst(&mut changes, &mut causes, QUIET, || nodes)).await.is_ok() {
            all.push(causes.clone());
        }
        all
    }

    /// The passes that `count` changes give, ten a second.
    async fn passes(count: usize, nodes: usize) -> usize {
        let changes =
            stream::iter(0..count).then(|_| tokio::time::sleep(Duration::from_millis(100)));
        bursts(changes.map(|()| Tick::default()), nodes).await.len()
    }

    #[tokio::test(start_paused = true)]
    async fn a_burst_gives_one_pass_and_steady_change_does_not_starve() {
        assert_eq!([passes(5, 3).await, passes(50, 3).await], [1, 3]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_change_to_every_node_takes_no_more_passes_on_a_larger_fleet() {
        assert_eq!([passes(50, 1000).await, passes(250, 5000).await], [3, 3]);
    }

    /// How long the first pass of a rollout waits, given the milliseconds before each change.
    async fn wait_under_way(gaps: &[u64]) -> u128 {
        let gaps = stream::iter(gaps).then(|gap| tokio::time::sleep(Duration::from_millis(*gap)));
        let mut changes = Box::pin(gaps.map(|()| Tick::default()).chain(stream::pending()));
        let start = Instant::now();
        next_burst(&mut changes, &mut Vec::new(), QUIET_WHILE_UNDER_WAY, || 1).await;
        start.elapsed().as_millis()
    }

    #[tokio::test(start_paused = true)]
    async fn in_a_rollout_a_short_burst_ends_soon_and_a_flood_outlasts_its_gaps() {
        assert_eq!(wait_under_way(&[0, 10, 200]).await, 10 + 20);
        let flood = [&[0][..], &[10; 50], &[200]].concat();
        assert_eq!(wait_under_way(&flood).await, 700 + 400);
    }

    #[tokio::test(start_paused = true)]
    async fn a_trace_only_tick_gives_no_pass_but_joins_the_burst_that_it_is_in() {
        let cause = |second: u64| {
            let header = format!("00-{second:032x}-{second:016x}-01");
            Cause::read(&Some([("key".into(), header)].into()), "key")
        };
        let (traced, due) = (|second| (second, cause(second)), |second| (second, None));
        let start = Instant::now();
        let ticks = [traced(1), traced(2), due(2), due(3), traced(3), traced(4)];
        let changes = stream::iter(ticks).then(async |(second, cause)| {
            tokio::time::sleep_until(start + Duration::from_secs(second)).await;
            Tick { is_trace_only: cause.is_some(), cause }
        });
        assert_eq!(bursts(changes, 1).await, [2, 3].map(|second| vec![cause(second).unwrap()]));
    }
}
