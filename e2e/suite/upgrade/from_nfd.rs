//! On NFD's CRDs, which are the real ones with `PEER_FILES`: `docs/migration.md` step by step, and
//! vendors' rule files.

use std::path::Path;
use std::process::Command;

use e2e::Process;

use crate::support::*;

pub fn trials() -> Vec<Trial> {
    let mut all = trials![plain: the_documented_steps_move_no_label];
    all.extend(needing(
        "PEER_FILES",
        trials![pooled: our_crds_accept_what_nfds_accept, vendors_rules_label_a_fitting_node],
    ));
    all.extend(needing(
        "PEER",
        needing("PEER_FILES", trials![plain: the_real_nfd_is_taken_over_and_takes_back]),
    ));
    all
}

/// An NFD release in namespace `nfd`, the garbage collector, and a Node with a worker pod.
fn nfd_cluster() -> (Cluster, Process, Value) {
    let cluster = Cluster::start(Settings { namespace: "nfd", ..Settings::default() });
    nfds_crds().iter().for_each(|crd| drop(cluster.apply(crd)));
    cluster.wait_for_crds();
    let collector = cluster.start_garbage_collector();
    cluster
        .run(
            "helm",
            &["install", "nfd", "e2e/old-release", "--namespace=nfd", "--create-namespace"],
        )
        .unwrap();
    let mut node = node("n1", "team=db");
    node["metadata"]["annotations"] =
        map("volumes.kubernetes.io/controller-managed-attach-detach=true");
    cluster.apply(&node);
    let mut pod = object(
        "v1",
        "Pod",
        "nfd/nfd-worker-x",
        json!({"containers": [{"name": "main", "image": "none"}]}),
    );
    pod["metadata"]["ownerReferences"] =
        json!([owner(&cluster.get("DaemonSet", "nfd/nfd-worker"))]);
    let pod = cluster.apply(&pod);
    let taints = json!([{"key": "acme.io/t", "value": "1", "effect": "NoSchedule"}]);
    cluster.apply(&rules("vendor", json!([
        {"name": "all", "labels": {"acme.io/l": "1"}, "annotations": {"a": "1"}, "extendedResources": {"e": "2Gi"}, "taints": taints,
            "matchFeatures": [{"feature": "kernel.version"}]},
        {"name": "broken", "labelsTemplate": "{{ nope }}", "matchFeatures": [{"feature": "kernel.version"}]},
    ])));
    (cluster, collector, pod)
}

fn owner(object: &Value) -> Value {
    json!({"apiVersion": object["apiVersion"], "kind": object["kind"], "name": object["metadata"]["name"], "uid": object["metadata"]["uid"]})
}

fn wait_until_labelled(cluster: &Cluster) {
    let tracked = || {
        cluster.get("Node", "n1")["metadata"]["annotations"]["nfd.node.kubernetes.io/taints"].take()
    };
    wait_for(tracked, "acme.io/t=1:NoSchedule");
}

/// Runs the shell block of the page's step `number`.
fn step(cluster: &Cluster, number: u8) -> String {
    let page = std::fs::read_to_string(e2e::repository("docs/migration.md")).unwrap();
    let (_, section) = page.split_once(&format!("\n### {number}. ")).unwrap();
    let script = section.split_once("```sh\n").unwrap().1.split_once("```").unwrap().0;
    let tools = ["kubectl", "helm"]
        .map(|name| format!("{name}() {{ {:?} \"$@\"; }}\n", e2e::tool(name).get_program()));
    let mut shell = Command::new("bash");
    shell.args(["-ec", &(tools.concat() + script)]).current_dir(e2e::repository(""));
    shell
        .env("KUBECONFIG", cluster.path("kubeconfig"))
        .env("HOME", cluster.path(""))
        .env("VALUES", "/dev/null");
    e2e::run(shell.env("NAMESPACE", "nfd").env("RELEASE", "nfd")).unwrap()
}

