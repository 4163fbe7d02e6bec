//! A NodeFeatureRule in the group of OpenShift's NFD. It has a namespace, by which it is told from the others.

use std::borrow::Cow;

use kube::Resource;
use kube::api::ObjectMeta;
use serde::Deserialize;

use super::guarded::Guarded;
use super::metadata::View;
use crate::api::NodeFeatureRule;

#[derive(Clone, Debug, Deserialize)]
pub struct OpenShiftRule(pub Guarded<NodeFeatureRule>);

impl View for OpenShiftRule {}

impl Resource for OpenShiftRule {
    type DynamicType = ();
    type Scope = kube::core::NamespaceResourceScope;

    fn kind(no_type: &()) -> Cow<'_, str> {
        NodeFeatureRule::kind(no_type)
    }

    fn group((): &()) -> Cow<'_, str> {
        "nfd.openshift.io".into()
    }

    fn version(no_type: &()) -> Cow<'_, str> {
        NodeFeatureRule::version(no_type)
    }

    fn plural(no_type: &()) -> Cow<'_, str> {
        NodeFeatureRule::plural(no_type)
    }

    fn meta(&self) -> &ObjectMeta {
        self.0.meta()
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        self.0.meta_mut()
    }
}
