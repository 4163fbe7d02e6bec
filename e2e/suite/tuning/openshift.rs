//! Beside OpenShift: its CRDs, which are the real ones with `PEER_FILES`, and Tuned files from the
//! field. No OpenShift controller runs.

use crate::support::*;

const MACHINE_CONFIG: &str = "machineconfiguration.openshift.io/v1";

pub fn trials() -> Vec<Trial> {
    let mut all = trials![plain: on_openshifts_crds_others_objects_are_left_alone, others_crds_outlive_install_upgrade_and_uninstall, the_node_config_is_handed_over_by_way_of_medium_and_taken_back];
    all.extend(needing(
        "PEER_FILES",
        trials![pooled: public_tuned_files_work_or_say_what_is_missing],
    ));
    all
}

pub fn cluster_with_openshifts_crds() -> Cluster {
    let cluster = Cluster::start(Settings::default());
    for crd in &openshifts_crds() {
        if cluster.try_apply(crd).is_err() {
            // Kubernetes 1.31 lacks CEL's format library, which checks a field that is not used here.
            let older = crd
                .to_string()
                .replace("!format.dns1123Subdomain().validate(self).hasValue()", "true");
            cluster.apply(&serde_json::from_str(&older).unwrap());
        }
    }
    add_schemaless_crd(&cluster, "config.openshift.io", "ClusterOperator");
    cluster
}

fn add_schemaless_crd(cluster: &Cluster, group: &str, kind: &str) {
    cluster.apply(&schemaless_crd(&format!("{group}/v1"), kind, "Cluster"));
    cluster.wait_for_crds();
}

fn others_crds_outlive_install_upgrade_and_uninstall() {
    let cluster = &cluster_with_openshifts_crds();
    nfds_crds().iter().for_each(|crd| drop(cluster.apply(crd)));
    cluster.wait_for_crds();
    let theirs = || {
        let all = cluster.list("CustomResourceDefinition").into_iter();
        Vec::from_iter(
            all.filter(|crd| {
                crd["spec"]["group"] != "nodesmith.io"
                    && crd["spec"]["names"]["kind"] != "KubeletConfig"
            })
            .map(|crd| {
                ["uid", "generation", "labels", "annotations"]
                    .map(|field| crd["metadata"][field].clone())
            }),
        )
    };
    let before = theirs();
    for values in ["machineConfigAPI.install=true", "applier.enabled=true,nfdAPI.install=true"] {
        cluster.install(values);
        assert_eq!(
            (theirs(), cluster.names("CustomResourceDefinition").len()),
            (before.clone(), before.len() + 14)
        );
    }
    cluster.run("helm", &["uninstall", "nodesmith", "--no-hooks"]).unwrap();
    assert_eq!((theirs(), cluster.names("DaemonSet").len()), (before, 0));
}

