//! Users' files to the objects that nodesmith reads, each checked as the API server would check it.

pub mod chart;
mod files;
mod place;
mod schema;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::LazyLock;

use kube::CustomResourceExt;
use serde_json::{Value, json};

pub use files::Error as FileError;
pub use place::Place;

use crate::api;
use crate::syntax::names;
use schema::Checker;

const OUR_VERSION: &str = "nodesmith.io/v1alpha1";

/// Fields of OpenShift's kinds that mean nothing here.
const OPENSHIFTS_FIELDS: [(&str, &str); 4] = [
    ("MachineConfigPool", "configuration"),
    ("MachineConfigPool", "pinnedImageSets"),
    ("MachineConfigPool", "osImageStream"),
    ("Node", "minimumKubeletVersion"),
];

/// Each of OpenShift's kinds that we read as one of ours, with the version that we read.
const READ_AS_OURS: [(&str, &str); 2] =
    [("PerformanceProfile", "performance.openshift.io/v2"), ("Tuned", "tuned.openshift.io/v1")];
/// What only OpenShift carries out, each with what to do elsewhere.
const NOT_CARRIED_OUT: [(&str, &str); 5] = [
    ("ContainerRuntimeConfig", "write the runtime's drop-in with a HostConfig's files"),
    ("MachineConfiguration", "put its nodeDisruptionPolicy in a RolloutPolicy"),
    ("ImageContentSourcePolicy", MIRROR),
    ("ImageDigestMirrorSet", MIRROR),
    ("ImageTagMirrorSet", MIRROR),
];
const MIRROR: &str = "write the runtime's mirror file with a HostConfig's files";

static METADATA: LazyLock<Value> = LazyLock::new(|| {
    let mut settings = schemars::generate::SchemaSettings::default();
    settings.inline_subschemas = true;
    json!(settings.into_generator().into_root_schema_for::<kube::api::ObjectMeta>())
});

static CRDS: LazyLock<[Value; 19]> = LazyLock::new(|| {
    [
        api::HostConfig::crd(),
        api::NodeFeature::crd(),
        api::NodeFeatureRule::crd(),
        api::NodeFeatureGroup::crd(),
        api::NodeTuning::crd(),
        api::NodeConfig::crd(),
        api::RolloutPolicy::crd(),
        api::KubeletConfig::crd(),
        api::PerformanceProfile::crd(),
        api::SharedFeature::crd(),
        api::NodeState::crd(),
        api::HostReport::crd(),
        api::PoolRollout::crd(),
        api::PoolRevision::crd(),
        api::RevisionSource::crd(),
        api::SealedFileSet::crd(),
        api::CpuPin::crd(),
        api::MachineConfig::crd(),
        api::MachineConfigPool::crd(),
    ]
    .map(|crd| json!(crd.spec))
});

/// One object of a file.
pub struct Manifest {
    pub kind: String,
    pub name: String,
    pub object: Value,
    pub place: Place,
}

#[derive(Default)]
pub struct Manifests {
    pub objects: Vec<Manifest>,
    /// Those that the API server would refuse.
    pub invalid: Vec<Manifest>,
    pub unread: Vec<FileError>,
    /// What is wrong with the objects. Each starts with its file and line.
    pub errors: Vec<String>,
    pub empty_files: Vec<String>,
    /// What nodesmith has nothing to do with.
    pub skipped: BTreeSet<String>,
    pub releases: Vec<chart::Release>,
    /// By kind and name, as in `Secret a`, the digest of each Secret and ConfigMap.
    pub contents: std::collections::BTreeMap<String, String>,
}

impl Manifest {
    /// `problem`, with the file and line of `place` and this object's name.
    pub fn locate(&self, place: &Place, problem: &str) -> String {
        format!("{place}: {} {}: {problem}", self.kind, self.name)
    }

    /// `None` for a kind that has none.
    pub fn namespace<'a>(&'a self, default: &'a str) -> Option<&'a str> {
        let kinds =
            ["NodeFeature", "SharedFeature", "NodeFeatureGroup", "Pod", "PodDisruptionBudget"];
        let written = self.object["metadata"]["namespace"].as_str().filter(|name| !name.is_empty());
        (kinds.contains(&&*self.kind) || self.object["apiVersion"] == crate::nfd::OPENSHIFT_API)
            .then_some(written.unwrap_or(default))
    }

