//! A pool's RolloutPolicy, checked, and what its status remembers of the pool.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use k8s_openapi::jiff::Timestamp;

use super::object::find;
use super::problem::Location;
use super::views::Guarded;
use crate::api::{
    OnFailure, PoolRollout, RolloutFailure, RolloutPolicy, RolloutPolicySpec, Section, SoakEnd,
    Trial, TrialBoot, UnhealthyNode,
};
use crate::compact::Pairs;
use crate::syntax::duration;
use crate::syntax::schedule::{Malformed, Schedule, Window};
use crate::syntax::selector::Selector;

/// The policy of pools without their own.
pub const DEFAULT: &str = "default";
const HEALTH_TIMEOUT: Duration = Duration::from_secs(15 * 60);

pub type Policies = [Arc<Guarded<RolloutPolicy>>];

/// What governs one pool.
pub struct Policy<'a> {
    pub object: &'a Guarded<RolloutPolicy>,
    pub rules: Result<Rules, Invalid>,
    /// As it was last stored.
    pub record: Option<&'a PoolRollout>,
}

pub struct Rules {
    pub schedule: Schedule,
    /// How many nodes, and their soak.
    pub canary: Option<(usize, Duration)>,
    pub soak: Duration,
    /// Each type with its status.
    pub conditions: Vec<(String, String)>,
    pub healthy_pods: Option<Selector>,
    pub health_timeout: Duration,
    pub patience: Patience,
    pub drain_timeout: Option<Duration>,
    pub reverts: bool,
    pub trial: Option<Trial>,
}

/// The pods that a drain lets end by themselves: these, and those that Karpenter is told to keep.
#[derive(Clone, Debug, PartialEq)]
pub struct Patience(Option<Selector>);

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Invalid {
    /// It starts with the field.
    message: String,
    pub at: Option<Location>,
}

impl Invalid {
    fn field(field: &str, problem: impl Display) -> Self {
        Self {
            message: format!("{field}: {problem}"),
            at: Some(Location::field(&format!("spec.{field}"))),
        }
    }

    fn item(list: &str, index: usize, field: &str, problem: impl Display) -> Self {
        Self {
            message: format!("{list}[{index}]: {problem}"),
            at: Some(Location::field(&format!("spec.{list}.{index}.{field}"))),
        }
    }
}

impl<'a> Policy<'a> {
    pub fn of(pool: &str, all: &'a Policies) -> Option<Self> {
        let object = find(all, pool).or_else(|| find(all, DEFAULT))?;
        let record_in = |policy: &'a Guarded<RolloutPolicy>| {
            policy.0.as_ref().ok()?.status.as_ref()?.pools.iter().find(|one| one.name == pool)
        };
        // A pool that gets a policy of its own does not forget what has failed.
        let record = record_in(object).or_else(|| record_in(find(all, DEFAULT)?));
        Some(Self { object, rules: Rules::of(object), record })
    }
}

/// What a pool's record says of one of its nodes.
pub enum Watch<'a> {
    Failed(&'a RolloutFailure),
    Unhealthy(&'a UnhealthyNode),
    /// Until then.
    Soaking(Timestamp),
    /// The canaries' soak ends then.
    Canary(Timestamp),
}

impl<'a> Watch<'a> {
    pub fn of(node: &str, record: &'a PoolRollout) -> Option<Self> {
        let end_in = |soaks: &[SoakEnd]| {
            let own = soaks.iter().filter(|soak| soak.nodes.iter().any(|one| one == node));
            own.map(|soak| soak.until.0).max()
        };
        let failed = record.failures.iter().find(|one| one.node == node).map(Self::Failed);
        let unhealthy = record.unhealthy.iter().find(|one| one.node == node).map(Self::Unhealthy);
        let soaking = end_in(&record.soaks).map(Self::Soaking);
        unhealthy.or(soaking).or(end_in(&record.canary_soaks).map(Self::Canary)).or(failed)
    }
}

/// How `passed` names a change.
pub fn change_name(section: Section, revision: &str) -> String {
    format!("{}/{revision}", section.field())
}

pub fn failure_of<'a>(
    record: &'a PoolRollout,
    section: Section,
    revision: &str,
) -> Option<&'a RolloutFailure> {
    record.failures.iter().find(|one| one.section == section && one.revision == revision)
}

