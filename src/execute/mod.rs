//! Carries out what a planner has decided. The operator, `nodesmith plan` and the simulation all run
//! this code, and differ only in the [`Cluster`] that it acts on.

mod drain;
pub mod replica;

use std::collections::BTreeMap;

use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt, stream};
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use tracing::{Instrument, Span, debug_span, field, info_span};

use crate::message::describe;
use crate::model::effect::Effect;
use crate::model::known::Unknown;
use crate::model::outcome::{Change, DrainProgress, Memory, Outcome, RefusedWrite, Scope};
use crate::model::views::Workload;
use crate::model::world::{Settings, World};
use crate::plan::Planner;
use crate::telemetry::{self, Cause};

/// Where effects go.
pub trait Cluster: Sync {
    type Error: std::error::Error + Send + Sync + 'static;

    /// Whether the request was planned on a snapshot that had not caught up, which is routine.
    fn is_stale(error: &Self::Error) -> bool;

    /// Whether the API server has turned the request down, and would again.
    fn is_refusal(error: &Self::Error) -> bool;

    /// How many changes may be under way at once.
    fn parallelism(&self) -> usize;

    fn apply(&self, effect: Effect) -> impl Future<Output = Result<(), Self::Error>> + Send;

    /// As they are now, since a pod that a cache has missed would go down with its node.
    fn pods_on(
        &self,
        node: &str,
    ) -> impl Future<Output = Result<Vec<Workload>, Self::Error>> + Send;

    /// Those that are mounted on the node or attached to it, by name.
    fn volumes_on(
        &self,
        node: &str,
    ) -> impl Future<Output = Result<Vec<String>, Self::Error>> + Send;

    /// A dry run gives the same answer, and leaves the pod.
    fn evict(
        &self,
        pod: &Workload,
        is_dry_run: bool,
    ) -> impl Future<Output = Result<Eviction, Self::Error>> + Send;
}

/// The API server's answer to an eviction.
pub enum Eviction {
    Accepted,
    /// With the reason, which usually names a disruption budget.
    Refused(String),
}

/// A pass that has ended.
pub struct Pass<E> {
    /// Without its changes and reports. `None` if the snapshot has turned out to be out of date.
    pub outcome: Option<Outcome>,
    /// The first request that has failed.
    pub error: Option<E>,
}

/// By node.
type Drains = BTreeMap<String, DrainProgress>;
type Failures<C> = Vec<(Scope, <C as Cluster>::Error)>;

/// Plans on `world`, makes the changes, and then writes the statuses that tell of them.
pub async fn pass<C: Cluster>(
    cluster: &C,
    planner: Planner,
    world: &World,
    memory: &mut Memory,
    now: Timestamp,
) -> Result<Pass<C::Error>, Unknown> {
    let plan =
        |memory: &Memory| debug_span!("evaluate").in_scope(|| planner.plan(world, memory, now));
    (memory.cause, memory.failures) = (Cause::current(), Vec::new());
    memory.watching_since.get_or_insert(now);
    if let Some(since) = memory.blind_since.take() {
        memory.leave_out(now.duration_since(since), now);
    }
    let mut outcome = plan(memory).inspect_err(|Unknown| memory.blind_since = Some(now))?;
    memory.expansions = std::mem::take(&mut outcome.expansions);
    memory.first_seen = std::mem::take(&mut outcome.first_seen);
    memory.memo.sweep();
    let asks_again = |node: &str| {
        outcome
            .changes
            .iter()
            .any(|change| matches!(&change.scope, Scope::Node { name, .. } if name == node))
    };
    memory.refusals.retain(|node, _| !asks_again(node));

    let (guard, changes) = (outcome.guard.take(), std::mem::take(&mut outcome.changes));
    let (drains, mut failures) = match apply_in_order(cluster, Vec::from_iter(guard)).await {
        Ok(()) => make_changes(cluster, changes, &memory.drains, &world.settings, now).await,
        Err(error) => (memory.drains.clone(), vec![(Scope::Cluster, error)]),
    };
    let has_news = drains != memory.drains || !failures.is_empty();
    memory.drains = drains;
    for (scope, error) in failures.iter().filter(|(_, error)| C::is_refusal(error)) {
        if let Scope::Node { name, .. } = scope {
            memory
                .refusals
                .insert(name.clone(), RefusedWrite { time: now, message: describe(error) });
        }
    }
    if let Some(at) = failures.iter().position(|(_, error)| C::is_stale(error)) {
        // A failure that will last must not hide behind one that will not.
        let at = failures.iter().position(|(_, error)| !C::is_stale(error)).unwrap_or(at);
        return Ok(Pass { outcome: None, error: Some(failures.swap_remove(at).1) });
    }
    if has_news {
        memory.failures =
            failures.iter().map(|(scope, error)| (scope.clone(), describe(error))).collect();
        outcome = Outcome { changes: Vec::new(), ..plan(memory)? };
    }
    if !memory.refusals.is_empty() {
        // Another node may go in its place, although nothing that is watched has changed.
        outcome.wake_by(now + SignedDuration::from_secs(2));
    }
    let reported = apply_side_by_side(cluster, std::mem::take(&mut outcome.reports)).await;
    let error = failures.into_iter().map(|(_, error)| error).next().or(reported.err());
    Ok(Pass { outcome: Some(outcome), error })
}

