//! Finds what the API server would refuse, by the schema of our own CRDs.

use serde_json::Value;

use super::Place;
use crate::message::{shorten, some_of};

#[derive(Default)]
pub struct Checker {
    pub problems: Vec<(Place, String)>,
}

impl Checker {
    pub fn check(&mut self, value: &Value, schema: &Value, place: &Place) {
        if let Some(problem) = mismatch(value, schema) {
            return self.problems.push((place.clone(), problem));
        }
        for (index, item) in value.as_array().into_iter().flatten().enumerate() {
            self.check(item, &schema["items"], &place.child(index));
        }
        for required in
            schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str)
        {
            if value[required].is_null() {
                self.problems.push((place.child(required), "it is required".into()));
            }
        }
        let (known, others) =
            (schema["properties"].as_object(), schema.get("additionalProperties"));
        for (key, field) in value.as_object().into_iter().flatten() {
            match (known.and_then(|known| known.get(key)).or(others), known) {
                (Some(schema), _) => self.check(field, schema, &place.child(key)),
                (None, Some(known)) => {
                    let problem =
                        format!("the field is unknown; here are {}", some_of(known.keys()));
                    self.problems.push((place.child(key), problem));
                }
                (None, None) => {}
            }
        }
    }
}

fn mismatch(value: &Value, schema: &Value) -> Option<String> {
    let shown = shorten(&value.to_string(), 60);
    let expected = match (schema["type"].as_str()?, value) {
        ("string", Value::Bool(_) | Value::Number(_)) => {
            return Some(format!("it reads as {shown}, not as text; put it in quotes"));
        }
        ("string", _) if !value.is_string() => "text",
        ("integer", _) if !value.is_i64() => "a whole number",
        ("boolean", _) if !value.is_boolean() => "true or false",
        ("array", _) if !value.is_array() => "a list",
        ("object", _) if !value.is_object() => "a mapping",
        _ => "",
    };
    let choices = schema["enum"].as_array().filter(|choices| !choices.contains(value));
    let least = schema["minimum"].as_f64().filter(|least| value.as_f64() < Some(*least));
    let sizes = [
        ("maximum", value.as_f64(), ""),
        ("maxItems", value.as_array().map(|all| all.len() as f64), " items"),
        ("maxProperties", value.as_object().map(|all| all.len() as f64), " keys"),
        ("maxLength", value.as_str().map(|text| text.chars().count() as f64), " characters"),
    ];
    for (limit, size, unit) in sizes {
        if let Some(most) = schema[limit].as_f64().filter(|most| size > Some(*most)) {
            return Some(format!("it is over the limit of {most}{unit}"));
        }
    }
    match (choices, least) {
        _ if !expected.is_empty() => Some(format!("it must be {expected}, not {shown}")),
        (Some(choices), _) => {
            let choices =
                Vec::from_iter(choices.iter().filter(|one| !one.is_null()).map(Value::to_string));
            Some(format!("{shown} is not one of {}", choices.join(", ")))
        }
        (_, Some(least)) => Some(format!("it must be at least {least}")),
        _ => (schema["minLength"].as_u64() > Some(0) && *value == "")
            .then(|| "it must not be empty".into()),
    }
}

/// As the API server does before it looks at an object.
pub fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}
