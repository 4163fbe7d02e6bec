/// Makes a cluster-scoped resource of a struct with a field `metadata`. kube's derive needs a type
/// to inherit from, and cannot ask for metadata alone.
macro_rules! cluster_resource {
    ($type:ty: $kind:literal, $group:literal, $version:literal, $plural:literal, metadata_only = $only:literal) => {
        impl kube::Resource for $type {
            type DynamicType = ();
            type Scope = kube::core::ClusterResourceScope;

            fn kind((): &()) -> std::borrow::Cow<'_, str> {
                $kind.into()
            }

            fn group((): &()) -> std::borrow::Cow<'_, str> {
                $group.into()
            }

            fn version((): &()) -> std::borrow::Cow<'_, str> {
                $version.into()
            }

            fn plural((): &()) -> std::borrow::Cow<'_, str> {
                $plural.into()
            }

            fn metadata_api() -> bool {
                $only
            }

            fn meta(&self) -> &kube::api::ObjectMeta {
                &self.metadata
            }

            fn meta_mut(&mut self) -> &mut kube::api::ObjectMeta {
                &mut self.metadata
            }
        }
    };
}

pub(super) use cluster_resource;
