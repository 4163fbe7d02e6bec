//! What service accounts asked of the API server, from its audit log.

use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::path::Path;

use serde_json::Value;

pub const POLICY: &str = r#"
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - {level: Metadata, userGroups: ["system:serviceaccounts"]}
"#;

#[derive(Debug)]
pub struct Request {
    /// Such as `system:serviceaccount:default:nodesmith-operator`.
    pub user: String,
    pub verb: String,
    /// Such as `nodes`, whatever the subresource.
    pub resource: String,
    pub name: String,
    pub uri: String,
    pub code: u64,
}

impl Request {
    /// Paged or streamed.
    pub fn is_list(&self) -> bool {
        self.verb == "list" || self.uri.contains("sendInitialEvents=true")
    }

    pub fn is_write(&self) -> bool {
        !["get", "list", "watch"].contains(&self.verb.as_str())
    }
}

pub fn read(log: &Path, from: u64) -> Vec<Request> {
    let Ok(mut file) = File::open(log) else { return Vec::new() };
    file.seek(SeekFrom::Start(from)).unwrap();
    let entries = BufReader::new(file)
        .lines()
        .filter_map(|line| serde_json::from_str::<Value>(&line.ok()?).ok());
    // A watch is logged at its start and at its end.
    let is_first = |entry: &Value| {
        (entry["verb"] == "watch" && entry["responseStatus"]["code"] == 200)
            == (entry["stage"] == "ResponseStarted")
    };
    let request = |entry: Value| {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        Request {
            user: text(&entry["user"]["username"]),
            verb: text(&entry["verb"]),
            resource: text(&entry["objectRef"]["resource"]),
            name: text(&entry["objectRef"]["name"]),
            uri: text(&entry["requestURI"]),
            code: entry["responseStatus"]["code"].as_u64().unwrap_or_default(),
        }
    };
    entries.filter(is_first).map(request).collect()
}
