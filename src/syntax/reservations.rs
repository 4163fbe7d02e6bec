//! The huge pages and isolated CPUs that a command line asks for. Unlike with other arguments, the
//! kernel keeps the first value of each, and drops the later ones.

use super::cmdline::without_quotes;
use super::cpu_list::CpuList;

/// The default size of a huge page on x86-64, in bytes.
pub const USUAL_PAGE_SIZE: u64 = 2 << 20;

/// What huge pages must leave for the system, unless that is more than an eighth of the memory.
const LEAST_MEMORY: u64 = 1 << 30;
const MAX_CPU: u32 = 8191;
const ISOLATION_FLAGS: [&str; 3] = ["nohz", "domain", "managed_irq"];

#[derive(Default)]
pub struct Reservations {
    pub kept: Vec<Reservation>,
    pub dropped: Vec<Repeat>,
}

pub struct Reservation {
    /// Its place on the line.
    pub index: usize,
    /// As it is written, with the size that a count belongs to.
    pub text: String,
    pub value: Value,
}

/// An argument that has no effect, since an earlier one says otherwise.
pub struct Repeat {
    pub index: usize,
    pub text: String,
    pub first_index: usize,
    pub first_text: String,
}

/// Sizes are in bytes.
#[derive(PartialEq)]
pub enum Value {
    DefaultPageSize(u64),
    Pages { size: u64, count: u64 },
    Isolated { from: Isolation, cpus: CpuList },
}

#[derive(Clone, Copy, PartialEq)]
pub enum Isolation {
    Scheduler,
    Tick,
    Interrupts,
}

/// The size that the next count belongs to.
struct Size {
    bytes: Option<u64>,
    text: String,
    /// Where the size was first named, if this is the second time. The kernel then skips the count.
    first: Option<(usize, String)>,
}

impl Value {
    fn is_same_setting(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::DefaultPageSize(_), Self::DefaultPageSize(_)) => true,
            (Self::Pages { size: a, .. }, Self::Pages { size: b, .. }) => a == b,
            (Self::Isolated { from: a, .. }, Self::Isolated { from: b, .. }) => a == b,
            _ => false,
        }
    }
}

impl Reservations {
    /// `usual_size` is that of a count which follows no size, unless the line names a default.
    pub fn of(arguments: &[String], usual_size: u64) -> Self {
        let line = Vec::from_iter(
            arguments.iter().map(|one| without_quotes(one)).take_while(|one| one != "--"),
        );
        let pairs = || {
            line.iter().enumerate().filter_map(|(at, one)| Some((at, one, one.split_once('=')?)))
        };
        let default = pairs().find(|(.., (key, _))| *key == "default_hugepagesz");
        let bytes = default.map_or(Some(usual_size), |(.., (_, value))| page_size(value));
        let (mut all, mut size) =
            (Self::default(), Size { bytes, text: String::new(), first: None });
        let mut named = Vec::new();
        for (index, text, (key, value)) in pairs() {
            match &*key.replace('-', "_") {
                key @ ("hugepagesz" | "default_hugepagesz") => {
                    let bytes = page_size(value);
                    let is_default = key != "hugepagesz";
                    let name = (is_default, bytes.filter(|_| !is_default));
                    let first = named
                        .iter()
                        .find(|(known, _)| *known == name)
                        .map(|(_, first)| Clone::clone(first));
                    named.push((name, (index, text.clone())));
                    size = Size { bytes, text: format!("{text} "), first };
                    if let Some(bytes) = bytes.filter(|_| is_default) {
                        all.add(index, text.clone(), Value::DefaultPageSize(bytes), None);
                    }
                }
                "hugepages" => {
                    if let Some((bytes, count)) = size.bytes.zip(page_count(value)) {
                        let pages = Value::Pages { size: bytes, count };
                        all.add(index, [&*size.text, text].concat(), pages, size.first.clone());
                    }
                }
                key @ ("isolcpus" | "nohz_full") => isolated(key, value)
                    .into_iter()
                    .for_each(|one| all.add(index, text.clone(), one, None)),
                _ => {}
            }
        }
        all.dropped.dedup_by_key(|repeat| repeat.index);
        all
    }

    /// If the huge pages up to this one leave the system too little, says so.
    pub fn excess_at(&self, index: usize, memory: u64) -> Option<String> {
        let bytes = self.kept.iter().filter(|one| one.index <= index).map(|one| match one.value {
            Value::Pages { size, count } => size.saturating_mul(count),
            _ => 0,
        });
        let total = bytes.fold(0, u64::saturating_add);
        let [asked, all] = [total, memory].map(|bytes| bytes as f64 / f64::from(1 << 30));
        (total > memory - LEAST_MEMORY.min(memory / 8)).then(|| {
            format!("huge pages would take {asked:.1} GiB of {all:.1} GiB of memory; ask for fewer")
        })
    }

    fn add(
        &mut self,
        index: usize,
        text: String,
        value: Value,
        shut_out_by: Option<(usize, String)>,
    ) {
        let earlier = self.kept.iter().find(|one| one.value.is_same_setting(&value));
        match earlier.map(|one| (one.index, one.text.clone())).or(shut_out_by) {
            _ if earlier.is_some_and(|one| one.value == value) => {}
            Some((first_index, first_text)) => {
                self.dropped.push(Repeat { index, text, first_index, first_text })
            }
            None => self.kept.push(Reservation { index, text, value }),
        }
    }
}

