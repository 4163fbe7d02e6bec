//! The chart on a real API server: CRDs, RBAC and values.

use crate::support::*;

pub fn trials() -> Vec<Trial> {
    let mut all = trials![plain: crds_come_with_values_and_outlive_the_release, without_lookup_the_values_and_api_groups_choose_the_crds, reused_values_of_an_older_chart_keep_the_crds_and_warn];
    all.extend(trials![pooled: each_account_can_do_only_its_job, crds_refuse_bad_objects, values_are_checked_and_reach_the_pods]);
    all
}

fn crds_come_with_values_and_outlive_the_release() {
    let cluster = Cluster::start(Settings::default());
    cluster.install("nfdAPI.install=false");
    assert_eq!(cluster.names("CustomResourceDefinition").len(), 13);
    let operator = operator(&cluster, "");
    cluster.apply(&node("n1", ""));
    cluster.apply(&tuning("pages", "worker", "[bootloader]\ncmdline=hugepages=8"));
    let message = wait_for_condition(
        &cluster,
        "NodeTuning",
        "pages",
        "Degraded=True/MachineConfigAPIMissing",
    );
    assert_contains(&message, &["machineConfigAPI.install"]);

    // The same process takes up each API as it appears.
    cluster.install("applier.enabled=true");
    assert_eq!(cluster.names("CustomResourceDefinition").len(), 19);
    assert!(cluster.get("ServiceAccount", "default/nodesmith-applier").is_object());
    cluster.apply(&node_feature("default/n1", "n1", json!({"labels": {"gpu": "1"}})));
    wait_for(|| arguments(&cluster, "50-nodesmith-worker"), "hugepages=8");
    wait_for(|| labels(&cluster, "n1"), "F/gpu=1");
    wait_for(|| cluster.names("MachineConfigPool"), ["master", "worker"]);

    // An upgrade brings our own CRDs up to date.
    let newer = cluster.path("newer-chart");
    e2e::run(
        std::process::Command::new("cp")
            .arg("-r")
            .arg(e2e::repository("charts/nodesmith"))
            .arg(&newer),
    )
    .unwrap();
    let template = newer.join("templates/crds/nodetunings.nodesmith.io.yaml");
    std::fs::write(
        &template,
        std::fs::read_to_string(&template).unwrap().replace("name: Age", "name: Newer"),
    )
    .unwrap();
    cluster
        .run("helm", &["upgrade", "nodesmith", newer.to_str().unwrap(), "--reuse-values"])
        .unwrap();
    assert_contains(
        &cluster.get("CustomResourceDefinition", "nodetunings.nodesmith.io").to_string(),
        &["Newer"],
    );

    drop(operator);
    assert!(!cluster.run("helm", &["get", "hooks", "nodesmith"]).unwrap().contains("--prune"));
    cluster.run("helm", &["uninstall", "nodesmith", "--no-hooks"]).unwrap();
    assert_eq!(cluster.names("CustomResourceDefinition").len(), 19);
    assert_eq!(
        (labels(&cluster, "n1"), arguments(&cluster, "50-nodesmith-worker")),
        ("F/gpu=1".into(), "hugepages=8".into())
    );

    // Nothing runs the hook's pod here, so its command is run with its account.
    cluster.install("postDeleteCleanup=true");
    std::fs::write(
        cluster.path("hooks"),
        cluster.run("helm", &["get", "hooks", "nodesmith"]).unwrap(),
    )
    .unwrap();
    cluster
        .run("kubectl", &["apply", "--filename", cluster.path("hooks").to_str().unwrap()])
        .unwrap();
    let job = read(cluster.path("hooks")).into_iter().find(|hook| hook["kind"] == "Job").unwrap();
    let arguments = job["spec"]["template"]["spec"]["containers"][0]["args"].as_array().unwrap();
    cluster.write_kubeconfig(&cluster.path("prune"), "prune", None, &cluster.url);
    let mut prune = std::process::Command::new(BINARY);
    prune
        .args(arguments.iter().filter_map(Value::as_str))
        .arg("-kubeconfig")
        .arg(cluster.path("prune"));
    wait_until("the prune to succeed", || e2e::run(&mut prune), Result::is_ok).unwrap();
    assert_eq!(labels(&cluster, "n1"), "");
}

