//! Saves a cluster's objects and its hosts' files in `e2e/released`, and puts them back.

use std::collections::BTreeMap;
use std::path::PathBuf;

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use regex::{Captures, Regex};
use serde::{Deserialize, Serialize};

use crate::fixture_host::FixtureHost;
use crate::hosts::digest;
use crate::kubeadm;
use crate::support::*;

/// Nodes come before the NodeStates that they own.
const KINDS: &str = "Pod PodDisruptionBudget Node NodeFeature NodeFeatureRule MachineConfigPool \
    MachineConfig NodeTuning NodeConfig KubeletConfig RolloutPolicy NodeState";
const JOURNAL: &str = "var/lib/nodesmith/journal.json";
/// Stands for the port of the test's API server.
const RECORDED_PORT: &str = "6443";

/// The text of each file of a host, by path.
type Files = BTreeMap<String, String>;

/// All that a release had stored at one moment.
#[derive(Serialize, Deserialize)]
pub struct Recording {
    time: Timestamp,
    pub objects: Vec<Value>,
    hosts: BTreeMap<String, Files>,
}

fn file(release: &str, moment: &str) -> PathBuf {
    e2e::repository(&format!("e2e/released/{release}/{moment}.yaml"))
}

pub fn save(cluster: &Cluster, hosts: &[FixtureHost], release: &str, moment: &str) {
    // Each applier's pod is made anew with its token.
    let is_applier = |one: &Value| one["kind"] == "Pod" && one["metadata"]["namespace"] != "vendor";
    let of_kind = |kind| {
        cluster.names(kind).into_iter().map(move |name| without_noise(cluster.get(kind, &name)))
    };
    let objects = KINDS.split(' ').flat_map(of_kind).filter(|one| !is_applier(one)).collect();
    let of_host = |host: &FixtureHost| {
        (host.name.to_owned(), with_port(files_of(host), kubeadm::port(cluster), RECORDED_PORT))
    };
    let hosts = hosts.iter().map(of_host).collect();
    let text = serde_saphyr::to_string(&Recording { time: Timestamp::now(), objects, hosts });
    let path = file(release, moment);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, text.unwrap()).unwrap();
}

/// Keeps only nodesmith's field managers, each with its fields as one line of JSON.
fn without_noise(mut object: Value) -> Value {
    let metadata = object["metadata"].as_object_mut().unwrap();
    metadata.retain(|key, _| !["resourceVersion", "creationTimestamp"].contains(&key.as_str()));
    if let Some(Value::Array(managers)) = metadata.get_mut("managedFields") {
        managers.retain(|one| one["manager"].as_str().unwrap().starts_with("nodesmith"));
        managers.iter_mut().for_each(|one| one["fieldsV1"] = one["fieldsV1"].to_string().into());
    }
    object
}

/// The stand-ins for the host's programs are left out, since they belong to the tests.
fn files_of(host: &FixtureHost) -> Files {
    let entries = walkdir::WalkDir::new(&host.root).into_iter().map(Result::unwrap);
    let paths = entries
        .filter(|entry| entry.file_type().is_file())
        .map(|entry| entry.path().strip_prefix(&host.root).unwrap().to_str().unwrap().to_owned());
    let paths = paths.filter(|path| !path.starts_with("usr/sbin/"));
    paths.map(|path| (path.clone(), host.read(&path))).collect()
}

/// The journal holds the digest of a file on trial, which must change with that file's text.
fn with_port(mut files: Files, from: &str, to: &str) -> Files {
    let port = Regex::new(&format!(r"(port=|port: ){from}\b")).unwrap();
    let mut digests = Vec::new();
    for text in files.values_mut() {
        let changed = port.replace_all(text, format!("${{1}}{to}")).into_owned();
        digests.push((digest(text), digest(&changed)));
        *text = changed;
    }
    if let Some(journal) = files.get_mut(JOURNAL) {
        digests.iter().for_each(|(old, new)| *journal = journal.replace(old, new));
    }
    files
}

/// Puts a recording back as if it had been made just now. No applier is started.
pub fn load(cluster: &Cluster, hosts: &[FixtureHost], release: &str, moment: &str) -> Recording {
    let text = std::fs::read_to_string(file(release, moment)).unwrap();
    let recorded: Recording = serde_saphyr::from_str(&text).unwrap();
    let age = SignedDuration::from_secs(Timestamp::now().duration_since(recorded.time).as_secs());
    let times = Regex::new(r"\d{4}-\d\d-\d\dT[\d:.]+Z").unwrap();
    let shifted = |time: &Captures| (time[0].parse::<Timestamp>().unwrap() + age).to_string();
    let recording: Recording =
        serde_json::from_str(&times.replace_all(&json!(recorded).to_string(), shifted)).unwrap();

    // Owner references and their field managers name a Node by its UID.
    let mut uids = Vec::<[String; 2]>::new();
    for object in &recording.objects {
        let text = uids.iter().fold(object.to_string(), |text, [old, new]| text.replace(old, new));
        let stored = restore(cluster, serde_json::from_str(&text).unwrap());
        uids.push([object, &stored].map(|one| one["metadata"]["uid"].as_str().unwrap().into()));
    }
    assert_eq!(hosts.len(), recording.hosts.len());
    for host in hosts {
        let files = recording.hosts[host.name].clone();
        for (path, text) in with_port(files, RECORDED_PORT, kubeadm::port(cluster)) {
            host.write(&path, &text);
        }
    }
    recording
}

fn restore(cluster: &Cluster, mut object: Value) -> Value {
    let metadata = object["metadata"].as_object_mut().unwrap();
    let [_, generation, mut managers] =
        ["uid", "generation", "managedFields"].map(|key| metadata.remove(key).unwrap_or_default());
    let name = ["namespace", "name"].iter().filter_map(|key| metadata.get(*key)?.as_str());
    let name = Vec::from_iter(name).join("/");
    let kind = object["kind"].as_str().unwrap();
    let stored = match kind {
        "NodeState" => cluster.client_of("operator").apply(&object),
        _ => cluster.apply(&object),
    };
    if object["status"].is_object() {
        // A status that was current stays so, although the generations start again.
        let observed = |generation| format!(r#""observedGeneration":{generation}"#);
        let (old, new) = (observed(&generation), observed(&stored["metadata"]["generation"]));
        let status = object["status"].to_string().replace(&old, &new);
        cluster.patch_status(kind, &name, serde_json::from_str(&status).unwrap());
    }
    if let Some(managers) = managers.as_array_mut().filter(|managers| !managers.is_empty()) {
        for manager in managers.iter_mut() {
            manager["fieldsV1"] =
                serde_json::from_str(manager["fieldsV1"].as_str().unwrap()).unwrap();
        }
        let patch = json!({"metadata": {"managedFields": managers}});
        let patched = cluster.patch(kind, &name, patch);
        let count = patched["metadata"]["managedFields"].as_array().map(Vec::len);
        assert_eq!(count, Some(managers.len()), "the field managers of {kind} {name}");
    }
    stored
}
