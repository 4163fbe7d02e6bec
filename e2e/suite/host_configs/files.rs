//! Files that take no reboot, and contents from Secrets.

use super::{plan, play_until_ready, wait_for_config};
use crate::cli::plan_live::worker_pool;
use crate::fixture_host::FixtureHost;
use crate::hosts::*;
use crate::rollout::pool::*;
use crate::support::*;

pub fn trials() -> Vec<Trial> {
    trials![with_applier:
        a_service_that_does_not_come_back_undoes_its_file,
        a_live_change_that_is_not_confirmed_goes_back_with_no_reboot,
        known_paths_need_no_window_and_a_sysctl_goes_back_with_its_line,
        a_policy_spares_a_machine_config_its_reboot,
        a_file_that_takes_nothing_passes_a_reboot_that_waits,
        a_secret_is_rotated_and_undone_and_shows_nowhere,
        a_rotation_brings_no_undone_edit_back,
        a_sysctl_lies_on_top_of_a_files_whichever_comes_or_goes_first,
    ]
}

const APP: &str = "etc/app.conf";

/// It has no boot loader. Its `app.service` runs, and dies of a bad file.
fn app_host<'a>(cluster: &'a Cluster, name: &'static str) -> FixtureHost<'a> {
    cluster.apply(&worker_pool(json!({})));
    let host = FixtureHost::new(cluster, name, "role/worker").with_units();
    host.add_unit("app.service");
    for (path, text) in [
        ("run/units/app.service", ""),
        ("crashes/app.service", APP),
        (APP, "own"),
        (SWAPPINESS, "60\n"),
    ] {
        host.write(path, text);
    }
    host.running()
}

fn app_config(text: &str, swappiness: u32) -> Value {
    let file = json!({"path": format!("/{APP}"), "content": text, "onChange": [{"restart": "app.service"}]});
    host_config("app", "", json!({"files": [file], "sysctls": {"vm.swappiness": swappiness}}))
}

fn a_file_that_takes_nothing_passes_a_reboot_that_waits(cluster: &Cluster) {
    const CA: &str = "etc/containerd/certs.d/ca.crt";
    let mut hosts = three_hosts(cluster);
    let _operator = operator(cluster, "--settle-time=0s");
    set_policy(cluster, json!({"windows": window_in(5).0}));
    cluster.apply(&host_config("argument", "", json!({"kernelArguments": ["a"]})));
    wait_for_config(cluster, "argument", "Reconciling=True/WaitingForWindow");
    // Nor is that reboot put down to a file that takes a restart.
    let gate = |config: Value| {
        let arguments = ["plan", "--only-new", "--fail-on", "reboots,drains", "-f", "-"];
        crate::shell::Shell::on(cluster).input(config.to_string()).run(&arguments)
    };
    let unknown =
        json!({"path": "/etc/a", "contentFrom": {"secretKeyRef": {"name": "tpyo", "key": "a"}}});
    let refused = gate(host_config("unknown", "", json!({"files": [unknown]})));
    assert_eq!([gate(app_config("new", 1)).code, refused.code], [1, 3]);
    assert_contains(&refused.err, &["newly uses key a of Secret tpyo"]);
    steer(cluster, "pause worker");
    let with =
        |argument| gate(host_config("argument", "", json!({"kernelArguments": [argument]}))).code;
    assert_eq!(["a", "b"].map(with), [0, 3]);
    steer(cluster, "resume worker");
    cluster.apply(&host_config(
        "ca",
        "",
        json!({"files": [{"path": format!("/{CA}"), "content": "new"}]}),
    ));
    wait_for(|| hosts.each_ref().map(|host| host.read(CA)), ["new"; 3]);
    wait_for_config(cluster, "ca", "Ready=True/AsExpected");
    hosts.iter().for_each(|host| assert_left_alone(cluster, host));
    set_policy(cluster, json!({}));
    play_until_ready(cluster, &mut hosts, "argument", 3);
}

