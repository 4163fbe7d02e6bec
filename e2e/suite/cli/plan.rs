//! `nodesmith plan`, offline and beside a real operator.

use std::collections::BTreeMap;

use tempfile::TempDir;

use crate::fixture_host::FixtureHost;
use crate::shell::{Output, Shell};
use crate::support::*;

const SAMPLE: &str = "docs/sample-cluster.yaml";

pub fn trials() -> Vec<Trial> {
    let mut all = trials![plain:
        the_readme_shows_real_output,
        files_as_people_save_them_give_the_same_plan,
        each_error_has_its_file_and_line,
        a_dump_is_the_cluster_that_the_files_are_laid_over,
    ];
    all.extend(needing("PEER_FILES", trials![plain: openshifts_files_are_read_as_they_are]));
    all.extend(
        trials![with_applier: the_plan_is_what_the_operator_then_does, every_example_applies],
    );
    all
}

fn offline(text: impl AsRef<[u8]>, more: &[&str]) -> Output {
    Shell::new().input(text).run(&[&["plan", "--offline", "-f", "-"], more].concat())
}

fn example(name: &str) -> String {
    std::fs::read_to_string(e2e::repository(&format!("examples/{name}.yaml"))).unwrap()
}

fn the_readme_shows_real_output() {
    let readme = std::fs::read_to_string(e2e::repository("README.md")).unwrap();
    let (command, shown) = readme
        .split_once("$ nodesmith ")
        .unwrap()
        .1
        .split_once("```")
        .unwrap()
        .0
        .split_once('\n')
        .unwrap();
    let output = Shell::new().run(&Vec::from_iter(command.split(' ')));
    assert_eq!((output.code, &*output.out, &*output.err), (1, shown, ""));
}

fn files_as_people_save_them_give_the_same_plan() {
    let clean = ["gpu-labels", "tuned-profile", "cpu-isolation", "edge-latency", "huge-pages"]
        .map(example)
        .join("---\n");
    let expected = Shell::new().run(&["plan", "--offline", "-f", "examples", SAMPLE]);
    assert_contains(
        &expected.out,
        &[
            "+ label example.com/gpus=2",
            "isolcpus=managed_irq,domain,1-7,9-15",
            "3 nodes will reboot",
            "+ runtime vm.stat_interval=10",
            "+ kubelet nodeLeaseDurationSeconds=80",
            "+ controlPlane nodeMonitorGracePeriod=2m0s",
        ],
    );
    let objects: Vec<Value> = serde_saphyr::from_str_multiple(&clean).unwrap();
    let utf16 = "\u{feff}".encode_utf16().chain(clean.encode_utf16()).flat_map(u16::to_le_bytes);
    let anchored = clean
        .replacen("  name: huge-pages\nspec", "  name: &name huge-pages\nspec", 1)
        .replace("profile: huge-pages\n", "<<: {profile: *name}\n");
    let texts = [
        clean.replace('\n', "\r\n"),
        format!("\u{feff}{clean}"),
        format!(
            "---\n# nothing\n---\n\n---\n{}...\n---\n",
            clean.replace("spec:\n", "spec:   # a comment\n\n")
        ),
        clean.trim_end().into(),
        anchored,
        json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string(),
        objects.iter().map(|object| format!("{object:#}\n")).collect(),
    ];
    for bytes in texts.map(String::into_bytes).into_iter().chain([utf16.collect()]) {
        assert_eq!(offline(&bytes, &[SAMPLE]), expected, "{}", String::from_utf8_lossy(&bytes));
    }
}

