//! The kubelet's and the control plane's files on fixture hosts. The test plays their processes:
//! the real API server answers for the control plane's health, and a stand-in for the kubelet.

use e2e::Kubelet;

use crate::fixture_host::FixtureHost;
use crate::support::*;

const MANAGER: &str = "etc/kubernetes/manifests/kube-controller-manager.yaml";
const KUBELET: &str = "var/lib/kubelet/config.yaml";
/// The config that the kubelet read when it last started.
const RUNNING_KUBELET: &str = "run/kubelet.yaml";
const CRIO: &str = "etc/crio/crio.conf.d/99-nodesmith.conf";
const COMPONENTS: [&str; 3] = ["kube-controller-manager", "kube-scheduler", "kube-apiserver"];

pub fn trials() -> Vec<Trial> {
    trials![with_applier:
        a_jump_to_low_and_the_way_back_keep_the_safe_order,
        a_component_that_stays_down_gets_its_file_back_without_the_api_server,
        a_rebooted_control_plane_is_back_only_with_its_api_server,
        probes_are_exact_or_raised_and_outlast_an_upgrade,
        evented_pleg_goes_a_node_at_a_time_and_reaches_crio,
        a_control_plane_out_of_reach_slows_no_kubelet,
        a_kubelet_whose_flag_overrides_the_file_is_not_applied_and_gets_its_file_back,
        a_kubelet_that_refuses_configz_is_judged_by_its_health,
        a_value_that_left_the_file_counts_until_the_kubelet_restarts,
    ]
}

fn port(cluster: &Cluster) -> &str {
    cluster.url.rsplit(':').next().unwrap()
}

fn manifest(cluster: &Cluster, name: &str) -> String {
    let probe = |kind| {
        format!("    {kind}Probe:\n      initialDelaySeconds: 10\n      timeoutSeconds: 15\n")
    };
    let command = format!("  - command:\n    - {name}\n    - --secure-port={}\n", port(cluster));
    format!(
        "# kept\nkind: Pod\nspec:\n  containers:\n{command}{}    name: {name}\n{}status: {{}}\n",
        probe("liveness"),
        probe("startup")
    )
}

fn control_plane<'a>(cluster: &'a Cluster, name: &'static str) -> FixtureHost<'a> {
    let host = FixtureHost::new(cluster, name, "node-role.kubernetes.io/control-plane");
    for component in COMPONENTS {
        host.write(
            &format!("etc/kubernetes/manifests/{component}.yaml"),
            &manifest(cluster, component),
        );
    }
    run_static_pods(&host);
    host.running()
}

/// As the kubelet would: a changed manifest gives a new process.
fn run_static_pods(host: &FixtureHost) {
    static NEXT_PROCESS: std::sync::atomic::AtomicU32 = std::sync::atomic::AtomicU32::new(100);
    for component in COMPONENTS {
        let text = host.read(&format!("etc/kubernetes/manifests/{component}.yaml"));
        let running = host.read(&format!("run/{component}"));
        let (old_id, old_text) = running.split_once('\n').unwrap_or_default();
        if old_text != text {
            let id = NEXT_PROCESS.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
            host.write(&format!("proc/{old_id}/cmdline"), "");
            let command = text.lines().filter_map(|line| line.strip_prefix("    - "));
            host.write(
                &format!("proc/{id}/cmdline"),
                &command
                    .map(|word| word.trim_matches(['"', '\'']).to_owned() + "\0")
                    .collect::<String>(),
            );
            host.write(&format!("run/{component}"), &format!("{id}\n{text}"));
        }
    }
}

/// A host with a kubelet, and no applier yet.
fn kubelet_host<'a>(cluster: &'a Cluster, name: &'static str) -> (FixtureHost<'a>, Kubelet) {
    let host = FixtureHost::new(cluster, name, "");
    let kubelet = Kubelet::start(cluster, &host, RUNNING_KUBELET);
    let config = format!(
        "healthzPort: {}\nnodeStatusReportFrequency: 0s\nnodeStatusUpdateFrequency: 0s\nport: {} # kept\n",
        kubelet.health_port, kubelet.port
    );
    host.write(KUBELET, &config);
    restart_kubelet(&host);
    let restart = format!(r#"[ "$*" != "restart kubelet" ] || cp {KUBELET} {RUNNING_KUBELET}"#);
    host.install("systemctl", &restart);
    (host, kubelet)
}

fn restart_kubelet(host: &FixtureHost) {
    // The stand-in may be reading, and must not find half a file.
    host.write("run/next", &host.read(KUBELET));
    let root = host.root.path();
    std::fs::rename(root.join("run/next"), root.join(RUNNING_KUBELET)).unwrap();
}

fn worker<'a>(cluster: &'a Cluster, name: &'static str) -> (FixtureHost<'a>, Kubelet) {
    let (host, kubelet) = kubelet_host(cluster, name);
    (host.running(), kubelet)
}

