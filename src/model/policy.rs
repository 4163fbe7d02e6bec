//! A pool's RolloutPolicy, checked, and what its status remembers of the pool.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use k8s_openapi::jiff::Timestamp;

use super::file_costs;
use super::object::find;
use super::problem::Location;
use super::views::Guarded;
use crate::api::NodeDisruptionPolicy;
use crate::api::{
    DrainMode, Hooks, OnFailure, PoolProgress, RolloutFailure, RolloutGate, RolloutPolicy,
    RolloutPolicySpec, SoakEnd, TopologyLimit, Trial, TrialBoot, UnhealthyNode,
};
use crate::compact::Pairs;
use crate::syntax::duration;
use crate::syntax::names;
use crate::syntax::schedule::{Malformed, Schedule, Window};
use crate::syntax::selector::Selector;

/// The policy of pools without their own.
pub const DEFAULT: &str = "default";
const HEALTH_TIMEOUT: Duration = Duration::from_secs(15 * 60);

const HOOK_TIMEOUT: Duration = Duration::from_secs(10 * 60);

pub type Policies = [Arc<Guarded<RolloutPolicy>>];

/// What governs one pool.
pub struct Policy<'a> {
    /// A pool without one behaves as under an empty one.
    pub object: Option<&'a Guarded<RolloutPolicy>>,
    /// Those of an empty policy while `invalid` is set.
    pub rules: Rules,
    pub invalid: Option<Invalid>,
    /// What its status last showed of the pool.
    pub progress: Option<&'a PoolProgress>,
}

/// A policy's spec, checked and with its defaults.
pub struct Rules {
    pub schedule: Schedule,
    pub canary_count: usize,
    pub canary_soak: Duration,
    pub soak: Duration,
    /// Each type with its status.
    pub conditions: Vec<(String, String)>,
    pub healthy_pods: Option<Selector>,
    /// With none, pods of any namespace count.
    pub healthy_namespaces: Vec<String>,
    pub health_timeout: Duration,
    pub patience: Patience,
    pub drain_timeout: Option<Duration>,
    pub reverts: bool,
    pub trial: Option<Trial>,
    pub disruptions: Option<Arc<NodeDisruptionPolicy>>,
    pub canary_nodes: Option<Selector>,
    pub needs_approval: bool,
    pub topology: Vec<TopologyLimit>,
    pub gates: Vec<RolloutGate>,
    pub hooks: Hooks,
    pub hook_timeout: Duration,
    pub sentinel: Option<String>,
    pub reboot_timeout: Option<Duration>,
    pub drain_mode: DrainMode,
    /// The Secret with its URL.
    pub webhook: Option<String>,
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
    pub fn of(pool: &str, all: &'a Policies) -> Self {
        let object = find(all, pool).or_else(|| find(all, DEFAULT));
        let status = object.and_then(|policy| policy.0.as_ref().ok()?.status.as_ref());
        let progress =
            status.and_then(|status| status.pools.iter().find(|shown| shown.name == pool));
        match object.map(Rules::of) {
            Some(Ok(rules)) => Self { object, rules, invalid: None, progress },
            Some(Err(invalid)) => {
                Self { object, rules: Rules::default(), invalid: Some(invalid), progress }
            }
            None => Self { object, rules: Rules::default(), invalid: None, progress },
        }
    }

    /// Why nothing of the pool may change, if the policy cannot be read.
    pub fn problem(&self) -> Option<String> {
        Some(format!(
            "RolloutPolicy {}: {}",
            super::object::name_of(self.object?),
            self.invalid.as_ref()?
        ))
    }
}

