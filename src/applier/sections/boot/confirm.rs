//! The kernel may grant less than its command line asks for, so huge pages and isolated CPUs are
//! confirmed in `/sys`. A kernel that does not show one of them there is believed.

use crate::applier::host::Host;
use crate::applier::running::unquoted;
use crate::syntax::cpu_list::CpuList;
use crate::syntax::reservations::{Isolation, Reservation, Reservations, USUAL_PAGE_SIZE, Value};

const PAGES: &str = "/sys/kernel/mm/hugepages";

/// The first of the `wanted` arguments that is not in effect, in words.
pub fn shortfall(host: &dyn Host, original: &[String], wanted: &[String]) -> Option<String> {
    let wanted = unquoted(wanted);
    if Reservations::of(&wanted, USUAL_PAGE_SIZE).kept.is_empty() {
        return None;
    }
    let all = Reservations::of(
        &[original, &wanted].concat(),
        usual_page_size(host).unwrap_or(USUAL_PAGE_SIZE),
    );
    let is_ours = |one: &&Reservation| {
        one.text.rsplit(' ').next().is_some_and(|last| wanted.iter().any(|own| own == last))
    };
    all.kept.iter().filter(is_ours).find_map(|one| {
        Some(format!(
            "{} is on its command line, but {}",
            one.text,
            found_instead(host, &one.value)?
        ))
    })
}

fn usual_page_size(host: &dyn Host) -> Option<u64> {
    let text = host.read("/proc/meminfo").ok()?;
    Some(text.split_once("Hugepagesize:")?.1.split_whitespace().next()?.parse::<u64>().ok()? << 10)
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
