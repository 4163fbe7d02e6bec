//! NodeFeatures and NodeFeatureRules become labels, annotations, taints and extended resources.

mod brake;
pub mod edits;
mod housekeeping;
mod losses;
mod metrics;
pub mod plan;
mod prune;
mod record;
pub mod report;
pub mod ruleset;
mod sharing;
#[cfg(test)]
mod shortcut_tests;
mod status;
#[cfg(test)]
mod tests;
pub mod tracking;

use std::collections::HashMap;
use std::future::ready;
use std::sync::Arc;
use std::time::Duration;

use futures::channel::mpsc;
use futures::{Stream, StreamExt, stream};
use kube_runtime::controller::Action;
use kube_runtime::reflector::ObjectRef;
use parking_lot::Mutex;
use prometheus_client::registry::Registry;
use tokio::sync::watch;
use tokio::time::Instant;
use tracing::{Instrument, debug, debug_span};

pub use losses::{ALLOW_ANNOTATION, HELD_ANNOTATION, LossLimit};
pub use prune::prune;

use super::cache::changes_of;
use super::context::Context;
use super::controller::{self, Trigger};
use crate::cluster::request::Result;
use crate::model::object::{self, name_of};
use crate::model::views::NodeView;
use crate::telemetry::Tasks;
use edits::Edits;
use losses::Losses;
use metrics::Metrics;
use plan::Verdict;
use record::{CACHE_LAG, Record, hash_inputs};
use ruleset::RuleSet;

