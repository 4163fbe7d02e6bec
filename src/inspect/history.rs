//! The revisions of a pool or of a node, and what one of them has changed.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::Client;
use kube::api::ListParams;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{plan, snapshot};
use crate::api::{
    GivenRevision, HostFiles, LeftOutEdit, MachineConfigPool, MachineConfigSpec, PoolRevision,
    PoolRollout, PoolRolloutSpec, RevisionEntry, RevisionFailure, RevisionId, RevisionNumber,
    RevisionOutcome, RevisionSource, RevisionSourceSpec, RolloutStage, SourceChange, SourceKind,
    SourceName,
};
use crate::cluster::request;
use crate::digest::digest;
use crate::message::some_of;
use crate::model::fleet::Fleet;
use crate::model::machine_configs::MachineConfigApi;
use crate::model::object::{find, name_of};
use crate::model::views::Guarded;
use crate::syntax::names;

/// The fields are those of `rollout history -o json`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RevisionHistory {
    pub pool: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
    pub stage: RolloutStage,
    pub paused: bool,
    pub stable: Option<RevisionNumber>,
    pub target: RevisionNumber,
    /// The oldest first.
    pub revisions: Vec<PastRevision>,
    pub left_out: Vec<LeftOutEdit>,
    /// Those on request, the oldest first.
    pub reboots: Vec<crate::api::RebootRound>,
}

/// One revision. Of a node's, only the first three fields are known once its pool has forgotten it.
#[derive(Serialize)]
pub struct PastRevision {
    pub number: RevisionNumber,
    pub pool: String,
    /// When it was made, or when the node was given it.
    pub time: Time,
    pub outcome: Option<RevisionOutcome>,
    pub changes: Vec<SourceChange>,
    pub settings: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<RevisionFailure>,
    /// Only where it is asked for.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub differences: Vec<ObjectDifference>,
}

/// How one object has changed.
#[derive(Serialize)]
pub struct ObjectDifference {
    #[serde(flatten)]
    pub object: SourceName,
    /// A unified diff.
    pub diff: String,
}

/// Why there is no history to show or to steer.
#[derive(Debug, thiserror::Error)]
pub enum LookupError {
    #[error(transparent)]
    Request(#[from] request::Error),
    #[error("there is no pool {name:?}; there are {known}")]
    NoSuchPool { name: String, known: String },
    #[error("there is no Node {0:?}")]
    NoSuchNode(String),
    #[error("pool {pool} has no revision {number} in its history")]
    NoSuchRevision { pool: String, number: RevisionNumber },
    #[error("revision {0}, or the one before it, is no longer stored")]
    NotStored(RevisionNumber),
    #[error("PoolRollout {0} cannot be read ({1}); use the release that wrote it")]
    Unreadable(String, String),
}

/// A pool's record. `None` for a pool that has had no revision.
pub async fn rollout_of(client: &Client, pool: &str) -> Result<Option<PoolRollout>, LookupError> {
    let rollouts = snapshot::all::<Guarded<PoolRollout>>(client, ListParams::default()).await?;
    if let Some(stored) = find(&rollouts, pool) {
        return stored
            .0
            .clone()
            .map(Some)
            .map_err(|invalid| LookupError::Unreadable(pool.into(), invalid.error));
    }
    let pools = snapshot::all::<Guarded<MachineConfigPool>>(client, ListParams::default()).await?;
    if find(&pools, pool).is_some() {
        return Ok(None);
    }
    let names = pools
        .iter()
        .map(|pool| name_of(&**pool))
        .chain(rollouts.iter().map(|rollout| name_of(&**rollout)));
    let known = Some(some_of(BTreeSet::from_iter(names))).filter(|known| !known.is_empty());
    Err(LookupError::NoSuchPool { name: pool.into(), known: known.unwrap_or("none".into()) })
}

/// The node's pool, and the revisions that it has been given.
pub async fn pool_of_node(
    client: &Client,
    node: &str,
) -> Result<(String, Vec<GivenRevision>), LookupError> {
    let missing = || LookupError::NoSuchNode(node.into());
    if !names::is_dns_subdomain(node) {
        return Err(missing());
    }
    let only = || ListParams::default().fields(&format!("metadata.name={node}"));
    let (nodes, states) =
        (snapshot::all(client, only()).await?, snapshot::all(client, only()).await?);
    let pools = snapshot::all(client, ListParams::default()).await?;
    let api = MachineConfigApi::new(&pools, &[]);
    let fleet = Fleet::new(&nodes, &states, Some(&api));
    let machine = fleet.machine(node).ok_or_else(missing)?;
    Ok((
        machine.pool_name().into(),
        machine.assignment().map(|assignment| assignment.history.clone()).unwrap_or_default(),
    ))
}

impl RevisionHistory {
    pub fn of_pool(pool: &str, rollout: &PoolRolloutSpec) -> Self {
        let past = |entry: &RevisionEntry| {
            PastRevision::new(pool, entry.revision.number, entry.time.clone(), Some(entry))
        };
        Self {
            pool: pool.into(),
            node: None,
            stage: rollout.stage,
            paused: rollout.paused,
            stable: rollout.stable.as_ref().map(|stable| stable.number),
            target: rollout.target.number,
            revisions: rollout.history.iter().map(past).collect(),
            left_out: rollout.held_edits().cloned().collect(),
            reboots: rollout.reboots.clone(),
        }
    }

