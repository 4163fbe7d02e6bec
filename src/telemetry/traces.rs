//! Spans over OTLP, configured by the standard `OTEL_*` variables.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use opentelemetry::trace::TracerProvider;
use opentelemetry_otlp::SpanExporter;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::trace::{self, SdkTracerProvider, SpanData};
use tracing::{Level, Subscriber, warn};
use tracing_subscriber::Layer;
use tracing_subscriber::filter::dynamic_filter_fn;
use tracing_subscriber::registry::LookupSpan;

use super::exporter::{self, variable};
use crate::message::describe;

const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Traces(Option<SdkTracerProvider>);

/// Logs when exports begin to fail. It notes whether the last one has.
#[derive(Debug)]
struct Logged(SpanExporter, AtomicBool);

impl trace::SpanExporter for Logged {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        let result = self.0.export(batch).await;
        if let (false, Err(error)) = (self.1.swap(result.is_err(), Ordering::Relaxed), &result) {
            warn!(error = describe(error), "cannot export traces");
        }
        result
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.0.set_resource(resource);
    }
}

impl Traces {
    /// Off unless an endpoint is set.
    pub fn from_environment(service: &'static str) -> Result<Self, String> {
        let is_off = variable("SDK_DISABLED")
            .is_some_and(|value| value.eq_ignore_ascii_case("true"))
            || variable("TRACES_EXPORTER").is_some_and(|value| value == "none");
        let exporter = if is_off {
            None
        } else {
            exporter::from_environment().map_err(|error| describe(&*error))?
        };
        let Some(exporter) = exporter.map(|one| Logged(one, AtomicBool::new(false))) else {
            return Ok(Self(None));
        };
        let is_named = variable("SERVICE_NAME").is_some()
            || variable("RESOURCE_ATTRIBUTES")
                .is_some_and(|attributes| attributes.contains("service.name="));
        let resource = if is_named {
            Resource::builder()
        } else {
            Resource::builder().with_service_name(service)
        };
        let provider = SdkTracerProvider::builder()
            .with_resource(resource.build())
            .with_batch_exporter(exporter);
        Ok(Self(Some(provider.build())))
    }

    pub(super) fn layer<S>(&self) -> Option<impl Layer<S> + use<S>>
    where
        S: Subscriber + for<'a> LookupSpan<'a>,
    {
        let own = dynamic_filter_fn(|what, context| match what.target().split("::").next() {
            Some(env!("CARGO_CRATE_NAME")) => what.is_span() || *what.level() <= Level::INFO,
            // The client's span for each API call, but not for watches and Lease renewals.
            Some("kube_client") => what.is_span() && context.lookup_current().is_some(),
            _ => false,
        });
        let tracer = self.0.as_ref()?.tracer(env!("CARGO_PKG_NAME"));
        Some(tracing_opentelemetry::layer().with_tracer(tracer).with_filter(own))
    }

    /// A collector that is down delays the exit by a second at most.
    pub async fn flush(self) {
        if let Some(provider) = self.0 {
            _ = tokio::task::spawn_blocking(move || provider.shutdown_with_timeout(FLUSH_TIMEOUT))
                .await;
        }
    }
}
