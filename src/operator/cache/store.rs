//! One kind's cache, which knows whether it can be trusted.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::channel::mpsc;
use futures::{Stream, StreamExt, stream};
use kube::{Api, Client, ResourceExt};
use kube_runtime::reflector::store::Writer;
use kube_runtime::reflector::{ObjectRef, Store};
use kube_runtime::watcher::{self, Event};
use parking_lot::{Mutex, RwLock};
use tokio::sync::{Notify, watch};

use super::changes::{Changes, Tick, changes_of};
use crate::cluster::{self, Backoff, Connection, Update};
use crate::model::known::Known;
use crate::model::object::{name_of, namespace_of};
use crate::model::views::View;
use crate::telemetry::{self, Cause, TRACE_ANNOTATION};

const LONGEST_RETRY: Duration = Duration::from_secs(8);
/// Nodes change by the thousand. With no cause to pass on, one tick can stand for many of them.
const UNTRACED_TICK: Duration = Duration::from_millis(40);

/// A kind that the operator watches.
pub trait Cached: View {
    /// Whether a change to it starts a trace, or goes on with the one in its annotation.
    const IS_TRACED: bool = true;

    /// Where the kind is watched.
    fn api(client: Client, _own_namespace: &str) -> Api<Self> {
        Api::all(client)
    }

    /// Whether reconcilers need to hear of the change from `before`.
    fn differs_from(&self, before: &Self) -> bool {
        self.meta().resource_version != before.meta().resource_version
    }

    /// Whether the change also shows in `Cache::changed_objects`, which has nodes evaluated again.
    fn differs_for_rules(&self, before: &Self) -> bool {
        self.differs_from(before)
    }

    /// The node by which `Cache::on_node` finds this object.
    fn node_name(&self) -> Option<&str> {
        None
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    /// Not listed yet, or cut off from the API server.
    Unknown,
    /// The API server refuses to list or watch the kind. What cannot be read is not absent.
    Forbidden,
    Current,
    ApiMissing,
    NotNeeded,
}

struct State {
    phase: Phase,
    version: u64,
    /// The latest that was traced.
    cause: Option<Cause>,
}

type Changed<K> = (Arc<K>, Option<Cause>);

/// Whether an update, given as before and after, changes what one reconciler reads.
type Matters<K> = fn(&Cache<K>, &K, &K) -> bool;

/// The objects of one kind, as their watch has last shown them.
pub struct Cache<K: Cached> {
    store: Store<K>,
    writer: Mutex<Writer<K>>,
    by_node: RwLock<HashMap<String, Vec<Arc<K>>>>,
    state: watch::Sender<State>,
    restart: Notify,
    subscribers: Mutex<Vec<mpsc::UnboundedSender<Changed<K>>>>,
    filtered_subscribers: Mutex<Vec<(Matters<K>, watch::Sender<()>)>>,
}

impl<K: Cached> Default for Cache<K> {
    fn default() -> Self {
        let writer = Writer::default();
        Self {
            store: writer.as_reader(),
            writer: Mutex::new(writer),
            by_node: RwLock::default(),
            state: watch::Sender::new(State { phase: Phase::Unknown, version: 0, cause: None }),
            restart: Notify::new(),
            subscribers: Mutex::default(),
            filtered_subscribers: Mutex::default(),
        }
    }
}

impl<K: Cached> Cache<K> {
    pub fn store(&self) -> Store<K> {
        self.store.clone()
    }

    /// A cluster-scoped object.
    pub fn get(&self, name: &str) -> Option<Arc<K>> {
        self.store.get(&ObjectRef::new(name))
    }

    pub fn get_in(&self, namespace: &str, name: &str) -> Option<Arc<K>> {
        self.store.get(&ObjectRef::new(name).within(namespace))
    }

    /// Whether it is synced, or its kind is known to be absent.
    pub fn is_known(&self) -> bool {
        !matches!(self.state.borrow().phase, Phase::Unknown | Phase::Forbidden)
    }

    pub fn is_forbidden(&self) -> bool {
        self.state.borrow().phase == Phase::Forbidden
    }

    /// Sorted by name, then namespace.
    pub fn all(&self) -> Vec<Arc<K>> {
        let mut all = self.store.state();
        all.sort_unstable_by(|a, b| {
            (name_of(&**a), namespace_of(&**a)).cmp(&(name_of(&**b), namespace_of(&**b)))
        });
        all
    }

    pub fn on_node(&self, node: &str) -> Vec<Arc<K>> {
        self.by_node.read().get(node).cloned().unwrap_or_default()
    }