/// Its file, its sysctl, and whether its service runs.
fn app(host: &FixtureHost) -> String {
    format!(
        "{}, {}, {}",
        host.read(APP),
        host.read(SWAPPINESS).trim(),
        host.path("run/units/app.service").exists()
    )
}

fn a_service_that_does_not_come_back_undoes_its_file(cluster: &Cluster) {
    let hosts = [app_host(cluster, "w1"), app_host(cluster, "w2")];
    add_guarded_pod(cluster, "guarded", "w1");
    let _operator = operator(cluster, "--settle-time=0s --prune-delay=0s");
    wait_for_reports(cluster, &hosts);
    let (text, _) = plan(cluster, &[app_config("good", 1)]);
    assert_contains(
        &text,
        &[
            "/etc/app.conf: new, mode 0644; it takes a restart of app.service, since its onChange says so",
        ],
    );
    assert!(!text.contains("reboot") && !text.contains("unsupported"), "{text}");
    cluster.apply(&app_config("good", 1));
    wait_for_config(cluster, "app", "Ready=True/AsExpected");
    assert_eq!(
        hosts.each_ref().map(|host| (app(host), host.calls("systemctl restart app"))),
        [0, 1].map(|_| ("good, 1, true".into(), 1))
    );

    cluster.apply(&app_config("bad", 2));
    assert_contains(
        &wait_for_config(cluster, "app", "Stalled=True/RolloutFailed"),
        &["w1", "app.service has not come back"],
    );
    wait_for(|| (app(&hosts[0]), hosts[0].is_cordoned()), ("good, 1, true".to_owned(), false));
    assert_eq!(
        (app(&hosts[1]), hosts[1].calls("systemctl restart app")),
        ("good, 1, true".into(), 1)
    );

    cluster.delete("HostConfig", "app");
    wait_for(|| cluster.names("NodeState").len(), 0);
    assert_eq!(
        hosts.each_ref().map(|host| (app(host), host.calls("systemctl reboot"))),
        [0, 1].map(|_| ("own, 60, true".into(), 0))
    );
    assert!(!is_evicted(cluster, "guarded"));
    wait_for(|| hosts.each_ref().map(|host| host.path("var/lib/nodesmith").exists()), [false; 2]);
}

fn a_live_change_that_is_not_confirmed_goes_back_with_no_reboot(cluster: &Cluster) {
    let mut host = app_host(cluster, "w1");
    let operator = operator(cluster, "--settle-time=0s");
    cluster.apply(&app_config("new", 1));
    wait_for(|| host.calls("systemctl restart app"), 1);
    drop(operator);
    host.stop();
    host.end_trial();
    assert_eq!(
        (app(&host), host.calls("systemctl restart app"), host.calls("systemctl reboot")),
        ("own, 60, true".into(), 2, 0)
    );
}

fn known_paths_need_no_window_and_a_sysctl_goes_back_with_its_line(cluster: &Cluster) {
    let host = app_host(cluster, "w1");
    host.install("update-ca-certificates", "");
    let _operator = operator(cluster, "--settle-time=0s");
    set_policy(cluster, json!({"windows": window_in(5).0}));
    let files = |files: &[(&str, &str)]| {
        host_config(
            "known",
            "",
            json!({"files": Value::from_iter(files.iter().map(|(path, text)| json!({"path": path, "content": text})))}),
        )
    };
    let mirror = ("/etc/containerd/certs.d/example.com/hosts.toml", "a");
    cluster.apply(&files(&[
        mirror,
        ("/etc/sysctl.d/90-a.conf", "# a\nvm.swappiness = 5\nvm.absent = 1\n"),
    ]));
    wait_for_config(cluster, "known", "Ready=True/AsExpected");
    assert_eq!([host.read(&mirror.0[1..]), host.read(SWAPPINESS)], ["a", "5\n"]);
    cluster.apply(&files(&[mirror]));
    wait_for_config(cluster, "known", "Ready=True/AsExpected");
    assert_eq!(host.read(SWAPPINESS), "60\n");

    cluster.apply(&files(&[("/usr/local/share/ca-certificates/a.crt", "a")]));
    wait_for_config(cluster, "known", "Reconciling=True/WaitingForWindow");
    set_policy(cluster, json!({}));
    wait_for_config(cluster, "known", "Ready=True/AsExpected");
    assert_eq!((host.calls("update-ca-certificates"), host.calls("systemctl reboot")), (1, 0));
}