pub struct Labeller {
    context: Arc<Context>,
    metrics: Metrics,
    /// With the versions of the caches that it was built from.
    rules: Mutex<Option<([u64; 4], Arc<RuleSet>)>>,
    records: Mutex<HashMap<String, Record>>,
    verdicts_changed: watch::Sender<()>,
    losses: Mutex<Losses>,
    losses_changed: watch::Sender<()>,
    /// Nodes on which the brake has decided.
    decided: Mutex<Option<mpsc::UnboundedSender<String>>>,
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
            losses: Mutex::default(),
            losses_changed: watch::Sender::new(()),
            decided: Mutex::default(),
        }
    }

    pub fn start(self: &Arc<Self>, tasks: &mut Tasks) {
        tasks.spawn("labels", self.clone().run());

        tasks.spawn("rule-status", status::run(self.clone()));
        tasks.spawn("housekeeping", housekeeping::run(self.clone()));
        tasks.spawn("sharing", sharing::run(self.context.clone()));
        tasks.spawn("brake", brake::run(self.clone()));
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
            self.sweeps(),
            reconcile,
        )
        .await;
    }

    /// A node when it or one of its NodeFeatures changes.
    fn triggers(self: &Arc<Self>) -> impl Stream<Item = Trigger<NodeView>> + use<> {
        let caches = &self.context.caches;
        let labeller = self.clone();
        let nodes = caches.nodes.changed_objects().filter_map(move |(node, _)| {
            let is_news = !labeller.is_an_echo(node.name());
            ready(is_news.then(|| (ObjectRef::new(node.name()), Vec::new())))
        });
        let labeller = self.clone();
        let skipped = caches.nodes.changes().flat_map(move |_| {
            stream::iter(labeller.skipped_writes()).map(|node| (node, Vec::new()))
        });
        let nodes = stream::select(nodes, skipped);
        let features = caches.features.changed_objects();
        let features = features.filter_map(async |(feature, cause)| {
            Some((ObjectRef::new(feature.node.as_deref()?), Vec::from_iter(cause)))
        });
        let context = self.context.clone();
        let made_whole = caches.shared.changed_objects().flat_map(move |(shared, _)| {
            let all = context.caches.features.store().state();
            let referring = all.iter().filter(|one| one.shared.get(name_of(&*shared)).is_some());
            stream::iter(Vec::from_iter(referring.filter_map(|one| one.node.clone())))
        });
        let (sender, decided) = mpsc::unbounded();
        *self.decided.lock() = Some(sender);
        let others =
            stream::select(made_whole, decided).map(|node| (ObjectRef::new(&node), Vec::new()));
        stream::select(stream::select(nodes, features), others)
    }

    /// Every node at the start, when the rules change, and after each resync period.
    fn sweeps(self: &Arc<Self>) -> impl Stream<Item = Trigger<NodeView>> + use<> {
        let caches = &self.context.caches;
        let inputs = stream::select_all([
            caches.rules.changes(),
            caches.openshift_rules.changes(),
            caches.groups.changes(),
            caches.namespaces.changes(),
            changes_of(self.context.config.clone()),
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
        everyone.flatten()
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
            } else if !caches.openshift_rules.is_known() {
                caches.openshift_rules.known().await;
            } else if selects_namespaces && !caches.namespaces.is_current() {
                // Not for ever: a reload may drop the selector, and the cache with it.
                _ = tokio::time::timeout(CACHE_LAG, caches.namespaces.current()).await;
            } else {
                break config;
            }
        };
        let mut built = self.rules.lock();
        let versions = [
            caches.rules.version(),
            caches.openshift_rules.version(),
            caches.groups.version(),
            caches.namespaces.version(),
        ];
        let previous = built.as_ref().map(|(_, rules)| rules);
        if let Some((seen, rules)) = &*built
            && *seen == versions
            && Arc::ptr_eq(&rules.config, &config)
        {
            return rules.clone();
        }
        let mut inputs = ruleset::Inputs {
            rules: caches.rules.all(),
            groups: caches.groups.all(),
            namespaces: caches.namespaces.all(),
        };
        caches
            .openshift_rules
            .all()
            .iter()
            .for_each(|rule| object::put(&mut inputs.rules, rule.0.clone()));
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
            .filter(|old| rules.objects.iter().all(|one| one.id.name != old.id.name));
        gone.for_each(|old| self.metrics.forget(&old.id.name));
        built.insert((versions, rules)).1.clone()
    }

    async fn reconcile(self: Arc<Self>, name: String) -> Result<Action> {
        let rules = self.rule_set().await;
        let Some(node) = self.context.caches.nodes.get(&name) else {
            return Ok(Action::await_change());
        };
        let features = self.context.caches.features_of(&name);
        let inputs = hash_inputs(&rules, &features);
        if self.records.lock().get(&name).is_some_and(|record| record.is_settled(&node, inputs)) {
            return Ok(Action::await_change());
        }
        let started = Instant::now();
        let evaluate = || plan::plan(&node, features, &rules, |object| self.metrics.time(object));
        let mut plan = debug_span!("evaluate", node = name).in_scope(evaluate);
        self.metrics.count(&plan.verdict, started.elapsed());
        if !plan.verdict.is_unknown
            && self.losses.lock().restrain(&node, &mut plan, &rules, Instant::now())
        {
            self.losses_changed.send_replace(());
        }
        self.record(&node, inputs, plan.verdict.share());
        if plan.edits.is_empty() || rules.config.no_publish {
            return Ok(Action::await_change());
        }
        self.write(&node, &plan.edits).instrument(debug_span!("write", node = name)).await
    }

    /// Whether the cached Node is our own write, and needs no evaluation.
    fn is_an_echo(&self, name: &str) -> bool {
        let caches = &self.context.caches;
        let rules = self.rules.lock().as_ref().map(|(_, rules)| rules.clone());
        let inputs = rules.map(|rules| hash_inputs(&rules, &caches.features_of(name)));
        // The Node is read under the lock, so that it is no older than the record's write.
        let mut records = self.records.lock();
        let (Some(record), Some(node)) = (records.get_mut(name), caches.nodes.get(name)) else {
            return false;
        };
        !record.note_cached(&node) && inputs.is_some_and(|inputs| record.is_settled(&node, inputs))
    }

    /// The nodes whose cached version has just passed our write without showing it.
    fn skipped_writes(&self) -> Vec<ObjectRef<NodeView>> {
        let mut records = self.records.lock();
        let waiting = records.iter_mut().filter(|(_, record)| record.awaits_cache());
        let skipped = waiting.filter_map(|(name, record)| {
            let node = self.context.caches.nodes.get(name)?;
            record.note_cached(&node).then(|| ObjectRef::new(name))
        });
        skipped.collect()
    }

    fn record(&self, node: &NodeView, inputs: u64, verdict: Arc<Verdict>) {
        let mut records = self.records.lock();
        if records.entry(node.name().to_owned()).or_default().note_evaluation(inputs, verdict) {
            self.verdicts_changed.send_replace(());
        }
    }

    async fn write(&self, node: &NodeView, edits: &Edits) -> Result<Action> {
        let delay = |record: &Record| record.delay(node, edits, Instant::now());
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
            record.note_write(node, edits, version, Instant::now());
            // The cache may have moved on before the answer came.
            let cached = self.context.caches.nodes.get(node.name());
            if cached.is_some_and(|cached| record.note_cached(&cached)) {
                return Ok(Action::requeue(Duration::ZERO));
            }
        }
        Ok(Action::await_change())
    }
}
