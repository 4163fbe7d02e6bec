//! Keeps "not known yet" apart from "not there", and notes what a planner has looked at.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// What is known of one part of the cluster.
#[derive(Clone, Debug, Default)]
pub enum Known<T> {
    /// It has not been read yet, or its watch is cut off.
    #[default]
    Unknown,
    /// The cluster does not have it.
    Absent,
    Present(T),
}

/// A planner needs something that is not known, so it plans nothing.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("a part of the cluster is not known")]
pub struct Unknown;

/// One input of the planners. Reading it is noted, so a pass is woken by exactly what it has read.
pub struct Input<T> {
    value: Known<Arc<T>>,
    read: ReadMark,
}

/// Whether an [`Input`] has been read.
#[derive(Clone, Default)]
pub struct ReadMark(Arc<AtomicBool>);

impl<T> Known<T> {
    pub fn map<U>(self, change: impl FnOnce(T) -> U) -> Known<U> {
        match self {
            Self::Unknown => Known::Unknown,
            Self::Absent => Known::Absent,
            Self::Present(value) => Known::Present(change(value)),
        }
    }

    /// For the result of a request that was answered.
    pub fn found(value: Option<T>) -> Self {
        value.map_or(Self::Absent, Self::Present)
    }
}

impl ReadMark {
    pub fn is_set(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

impl<T> Input<T> {
    pub fn new(value: Known<T>) -> Self {
        Self { value: value.map(Arc::new), read: ReadMark::default() }
    }

    pub fn present(value: T) -> Self {
        Self::new(Known::Present(value))
    }

    /// For something that a cluster may lack.
    pub fn optional(&self) -> Result<Option<&T>, Unknown> {
        self.read.0.store(true, Ordering::Relaxed);
        match &self.value {
            Known::Unknown => Err(Unknown),
            Known::Absent => Ok(None),
            Known::Present(value) => Ok(Some(value)),
        }
    }

    /// For something without which nothing may be planned.
    pub fn required(&self) -> Result<&T, Unknown> {
        self.optional()?.ok_or(Unknown)
    }

    pub fn read_mark(&self) -> ReadMark {
        self.read.clone()
    }

    /// Whether a planner has asked for it in vain.
    pub fn is_missed(&self) -> bool {
        self.read.is_set() && matches!(self.value, Known::Unknown)
    }

    /// Whether it was read, and `newer` holds something else.
    pub fn is_outdated_by(&self, newer: &Self) -> bool {
        self.read.is_set()
            && match (&self.value, &newer.value) {
                (Known::Present(old), Known::Present(new)) => !Arc::ptr_eq(old, new),
                (Known::Unknown, Known::Unknown) | (Known::Absent, Known::Absent) => false,
                _ => true,
            }
    }

    /// Copies of this input keep their value.
    pub fn edit(&mut self) -> Option<&mut T>
    where
        T: Clone,
    {
        if let Known::Present(value) = &mut self.value { Some(Arc::make_mut(value)) } else { None }
    }
}

impl<T> Default for Input<T> {
    fn default() -> Self {
        Self::new(Known::Unknown)
    }
}

/// A copy shares the value, and has not been read.
impl<T> Clone for Input<T> {
    fn clone(&self) -> Self {
        Self { value: self.value.clone(), read: ReadMark::default() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_was_read_goes_out_of_date() {
        let mut stored = Input::present(1);
        let (read, unread) = (stored.clone(), stored.clone());
        assert_eq!(read.required(), Ok(&1));
        assert!(!read.is_outdated_by(&stored));
        *stored.edit().unwrap() = 2;
        assert_eq!([&read, &unread].map(|copy| copy.is_outdated_by(&stored)), [true, false]);
    }

    #[test]
    fn unknown_is_not_absent() {
        let [unknown, absent] = [Known::<()>::Unknown, Known::Absent].map(Input::new);
        assert_eq!([unknown.optional(), absent.optional()], [Err(Unknown), Ok(None)]);
        assert_eq!([unknown.is_missed(), absent.is_missed()], [true, false]);
    }
}
