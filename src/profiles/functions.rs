//! The functions of the profile language.

use std::cell::{Cell, RefCell};

use regex::Regex;

use super::{CpuFacts, CpuList, Error, MAX_STEPS, python_set};
use crate::syntax::cpu_list::join;
use crate::syntax::pattern;

pub const NO_EXEC: &str =
    "${f:exec} is refused, since a profile may not run commands; write the value out";

/// The lines of `lscpu` and of `/proc/cpuinfo` that the agent reports, with their facts.
const LSCPU: [(&str, &str); 3] =
    [("Architecture", "architecture"), ("Vendor ID", "vendor"), ("Model name", "model_name")];
const CPUINFO: [(&str, &str); 2] = [("vendor_id", "vendor"), ("model name", "model_name")];

/// The commands of NTO's own profiles, which are answered from facts.
pub const KNOWN_COMMANDS: [&str; 3] = [
    "${f:exec:uname:-r}",
    "${f:exec:cat:/var/lib/ocp-tuned/provider}",
    "${f:exec:cat:/var/lib/tuned/provider}",
];

/// Processors on which `intel_pstate` has no hardware support.
const WITHOUT_HWP: [&str; 6] = ["", "sandybridge", "ivybridge", "haswell", "broadwell", "skylake"];

pub struct Functions<'a> {
    cpus: Option<&'a CpuFacts>,
    provider: &'a str,
    /// What patterns have cost.
    steps: Cell<usize>,
    /// What `cpus_beyond_cores` has left out.
    pub reserved: RefCell<Option<String>>,
}

impl<'a> Functions<'a> {
    pub fn new(cpus: Option<&'a CpuFacts>, provider: &'a str) -> Self {
        Self { cpus, provider, steps: Cell::new(0), reserved: RefCell::default() }
    }

    /// Whether a section's `uname_regex` or `cpuinfo_regex` fits the node.
    pub fn fits(&self, key: &str, regex: &str) -> Result<bool, Error> {
        let unreported = ["flags", "Features", "bugs", "stepping", "microcode", "MHz", "cache"];
        if let Some(line) =
            unreported.iter().find(|line| key == "cpuinfo_regex" && regex.contains(**line))
        {
            return Err(format!(
                "{key} cannot test {line}; choose the profile by a node label instead"
            )
            .into());
        }
        self.pattern(regex, "")?;
        let text =
            if key == "uname_regex" { self.facts()?.uname()? } else { self.facts()?.cpuinfo()? };
        Ok(self.pattern(&format!("(?m){regex}"), &text)?.is_match(&text))
    }

    pub fn steps(&self) -> usize {
        self.steps.get()
    }

    /// Pays for compiling the pattern, and for searching `text` with it.
    fn pattern(&self, source: &str, text: &str) -> Result<Regex, Error> {
        let pattern = pattern::measure(source);
        self.steps.set(
            self.steps().saturating_add(pattern.bytes / 2 + 4 * pattern.steps_to_search(text)),
        );
        match self.steps() {
            ..=MAX_STEPS => Ok(pattern.regex?),
            _ => {
                Err(format!("the profile's patterns are over the limit of {MAX_STEPS} steps")
                    .into())
            }
        }
    }

