//! Users' files to the objects that nodesmith reads, each checked as the API server would check it.

mod files;
mod place;
mod schema;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::LazyLock;

use kube::CustomResourceExt;
use serde_json::{Value, json};

pub use place::Place;

use crate::api;
use crate::syntax::names;
use schema::Checker;

const OUR_VERSION: &str = "nodesmith.io/v1alpha1";

static CRDS: LazyLock<[Value; 8]> = LazyLock::new(|| {
    [
        api::NodeFeature::crd(),
        api::NodeFeatureRule::crd(),
        api::NodeFeatureGroup::crd(),
        api::NodeTuning::crd(),
        api::NodeConfig::crd(),
        api::NodeState::crd(),
        api::MachineConfig::crd(),
        api::MachineConfigPool::crd(),
    ]
    .map(|crd| json!(crd.spec))
});

pub struct Manifest {
    pub kind: String,
    pub name: String,
    pub object: Value,
    pub place: Place,
}

#[derive(Default)]
pub struct Manifests {
    pub objects: Vec<Manifest>,
    /// Each starts with its file and line.
    pub errors: Vec<String>,
    /// What nodesmith has nothing to do with.
    pub skipped: BTreeSet<String>,
}

impl Manifest {
    /// `problem`, with the file and line of `place` and this object's name.
    pub fn locate(&self, place: &Place, problem: &str) -> String {
        format!("{place}: {} {}: {problem}", self.kind, self.name)
    }

    /// Whether it was dumped from a cluster rather than written by someone.
    pub fn is_stored(&self) -> bool {
        ["uid", "resourceVersion"].iter().any(|field| self.object["metadata"][field].is_string())
    }
}

pub fn read(paths: &[PathBuf]) -> Manifests {
    let mut all = Manifests::default();
    for file in paths.iter().flat_map(|path| files::read(path)) {
        match file.and_then(|file| Ok((file.documents()?, Place::documents(file)))) {
            Ok((documents, places)) => {
                documents.into_iter().zip(places).for_each(|(one, place)| all.add(one, place))
            }
            Err(problem) => all.errors.push(problem),
        }
    }
    all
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
            ("config.openshift.io/v1", "Node") => (OUR_VERSION, "NodeConfig"),
            as_written => as_written,
        };
        let manifest = Manifest { kind: kind.into(), name, object, place };
        match problems(&manifest, version) {
            None => _ = self.skipped.insert(manifest.kind),
            Some(problems) if problems.is_empty() => self.objects.push(manifest),
            Some(problems) => {
                let locate = |(place, problem): (Place, String)| {
                    manifest.locate(&place, &format!("{}: {problem}", place.field()))
                };
                self.errors.extend(problems.into_iter().map(locate));
            }
        }
    }
}

/// `None` for a kind that is someone else's.
fn problems(
    Manifest { kind, name, object, place }: &Manifest,
    version: &str,
) -> Option<Vec<(Place, String)>> {
    let mut checker =
        Checker { refuses_unknown_fields: kind != "MachineConfigPool", problems: Vec::new() };
    let group = version.split('/').next().unwrap_or_default();
    let text_map = json!({"type": "object", "additionalProperties": {"type": "string"}});
    let (mut fields, mut required) = (
        json!({"apiVersion": {}, "kind": {}, "metadata": {"type": "object"}, "spec": {}, "status": {}}),
        json!([]),
    );
    match CRDS.iter().find(|crd| crd["names"]["kind"] == *kind) {
        Some(crd) => {
            let expected =
                format!("{}/{}", crd["group"].as_str()?, crd["versions"][0]["name"].as_str()?);
            if version != expected {
                // Others have kinds of these names too.
                let is_meant = crd["group"] == group || !version.contains('/');
                return is_meant
                    .then(|| vec![(place.child("apiVersion"), format!("it must be {expected}"))]);
            }
            fields["spec"] =
                crd["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"].clone();
            required = json!(["spec"]);
        }
        None if version == "v1" && ["Node", "Pod", "Namespace"].contains(&&**kind) => {}
        None if ["nodesmith.io", "nfd.k8s-sigs.io"].contains(&group) => {
            return Some(vec![(place.child("kind"), format!("{group} has no such kind"))]);
        }
        None => return None,
    }
    checker.check(
        object,
        &json!({"type": "object", "properties": fields, "required": required}),
        place,
    );
    for map in
        ["labels", "annotations"].into_iter().filter(|map| !object["metadata"][map].is_null())
    {
        checker.check(&object["metadata"][map], &text_map, &place.child("metadata").child(map));
    }
    let name_problem = match &**kind {
        "NodeConfig" if name != "cluster" => Some("it must be cluster"),
        _ if !names::is_dns_subdomain(name) => {
            Some("it must be text of lower-case letters, digits, '-' and '.'")
        }
        _ => None,
    };
    checker.problems.extend(
        name_problem.map(|problem| (place.child("metadata").child("name"), problem.into())),
    );
    Some(checker.problems)
}
