//! The host's threads, with the CPUs and the policy of each.

use super::knob::Knob;
use super::look::invalid;
use crate::applier::error::{Error, Result};
use crate::applier::host::Host;
use crate::syntax::cpu_list::CpuList;

/// It is named `ID START affinity` or `ID START policy`. The start tells apart threads with the same ID.
pub const KNOB: Knob = Knob { prefix: "thread", outlasts_a_boot: false, read, write };

const IS_KERNEL_THREAD: u64 = 0x0020_0000;
const IS_BOUND: u64 = 0x0400_0000;

pub struct Program {
    id: String,
    /// Its command line, or `[name]` for a kernel thread.
    pub name: String,
    pub cgroups: String,
    pub is_kernel_thread: bool,
    /// The kernel does not let it be moved.
    pub is_bound: bool,
}

/// One thread of a program.
pub struct Thread {
    /// The start of its name as a knob.
    pub knob: String,
    /// Its own short name, such as `pmd-c03/id:9`.
    pub name: String,
}

struct Stat {
    name: String,
    flags: u64,
    start: String,
    policy: String,
}

fn stat(host: &dyn Host, id: &str) -> Option<Stat> {
    let text = host.read(&format!("/proc/{id}/stat")).ok()?;
    let (name, rest) = text.split_once('(')?.1.rsplit_once(") ")?;
    // As proc(5) numbers them.
    let field = |number: usize| rest.split(' ').nth(number - 3);
    field(3).filter(|state| *state != "Z")?;
    Some(Stat {
        name: name.into(),
        flags: field(9)?.parse().ok()?,
        start: field(22)?.into(),
        policy: format!("{} {}", field(41)?, field(40)?),
    })
}

/// All but those of pods, which the kubelet places.
pub fn programs(host: &dyn Host) -> Vec<Program> {
    let program = |id: String| {
        id.parse::<u32>().ok()?;
        let cgroups = Some(host.read(&format!("/proc/{id}/cgroup")).unwrap_or_default())
            .filter(|all| !is_of_pod(all))?;
        let Stat { name, flags, .. } = stat(host, &id)?;
        let is_kernel_thread = flags & IS_KERNEL_THREAD != 0;
        let name = match is_kernel_thread {
            true => format!("[{name}]"),
            false => host
                .read(&format!("/proc/{id}/cmdline"))
                .map_or(name, |line| line.replace('\0', " ").trim().into()),
        };
        Some(Program { id, name, cgroups, is_kernel_thread, is_bound: flags & IS_BOUND != 0 })
    };
    host.list("/proc").into_iter().filter_map(program).collect()
}

/// In a cgroup namespace, a pod's path is relative to the applier's own and may lack `kubepods`.
fn is_of_pod(cgroups: &str) -> bool {
    cgroups.lines().filter_map(|line| line.splitn(3, ':').nth(2)).any(|path| {
        let name = path.rsplit('/').next().unwrap_or_default();
        path.contains("kubepods")
            || path.starts_with("/..") && name.chars().filter(char::is_ascii_hexdigit).count() >= 64
    })
}

impl Program {
    /// Its threads that have not ended.
    pub fn threads(&self, host: &dyn Host) -> Vec<Thread> {
        let thread = |id: String| {
            let Stat { name, start, .. } = stat(host, &id)?;
            Some(Thread { knob: format!("{id} {start}"), name })
        };
        host.list(&format!("/proc/{}/task", self.id)).into_iter().filter_map(thread).collect()
    }
}

pub fn affinity(host: &dyn Host, id: &str) -> Option<CpuList> {
    let status = host.read(&format!("/proc/{id}/status")).ok()?;
    CpuList::parse(status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:"))?).ok()
}

fn read(host: &dyn Host, name: &str) -> Option<String> {
    let [id, start, part] = Vec::from_iter(name.split(' '))[..] else { return None };
    let stat = stat(host, id).filter(|stat| stat.start == start)?;
    if part == "policy" { Some(stat.policy) } else { Some(affinity(host, id)?.packed()) }
}

fn write(host: &dyn Host, name: &str, value: &str) -> Result {
    let kernel =
        host.kernel().ok_or_else(|| invalid("threads can be changed only on a real host"))?;
    let Some(id) = name.split(' ').next().filter(|_| read(host, name).is_some()) else {
        return Ok(());
    };
    let number = |text: &str| text.parse::<i32>().map_err(invalid);
    let result = match value.split_once(' ') {
        Some((policy, priority)) => {
            kernel.set_policy(number(id)?, number(policy)?, number(priority)?)
        }
        None => kernel.set_affinity(number(id)?, &CpuList::parse(value).map_err(invalid)?),
    };
    // A thread may end at any time.
    result.or_else(|error| {
        read(host, name).map_or(Ok(()), |_| Err(Error::io(format!("thread {id}"))(error)))
    })
}
