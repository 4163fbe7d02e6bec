//! Where one node's host stands: what is wanted of it, what is in effect, and what it waits for.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use serde::Serialize;

use super::plan::Machine as Reported;
use super::verify::SectionReadings;
use super::{Setup, Snapshot, status, turn};
use crate::api::{BootSpec, HostReport, ReadingState, RevisionNumber, Section, SectionState};
use crate::message::some_of;
use crate::model::fleet::{Fleet, Machine};
use crate::model::object::find;
use crate::model::readings::Setting;
use crate::model::render;
use crate::model::wait::{WaitReason, Waiting};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Standing {
    pub summary: String,
    /// The number of the revision that it was last given whole.
    pub revision: Option<RevisionNumber>,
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
    /// As read in this boot. `None` where the host has not said.
    pub in_effect: Option<Vec<String>>,
    /// What this host cannot have, or leaves to something else.
    pub skipped: Vec<String>,
    /// Why the state no longer shows how the host is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stale: Option<&'static str>,
}

pub fn of(name: &str, snapshot: &Snapshot, setup: &Setup, now: Timestamp) -> Option<Standing> {
    let mut world = snapshot.world(setup);
    // Only the running operator knows when it first saw a change.
    Arc::make_mut(&mut world.settings).settle_time = Duration::ZERO;
    let api = world.machine_config_api().ok()?;
    let fleet = Fleet::of(&world, api.as_ref()).ok()?;
    let (machine, has_applier) = (fleet.machine(name)?, world.has_applier.required() == Ok(&true));
    let waiting = if has_applier { crate::plan::waiting(&world, now) } else { Vec::new() };
    let pool = fleet.pool_of(machine);
    let record = pool.policy.progress;
    let kept =
        waiting.iter().find(|waiting| waiting.node == name && waiting.wait.reason.is_of_one_node());
    let kept = kept.map(|waiting| waiting.wait.message.clone());
    // A paused pool's arguments are wanted although the NodeState does not have them yet.
    let is_paused = |waiting: &Waiting| {
        waiting.node == name
            && waiting.section == Section::Boot
            && waiting.wait.reason == WaitReason::Paused
    };
    let coming = api
        .as_ref()
        .filter(|_| waiting.iter().any(is_paused) && machine.offer().is_none() || !has_applier);
    // The Machine Config Operator has the arguments, and no applier is going to answer for them.
    let coming = coming.filter(|_| world.mco_runs.required() != Ok(&true));
    let coming = coming.and_then(|api| Some(render::render(machine.pool?, api).ok()?.boot));
    let mut waits = Vec::from_iter(waiting.into_iter().filter(|one| one.node == name).map(|one| {
        Wait {
            section: one.section,
            reason: one.wait.reason.name(),
            message: one.wait.message,
            // An end that has come is of a clock that only the operator has.
            until: one
                .wait
                .until
                .or_else(|| {
                    let soaks = record
                        .filter(|_| one.wait.reason == WaitReason::WaitingForCanaries)?
                        .canary_soaks
                        .iter();
                    soaks.map(|soak| soak.until.0).max()
                })
                .filter(|end| now < *end),
            ends_by_itself: one.wait.is_progress && !one.wait.is_up_to_others,
        }
    }));
    let conditions =
        pool.object.iter().flat_map(|object| &object.status).flat_map(|status| &status.conditions);
    if waits.is_empty()
        && conditions.into_iter().any(|condition| condition.reason == WaitReason::Settling.name())
    {
        waits.push(Wait {
            section: Section::Boot,
            reason: WaitReason::Settling.name(),
            message: "an edit must first stay unchanged for the settle time".into(),
            until: None,
            ends_by_itself: true,
        });
    }
    let report = find(&snapshot.reports, name).and_then(|report| report.0.as_ref().ok());
    let sections = Vec::from_iter(
        Section::ALL
            .into_iter()
            .filter_map(|section| compare(section, machine, coming.as_ref(), report)),
    );
    let is_done =
        waits.is_empty() && sections.iter().all(|one| one.state == Some(SectionState::Applied));
    let turn = turn::describe(machine, fleet.rules(machine), record, &world.settings, now);
    let summary = match (&machine.unreadable, turn, kept) {
        (Some(why), ..) => why.to_string(),
        (_, Some(turn), _) => turn,
        (.., Some(why)) => format!("it keeps the settings that it has: {why}"),
        _ if world.mco_runs.required() == Ok(&true) => {
            "the Machine Config Operator reboots this node; see its MachineConfigPool".into()
        }
        _ if !has_applier => {
            "nothing changes this host until the Helm value applier.enabled is true".into()
        }
        _ if let Some(why) = sections.iter().find_map(|one| one.stale) => {
            format!("nothing is known to be in effect: {why}")
        }
        _ if sections.is_empty() && is_done => "nothing is wanted of this host".into(),
        _ if is_done && pool.rollout().held_edits().next().is_some() => {
            let objects = some_of(pool.rollout().held_edits().map(|edit| &edit.object));
            format!("it has its pool's revision, which does without the last edit of {objects}")
        }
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
        pool.object.map(|object| status::pool(object).blocked_by).unwrap_or_default();
    Some(Standing {
        summary,
        revision: machine.given().map(|given| given.revision.number),
        waits,
        pool_messages,
        sections,
        machine: report.map(Reported::of),
    })
}

fn compare(
    section: Section,
    machine: &Machine,
    coming: Option<&BootSpec>,
    report: Option<&HostReport>,
) -> Option<Comparison> {
    let of_pool = coming.filter(|boot| {
        section == Section::Boot && (machine.boot().is_some() || !boot.asks_for_nothing())
    });
    let is_stored = of_pool.is_none_or(|boot| machine.revision(section) == Some(&boot.revision));
    let readings = SectionReadings::of(section, machine, None);
    let those = |fits: &dyn Fn(ReadingState) -> bool| {
        let all = readings.iter().flat_map(|readings| &readings.settings);
        Vec::from_iter(all.filter(|setting| fits(setting.state)).map(Setting::as_wanted))
    };
    let wanted = match of_pool {
        Some(boot) => boot.kernel_arguments.clone(),
        None => readings.as_ref().map(|_| those(&|_| true))?,
    };
    let (status, stale) =
        (machine.status(section).filter(|_| is_stored), machine.why_stale(section));
    let state = status.map(|status| status.state);
    let in_effect = match (section, status) {
        _ if stale.is_some() => None,
        (Section::Boot, _) if state != Some(SectionState::Applied) => {
            report.map(|report| report.spec.managed_arguments.clone())
        }
        (_, status) => status
            .and_then(|status| status.readings.as_ref())
            .map(|_| those(&|state| state == ReadingState::Read)),
    };
    let message = status.map(|status| status.message.clone()).unwrap_or_default();
    Some(Comparison {
        section,
        state,
        message,
        wanted,
        in_effect,
        skipped: those(&|state| state == ReadingState::Skipped),
        stale,
    })
}