/// Starts where NFD's master and worker have just been stopped, as the first step has it.
fn migrate(cluster: &Cluster) -> [Program; 2] {
    let (before, crds) = (cluster.get("Node", "n1"), cluster.list("CustomResourceDefinition"));
    step(cluster, 1);
    assert_eq!(cluster.get("Deployment", "nfd/nfd-master")["spec"]["replicas"], 0);
    step(cluster, 2);
    cluster.wait_for_crds();
    let mark = cluster.audit_mark();
    assert_eq!(step(cluster, 3), "n1\n");
    let agent = cluster.agent(BINARY, "n1").start();
    assert_eq!(step(cluster, 3).trim(), "");
    let operator = operator(cluster, "-enable-leader-election -enable-taints");
    step(cluster, 4);
    assert_eq!(cluster.get("Deployment", "nfd/nodesmith-operator")["spec"]["replicas"], 2);
    wait_for(|| cluster.names("Pod"), ["nfd/agent-n1"]);
    // NFD's CRD has no status, so the broken rule gets an Event, once every node is evaluated.
    wait_for_event(cluster, "vendor", "there is no function nope");
    assert_eq!(cluster.names("NodeFeature"), ["nfd/n1"]);
    assert_eq!(cluster.get("Node", "n1"), before);
    assert_eq!(cluster.writes_since(mark, "nodes").len(), 0);
    assert!(
        cluster
            .list("CustomResourceDefinition")
            .into_iter()
            .filter(|crd| crd["spec"]["group"] == "nfd.k8s-sigs.io")
            .eq(crds)
    );
    [operator, agent]
}

fn the_documented_steps_move_no_label() {
    let (cluster, _collector, pod) = &nfd_cluster();
    // Our own programs stand in for NFD's, as an administrator; the cases show that the Node is the same.
    let stand_in = |arguments: &str| {
        let mut command = Command::new(BINARY);
        command
            .args(arguments.split(' '))
            .args(["--metrics=0", "--grpc-health=0", "-kubeconfig"])
            .arg(cluster.path("kubeconfig"));
        as_worker_pod(&mut command, pod);
        Process::start(&mut command, &cluster.path("program-stand-in.log"))
    };
    assert!(
        stand_in("agent -oneshot -owner-refs=pod,ds -no-publish-features=nodesmith.cpu")
            .wait_for_exit()
            .success()
    );
    let master = stand_in("operator -enable-taints");
    wait_until_labelled(cluster);
    drop(master);
    cluster.request("DELETE", &e2e::path_of("Event", "default/"), &json!({})).unwrap();
    let [operator, _agent] = migrate(cluster);

    // What an NFD in another namespace left behind wins the merge, and is reported.
    cluster.apply(&namespace("elsewhere"));
    let mut leftover =
        node_feature("elsewhere/n1", "n1", json!({"labels": {"kernel-version.major": "2"}}));
    leftover["metadata"]["annotations"] = map("nfd.node.kubernetes.io/worker.version=v0.19.0");
    cluster.apply(&leftover);
    wait_for_event(cluster, "n1", "elsewhere/n1 wins over nfd/n1 on kernel-version.major");
    assert_eq!(operator.metric("nodesmith_nodefeatures_overriding"), Some(1.0));
}

fn as_worker_pod(command: &mut Command, pod: &Value) {
    command.env("NODE_NAME", "n1").env("KUBERNETES_NAMESPACE", "nfd");
    command
        .env("POD_NAME", "nfd-worker-x")
        .env("POD_UID", pod["metadata"]["uid"].as_str().unwrap());
}

