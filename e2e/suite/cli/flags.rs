//! The command line, with no cluster.

use std::process::Command;

use crate::support::*;

pub fn trials() -> Vec<Trial> {
    let own = trials![plain: bad_input_gives_one_line_and_fails, versions_and_help_take_one_dash, only_plan_offers_markdown, features_describes_this_machine];
    own.into_iter()
        .chain(needing("PEER_FILES", trials![plain: vendors_worker_configs_work]))
        .collect()
}

fn nodesmith(arguments: &[&str]) -> Command {
    let mut command = Command::new(BINARY);
    command.env_clear().env("NODE_NAME", "n1").args(arguments);
    command
}

fn features(arguments: &[&str]) -> Value {
    serde_json::from_str(&e2e::run(nodesmith(&["features", "-o", "json"]).args(arguments)).unwrap())
        .unwrap()
}

fn bad_input_gives_one_line_and_fails() {
    let folder = tempfile::tempdir().unwrap();
    write_file(folder.path(), "broken", "clusters: [\n");
    write_file(folder.path(), "mistyped", "enableTaints: maybe\ncore: {sleepInterval: soon}\n");
    write_file(folder.path(), "huge", &"#".repeat(2 << 20));
    for (line, code, expected) in [
        ("operator -enable-taint", 2, "did you mean --enable-taints"),
        ("operator stray", 2, "Usage: nodesmith operator"),
        ("operator -enable-taints=maybe", 2, "'maybe'"),
        ("operator -instance=a/b", 2, "letters, digits"),
        ("operator -feature-gates=Nope=true", 2, "the gate Nope"),
        ("operator -feature-gates NodeFeatureAPI=false", 2, "nodesmith agent"),
        ("operator -enable-nodefeature-api=false", 1, "nodesmith agent"),
        ("operator -label-whitelist=(", 1, "labelWhiteList: pattern"),
        ("operator -nfd-api-parallelism=0", 1, "at least 1"),
        ("operator -options={leaderElection:{renewDeadline:1m}", 1, "-options"),
        ("operator -kubeconfig=absent", 1, r#"kubeconfig "absent""#),
        ("operator -kubeconfig=broken", 1, r#"kubeconfig "broken""#),
        ("operator -config=broken", 1, "line"),
        ("operator -config=mistyped", 1, r#"enableTaints: "maybe""#),
        ("operator -config=huge", 1, "over the limit"),
        ("agent -config=mistyped", 1, r#"core.sleepInterval: "soon""#),
        ("agent -owner-refs=rack", 1, "rack"),
        ("agent -kubeconfig=absent", 1, r#"kubeconfig "absent""#),
        ("features --host-root=absent", 1, "not a folder"),
    ] {
        let output =
            nodesmith(&Vec::from_iter(line.split(' '))).current_dir(&folder).output().unwrap();
        let error = String::from_utf8(output.stderr).unwrap();
        assert_eq!(
            (output.status.code(), error.lines().count()),
            (Some(code), 1),
            "{line}: {error}"
        );
        assert_contains(&error, &[expected]);
    }
}

fn only_plan_offers_markdown() {
    let offers =
        |command| e2e::run(&mut nodesmith(&[command, "--help"])).unwrap().contains("markdown");
    assert_eq!(["plan", "explain", "status"].map(offers), [true, false, false]);
}

fn versions_and_help_take_one_dash() {
    for program in ["operator", "agent"] {
        assert_contains(
            &e2e::run(&mut nodesmith(&[program, "-version"])).unwrap(),
            &[env!("CARGO_PKG_VERSION")],
        );
        assert_contains(&e2e::run(&mut nodesmith(&[program, "-help"])).unwrap(), &["--kubeconfig"]);
    }
    e2e::run(&mut nodesmith(&[
        "agent",
        "-oneshot",
        "-no-publish",
        "-v",
        "1",
        "-logtostderr",
        "-label-sources",
        "-usb",
    ]))
    .unwrap();
}

fn features_describes_this_machine() {
    let object = features(&[]);
    assert_eq!(
        (&object["kind"], &object["metadata"]["labels"]),
        (&json!("NodeFeature"), &json!({NODE_NAME_LABEL: "n1"}))
    );
    let online = std::fs::read_to_string("/sys/devices/system/cpu/online").unwrap();
    assert_eq!(
        object["spec"]["features"]["attributes"]["nodesmith.cpu"]["elements"]["online"],
        online.trim()
    );
    let major = format!("{FEATURE}kernel-version.major");
    let release = std::fs::read_to_string("/proc/sys/kernel/osrelease").unwrap();
    assert_eq!(object["spec"]["labels"][&major], release.split('.').next().unwrap());
    assert_contains(&e2e::run(&mut nodesmith(&["features"])).unwrap(), &["kernel.version", &major]);
}

fn vendors_worker_configs_work() {
    let host = tempfile::tempdir().unwrap();
    for (file, content) in [("class", "0x030200"), ("vendor", "0x10de")] {
        write_file(host.path(), &format!("sys/bus/pci/devices/0000:01:00.0/{file}"), content);
    }
    write_file(
        host.path(),
        "etc/kubernetes/node-feature-discovery/features.d/gpu",
        "gpu.intel.com/tiles=2\n",
    );
    let labels = |flag: &str, value: &str| {
        features(&["--host-root", host.path().to_str().unwrap(), flag, value])["spec"]["labels"]
            .take()
    };
    let intel = peer_file("public/intel-plugins-nfd-worker.conf");
    assert_eq!(labels("-config", intel.to_str().unwrap()), map("gpu.intel.com/tiles=2"));
    let nvidia = &read(peer_file("public/nvidia-gpu-operator-values.yaml"))[0]["node-feature-discovery"]
        ["worker"]["config"];
    assert_eq!(
        labels("-options", &nvidia.to_string())[format!("{FEATURE}pci-10de.present")],
        "true"
    );
}
