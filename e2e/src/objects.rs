//! Objects in few words. Maps are written `a=1 b=2`.

use serde_json::{Map, Value, json};

pub const NODE_NAME_LABEL: &str = "nfd.node.kubernetes.io/node-name";
pub const ROLE_LABEL: &str = "machineconfiguration.openshift.io/role";

pub fn map(text: &str) -> Value {
    text.split_whitespace().map(|entry| entry.split_once('=').unwrap_or((entry, ""))).collect()
}

/// Takes `name` or `namespace/name`.
pub fn object(api_version: &str, kind: &str, name: &str, spec: Value) -> Value {
    let metadata = match name.split_once('/') {
        Some((namespace, name)) => json!({"namespace": namespace, "name": name}),
        None => json!({"name": name}),
    };
    json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec})
}

pub fn node(name: &str, labels: &str) -> Value {
    let mut node = object("v1", "Node", name, json!({}));
    node["metadata"]["labels"] = map(labels);
    node["status"] = json!({"capacity": {"cpu": "4"}, "nodeInfo": {"kubeletVersion": "v1.34.3"}});
    node
}

pub fn ready_node(name: &str, labels: &str) -> Value {
    let mut node = node(name, labels);
    node["status"]["conditions"] = json!([{"type": "Ready", "status": "True"}]);
    node
}

/// `name` includes the namespace.
pub fn pod(name: &str, node: &str) -> Value {
    object(
        "v1",
        "Pod",
        name,
        json!({"nodeName": node, "containers": [{"name": "main", "image": "none"}]}),
    )
}

pub fn machine_config(name: &str, role: &str, arguments: &[&str]) -> Value {
    let spec = json!({"kernelArguments": arguments});
    let mut config = object("machineconfiguration.openshift.io/v1", "MachineConfig", name, spec);
    config["metadata"]["labels"] = json!({ROLE_LABEL: role});
    config
}

pub fn nfd_object(kind: &str, name: &str, spec: Value) -> Value {
    object("nfd.k8s-sigs.io/v1alpha1", kind, name, spec)
}

/// `name` includes the namespace.
pub fn node_feature(name: &str, node: &str, spec: Value) -> Value {
    let mut feature = nfd_object("NodeFeature", name, spec);
    feature["metadata"]["labels"] = json!({NODE_NAME_LABEL: node});
    feature
}

/// The spec of a NodeFeature with attribute features.
pub fn attributes(features: &[(&str, &str)]) -> Value {
    let sets: Map<_, _> = features
        .iter()
        .map(|(name, values)| (name.to_string(), json!({"elements": map(values)})))
        .collect();
    json!({"features": {"attributes": sets}})
}

pub fn rules(name: &str, rules: Value) -> Value {
    nfd_object("NodeFeatureRule", name, json!({"rules": rules}))
}

/// A pool of the nodes with the label `role/<name>`, which takes the MachineConfigs of these roles.
pub fn pool(name: &str, roles: &[&str]) -> Value {
    let spec = json!({
        "nodeSelector": {"matchLabels": {format!("role/{name}"): ""}},
        "machineConfigSelector": {"matchExpressions": [{"key": ROLE_LABEL, "operator": "In", "values": roles}]},
    });
    object("machineconfiguration.openshift.io/v1", "MachineConfigPool", name, spec)
}

/// A NodeTuning with one profile of its own name, for the pool that takes `role`.
pub fn tuning(name: &str, role: &str, profile: &str) -> Value {
    let spec = json!({
        "profile": [{"name": name, "data": profile}],
        "recommend": [{"profile": name, "priority": 20, "machineConfigLabels": {ROLE_LABEL: role}}],
    });
    object("nodesmith.io/v1alpha1", "NodeTuning", name, spec)
}

/// It selects the nodes with these labels, or with none every node.
pub fn host_config(name: &str, labels: &str, mut spec: Value) -> Value {
    spec["nodeSelector"] = json!({"matchLabels": map(labels)});
    object("nodesmith.io/v1alpha1", "HostConfig", name, spec)
}

