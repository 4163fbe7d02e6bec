//! The huge pages and offline CPUs that a PerformanceProfile sets through a file, before the kubelet starts.

use crate::api::{HostFile, HostFiles};
use crate::applier::error::{Error, Result};
use crate::applier::host::Host;
use crate::applier::settings::value;
use crate::profiles::BOOT_VALUES_FILE;
use crate::syntax::cpu_list::CpuList;

pub fn set_again(host: &dyn Host, set: &HostFiles) -> Result {
    let write = |(path, wanted): (String, String)| {
        value::write(host, &path, &wanted).map_err(|error| {
            Error::NotInEffect(format!("{path}: {error}; change the PerformanceProfile"))
        })
    };
    unmet(host, set).try_for_each(write)
}

/// The kubelet does not start while a CPU that it reserves is offline, so its settings must change first.
pub fn check_offline_cpus(
    host: &dyn Host,
    set: Option<&HostFiles>,
    arguments: &[String],
    reserved: Option<CpuList>,
) -> Result {
    let values = set.map(boot_values).unwrap_or_default();
    let limits = arguments.iter().filter_map(|one| {
        one.strip_prefix("maxcpus=").or(one.strip_prefix("nr_cpus="))?.parse::<u32>().ok()
    });
    let limit = limits.min().map(|count| count.max(1));
    let has_no_siblings = arguments
        .iter()
        .any(|one| one == "nosmt" || one == "nosmt=force" || one.ends_with(",nosmt"));
    let is_second_thread = |cpu: u32| {
        let siblings = host
            .read(&format!("/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list"))
            .ok();
        siblings
            .and_then(|list| CpuList::parse(list.trim()).ok())
            .is_some_and(|all| all.0.iter().any(|other| *other < cpu))
    };
    let goes_offline = |cpu: &&u32| {
        values.iter().any(|(path, _)| path.ends_with(&format!("/cpu{cpu}/online")))
            || limit.is_some_and(|count| **cpu >= count)
            || has_no_siblings && is_second_thread(**cpu)
    };
    match reserved.iter().flat_map(|cpus| &cpus.0).find(goes_offline) {
        Some(cpu) => Err(Error::Unsupported(format!(
            "CPU {cpu} cannot go offline until the kubelet no longer reserves it"
        ))),
        None => Ok(()),
    }
}

/// The huge pages and offline CPUs of a PerformanceProfile, as paths and values.
fn boot_values(set: &HostFiles) -> Vec<(String, String)> {
    let text =
        String::from_utf8(set.files.get(BOOT_VALUES_FILE).map(HostFile::bytes).unwrap_or_default())
            .unwrap_or_default();
    let values = text.lines().filter_map(|line| match Vec::from_iter(line.split(' '))[..] {
        ["w!", path, .., wanted] if path.starts_with("/sys/devices/system/") => {
            Some((path.to_owned(), wanted.to_owned()))
        }
        _ => None,
    });
    values.collect()
}

/// Those of them that the kernel does not show.
pub fn unmet(host: &dyn Host, set: &HostFiles) -> impl Iterator<Item = (String, String)> {
    // A kernel that shows no NUMA nodes at all is believed.
    let is_shown =
        |path: &str| host.has(path) || host.has("/sys/devices/system/node/node0/hugepages");
    boot_values(set).into_iter().filter(move |(path, wanted)| {
        is_shown(path) && value::read(host, path).as_ref() != Some(wanted)
    })
}