    /// Grows with each change that matters.
    pub fn version(&self) -> u64 {
        self.state.borrow().version
    }

    pub fn is_current(&self) -> bool {
        self.state.borrow().phase == Phase::Current
    }

    /// The state is looked at first: a cache that syncs in between would have read as empty.
    pub fn read<T>(&self, read: impl FnOnce(&Self) -> T) -> Known<T> {
        let phase = self.state.borrow().phase;
        match phase {
            Phase::Current => Known::Present(read(self)),
            Phase::ApiMissing => Known::Absent,
            Phase::Unknown | Phase::Forbidden | Phase::NotNeeded => Known::Unknown,
        }
    }

    pub async fn current(&self) {
        _ = self.state.subscribe().wait_for(|state| state.phase == Phase::Current).await;
    }

    pub async fn known(&self) {
        _ = self.state.subscribe().wait_for(|state| state.phase != Phase::Unknown).await;
    }

    pub fn changes(&self) -> Changes {
        let state = self.state.subscribe();
        let told = state.borrow().cause.clone();
        let ticks = stream::unfold((state, told), async |(mut state, told)| {
            if !K::IS_TRACED {
                tokio::time::sleep(UNTRACED_TICK).await;
            }
            state.changed().await.ok()?;
            let latest = state.borrow_and_update().cause.clone();
            let cause = latest.clone().filter(|_| latest != told);
            Some((Tick { cause, ..Tick::default() }, (state, latest)))
        });
        ticks.boxed()
    }

    /// As `changes`, but an update calls for a reconcile only if it `matters`.
    pub fn changes_where(&self, matters: Matters<K>) -> Changes {
        let (sender, receiver) = watch::channel(());
        let mut subscribers = self.filtered_subscribers.lock();
        subscribers.retain(|(_, subscriber)| !subscriber.is_closed());
        subscribers.push((matters, sender));
        let causes = self.changes().map(|tick| Tick { is_trace_only: true, ..tick });
        stream::select(causes, changes_of(receiver)).boxed()
    }

    /// Each changed object, as it was and as it is.
    pub fn changed_objects(&self) -> impl Stream<Item = Changed<K>> + use<K> {
        let (sender, receiver) = mpsc::unbounded();
        self.subscribers.lock().push(sender);
        receiver
    }

    /// Distrusts the content until it has been listed again.
    pub fn refresh(&self) {
        self.enter(Phase::Unknown);
        self.restart.notify_one();
    }

    /// Watches while `wanted`, which is asked again at each tick of `changes`.
    pub async fn fill(
        &self,
        connection: &Connection,
        config: watcher::Config,
        mut changes: Changes,
        wanted: impl Fn() -> bool,
    ) {
        let mut until_wanted_is =
            async |state| while wanted() != state && changes.next().await.is_some() {};
        loop {
            if !wanted() {
                self.apply(Event::Init);
                self.swap_in_list(Phase::NotNeeded);
                until_wanted_is(true).await;
                self.enter(Phase::Unknown);
            }
            let handle = |update| match update {
                Update::Event(event) => self.apply(event),
                Update::Forbidden => self.enter(Phase::Forbidden),
                Update::Interrupted => self.enter(Phase::Unknown),
                Update::ApiMissing => self.enter(Phase::ApiMissing),
            };
            tokio::select! {
                () = cluster::follow(connection, |client| K::api(client, &connection.namespace), config.clone(), Backoff::up_to(LONGEST_RETRY), handle) => {}
                () = until_wanted_is(false) => {}
                () = self.restart.notified() => self.enter(Phase::Unknown),
            }
        }
    }

    fn enter(&self, phase: Phase) {
        if self.state.send_if_modified(|state| std::mem::replace(&mut state.phase, phase) != phase)
        {
            self.tell_filtered_subscribers(None);
        }
    }

    fn apply(&self, event: Event<K>) {
        let event = event.modify(K::trim);
        let key = match &event {
            Event::Apply(object) | Event::Delete(object) => ObjectRef::from_obj(object),
            Event::Init | Event::InitApply(_) => {
                return self.writer.lock().apply_watcher_event(&event);
            }
            Event::InitDone => return self.swap_in_list(Phase::Current),
        };
        let before = self.store.get(&key);
        self.writer.lock().apply_watcher_event(&event);
        let after = self.store.get(&key);
        let cause = trace(&key.name, before.as_deref(), after.as_deref());
        if self.record(&mut self.by_node.write(), before.clone(), after.clone(), &cause) {
            self.state.send_modify(|state| {
                state.version += 1;
                state.cause = cause.or(state.cause.take());
            });
            self.tell_filtered_subscribers(before.as_deref().zip(after.as_deref()));
        }
    }

