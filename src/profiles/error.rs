//! Why a profile gives no result, and where in its text.

use std::fmt;

use crate::message::shorten;
use crate::syntax::cpu_list;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("it needs the node's CPU facts")]
    NeedsCpuFacts,
    #[error("{0}")]
    Invalid(Mistake),
}

/// Something that the profile's author must fix.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct Mistake {
    /// `None` where the profile as a whole is at fault.
    pub line: Option<Line>,
    /// Whether it names a variable or a function that does not exist, which is wrong on any node.
    pub(super) is_unknown_name: bool,
    message: String,
}

/// A line of a profile's text, counted from 1.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Line {
    pub profile: String,
    pub number: usize,
}

/// A [`Line`] that borrows the profile's name, since every entry has one.
#[derive(Clone, Copy, Debug)]
pub(super) struct Place<'a> {
    pub profile: &'a str,
    pub line: usize,
}

impl Error {
    pub(super) fn unknown_name(message: String) -> Self {
        Self::Invalid(Mistake { line: None, is_unknown_name: true, message })
    }

    pub(super) fn at(self, place: Place) -> Self {
        let Self::Invalid(mistake) = self else { return self };
        Self::Invalid(Mistake {
            line: Some(Line { profile: place.profile.into(), number: place.line }),
            message: shorten(&format!("{place}: {mistake}"), 500),
            ..mistake
        })
    }
}

impl From<String> for Error {
    fn from(message: String) -> Self {
        Self::Invalid(Mistake { line: None, is_unknown_name: false, message })
    }
}

impl From<&str> for Error {
    fn from(message: &str) -> Self {
        message.to_owned().into()
    }
}

impl From<cpu_list::Malformed> for Error {
    fn from(malformed: cpu_list::Malformed) -> Self {
        malformed.to_string().into()
    }
}

impl Place<'_> {
    pub fn mistake(self, problem: impl fmt::Display) -> Mistake {
        let line = Some(Line { profile: self.profile.into(), number: self.line });
        Mistake {
            line,
            is_unknown_name: false,
            message: shorten(&format!("{self}: {problem}"), 500),
        }
    }

    pub fn error(self, problem: impl fmt::Display) -> Error {
        Error::Invalid(self.mistake(problem))
    }
}

impl fmt::Display for Place<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "profile {:?} line {}", shorten(self.profile, 100), self.line)
    }
}
