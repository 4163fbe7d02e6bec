//! What a PerformanceProfile must satisfy. Whatever passes can be written into a profile's text.

use kube::ResourceExt;
use serde_json::{Map, Value};

use crate::api::{NetworkDevice, PerformanceProfile, PerformanceProfileSpec};
use crate::model::pools::ROLE_LABEL;
use crate::syntax::cpu_list::CpuList;
use crate::syntax::quantity::Quantity;
use crate::syntax::{cmdline, names};

pub const SNIPPET_ANNOTATION: &str = "kubeletconfig.experimental";
const POLICIES: [&str; 4] = ["best-effort", "none", "restricted", "single-numa-node"];
/// What a host needs at least, beside its huge pages.
const SPARE_BYTES: u64 = 512 << 20;
const MAX_NAME_BYTES: usize = 200;

/// A field, and why it is refused.
#[derive(Debug, thiserror::Error)]
#[error("{0}: {1}")]
pub struct Refusal(pub &'static str, pub String);

/// A profile that has passed, with its defaults filled in.
pub struct Checked<'a> {
    pub object: &'a PerformanceProfile,
    pub spec: &'a PerformanceProfileSpec,
    pub reserved: CpuList,
    pub isolated: CpuList,
    pub offlined: CpuList,
    /// Empty without `mixedCpus`.
    pub shared: CpuList,
    pub is_real_time: bool,
    pub is_high_power: bool,
    pub is_per_pod_power: bool,
    pub topology_policy: &'a str,
    /// The label of its MachineConfig.
    pub label: (String, String),
    /// The kubelet's fields from its annotation.
    pub snippet: Map<String, Value>,
}

/// What one node of the pool is known to be.
pub struct Hardware<'a> {
    pub node: &'a str,
    pub present: Option<CpuList>,
    /// The CPUs of each core that has several, with spaces between the cores.
    pub siblings: &'a str,
    pub is_arm: Option<bool>,
    pub memory: Option<Quantity>,
}

fn require(holds: bool, field: &'static str, problem: impl ToString) -> Result<(), Refusal> {
    if holds { Ok(()) } else { Err(Refusal(field, problem.to_string())) }
}

pub fn size_in_kib(size: &str) -> u64 {
    let units = [('k', 1), ('M', 1 << 10), ('G', 1 << 20)].into_iter();
    units.filter_map(|(unit, kib)| Some(size.strip_suffix(unit)?.parse::<u64>().ok()? * kib)).sum()
}

pub fn is_on(profile: &PerformanceProfile, annotation: &str) -> bool {
    profile
        .annotations()
        .get(&format!("performance.openshift.io/{annotation}"))
        .is_some_and(|value| ["true", "enable"].contains(&&**value))
}

pub fn check(object: &PerformanceProfile) -> Result<Checked<'_>, Refusal> {
    let spec = &object.spec;
    require(
        object.name_any().len() <= MAX_NAME_BYTES,
        "metadata.name",
        format!("it is over the limit of {MAX_NAME_BYTES} bytes"),
    )?;
    let [reserved, isolated, offlined, shared] = cpu_sets(spec)?;
    let hints = spec.workload_hints.clone().unwrap_or_default();
    let [is_high_power, is_per_pod_power, is_mixed] =
        [hints.high_power_consumption, hints.per_pod_power_management, hints.mixed_cpus]
            .map(|hint| hint == Some(true));
    let is_real_time = hints.real_time != Some(false);
    require(
        !(is_high_power && is_per_pod_power),
        "spec.workloadHints.highPowerConsumption",
        "it cannot stand beside perPodPowerManagement; keep one",
    )?;
    require(
        is_real_time || !has_real_time_kernel(spec),
        "spec.workloadHints.realTime",
        "the real-time kernel needs it",
    )?;
    require(
        !is_mixed || !shared.0.is_empty(),
        "spec.workloadHints.mixedCpus",
        "it needs spec.cpu.shared",
    )?;
    let topology_policy =
        spec.numa.as_ref().and_then(|numa| numa.topology_policy.as_deref()).unwrap_or(POLICIES[0]);
    require(
        POLICIES.contains(&topology_policy),
        "spec.numa.topologyPolicy",
        format!("{topology_policy:?} is not one of {}", POLICIES.join(", ")),
    )?;
    let has_both = spec
        .hardware_tuning
        .iter()
        .all(|one| one.isolated_cpu_freq > Some(0) && one.reserved_cpu_freq > Some(0));
    require(
        has_both,
        "spec.hardwareTuning",
        "it needs both isolatedCpuFreq and reservedCpuFreq, above 0",
    )?;
    check_pages(spec, None)?;
    spec.net.iter().flat_map(|net| &net.devices).try_for_each(check_device)?;
    spec.additional_kernel_args.iter().try_for_each(|text| check_argument(text))?;
    let snippet = object
        .annotations()
        .get(SNIPPET_ANNOTATION)
        .map_or(Ok(Map::new()), |text| serde_saphyr::from_str(text));
    let snippet = snippet.map_err(|error| {
        Refusal(
            "metadata.annotations",
            format!(
                "{SNIPPET_ANNOTATION} is not a JSON object: {}",
                crate::message::describe(&error)
            ),
        )
    })?;
    let shared = if is_mixed { shared } else { CpuList::default() };
    Ok(Checked {
        object,
        spec,
        reserved,
        isolated,
        offlined,
        shared,
        is_real_time,
        is_high_power,
        is_per_pod_power,
        topology_policy,
        label: label(spec)?,
        snippet,
    })
}