fn status(cluster: &Cluster) -> Value {
    cluster.get("NodeConfig", "cluster")["status"].take()
}

fn is_applied(cluster: &Cluster) -> bool {
    condition(&cluster.get("NodeConfig", "cluster"), "Applied")["status"] == "True"
}

fn a_jump_to_low_and_the_way_back_keep_the_safe_order(cluster: &Cluster) {
    let (planes, (worker, kubelet)) =
        (["cp1", "cp2"].map(|name| control_plane(cluster, name)), worker(cluster, "w1"));
    let own_kubelet = worker.read(KUBELET);
    let _operator = operator(cluster, "");
    let raised = || {
        planes
            .iter()
            .filter(|host| host.read(MANAGER).contains("--node-monitor-grace-period=5m0s"))
            .count()
    };
    cluster.apply(&node_config(json!({"workerLatencyProfile": "LowUpdateSlowReaction"})));
    wait_for(raised, 1);
    worker.wait_for_answer("kubelet", "Pending");
    wait_for(|| status(cluster)["stage"].take(), "ControlPlane");
    settle_rollout(cluster);
    assert_eq!(
        (raised(), worker.read(KUBELET), status(cluster)["nodesPending"].take()),
        (1, own_kubelet.clone(), json!(3))
    );

    // The order of the reads keeps a change between them from looking like a fault.
    let play = |is_done: &dyn Fn() -> bool| {
        let round = || {
            planes.iter().for_each(run_static_pods);
            let slow_before = worker.read(KUBELET) != own_kubelet;
            assert!(raised() == 2 || !slow_before || worker.read(KUBELET) == own_kubelet);
            is_done()
        };
        wait_for(round, true);
    };
    play(&|| is_applied(cluster));
    let expected = own_kubelet.replacen("0s", "5m0s", 1).replace(" 0s", " 1m0s")
        + "nodeLeaseDurationSeconds: 240\n";
    assert_eq!(
        (worker.read(KUBELET), worker.read("calls")),
        (expected, "systemctl restart kubelet\n".into())
    );
    assert_eq!(kubelet.answers().last(), Some(&200));
    let api_server = planes[1].read("etc/kubernetes/manifests/kube-apiserver.yaml");
    assert_contains(
        &api_server,
        &[
            "--default-not-ready-toleration-seconds=60",
            "--default-unreachable-toleration-seconds=60",
        ],
    );
    let found = status(cluster);
    assert_eq!(
        json!([
            found["stage"],
            found["nodesDone"],
            found["nodesPending"],
            found["silentNodeKeepsPodsFor"]
        ]),
        json!(["Done", 3, 0, "6m0s"])
    );

    cluster.delete("NodeConfig", "cluster");
    play(&|| cluster.names("NodeConfig").is_empty());
    assert_eq!(worker.read(KUBELET), own_kubelet);
    for host in &planes {
        let folder = std::fs::read_dir(host.root.path().join("etc/kubernetes/manifests"));
        assert_eq!(folder.unwrap().count(), COMPONENTS.len());
        assert_eq!(
            COMPONENTS.map(|name| host.read(&format!("etc/kubernetes/manifests/{name}.yaml"))),
            COMPONENTS.map(|name| manifest(cluster, name))
        );
    }
    wait_for(|| cluster.names("NodeState").len(), 0);
}

fn a_component_that_stays_down_gets_its_file_back_without_the_api_server(cluster: &Cluster) {
    let (mut first, (worker, _kubelet)) = (control_plane(cluster, "cp1"), worker(cluster, "w1"));
    let _operator = operator(cluster, "");
    let own = first.read(MANAGER);
    cluster.apply(&node_config(json!({"workerLatencyProfile": "MediumUpdateAverageReaction"})));
    wait_for(|| first.read(MANAGER).contains("2m0s"), true);
    let second = control_plane(cluster, "cp2");
    first.restart_without_api_server("--recovery-timeout=0s");
    wait_for(|| first.read(MANAGER), own.clone());

    first.restart();
    let message = wait_for_condition(cluster, "NodeConfig", "cluster", "Degraded=True/NodeFailed");
    assert_contains(
        &message,
        &["node cp1: kube-controller-manager did not come back", "previous file"],
    );
    second.wait_for_answer("controlPlane", "Pending");
    settle_rollout(cluster);
    assert_eq!(
        [first.read(MANAGER), second.read(MANAGER), worker.read("calls")],
        [&*own, &own, ""]
    );
    cluster.apply(&node_config(json!({})));
    wait_for_condition(cluster, "NodeConfig", "cluster", "Applied=True/AsExpected");
}

