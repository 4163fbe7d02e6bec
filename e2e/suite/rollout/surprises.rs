//! Deletions, restores, refusals and lies move no host.

use super::pool::*;
use crate::fixture_host::FixtureHost;
use crate::hosts::*;
use crate::support::*;

pub fn trials() -> Vec<Trial> {
    let mut all = trials![with_applier:
        a_policy_that_is_made_again_opens_no_window,
        a_tenants_pod_fails_nothing, a_canary_outlasts_its_node_state,
        a_deleted_or_contested_pool_keeps_its_sysctls,
        a_deleted_tuning_keeps_its_sysctls_for_the_prune_delay,
        a_node_cannot_pass_a_change_for_its_pool,
        files_are_stored_once_and_no_other_node_can_read_them,
        a_deferred_sysctl_waits_for_its_canary_to_run_it,
        a_typo_in_a_role_takes_no_machine_config_away,
        a_permit_of_another_boot_impact_or_window_is_not_used,
        a_reimaged_host_is_repaired_outside_the_window,
        an_uncordon_does_not_reset_a_drains_clock,
        a_rule_cannot_forge_a_claim,
    ];
    all.extend(trials![plain: a_node_that_cannot_be_written_is_named_and_steps_aside, a_refused_list_of_policies_stops_everything]);
    all
}

fn a_policy_that_is_made_again_opens_no_window(cluster: &Cluster) {
    let host = grub_host(cluster, "w1");
    let _operator = operator(cluster, "--settle-time=0s --prune-delay=1h");
    let spec = json!({"windows": window_in(5).0});
    set_policy(cluster, spec.clone());
    cluster.apply(&boot_tuning("t", "a"));
    wait_for_pool(cluster, "Updating=True/WaitingForWindow");
    cluster.delete("RolloutPolicy", "worker");
    assert_left_alone(cluster, &host);
    set_policy(cluster, spec);
    assert_left_alone(cluster, &host);
}

fn a_tenants_pod_fails_nothing(cluster: &Cluster) {
    let mut hosts = three_hosts(cluster);
    let _operator = operator(cluster, "--settle-time=0s");
    let health = json!({"pods": {"matchLabels": {"app": "driver"}}, "timeout": "2s"});
    set_policy(cluster, json!({"health": health, "onFailure": "Revert"}));
    cluster.apply(&boot_tuning("t", "a"));
    hosts[0].shut_down();
    let mut never_ready = pod("vendor/impostor", "w1");
    never_ready["metadata"]["labels"] = map("app=driver");
    cluster.apply(&never_ready);
    play_until(cluster, &mut hosts, "Stable 1");
    assert_eq!(hosts.each_ref().map(FixtureHost::boot_id), [2; 3]);
}

fn a_deleted_or_contested_pool_keeps_its_sysctls(cluster: &Cluster) {
    let host = FixtureHost::new(cluster, "w1", "role/rt role/other");
    host.write(SWAPPINESS, "60\n");
    let (host, _operator) = (host.running(), operator(cluster, "--settle-time=0s"));
    wait_for_pool(cluster, "Updated=True/AsExpected");
    cluster.apply(&pool("rt", &["rt"]));
    cluster.apply(&tuning("t", "rt", "[sysctl]\nvm.swappiness=1"));
    wait_for(|| cluster.get("PoolRollout", "rt")["spec"]["stable"]["number"].take(), 1);
    let assert_kept = || {
        assert_left_alone(cluster, &host);
        fresh_answer(cluster, &host, "runtime");
        host.wait_for_answer("runtime", "Applied");
        assert_eq!(host.read(SWAPPINESS), "1\n");
    };
    cluster.apply(&pool("other", &["other"]));
    assert_kept();
    cluster.delete("MachineConfigPool", "other");
    assert_kept();
    cluster.delete("MachineConfigPool", "rt");
    assert_kept();
}

fn a_deleted_tuning_keeps_its_sysctls_for_the_prune_delay(cluster: &Cluster) {
    let mut hosts = [grub_host(cluster, "w1")];
    let patient = operator(cluster, "--settle-time=0s --prune-delay=1h");
    cluster.apply(&sysctl_tuning("1"));
    play_until(cluster, &mut hosts, "Stable 1");
    cluster.delete("NodeTuning", "t");
    assert_left_alone(cluster, &hosts[0]);
    assert_eq!((&*stage(cluster), &*hosts[0].read(SWAPPINESS)), ("Stable 1", "1\n"));
    drop(patient);
    let _hasty = operator(cluster, "--settle-time=0s");
    wait_for(|| hosts[0].read(SWAPPINESS), "60\n");
}