fn the_node_config_is_handed_over_by_way_of_medium_and_taken_back() {
    const THEIRS: &str = "/apis/config.openshift.io/v1/nodes";
    const MEDIUM: &str = "MediumUpdateAverageReaction";
    let cluster = &cluster_with_openshifts_crds();
    let operators = ["KubeControllerManager", "KubeAPIServer"];
    operators.iter().for_each(|kind| add_schemaless_crd(cluster, "operator.openshift.io", kind));
    let complete = |time: &str| {
        for kind in operators {
            let mut operator = object("operator.openshift.io/v1", kind, "cluster", json!({}));
            operator["status"] = json!({"conditions": [{"type": "WorkerLatencyProfileComplete", "status": "True", "lastTransitionTime": time}]});
            cluster.apply(&operator);
        }
    };
    // The controller manager's operator finishes after the handover that it is asked to.
    let finish = || complete(&k8s_openapi::jiff::Timestamp::now().to_string());
    complete("2020-01-01T00:00:00Z");
    cluster.apply(&object(
        "config.openshift.io/v1",
        "ClusterOperator",
        "machine-config",
        json!({}),
    ));
    cluster
        .request(
            "POST",
            THEIRS,
            &object(
                "config.openshift.io/v1",
                "Node",
                "cluster",
                json!({"workerLatencyProfile": "Default"}),
            ),
        )
        .unwrap();
    let theirs = || cluster.request("GET", &format!("{THEIRS}/cluster"), &Value::Null).unwrap();
    let wait = |expected| wait_for_condition(cluster, "NodeConfig", "cluster", expected);
    cluster.install("applier.enabled=true,operator.manageOpenShiftNodeConfig=true");
    cluster.apply(&pool("worker", &["worker"]));
    cluster.apply(&machine_config("m", "worker", &["a"]));
    cluster.apply(&ready_node("w1", "role/worker"));
    cluster.apply(&ready_node("cp", "node-role.kubernetes.io/control-plane"));
    let mut spec = json!({"workerLatencyProfile": "LowUpdateSlowReaction", "cgroupMode": "v2"});
    cluster.apply(&node_config(spec.clone()));
    let not_allowed = operator(cluster, "--settle-time=0s");
    assert_contains(&wait("Applied=False/ManagedByMCO"), &["operator.manageOpenShiftNodeConfig"]);
    wait_for_event(cluster, "worker", "rollout is off");
    assert_eq!(theirs()["metadata"]["generation"], 1);
    drop(not_allowed);

    let _operator = operator(cluster, "--manage-openshift-node-config --settle-time=0s");
    wait_until(
        "the wait to be named",
        || wait("Applied=False/HandedOver"),
        |text| text.contains("waiting for KubeControllerManager"),
    );
    assert_eq!(theirs()["spec"], json!({"workerLatencyProfile": MEDIUM, "cgroupMode": "v2"}));
    let reach = |done: &dyn Fn() -> bool| {
        wait_for(
            || {
                finish();
                done()
            },
            true,
        )
    };
    reach(&|| condition(&cluster.get("NodeConfig", "cluster"), "Applied")["status"] == "True");
    assert_eq!(theirs()["spec"], spec);

    (spec["eventedPleg"], spec["controlPlaneProbes"]) = ("Enabled".into(), json!({}));
    cluster.patch("NodeConfig", "cluster", json!({"spec": spec}));
    assert_contains(&wait("Degraded=True/Unsupported"), &["eventedPleg and controlPlaneProbes"]);
    assert_eq!(
        (cluster.names("NodeState").len(), cluster.names("MachineConfig")),
        (0, vec!["m".to_owned()])
    );
    assert!(cluster.get("MachineConfigPool", "worker")["status"].is_null());

    cluster.delete("NodeConfig", "cluster");
    wait_for(|| theirs()["spec"].take(), json!({"workerLatencyProfile": MEDIUM}));
    reach(&|| cluster.names("NodeConfig").is_empty());
    assert_eq!(
        json!([theirs()["spec"], theirs()["metadata"]["annotations"]]),
        json!([{"workerLatencyProfile": "Default"}, null])
    );
}