/// The kernel reads a number and one letter, and ignores the rest, as in `1GB`.
pub fn page_size(text: &str) -> Option<u64> {
    let (number, unit) =
        text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let power = unit.chars().next().and_then(|unit| "KMGT".find(unit.to_ascii_uppercase()));
    let bytes =
        number.parse::<u64>().ok()?.checked_mul(1 << power.map_or(0, |at| 10 * (at + 1)))?;
    Some(bytes).filter(|bytes| bytes.is_power_of_two() && *bytes >= 64 << 10)
}

/// A count, or one for each NUMA node, as in `0:4,1:4`.
pub fn page_count(text: &str) -> Option<u64> {
    let mut counts = text.split(',').map(|item| item.rsplit(':').next()?.parse::<u64>().ok());
    counts.try_fold(0u64, |sum, count| sum.checked_add(count?))
}

/// Whether the kernel can read it. Its lists have neither TuneD's `^` nor masks, but have `N`, `all`
/// and strides.
pub fn is_cpu_list(key: &str, value: &str) -> bool {
    let number = |text: &str| {
        if text == "N" {
            Some(MAX_CPU)
        } else {
            text.parse::<u32>().ok().filter(|cpu| *cpu <= MAX_CPU && !text.starts_with('+'))
        }
    };
    let is_range = |item: &str| {
        let (range, stride) = item.split_once(':').unwrap_or((item, "1/1"));
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let is_in_order = |first, last| {
            number(first).zip(number(last)).is_some_and(|(first, last)| first <= last)
        };
        (range.eq_ignore_ascii_case("all") || is_in_order(first, last))
            && stride.split_once('/').is_some_and(|(used, size)| is_in_order(used, size))
    };
    // An empty list, as a profile's empty variable leaves it, only does nothing.
    value
        .split(',')
        .skip_while(|item| key == "isolcpus" && ISOLATION_FLAGS.contains(item))
        .all(|item| item.is_empty() || is_range(item))
}

/// A list in one of the kernel's rarer forms, such as `1-N`, gives nothing.
fn isolated(key: &str, value: &str) -> Vec<Value> {
    let (flags, list): (Vec<_>, Vec<_>) =
        value.split(',').partition(|item| item.starts_with(char::is_alphabetic));
    let Some(cpus) = CpuList::parse(&list.join(",")).ok().filter(|cpus| !cpus.0.is_empty()) else {
        return Vec::new();
    };
    let kinds = [
        (
            Isolation::Scheduler,
            key == "isolcpus" && (flags.is_empty() || flags.contains(&"domain")),
        ),
        (Isolation::Tick, key == "nohz_full" || flags.contains(&"nohz")),
        (Isolation::Interrupts, flags.contains(&"managed_irq")),
    ];
    let asked = kinds.into_iter().filter(|(_, is_asked)| *is_asked);
    asked.map(|(from, _)| Value::Isolated { from, cpus: cpus.clone() }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::syntax::cmdline;

    #[test]
    fn the_first_value_of_each_setting_is_kept() {
        for (line, pages, dropped) in [
            ("hugepages=8", "2M:8", ""),
            ("hugepages=8 default_hugepagesz=1GB", "1024M:8", ""),
            (
                "default_hugepagesz=1G hugepagesz=1G hugepages=0:2,1:2 hugepagesz=2M hugepages=9",
                "1024M:4 2M:9",
                "",
            ),
            ("hugepagesz=2M hugepages=8 hugepagesz=2048K hugepages=8", "2M:8", ""),
            (
                "hugepagesz=2M hugepages=8 hugepagesz=2M hugepages=32",
                "2M:8",
                "hugepagesz=2M hugepages=32",
            ),
            ("hugepagesz=2M hugepagesz=2M hugepages=32", "", "hugepagesz=2M hugepages=32"),
            ("hugepagesz=1G hugepages=4 hugepages=512", "1024M:4", "hugepagesz=1G hugepages=512"),
            ("hugepages=8 hugepagesz=2M hugepages=32", "2M:8", "hugepagesz=2M hugepages=32"),
            ("default_hugepagesz=1G default_hugepagesz=2M", "", "default_hugepagesz=2M"),
            ("hugepagesz=3M hugepages=8 -- hugepagesz=2M hugepages=1", "", ""),
            ("isolcpus=3 isolcpus=managed_irq,domain,1-3", "", "isolcpus=managed_irq,domain,1-3"),
            ("isolcpus=1,2,3 isolcpus=domain,1-3 isolcpus=managed_irq,2 nohz_full=2", "", ""),
            ("isolcpus=nohz,3 nohz_full=1-3", "", "nohz_full=1-3"),
        ] {
            let found = Reservations::of(&cmdline::split(line), USUAL_PAGE_SIZE);
            let kept = found.kept.iter().filter_map(|one| match one.value {
                Value::Pages { size, count } => Some(format!("{}M:{count}", size >> 20)),
                _ => None,
            });
            let lost = found.dropped.iter().map(|one| one.text.clone());
            assert_eq!(
                [Vec::from_iter(kept).join(" "), Vec::from_iter(lost).join(" ")],
                [pages, dropped],
                "{line}"
            );
        }
    }
}
