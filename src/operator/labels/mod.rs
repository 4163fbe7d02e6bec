//! NodeFeatures and NodeFeatureRules become labels, annotations, taints and extended resources.

pub(super) mod edits;
mod housekeeping;
mod metrics;
pub(super) mod plan;
mod prune;
pub(super) mod report;
pub(super) mod ruleset;
mod status;
#[cfg(test)]
mod tests;
pub(super) mod tracking;

use std::collections::HashMap;
use std::future::ready;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::sync::Arc;
use std::time::Duration;

use futures::{Stream, StreamExt, stream};
use kube_runtime::controller::Action;
use kube_runtime::reflector::ObjectRef;
use parking_lot::Mutex;
use prometheus_client::registry::Registry;
use tokio::sync::watch;
use tokio::time::Instant;
use tracing::{Instrument, debug, debug_span};

pub use prune::prune;

use super::cache::{FeatureView, NodeView, name_of};
use super::context::{Context, Result};
use super::controller;
use crate::telemetry::{Cause, Tasks};
use edits::Edits;
use metrics::Metrics;
use plan::Verdict;
use ruleset::RuleSet;

/// How long a Node's watch event is given to show our own write.
const CACHE_LAG: Duration = Duration::from_millis(250);
/// The same patch this many times in a row means that someone keeps undoing it.
const REPEATS_BEFORE_PACING: u8 = 10;
const PACE: Duration = Duration::from_millis(800);

pub struct Labeller {
    context: Arc<Context>,
    metrics: Metrics,
    /// With the versions of the caches that it was built from.
    rules: Mutex<Option<([u64; 3], Arc<RuleSet>)>>,
    records: Mutex<HashMap<String, Record>>,
    verdicts_changed: watch::Sender<()>,
}

/// What is remembered of a node between reconciles.
struct Record {
    verdict: Arc<Verdict>,
    last_write: Option<Write>,
}

struct Write {
    /// The resource version that the write replaced.
    replaced: Option<String>,
    /// The resource version that it made, and a hash of the inputs that it was planned on.
    outcome: (Option<String>, u64),
    fingerprint: u64,
    repeats: u8,
    at: Instant,
}

impl Write {
    /// How long to hold back a write that is planned on `node`.
    fn delay(&self, node: &NodeView, fingerprint: u64) -> Option<Duration> {
        if self.replaced.is_some() && self.replaced == node.metadata.resource_version {
            return Some(CACHE_LAG);
        }
        let is_a_fight = self.fingerprint == fingerprint && self.repeats >= REPEATS_BEFORE_PACING;
        PACE.checked_sub(self.at.elapsed()).filter(|_| is_a_fight)
    }
}

fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

fn hash_inputs(rules: &RuleSet, features: &[Arc<FeatureView>]) -> u64 {
    hash((rules.epoch, Vec::from_iter(features.iter().map(|one| &one.metadata.resource_version))))
}

impl Labeller {
    pub fn new(context: Arc<Context>, registry: &mut Registry) -> Self {
        let metrics = Metrics::new(registry);
        Self {
            context,
            metrics,
            rules: Mutex::default(),
            records: Mutex::default(),
            verdicts_changed: watch::Sender::new(()),
        }
    }

    pub fn start(self: &Arc<Self>, tasks: &mut Tasks) {
        tasks.spawn("labels", self.clone().run());

        tasks.spawn("rule-status", status::run(self.clone()));
        tasks.spawn("housekeeping", housekeeping::run(self.clone()));
    }

    async fn run(self: Arc<Self>) {
        // Subscribing after the first sync saves evaluating each node once for every cache.
        self.rule_set().await;
        let (context, triggers) = (self.context.clone(), self.triggers());
        let reconcile = |node: Arc<NodeView>| self.clone().reconcile(node.name().to_owned());
        controller::for_each(
            "labels",
            context,
            self.context.caches.nodes.store(),
            triggers,
            reconcile,
        )
        .await;
    }

    /// A node when it or one of its NodeFeatures changes, and every node when the rules do.
    fn triggers(self: &Arc<Self>) -> impl Stream<Item = (ObjectRef<NodeView>, Vec<Cause>)> + use<> {
        let caches = &self.context.caches;
        let labeller = self.clone();
        let nodes = caches.nodes.changed_objects().filter_map(move |(node, _)| {
            let is_news = !labeller.is_an_echo(node.name());
            ready(is_news.then(|| (ObjectRef::new(node.name()), Vec::new())))
        });
        let features = caches.features.changed_objects();
        let features = features.filter_map(async |(feature, cause)| {
            Some((ObjectRef::new(feature.node.as_deref()?), Vec::from_iter(cause)))
        });
        let inputs = stream::select_all([
            caches.rules.changes(),
            caches.groups.changes(),
            caches.namespaces.changes(),
            controller::changes(self.context.config.clone()),
        ]);
        let everyone =
            stream::unfold((self.clone(), inputs, None), async |(labeller, mut inputs, seen)| {
                let resync = Some(labeller.context.config().resync_period)
                    .filter(|period| !period.is_zero());
                let mut cause = None;
                let new_rules = async {
                    while Some(labeller.rule_set().await.epoch) == seen
                        && let Some(latest) = inputs.next().await
                    {
                        cause = latest.cause;
                    }
                };
                _ = tokio::time::timeout(resync.unwrap_or(Duration::MAX), new_rules).await;
                let epoch = labeller.rule_set().await.epoch;
                let nodes =
                    labeller.context.caches.nodes.all().into_iter().map(move |node| {
                        (ObjectRef::new(node.name()), Vec::from_iter(cause.clone()))
                    });
                Some((stream::iter(nodes), (labeller, inputs, Some(epoch))))
            });
        stream::select(stream::select(nodes, features), everyone.flatten())
    }

