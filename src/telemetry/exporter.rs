//! An OTLP exporter, as the standard `OTEL_EXPORTER_OTLP_*` variables describe it.

use std::time::Duration;

use opentelemetry_otlp::{SpanExporter, WithExportConfig, WithHttpConfig, WithTonicConfig};
use tonic::transport::{Certificate, ClientTlsConfig, Identity};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

const DEFAULT_TIMEOUT_MILLIS: u64 = 10_000;

pub fn variable(name: &str) -> Option<String> {
    std::env::var(format!("OTEL_{name}")).ok().filter(|value| !value.is_empty())
}

fn otlp(name: &str) -> Option<String> {
    variable(&format!("EXPORTER_OTLP_TRACES_{name}"))
        .or_else(|| variable(&format!("EXPORTER_OTLP_{name}")))
}

/// In PEM.
struct Tls {
    authority: Option<Vec<u8>>,
    /// A certificate and its key.
    identity: Option<(Vec<u8>, Vec<u8>)>,
}

/// `None` unless an endpoint is set.
pub fn from_environment() -> Result<Option<SpanExporter>> {
    let Some(mut endpoint) = otlp("ENDPOINT") else { return Ok(None) };
    if !endpoint.contains("://") {
        let is_insecure = otlp("INSECURE").is_some_and(|value| value.eq_ignore_ascii_case("true"));
        endpoint.insert_str(0, if is_insecure { "http://" } else { "https://" });
    }
    let file = |name| {
        otlp(name)
            .map(|path| std::fs::read(&path).map_err(|error| format!("{path}: {error}")))
            .transpose()
    };
    let tls = match endpoint.starts_with("https:") {
        true => Some(Tls {
            authority: file("CERTIFICATE")?,
            identity: file("CLIENT_CERTIFICATE")?.zip(file("CLIENT_KEY")?),
        }),
        false => None,
    };
    match otlp("PROTOCOL").as_deref() {
        None | Some("grpc") => over_grpc(&endpoint, tls).map(Some),
        Some("http/protobuf") => over_http(&endpoint, tls).map(Some),
        Some(other) => {
            Err(format!("the OTLP protocol {other:?} is not supported; use grpc or http/protobuf")
                .into())
        }
    }
}

fn over_grpc(endpoint: &str, tls: Option<Tls>) -> Result<SpanExporter> {
    let exporter = SpanExporter::builder().with_tonic().with_endpoint(endpoint);
    let Some(Tls { authority, identity }) = tls else { return Ok(exporter.build()?) };
    let mut config = match authority {
        Some(authority) => ClientTlsConfig::new().ca_certificate(Certificate::from_pem(authority)),
        None => ClientTlsConfig::new().with_enabled_roots(),
    };
    if let Some((certificate, key)) = identity {
        config = config.identity(Identity::from_pem(certificate, key));
    }
    Ok(exporter.with_tls_config(config).build()?)
}

fn over_http(endpoint: &str, tls: Option<Tls>) -> Result<SpanExporter> {
    let url = match variable("EXPORTER_OTLP_TRACES_ENDPOINT") {
        Some(_) => endpoint.to_owned(),
        None => format!("{}/v1/traces", endpoint.trim_end_matches('/')),
    };
    let timeout = Duration::from_millis(
        otlp("TIMEOUT").and_then(|text| text.parse().ok()).unwrap_or(DEFAULT_TIMEOUT_MILLIS),
    );
    let mut client = reqwest::blocking::Client::builder().timeout(timeout);
    // Plain HTTP needs no authorities, and the image may have none.
    let Tls { authority, identity } =
        tls.unwrap_or(Tls { authority: Some(Vec::new()), identity: None });
    if let Some(authority) = authority {
        client = client.tls_certs_only(reqwest::Certificate::from_pem_bundle(&authority)?);
    }
    if let Some((certificate, key)) = identity {
        client = client.identity(reqwest::Identity::from_pem(&[certificate, key].join(&b'\n'))?);
    }
    // A blocking client may not be made on a thread of the runtime.
    let client = std::thread::spawn(|| client.build())
        .join()
        .map_err(|_| "the HTTP client cannot be made")??;
    Ok(SpanExporter::builder()
        .with_http()
        .with_protocol(opentelemetry_otlp::Protocol::HttpBinary)
        .with_http_client(client)
        .with_endpoint(url)
        .build()?)
}
