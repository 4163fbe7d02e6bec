//! The kubelet's configuration file.

use serde_json::{Map, Value, json};

use super::component::{Component, local_address};
use super::kubelet_check;
use super::kubelet_files::{Layout, is_drop_in};
use super::static_pod::check_api_server;
use crate::api::{KubeletFacts, NodeStateSpec, Section};
use crate::applier::error::{Error, Result};
use crate::applier::fields::{Changes, Document, OUR_HEADER, Values};
use crate::applier::host::{Endpoint, Host, Server};
use crate::applier::journal::Journal;
use crate::applier::loaders::system_is;
use crate::applier::sections::boot::memory_bytes;
use crate::applier::units;
use crate::syntax::cpu_list::CpuList;
use crate::syntax::kubelet;

/// Their names in the kubelet's folder.
pub const CHECKPOINTS: [&str; 2] = ["cpu_manager_state", "memory_manager_state"];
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
    /// What the files that it reads before ours come to.
    earlier: Value,
    /// The same for those that it reads after ours.
    later: Value,
    /// Its `--root-dir`.
    folder: String,
}

impl Kubelet {
    pub fn find(host: &dyn Host, usual: Layout, journal: &Journal) -> Self {
        let layout = usual.of_running_kubelet(host);
        // A trial may have taken the last of our changes out, and with them the name of their file.
        let before_trial = journal.trial.as_ref().and_then(|trial| trial.kubelet.as_ref());
        let file = layout.file_to_change(
            journal
                .components
                .get("kubelet")
                .filter(|record| record.original.is_some())
                .or(before_trial)
                .or(journal.components.get("kubelet")),
        );
        let [earlier, later] = layout.around(host, &file);
        let folder = layout.root_folder().unwrap_or(journal.kubelet_folder().into());
        Self { layout, file, earlier, later, folder }
    }

    /// All that it runs with, given this file. A flag replaces its field whole, but for the gates.
    fn whole(&self, file: &Document) -> Value {
        let mut all = self.earlier.clone();
        [&file.tree, &self.later].into_iter().for_each(|next| kubelet::overlay(&mut all, next));
        for (field, value) in self.layout.flag_fields() {
            match &*field {
                "featureGates" => kubelet::overlay(&mut all[field], &value),
                _ => all[field] = value,
            }
        }
        all
    }

