//! Structured logs on standard error, at a level that can change while the program runs.

use std::sync::OnceLock;

use tracing::Level;
use tracing_subscriber::filter::{FilterExt, Targets, filter_fn};
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{Layer, Registry, fmt, reload};

use super::Traces;

static FILTER: OnceLock<reload::Handle<Targets, Registry>> = OnceLock::new();

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
}

pub fn init(format: Format, traces: &Traces) {
    let (filter, handle) = reload::Layer::new(targets(0));
    let lines = fmt::layer().with_writer(std::io::stderr).with_target(false);
    let lines = match format {
        Format::Text => lines.boxed(),
        Format::Json => lines.json().flatten_event(true).with_span_list(false).boxed(),
    };
    // Finer spans are for traces. In a log line they would hide the span that has the trace id.
    let lines = lines
        .with_filter(filter.and(filter_fn(|what| what.is_event() || *what.level() <= Level::INFO)));
    tracing_subscriber::registry().with(lines).with(traces.layer()).init();
    FILTER.get_or_init(|| handle);
}

pub fn set_verbosity(verbosity: u8) {
    if let Some(filter) = FILTER.get() {
        _ = filter.reload(targets(verbosity));
    }
}

/// The libraries repeat each failure that we report ourselves, so they speak only from level 4.
fn targets(verbosity: u8) -> Targets {
    let own = if verbosity == 0 { Level::INFO } else { Level::DEBUG };
    let targets = Targets::new().with_target(env!("CARGO_CRATE_NAME"), own);
    if verbosity >= 4 {
        targets.with_target("kube", Level::DEBUG).with_default(Level::INFO)
    } else {
        targets
    }
}