    /// Only an update can be filtered out. Every subscriber hears of a new or deleted object.
    fn tell_filtered_subscribers(&self, update: Option<(&K, &K)>) {
        for (matters, subscriber) in &*self.filtered_subscribers.lock() {
            if update.is_none_or(|(before, after)| matters(self, before, after)) {
                subscriber.send_replace(());
            }
        }
    }

    /// A new list says nothing of objects that vanished meanwhile, so it is compared with the old.
    fn swap_in_list(&self, phase: Phase) {
        let key = |object: Arc<K>| ((object.name_any(), object.namespace()), object);
        let mut before: HashMap<_, _> = self.store.state().into_iter().map(key).collect();
        let mut by_node = self.by_node.write();
        self.writer.lock().apply_watcher_event(&Event::InitDone);
        for (key, after) in self.store.state().into_iter().map(key) {
            self.record(&mut by_node, before.remove(&key), Some(after), &None);
        }
        for vanished in before.into_values() {
            self.record(&mut by_node, Some(vanished), None, &None);
        }
        drop(by_node);
        self.state.send_modify(|state| (state.phase, state.version) = (phase, state.version + 1));
        self.tell_filtered_subscribers(None);
    }

    /// Updates the index, tells subscribers if the change matters, and says whether it does.
    fn record(
        &self,
        by_node: &mut HashMap<String, Vec<Arc<K>>>,
        before: Option<Arc<K>>,
        after: Option<Arc<K>>,
        cause: &Option<Cause>,
    ) -> bool {
        if let Some(before) = &before
            && let Some(node) = before.node_name()
            && let Some(objects) = by_node.get_mut(node)
        {
            objects.retain(|object| !Arc::ptr_eq(object, before));
            if objects.is_empty() {
                by_node.remove(node);
            }
        }
        if let Some(after) = &after
            && let Some(node) = after.node_name()
        {
            by_node
                .entry(node.to_owned())
                .or_insert_with(|| Vec::with_capacity(1))
                .push(after.clone());
        }
        let both = before.as_ref().zip(after.as_ref());
        let is_for_rules = both.is_none_or(|(before, after)| after.differs_for_rules(before));
        for object in before.iter().chain(&after).filter(|_| is_for_rules) {
            self.subscribers.lock().retain(|subscriber| {
                subscriber.unbounded_send((object.clone(), cause.clone())).is_ok()
            });
        }
        both.is_none_or(|(before, after)| after.differs_from(before))
    }
}

/// The span at which a change to a spec enters the operator.
fn trace<K: Cached>(name: &str, before: Option<&K>, after: Option<&K>) -> Option<Cause> {
    let generation = |object: Option<&K>| object.map(|object| object.meta().generation);
    if !K::IS_TRACED || generation(before) == generation(after) {
        return None;
    }
    let written_in =
        |object: Option<&K>| Cause::read(&object?.meta().annotations, TRACE_ANNOTATION);
    let writer = written_in(after).filter(|cause| Some(cause) != written_in(before).as_ref());
    let span = tracing::debug_span!(parent: None, "change", kind = &*K::kind(&()), object = name);
    Cause::of(&telemetry::follow(span, writer))
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use serde_json::json;

    use super::*;
    use crate::model::views::FeatureView;
    use crate::testing::decode;

    #[test]
    fn a_filtered_subscriber_is_spared_only_the_updates_that_it_turns_down() {
        let feature = |value: &str| -> FeatureView {
            decode(json!({"metadata": {"name": "n"}, "spec": {"labels": {"a": value}}}))
        };
        let cache = Cache::<FeatureView>::default();
        let mut changes = cache.changes_where(|_, _, _| false);
        let mut is_due = || {
            let ticks = std::iter::from_fn(|| changes.next().now_or_never()?);
            ticks.filter(|tick| !tick.is_trace_only).count() > 0
        };
        let events = [
            Event::InitDone,
            Event::Apply(feature("1")),
            Event::Apply(feature("2")),
            Event::Delete(feature("2")),
        ];
        let due = events.map(|event| {
            cache.apply(event);
            is_due()
        });
        assert_eq!(due, [true, true, false, true]);
        cache.enter(Phase::ApiMissing);
        assert!(is_due());
    }
}