fn each_error_has_its_file_and_line() {
    let (rules, pages) = (example("gpu-labels"), example("tuned-profile"));
    let config = r#"{apiVersion: machineconfiguration.openshift.io/v1, kind: MachineConfig, spec: {fips: true},
        metadata: {name: m, labels: {machineconfiguration.openshift.io/role: worker}}}"#;
    for (text, expected) in [
        (
            rules.replace(r#""0300""#, "0300"),
            ":14: NodeFeatureRule hardware: spec.rules[0].matchFeatures[0].matchExpressions.class.value[0]: it reads as 192, not as text; put it in quotes",
        ),
        (
            rules.replace(r#""true""#, "yes"),
            ":17: NodeFeatureRule hardware: spec.rules[1].labels.example.com/recent-kernel: it reads as true",
        ),
        (
            rules.replace("op: Ge", "op: Near"),
            r#":21: NodeFeatureRule hardware: spec.rules[1].matchFeatures[0].matchExpressions.full.op: "Near" is not one of "In""#,
        ),
        (
            rules.replace("labels:", "lables:"),
            ":16: NodeFeatureRule hardware: spec.rules[1].lables: the field is unknown",
        ),
        (
            rules.replace("asLabelValue", "nope"),
            r#":22: NodeFeatureRule hardware: rule "operating-system": labelsTemplate: line 1: there is no function nope"#,
        ),
        (
            rules.replace(r#""true""#, "not valid"),
            r#":15: NodeFeatureRule hardware: rule "recent-kernel": label "example.com/recent-kernel"="not valid""#,
        ),
        (
            format!("---\n---\n{}", pages.replace("${pages}", "${page}")),
            r#":16: NodeTuning huge-pages: profile "huge-pages" line 5: "${page}" is not resolved"#,
        ),
        (
            pages.replace("      priority: 20\n", ""),
            ":17: NodeTuning huge-pages: spec.recommend[0].priority: it is required",
        ),
        (
            pages.replace("v1alpha1", "v1"),
            ":2: NodeTuning huge-pages: apiVersion: it must be nodesmith.io/v1alpha1",
        ),
        (
            pages.replace("NodeTuning", "NodeTunning"),
            ":3: NodeTunning huge-pages: kind: nodesmith.io has no such kind",
        ),
        (
            format!("{pages}---\n{}", pages.replace("512", "8")),
            ":23: NodeTuning huge-pages: it differs from the one at (standard input):2",
        ),
        (
            example("edge-latency").replace("cluster", "edge"),
            ":6: NodeConfig edge: metadata.name: it must be cluster",
        ),
        (
            example("cpu-isolation").replace("rcu_nocbs=${isolated}", "${isolatd}"),
            r#":28: NodeTuning cpu-isolation: profile "cpu-isolation" line 5: "${isolatd}" is not resolved"#,
        ),
        (
            // No made-up machine has these CPUs, so an assertion of `realtime` fails before the typo.
            tuning(
                "t",
                "worker",
                "[main]\ninclude=realtime\n[variables]\nisolated_cores=64-127\n[bootloader]\ncmdline_x=rcu_nocbs=${isolatd_cores}",
            )
            .to_string(),
            r#":1: NodeTuning t: profile "t" line 6: "${isolatd_cores}" is not resolved"#,
        ),
        (
            example("cpu-isolation").replace("nodeSelector", "nodeSelecter"),
            ":8: MachineConfigPool realtime: spec.nodeSelecter: the field is unknown",
        ),
        (
            pages.replace("metadata:", "metadata:\n  lables: {}"),
            ":5: NodeTuning huge-pages: metadata.lables: the field is unknown",
        ),
        (
            rules.replace(
                "      labels:",
                "      taints: [{key: a.io/b, effect: Nope}]\n      labels:",
            ),
            r#":15: NodeFeatureRule hardware: rule "recent-kernel": taint "a.io/b": its effect"#,
        ),
        (
            format!("{}\n{:#}", node("n1", ""), node_config(json!({"cgroupMode": "v3"}))),
            r#":9: NodeConfig cluster: spec.cgroupMode: "v3" is not one of"#,
        ),
        (format!("{}\n{{\n\"a\" 1}}", node("n1", "")), ":3: "),
        ("kind: a\nkind: b".into(), ":2: duplicate mapping key: kind at"),
        ("# nothing".into(), ": it has no objects"),
        (config.into(), ":1: MachineConfig m: pool worker is degraded: fips cannot be applied"),
        ("a: 1\nb: [\n".into(), ":2: "),
        ("\n\nreplicas: 2".into(), ":3: this is not a Kubernetes object"),
    ] {
        let output = offline(&text, &[]);
        assert_contains(&output.err, &[&format!("error: (standard input){expected}")]);
        assert_eq!((output.code, output.err.matches("error: (").count()), (2, 1), "{}", output.err);
    }
    assert_contains(
        &offline(b"kind: List\n# caf\xe9\n", &["absent.yaml"]).err,
        &["(standard input):2: this is not UTF-8", "absent.yaml: No such file"],
    );
}

fn a_dump_is_the_cluster_that_the_files_are_laid_over() {
    let stored = |mut object: Value| {
        object["metadata"]["uid"] = "1".into();
        object.to_string()
    };
    let rule = |labels| rules("r", json!([{"name": "r", "labels": map(labels)}]));
    let mut labelled = node("n1", &format!("{FEATURE}gpu=a {FEATURE}nic=a"));
    labelled["metadata"]["annotations"] = map("nfd.node.kubernetes.io/feature-labels=gpu,nic");
    let selecting = |name: &str, key: &str| {
        let mut pod = pod(name, "n1");
        pod["spec"]["nodeSelector"] = json!({format!("{FEATURE}{key}"): "a"});
        pod
    };
    let dump = [
        labelled,
        rule("gpu=a nic=a"),
        machine_config("m", "worker", &["a"]),
        selecting("x/trainer", "gpu"),
        selecting("x/router", "nic"),
    ];
    let folder = TempDir::new().unwrap();
    write_file(folder.path(), "deep/er/dump.json", &dump.map(stored).concat());
    write_file(folder.path(), ".git/other.yaml", "[");
    write_file(folder.path(), "app.yml", "{apiVersion: apps/v1, kind: Deployment}");
    let plan = |text: String| offline(text, &[folder.path().to_str().unwrap()]);
    assert_eq!(
        plan(namespace("x").to_string()),
        Output {
            code: 0,
            out: "No changes.\n".into(),
            err: "warning: skipped: Deployment\n".into()
        }
    );
    let changed = plan(format!("{}{}", rule("nic=a"), machine_config("m", "worker", &["b"])));
    let expected = format!(
        "Labels, taints and resources of 1 node: n1\n  - label {FEATURE}gpu=a\n\nKernel arguments of pool worker\n  - a\n  + b\n\n\
         1 node will reboot\n  n1\n\n\
         Pods that select on a label about to go\n  x/trainer on n1: {FEATURE}gpu\n"
    );
    assert_eq!((changed.code, changed.out), (1, expected));
    assert_contains(&plan(stored(rule("nic=a"))).err, &["take uid and resourceVersion out"]);

    // The Machine Config Operator carries out what the applier cannot.
    let mut files = machine_config("files", "worker", &["c"]);
    files["spec"]["config"] = json!({"storage": {"disks": [{"device": "/dev/sdb"}]}});
    let mco = object("config.openshift.io/v1", "ClusterOperator", "machine-config", json!({}));
    assert_eq!([files.to_string(), format!("{files}{mco}")].map(|text| plan(text).code), [2, 1]);
}

fn openshifts_files_are_read_as_they_are() {
    let config = object(
        "config.openshift.io/v1",
        "Node",
        "cluster",
        json!({"workerLatencyProfile": "LowUpdateSlowReaction"}),
    );
    let text = format!("{config}{}", node("big", "tuned.openshift.io/hugepages"));
    let output = offline(text, &[SAMPLE, peer_file("public/nto-hugepages.yaml").to_str().unwrap()]);
    let of_big = "of 1 node: big\n  + runtime /sys/kernel/mm/transparent_hugepage/enabled=never\n";
    assert_contains(
        &output.out,
        &[
            of_big,
            "+ runtime vm.nr_hugepages=1\n",
            "nodeMonitorGracePeriod=5m0s",
            "nodeLeaseDurationSeconds=240",
        ],
    );
    assert_eq!(output.code, 1);
}

/// Each node's labels, taints, resources and host settings, by node, kind and key.
fn facts(cluster: &Cluster) -> BTreeMap<[String; 3], String> {
    let text = |value: &Value| value.as_str().map_or(value.to_string(), String::from);
    let mut all = BTreeMap::new();
    for node in cluster.list("Node") {
        let name = text(&node["metadata"]["name"]);
        let spec = cluster.get("NodeState", &name)["spec"].take();
        let list = |items: &Value, key: &dyn Fn(&Value) -> String| {
            Value::from_iter(
                items.as_array().into_iter().flatten().map(|one| (key(one), one["value"].clone())),
            )
        };
        let taints = list(&node["spec"]["taints"], &|one| {
            format!("{}:{}", text(&one["key"]), text(&one["effect"]))
        });
        let sysctls = list(&spec["runtime"]["sysctl"], &|one| text(&one["key"]));
        for (kind, values) in [
            ("label", &node["metadata"]["labels"]),
            ("resource", &node["status"]["capacity"]),
            ("taint", &taints),
            ("runtime", &sysctls),
            ("kubelet", &spec["kubelet"]),
            ("controlPlane", &spec["controlPlane"]),
        ] {
            let entries = values
                .as_object()
                .into_iter()
                .flatten()
                .filter(|(key, _)| !["revision", "format"].contains(&key.as_str()));
            all.extend(
                entries.map(|(key, value)| ([name.clone(), kind.into(), key.clone()], text(value))),
            );
        }
    }
    all
}

fn the_plan_is_what_the_operator_then_does(cluster: &Cluster) {
    let mut hosts = ["gpu-1", "gpu-2", "plain"].map(|name| crate::hosts::grub_host(cluster, name));
    cluster.apply(&ready_node("cp", "node-role.kubernetes.io/control-plane"));
    for name in ["gpu-1", "gpu-2"] {
        cluster.apply(&node_feature(
            &format!("default/{name}"),
            name,
            attributes(&[("gpu.info", "count=2")]),
        ));
    }
    cluster.apply(&pool("worker", &["worker"]));
    cluster.apply(&rules("r", json!([{"name": "old", "labels": map("old=1 kept=1")}])));
    let mut selecting = pod("vendor/p", "plain");
    selecting["spec"]["nodeSelector"] = map(&format!("{FEATURE}old=1"));
    cluster.apply(&selecting);
    let _operator = operator(cluster, "-enable-taints --settle-time=0s");
    wait_for(
        || {
            ["cp", "gpu-1", "gpu-2", "plain"]
                .iter()
                .all(|name| labels(cluster, name).contains("F/old=1"))
        },
        true,
    );

    // A new label moves two nodes to a new pool, whose NodeTuning reboots them.
    let mut gpu_pool = pool("gpu", &["gpu"]);
    (gpu_pool["spec"]["nodeSelector"], gpu_pool["spec"]["maxUnavailable"]) =
        (json!({"matchLabels": {"example.com/gpu": "1"}}), 2.into());
    let outputs = json!([{"name": "kept", "labels": map("kept=2")}, {
        "name": "gpu",
        "labels": map("example.com/gpu=1"),
        "taints": [{"key": "example.com/gpu", "value": "1", "effect": "NoSchedule"}],
        "extendedResources": {"example.com/gpus": "@gpu.info.count"},
        "matchFeatures": [{"feature": "gpu.info"}],
    }]);
    let objects = [
        rules("r", outputs),
        gpu_pool,
        tuning("t", "gpu", "[bootloader]\ncmdline=iommu=pt\n[sysctl]\nvm.swappiness=1"),
        node_config(json!({"workerLatencyProfile": "Default"})),
    ];
    let text = objects.each_ref().map(Value::to_string).concat();
    let plan = || {
        Shell::on(cluster).input(&text).run(&[
            "plan",
            "-f",
            "-",
            "-o",
            "json",
            "--operator-flags",
            "-enable-taints",
        ])
    };
    let (mut expected, output) = (facts(cluster), plan());
    let planned: Value = serde_json::from_str(&output.out).unwrap();
    assert_eq!(
        (output.code, facts(cluster), cluster.names("NodeTuning").len()),
        (1, expected.clone(), 0),
        "{}",
        output.err
    );
    assert_eq!(
        planned["pools"],
        json!([{"name": "gpu", "before": [], "after": ["iommu=pt"], "paused": false}])
    );
    assert_eq!(
        planned["pods"],
        json!([{"namespace": "vendor", "name": "p", "node": "plain", "label": format!("{FEATURE}old")}])
    );
    assert_eq!(planned["reboots"], json!(["gpu-1", "gpu-2"]));
    let items = |value: &Value| value.as_array().cloned().unwrap();
    for group in ["nodes", "hosts"].iter().flat_map(|part| items(&planned[part])) {
        for (node, change) in items(&group["nodes"])
            .iter()
            .flat_map(|node| items(&group["changes"]).into_iter().map(move |change| (node, change)))
        {
            let key = [node, &change["kind"], &change["key"]]
                .map(|part| part.as_str().unwrap().to_owned());
            assert_eq!(json!(expected.remove(&key)), change["before"]);
            expected.extend(change["after"].as_str().map(|after| (key, after.to_owned())));
        }
    }

    objects.iter().for_each(|object| drop(cluster.apply(object)));
    hosts[..2].iter_mut().for_each(FixtureHost::reboot);
    wait_for_condition(cluster, "MachineConfigPool", "gpu", "Updated=True/AsExpected");
    wait_for(|| facts(cluster), expected);
    assert_eq!(
        hosts.each_ref().map(|host| host.read("proc/cmdline")),
        ["quiet iommu=pt", "quiet iommu=pt", "quiet\n"]
    );
    assert_eq!((plan().code, hosts[2].calls("systemctl")), (0, 0));
}

fn every_example_applies(cluster: &Cluster) {
    cluster.run("kubectl", &["apply", "-f", SAMPLE]).unwrap();
    let _operator = operator(cluster, "");
    wait_for(|| cluster.names("MachineConfigPool"), ["master", "worker"]);
    cluster.run("kubectl", &["apply", "-f", "examples"]).unwrap();
    wait_for(|| labels(cluster, "gpu-1"), "example.com/gpus=2");
    wait_for(
        || arguments(cluster, "50-nodesmith-worker"),
        "hugepagesz=2M hugepages=512 intel_iommu=on iommu=pt",
    );
    wait_until(
        "isolated CPUs",
        || arguments(cluster, "50-nodesmith-realtime"),
        |line| line.contains("nohz_full=1-7,9-15"),
    );
    wait_for(
        || cluster.get("NodeState", "gpu-1")["spec"]["kubelet"]["nodeStatusUpdateFrequency"].take(),
        "20s",
    );
    wait_for_condition(cluster, "NodeFeatureRule", "hardware", "Valid=True/AsExpected");
    for name in ["huge-pages", "cpu-isolation"] {
        wait_for_condition(cluster, "NodeTuning", name, "Degraded=False/AsExpected");
    }
}
