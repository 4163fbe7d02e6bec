//! The span, the metrics and the log line of every reconcile.

use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use tokio::time::Instant;
use tracing::{Span, debug, field, info_span, warn};

use crate::cluster::request::Result;
use crate::message::describe;
use crate::telemetry::{self, ByLabel, Cause, register};

/// The longest pause before a reconcile that has failed is tried again.
pub const LONGEST_RETRY: Duration = Duration::from_secs(15);

pub struct Metrics {
    pub leader: Gauge,
    seconds: ByLabel<Histogram>,
    errors: Family<[(&'static str, &'static str); 2], Counter>,
}

impl Metrics {
    pub fn new(registry: &mut Registry) -> Self {
        telemetry::register_build_info(registry, "nodesmith_build_info");
        let seconds =
            ByLabel::new_with_constructor(|| Histogram::new(exponential_buckets(0.001, 4.0, 8)));
        Self {
            leader: register(
                registry,
                "nodesmith_leader",
                "Whether this replica runs the reconcilers",
                Gauge::default(),
            ),
            seconds: register(
                registry,
                "nodesmith_reconcile_duration_seconds",
                "Time taken by a reconcile",
                seconds,
            ),
            errors: register(
                registry,
                "nodesmith_reconcile_errors",
                "Reconciles that failed",
                Family::default(),
            ),
        }
    }

    /// Times a reconcile, and counts and logs its failure.
    pub async fn observe<T>(
        &self,
        reconciler: &'static str,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let started = Instant::now();
        let result = work.await;
        let labels = [("reconciler", reconciler.to_owned())];
        self.seconds.get_or_create(&labels).observe(started.elapsed().as_secs_f64());
        result.inspect_err(|error| {
            self.errors
                .get_or_create(&[("reconciler", reconciler), ("reason", error.reason())])
                .inc();
            if error.is_stale() {
                debug!(error = describe(error), "the cache was behind; trying again");
            } else {
                Span::current().record("otel.status_code", "ERROR");
                warn!(error = describe(error), "reconcile failed; trying again");
            }
        })
    }

    /// So that its series are there before its first reconcile.
    pub fn announce(&self, reconciler: &'static str) {
        drop(self.seconds.get_or_create(&[("reconciler", reconciler.to_owned())]));
    }
}

pub fn reconcile_span(reconciler: &'static str, object: &str, causes: Vec<Cause>) -> Span {
    let span = info_span!(
        parent: None,
        "reconcile",
        reconciler,
        object,
        trace_id = field::Empty,
        otel.status_code = field::Empty,
    );
    telemetry::follow(span, causes)
}
