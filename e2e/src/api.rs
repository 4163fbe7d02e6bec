//! An administrator's blocking client, for objects as JSON. A name is `name` or `namespace/name`.

use std::path::Path;

use axum::http::{Request, header};
use kube::config::Kubeconfig;
use kube::{Client, Config};
use serde_json::{Value, json};

use crate::RUNTIME;

const KINDS: [(&str, &str); 13] = [
    ("api/v1", "Node Namespace Event Pod ServiceAccount ConfigMap Secret"),
    ("apis/policy/v1", "PodDisruptionBudget"),
    ("apis/storage.k8s.io/v1", "VolumeAttachment"),
    ("apis/apps/v1", "Deployment DaemonSet"),
    ("apis/batch/v1", "Job CronJob"),
    ("apis/coordination.k8s.io/v1", "Lease"),
    ("apis/apiextensions.k8s.io/v1", "CustomResourceDefinition"),
    ("apis/nfd.k8s-sigs.io/v1alpha1", "NodeFeature NodeFeatureRule NodeFeatureGroup"),
    (
        "apis/nodesmith.io/v1alpha1",
        "NodeTuning NodeConfig NodeState HostReport RolloutPolicy PerformanceProfile SharedFeature \
         PoolRollout PoolRevision RevisionSource SealedFileSet CpuPin HostConfig",
    ),
    ("apis/topology.node.k8s.io/v1alpha2", "NodeResourceTopology"),
    ("apis/machineconfiguration.openshift.io/v1", "MachineConfig MachineConfigPool KubeletConfig"),
    ("apis/operator.openshift.io/v1", "KubeControllerManager KubeAPIServer"),
    ("apis/config.openshift.io/v1", "ClusterOperator"),
];

/// An empty name, as in `default/`, gives the collection.
pub fn path_of(kind: &str, name: &str) -> String {
    let (group, _) =
        KINDS.iter().find(|(_, kinds)| kinds.split(' ').any(|known| known == kind)).expect(kind);
    let (scope, name) = name.split_once('/').map_or((String::new(), name), |(namespace, name)| {
        (format!("/namespaces/{namespace}"), name)
    });
    format!(
        "/{group}{scope}/{}s/{name}",
        kind.to_lowercase().replace("policy", "policie").replace("topology", "topologie")
    )
    .trim_end_matches('/')
    .to_owned()
}

#[derive(Clone)]
pub struct Api(pub Client);

impl Api {
    pub fn new(kubeconfig: &Path) -> Self {
        RUNTIME.block_on(async {
            let file = Kubeconfig::read_from(kubeconfig).unwrap();
            let config = Config::from_custom_kubeconfig(file, &Default::default()).await.unwrap();
            Self(Client::try_from(config).unwrap())
        })
    }

    pub async fn send(&self, method: &str, path: &str, body: &Value) -> kube::Result<String> {
        let content_type = match method {
            "PATCH" if path.contains("fieldManager") => "application/apply-patch+yaml",
            "PATCH" => "application/merge-patch+json",
            _ => "application/json",
        };
        let request =
            Request::builder().method(method).uri(path).header(header::CONTENT_TYPE, content_type);
        let body = if body.is_null() { Vec::new() } else { body.to_string().into_bytes() };
        self.0.request_text(request.body(body).unwrap()).await
    }

    pub fn request(&self, method: &str, path: &str, body: &Value) -> kube::Result<Value> {
        RUNTIME
            .block_on(self.send(method, path, body))
            .map(|text| serde_json::from_str(&text).unwrap_or(text.into()))
    }

    /// Null if there is no such object.
    #[track_caller]
    pub fn get(&self, kind: &str, name: &str) -> Value {
        match self.request("GET", &path_of(kind, name), &Value::Null) {
            Err(kube::Error::Api(status)) if status.code == 404 => Value::Null,
            answer => answer.unwrap(),
        }
    }

    pub fn list(&self, kind: &str) -> Vec<Value> {
        self.get(kind, "")["items"].as_array().cloned().unwrap_or_default()
    }

    pub fn names(&self, kind: &str) -> Vec<String> {
        self.list(kind).iter().map(name_of).collect()
    }

    /// Creates the object, or replaces the one of its name.
    pub fn try_apply(&self, object: &Value) -> kube::Result<Value> {
        let (kind, name) = (object["kind"].as_str().unwrap(), name_of(object));
        let mut object = object.clone();
        loop {
            let current = self.get(kind, &name);
            let path = path_of(kind, &name);
            object["metadata"]["resourceVersion"] = current["metadata"]["resourceVersion"].clone();
            let (method, path) = if current.is_null() {
                ("POST", path.rsplit_once('/').unwrap().0)
            } else {
                ("PUT", &*path)
            };
            match self.request(method, path, &object) {
                Err(kube::Error::Api(status)) if status.code == 409 => {}
                answer => return answer,
            }
        }
    }

    #[track_caller]
    pub fn apply(&self, object: &Value) -> Value {
        self.try_apply(object).unwrap()
    }

    #[track_caller]
    pub fn patch(&self, kind: &str, name: &str, patch: Value) -> Value {
        self.request("PATCH", &path_of(kind, name), &patch).unwrap()
    }

    #[track_caller]
    pub fn patch_status(&self, kind: &str, name: &str, status: Value) {
        self.request(
            "PATCH",
            &format!("{}/status", path_of(kind, name)),
            &json!({"status": status}),
        )
        .unwrap();
    }

    #[track_caller]
    pub fn delete(&self, kind: &str, name: &str) {
        self.request("DELETE", &path_of(kind, name), &json!({"gracePeriodSeconds": 0})).unwrap();
    }
}

fn name_of(object: &Value) -> String {
    let parts = ["namespace", "name"].map(|field| object["metadata"][field].as_str());
    parts.into_iter().flatten().collect::<Vec<_>>().join("/")
}
