use std::collections::BTreeMap;

use proptest::prelude::*;
use serde::Deserialize;

use super::*;
use crate::testing::map;

fn cpus(facts: &str) -> CpuFacts {
    CpuFacts::new(map(facts).iter().collect())
}

/// Resolves a profile named `p` on a machine with two packages of eight CPUs.
fn resolve_text(text: &str) -> Result<Resolved, Error> {
    let mut catalog = Catalog::default();
    catalog.add("test", "p", text);
    let facts = "online=0-15 present=0-19 package.0=0-7 package.1=8-15 uncore.1=uncore01 architecture=x86_64 vendor=AuthenticAMD";
    resolve(&catalog, "p", Some(&cpus(facts)))
}

fn line(text: &str) -> String {
    resolve_text(text)
        .map_or_else(|error| error.to_string(), |resolved| resolved.kernel_arguments.join(" "))
}

#[test]
fn cpulist_invert_lists_in_the_order_that_python_does() {
    for (online, isolated, expected) in [
        ("0-63", "2-31,34-63", "0,1,32,33"),
        ("0-8", "0-6", "8,7"),
        ("0-103", "2-51,54-103", "0,1,52,53"),
        ("0-15", "3-15", "0,1,2"),
        (
            "0-3,64-67,128-139",
            "1",
            "0,2,3,128,129,130,131,132,133,134,135,136,137,138,139,64,65,66,67",
        ),
        ("0-255", "4-127,132-255", "0,1,2,3,128,129,130,131"),
        ("0-23", "1-7,9-15,17-23", "0,8,16"),
    ] {
        let [online, isolated] = [online, isolated].map(|list| CpuList::parse(list).unwrap());
        assert_eq!(
            crate::syntax::cpu_list::join(python_set::difference(&online, &isolated)),
            expected
        );
    }
}

