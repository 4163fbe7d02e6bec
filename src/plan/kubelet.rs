//! Merges what several objects ask of one kubelet into its one section.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::api::KubeletSpec;
use crate::syntax::duration;
use crate::syntax::kubelet::overlay;

const FREQUENCY: &str = "nodeStatusUpdateFrequency";

/// Two objects give one field different values.
pub struct Conflict<'a, S> {
    pub field: String,
    pub sources: [&'a S; 2],
}

/// The settings that these fields of a KubeletConfiguration come to.
pub fn of_fields(mut fields: Map<String, Value>) -> KubeletSpec {
    // A NodeConfig sets this field too, so it is spelt as that spells it.
    let frequency = fields.remove(FREQUENCY).and_then(|text| duration::parse(text.as_str()?).ok());
    let frequency = frequency.map(|time| duration::format((time.as_secs() as u32).max(1)));
    KubeletSpec {
        config: fields,
        node_status_update_frequency: frequency,
        ..KubeletSpec::default()
    }
}

/// Maps are merged key by key, as in a kubelet's own drop-ins.
pub fn merge<'a, S>(
    all: impl Iterator<Item = (&'a S, &'a KubeletSpec)>,
) -> Result<KubeletSpec, Conflict<'a, S>> {
    let (mut fields, mut earlier) = (json!(KubeletSpec::default()), Vec::<(&S, Value)>::new());
    for (source, settings) in all {
        let own = json!(settings);
        for (first, theirs) in &earlier {
            if let Some(path) = clash(theirs, &own) {
                let field = path.strip_prefix(".config").unwrap_or(&path)[1..].to_owned();
                return Err(Conflict { field, sources: [first, source] });
            }
        }
        overlay(&mut fields, &own);
        earlier.push((source, own));
    }
    Ok(KubeletSpec::deserialize(fields).unwrap_or_default())
}

/// Whether a node's section has all of `settings`.
pub fn has_all(section: &KubeletSpec, settings: &KubeletSpec) -> bool {
    let frequency = &settings.node_status_update_frequency;
    let has_field = |(field, value): (&String, &Value)| {
        section.config.get(field).is_some_and(|own| {
            let mut merged = own.clone();
            overlay(&mut merged, value);
            merged == *own
        })
    };
    (frequency.is_none() || *frequency == section.node_status_update_frequency)
        && settings.config.iter().all(has_field)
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

    #[test]
    fn settings_add_up_and_a_conflict_names_its_field_and_both_objects() {
        let of = |fields: Value| of_fields(fields.as_object().unwrap().clone());
        let memory = of(json!({"evictionHard": {"memory.available": "1Gi"}}));
        let disk = of(json!({"evictionHard": {"nodefs.available": "5%"}, "maxPods": 9}));
        let other = of(json!({"evictionHard": {"memory.available": "2Gi"}}));

        let merged = merge([(&"memory", &memory), (&"disk", &disk)].into_iter()).ok().unwrap();
        assert_eq!(
            [&memory, &disk, &other].map(|settings| has_all(&merged, settings)),
            [true, true, false]
        );
        let conflict =
            merge([(&"memory", &memory), (&"disk", &disk), (&"other", &other)].into_iter())
                .err()
                .unwrap();
        assert_eq!(
            (&*conflict.field, conflict.sources),
            ("evictionHard.memory.available", [&"memory", &"other"])
        );
    }
}