fn without_lookup_the_values_and_api_groups_choose_the_crds() {
    const APPLIER: &str = "applier.enabled=true";
    const OURS: &str = "machineconfiguration.openshift.io/v1,machineconfiguration.openshift.io/v1/MachineConfig,\
        nfd.k8s-sigs.io/v1alpha1,nodesmith.io/v1alpha1,sriovnetwork.openshift.io/v1";
    // Each case ends with the MachineConfig CRDs, the NFD CRDs, and whether pools may be created.
    for (values, served, expected) in [
        ("applier.enabled=false", "v1", (0, 3, true)),
        (APPLIER, "v1", (3, 3, true)),
        ("machineConfigAPI.install=auto", "v1", (3, 3, true)),
        ("applier.enabled=true,machineConfigAPI.install=null", "v1", (3, 3, true)),
        ("applier.enabled=true,machineConfigAPI.install=false", "v1", (0, 3, true)),
        ("applier.enabled=true,nfdAPI.install=false", "v1", (3, 0, true)),
        (APPLIER, OURS, (3, 3, true)),
        (APPLIER, "config.openshift.io/v1", (0, 3, false)),
        (APPLIER, "machineconfiguration.openshift.io/v1/ControllerConfig", (0, 3, false)),
        ("machineConfigAPI.install=true", "security.openshift.io/v1", (0, 3, false)),
        ("machineConfigAPI.install=auto", "operator.openshift.io/v1", (0, 3, false)),
    ] {
        let mut helm = e2e::tool("helm");
        helm.arg("template").arg(e2e::repository("charts/nodesmith"));
        helm.args(["--kube-version=1.31.0", "--set", values, "--api-versions", served]);
        let text = e2e::run(&mut helm).unwrap();
        let crds = |group| text.matches(&format!("\n  group: {group}\n")).count();
        let found = (
            crds("machineconfiguration.openshift.io"),
            crds("nfd.k8s-sigs.io"),
            text.contains("resources: [machineconfigpools], verbs: [create]"),
        );
        assert_eq!(found, expected, "{values} on {served}");
    }
}

