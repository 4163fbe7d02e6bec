use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Taint;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube_derive::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Rules that turn features into labels, annotations, taints and extended resources.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[kube(
    group = "nfd.k8s-sigs.io",
    version = "v1alpha1",
    kind = "NodeFeatureRule",
    shortname = "nfr",
    status = "NodeFeatureRuleStatus",
    doc = "Rules that run on every node's features. Objects run in name order, and later outputs win.",
    printcolumn(
        name = "Valid",
        type_ = "string",
        json_path = ".status.conditions[?(@.type=='Valid')].status"
    ),
    printcolumn(name = "Nodes", type_ = "integer", json_path = ".status.matchedNodes"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
pub struct NodeFeatureRuleSpec {
    /// The rules, in the order that they run.
    pub rules: Vec<Rule>,
}

/// One rule. Without matchers it matches every node.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Rule {
    /// Names the rule in status and logs.
    pub name: String,
    /// Labels to set. A value `@domain.feature.element` stands for that attribute.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    /// A Go template over the matched elements that gives more labels, as `name=value` lines.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub labels_template: String,
    /// Annotations to set.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<String, String>,
    /// Values that later rules can match in the feature `rule.matched`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub vars: BTreeMap<String, String>,
    /// A Go template over the matched elements that gives more vars, as `name=value` lines.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub vars_template: String,
    /// Taints to set, if the operator runs with `enableTaints`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub taints: Vec<Taint>,
    /// Extended resources to set. A value `@domain.feature.element` stands for that attribute.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub extended_resources: BTreeMap<String, String>,
    /// Terms that must all match.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub match_features: Vec<FeatureTerm>,
    /// Alternatives, of which at least one must match.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub match_any: Vec<Alternative>,
}

/// One branch of `matchAny`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Alternative {
    /// Terms that must all match.
    pub match_features: Vec<FeatureTerm>,
}

/// A test of one feature.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FeatureTerm {
    /// The feature, as `<domain>.<feature>`.
    pub feature: String,
    /// Tests by element name. All must hold, for an instance feature on the same instance.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub match_expressions: Option<BTreeMap<String, MatchExpression>>,
    /// A test that the name of at least one element must pass.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub match_name: Option<MatchExpression>,
}

/// A test of one value.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct MatchExpression {
    /// The operator.
    pub op: MatchOp,
    /// Operands: one or more for `In`, `NotIn` and `InRegexp`, one for a comparison, two for a range.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub value: Vec<String>,
    /// `version` compares versions. Left out, comparisons and ranges take integers.
    #[serde(default, rename = "type", skip_serializing_if = "String::is_empty")]
    pub value_type: String,
}

/// The operators of a match expression.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[expect(missing_docs, reason = "the names are the documentation")]
pub enum MatchOp {
    In,
    NotIn,
    InRegexp,
    Exists,
    DoesNotExist,
    Gt,
    Ge,
    Lt,
    Le,
    GtLt,
    GeLe,
    IsTrue,
    IsFalse,
}

/// What the rules did on the cluster's nodes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NodeFeatureRuleStatus {
    /// `Valid` is false while a rule has an error or a rejected output.
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
    /// The number of nodes that at least one of the rules matches.
    #[serde(default)]
    pub matched_nodes: i32,
    /// One entry a rule, in the order of `spec.rules`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rules: Vec<RuleStatus>,
}

/// What one rule did.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RuleStatus {
    /// The rule's name.
    pub name: String,
    /// The number of nodes that it matches.
    pub matched_nodes: i32,
    /// Why it could not be evaluated. The five most common reasons are listed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub errors: Vec<RuleProblem>,
    /// Outputs that were not set, each with the reason. The five most common are listed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rejected: Vec<RuleProblem>,
    /// Likely mistakes, such as a feature that no node has.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

/// One thing that went wrong with a rule.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RuleProblem {
    /// What went wrong.
    pub message: String,
    /// On how many nodes. It is 0 for a mistake in the rule that no node has reached.
    pub nodes: i32,
    /// The first such node by name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub example_node: Option<String>,
}
