//! What a change of files takes on a host. The applier and `nodesmith plan` both ask here, so they cannot disagree.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::api::{
    DisruptionAction, DisruptionType, HostFile, HostFiles, Impact, NodeDisruptionPolicy,
};
use crate::profiles::BOOT_VALUES_FILE;
use crate::syntax::names;

pub const SYSCTL_FOLDER: &str = "/etc/sysctl.d";
/// Each folder of certificate authorities, with the program that makes the host's bundle of it.
pub const TRUST_STORES: [(&str, &str); 3] = [
    ("/usr/local/share/ca-certificates", "update-ca-certificates"),
    ("/etc/pki/trust/anchors", "update-ca-certificates"),
    ("/etc/pki/ca-trust/source", "update-ca-trust"),
];
const UNITS: &str = "/etc/systemd/system/";

/// One thing that a host does for a changed file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum FileStep {
    Reboot,
    Drain,
    DaemonReload,
    Restart(String),
    /// The first of these that runs, if any does. Distributions name them differently.
    RestartActive(Vec<String>),
    /// The same.
    ReloadActive(Vec<String>),
    UdevRules,
    Sysctls,
}

/// What one file or unit costs, and why.
pub struct FileCost {
    pub steps: Vec<FileStep>,
    reason: &'static str,
}

/// Whether `path` is `folder`, or lies below it.
pub fn is_within(path: &str, folder: &str) -> bool {
    path.strip_prefix(folder.trim_end_matches('/'))
        .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

fn of_known_path(path: &str) -> Option<Vec<FileStep>> {
    let is_among = |all: &str| all.split(' ').any(|known| is_within(path, known));
    let units = |all: &str| Vec::from_iter(all.split(' ').map(|name| format!("{name}.service")));
    Some(match () {
        // The runtimes read the host's bundle once. Their containers outlast a restart.
        () if TRUST_STORES.iter().any(|(folder, _)| is_within(path, folder)) => {
            vec![FileStep::RestartActive(units("containerd crio"))]
        }
        () if is_among(
            "/etc/containerd/certs.d /etc/containers/certs.d /etc/security/limits.d",
        ) =>
        {
            Vec::new()
        }
        () if is_among("/etc/chrony /etc/chrony.conf /etc/chrony.d") => {
            vec![FileStep::RestartActive(units("chrony chronyd"))]
        }
        () if is_among("/etc/systemd/journald.conf /etc/systemd/journald.conf.d") => {
            vec![FileStep::RestartActive(units("systemd-journald"))]
        }
        () if is_among("/etc/ssh/sshd_config.d") => vec![FileStep::ReloadActive(units("ssh sshd"))],
        () if is_among("/etc/udev/rules.d") => vec![FileStep::UdevRules],
        () if is_among(SYSCTL_FOLDER) => vec![FileStep::Sysctls],
        () => return None,
    })
}

/// Why the policy's list of actions cannot be carried out, if it cannot.
pub fn check_actions(actions: &[DisruptionAction]) -> Result<(), &'static str> {
    actions.iter().try_for_each(|DisruptionAction { type_, reload, restart }| match type_ {
        _ if reload.iter().chain(restart).any(|unit| !names::is_unit(&unit.service_name)) => {
            Err("a serviceName is not a unit's name")
        }
        _ if reload.is_some() != (*type_ == DisruptionType::Reload) => {
            Err("Reload and reload.serviceName go together")
        }
        _ if restart.is_some() != (*type_ == DisruptionType::Restart) => {
            Err("Restart and restart.serviceName go together")
        }
        DisruptionType::None | DisruptionType::Reboot if actions.len() > 1 => {
            Err("None and Reboot must stand alone")
        }
        _ => Ok(()),
    })
}

impl FileCost {
    fn reboot() -> Self {
        Self {
            steps: vec![FileStep::Reboot],
            reason: "no onChange, nodeDisruptionPolicy or known path covers it",
        }
    }

