//! Lays what HostConfigs grant a node over what its MachineConfigs, its profile and its KubeletConfigs give it.

use std::collections::HashSet;

use serde_json::{Map, Value, json};

use super::wishes::{dotted, keys_of, page_arguments};
use super::{Granted, Key, Wish};
use crate::api::{
    HostFile, HostFiles, HostSetting, KernelSetting, NodeSize, RuntimeSpec, SourceName,
};
use crate::model::sections::revision_of;
use crate::syntax::{cmdline, kubelet};

/// modprobe reads it last, so its options win over those of the distribution.
pub const MODULES_FILE: &str = "/etc/modprobe.d/zz-nodesmith.conf";

/// An argument, and the object that gives it.
pub type Given = (String, Option<SourceName>);

/// `sizes` has the node's size for each share of its memory.
pub fn arguments(mut line: Vec<Given>, granted: &[Granted], sizes: &[NodeSize]) -> Vec<Given> {
    for Granted { key, wish, owner } in granted {
        let (key, mut own) = match (key, wish) {
            (_, Wish::Arguments(own)) => (Key::clone(key), own.clone()),
            (Key::HugePages(size), Wish::Share(share, rule)) => {
                let memory = sizes
                    .iter()
                    .find(|size| size.rule == *rule)
                    .map_or(0, |size| size.memory_bytes as u128);
                (
                    Key::HugePages(*size),
                    page_arguments(*size, (memory * u128::from(*share) / 100_000) as u64 / size),
                )
            }
            // The initramfs has no file of ours.
            (Key::Module(name), Wish::On(false)) => {
                let argument = format!("modprobe.blacklist={name}");
                (Key::Argument(argument.clone()), vec![argument])
            }
            _ => continue,
        };
        let keys = keys_of(&Vec::from_iter(line.iter().map(|(argument, _)| argument.clone())));
        let same = line
            .iter()
            .zip(&keys)
            .filter(|(_, known)| **known == key)
            .map(|((argument, _), _)| argument);
        if same.eq(&own) {
            continue;
        }
        let mut keys = keys.into_iter();
        line.retain(|_| keys.next().as_ref() != Some(&key));
        // A count alone would belong to the size before it.
        if let Key::HugePages(size) = key
            && cmdline::key(&own[0]) == "hugepages"
            && line.iter().any(|(argument, _)| cmdline::key(argument) == "hugepagesz")
        {
            own.insert(0, page_arguments(size, 0).remove(0));
        }
        line.extend(own.into_iter().map(|argument| (argument, Some(SourceName::clone(owner)))));
    }
    line
}

/// The files and units alone.
pub fn files(granted: &[Granted]) -> HostFiles {
    let (mut set, mut modules) = (HostFiles::default(), Vec::new());
    for Granted { key, wish, .. } in granted {
        match (key, wish) {
            (Key::File(path), Wish::File(file)) => {
                _ = set.files.insert(path.clone(), HostFile::clone(file))
            }
            (Key::Unit(name), Wish::On(is_enabled)) => {
                _ = set.units.insert(name.clone(), *is_enabled)
            }
            (Key::Module(name), Wish::On(false)) => modules.push(format!("blacklist {name}\n")),
            (Key::ModuleOptions(name), Wish::Text(options)) => {
                modules.push(format!("options {name} {options}\n"))
            }
            _ => {}
        }
    }
    modules.sort();
    set.files.extend(
        (!modules.is_empty())
            .then(|| (MODULES_FILE.into(), HostFile::with(modules.concat().as_bytes()))),
    );
    set
}

