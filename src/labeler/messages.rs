//! The messages of `labeler.Labeler/SetLabels`, as nfd-worker sends them up to v0.16.

use std::collections::BTreeMap;

use prost::Message;

use crate::api::{self, NodeFeatureSpec};

#[derive(Message)]
pub struct Request {
    #[prost(string, tag = "2")]
    pub node_name: String,
    #[prost(btree_map = "string, string", tag = "3")]
    labels: BTreeMap<String, String>,
    #[prost(message, optional, tag = "4")]
    features: Option<Features>,
}

#[derive(PartialEq, Message)]
struct Features {
    #[prost(btree_map = "string, message", tag = "1")]
    flags: BTreeMap<String, Flags>,
    #[prost(btree_map = "string, message", tag = "2")]
    attributes: BTreeMap<String, Attributes>,
    #[prost(btree_map = "string, message", tag = "3")]
    instances: BTreeMap<String, Instances>,
}

#[derive(PartialEq, Message)]
struct Flags {
    #[prost(btree_map = "string, message", tag = "1")]
    elements: BTreeMap<String, ()>,
}

/// An attribute feature, or one instance.
#[derive(PartialEq, Message)]
struct Attributes {
    #[prost(btree_map = "string, string", tag = "1")]
    elements: BTreeMap<String, String>,
}

#[derive(PartialEq, Message)]
struct Instances {
    #[prost(message, repeated, tag = "1")]
    elements: Vec<Attributes>,
}

fn convert<A, B>(all: BTreeMap<String, A>, one: impl Fn(A) -> B) -> BTreeMap<String, B> {
    all.into_iter().map(|(name, value)| (name, one(value))).collect()
}

impl From<Request> for NodeFeatureSpec {
    fn from(Request { labels, features, .. }: Request) -> Self {
        let Features { flags, attributes, instances } = features.unwrap_or_default();
        let instance = |one: Attributes| api::Instance { attributes: one.elements };
        let features = api::Features {
            flags: convert(flags, |set| api::FlagSet {
                elements: convert(set.elements, |()| api::Flag {}),
            }),
            attributes: convert(attributes, |set| api::AttributeSet { elements: set.elements }),
            instances: convert(instances, |set| api::InstanceSet {
                elements: set.elements.into_iter().map(instance).collect(),
            }),
        };
        Self { features, labels }
    }
}
