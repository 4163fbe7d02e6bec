//! What the operator would do, and why it did what it did, from the reconcilers' own plans.
//! Nothing here writes to the cluster.

pub mod explain;
pub mod overview;
pub mod plan;
mod snapshot;
mod workloads;

use std::collections::HashMap;
use std::sync::Arc;

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::ListParams;
use kube::{Api, Client, ResourceExt};

pub use snapshot::Snapshot;

use super::cache::{FeatureView, NodeView, component};
use super::context::{Result, send};
use super::labels::ruleset::{Inputs, RuleSet};
use super::tuning::select::Host;
use super::{Config, Options};

/// How the operator is set up.
pub struct Setup {
    pub config: Arc<Config>,
    pub options: Options,
    pub namespace: String,
}

/// The chart's release, as found in a cluster.
#[derive(Default)]
pub struct Installation {
    pub namespace: String,
    pub arguments: Vec<String>,
    pub config_text: Option<String>,
}

/// The operators in `namespace`, or in any.
pub async fn installations(client: &Client, namespace: Option<&str>) -> Result<Vec<Installation>> {
    let api = namespace.map_or_else(
        || Api::<Deployment>::all(client.clone()),
        |name| Api::namespaced(client.clone(), name),
    );
    let mut all = Vec::new();
    for deployment in snapshot::list(api, ListParams::default().labels(&component("operator")))
        .await?
        .unwrap_or_default()
    {
        let (name, namespace) = (deployment.name_any(), deployment.namespace().unwrap_or_default());
        let maps = Api::<ConfigMap>::namespaced(client.clone(), &namespace);
        let map =
            send(|| format!("reading ConfigMap {namespace}/{name}"), maps.get_opt(&name)).await?;
        let arguments = deployment
            .spec
            .and_then(|spec| spec.template.spec?.containers.into_iter().next()?.args);
        let config_text = map.and_then(|map| map.data?.remove("nfd-master.conf"));
        all.push(Installation { namespace, arguments: arguments.unwrap_or_default(), config_text });
    }
    Ok(all)
}

impl Setup {
    pub fn needs_namespaces(&self) -> bool {
        self.config.restrictions.node_feature_namespace_selector.is_some()
    }

    fn rule_set(&self, snapshot: &Snapshot) -> Arc<RuleSet> {
        let inputs = Inputs {
            rules: snapshot.rules.clone(),
            namespaces: snapshot.namespaces.clone(),
            groups: Vec::new(),
        };
        RuleSet::build(&inputs, self.config.clone(), &self.options, &self.namespace, None)
    }

    fn hosts<'a>(&self, nodes: &'a [Arc<NodeView>], snapshot: &Snapshot) -> Vec<Host<'a>> {
        let features = features_by_node(snapshot);
        let mut pod_labels = HashMap::<_, Vec<_>>::new();
        for pod in snapshot.pods.iter().filter(|_| self.options.match_pod_labels) {
            pod_labels.entry(&*pod.node).or_default().push(pod.labels.clone());
        }
        let host = |node: &'a Arc<NodeView>| {
            let features = features.get(node.name()).map_or(&[][..], Vec::as_slice);
            Host::new(
                node,
                features,
                &self.namespace,
                pod_labels.remove(node.name()).unwrap_or_default(),
            )
        };
        nodes.iter().map(host).collect()
    }
}

fn features_by_node(snapshot: &Snapshot) -> HashMap<&str, Vec<Arc<FeatureView>>> {
    let mut all = HashMap::<_, Vec<_>>::new();
    for feature in &snapshot.features {
        all.entry(feature.node.as_deref().unwrap_or_default()).or_default().push(feature.clone());
    }
    all
}
