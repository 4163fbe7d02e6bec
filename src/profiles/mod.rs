//! TuneD's profile language: profile texts and a node's CPUs in, kernel arguments and settings out. No I/O.

mod catalog;
mod cmdline;
mod cpu_facts;
mod cpu_list;
mod expand;
mod functions;
mod ini;
mod merge;
mod python_set;
mod settings;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::fmt;

pub use catalog::Catalog;
pub use cpu_facts::{CPU_FEATURE, CpuFacts};
pub use cpu_list::CpuList;

use crate::syntax::message::shorten;
use expand::Expander;
use merge::Merged;
use settings::Settings;

/// What a profile comes to on one node.
#[derive(Clone, Debug, PartialEq)]
pub struct Resolved {
    pub kernel_arguments: Vec<String>,
    /// The profile and line behind each argument.
    pub origins: Vec<String>,
    /// `None` while they need the node's CPU facts, which does not hold up the arguments.
    pub settings: Option<Settings>,
    /// Sections and keys that nothing carries out.
    pub not_carried_out: BTreeSet<String>,
    /// Changes with the text of the users' profiles that went into it.
    pub text_digest: String,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("it needs the node's CPU facts")]
    NeedsCpuFacts,
    #[error("{0}")]
    Invalid(String),
}

/// A line of a profile.
#[derive(Clone, Copy, Debug)]
struct Place<'a> {
    profile: &'a str,
    line: usize,
}

impl Error {
    fn at(self, place: Place) -> Self {
        match self {
            Self::Invalid(problem) => place.error(problem),
            other => other,
        }
    }
}

impl From<String> for Error {
    fn from(problem: String) -> Self {
        Self::Invalid(problem)
    }
}

impl From<&str> for Error {
    fn from(problem: &str) -> Self {
        problem.to_owned().into()
    }
}

impl Place<'_> {
    fn error(self, problem: impl fmt::Display) -> Error {
        Error::Invalid(shorten(&format!("{self}: {problem}"), 500))
    }
}

impl fmt::Display for Place<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "profile {:?} line {}", shorten(self.profile, 100), self.line)
    }
}

pub fn resolve(catalog: &Catalog, name: &str, cpus: Option<&CpuFacts>) -> Result<Resolved, Error> {
    let mut expander = Expander::new(cpus);
    let merged = Merged::load(catalog, name, &mut expander)?;
    merged.refuse_commands()?;
    for variable in &merged.variables.entries {
        expander.define(variable.key, variable.value).map_err(|error| error.at(variable.place))?;
    }
    let (kernel_arguments, origins) = cmdline::arguments(&merged, &mut expander)?;
    Ok(Resolved {
        kernel_arguments,
        origins,
        settings: settings::settings(&merged, &mut expander),
        not_carried_out: merged.not_carried_out(),
        text_digest: crate::syntax::digest(merged.user_digests.concat().as_bytes()),
    })
}

/// A variable or function that is unknown whatever the node, found on a made-up one.
pub fn find_unknown_name(catalog: &Catalog, name: &str) -> Option<String> {
    let facts =
        [("online", "0-63"), ("present", "0-63"), ("package.0", "0-31"), ("package.1", "32-63")];
    let Err(Error::Invalid(problem)) =
        resolve(catalog, name, Some(&CpuFacts(facts.into_iter().collect())))
    else {
        return None;
    };
    ["is not resolved", "there is no function"]
        .iter()
        .any(|words| problem.contains(words))
        .then_some(problem)
}