    /// Whether it was dumped from a cluster rather than written by someone.
    pub fn is_stored(&self) -> bool {
        ["uid", "resourceVersion"].iter().any(|field| self.object["metadata"][field].is_string())
    }
}

pub fn read(paths: &[PathBuf]) -> Manifests {
    let mut all = Manifests::default();
    for (path, file) in
        paths.iter().flat_map(|path| files::read(path).into_iter().map(move |file| (path, file)))
    {
        match file.and_then(|file| Ok((file.documents()?, file))) {
            Ok((documents, file)) if documents.iter().all(Value::is_null) => {
                all.empty_files.push(file.name)
            }
            Ok((documents, file)) if path.is_dir() && !documents.iter().any(may_be_manifest) => {
                all.skipped.insert(file.name);
            }
            Ok((documents, file)) => documents
                .into_iter()
                .zip(Place::documents(file))
                .for_each(|(one, place)| all.add(one, place)),
            Err(error) => all.unread.push(error),
        }
    }
    all
}

/// A repository also holds files such as `Chart.yaml`. A manifest with a typo still has one of these.
fn may_be_manifest(document: &Value) -> bool {
    let documents = document.as_array().map_or(std::slice::from_ref(document), Vec::as_slice);
    documents.iter().any(|one| {
        ["kind", "metadata", "spec"].iter().any(|field| !one[field].is_null())
            || other_format(one).is_some()
    })
}

/// What to do with a document in a format that describes a host, and is no Kubernetes object.
fn other_format(document: &Value) -> Option<&'static str> {
    match () {
        () if document["variant"].is_string()
            && !document["version"].is_null()
            && document["kind"].is_null() =>
        {
            Some(
                "this is a Butane config; give what `butane` makes of its variant openshift, or write a HostConfig",
            )
        }
        () if document["ignition"]["version"].is_string() => Some(
            "this is an Ignition config; put it under a MachineConfig's spec.config, or write a HostConfig",
        ),
        () => None,
    }
}

/// For an object of one of OpenShift's groups: the field that keeps it from being a kind that we read, and why.
fn slip(group: &str, kind: &str) -> Option<(&'static str, String)> {
    let own = CRDS
        .iter()
        .filter(|crd| crd["group"] == group)
        .filter_map(|crd| crd["names"]["kind"].as_str());
    let others =
        || READ_AS_OURS.into_iter().filter(|(_, version)| version.split('/').next() == Some(group));
    if let Some((_, version)) = others().find(|(known, _)| *known == kind) {
        return Some(("apiVersion", format!("it must be {version}")));
    }
    let is_near =
        |known: &&str| strsim::osa_distance(&known.to_lowercase(), &kind.to_lowercase()) <= 1;
    let meant = own.chain(others().map(|(known, _)| known)).find(is_near)?;
    Some(("kind", format!("did you mean {meant}?")))
}

impl Manifests {
    fn add(&mut self, mut object: Value, place: Place) {
        schema::drop_nulls(&mut object);
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let (version, kind) = (text(&object["apiVersion"]), text(&object["kind"]));
        let name = text(&object["metadata"]["name"]);
        if object.is_null() {
            return;
        }
        if let Some(advice) = other_format(&object) {
            return self.errors.push(format!("{place}: {advice}"));
        }
        if let Some((_, advice)) = NOT_CARRIED_OUT
            .iter()
            .find(|(known, _)| *known == kind && version.contains(".openshift.io/"))
        {
            self.skipped
                .insert(format!("{kind} (only OpenShift carries it out; elsewhere, {advice})"));
            return;
        }
        if version.is_empty() || kind.is_empty() {
            return self.errors.push(format!(
                "{place}: this is not a Kubernetes object: it needs an apiVersion and a kind"
            ));
        }
        if let Some(item_kind) = kind.strip_suffix("List").filter(|_| object["items"].is_array()) {
            for (index, mut item) in
                object["items"].as_array_mut().map(std::mem::take).into_iter().flatten().enumerate()
            {
                // The API server leaves these out of the items of a typed list.
                if let Some(fields) = item.as_object_mut().filter(|_| !item_kind.is_empty()) {
                    fields.entry("kind").or_insert(item_kind.into());
                    fields.entry("apiVersion").or_insert(version.clone().into());
                }
                self.add(item, place.item(index));
            }
            return;
        }
        let (version, kind) = match (&*version, &*kind) {
            ("tuned.openshift.io/v1", "Tuned") if name == "default" => {
                self.skipped.insert("the Tuned default, whose profiles are built in".into());
                return;
            }
            ("tuned.openshift.io/v1", "Tuned") => (OUR_VERSION, "NodeTuning"),
            ("performance.openshift.io/v2", "PerformanceProfile") => {
                (OUR_VERSION, "PerformanceProfile")
            }
            (crate::nfd::OPENSHIFT_API, "NodeFeatureRule") => {
                ("nfd.k8s-sigs.io/v1alpha1", "NodeFeatureRule")
            }
            ("config.openshift.io/v1", "Node") => (OUR_VERSION, "NodeConfig"),
            as_written => as_written,
        };
        if version == "v1" && ["Secret", "ConfigMap"].contains(&kind) {
            let data = json!(["data", "stringData", "binaryData"].map(|field| &object[field]));
            self.contents.insert(
                format!("{kind} {name}"),
                crate::digest::digest(data.to_string().as_bytes()),
            );
        }
        let manifest = Manifest { kind: kind.into(), name, object, place };
        match problems(&manifest, version) {
            None if chart::take(&mut self.releases, &manifest.object) => {}
            None => _ = self.skipped.insert(manifest.kind),
            Some(problems) if problems.is_empty() => self.objects.push(manifest),
            Some(problems) => {
                let locate = |(place, problem): (Place, String)| {
                    manifest.locate(&place, &format!("{}: {problem}", place.field()))
                };
                self.errors.extend(problems.into_iter().map(locate));
                self.invalid.push(manifest);
            }
        }
    }
}

