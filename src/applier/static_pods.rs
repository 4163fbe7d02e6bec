//! The manifests of kubeadm's control plane.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use serde_json::{Value, json};

use super::component::{self, Component, Trials};
use super::fields::{Changes, Document, Values};
use super::host::Host;
use super::journal::Ledger;
use super::messenger::{Endpoint, Messenger};
use super::{Change, Finding, Outcome, Result};
use crate::api::{ControlPlaneSpec, SectionState, Timing};
use crate::syntax::duration;

const GRACE_PERIOD: &str = "--node-monitor-grace-period";
/// It is 50 s from Kubernetes 1.32 on. The shorter one errs on the safe side.
const DEFAULT_GRACE_SECONDS: i64 = 40;
const LEAST_DELAY_SECONDS: i64 = 30;
const LEAST_TIMEOUT_SECONDS: i64 = 5;

#[derive(Clone, Copy, PartialEq)]
pub enum StaticPod {
    ControllerManager,
    Scheduler,
    ApiServer,
}

/// The API server goes last, since the next step needs it.
pub const ALL: [StaticPod; 3] =
    [StaticPod::ControllerManager, StaticPod::Scheduler, StaticPod::ApiServer];

/// The finding is that of the first component that is not done, which also gives the next change.
pub fn examine<'a>(
    ledger: &mut Ledger,
    trials: &mut Trials,
    spec: &'a ControlPlaneSpec,
) -> Result<Outcome<'a>> {
    let (mut timing, mut undone) = (None, Vec::new());
    for pod in ALL {
        if !component::is_touched(ledger, &pod) && !ledger.host.has(&pod.file()) {
            if pod.wanted(spec, &|_| json!({})).is_empty() {
                continue;
            }
            let message = format!("the control plane is out of reach: there is no {}", pod.file());
            return Ok((Finding::new(SectionState::Unsupported, message), None));
        }
        let compared = trials.compare(ledger, &pod, &spec.revision, |own| pod.wanted(spec, own))?;
        if pod == StaticPod::ControllerManager {
            timing = Some(Timing {
                current_seconds: grace(&compared.in_force),
                wanted_seconds: grace(&compared.wanted),
            });
        }
        undone.extend((compared.finding.state != SectionState::Applied).then_some((pod, compared)));
    }
    // Nothing else is touched while one has failed or is on trial.
    let next = undone
        .into_iter()
        .min_by_key(|(_, compared)| compared.finding.state == SectionState::Pending);
    let done = || Finding::new(SectionState::Applied, String::new());
    let finding = next.as_ref().map_or_else(done, |(_, compared)| compared.finding.clone());
    let change = next.map(|(pod, compared)| -> Change {
        Box::new(move |ledger, trials| trials.begin(ledger, &pod, &spec.revision, compared))
    });
    Ok((Finding { timing, ..finding }, change))
}

/// A kubelet is Ready whatever its static pods do. The API server's readiness covers etcd's.
pub fn check_api_server(host: &Host, messenger: &Messenger) -> Result {
    let Some(text) = host.read_optional(&StaticPod::ApiServer.file())? else { return Ok(()) };
    StaticPod::ApiServer.observe(host, messenger, &Document::parse(text)?, &Changes::new())
}

fn grace(file: &Document) -> i64 {
    let written = file.get(GRACE_PERIOD).as_str().and_then(|text| duration::parse(text).ok());
    written.map_or(DEFAULT_GRACE_SECONDS, |grace| grace.as_secs() as i64)
}

impl StaticPod {
    fn wanted(self, spec: &ControlPlaneSpec, own: &dyn Fn(&str) -> Value) -> Values {
        let seconds = |value: Option<i32>| value.map(|value| value.to_string());
        let flags = match self {
            Self::ControllerManager => vec![(GRACE_PERIOD, spec.node_monitor_grace_period.clone())],
            Self::Scheduler => Vec::new(),
            Self::ApiServer => vec![
                (
                    "--default-not-ready-toleration-seconds",
                    seconds(spec.not_ready_toleration_seconds),
                ),
                (
                    "--default-unreachable-toleration-seconds",
                    seconds(spec.unreachable_toleration_seconds),
                ),
            ],
        };
        let flags =
            flags.into_iter().filter_map(|(flag, value)| Some((flag.into(), value?.into())));
        let mut values: Values = flags.collect();
        let Some(probes) = spec.probes.as_ref().filter(|_| self != Self::ApiServer) else {
            return values;
        };
        let paths =
            ["livenessProbe", "startupProbe"].map(|probe| format!("/spec/containers/0/{probe}"));
        for probe in paths.iter().filter(|probe| own(probe).is_object()) {
            for (name, exact, least) in [
                ("initialDelaySeconds", probes.initial_delay_seconds, LEAST_DELAY_SECONDS),
                ("timeoutSeconds", probes.timeout_seconds, LEAST_TIMEOUT_SECONDS),
            ] {
                let field = format!("{probe}/{name}");
                let value =
                    exact.map_or_else(|| own(&field).as_i64().unwrap_or(0).max(least), i64::from);
                values.insert(field, value.into());
            }
        }
        values
    }
}

impl Component for StaticPod {
    fn name(&self) -> &'static str {
        match self {
            Self::ControllerManager => "kube-controller-manager",
            Self::Scheduler => "kube-scheduler",
            Self::ApiServer => "kube-apiserver",
        }
    }

    fn file(&self) -> String {
        format!("/etc/kubernetes/manifests/{}.yaml", self.name())
    }

    /// The kubelet watches the folder.
    fn restart(&self, _: &Host, _: &Document, _: &Changes) -> Result {
        Ok(())
    }

    /// The pod's readiness would not do: a long probe delay holds it back.
    fn observe(&self, host: &Host, messenger: &Messenger, file: &Document, _: &Changes) -> Result {
        let command = file.command();
        let flags = command.iter().skip(1).filter(|flag| !flag.contains("$("));
        let has_flags = |arguments: &[String]| {
            flags.clone().all(|flag| arguments.iter().any(|one| one == flag))
        };
        if !host.processes(self.name()).iter().any(|process| has_flags(&process.arguments)) {
            return Err("no process has its flags".into());
        }
        let (port, path) = match self {
            Self::ControllerManager => (10257, "/healthz"),
            Self::Scheduler => (10259, "/healthz"),
            Self::ApiServer => (6443, "/readyz"),
        };
        let port =
            file.get("--secure-port").as_str().and_then(|text| text.parse().ok()).unwrap_or(port);
        let bound =
            file.get("--bind-address").as_str().and_then(|text| text.parse::<IpAddr>().ok());
        let address = SocketAddr::new(
            bound.filter(|ip| !ip.is_unspecified()).unwrap_or(Ipv4Addr::LOCALHOST.into()),
            port,
        );
        let endpoint =
            Endpoint { scheme: "https", address, path, needs_token: *self == Self::ApiServer };
        messenger.get(endpoint).map(drop).map_err(|refusal| refusal.message)
    }
}
