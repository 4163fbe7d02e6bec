//! TuneD's profile language: profile texts and a node's CPUs in, kernel arguments and settings out. No I/O.

mod before_kubelet;
mod catalog;
mod cmdline;
mod cpu_facts;
mod error;
mod expand;
mod expansions;
mod functions;
mod ini;
mod merge;
mod python_set;
mod report;
mod sections;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

pub use before_kubelet::{BOOT_VALUES_FILE, BeforeKubelet};
pub use catalog::{Catalog, is_stock_name};
pub use cpu_facts::{CpuFacts, Platform};
pub use error::{Error, Line, Mistake};
pub use expand::MAX_STEPS;
pub use expansions::{Expansion, Expansions, Question, Resolution};
pub use sections::kubelets_value;

use crate::syntax::cpu_list::CpuList;
use error::Place;
use expand::Expander;
use merge::Merged;
use sections::Settings;

/// What a profile comes to on one node.
#[derive(Clone, Debug, PartialEq)]
pub struct Resolved {
    pub kernel_arguments: Vec<String>,
    /// The profile and line behind each argument.
    pub origins: Vec<String>,
    pub before_kubelet: BeforeKubelet,
    /// Set if the profile reserves a number of cores, which come to other CPUs on each kind of node.
    pub reserved_cpus: Option<String>,

    /// `None` while they need the node's CPU facts, which does not hold up the arguments.
    pub settings: Option<Settings>,
    /// Sections and keys that nothing carries out.
    pub not_carried_out: BTreeSet<String>,
    /// What is likely not as its author meant it.
    pub cautions: Vec<Mistake>,
    /// Changes with the text of the users' profiles that went into it.
    pub text_digest: String,
    /// The profile itself, and all that it includes.
    pub profiles: Vec<String>,
}

#[cfg(test)]
pub fn resolve(catalog: &Catalog, name: &str, cpus: Option<&CpuFacts>) -> Result<Resolved, Error> {
    resolve_with(catalog, name, &mut Expander::new(cpus, ""))
}

fn resolve_with(catalog: &Catalog, name: &str, expander: &mut Expander) -> Result<Resolved, Error> {
    let merged = Merged::load(catalog, name, expander)?;
    merged.refuse_commands()?;
    for variable in &merged.variables.entries {
        expander.define(variable.key, variable.value).map_err(|error| error.at(variable.place))?;
    }
    let (kernel_arguments, origins) = cmdline::arguments(&merged, expander)?;
    Ok(Resolved {
        kernel_arguments,
        origins,
        before_kubelet: BeforeKubelet::of(&merged)?,
        reserved_cpus: expander.reserved_cpus(),

        settings: sections::settings(&merged, expander),
        not_carried_out: merged.not_carried_out(sections::is_carried_out),
        cautions: merged.misspelt_sections(),
        text_digest: crate::digest::digest(merged.user_digests.concat().as_bytes()),
        profiles: merged.names,
    })
}

/// A variable or function that is unknown whatever the node. The profile is expanded for a made-up
/// node, so a function that fails there, such as an assertion, is passed over.
pub fn find_unknown_name(catalog: &Catalog, name: &str) -> Option<Mistake> {
    let facts = [
        ("online", "0-63"),
        ("present", "0-63"),
        ("architecture", "x86_64"),
        ("vendor", "GenuineIntel"),
        ("pmu_name", ""),
    ];
    let mut cpus = CpuFacts::new(facts.into_iter().collect());
    cpus.1.kernel = [("full", "6.1.0")].into_iter().collect();
    match resolve_with(catalog, name, &mut Expander::for_lint(&cpus)) {
        Err(Error::Invalid(mistake)) if mistake.is_unknown_name => Some(mistake),
        _ => None,
    }
}
