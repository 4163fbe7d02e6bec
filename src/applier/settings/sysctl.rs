//! `[sysctl]`: kernel parameters, by their dotted names.

use std::collections::HashMap;

use super::{Look, Targets};
use crate::applier::error::Result;
use crate::applier::host::Host;

pub fn targets(look: &Look) -> Result<Targets> {
    look.files("/proc/sys", &path(look.key))
}

/// As in sysctl(8): in a dotted name, a slash stands for a dot, as in `net.ipv4.conf.eth0/100`.
fn path(key: &str) -> String {
    let is_dotted = key.find(['.', '/']).is_some_and(|at| key[at..].starts_with('.'));
    let swap = |c| match c {
        '.' if is_dotted => '/',
        '/' if is_dotted => '.',
        other => other,
    };
    format!("/proc/sys/{}", key.chars().map(swap).collect::<String>())
}

/// By path, the administrator's file that sets it. As in TuneD, the distribution's files do not count.
pub fn set_by_host(host: &dyn Host) -> HashMap<String, String> {
    let in_folder =
        |folder| host.list(folder).into_iter().map(move |name| format!("{folder}/{name}"));
    let files = in_folder("/run/sysctl.d")
        .chain(in_folder("/etc/sysctl.d"))
        .chain(["/etc/sysctl.conf".into()]);
    let mut all = HashMap::new();
    for file in files.filter(|file| file.ends_with(".conf")) {
        let text = host.read(&file).unwrap_or_default();
        let keys = text
            .lines()
            .filter_map(|line| Some(line.split_once('=')?.0.trim()))
            .filter(|key| !key.starts_with(['#', ';']));
        all.extend(keys.map(|key| (path(key.trim_start_matches('-')), file.clone())));
    }
    all
}
