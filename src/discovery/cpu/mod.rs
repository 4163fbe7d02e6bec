mod arm64;
mod power;
mod topology;
#[cfg(target_arch = "x86_64")]
mod x86;
#[cfg(target_arch = "x86_64")]
mod x86_flags;

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader};

use serde::Deserialize;

use super::found::Attributes;
use super::settings::or_default;
use super::{Found, Host, Labels, Survey};

/// Flags that nearly every processor has.
const UNLABELLED_FLAGS: &str = "AVX10 BMI1 BMI2 CLMUL CMOV CX16 ERMS F16C HTT LZCNT MMX MMXEXT NX \
    POPCNT RDRAND RDSEED RDTSCP SGX SGXLC SSE SSE2 SSE3 SSE4 SSE42 SSSE3 TDX_GUEST";

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Settings {
    cpuid: FlagFilter,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct FlagFilter {
    attribute_blacklist: Option<Vec<String>>,
    attribute_whitelist: Vec<String>,
}

/// What cannot change while the machine runs.
#[derive(Default)]
pub struct Processor {
    architecture: &'static str,
    flags: BTreeSet<&'static str>,
    model: Attributes,
    /// The first entry of `/proc/cpuinfo`.
    cpuinfo: Attributes,
    avx10_version: Option<u32>,
    rdt: Vec<&'static str>,
    sgx_epc_bytes: u64,
    base_mhz: u32,
}

impl Processor {
    pub fn identify(host: &Host) -> Self {
        let file = host.attempt(&host.path("/proc/cpuinfo"), |path| std::fs::File::open(path));
        let lines =
            file.into_iter().flat_map(|file| BufReader::new(file).lines().map_while(Result::ok));
        let field =
            |line: String| line.split_once(':').map(|(k, v)| (k.trim().into(), v.trim().into()));
        let cpuinfo: Attributes = lines.map_while(field).collect();
        let processor = arm64::identify(&cpuinfo);
        #[cfg(target_arch = "x86_64")]
        let processor = processor.or_else(|| Some(x86::identify(&x86::Cpuid::native())));
        let unknown = || Self { architecture: std::env::consts::ARCH, ..Self::default() };
        Self { cpuinfo, ..processor.unwrap_or_else(unknown) }
    }
}

fn model(vendor: &str, family: u32, id: u32, hypervisor: &str) -> Attributes {
    let values = [vendor.into(), family.to_string(), id.to_string(), hypervisor.into()];
    ["vendor_id", "family", "id", "hypervisor"].map(String::from).into_iter().zip(values).collect()
}

pub fn discover(Survey { host, machine, .. }: &Survey, found: &mut Found) {
    let processor = &machine.processor;
    found.set_flags("cpu.cpuid", &processor.flags);
    if processor.architecture == "x86_64" {
        found.set_attributes("cpu.cpuid", processor.avx10_version.map(|v| ("AVX10_VERSION", v)));
    }
    found.set_attributes("cpu.model", &processor.model);
    found.set_attributes("cpu.cstate", power::cstate(host).map(|on| ("enabled", on)));
    found.set_attributes("cpu.pstate", power::pstate(host));
    let boosted = power::has_priority_cores(host, processor.base_mhz);
    found.set_attributes("cpu.sst", boosted.then_some(("bf.enabled", true)));
    found.set_attributes("cpu.rdt", resource_director(host, processor));
    found.set_attributes("cpu.security", security(host, processor));
    let nx_gzip = host.exists("/sys/devices/vio/ibm,compression-v1/nx_gzip_caps");
    found.set_attributes("cpu.coprocessor", nx_gzip.then_some(("nx_gzip", true)));
    topology::discover(host, processor, found);
}

fn resource_director(host: &Host, processor: &Processor) -> Vec<(&'static str, String)> {
    let mut rdt: Vec<_> = processor.rdt.iter().map(|name| (*name, "true".to_owned())).collect();
    let classes =
        host.read("/sys/fs/resctrl/info/L3/num_closids").and_then(|n| n.parse::<u32>().ok());
    // One class of service is the default one.
    let free =
        classes.filter(|_| processor.rdt.contains(&"RDTL3CA")).and_then(|n| n.checked_sub(1));
    rdt.extend(free.map(|count| ("RDTL3CA_NUM_CLOSID", count.to_string())));
    rdt
}

fn security(host: &Host, processor: &Processor) -> Vec<(&'static str, String)> {
    let capacities = host.read("/sys/fs/cgroup/misc.capacity");
    let capacities = capacities.or_else(|| host.read("/sys/fs/cgroup/misc/misc.capacity"));
    let capacity = |resource: &str| {
        let lines = capacities.iter().flat_map(|text| text.lines());
        lines
            .filter_map(|line| line.split_once(' '))
            .find(|(name, _)| *name == resource)
            .map(|(_, n)| n)
    };
    let mut security = Vec::new();
    for (module, parameter, enabled, count) in [
        ("kvm_intel", "tdx", "tdx.enabled", Some("tdx.total_keys")),
        ("kvm_amd", "sev", "sev.enabled", Some("sev.asids")),
        ("kvm_amd", "sev_es", "sev.es.enabled", Some("sev.encrypted_state_ids")),
        ("kvm_amd", "sev_snp", "sev.snp.enabled", None),
    ] {
        let setting = host.read(&format!("/sys/module/{module}/parameters/{parameter}"));
        if setting.is_some_and(|setting| setting.starts_with(['Y', '1'])) {
            security.push((enabled, "true".into()));
            security.extend(count.zip(capacity(parameter).map(String::from)));
        }
    }
    if processor.sgx_epc_bytes > 0 {
        security.extend([
            ("sgx.enabled", "true".into()),
            ("sgx.epc", processor.sgx_epc_bytes.to_string()),
        ]);
    }
    if processor.flags.contains("TDX_GUEST") {
        security.push(("tdx.protected", "true".into()));
    }
    security
}

pub fn labels(Survey { settings, .. }: &Survey, found: &Found) -> Labels {
    let FlagFilter { attribute_blacklist, attribute_whitelist } = &settings.cpu.cpuid;
    let unlabelled = or_default(attribute_blacklist, UNLABELLED_FLAGS);
    let flags = found.flags("cpu.cpuid").filter(|flag| match attribute_whitelist.is_empty() {
        true => !unlabelled.contains(&flag.as_str()),
        false => attribute_whitelist.contains(flag),
    });
    let mut labels: Labels = flags.map(|flag| (format!("cpuid.{flag}"), "true".into())).collect();
    let counts =
        ["sgx.epc", "tdx.total_keys", "sev.asids", "sev.encrypted_state_ids", "socket_count"];
    for (feature, prefix) in [
        ("cpu.cpuid", "cpuid."),
        ("cpu.model", "model."),
        ("cpu.cstate", "cstate."),
        ("cpu.pstate", "pstate."),
        ("cpu.security", "security."),
        ("cpu.sst", "power.sst_"),
        ("cpu.topology", ""),
        ("cpu.coprocessor", "coprocessor."),
    ] {
        let attributes =
            found.attributes(feature).filter(|(name, _)| !counts.contains(&name.as_str()));
        labels.extend(attributes.map(|(name, value)| (format!("{prefix}{name}"), value.clone())));
    }
    labels
}
