//! Merges what several objects ask of one kubelet into its one section.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::api::{KubeletSpec, NodeSize};
use crate::syntax::duration;
use crate::syntax::kubelet::overlay;

const FREQUENCY: &str = "nodeStatusUpdateFrequency";

/// Stands among a KubeletConfig's fields for `autoSizingReserved`, until a node's size is known.
pub const AUTO_SIZING: &str = "autoSizingReserved";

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

/// The pool's settings, with the reservation for the node's size below them and its HostConfigs' `fields` on top.
pub fn on_node(pool: &KubeletSpec, fields: Map<String, Value>, sizes: &[NodeSize]) -> KubeletSpec {
    let size = sizes.iter().find(|size| size.rule == AUTO_SIZING);
    let (mut all, own) = (
        size.map_or(json!({}), |size| json!({"systemReserved": reserved_for(size)})),
        of_fields(fields),
    );
    [&pool.config, &own.config].into_iter().for_each(|later| overlay(&mut all, &json!(later)));
    let mut config = all.as_object().cloned().unwrap_or_default();
    config.remove(AUTO_SIZING);
    let node_status_update_frequency =
        own.node_status_update_frequency.or(pool.node_status_update_frequency.clone());
    KubeletSpec { config, node_status_update_frequency, ..pool.clone() }
}

/// What OpenShift 4.22 reserves for the system on a node of this size.
fn reserved_for(size: &NodeSize) -> Value {
    let hundredths_of_gib = match size.memory_bytes >> 30 {
        ..=8 => 100,
        gib @ ..=128 => 100 + 6 * (gib - 8),
        gib => 772 + 2 * (gib - 120),
    };
    let hundredths_of_cpu = ((60 + 12 * (size.cpus - 1) + 5) / 10).max(50);
    json!({"cpu": format!("{hundredths_of_cpu}0m"), "memory": format!("{}Gi", (hundredths_of_gib + 50) / 100), "ephemeral-storage": "1Gi"})
}

/// Whether a node's section has all of `settings`.
pub fn has_all(section: &KubeletSpec, settings: &KubeletSpec) -> bool {
    let frequency = &settings.node_status_update_frequency;
    let has_field = |(field, value): (&String, &Value)| {
        field == AUTO_SIZING && section.config.contains_key("systemReserved")
            || section.config.get(field).is_some_and(|own| {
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

    /// The figures are those that OpenShift's own script gives.
    #[test]
    fn the_reservation_grows_with_the_node() {
        for (gib, cpus, memory, cpu) in [
            (4, 2, "1Gi", "500m"),
            (31, 40, "2Gi", "530m"),
            (128, 64, "8Gi", "820m"),
            (503, 256, "15Gi", "3120m"),
        ] {
            let reserved =
                reserved_for(&NodeSize { rule: String::new(), memory_bytes: gib << 30, cpus });
            assert_eq!([&reserved["memory"], &reserved["cpu"]], [memory, cpu]);
        }
    }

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
