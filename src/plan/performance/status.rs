//! A PerformanceProfile's status, from those of the objects that are made of it.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use k8s_openapi::jiff::Timestamp;
use strum::IntoEnumIterator;

use super::check::{Checked, has_real_time_kernel, is_on};
use crate::api::{
    KubeletConfig, NodeTuning, PerformanceProfile, PerformanceProfileStatus, Section, SectionState,
};
use crate::message::{some_of, some_sentences};
use crate::model::conditions::Conditions;
use crate::model::fleet::{Fleet, Machine};
use crate::model::problem::{Problem, Reason};

/// How far a profile has come.
pub enum Standing {
    Degraded(Vec<Problem>),
    /// With what it waits for.
    Progressing(String),
    /// Nothing moves, and nothing is known to be in effect. With the reason and the message.
    Left(&'static str, String),
    Available,
}

/// The NodeTuning's conditions, once they are about its present spec.
pub fn judgement(tuning: &NodeTuning) -> Option<&[Condition]> {
    let conditions = &tuning.status.as_ref()?.conditions;
    conditions
        .iter()
        .any(|condition| condition.observed_generation == tuning.metadata.generation)
        .then_some(conditions)
}

/// Whether its status says so of its present spec.
pub fn is_available(profile: &PerformanceProfile) -> bool {
    let mut conditions = profile.status.iter().flat_map(|status| &status.conditions);
    conditions.any(|one| {
        one.type_ == "Available"
            && one.status == "True"
            && one.observed_generation == profile.metadata.generation
    })
}

/// What degrades a NodeTuning with these conditions.
pub fn problem_in(conditions: &[Condition]) -> Option<(Reason, &str)> {
    let degraded = conditions
        .iter()
        .find(|condition| condition.type_ == "Degraded" && condition.status == "True")?;
    let reason = Reason::iter().rfind(|reason| reason.name() == degraded.reason);
    Some((reason.unwrap_or(Reason::InvalidConfiguration), &degraded.message))
}

/// Of a profile whose objects are as they should be.
pub fn on_nodes(
    fleet: &Fleet,
    pool: &str,
    is_in_target: bool,
    kubelet: &KubeletConfig,
    blame: impl Fn(Reason, &str) -> Problem,
) -> Standing {
    let condition = |type_: &str| {
        let status = kubelet
            .status
            .as_ref()
            .filter(|status| status.observed_generation == kubelet.metadata.generation)?;
        status.conditions.iter().find(|one| one.type_ == type_ && one.status == "True")
    };
    if let Some(degraded) = condition("Degraded") {
        let is_conflict = degraded.reason == Reason::KubeletConflict.name();
        return Standing::Degraded(vec![blame(
            if is_conflict { Reason::KubeletConflict } else { Reason::NodeFailed },
            &degraded.message,
        )]);
    }
    let members = || fleet.machines.iter().filter(|one| one.pool == Some(pool));
    let is_behind = |machine: &&Machine| {
        !is_in_target
            || !fleet.has_target(machine)
            || !machine.is(Section::Runtime, SectionState::Applied)
    };
    let behind = some_of(members().filter(is_behind).map(Machine::name));
    match condition("Applied") {
        _ if members().next().is_none() => {
            Standing::Left("NoNodes", format!("pool {pool} has no nodes"))
        }
        _ if !behind.is_empty() => Standing::Progressing(format!(
            "waiting for {behind}; `nodesmith explain NODE` says what each waits for"
        )),
        None => Standing::Progressing("waiting for the kubelets".into()),
        Some(_) => Standing::Available,
    }
}

/// What takes another container runtime or another kernel.
pub fn warnings(Checked { object, spec, is_per_pod_power, shared, .. }: &Checked) -> Vec<String> {
    let all = [
        (
            true,
            "no RuntimeClass is made: the handler high-performance, and pod annotations such as cpu-load-balancing.crio.io, need CRI-O set up for them",
        ),
        (
            *is_per_pod_power,
            "perPodPowerManagement takes effect only through CRI-O's pod annotations",
        ),
        (
            !shared.0.is_empty(),
            "mixedCpus: the shared CPUs are reserved, but only CRI-O can give them to pods",
        ),
        (
            is_on(object, "exec-cpu-affinity"),
            "the annotation exec-cpu-affinity takes effect only through CRI-O",
        ),
        (
            is_on(object, "enable-physical-dev-rps"),
            "the annotation enable-physical-dev-rps has no effect, since nodesmith leaves the queues of physical devices as they are",
        ),
        (
            has_real_time_kernel(spec),
            "realTimeKernel: nodesmith installs no kernel; install a real-time kernel package on the nodes",
        ),
        (
            spec.kernel_page_size.as_deref() == Some("64k"),
            "kernelPageSize: nodesmith installs no kernel; install a kernel package with 64k pages on the nodes",
        ),
    ];
    all.into_iter().filter(|(applies, _)| *applies).map(|(_, text)| text.into()).collect()
}

pub fn status(
    profile: &PerformanceProfile,
    standing: &Standing,
    tuned: Option<String>,
    warnings: Vec<String>,
    now: Timestamp,
) -> PerformanceProfileStatus {
    let previous = profile.status.as_ref().map_or(&[][..], |status| &status.conditions);
    let conditions = Conditions { previous, generation: profile.metadata.generation, now };
    let (holding, reason, message) = match standing {
        Standing::Degraded(problems) => {
            let reason = problems.first().map_or("", |first| first.reason.name());
            ("Degraded", reason, some_sentences(problems.iter().map(|one| &one.message)))
        }
        Standing::Progressing(message) => ("Progressing", "Applying", message.clone()),
        Standing::Left(reason, message) => ("", *reason, message.clone()),
        Standing::Available => {
            ("Available", "AsExpected", "it is in effect on all of its pool's nodes".into())
        }
    };
    let made = ["Available", "Progressing", "Degraded"]
        .map(|type_| conditions.make(type_, type_ == holding, reason, &message));
    PerformanceProfileStatus {
        observed_generation: conditions.generation,
        conditions: made.into(),
        tuned,
        warnings,
    }
}
