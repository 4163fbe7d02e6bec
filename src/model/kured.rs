//! kured's lock, which is an annotation on its DaemonSet.

use k8s_openapi::api::apps::v1::DaemonSet;
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;
use serde_json::{Value, json};

use super::object::Seen;

pub const USUAL_ANNOTATION: &str = "weave.works/kured-node-lock";
/// No node can have this name. The kured on that node would take the lock for its own.
const OUR_NAME: &str = "nodesmith.io/operator";

#[derive(Clone)]
pub struct Lock {
    pub daemon_set: Seen,
    /// The one that holds the lock.
    pub annotation: String,
    text: Option<String>,
    /// How many nodes kured takes at once.
    places: usize,
}

#[derive(Debug, PartialEq)]
pub enum Holder {
    Nobody,
    Us,
    Other(String),
}

/// kured takes each of its flags from a variable too.
fn setting<'a>(kured: &'a DaemonSet, flag: &str) -> Option<&'a str> {
    let containers =
        || kured.spec.iter().flat_map(|spec| &spec.template.spec).flat_map(|pod| &pod.containers);
    let words = containers().flat_map(|one| one.command.iter().chain(&one.args).flatten());
    let mut words = words
        .flat_map(|word| word.split(['=', ' ']))
        .skip_while(|word| word.strip_prefix("--") != Some(flag));
    let name = format!("KURED_{}", flag.replace('-', "_").to_uppercase());
    let of_variable = || {
        containers()
            .flat_map(|one| one.env.iter().flatten())
            .find(|one| one.name == name)?
            .value
            .as_deref()
    };
    words.nth(1).or_else(of_variable)
}

impl Lock {
    pub fn of(kured: &DaemonSet) -> Self {
        let places = setting(kured, "concurrency")
            .and_then(|count| count.parse::<u8>().ok())
            .unwrap_or(1)
            .into();
        let annotation = setting(kured, "lock-annotation").unwrap_or(USUAL_ANNOTATION).to_owned();
        Self {
            daemon_set: Seen::of(kured),
            text: kured.annotations().get(&annotation).cloned(),
            annotation,
            places,
        }
    }

    pub fn holder(&self, now: Timestamp) -> Holder {
        let Some(text) = &self.text else { return Holder::Nobody };
        let Ok(stored) = serde_json::from_str::<Value>(text) else {
            return Holder::Other(text.clone());
        };
        let has_expired = |lock: &Value| {
            let life =
                lock["TTL"].as_i64().filter(|life| *life > 0).map(SignedDuration::from_nanos);
            let made = lock["created"].as_str().and_then(|text| text.parse::<Timestamp>().ok());
            life.zip(made).is_some_and(|(life, made)| now.duration_since(made) >= life)
        };
        let locks = stored["locks"].as_array().into_iter().flatten().chain([&stored]);
        let names = Vec::from_iter(
            locks.filter(|lock| !has_expired(lock)).filter_map(|lock| lock["nodeID"].as_str()),
        );
        match names.iter().find(|name| **name != OUR_NAME) {
            Some(other) => Holder::Other(other.to_string()),
            None if names.is_empty() => Holder::Nobody,
            None => Holder::Us,
        }
    }

    /// The annotation that takes every place.
    pub fn taken(&self, now: Timestamp) -> String {
        let one = json!({"nodeID": OUR_NAME, "metadata": {"unschedulable": false}, "created": now, "TTL": 0});
        match self.places {
            ..=1 => one.to_string(),
            places => json!({"maxOwners": places, "locks": vec![one; places]}).to_string(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::decode;

    #[test]
    fn its_settings_come_from_flags_or_else_from_variables() {
        let lock = |container: Value| {
            let template = json!({"spec": {"containers": [container]}});
            let lock = Lock::of(&decode(json!({"spec": {"selector": {}, "template": template}})));
            (lock.places, lock.annotation)
        };
        let env = json!([{"name": "KURED_CONCURRENCY", "value": "3"}, {"name": "KURED_LOCK_ANNOTATION", "value": "a/b"}]);
        let args = json!(["--concurrency=2", "--lock-annotation", "c/d"]);
        assert_eq!(lock(json!({"name": "k"})), (1, USUAL_ANNOTATION.into()));
        assert_eq!(lock(json!({"name": "k", "env": env})), (3, "a/b".into()));
        assert_eq!(lock(json!({"name": "k", "env": env, "args": args})), (2, "c/d".into()));
    }
}
