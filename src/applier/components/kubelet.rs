//! The kubelet's configuration file.

use serde_json::{Value, json};

use super::component::{Component, local_address};
use crate::api::NodeStateSpec;
use crate::applier::error::{Error, Result};
use crate::applier::fields::{Changes, Document, Values};
use crate::applier::host::{Endpoint, Host};
use crate::syntax::duration;

const UPDATE_FREQUENCY: &str = "/nodeStatusUpdateFrequency";
const REPORT_FREQUENCY: &str = "/nodeStatusReportFrequency";
const LEASE: &str = "/nodeLeaseDurationSeconds";
const GATE: &str = "/featureGates/EventedPLEG";
const DEFAULT_LEASE_SECONDS: i64 = 40;
const DEFAULT_REPORT_FREQUENCY: &str = "5m0s";

const CRIO_SOCKET: &str = "/run/crio/crio.sock";
const CRIO_DROP_IN: &str = "/etc/crio/crio.conf.d/99-nodesmith.conf";
const CRIO_POD_EVENTS: &str = "[crio.runtime]\nenable_pod_events = true\n";

pub struct Kubelet {
    pub file: &'static str,
    /// The systemd unit that runs it.
    pub unit: &'static str,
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

fn set_pod_events(host: &dyn Host, are_on: bool) -> Result {
    host.write(CRIO_DROP_IN, are_on.then_some(CRIO_POD_EVENTS))?;
    host.run("systemctl", &["restart", "crio"]).map(drop)
}

impl Component for Kubelet {
    fn name(&self) -> &'static str {
        "kubelet"
    }

    fn file(&self) -> String {
        self.file.into()
    }

    fn why_unsupported(&self, host: &dyn Host) -> Option<String> {
        let rule =
            || format!("the kubelet is changed only where systemd runs it from {}", self.file);
        if !host.has(self.file) || !host.runs_systemd() {
            return Some(rule());
        }
        // A pod may run a kubelet too, so one that reads our file is enough.
        let files = host.flag(self.name(), "--config");
        let other = files.first().filter(|_| files.iter().all(|file| file != self.file))?;
        Some(format!("{}, and its --config is {other}", rule()))
    }

    fn wanted(&self, spec: &NodeStateSpec, original: &dyn Fn(&str) -> Value) -> Values {
        let Some(spec) = &spec.kubelet else { return Values::new() };
        // Left unset, the report frequency would follow the update frequency and multiply status writes.
        let pins =
            spec.node_status_update_frequency.is_some() && is_unset(&original(REPORT_FREQUENCY));
        let values = [
            (UPDATE_FREQUENCY, json!(spec.node_status_update_frequency)),
            (REPORT_FREQUENCY, json!(pins.then_some(DEFAULT_REPORT_FREQUENCY))),
            (LEASE, json!(spec.node_lease_duration_seconds)),
            (GATE, json!(spec.evented_pleg)),
        ];
        let set = values.into_iter().filter(|(_, value)| !value.is_null());
        set.map(|(field, value)| (field.into(), value)).collect()
    }

    fn timing_seconds(&self, file: &Document) -> Option<i64> {
        Some(file.get(LEASE).as_i64().filter(|lease| *lease > 0).unwrap_or(DEFAULT_LEASE_SECONDS))
    }

    fn is_one_at_a_time(&self, before: &Document, after: &Document) -> bool {
        before.get(GATE) != after.get(GATE)
    }

    /// The original file may have the gate already, or an upgrade may have taken ours out.
    fn outdated_companion(&self, host: &dyn Host, spec: &NodeStateSpec) -> Option<&'static str> {
        let needs_events =
            host.has(CRIO_SOCKET) && spec.kubelet.as_ref()?.evented_pleg == Some(true);
        (needs_events != host.has(CRIO_DROP_IN)).then_some("CRI-O")
    }

    fn update_companion(&self, host: &dyn Host) -> Result {
        set_pod_events(host, !host.has(CRIO_DROP_IN))
    }

    fn restart(&self, host: &dyn Host, file: &Document, changes: &Changes) -> Result {
        // CRI-O must send its events before the kubelet waits for them.
        let has_events = host.has(CRIO_DROP_IN);
        let needs_events = host.has(CRIO_SOCKET)
            && file.get(GATE) == true
            && (has_events || changes.contains_key(GATE));
        if needs_events != has_events {
            set_pod_events(host, needs_events)?;
        }
        host.run("systemctl", &["restart", self.unit]).map(drop)
    }

    fn check_running(&self, host: &dyn Host, file: &Document, changes: &Changes) -> Result {
        let address = |address_field: &str, port_field: &str, default_port| {
            let port = file.get(port_field).as_u64().map_or(default_port, |port| port as u16);
            local_address(&file.get(address_field), port)
        };
        let health = address("/healthzBindAddress", "/healthzPort", 10248);
        if health.port() != 0 {
            host.get(Endpoint {
                scheme: "http",
                address: health,
                path: "/healthz",
                needs_token: false,
            })?;
        }
        let address = address("/address", "/port", 10250);
        let config = Endpoint { scheme: "https", address, path: "/configz", needs_token: true };
        let running: Value = match host.get(config) {
            // Before 1.33, only the right to run commands in every pod opens /configz.
            Err(Error::Request { code: Some(403), .. }) => return Ok(()),
            text => serde_json::from_str(&text?)
                .map_err(|error| Error::NotInEffect(format!("/configz: {error}")))?,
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
                    .is_some_and(|change| change.managed == *found && !is_default(field, found))
            {
                return Err(Error::NotInEffect(format!(
                    "/configz still shows {found} for {}; restart the kubelet",
                    &field[1..]
                )));
            }
            if !is_unset(&written) && !is_same {
                return Err(Error::NotInEffect(format!(
                    "/configz shows {found} for {}; a flag or a drop-in may override it",
                    &field[1..]
                )));
            }
        }
        Ok(())
    }
}
