//! Which targets to set, which to give back, and which something else has changed.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use super::{Facts, readings};
use crate::api::{HostSetting, NodeStateSpec, RuntimeSpec, SectionState};
use crate::applier::journal::{FileChange, RuntimeRecord};
use crate::applier::sections::step::{self, Inputs, Retry, Step, status};
use crate::applier::settings::{comes_first, is_pattern, knob, value};
use crate::digest::digest;
use crate::message::{shorten, some_of};
use crate::model::sections::revision_of;
use crate::profiles::kubelets_value;

/// Writes that each may fail without holding up the others.
#[derive(Default)]
pub struct Writes {
    /// As it is to be before the writes.
    pub(super) record: RuntimeRecord,
    /// The last change first.
    pub(super) undo: Vec<FileChange>,
    /// By the target's name.
    pub(super) set: Vec<(String, Target)>,
    /// The targets that something else has changed.
    pub(super) drifted: HashSet<String>,
    /// The targets that are read only if they are written.
    pub(super) unread: HashSet<String>,
    /// To be reported along with the writes that fail.
    pub(super) failures: Vec<String>,
    /// Whether the host is to be looked at again before the other settings are written.
    pub(super) is_first_part: bool,
}

/// What one target is to get.
#[derive(Clone)]
pub struct Target {
    /// With the target's own value.
    pub setting: HostSetting,
    /// Of the setting as it is written.
    pub digest: String,
}

pub fn digest_of(setting: &HostSetting) -> String {
    digest(serde_json::json!(setting).to_string().as_bytes())
}

impl step::Action for Writes {
    fn name(&self) -> &'static str {
        if self.is_first_part { "load" } else { "write" }
    }

    fn disrupts(&self) -> bool {
        false
    }

    fn retry(&self) -> Retry {
        Retry::NextPass
    }

    /// Threads come and go all the time.
    fn is_upkeep(&self) -> bool {
        let mut targets =
            self.set.iter().map(|(path, _)| path).chain(self.undo.iter().map(|one| &one.path));
        targets.all(|path| path.starts_with("thread:"))
    }
}

/// The settings to have. A withdrawal goes on without its NodeState until each CPU has had its values back.
pub fn wanted<'a>(inputs: &Inputs<'a>) -> Option<&'a RuntimeSpec> {
    static NONE: LazyLock<RuntimeSpec> = LazyLock::new(RuntimeSpec::default);
    let record = &inputs.journal.runtime;
    let is_owed = record.is_withdrawn && !record.changes.is_empty();
    inputs.spec.runtime.as_deref().or(is_owed.then(|| &*NONE))
}

pub fn decide(facts: Option<&Facts>, inputs: &Inputs) -> Step<Writes> {
    let Some((facts, spec)) = facts.zip(wanted(inputs)) else {
        return Step { status: status(SectionState::Applied, ""), action: None };
    };
    let stored = &inputs.journal.runtime;
    let mut record = in_this_boot(stored, &facts.boot_id);
    if must_wait(inputs.spec, stored, &facts.boot_id) {
        record.deferred_in = Some(facts.boot_id.clone());
        let mut status =
            status(SectionState::Pending, "the change is deferred until the next reboot");
        status.readings = Some(readings::of(facts, spec, &record.changes));
        let action = (record != *stored).then(|| Writes {
            record,
            unread: facts.unread.clone(),
            ..Writes::default()
        });
        return Step { status, action };
    }
    let has_settings = !facts.targets.is_empty();
    (record.in_force, record.deferred_in) = (has_settings.then(|| identify(spec)), None);
    record.is_withdrawn = !has_settings && !facts.offline.is_empty();
    let (mut writes, notes) = compare(facts, spec, &record);
    let is_new = |(target, Target { setting, .. }): &&(String, Target)| {
        comes_first(setting) && record.changes.iter().all(|one| one.path != *target)
    };
    if let first @ [_, ..] = &Vec::from_iter(writes.set.iter().filter(is_new).cloned())[..] {
        writes = Writes {
            set: first.to_vec(),
            is_first_part: true,
            drifted: writes.drifted,
            ..Writes::default()
        };
    }
    if !writes.is_first_part {
        record.swept.clone_from(&facts.scheduler);
        record.is_from_boot = false;
    }
    let mut status = match writes.failures.is_empty() {
        true => status(SectionState::Applied, some_of(notes)),
        false => status(SectionState::Failed, some_of(&writes.failures)),
    };
    status.readings = Some(readings::of(facts, spec, &record.changes));
    let is_due = !writes.set.is_empty()
        || record.is_from_boot != stored.is_from_boot
        || record.is_withdrawn != stored.is_withdrawn
        || !writes.undo.is_empty()
        || record.swept != stored.swept
        || (&record.in_force, &None) != (&stored.in_force, &stored.deferred_in);
    Step {
        status,
        action: is_due.then_some(Writes { record, unread: facts.unread.clone(), ..writes }),
    }
}