    /// The first of these fields of our file on which something else has the last word.
    fn overridden<'a>(
        &self,
        file: &Document,
        fields: impl Iterator<Item = &'a String>,
    ) -> Option<String> {
        let whole = self.whole(file);
        fields.filter(|field| !file.get(field).is_null()).find_map(|field| {
            let found = whole.pointer(field).unwrap_or(&Value::Null);
            (!kubelet::shows(found, &file.get(field)))
                .then(|| kubelet_check::override_of(&field[1..], found))
        })
    }

    fn document(&self, host: &dyn Host) -> Option<Document> {
        Document::parse(self.read(host).ok()?).ok()
    }

    pub fn reserved_cpus(&self, host: &dyn Host) -> Option<CpuList> {
        CpuList::parse(self.whole(&self.document(host)?)["reservedSystemCPUs"].as_str()?).ok()
    }

    /// Whether a MachineConfig's file at this path would replace the kubelet's configuration.
    pub fn is_own_file(&self, path: &str) -> bool {
        path == self.file || self.layout.file.as_deref() == Some(path)
    }

    /// For a HostReport. `changes` are ours in its file.
    pub fn facts(&self, host: &dyn Host, changes: &Changes) -> KubeletFacts {
        let file = self.document(host).and_then(|file| file.with(&Values::new(), changes).ok());
        let shown = |parts: [Value; 2]| {
            let [mut all, later] = parts;
            kubelet::overlay(&mut all, &later);
            let fields = all
                .as_object()
                .into_iter()
                .flatten()
                .filter(|(field, _)| kubelet::may_be_shown(field));
            Map::from_iter(fields.map(|(field, value)| (field.clone(), value.clone())))
        };
        KubeletFacts {
            own: shown([self.earlier.clone(), file.map_or(json!({}), |(file, _)| file.tree)]),
            overrides: shown([self.later.clone(), self.layout.flag_fields().into()]),
            ..hardware(host)
        }
    }

    /// The kubelet would write its checkpoints again, so they go while it is stopped.
    fn restart_afresh(&self, host: &dyn Host) -> Result {
        let (unit, folder) = (&*self.layout.unit, &self.folder);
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

fn cpu_list(host: &dyn Host, name: &str) -> Option<String> {
    host.read(&format!("/sys/devices/system/cpu/{name}")).ok().map(|list| list.trim().into())
}

fn hardware(host: &dyn Host) -> KubeletFacts {
    let nodes = host.list("/sys/devices/system/node");
    KubeletFacts {
        cpus: cpu_list(host, "online"),
        numa_nodes: nodes
            .iter()
            .filter_map(|name| name.strip_prefix("node")?.parse().ok())
            .collect(),
        ..KubeletFacts::default()
    }
}

/// Whether a field that differs between two sets of changes does so for the NodeConfig's timing.
pub fn is_of_timing(field: &str, before: &Changes, after: &Changes) -> bool {
    [LEASE, UPDATE_FREQUENCY, REPORT_FREQUENCY].contains(&field)
        && [before, after].iter().any(|changes| changes.contains_key(LEASE))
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
        host.check_writable(&self.file)?;
        let wanted = self.wanted(spec, &|_| Value::Null);
        let asked = wanted.keys().filter(|field| {
            *field != REPORT_FREQUENCY
                || spec.kubelet.iter().any(|one| one.config.contains_key(&field[1..]))
        });
        let would_exit = || {
            spec.kubelet.as_ref().filter(|spec| !spec.config.is_empty())?;
            let configs = [&self.whole(&self.document(host)?), &self.whole(file)];
            let mut facts = hardware(host);
            // The reboot comes first, and may bring CPUs online. The host is asked again after it.
            if spec.assignment.as_ref().is_some_and(|one| one.has_to_come(Section::Boot)) {
                facts.cpus = cpu_list(host, "present").or(facts.cpus);
            }
            kubelet_check::refusal(
                &facts,
                spec.kubelet_version.as_deref(),
                memory_bytes(host),
                configs,
            )
        };
        self.overridden(file, asked)
            .or_else(would_exit)
            .map_or(Ok(()), |why| Err(Error::Unsupported(why)))
    }

    fn surroundings(&self, host: &dyn Host) -> String {
        format!("{} {} {:?} {:?}", self.earlier, self.later, self.layout.flags, host.boot_id().ok())
    }

    /// A kubelet has the API server check each token, and each right.
    fn may_lack_link(&self, error: &Error) -> bool {
        self.layout.needs_link
            || matches!(error, Error::Request { code, message } if message.contains("/configz")
                && (*code == Some(401) || message.contains("Authorization error") || message.ends_with(crate::applier::requests::NO_ANSWER)))
    }

    fn needs_drain(&self, before: &Document, after: &Document) -> bool {
        kubelet::needs_drain(&self.whole(before), &self.whole(after))
    }

    fn wanted(&self, spec: &NodeStateSpec, original: &dyn Fn(&str) -> Value) -> Values {
        let Some(spec) = &spec.kubelet else { return Values::new() };
        // Left unset, the report frequency would follow the update frequency and multiply status writes.
        let pins = spec.node_status_update_frequency.is_some()
            && is_unset(&original(REPORT_FREQUENCY))
            && is_unset(&self.earlier[&REPORT_FREQUENCY[1..]]);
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
        if let Some(why) =
            self.overridden(file, changes.keys().filter(|field| *field != REPORT_FREQUENCY))
        {
            return Err(Error::Overridden(why));
        }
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
                server: Server::Unknown,
            })?;
        }
        let address = address("/address", "/port", 10250);
        let certificates = self.layout.certificates(host, &whole);
        let is_known = !certificates.is_empty();
        let server = if is_known { Server::WithCertificate(certificates) } else { Server::Unknown };
        let answer = host.get(Endpoint { scheme: "https", address, path: "/configz", server });
        let running: Value = match answer {
            // Before 1.33, only the right to run commands in every pod opens /configz.
            Err(Error::Request { code: Some(403), .. }) => {
                return Err(Error::NotShown(
                    "its file has it, and this kubelet does not let nodesmith read /configz",
                ));
            }
            Err(Error::Request { code: Some(401), .. }) if !is_known => {
                return Err(Error::NotShown(
                    "its file has it, and the kubelet's certificate is not to be found, so it gets no token",
                ));
            }
            Err(Error::Request { code: Some(404 | 405), .. })
                if whole["enableDebuggingHandlers"] == false =>
            {
                return Err(Error::NotShown(
                    "its file has it, and a kubelet without debugging handlers has no /configz",
                ));
            }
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
                return Err(Error::Overridden(format!(
                    "/configz shows {found} for {}; a flag or a drop-in may override it",
                    &field[1..]
                )));
            }
        }
        Ok(())
    }
}