    pub fn of_node(
        node: &str,
        given: Vec<GivenRevision>,
        pool: &str,
        rollout: &PoolRolloutSpec,
    ) -> Self {
        let past = |GivenRevision { pool: own, revision, time }| {
            let entry = rollout
                .entry(revision.number)
                .filter(|entry| own.0 == pool && entry.revision.id == revision.id);
            PastRevision::new(&own.0, revision.number, time, entry)
        };
        Self {
            node: Some(node.into()),
            revisions: given.into_iter().map(past).collect(),
            reboots: rollout
                .reboots
                .iter()
                .filter(|round| round.nodes.contains_key(node))
                .cloned()
                .collect(),
            ..Self::of_pool(pool, rollout)
        }
    }

    /// Keeps only this revision, and adds how its objects differ from those of the one that it has changed.
    pub async fn show_only(
        &mut self,
        number: RevisionNumber,
        rollout: &PoolRolloutSpec,
        client: &Client,
    ) -> Result<(), LookupError> {
        let missing = || LookupError::NoSuchRevision { pool: self.pool.clone(), number };
        let entry = rollout.entry(number).ok_or_else(missing)?;
        let revisions =
            snapshot::all::<Guarded<PoolRevision>>(client, ListParams::default()).await?;
        let sources_of = |id: &RevisionId| match find(&revisions, &id.0) {
            Some(Guarded(Ok(revision))) => Ok(BTreeMap::from_iter(
                revision.spec.sources.iter().map(|source| (&source.object, &*source.digest)),
            )),
            _ if id.is_empty() => Ok(BTreeMap::new()),
            _ => Err(LookupError::NotStored(number)),
        };
        let (before, after) = (sources_of(&entry.base)?, sources_of(&entry.revision.id)?);
        let mut past = PastRevision::new(&self.pool, number, entry.time.clone(), Some(entry));
        for object in BTreeSet::from_iter(before.keys().chain(after.keys()))
            .into_iter()
            .filter(|object| before.get(*object) != after.get(*object))
        {
            let mut texts = [String::new(), String::new()];
            for (text, digest) in texts.iter_mut().zip([before.get(object), after.get(object)]) {
                let Some(digest) = digest else { continue };
                let only = ListParams::default().fields(&format!("metadata.name={digest}"));
                let found = snapshot::all::<Guarded<RevisionSource>>(client, only).await?;
                *text = readable(
                    &found
                        .first()
                        .and_then(|source| source.0.as_ref().ok())
                        .ok_or(LookupError::NotStored(number))?
                        .spec,
                );
            }
            past.differences.push(ObjectDifference {
                object: (*object).clone(),
                diff: plan::diff(texts.map(String::into_bytes)),
            });
        }
        self.revisions = vec![past];
        Ok(())
    }
}

impl PastRevision {
    fn new(pool: &str, number: RevisionNumber, time: Time, entry: Option<&RevisionEntry>) -> Self {
        Self {
            number,
            pool: pool.into(),
            time,
            outcome: entry.map(|entry| entry.outcome),
            changes: entry.map(|entry| entry.changes.clone()).unwrap_or_default(),
            settings: entry.map(|entry| entry.settings.clone()).unwrap_or_default(),
            failure: entry.and_then(|entry| entry.failure.clone()),
            differences: Vec::new(),
        }
    }
}

/// The object as YAML. A file stands there with its size and digest, since a history may be pasted anywhere.
fn readable(source: &RevisionSourceSpec) -> String {
    let mut content: Value = serde_json::from_str(&source.content).unwrap_or_default();
    if source.object.kind == SourceKind::HostConfig {
        for file in content["spec"]["files"]
            .as_array_mut()
            .into_iter()
            .flatten()
            .filter(|file| file["content"].is_string())
        {
            let text = file["content"].as_str().unwrap_or_default();
            file["content"] =
                format!("{} bytes, digest {}", text.len(), digest(text.as_bytes())).into();
        }
        content["spec"]
            .as_object_mut()
            .into_iter()
            .for_each(|spec| spec.retain(|_, value| !value.is_null()));
        let copies = content.as_object_mut().and_then(|all| all.remove("annotations"));
        copies.into_iter().for_each(|copies| content["copies"] = copies);
        return serde_saphyr::to_string(&content).unwrap_or_default();
    }
    let spec = &content["spec"];
    let set = match source.object.kind {
        SourceKind::MachineConfig => {
            MachineConfigSpec::deserialize(spec).ok().and_then(|spec| plan::files_of(&spec))
        }
        _ => HostFiles::deserialize(&spec["files"]).ok(),
    };
    if let Some(spec) = content["spec"].as_object_mut() {
        spec.retain(|field, value| {
            !["config", "files", "revision"].contains(&&**field) && !value.is_null()
                || field == "config" && source.object.kind != SourceKind::MachineConfig
        });
        if let Some(mut set) = set {
            for file in set.files.values_mut().filter(|file| !file.mask) {
                file.contents =
                    format!("{} bytes, digest {}", file.bytes().len(), digest(&file.bytes()));
            }
            spec.extend(json!(set).as_object().cloned().unwrap_or_default());
        }
    }
    serde_saphyr::to_string(&content).unwrap_or_default()
}
