//! A change to the file of the kubelet or of a static pod is a trial: it stands only once the
//! component is seen to run with it, and is taken back otherwise.

use std::collections::HashMap;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tracing::{info, warn};

use super::fields::{Changes, Document, Values};
use super::host::Host;
use super::journal::Ledger;
use super::messenger::Messenger;
use super::{Finding, Result};
use crate::api::SectionState;
use crate::syntax::{digest, duration};

pub trait Component {
    /// Also the name of its process.
    fn name(&self) -> &'static str;
    fn file(&self) -> String;
    /// Has the component take up the file that has just been written.
    fn restart(&self, host: &Host, file: &Document, changes: &Changes) -> Result;
    /// Says why the component is not healthy, or not running with the file's values. It may still
    /// run with `changes` that someone has taken out of the file.
    fn observe(
        &self,
        host: &Host,
        messenger: &Messenger,
        file: &Document,
        changes: &Changes,
    ) -> Result;
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Record {
    changes: Changes,
    pub trial: Option<Trial>,
    /// The revision that was taken back, and why. It is not tried again.
    failure: Option<(String, String)>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Trial {
    revision: String,
    previous_text: String,
    previous_changes: Changes,
    /// Of the text on trial.
    digest: String,
    /// The processes that ran before it.
    replaced: Vec<u32>,
    started: Timestamp,
    has_restarted: bool,
}

/// One component's file as it is in force, and as a section would have it.
pub struct Comparison {
    pub in_force: Document,
    pub wanted: Document,
    pub changes: Changes,
    pub finding: Finding,
}

pub struct Trials {
    pub messenger: Messenger,
    pub timeout: Duration,
    /// The digest of the file with which each component has been seen to run.
    pub confirmed: HashMap<&'static str, String>,
}

fn record(ledger: &Ledger, component: &dyn Component) -> Record {
    ledger.journal.components.get(component.name()).cloned().unwrap_or_default()
}

fn update(ledger: &mut Ledger, component: &dyn Component, record: Record) -> Result {
    ledger.record(|journal| match record == Record::default() {
        true => _ = journal.components.remove(component.name()),
        false => _ = journal.components.insert(component.name().into(), record),
    })
}

/// Whether anything of ours is in the component's file, or on its way there.
pub fn is_touched(ledger: &Ledger, component: &dyn Component) -> bool {
    let Record { changes, trial, .. } = record(ledger, component);
    !changes.is_empty() || trial.is_some()
}

impl Trials {
    /// `wanted` is given a way to read the host's own values.
    pub fn compare(
        &mut self,
        ledger: &mut Ledger,
        component: &dyn Component,
        revision: &str,
        wanted: impl FnOnce(&dyn Fn(&str) -> serde_json::Value) -> Values,
    ) -> Result<Comparison> {
        let (name, path, mut record) =
            (component.name(), component.file(), record(ledger, component));
        let in_file = |problem: String| format!("{path}: {problem}");
        let file = Document::parse(ledger.host.read(&path)?).map_err(in_file)?;
        let values = wanted(&|field| file.own(field, &record.changes));
        let (next, changes) = file.with(&values, &record.changes).map_err(in_file)?;
        let mut in_force = file.clone();
        let (state, message) = if let Some(trial) = &record.trial {
            in_force = Document::parse(trial.previous_text.clone())?;
            (SectionState::Applying, format!("waiting for {name} to come back"))
        } else if next.text == file.text {
            let is_ours = !values.is_empty() || record != Record::default();
            match is_ours.then(|| self.confirm(&ledger.host, component, &file, &record.changes)) {
                Some(Err(problem)) => (
                    SectionState::Applying,
                    format!("{name} is not seen to run with {path}: {problem}"),
                ),
                _ => {
                    record = Record { changes: changes.clone(), ..Record::default() };
                    (SectionState::Applied, String::new())
                }
            }
        } else if let Some((_, message)) =
            record.failure.as_ref().filter(|(failed, _)| failed == revision)
        {
            (SectionState::Failed, message.clone())
        } else if !ledger.host.processes("kubeadm").is_empty() {
            (SectionState::Applying, "waiting for kubeadm to finish".into())
        } else {
            (SectionState::Pending, format!("{name} needs a restart"))
        };
        update(ledger, component, record)?;
        Ok(Comparison { in_force, wanted: next, changes, finding: Finding::new(state, message) })
    }

    fn confirm(
        &mut self,
        host: &Host,
        component: &dyn Component,
        file: &Document,
        changes: &Changes,
    ) -> Result {
        let digest = digest(file.text.as_bytes());
        if self.confirmed.get(component.name()) != Some(&digest) {
            component.observe(host, &self.messenger, file, changes)?;
            self.confirmed.insert(component.name(), digest);
        }
        Ok(())
    }

    pub fn begin(
        &mut self,
        ledger: &mut Ledger,
        component: &dyn Component,
        revision: &str,
        Comparison { in_force, wanted, changes, .. }: Comparison,
    ) -> Result {
        // Kubeadm, say, may have written the file since it was compared.
        if ledger.host.read(&component.file())? != in_force.text {
            return Ok(());
        }
        let trial = Trial {
            revision: revision.into(),
            previous_text: in_force.text,
            previous_changes: record(ledger, component).changes,
            digest: digest(wanted.text.as_bytes()),
            replaced: ledger.host.processes(component.name()).iter().map(|one| one.id).collect(),
            started: Timestamp::now(),
            has_restarted: false,
        };
        self.confirmed.remove(component.name());
        update(ledger, component, Record { changes, trial: Some(trial), failure: None })?;
        ledger.host.write(&component.file(), Some(&wanted.text))?;
        info!(file = component.file(), "changed");
        self.follow(ledger, component)
    }

    /// Takes a trial one step on. It needs neither the NodeState nor the API server.
    pub fn follow(&mut self, ledger: &mut Ledger, component: &dyn Component) -> Result {
        let Record { changes, trial: Some(mut trial), failure } = record(ledger, component) else {
            return Ok(());
        };
        let (name, path) = (component.name(), component.file());
        let text = ledger.host.read_optional(&path)?.unwrap_or_default();
        if text == trial.previous_text {
            // It was never written, or has been taken back.
            if failure.is_some() {
                component.restart(
                    &ledger.host,
                    &Document::parse(text)?,
                    &trial.previous_changes,
                )?;
            }
            return update(
                ledger,
                component,
                Record { changes: trial.previous_changes, trial: None, failure },
            );
        }
        if digest(text.as_bytes()) != trial.digest {
            // Someone else's newer file is never replaced with an old one.
            return update(ledger, component, Record { changes, trial: None, failure });
        }
        let file = Document::parse(text)?;
        let mut outcome = Ok(());
        if !trial.has_restarted {
            outcome = component.restart(&ledger.host, &file, &changes);
            trial.has_restarted = outcome.is_ok();
        }
        // A pod may run a process of the same name, which stays.
        let running = ledger.host.processes(name);
        let is_running = |id: &u32| running.iter().any(|one| one.id == *id);
        let has_old_process = !trial.replaced.is_empty() && trial.replaced.iter().all(is_running);
        let outcome = outcome.and_then(|()| match has_old_process {
            true => Err("it has not restarted".into()),
            false => self.confirm(&ledger.host, component, &file, &changes),
        });
        let Err(problem) = outcome else {
            info!(component = name, "it runs with the new file");
            return update(ledger, component, Record { changes, trial: None, failure: None });
        };
        if Timestamp::now().duration_since(trial.started).as_secs_f64() < self.timeout.as_secs_f64()
        {
            return update(ledger, component, Record { changes, trial: Some(trial), failure });
        }
        let limit = duration::format(self.timeout.as_secs() as u32);
        let message = format!(
            "{name} did not come back within {limit} ({problem}) and has its previous file again; \
             change the NodeConfig, or make the change in {path} by hand"
        );
        warn!("{message}");
        let (previous, failure) =
            (trial.previous_text.clone(), Some((trial.revision.clone(), message)));
        update(ledger, component, Record { changes, trial: Some(trial), failure })?;
        ledger.host.write(&path, Some(&previous))?;
        self.follow(ledger, component)
    }
}
