//! The kubelet's configuration, where kubeadm keeps it.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use serde_json::{Value, json};

use super::component::{self, Component, Trials};
use super::fields::{Changes, Document, Values};
use super::host::Host;
use super::journal::Ledger;
use super::messenger::{Endpoint, Messenger};
use super::{Finding, Outcome, Result};
use crate::api::{KubeletSpec, SectionState, Timing};
use crate::syntax::duration;

const FILE: &str = "/var/lib/kubelet/config.yaml";
const UPDATE_FREQUENCY: &str = "/nodeStatusUpdateFrequency";
const REPORT_FREQUENCY: &str = "/nodeStatusReportFrequency";
const LEASE: &str = "/nodeLeaseDurationSeconds";
const GATE: &str = "/featureGates/EventedPLEG";
const DEFAULT_LEASE_SECONDS: i64 = 40;
const DEFAULT_REPORT_FREQUENCY: &str = "5m0s";

const CRIO_SOCKET: &str = "/run/crio/crio.sock";
const CRIO_DROP_IN: &str = "/etc/crio/crio.conf.d/99-nodesmith.conf";
const CRIO_POD_EVENTS: &str = "[crio.runtime]\nenable_pod_events = true\n";

pub struct Kubelet;

pub fn examine<'a>(
    ledger: &mut Ledger,
    trials: &mut Trials,
    spec: &'a KubeletSpec,
) -> Result<Outcome<'a>> {
    let is_within_reach = ledger.host.has(FILE) && ledger.host.runs_systemd();
    if !is_within_reach && !component::is_touched(ledger, &Kubelet) {
        let finding = match wanted(spec, &|_| Value::Null).is_empty() {
            true => Finding::new(SectionState::Applied, String::new()),
            false => Finding::new(
                SectionState::Unsupported,
                format!(
                    "the kubelet is changed only where systemd runs it from {FILE}, as kubeadm sets it up"
                ),
            ),
        };
        return Ok((finding, None));
    }
    let compared = trials.compare(ledger, &Kubelet, &spec.revision, |own| wanted(spec, own))?;
    let lease = |file: &Document| {
        file.get(LEASE).as_i64().filter(|seconds| *seconds > 0).unwrap_or(DEFAULT_LEASE_SECONDS)
    };
    let finding = Finding {
        timing: Some(Timing {
            current_seconds: lease(&compared.in_force),
            wanted_seconds: lease(&compared.wanted),
        }),
        one_at_a_time: compared.in_force.get(GATE) != compared.wanted.get(GATE),
        ..compared.finding.clone()
    };
    // The host's own file may have the gate, or kubeadm may have taken ours out.
    let needs_events = ledger.host.has(CRIO_SOCKET) && spec.evented_pleg == Some(true);
    if finding.state == SectionState::Applied && needs_events != ledger.host.has(CRIO_DROP_IN) {
        let message = "CRI-O needs a restart".into();
        let finding =
            Finding { state: SectionState::Pending, message, one_at_a_time: true, ..finding };
        return Ok((
            finding,
            Some(Box::new(move |ledger, _| set_pod_events(&ledger.host, needs_events))),
        ));
    }
    Ok((
        finding,
        Some(Box::new(|ledger, trials| trials.begin(ledger, &Kubelet, &spec.revision, compared))),
    ))
}

fn wanted(spec: &KubeletSpec, own: &dyn Fn(&str) -> Value) -> Values {
    // Left unset, the report frequency would follow the update frequency and multiply status writes.
    let pins = spec.node_status_update_frequency.is_some() && is_unset(&own(REPORT_FREQUENCY));
    let values = [
        (UPDATE_FREQUENCY, json!(spec.node_status_update_frequency)),
        (REPORT_FREQUENCY, json!(pins.then_some(DEFAULT_REPORT_FREQUENCY))),
        (LEASE, json!(spec.node_lease_duration_seconds)),
        (GATE, json!(spec.evented_pleg)),
    ];
    values
        .into_iter()
        .filter(|(_, value)| !value.is_null())
        .map(|(field, value)| (field.into(), value))
        .collect()
}

fn is_unset(value: &Value) -> bool {
    value.is_null() || *value == 0 || *value == "0s"
}

fn is_default(field: &str, value: &Value) -> bool {
    match field {
        UPDATE_FREQUENCY => *value == "10s",
        LEASE => *value == DEFAULT_LEASE_SECONDS,
        GATE => *value == false,
        _ => *value == DEFAULT_REPORT_FREQUENCY,
    }
}

fn set_pod_events(host: &Host, are_on: bool) -> Result {
    host.write(CRIO_DROP_IN, are_on.then_some(CRIO_POD_EVENTS))?;
    host.run("systemctl", &["restart", "crio"]).map(drop)
}

impl Component for Kubelet {
    fn name(&self) -> &'static str {
        "kubelet"
    }

    fn file(&self) -> String {
        FILE.into()
    }

    fn restart(&self, host: &Host, file: &Document, changes: &Changes) -> Result {
        // CRI-O must send its events before the kubelet waits for them.
        let has_events = host.has(CRIO_DROP_IN);
        let needs_events = host.has(CRIO_SOCKET)
            && file.get(GATE) == true
            && (has_events || changes.contains_key(GATE));
        if needs_events != has_events {
            set_pod_events(host, needs_events)?;
        }
        host.run("systemctl", &["restart", "kubelet"]).map(drop)
    }

    fn observe(
        &self,
        _: &Host,
        messenger: &Messenger,
        file: &Document,
        changes: &Changes,
    ) -> Result {
        let address = |host_field: &str, port_field: &str, default_port| {
            let named = file.get(host_field).as_str().and_then(|text| text.parse::<IpAddr>().ok());
            let port = file.get(port_field).as_u64().map_or(default_port, |port| port as u16);
            SocketAddr::new(
                named.filter(|ip| !ip.is_unspecified()).unwrap_or(Ipv4Addr::LOCALHOST.into()),
                port,
            )
        };
        let health = address("/healthzBindAddress", "/healthzPort", 10248);
        if health.port() != 0 {
            let endpoint =
                Endpoint { scheme: "http", address: health, path: "/healthz", needs_token: false };
            messenger.get(endpoint).map_err(|refusal| refusal.message)?;
        }
        let address = address("/address", "/port", 10250);
        let running: Value = match messenger.get(Endpoint {
            scheme: "https",
            address,
            path: "/configz",
            needs_token: true,
        }) {
            Ok(text) => {
                serde_json::from_str(&text).map_err(|error| format!("/configz: {error}"))?
            }
            // Before 1.33, only the right to run commands in every pod opens /configz.
            Err(refusal) if refusal.code == Some(403) => return Ok(()),
            Err(refusal) => return Err(refusal.message),
        };
        let length = |value: &Value| duration::parse(value.as_str()?).ok();
        for field in [UPDATE_FREQUENCY, REPORT_FREQUENCY, LEASE, GATE] {
            let (written, found) =
                (file.get(field), running["kubeletconfig"].pointer(field).unwrap_or(&Value::Null));
            let is_same = written == *found
                || length(&written).is_some() && length(&written) == length(found);
            if is_unset(&written)
                && changes
                    .get(field)
                    .is_some_and(|change| change.ours == *found && !is_default(field, found))
            {
                return Err(format!(
                    "/configz still shows {found} for {}; restart the kubelet",
                    &field[1..]
                ));
            }
            if !is_unset(&written) && !is_same {
                return Err(format!(
                    "/configz shows {found} for {}; a flag or a drop-in may override it",
                    &field[1..]
                ));
            }
        }
        Ok(())
    }
}
