//! Reboots on request, racks, a gate and hooks: how they are played, and what must hold of each.

use std::collections::BTreeMap;

use kube::ResourceExt;
use serde_json::{Value, json};

use super::api::Store;
use super::invariants::{Violation, claim_of, require};
use super::node::STARTUP_TAINT;
use crate::api::PrometheusQuery;
use crate::execute::replica::stored;
use crate::model::claim::{Claim, Phase};
use crate::model::known::Input;
use crate::model::object::{Objects, name_of};
use crate::model::queries::Answers;
use crate::model::views::{CronJobView, JobView, NodeView};
use crate::testing::decode;

/// It outlives a reboot.
pub const SENTINEL: &str = "/var/lib/reboot-required";
pub const RACK: &str = "rack";

/// What a policy gains.
pub fn fields() -> Value {
    json!({
        "topology": [{"key": RACK, "maxPerDomain": 1}],
        "gates": [{"name": "alerts", "prometheus": query()}],
        "hooks": {"beforeDrain": "hook", "afterChange": "hook", "timeout": "1m"},
        "reboot": {"whenFileExists": SENTINEL},
    })
}

fn query() -> PrometheusQuery {
    decode(json!({"url": "http://prometheus", "query": "ALERTS"}))
}

pub fn answers(is_firing: bool) -> Input<Answers> {
    Input::present([(query(), if is_firing { Err("an alert".into()) } else { Ok(()) })].into())
}

pub fn cron_jobs() -> Input<Objects<CronJobView>> {
    let spec = json!({"suspend": true, "jobTemplate": {"spec": {}}});
    Input::present(vec![
        decode::<CronJobView>(json!({"metadata": {"name": "hook"}, "spec": spec})).into(),
    ])
}

pub fn running_job(store: &Store) -> Option<&JobView> {
    stored(&store.replica.world.jobs).iter().map(|job| &**job).find(|job| job.result().is_none())
}

pub fn end_a_job(store: &mut Store) {
    let metadata = running_job(store).unwrap().metadata.clone();
    let end =
        json!({"type": if store.fails_hooks { "Failed" } else { "Complete" }, "status": "True"});
    store.replica.put(
        |world| &mut world.jobs,
        decode(json!({"metadata": metadata, "status": {"conditions": [end]}})),
    );
}

/// As the manual advises. Gives whether there were any.
pub fn delete_failed_jobs(store: &mut Store) -> bool {
    let mut failed = stored(&store.replica.world.jobs).to_vec();
    failed.retain(|job| job.result().is_some_and(|result| result.is_err()));
    failed.iter().for_each(|job| store.replica.remove(|world| &mut world.jobs, name_of(&**job)));
    !failed.is_empty()
}

fn jobs_of<'s>(claim: &Claim, hook: &str, store: &'s Store) -> Vec<&'s JobView> {
    let is_own = |labels: &BTreeMap<String, String>| {
        labels.get(JobView::TURN_LABEL) == claim.turn.as_ref()
            && labels["nodesmith.io/hook"] == hook
    };
    stored(&store.replica.world.jobs)
        .iter()
        .map(|job| &**job)
        .filter(|job| is_own(job.labels()))
        .collect()
}

/// For a node whose claim has entered another phase. `is_alerted` says whether the pass knew of an alert
/// that should hold it.
pub fn check_step(
    node: &NodeView,
    before: Option<Phase>,
    is_alerted: bool,
    store: &Store,
) -> Result<(), Violation> {
    let (name, Some(claim)) = (|| node.name().to_owned(), claim_of(Some(node))) else {
        return Ok(());
    };
    let has_passed =
        |hook| jobs_of(&claim, hook, store).iter().any(|job| job.result() == Some(Ok(())));
    if claim.phase == Phase::Soaking {
        require(
            claim.turn.is_none() || has_passed("afterChange"),
            "a node is back at work only after its hook",
            name,
        )?;
    }
    if (before, claim.phase) != (Some(Phase::Reserved), Phase::Draining) {
        return Ok(());
    }
    require(!is_alerted, "a closed gate lets no node start", name)?;
    let has_run_once =
        has_passed("beforeDrain") && jobs_of(&claim, "beforeDrain", store).len() == 1;
    require(has_run_once || !claim.impact().drains(), "a drain follows one run of its hook", name)?;
    let is_in_turn = |other: &NodeView| {
        let claim = claim_of(Some(other))
            .filter(|claim| claim.fault.is_none() && !other.has_taint(STARTUP_TAINT));
        claim.is_some_and(|claim| claim.phase == Phase::Permitted)
    };
    let mut others = stored(&store.replica.world.nodes)
        .iter()
        .filter(|other| other.is_linux() && other.name() != node.name());
    require(
        !others.any(|other| other.label(RACK) == node.label(RACK) && is_in_turn(other)),
        "no rack has two nodes out",
        name,
    )
}
