//! What every view drops of an object's metadata.

use std::fmt::Debug;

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

/// Metadata without `managedFields`, which can be as large as the object.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SlimMeta {
    name: Option<String>,
    namespace: Option<String>,
    uid: Option<String>,
    resource_version: Option<String>,
    generation: Option<i64>,
    pub labels: Pairs,
    pub annotations: Pairs,
}

impl SlimMeta {
    pub fn identity(self) -> ObjectMeta {
        let Self { name, namespace, uid, resource_version, generation, .. } = self;
        ObjectMeta { name, namespace, uid, resource_version, generation, ..Default::default() }
    }
}