/// Pods are watched only for a policy that asks about them.
pub fn needs_pods(all: &Policies) -> bool {
    let mut specs = all.iter().filter_map(|policy| Some(&policy.0.as_ref().ok()?.spec));
    specs.any(|spec| {
        spec.drain.is_some() || spec.health.as_ref().is_some_and(|one| one.pods.is_some())
    })
}

impl Rules {
    pub fn of(policy: &Guarded<RolloutPolicy>) -> Result<Self, Invalid> {
        let decoded =
            policy.0.as_ref().map_err(|one| Invalid { message: one.error.clone(), at: None })?;
        let RolloutPolicySpec { windows, canary, soak, health, drain, on_failure, trial_boot } =
            decoded.spec.clone();
        let (health, drain) = (health.unwrap_or_default(), drain.unwrap_or_default());
        let windows = windows.iter().enumerate().map(|(at, one)| {
            Window::new(
                &one.days,
                one.start.as_deref(),
                one.end.as_deref(),
                one.time_zone.as_deref(),
            )
            .map_err(|error| {
                let field = match &error {
                    Malformed::Day(_) => "days",
                    Malformed::Time(text) if one.start.as_deref().map(str::trim) == Some(text) => {
                        "start"
                    }
                    Malformed::Time(_) => "end",
                    Malformed::Zone(_) => "timeZone",
                };
                Invalid::item("windows", at, field, error)
            })
        });
        let conditions =
            health.node_conditions.into_iter().enumerate().map(|(at, one)| {
                match one.status.as_deref().unwrap_or("True") {
                    status @ ("True" | "False") => Ok((one.type_, status.to_owned())),
                    other => Err(Invalid::item(
                        "health.nodeConditions",
                        at,
                        "status",
                        format!("the status {other:?} is neither \"True\" nor \"False\""),
                    )),
                }
            });
        let canary = canary.map(|one| {
            let nodes = one.nodes.unwrap_or(1).max(1) as usize;
            Ok((nodes, time("canary.soak", one.soak)?.unwrap_or_default()))
        });
        let health_timeout = limit("health.timeout", health.timeout)?.unwrap_or(HEALTH_TIMEOUT);
        let trial = Trial {
            required: trial_boot == Some(TrialBoot::Required),
            timeout_seconds: health_timeout.as_secs() as i64,
        };
        Ok(Self {
            schedule: Schedule(windows.collect::<Result<_, _>>()?),
            canary: canary.transpose()?,
            soak: time("soak", soak)?.unwrap_or_default(),
            conditions: conditions.collect::<Result<_, _>>()?,
            healthy_pods: selector("health.pods", health.pods)?,
            health_timeout,
            patience: Patience(selector("drain.waitForPods", drain.wait_for_pods)?),
            drain_timeout: limit("drain.timeout", drain.timeout)?,
            reverts: on_failure == Some(OnFailure::Revert),
            trial: (trial_boot != Some(TrialBoot::Never)).then_some(trial),
        })
    }
}

impl Patience {
    pub fn for_every_pod() -> Self {
        Self(Selector::new(&LabelSelector::default()).ok())
    }

    pub fn waits_for(&self, labels: &Pairs, kept_until: Option<Timestamp>, now: Timestamp) -> bool {
        kept_until.is_some_and(|end| now < end)
            || self.0.as_ref().is_some_and(|one| one.matches(|key| labels.get(key)))
    }
}

fn time(field: &str, text: Option<String>) -> Result<Option<Duration>, Invalid> {
    text.map(|text| duration::parse(&text))
        .transpose()
        .map_err(|error| Invalid::field(field, error))
}

fn limit(field: &str, text: Option<String>) -> Result<Option<Duration>, Invalid> {
    match time(field, text)? {
        Some(limit) if limit.as_secs() == 0 => Err(Invalid::field(field, "it must be at least 1s")),
        limit => Ok(limit),
    }
}

fn selector(field: &str, written: Option<LabelSelector>) -> Result<Option<Selector>, Invalid> {
    written.as_ref().map(Selector::new).transpose().map_err(|error| Invalid::field(field, error))
}
