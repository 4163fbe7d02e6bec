//! Writes the sections of NodeStates. Each section has a field manager of its own.

use std::collections::HashMap;
use std::sync::Arc;

use k8s_openapi::api::core::v1::Node;
use kube::Resource;
use kube::api::{Patch, PatchParams};
use serde::Serialize;
use serde_json::{Value, json};
use tracing::{Instrument, debug_span};

use super::cache::{Guarded, NodeView, name_of};
use super::context::{Context, Result};
use crate::api::{NodeState, Permit, Section, SectionState};
use crate::digest::digest;
use crate::telemetry::Cause;

/// The readable NodeStates, by name.
pub type States<'a> = HashMap<&'a str, &'a NodeState>;

pub fn by_name(states: &[Arc<Guarded<NodeState>>]) -> States<'_> {
    states.iter().filter_map(|state| Some((name_of(&**state), state.0.as_ref().ok()?))).collect()
}

/// What a section should hold next. A host that has acted on it is first asked for its original
/// values, since a missing section would leave the host as it is.
pub fn next(section: Section, wanted: Option<Value>, state: Option<&NodeState>) -> Option<Value> {
    wanted.or_else(|| {
        let (state, restore) = (state?, with_revision(&json!({})));
        section.revision(state).and(section.last_status(state))?;
        let is_restored = section.revision(state) == restore["revision"].as_str()
            && section.state(state) == Some(SectionState::Applied);
        (!is_restored).then_some(restore)
    })
}

/// A section's content, with its digest as the revision.
pub fn with_revision(section: &impl Serialize) -> Value {
    let mut section = json!(section);
    section["revision"] = "".into();
    section["revision"] = digest(section.to_string().as_bytes()).into();
    section
}

#[derive(Debug, PartialEq)]
pub enum Edit {
    /// `None` removes the section.
    Set(Section, Option<Value>),
    Delete,
}

/// The edits that give a NodeState these sections. It exists only while it has one.
pub fn edits(
    node: &NodeView,
    state: Option<&NodeState>,
    sections: Vec<(Section, Option<Value>)>,
) -> Vec<Edit> {
    let mut spec = state.map_or(json!({}), |state| json!(state.spec));
    // A Node that was made again must own its NodeState anew, or the garbage collector takes it.
    let is_owned =
        state.and_then(|state| state.metadata.owner_references.as_ref()).is_some_and(|owners| {
            owners.iter().any(|owner| Some(&owner.uid) == node.metadata.uid.as_ref())
        });
    let mut edits = Vec::new();
    for (section, content) in sections {
        let stored = std::mem::replace(&mut spec[section.field()], content.clone().into());
        if stored != spec[section.field()] || content.is_some() && !is_owned {
            edits.push(Edit::Set(section, content));
        }
    }
    let is_bare = spec.as_object().is_some_and(|sections| sections.values().all(Value::is_null));
    if is_bare && state.is_some() { vec![Edit::Delete] } else { edits }
}

pub async fn write(
    context: &Context,
    node: &NodeView,
    state: Option<&NodeState>,
    edits: Vec<Edit>,
) -> Result {
    let api = context.api::<Guarded<NodeState>>();
    for edit in edits {
        let (section, patch) = match (edit, state) {
            (Edit::Delete, Some(state)) => return context.delete(&api, state).await,
            (Edit::Delete | Edit::Set(_, None), None) => continue,
            // The host may have begun to act on it since it was read.
            (Edit::Set(section, None), Some(state)) => (
                section,
                Patch::Merge(json!({"metadata": metadata(state), "spec": {section.field(): null}})),
            ),
            (Edit::Set(section, Some(content)), _) => {
                let owner = json!({"apiVersion": "v1", "kind": Node::kind(&()), "name": node.name(), "uid": node.metadata.uid});
                let cause = Cause::current().map(|cause| {
                    (crate::telemetry::section_annotation(section.field()), cause.annotation())
                });
                let mut object = json!({
                    "apiVersion": NodeState::api_version(&()),
                    "kind": NodeState::kind(&()),
                    "metadata": {"name": node.name(), "ownerReferences": [owner]},
                    "spec": {section.field(): content},
                });
                if let Some((key, value)) = cause {
                    object["metadata"]["annotations"] = json!({key: value});
                }
                (section, Patch::Apply(object))
            }
        };
        let mut params = PatchParams::apply(&format!("nodesmith-{}", section.field()));
        params.force = matches!(patch, Patch::Apply(_));
        let step = || format!("writing section {} of NodeState {}", section.field(), node.name());
        let span = debug_span!(
            "write",
            object = "NodeState",
            node = node.name(),
            section = section.field()
        );
        context.write(step, api.patch(node.name(), &params, &patch)).instrument(span).await?;
    }
    Ok(())
}

/// Gives or takes a permit, unless the NodeState has changed since it was read.
pub async fn write_permit(context: &Context, state: &NodeState, permit: Option<Permit>) -> Result {
    let patch = json!({"metadata": metadata(state), "spec": {"permit": permit}});
    let (api, name) = (context.api::<Guarded<NodeState>>(), name_of(state));
    let step = || format!("writing the permit of NodeState {name}");
    context
        .write(step, api.patch(name, &PatchParams::default(), &Patch::Merge(patch)))
        .await
        .map(drop)
}

fn metadata(state: &NodeState) -> Value {
    json!({"resourceVersion": state.metadata.resource_version})
}
