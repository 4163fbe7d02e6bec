//! Settings of the running host, which need no restart. Most last until the next boot.

mod act;
mod decide;

use std::collections::HashMap;

use super::step::{Driver, Inputs, Step};
use crate::api::HostSetting;
use crate::applier::error::Result;
use crate::applier::host::Host;
use crate::applier::journal::Journal;
use crate::applier::settings::{self, Survey, Targets, sysctl, value};
use crate::digest::digest;
use decide::Writes;
use serde_json::json;

pub struct Runtime;

pub struct Facts {
    boot_id: String,
    /// Each wanted setting, with what it stands for on this host.
    targets: Vec<(HostSetting, Result<Targets>)>,
    /// What the targets that have been set read now.
    values: HashMap<String, String>,
    notes: Vec<String>,
    has_huge_page_argument: bool,
    /// The digest of the `[scheduler]` settings, if there are any.
    scheduler: Option<String>,
    /// By path, the host's own file that sets a sysctl.
    set_by_host: HashMap<String, String>,
}

impl Driver for Runtime {
    type Facts = Option<Facts>;
    type Action = Writes;

    fn observe(&mut self, host: &dyn Host, inputs: &Inputs) -> Result<Option<Facts>> {
        let Some(spec) = &inputs.spec.runtime else { return Ok(None) };
        let (all, set) = (settings::in_order(spec), &inputs.journal.runtime.changes);
        let (record, boot_id) = (&inputs.journal.runtime, host.boot_id()?);
        let of_threads =
            Vec::from_iter(all.iter().filter(|setting| setting.section == "scheduler"));
        let scheduler =
            (!of_threads.is_empty()).then(|| digest(json!(of_threads).to_string().as_bytes()));
        let mut survey = Survey::new(host, &all, set.iter().map(|change| &*change.path).collect());
        survey.has_swept = record.boot_id == boot_id && record.swept == scheduler;
        Ok(Some(Facts {
            boot_id,
            scheduler,
            targets: all
                .iter()
                .map(|one| (one.clone(), settings::targets(&survey.at(one))))
                .collect(),
            values: set
                .iter()
                .filter_map(|one| Some((one.path.clone(), value::read(host, &one.path)?)))
                .collect(),
            notes: survey.notes.take(),
            has_huge_page_argument: host.read("/proc/cmdline")?.contains("transparent_hugepage="),
            set_by_host: sysctl::set_by_host(host),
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
