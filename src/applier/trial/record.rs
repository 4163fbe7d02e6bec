//! What the journal holds of a change that is not confirmed yet, and what follows from that.

use serde::{Deserialize, Serialize};

use crate::api::{BootSpec, NodeStateSpec, Section};
use crate::applier::components::is_of_timing;
use crate::applier::journal::{ComponentRecord, Journal};
use crate::digest::digest;
use crate::model::sections::restoring_revision;

/// A host that boots this often without being confirmed would never reach its timer.
const MAX_BOOTS: u32 = 2;
/// Of a trial that began before the journal held its time limit. Its timer is on the host already.
const IMPORTED_SECONDS: i64 = 900;

/// All that the host has changed since it was last confirmed.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Trial {
    /// It is another one whenever more is added, so that no confirmation covers what came after it.
    pub id: String,
    pub timeout_seconds: i64,
    /// Whether it is the way back from a revision that has failed or is undone.
    pub is_repair: bool,
    /// The boot in which it was last looked at.
    pub boot_id: String,
    /// The sections that it has brought.
    pub tried: NodeStateSpec,
    /// The other sections of its turn, with their revisions, while it has brought only live settings.
    pub to_come: Vec<(Section, String)>,
    /// Set if it changes the boot.
    pub boot: Option<BootTrial>,
    /// Set if it changes the kubelet: its record as it was before.
    pub kubelet: Option<ComponentRecord>,
    /// Set once it is being undone, which then goes on whatever else happens.
    pub going_back: Option<GoingBack>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct BootTrial {
    /// Our arguments in the boot loader before it.
    pub arguments: Vec<String>,
    /// The digest of the files before it.
    pub files: String,
    /// How often the host has booted with it. `None` until all of it is on the disk.
    pub boots: Option<u32>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct GoingBack {
    pub cause: Cause,
    /// The last boot that ran something of the trial.
    pub boot_to_end: Option<String>,
    /// Whether another such boot came before it.
    pub has_rebooted: bool,
    /// Whether all is as before on the disk.
    pub is_restored: bool,
    pub has_asked_for_reboot: bool,
}

/// Why a host goes back.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Cause {
    pub message: String,
    /// Whether it counts against the change. If not, the change is tried again.
    pub is_verdict: bool,
}

/// A change that the host has undone.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct FallenBack {
    pub cause: Cause,
    /// The UID of the first NodeState to hear of it. A later one asks for another try.
    pub told_to: Option<String>,
    /// Each section that it had brought, with its revision.
    pub revisions: Vec<(Section, String)>,
}

/// What a boot means for a trial that began in an earlier one.
#[derive(Debug, PartialEq)]
pub enum AfterBoot {
    GoesOn,
    /// It was cut short, as by a power cut.
    Interrupted,
    Failed(&'static str),
}

impl Trial {
    /// What the operator repeats to confirm it.
    pub fn token(&self) -> String {
        digest(format!("{}/{}", self.id, self.boot_id).as_bytes())
    }

    pub fn revisions(&self) -> Vec<(Section, String)> {
        let revision = |section: Section| {
            let coming = || self.to_come.iter().find(|(own, _)| *own == section).cloned();
            section
                .revision_in(&self.tried)
                .map(|revision| (section, revision.into()))
                .or_else(coming)
        };
        Section::OF_REVISION.into_iter().filter_map(revision).collect()
    }

    /// Without the live settings that come with a permit, since those are withdrawn between two tries.
    pub fn main_revisions(&self) -> Vec<(Section, String)> {
        let mut all = self.revisions();
        let has_others = all.len() > 1;
        all.retain(|(section, _)| *section != Section::Runtime || !has_others);
        all
    }

    /// `has_missed_its_entry` is set if a one-time entry was made, and this is another boot.
    pub fn after_boot(&self, has_missed_its_entry: bool) -> AfterBoot {
        match self.boot.as_ref().and_then(|boot| boot.boots) {
            None => AfterBoot::Interrupted,
            Some(_) if has_missed_its_entry => {
                AfterBoot::Failed("its trial boot crashed or was cut short")
            }
            Some(MAX_BOOTS..) => AfterBoot::Failed("it kept rebooting before it was confirmed"),
            Some(_) => AfterBoot::GoesOn,
        }
    }
}

impl FallenBack {
    pub fn covers(&self, section: Section) -> bool {
        self.cause.is_verdict && self.revisions.iter().any(|(own, _)| *own == section)
    }

    /// Whether this NodeState still asks for what was undone.
    pub fn is_still_asked(&self, spec: &NodeStateSpec, uid: Option<&String>) -> bool {
        (self.told_to.is_none() || self.told_to.as_ref() == uid)
            && self
                .revisions
                .iter()
                .all(|(section, revision)| section.revision_in(spec) == Some(revision))
    }
}

impl Journal {
    /// The trial, unless it is being undone.
    pub fn open_trial(&self) -> Option<&Trial> {
        self.trial.as_ref().filter(|trial| trial.going_back.is_none())
    }

    /// Whether the host has gone back from what it has on trial before.
    pub fn is_second_try(&self) -> bool {
        let both = self.trial.as_ref().zip(self.fallen_back.as_ref());
        both.is_some_and(|(trial, earlier)| earlier.revisions == trial.main_revisions())
    }

    /// The pool has run a repair's revision well, so its first failure is more likely the night's than its own.
    pub fn is_owed_a_second_try(&self) -> bool {
        self.trial.as_ref().is_some_and(|trial| trial.is_repair) && !self.is_second_try()
    }

