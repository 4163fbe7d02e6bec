//! What many tests ask of a cluster.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};

pub use e2e::objects::*;
pub use e2e::{Cluster, Fault, Program, Proxy, Settings, wait_for, wait_until, write_file};
pub use libtest_mimic::Trial;
pub use serde_json::{Value, json};

pub(crate) use crate::{needing, trials};

pub const BINARY: &str = env!("CARGO_BIN_EXE_nodesmith");
pub const FEATURE: &str = "feature.node.kubernetes.io/";

pub fn peer_file(path: &str) -> PathBuf {
    Path::new(&std::env::var_os("PEER_FILES").unwrap()).join(path)
}

/// One of the programs that `e2e/fetch-clients` installs.
pub fn client_tool(name: &str) -> std::process::Command {
    std::process::Command::new(Path::new(&std::env::var_os("CLIENT_TOOLS").unwrap()).join(name))
}

/// The CRDs in a file of `PEER_FILES`. Without that folder, stand-ins for them: each has its API
/// version, kind and scope, and whether it has a status subresource.
pub fn peer_crds(file: &str, stand_ins: &[(&str, &str, &str, bool)]) -> Vec<Value> {
    if std::env::var_os("PEER_FILES").is_some_and(|folder| !folder.is_empty()) {
        return read(peer_file(&format!("crds/{file}")));
    }
    let stand_in = |&(api_version, kind, scope, has_status): &(_, _, _, bool)| {
        let mut crd = schemaless_crd(api_version, kind, scope);
        crd["spec"]["versions"][0]["subresources"] =
            json!({"status": has_status.then(|| json!({}))});
        crd
    };
    stand_ins.iter().map(stand_in).collect()
}

pub fn nfds_crds() -> Vec<Value> {
    const NFD: &str = "nfd.k8s-sigs.io/v1alpha1";
    let stand_ins = [
        (NFD, "NodeFeature", "Namespaced", false),
        (NFD, "NodeFeatureGroup", "Namespaced", true),
        (NFD, "NodeFeatureRule", "Cluster", false),
    ];
    peer_crds("nfd-api-crds.yaml", &stand_ins)
}

pub fn openshifts_crds() -> Vec<Value> {
    const MCO: &str = "machineconfiguration.openshift.io/v1";
    let files = [
        ("0000_80_machine-config_01_machineconfigs", (MCO, "MachineConfig", "Cluster", false)),
        (
            "0000_80_machine-config_01_machineconfigpools",
            (MCO, "MachineConfigPool", "Cluster", true),
        ),
        (
            "0000_10_config-operator_01_nodes-Default",
            ("config.openshift.io/v1", "Node", "Cluster", true),
        ),
    ];
    files.map(|(file, stand_in)| peer_crds(&format!("{file}.crd.yaml"), &[stand_in])).concat()
}

pub fn namespace(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
}

/// An operator with these flags, ready. Unless they say otherwise, it prunes at once.
#[track_caller]
pub fn operator(cluster: &Cluster, flags: &str) -> Program {
    cluster.operator(BINARY).args(["--prune-delay=0s"]).args(flags.split_whitespace()).start()
}

/// A Node with a NodeFeature from its agent.
pub fn add_node(cluster: &Cluster, name: &str, labels: &str, spec: Value) {
    cluster.apply(&node(name, labels));
    cluster.apply(&node_feature(&format!("default/{name}"), name, spec));
}

pub fn cpus(online: &str) -> Value {
    attributes(&[("nodesmith.cpu", &format!("online={online} present={online}"))])
}

/// A Node's labels as `a=1 b=2`, with NFD's default namespace cut to `F/`.
pub fn labels(cluster: &Cluster, node: &str) -> String {
    let node = cluster.get("Node", node);
    let labels = node["metadata"]["labels"].as_object().into_iter().flatten();
    let labels = labels
        .map(|(key, value)| format!("{}={}", key.replace(FEATURE, "F/"), value.as_str().unwrap()));
    labels.collect::<Vec<_>>().join(" ")
}

/// A Node's taints as sorted `key=value:Effect`.
pub fn taints(node: &Value) -> Vec<String> {
    let text = |taint: &Value| {
        let [key, value, effect] =
            ["key", "value", "effect"].map(|field| taint[field].as_str().unwrap_or_default());
        format!("{key}={value}:{effect}")
    };
    let mut taints: Vec<_> =
        node["spec"]["taints"].as_array().into_iter().flatten().map(text).collect();
    taints.sort();
    taints
}

pub fn version(cluster: &Cluster, kind: &str, name: &str) -> String {
    cluster.get(kind, name)["metadata"]["resourceVersion"].as_str().expect(name).to_owned()
}

/// A MachineConfig's arguments on one line, or `(absent)`.
pub fn arguments(cluster: &Cluster, name: &str) -> String {
    let config = cluster.get("MachineConfig", name);
    let arguments = config["spec"]["kernelArguments"].as_array().into_iter().flatten();
    let arguments: Vec<_> = arguments.map(|argument| argument.as_str().unwrap()).collect();
    if config.is_null() { "(absent)".into() } else { arguments.join(" ") }
}

