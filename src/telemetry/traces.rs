//! Spans over OTLP, configured by the standard `OTEL_*` variables.

use std::time::Duration;

use opentelemetry::trace::TracerProvider;
use opentelemetry_otlp::{SpanExporter, WithTonicConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::SdkTracerProvider;
use tracing::{Level, Subscriber};
use tracing_subscriber::Layer;
use tracing_subscriber::filter::dynamic_filter_fn;
use tracing_subscriber::registry::LookupSpan;

const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Traces(Option<SdkTracerProvider>);

impl Traces {
    /// Off unless an endpoint is set.
    pub fn from_environment(service: &'static str) -> Result<Self, String> {
        let variable = |name: &str| {
            std::env::var(format!("OTEL_{name}")).ok().filter(|value| !value.is_empty())
        };
        let otlp = |name: &str| {
            variable(&format!("EXPORTER_OTLP_TRACES_{name}"))
                .or_else(|| variable(&format!("EXPORTER_OTLP_{name}")))
        };
        let is_off = variable("SDK_DISABLED")
            .is_some_and(|value| value.eq_ignore_ascii_case("true"))
            || variable("TRACES_EXPORTER").is_some_and(|value| value == "none");
        let Some(endpoint) = otlp("ENDPOINT").filter(|_| !is_off) else { return Ok(Self(None)) };
        if let Some(other) = otlp("PROTOCOL").filter(|protocol| protocol != "grpc") {
            return Err(format!("the OTLP protocol {other:?} is not supported; use grpc"));
        }
        let mut exporter = SpanExporter::builder().with_tonic();
        if endpoint.starts_with("https:") {
            exporter = exporter
                .with_tls_config(tonic::transport::ClientTlsConfig::new().with_enabled_roots());
        }
        let exporter = exporter.build().map_err(|error| error.to_string())?;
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