/// After a reboot, only what has outlasted it is remembered, and that is set afresh.
fn in_this_boot(stored: &RuntimeRecord, boot_id: &str) -> RuntimeRecord {
    let mut record = stored.clone();
    if record.boot_id != boot_id {
        (record.boot_id, record.swept) = (boot_id.into(), None);
        record
            .changes
            .retain(|one| knob::of(&one.path).is_some_and(|(knob, _)| knob.outlasts_a_boot));
        record.changes.iter_mut().for_each(|one| one.applied = None);
    }
    record
}

/// The profile's name, and the digest of its settings.
fn identify(spec: &RuntimeSpec) -> (String, String) {
    let profile = spec.deferred.as_ref().map(|one| one.profile.clone()).unwrap_or_default();
    let own = spec.deferred.as_ref().and_then(|one| one.digest.clone());
    (
        profile,
        own.unwrap_or_else(|| {
            revision_of(&RuntimeSpec { deferred: None, node_tuning: None, ..spec.clone() })
        }),
    )
}

/// A repair does not wait, nor does a change that is first seen after a reboot which has undone the old values.
pub fn must_wait(all: &NodeStateSpec, stored: &RuntimeRecord, boot_id: &str) -> bool {
    let Some(spec) = &all.runtime else { return false };
    let Some(deferred) = &spec.deferred else { return false };
    let (profile, digest) = &identify(spec);
    let has_rebooted = match &stored.deferred_in {
        Some(earlier) => earlier != boot_id,
        None => {
            stored.in_force.is_some() && !stored.boot_id.is_empty() && stored.boot_id != boot_id
        }
    };
    let is_edit = stored
        .in_force
        .as_ref()
        .is_some_and(|(earlier, _)| earlier == profile || earlier.is_empty());
    !has_rebooted
        && !all.trial.is_some_and(|trial| trial.repair)
        && stored.in_force.as_ref().is_none_or(|(_, earlier)| earlier != digest)
        && (deferred.always || is_edit)
}

