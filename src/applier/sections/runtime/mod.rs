//! Values under `/proc/sys` and `/sys`, which apply at once and last until the next boot.

mod act;
mod decide;

use std::collections::HashMap;

use super::step::{Driver, Inputs, Step};
use crate::api::KernelSetting;
use crate::applier::error::Result;
use crate::applier::host::Host;
use crate::applier::journal::Journal;
use crate::applier::settings::{self, value};
use decide::Writes;

pub struct Runtime;

pub struct Facts {
    boot_id: String,
    /// Each wanted setting, with the files that its key names on this host.
    files: Vec<(KernelSetting, Result<Vec<String>>)>,
    /// What the files that have been set read now, by path.
    values: HashMap<String, String>,
    has_huge_page_argument: bool,
}

impl Driver for Runtime {
    type Facts = Option<Facts>;
    type Action = Writes;

    fn observe(&mut self, host: &dyn Host, inputs: &Inputs) -> Result<Option<Facts>> {
        let Some(spec) = &inputs.spec.runtime else { return Ok(None) };
        let files = settings::KINDS.iter().flat_map(|kind| {
            (kind.settings)(spec).iter().map(|one| (one.clone(), kind.files(host, &one.key)))
        });
        let set = inputs.journal.runtime.changes.iter();
        Ok(Some(Facts {
            boot_id: host.boot_id()?,
            files: files.collect(),
            values: set
                .filter_map(|one| Some((one.path.clone(), value::read(host, &one.path)?)))
                .collect(),
            has_huge_page_argument: host.read("/proc/cmdline")?.contains("transparent_hugepage="),
        }))
    }

    fn decide(facts: &Option<Facts>, inputs: &Inputs) -> Step<Writes> {
        decide::decide(facts.as_ref(), inputs)
    }

    fn act(
        &mut self,
        host: &dyn Host,
        journal: &mut Journal,
        writes: Writes,
    ) -> Result<Option<Writes>> {
        act::act(host, journal, writes).map(|()| None)
    }
}
