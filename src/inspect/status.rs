//! Where things stand, from the statuses that the reconcilers write.

use std::collections::HashSet;

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::api::ListParams;
use kube::core::PartialObjectMeta;
use kube::{Api, Client, ResourceExt};
use serde::Serialize;

use super::node_problems;
use super::snapshot::{self, unless_forbidden};
use crate::api::{
    KubeletConfig, LeftOutReason, MachineConfigPool, NodeConfig, NodeFeature, NodeFeatureRule,
    NodeTuning, PerformanceProfile, PoolRollout, RolloutPolicy, Stage, WorkerLatencyProfile,
};
use crate::cluster::request::Result;
use crate::model::fleet::NO_POOL;
use crate::model::object::name_of;
use crate::model::views::Guarded;
use crate::model::wait::WaitReason;
use crate::nfd::{MISSING_ANNOTATION, NODE_NAME_LABEL};
use crate::operator::election::LEASE_NAME;
use crate::rules::Rule;

pub use super::node_problems::NodeProblem;

/// The fields are those of `status -o json`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Overview {
    pub leader: Option<String>,
    pub rollout: Rollout,
    pub rule_count: usize,
    pub rules_in_error: Vec<Trouble>,
    pub degraded_tunings: Vec<Trouble>,
    pub pools: Vec<Pool>,
    pub node_config: Option<Config>,
    /// HostConfigs, RolloutPolicies, KubeletConfigs and PerformanceProfiles, each named with its kind.
    pub other_objects_in_error: Vec<Trouble>,
    pub node_problems: Vec<NodeProblem>,
    pub needs_person: bool,
}

/// Who takes MachineConfigs to the hosts.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Rollout {
    Applier,
    #[serde(rename = "MCO")]
    Mco,
    Off,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub enum PoolState {
    Updated,
    Updating,
    Degraded,
    Held,
    /// It has no status.
    Unknown,
}