/// The rules of the policy that a pool's record names, if that has been deleted.
pub fn former_rules(record: &crate::api::PoolRolloutSpec, all: &Policies) -> Option<Rules> {
    find(all, record.policy.as_ref()?)
        .is_none()
        .then(|| Rules::of_spec(record.policy_spec.as_ref()?).ok())?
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
    pub fn of(node: &str, record: &'a PoolProgress) -> Option<Self> {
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

impl Default for Rules {
    /// Those of an empty policy: one node goes first, on trial, and a failure stops the pool.
    fn default() -> Self {
        Self {
            schedule: Schedule(Vec::new()),
            canary_count: 1,
            canary_soak: Duration::ZERO,
            soak: Duration::ZERO,
            conditions: Vec::new(),
            healthy_pods: None,
            healthy_namespaces: Vec::new(),
            health_timeout: HEALTH_TIMEOUT,
            patience: Patience(None),
            drain_timeout: None,
            reverts: false,
            disruptions: None,
            canary_nodes: None,
            needs_approval: false,
            topology: Vec::new(),
            gates: Vec::new(),
            hooks: Hooks::default(),
            hook_timeout: HOOK_TIMEOUT,
            sentinel: None,
            reboot_timeout: None,
            drain_mode: DrainMode::Auto,
            webhook: None,
            trial: Some(Trial {
                required: false,
                timeout_seconds: HEALTH_TIMEOUT.as_secs() as i64,
                repair: false,
            }),
        }
    }
}

fn specs(all: &Policies) -> impl Iterator<Item = &RolloutPolicySpec> {
    all.iter().filter_map(|policy| Some(&policy.0.as_ref().ok()?.spec))
}

/// The Secrets that a policy names.
pub fn secrets_of(spec: &RolloutPolicySpec) -> impl Iterator<Item = &String> {
    let of_gates = spec.gates.iter().flat_map(|gate| &gate.prometheus.secret_name);
    of_gates.chain(spec.notify.iter().map(|notify| &notify.secret_name))
}

pub fn needs_secrets(all: &Policies) -> bool {
    specs(all).flat_map(secrets_of).next().is_some()
}

pub fn needs_jobs(all: &Policies) -> bool {
    specs(all).any(|spec| spec.hooks.is_some())
}

/// Pods are watched only for a policy that asks about them.
pub fn needs_pods(all: &Policies) -> bool {
    specs(all).any(|spec| {
        spec.drain.is_some() || spec.health.as_ref().is_some_and(|one| one.pods.is_some())
    })
}

impl Rules {
    /// The label by whose values nodes take their turns.
    pub fn first_domain(&self) -> &str {
        let one_by_one = self.topology.iter().find(|limit| limit.max_domains.is_some());
        one_by_one.map_or("topology.kubernetes.io/zone", |limit| &limit.key)
    }

    /// Whether `canary.nodeSelector` lets the node go first.
    pub fn prefers(&self, node: &super::views::NodeView) -> bool {
        self.canary_nodes.as_ref().is_none_or(|selector| selector.matches(|key| node.label(key)))
    }
    pub fn of(policy: &Guarded<RolloutPolicy>) -> Result<Self, Invalid> {
        let decoded =
            policy.0.as_ref().map_err(|one| Invalid { message: one.error.clone(), at: None })?;
        Self::of_spec(&decoded.spec)
    }

    pub fn of_spec(spec: &RolloutPolicySpec) -> Result<Self, Invalid> {
        let RolloutPolicySpec {
            windows,
            canary,
            soak,
            health,
            drain,
            on_failure,
            trial_boot,
            node_disruption_policy,
            topology,
            gates,
            hooks,
            reboot,
            notify,
        } = spec.clone();
        check_names(spec)?;
        let (hooks, reboot) = (hooks.unwrap_or_default(), reboot.unwrap_or_default());
        let hook_timeout = limit("hooks.timeout", hooks.timeout.clone())?.unwrap_or(HOOK_TIMEOUT);
        // A host must not fall back while its check still runs.
        let time_for_hook =
            if hooks.after_change.is_some() { hook_timeout } else { Duration::ZERO };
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
        let canary = canary.unwrap_or_default();
        let health_timeout = limit("health.timeout", health.timeout)?.unwrap_or(HEALTH_TIMEOUT);
        let trial = Trial {
            required: trial_boot == Some(TrialBoot::Required),
            timeout_seconds: (health_timeout + time_for_hook).as_secs() as i64,
            repair: false,
        };
        Ok(Self {
            schedule: Schedule(windows.collect::<Result<_, _>>()?),
            canary_count: canary.nodes.unwrap_or(1).max(1) as usize,
            canary_soak: time("canary.soak", canary.soak)?.unwrap_or_default(),
            healthy_namespaces: health.namespaces,
            soak: time("soak", soak)?.unwrap_or_default(),
            conditions: conditions.collect::<Result<_, _>>()?,
            healthy_pods: selector("health.pods", health.pods)?,
            health_timeout,
            patience: Patience(selector("drain.waitForPods", drain.wait_for_pods)?),
            drain_timeout: limit("drain.timeout", drain.timeout)?,
            disruptions: node_disruption_policy.map(checked).transpose()?,
            reverts: on_failure == Some(OnFailure::Revert),
            canary_nodes: selector("canary.nodeSelector", canary.node_selector)?,
            needs_approval: canary.approval == Some(true),
            topology,
            gates,
            hooks,
            hook_timeout,
            sentinel: reboot.when_file_exists,
            reboot_timeout: limit("reboot.timeout", reboot.timeout)?,
            drain_mode: drain.mode.unwrap_or(DrainMode::Auto),
            webhook: notify.map(|notify| notify.secret_name),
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

/// Of labels, servers, objects and files.
fn check_names(spec: &RolloutPolicySpec) -> Result<(), Invalid> {
    for (at, TopologyLimit { key, max_domains, max_per_domain }) in spec.topology.iter().enumerate()
    {
        names::check_key(key).map_err(|problem| Invalid::item("topology", at, "key", problem))?;
        if max_domains.or(*max_per_domain).is_none() {
            return Err(Invalid::item(
                "topology",
                at,
                "key",
                "it needs maxDomains or maxPerDomain",
            ));
        }
    }
    for (at, RolloutGate { prometheus, .. }) in spec.gates.iter().enumerate() {
        let url = prometheus
            .url
            .parse::<http::Uri>()
            .ok()
            .filter(|url| matches!(url.scheme_str(), Some("http" | "https")));
        let problem = match url {
            None => "its url must start with http:// or https://",
            Some(url) if url.query().is_some() || prometheus.url.contains('@') => {
                "its url may have neither a query nor a password; give a token in a Secret"
            }
            _ if prometheus.query.trim().is_empty() => "its query is empty",
            _ => continue,
        };
        return Err(Invalid::item("gates", at, "prometheus", problem));
    }
    match spec.reboot.as_ref().and_then(|reboot| reboot.when_file_exists.as_ref()) {
        Some(path)
            if !path.starts_with('/')
                || path.contains(['*', '\0'])
                || path.split('/').any(|part| part == "..") =>
        {
            Err(Invalid::field(
                "reboot.whenFileExists",
                "the path must be absolute, and is no pattern",
            ))
        }
        _ => Ok(()),
    }
}

fn checked(policy: NodeDisruptionPolicy) -> Result<Arc<NodeDisruptionPolicy>, Invalid> {
    for (at, entry) in policy.files.iter().enumerate() {
        let is_plain = entry.path.starts_with('/') && !entry.path.contains(['*', '?']);
        let checked = if is_plain {
            file_costs::check_actions(&entry.actions)
        } else {
            Err("the path must be absolute, and is no pattern")
        };
        checked.map_err(|problem| {
            Invalid::item("nodeDisruptionPolicy.files", at, "actions", problem)
        })?;
    }
    for (at, entry) in policy.units.iter().enumerate() {
        let is_unit = names::is_unit(&entry.name) && entry.name.contains('.');
        let checked = if is_unit {
            file_costs::check_actions(&entry.actions)
        } else {
            Err("the name must be like example.service")
        };
        checked.map_err(|problem| {
            Invalid::item("nodeDisruptionPolicy.units", at, "actions", problem)
        })?;
    }
    Ok(policy.into())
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
