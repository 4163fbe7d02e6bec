//! What each live setting reads on the host.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::Facts;
use super::decide::{has_drifted, other_owner};
use crate::api::{HostSetting, Reading, ReadingState, RuntimeSpec};
use crate::applier::journal::FileChange;
use crate::applier::settings::{Targets, value};
use crate::message::some_of;
use crate::model::readings::{name_of, reading};

/// Only the settings that do not read exactly as they are wanted. `made` are the writes of this boot.
pub fn of(facts: &Facts, spec: &RuntimeSpec, made: &[FileChange]) -> Vec<Reading> {
    let made = made.iter().map(|change| (&*change.path, change)).collect();
    let mut reader = Reader { facts, spec, made, taken: HashSet::new() };
    let mut all = Vec::new();
    // Backwards, since the last setting that names a target wins.
    for (setting, targets) in facts.targets.iter().rev() {
        let (state, found) = match targets {
            Ok(targets) => reader.read(setting, targets),
            Err(error) if setting.stock => (ReadingState::Skipped, error.to_string()),
            Err(error) => (ReadingState::Differs, error.to_string()),
        };
        if state != ReadingState::Read || found != setting.value {
            all.push(reading(&name_of(setting), state, &found));
        }
    }
    all.reverse();
    all
}

struct Reader<'a> {
    facts: &'a Facts,
    spec: &'a RuntimeSpec,
    made: HashMap<&'a str, &'a FileChange>,
    /// The targets of later settings.
    taken: HashSet<&'a str>,
}

impl<'a> Reader<'a> {
    fn read(&mut self, setting: &HostSetting, targets: &'a Targets) -> (ReadingState, String) {
        // Threads and interrupts come and go, and those that are in place already are no targets.
        let is_placement = ["scheduler", "irq"].contains(&&*setting.section);
        let mut by_state = HashMap::<_, BTreeSet<_>>::new();
        for (path, wanted) in targets {
            let (state, found) = self.read_one(setting, path, wanted);
            if !(is_placement && path.contains(':') && state == ReadingState::Skipped) {
                // Only a file's value is in the setting's own terms.
                let is_plain = state != ReadingState::Read || path.starts_with('/');
                by_state.entry(state).or_default().insert(if is_plain {
                    found
                } else {
                    setting.value.clone()
                });
            }
        }
        let by_rank = [ReadingState::Differs, ReadingState::Read, ReadingState::Skipped];
        match by_rank.into_iter().find_map(|state| Some((state, some_of(by_state.get(&state)?)))) {
            Some(found) => found,
            None if is_placement => (ReadingState::Read, setting.value.clone()),
            None => (ReadingState::Skipped, "nothing on this host fits it".into()),
        }
    }

    fn read_one(
        &mut self,
        setting: &HostSetting,
        path: &'a str,
        wanted: &str,
    ) -> (ReadingState, String) {
        let skipped = |why: &str| (ReadingState::Skipped, why.to_owned());
        if let Some(owner) =
            other_owner(path, wanted, self.facts, self.spec.reapply_sysctl.unwrap_or(setting.stock))
        {
            return skipped(&format!("it is left to {owner}"));
        }
        if !self.taken.insert(path) {
            return skipped("a later setting takes its place");
        }
        let change = self.made.get(path).filter(|change| change.applied.as_deref() == Some(wanted));
        let Some(now) = self.facts.values.get(path) else {
            return skipped("it cannot be read back");
        };
        let has_words = |text: String| text.split_whitespace().eq(now.split_whitespace());
        match change {
            _ if value::bound(wanted, Some(now)).is_ok_and(has_words) => {
                (ReadingState::Read, now.clone())
            }
            Some(change) if change.is_passed_over => skipped("the kernel does not take it"),
            // The kernel prints some values in a form of its own.
            Some(change) if !has_drifted(change, wanted, now) => (ReadingState::Read, now.clone()),
            // A thread that has only just started is moved in the next pass.
            _ if path.starts_with("thread:") && self.facts.has_swept => skipped("it is new"),
            _ => (ReadingState::Differs, now.clone()),
        }
    }
}
