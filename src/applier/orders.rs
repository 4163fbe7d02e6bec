//! Reads a NodeState that a newer operator may have written. What is not understood whole is not
//! acted on, and is never reported as applied.

use kube::api::ObjectMeta;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::api::{NodeState, NodeStateSpec, Permit, Section};
use crate::digest::is_digest;
use crate::model::sections::{self, Content};

/// The NodeState of the applier's own node.
#[derive(Clone, Debug, kube::Resource, Deserialize)]
#[resource(inherit = "NodeState")]
#[serde(from = "Stored")]
pub struct Orders {
    metadata: ObjectMeta,
    /// A section that is not understood holds only its revision here.
    pub state: NodeState,
    pub not_understood: Vec<Section>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Stored {
    metadata: ObjectMeta,
    spec: Value,
    status: Value,
}

impl From<NodeState> for Orders {
    fn from(state: NodeState) -> Self {
        Self { metadata: state.metadata.clone(), state, not_understood: Vec::new() }
    }
}

impl From<Stored> for Orders {
    fn from(Stored { metadata, spec, status }: Stored) -> Self {
        let mut orders = Self::from(NodeState { metadata, spec: Default::default(), status: None });
        for section in Section::WITH_REBOOT {
            let found = Deserialize::deserialize(&status[section.field()]).ok();
            section.set_status(&mut orders.state, found);
            let written = &spec[section.field()];
            let Some(revision) = written["revision"].as_str() else { continue };
            // An older CRD drops a new field before it gets here, which only the digest shows.
            let understood = Content::decode(section, written).ok().filter(|content| {
                // The digest of a section with files is checked once those are at hand.
                let can_be_checked = is_digest(revision) && written["files"].is_null();
                is_whole(written, &json!(content))
                    && written["format"]
                        .as_u64()
                        .is_none_or(|format| format <= sections::FORMAT.into())
                    && (!can_be_checked || content.digest() == revision)
            });
            orders.not_understood.extend(understood.is_none().then_some(section));
            let content = understood.unwrap_or_else(|| Content::empty(section, revision.into()));
            content.put_in(&mut orders.state.spec);
        }
        let read = &mut orders.state.spec;
        read.assignment = Deserialize::deserialize(&spec["assignment"]).ok();
        read.trial = Deserialize::deserialize(&spec["trial"]).ok();
        read.confirmed_trial = spec["confirmedTrial"].as_str().map(String::from);
        read.kubelet_version = spec["kubeletVersion"].as_str().map(String::from);
        let permit = Permit::deserialize(&spec["permit"]).ok();
        orders.state.spec.permit =
            permit.filter(|permit| is_whole(&spec["permit"], &json!(permit)));
        orders
    }
}

impl Orders {
    /// The spec without the sections that are not understood.
    pub fn understood(&self) -> NodeStateSpec {
        let mut spec = self.state.spec.clone();
        self.not_understood.iter().for_each(|section| sections::remove(*section, &mut spec));
        spec
    }
}

/// Whether every field of `written` that says something has made it into `read`.
fn is_whole(written: &Value, read: &Value) -> bool {
    match written {
        Value::Object(fields) if read.is_object() => {
            fields.iter().all(|(key, value)| is_whole(value, &read[key]))
        }
        Value::Array(items) => items.iter().enumerate().all(|(at, item)| is_whole(item, &read[at])),
        other => other.is_null() || !read.is_null(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::decode;

    #[test]
    fn a_section_counts_only_if_all_of_it_is_understood() {
        let revision = sections::boot_revision(&["a".into()]);
        for (case, boot, is_understood) in [
            (
                "as released",
                json!({"revision": revision, "kernelArguments": ["a"], "pool": "p"}),
                true,
            ),
            ("an empty list", json!({"revision": "1", "kernelArguments": []}), true),
            ("a new field", json!({"revision": "1", "trial": false}), false),
            ("a new, empty block", json!({"revision": "1", "trial": {}}), false),
            ("another type", json!({"revision": "1", "kernelArguments": [{"a": 1}]}), false),
            ("a field was dropped", json!({"revision": revision}), false),
        ] {
            let orders: Orders =
                decode(json!({"spec": {"boot": boot}, "status": {"boot": {"state": "New"}}}));
            assert_eq!(orders.understood().boot.is_some(), is_understood, "{case}");
            assert_eq!(Section::Boot.revision(&orders.state), boot["revision"].as_str(), "{case}");
        }
    }

    #[test]
    fn a_permit_with_an_unknown_condition_permits_nothing() {
        let mut permit =
            json!({"section": "boot", "revision": "1", "time": "2030-01-01T00:00:00Z"});
        let read = |permit: &Value| {
            decode::<Orders>(json!({"spec": {"permit": permit}})).state.spec.permit
        };
        assert!(read(&permit).is_some());
        permit["notBefore"] = "tomorrow".into();
        assert_eq!(read(&permit), None);
    }
}
