//! Carries out one node's step. Each write applies only to the version that it was planned on.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use kube::api::{Patch, PatchParams};
use serde_json::json;

use super::drain::{Remaining, drain};
use super::fleet::Machine;
use super::plan::Step;
use super::slot::{self, Slot};
use crate::api::{NodeState, Permit, Section};
use crate::operator::cache::WrittenNode;
use crate::operator::context::{Context, Result, send};
use crate::operator::events::Subject;
use crate::operator::node_states::write_permit;

/// Gives what a drain has left on the node.
pub async fn take(context: &Context, machine: &Machine<'_>, step: &Step) -> Result<Remaining> {
    let set_permit = async |permit| match machine.state {
        Some(state) => write_permit(context, state, permit).await,
        None => Ok(()),
    };
    let tell = async |reason, message: &str| {
        _ = Subject::of(machine.node).news(reason, message).publish(context).await;
    };
    match step {
        Step::Hold(slot) => {
            write_slot(context, machine, Some(slot)).await?;
            if slot.section == Section::Boot && slot.started.is_some() {
                tell("Draining", "draining the node for new kernel arguments").await;
            }
        }
        Step::Permit(slot @ Slot { section, .. }) => {
            if *section == Section::Boot {
                let remaining = drain(context, machine.node.name(), slot.started.as_ref()).await?;
                if !remaining.is_empty() {
                    return Ok(remaining);
                }
            }
            // This changes nothing, but fails if the Node has lost its slot or its cordon.
            write_slot(context, machine, Some(slot)).await?;
            let revision = machine.state.and_then(|state| section.revision(state));
            let revision = revision.unwrap_or_default().to_owned();
            let message = format!("the host may apply revision {revision} of {}", section.field());
            set_permit(Some(Permit { section: *section, revision, time: Time(Timestamp::now()) }))
                .await?;
            tell("DisruptionPermitted", &message).await;
        }
        Step::Revoke => set_permit(None).await?,
        Step::Release => {
            // Even with no permit in sight, this fails if the host's answer was out of date.
            set_permit(None).await?;
            if machine.state.is_none() && has_state(context, machine.node.name()).await? {
                return Ok(Remaining::default());
            }
            write_slot(context, machine, None).await?;
            if machine.slot.as_ref().is_some_and(|slot| slot.started.is_some()) {
                tell("DisruptionOver", "the node has given its share of the budget back").await;
            }
        }
    }
    Ok(Remaining::default())
}

async fn has_state(context: &Context, node: &str) -> Result<bool> {
    let step = || format!("reading NodeState {node}");
    Ok(send(step, context.api::<NodeState>().get_metadata_opt(node)).await?.is_some())
}

/// The cordon changes in the same write as the record of who made it.
async fn write_slot(context: &Context, machine: &Machine<'_>, slot: Option<&Slot>) -> Result {
    let (name, version) = (machine.node.name(), &machine.node.metadata.resource_version);
    let annotations = json!({slot::ANNOTATION: slot.map(|slot| json!(slot).to_string())});
    let mut patch = json!({"metadata": {"resourceVersion": version, "annotations": annotations}});
    if let Some(slot) = slot.or(machine.slot.as_ref()).filter(|slot| slot.cordoned).map(|_| slot) {
        patch["spec"] = json!({"unschedulable": slot.is_some()});
    }
    let (api, params) = (context.api::<WrittenNode>(), PatchParams::default());
    let step = || format!("writing the disruption slot of Node {name}");
    context.write(step, api.patch(name, &params, &Patch::Merge(patch))).await.map(drop)
}
