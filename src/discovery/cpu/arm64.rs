//! An arm64 processor, from `/proc/cpuinfo`, which spells out the kernel's hardware capabilities.

use super::{Attributes, Processor};

/// The capabilities that NFD knows. A newer one would be a label that NFD does not set.
const FLAGS: &str = "FP ASIMD EVTSTRM AES PMULL SHA1 SHA2 CRC32 ATOMICS FPHP ASIMDHP CPUID ASIMDRDM \
    JSCVT FCMA LRCPC DCPOP SHA3 SM3 SM4 ASIMDDP SHA512 SVE ASIMDFHM DIT USCAT ILRCPC FLAGM SSBS SB \
    PACA PACG DCPODP SVE2 SVEAES SVEPMULL SVEBITPERM SVESHA3 SVESM4 FLAGM2 FRINT SVEI8MM SVEF32MM \
    SVEF64MM SVEBF16 I8MM BF16 DGH RNG BTI MTE ECV AFP RPRES MTE3 SME SMEI16I64 SMEF64F64 SMEI8I32 \
    SMEF16F32 SMEB16F32 SMEF32F32 SMEFA64 WFXT EBF16 SVEEBF16";

pub fn identify(cpuinfo: &Attributes) -> Option<Processor> {
    let number = |field: &str| {
        let text = cpuinfo.get(field)?;
        text.strip_prefix("0x").map_or(text.parse(), |hex| u32::from_str_radix(hex, 16)).ok()
    };
    let vendor = vendor(number("CPU implementer")?);
    let listed: Vec<_> = cpuinfo.get("Features")?.split(' ').map(str::to_uppercase).collect();
    // The family and model are the two low fields of the MIDR register, as NFD reports them.
    let [variant, part, revision] =
        ["CPU variant", "CPU part", "CPU revision"].map(|f| number(f).unwrap_or(0));
    Some(Processor {
        architecture: "aarch64",
        flags: FLAGS.split(' ').filter(|flag| listed.iter().any(|name| name == flag)).collect(),
        model: super::model(vendor, variant << 4 | 0xf, part << 4 | revision, "none"),
        ..Processor::default()
    })
}

fn vendor(implementer: u32) -> &'static str {
    match implementer {
        0x41 => "ARM",
        0x42 => "Broadcom",
        0x43 => "Cavium",
        0x44 => "DEC",
        0x46 => "Fujitsu",
        0x49 => "Infineon",
        0x4d => "Motorola",
        0x4e => "NVIDIA",
        0x50 => "AMCC",
        0x51 => "Qualcomm",
        0x56 => "Marvell",
        0x69 => "Intel",
        0xc0 => "Ampere",
        _ => "VendorUnknown",
    }
}