    /// Whether the running boot has other arguments or files than the host had before its trial.
    pub fn runs_trial_boot(&self) -> bool {
        let before = self.trial.as_ref().and_then(|trial| trial.boot.as_ref());
        before.is_some_and(|before| {
            self.boot.files.running != before.files
                || !self.boot.running.has_only(&before.arguments)
        })
    }

    /// Whether all that the trial has changed of the boot section took no reboot, and so takes none to undo.
    pub fn goes_back_live(&self) -> bool {
        let both = self
            .trial
            .as_ref()
            .and_then(|trial| trial.boot.as_ref())
            .zip(self.boot.files.live.as_ref());
        both.is_some_and(|(before, change)| {
            change.from == before.files
                && self.boot.staged == before.arguments
                && self.boot.running.has_only(&before.arguments)
        })
    }

    /// Whether the trial has left the host otherwise than it was, in this section.
    pub fn has_on_trial(&self, section: Section) -> bool {
        let (Some(trial), boot) = (&self.trial, &self.boot) else { return false };
        match section {
            Section::Boot => trial.boot.as_ref().is_some_and(|before| {
                let is_under_way = boot.once.is_some()
                    || boot.unfinished.is_some()
                    || boot.files.is_unfinished
                    || boot.files.live.as_ref().is_some_and(|change| change.is_under_way())
                    || boot.attempt.as_ref().is_some_and(|attempt| attempt.boot_id == boot.boot_id);
                is_under_way
                    || (&boot.staged, &boot.files.staged) != (&before.arguments, &before.files)
                    || self.runs_trial_boot()
            }),
            Section::Kubelet => trial.kubelet.as_ref().is_some_and(|before| {
                let now = self.components.get("kubelet").cloned().unwrap_or_default();
                let differs = |field: &String| {
                    !is_of_timing(field, &before.changes, &now.changes)
                        && before.changes.get(field) != now.changes.get(field)
                };
                now.unconfirmed.is_some()
                    || before.changes.keys().chain(now.changes.keys()).any(differs)
            }),
            Section::Runtime => trial.tried.runtime.as_ref().is_some_and(|tried| {
                let confirmed = Section::Runtime.revision_in(&self.confirmed);
                tried.revision != confirmed.unwrap_or(restoring_revision())
            }),
            Section::ControlPlane | Section::Reboot => false,
        }
    }

    /// Whether the host has anything of ours in this section.
    pub fn has_changed(&self, section: Section) -> bool {
        let mut changed = self.components.iter().filter(|(_, record)| !record.changes.is_empty());
        match section {
            Section::Boot => self.boot.has_changes(),
            Section::Runtime => !self.runtime.changes.is_empty() && !self.runtime.is_withdrawn,
            Section::Kubelet => changed.any(|(name, _)| name == "kubelet"),
            Section::ControlPlane => changed.any(|(name, _)| name != "kubelet"),
            Section::Reboot => false,
        }
    }

    /// The sections that the host is to have now: those on trial, and the confirmed ones.
    pub fn settings(&self) -> NodeStateSpec {
        let NodeStateSpec { boot, runtime, kubelet, .. } =
            self.open_trial().map(|trial| trial.tried.clone()).unwrap_or_default();
        let confirmed = self.confirmed.clone();
        NodeStateSpec {
            boot: boot.or(confirmed.boot),
            runtime: runtime.or(confirmed.runtime),
            kubelet: kubelet.or(confirmed.kubelet),
            ..confirmed
        }
    }
}

/// Gives a trial boot of release 0.2.0 the record that every trial has now.
pub fn import(mut journal: Journal) -> Journal {
    let boot = &mut journal.boot;
    let attempt = boot.attempt.as_mut().filter(|attempt| attempt.is_trial);
    let revision = attempt.map(|attempt| {
        attempt.is_trial = false;
        attempt.revision.clone()
    });
    match (&boot.once, revision) {
        (Some(once), revision) if journal.trial.is_none() => {
            let tried = revision.map(|revision| BootSpec { revision, ..BootSpec::default() });
            let before = BootTrial {
                arguments: boot.staged.clone(),
                files: boot.files.running.clone(),
                boots: Some(0),
            };
            journal.trial = Some(Trial {
                id: once.boot_id.clone(),
                timeout_seconds: IMPORTED_SECONDS,
                boot_id: once.boot_id.clone(),
                tried: NodeStateSpec { boot: tried, ..NodeStateSpec::default() },
                boot: Some(before),
                ..Trial::default()
            });
        }
        (None, Some(revision)) => {
            let cause = Cause {
                message: "its trial boot crashed or was not confirmed in time".into(),
                is_verdict: true,
            };
            boot.attempt = None;
            journal.fallen_back = Some(FallenBack {
                cause,
                told_to: None,
                revisions: vec![(Section::Boot, revision)],
            });
        }
        _ => {}
    }
    journal
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_trial_outlasts_one_more_boot_of_its_own_and_no_other() {
        let after = |boots: Option<u32>, has_missed_its_entry| {
            let boot = Some(BootTrial { boots, ..BootTrial::default() });
            Trial { boot, ..Trial::default() }.after_boot(has_missed_its_entry)
        };
        assert_eq!(Trial::default().after_boot(false), AfterBoot::Interrupted);
        assert_eq!(
            [after(None, true), after(Some(0), false), after(Some(1), false)],
            [AfterBoot::Interrupted, AfterBoot::GoesOn, AfterBoot::GoesOn]
        );
        assert!(matches!(
            [after(Some(0), true), after(Some(2), false)],
            [AfterBoot::Failed(_), AfterBoot::Failed(_)]
        ));
    }
}