fn a_node_cannot_pass_a_change_for_its_pool(cluster: &Cluster) {
    let mut hosts = three_hosts(cluster);
    let _operator = operator(cluster, "--settle-time=0s");
    set_policy(cluster, json!({"onFailure": "Revert"}));
    cluster.apply(&boot_tuning("t", "a"));
    hosts[0].shut_down();
    hosts[2].wait_for_answer("boot", "Pending");
    hosts[2].stop();
    let forged = json!({"pool": "master", "labels": {"role/master": {"value": "", "by": "x"}}});
    cluster.patch(
        "Node",
        "w3",
        json!({"metadata": {"annotations": {"nodesmith.io/pool-labels": forged.to_string()}}}),
    );
    for lie in ["Applied", "Failed"] {
        cluster.patch_status("NodeState", "w3", json!({"boot": {"state": lie}}));
        assert_left_alone(cluster, &hosts[1]);
        assert_eq!(stage(cluster), "Canary 1");
    }
    assert_eq!(cluster.get("NodeState", "w3")["spec"]["assignment"]["pool"], "worker");
}

fn files_are_stored_once_and_no_other_node_can_read_them(cluster: &Cluster) {
    let mut hosts = three_hosts(cluster);
    let _operator = operator(cluster, "--settle-time=0s");
    let secret = "secret".repeat(20_000);
    cluster.apply(&config("m", "", FILE, &secret));
    play_until(cluster, &mut hosts, "Stable 1");
    assert!(hosts.iter().all(|host| host.read(FILE) == secret));
    assert_eq!(cluster.names("SealedFileSet").len(), 1);

    let path = cluster.path("kubeconfig-of-w9");
    cluster.apply(&ready_node("w9", "node-role.kubernetes.io/control-plane"));
    cluster.write_kubeconfig(&path, "applier", Some("w9"), &cluster.url);
    let thief = e2e::Api::new(&path);
    for state in thief.list("NodeState").iter().map(Value::to_string) {
        assert!(state.len() < 10_000 && !state.contains("secretsecret"), "{state}");
    }
    let set = thief.get("SealedFileSet", &cluster.names("SealedFileSet")[0]);
    let bytes =
        data_encoding::BASE64.decode(set["spec"]["content"].as_str().unwrap().as_bytes()).unwrap();
    assert!(!String::from_utf8_lossy(&bytes).contains("secret"));
    for kind in ["RevisionSource", "MachineConfig"] {
        let refusal = thief.request("GET", &e2e::path_of(kind, ""), &Value::Null).unwrap_err();
        assert_contains(&refusal.to_string(), &["forbidden"]);
    }
}

fn a_typo_in_a_role_takes_no_machine_config_away(cluster: &Cluster) {
    const ROLE: &str = "machineconfiguration.openshift.io/role";
    let mut hosts = three_hosts(cluster);
    let _operator = operator(cluster, "--settle-time=0s --prune-delay=0s");
    cluster.apply(&e2e::objects::machine_config("50-a", "worker", &["a"]));
    play_until(cluster, &mut hosts, "Stable 1");
    let select = |roles: &[&str]| json!({"machineConfigSelector": {"matchLabels": null, "matchExpressions": [{"key": ROLE, "operator": "In", "values": roles}]}});
    let set_roles = |pool, roles: &[&str]| {
        cluster.patch("MachineConfigPool", pool, json!({"spec": select(roles)}))
    };
    let mut wait_for_cause = |cause: &str| {
        wait_for(
            || cluster.get("PoolRollout", "worker")["spec"]["leftOut"].to_string().contains(cause),
            true,
        );
        play_until(cluster, &mut hosts, "Stable 1");
    };
    set_roles("worker", &["gpu"]);
    wait_for_cause("no pool takes it any more");
    cluster.apply(&e2e::objects::pool("other", &["worker"]));
    set_roles("worker", &["wroker"]);
    wait_for_cause("did you mean");
    set_roles("worker", &["worker"]);
    cluster.patch("MachineConfig", "50-a", json!({"metadata": {"labels": {ROLE: "workre"}}}));
    wait_for_cause("no pool takes it any more");
    cluster.delete("MachineConfig", "50-a");
    play_until(cluster, &mut hosts, "Stable 2");
}