    /// Waits until every input can be trusted, since an unknown rule would read as a withdrawn one.
    async fn rule_set(&self) -> Arc<RuleSet> {
        let caches = &self.context.caches;
        let config = loop {
            let config = self.context.config();
            let selects_namespaces = config.restrictions.node_feature_namespace_selector.is_some();
            if !caches.nodes.is_current() {
                caches.nodes.current().await;
            } else if !caches.features.is_current() {
                caches.features.current().await;
            } else if !caches.rules.is_current() {
                caches.rules.current().await;
            } else if selects_namespaces && !caches.namespaces.is_current() {
                // Not for ever: a reload may drop the selector, and the cache with it.
                _ = tokio::time::timeout(CACHE_LAG, caches.namespaces.current()).await;
            } else {
                break config;
            }
        };
        let mut built = self.rules.lock();
        let versions =
            [caches.rules.version(), caches.groups.version(), caches.namespaces.version()];
        let previous = built.as_ref().map(|(_, rules)| rules);
        if let Some((seen, rules)) = &*built
            && *seen == versions
            && Arc::ptr_eq(&rules.config, &config)
        {
            return rules.clone();
        }
        let inputs = ruleset::Inputs {
            rules: caches.rules.all(),
            groups: caches.groups.all(),
            namespaces: caches.namespaces.all(),
        };
        let rules = RuleSet::build(
            &inputs,
            config,
            &self.context.options,
            &self.context.connection.namespace,
            previous,
        );
        let gone = previous
            .iter()
            .flat_map(|old| &old.objects)
            .filter(|old| caches.rules.get(&old.subject.name).is_none());
        gone.for_each(|old| self.metrics.forget(&old.subject.name));
        built.insert((versions, rules)).1.clone()
    }

    async fn reconcile(self: Arc<Self>, name: String) -> Result<Action> {
        let rules = self.rule_set().await;
        let Some(node) = self.context.caches.nodes.get(&name) else {
            return Ok(Action::await_change());
        };
        let features = self.context.caches.features.on_node(&name);
        let inputs = hash_inputs(&rules, &features);
        if self.inputs_that_made(&node) == Some(inputs) {
            return Ok(Action::await_change());
        }
        let started = Instant::now();
        let evaluate = || plan::plan(&node, features, &rules, |object| self.metrics.time(object));
        let plan = debug_span!("evaluate", node = name).in_scope(evaluate);
        self.metrics.count(&plan.verdict, started.elapsed());
        self.record(&node, plan.verdict.share());
        if plan.edits.is_empty() || rules.config.no_publish {
            return Ok(Action::await_change());
        }
        self.write(&node, &plan.edits, inputs).instrument(debug_span!("write", node = name)).await
    }

    /// Whether the cached Node is our own write, planned on inputs that still stand. Inputs that have
    /// changed since may have been planned on the Node before it, and found nothing to do.
    fn is_an_echo(&self, name: &str) -> bool {
        let caches = &self.context.caches;
        let written_on = caches.nodes.get(name).and_then(|node| self.inputs_that_made(&node));
        let rules = self.rules.lock().as_ref().map(|(_, rules)| rules.clone());
        written_on.zip(rules).is_some_and(|(then, rules)| {
            then == hash_inputs(&rules, &caches.features.on_node(name))
        })
    }

    /// If this version of the Node is our own write, the hash of what that was planned on.
    fn inputs_that_made(&self, node: &NodeView) -> Option<u64> {
        let records = self.records.lock();
        let (version, inputs) = &records.get(node.name())?.last_write.as_ref()?.outcome;
        (*version == node.metadata.resource_version).then_some(*inputs)
    }

    fn record(&self, node: &NodeView, verdict: Arc<Verdict>) {
        let mut records = self.records.lock();
        match records.get_mut(name_of(node)) {
            Some(record) if Arc::ptr_eq(&record.verdict, &verdict) => return,
            Some(record) => record.verdict = verdict,
            None => {
                _ = records.insert(node.name().to_owned(), Record { verdict, last_write: None })
            }
        }
        self.verdicts_changed.send_replace(());
    }

    async fn write(&self, node: &NodeView, edits: &Edits, inputs: u64) -> Result<Action> {
        let fingerprint = hash((&edits.labels, &edits.annotations, &edits.resources));
        let delay = |record: &Record| record.last_write.as_ref()?.delay(node, fingerprint);
        if let Some(delay) = self.records.lock().get(node.name()).and_then(delay) {
            return Ok(Action::requeue(delay));
        }
        let send = edits.send(self.context.api(), node);
        let written = self.context.write(|| format!("patching Node {}", node.name()), send).await;
        let version = written
            .inspect_err(|error| _ = self.metrics.failures.inc_by((!error.is_stale()).into()))?;
        self.metrics.count_update();
        debug!(edits = edits.to_string(), "Node updated");
        if let Some(record) = self.records.lock().get_mut(node.name()) {
            let repeated = record
                .last_write
                .take()
                .filter(|last| last.fingerprint == fingerprint && last.at.elapsed() < 2 * PACE);
            record.last_write = Some(Write {
                replaced: node
                    .metadata
                    .resource_version
                    .clone()
                    .filter(|before| Some(before) != version.as_ref()),
                outcome: (version, inputs),
                fingerprint,
                repeats: repeated.map_or(0, |last| last.repeats.saturating_add(1)),
                at: Instant::now(),
            });
        }
        Ok(Action::await_change())
    }
}