    pub fn call(&self, name: &str, arguments: &[&str]) -> Result<String, Error> {
        let list = || CpuList::parse(&arguments.join(",,"));
        let integer = |text: &str| {
            text.trim()
                .parse::<i64>()
                .map_err(|_| Error::from(format!("{name}: {text:?} is not an integer")))
        };
        Ok(match (name, arguments) {
            ("cpulist_unpack", _) => list()?.unpacked(),
            ("cpulist_pack", _) => list()?.packed(),
            ("cpulist2hex", _) => list()?.mask(),
            ("cpulist2devs", _) => devices(&list()?),
            ("hex2cpulist", [mask]) => CpuList::from_mask(mask)?.unpacked(),
            ("cpulist_online", _) => list()?.within(&self.facts()?.list("online")?).unpacked(),
            ("cpulist_present", _) => list()?.within(&self.facts()?.list("present")?).unpacked(),
            ("cpulist_invert" | "cpulist2hex_invert", _) => {
                let (removed, online) = (list()?, self.facts()?.list("online")?);
                match name {
                    "cpulist_invert" => join(python_set::difference(&online, &removed)),
                    _ => online.without(&removed).mask(),
                }
            }
            ("calc_isolated_cores", []) => self.isolated_cores(1)?,
            ("calc_isolated_cores", [reserved]) => {
                let reserved = integer(reserved)?.try_into();
                self.isolated_cores(
                    reserved.map_err(|_| format!("{name}: the count is negative"))?,
                )?
            }
            ("cpus_beyond_cores", [count] | [count, "nosmt"]) => {
                let count = integer(count)?.try_into().unwrap_or(0);
                let [reserved, rest] = self.facts()?.reserve_cores(count, arguments.len() == 1)?;
                self.reserved.replace(Some(reserved.packed()));
                rest.packed()
            }
            ("package2cpus", [_, ..]) => {
                let packages = self.facts()?.packages()?.into_iter();
                self.in_packages(packages.map(|(id, cpus)| (id, devices(&cpus))), arguments)?
            }
            ("package2uncores", [_, ..]) => {
                self.in_packages(self.facts()?.by_package("uncore"), arguments)?
            }
            ("lscpu_check", [_, _, ..]) => self.check_lines(name, &LSCPU, ": ", arguments)?,
            ("cpuinfo_check", [_, _, ..]) => self.check_lines(name, &CPUINFO, "\t: ", arguments)?,
            ("strip", [_, ..]) => arguments.concat().trim().to_owned(),
            ("log", [_, ..]) => arguments.concat(),
            ("kb2s", [size]) => integer(size)?.saturating_mul(2).to_string(),
            ("s2kb", [size]) => (integer(size)? as f64 / 2.0).round_ties_even().to_string(),
            ("regex_search_ternary", [text, regex, yes, no]) => {
                if self.pattern(regex, text)?.is_match(text) { yes } else { no }.to_string()
            }
            ("assertion" | "assertion_non_equal", [claim, a, b]) => {
                if (a == b) != (name == "assertion") {
                    return Err(format!("the assertion {claim:?} failed on {a:?} and {b:?}").into());
                }
                String::new()
            }
            ("exec", ["uname", "-r"]) => self.facts()?.kernel()?.into(),
            ("exec", ["cat", "/var/lib/ocp-tuned/provider" | "/var/lib/tuned/provider"]) => {
                self.provider.into()
            }
            ("exec", _) => return Err(NO_EXEC.into()),
            ("virt_check", [guest, metal]) => {
                if self.facts()?.1.is_virtual { guest } else { metal }.to_string()
            }
            // The stock `openshift` must work on a node without an agent.
            ("virt_guess", [guest, metal]) => {
                if self.cpus.is_some_and(|facts| facts.1.is_virtual) { guest } else { metal }
                    .to_string()
            }
            ("intel_recommended_pstate", []) => {
                if WITHOUT_HWP.contains(&self.facts()?.text("pmu_name")?) {
                    "disable"
                } else {
                    "active"
                }
                .into()
            }
            ("check_net_queue_count", [count, ..]) if count.parse::<u32>().is_ok() => {
                count.to_string()
            }
            ("check_net_queue_count", [_, isolated]) => self
                .facts()?
                .list("online")?
                .without(&CpuList::parse(isolated)?)
                .0
                .len()
                .to_string(),
            _ => {
                let count = arguments.len();
                let message = format!("there is no function {name:?} that takes {count} arguments");
                return Err(Error::unknown_name(message));
            }
        })
    }

    fn facts(&self) -> Result<&'a CpuFacts, Error> {
        self.cpus.ok_or(Error::NeedsCpuFacts)
    }

    fn isolated_cores(&self, reserved: usize) -> Result<String, Error> {
        let packages = self.facts()?.packages()?.into_iter();
        Ok(packages
            .flat_map(|(_, cpus)| cpus.0.into_iter().skip(reserved))
            .collect::<CpuList>()
            .packed())
    }

    /// The devices of the packages whose number fits one of the shell patterns.
    fn in_packages<'p>(
        &self,
        packages: impl Iterator<Item = (&'p str, impl ToString)>,
        wanted: &[&str],
    ) -> Result<String, Error> {
        let as_regex =
            |glob: &&str| glob.trim().replace('*', ".*").replace('?', ".").replace("[!", "[^");
        let regex = self.pattern(
            &format!("^({})$", wanted.iter().map(as_regex).collect::<Vec<_>>().join("|")),
            "",
        )?;
        let found = join(packages.filter(|(id, _)| regex.is_match(id)).map(|(_, devices)| devices));
        if found.is_empty() {
            Err(format!("the node has nothing in package {}", wanted.join(" or ")).into())
        } else {
            Ok(found)
        }
    }

    /// Pairs of pattern and result, then a fallback. A pattern about a line that the agent does not
    /// report would quietly miss, so it is refused.
    fn check_lines(
        &self,
        name: &str,
        lines: &[(&str, &str)],
        separator: &str,
        arguments: &[&str],
    ) -> Result<String, Error> {
        let (pairs, fallback) = arguments.as_chunks();
        let mut tests = Vec::new();
        for [regex, result] in pairs {
            let start = regex.trim_start_matches('^');
            let is_known = ["GenuineIntel", "AuthenticAMD"].contains(regex)
                || lines.iter().any(|(heading, _)| start.starts_with(heading));
            if !is_known {
                let known =
                    lines.iter().map(|(heading, _)| *heading).collect::<Vec<_>>().join(", ");
                return Err(format!("{name} can test only the lines {known}, not {regex:?}").into());
            }
            tests.push((self.pattern(&format!("(?m){regex}"), "")?, result));
        }
        let facts = self.facts()?;
        facts.text("architecture")?;
        let line = |(heading, fact): &(&str, &str)| {
            Some(format!("{heading}{separator}{}\n", facts.0.get(fact)?))
        };
        let text: String = lines.iter().filter_map(line).collect();
        let hit =
            tests.into_iter().find(|(regex, _)| regex.is_match(&text)).map(|(_, result)| result);
        Ok(hit.or(fallback.first()).unwrap_or(&"").to_string())
    }
}

fn devices(cpus: &CpuList) -> String {
    join(cpus.0.iter().map(|cpu| format!("cpu{cpu}")))
}
