//! What each component's file holds, and whether the component runs with it.

use std::collections::HashMap;
use std::rc::Rc;

use serde_json::json;

use crate::api::Section;
use crate::applier::components::Component;
use crate::applier::error::{Error, Result};
use crate::applier::fields::{Change, Changes, Document};
use crate::applier::host::Host;
use crate::applier::journal::{ComponentRecord, Unconfirmed};
use crate::applier::sections::step::Inputs;
use crate::applier::{distributions, kit, trial};
use crate::digest::digest;
use crate::model::sections::Content;

/// By component, the digest of the file and the surroundings with which it has been seen to run, and why
/// its values could not be read then, if they could not.
pub type Confirmed = HashMap<&'static str, (String, Option<&'static str>)>;

pub struct Facts {
    /// Of the section, if there is one.
    pub revision: Option<String>,
    /// The tool that is rewriting the components' files, if one is.
    pub upgrader: Option<&'static str>,
    /// Those that are to change or have been changed, in the order that they restart.
    pub components: Vec<Seen>,
}

pub struct Seen {
    pub component: Rc<dyn Component>,
    pub record: ComponentRecord,
    /// Set while a change awaits confirmation.
    pub progress: Option<Progress>,
    /// Set if there is a section to compare the file with.
    pub comparison: Option<Result<Comparison>>,
}

/// What has become of a change that awaits confirmation.
pub enum Progress {
    /// The file was never written, or has been taken back.
    Absent,
    /// Someone else has written the file since.
    Overwritten,
    NotRestarted,
    NotRunning(Error),
    /// Nothing can be told while the API server is out of reach.
    CutOff,
    Running,
}

/// A component's file as it is in force, and as the section would have it.
pub struct Comparison {
    pub in_force: Document,
    pub wanted: Document,
    pub changes: Changes,
    /// Why the component is not seen to run with a file that is already as wanted.
    pub not_running: Option<Error>,
    /// Why its values cannot be read although it runs.
    pub not_shown: Option<&'static str>,
    pub outdated_companion: Option<&'static str>,
}

pub fn observe(
    host: &dyn Host,
    section: Section,
    inputs: &Inputs,
    confirmed: &mut Confirmed,
) -> Result<Facts> {
    let revision = Content::of(section, inputs.spec).map(|content| content.revision().to_owned());
    let mut components = Vec::new();
    for component in distributions::components(host, section, Some(inputs.journal)) {
        let record = inputs.journal.components.get(component.name()).cloned().unwrap_or_default();
        let mut probe = Probe { host, component: &*component, record: &record, confirmed };
        let progress =
            record.unconfirmed.as_ref().map(|change| probe.progress(change, inputs)).transpose()?;
        let comparison = revision.as_ref().and_then(|_| probe.compare(inputs).transpose());
        components.push(Seen { component, record, progress, comparison });
    }
    let mut comparisons =
        components.iter().filter_map(|seen| seen.comparison.as_ref()?.as_ref().ok());
    let is_due = comparisons.any(|one| one.wanted.text != one.in_force.text);
    Ok(Facts {
        revision,
        upgrader: is_due.then(|| distributions::upgrader(host)).flatten(),
        components,
    })
}

/// Looks at one component.
struct Probe<'a> {
    host: &'a dyn Host,
    component: &'a dyn Component,
    record: &'a ComponentRecord,
    confirmed: &'a mut Confirmed,
}