/// Gives the drains that have not finished, and the changes that have failed.
fn make_changes<'a, C: Cluster>(
    cluster: &'a C,
    changes: Vec<Change>,
    earlier: &'a Drains,
    settings: &'a Settings,
    now: Timestamp,
) -> BoxFuture<'a, (Drains, Failures<C>)> {
    // Each future is made when its turn comes, since one takes kilobytes and there may be one a node.
    let made = stream::iter(changes).map(move |change: Change| {
        let span = span(&change);
        let Change { scope, drain, preparations, effects, .. } = change;
        let mut drain = drain.map(|drain| {
            let known = earlier.get(&drain.node).filter(|known| known.started == drain.started);
            let fresh = DrainProgress { started: drain.started, ..DrainProgress::default() };
            let progress = known.cloned().unwrap_or(fresh);
            (drain, progress)
        });
        let work = async move {
            let result = async {
                if let Some((drain, progress)) = &mut drain {
                    drain::ask_once(cluster, drain, progress, settings, now).await?;
                    if !progress.is_done() {
                        return Ok(());
                    }
                }
                apply_side_by_side(cluster, preparations).await?;
                apply_in_order(cluster, effects).await
            };
            let failure = result.await.err().map(|error| (scope, error));
            let left = drain.filter(|(_, progress)| !progress.is_done() || failure.is_some());
            (left.map(|(drain, progress)| (drain.node, progress)), failure)
        };
        work.instrument(span)
    });
    let gather = |(mut drains, mut failures): (Drains, Vec<_>), (drain, failure)| {
        drains.extend::<Option<_>>(drain);
        failures.extend::<Option<_>>(failure);
        std::future::ready((drains, failures))
    };
    made.buffer_unordered(cluster.parallelism()).fold(Default::default(), gather).boxed()
}

async fn apply_in_order<C: Cluster>(cluster: &C, effects: Vec<Effect>) -> Result<(), C::Error> {
    for effect in effects {
        cluster.apply(effect).await?;
    }
    Ok(())
}

/// One that fails does not stop the others.
fn apply_side_by_side<C: Cluster>(
    cluster: &C,
    effects: Vec<Effect>,
) -> BoxFuture<'_, Result<(), C::Error>> {
    let results = stream::iter(effects).map(|effect| cluster.apply(effect));
    let first = |first: Result<(), C::Error>, next| std::future::ready(first.and(next));
    results.buffer_unordered(cluster.parallelism()).fold(Ok(()), first).boxed()
}

fn span(change: &Change) -> Span {
    match &change.scope {
        Scope::Cluster => Span::none(),
        Scope::Pool { name, tuning } => debug_span!("write", object = tuning, pool = name),
        Scope::Node { name, pool } => {
            let span = info_span!("step", node = name, pool, trace_id = field::Empty);
            telemetry::follow(span, change.cause.clone())
        }
    }
}