fn a_rebooted_control_plane_is_back_only_with_its_api_server(cluster: &Cluster) {
    let mut host = control_plane(cluster, "cp").with_grub();
    let _operator = operator(cluster, "--settle-time=0s");
    cluster.apply(&machine_config("m", "master", &["a"]));
    host.shut_down();
    let process = host.read("run/kube-apiserver");
    host.write(&format!("proc/{}/cmdline", process.lines().next().unwrap()), "");
    host.boot();
    wait_until(
        "the wait to be named",
        || host.wait_for_answer("boot", "Applying"),
        |text| text.contains("its API server"),
    );
    assert!(host.is_cordoned());
    host.write("run/kube-apiserver", "");
    run_static_pods(&host);
    wait_for(|| host.is_cordoned(), false);
}

fn probes_are_exact_or_raised_and_outlast_an_upgrade(cluster: &Cluster) {
    let host = control_plane(cluster, "cp");
    let _operator = operator(cluster, "");
    let reach = |expected: String| {
        let files = || {
            run_static_pods(&host);
            (host.read(MANAGER), is_applied(cluster))
        };
        wait_for(files, (expected, true));
    };
    let with = |text: &str, delay: &str, timeout: &str| {
        text.replace("Seconds: 10\n", &format!("Seconds: {delay}\n"))
            .replace("Seconds: 15\n", &format!("Seconds: {timeout}\n"))
    };
    let own = host.read(MANAGER);
    cluster.apply(&node_config(
        json!({"controlPlaneProbes": {"initialDelaySeconds": 3600, "timeoutSeconds": 2}}),
    ));
    reach(with(&own, "3600", "2"));
    cluster.apply(&node_config(json!({"controlPlaneProbes": {}})));
    reach(with(&own, "30", "15"));
    let file = |name| host.read(&format!("etc/kubernetes/manifests/{name}.yaml"));
    assert_eq!(
        ["kube-scheduler", "kube-apiserver"].map(file),
        [
            with(&manifest(cluster, "kube-scheduler"), "30", "15"),
            manifest(cluster, "kube-apiserver")
        ]
    );

    let upgraded = own.replace("# kept", "# newer").replace("Seconds: 15", "Seconds: 3");
    host.write("proc/7/cmdline", "/usr/bin/kubeadm\0upgrade\0");
    host.write(MANAGER, &upgraded);
    assert_contains(&host.wait_for_answer("controlPlane", "Applying"), &["kubeadm"]);
    assert_eq!(host.read(MANAGER), upgraded);
    host.write("proc/7/cmdline", "");
    reach(with(&upgraded.replace("Seconds: 3\n", "Seconds: 15\n"), "30", "5"));
    cluster.apply(&node_config(json!({})));
    reach(upgraded);
}

fn evented_pleg_goes_a_node_at_a_time_and_reaches_crio(cluster: &Cluster) {
    let mut pool = pool("worker", &["worker"]);
    pool["spec"]["nodeSelector"] =
        json!({"matchExpressions": [{"key": "none", "operator": "DoesNotExist"}]});
    pool["spec"]["maxUnavailable"] = 2.into();
    cluster.apply(&pool);
    let [(first, _first_kubelet), (second, _second_kubelet)] =
        ["w1", "w2"].map(|name| worker(cluster, name));
    let hosts = [first, second];
    let own = hosts[0].read(KUBELET);
    hosts[0].write("run/crio/crio.sock", "");
    // Each kubelet counts as restarted once its old process is gone.
    hosts.iter().for_each(|host| host.write("proc/7/cmdline", "/usr/bin/kubelet\0"));
    let _operator = operator(cluster, "");
    cluster.apply(&node_config(json!({"eventedPleg": "Enabled"})));
    let gates = || {
        let gate = "# kept\nfeatureGates:\n  EventedPLEG: true\n";
        hosts.iter().filter(|host| host.read(KUBELET).ends_with(gate)).count()
    };
    wait_for(gates, 1);
    wait_for(
        || cluster.list("NodeState").iter().filter(|state| state["status"].is_object()).count(),
        2,
    );
    settle_rollout(cluster);
    assert_eq!(gates(), 1);
    hosts.iter().for_each(|host| host.write("proc/7/cmdline", ""));
    wait_for(|| (is_applied(cluster), gates()), (true, 2));
    assert_eq!(
        hosts.each_ref().map(|host| host.read(CRIO)),
        ["[crio.runtime]\nenable_pod_events = true\n", "(absent)"]
    );
    assert_eq!(hosts[0].read("calls"), "systemctl restart crio\nsystemctl restart kubelet\n");

    cluster.delete("NodeConfig", "cluster");
    wait_for(|| cluster.names("NodeConfig").len(), 0);
    assert_eq!([hosts[0].read(KUBELET), hosts[0].read(CRIO)], [&*own, "(absent)"]);

    // CRI-O gets its drop-in even where the gate is the host's own.
    hosts[0].write(KUBELET, &(own + "featureGates: {EventedPLEG: true}\n"));
    restart_kubelet(&hosts[0]);
    cluster.apply(&node_config(json!({"eventedPleg": "Enabled"})));
    wait_for(|| (is_applied(cluster), hosts[0].read(CRIO).contains("true")), (true, true));
}

