//! A server of k3s or RKE2, which takes the control plane's flags from a folder of config files.

use serde_json::{Value, json};

use super::component::Component;
use super::static_pod::{
    DEFAULT_GRACE_SECONDS, GRACE_PERIOD, LEAST_DELAY_SECONDS, Role, check_api_server,
};
use crate::api::NodeStateSpec;
use crate::applier::error::{Error, Result};
use crate::applier::fields::{Changes, Document, OUR_HEADER, Values};
use crate::applier::host::Host;
use crate::syntax::duration;

/// Last by name, since a later file without the `+` would erase our flags.
const DROP_IN: &str = "zz-nodesmith.yaml";
const KEYS: [(Role, &str); 2] = [
    (Role::ControllerManager, "kube-controller-manager-arg"),
    (Role::ApiServer, "kube-apiserver-arg"),
];
const PROBES: &str = "control-plane-probe-configuration";

pub struct Server {
    pub name: &'static str,
    pub unit: String,
    /// Whether its components are static pods, rather than parts of one process.
    pub has_pods: bool,
    /// The administrator's files, in the order that they are read.
    files: Vec<(String, Value)>,
    folder: String,
    /// What the server is started with.
    command: String,
}

fn items(value: &Value) -> Vec<&str> {
    value
        .as_array()
        .map_or(std::slice::from_ref(value), Vec::as_slice)
        .iter()
        .filter_map(Value::as_str)
        .collect()
}

impl Server {
    pub fn read(host: &dyn Host, name: &'static str, unit: &str, has_pods: bool) -> Self {
        let units =
            ["/etc/systemd/system", "/usr/local/lib/systemd/system", "/usr/lib/systemd/system"];
        let text = units
            .iter()
            .find_map(|folder| host.read(&format!("{folder}/{unit}.service")).ok())
            .unwrap_or_default();
        let command = text
            .split_once("\nExecStart=")
            .map_or("", |(_, rest)| rest)
            .replace(['\'', '"', '\\', '='], " ");
        let mut words = command.split_whitespace().skip_while(|word| *word != "--config");
        let main = words.nth(1).map_or(format!("/etc/rancher/{name}/config.yaml"), String::from);
        let folder = format!("{main}.d");
        let drop_ins = host
            .list(&folder)
            .into_iter()
            .filter(|file| file != DROP_IN && (file.ends_with(".yaml") || file.ends_with(".yml")));
        let paths = [main].into_iter().chain(drop_ins.map(|file| format!("{folder}/{file}")));
        let files = paths
            .filter_map(|path| {
                Some((path.clone(), Document::parse(host.read(&path).ok()?).ok()?.tree))
            })
            .collect();
        Self { name, unit: unit.into(), has_pods, files, folder, command }
    }

    /// A plain setting, from the command line or the files.
    pub fn setting(&self, key: &str) -> Option<String> {
        let flag = self
            .command
            .split_whitespace()
            .skip_while(|word| word.strip_prefix("--") != Some(key))
            .nth(1);
        let written =
            self.files.iter().rev().map(|(_, file)| &file[key]).find(|value| !value.is_null());
        flag.map(String::from)
            .or(written.map(|value| value.as_str().map_or(value.to_string(), String::from)))
    }

    pub fn api_server_port(&self) -> u16 {
        self.setting("https-listen-port").and_then(|port| port.parse().ok()).unwrap_or(6443)
    }

    /// A list, as the administrator's files and then `ours` make it.
    fn list<'a>(&'a self, key: &str, ours: &'a Value) -> Vec<&'a str> {
        let mut all = Vec::new();
        for file in self.files.iter().map(|(_, file)| file).chain([ours]) {
            all.retain(|_| file[key].is_null());
            all.extend(items(&file[key]).into_iter().chain(items(&file[format!("{key}+")])));
        }
        all
    }
}