/// `None` if nothing is granted that needs no reboot. The result has yet to get its revision.
pub fn runtime(profile: &RuntimeSpec, granted: &[Granted]) -> Option<RuntimeSpec> {
    let mut own = RuntimeSpec::default();
    for Granted { key, wish, .. } in granted {
        let setting =
            |key: &String, value: &String| KernelSetting { key: key.clone(), value: value.clone() };
        match (key, wish) {
            (Key::Sysctl(name), Wish::Text(value)) => own.sysctl.push(setting(name, value)),
            (Key::Sysfs(path), Wish::Text(value)) => own.sysfs.push(setting(path, value)),
            (Key::Module(name), Wish::On(true)) => {
                // It is loaded before the reboot that brings the file with its options.
                let options = granted.iter().find_map(|one| match one.wish {
                    Wish::Text(options) if *one.key == Key::ModuleOptions(name.clone()) => {
                        Some(format!(" {options}"))
                    }
                    _ => None,
                });
                let value = format!("+r{}", options.unwrap_or_default());
                own.settings.push(HostSetting {
                    section: "modules".into(),
                    key: name.clone(),
                    value,
                    ..HostSetting::default()
                });
            }
            _ => {}
        }
    }
    if own == RuntimeSpec::default() {
        return None;
    }
    let (mut spec, keys) =
        (profile.clone(), HashSet::<&Key>::from_iter(granted.iter().map(|one| one.key)));
    if let Some(deferred) = &mut spec.deferred {
        deferred.digest = Some(revision_of(&RuntimeSpec {
            deferred: None,
            node_tuning: None,
            ..profile.clone()
        }));
    }
    spec.reapply |= spec.node_tuning.is_none();
    spec.sysctl.retain(|one| !keys.contains(&Key::Sysctl(dotted(&one.key))));
    spec.sysfs.retain(|one| !keys.contains(&Key::Sysfs(one.key.clone())));
    spec.settings.retain(|one| match &*one.section {
        "sysctl" => !keys.contains(&Key::Sysctl(dotted(&one.key))),
        "sysfs" => !keys.contains(&Key::Sysfs(one.key.clone())),
        "modules" => !keys.contains(&Key::Module(one.key.replace('-', "_"))),
        _ => true,
    });
    spec.sysctl.extend(own.sysctl);
    spec.sysfs.extend(own.sysfs);
    spec.settings.extend(own.settings);
    Some(spec)
}

/// The kubelet's fields alone.
pub fn kubelet_fields(granted: &[Granted]) -> Map<String, Value> {
    let mut all = json!({});
    for Granted { key, wish, .. } in granted {
        if let (Key::Kubelet(path), Wish::Field(value)) = (key, wish) {
            kubelet::overlay(
                &mut all,
                &path.iter().rfold(value.clone(), |inner, key| json!({key: inner})),
            );
        }
    }
    all.as_object().cloned().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::super::{Wishes, merge};
    use super::*;
    use crate::api::SourceKind;
    use crate::testing::decode;

    #[test]
    fn an_argument_replaces_its_namesake_and_pages_keep_their_sizes() {
        let name = SourceName { kind: SourceKind::HostConfig, name: "a".into() };
        let sizes = [NodeSize {
            rule: "25% in pages of 2Mi".into(),
            memory_bytes: (8 << 30) + 4096,
            cpus: 1,
        }];
        for (below, mut spec, expected) in [
            (
                "iommu=off quiet a=1",
                json!({"kernelArguments": ["iommu=pt", "quiet"]}),
                "quiet a=1 iommu=pt",
            ),
            (
                "console=tty0",
                json!({"kernelArguments": ["console=ttyS0"]}),
                "console=tty0 console=ttyS0",
            ),
            (
                "hugepagesz=1G hugepages=2",
                json!({"kernelArguments": ["hugepages=9"]}),
                "hugepagesz=1G hugepages=2 hugepagesz=2M hugepages=9",
            ),
            (
                "hugepages=9 hugepagesz=1G hugepages=2",
                json!({"hugePages": [{"size": "2Mi", "amount": "25%"}]}),
                "hugepagesz=1G hugepages=2 hugepagesz=2M hugepages=1024",
            ),
            ("", json!({"modules": {"blacklist": ["nouveau"]}}), "modprobe.blacklist=nouveau"),
        ] {
            spec["nodeSelector"] = json!({});
            let wishes = Wishes::of(&decode(spec), |_, _| ()).unwrap();
            let line = arguments(
                cmdline::split(below).into_iter().map(|one| (one, None)).collect(),
                &merge(&[(&name, &wishes)]).0,
                &sizes,
            );
            assert_eq!(
                Vec::from_iter(line.into_iter().map(|(argument, _)| argument)).join(" "),
                expected
            );
        }
    }
}