fn reused_values_of_an_older_chart_keep_the_crds_and_warn() {
    const CRD: &str = "machineconfigs.machineconfiguration.openshift.io";
    let cluster = Cluster::start(Settings::default());
    // Chart 0.1.0 had false as its default, and let the applier override it.
    let older = cluster.path("older-chart");
    let chart = e2e::repository("charts/nodesmith");
    e2e::run(std::process::Command::new("cp").arg("-r").arg(chart).arg(&older)).unwrap();
    for (file, now, then) in [
        ("values.yaml", "install: null", "install: false"),
        ("templates/_helpers.tpl", r#"kindIs "invalid" $install"#, "not $install"),
    ] {
        let text = std::fs::read_to_string(older.join(file)).unwrap();
        assert_contains(&text, &[now]);
        write_file(&older, file, &text.replace(now, then));
    }
    let helm = |arguments: &[&str]| cluster.run("helm", arguments).unwrap();
    helm(&["install", "nodesmith", older.to_str().unwrap(), "--set=applier.enabled=true"]);
    cluster.wait_for_crds();
    let config = cluster.apply(&machine_config("m", "worker", &["a"]));

    let upgrade = |flag| {
        let notes = helm(&["upgrade", "nodesmith", "charts/nodesmith", flag]);
        assert_eq!(cluster.get("MachineConfig", "m"), config);
        let is_managed = helm(&["get", "manifest", "nodesmith"]).contains(&format!("name: {CRD}"));
        (is_managed, notes.contains("machineConfigAPI.install=auto"))
    };
    assert_eq!(upgrade("--reuse-values"), (false, true));
    assert_eq!(upgrade("--reset-then-reuse-values"), (true, false));
    // Helm can look here, so it knows that the CRDs are ours whatever else is served.
    cluster.apply(&schemaless_crd("config.openshift.io/v1", "ClusterOperator", "Cluster"));
    cluster.wait_for_crds();
    assert_eq!(upgrade("--reuse-values"), (true, false));
}

fn each_account_can_do_only_its_job(cluster: &Cluster) {
    for (account, namespace, verb, resource, expected) in [
        ("operator", "", "patch", "/nodes", true),
        ("operator", "", "delete", "/nodes", false),
        ("operator", "default", "get", "/secrets", false),
        ("operator", "default", "create", "/pods", false),
        ("operator", "", "update", "nodesmith.io/rolloutpolicies", false),
        ("operator", "vendor", "create", "nfd.k8s-sigs.io/nodefeatures", false),
        ("operator", "kube-system", "create", "coordination.k8s.io/leases", false),
        ("agent", "default", "update", "nfd.k8s-sigs.io/nodefeatures", true),
        ("agent", "vendor", "create", "nfd.k8s-sigs.io/nodefeatures", false),
        ("agent", "", "patch", "/nodes", false),
        ("agent", "", "list", "/nodes", false),
        ("agent", "", "create", "machineconfiguration.openshift.io/machineconfigs", false),
    ] {
        let (group, resource) = resource.split_once('/').unwrap();
        let review = json!({"spec": {
            "user": format!("system:serviceaccount:default:nodesmith-{account}"),
            "resourceAttributes": {"namespace": namespace, "verb": verb, "group": group, "resource": resource},
        }});
        let answer = cluster
            .request("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", &review)
            .unwrap();
        assert_eq!(answer["status"]["allowed"], expected, "{review}");
    }
}

fn crds_refuse_bad_objects(cluster: &Cluster) {
    let ours = |kind, name, spec| object("nodesmith.io/v1alpha1", kind, name, spec);
    for (object, expected) in [
        (ours("NodeConfig", "other", json!({})), "must be named cluster"),
        (node_config(json!({"workerLatencyProfile": "Slow"})), "workerLatencyProfile"),
        (node_config(json!({"cgroupMode": "v3"})), "cgroupMode"),
        (node_config(json!({"controlPlaneProbes": {"timeoutSeconds": 0}})), "timeoutSeconds"),
        (
            node_config(json!({"controlPlaneProbes": {"initialDelaySeconds": -1}})),
            "initialDelaySeconds",
        ),
        (
            ours("NodeTuning", "t", json!({"recommend": [{"profile": "p", "priority": -1}]})),
            "priority",
        ),
        (ours("NodeState", "n1", json!({"boot": {"kernelArguments": ["a"]}})), "revision"),
        (
            rules(
                "r",
                json!([{"name": "r", "matchFeatures": [{"feature": "a.b", "matchName": {"op": "Near"}}]}]),
            ),
            "Near",
        ),
    ] {
        assert_contains(&cluster.try_apply(&object).unwrap_err().to_string(), &[expected]);
    }
    cluster.apply(&node_config(json!({"cgroupMode": "", "controlPlaneProbes": {"initialDelaySeconds": 3600, "timeoutSeconds": 600}})));
}

fn values_are_checked_and_reach_the_pods(cluster: &Cluster) {
    let render =
        |values| cluster.run("helm", &["template", "edge", "charts/nodesmith", "--set", values]);
    for wrong in [
        "operator.replicas=3",
        "agent.livenessProbe.timeoutSeconds=0",
        "nfdAPI.install=maybe",
        "agent.config.sources.pci.deviceClassWhitelist={128}",
    ] {
        assert_contains(&render(wrong).unwrap_err(), &["schema"]);
    }
    let values = "operator.livenessProbe.initialDelaySeconds=7,operator.livenessProbe.timeoutSeconds=8,\
        agent.readinessProbe.periodSeconds=9,agent.readinessProbe.failureThreshold=4,agent.healthPort=9000,\
        operator.config.enableTaints=true,featureGates.NodeFeatureGroupAPI=true";
    std::fs::write(cluster.path("rendered"), render(values).unwrap()).unwrap();
    let objects = read(cluster.path("rendered"));
    let find = |kind: &str, name: &str| {
        objects.iter().find(|one| one["kind"] == kind && one["metadata"]["name"] == name).unwrap()
    };
    let (operator, agent) =
        (find("Deployment", "edge-nodesmith-operator"), find("DaemonSet", "edge-nodesmith-agent"));
    let container =
        |workload: &Value| workload["spec"]["template"]["spec"]["containers"][0].clone();
    assert_eq!(operator["spec"]["replicas"], 2);
    assert_eq!(
        find("ConfigMap", "edge-nodesmith-operator")["data"]["nfd-master.conf"],
        "enableTaints: true\n"
    );
    assert_eq!(
        container(operator)["livenessProbe"],
        json!({"grpc": {"port": 8082}, "initialDelaySeconds": 7, "timeoutSeconds": 8, "periodSeconds": 10, "failureThreshold": 3}),
    );
    let readiness = &container(agent)["readinessProbe"];
    assert_eq!(readiness["grpc"], json!({"port": 9000, "service": "readiness"}));
    assert_eq!([&readiness["periodSeconds"], &readiness["failureThreshold"]], [9, 4]);
    assert!(
        container(agent)["volumeMounts"]
            .as_array()
            .unwrap()
            .iter()
            .all(|mount| mount["readOnly"] == true)
    );
    assert!(!find("ClusterRole", "edge-nodesmith-operator").to_string().contains("\"pods\""));
    assert_contains(
        &container(operator)["args"].to_string(),
        &["--enable-leader-election", "NodeFeatureGroupAPI=true"],
    );
    // Each program gets ready on its pod's arguments.
    let arguments = |workload| {
        Vec::from_iter(
            container(workload)["args"].as_array().unwrap()[1..]
                .iter()
                .filter_map(Value::as_str)
                .map(String::from),
        )
    };
    cluster.operator(BINARY).args(arguments(operator)).start();
    cluster.agent(BINARY, "n1").args(arguments(agent)).args(["--host-root=/"]).start();
}
