//! Traces in a real collector, the alert rules under promtool, and the dashboard's queries.

use std::path::Path;
use std::process::Command;

use e2e::Process;

use crate::fixture_host::FixtureHost;
use crate::shell::Shell;
use crate::support::*;

pub fn trials() -> Vec<Trial> {
    let mut all = trials![with_applier: every_query_names_a_metric_that_is_exported];
    all.extend(needing(
        "MONITORING_TOOLS",
        trials![with_applier: alerts_pass_promtool, a_real_collector_takes_the_traces],
    ));
    all
}

fn tool(name: &str) -> Command {
    Command::new(Path::new(&std::env::var_os("MONITORING_TOOLS").unwrap()).join(name))
}

fn rendered(cluster: &Cluster, kind: &str, name: &str) -> Value {
    let values = "monitoring.podMonitor.enabled=true,monitoring.alerts.enabled=true,monitoring.dashboard.enabled=true,\
        monitoring.alerts.labels.release=prometheus,tracing.endpoint=http://collector:4317,tracing.samplingRatio=0.25";
    let text = cluster
        .run("helm", &["template", "nodesmith", "charts/nodesmith", "-n", "ops", "--set", values]);
    let objects: Vec<Value> = serde_saphyr::from_str_multiple(&text.unwrap()).unwrap();
    objects
        .into_iter()
        .find(|one| one["kind"] == kind && one["metadata"]["name"] == format!("nodesmith-{name}"))
        .unwrap()
}

fn alerts_pass_promtool(cluster: &Cluster) {
    let (rules, folder) =
        (rendered(cluster, "PrometheusRule", "alerts"), tempfile::TempDir::new().unwrap());
    assert_eq!(rules["metadata"]["labels"]["release"], "prometheus");
    write_file(folder.path(), "alerts.yaml", &rules["spec"].to_string());
    std::fs::copy(e2e::repository("e2e/alerts-test.yaml"), folder.path().join("test.yaml"))
        .unwrap();
    // As recording rules, the dashboard's queries go through the same parser.
    let panels = queries(&dashboard(cluster), "expr")
        .into_iter()
        .map(|query| json!({"record": "panel", "expr": query}));
    write_file(
        folder.path(),
        "panels.yaml",
        &json!({"groups": [{"name": "panels", "rules": Value::from_iter(panels)}]}).to_string(),
    );
    for arguments in
        [&["test", "rules", "test.yaml"][..], &["check", "rules", "--lint=none", "panels.yaml"]]
    {
        let output = Shell(tool("promtool")).run_in(folder.path(), arguments);
        assert_eq!(output.code, 0, "{output:?}");
    }
}

fn dashboard(cluster: &Cluster) -> Value {
    serde_json::from_str(
        rendered(cluster, "ConfigMap", "dashboard")["data"]["nodesmith.json"].as_str().unwrap(),
    )
    .unwrap()
}

fn queries(value: &Value, key: &str) -> Vec<String> {
    let inner = value
        .as_array()
        .into_iter()
        .flatten()
        .chain(value.as_object().into_iter().flat_map(|map| map.values()));
    value[key]
        .as_str()
        .map(String::from)
        .into_iter()
        .chain(inner.flat_map(|inner| queries(inner, key)))
        .collect()
}

fn every_query_names_a_metric_that_is_exported(cluster: &Cluster) {
    let template = rendered(cluster, "Deployment", "operator")["spec"]["template"].take();
    let monitor = rendered(cluster, "PodMonitor", "metrics")["spec"].take();
    let container = &template["spec"]["containers"][0];
    assert!(
        monitor["selector"]["matchLabels"]
            .as_object()
            .unwrap()
            .iter()
            .all(|(key, value)| template["metadata"]["labels"][key] == *value)
    );
    assert_eq!(monitor["podMetricsEndpoints"][0]["port"], container["ports"][0]["name"]);
    assert_contains(
        &container["env"].to_string(),
        &["http://collector:4317", "traceidratio", r#""0.25""#],
    );

    // A refused patch gives the error counter its first series.
    cluster.apply(&node("n1", ""));
    let proxy = Proxy::start(cluster, Fault::None);
    let (operator, agent) =
        (cluster.operator(BINARY).through(&proxy.url).start(), cluster.agent(BINARY, "n1").start());
    wait_for_condition(cluster, "MachineConfigPool", "worker", "Updated=True/AsExpected");
    cluster.apply(&tuning("t", "worker", ""));
    proxy.set(Fault::RefusePatches(500));
    cluster.apply(&rules("r", json!([{"name": "r", "labels": {"a": "1"}}])));
    let all = [
        queries(&dashboard(cluster), "expr"),
        queries(&rendered(cluster, "PrometheusRule", "alerts"), "expr"),
    ]
    .concat();
    let mut names = vec!["nodesmith_build_info"];
    for query in &all {
        let selected =
            query.match_indices('{').filter_map(|(at, _)| query[..at].rsplit(['(', ' ']).next());
        assert!(selected.clone().count() > 0, "{query}");
        names.extend(selected);
    }
    let missing = || {
        let exported = operator.metrics() + &agent.metrics();
        let is_exported =
            |name: &&str| exported.lines().any(|line| line.split(['{', ' ']).next() == Some(name));
        Vec::from_iter(names.iter().copied().filter(|name| !is_exported(name)))
    };
    wait_for(missing, [""; 0]);
    assert!(names.len() > 15);
}

fn a_real_collector_takes_the_traces(cluster: &Cluster) {
    let [grpc, http] = [(); 2].map(|()| format!("127.0.0.1:{}", e2e::free_port()));
    let mut rotel = tool("rotel-agent");
    rotel.args([
        "start",
        "--otlp-grpc-endpoint",
        &grpc,
        "--otlp-http-endpoint",
        &http,
        "--exporter",
        "blackhole",
    ]);
    let collector = Process::start(
        rotel.args(["--debug-log", "traces", "--debug-log-verbosity", "detailed"]),
        &cluster.path("rotel.log"),
    );
    wait_for(|| std::net::TcpStream::connect(&grpc).is_ok(), true);
    let endpoint = format!("http://{grpc}");
    let mut host = FixtureHost::new(cluster, "w1", "").with_grub().traced(&endpoint).running();
    let operator = cluster.operator(BINARY).args(["--settle-time=0s"]).traced(&endpoint).start();
    let _agent = cluster
        .agent(BINARY, "w1")
        .traced(&format!("http://{http}/"))
        .env("OTEL_EXPORTER_OTLP_PROTOCOL", "http/protobuf")
        .start();
    cluster.apply(&tuning("t", "worker", "[bootloader]\ncmdline=a"));
    host.reboot();
    operator.wait_for_log("DisruptionOver");
    let log = operator.log();
    let trace = log
        .lines()
        .find(|line| line.contains("DisruptionOver"))
        .unwrap()
        .rsplit("trace_id=\"")
        .next()
        .unwrap();
    for text in [
        &trace[..32],
        "nodesmith-agent",
        "nodesmith-operator",
        "nodesmith-applier",
        "apply",
        "discover",
    ] {
        collector.wait_for_log(text);
    }
}
