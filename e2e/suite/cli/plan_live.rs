//! `nodesmith plan` on a live cluster, compared with what the operator and the appliers then do.

use tempfile::TempDir;

use crate::fixture_host::FixtureHost;
use crate::hosts::*;
use crate::shell::Shell;
use crate::support::*;

pub fn trials() -> Vec<Trial> {
    let mut all = trials![with_applier:
        a_host_reports_each_boot_and_needs_no_node_state,
        lifting_a_pause_reboots_the_pool,
        a_paused_pool_has_no_reboots,
        a_revert_reboots_only_the_nodes_that_were_reached,
        an_object_that_left_the_files_is_deleted,
        a_renamed_tuning_replaces_the_old_one,
        a_report_of_an_earlier_boot_is_not_believed,
        a_namespace_without_an_operator_is_an_error,
        an_unmanaged_tuning_keeps_its_arguments,
        only_hosts_that_can_and_must_change_reboot,
        a_node_in_the_files_moves_between_pools,
        held_nodes_are_named_and_then_reboot_in_waves,
        evictions_and_blocking_budgets_are_named,
    ];
    all.extend(trials![plain:
        on_openshift_files_and_a_kernel_type_reboot_the_pool,
        on_openshift_a_handover_reboots_and_hides_no_sysctl,
    ]);
    all
}

/// Flags such as `-f`, each with the objects of the folder that it is given.
pub type Files<'a> = &'a [(&'a str, &'a [Value])];

/// The plan as JSON, with the key `exitCode` added. An error fails the test.
#[track_caller]
pub fn run_plan(shell: Shell, files: Files, flags: &[&str]) -> Value {
    let root = TempDir::new().unwrap();
    let mut arguments = [&["plan", "-o", "json"], flags].concat();
    for (flag, objects) in files {
        let folder = flag.trim_start_matches('-');
        std::fs::create_dir(root.path().join(folder)).unwrap();
        for (index, object) in objects.iter().enumerate() {
            write_file(root.path(), &format!("{folder}/{index}.json"), &object.to_string());
        }
        arguments.extend([flag, folder]);
    }
    let output = shell.run_in(root.path(), &arguments);
    assert!(output.code < 2, "{output:?}");
    let mut planned: Value = serde_json::from_str(&output.out).unwrap();
    planned["exitCode"] = output.code.into();
    planned
}

#[track_caller]
pub fn plan(cluster: &Cluster, hosts: &[FixtureHost], files: Files, flags: &[&str]) -> Value {
    wait_for_reports(cluster, hosts);
    run_plan(Shell::on(cluster), files, flags)
}

/// A node's planned host settings of one kind, as `key=value`.
pub fn host_changes(planned: &Value, node: &str, kind: &str) -> Vec<String> {
    let groups = items(&planned["hosts"]).iter();
    let groups = groups.filter(|group| items(&group["nodes"]).contains(&node.into()));
    let changes =
        groups.flat_map(|group| items(&group["changes"])).filter(|one| one["kind"] == kind);
    changes.map(|one| format!("{}={}", text(&one["key"]), text(&one["after"]))).collect()
}

pub fn worker_pool(more: Value) -> Value {
    let mut pool = pool("worker", &["worker"]);
    pool["spec"].as_object_mut().unwrap().extend(more.as_object().cloned().unwrap());
    pool
}

/// The NodeTuning `t` with nothing but this `managementState`.
pub fn in_state(state: &str) -> Value {
    object("nodesmith.io/v1alpha1", "NodeTuning", "t", json!({"managementState": state}))
}

/// A MachineConfig for workers with one field.
pub fn with_field(name: &str, field: &str, value: Value) -> Value {
    let mut config = machine_config(name, "worker", &[]);
    config["spec"] = json!({field: value});
    config
}

#[track_caller]
fn apply(cluster: &Cluster, objects: &[Value]) {
    objects.iter().for_each(|object| drop(cluster.apply(object)));
}

fn start_operator(cluster: &Cluster, pool: Value) -> Program {
    cluster.apply(&worker_pool(pool));
    operator(cluster, "--settle-time=0s")
}