fn a_policy_spares_a_machine_config_its_reboot(cluster: &Cluster) {
    let mut hosts = [app_host(cluster, "w1")];
    add_guarded_pod(cluster, "guarded", "w1");
    let _operator = operator(cluster, "--settle-time=0s");
    let actions =
        json!([{"type": "Drain"}, {"type": "Restart", "restart": {"serviceName": "app.service"}}]);
    set_policy(
        cluster,
        json!({"nodeDisruptionPolicy": {"files": [{"path": "/etc/app.conf", "actions": actions}]}}),
    );
    cluster.apply(&config("50-a", "", APP, "new"));
    wait_for_pool(cluster, "Updating=True/DrainBlocked");
    assert_eq!(hosts[0].read(APP), "own");
    allow_evictions(cluster, "guarded", 1);
    end_once_evicted(cluster, "guarded");
    play_until(cluster, &mut hosts, "Stable 1");
    assert_eq!(
        (app(&hosts[0]), hosts[0].calls("systemctl restart app"), hosts[0].boot_id()),
        ("new, 60, true".into(), 1, 1)
    );
}

fn a_secret_is_rotated_and_undone_and_shows_nowhere(cluster: &Cluster) {
    let mut hosts = [app_host(cluster, "w1")];
    let operator = operator(cluster, "--settle-time=0s --v=10");
    let from = |path: &str, source: &str| json!({"path": path, "contentFrom": {source: {"name": "token", "key": "a"}}, "onChange": []});
    let config = host_config(
        "token",
        "",
        json!({"files": [from("/etc/token", "secretKeyRef"), from("/etc/plain", "configMapKeyRef")]}),
    );
    cluster.apply(&config);
    assert_contains(
        &wait_for_config(cluster, "token", "Stalled=True/ContentMissing"),
        &["key a of Secret token"],
    );
    cluster.apply(&host_config("other", "", json!({"sysctls": {"vm.swappiness": 1}})));
    wait_for_config(cluster, "other", "Ready=True/AsExpected");

    let store = |kind: &str, field: &str, text: &str| {
        cluster.apply(&json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": "token", "namespace": "default"}, field: {"a": text}}))
    };
    store("ConfigMap", "data", "plain");
    for (number, text) in [(2, "hunter2-first"), (3, "hunter2-second")] {
        store("Secret", "stringData", text);
        play_until(cluster, &mut hosts, &format!("Stable {number}"));
        play_until_ready(cluster, &mut hosts, "token", 1);
        assert_eq!([hosts[0].read("etc/token"), hosts[0].read("etc/plain")], [text, "plain"]);
    }
    let source = |text: &str| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "token"}, "data": {"a": text}});
    let base = cluster.path("base.json");
    std::fs::write(&base, source("plain").to_string()).unwrap();
    let gate = |text| {
        let arguments = ["plan", "--base", base.to_str().unwrap(), "-f", "-"];
        crate::shell::Shell::on(cluster).input(source(text).to_string()).run(&arguments).out
    };
    assert_eq!(
        [gate("plain").contains("/etc/plain"), gate("edited").contains("/etc/plain")],
        [false, true]
    );
    let mode = |path| {
        std::os::unix::fs::MetadataExt::mode(&hosts[0].path(path).metadata().unwrap()) & 0o777
    };
    assert_eq!(["etc/token", "etc/plain",].map(mode), [0o600, 0o644]);
    let mut readable = std::process::Command::new("find");
    readable.args([
        "etc",
        "var",
        "-type",
        "f",
        "-perm",
        "/044",
        "-exec",
        "grep",
        "-lE",
        "hunter2|aHVudGVy",
        "{}",
        ";",
    ]);
    assert_eq!(e2e::run(readable.current_dir(hosts[0].root.path())).unwrap(), "");
    let (planned, _) = plan(cluster, &[config]);
    assert_contains(&planned, &["No changes."]);

    let mut shown = [
        "rollout history worker --revision 3",
        "explain w1 -o json",
        "verify -o json",
        "status -o json",
    ]
    .map(|line| nodesmith(cluster, line).out)
    .concat();
    for kind in [
        "HostConfig",
        "NodeState",
        "HostReport",
        "PoolRollout",
        "PoolRevision",
        "RevisionSource",
        "SealedFileSet",
        "Event",
        "Node",
    ] {
        shown += &json!(cluster.list(kind)).to_string();
    }
    shown += &[operator.log(), hosts[0].log()].concat();
    // The second is the start of both in base64.
    assert!(
        shown.contains("/etc/token") && !shown.contains("hunter2") && !shown.contains("aHVudGVy")
    );

    drop(operator);
    cluster.delete("Secret", "default/token");
    let _operator = self::operator(cluster, "--settle-time=0s");
    steer(cluster, "undo worker");
    wait_for(|| hosts[0].read("etc/token"), "hunter2-first");
    cluster.delete("ConfigMap", "default/token");
}

