//! The kubelet's configuration file.

use serde_json::{Value, json};

use super::component::{Component, local_address};
use super::kubelet_files::{Layout, is_drop_in};
use super::static_pod::check_api_server;
use crate::api::NodeStateSpec;
use crate::applier::error::{Error, Result};
use crate::applier::fields::{Changes, Document, OUR_HEADER, Values};
use crate::applier::host::{Endpoint, Host};
use crate::applier::journal::ComponentRecord;
use crate::applier::loaders::system_is;
use crate::applier::sections::boot::checkpoints::CHECKPOINTS;
use crate::applier::units;
use crate::syntax::cpu_list::CpuList;
use crate::syntax::kubelet;

const UPDATE_FREQUENCY: &str = "/nodeStatusUpdateFrequency";
const REPORT_FREQUENCY: &str = "/nodeStatusReportFrequency";
const LEASE: &str = "/nodeLeaseDurationSeconds";
const GATE: &str = "/featureGates/EventedPLEG";
const DEFAULT_LEASE_SECONDS: i64 = 40;
const DEFAULT_REPORT_FREQUENCY: &str = "5m0s";

const CRIO_SOCKET: &str = "/run/crio/crio.sock";
const CRIO_DROP_IN: &str = "/etc/crio/crio.conf.d/99-nodesmith.conf";
const CRIO_POD_EVENTS: &str = "[crio.runtime]\nenable_pod_events = true\n";

/// Systems that write the kubelet's file themselves.
const GENERATED: [(&str, &str); 2] = [
    (
        "talos",
        "Talos writes the kubelet's file itself; set machine.kubelet.extraConfig in its machine config",
    ),
    (
        "bottlerocket",
        "Bottlerocket writes the kubelet's file itself; use settings.kubernetes in its user data",
    ),
];

/// The kubelet uses these only while its main file has no `evictionHard` at all.
const DEFAULT_EVICTION: [(&str, &str); 5] = [
    ("memory.available", "100Mi"),
    ("nodefs.available", "10%"),
    ("nodefs.inodesFree", "5%"),
    ("imagefs.available", "15%"),
    ("imagefs.inodesFree", "5%"),
];

pub struct Kubelet {
    layout: Layout,
    file: String,
    /// What the kubelet's other files come to, if ours is a drop-in.
    others: Value,
}

impl Kubelet {
    pub fn find(host: &dyn Host, usual: Layout, record: Option<&ComponentRecord>) -> Self {
        let layout = usual.of_running_kubelet(host);
        let file = layout.file_to_change(record);
        Self {
            others: if is_drop_in(&file) {
                layout.merged(host, &file, &json!({}))
            } else {
                json!({})
            },
            layout,
            file,
        }
    }

    fn whole(&self, file: &Document) -> Value {
        let mut all = self.others.clone();
        kubelet::overlay(&mut all, &file.tree);
        all
    }

    pub fn reserved_cpus(&self, host: &dyn Host) -> Option<CpuList> {
        let config = self.layout.merged(
            host,
            &self.file,
            &Document::parse(self.read(host).ok()?).ok()?.tree,
        );
        CpuList::parse(config["reservedSystemCPUs"].as_str()?).ok()
    }

    /// The kubelet would write its checkpoints again, so they go while it is stopped.
    fn restart_afresh(&self, host: &dyn Host) -> Result {
        let (unit, folder) = (
            &*self.layout.unit,
            host.flag("kubelet", "--root-dir").pop().unwrap_or("/var/lib/kubelet".into()),
        );
        // Without a kubelet, nothing would start the applier again if it died in between.
        if host.has_program("systemd-run") {
            _ = host
                .run("systemd-run", &["--on-active=120", "--collect", "systemctl", "start", unit]);
        }
        let cleared = host.run("systemctl", &["stop", unit]).and_then(|_| {
            CHECKPOINTS.iter().try_for_each(|name| host.write(&format!("{folder}/{name}"), None))
        });
        units::start(host, "start", unit).and(cleared)
    }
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

/// With `reservedSystemCPUs`, the kubelet works out the reserved `cpu` itself.
fn as_kept(field: &str, written: &Value, whole: &Value) -> Value {
    let mut kept = written.clone();
    if let Some(reserved) = kept
        .as_object_mut()
        .filter(|_| field.ends_with("Reserved") && whole["reservedSystemCPUs"].is_string())
    {
        reserved.remove("cpu");
    }
    kept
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
        self.file.clone()
    }

    fn blank(&self) -> Option<String> {
        is_drop_in(&self.file).then(|| format!("{OUR_HEADER}apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n"))
    }

    fn why_unsupported(&self, host: &dyn Host) -> Option<String> {
        if let Some((_, advice)) = GENERATED.iter().find(|(system, _)| system_is(host, system)) {
            return Some(advice.to_string());
        }
        let needed = self.layout.folder.as_ref().unwrap_or(&self.file);
        (!host.has(needed) || !host.runs_systemd()).then(|| format!("the kubelet is changed only where systemd runs it from {needed}, and this host does not"))
    }

