//! The fields that a kubelet's flags set. They win over all of its files.

use serde_json::{Map, Value, json};

use super::{fields, lists};

/// The flags whose names are not those of their fields with dashes.
const RENAMED: [(&str, &str); 7] = [
    ("reserved-cpus", "reservedSystemCPUs"),
    ("pod-max-pids", "podPidsLimit"),
    ("event-qps", "eventRecordQPS"),
    ("registry-qps", "registryPullQPS"),
    ("image-gc-high-threshold", "imageGCHighThresholdPercent"),
    ("image-gc-low-threshold", "imageGCLowThresholdPercent"),
    ("minimum-image-ttl-duration", "imageMinimumGCAge"),
];

/// `arguments` are a kubelet's, as `--key=value` or as `--key value`.
pub fn fields_of(arguments: &[String]) -> Map<String, Value> {
    let mut all = Map::new();
    for (at, argument) in arguments.iter().enumerate() {
        let Some(flag) = argument.strip_prefix("--") else { continue };
        let next = arguments.get(at + 1).filter(|next| !next.starts_with("--"));
        let (name, text) = flag.split_once('=').unwrap_or((flag, next.map_or("true", |next| next)));
        let Some(field) = field_of(name) else { continue };
        // A map that is given twice adds up.
        super::overlay(all.entry(field).or_insert(Value::Null), &value_of(field, text));
    }
    all
}

fn field_of(flag: &str) -> Option<&'static str> {
    let renamed = RENAMED.iter().find(|(name, _)| *name == flag).map(|(_, field)| *field);
    let known = fields::TYPES.iter().map(|(.., names)| *names).chain([fields::VITAL]);
    let plain = flag.replace(['-', '_'], "");
    renamed.or_else(|| {
        known.flat_map(str::split_whitespace).find(|field| field.eq_ignore_ascii_case(&plain))
    })
}

fn items(text: &str, between: char) -> Vec<&str> {
    text.split(between).map(str::trim).filter(|item| !item.is_empty()).collect()
}

fn pairs(text: &str, value: fn(&str) -> Value) -> Value {
    let all = items(text, ',').into_iter().filter_map(|item| item.split_once(['=', '<']));
    all.map(|(key, one)| (key.trim(), value(one.trim()))).collect()
}

fn value_of(field: &str, text: &str) -> Value {
    let as_map = pairs(text, |one| one.into());
    match field {
        "featureGates" => pairs(text, |one| one.eq_ignore_ascii_case("true").into()),
        "reservedMemory" => {
            let nodes = items(text, ';');
            let nodes = nodes.iter().filter_map(|node| node.split_once(':'));
            nodes.map(|(node, limits)| json!({"numaNode": node.parse::<u64>().ok(), "limits": pairs(limits, |one| one.into())})).collect()
        }
        _ => {
            let fits = fields::TYPES
                .iter()
                .find(|(.., names)| lists(names, field))
                .map(|(_, fits, _)| fits);
            let plain: Value = serde_json::from_str(text).unwrap_or(text.into());
            let mut forms =
                [plain.clone(), text.into(), as_map, items(text, ',').into()].into_iter();
            forms.find(|form| fits.is_some_and(|fits| fits(form))).unwrap_or(plain)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_flag_gives_its_field_in_that_fields_type() {
        let line = "kubelet --max-pods 20 --reserved-cpus=0 --fail-swap-on=false --seccomp-default --v=2 \
            --eviction-hard=memory.available<1Gi,nodefs.available<5% --feature-gates=A=true --feature-gates=B=false \
            --enforce-node-allocatable=pods --reserved-memory=0:memory=1Gi --port=1";
        let expected = json!({
            "maxPods": 20, "reservedSystemCPUs": "0", "failSwapOn": false, "seccompDefault": true, "port": 1,
            "evictionHard": {"memory.available": "1Gi", "nodefs.available": "5%"}, "featureGates": {"A": true, "B": false},
            "enforceNodeAllocatable": ["pods"], "reservedMemory": [{"numaNode": 0, "limits": {"memory": "1Gi"}}],
        });
        assert_eq!(
            Value::from(fields_of(&Vec::from_iter(line.split_whitespace().map(String::from)))),
            expected
        );
    }
}