/// `e2e/cases/cmdline`: profiles, each with the command line that the real TuneD made of them.
#[test]
fn arguments_equal_those_of_tuned() {
    #[derive(Deserialize)]
    struct Case {
        profiles: BTreeMap<String, String>,
        active: String,
        online_cpus: Option<String>,
        cmdline: String,
    }
    let files =
        std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/e2e/cases/cmdline")).unwrap();
    let files: Vec<_> = files.map(|file| file.unwrap().path()).collect();
    assert!(files.len() >= 24);
    let word = regex::Regex::new(r#"("[^"]*"|\S)+"#).unwrap();
    for file in files {
        let case: Case = serde_json::from_slice(&std::fs::read(&file).unwrap()).unwrap();
        let mut catalog = Catalog::default();
        case.profiles.iter().for_each(|(name, text)| catalog.add("test", name, text));
        let facts = case.online_cpus.map(|online| cpus(&format!("online={online}")));
        let resolved = resolve(&catalog, &case.active, facts.as_ref())
            .unwrap_or_else(|error| panic!("{file:?}: {error}"));
        let expected: Vec<_> = word.find_iter(&case.cmdline).map(|found| found.as_str()).collect();
        assert_eq!(resolved.kernel_arguments, expected, "{file:?}");
    }
}

#[test]
fn functions_give_what_tuned_gives() {
    for (call, expected) in [
        ("cpulist_unpack:0x1,00000003,,5,!1", "0,5,32"),
        ("cpulist_pack:1:2:4", "1-2,4"),
        ("cpulist2hex:", "00000000"),
        ("cpulist2devs:1-2", "cpu1,cpu2"),
        ("cpulist_present:18-30", "18,19"),
        ("calc_isolated_cores:2", "2-7,10-15"),
        ("package2cpus:[1-3]", "cpu8,cpu9,cpu10,cpu11,cpu12,cpu13,cpu14,cpu15"),
        ("package2uncores:*", "uncore01"),
        (r"strip: a\:b :", "a:b"),
        ("log:a:b", "ab"),
        ("kb2s:4", "8"),
        ("s2kb:5", "2"),
        (r"lscpu_check:Architecture\:\s*aarch64:arm:Vendor ID\:\s*AuthenticAMD:amd:other", "amd"),
        ("cpuinfo_check:GenuineIntel:intel:other", "other"),
    ] {
        assert_eq!(line(&format!("[bootloader]\ncmdline=${{f:{call}}}")), expected, "{call}");
    }
}

#[test]
fn sections_merge_as_in_tuned() {
    for (text, expected) in [
        ("\u{feff}  [bootloader]\n  cmdline=a\n  cmdline_b=\\-b\n", "a -b"),
        ("[bootloader]\ncmdline=a\n[late]\ntype=bootloader\ncmdline=b", "b"),
        ("[bootloader]\npriority=5\ncmdline=a\n[late]\ntype=bootloader\ncmdline=b", "a"),
        (
            "[main]\ninclude=realtime\n[variables]\nprepend=true\nmine=3\nisolated_cores=${mine}\n[bootloader]\nreplace=1\ncmdline=${isolated_cpumask}",
            "00000008",
        ),
    ] {
        assert_eq!(line(text), expected, "{text}");
    }
    let mut catalog = Catalog::default();
    catalog.add(
        "test",
        "network-latency",
        "[main]\ninclude=network-latency\n[bootloader]\ncmdline_less=-skew_tick=1 tsc=reliable",
    );
    assert_eq!(
        resolve(&catalog, "network-latency", None).unwrap().kernel_arguments,
        ["rcupdate.rcu_normal_after_boot=1"]
    );
}

#[test]
fn built_in_profiles_give_openshifts_arguments() {
    const LATENCY: &str = "skew_tick=1 tsc=reliable rcupdate.rcu_normal_after_boot=1";
    const END: &str = "intel_pstate=disable nosoftlockup";
    const TICKLESS: &str = "nohz=on nohz_full=1-7,9-15 rcu_nocbs=1-7,9-15";
    for name in catalog::built_in_names() {
        let expected = match name {
            "network-latency" => LATENCY.into(),
            "realtime" => format!("{LATENCY} isolcpus=managed_irq,domain,1-7,9-15 {END}"),
            "cpu-partitioning" => format!(
                "{LATENCY} nohz=on nohz_full=1-7,9-15 rcu_nocbs=1-7,9-15 tuned.non_isolcpus=00000101 {END}"
            ),
            "cpu-partitioning-powersave" => format!(
                "{LATENCY} {TICKLESS} tuned.non_isolcpus=00000101 intel_pstate=passive nosoftlockup"
            ),
            "realtime-virtual-guest" | "realtime-virtual-host" => format!(
                "{LATENCY} isolcpus=managed_irq,domain,1-7,9-15 {END} {TICKLESS} irqaffinity=0,8"
            ),
            "aws" => "net.ifnames=0 nvme_core.io_timeout=4294967295".into(),
            "intel-sst" => {
                let both = line("[main]\ninclude=realtime,intel-sst");
                assert_eq!(
                    both,
                    format!("{LATENCY} isolcpus=managed_irq,domain,1-7,9-15 nosoftlockup")
                );
                continue;
            }
            // It is only a part of others, and uses variables that they define.
            "nodesmith-isolation" => continue,
            _ => String::new(),
        };
        let text = format!("[main]\ninclude={name}");
        assert_eq!(line(&text), expected, "{name}");
        let Resolved { not_carried_out, settings, .. } = resolve_text(&text).unwrap();
        assert_eq!(
            (not_carried_out.len(), settings.map(|all| all.skipped)),
            (0, Some(Vec::new())),
            "{name}"
        );
    }
    let child = |parent, variables| {
        line(&format!("[main]\ninclude={parent}\n[variables]\nisolated_cores=2-3\n{variables}"))
    };
    assert_eq!(child("realtime", "isolate_managed_irq=N"), format!("{LATENCY} isolcpus=2-3 {END}"));
    let expected = format!(
        "{LATENCY} nohz=on isolcpus=3 nohz_full=2-3 rcu_nocbs=2-3 tuned.non_isolcpus=0000fff3 {END}"
    );
    assert_eq!(child("cpu-partitioning", "no_balance_cores=3"), expected);
    assert!(child("realtime", "isolated_cores=2-40").contains("names only online CPUs"));
    assert!(child("realtime", "isolated_cores=2-40\nassert2=").contains("domain,2-40"));
    assert!(
        child("cpu-partitioning", "not_isolated_cores_expanded=0,1")
            .contains("non_isolcpus=00000003")
    );
    assert_eq!(resolve(&Catalog::default(), "realtime", None), Err(Error::NeedsCpuFacts));
    assert!(resolve(&Catalog::default(), "openshift-node", None).is_ok());
}

#[test]
fn what_cannot_be_trusted_is_refused_with_profile_and_line() {
    let doubling: String =
        (0..30).map(|at| format!("v{}=${{v{at}}}${{v{at}}}\n", at + 1)).collect();
    for (text, number, expected) in [
        ("[variables]\n\nv=${f:exec:id}", 3, "${f:exec} is refused"),
        ("[sysctl]\nk=${f:strip:${f:exec:id}}", 2, "${f:exec} is refused"),
        ("[bootloader]\ncmdline=${f:cpulist_pack:1-x}", 2, "not a CPU list"),
        ("[bootloader]\ncmdline=${f:cpulist_pack:7-2}", 2, "not a CPU list"),
        ("[bootloader]\ncmdline=${f:cpulist_unpack:0-99999999999}", 2, "not a CPU list"),
        ("[bootloader]\ncmdline=a\ncmdline_b=b=${cores}", 3, r#""${cores}" is not resolved"#),
        ("[bootloader]\ncmdline=${f:nope:1}", 2, r#"no function "nope""#),
        ("[bootloader]\ncmdline=${f:lscpu_check:Flags:a}", 2, "can test only"),
        ("[bootloader]\ncpuinfo_regex=flags\ncmdline=a", 2, "cpuinfo_regex cannot test flags"),
        ("[bootloader]\ncmdline=a=\"b c", 1, "quote is not closed"),
        ("[bootloader]\ncmdline=a\u{a0}b", 2, "U+00A0"),
        ("[variables]\ninclude=/etc/passwd", 2, "reads a file on the host"),
        ("[main]\ninclude=absent", 2, r#"no profile "absent""#),
        ("cmdline=a", 1, "before any [section]"),
        (&format!("[variables]\nv0=ab\n{doubling}"), 18, "past the limit of 65536 bytes"),
        (&format!("[bootloader]\ncmdline={}", "a ".repeat(3000)), 1, "limit of 4096 bytes"),
        (&"#".repeat(300_000), 1, "limit of 262144 bytes"),
    ] {
        let error = line(text);
        assert!(
            error.starts_with(&format!("profile \"p\" line {number}: "))
                && error.contains(expected),
            "{error}"
        );
    }
    let mut catalog = Catalog::default();
    (0..40).for_each(|at| {
        catalog.add("test", &format!("p{at}"), &format!("[main]\ninclude=p{}", at + 1))
    });
    assert!(
        resolve(&catalog, "p0", None)
            .unwrap_err()
            .to_string()
            .contains("deeper than the limit of 32")
    );
}

#[rustfmt::skip]
const FRAGMENTS: &[&str] = &[
    "\n[bootloader]\n", "\n[variables]\n", "\n[main]\ninclude=", "\ncmdline=", "\ncmdline_b=-", "\nv=",
    "\ndrop=", "\n ", "\r", "${v}", "${f:", "cpulist_pack:", "hex2cpulist:", "regex_search_ternary:",
    "}", "}", ":", "\\", "\"", "$", "{", "#", "1-3", "0x", ",", "p", "é", " ", "=", "[", "]",
];

proptest! {
    #![proptest_config(ProptestConfig { cases: 3000, ..crate::testing::seeded() })]
    #[test]
    fn any_text_gives_clean_arguments_or_a_place(parts in prop::collection::vec(prop::sample::select(FRAGMENTS), 0..12)) {
        let text = format!("[bootloader]\ncmdline={}", parts.concat());
        match resolve_text(&text) {
            Ok(resolved) => {
                let is_clean = |word: &String| !word.is_empty() && !word.contains("${") && word.matches('"').count().is_multiple_of(2);
                prop_assert!(resolved.kernel_arguments.iter().all(is_clean));
                prop_assert_eq!(line(&text.replace('\r', "\n").replace('\n', "\r\n")), resolved.kernel_arguments.join(" "));
            }
            Err(error) => prop_assert!(error.to_string().starts_with("profile \"p\" line ")),
        }
    }

    #[test]
    fn a_cpu_list_survives_every_notation(cpus in prop::collection::btree_set(0..70u32, 0..6)) {
        let list = CpuList(cpus);
        prop_assert_eq!(&CpuList::parse(&list.packed()).unwrap(), &list);
        prop_assert_eq!(CpuList::from_mask(&list.mask()).unwrap(), list);
    }
}

#[test]
fn fuzzed_profiles_give_clean_arguments_or_a_place() {
    let samples = [
        include_str!("builtin/cpu-partitioning.conf"),
        include_str!("builtin/realtime.conf"),
        "[main]\ninclude=-p,openshift-node\n[sysctl]\nreplace=1\nvm.a=>${f:kb2s:4}\n[vm]\ndirty_bytes=10%\n[sysfs]\n/sys/*=${f:s2kb:3}",
        "[bootloader]\ncmdline=${f:package2cpus:[!1]*} ${f:calc_isolated_cores:2} ${f:lscpu_check:Vendor ID\\:.*AMD:a:b}",
    ];
    crate::testing::fuzz(&samples, &FRAGMENTS.join(" "), |text| match resolve_text(text) {
        Ok(resolved) => {
            assert!(
                resolved.kernel_arguments.iter().all(|word| !word.is_empty() && word.is_ascii())
            );
            "resolved".into()
        }
        Err(error) => {
            assert!(error.to_string().starts_with("profile \""), "{error}");
            error.to_string()
        }
    });
}

#[test]
fn fuzzed_cpu_lists_survive_being_written_again() {
    let samples = ["0-3,8,10-11", "0xff,00000001", "0-15,^3,!4-5", "'1, 2'"];
    crate::testing::fuzz(&samples, ", - ^ ! 0x ,, 8191 8192", |text| {
        _ = CpuList::from_mask(text);
        let Ok(list) = CpuList::parse(text) else { return "refused".into() };
        assert_eq!(CpuList::parse(&list.packed()).unwrap().0, list.0);
        assert_eq!(CpuList::from_mask(&list.mask()).unwrap().0, list.0);
        list.packed().replace(|c: char| c.is_ascii_digit(), "").replace('-', "r").replace(',', "c")
    });
}