/// Gives the writes, and what else is worth telling.
fn compare(facts: &Facts, spec: &RuntimeSpec, record: &RuntimeRecord) -> (Writes, Vec<String>) {
    let made = &record.changes;
    // By each setting's digest, whether its targets could be listed.
    let mut is_listed = HashMap::new();
    let mut given_up = HashSet::new();
    let by_path: HashMap<_, _> = made.iter().map(|one| (&one.path, one)).collect();
    let (mut writes, mut wanted, mut notes) =
        (Writes::default(), HashSet::new(), facts.notes.clone());
    // Backwards, since the last setting that names a target wins.
    for (setting @ HostSetting { key, stock, .. }, targets) in facts.targets.iter().rev() {
        let digest = digest_of(setting);
        is_listed.insert(digest.clone(), targets.is_ok());
        writes.failures.extend(
            targets.as_ref().err().filter(|_| !stock).map(|error| format!("{key}: {error}")),
        );
        for (path, value) in targets.iter().flatten().rev() {
            if let Some(owner) =
                other_owner(path, value, facts, spec.reapply_sysctl.unwrap_or(*stock))
            {
                notes.extend((!stock).then(|| format!("{path} is left to {owner}")));
                given_up.insert(path);
                continue;
            }
            if !wanted.insert(path) || facts.offline.contains(path) {
                continue;
            }
            let write = || {
                let setting = HostSetting { value: value.clone(), ..setting.clone() };
                (path.clone(), Target { setting, digest: digest.clone() })
            };
            let Some(change) = by_path.get(path).filter(|one| one.applied.as_ref() == Some(value))
            else {
                writes.set.push(write());
                continue;
            };
            notes.extend(
                change.was_set_again.then(|| {
                    format!("{key} was changed by something else, and has been set again")
                }),
            );
            notes.extend(
                change.seen.as_ref().filter(|seen| !stock && is_rounded(value, seen)).map(|seen| {
                    format!("{key} is {seen}, which is what the kernel has made of {value}")
                }),
            );
            let Some(now) = facts.values.get(path).filter(|now| has_drifted(change, value, now))
            else {
                continue;
            };
            if record.is_from_boot {
                writes.set.push(write());
                continue;
            }
            // An interface that was made anew between two passes has the same path, and its first value.
            // So has one that another program resets, which is why this is done only once.
            let is_of_device = is_pattern(key) || ["net", "disk"].contains(&&*setting.section);
            let is_new = is_of_device
                && !change.was_set_again
                && change.undo.as_ref().is_some_and(|(_, original)| original == now);
            writes.drifted.insert(path.clone());
            // kube-proxy, for one, resets a stock value at each start, which is nobody's mistake.
            if is_new || spec.reapply || *stock {
                writes.set.push(write());
            } else {
                let (name, now) = (if is_pattern(key) { path } else { key }, shorten(now, 60));
                writes.failures.push(format!(
                    "{name}: something else has changed it to {now}; stop that and put it back, or set the NodeTuning's onDrift to Reapply"
                ));
            }
        }
    }
    writes.set.reverse();
    writes.failures.reverse();
    writes.failures.dedup();
    // What cannot be looked up is not unwanted. Only threads and interrupts drop out of a setting that stands.
    let is_unknown = |change: &FileChange| match is_listed.get(&change.setting) {
        Some(false) => true,
        Some(true) if change.path.starts_with('/') => {
            facts.values.contains_key(&change.path) && !given_up.contains(&change.path)
        }
        Some(true) => !change.path.starts_with("thread:") && !change.path.starts_with("irq:"),
        None => false,
    };
    writes.undo = made
        .iter()
        .rev()
        .filter(|one| {
            !wanted.contains(&one.path) && !is_unknown(one) && !facts.offline.contains(&one.path)
        })
        .cloned()
        .collect();
    notes.dedup();
    (writes, notes)
}

pub fn other_owner<'a>(
    path: &str,
    value: &str,
    facts: &'a Facts,
    does_host_win: bool,
) -> Option<&'a str> {
    if path == value::HUGE_PAGES && facts.has_huge_page_argument {
        return Some("the kernel argument transparent_hugepage");
    }
    let file = facts.set_by_host.get(path).filter(|_| does_host_win).map(String::as_str);
    // The operator leaves these out already, unless a pattern has hidden them.
    file.or(kubelets_value(path.strip_prefix("/proc/sys/")?)
        .filter(|own| *own != value)
        .and(Some("the kubelet")))
}

fn is_rounded(wanted: &str, seen: &str) -> bool {
    wanted.parse::<i128>().ok().zip(seen.parse().ok()).is_some_and(|(wanted, seen)| wanted != seen)
}

pub fn has_drifted(change: &FileChange, wanted: &str, now: &str) -> bool {
    // The kernel fits these to the CPU's steps a moment after the write, and narrows them when it is hot.
    let within = match change.path.rsplit('/').next() {
        Some("scaling_max_freq") => "<",
        Some("scaling_min_freq") => ">",
        _ => "",
    };
    let is_as_wanted = [wanted, &format!("{within}{wanted}")]
        .iter()
        .any(|wanted| value::bound(wanted, Some(now)).is_ok_and(|bounded| bounded == now));
    // The first release kept no reading, and the kernel prints only numbers as they were written.
    let are_numbers = || {
        [now, wanted.trim_start_matches(['<', '>'])].iter().all(|one| one.parse::<i128>().is_ok())
    };
    !is_as_wanted && change.seen.as_ref().map_or_else(are_numbers, |seen| seen != now)
}