    fn by_policy(actions: &[DisruptionAction]) -> Self {
        let step = |action: &DisruptionAction| match action.type_ {
            DisruptionType::None => None,
            DisruptionType::Drain => Some(FileStep::Drain),
            DisruptionType::DaemonReload => Some(FileStep::DaemonReload),
            DisruptionType::Reload => {
                Some(FileStep::ReloadActive(vec![action.reload.clone()?.service_name]))
            }
            DisruptionType::Restart => {
                Some(FileStep::Restart(action.restart.clone()?.service_name))
            }
            DisruptionType::Reboot => Some(FileStep::Reboot),
        };
        Self {
            steps: actions.iter().filter_map(step).collect(),
            reason: "the pool's nodeDisruptionPolicy says so",
        }
    }

    /// Of a unit that is enabled or disabled, or whose files change.
    pub fn of_unit(name: &str, policy: Option<&NodeDisruptionPolicy>) -> Self {
        let entry = policy.and_then(|policy| policy.units.iter().find(|entry| entry.name == name));
        entry.map_or_else(Self::reboot, |entry| Self::by_policy(&entry.actions))
    }

    /// Of a file that goes from `old` to `new`.
    pub fn of_file(
        path: &str,
        [old, new]: [Option<&HostFile>; 2],
        policy: Option<&NodeDisruptionPolicy>,
    ) -> Self {
        let unit = path.strip_prefix(UNITS).and_then(|rest| rest.split('/').next());
        let entries = policy
            .iter()
            .flat_map(|policy| &policy.files)
            .filter(|entry| is_within(path, &entry.path));
        let mut cost = match (
            new.or(old).and_then(|file| file.on_change.as_ref()),
            unit,
            entries.max_by_key(|entry| entry.path.len()),
        ) {
            _ if path == BOOT_VALUES_FILE => Self::reboot(),
            (Some(actions), ..) => {
                let own = actions.iter().filter_map(|action| {
                    let reload = || Some(FileStep::ReloadActive(vec![action.reload.clone()?]));
                    action.restart.clone().map(FileStep::Restart).or_else(reload)
                });
                Self {
                    steps: unit.and(Some(FileStep::DaemonReload)).into_iter().chain(own).collect(),
                    reason: "its onChange says so",
                }
            }
            (_, Some(unit), _) => Self::of_unit(unit.trim_end_matches(".d"), policy),
            (.., Some(entry)) => Self::by_policy(&entry.actions),
            _ => of_known_path(path).map_or_else(Self::reboot, |steps| Self {
                steps,
                reason: "its path is a known one",
            }),
        };
        // A file that goes is no reason to start a service.
        for step in cost.steps.iter_mut().filter(|_| new.is_none()) {
            if let FileStep::Restart(unit) = step {
                *step = FileStep::RestartActive(vec![unit.clone()]);
            }
        }
        cost
    }
}

/// Whether a host would hold the same for both.
pub fn is_alike(files: [Option<&HostFile>; 2]) -> bool {
    let on_disk = |file: &HostFile| {
        let copy = file.copy.clone().filter(|_| file.contents.is_empty());
        HostFile { on_change: None, salt: String::new(), copy, ..file.clone() }
    };
    files[0] == files[1] || files[0].map(on_disk) == files[1].map(on_disk)
}

/// What a host does to go from `old` to `new`, each step once. `None` if it must reboot.
pub fn steps(
    old: &HostFiles,
    new: &HostFiles,
    policy: Option<&NodeDisruptionPolicy>,
) -> Option<Vec<FileStep>> {
    let files = BTreeSet::from_iter(old.files.keys().chain(new.files.keys()))
        .into_iter()
        .filter_map(|path| {
            let both = [old, new].map(|set| set.files.get(path));
            (!is_alike(both)).then(|| FileCost::of_file(path, both, policy))
        });
    let units = old
        .units
        .keys()
        .chain(new.units.keys())
        .filter(|unit| old.units.get(*unit) != new.units.get(*unit));
    let mut all = Vec::new();
    for step in
        files.chain(units.map(|unit| FileCost::of_unit(unit, policy))).flat_map(|cost| cost.steps)
    {
        if !all.contains(&step) {
            all.push(step);
        }
    }
    // A unit must restart with its new text.
    all.sort_by_key(|step| *step != FileStep::DaemonReload);
    (!all.contains(&FileStep::Reboot)).then_some(all)
}

