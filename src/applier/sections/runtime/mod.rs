//! Settings of the running host, which need no restart. Most last until the next boot.

mod act;
mod decide;
mod readings;

use std::collections::{HashMap, HashSet};

use k8s_openapi::jiff::Timestamp;

use super::step::{Driver, Inputs, Step};
use crate::api::{HostSetting, NodeStateSpec, RuntimeSpec, Section};
use crate::applier::error::{Error, Result};
use crate::applier::host::Host;
use crate::applier::journal::Journal;
use crate::applier::settings::{self, Survey, Targets, cpu, sysctl, tuned, value};
use crate::digest::digest;
use crate::model::sections::Content;
use decide::Writes;
use serde_json::json;

pub use decide::must_wait;

pub struct Runtime;

pub struct Facts {
    boot_id: String,
    /// Each wanted setting, with what it stands for on this host.
    targets: Vec<(HostSetting, Result<Targets>)>,
    /// What those targets, and the ones that have been set, read now.
    values: HashMap<String, String>,
    /// The targets that have been set, and are not read again since that would interrupt an isolated CPU.
    unread: HashSet<String>,
    /// Those that are out of reach until their CPU is online again.
    offline: HashSet<String>,
    notes: Vec<String>,
    has_huge_page_argument: bool,
    /// The digest of the `[scheduler]` settings, if there are any.
    scheduler: Option<String>,
    /// Whether all threads have been moved once, for these settings and in this boot.
    has_swept: bool,
    /// By path, the host's own file that sets a sysctl.
    set_by_host: HashMap<String, String>,
}

impl Driver for Runtime {
    type Facts = Option<Facts>;
    type Action = Writes;

    fn observe(&mut self, host: &dyn Host, inputs: &Inputs) -> Result<Option<Facts>> {
        let Some(spec) = decide::wanted(inputs) else { return Ok(None) };
        let (all, set) = (settings::in_order(spec), &inputs.journal.runtime.changes);
        let (record, boot_id) = (&inputs.journal.runtime, host.boot_id()?);
        let of_threads =
            Vec::from_iter(all.iter().filter(|setting| setting.section == "scheduler"));
        let scheduler =
            (!of_threads.is_empty()).then(|| digest(json!(of_threads).to_string().as_bytes()));
        let mut survey = Survey::new(host, &all, set.iter().map(|change| &*change.path).collect());
        survey.has_swept = record.boot_id == boot_id && record.swept == scheduler;
        let targets =
            Vec::from_iter(all.iter().map(|one| (one.clone(), settings::targets(&survey.at(one)))));
        let wanted =
            targets.iter().flat_map(|(_, targets)| targets.iter().flatten()).map(|(path, _)| path);
        let paths = HashSet::<_>::from_iter(wanted.chain(set.iter().map(|change| &change.path)));
        let isolated = cpu::isolated(host, &all);
        let settled = set
            .iter()
            .filter(|change| record.boot_id == boot_id && cpu::interrupts(&change.path, &isolated));
        let mut values = HashMap::from_iter(
            settled.filter_map(|change| Some((change.path.clone(), change.seen.clone()?))),
        );
        let (unread, mut offline) = (HashSet::from_iter(values.keys().cloned()), HashSet::new());
        for path in paths.into_iter().filter(|path| !unread.contains(*path)) {
            match value::read(host, path) {
                Some(value) => _ = values.insert(path.clone(), value),
                None => offline.extend(cpu::is_of_offline_cpu(host, path).then(|| path.clone())),
            }
        }
        let mut notes = survey.notes.take();
        notes.extend(tuned::warning(host).filter(|_| !all.is_empty()));
        Ok(Some(Facts {
            boot_id,
            scheduler,
            targets,
            values,
            unread,
            offline,
            has_swept: survey.has_swept,
            notes,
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

/// Gives the host its last confirmed values, or those of the boot on trial, before the kubelet starts.
pub fn set_at_boot(host: &dyn Host, journal: &mut Journal, now: Timestamp) -> Result {
    let spec = journal.settings();
    if spec.runtime.is_none() {
        return Ok(());
    }
    // A change that has waited for this boot is still the applier's to try.
    let deferred_in = journal.runtime.deferred_in.clone();
    // Nobody else may be there to try again.
    let set = set(host, journal, &spec, now).or_else(|_| set(host, journal, &spec, now));
    let note = |journal: &mut Journal| {
        (journal.runtime.is_from_boot, journal.runtime.deferred_in) = (true, deferred_in)
    };
    journal.record(host, note).and(set)
}

/// Gives the host its last confirmed values again. One that never took is no reason to stop.
pub fn put_back(host: &dyn Host, journal: &mut Journal, now: Timestamp) -> Result {
    let mut spec = NodeStateSpec::default();
    let at_once = |confirmed: &RuntimeSpec| {
        Content::Runtime(RuntimeSpec { deferred: None, ..confirmed.clone() }.into())
    };
    journal
        .confirmed
        .runtime
        .as_deref()
        .map_or(Content::restore(Section::Runtime), at_once)
        .put_in(&mut spec);
    let tried = journal.trial.as_ref().and_then(|trial| trial.tried.runtime.clone());
    match set(host, journal, &spec, now) {
        Err(Error::NotInEffect(_))
            if !tried.is_some_and(|tried| has_some_of(journal, &tried, &spec)) =>
        {
            Ok(())
        }
        result => result,
    }
}

/// Whether a target is still on record with a setting that only `tried` has.
fn has_some_of(journal: &Journal, tried: &RuntimeSpec, spec: &NodeStateSpec) -> bool {
    let digests = |spec: &RuntimeSpec| {
        HashSet::<_>::from_iter(settings::in_order(spec).iter().map(decide::digest_of))
    };
    let (tried, kept) = (digests(tried), spec.runtime.as_deref().map(digests).unwrap_or_default());
    journal
        .runtime
        .changes
        .iter()
        .any(|change| tried.contains(&change.setting) && !kept.contains(&change.setting))
}

/// Modules are loaded first, and the host is looked at again for the rest.
fn set(host: &dyn Host, journal: &mut Journal, spec: &NodeStateSpec, now: Timestamp) -> Result {
    for _ in 0..2 {
        let inputs = Inputs::on_its_own(spec, journal, now);
        let Some(writes) = Runtime::decide(&Runtime.observe(host, &inputs)?, &inputs).action else {
            break;
        };
        let is_all = !writes.is_first_part;
        act::act(host, journal, writes)?;
        if is_all {
            break;
        }
    }
    Ok(())
}