/// `None` for an object that is someone else's.
fn problems(manifest: &Manifest, version: &str) -> Option<Vec<(Place, String)>> {
    let Manifest { kind, name, object, place } = manifest;
    let group = version.split('/').next().unwrap_or_default();
    let mut schema = json!({"type": "object", "properties": {
        "apiVersion": {}, "kind": {}, "metadata": *METADATA, "spec": {}, "status": {},
    }});
    match (CRDS.iter().find(|crd| crd["names"]["kind"] == *kind), version, &**kind) {
        (Some(crd), ..) => {
            let expected =
                format!("{}/{}", crd["group"].as_str()?, crd["versions"][0]["name"].as_str()?);
            if version != expected {
                // Others have kinds of these names too.
                let is_meant = crd["group"] == group || !version.contains('/');
                let own = is_meant.then(|| ("apiVersion", format!("it must be {expected}")));
                let (field, problem) = own.or_else(|| slip(group, kind))?;
                return Some(vec![(place.child(field), problem)]);
            }
            let mut spec =
                crd["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"].clone();
            for (_, field) in OPENSHIFTS_FIELDS.iter().filter(|(owner, _)| object["kind"] == *owner)
            {
                spec["properties"][field] = json!({});
            }
            (schema["properties"]["spec"], schema["required"]) = (spec, json!(["spec"]));
        }
        (_, "v1", "Node" | "Namespace") => {}
        (_, "v1", "Pod") if object["spec"]["nodeName"].is_string() && !name.is_empty() => {}
        (_, "policy/v1", "PodDisruptionBudget")
            if object["status"]["disruptionsAllowed"].is_i64() => {}
        (_, "config.openshift.io/v1", "ClusterOperator") if name == "machine-config" => {}
        _ if ["nodesmith.io", "nfd.k8s-sigs.io"].contains(&group) => {
            return Some(vec![(place.child("kind"), format!("{group} has no such kind"))]);
        }
        _ => return slip(group, kind).map(|(field, problem)| vec![(place.child(field), problem)]),
    }
    let mut checker = Checker::default();
    checker.check(object, &schema, place);
    let name_problem = match &**kind {
        _ if name.is_empty() => Some("it is required, as text"),
        "NodeConfig" if name != "cluster" => Some("it must be cluster"),
        _ => (!names::is_dns_subdomain(name))
            .then_some("it may hold only lower-case letters, digits, '-' and '.'"),
    };
    let metadata = place.child("metadata");
    checker.problems.extend(name_problem.map(|problem| (metadata.child("name"), problem.into())));
    for (key, value) in object["metadata"]["labels"].as_object().into_iter().flatten() {
        let problem =
            names::check_key(key).and(names::check_value(value.as_str().unwrap_or_default())).err();
        checker
            .problems
            .extend(problem.map(|problem| (metadata.child("labels").child(key), problem.into())));
    }
    Some(checker.problems)
}
