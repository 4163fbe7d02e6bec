//! The RHEL family's `grubby`.

use std::collections::BTreeSet;

use super::{BootLoader, words};
use crate::applier::error::{Error, Result};
use crate::applier::host::Host;
use crate::model::cgroups;
use crate::syntax::cmdline;

const HUGE_PAGES: [&str; 3] = ["default_hugepagesz", "hugepagesz", "hugepages"];

pub struct Grubby;

impl BootLoader for Grubby {
    fn name(&self) -> &'static str {
        "grubby"
    }

    fn is_present(&self, host: &dyn Host) -> bool {
        host.has_program("grubby")
    }

    /// grubby builds `sed` scripts from its arguments, so only plain ones are safe.
    fn check(&self, arguments: &[String]) -> Result {
        match cgroups::take_mode(arguments).1.iter().find(|one| !words::is_plain(one)) {
            Some(odd) => Err(Error::Unsupported(format!(
                "grubby cannot pass {odd} on as typed; keep to letters, digits and {}",
                words::PLAIN_MARKS
            ))),
            None => Ok(()),
        }
    }

    fn read_entries(&self, host: &dyn Host) -> Result<String> {
        host.run("grubby", &["--info=DEFAULT"])
    }

    /// The default entry's original arguments.
    fn save(&self, entries: &str, staged: &[String]) -> Result<Vec<String>> {
        let line = entries.lines().find_map(|line| line.strip_prefix("args=\"")?.strip_suffix('"'));
        let missing = || Error::Missing("the line args= of grubby --info=DEFAULT".into());
        let mut original = cmdline::split(line.ok_or_else(missing)?);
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
