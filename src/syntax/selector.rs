//! Label selectors, checked once and matched against any kind of map.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;

use super::names;

#[derive(Clone, Debug, PartialEq)]
pub struct Selector(Vec<Requirement>);

#[derive(Clone, Debug, PartialEq)]
pub struct Requirement {
    pub key: String,
    /// Empty when only the key's presence counts.
    pub values: Vec<String>,
    pub negated: bool,
}

/// A requirement that Kubernetes would refuse.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("key {key:?}: {problem}")]
pub struct Invalid {
    key: String,
    problem: String,
}

impl Selector {
    pub fn new(selector: &LabelSelector) -> Result<Self, Invalid> {
        let labels = selector.match_labels.iter().flatten();
        let labels = labels.map(|(key, value)| Requirement::new(key, "In", vec![value.clone()]));
        let expressions = selector.match_expressions.iter().flatten().map(|expression| {
            let values = expression.values.clone().unwrap_or_default();
            Requirement::new(&expression.key, &expression.operator, values)
        });
        labels.chain(expressions).collect::<Result<_, _>>().map(Self)
    }

    pub fn requirements(&self) -> &[Requirement] {
        &self.0
    }

    /// An empty selector matches everything.
    pub fn matches<'a>(&self, label: impl Fn(&str) -> Option<&'a str>) -> bool {
        self.0.iter().all(|Requirement { key, values, negated }| {
            let listed = |value| values.is_empty() || values.iter().any(|known| known == value);
            label(key).is_some_and(listed) != *negated
        })
    }
}

impl Requirement {
    fn new(key: &str, operator: &str, values: Vec<String>) -> Result<Self, Invalid> {
        let problem = |problem: &str| Invalid { key: key.into(), problem: problem.into() };
        names::check_key(key).map_err(problem)?;
        values.iter().try_for_each(|value| names::check_value(value)).map_err(problem)?;
        let negated = match (operator, values.is_empty()) {
            ("In", false) | ("Exists", true) => false,
            ("NotIn", false) | ("DoesNotExist", true) => true,
            ("In" | "NotIn", true) => return Err(problem(&format!("{operator} needs values"))),
            ("Exists" | "DoesNotExist", false) => {
                return Err(problem(&format!("{operator} takes no values")));
            }
            _ => {
                let known = "In, NotIn, Exists or DoesNotExist";
                return Err(problem(&format!("the operator {operator:?} is not {known}")));
            }
        };
        Ok(Self { key: key.to_owned(), values, negated })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::decode;

    #[test]
    fn operators_follow_kubernetes() {
        for (operator, values, expected) in [
            ("In", vec!["a"], Some([true, false, false])),
            ("NotIn", vec!["a"], Some([false, true, true])),
            ("Exists", vec![], Some([true, true, false])),
            ("DoesNotExist", vec![], Some([false, false, true])),
            ("In", vec![], None),
            ("In", vec!["a b"], None),
            ("Exists", vec!["a"], None),
            ("Near", vec![], None),
        ] {
            let expression = json!({"key": "k", "operator": operator, "values": values});
            let selector = Selector::new(&decode(json!({"matchExpressions": [expression]})));
            let results = selector.ok().map(|selector| {
                [Some("a"), Some("b"), None].map(|value| selector.matches(|_| value))
            });
            assert_eq!(results, expected, "{expression}");
        }
    }
}
