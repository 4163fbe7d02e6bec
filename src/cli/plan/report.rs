//! A plan with its warnings and errors, each at its file and line.

use serde::Serialize;

use super::inputs::Inputs;
use crate::inspect::plan::{Plan, Problem};
use crate::manifests::Manifest;

#[derive(Default, Serialize)]
pub struct Report {
    #[serde(flatten)]
    pub plan: Plan,
    pub warnings: Vec<String>,
    pub errors: Vec<String>,
}

impl Report {
    /// What is wrong with an object that is already in the cluster is not the files' error.
    pub fn add(&mut self, Problem { object, at, message, is_error }: Problem, inputs: &Inputs) {
        let is_it = |one: &&Manifest| {
            object.as_ref().is_some_and(|(kind, name)| one.kind == *kind && one.name == *name)
        };
        let applied = inputs.applied.iter().filter(is_it).min_by_key(|one| one.is_stored());
        let text = match (applied.or_else(|| inputs.dump.iter().find(is_it)), &object) {
            (Some(one), _) => {
                let (path, line) = at.map(|at| (at.path, at.line)).unwrap_or_default();
                let place = path.iter().fold(one.place.clone(), |place, key| place.child(key));
                one.locate(&place.lines_below(line.unwrap_or(0) as u64), &message)
            }
            (None, Some((kind, name))) => format!("{kind} {name}: {message}"),
            (None, None) => message,
        };
        let list =
            if is_error && applied.is_some() { &mut self.errors } else { &mut self.warnings };
        if !list.contains(&text) {
            list.push(text);
        }
    }
}