fn a_deferred_sysctl_waits_for_its_canary_to_run_it(cluster: &Cluster) {
    let mut hosts = three_hosts(cluster);
    let _operator = operator(cluster, "--settle-time=0s");
    set_policy(cluster, json!({"health": {"timeout": "5s"}}));
    let mut deferred = sysctl_tuning("1");
    deferred["metadata"]["annotations"] = map("tuned.openshift.io/deferred=always");
    cluster.apply(&deferred);
    assert_contains(
        &wait_for_pool(cluster, "Updating=True/Soaking"),
        &["deferred", "w1 must run it first"],
    );
    assert_eq!(hosts.each_ref().map(|host| host.read(SWAPPINESS)), ["60\n"; 3]);
    hosts[1].boot();
    hosts[0].boot();
    play_until(cluster, &mut hosts, "Stable 1");
    hosts[1..].iter().for_each(|host| drop(host.wait_for_answer("runtime", "Pending")));
    assert_eq!(hosts.each_ref().map(|host| host.read(SWAPPINESS)), ["1\n", "60\n", "60\n"]);
    hosts[1].boot();
    wait_for(|| hosts[1].read(SWAPPINESS), "1\n");
}

/// A restore of etcd, a cut link or a changed file can each leave a host with such a permit.
fn a_permit_of_another_boot_impact_or_window_is_not_used(cluster: &Cluster) {
    let mut host = grub_host(cluster, "w1");
    let operator = operator(cluster, "--settle-time=0s");
    add_guarded_pod(cluster, "guarded", "w1");
    cluster.apply(&boot_tuning("t", "a"));
    wait_for_pool(cluster, "Updating=True/DrainBlocked");
    drop(operator);
    let revision = cluster.get("NodeState", "w1")["spec"]["boot"]["revision"].take();
    let (past, future) = ("2020-01-01T00:00:00Z", "2100-01-01T00:00:00Z");
    let permit = |boot, impact, until| {
        let permit = json!({"section": "boot", "revision": revision, "time": past, "bootID": boot, "upTo": impact, "until": until});
        let mut state = cluster.get("NodeState", "w1");
        state["spec"]["permit"] = permit;
        cluster.client_of("operator").apply(&state);
    };
    for (boot, impact, until) in
        [("0", "DrainAndReboot", future), ("1", "Restart", future), ("1", "DrainAndReboot", past)]
    {
        permit(boot, impact, until);
        assert_eq!(fresh_answer(cluster, &host, "boot"), "Pending", "{boot} {impact} {until}");
        assert_eq!(host.calls("update-grub"), 0);
    }
    permit("1", "DrainAndReboot", future);
    host.shut_down();
}

fn a_reimaged_host_is_repaired_outside_the_window(cluster: &Cluster) {
    let mut hosts = [grub_host(cluster, "w1")];
    let _operator = operator(cluster, "--settle-time=0s");
    cluster.apply(&boot_tuning("t", "a"));
    play_until(cluster, &mut hosts, "Stable 1");
    set_policy(cluster, json!({"windows": window_in(3).0}));
    let [host] = &mut hosts;
    host.stop();
    ["etc", "var"]
        .iter()
        .for_each(|folder| std::fs::remove_dir_all(host.root.path().join(folder)).unwrap());
    host.write("boot/line", "quiet");
    host.write("calls", "systemctl reboot\nsystemctl reboot\n");
    host.boot();
    host.shut_down();
    assert!(host.is_cordoned());
    host.boot();
    wait_for(|| (host.read("proc/cmdline"), host.is_cordoned()), ("quiet a".to_owned(), false));
}

fn an_uncordon_does_not_reset_a_drains_clock(cluster: &Cluster) {
    let _host = grub_host(cluster, "w1");
    add_guarded_pod(cluster, "guarded", "w1");
    let _operator = operator(cluster, "--settle-time=0s");
    set_policy(cluster, json!({"drain": {"timeout": "5s"}}));
    cluster.apply(&boot_tuning("t", "a"));
    let uncordon = || {
        let node = cluster.patch("Node", "w1", json!({"spec": {"unschedulable": null}}));
        node["metadata"]["annotations"]["nodesmith.io/drain-timed-out"].is_string()
    };
    wait_for(uncordon, true);
}