pub fn has_real_time_kernel(spec: &PerformanceProfileSpec) -> bool {
    spec.real_time_kernel.as_ref().is_some_and(|kernel| kernel.enabled == Some(true))
}

fn cpu_sets(spec: &PerformanceProfileSpec) -> Result<[CpuList; 4], Refusal> {
    let cpu = &spec.cpu;
    if let Some(count) = cpu.reserved_cores {
        return check_cores(count, spec).map(|()| Default::default());
    }
    require(cpu.isolated.trim() != "rest", "spec.cpu.isolated", "rest needs reservedCores")?;
    let written = [
        ("spec.cpu.reserved", Some(&cpu.reserved)),
        ("spec.cpu.isolated", Some(&cpu.isolated)),
        ("spec.cpu.offlined", cpu.offlined.as_ref()),
        ("spec.cpu.shared", cpu.shared.as_ref()),
    ];
    let mut sets = <[CpuList; 4]>::default();
    for (at, (field, text)) in written.into_iter().enumerate() {
        let text = text.map_or("", |text| text.trim());
        require(
            text.chars().all(|c| c.is_ascii_digit() || ",- ".contains(c)),
            field,
            format!("{text:?} is not a list of CPUs such as 0-1,32-33"),
        )?;
        sets[at] = CpuList::parse(text).map_err(|error| Refusal(field, error.to_string()))?;
        require(at > 1 || !sets[at].0.is_empty(), field, "it must name at least one CPU")?;
        for ((earlier, _), set) in written.iter().zip(&sets[..at]) {
            let both = set.within(&sets[at]);
            require(
                both.0.is_empty(),
                "spec.cpu",
                format!("{earlier} and {field} overlap in {}", both.packed()),
            )?;
        }
    }
    Ok(sets)
}

/// Each node gets CPUs of its own, so nothing else may name or count them.
fn check_cores(count: i32, spec: &PerformanceProfileSpec) -> Result<(), Refusal> {
    let cpu = &spec.cpu;
    require(count > 0, "spec.cpu.reservedCores", "it must be at least 1")?;
    require(
        cpu.isolated.trim() == "rest",
        "spec.cpu.isolated",
        "with reservedCores, it must be rest",
    )?;
    let others = [
        ("spec.cpu.reserved", !cpu.reserved.is_empty()),
        ("spec.cpu.offlined", cpu.offlined.is_some()),
        ("spec.cpu.shared", cpu.shared.is_some()),
        ("spec.hardwareTuning", spec.hardware_tuning.is_some()),
    ];
    others.into_iter().try_for_each(|(field, is_set)| {
        require(!is_set, field, "it cannot stand beside reservedCores; keep one")
    })
}

fn label(spec: &PerformanceProfileSpec) -> Result<(String, String), Refusal> {
    require(spec.node_selector.len() == 1, "spec.nodeSelector", "it must have one label")?;
    require(
        spec.machine_config_label.len() <= 1,
        "spec.machineConfigLabel",
        "it must have one label",
    )?;
    require(
        spec.machine_config_pool_selector.len() <= 1,
        "spec.machineConfigPoolSelector",
        "it must have one label",
    )?;
    let role = spec
        .node_selector
        .keys()
        .find_map(|key| key.split_once('/'))
        .map(|(_, role)| (ROLE_LABEL.to_owned(), role.to_owned()));
    let (key, value) = spec.machine_config_label.clone().pop_first().or(role).ok_or_else(|| {
        Refusal(
            "spec.nodeSelector",
            "its label names no role after a slash; set machineConfigLabel".into(),
        )
    })?;
    names::check_key(&key)
        .and(names::check_value(&value))
        .map_err(|problem| Refusal("spec.machineConfigLabel", problem.into()))?;
    Ok((key, value))
}

