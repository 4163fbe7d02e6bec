//! The metrics of nfd-master and nfd-gc under their names, without the series for each node.

use std::time::{Duration, Instant};

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;

use super::plan::Verdict;
use super::ruleset::Compiled;
use crate::cluster::request::Result;
use crate::rules::{OutputKind, ProblemKind};
use crate::telemetry::{ByLabel, register, register_build_info};

pub struct Metrics {
    pub failures: Counter,
    pub objects_in_error: Gauge,
    pub overriding_features: Gauge,
    pub held_losses: Gauge,
    evaluations: Counter,
    updates: Counter,
    rule_errors: Counter,
    rejected: [(OutputKind, Counter); 3],
    object_seconds: ByLabel<Histogram>,
    collected: Counter,
    collection_failures: Counter,
    old_updates: Gauge,
    old_nanoseconds: Gauge,
}

/// Records the time from its creation to its drop.
pub struct Timer(Histogram, Instant);

impl Drop for Timer {
    fn drop(&mut self) {
        self.0.observe(self.1.elapsed().as_secs_f64());
    }
}

impl Metrics {
    pub fn new(registry: &mut Registry) -> Self {
        register_build_info(registry, "nfd_master_build_info");
        register_build_info(registry, "nfd_gc_build_info");
        let buckets = || Histogram::new([0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01]);
        let object_seconds = register(
            registry,
            "nfd_master_nodefeaturerule_processing_duration_seconds",
            "Time taken by a NodeFeatureRule on one node",
            ByLabel::<Histogram>::new_with_constructor(buckets),
        );
        let [collected, collection_failures] = [
            ("nfd_gc_objects_deleted", "Orphaned objects that were deleted"),
            ("nfd_gc_object_delete_failures", "Orphaned objects that could not be deleted"),
        ]
        .map(|(name, help)| {
            register(registry, name, help, ByLabel::<Counter>::default())
                .get_or_create_owned(&[("kind", "NodeFeature".into())])
        });
        let [objects_in_error, overriding_features, old_updates, old_nanoseconds] = [
            (
                "nodesmith_nodefeaturerules_in_error",
                "NodeFeatureRules with a rule that cannot be evaluated",
            ),
            (
                "nodesmith_nodefeatures_overriding",
                "NodeFeatures in other namespaces that override the agent's",
            ),
            ("nfd_updated_nodes", "Writes to Nodes, under the older name"),
            ("nfd_crd_processing_time", "Nanoseconds taken by the last evaluation of a node"),
        ]
        .map(|(name, help)| register(registry, name, help, Gauge::default()));
        let held_losses = register(
            registry,
            "nodesmith_label_losses_held",
            "Labels, summed over nodes, that stay only because of restrictions.maxLabelLoss",
            Gauge::default(),
        );
        let mut counter = |name: &str, help| {
            register(registry, &format!("nfd_master_{name}"), help, Counter::default())
        };
        Self {
            evaluations: counter("node_update_requests", "Evaluations of a node"),
            updates: counter("node_updates", "Writes to Nodes"),
            failures: counter("node_update_failures", "Writes to Nodes that failed"),
            rule_errors: counter(
                "nodefeaturerule_processing_errors",
                "Rules that failed on a node",
            ),
            rejected: [
                (OutputKind::Label, counter("node_labels_rejected", "Labels that were rejected")),
                (
                    OutputKind::Resource,
                    counter(
                        "node_extendedresources_rejected",
                        "Extended resources that were rejected",
                    ),
                ),
                (OutputKind::Taint, counter("node_taints_rejected", "Taints that were rejected")),
            ],
            objects_in_error,
            overriding_features,
            held_losses,
            object_seconds,
            collected,
            collection_failures,
            old_updates,
            old_nanoseconds,
        }
    }

    pub fn time(&self, object: &Compiled) -> Timer {
        Timer(
            self.object_seconds.get_or_create_owned(&[("name", object.id.name.clone())]),
            Instant::now(),
        )
    }

    pub fn forget(&self, object: &str) {
        self.object_seconds.remove(&[("name", object.to_owned())]);
    }

    pub fn count(&self, verdict: &Verdict, took: Duration) {
        self.evaluations.inc();
        self.old_nanoseconds.set(took.as_nanos() as i64);
        let count =
            |kind| verdict.problems.iter().filter(|problem| problem.kind == kind).count() as u64;
        self.rule_errors.inc_by(count(ProblemKind::Error));
        for (kind, counter) in &self.rejected {
            counter.inc_by(count(ProblemKind::Rejected(*kind)));
        }
    }

    pub fn count_update(&self) {
        self.updates.inc();
        self.old_updates.inc();
    }

    pub fn count_collection(&self, result: &Result) {
        match result {
            Ok(()) => _ = self.collected.inc(),
            Err(error) if error.is_stale() => {}
            Err(_) => _ = self.collection_failures.inc(),
        }
    }
}
