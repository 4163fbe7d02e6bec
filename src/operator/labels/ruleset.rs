//! Everything that is the same for every node: compiled rules and groups, and the config.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use k8s_openapi::api::core::v1::Namespace;
use kube::core::PartialObjectMeta;
use kube::{Resource, ResourceExt};

use super::tracking::Tracking;
use crate::api::{NodeFeatureGroup, NodeFeatureRule};
use crate::model::object::ObjectId;
use crate::model::views::Guarded;
use crate::operator::{Config, Options};
use crate::rules::{Evaluations, Policy, Rule};

/// Each list is sorted by name.
#[derive(Default)]
pub struct Inputs {
    pub rules: Vec<Arc<Guarded<NodeFeatureRule>>>,
    pub groups: Vec<Arc<Guarded<NodeFeatureGroup>>>,
    pub namespaces: Vec<Arc<PartialObjectMeta<Namespace>>>,
}

pub struct RuleSet {
    /// Changes whenever a node's result could.
    pub epoch: u64,
    pub config: Arc<Config>,
    pub policy: Policy,
    pub tracking: Tracking,
    pub own_namespace: String,
    pub startup_taint: String,
    /// The namespaces whose NodeFeatures count, if not all do.
    pub namespaces: Option<BTreeSet<String>>,
    pub objects: Vec<Arc<Compiled>>,
    pub groups: Vec<Arc<Compiled>>,
    pub reads_node_labels: bool,
    pub evaluations: Evaluations,
}

/// One generation of a NodeFeatureRule or a NodeFeatureGroup.
pub struct Compiled {
    pub id: ObjectId,
    pub generation: Option<i64>,
    pub rules: Vec<Rule>,
    /// Why the object could not be decoded. It has no rules then.
    pub malformed: Option<String>,
}

impl RuleSet {
    pub fn reads_node_label(&self, key: &str) -> bool {
        self.objects
            .iter()
            .chain(&self.groups)
            .flat_map(|object| &object.rules)
            .any(|rule| rule.reads_node_label(key))
    }

    /// Gives `previous` back when only statuses have changed.
    pub fn build(
        inputs: &Inputs,
        config: Arc<Config>,
        options: &Options,
        own_namespace: &str,
        previous: Option<&Arc<Self>>,
    ) -> Arc<Self> {
        let known = previous.iter().flat_map(|old| old.objects.iter().chain(&old.groups));
        let known: HashMap<_, _> = known.map(|old| ((&old.id, old.generation), old)).collect();
        let objects = compile(&inputs.rules, &known, |object| Rule::all(&object.spec.rules));
        let groups = compile(&inputs.groups, &known, |group| {
            Rule::all_of_group(&group.spec.feature_group_rules)
        });
        let namespaces =
            config.restrictions.node_feature_namespace_selector.as_ref().map(|selector| {
                let selected = inputs.namespaces.iter().filter(|one| {
                    selector.0.matches(|key| one.labels().get(key).map(String::as_str))
                });
                selected.map(|namespace| namespace.name_any()).collect()
            });
        let same = |a: &[Arc<Compiled>], b: &[Arc<Compiled>]| {
            a.iter().map(Arc::as_ptr).eq(b.iter().map(Arc::as_ptr))
        };
        if let Some(old) = previous
            && Arc::ptr_eq(&old.config, &config)
            && same(&old.objects, &objects)
            && same(&old.groups, &groups)
            && old.namespaces == namespaces
        {
            return old.clone();
        }
        let reads_node_labels = objects
            .iter()
            .chain(&groups)
            .flat_map(|object| &object.rules)
            .any(Rule::reads_node_labels);
        Arc::new(Self {
            epoch: previous.map_or(0, |old| old.epoch + 1),
            policy: config.policy(options.keep_bare_names),
            tracking: Tracking::new(&options.instance, options.keep_bare_names),
            own_namespace: own_namespace.to_owned(),
            startup_taint: options.hosts.startup_taint.clone(),
            reads_node_labels,
            evaluations: Evaluations::default(),
            config,
            namespaces,
            objects,
            groups,
        })
    }
}

fn compile<K: Resource<DynamicType = ()>>(
    objects: &[Arc<Guarded<K>>],
    known: &HashMap<(&ObjectId, Option<i64>), &Arc<Compiled>>,
    rules: impl Fn(&K) -> Vec<Rule>,
) -> Vec<Arc<Compiled>> {
    let one = |object: &Arc<Guarded<K>>| {
        let (mut id, generation) = (ObjectId::of(&**object), object.meta().generation);
        if id.kind == "NodeFeatureRule" && id.namespace.is_some() {
            id.api_version = crate::nfd::OPENSHIFT_API.into();
        }
        let malformed = object.0.as_ref().err().map(|invalid| invalid.error.clone());
        // A status can make an object malformed, or sound again, within one generation.
        let same = known.get(&(&id, generation)).filter(|old| old.malformed == malformed);
        same.copied().cloned().unwrap_or_else(|| {
            Arc::new(Compiled {
                id,
                generation,
                rules: object.0.as_ref().map(&rules).unwrap_or_default(),
                malformed,
            })
        })
    };
    objects.iter().map(one).collect()
}
