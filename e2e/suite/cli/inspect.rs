//! `nodesmith explain` and `status`, and kubectl's habits.

use e2e::Process;

use crate::fixture_host::FixtureHost;
use crate::shell::Shell;
use crate::support::*;

pub fn trials() -> Vec<Trial> {
    let mut all = trials![plain: colours_pipes_and_completions];
    all.extend(trials![with_applier: explain_names_the_source_or_the_failing_expression, status_shows_what_blocks_and_follows_changes, it_works_as_a_kubectl_plugin_with_contexts]);
    all
}

fn explain_names_the_source_or_the_failing_expression(cluster: &Cluster) {
    let mut spec = attributes(&[("kernel.version", "major=5")]);
    spec["labels"] = map("published=1");
    add_node(cluster, "n1", "team=db", spec);
    let devices = ["vendor=10de class=0200", "vendor=8086 class=0300"]
        .map(|one| json!({"attributes": map(one)}));
    cluster.apply(&node_feature(
        "vendor/cards",
        "n1",
        json!({"features": {"instances": {"pci.device": {"elements": devices}}}}),
    ));
    let rule = |name: &str, feature: &str, tests: Value| json!({"name": name, "labels": {name: "1"}, "matchFeatures": [{"feature": feature, "matchExpressions": tests}]});
    let is = |value: &str| json!({"op": "In", "value": [value]});
    // A message shortens these two keys to the same text.
    let long = ["a", "b"].map(|name| format!("{}kubernetes.io/{name}", "long.".repeat(30)));
    cluster.apply(&rules(
        "r",
        json!([
            rule(&long[0], "kernel.version", json!({})),
            rule(&long[1], "kernel.version", json!({})),
            rule("nvidia", "pci.device", json!({"vendor": is("10de")})),
            rule("gpu", "pci.device", json!({"class": is("0300"), "vendor": is("10de")})),
            rule("new", "kernel.version", json!({"major": {"op": "Gt", "value": ["5"]}})),
            rule("usb", "usb.device", json!({})),
            rule("kubernetes.io/mine", "kernel.version", json!({})),
        ]),
    ));
    cluster.apply(&tuning(
        "t",
        "worker",
        "[main]\ninclude=network-latency\n[bootloader]\ncmdline_own=a b",
    ));
    cluster.apply(&machine_config("99-by-hand", "worker", &["c"]));
    let _operator = operator(cluster, "");
    wait_for(
        || {
            labels(cluster, "n1").contains("F/nvidia=1")
                && arguments(cluster, "50-nodesmith-worker").ends_with("a b")
        },
        true,
    );

    for (label, expected) in [
        (
            "nvidia",
            "from rule \"nvidia\" of NodeFeatureRule r, on NodeFeature vendor/cards\n    feature.node.kubernetes.io/nvidia=1\n",
        ),
        ("feature.node.kubernetes.io/published=1", "from NodeFeature default/n1\n"),
        ("gpu", "pci.device: vendor In [10de] fails on 8086 among the instances"),
        ("new", "rule \"new\" of NodeFeatureRule r\n    kernel.version: major Gt [5] fails on 5\n"),
        ("usb", "the node has no feature usb.device"),
        ("kubernetes.io/mine", "Kubernetes reserves its namespace"),
        (&long[0], "Kubernetes reserves its namespace"),
        ("team", "from no rule or NodeFeature\n    team=db"),
        ("unheard-of", "no rule or NodeFeature names it"),
    ] {
        let output = Shell::on(cluster).run(&["explain", "n1", label]);
        assert_contains(&output.out, &[expected]);
        assert!(output.out.matches("NodeFeatureRule").count() <= 1, "{}", output.out);
    }
    let whole: Value =
        serde_saphyr::from_str(&Shell::on(cluster).run(&["explain", "n1", "-o", "yaml"]).out)
            .unwrap();
    let tuning = &whole["tuning"];
    assert_eq!(
        [&tuning["pool"], &tuning["profile"], &tuning["chosenBy"]],
        ["worker", "t", "recommend[0] of NodeTuning t"]
    );
    assert_contains(&tuning["kernelArguments"][0].to_string(), &["skew_tick=1", "network-latency"]);
    assert_eq!(
        tuning["kernelArguments"][4],
        json!({"argument": "b", "machineConfig": "50-nodesmith-worker", "origin": "profile \"t\" line 4"})
    );
    assert_eq!(
        tuning["kernelArguments"][5],
        json!({"argument": "c", "machineConfig": "99-by-hand", "origin": null})
    );
    let missing = Shell::on(cluster).run(&["explain", "n2"]);
    assert_eq!((missing.code, &*missing.err), (1, "error: there is no Node \"n2\"\n"));
}