/// Without `is_arm`, a size that either architecture has passes.
fn check_pages(spec: &PerformanceProfileSpec, is_arm: Option<bool>) -> Result<(), Refusal> {
    let sizes: &[&str] = match (spec.kernel_page_size.as_deref().unwrap_or("4k"), is_arm) {
        ("4k", Some(false)) => &["2M", "1G"],
        ("4k", _) => &["64k", "2M", "32M", "1G"],
        ("64k", None | Some(true)) if !has_real_time_kernel(spec) => &["2M", "512M", "16G"],
        _ => {
            return Err(Refusal(
                "spec.kernelPageSize",
                "it must be 4k, or on Arm without the real-time kernel, 64k".into(),
            ));
        }
    };
    let Some(pages) = &spec.hugepages else { return Ok(()) };
    let known = |field, size: &str| {
        require(
            sizes.contains(&size),
            field,
            format!("the size {size:?} is not one of {}", sizes.join(", ")),
        )
    };
    match &pages.default_hugepages_size {
        Some(size) => known("spec.hugepages.defaultHugepagesSize", size)?,
        None => require(
            pages.pages.is_empty(),
            "spec.hugepages.defaultHugepagesSize",
            "it is required with pages",
        )?,
    }
    let mut seen = std::collections::HashSet::new();
    pages.pages.iter().try_for_each(|page| {
        known("spec.hugepages.pages", &page.size)?;
        require(
            page.count >= 0 && page.node.is_none_or(|node| node >= 0),
            "spec.hugepages.pages",
            "a count or a node is negative",
        )?;
        require(
            seen.insert((&page.size, page.node)),
            "spec.hugepages.pages",
            format!("the size {} comes twice for the same NUMA nodes", page.size),
        )
    })
}

fn check_device(
    NetworkDevice { interface_name, vendor_id, device_id }: &NetworkDevice,
) -> Result<(), Refusal> {
    let is_id = |id: &String| {
        id.strip_prefix("0x").is_some_and(|digits| {
            digits.len() <= 4 && digits.chars().all(|c| c.is_ascii_hexdigit()) && !digits.is_empty()
        })
    };
    require(
        vendor_id.iter().chain(device_id).all(is_id),
        "spec.net.devices",
        "an ID is 0x and up to four hexadecimal digits",
    )?;
    require(
        device_id.is_none() || vendor_id.is_some(),
        "spec.net.devices",
        "deviceID needs vendorID",
    )?;
    let is_name = |name: &str| {
        !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "*._-@:".contains(c))
    };
    let has_name =
        interface_name.iter().all(|name| is_name(name.strip_prefix('!').unwrap_or(name)));
    require(
        has_name,
        "spec.net.devices",
        "interfaceName is an interface's name, with * and a leading ! as wanted",
    )
}

/// In a profile, these would start a line, a variable or a comment.
fn check_argument(text: &str) -> Result<(), Refusal> {
    const FIELD: &str = "spec.additionalKernelArgs";
    let is_text = !text.contains(char::is_control)
        && !text.contains("${")
        && !text.split(' ').any(|word| word.starts_with(['#', ';']));
    require(
        is_text,
        FIELD,
        format!("{text:?} holds a line break, ${{, or a word that starts with # or ;"),
    )?;
    cmdline::parse(text).map(drop).map_err(|error| Refusal(FIELD, error.to_string()))
}

impl Checked<'_> {
    /// Whether its arguments leave each core one CPU.
    pub fn has_no_siblings(&self) -> bool {
        let mut arguments =
            self.spec.additional_kernel_args.iter().flat_map(|text| text.split_whitespace());
        arguments.any(|argument| cmdline::key(argument) == "nosmt" || argument.ends_with(",nosmt"))
    }

    /// The first core that has both reserved and isolated CPUs.
    fn split_core(&self, siblings: &str) -> Option<CpuList> {
        let mut cores = siblings
            .split(' ')
            .filter_map(|list| CpuList::parse(list).ok())
            .filter(|_| !self.has_no_siblings());
        cores.find(|core| {
            [&self.reserved, &self.isolated].iter().all(|cpus| !core.0.is_disjoint(&cpus.0))
        })
    }
    pub fn check_on(
        &self,
        Hardware { node, present, siblings, is_arm, memory }: &Hardware,
    ) -> Result<(), Refusal> {
        check_pages(self.spec, *is_arm).map_err(|Refusal(field, problem)| {
            Refusal(field, format!("on node {node}, {problem}"))
        })?;
        let missing =
            present.as_ref().map(|present| self.reserved.without(present)).unwrap_or_default();
        require(
            missing.0.is_empty(),
            "spec.cpu.reserved",
            format!("node {node} has no CPU {}", missing.packed()),
        )?;
        if let Some(core) = self.split_core(siblings) {
            let problem = format!(
                "on node {node}, the CPUs {} are one core, so the reserved one would slow the isolated one; put each core in one list",
                core.unpacked()
            );
            return Err(Refusal("spec.cpu", problem));
        }
        let pages = self.spec.hugepages.iter().flat_map(|all| &all.pages);
        let bytes = pages
            .map(|page| (size_in_kib(&page.size) << 10).saturating_mul(page.count as u64))
            .fold(0, u64::saturating_add);
        let fits = bytes == 0
            || memory.is_none_or(|memory| bytes.saturating_add(SPARE_BYTES) <= memory.units());
        require(
            fits,
            "spec.hugepages.pages",
            format!("they take {} MiB, which leaves node {node} too little memory", bytes >> 20),
        )
    }
}