#[derive(Serialize)]
pub struct Trouble {
    pub name: String,
    pub message: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Pool {
    pub name: String,
    pub nodes: i32,
    pub updated: i32,
    pub state: PoolState,
    pub paused: bool,
    pub blocked_by: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Config {
    pub worker_latency_profile: Option<WorkerLatencyProfile>,
    pub stage: Option<Stage>,
    pub nodes_done: i32,
    pub nodes_pending: i32,
    pub silent_node_keeps_pods_for: Option<String>,
    pub blocked_by: Option<String>,
}

pub async fn read(client: &Client, namespace: Option<&str>) -> Result<Overview> {
    let all = ListParams::default;
    let leases = namespace.map_or_else(
        || Api::<Lease>::all(client.clone()),
        |name| Api::namespaced(client.clone(), name),
    );
    let leases =
        snapshot::list(leases, all().fields(&format!("metadata.name={LEASE_NAME}"))).await?;
    let rules = snapshot::rules(client).await?;
    let tunings = snapshot::all::<Guarded<NodeTuning>>(client, all()).await?;
    let pools = snapshot::all::<Guarded<MachineConfigPool>>(client, all()).await?;
    let configs = snapshot::all::<Guarded<NodeConfig>>(client, all()).await?;
    let rollout =
        match (snapshot::mco_runs(client).await?, snapshot::appliers(client).await?.is_empty()) {
            (true, _) => Rollout::Mco,
            (_, false) => Rollout::Applier,
            _ => Rollout::Off,
        };
    let nodes = unless_forbidden(snapshot::nodes(client).await)?;
    let states = unless_forbidden(snapshot::all(client, all()).await)?;
    let features = unless_forbidden(
        snapshot::list(Api::<PartialObjectMeta<NodeFeature>>::all(client.clone()), all()).await,
    )?;
    let with_features = features.as_ref().map(|all| {
        let mut by_node = std::collections::HashMap::new();
        for (node, one) in
            all.iter().filter_map(|one| Some((one.labels().get(NODE_NAME_LABEL)?, one)))
        {
            *by_node.entry(node.as_str()).or_default() |=
                one.annotations().contains_key(MISSING_ANNOTATION);
        }
        by_node
    });
    let leases = leases.unwrap_or_default();
    // An operator without leader election has no Lease, but leaves traces of its work.
    let has_worked = nodes.iter().any(|node| node.label_lists().next().is_some())
        || pools.iter().any(|pool| {
            pool.0
                .as_ref()
                .is_ok_and(|pool| pool.status.iter().any(|status| !status.conditions.is_empty()))
        })
        || rules.iter().any(|rule| rule.0.as_ref().is_ok_and(|rule| rule.status.is_some()));
    let needs_no_leader = leases.is_empty() && has_worked;
    let mut overview = Overview {
        leader: leases.into_iter().find_map(|lease| leader(lease, Timestamp::now())),
        other_objects_in_error: other_objects_in_error(client, rollout).await?,
        node_problems: node_problems::group(&nodes, &states, &pools, with_features.as_ref()),
        needs_person: pools.iter().any(|one| trouble(one, pool_error).is_some())
            || configs.iter().any(|one| trouble(one, config_error).is_some()),
        rollout,
        rule_count: rules.len(),
        rules_in_error: rules.iter().filter_map(|object| trouble(object, rule_error)).collect(),
        degraded_tunings: tunings
            .iter()
            .filter_map(|object| trouble(object, tuning_error))
            .collect(),
        pools: pools.iter().filter_map(|object| object.0.as_ref().ok()).map(pool).collect(),
        node_config: configs.first().and_then(|object| object.0.as_ref().ok()).map(config),
    };
    let in_error =
        [&overview.rules_in_error, &overview.degraded_tunings, &overview.other_objects_in_error];
    overview.needs_person |= overview.leader.is_none() && !needs_no_leader
        || in_error.iter().any(|all| !all.is_empty())
        || overview.node_problems.iter().any(|one| one.needs_person);
    Ok(overview)
}

async fn other_objects_in_error(client: &Client, by: Rollout) -> Result<Vec<Trouble>> {
    async fn of_kind<K>(
        client: &Client,
        find: impl Fn(&K) -> Option<String> + Copy,
    ) -> Result<Vec<Trouble>>
    where
        K: kube::Resource<DynamicType = ()>,
        Guarded<K>: crate::model::views::View,
    {
        let all =
            unless_forbidden(snapshot::all::<Guarded<K>>(client, ListParams::default()).await)?;
        let named =
            |one: Trouble| Trouble { name: format!("{} {}", K::kind(&()), one.name), ..one };
        Ok(all.iter().filter_map(|one| trouble(one, find)).map(named).collect())
    }
    let policies = of_kind(client, |one: &RolloutPolicy| {
        message(&one.status.as_ref()?.conditions, "Valid", "False")
    })
    .await?;
    let profiles = of_kind(client, |one: &PerformanceProfile| {
        message(&one.status.as_ref()?.conditions, "Degraded", "True")
    })
    .await?;
    let configs = of_kind(client, |one: &crate::api::HostConfig| {
        message(&one.status.as_ref()?.conditions, "Stalled", "True")
    })
    .await?;
    let kubelets = of_kind(client, |one: &KubeletConfig| {
        // The Machine Config Operator keeps earlier conditions too, and the last one holds.
        let conditions = &one.status.as_ref()?.conditions;
        let last = conditions
            .iter()
            .rfind(|one| one.status == "True" && ["Success", "Failure"].contains(&&*one.type_))?;
        (last.type_ == "Failure").then(|| last.message.clone())
    });
    // A MachineConfigPool whose status is ours tells of its own failures.
    let rollouts = of_kind(client, move |rollout: &PoolRollout| {
        let is_untold = name_of(rollout) == NO_POOL || matches!(by, Rollout::Mco);
        let failed = rollout
            .spec
            .held_edits()
            .find(|edit| edit.reason == LeftOutReason::Failed && is_untold)?;
        Some(failed.message.clone())
    });
    Ok([configs, policies, profiles, kubelets.await?, rollouts.await?]
        .into_iter()
        .flatten()
        .collect())
}

fn pool_error(pool: &MachineConfigPool) -> Option<String> {
    let mut conditions = pool.status.as_ref()?.conditions.iter();
    conditions
        .find(|one| {
            one.type_ == "Degraded" && one.status == "True"
                || [WaitReason::DrainBlocked, WaitReason::NoCanary]
                    .iter()
                    .any(|reason| one.reason == reason.name())
        })
        .map(|one| one.message.clone())
}

fn config_error(config: &NodeConfig) -> Option<String> {
    message(&config.status.as_ref()?.conditions, "Degraded", "True")
}

fn leader(lease: Lease, now: Timestamp) -> Option<String> {
    let record = lease.spec?;
    let duration = SignedDuration::from_secs(record.lease_duration_seconds?.into());
    record.holder_identity.filter(|holder| {
        !holder.is_empty()
            && record.renew_time.is_some_and(|at| now.duration_since(at.0) <= duration)
    })
}

fn trouble<K: kube::Resource<DynamicType = ()>>(
    object: &Guarded<K>,
    find: impl Fn(&K) -> Option<String>,
) -> Option<Trouble> {
    let message = object.0.as_ref().map_or_else(|invalid| Some(invalid.error.clone()), find)?;
    Some(Trouble { name: name_of(object).into(), message })
}

fn message(conditions: &[Condition], type_: &str, status: &str) -> Option<String> {
    conditions
        .iter()
        .find(|one| one.type_ == type_ && one.status == status)
        .map(|one| one.message.clone())
}

/// NFD's own CRD has no status, so there only the mistakes that need no node show.
fn rule_error(object: &NodeFeatureRule) -> Option<String> {
    let mistake = |rule: &Rule| {
        rule.mistakes().next().map(|mistake| format!("rule {:?}: {mistake}", rule.name))
    };
    match &object.status {
        Some(status) => message(&status.conditions, "Valid", "False"),
        None => Rule::all(&object.spec.rules).iter().find_map(mistake),
    }
}

fn tuning_error(tuning: &NodeTuning) -> Option<String> {
    let conditions = &tuning.status.as_ref()?.conditions;
    message(conditions, "Degraded", "True").or_else(|| message(conditions, "Valid", "False"))
}

pub(super) fn pool(object: &MachineConfigPool) -> Pool {
    let status = object.status.clone().unwrap_or_default();
    let find = |type_: &str| status.conditions.iter().find(|one| one.type_ == type_);
    let holds = |type_: &str| find(type_).is_some_and(|one| one.status == "True");
    let state = match () {
        () if holds("Degraded") => PoolState::Degraded,
        () if holds("Updated") => PoolState::Updated,
        () if holds("Updating") => PoolState::Updating,
        () if status.conditions.is_empty() => PoolState::Unknown,
        () => PoolState::Held,
    };
    let told = [
        ("Degraded", holds("Degraded")),
        ("NodeDegraded", holds("NodeDegraded")),
        ("RenderDegraded", holds("RenderDegraded")),
        ("Updating", !holds("Updated")),
        ("Rebooting", holds("Rebooting")),
        ("RenderDegraded", find("RenderDegraded").is_some_and(|one| one.reason == "HasWarnings")),
    ];
    let mut blocked_by: Vec<_> = told
        .iter()
        .filter(|(_, is_told)| *is_told)
        .filter_map(|(type_, _)| Some(find(type_)?.message.clone()))
        .collect();
    let mut seen = HashSet::new();
    blocked_by.retain(|message| seen.insert(message.clone()));
    Pool {
        name: name_of(object).into(),
        nodes: status.machine_count.unwrap_or(0),
        updated: status.updated_machine_count.unwrap_or(0),
        state,
        paused: object.spec.paused == Some(true),
        blocked_by,
    }
}

fn config(object: &NodeConfig) -> Config {
    let status = object.status.clone().unwrap_or_default();
    Config {
        worker_latency_profile: object.spec.worker_latency_profile,
        stage: status.stage,
        nodes_done: status.nodes_done,
        nodes_pending: status.nodes_pending,
        blocked_by: message(&status.conditions, "Applied", "False"),
        silent_node_keeps_pods_for: status.silent_node_keeps_pods_for,
    }
}
