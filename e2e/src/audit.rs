//! What service accounts asked of the API server, from its audit log.

use std::collections::HashSet;
use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::path::Path;
use std::time::{Duration, Instant};

use serde_json::Value;

pub const POLICY: &str = r#"
apiVersion: audit.k8s.io/v1
kind: Policy
rules:
  - {level: Metadata, userGroups: ["system:serviceaccounts"]}
"#;

/// The API server gives up on a request after a minute.
const LONGEST_WAIT: Duration = Duration::from_secs(90);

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

/// The requests that have arrived since the log was `from` bytes long, in the order of their answers.
///
/// An arrival is logged before the request takes effect, but its answer only afterwards. So the
/// arrivals say which requests count, and their answers are waited for.
pub fn read(log: &Path, from: u64) -> Vec<Request> {
    let (mut entries, started) = (entries_of(log, from), Instant::now());
    let is_arrival = |entry: &&Value| entry["stage"] == "RequestReceived";
    let id = |entry: &Value| entry["auditID"].to_string();
    let arrived = HashSet::<_>::from_iter(entries.iter().filter(is_arrival).map(id));
    loop {
        // A watch is answered at its start and again at its end.
        let mut open = arrived.clone();
        let answers = entries.iter().filter(|entry| !is_arrival(entry) && open.remove(&id(entry)));
        let requests = answers.map(request).collect();
        if open.is_empty() {
            return requests;
        }
        assert!(started.elapsed() < LONGEST_WAIT, "the API server has not answered {open:?}");
        std::thread::sleep(Duration::from_millis(10));
        entries = entries_of(log, from);
    }
}

fn entries_of(log: &Path, from: u64) -> Vec<Value> {
    let Ok(mut file) = File::open(log) else { return Vec::new() };
    file.seek(SeekFrom::Start(from)).unwrap();
    BufReader::new(file).lines().filter_map(|line| serde_json::from_str(&line.ok()?).ok()).collect()
}

fn request(entry: &Value) -> Request {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    Request {
        user: text(&entry["user"]["username"]),
        verb: text(&entry["verb"]),
        resource: text(&entry["objectRef"]["resource"]),
        name: text(&entry["objectRef"]["name"]),
        uri: text(&entry["requestURI"]),
        code: entry["responseStatus"]["code"].as_u64().unwrap_or_default(),
    }
}