/// Waits for a condition given as `Type=Status/Reason`, and gives its message.
#[track_caller]
pub fn wait_for_condition(cluster: &Cluster, kind: &str, name: &str, expected: &str) -> String {
    let (type_, _) = expected.split_once('=').unwrap();
    let text =
        |condition: &Value, field: &str| condition[field].as_str().unwrap_or_default().to_owned();
    let fits = |found: &Value| {
        format!("{type_}={}/{}", text(found, "status"), text(found, "reason")) == expected
    };
    text(&wait_until(expected, || condition(&cluster.get(kind, name), type_), fits), "message")
}

/// Waits for an Event about `object` whose message holds `text`.
#[track_caller]
pub fn wait_for_event(cluster: &Cluster, object: &str, text: &str) {
    let messages = || {
        let events = cluster
            .list("Event")
            .into_iter()
            .filter(|event| event["involvedObject"]["name"] == object);
        events.map(|event| event["message"].as_str().unwrap().to_owned()).collect::<Vec<_>>()
    };
    wait_until(text, messages, |messages| messages.iter().any(|message| message.contains(text)));
}

#[track_caller]
pub fn assert_contains(text: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| text.contains(part)), "{text:?} lacks some of {parts:?}");
}

/// Returns once the labels reconciler has evaluated every node on all that was written before.
///
/// Watches keep their order, so a new rule's count of nodes proves it. That needs our rule CRD.
#[track_caller]
pub fn settle_labels(cluster: &Cluster) {
    let name = unique("zz-barrier");
    let terms = json!([{"feature": "barrier.mark", "matchExpressions": {&name: {"op": "Exists"}}}]);
    add_node(cluster, &name, "", attributes(&[("barrier.mark", &name)]));
    cluster.apply(&rules(&name, json!([{"name": "barrier", "matchFeatures": terms}])));
    wait_for(|| cluster.get("NodeFeatureRule", &name)["status"]["matchedNodes"].take(), 1);
    cluster.delete("Node", &name);
    cluster.delete("NodeFeature", &format!("default/{name}"));
    cluster.delete("NodeFeatureRule", &name);
}

/// Returns once the tuning reconciler has made a whole pass after this call began.
#[track_caller]
pub fn settle_tuning(cluster: &Cluster) {
    let name = unique("zz-barrier");
    cluster.apply(&object("nodesmith.io/v1alpha1", "NodeTuning", &name, json!({})));
    wait_for_condition(cluster, "NodeTuning", &name, "Valid=True/AsExpected");
    cluster.delete("NodeTuning", &name);
}

/// Returns once the rollout has made two passes after this call began: enough to reserve a slot,
/// and to act on it. The default pools must exist already.
#[track_caller]
pub fn settle_rollout(cluster: &Cluster) {
    for _ in 0..2 {
        let name = unique("zz-barrier");
        cluster.apply(&pool(&name, &[&name]));
        wait_for_condition(cluster, "MachineConfigPool", &name, "Updated=True/AsExpected");
        cluster.delete("MachineConfigPool", &name);
    }
}

fn unique(prefix: &str) -> String {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    format!("{prefix}-{}", NEXT.fetch_add(1, Ordering::Relaxed))
}

/// Two labelled nodes and a MachineConfig, whose versions show if they were touched at all.
pub struct Witnesses(Vec<String>);

impl Witnesses {
    pub fn create(cluster: &Cluster) {
        cluster.apply(&pool("worker", &["worker"]));
        let terms = json!([{"feature": "nodesmith.cpu"}]);
        cluster.apply(&rules(
            "witness",
            json!([{"name": "r", "labels": {"ruled": "1"}, "matchFeatures": terms}]),
        ));
        Self::create_tuning(cluster);

        for name in ["witness-1", "witness-2"] {
            let mut spec = cpus("0-3");
            spec["labels"] = map("seen=1");
            add_node(cluster, name, "role/worker", spec);
        }
    }

    pub fn create_tuning(cluster: &Cluster) {
        cluster.apply(&tuning(
            "witness",
            "worker",
            "[bootloader]\ncmdline=cpus=${f:cpulist_invert:1}",
        ));
    }

    #[track_caller]
    pub fn once_settled(cluster: &Cluster) -> Self {
        wait_for(|| arguments(cluster, "50-nodesmith-worker"), "cpus=0,2,3");
        for name in ["witness-1", "witness-2"] {
            wait_for(|| labels(cluster, name), "F/ruled=1 F/seen=1 role/worker=");
        }
        Self(Self::versions(cluster))
    }

    fn versions(cluster: &Cluster) -> Vec<String> {
        let objects = [
            ("Node", "witness-1"),
            ("Node", "witness-2"),
            ("MachineConfig", "50-nodesmith-worker"),
        ];
        objects.map(|(kind, name)| version(cluster, kind, name)).into()
    }

    /// Also shows that both reconcilers work again.
    #[track_caller]
    pub fn assert_untouched(&self, cluster: &Cluster) {
        settle_labels(cluster);
        settle_tuning(cluster);
        assert_eq!(Self::versions(cluster), self.0);
    }
}

#[track_caller]
pub fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap_or_else(|| panic!("{list} is not a list"))
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
