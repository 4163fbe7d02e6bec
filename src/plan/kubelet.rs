//! Merges what several resources ask of one kubelet into its one section.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::api::KubeletSpec;
use crate::model::fleet::Machine;
use crate::model::object::ObjectId;
use crate::model::problem::{Problem, Reason};
use crate::model::sections::Content;
use crate::syntax::kubelet;

/// Some of a kubelet's settings, the object that asks for them, and the nodes that get them.
pub struct Contribution {
    pub source: ObjectId,
    pub selects: Box<dyn Fn(&Machine) -> bool>,
    pub settings: KubeletSpec,
}

/// Two objects give one field different values. The kubelets that get both stay as they are.
#[derive(Clone, Debug, PartialEq)]
pub struct Conflict {
    field: String,
    sources: Box<[ObjectId; 2]>,
}

/// Merges each combination of contributions once, however many nodes get it.
pub struct Composer {
    contributions: Vec<Contribution>,
    merged: HashMap<Vec<usize>, Result<Option<Content>, Conflict>>,
}

impl Composer {
    pub fn new(contributions: Vec<Contribution>) -> Self {
        Self { contributions, merged: HashMap::new() }
    }

    /// `None` if nothing is asked of this kubelet.
    pub fn section(&mut self, machine: &Machine) -> Result<&Option<Content>, &Conflict> {
        let all = &self.contributions;
        let chosen = Vec::from_iter((0..all.len()).filter(|at| (all[*at].selects)(machine)));
        let merged = self.merged.entry(chosen);
        merged.or_insert_with_key(|chosen| merge(chosen.iter().map(|at| &all[*at]))).as_ref()
    }

    /// Each conflict that was met, on both of its objects.
    pub fn problems(&self) -> Vec<Problem> {
        let conflicts = self.merged.values().filter_map(|merged| merged.as_ref().err());
        let problems = conflicts.flat_map(|Conflict { field, sources }| {
            let [a, b] = &**sources;
            let message = format!(
                "{} {} and {} {} set the kubelet's {field} differently; leave it to one of them",
                a.kind, a.name, b.kind, b.name
            );
            [a, b].map(|source| Problem::new(source.clone(), Reason::KubeletConflict, &message))
        });
        std::collections::BTreeSet::from_iter(problems).into_iter().collect()
    }
}

/// Maps are merged key by key, as in a kubelet's own drop-ins.
fn merge<'a>(all: impl Iterator<Item = &'a Contribution>) -> Result<Option<Content>, Conflict> {
    let (mut fields, mut earlier) =
        (json!(KubeletSpec::default()), Vec::<(&ObjectId, Value)>::new());
    for Contribution { source, settings, .. } in all {
        let own = json!(settings);
        for (first, theirs) in &earlier {
            if let Some(path) = clash(theirs, &own) {
                let field = path.strip_prefix(".config").unwrap_or(&path)[1..].to_owned();
                return Err(Conflict { field, sources: [(*first).clone(), source.clone()].into() });
            }
        }
        kubelet::overlay(&mut fields, &own);
        earlier.push((source, own));
    }
    let merged = KubeletSpec::deserialize(fields).ok().filter(|one| *one != KubeletSpec::default());
    Ok(merged.map(|settings| Content::Kubelet(settings).with_revision()))
}

/// The path to a value in which the two differ, with a dot before each step.
fn clash(first: &Value, second: &Value) -> Option<String> {
    match first.as_object().zip(second.as_object()) {
        Some((first, second)) => first
            .iter()
            .find_map(|(key, one)| Some(format!(".{key}{}", clash(one, second.get(key)?)?))),
        None => (first != second).then(String::new),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::NodeTuning;
    use crate::testing::decode;

    #[test]
    fn contributions_add_up_and_a_conflict_holds_only_the_nodes_that_get_both() {
        let from = |name: &'static str, mut settings: Value| {
            settings["revision"] = "".into();
            Contribution {
                source: ObjectId::named::<NodeTuning>(name),
                selects: Box::new(move |machine| machine.node.label(name).is_some()),
                settings: decode(settings),
            }
        };
        let mut composer = Composer::new(vec![
            from("lease", json!({"nodeLeaseDurationSeconds": 80})),
            from("both", json!({"nodeLeaseDurationSeconds": 80, "eventedPleg": true})),
            from("off", json!({"eventedPleg": false})),
        ]);
        let mut settings_of = |labels| match composer
            .section(&Machine::without_pool(&decode(e2e::objects::node("n", labels)), &[]))
        {
            Ok(Some(Content::Kubelet(one))) => {
                json!([one.node_lease_duration_seconds, one.evented_pleg])
            }
            Ok(_) => Value::Null,
            Err(conflict) => json!(conflict.field),
        };
        assert_eq!(
            ["", "lease off", "lease both", "both off"].map(&mut settings_of),
            [Value::Null, json!([80, false]), json!([80, true]), json!("eventedPleg")]
        );
        let blamed = composer.problems().into_iter().map(|problem| problem.object.name);
        assert_eq!(Vec::from_iter(blamed), ["both", "off"]);
    }
}
