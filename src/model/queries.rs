//! What the queries of policies' gates have given.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::api::PrometheusQuery;
use crate::message::{shorten, some_of};

/// An error says why the gate is closed.
pub type Answer = Result<(), String>;
/// Of the queries that planners are asking now. One that has had no answer yet is not here.
pub type Answers = BTreeMap<PrometheusQuery, Answer>;

/// Only a reply that says in so many words that there is no sample opens a gate.
/// An error goes into statuses, so it must not repeat the `token`.
pub fn read_reply(status: u16, body: &[u8], token: Option<&str>) -> Answer {
    let reply: Value = serde_json::from_slice(body).unwrap_or_default();
    if let Some(error) = reply["error"].as_str() {
        let token = token.filter(|token| !token.is_empty());
        let error = token.map_or(error.into(), |token| error.replace(token, "(the token)"));
        return Err(format!("Prometheus says: {}", shorten(&error, 200)));
    }
    let samples = reply["data"]["result"]
        .as_array()
        .filter(|_| status == 200 && reply["status"] == "success");
    match (samples, reply["data"]["resultType"].as_str()) {
        (Some(samples), Some("vector" | "matrix")) if samples.is_empty() => Ok(()),
        (Some(samples), Some("vector" | "matrix")) => {
            let name = |sample: &Value| {
                let name =
                    ["alertname", "__name__"].iter().find_map(|key| sample["metric"][key].as_str());
                shorten(name.unwrap_or("a sample"), 80)
            };
            Err(format!(
                "its query gives {}",
                some_of(std::collections::BTreeSet::from_iter(samples.iter().map(name)))
            ))
        }
        (Some(_), _) => Err("its query must give a vector".into()),
        (None, _) => Err(format!("the reply, with the status {status}, is not that of Prometheus")),
    }
}