pub fn node_config(spec: Value) -> Value {
    object("nodesmith.io/v1alpha1", "NodeConfig", "cluster", spec)
}

/// The figures of the profile `Custom`.
pub fn latency(lease: i64, grace: i64) -> Value {
    json!({
        "nodeStatusUpdateFrequency": "4s",
        "nodeLeaseDurationSeconds": lease,
        "nodeMonitorGracePeriod": format!("{grace}s"),
        "notReadyTolerationSeconds": 20,
        "unreachableTolerationSeconds": 10,
    })
}

pub fn kubelet_config(name: &str, pool: &str, fields: Value) -> Value {
    let labels = map(&format!("pools.operator.machineconfiguration.openshift.io/{pool}"));
    let spec =
        json!({"machineConfigPoolSelector": {"matchLabels": labels}, "kubeletConfig": fields});
    object("machineconfiguration.openshift.io/v1", "KubeletConfig", name, spec)
}

/// A CRD that takes any content and has no status subresource.
pub fn schemaless_crd(api_version: &str, kind: &str, scope: &str) -> Value {
    let (group, version) = api_version.split_once('/').unwrap();
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let plural = format!("{}s", kind.to_lowercase());
    let spec = json!({
        "group": group,
        "scope": scope,
        "names": {"kind": kind, "plural": plural},
        "versions": [{"name": version, "served": true, "storage": true, "schema": schema}],
    });
    object(
        "apiextensions.k8s.io/v1",
        "CustomResourceDefinition",
        &format!("{plural}.{group}"),
        spec,
    )
}

/// The documents of a YAML file.
pub fn read(path: impl AsRef<std::path::Path>) -> Vec<Value> {
    let documents =
        serde_saphyr::from_str_multiple::<Value, Vec<_>>(&std::fs::read_to_string(path).unwrap());
    documents.unwrap().into_iter().filter(Value::is_object).collect()
}

/// A condition of the object's present generation, or null.
pub fn condition(object: &Value, type_: &str) -> Value {
    let conditions = object["status"]["conditions"].as_array().into_iter().flatten();
    let mut current = conditions
        .filter(|condition| condition["observedGeneration"] == object["metadata"]["generation"]);
    current.find(|condition| condition["type"] == type_).cloned().unwrap_or_default()
}

/// Moves a NodeFeature's large parts into SharedFeatures, as an agent does. A test holds the two together.
pub fn share(feature: &mut Value) -> Vec<Value> {
    let namespace = feature["metadata"]["namespace"].as_str().unwrap().to_owned();
    let mut shared = Vec::new();
    let mut take = |part: Value| {
        let content = part.to_string();
        let name = data_encoding::HEXLOWER
            .encode(ring::digest::digest(&ring::digest::SHA256, content.as_bytes()).as_ref());
        let is_large = content.len() >= 512;
        shared.extend(is_large.then(|| {
            object(
                "nodesmith.io/v1alpha1",
                "SharedFeature",
                &format!("{namespace}/{name}"),
                json!({"content": content}),
            )
        }));
        is_large
    };
    let spec = feature["spec"].as_object_mut().unwrap();
    for (kind, all) in spec["features"].as_object_mut().unwrap() {
        let stays = |name: &str| {
            name.starts_with("network.")
                || ["nodesmith.cpu", "cpu.model", "kernel.version"].contains(&name)
        };
        all.as_object_mut()
            .unwrap()
            .retain(|name, set| stays(name) || !take(json!({"features": {kind: {name: set}}})));
    }
    spec["features"].as_object_mut().unwrap().retain(|_, all| *all != json!({}));
    spec.retain(|field, labels| field != "labels" || !take(json!({"labels": labels})));
    let names = Vec::from_iter(shared.iter().filter_map(|one| one["metadata"]["name"].as_str()));
    feature["metadata"]["annotations"]["nodesmith.io/shared-features"] = names.join(",").into();
    shared
}
