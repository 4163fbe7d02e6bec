//! How an object is named, found in a list, and spoken of in an Event.

use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference};
use kube::{Resource, ResourceExt};

use crate::message::shorten;

const MAX_MESSAGE_BYTES: usize = 4096;

/// The objects of one kind, sorted by name and then by namespace.
pub type Objects<K> = Vec<Arc<K>>;

/// Identifies one object.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectId {
    pub api_version: String,
    pub kind: String,
    pub namespace: Option<String>,
    pub name: String,
    pub uid: Option<String>,
}

/// An object at the version that was read. A write that carries it fails on any other version.
#[derive(Clone, Debug, PartialEq)]
pub struct Seen {
    pub name: String,
    pub uid: Option<String>,
    pub resource_version: Option<String>,
}

/// A Kubernetes Event.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Event {
    pub object: ObjectId,
    pub is_warning: bool,
    pub reason: &'static str,
    pub message: String,
}

impl ObjectId {
    pub fn of<K: Resource<DynamicType = ()>>(object: &K) -> Self {
        Self {
            namespace: object.namespace(),
            uid: object.uid(),
            ..Self::named::<K>(name_of(object))
        }
    }

    pub fn named<K: Resource<DynamicType = ()>>(name: &str) -> Self {
        let (api_version, kind) = (K::api_version(&()).into(), K::kind(&()).into());
        Self { api_version, kind, namespace: None, name: name.into(), uid: None }
    }

    pub fn warning(self, reason: &'static str, message: &str) -> Event {
        let message = shorten(message, MAX_MESSAGE_BYTES);
        Event { object: self, is_warning: true, reason, message }
    }

    pub fn normal(self, reason: &'static str, message: &str) -> Event {
        Event { is_warning: false, ..self.warning(reason, message) }
    }
}

impl Seen {
    pub fn of(object: &impl Resource) -> Self {
        Self {
            name: name_of(object).into(),
            uid: object.uid(),
            resource_version: object.resource_version(),
        }
    }
}

pub fn name_of(object: &impl Resource) -> &str {
    object.meta().name.as_deref().unwrap_or_default()
}

pub fn namespace_of(object: &impl Resource) -> &str {
    object.meta().namespace.as_deref().unwrap_or_default()
}

/// Where an object is in a sorted list, or where it belongs.
pub fn position<K: Resource>(all: &[Arc<K>], name: &str, namespace: &str) -> Result<usize, usize> {
    all.binary_search_by(|one| (name_of(&**one), namespace_of(&**one)).cmp(&(name, namespace)))
}

/// A cluster-scoped object of a sorted list.
pub fn find<'a, K: Resource>(all: &'a [Arc<K>], name: &str) -> Option<&'a K> {
    Some(&all[position(all, name, "").ok()?])
}

/// Adds the object to a sorted list, or replaces the one of its name.
pub fn put<K: Resource>(all: &mut Objects<K>, object: K) {
    match position(all, name_of(&object), namespace_of(&object)) {
        Ok(at) => all[at] = Arc::new(object),
        Err(at) => all.insert(at, Arc::new(object)),
    }
}

pub fn remove<K: Resource>(all: &mut Objects<K>, name: &str, namespace: &str) {
    if let Ok(at) = position(all, name, namespace) {
        all.remove(at);
    }
}

/// The metadata for a write of the object of this name, with which a Node is to own it. A Node that
/// was made again must own it anew, or the garbage collector takes it.
pub fn owned_by(node: &impl Resource, stored: Option<&ObjectMeta>) -> ObjectMeta {
    let name = name_of(node).to_owned();
    let owner = OwnerReference {
        api_version: "v1".into(),
        kind: "Node".into(),
        name: name.clone(),
        uid: node.uid().unwrap_or_default(),
        ..OwnerReference::default()
    };
    ObjectMeta {
        name: Some(name),
        owner_references: Some(vec![owner]),
        ..stored.cloned().unwrap_or_default()
    }
}

/// The label selector of one of the chart's programs.
pub fn component(program: &str) -> String {
    format!("app.kubernetes.io/name=nodesmith,app.kubernetes.io/component={program}")
}
