//! Each setting of a section as it is wanted, beside what its host has read of it. A host lists only
//! the settings that do not read exactly as wanted, which keeps its status small.

use serde::Serialize;
use serde_json::{Value, json};

use crate::api::{HostFiles, HostSetting, NodeStateSpec, Reading, ReadingState, Section};
use crate::message::shorten;

/// The name that stands for every setting which is not listed.
pub const THE_REST: &str = "*";
const MAX_LISTED: usize = 200;
const MAX_FOUND_BYTES: usize = 120;

/// One setting of a node.
#[derive(Clone, Debug, Serialize)]
pub struct Setting {
    pub name: String,
    /// It is empty for a kernel argument, which is all name.
    pub wanted: String,
    pub state: ReadingState,
    /// The value that was read, or else the reason.
    pub found: String,
}

pub fn reading(setting: &str, state: ReadingState, found: &str) -> Reading {
    Reading { setting: setting.into(), state, found: shorten(found, MAX_FOUND_BYTES) }
}

/// For a status. The worst are kept if there are too many.
pub fn within_limit(mut readings: Vec<Reading>) -> Vec<Reading> {
    if readings.len() > MAX_LISTED {
        readings.sort_by_key(|reading| reading.state);
        let rest = readings[MAX_LISTED].state;
        let state = if rest == ReadingState::Read { rest } else { ReadingState::NotRead };
        readings.truncate(MAX_LISTED);
        readings.push(reading(
            THE_REST,
            state,
            "too many to list; run `nodesmith host verify` on the host",
        ));
    }
    readings
}

/// The name of a setting that needs no reboot.
pub fn name_of(HostSetting { section, key, devices, stock, .. }: &HostSetting) -> String {
    match () {
        () if !stock && ["sysctl", "sysfs"].contains(&&**section) => key.clone(),
        () if devices.is_empty() => format!("[{section}] {key}"),
        () => format!("[{section} {devices}] {key}"),
    }
}

/// The names and values of a section. `files` are those that the section `boot` names.
fn wanted(
    section: Section,
    spec: &NodeStateSpec,
    files: Option<&HostFiles>,
) -> Option<Vec<(String, String)>> {
    let fields = |object: Value| {
        let own = [&object, &object["config"]].into_iter().filter_map(Value::as_object).flatten();
        let own = own.filter(|(key, _)| {
            !["revision", "format", "config", "originalFlags"].contains(&key.as_str())
        });
        Vec::from_iter(own.map(|(key, value)| {
            (key.clone(), value.as_str().map_or(value.to_string(), String::from))
        }))
    };
    Some(match section {
        Section::Boot => {
            let arguments =
                spec.boot.as_ref()?.kernel_arguments.iter().map(|one| (one.clone(), String::new()));
            let paths = files
                .iter()
                .flat_map(|set| &set.files)
                .map(|(path, file)| (path.clone(), file.describe()));
            let units = files.iter().flat_map(|set| &set.units).map(|(unit, is_enabled)| {
                (unit.clone(), if *is_enabled { "enabled" } else { "disabled" }.into())
            });
            arguments.chain(paths).chain(units).collect()
        }
        Section::Runtime => {
            let runtime = spec.runtime.as_ref()?;
            let plain = runtime
                .sysctl
                .iter()
                .chain(&runtime.sysfs)
                .map(|one| (one.key.clone(), one.value.clone()));
            plain
                .chain(runtime.settings.iter().map(|one| (name_of(one), one.value.clone())))
                .collect()
        }
        Section::Kubelet => fields(json!(spec.kubelet.as_ref()?)),
        Section::ControlPlane => fields(json!(spec.control_plane.as_ref()?)),
        Section::Reboot => return None,
    })
}

/// `None` if the spec has no such section. `readings` are the host's, or else why there are none.
pub fn settings(
    section: Section,
    spec: &NodeStateSpec,
    files: Option<&HostFiles>,
    readings: Result<&[Reading], &str>,
) -> Option<Vec<Setting>> {
    let setting = |(name, wanted): (String, String)| {
        let find = |name: &str| readings.ok()?.iter().find(|reading| reading.setting == name);
        let (state, found) = match (readings, find(&name).or(find(THE_REST))) {
            (Err(why), _) => (ReadingState::NotRead, why.into()),
            (_, Some(reading)) => (reading.state, reading.found.clone()),
            _ => (ReadingState::Read, wanted.clone()),
        };
        Setting { name, wanted, state, found }
    };
    Some(wanted(section, spec, files)?.into_iter().map(setting).collect())
}

impl Setting {
    /// As `key=value`.
    pub fn as_wanted(&self) -> String {
        if self.wanted.is_empty() {
            self.name.clone()
        } else {
            format!("{}={}", self.name, self.wanted)
        }
    }
}
