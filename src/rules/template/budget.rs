//! The limits that keep one rule's templates from holding up the others.

use std::collections::HashSet;

use super::{Result, Value};

pub const MAX_STEPS: usize = 2_000_000;
const MAX_STEPS_IN_AN_OBJECT: usize = 10_000_000;
pub const MAX_OUTPUT_BYTES: usize = 128 * 1024;
const MAX_VALUE_SIZE: usize = 1024 * 1024;
pub const MAX_DEPTH: usize = 50;

/// A step is an action, a list or dict entry that a function handles, or 16 bytes of its text.
pub struct Budget {
    limit: usize,
    left: usize,
    paid_for: HashSet<String>,
}

impl Budget {
    /// Each of an object's `rules` with templates gets an equal part of the object's steps, so that
    /// a rule's result does not depend on what the others have done.
    pub fn among(rules: usize) -> Self {
        let limit = MAX_STEPS.min(MAX_STEPS_IN_AN_OBJECT / rules.max(1));
        Self { limit, left: limit, paid_for: HashSet::new() }
    }

    pub fn is_whole(&self) -> bool {
        self.left == self.limit
    }

    pub fn spend(&mut self, steps: usize) -> Result<()> {
        let left = self.left.checked_sub(steps);
        self.left = left.ok_or_else(|| format!("it is over the limit of {} steps", self.limit))?;
        Ok(())
    }

    pub fn spend_once(&mut self, on: &str, steps: usize) -> Result<()> {
        if self.paid_for.insert(on.to_owned()) { self.spend(steps) } else { Ok(()) }
    }

    /// Pays for going through all of `value`, which also finds a dict that holds itself.
    pub(super) fn spend_on(&mut self, value: &Value) -> Result<()> {
        self.walk(value, 0)
    }

    fn walk(&mut self, value: &Value, depth: usize) -> Result<()> {
        if depth > MAX_DEPTH {
            return Err(format!("a value is nested deeper than the limit of {MAX_DEPTH}"));
        }
        self.spend(1)?;
        match value {
            Value::Text(text) => check_size(text.len()).and_then(|()| self.spend(text.len() / 16)),
            Value::List(items) => items.iter().try_for_each(|item| self.walk(item, depth + 1)),
            Value::Map(map) => map.entries.borrow().iter().try_for_each(|(key, item)| {
                self.spend(key.len() / 16).and_then(|()| self.walk(item, depth + 1))
            }),
            Value::Version(version) => self.spend(version.original.len() / 16),
            _ => Ok(()),
        }
    }
}

/// For functions whose result can be far larger than their arguments, before they build it.
pub fn check_size(size: usize) -> Result<()> {
    if size > MAX_VALUE_SIZE {
        return Err(format!("a value is over the limit of {MAX_VALUE_SIZE} bytes or items"));
    }
    Ok(())
}
