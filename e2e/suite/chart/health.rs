//! What Helm and Argo CD make of our statuses.

use e2e::Process;

use crate::hosts::*;
use crate::rollout::pool::*;
use crate::shell::Shell;
use crate::support::*;

pub fn trials() -> Vec<Trial> {
    let mut all = trials![with_applier: helm_waits_for_the_hosts_and_fails_with_them];
    all.extend(needing("CLIENT_TOOLS", trials![with_applier: argo_cd_follows_a_change]));
    all
}

fn with_file(text: &str) -> Value {
    host_config("a", "", json!({"files": [{"path": format!("/{FILE}"), "content": text}]}))
}

fn helm_waits_for_the_hosts_and_fails_with_them(cluster: &Cluster) {
    let (mut hosts, chart) = (three_hosts(cluster), tempfile::TempDir::new().unwrap());
    write_file(chart.path(), "Chart.yaml", "{apiVersion: v2, name: site, version: 1.0.0}");
    let upgrade = |object: Value, limit: &str| {
        write_file(chart.path(), "templates/a.yaml", &object.to_string());
        let mut helm = e2e::tool("helm");
        helm.env("KUBECONFIG", cluster.path("kubeconfig")).current_dir(&chart);
        helm.args(["upgrade", "--install", "site", ".", "--wait", "--timeout", limit]);
        Process::start(&mut helm, &cluster.path("helm.log"))
    };
    // No operator has seen it.
    assert!(!upgrade(with_file("good"), "2s").wait_for_exit().success());

    let _operator = operator(cluster, "");
    set_policy(cluster, watchful("Stop"));
    let mut helm = upgrade(with_file("good"), "5m");
    hosts[0].shut_down();
    assert!(helm.exit_status().is_none(), "{}", helm.log());
    play_until(cluster, &mut hosts, "Stable 1");
    assert!(helm.wait_for_exit().success(), "{}", helm.log());

    cluster.patch("HostConfig", "a", json!({"spec": with_file("bad")["spec"]}));
    play_until(cluster, &mut hosts, "Failed 2");
    wait_for_condition(cluster, "HostConfig", "a", "Stalled=True/RolloutFailed");
    let mut helm = upgrade(with_file("bad"), "3s");
    assert!(!helm.wait_for_exit().success());
    assert_contains(&helm.log(), &["HostConfig", "Failed"]);
    cluster.run("helm", &["uninstall", "site"]).unwrap();
}

fn argo_cd_follows_a_change(cluster: &Cluster) {
    let (mut hosts, folder) = (three_hosts(cluster), tempfile::TempDir::new().unwrap());
    let checks = e2e::repository("packaging/argocd-health.yaml");
    let health = |kind: &str, name: &str| {
        write_file(folder.path(), "object.yaml", &cluster.get(kind, name).to_string());
        let words =
            "admin settings resource-overrides health object.yaml --argocd-cm-path".split(' ');
        let arguments = Vec::from_iter(words.chain(checks.to_str()));
        let output = Shell(client_tool("argocd")).run_in(folder.path(), &arguments);
        let status = output.out.lines().find_map(|line| line.strip_prefix("STATUS: "));
        status.unwrap_or_else(|| panic!("{output:?}")).to_owned()
    };
    cluster.apply(&policy(json!({"windows": window_in(5).0})));
    cluster.apply(&with_file("good"));
    assert_eq!(health("HostConfig", "a"), "Progressing");
    let _operator = operator(cluster, "");
    wait_for_condition(cluster, "HostConfig", "a", "Reconciling=True/WaitingForWindow");
    assert_eq!(
        [health("HostConfig", "a"), health("RolloutPolicy", "worker")],
        ["Suspended", "Healthy"]
    );
    set_policy(cluster, watchful("Stop"));
    play_until(cluster, &mut hosts, "Stable 1");
    wait_for(|| health("HostConfig", "a"), "Healthy");
    cluster.apply(&with_file("bad"));
    play_until(cluster, &mut hosts, "Failed 2");
    wait_for(
        || [health("HostConfig", "a"), health("MachineConfigPool", "worker")],
        ["Degraded"; 2],
    );
}
