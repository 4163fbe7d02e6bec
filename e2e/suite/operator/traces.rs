//! Which spans end up in one trace.

use std::sync::Arc;

use opentelemetry_proto::tonic::collector::trace::v1::trace_service_server::{
    TraceService, TraceServiceServer,
};
use opentelemetry_proto::tonic::collector::trace::v1::{
    ExportTraceServiceRequest, ExportTraceServiceResponse,
};
use opentelemetry_proto::tonic::common::v1::KeyValue;
use opentelemetry_proto::tonic::common::v1::any_value::Value::StringValue;
use parking_lot::Mutex;

use crate::fixture_host::FixtureHost;
use crate::support::*;

pub fn trials() -> Vec<Trial> {
    trials![with_applier: one_trace_follows_a_change_from_program_to_program, a_private_authority_is_trusted_once_named, the_same_holds_over_http]
}

/// Each span's trace id, and the span as `service name key=value ...`.
#[derive(Clone, Default)]
struct Collector(Arc<Mutex<Vec<(String, String)>>>);

fn pairs(attributes: &[KeyValue]) -> String {
    let pair = |one: &KeyValue| match &one.value.as_ref()?.value {
        Some(StringValue(text)) => Some(format!("{}={text} ", one.key)),
        _ => None,
    };
    attributes.iter().filter_map(pair).collect()
}

#[tonic::async_trait]
impl TraceService for Collector {
    async fn export(
        &self,
        request: tonic::Request<ExportTraceServiceRequest>,
    ) -> tonic::Result<tonic::Response<ExportTraceServiceResponse>> {
        for batch in request.into_inner().resource_spans {
            let service = pairs(&batch.resource.unwrap().attributes);
            self.0.lock().extend(batch.scope_spans.into_iter().flat_map(|scope| scope.spans).map(
                |span| {
                    (
                        data_encoding::HEXLOWER.encode(&span.trace_id),
                        format!("span={} {service}{}", span.name, pairs(&span.attributes)),
                    )
                },
            ));
        }
        Ok(tonic::Response::new(Default::default()))
    }
}

impl Collector {
    /// Waits for a trace that has, for each entry, a span with all of its words. Gives its id.
    #[track_caller]
    fn wait_for_trace(&self, wanted: &[&str]) -> String {
        let fits = |span: &str, words: &str| words.split(' ').all(|word| span.contains(word));
        let missing = || {
            let spans = self.0.lock();
            let lacks = |trace: &String| {
                Vec::from_iter(wanted.iter().filter(|words| {
                    !spans.iter().any(|(id, span)| id == trace && fits(span, words))
                }))
            };
            let traces = spans.iter().filter(|(_, span)| fits(span, wanted[0]));
            traces
                .map(|(trace, _)| (trace.clone(), lacks(trace)))
                .min_by_key(|(_, lacks)| lacks.len())
        };
        wait_until("a whole trace", missing, |best| {
            best.as_ref().is_some_and(|(_, lacks)| lacks.is_empty())
        })
        .unwrap()
        .0
    }
}

fn one_trace_follows_a_change_from_program_to_program(cluster: &Cluster) {
    let collector = Collector::default();
    let listener = e2e::RUNTIME.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let endpoint = format!("http://{}", listener.local_addr().unwrap());
    let routes =
        tonic::service::Routes::new(TraceServiceServer::new(collector.clone())).into_axum_router();
    let server = e2e::RUNTIME.spawn(axum::serve(listener, routes).into_future());
    let host = FixtureHost::new(cluster, "w1", "").with_grub().traced(&endpoint).running();
    let operator = cluster
        .operator(BINARY)
        .args(["--settle-time=1s", "--log-format=json"])
        .traced(&endpoint)
        .start();
    wait_for_condition(cluster, "MachineConfigPool", "worker", "Updated=True/AsExpected");
    wait_for(|| operator.metric("nfd_master_node_update_requests_total") >= Some(1.0), true);

    let _agent = cluster.agent(BINARY, "w1").traced(&endpoint).start();
    let patch = "http.method=PATCH /api/v1/nodes/w1";
    collector.wait_for_trace(&[
        "span=discover nodesmith-agent node=w1",
        "http.method=POST nodefeatures",
        "span=change kind=NodeFeature",
        "span=evaluate node=w1",
        patch,
    ]);
    cluster.apply(&rules("r", json!([{"name": "r", "labels": {"a": "1"}}])));
    collector.wait_for_trace(&[
        "span=change kind=NodeFeatureRule object=r",
        "span=reconcile object=w1",
        "span=evaluate node=w1",
        patch,
    ]);

    cluster.apply(&tuning("t", "worker", "[bootloader]\ncmdline=a"));
    let trace = collector.wait_for_trace(&[
        "span=change kind=NodeTuning object=t",
        "span=write object=t pool=worker",
        "http.method=POST machineconfigs",
        "span=step node=w1 pool=worker",
        "http.method=GET /pods",
        "span=apply nodesmith-applier node=w1 pool=worker",
        "nodesmith-applier http.method=PATCH nodestates/w1/status",
    ]);
    let log = operator.log();
    let line: Value = serde_json::from_str(
        log.lines().find(|line| line.contains("MachineConfigCreated")).unwrap(),
    )
    .unwrap();
    assert_eq!(line["span"]["trace_id"], trace);
    assert_contains(&host.log(), &[&trace]);
    server.abort();
}

fn a_private_authority_is_trusted_once_named(cluster: &Cluster) {
    let collector = Collector::default();
    let listener = e2e::RUNTIME.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    // An endpoint without a scheme means TLS.
    let endpoint = listener.local_addr().unwrap().to_string();
    let routes =
        tonic::service::Routes::new(TraceServiceServer::new(collector.clone())).into_axum_router();
    let server = e2e::RUNTIME
        .spawn(axum::serve(e2e::TlsListener::new(cluster, listener), routes).into_future());
    cluster.apply(&node("w1", ""));
    let agent = || cluster.agent(BINARY, "w1").traced(&endpoint);
    agent().start().wait_for_log("cannot export traces");
    let authority = cluster.path("certs/apiserver.crt");
    let _agent = agent().env("OTEL_EXPORTER_OTLP_CERTIFICATE", authority.to_str().unwrap()).start();
    collector.wait_for_trace(&["span=discover nodesmith-agent node=w1"]);
    server.abort();
}

fn the_same_holds_over_http(cluster: &Cluster) {
    let (listener, received) = (
        e2e::RUNTIME.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap(),
        Arc::new(Mutex::new(String::new())),
    );
    let (endpoint, log) = (format!("https://{}", listener.local_addr().unwrap()), received.clone());
    let take = move |body: axum::body::Bytes| {
        log.lock().push_str(&String::from_utf8_lossy(&body));
        std::future::ready(())
    };
    let routes = axum::Router::new().route("/v1/traces", axum::routing::post(take));
    let server = e2e::RUNTIME
        .spawn(axum::serve(e2e::TlsListener::new(cluster, listener), routes).into_future());
    cluster.apply(&node("w1", ""));
    let agent = || {
        cluster
            .agent(BINARY, "w1")
            .traced(&endpoint)
            .env("OTEL_EXPORTER_OTLP_PROTOCOL", "http/protobuf")
    };
    agent().start().wait_for_log("cannot export traces");
    let authority = cluster.path("certs/apiserver.crt");
    let _agent = agent().env("OTEL_EXPORTER_OTLP_CERTIFICATE", authority.to_str().unwrap()).start();
    wait_for(|| received.lock().contains("nodesmith-agent"), true);
    server.abort();
}
