//! Where one node's host stands: what is wanted of it, what is in effect, and what it waits for.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

use super::plan::Machine as Reported;
use super::{Setup, Snapshot, status};
use crate::api::{HostReport, NodeState, Section, SectionState, SoakEnd};
use crate::model::claim::{Claim, Phase};
use crate::model::fleet::{Fleet, Machine};
use crate::model::object::find;
use crate::model::outcome::WAITING_FOR_CANARIES;
use crate::model::policy::Rules;
use crate::model::world::World;
use crate::syntax::duration;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Standing {
    pub summary: String,
    pub waits: Vec<Wait>,
    /// What its pool's status says, unless the pool is updated.
    pub pool_messages: Vec<String>,
    pub sections: Vec<Comparison>,
    pub machine: Option<Reported>,
}

#[derive(Serialize)]
pub struct Wait {
    pub section: Section,
    pub reason: &'static str,
    pub message: String,
    /// Set if time alone ends it.
    pub until: Option<Timestamp>,
    /// Whether it ends without anyone's help.
    #[serde(rename = "endsByItself")]
    pub ends_by_itself: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Comparison {
    pub section: Section,
    /// `None` until the applier has answered.
    pub state: Option<SectionState>,
    pub message: String,
    pub wanted: Vec<String>,
    /// `None` where the host has not said.
    pub in_effect: Option<Vec<String>>,
}

pub fn of(name: &str, snapshot: &Snapshot, setup: &Setup, now: Timestamp) -> Option<Standing> {
    let mut world = snapshot.world(setup);
    // Only the running operator knows when it first saw a change.
    Arc::make_mut(&mut world.settings).settle_time = Duration::ZERO;
    let api = world.machine_config_api().ok()?;
    let fleet =
        Fleet::new(world.nodes.required().ok()?, world.states.required().ok()?, api.as_ref())
            .governed(world.policies().ok()?, &world.settings.startup_taint);
    let (machine, has_applier) = (fleet.machine(name)?, world.has_applier.required() == Ok(&true));
    let waiting = if has_applier { crate::plan::waiting(&world, now) } else { Vec::new() };
    let record = fleet.pool_of(machine).and_then(|pool| pool.policy.as_ref()?.record);
    let waits =
        Vec::from_iter(waiting.into_iter().filter(|one| one.node == name).map(|one| Wait {
            section: one.section,
            reason: one.wait.reason,
            message: one.wait.message,
            until: one.wait.until.or_else(|| {
                let soaks = &record?.canary_soaks;
                end_of(soaks.iter().filter(|soak| soak.section == one.section), now)
                    .filter(|_| one.wait.reason == WAITING_FOR_CANARIES)
            }),
            ends_by_itself: one.wait.is_progress,
        }));
    let report = find(&snapshot.reports, name).and_then(|report| report.0.as_ref().ok());
    let sections = Vec::from_iter(
        Section::ALL.into_iter().filter_map(|section| compare(section, machine, &fleet, report)),
    );
    let is_done =
        waits.is_empty() && sections.iter().all(|one| one.state == Some(SectionState::Applied));
    let own_end = record.and_then(|record| {
        end_of(record.soaks.iter().filter(|soak| soak.nodes.iter().any(|node| node == name)), now)
    });
    let summary = match (&machine.unreadable, &machine.claim, &machine.hold) {
        (Some(why), ..) => why.to_string(),
        (_, Some(claim), _) => describe(claim, fleet.rules(machine), own_end, &world, now),
        (.., Some(hold)) => format!("it keeps the arguments that it runs: {}", hold.message),
        _ if world.mco_runs.required() == Ok(&true) => {
            "the Machine Config Operator reboots this node; see its MachineConfigPool".into()
        }
        _ if !has_applier => {
            "nothing changes this host until the Helm value applier.enabled is true".into()
        }
        _ if sections.is_empty() && is_done => "nothing is wanted of this host".into(),
        _ if is_done => "up to date".into(),
        _ if sections.iter().any(|one| {
            matches!(one.state, Some(SectionState::Failed | SectionState::Unsupported))
        }) =>
        {
            "a change has failed, or this host cannot make it".into()
        }
        _ if report.is_none() && sections.iter().all(|one| one.state.is_none()) => {
            "no applier has reported; check that the applier's pod runs on this node".into()
        }
        _ => "a change is not yet in effect".into(),
    };
    let pool_messages =
        fleet.pool_of(machine).map(|pool| status::pool(pool.object).blocked_by).unwrap_or_default();
    Some(Standing { summary, waits, pool_messages, sections, machine: report.map(Reported::of) })
}

/// An end that has passed is left from an operator that has stopped.
fn end_of<'a>(soaks: impl Iterator<Item = &'a SoakEnd>, now: Timestamp) -> Option<Timestamp> {
    soaks.map(|soak| soak.until.0).max().filter(|end| now <= *end)
}