fn a_rule_cannot_forge_a_claim(cluster: &Cluster) {
    let host = grub_host(cluster, "w1");
    let _operator = operator(cluster, "--settle-time=0s");
    let forged = r#"{"section":"boot","phase":"Draining","cordoned":false,"oneAtATime":false}"#;
    let annotations = json!({"nodesmith.io/disruption": forged, "nodesmith.io/hold": "x", "example.com/fine": "1"});
    cluster.apply(&node_feature("default/w1", "w1", cpus("0-3")));
    cluster.apply(&rules("r", json!([{"name": "r", "annotations": annotations}])));
    let found = || cluster.get("Node", host.name)["metadata"]["annotations"].take();
    let found =
        wait_until("the rule's annotation", found, |found| found["example.com/fine"] == "1");
    assert!(!found.to_string().contains("nodesmith.io/"), "{found}");
}

fn own_cluster() -> Cluster {
    let cluster = Cluster::start(Settings::default());
    cluster.install("applier.enabled=true");
    cluster
}

fn a_node_that_cannot_be_written_is_named_and_steps_aside() {
    let cluster = &own_cluster();
    let mut hosts = ["w1", "w2"].map(|name| grub_host(cluster, name));
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["nodes"]});
    let check = json!({"expression": "object.metadata.name != 'w1'", "message": "w1 is frozen"});
    for (kind, path, spec) in [
        (
            "ValidatingAdmissionPolicy",
            "validatingadmissionpolicies",
            json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [check]}),
        ),
        (
            "ValidatingAdmissionPolicyBinding",
            "validatingadmissionpolicybindings",
            json!({"policyName": "frozen", "validationActions": ["Deny"]}),
        ),
    ] {
        let group = "admissionregistration.k8s.io/v1";
        cluster
            .request("POST", &format!("/apis/{group}/{path}"), &object(group, kind, "frozen", spec))
            .unwrap();
    }
    let (path, cordon) =
        (e2e::path_of("Node", "w1") + "?dryRun=All", json!({"spec": {"unschedulable": true}}));
    wait_for(|| cluster.request("PATCH", &path, &cordon).is_err(), true);
    let _operator = operator(cluster, "--settle-time=0s");
    cluster.apply(&boot_tuning("t", "a"));
    hosts[1].reboot();
    let status = || nodesmith(cluster, "status").out;
    wait_until("the cause", status, |text| text.contains("w1 is frozen"));
}

fn a_refused_list_of_policies_stops_everything() {
    let cluster = &own_cluster();
    let mut host = grub_host(cluster, "w1");
    let path = "/apis/rbac.authorization.k8s.io/v1/clusterroles";
    let roles = cluster.request("GET", path, &Value::Null).unwrap()["items"].take();
    let is_operators =
        |role: &&Value| role["metadata"]["name"].as_str().unwrap().ends_with("-operator");
    let role = roles.as_array().unwrap().iter().find(is_operators).unwrap();
    let set_rules = |rules: Value| {
        let path = format!("{path}/{}", role["metadata"]["name"].as_str().unwrap());
        cluster.request("PATCH", &path, &json!({"rules": rules})).unwrap();
    };
    set_rules(
        role["rules"].to_string().replace("\"rolloutpolicies\"", "\"nothing\"").parse().unwrap(),
    );
    cluster.apply(&pool("worker", &["worker"]));
    cluster.apply(&machine_config("m", "worker", &["a"]));
    let _operator = cluster.operator(BINARY).args(["--settle-time=0s"]).spawn();
    let pool = || cluster.get("MachineConfigPool", "worker")["status"].to_string();
    wait_until("the cause", pool, |status| status.contains("rolloutpolicies"));
    assert_eq!((host.is_cordoned(), cluster.names("NodeState").len()), (false, 0));
    set_rules(role["rules"].clone());
    host.reboot();
}

fn a_canary_outlasts_its_node_state(cluster: &Cluster) {
    let mut hosts = three_hosts(cluster);
    let _operator = operator(cluster, "--settle-time=0s");
    let mut patient = watchful("Stop");
    patient["health"]["timeout"] = "1h".into();
    set_policy(cluster, patient);
    cluster.apply(&config("m", "a", FILE, "bad"));
    hosts[0].shut_down();
    set_health(cluster, "w1", "True", "False");
    hosts[0].boot();
    wait_for_pool(cluster, "Updating=True/Soaking");
    cluster.delete("NodeState", "w1");
    hosts[0].wait_for_answer("boot", "Applied");
    set_policy(cluster, watchful("Stop"));
    wait_for(|| stage(cluster), "Failed 1");
    assert_eq!(
        hosts.each_ref().map(|host| (host.is_cordoned(), host.calls("systemctl reboot"))),
        [(true, 1), (false, 0), (false, 0)]
    );
}
