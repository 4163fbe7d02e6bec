//! Keeps one object that cannot be decoded from hiding the others of its kind.

use std::borrow::Cow;

use kube::Resource;
use kube::api::ObjectMeta;
use kube::core::error_boundary::InvalidObject;
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

/// An object, or why it could not be decoded, so that one bad object does not fail its whole list.
/// kube's `DeserializeGuard` would itself fail on one that is nested too deeply.
#[derive(Clone, Debug)]
pub struct Guarded<K>(pub Result<K, InvalidObject>);

impl<'de, K: DeserializeOwned> Deserialize<'de> for Guarded<K> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Named {
            metadata: super::metadata::SlimMeta,
        }
        let text = Box::<RawValue>::deserialize(input)?;
        serde_json::from_str(text.get()).map(|object| Self(Ok(object))).or_else(|error| {
            let Named { metadata } = serde_json::from_str(text.get()).map_err(D::Error::custom)?;
            let labels = metadata.labels.iter().map(|(key, value)| (key.into(), value.into()));
            let metadata = ObjectMeta { labels: Some(labels.collect()), ..metadata.identity() };
            Ok(Self(Err(InvalidObject { error: error.to_string(), metadata })))
        })
    }
}

impl<K: Resource<DynamicType = ()>> Resource for Guarded<K> {
    type DynamicType = ();
    type Scope = K::Scope;

    fn kind(no_type: &()) -> Cow<'_, str> {
        K::kind(no_type)
    }

    fn group(no_type: &()) -> Cow<'_, str> {
        K::group(no_type)
    }

    fn version(no_type: &()) -> Cow<'_, str> {
        K::version(no_type)
    }

    fn plural(no_type: &()) -> Cow<'_, str> {
        K::plural(no_type)
    }

    fn meta(&self) -> &ObjectMeta {
        self.0.as_ref().map_or_else(|invalid| &invalid.metadata, K::meta)
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        self.0.as_mut().map_or_else(|invalid| &mut invalid.metadata, K::meta_mut)
    }
}
