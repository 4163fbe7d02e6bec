//! `grubby` on a host without Boot Loader Specification entries, as before RHEL 8.

use std::collections::BTreeSet;

use super::{BootLoader, words};
use crate::applier::error::{Error, Result};
use crate::applier::host::Host;
use crate::syntax::cmdline;

const HUGE_PAGES: [&str; 3] = ["default_hugepagesz", "hugepagesz", "hugepages"];

pub struct Grubby;

fn default_line(entries: &str) -> Result<&str> {
    let line = entries.lines().find_map(|line| line.strip_prefix("args=\"")?.strip_suffix('"'));
    let problem = "grubby --info=DEFAULT shows no args; choose a kernel with grubby --set-default";
    line.ok_or_else(|| Error::Unsupported(problem.into()))
}

impl BootLoader for Grubby {
    fn name(&self) -> &'static str {
        "grubby"
    }

    fn is_present(&self, host: &dyn Host) -> bool {
        host.has_program("grubby")
    }

    fn check(&self, arguments: &[String]) -> Result {
        words::check_for_grubby(arguments)
    }

    fn check_host(&self, host: &dyn Host) -> Result {
        default_line(&self.read_entries(host)?).map(drop)
    }

    /// grubby exits with 0 whether or not it has changed anything.
    fn holds(&self, host: &dyn Host, arguments: &[String]) -> Result<bool> {
        let line = cmdline::split(default_line(&self.read_entries(host)?)?);
        Ok(arguments.iter().all(|one| line.contains(&cmdline::without_quotes(one))))
    }

    fn read_entries(&self, host: &dyn Host) -> Result<String> {
        host.run("grubby", &["--info=DEFAULT"])
    }

    /// The default entry's original arguments.
    fn save(&self, entries: &str, staged: &[String]) -> Result<Vec<String>> {
        let mut original = cmdline::split(default_line(entries)?);
        for managed in staged {
            let found = original.iter().rposition(|one| *one == cmdline::without_quotes(managed));
            found.map(|at| original.remove(at));
        }
        Ok(original)
    }

    /// grubby removes and replaces by key, so original arguments with our keys are given back.
    fn stage(
        &self,
        host: &dyn Host,
        original: &[String],
        earlier: &[String],
        arguments: &[String],
    ) -> Result {
        let mut keys: BTreeSet<_> =
            earlier.iter().chain(arguments).map(|one| cmdline::key(one)).collect();
        // Each count belongs to the size before it, so these move together.
        if HUGE_PAGES.iter().any(|key| keys.contains(key)) {
            keys.extend(HUGE_PAGES);
        }
        let displaced = original.iter().filter(|one| keys.contains(cmdline::key(one))).cloned();
        let added: Vec<_> =
            displaced.chain(arguments.iter().map(|one| cmdline::without_quotes(one))).collect();
        let remove = format!("--remove-args={}", Vec::from_iter(keys).join(" "));
        let add = format!("--args={}", added.join(" "));
        let flags = ["--update-kernel=ALL", &remove, &add];
        host.run("grubby", &flags[..if added.is_empty() { 2 } else { 3 }]).map(drop)
    }
}
