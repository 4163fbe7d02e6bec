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
use crate::applier::units;
use crate::syntax::duration;

/// Last by name, since a later file without the `+` would erase our flags.
const DROP_IN: &str = "zz-nodesmith.yaml";
const KEYS: [(Role, &str); 2] = [
    (Role::ControllerManager, "kube-controller-manager-arg"),
    (Role::ApiServer, "kube-apiserver-arg"),
];
const UNIT_FOLDERS: [&str; 3] =
    ["/etc/systemd/system", "/usr/local/lib/systemd/system", "/usr/lib/systemd/system"];
/// Another name for the first of the keys.
const ALIAS: &str = "kube-controller-arg";
const OUR_FLAGS: [&str; 3] = [
    "node-monitor-grace-period",
    "default-not-ready-toleration-seconds",
    "default-unreachable-toleration-seconds",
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
    /// The same, with each `=` in its place.
    written: String,
}

fn items(value: &Value) -> Vec<&str> {
    value
        .as_array()
        .map_or(std::slice::from_ref(value), Vec::as_slice)
        .iter()
        .filter_map(Value::as_str)
        .collect()
}

/// What a server's unit, with its drop-ins and environment files, starts it with.
struct Started {
    /// Its words, with a space between each flag and its value.
    command: String,
    written: String,
    config_file: Option<String>,
}

impl Started {
    fn read(host: &dyn Host, name: &str, unit: &str) -> Self {
        let own = UNIT_FOLDERS
            .iter()
            .find_map(|folder| host.read(&format!("{folder}/{unit}.service")).ok());
        let folder = format!("{}/{unit}.service.d", UNIT_FOLDERS[0]);
        let drop_ins = host
            .list(&folder)
            .into_iter()
            .filter(|file| file.ends_with(".conf"))
            .map(|file| format!("{folder}/{file}"));
        let environment = [
            format!("/etc/default/{unit}"),
            format!("/etc/sysconfig/{unit}"),
            format!("{}/{unit}.service.env", UNIT_FOLDERS[0]),
        ];
        let texts = Vec::from_iter(
            own.into_iter()
                .chain(drop_ins.chain(environment).filter_map(|path| host.read(&path).ok())),
        );
        let lines = texts
            .iter()
            .flat_map(|text| text.lines())
            .map(str::trim)
            .filter(|line| !line.starts_with(['#', ';']));
        let whole = Vec::from_iter(lines).join("\n").replace("\\\n", " ").replace(['\'', '"'], " ");
        let written = whole
            .lines()
            .rev()
            .find_map(|line| line.strip_prefix("ExecStart="))
            .unwrap_or_default();
        let text = whole.replace('=', " ");
        let command =
            text.lines().rev().find_map(|line| line.strip_prefix("ExecStart ")).unwrap_or_default();
        let after = |text: &str, names: &[&str]| {
            let words = Vec::from_iter(text.split_whitespace());
            words.windows(2).rfind(|pair| names.contains(&pair[0])).map(|pair| pair[1].to_owned())
        };
        let variable = format!("{}_CONFIG_FILE", name.to_uppercase());
        Self {
            config_file: after(&text, &[&variable]).or(after(command, &["--config", "-c"])),
            command: command.into(),
            written: written.into(),
        }
    }
}

impl Server {
    pub fn read(host: &dyn Host, name: &'static str, unit: &str, has_pods: bool) -> Self {
        let Started { command, written, config_file } = Started::read(host, name, unit);
        let main = config_file.unwrap_or(format!("/etc/rancher/{name}/config.yaml"));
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
        Self { name, unit: unit.into(), has_pods, files, folder, command, written }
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

    /// The flags that it gives its kubelet. Those on its command line replace those of its files.
    pub fn kubelet_flags(&self) -> Vec<String> {
        let given = self
            .written
            .split("--kubelet-arg")
            .skip(1)
            .filter_map(|rest| rest.trim_start_matches('=').split_whitespace().next());
        let given = Vec::from_iter(given);
        let all = if given.is_empty() { self.list("kubelet-arg", &Value::Null) } else { given };
        all.into_iter().map(|flag| format!("--{}", flag.trim_start_matches('-'))).collect()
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
        let keys = || KEYS.into_iter().map(|(_, key)| key).chain([ALIAS]);
        let later = self
            .files
            .iter()
            .filter(|(path, _)| path.starts_with(&self.folder) && *path > self.file());
        let in_a_file = later.flat_map(|file| keys().map(move |key| (file, key))).find_map(
            |((path, file), key)| {
                let ours = items(&file[format!("{key}+")])
                    .into_iter()
                    .find(|item| OUR_FLAGS.iter().any(|flag| item.contains(flag)));
                match file[key].is_null() {
                    true => ours.map(|item| {
                        format!("{item} in {path} would win over nodesmith's value; take it out")
                    }),
                    false => Some(format!(
                        "{key} in {path} would erase nodesmith's flags; write {key}+ there"
                    )),
                }
            },
        );
        let flag = keys().find(|key| self.command.contains(&format!("--{key}")));
        let overridden = in_a_file.or(flag.map(|key| {
            format!(
                "--{key} on {}'s command line wins over its config files; move it there",
                self.unit
            )
        }));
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
        units::start(host, "restart", &self.unit)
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
