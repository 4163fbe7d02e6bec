//! The files and units of MachineConfigs on a fixture host.

use std::os::unix::fs::{MetadataExt, symlink};

use crate::cli::plan_live::plan;
use crate::hosts::*;
use crate::support::*;

const WANTED: &str = "[Install]\nWantedBy=multi-user.target\n";

pub fn trials() -> Vec<Trial> {
    trials![with_applier: files_and_units_come_with_one_reboot_and_what_they_replace_comes_back, what_cannot_be_carried_out_is_named, a_disabled_unit_can_be_masked_and_a_hand_edit_is_kept]
}

fn config(name: &str, ignition: Value) -> Value {
    with_ignition(name, &[], ignition)
}

/// On a busy machine, several writes may take longer than the settle time.
fn while_paused(cluster: &Cluster, write: impl FnOnce()) {
    set_paused(cluster, true);
    write();
    set_paused(cluster, false);
}

fn files_and_units_come_with_one_reboot_and_what_they_replace_comes_back(cluster: &Cluster) {
    const UNIT: &str = "etc/systemd/system/a.service";
    let mut host = grub_host(cluster, "w1").with_units();
    let outside = tempfile::NamedTempFile::new().unwrap();
    host.write("etc/own", "own\n");
    host.write("etc/list", "first\n");
    let at = |path: &str| host.root.path().join(path);
    symlink(outside.path(), at("etc/link")).unwrap();
    let (link, own, masked) = (at("etc/link"), at("etc/own"), at("etc/systemd/system/b.service"));
    let file = |path, source| json!({"path": path, "contents": {"source": source}});
    let mut secret = file("/etc/own", "data:;base64,bmV3Cg==");
    secret["mode"] = 0o600.into();
    // "packed\n"
    let packed = json!({"path": "/etc/new/packed", "contents": {"compression": "gzip", "source": "data:;base64,H4sIAAAAAAACAytITM5OTeECAEPgQS8HAAAA"}});
    let appended = json!({"path": "/etc/list", "append": [{"source": "data:,second%0A"}]});
    let units = json!([
        {"name": "a.service", "enabled": true, "contents": WANTED, "dropins": [{"name": "1.conf", "contents": "[Unit]\n"}]},
        {"name": "b.service", "mask": true},
    ]);
    let configs = [
        config("10-early", json!({"storage": {"files": [file("/etc/own", "data:,loses")]}})),
        config(
            "20-files",
            json!({"storage": {"files": [secret, packed, appended, file("/etc/link", "data:,here")]}, "systemd": {"units": units}}),
        ),
        machine_config("30-arguments", "worker", &["a=1"]),
    ];
    let _operator = operator(cluster, "--settle-time=2s");
    wait_for_pool(cluster, "Updated=True/AsExpected");
    let planned = plan(cluster, std::slice::from_ref(&host), &[("-f", &configs)], &[]);
    assert_eq!(planned["reboots"], json!(["w1"]));
    assert_contains(
        &planned["pools"][0]["files"].to_string(),
        &[
            r#""new, mode 0600","cost":"it takes a reboot, since no onChange, nodeDisruptionPolicy or known path covers it","diff":"@@ -0,0 +1 @@\n+new\n","path":"/etc/own"}"#,
        ],
    );

    while_paused(cluster, || configs.iter().for_each(|config| drop(cluster.apply(config))));
    host.reboot();
    wait_for_pool(cluster, "Updated=True/AsExpected");
    let paths = [
        "etc/own",
        "etc/list",
        "etc/new/packed",
        "etc/link",
        UNIT,
        "etc/systemd/system/a.service.d/1.conf",
    ];
    assert_eq!(host.systemctl("is-enabled a.service b.service"), "enabled\nmasked");
    assert_eq!(
        paths.map(|path| host.read(path)),
        ["new\n", "first\nsecond\n", "packed\n", "here", WANTED, "[Unit]\n"]
    );
    assert_eq!(
        (own.metadata().unwrap().mode() & 0o777, masked.read_link().unwrap()),
        (0o600, "/dev/null".into())
    );
    assert_eq!(
        (outside.path().metadata().unwrap().len(), &*host.read("proc/cmdline")),
        (0, "quiet a=1")
    );

    host.write("etc/own", "by hand");
    assert_contains(
        &host.wait_for_answer("boot", "Failed"),
        &["something else has changed /etc/own"],
    );
    host.remove("etc/own");
    host.wait_for_answer("boot", "Applied");
    assert_eq!((&*host.read("etc/own"), host.calls("systemctl reboot")), ("new\n", 1));

    while_paused(cluster, || {
        for config in &configs {
            cluster.delete("MachineConfig", config["metadata"]["name"].as_str().unwrap());
        }
    });
    host.reboot();
    wait_for(|| cluster.names("NodeState").len(), 0);
    assert_eq!(
        paths.map(|path| host.read(path)),
        ["own\n", "first\n", "(absent)", "", "(absent)", "(absent)"]
    );
    assert_eq!(
        (link.read_link().unwrap(), own.with_file_name("new").exists()),
        (outside.path().into(), false)
    );
}

fn what_cannot_be_carried_out_is_named(cluster: &Cluster) {
    let host = grub_host(cluster, "w1");
    let _operator = operator(cluster, "--settle-time=0s");
    let file = |path, source| json!({"storage": {"files": [{"path": path, "contents": {"source": source}}]}});
    for (ignition, text) in [
        (file("/etc/a", "https://example.invalid/a"), "a remote source"),
        (file("/etc/../a", "data:,a"), "/etc/../a"),
        (json!({"storage": {"disks": [{"device": "/dev/sdb"}]}}), "config.storage.disks"),
        (json!({"passwd": {"users": [{"name": "core"}]}}), "config.passwd.users"),
    ] {
        cluster.apply(&config("m", ignition));
        wait_until(
            text,
            || wait_for_pool(cluster, "Degraded=True/RenderFailed"),
            |message| message.contains(text),
        );
    }
    assert_left_alone(cluster, &host);
}

fn a_disabled_unit_can_be_masked_and_a_hand_edit_is_kept(cluster: &Cluster) {
    let mut host = grub_host(cluster, "w1").with_units();
    host.add_unit("a.service");
    host.systemctl("enable a.service");
    let _operator = operator(cluster, "--settle-time=0s");
    for mask in [false, true] {
        let files = json!([{"path": "/etc/a", "contents": {"source": "data:,ours"}}]);
        cluster.apply(&config("m", json!({"storage": {"files": files}, "systemd": {"units": [{"name": "a.service", "enabled": false, "mask": mask}]}})));
        host.reboot();
        wait_for_pool(cluster, "Updated=True/AsExpected");
    }
    host.write("etc/a", "ours\nby hand");
    cluster.delete("MachineConfig", "m");
    host.reboot();
    let found = ["etc/a", "var/lib/nodesmith/edited/etc_a"].map(|path| host.read(path));
    assert_eq!(found, ["(absent)", "ours\nby hand"]);
    assert_eq!(host.systemctl("is-enabled a.service"), "enabled");
}