/// Lets every pool come to rest, and checks that exactly the planned hosts rebooted, once each.
#[track_caller]
fn assert_reboots(cluster: &Cluster, hosts: &mut [FixtureHost], planned: &Value) {
    let before = Vec::from_iter(hosts.iter().map(FixtureHost::boot_id));
    let rebooted = |hosts: &[FixtureHost]| {
        let boots = hosts.iter().zip(&before);
        Vec::from_iter(boots.flat_map(|(host, before)| vec![host.name; host.boot_id() - before]))
    };
    let is_at_rest = |pool: &Value| condition(pool, "Updating")["status"] == "False";
    settle_tuning(cluster);
    settle_rollout(cluster);
    reboot_until(hosts, |hosts| {
        rebooted(hosts).len() >= items(planned).len()
            && cluster.list("MachineConfigPool").iter().all(is_at_rest)
    });
    assert_eq!(json!(rebooted(hosts)), *planned);
}

/// Two hosts that run the `a=1` of the NodeTuning `t`.
fn tuned_hosts(cluster: &Cluster) -> ([FixtureHost<'_>; 2], Program) {
    let mut hosts = ["w1", "w2"].map(|name| grub_host(cluster, name));
    let operator = start_operator(cluster, json!({}));
    cluster.apply(&boot_tuning("t", "a=1"));
    assert_reboots(cluster, &mut hosts, &json!(["w1", "w2"]));
    (hosts, operator)
}

fn a_host_reports_each_boot_and_needs_no_node_state(cluster: &Cluster) {
    let mut hosts = [grub_host(cluster, "w1"), FixtureHost::new(cluster, "w2", "").running()];
    wait_for_reports(cluster, &hosts);
    let _operator = start_operator(cluster, json!({}));
    hosts[0].boot();
    wait_for_reports(cluster, &hosts);
    settle_rollout(cluster);
    assert_eq!(cluster.names("HostReport"), ["w1", "w2"]);
    assert_eq!(cluster.names("NodeState").len(), 0);
}

fn lifting_a_pause_reboots_the_pool(cluster: &Cluster) {
    let mut hosts = ["w1", "w2", "w3"].map(|name| grub_host(cluster, name));
    let _operator = start_operator(cluster, json!({"paused": true}));
    cluster.apply(&boot_tuning("t", "a=1"));
    wait_for_pool(cluster, "Updating=False/Paused");
    let files = [worker_pool(json!({"paused": false}))];
    let planned = plan(cluster, &hosts, &[("-f", &files)], &[]);
    assert_eq!(
        [&planned["reboots"], &planned["exitCode"]],
        [&json!(["w1", "w2", "w3"]), &json!(1)]
    );
    assert_eq!(planned["waves"], json!([["w1"], ["w2"], ["w3"]]));
    apply(cluster, &files);
    assert_reboots(cluster, &mut hosts, &planned["reboots"]);
}

fn a_paused_pool_has_no_reboots(cluster: &Cluster) {
    let mut hosts = [grub_host(cluster, "w1")];
    let _operator = start_operator(cluster, json!({"paused": true}));
    cluster.apply(&boot_tuning("t", "a=1"));
    wait_for_pool(cluster, "Updating=False/Paused");
    for (file, after) in
        [(in_state("Removed"), json!([])), (boot_tuning("t", "a=2"), json!(["a=2"]))]
    {
        let files = [file];
        let planned = plan(cluster, &hosts, &[("-f", &files)], &[]);
        assert_eq!([&planned["pools"][0]["after"], &planned["reboots"]], [&after, &json!([])]);
        apply(cluster, &files);
        assert_reboots(cluster, &mut hosts, &planned["reboots"]);
    }
}

fn a_revert_reboots_only_the_nodes_that_were_reached(cluster: &Cluster) {
    let ([w1, w2], _operator) = tuned_hosts(cluster);
    let [w3, w4] =
        ["w3", "w4"].map(|name| FixtureHost::new(cluster, name, "role/worker").with_grub());
    wait_for(|| cluster.names("NodeState").len(), 4);
    set_paused(cluster, true);
    settle_rollout(cluster);
    let mut hosts = [w1, w2, w3.running(), w4.running()];
    hosts[2..].iter().for_each(|host| drop(host.wait_for_answer("boot", "Pending")));

    let files = [tuning("t", "worker", "[main]"), worker_pool(json!({"paused": false}))];
    let planned = plan(cluster, &hosts, &[("-f", &files)], &[]);
    assert_eq!(planned["reboots"], json!(["w1", "w2"]));
    cluster.apply(&files[0]);
    wait_for(|| arguments(cluster, "50-nodesmith-worker").contains("a=1"), false);
    settle_rollout(cluster);
    cluster.apply(&files[1]);
    assert_reboots(cluster, &mut hosts, &planned["reboots"]);
}

fn an_object_that_left_the_files_is_deleted(cluster: &Cluster) {
    let (mut hosts, _operator) = tuned_hosts(cluster);
    let all = [worker_pool(json!({})), boot_tuning("t", "a=1")];
    let (pool, tuning) = all.split_at(1);
    let harmless: [Files; 2] = [&[("-f", pool)], &[("--base", &all), ("-f", &all)]];
    for files in harmless {
        let planned = plan(cluster, &hosts, files, &[]);
        assert_eq!([&planned["reboots"], &planned["exitCode"]], [&json!([]), &json!(0)]);
    }
    let reboots = json!(["w1", "w2"]);
    let deletions: [Files; 3] = [
        &[("--base", &all), ("-f", pool)],
        &[("--base", tuning), ("-f", &[])],
        &[("--delete", tuning)],
    ];
    for files in deletions {
        let planned = plan(cluster, &hosts, files, &[]);
        let change = json!([{"name": "worker", "before": ["a=1"], "after": [], "paused": false}]);
        assert_eq!([&planned["pools"], &planned["reboots"]], [&change, &reboots], "{files:?}");
    }
    cluster.delete("NodeTuning", "t");
    assert_reboots(cluster, &mut hosts, &reboots);
}

fn a_renamed_tuning_replaces_the_old_one(cluster: &Cluster) {
    let (mut hosts, running) = tuned_hosts(cluster);
    let old = [boot_tuning("t", "a=1")];
    let renamed =
        plan(cluster, &hosts, &[("--base", &old), ("-f", &[boot_tuning("u", "a=1")])], &[]);
    assert_eq!([&renamed["pools"], &renamed["reboots"]], [&json!([]); 2]);
    let new = [boot_tuning("u", "a=2")];
    let planned = plan(cluster, &hosts, &[("--base", &old), ("-f", &new)], &[]);
    assert_eq!(
        [&planned["pools"][0]["after"], &planned["reboots"]],
        [&json!(["a=2"]), &json!(["w1", "w2"])]
    );

    // With no settle time, a running operator could act between the two writes.
    drop(running);
    cluster.delete("NodeTuning", "t");
    apply(cluster, &new);
    let _operator = operator(cluster, "--settle-time=0s");
    assert_reboots(cluster, &mut hosts, &planned["reboots"]);
    assert_eq!(hosts[0].read("proc/cmdline"), "quiet a=2");
}

fn a_report_of_an_earlier_boot_is_not_believed(cluster: &Cluster) {
    let (mut hosts, _operator) = tuned_hosts(cluster);
    wait_for_reports(cluster, &hosts);
    hosts[0].stop();
    cluster.patch("HostReport", "w1", json!({"spec": {"bootID": "1", "managedArguments": null}}));
    let planned = run_plan(Shell::on(cluster), &[("--delete", &[boot_tuning("t", "a=1")])], &[]);
    assert_eq!(planned["reboots"], json!(["w1", "w2"]));
    assert_contains(&planned["warnings"].to_string(), &["no current HostReport"]);
}

fn a_namespace_without_an_operator_is_an_error(cluster: &Cluster) {
    let shell = Shell::on(cluster).input(boot_tuning("t", "a").to_string());
    let output = shell.run(&["plan", "-f", "-", "-n", "vendor"]);
    assert_eq!(output.code, 2);
    assert_contains(&output.err, &["there is no operator in vendor; there is in default"]);
}

fn an_unmanaged_tuning_keeps_its_arguments(cluster: &Cluster) {
    let (mut hosts, _operator) = tuned_hosts(cluster);
    let files = [in_state("Unmanaged")];
    let planned = plan(cluster, &hosts, &[("-f", &files)], &[]);
    assert_eq!([&planned["pools"], &planned["reboots"]], [&json!([]); 2]);
    apply(cluster, &files);
    assert_reboots(cluster, &mut hosts, &planned["reboots"]);
    assert_eq!(arguments(cluster, "50-nodesmith-worker"), "a=1");
}

fn only_hosts_that_can_and_must_change_reboot(cluster: &Cluster) {
    let hosts = ["bare", "by-hand", "grub", "no-systemd", "ostree"];
    let [bare, with_grub @ ..] = hosts.map(|name| FixtureHost::new(cluster, name, "role/worker"));
    let [by_hand, grub, no_systemd, ostree] = with_grub.map(FixtureHost::with_grub);
    by_hand.write("proc/cmdline", "quiet a=1");
    std::fs::remove_dir_all(no_systemd.root.path().join("run/systemd")).unwrap();
    ostree.write("run/ostree-booted", "");
    let mut hosts = [bare, by_hand, grub, no_systemd, ostree].map(FixtureHost::running);
    let _operator = start_operator(cluster, json!({}));
    let files = [boot_tuning("t", "a=1")];
    let planned = plan(cluster, &hosts, &[("-f", &files)], &[]);
    assert_eq!(planned["reboots"], json!(["grub"]));
    let unsupported = items(&planned["unsupported"]);
    assert_eq!(
        Vec::from_iter(unsupported.iter().map(|one| &one["node"])),
        ["bare", "no-systemd", "ostree"]
    );

    apply(cluster, &files);
    hosts[2].reboot();
    for (index, entry) in [0, 3, 4].into_iter().zip(unsupported) {
        let answer = hosts[index].wait_for_answer("boot", "Unsupported");
        assert_contains(text(&entry["message"]), &[&answer]);
    }
    hosts[1..3].iter().for_each(|host| drop(host.wait_for_answer("boot", "Applied")));
    assert_eq!(hosts.each_ref().map(|host| host.calls("systemctl reboot")), [0, 0, 1, 0, 0]);
}

fn a_node_in_the_files_moves_between_pools(cluster: &Cluster) {
    let mut hosts = ["w1", "w2"]
        .map(|name| FixtureHost::new(cluster, name, "role/worker rack=1").with_grub().running());
    // The file below lacks `rack`, so only a merge of the labels gets the node into this pool.
    let mut rt = pool("rt", &["rt"]);
    rt["spec"]["nodeSelector"]["matchLabels"]["rack"] = "1".into();
    apply(cluster, &[rt, machine_config("m", "rt", &["a=1"])]);
    let _operator = start_operator(cluster, json!({}));
    let label = |value| json!({"metadata": {"name": "w1", "labels": {"role/rt": value}}});
    let mut file = label(Some(""));
    (file["apiVersion"], file["kind"]) = ("v1".into(), "Node".into());
    let planned = plan(cluster, &hosts, &[("-f", &[file])], &[]);
    assert_eq!([&planned["reboots"], &planned["exitCode"]], [&json!(["w1"]), &json!(1)]);
    cluster.patch("Node", "w1", label(Some("")));
    assert_reboots(cluster, &mut hosts, &planned["reboots"]);

    let mut dumped = cluster.get("Node", "w1");
    assert_eq!(plan(cluster, &hosts, &[("-f", &[dumped.clone()])], &[])["reboots"], json!([]));
    dumped["metadata"]["labels"] = map("role/worker rack=1");
    let planned = plan(cluster, &hosts, &[("-f", &[dumped])], &[]);
    assert_eq!(planned["reboots"], json!(["w1"]));
    cluster.patch("Node", "w1", label(None));
    assert_reboots(cluster, &mut hosts, &planned["reboots"]);
}

fn held_nodes_are_named_and_then_reboot_in_waves(cluster: &Cluster) {
    let hosts = [("spare", "c"), ("w1", "b"), ("w2", "b"), ("w3", "a")].map(|(name, zone)| {
        let labels = format!("role/worker topology.kubernetes.io/zone={zone}");
        FixtureHost::new(cluster, name, &labels).with_grub()
    });
    // It needs no reboot, and its cordon takes one share of the budget throughout.
    hosts[0].write("proc/cmdline", "quiet a=1");
    cluster.run("kubectl", &["cordon", "spare"]).unwrap();
    let mut hosts = hosts.map(FixtureHost::running);
    let _operator = start_operator(cluster, json!({}));
    let files = [boot_tuning("t", "a=1")];
    let planned = plan(cluster, &hosts, &[("-f", &files)], &[]);
    assert_eq!([&planned["reboots"], &planned["waves"]], [&json!([]); 2]);
    let held = items(&planned["held"]);
    assert_eq!(Vec::from_iter(held.iter().map(|one| &one["node"])), ["w1", "w2", "w3"]);
    let reasons = Vec::from_iter(held.iter().map(|one| &one["reason"]));
    assert_eq!(reasons, ["WaitingForCanaries", "WaitingForCanaries", "WaitingForBudget"]);
    assert_contains(text(&held[2]["message"]), &["maxUnavailable"]);
    apply(cluster, &files);
    hosts[1..].iter().for_each(|host| drop(host.wait_for_answer("boot", "Pending")));
    wait_for_pool(cluster, "Updating=True/WaitingForBudget");

    let files = [worker_pool(json!({"maxUnavailable": 3}))];
    let planned = plan(cluster, &hosts, &[("-f", &files)], &[]);
    assert_eq!([&planned["reboots"], &planned["held"]], [&json!(["w1", "w2", "w3"]), &json!([])]);
    let sorted = |wave| {
        let mut names = Vec::from_iter(items(wave).iter().map(text));
        names.sort();
        names
    };
    let waves = Vec::from_iter(items(&planned["waves"]).iter().map(sorted));
    assert_eq!(waves, [vec!["w3"], vec!["w1", "w2"]]);
    apply(cluster, &files);
    for wave in waves {
        let asking = || {
            let asking = hosts.iter().filter(|host| host.has_asked_for_reboot());
            Vec::from_iter(asking.map(|host| host.name))
        };
        wait_for(asking, wave.clone());
        settle_rollout(cluster);
        assert_eq!(asking(), wave);
        hosts.iter_mut().filter(|host| wave.contains(&host.name)).for_each(FixtureHost::boot);
    }
    wait_for_pool(cluster, "Updated=True/AsExpected");
}

fn evictions_and_blocking_budgets_are_named(cluster: &Cluster) {
    let mut hosts = [grub_host(cluster, "w1"), FixtureHost::new(cluster, "other", "").running()];
    add_guarded_pod(cluster, "guarded", "w1");
    add_guarded_pod(cluster, "elsewhere", "other");
    add_guarded_pod(cluster, "replicated", "w1");
    allow_evictions(cluster, "replicated", 1);
    let mut mirror = pod("vendor/mirror", "w1");
    mirror["metadata"]["annotations"] = map("kubernetes.io/config.mirror=1");
    apply(cluster, &[mirror, pod("vendor/plain", "w1")]);
    let _operator = start_operator(cluster, json!({}));
    let files = [boot_tuning("t", "a=1")];
    let planned = plan(cluster, &hosts, &[("-f", &files)], &[]);
    let evictions = ["guarded", "plain", "replicated"]
        .map(|name| json!({"namespace": "vendor", "name": name, "node": "w1"}));
    let blocking =
        json!([{"namespace": "vendor", "name": "guarded", "node": "w1", "pod": "guarded"}]);
    let drain = |planned: &Value| {
        json!([planned["reboots"], planned["evictions"], planned["blockingBudgets"]])
    };
    assert_eq!(drain(&planned), json!([["w1"], evictions, blocking]));

    apply(cluster, &files);

    assert_contains(&wait_for_pool(cluster, "Updating=True/DrainBlocked"), &["vendor/guarded"]);
    // Work that is under way is part of a plan whose files change nothing.
    let again = plan(cluster, &hosts, &[("-f", &files)], &[]);
    assert_eq!(drain(&again), drain(&planned));
    allow_evictions(cluster, "guarded", 1);
    ["guarded", "plain", "replicated"].into_iter().for_each(|name| end_once_evicted(cluster, name));
    assert_reboots(cluster, &mut hosts, &planned["reboots"]);
    assert_eq!(["mirror", "elsewhere"].map(|name| is_evicted(cluster, name)), [false; 2]);
}

/// OpenShift's kinds come after the chart, whose own MachineConfig API then stands in for theirs.
fn openshift(values: &str) -> Cluster {
    let cluster = Cluster::start(Settings::default());
    cluster.install(values);
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    for (group, kind) in [
        ("config.openshift.io", "ClusterOperator"),
        ("config.openshift.io", "Node"),
        ("operator.openshift.io", "KubeControllerManager"),
        ("operator.openshift.io", "KubeAPIServer"),
    ] {
        let plural = format!("{}s", kind.to_lowercase());
        let spec = json!({
            "group": group,
            "scope": "Cluster",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
        });
        let name = format!("{plural}.{group}");
        cluster.apply(&object("apiextensions.k8s.io/v1", "CustomResourceDefinition", &name, spec));
    }
    cluster.wait_for_crds();
    cluster.apply(&object(
        "config.openshift.io/v1",
        "ClusterOperator",
        "machine-config",
        json!({}),
    ));
    cluster.apply(&worker_pool(json!({})));
    cluster
}

fn on_openshift_files_and_a_kernel_type_reboot_the_pool() {
    let cluster = &openshift("machineConfigAPI.install=true");
    let mut paused = pool("paused", &["worker", "paused"]);
    paused["spec"]["paused"] = true.into();
    let with_file = |name, text| {
        let file = json!({"path": "/etc/motd", "contents": {"source": format!("data:,{text}")}});
        with_field(
            name,
            "config",
            json!({"ignition": {"version": "3.2.0"}, "storage": {"files": [file]}}),
        )
    };
    let nodes = [("w1", "role/worker"), ("w2", "role/worker"), ("p1", "role/paused")];
    apply(cluster, &nodes.map(|(name, labels)| ready_node(name, labels)));
    apply(cluster, &[paused, with_file("motd", "old")]);
    let outcome = |files: Files| {
        let planned = plan(cluster, &[], files, &[]);
        json!([planned["reboots"], planned["exitCode"]])
    };
    assert_eq!(outcome(&[("-f", &[with_file("motd", "old")])]), json!([[], 0]));
    for (flag, config) in [
        ("-f", with_file("new", "other")),
        ("-f", with_file("motd", "new")),
        ("-f", with_field("rt", "kernelType", "realtime".into())),
        ("--delete", with_file("motd", "old")),
    ] {
        let found = outcome(&[(flag, std::slice::from_ref(&config))]);
        assert_eq!(found, json!([["w1", "w2"], 1]), "{flag} {config}");
    }

    // The Machine Config Operator goes only by the labels that a pool really has.
    let config = [kubelet_config("k", "worker", json!({"maxPods": 9}))];
    assert_eq!(outcome(&[("-f", &config)]), json!([[], 0]));
    let label = map("pools.operator.machineconfiguration.openshift.io/worker");
    cluster.patch("MachineConfigPool", "worker", json!({"metadata": {"labels": label}}));
    assert_eq!(outcome(&[("-f", &config)]), json!([["w1", "w2"], 1]));
    apply(cluster, &config);
    assert_eq!(outcome(&[("-f", &config)]), json!([[], 0]));
    assert_eq!(outcome(&[("--delete", &config)]), json!([["w1", "w2"], 1]));
}

fn on_openshift_a_handover_reboots_and_hides_no_sysctl() {
    const THEIRS: &str = "/apis/config.openshift.io/v1/nodes";
    let cluster = &openshift("applier.enabled=true,operator.manageOpenShiftNodeConfig=true");
    let theirs = object("config.openshift.io/v1", "Node", "cluster", json!({}));
    cluster.request("POST", THEIRS, &theirs).unwrap();
    let hosts = [grub_host(cluster, "w1")];
    let _operator = operator(cluster, "--manage-openshift-node-config --settle-time=0s");
    let both = json!({"cgroupMode": "v2", "workerLatencyProfile": "MediumUpdateAverageReaction"});
    // Only the Machine Config Operator would reboot, so a write to its object stands for a reboot.
    for (swappiness, spec, reboots) in [
        ("1", json!({}), json!([])),
        ("2", json!({"cgroupMode": "v2"}), json!(["w1"])),
        ("3", json!({"cgroupMode": "v2"}), json!([])),
        ("4", both, json!(["w1"])),
    ] {
        let sysctl = format!("vm.swappiness={swappiness}");
        let files =
            [tuning("t", "worker", &format!("[sysctl]\n{sysctl}")), node_config(spec.clone())];
        let planned = plan(cluster, &hosts, &[("-f", &files)], &[]);
        assert_eq!(host_changes(&planned, "w1", "runtime"), [sysctl], "{spec}");
        assert_eq!(planned["reboots"], reboots, "{spec}");
        cluster.apply(&files[0]);
        match cluster.get("NodeConfig", "cluster") {
            Value::Null => cluster.apply(&files[1]),
            _ => cluster.patch("NodeConfig", "cluster", json!({"spec": spec})),
        };
        wait_for(|| hosts[0].read(SWAPPINESS).trim().to_owned(), swappiness);
        let handed_over = || cluster.request("GET", &format!("{THEIRS}/cluster"), &Value::Null);
        wait_for(|| handed_over().unwrap()["spec"].take(), spec);
    }
    assert_eq!(hosts[0].calls("systemctl reboot"), 0);
}
