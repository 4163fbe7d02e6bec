//! Health, metrics, and a collector that is down.

use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_client::HealthClient;

use crate::support::*;

pub fn trials() -> Vec<Trial> {
    trials![pooled:
        live_from_the_start_and_ready_once_synced,
        metrics_have_nfds_names_and_no_node_series,
        a_collector_that_is_down_holds_nothing_up,
    ]
}

fn grpc_status(program: &Program, service: &str) -> &'static str {
    e2e::RUNTIME.block_on(async {
        let endpoint = tonic::transport::Endpoint::from_shared(format!(
            "http://127.0.0.1:{}",
            program.grpc_port
        ));
        let Ok(channel) = endpoint.unwrap().connect().await else { return "unreachable" };
        let answer =
            HealthClient::new(channel).check(HealthCheckRequest { service: service.into() }).await;
        answer.unwrap().into_inner().status().as_str_name()
    })
}

fn live_from_the_start_and_ready_once_synced(cluster: &Cluster) {
    let health = |program: &Program| {
        (
            grpc_status(program, ""),
            program.status_of("/healthz"),
            grpc_status(program, "readiness"),
            program.status_of("/readyz"),
        )
    };
    let (proxy, nowhere) =
        (Proxy::start(cluster, Fault::Hang), format!("http://127.0.0.1:{}", e2e::free_port()));
    let [unreachable, slow] = [&nowhere, &proxy.url]
        .map(|url| cluster.operator(BINARY).args(["-enable-leader-election"]).through(url).spawn());
    unreachable.wait_for_log("the watch failed");
    proxy.wait_for_hit("nodefeatures");
    for operator in [&unreachable, &slow] {
        assert_eq!(health(operator), ("SERVING", Some(200), "NOT_SERVING", Some(503)));
    }
    proxy.set(Fault::None);
    wait_for(|| health(&slow), ("SERVING", Some(200), "SERVING", Some(200)));
}

fn metrics_have_nfds_names_and_no_node_series(cluster: &Cluster) {
    add_node(cluster, "special-node", "", attributes(&[("a.b", "c=d")]));
    let broken =
        json!([{"feature": "a.b", "matchExpressions": {"c": {"op": "Gt", "value": ["1"]}}}]);
    let taints = json!([{"key": "bare", "effect": "NoSchedule"}]);
    cluster.apply(&rules("r", json!([
        {"name": "outputs", "labels": map("good=1 bad=+"), "extendedResources": {"bad": "x"}, "taints": taints},
        {"name": "error", "matchFeatures": broken},
    ])));
    let operator = operator(cluster, "-enable-taints");
    wait_for(|| operator.metric("nfd_master_node_updates_total"), Some(1.0));
    let histogram = r#"nfd_master_nodefeaturerule_processing_duration_seconds_count{name="r"}"#;
    for series in [
        concat!(r#"nfd_master_build_info{version=""#, env!("CARGO_PKG_VERSION"), r#""}"#),
        "nfd_master_node_update_requests_total",
        "nfd_master_node_labels_rejected_total",
        "nfd_master_node_extendedresources_rejected_total",
        "nfd_master_node_taints_rejected_total",
        "nfd_master_nodefeaturerule_processing_errors_total",
        "nfd_updated_nodes",
        "nfd_crd_processing_time",
        histogram,
    ] {
        assert!(operator.metric(series) >= Some(1.0), "{series} in {}", operator.metrics());
    }
    assert_eq!(operator.metric("nfd_master_node_update_failures_total"), Some(0.0));
    assert!(!operator.metrics().contains("special-node"));
    cluster.delete("NodeFeatureRule", "r");
    wait_for(|| operator.metric(histogram), None);
}

fn a_collector_that_is_down_holds_nothing_up(cluster: &Cluster) {
    // It takes connections and never answers, which is worse than refusing them.
    let mute = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    Witnesses::create(cluster);
    let launch = cluster
        .operator(BINARY)
        .env("OTEL_BSP_SCHEDULE_DELAY", "10")
        .env("OTEL_EXPORTER_OTLP_TIMEOUT", "600000");
    let mut operator = launch
        .env("OTEL_EXPORTER_OTLP_ENDPOINT", &format!("http://{}", mute.local_addr().unwrap()))
        .start();
    let witnesses = Witnesses::once_settled(cluster);
    mute.set_nonblocking(true).unwrap();
    let _unanswered = wait_until("an export", || mute.accept().ok(), Option::is_some);
    witnesses.assert_untouched(cluster);
    operator.signal("TERM");
    assert!(operator.wait_for_exit().success());
}
