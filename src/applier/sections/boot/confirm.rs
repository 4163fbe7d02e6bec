//! The kernel may grant less than its command line asks for, so huge pages and isolated CPUs are
//! confirmed in `/sys`. A kernel that does not show one of them there is believed.

use crate::applier::host::Host;
use crate::applier::running::unquoted;
use crate::syntax::cpu_list::CpuList;
use crate::syntax::reservations::{Isolation, Reservation, Reservations, USUAL_PAGE_SIZE, Value};

const PAGES: &str = "/sys/kernel/mm/hugepages";

/// The first of the `wanted` arguments that is not in effect, in words. The settings `set_later`
/// change a number of huge pages at run time.
pub fn shortfall(
    host: &dyn Host,
    original: &[String],
    wanted: &[String],
    set_later: &[&str],
) -> Option<String> {
    let wanted = unquoted(wanted);
    if Reservations::of(&wanted, USUAL_PAGE_SIZE).kept.is_empty() {
        return None;
    }
    let usual = meminfo(host, "Hugepagesize:").unwrap_or(USUAL_PAGE_SIZE);
    let all = Reservations::of(&[original, &wanted].concat(), usual);
    let is_replaced = |one: &Reservation| {
        let Value::Pages { size, .. } = one.value else { return false };
        let names_it = |key: &&str| {
            if key.contains("kB") {
                key.contains(&format!("-{}kB", size >> 10))
            } else {
                size == usual || key.starts_with("/sys")
            }
        };
        set_later.iter().any(names_it)
    };
    let is_ours = |one: &&Reservation| {
        one.text.rsplit(' ').next().is_some_and(|last| wanted.iter().any(|own| own == last))
    };
    all.kept.iter().filter(is_ours).filter(|one| !is_replaced(one)).find_map(|one| {
        Some(format!(
            "{} is on its command line, but {}",
            one.text,
            found_instead(host, &one.value)?
        ))
    })
}

pub fn memory_bytes(host: &dyn Host) -> Option<u64> {
    meminfo(host, "MemTotal:")
}

/// In bytes.
fn meminfo(host: &dyn Host, name: &str) -> Option<u64> {
    let text = host.read("/proc/meminfo").ok()?;
    Some(text.split_once(name)?.1.split_whitespace().next()?.parse::<u64>().ok()? << 10)
}

fn found_instead(host: &dyn Host, value: &Value) -> Option<String> {
    match value {
        Value::Pages { size, count } if host.has(PAGES) => {
            let granted = host.read(&format!("{PAGES}/hugepages-{}kB/nr_hugepages", size >> 10));
            let granted: u64 = granted.map_or(Some(0), |text| text.trim().parse().ok())?;
            (granted < *count).then(|| format!("the kernel has only {granted} such pages"))
        }
        Value::Isolated { from: from @ (Isolation::Scheduler | Isolation::Tick), cpus } => {
            let name = if *from == Isolation::Tick { "nohz_full" } else { "isolated" };
            let path = format!("/sys/devices/system/cpu/{name}");
            // A kernel that has refused nohz_full prints "(null)".
            let found = CpuList::parse(&host.read(&path).ok()?).unwrap_or_default();
            // The boot CPU always keeps its tick.
            let is_missed =
                cpus.without(&found).0.iter().any(|cpu| *cpu > 0 || *from != Isolation::Tick);
            is_missed.then(|| format!("{path} has [{}]", found.packed()))
        }
        _ => None,
    }
}
