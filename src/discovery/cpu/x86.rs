//! An x86-64 processor, from the CPUID instruction.

use std::collections::BTreeSet;

use super::Processor;
use super::x86_flags::{EAX, EBX, ECX, EDX, FLAGS, LEVELS, VENDORS};
use crate::syntax::names;

const HYPERVISOR_LEAVES: u32 = 0x4000_0000;

type Flags = BTreeSet<&'static str>;

pub struct Cpuid {
    query: fn(u32, u32) -> [u32; 4],
    ymm_enabled: bool,
    zmm_enabled: bool,
}

impl Cpuid {
    pub fn native() -> Self {
        Self {
            query: |leaf, subleaf| {
                let answer = std::arch::x86_64::__cpuid_count(leaf, subleaf);
                [answer.eax, answer.ebx, answer.ecx, answer.edx]
            },
            ymm_enabled: is_x86_feature_detected!("avx"),
            zmm_enabled: is_x86_feature_detected!("avx512f"),
        }
    }

    /// Zeros for a leaf past the last, where Intel would repeat the last.
    fn leaf(&self, leaf: u32, subleaf: u32) -> [u32; 4] {
        let last = (self.query)(leaf & 0x8000_0000, 0)[EAX];
        if leaf <= last { (self.query)(leaf, subleaf) } else { [0; 4] }
    }

    fn bit(&self, leaf: u32, subleaf: u32, register: usize, bit: u32) -> bool {
        self.leaf(leaf, subleaf)[register] >> bit & 1 == 1
    }
}

pub fn identify(cpuid: &Cpuid) -> Processor {
    let vendor = vendor(&signature(cpuid.leaf(0, 0), [EBX, EDX, ECX])).unwrap_or("VendorUnknown");
    let version = cpuid.leaf(1, 0)[EAX];
    let base_family = version >> 8 & 0xf;
    let family = base_family + if base_family == 0xf { version >> 20 & 0xff } else { 0 };
    let model =
        version >> 4 & 0xf | if matches!(base_family, 6 | 0xf) { version >> 12 & 0xf0 } else { 0 };
    let mut flags = listed_flags(cpuid, vendor, family);
    flags.extend(derived_flags(cpuid, &flags, (vendor, family, model)));
    flags.extend(counter_flags(cpuid.leaf(0xa, 0)));
    let reached = |(_, needs): &(_, &str)| needs.split(' ').all(|flag| flags.contains(flag));
    let levels: Vec<_> = LEVELS.into_iter().take_while(reached).map(|(level, _)| level).collect();
    flags.extend(levels);
    let avx10_version = cpuid.leaf(0x24, 0)[EBX] & 0xff;
    Processor {
        architecture: "x86_64",
        model: super::model(vendor, family, model, &hypervisor(cpuid, &flags)),
        avx10_version: (flags.contains("AVX10") && avx10_version > 0).then_some(avx10_version),
        rdt: resource_director(cpuid),
        sgx_epc_bytes: if flags.contains("SGX") { enclave_memory(cpuid) } else { 0 },
        base_mhz: cpuid.leaf(0x16, 0)[EAX],
        flags,
        ..Processor::default()
    }
}

fn signature(leaf: [u32; 4], order: [usize; 3]) -> String {
    let bytes = order.into_iter().flat_map(|register| leaf[register].to_le_bytes());
    bytes.take_while(|byte| *byte != 0).map(char::from).collect()
}

fn vendor(signature: &str) -> Option<&'static str> {
    VENDORS.iter().find(|(known, _)| *known == signature).map(|(_, vendor)| *vendor)
}

fn hypervisor(cpuid: &Cpuid, flags: &Flags) -> String {
    let signature = signature((cpuid.query)(HYPERVISOR_LEAVES, 0), [EBX, ECX, EDX]);
    match vendor(&signature) {
        _ if !flags.contains("HYPERVISOR") => "none".into(),
        Some(vendor) => vendor.to_lowercase(),
        None if signature.is_empty() => "unknown".into(),
        None => signature.replace(|c| !names::is_value_char(c), "_"),
    }
}

fn listed_flags(cpuid: &Cpuid, vendor: &str, family: u32) -> Flags {
    let threads_per_core = match (vendor, cpuid.leaf(0xb, 0)[EBX] & 0xffff) {
        ("AMD", 0) if family >= 0x17 => (cpuid.leaf(0x8000_001e, 0)[EBX] >> 8 & 0xff) + 1,
        ("AMD" | "Intel", threads) => threads,
        _ => 1,
    };
    let mut flags = Flags::new();
    for &(leaf, subleaf, register, needs, bits) in FLAGS {
        let applies = match needs {
            "" => true,
            "ymm" => cpuid.ymm_enabled,
            "zmm" => cpuid.zmm_enabled,
            "amd" => vendor == "AMD",
            "smt" => threads_per_core > 1,
            flag => flags.contains(flag),
        };
        let value = if applies { cpuid.leaf(leaf, subleaf)[register] } else { 0 };
        let is_set = |bit: &str| bit.parse::<u32>().is_ok_and(|bit| value >> bit & 1 == 1);
        let entries = bits.split(' ').filter_map(|entry| entry.split_once(':'));
        flags.extend(entries.filter(|(bit, _)| is_set(bit)).map(|(_, name)| name));
    }
    flags
}