fn a_control_plane_out_of_reach_slows_no_kubelet(cluster: &Cluster) {
    let (worker, _kubelet) = worker(cluster, "w1");
    let _operator = operator(cluster, "");
    let out_of_reach = || {
        wait_for_condition(cluster, "NodeConfig", "cluster", "Applied=False/ControlPlaneOutOfReach")
    };
    cluster.apply(&node_config(json!({"workerLatencyProfile": "LowUpdateSlowReaction"})));
    assert_contains(&out_of_reach(), &["managed", "No kubelet is slowed"]);
    assert_eq!(cluster.names("NodeState").len(), 0);

    let _without_manifests =
        FixtureHost::new(cluster, "cp", "node-role.kubernetes.io/control-plane").running();
    wait_until("the node to be named", out_of_reach, |message| {
        message.contains("node cp: the control plane is out of reach")
    });
    worker.wait_for_answer("kubelet", "Pending");
    settle_rollout(cluster);
    assert_eq!(worker.read("calls"), "");
}

fn a_kubelet_whose_flag_overrides_the_file_is_not_applied_and_gets_its_file_back(
    cluster: &Cluster,
) {
    let (plane, (host, kubelet)) = (control_plane(cluster, "cp"), kubelet_host(cluster, "w1"));
    // /configz spells this as 5m0s, which is no difference.
    let own = host.read(KUBELET).replacen(" 0s", " 300s", 1);
    host.write(KUBELET, &own);
    restart_kubelet(&host);
    let _applier =
        cluster.applier(BINARY, "w1", host.root.path()).args(["--recovery-timeout=0s"]).start();
    let _operator = operator(cluster, "");
    let outcome_of = |profile: &str| {
        cluster.apply(&node_config(json!({"workerLatencyProfile": profile})));
        let conditions = || {
            run_static_pods(&plane);
            let config = cluster.get("NodeConfig", "cluster");
            ["Applied", "Degraded"].map(|name| condition(&config, name)["status"] == "True")
        };
        wait_until("an outcome", conditions, |found| found.contains(&true))
    };
    assert_eq!(outcome_of("MediumUpdateAverageReaction"), [true, false]);
    let medium = host.read(KUBELET);
    assert_contains(&medium, &["300s", "nodeStatusUpdateFrequency: 20s"]);

    kubelet.set_flags(json!({"nodeStatusUpdateFrequency": "20s"}));
    assert_eq!(outcome_of("LowUpdateSlowReaction"), [false, true]);
    assert_contains(
        &host.wait_for_answer("kubelet", "Failed"),
        &[r#"/configz shows "20s" for nodeStatusUpdateFrequency"#, "previous file"],
    );
    assert_eq!([host.read(KUBELET), host.read(RUNNING_KUBELET)], [&*medium, &medium]);
    assert_eq!(host.calls("systemctl restart kubelet"), 3);
}

fn a_kubelet_that_refuses_configz_is_judged_by_its_health(cluster: &Cluster) {
    let (host, kubelet) = worker(cluster, "w1");
    kubelet.authorize_as_before_1_33();
    let _operator = operator(cluster, "");
    cluster.apply(&node_config(json!({"eventedPleg": "Enabled"})));
    wait_for(|| is_applied(cluster), true);
    assert_contains(&host.read(RUNNING_KUBELET), &["EventedPLEG: true"]);
    assert_eq!(kubelet.answers().last(), Some(&403));
}

fn a_value_that_left_the_file_counts_until_the_kubelet_restarts(cluster: &Cluster) {
    let (mut host, _kubelet) = worker(cluster, "w1");
    let own = host.read(KUBELET);
    let _operator = operator(cluster, "");
    cluster.apply(&node_config(json!({"eventedPleg": "Enabled"})));
    wait_for(|| is_applied(cluster), true);

    // The gate leaves the file by another's hand, and is no longer wanted when the applier looks.
    host.stop();
    host.write(KUBELET, &own);
    cluster.delete("NodeConfig", "cluster");
    let gate = || cluster.get("NodeState", "w1")["spec"]["kubelet"]["eventedPleg"].take();
    wait_for(gate, Value::Null);
    host.restart();
    assert_contains(
        &host.wait_for_answer("kubelet", "Applying"),
        &["/configz still shows true for featureGates/EventedPLEG"],
    );
    assert_eq!(cluster.names("NodeConfig"), ["cluster"]);
    restart_kubelet(&host);
    wait_for(|| cluster.names("NodeConfig").len(), 0);
}