/// What these steps cost their node.
pub fn impact(steps: &[FileStep]) -> Impact {
    let of_step = |step: &FileStep| match step {
        FileStep::Reboot => Impact::DrainAndReboot,
        FileStep::Drain => Impact::DrainAndRestart,
        FileStep::Restart(_) | FileStep::RestartActive(_) => Impact::Restart,
        _ => Impact::None,
    };
    steps.iter().map(of_step).max().unwrap_or(Impact::None)
}

impl fmt::Display for FileCost {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let word = |step: &FileStep| match step {
            FileStep::Reboot => "a reboot".into(),
            FileStep::Drain => "a drain".into(),
            FileStep::DaemonReload => "a reload of systemd".into(),
            FileStep::Restart(unit) => format!("a restart of {unit}"),
            FileStep::RestartActive(units) => format!("a restart of {}", units.join(" or ")),
            FileStep::ReloadActive(units) => format!("a reload of {}", units.join(" or ")),
            FileStep::UdevRules => "a reload of udev's rules".into(),
            FileStep::Sysctls => "only the setting of its values".into(),
        };
        let steps = Vec::from_iter(self.steps.iter().map(word)).join(" and ");
        write!(
            out,
            "it takes {}, since {}",
            if steps.is_empty() { "nothing more" } else { &steps },
            self.reason
        )
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::decode;

    #[test]
    fn on_change_wins_over_the_policy_and_that_over_the_table() {
        let restart = |unit: &str| json!([{"type": "Restart", "restart": {"serviceName": unit}}]);
        let policy = decode(json!({
            "files": [{"path": "/etc/app", "actions": restart("app.service")}, {"path": "/etc/app/idle/", "actions": [{"type": "None"}]},
                {"path": "/etc/chrony/keys", "actions": [{"type": "Reboot"}]}],
            "units": [{"name": "a.service", "actions": restart("a.service")}],
        }));
        let own = Some(vec![decode(json!({"reload": "own.service"}))]);
        for (path, on_change, expected) in [
            ("/etc/app/a", None, "a restart of app.service"),
            ("/etc/app/idle/a", None, "nothing more"),
            ("/etc/app/a", own.clone(), "a reload of own.service"),
            ("/etc/application", None, "a reboot"),
            ("/etc/chrony/chrony.conf", None, "a restart of chrony.service or chronyd.service"),
            ("/etc/chrony/keys", None, "a reboot"),
            ("/etc/systemd/system/a.service.d/b.conf", None, "a restart of a.service"),
            ("/etc/systemd/system/b.service", None, "a reboot"),
            (
                "/etc/systemd/system/b.service",
                own,
                "a reload of systemd and a reload of own.service",
            ),
        ] {
            let file = HostFile { on_change, ..HostFile::with(b"a") };
            let cost = FileCost::of_file(path, [None, Some(&file)], Some(&policy)).to_string();
            assert!(cost.starts_with(&format!("it takes {expected}, since")), "{path}: {cost}");
        }
    }

    #[test]
    fn only_files_that_change_count_and_one_reboot_stands_for_all() {
        let set = |files: &[(&str, &str)]| HostFiles {
            files: files
                .iter()
                .map(|(path, text)| (path.to_string(), HostFile::with(text.as_bytes())))
                .collect(),
            ..HostFiles::default()
        };
        let old = set(&[("/etc/other", "1"), ("/etc/sysctl.d/a.conf", "1")]);
        let both = set(&[("/etc/other", "1"), ("/etc/sysctl.d/b.conf", "1")]);
        assert_eq!(steps(&old, &both, None), Some(vec![FileStep::Sysctls]));
        assert_eq!(steps(&old, &set(&[("/etc/other", "2")]), None), None);
    }
}