/// Flags that no single bit gives.
fn derived_flags(cpuid: &Cpuid, flags: &Flags, model: (&str, u32, u32)) -> Vec<&'static str> {
    let slow_avx = matches!(model, ("Intel", 6, ..60) | ("AMD", ..0x17, _) | ("AMD", 0x17, ..49));
    let free_of_tsa = matches!(model, ("AMD", ..=0x18, _) | ("AMD", 0x1a, ..=0x4f | 0x60..=0x7f));
    let under_hyper_v_tdx =
        cpuid.leaf(0, 0)[EAX] >= 0x20 && (cpuid.query)(HYPERVISOR_LEAVES + 0xc, 0)[EBX] == 0xbe3;
    let in_tdx =
        under_hyper_v_tdx || signature(cpuid.leaf(0x21, 0), [EBX, EDX, ECX]) == "IntelTDX    ";
    let derived = [
        ("AVXSLOW", slow_avx && flags.contains("AVX")),
        ("TSA_L1_NO", free_of_tsa),
        ("TSA_SQ_NO", free_of_tsa),
        ("TDX_GUEST", in_tdx),
        ("KEYLOCKERW", flags.contains("KEYLOCKER") && cpuid.leaf(0x19, 0)[EBX] & 0b101 == 0b101),
    ];
    derived.into_iter().filter(|(_, holds)| *holds).map(|(name, _)| name).collect()
}

/// EBX marks the counters that are missing. Where it marks none, EDX says how many there are.
fn counter_flags(leaf: [u32; 4]) -> impl Iterator<Item = &'static str> {
    let missing = match (leaf[EAX] & 0xff, leaf[EBX], leaf[EDX] & 0x1f) {
        (1.., missing @ 1.., _) => missing,
        (2.., 0, 3) => 0b1000,
        (2.., 0, 4) => 0,
        _ => 0b1111,
    };
    let counters = [
        "PMU_FIXEDCOUNTER_INSTRUCTIONS",
        "PMU_FIXEDCOUNTER_CYCLES",
        "PMU_FIXEDCOUNTER_REFCYCLES",
        "PMU_FIXEDCOUNTER_TOPDOWN_SLOTS",
    ];
    (0..).zip(counters).filter(move |(bit, _)| missing >> bit & 1 == 0).map(|(_, name)| name)
}

fn resource_director(cpuid: &Cpuid) -> Vec<&'static str> {
    let monitors = cpuid.bit(7, 0, EBX, 12) && cpuid.bit(0xf, 0, EDX, 1);
    let allocates = |resource| cpuid.bit(7, 0, EBX, 15) && cpuid.bit(0x10, 0, EBX, resource);
    let capabilities = [
        ("RDTMON", monitors),
        ("RDTCMT", monitors && cpuid.bit(0xf, 1, EDX, 0)),
        ("RDTMBM", monitors && cpuid.bit(0xf, 1, EDX, 1) && cpuid.bit(0xf, 1, EDX, 2)),
        ("RDTL3CA", allocates(1)),
        ("RDTL2CA", allocates(2)),
        ("RDTMBA", allocates(3)),
    ];
    capabilities.into_iter().filter(|(_, present)| *present).map(|(name, _)| name).collect()
}

fn enclave_memory(cpuid: &Cpuid) -> u64 {
    let sections = (2..10).map(|subleaf| cpuid.leaf(0x12, subleaf));
    let size = |section: [u32; 4]| {
        u64::from(section[ECX] & !0xfff) | u64::from(section[EDX] & 0xfffff) << 32
    };
    sections.take_while(|section| section[EAX] & 0xf == 1).map(size).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A made-up Intel guest with AVX-512, SGX, cache allocation and three fixed counters.
    fn xeon(leaf: u32, subleaf: u32) -> [u32; 4] {
        let text = |four: &[u8; 4]| u32::from_le_bytes(*four);
        match (leaf, subleaf) {
            (0, _) => [0x12, text(b"Genu"), text(b"ntel"), text(b"ineI")],
            (1, _) => [0x806f8, 0, u32::MAX, u32::MAX],
            (7, 0) => [0, u32::MAX, 0, 1 << 24],
            (0xa, _) => [5, 0, 0, 3],
            (0x10, 0) => [0, 0b10, 0, 0],
            (0x12, 2 | 3) => [1, 0, 0x1000_0001, 1],
            (HYPERVISOR_LEAVES, _) => [0, text(b"KVMK"), text(b"VMKV"), text(b"M\0\0\0")],
            (0x8000_0000, _) => [0x8000_0001, 0, 0, 0],
            (0x8000_0001, _) => [0, 0, 0b10_0001, 1 << 11],
            (0x13..0x100 | 0x8000_0002.., _) => [u32::MAX; 4],
            _ => [0; 4],
        }
    }

    #[test]
    fn a_xeon_is_identified_and_wide_registers_need_the_kernel() {
        let cpu = identify(&Cpuid { query: xeon, ymm_enabled: true, zmm_enabled: true });
        assert_eq!(
            cpu.model,
            crate::testing::map("vendor_id=Intel family=6 id=143 hypervisor=kvm")
        );
        assert_eq!((cpu.sgx_epc_bytes, &cpu.rdt[..]), (2 * 0x1_1000_0000, &["RDTL3CA"][..]));
        for flag in ["AMXTILE", "X86_64_V4", "PMU_FIXEDCOUNTER_REFCYCLES"] {
            assert!(cpu.flags.contains(flag), "{flag}");
        }
        for flag in ["AVXSLOW", "HTT", "CLZERO", "PMU_FIXEDCOUNTER_TOPDOWN_SLOTS"] {
            assert!(!cpu.flags.contains(flag), "{flag}");
        }
        let cpu = identify(&Cpuid { query: xeon, ymm_enabled: true, zmm_enabled: false });
        let found = ["AVX512F", "X86_64_V4", "X86_64_V3"].map(|flag| cpu.flags.contains(flag));
        assert_eq!(found, [false, false, true]);
    }
}