    fn check(&self, host: &dyn Host, spec: &NodeStateSpec, file: &Document) -> Result {
        if spec.kubelet.as_ref().is_none_or(|spec| spec.config.is_empty()) {
            return Ok(());
        }
        let config = self.layout.merged(host, &self.file, &file.tree);
        let cpus = |text: &str| CpuList::parse(text).ok();
        let offline = || {
            Some(
                cpus(config["reservedSystemCPUs"].as_str()?)?
                    .without(&cpus(&host.read("/sys/devices/system/cpu/online").ok()?)?),
            )
        };
        let mut nodes =
            config["reservedMemory"].as_array().into_iter().flatten().map(|one| &one["numaNode"]);
        let has_node = |node: &Value| host.has(&format!("/sys/devices/system/node/node{node}"));
        let checked = match (
            offline().filter(|cpus| !cpus.0.is_empty()),
            nodes.find(|node| has_node(&0.into()) && !has_node(node)),
        ) {
            (Some(cpus), _) => {
                kubelet::refuse("reservedSystemCPUs", format!("{} is not online", cpus.packed()))
            }
            (_, Some(node)) => {
                kubelet::refuse("reservedMemory", format!("there is no NUMA node {node}"))
            }
            _ => kubelet::check_whole(&config),
        };
        checked.map_err(|refusal| {
            Error::Unsupported(format!("the kubelet would not start: {refusal}"))
        })
    }

    fn needs_drain(&self, before: &Document, after: &Document) -> bool {
        kubelet::needs_drain(&self.whole(before), &self.whole(after))
    }

    fn wanted(&self, spec: &NodeStateSpec, original: &dyn Fn(&str) -> Value) -> Values {
        let Some(spec) = &spec.kubelet else { return Values::new() };
        // Left unset, the report frequency would follow the update frequency and multiply status writes.
        let pins = spec.node_status_update_frequency.is_some()
            && is_unset(&original(REPORT_FREQUENCY))
            && is_unset(&self.others[&REPORT_FREQUENCY[1..]]);
        let values = [
            (UPDATE_FREQUENCY, json!(spec.node_status_update_frequency)),
            (REPORT_FREQUENCY, json!(pins.then_some(DEFAULT_REPORT_FREQUENCY))),
            (LEASE, json!(spec.node_lease_duration_seconds)),
            (GATE, json!(spec.evented_pleg)),
        ];
        let set = values.into_iter().filter(|(_, value)| !value.is_null());
        let others = spec.config.iter().map(|(name, value)| {
            let field = format!("/{name}");
            let mut merged = original(&field);
            // A section without a format was applied without them, and an upgrade restarts no kubelet.
            if name == "evictionHard"
                && merged.is_null()
                && !is_drop_in(&self.file)
                && spec.format.is_some()
            {
                merged = Value::from_iter(DEFAULT_EVICTION);
            }
            kubelet::overlay(&mut merged, value);
            (field, merged)
        });
        set.map(|(field, value)| (field.into(), value)).chain(others).collect()
    }

    fn timing_seconds(&self, file: &Document) -> Option<i64> {
        Some(
            self.whole(file)[&LEASE[1..]]
                .as_i64()
                .filter(|lease| *lease > 0)
                .unwrap_or(DEFAULT_LEASE_SECONDS),
        )
    }

    fn is_one_at_a_time(&self, before: &Document, after: &Document) -> bool {
        before.get(GATE) != after.get(GATE) || self.layout.api_server_port.is_some()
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

    fn restart(
        &self,
        host: &dyn Host,
        file: &Document,
        changes: &Changes,
        is_drained: bool,
    ) -> Result {
        // CRI-O must send its events before the kubelet waits for them.
        let has_events = host.has(CRIO_DROP_IN);
        let needs_events = host.has(CRIO_SOCKET)
            && file.get(GATE) == true
            && (has_events || changes.contains_key(GATE));
        if needs_events != has_events {
            set_pod_events(host, needs_events)?;
        }
        if is_drained {
            self.restart_afresh(host)
        } else {
            units::start(host, "restart", &self.layout.unit)
        }
    }

    fn check_running(&self, host: &dyn Host, file: &Document, changes: &Changes) -> Result {
        self.layout.api_server_port.map_or(Ok(()), |port| check_api_server(host, port))?;
        let whole = self.whole(file);
        let address = |address_field: &str, port_field: &str, default_port| {
            local_address(
                &whole[&address_field[1..]],
                whole[&port_field[1..]].as_u64().map_or(default_port, |port| port as u16),
            )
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
        let timing = [UPDATE_FREQUENCY, REPORT_FREQUENCY, LEASE, GATE];
        for field in timing
            .into_iter()
            .chain(changes.keys().map(String::as_str).filter(|field| !timing.contains(field)))
        {
            let (written, found) =
                (file.get(field), running["kubeletconfig"].pointer(field).unwrap_or(&Value::Null));
            let is_same = kubelet::shows(found, &as_kept(field, &written, &whole));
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