impl Component for Server {
    fn name(&self) -> &'static str {
        self.name
    }

    fn file(&self) -> String {
        format!("{}/{DROP_IN}", self.folder)
    }

    fn blank(&self) -> Option<String> {
        Some(format!("{OUR_HEADER}{{}}\n"))
    }

    fn why_unsupported(&self, host: &dyn Host) -> Option<String> {
        let later = |key: &str| {
            self.files.iter().find(|(path, file)| *path > self.file() && !file[key].is_null())
        };
        let overridden = KEYS.iter().find_map(|(_, key)| match later(key) {
            Some((path, _)) => {
                Some(format!("{key} in {path} would erase nodesmith's flags; write {key}+ there"))
            }
            None => self.command.contains(&format!("--{key}")).then(|| {
                format!(
                    "--{key} on {}'s command line wins over its config files; move it there",
                    self.unit
                )
            }),
        });
        overridden.or((!host.runs_systemd())
            .then(|| format!("{} is changed only where systemd runs it", self.name)))
    }

    fn wanted(&self, spec: &NodeStateSpec, _: &dyn Fn(&str) -> Value) -> Values {
        let Some(spec) = &spec.control_plane else { return Values::new() };
        let mut lists = Vec::from_iter(KEYS.map(|(role, key)| {
            (
                key,
                Vec::from_iter(
                    role.flags(spec).map(|(flag, value)| format!("{}={value}", &flag[2..])),
                ),
            )
        }));
        if let Some(probes) = spec.probes.as_ref().filter(|_| self.has_pods) {
            // RKE2's own timeout is above our least.
            let values = [
                (
                    "initial-delay",
                    Some(probes.initial_delay_seconds.map_or(LEAST_DELAY_SECONDS, i64::from)),
                ),
                ("timeout", probes.timeout_seconds.map(i64::from)),
            ];
            let probes = [
                "kube-controller-manager-liveness",
                "kube-controller-manager-startup",
                "kube-scheduler-liveness",
                "kube-scheduler-startup",
            ];
            lists.push((
                PROBES,
                probes
                    .iter()
                    .flat_map(|probe| {
                        values.iter().filter_map(move |(name, value)| {
                            Some(format!("{probe}-{name}-seconds={}", (*value)?))
                        })
                    })
                    .collect(),
            ));
        }
        lists
            .into_iter()
            .filter(|(_, items)| !items.is_empty())
            .map(|(key, items)| (format!("/{key}+"), json!(items)))
            .collect()
    }

    fn left_out(&self, spec: &NodeStateSpec) -> Option<&'static str> {
        spec.control_plane.as_ref()?.probes.as_ref().filter(|_| !self.has_pods).and(Some("k3s runs its control plane in one process, which has no probes; remove controlPlaneProbes"))
    }

    fn timing_seconds(&self, file: &Document) -> Option<i64> {
        let grace = |flag: &&str| {
            duration::parse(
                flag.trim_start_matches('-').strip_prefix(&GRACE_PERIOD[2..])?.strip_prefix('=')?,
            )
            .ok()
        };
        Some(
            self.list(KEYS[0].1, &file.tree)
                .iter()
                .rev()
                .find_map(grace)
                .map_or(DEFAULT_GRACE_SECONDS, |grace| grace.as_secs() as i64),
        )
    }

    fn restart(&self, host: &dyn Host, _: &Document, _: &Changes, _: bool) -> Result {
        host.run("systemctl", &["restart", &self.unit]).map(drop)
    }

    /// The flags of k3s cannot be seen from outside. There, a restart with the file has to do.
    fn check_running(&self, host: &dyn Host, file: &Document, _: &Changes) -> Result {
        for (_, key) in KEYS.iter().filter(|_| self.has_pods) {
            let (program, wanted) =
                (key.trim_end_matches("-arg"), items(&file.tree[format!("{key}+")]));
            let has_flags = |arguments: &[String]| {
                wanted.iter().all(|flag| arguments.contains(&format!("--{flag}")))
            };
            if !wanted.is_empty()
                && !host.processes(program).iter().any(|process| has_flags(&process.arguments))
            {
                return Err(Error::NotInEffect(format!("no {program} has its flags")));
            }
        }
        check_api_server(host, self.api_server_port())
    }
}