/// `PEER` names nfd-master, with nfd-worker beside it.
fn the_real_nfd_is_taken_over_and_takes_back() {
    let (cluster, _collector, pod) = &nfd_cluster();
    let nfd = |program: &str, flag: &str| {
        let mut command =
            Command::new(Path::new(&std::env::var_os("PEER").unwrap()).with_file_name(program));
        command
            .args([flag, &format!("-port={}", e2e::free_port()), "-kubeconfig"])
            .arg(cluster.path("kubeconfig"));
        as_worker_pod(&mut command, pod);
        Process::start(&mut command, &cluster.path(&format!("program-{program}.log")))
    };
    assert!(nfd("nfd-worker", "-oneshot").wait_for_exit().success());
    let master = nfd("nfd-master", "-enable-taints");
    wait_until_labelled(cluster);
    drop(master);
    let theirs = cluster.get("NodeFeature", "nfd/n1")["spec"].take();
    drop(migrate(cluster));
    let mut ours = cluster.get("NodeFeature", "nfd/n1")["spec"].take();
    ours["features"]["attributes"].as_object_mut().unwrap().remove("nodesmith.cpu").unwrap();
    assert_eq!(ours, theirs);

    // The way back: NFD withdraws what only our tracking annotations can have told it about.
    cluster.apply(&rules("ours", json!([{"name": "r", "labels": {"acme.io/ours": "1"}}])));
    let ours = operator(cluster, "-enable-taints");
    wait_until("our label", || labels(cluster, "n1"), |labels| labels.contains("acme.io/ours"));
    drop(ours);
    cluster.delete("NodeFeatureRule", "ours");
    let _master = nfd("nfd-master", "-enable-taints");
    wait_until(
        "NFD to withdraw it",
        || labels(cluster, "n1"),
        |labels| !labels.contains("acme.io/ours") && labels.contains("acme.io/l"),
    );
}

fn our_crds_accept_what_nfds_accept(cluster: &Cluster) {
    fn constraints(schema: &Value) -> Value {
        let Some(fields) = schema.as_object() else { return schema.clone() };
        let is_a_note = |key: &str| ["description", "x-kubernetes-map-type"].contains(&key);
        fields
            .iter()
            .filter(|(key, _)| !is_a_note(key))
            .map(|(key, value)| (key.clone(), constraints(value)))
            .collect()
    }
    for theirs in read(peer_file("crds/nfd-api-crds.yaml")) {
        let ours =
            cluster.get("CustomResourceDefinition", theirs["metadata"]["name"].as_str().unwrap());
        let schema = "/spec/versions/0/schema/openAPIV3Schema";
        for part in [
            "/spec/names",
            "/spec/scope",
            &format!("{schema}/required"),
            &format!("{schema}/properties/spec"),
        ] {
            assert_eq!(
                ours.pointer(part).map(constraints),
                theirs.pointer(part).map(constraints),
                "{part}"
            );
        }
    }
}

fn vendors_rules_label_a_fitting_node(cluster: &Cluster) {
    for file in [
        "intel-plugins-rules",
        "intel-plugins-platform-rules",
        "intel-dra-qat-rules",
        "homelab-coral-rules",
    ] {
        cluster
            .run(
                "kubectl",
                &[
                    "apply",
                    "--filename",
                    peer_file(&format!("public/{file}.yaml")).to_str().unwrap(),
                ],
            )
            .unwrap();
    }
    let devices =
        ["0380 8086 56c0", "0380 8086 56c0", "0b40 8086 4940", "0880 1ac1 089a"].map(|ids| {
            let attributes: Value =
                ["class", "vendor", "device"].into_iter().zip(ids.split(' ')).collect();
            json!({"attributes": attributes})
        });
    let mut spec = attributes(&[
        ("cpu.security", "sgx.enabled=true sgx.epc=4096"),
        ("kernel.config", "X86_SGX=y"),
    ]);
    spec["features"]["instances"] = json!({"pci.device": {"elements": devices}});
    spec["features"]["flags"] = json!({
        "kernel.loadedmodule": {"elements": {"i915": {}, "intel_qat": {}, "vfio_pci": {}}},
        "cpu.cpuid": {"elements": {"SGX": {}, "SGXLC": {}}},
    });
    add_node(cluster, "n1", "", spec);
    let _operator = operator(cluster, "");
    let expected = "F/custom-google-coral=true F/qat=true gpu.intel.com/device-id.0380-56c0.count=2 \
        gpu.intel.com/device-id.0380-56c0.present=true gpu.intel.com/device.count=2 gpu.intel.com/family=Flex_Series \
        gpu.intel.com/product=Flex_170 intel.F/gpu=true intel.F/qat=true intel.F/sgx=true";
    wait_for(|| labels(cluster, "n1"), expected);
    assert_eq!(cluster.get("Node", "n1")["status"]["capacity"]["sgx.intel.com/epc"], "4096");
    for name in cluster.names("NodeFeatureRule") {
        wait_for_condition(cluster, "NodeFeatureRule", &name, "Valid=True/AsExpected");
    }
}