fn a_rotation_brings_no_undone_edit_back(cluster: &Cluster) {
    let mut hosts = [app_host(cluster, "w1")];
    let _operator = operator(cluster, "--settle-time=0s");
    let store = |text: &str| {
        let metadata = json!({"name": "token", "namespace": "default"});
        cluster.apply(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"a": text}}));
    };
    let file = json!({"path": "/etc/token", "contentFrom": {"secretKeyRef": {"name": "token", "key": "a"}}, "onChange": []});
    store("first");
    for value in [1, 2] {
        cluster.apply(&host_config(
            "a",
            "",
            json!({"files": [file], "sysctls": {"vm.swappiness": value}}),
        ));
        play_until(cluster, &mut hosts, &format!("Stable {value}"));
    }
    steer(cluster, "undo worker");
    play_until(cluster, &mut hosts, "Stable 1");
    let held = || cluster.get("PoolRollout", "worker")["spec"]["leftOut"][0]["version"].take();
    let before = held();
    store("second");
    wait_until("the rotation to be seen", held, |version| *version != before);
    wait_for_config(cluster, "a", "Stalled=True/Undone");
    assert_eq!((stage(cluster), hosts[0].read(SWAPPINESS)), ("Stable 1".into(), "1\n".into()));

    steer(cluster, "retry worker");
    wait_for(|| [hosts[0].read("etc/token"), hosts[0].read(SWAPPINESS)], ["second", "2\n"]);
}

fn a_sysctl_lies_on_top_of_a_files_whichever_comes_or_goes_first(cluster: &Cluster) {
    let mut hosts = [app_host(cluster, "w1")];
    let _operator = operator(cluster, "--settle-time=0s");
    let file = json!([{"path": "/etc/sysctl.d/90-a.conf", "content": "vm.swappiness = 33\n"}]);
    let steps = [
        (true, false, 20),
        (true, true, 20),
        (false, true, 33),
        (true, true, 20),
        (true, false, 20),
        (false, false, 60),
    ];
    for (number, (has_sysctl, has_file, expected)) in (1..).zip(steps) {
        let sysctls = if has_sysctl { json!({"vm.swappiness": 20}) } else { json!({}) };
        let files = if has_file { file.clone() } else { json!([]) };
        cluster.apply(&host_config(
            "a",
            "",
            json!({"sysctls": sysctls, "files": files, "priority": number}),
        ));
        play_until(cluster, &mut hosts, &format!("Stable {number}"));
        assert_eq!(hosts[0].read(SWAPPINESS), format!("{expected}\n"), "step {number}");
    }
}
