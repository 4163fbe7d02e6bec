//! What the operator would do, and why it did what it did, by running its own code.
//! Nothing here writes to the cluster.

pub mod explain;
pub mod history;
mod node_problems;
mod overlay;
pub mod plan;
mod snapshot;
pub mod standing;
pub mod status;
mod turn;
pub mod verify;

use std::collections::HashMap;
use std::sync::Arc;

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::ListParams;
use kube::{Api, Client, ResourceExt};

pub use overlay::Written;
pub use snapshot::{Snapshot, mco_runs, unless_forbidden};

use crate::cluster::request::{Result, send};
use crate::model::object::component;
use crate::model::views::FeatureView;
use crate::operator::labels::ruleset::{Inputs, RuleSet};
use crate::operator::{Config, Options};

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
}

pub fn features_by_node(snapshot: &Snapshot) -> HashMap<&str, Vec<Arc<FeatureView>>> {
    let mut all = HashMap::<_, Vec<_>>::new();
    for feature in &snapshot.features {
        all.entry(feature.node.as_deref().unwrap_or_default()).or_default().push(feature.clone());
    }
    all
}