impl Probe<'_> {
    fn parse(&self, text: String) -> Result<Document> {
        Document::parse(text).map_err(Error::in_file(&self.component.file()))
    }

    fn progress(&mut self, change: &Unconfirmed, inputs: &Inputs) -> Result<Progress> {
        let text = self
            .host
            .read_optional(&self.component.file())?
            .or(self.component.blank())
            .unwrap_or_default();
        // A pod may run a process of the same name, which stays.
        let running = self.host.processes(self.component.name());
        let is_running = |id: &u32| running.iter().any(|one| one.id == *id);
        Ok(if text == change.previous_text {
            Progress::Absent
        } else if digest(text.as_bytes()) != change.digest {
            Progress::Overwritten
        } else if !change.has_restarted {
            Progress::NotRestarted
        } else if !change.replaced.is_empty() && change.replaced.iter().all(is_running) {
            Progress::NotRunning(Error::NotInEffect("it has not restarted".into()))
        } else {
            match self.confirm(&self.parse(text)?) {
                Ok(_) => Progress::Running,
                Err(error) if self.component.may_lack_link(&error) && !(inputs.is_connected)() => {
                    Progress::CutOff
                }
                Err(error) => Progress::NotRunning(error),
            }
        })
    }

    /// `None` for a component that is not there, and of which nothing is wanted.
    fn compare(&mut self, inputs: &Inputs) -> Result<Option<Comparison>> {
        let Self { host, component, record, .. } = *self;
        let is_touched = !record.changes.is_empty() || record.unconfirmed.is_some();
        if let Some(reason) = component.why_unsupported(host).filter(|_| !is_touched) {
            let is_wanted = !component.wanted(inputs.spec, &|_| json!({})).is_empty();
            return if is_wanted { Err(Error::Unsupported(reason)) } else { Ok(None) };
        }
        let path = component.file();
        let file = self.parse(component.read(host)?)?;
        let mut known = record.changes.clone();
        for (field, original) in component
            .inherited(inputs.spec)
            .into_iter()
            .filter(|(field, _)| !file.get(field).is_null())
        {
            known.entry(field.clone()).or_insert(Change { original, managed: file.get(&field) });
        }
        let values = component.wanted(inputs.spec, &|field| file.original(field, &known));
        let (mut wanted, changes) = file.with(&values, &known).map_err(Error::in_file(&path))?;
        if wanted.text != file.text {
            component.check(host, inputs.spec, &wanted)?;
            if trial::is_asked_for(Section::Kubelet, inputs.spec, inputs.journal)
                && component.name() == "kubelet"
            {
                kit::check(host, Vec::new())?;
            }
            wanted = as_typed(wanted, &record.original, component);
        }
        let is_managed = !values.is_empty() || *record != ComponentRecord::default();
        let is_due = is_managed && record.unconfirmed.is_none() && wanted.text == file.text;
        let (not_shown, not_running) = match is_due.then(|| self.confirm(&file)).transpose() {
            Ok(not_shown) => (not_shown.flatten(), None),
            Err(error) => (None, Some(error)),
        };
        let in_force = match &record.unconfirmed {
            Some(change) => self.parse(change.previous_text.clone())?,
            None => file,
        };
        let outdated_companion = component.outdated_companion(host, inputs.spec);
        Ok(Some(Comparison {
            in_force,
            wanted,
            changes,
            not_running,
            not_shown,
            outdated_companion,
        }))
    }

    /// Gives why the component's values cannot be read, if they cannot.
    fn confirm(&mut self, file: &Document) -> Result<Option<&'static str>> {
        let Self { host, component, record, .. } = *self;
        let digest = digest(format!("{}{}", file.text, component.surroundings(host)).as_bytes());
        if let Some((_, not_shown)) =
            self.confirmed.get(component.name()).filter(|(known, _)| *known == digest)
        {
            return Ok(*not_shown);
        }
        let not_shown = match component.check_running(host, file, &record.changes) {
            Err(Error::NotShown(why)) => Some(why),
            result => result.map(|()| None)?,
        };
        self.confirmed.insert(component.name(), (digest, not_shown));
        Ok(not_shown)
    }
}

/// Once all is taken back, the file is as it was typed. `original` is its name and its text then.
pub fn as_typed(
    wanted: Document,
    original: &Option<(String, String)>,
    component: &dyn Component,
) -> Document {
    let typed = original.iter().map(|(_, text)| text.clone()).chain(component.blank());
    typed
        .filter_map(|text| Document::parse(text).ok())
        .rfind(|typed| typed.tree == wanted.tree)
        .unwrap_or(wanted)
}
