//! What every view drops of an object's metadata.

use std::fmt::Debug;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ManagedFieldsEntry;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::Resource;
use kube::api::ObjectMeta;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::compact::Pairs;

/// A kind of object, in the form that nodesmith keeps.
pub trait View:
    Resource<DynamicType = ()> + Clone + DeserializeOwned + Debug + Send + Sync + 'static
{
    /// Drops what no planner reads.
    fn trim(&mut self) {
        trim_metadata(self);
    }
}

pub fn trim_metadata(object: &mut impl Resource) {
    object.meta_mut().managed_fields = None;
    if let Some(annotations) = &mut object.meta_mut().annotations {
        annotations.remove("kubectl.kubernetes.io/last-applied-configuration");
    }
}

/// As [`trim_metadata`], but keeps the name of the field manager that last wrote the spec.
pub fn trim_but_for_author(object: &mut impl Resource) {
    let entries = object.meta_mut().managed_fields.take().unwrap_or_default().into_iter();
    let of_spec = entries.filter(|entry| {
        entry.fields_v1.as_ref().is_none_or(|fields| fields.0.get("f:spec").is_some())
    });
    let last = of_spec.max_by_key(|entry| entry.time.clone());
    trim_metadata(object);
    object.meta_mut().managed_fields =
        last.map(|entry| vec![ManagedFieldsEntry { fields_v1: None, ..entry }]);
}

/// The field manager that last wrote the spec of an object that [`trim_but_for_author`] has trimmed.
pub fn author_of(object: &impl Resource) -> Option<String> {
    object.meta().managed_fields.as_ref()?.first()?.manager.clone()
}

/// Metadata without `managedFields`, which can be as large as the object.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SlimMeta {
    pub creation_timestamp: Option<Time>,
    name: Option<String>,
    namespace: Option<String>,
    uid: Option<String>,
    resource_version: Option<String>,
    generation: Option<i64>,
    pub labels: Pairs,
    pub annotations: Pairs,
    pub owner_references: Vec<k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference>,
}

impl SlimMeta {
    pub fn identity(self) -> ObjectMeta {
        let Self { name, namespace, uid, resource_version, generation, .. } = self;
        ObjectMeta { name, namespace, uid, resource_version, generation, ..Default::default() }
    }
}
