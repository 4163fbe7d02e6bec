//! One match expression, with its operands parsed once.

use std::ops::Bound::{self, Excluded, Included, Unbounded};
use std::ops::RangeBounds;

use super::template::MAX_STEPS;
use crate::api::{MatchExpression, MatchOp};
use crate::syntax::pattern::{Allowance, Measured};
use crate::syntax::version;

/// As in NFD, a malformed expression is an error only on a node that has a value to test. The two
/// operators that test presence alone are the exception.
pub struct Expression {
    op: MatchOp,
    operands: Vec<String>,
    test: Result<Test, String>,
}

type Range<T> = (Bound<T>, Bound<T>);

enum Test {
    Presence,
    OneOf(Vec<String>),
    NoneOf(Vec<String>),
    Patterns(Vec<Measured>),
    Integers(Range<i64>),
    Versions(Range<[u64; 3]>),
}

impl Expression {
    pub fn new(expression: &MatchExpression, patterns: &mut Allowance) -> Self {
        let op = expression.op;
        Self {
            op,
            operands: expression.value.clone(),
            test: Test::new(expression, patterns).map_err(|problem| format!("{op:?}: {problem}")),
        }
    }

    pub fn mistake(&self) -> Option<&String> {
        self.test.as_ref().err()
    }

    pub fn wants_absence(&self) -> bool {
        self.op == MatchOp::DoesNotExist
    }

    pub fn holds_for_flag(&self, present: bool) -> Result<bool, String> {
        match self.op {
            MatchOp::Exists | MatchOp::DoesNotExist => {
                self.test.as_ref().map(|_| present != self.wants_absence()).map_err(Clone::clone)
            }
            _ => Ok(false),
        }
    }

    pub fn holds_for(&self, value: Option<&str>) -> Result<bool, String> {
        let Some(value) = value else { return self.holds_for_flag(false) };
        Ok(match self.test.as_ref()? {
            Test::Presence => !self.wants_absence(),
            Test::OneOf(values) => values.iter().any(|known| known == value),
            Test::NoneOf(values) => values.iter().all(|known| known != value),
            Test::Patterns(patterns) => {
                if patterns.iter().map(|one| one.steps_to_search(value)).sum::<usize>() > MAX_STEPS
                {
                    return Err(format!(
                        "InRegexp: its patterns times the value's length are over the limit of {MAX_STEPS} steps"
                    ));
                }
                patterns.iter().flat_map(|one| &one.regex).any(|regex| regex.is_match(value))
            }
            Test::Integers(range) => range.contains(&integer(value)?),
            Test::Versions(range) => range.contains(&release(value)?),
        })
    }
}

impl std::fmt::Display for Expression {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.operands[..] {
            [] => write!(out, "{:?}", self.op),
            operands => write!(out, "{:?} [{}]", self.op, operands.join(", ")),
        }
    }
}

impl Test {
    fn new(
        MatchExpression { op, value, value_type }: &MatchExpression,
        patterns: &mut Allowance,
    ) -> Result<Self, String> {
        use MatchOp::*;
        match op {
            Exists | DoesNotExist | IsTrue | IsFalse if !value.is_empty() => {
                Err("it takes no value".into())
            }
            In | NotIn | InRegexp if value.is_empty() => Err("it needs at least one value".into()),
            Exists | DoesNotExist => Ok(Self::Presence),
            IsTrue | IsFalse => Ok(Self::OneOf(vec![(*op == IsTrue).to_string()])),
            In => Ok(Self::OneOf(value.clone())),
            NotIn => Ok(Self::NoneOf(value.clone())),
            InRegexp => {
                let patterns = value.iter().map(|text| patterns.compile(text));
                patterns.collect::<Result<_, _>>().map(Self::Patterns)
            }
            Gt | Ge | Lt | Le | GtLt | GeLe => match value_type.as_str() {
                "version" => range(*op, value, release).map(Self::Versions),
                "" => match range(*op, value, integer)? {
                    (Included(low) | Excluded(low), Included(high) | Excluded(high))
                        if low >= high =>
                    {
                        Err("the first value must be below the second".into())
                    }
                    range => Ok(Self::Integers(range)),
                },
                other => Err(format!("the type {other:?} is unknown; use version or leave it out")),
            },
        }
    }
}

fn range<T>(
    op: MatchOp,
    operands: &[String],
    parse: fn(&str) -> Result<T, String>,
) -> Result<Range<T>, String> {
    Ok(match (op, operands) {
        (MatchOp::Gt, [low]) => (Excluded(parse(low)?), Unbounded),
        (MatchOp::Ge, [low]) => (Included(parse(low)?), Unbounded),
        (MatchOp::Lt, [high]) => (Unbounded, Excluded(parse(high)?)),
        (MatchOp::Le, [high]) => (Unbounded, Included(parse(high)?)),
        (MatchOp::GtLt, [low, high]) => (Excluded(parse(low)?), Excluded(parse(high)?)),
        (MatchOp::GeLe, [low, high]) => (Included(parse(low)?), Included(parse(high)?)),
        (MatchOp::GtLt | MatchOp::GeLe, _) => return Err("it needs exactly two values".into()),
        _ => return Err("it needs exactly one value".into()),
    })
}

fn integer(text: &str) -> Result<i64, String> {
    text.parse().map_err(|_| format!("{text:?} is not an integer"))
}

fn release(text: &str) -> Result<[u64; 3], String> {
    version::release(text).ok_or_else(|| format!("{text:?} is not a version"))
}