fn on_openshifts_crds_others_objects_are_left_alone() {
    let cluster = &cluster_with_openshifts_crds();
    let crd = || {
        cluster.get("CustomResourceDefinition", "machineconfigs.machineconfiguration.openshift.io")
    };
    let theirs = crd();
    cluster.install("applier.enabled=true,machineConfigAPI.install=true");
    assert_eq!(crd(), theirs);
    let first = operator(cluster, "");
    settle_tuning(cluster);
    assert_eq!(cluster.names("MachineConfigPool").len(), 0, "default pools are for our own CRD");

    // The CRDs alone prove nothing, so the cgroup mode is ours to write until MCO shows itself.
    cluster.apply(&pool("worker", &["worker"]));
    cluster.apply(&node_config(json!({"cgroupMode": "v2"})));
    wait_for(|| cluster.names("MachineConfig"), ["97-nodesmith-cgroup-worker"]);
    cluster.apply(&object(
        "config.openshift.io/v1",
        "ClusterOperator",
        "machine-config",
        json!({}),
    ));
    wait_for_condition(cluster, "NodeConfig", "cluster", "Applied=False/ManagedByMCO");
    cluster.delete("MachineConfig", "97-nodesmith-cgroup-worker");

    let ignition = json!({"ignition": {"version": "3.2.0", "config": {"replace": {"verification": {}}}}, "storage": {}});
    let mut nto = object(
        MACHINE_CONFIG,
        "MachineConfig",
        "50-nto-worker",
        json!({"kernelArguments": ["a", "b"], "config": ignition, "fips": false}),
    );
    nto["metadata"]["labels"] = json!({ROLE_LABEL: "worker"});
    nto["metadata"]["annotations"] = map("tuned.openshift.io/generated-by-controller-version=4.20");
    let nto = cluster.apply(&nto);
    let mco = cluster.apply(&object(
        MACHINE_CONFIG,
        "MachineConfig",
        "97-worker-generated-kubelet",
        json!({"kernelArguments": null}),
    ));
    cluster.apply(&node("w1", "role/worker"));
    cluster.apply(&tuning("t", "worker", "[bootloader]\ncmdline=a c"));
    assert_contains(
        &wait_for_condition(cluster, "NodeTuning", "t", "Degraded=True/ManagedByNTO"),
        &["50-nto-worker", "adoptNtoMachineConfigs"],
    );
    assert_eq!(cluster.list("MachineConfig"), [nto.clone(), mco.clone()]);
    cluster.delete("NodeTuning", "t");
    wait_for(|| cluster.list("MachineConfig"), [nto.clone(), mco.clone()]);
    drop(first);

    let _adopting = operator(cluster, "--adopt-nto-machine-configs");
    cluster.apply(&tuning("t", "worker", "[bootloader]\ncmdline=a c"));
    assert_contains(
        &wait_for_condition(cluster, "NodeTuning", "t", "Degraded=True/AdoptionRefused"),
        &["added [c], removed [b]"],
    );
    assert_eq!(cluster.list("MachineConfig"), [nto.clone(), mco.clone()]);
    cluster.apply(&tuning("t", "worker", "[bootloader]\ncmdline=a b"));
    wait_for_event(cluster, "t", "adopted MachineConfig 50-nto-worker");
    let adopted = cluster.get("MachineConfig", "50-nto-worker");
    assert_eq!(
        (&adopted["spec"], &adopted["metadata"]["generation"]),
        (&nto["spec"], &nto["metadata"]["generation"])
    );
    cluster.apply(&tuning("t", "worker", "[bootloader]\ncmdline=a b c"));
    wait_for(|| arguments(cluster, "50-nto-worker"), "a b c");
    assert_eq!(cluster.list("MachineConfig")[1..], [mco]);
}

fn public_tuned_files_work_or_say_what_is_missing(cluster: &Cluster) {
    let apply = |file: &str| {
        let mut tuned = read(peer_file(&format!("public/{file}.yaml"))).remove(0);
        (tuned["apiVersion"], tuned["kind"]) =
            ("nodesmith.io/v1alpha1".into(), "NodeTuning".into());
        let path = cluster.path("tuned.json");
        std::fs::write(&path, tuned.to_string()).unwrap();
        cluster.run("kubectl", &["apply", "--filename", path.to_str().unwrap()]).unwrap();
        tuned["metadata"]["name"].as_str().unwrap().to_owned()
    };
    let wait = |name: &str, expected| wait_for_condition(cluster, "NodeTuning", name, expected);
    let rt = || arguments(cluster, "50-nodesmith-worker-rt");
    cluster.apply(&pool("worker-rt", &["worker", "worker-rt"]));
    add_node(cluster, "w1", "role/worker-rt", cpus("0-3"));
    let _operator = operator(cluster, "");

    let realtime = apply("nto-realtime-mc");
    let expected = "skew_tick=1 tsc=reliable rcupdate.rcu_normal_after_boot=1 isolcpus=managed_irq,domain,1 \
        intel_pstate=disable nosoftlockup systemd.cpu_affinity=0,2,3";
    wait_for(rt, expected);
    let pages = apply("nto-hugepages");
    wait(&pages, "Valid=True/AsExpected");
    for name in [&realtime, &pages] {
        assert_contains(
            &cluster.get("NodeTuning", name)["status"]["warnings"].to_string(),
            &["not carried out", "[sysctl]", "[sysfs]"],
        );
    }
    assert_contains(
        &wait(&apply("nto-ingress"), "Degraded=True/PodLabelsOff"),
        &["operator.matchPodLabels"],
    );
    let telco = wait(&apply("telco-ran-performance-patch"), "Valid=False/InvalidConfiguration");
    assert_contains(
        &telco,
        &[r#"no profile "openshift-node-performance-openshift-node-performance-profile""#, "$mcp"],
    );
    assert_contains(
        &wait(&apply("nto-kernel-parameter-child"), "Valid=False/InvalidConfiguration"),
        &["remove-parent"],
    );
    assert_eq!(rt(), expected);
    apply("nto-kernel-parameter-parent");
    wait_for(rt, "nto.e2e.parent.keep nto.e2e.child.add1 nto.e2e.child.add2");
}