fn status_shows_what_blocks_and_follows_changes(cluster: &Cluster) {
    let watch = Process::start(
        Shell::on(cluster).0.args(["status", "--watch"]),
        &cluster.path("status.log"),
    );
    watch.wait_for_log(
        "Leader: none\n\nRules: 0 of 0 in error\n\nPools: none\n\nLatency profile: not set\n",
    );
    let [mut first, _second] =
        ["w1", "w2"].map(|name| FixtureHost::new(cluster, name, "").with_grub());
    cluster.apply(&ready_node("cp", "node-role.kubernetes.io/control-plane"));
    cluster.apply(&pod("vendor/stuck", "w2"));
    cluster.apply(&rules("broken", json!([{"name": "r", "labelsTemplate": "{{ nope }}"}])));
    cluster.apply(&machine_config("m", "worker", &["a"]));
    let _operator = operator(cluster, "--enable-leader-election --settle-time=0s");
    first.restart();
    first.reboot();
    let _second = _second.running();
    cluster.apply(&node_config(json!({"controlPlaneProbes": {}})));
    let parts = [
        "Leader: nodesmith_",
        "Rules: 1 of 1 in error\n  broken: rule \"r\"",
        "worker  [##########..........] 1/2  Updating",
        "the drain of w2 waits for vendor/stuck",
        "0/1  stage Waiting\n    no applier has reported for cp",
    ];
    let latest =
        || watch.log().rsplit_once("Leader").map(|(_, rest)| format!("Leader{rest}")).unwrap();
    wait_until(&parts.join(" and "), latest, |text| parts.iter().all(|part| text.contains(part)));
    let status: Value =
        serde_json::from_str(&Shell::on(cluster).run(&["status", "-ojson"]).out).unwrap();
    assert_eq!(json!([status["rollout"], status["pools"][1]["updated"]]), json!(["applier", 1]));
}

fn it_works_as_a_kubectl_plugin_with_contexts(cluster: &Cluster) {
    let folder = tempfile::TempDir::new().unwrap();
    std::os::unix::fs::symlink(BINARY, folder.path().join("kubectl-nodesmith")).unwrap();
    let nowhere = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "nowhere",
        "clusters": [{"name": "nowhere", "cluster": {"server": format!("http://127.0.0.1:{}", e2e::free_port())}}],
        "contexts": [{"name": "nowhere", "context": {"cluster": "nowhere", "user": "local"}}],
    });
    write_file(folder.path(), "config", &nowhere.to_string());
    let configs =
        std::env::join_paths([folder.path().join("config"), cluster.path("kubeconfig")]).unwrap();
    let kubectl = |arguments: &[&str]| {
        Shell(e2e::tool("kubectl"))
            .env("PATH", folder.path())
            .env("KUBECONFIG", &configs)
            .run(arguments)
    };
    assert_contains(
        &kubectl(&["nodesmith", "status", "--context", "local"]).out,
        &["Leader: none"],
    );
    assert_contains(
        &kubectl(&["nodesmith", "plan", "--help"]).out,
        &["Usage: kubectl nodesmith plan"],
    );
    let file = e2e::repository("examples/gpu-labels.yaml");
    let plan = |context| {
        kubectl(&["nodesmith", "plan", "--context", context, "-f", file.to_str().unwrap()])
    };
    assert_eq!(["local", "nowhere", "unknown"].map(|context| plan(context).code), [0, 2, 2]);
}

fn colours_pipes_and_completions() {
    let plan = ["plan", "--offline", "-f", "examples", "docs/sample-cluster.yaml"];
    let forced = || Shell::new().env("CLICOLOR_FORCE", "1");
    let is_coloured = [Shell::new(), forced(), forced().env("NO_COLOR", "1")]
        .map(|shell| shell.run(&plan).out.contains('\x1b'));
    assert_eq!(is_coloured, [false, true, false]);

    for (arguments, code) in [(&plan[..], 1), (&["completion", "zsh"], 0)] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut shell = Shell::new();
        shell.0.stdout(writer);
        let output = shell.run(arguments);
        assert_eq!((output.code, &*output.err), (code, ""));
    }

    let script = Shell::new().run(&["completion", "bash"]).out;
    let complete = r#"COMP_WORDS=(nodesmith plan --off); COMP_CWORD=2; _nodesmith nodesmith --off plan; echo "${COMPREPLY[@]}""#;
    assert_eq!(
        Shell(std::process::Command::new("bash"))
            .input(format!("{script}\n{complete}"))
            .run(&[])
            .out,
        "--offline\n"
    );
}
