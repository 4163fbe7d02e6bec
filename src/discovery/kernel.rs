use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::found::Attributes;
use super::settings::or_default;
use super::{Found, Labels, Survey, labels_where};
use crate::syntax::names;

/// Where distributions keep the kernel's config, with `@` for the release.
const CONFIG_PATHS: [&str; 11] = [
    "/proc/config.gz",
    "/usr/src/linux-@/.config",
    "/usr/src/linux-rt-@/.config",
    "/usr/src/linux/.config",
    "/usr/lib/modules/@/config",
    "/usr/lib/ostree-boot/config-@",
    "/usr/lib/kernel/config-@",
    "/usr/src/linux-headers-@/.config",
    "/lib/modules/@/build/.config",
    "/usr/src/linux-rt-headers-@/.config",
    "/boot/config-@",
];
const MAX_CONFIG_BYTES: u64 = 16 * 1024 * 1024;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Settings {
    kconfig_file: String,
    config_opts: Option<Vec<String>>,
}

pub fn discover(survey: &Survey, found: &mut Found) {
    let host = &survey.host;
    let release = host.read("/proc/sys/kernel/osrelease");
    if let Some(release) = &release {
        found.set_attributes("kernel.version", version(release));
    }
    let release = release.unwrap_or_default();
    match config(survey, &release) {
        Some(text) => found.set_attributes("kernel.config", options(&text)),
        None => host.note(
            "the kernel's config was not found; sources.kernel.kconfigFile can name it".into(),
        ),
    }
    let modules = host.read("/proc/modules");
    let loaded =
        || modules.iter().flat_map(|text| text.lines()).filter_map(|line| line.split(' ').next());
    if modules.is_some() {
        found.set_flags("kernel.loadedmodule", loaded());
    }
    if let Some(paths) = host.read(&format!("/lib/modules/{release}/modules.builtin")) {
        let built_in =
            paths.lines().filter_map(|path| path.trim().rsplit('/').next()?.strip_suffix(".ko"));
        found.set_flags("kernel.enabledmodule", loaded().chain(built_in));
    }
    if host.exists("/sys/fs") {
        let enforcing = host.read("/sys/fs/selinux/enforce").is_some_and(|mode| mode == "1");
        found.set_attributes("kernel.selinux", [("enabled", enforcing)]);
    }
    found.set_attributes("kernel.kvm", [("enabled", host.exists("/sys/devices/virtual/misc/kvm"))]);
}

pub fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|digit| digit.is_ascii_digit())
}

fn version(release: &str) -> Attributes {
    let cleaned = release.replace(|c| !names::is_value_char(c), "_");
    let full = names::trim_to_alphanumeric(&cleaned);
    let mut version = Attributes::from([("full".into(), full.into())]);
    let numbers: Vec<_> = full.split('-').next().unwrap_or_default().split('.').collect();
    if numbers.len() <= 3 && numbers.iter().all(|number| is_number(number)) {
        for (index, part) in ["major", "minor", "revision"].into_iter().enumerate() {
            version.insert(part.into(), numbers.get(index).copied().unwrap_or_default().into());
        }
    }
    version
}

/// `kconfigFile` is a path in the agent's container, as in NFD, or else on the host.
fn config(Survey { host, settings, .. }: &Survey, release: &str) -> Option<String> {
    let chosen = Some(&settings.kernel.kconfig_file).filter(|path| !path.is_empty());
    let chosen = chosen.into_iter().flat_map(|path| [PathBuf::from(path), host.path(path)]);
    let usual = CONFIG_PATHS.iter().map(|path| host.path(&path.replace('@', release)));
    chosen.chain(usual).find_map(|path| host.attempt(&path, read_config))
}

fn read_config(path: &Path) -> io::Result<String> {
    let file = File::open(path)?;
    if path.extension().is_some_and(|extension| extension == "gz") {
        io::read_to_string(flate2::read::GzDecoder::new(file).take(MAX_CONFIG_BYTES))
    } else {
        io::read_to_string(file.take(MAX_CONFIG_BYTES))
    }
}

fn options(config: &str) -> impl Iterator<Item = (&str, &str)> {
    let options = config.lines().filter_map(|line| line.strip_prefix("CONFIG_")?.split_once('='));
    options.map(|(name, value)| (name, value.trim_matches('"')))
}

pub fn labels(Survey { settings, .. }: &Survey, found: &Found) -> Labels {
    let mut labels =
        labels_where([("selinux.enabled", found.is_true("kernel.selinux", "enabled"))]);
    for (part, value) in found.attributes("kernel.version") {
        labels.insert(format!("version.{part}"), value.clone());
    }
    for option in or_default(&settings.kernel.config_opts, "NO_HZ NO_HZ_IDLE NO_HZ_FULL PREEMPT") {
        if let Some(value) = found.attribute("kernel.config", option) {
            let value = if matches!(value, "y" | "m") { "true" } else { value };
            labels.insert(format!("config.{option}"), value.into());
        }
    }
    labels
}
