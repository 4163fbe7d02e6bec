//! Carries a trace from a change to the work that it causes, within a program and through objects.

use std::collections::{BTreeMap, HashMap};

use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::{SpanContext, TraceContextExt};
use opentelemetry_sdk::propagation::TraceContextPropagator;
use tracing::Span;
use tracing_opentelemetry::OpenTelemetrySpanExt;

/// Holds a W3C `traceparent`. It is written only while traces are on, and only along with a change.
pub const TRACE_ANNOTATION: &str = "nodesmith.io/traceparent";
const HEADER: &str = "traceparent";

/// Each section of a NodeState has an annotation of its own, since each has its own writer.
pub fn section_annotation(section: &str) -> String {
    format!("{TRACE_ANNOTATION}-{section}")
}

/// The span that made a change. There is none while traces are off.
#[derive(Clone, Debug, PartialEq)]
pub struct Cause(SpanContext);

impl Cause {
    pub fn of(span: &Span) -> Option<Self> {
        Self::in_context(&span.context())
    }

    pub fn current() -> Option<Self> {
        Self::of(&Span::current())
    }

    pub fn read(annotations: &Option<BTreeMap<String, String>>, key: &str) -> Option<Self> {
        Self::parse(annotations.as_ref()?.get(key)?)
    }

    /// From what [`Self::annotation`] gives.
    pub fn parse(text: &str) -> Option<Self> {
        let headers = HashMap::from([(HEADER.to_owned(), text.to_owned())]);
        Self::in_context(
            &TraceContextPropagator::new()
                .extract_with_context(&opentelemetry::Context::new(), &headers),
        )
    }

    pub fn of_section(
        annotations: &Option<BTreeMap<String, String>>,
        section: &str,
    ) -> Option<Self> {
        Self::read(annotations, &section_annotation(section))
    }

    pub fn annotation(self) -> String {
        let mut headers = HashMap::new();
        TraceContextPropagator::new().inject_context(&self.into_context(), &mut headers);
        headers.remove(HEADER).unwrap_or_default()
    }

    fn in_context(context: &opentelemetry::Context) -> Option<Self> {
        Some(context.span().span_context().clone()).filter(SpanContext::is_valid).map(Self)
    }

    fn into_context(self) -> opentelemetry::Context {
        opentelemetry::Context::new().with_remote_span_context(self.0)
    }
}

/// Puts `span` in the trace of the first cause, links it to the others, and fills its `trace_id`
/// field, so that its log lines lead to the trace.
pub fn follow(span: Span, causes: impl IntoIterator<Item = Cause>) -> Span {
    let mut causes = causes.into_iter();
    if let Some(first) = causes.next() {
        _ = span.set_parent(first.into_context());
    }
    causes.for_each(|other| span.add_link(other.0));
    if let Some(own) = Cause::of(&span) {
        span.record("trace_id", own.0.trace_id().to_string());
    }
    span
}
