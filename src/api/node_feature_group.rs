use std::collections::BTreeMap;

use kube_derive::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Alternative, FeatureTerm};

/// The rules that decide a group's members.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[kube(
    group = "nfd.k8s-sigs.io",
    version = "v1alpha1",
    kind = "NodeFeatureGroup",
    shortname = "nfg",
    namespaced,
    status = "NodeFeatureGroupStatus",
    doc = "The nodes whose features match any of some rules. Needs the feature gate `NodeFeatureGroupAPI`.",
    printcolumn(name = "First", type_ = "string", json_path = ".status.nodes[0].name"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
pub struct NodeFeatureGroupSpec {
    /// A node that matches any of these is a member.
    pub feature_group_rules: Vec<GroupRule>,
}

/// One rule of a group.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GroupRule {
    /// Names the rule in Events.
    pub name: String,
    /// Values that the group's later rules can match in the feature `rule.matched`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub vars: BTreeMap<String, String>,
    /// A Go template over the matched elements that gives more vars, as `name=value` lines.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub vars_template: String,
    /// Terms that must all match.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub match_features: Vec<FeatureTerm>,
    /// Alternatives, of which at least one must match.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub match_any: Vec<Alternative>,
}

/// A group's members.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NodeFeatureGroupStatus {
    /// The members, by name.
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub nodes: Vec<GroupMember>,
}

/// One member of a group.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GroupMember {
    /// The Node's name.
    pub name: String,
}