fn describe(
    claim: &Claim,
    rules: Option<&Rules>,
    soak_end: Option<Timestamp>,
    world: &World,
    now: Timestamp,
) -> String {
    let soak = rules.map(|rules| rules.soak).unwrap_or_default();
    let what = match claim.phase {
        Phase::Reserved => "its turn is about to start".into(),
        Phase::Draining if claim.impact().drains() => "it is being drained".into(),
        Phase::Draining => "it is about to restart a component".into(),
        Phase::Permitted if claim.impact().reboots() => "it is rebooting".into(),
        Phase::Permitted => "it is restarting a component".into(),
        Phase::Verifying => "its host has finished, and its Node is not yet Ready".into(),
        Phase::Soaking => {
            format!("it is back at work, and must stay healthy for {}", duration::describe(soak))
        }
        Phase::Failed => "its change has failed, which stops the rollout".into(),
        Phase::Unconfirmed => "its host has not said whether it had begun its change".to_owned(),
    };
    let since = claim.since.map(|time| format!(" (since {time:.0})")).unwrap_or_default();
    let limit = claim.deadline(&world.settings).filter(|_| claim.phase != Phase::Failed);
    let closing = rules.and_then(|rules| rules.schedule.closing(now));
    let ends = [
        ("; that ends at", soak_end.filter(|_| claim.phase == Phase::Soaking)),
        ("; it times out at", limit),
        (
            "; its window closes at",
            closing.filter(|_| matches!(claim.phase, Phase::Reserved | Phase::Draining)),
        ),
    ];
    let ends = ends.into_iter().filter_map(|(words, time)| Some(format!("{words} {:.0}", time?)));
    format!("{what}{since}{}", String::from_iter(ends))
}

fn compare(
    section: Section,
    machine: &Machine,
    fleet: &Fleet,
    report: Option<&HostReport>,
) -> Option<Comparison> {
    // A paused pool's arguments are wanted although the NodeState does not have them yet.
    let of_pool =
        fleet.pool_of(machine).and_then(|pool| pool.rendered.as_ref().ok()).map(|one| &one.boot);
    let of_pool = of_pool.filter(|boot| {
        section == Section::Boot && (machine.boot().is_some() || !boot.asks_for_nothing())
    });
    let is_stored = of_pool.is_none_or(|boot| machine.revision(section) == Some(&boot.revision));
    let wanted = match of_pool {
        Some(boot) => boot.kernel_arguments.clone(),
        None => settings(section, machine.state?)?,
    };
    let status = machine.status(section).filter(|_| is_stored);
    let state = status.map(|status| status.state);
    let in_effect = match report.filter(|_| section == Section::Boot) {
        _ if state == Some(SectionState::Applied) => Some(wanted.clone()),
        report => report.map(|report| report.spec.managed_arguments.clone()),
    };
    Some(Comparison {
        section,
        state,
        message: status.map(|status| status.message.clone()).unwrap_or_default(),
        wanted,
        in_effect,
    })
}

/// Each as `key=value`.
fn settings(section: Section, NodeState { spec, .. }: &NodeState) -> Option<Vec<String>> {
    let fields = |object: Value| {
        let own = [&object, &object["config"]].into_iter().filter_map(Value::as_object).flatten();
        let own =
            own.filter(|(key, _)| !["revision", "config", "originalFlags"].contains(&key.as_str()));
        Vec::from_iter(own.map(|(key, value)| {
            format!("{key}={}", value.as_str().map_or(value.to_string(), String::from))
        }))
    };
    Some(match section {
        Section::Boot => spec.boot.as_ref()?.kernel_arguments.clone(),
        Section::Runtime => {
            let runtime = spec.runtime.as_ref()?;
            let plain = runtime
                .sysctl
                .iter()
                .chain(&runtime.sysfs)
                .map(|one| format!("{}={}", one.key, one.value));
            plain
                .chain(
                    runtime
                        .settings
                        .iter()
                        .map(|one| format!("[{}] {}={}", one.section, one.key, one.value)),
                )
                .collect()
        }
        Section::Kubelet => fields(serde_json::json!(spec.kubelet.as_ref()?)),
        Section::ControlPlane => fields(serde_json::json!(spec.control_plane.as_ref()?)),
    })
}
